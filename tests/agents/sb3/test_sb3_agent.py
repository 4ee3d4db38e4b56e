"""Trained models as agents."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

from helpers import assert_mean

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from bandit_agents import compare, play
from bandit_agents.sb3 import SB3Agent, connect, make_vec_env
from bandit_envs import describe
from bandit_envs.convex import Ball, Box, Simplex
from bandit_envs.streams import as_seeds
from bandit_envs.wrappers import TwoPointFeedback

GAME = {"arms": 3, "horizon": 12}
ID = "StochasticBandit-v0"


def untrained(algorithm, env, **settings):
    """A model whose random weights are large enough for its actions to follow what it sees."""
    policy, sizes = "MlpPolicy", {"net_arch": [8]}
    if algorithm is RecurrentPPO:
        policy, sizes = "MlpLstmPolicy", sizes | {"lstm_hidden_size": 4}
    buffer = {"n_steps": 8, "batch_size": 8} if "PPO" in algorithm.__name__ else {"buffer_size": 9}
    model = algorithm(policy, env, seed=0, policy_kwargs=sizes, **buffer, **settings)
    for name, weights in model.policy.named_parameters():
        if "log_std" not in name:
            torch.nn.init.normal_(weights, std=0.5)
    return model


def assert_plays_as_in_sb3(agent, model, env, single):
    """Greedy play in the model's own environment, and by the agent in the plain game."""
    env.seed(3)
    observations, memory = env.reset(), None
    agent.reset(single, seed=0)
    single.reset(seed=3)
    for _ in range(describe(single).horizon):
        actions, memory = model.predict(observations, memory, deterministic=True)
        observations, rewards, *_ = env.step(actions)
        obs, reward, *_, info = single.step(agent.act())
        agent.observe(obs, info)
        original = env.get_original_reward() if hasattr(env, "norm_obs") else rewards
        assert reward == pytest.approx(original[0], abs=1e-4)


WRAPPERS = {
    "plain": lambda env: env,
    "stack": lambda env: VecFrameStack(env, 3),
    "normalize a stack": lambda env: VecNormalize(VecFrameStack(env, 3), clip_obs=0.8),
    "stack the normalized": lambda env: VecFrameStack(VecNormalize(env), 3),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("algorithm", "actions"),
    [(PPO, "arm"), (DQN, "arm"), (RecurrentPPO, "arm"), (PPO, "distribution")],
)
@pytest.mark.parametrize("features", [False, True])
def test_it_sees_what_the_model_was_trained_on(algorithm, actions, wrapper, features, tmp_path):
    game = GAME | {"actions": actions, "noise": "uniform"}
    env = WRAPPERS[wrapper](make_vec_env(ID, features=features, **game))
    model = untrained(algorithm, env)
    env.reset()
    for _ in range(20):
        env.step(np.array([env.action_space.sample()]))
    normalize = model.get_vec_normalize_env()
    if normalize:
        normalize.training = False
        normalize.save(normalize := tmp_path / "normalize.pkl")
    connect(model)
    model.save(path := tmp_path / "model.zip")
    for agent in SB3Agent(model, True), SB3Agent(path, True, normalize=normalize):
        assert_plays_as_in_sb3(agent, model, env, gym.make(ID, **game))


def test_an_unconnected_file_remembers_features_and_never_guesses_the_rest(tmp_path):
    def saved(env):
        untrained(PPO, env).learn(8).save(path := tmp_path / "model.zip")
        return path

    game = gym.make(ID, **GAME)
    play(game, saved(make_vec_env(ID, features=True, **GAME)))
    with pytest.raises(ValueError, match="VecNormalize"):
        SB3Agent(saved(VecNormalize(make_vec_env(ID, **GAME))))
    path = saved(VecFrameStack(make_vec_env(ID, features=True, **GAME), 2))
    with pytest.raises(ValueError, match=r"\(42,\).*\(1,\).*frames="):
        play(game, path)
    play(game, SB3Agent(path, features=True, frames=2))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_it_samples_its_own_policy_unless_asked_not_to(algorithm):
    model = untrained(algorithm, make_vec_env(ID, **GAME))
    model.exploration_rate = 0.3
    game, seeds = describe(model.env), as_seeds(range(4000))
    player = SB3Agent(model).start(game.new_round(seeds))
    by_sb3 = np.array([model.predict(np.zeros((1, 1)))[0][0] for _ in range(500)])
    for arm, weight in enumerate(player.policies()[0]):
        assert_mean(player.actions() == arm, weight)
        assert_mean(by_sb3 == arm, weight)
    greedy = SB3Agent(model, deterministic=True).start(game.new_round(seeds))
    assert (greedy.policies() == np.eye(3)[model.predict(np.zeros(1), deterministic=True)[0]]).all()


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [(PPO, {}), (SAC, {}), (TD3, {})],
)
def test_continuous_actions_are_spread_as_sb3_spreads_them(algorithm, settings, tmp_path):
    model = untrained(algorithm, make_vec_env(ID, actions="distribution", **GAME), **settings)
    model.save(path := tmp_path / "model.zip")
    theirs = model.predict(np.zeros((4000, 1)))[0].astype(float)
    ours = SB3Agent(path).start(describe(model.env).new_round(as_seeds(range(4000)))).actions()
    theirs = Simplex(3).project(theirs)
    for power in (1, 2):
        for coordinate in range(3):
            expected = theirs[:, coordinate] ** power
            assert_mean(ours[:, coordinate] ** power, expected.mean(), expected.std() / 63 + 1e-6)


@pytest.mark.parametrize(
    ("algorithm", "actions"), [(PPO, "arm"), (RecurrentPPO, "arm"), (SAC, "distribution")]
)
def test_one_seed_is_one_run(algorithm, actions):
    model = untrained(algorithm, make_vec_env(ID, features=True, actions=actions, **GAME))
    env_id = "AdaptiveGreedyAdversary-v0"
    agents = {"live": model, "copy": pickle.loads(pickle.dumps(SB3Agent(model)))}
    runs = compare(env_id, agents, env_kwargs=GAME, runs=6, jobs=2).runs
    assert set(runs.actions) == {actions}
    env = gym.make(env_id, **GAME)  # Its actions are distributions, which either model can send.
    agent = copy.deepcopy(SB3Agent(model))
    assert [play(env, agent, seed).regret for seed in runs.seed] == runs.regret.tolist()


def test_a_copy_plays_on_from_the_same_round():
    env = VecNormalize(make_vec_env(ID, features=True, **GAME))
    agent = SB3Agent(untrained(RecurrentPPO, env).learn(8))
    agent.reset(env.venv, seed=0)
    agent.observe([1.0])
    twin = copy.deepcopy(agent)
    for loss in (0.0, 1.0):
        agent.observe([loss])
        twin.observe([loss])
        np.testing.assert_array_equal(twin.policy(), agent.policy())
    pickled_twice = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(agent))))
    assert play(gym.make(ID, **GAME), pickled_twice, 1) == play(gym.make(ID, **GAME), agent, 1)


def test_what_does_not_fit_is_refused_with_both_shapes(tmp_path):
    model = untrained(PPO, make_vec_env(ID, features=True, **GAME))
    with pytest.raises(ValueError, match=r"Discrete\(3\).*Discrete\(10\)"):
        compare(ID, [model])
    gaussian = untrained(PPO, make_vec_env("AdaptiveEXP3Adversary-v0"))
    with pytest.raises(ValueError, match=r"\(2,\).*\(10,\)"):
        compare(ID, [gaussian])
    (path := tmp_path / "notes.zip").write_text("not a model")
    with pytest.raises(ValueError, match=r"notes\.zip is not a saved"):
        SB3Agent(path)
    model.bandit_envs = {"format": 2}
    with pytest.raises(ValueError, match="upgrade"):
        SB3Agent(model)


@pytest.mark.parametrize("algorithm", [PPO, SAC])
@pytest.mark.parametrize("rescale", [False, True])
@pytest.mark.parametrize("domain", [Ball(2), Simplex(3), Box([2, -10], [4, 30])], ids=str)
def test_it_plays_points_where_the_model_did(algorithm, rescale, domain, tmp_path):
    game = {"domain": domain, "horizon": 12}
    env = make_vec_env("BanditConvex-v0", features=True, rescale=rescale, **game)
    connect(model := untrained(algorithm, env))
    model.save(path := tmp_path / "model.zip")
    assert_plays_as_in_sb3(SB3Agent(path, True), model, env, gym.make("BanditConvex-v0", **game))


def test_a_convex_model_moves_between_domains_but_not_to_arms():
    def regrets(domain):
        game = {"domain": domain, "horizon": 12, "sees": "policy"}
        return compare("AdaptiveConvexAdversary-v0", model, env_kwargs=game, runs=4).runs.regret

    connect(model := untrained(SAC, make_vec_env("BanditConvex-v0", features=True, rescale=True)))
    np.testing.assert_allclose(regrets(Ball(2, 50, 7)), regrets(Ball(2)), atol=1e-4)
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        regrets(Ball(3))
    with pytest.raises(ValueError, match="plays points, not distributions"):
        compare("AdaptiveEXP3Adversary-v0", model)
    wide = untrained(SAC, make_vec_env("BanditConvex-v0", domain=Ball(2, 5)))
    with pytest.raises(ValueError, match="bounding box"):
        compare("BanditConvex-v0", wide)


def test_a_two_point_model_is_given_its_feedback():
    env = make_vec_env(lambda: TwoPointFeedback(gym.make("BanditConvex-v0")), features=True)
    model = untrained(PPO, env)
    runs = compare("BanditConvex-v0", model, env_kwargs={"horizon": 9}, runs=2).runs
    single = TwoPointFeedback(gym.make("BanditConvex-v0", horizon=9))
    assert play(single, model, runs.seed[0]).regret == pytest.approx(runs.regret[0], abs=1e-5)
