"""A model is scored as the policy that was trained, or it is refused."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

pytest.importorskip("stable_baselines3")
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from bandit_agents import compare, play
from bandit_agents.sb3 import SB3Agent, connect, make_vec_env, train
from bandit_envs.wrappers import HistoryFeatures

IID, GAME = "StochasticBandit-v0", {"means": [0.3, 0.6], "horizon": 20}


def trained(env, kind=PPO, **more):
    return kind("MlpPolicy", env, n_steps=8, batch_size=8, seed=0, **more).learn(8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.zip"


def test_a_file_remembers_rescaled_actions(path):
    game = {"horizon": 20, "domain": {"name": "ball", "radius": 0.25}}
    model = trained(make_vec_env("BanditConvex-v0", rescale=True, **game))
    model.save(path)
    env = gym.make("BanditConvex-v0", **game)
    assert play(env, path, 0).loss == play(env, model, 0).loss


@pytest.mark.parametrize("space", [gym.spaces.Box(-10, 10, (1,), np.float64), None])
def test_an_observation_wrapper_is_played_or_asked_for(space, path):
    def make():
        return wrappers.TransformObservation(gym.make(IID, **GAME), lambda x: 1 - x, space)

    model, env = trained(make()), make()
    model.policy.action_net.weight.data *= 1000
    model.save(path)
    (obs, _), done = env.reset(seed=0), False
    while not done:
        obs, _, done, _, info = env.step(model.predict(obs, deterministic=True)[0])
    for given in model, path:
        assert play(make(), SB3Agent(given, deterministic=True), 0).loss == info["loss"]
    for given in [model, path] if space else [model]:
        with pytest.raises(ValueError, match="observation"):
            play(gym.make(IID, **GAME), given)


def test_a_normalizer_is_never_left_out(path):
    envs = VecFrameStack(VecNormalize(make_vec_env(IID, **GAME)), 2)
    trained(envs).save(path)
    with pytest.raises(ValueError, match="trained under VecNormalize"):
        SB3Agent(path, frames=2)
    with pytest.raises(ValueError, match="has no statistics"):
        SB3Agent(PPO.load(path, VecFrameStack(VecNormalize(make_vec_env(IID, **GAME)), 2)))
    PPO.load(path, envs).save(path)
    with pytest.raises(ValueError, match="erases whether"):
        SB3Agent(path, frames=2)


def test_masks_are_used_or_asked_for():
    def make():
        return ActionMasker(gym.make(IID, means=[1, 0], horizon=20), lambda _: [False, True])

    model = trained(make(), MaskablePPO)
    assert compare(make, [model], runs=3).runs.loss.max() == 0
    with pytest.raises(ValueError, match="action masks"):
        compare(IID, [model], env_kwargs=GAME)


def test_held_noise_is_refused():
    model = trained(make_vec_env("BanditConvex-v0", horizon=20), use_sde=True)
    with pytest.raises(ValueError, match="gSDE"):
        SB3Agent(model)
    assert SB3Agent(model, deterministic=True).played_as == "deterministic"


def test_the_table_says_which_policy_of_a_dqn_was_scored(path, cli):
    model = DQN("MlpPolicy", gym.make(IID), buffer_size=9)
    model.exploration_rate = 0.25
    model.save(path)
    _, out, _ = cli(
        "compare", IID, path, f"{path}:deterministic=true", "exp3", "--set", "horizon=9"
    )
    assert "(epsilon-greedy, epsilon=0.25)" in out and "(deterministic)" in out


def greedy_loss(model, env, seed=0):
    (obs, _), done = env.reset(seed=seed), False
    while not done:
        obs, _, done, _, info = env.step(model.predict(obs, deterministic=True)[0])
    return info["loss"]


def test_gymnasiums_normalizer_has_the_statistics_of_training(path):
    def make():
        return wrappers.NormalizeObservation(gym.make(IID, **GAME | {"noise": "uniform"}))

    env = make()
    model = trained(env)
    model.save(bare := path.with_stem("bare"))
    connect(model)
    model.learn(8)
    model.policy.action_net.weight.data *= 1000
    model.save(path)
    env.update_running_mean = False
    for given in model, path:
        runs = compare(make, [SB3Agent(given, deterministic=True)], runs=4).runs
        assert runs.loss.tolist() == [greedy_loss(model, env, int(seed)) for seed in runs.seed]
    assert runs.loss.tolist() != [greedy_loss(model, make(), int(seed)) for seed in runs.seed]
    with pytest.raises(ValueError, match="lacks the statistics"):
        play(make(), bare)
    with pytest.raises(ValueError, match="trained under NormalizeObservation"):
        play(gym.make(IID, **GAME), SB3Agent(model, features=False))
    assert play(env, bare, 0).loss > 0


@pytest.mark.parametrize(
    ("actions", "change", "space"),
    [
        ("arm", lambda arm: 1 - arm, None),
        ("distribution", lambda x: np.exp(999 * x.astype(float).clip(-0.1, 0.1)) > 1, None),
        ("distribution", lambda arm: np.eye(2)[arm], gym.spaces.Discrete(2)),
    ],
)
def test_an_action_wrapper_is_sent_the_models_own_action(actions, change, space, path):
    def make():
        game = gym.make(IID, actions=actions, **GAME)
        return wrappers.TransformAction(game, lambda x: 1 * change(x), space)

    model = trained(make())
    connect(model)
    model.learn(8).save(path)
    for given in model, path:
        runs = compare(make, [SB3Agent(given, deterministic=True)], runs=2).runs
        assert runs.loss.tolist() == [greedy_loss(model, make(), int(seed)) for seed in runs.seed]
        with pytest.raises(ValueError, match="trained under TransformAction"):
            play(gym.make(IID, actions=actions, **GAME), given)


def test_a_model_samples_its_policy_through_an_action_wrapper():
    env = wrappers.TransformAction(gym.make(IID, means=[0, 1], horizon=400), lambda a: 1 - a, None)
    model = PPO("MlpPolicy", env)
    model.policy.action_net.weight.data[:] = 0
    model.policy.action_net.bias.data[0] = np.log(4)
    assert abs(play(env, model, 0).loss - 0.8 * 400) < 4 * (400 * 0.8 * 0.2) ** 0.5


@pytest.mark.parametrize("wrapper", [wrappers.TransformAction, wrappers.TransformObservation])
def test_a_model_from_train_plays_the_function_that_it_was_trained_on(wrapper, path):
    def make():
        return wrapper(gym.make(IID, **GAME), lambda x: 1 - x, None)

    model = train(make, steps=8, n_steps=8, batch_size=8, n_epochs=1)
    model.policy.mlp_extractor.score.weight.data[:] = -1
    model.save(path)
    for given in model, path:
        runs = compare(make, [SB3Agent(given, deterministic=True)], runs=3).runs
        truth = [greedy_loss(model, HistoryFeatures(make()), int(seed)) for seed in runs.seed]
        assert runs.loss.tolist() == truth


def test_a_model_plays_a_game_that_is_neither_k_armed_nor_convex():
    env_id, game = "AdversaryGame-v0", {"horizon": 20}
    model = trained(gym.make(env_id, **game))
    model.policy.action_net.weight.data *= 20
    model.policy.action_net.bias.data[0] = 1
    runs = compare(env_id, [SB3Agent(model, deterministic=True)], env_kwargs=game, runs=3).runs
    truth = [greedy_loss(model, gym.make(env_id, **game), int(seed)) for seed in runs.seed]
    assert runs.loss.tolist() == pytest.approx(truth, abs=1e-3) and len(set(truth)) > 1
