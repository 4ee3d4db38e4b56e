"""The p_t that the adversary gets is the policy's own."""

import io
import json
import multiprocessing
import zipfile

import gymnasium as gym
import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecNormalize,
)

import bandit_envs
from bandit_agents.sb3 import connect, make_vec_env
from bandit_envs.arms.game import ArmsBatch
from bandit_envs.convex import Box
from bandit_envs.convex.game import ConvexBatch
from bandit_envs.wrappers import AdaptiveAdversary, AdaptiveConvexAdversary


def spy_on_policies(monkeypatch, kind):
    """Return a list that gains each policy with which a batch of this kind plays a round."""
    got, steps = [], kind.steps

    def with_spy(batch):
        return [lambda t: got.extend(batch.round.policy.T.copy()), *steps(batch)]

    monkeypatch.setattr(kind, "steps", with_spy)
    return got


ARMS, HORIZON, COPIES = 3, 5, 2
GAME = {"arms": ARMS, "horizon": HORIZON, "actions": "arm"}
SMALL = {"net_arch": [8]}
ROLLOUT = {"n_steps": 8, "batch_size": 16, "n_epochs": 1, "learning_rate": 0.05}
MODELS = {
    PPO: ROLLOUT | {"policy": "MlpPolicy", "policy_kwargs": SMALL},
    A2C: {"policy": "MlpPolicy", "learning_rate": 0.01, "policy_kwargs": SMALL},
    DQN: {"policy": "MlpPolicy", "learning_starts": 8, "buffer_size": 99, "policy_kwargs": SMALL}
    | {"exploration_fraction": 0.8, "exploration_final_eps": 0.3},
    RecurrentPPO: ROLLOUT
    | {"policy": "MlpLstmPolicy", "policy_kwargs": SMALL | {"lstm_hidden_size": 4}},
}
every_algorithm = pytest.mark.parametrize("algorithm", MODELS)


class Spy(AdaptiveAdversary):
    def choose_losses(self, p, losses):
        self.got = p
        return losses


def spied():
    return Monitor(Spy(gym.make("StochasticBandit-v0", **GAME)))


@pytest.fixture
def make(monkeypatch):
    """Return a maker of a pool, with a function that gives the p_t of its last step."""
    pools = []

    def maker(kind):
        if kind == "native":
            got = spy_on_policies(monkeypatch, ArmsBatch)
            pool = make_vec_env("AdaptiveGreedyAdversary-v0", COPIES, **GAME)
            return pool, lambda: np.array(got[-COPIES:])
        if kind == "subproc" and "fork" not in multiprocessing.get_all_start_methods():
            pytest.skip("the spy cannot be imported by a spawned process")
        makers = [spied] * COPIES
        pool = DummyVecEnv(makers) if kind == "dummy" else SubprocVecEnv(makers, "fork")
        pools.append(pool)
        return pool, lambda: np.array(pool.get_attr("got"))

    yield maker
    for pool in pools:
        pool.close()


@torch.no_grad()
def own_policy(model, observations, memory=None, starts=None, warming_up=False):
    seen = torch.as_tensor(observations)
    if isinstance(model, DQN):
        epsilon = 1 if warming_up else model.exploration_rate
        return (1 - epsilon) * np.eye(ARMS)[model.q_net(seen).argmax(1)] + epsilon / ARMS
    if isinstance(model, RecurrentPPO):
        memory = tuple(map(torch.as_tensor, memory or [torch.zeros(1, len(seen), 4)] * 2))
        distribution, _ = model.policy.get_distribution(seen, memory, torch.tensor(starts).float())
        return distribution.distribution.probs.numpy()
    return model.policy.get_distribution(seen).distribution.probs.numpy()


class Audit(BaseCallback):
    def __init__(self, got):
        super().__init__()
        self.got, self.seen = got, []

    def _on_step(self):
        model = self.model
        memory = model._last_lstm_states.pi if isinstance(model, RecurrentPPO) else None
        warming_up = model.num_timesteps <= getattr(model, "learning_starts", 0)
        own = own_policy(model, model._last_obs, memory, model._last_episode_starts, warming_up)
        np.testing.assert_allclose(self.got(), own, rtol=0, atol=1e-6)
        self.seen.append(own)
        return True


@every_algorithm
@pytest.mark.parametrize("kind", ["native", "dummy", "subproc"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_in_learn(make, algorithm, kind, wrapped):
    env, got = make(kind)
    env = VecNormalize(VecFrameStack(env, 3)) if wrapped else env
    model = algorithm(env=env, seed=0, **MODELS[algorithm])
    assert connect(model) is env
    model.learn(48, audit := Audit(got))
    assert len(audit.seen) >= 24
    assert np.ptp(audit.seen) > 0.01


@every_algorithm
@pytest.mark.parametrize("deterministic", [False, True])
def test_in_evaluation_after_save_and_load(make, algorithm, deterministic):
    model = algorithm(env=make("dummy")[0], seed=0, **MODELS[algorithm])
    connect(model)
    model.learn(32).save(file := io.BytesIO())
    saved = json.loads(zipfile.ZipFile(file).read("data"))
    assert not {"predict", "bandit_draws", "_sample_action", "_excluded_save_params"} & set(saved)
    assert saved["bandit_envs"]["actions"] == "arm"
    model, (env, got) = algorithm.load(file), make("native")
    connect(model, env)
    observations, memory, starts = env.reset(), None, np.ones(COPIES, dtype=bool)
    for _ in range(2 * HORIZON):
        own = own_policy(model, observations, memory, starts)
        actions, memory = model.predict(observations, memory, starts, deterministic)
        observations, _, starts, _ = env.step(actions)
        expected = np.eye(ARMS)[own.argmax(axis=1)] if deterministic else own
        np.testing.assert_allclose(got(), expected, rtol=0, atol=1e-6)
    resumed = algorithm.load(file, env)
    connect(resumed)
    resumed.learn(16, Audit(got))


@every_algorithm
def test_in_eval_callback_and_evaluate_policy(make, algorithm):
    model = algorithm(env=VecNormalize(make("dummy")[0]), seed=0, **MODELS[algorithm])
    pool, got = make("dummy")
    connect(model)
    callback = EvalCallback(connect(model, VecNormalize(pool)), eval_freq=3, verbose=0)
    model.learn(16, callback)
    assert np.isin(got(), [0, 1]).all()  # SB3 evaluates greedily unless told not to.
    single = spied()
    connect(model, single)
    evaluate_policy(model, single, 2, deterministic=False)
    assert single.get_wrapper_attr("got").min() > 0


def test_dqn_plays_as_often_as_it_declares(make):
    env, got = make("native")
    model = DQN(env=env, seed=0, **MODELS[DQN])
    model.exploration_rate = 0.1
    connect(model)
    played = []
    for _ in range(1000):
        played.append(model.predict(env.reset())[0])
        env.step(played[-1])
    assert sorted(got()[0]) == pytest.approx([0.1 / 3, 0.1 / 3, 0.9 + 0.1 / 3])
    shares = np.bincount(np.array(played)[:, 0], minlength=ARMS) / 1000
    assert (abs(shares - got()[0]) < 4 * np.sqrt(got()[0] * (1 - got()[0]) / 1000)).all()


@pytest.mark.parametrize("kind", ["native", "dummy"])
def test_a_stale_or_missing_policy_is_an_error(make, kind):
    env, got = make(kind)
    model = PPO(env=env, **MODELS[PPO])
    with pytest.raises(ValueError, match="connect"):
        model.learn(16)
    connect(model)
    observations = env.reset()
    with pytest.raises(ValueError, match="stale"):
        env.step((model.predict(observations)[0] + 1) % ARMS)
    env.step(actions := model.predict(observations)[0])
    with pytest.raises(ValueError, match="drawn no action"):
        env.step(actions)
    actions = model.predict(observations)[0]
    env.reset()
    with pytest.raises(ValueError, match="drawn no action"):
        env.step(actions)
    bandit_envs.declare(env, by_hand := np.full((COPIES, ARMS), 1 / ARMS))
    env.step(actions)
    np.testing.assert_array_equal(got(), by_hand)


def test_a_wrapper_that_changes_the_arm_is_an_error():
    env = gym.wrappers.TransformAction(spied(), lambda arm: (arm + 1) % ARMS, None)
    model = PPO(env=env, **MODELS[PPO] | {"batch_size": 8})
    connect(model)
    with pytest.raises(ValueError, match="stale"):
        model.learn(8)


def test_what_cannot_be_connected_is_refused(make):
    model = PPO(env=make("native")[0], **MODELS[PPO])
    with pytest.raises(ValueError, match=r"Discrete\(3\).*Discrete\(10\)"):
        connect(model, gym.make("StochasticBandit-v0"))
    with pytest.raises(TypeError, match="make_vec_env"):
        connect(model, gym.make_vec("StochasticBandit-v0", 2, arms=ARMS))
    model.env = None
    with pytest.raises(ValueError, match=r"connect\(model, env\)"):
        connect(model)


@pytest.mark.parametrize("algorithm", [PPO, SAC, TD3])
@pytest.mark.parametrize("native", [True, False])
def test_a_convex_adversary_gets_the_action_with_no_noise(algorithm, native, monkeypatch):
    def make_game():
        env = gym.make("BanditConvex-v0", domain=Box([2, -10], [4, 30]), horizon=HORIZON)
        env = AdaptiveConvexAdversary(env, sees="policy")
        return env if native else gym.Wrapper(env)

    class Centres(BaseCallback):
        def _on_step(self):
            policy, seen = self.model.policy, self.model._last_obs
            unit = policy.predict(seen, deterministic=True)[0]
            unit *= self.num_timesteps > getattr(self.model, "learning_starts", 0)
            np.testing.assert_allclose(got[-COPIES:], [3, 10] + unit * [1, 20], atol=1e-5)
            return True

    got = spy_on_policies(monkeypatch, ConvexBatch)
    env = make_vec_env(make_game, COPIES, features=True, rescale=True)
    noise = {"action_noise": NormalActionNoise(np.zeros(2), np.ones(2)), "learning_starts": 8}
    settings = ROLLOUT if algorithm is PPO else noise | {"buffer_size": 99, "batch_size": 4}
    model = algorithm("MlpPolicy", env, seed=0, policy_kwargs=dict(SMALL), **settings)
    connect(model)
    model.learn(32, Centres())
    assert len(got) == 32
    with pytest.raises(ValueError, match="rescale=True"):
        connect(model, make_vec_env(make_game, features=True))
