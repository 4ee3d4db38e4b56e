"""Means that are drawn for each run."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from scipy import stats

from bandit_agents import compare, play
from bandit_envs import describe
from bandit_envs.wrappers import FullInformation
from helpers import assert_mean

ID = "StochasticBandit-v0"
QUIET = {"noise": "gaussian", "sigma": 1e-9}


def skewed(rng):
    return rng.beta(2, 5, size=3)


def wide(rng):
    return rng.normal(10, 3, size=4)


def first_losses(runs=2000, **game):
    envs = FullInformation(gym.make_vec(ID, runs, **game))
    envs.reset(seed=0)
    return envs.step(np.zeros(runs, int))[-1]["losses"]


@pytest.mark.parametrize(
    ("game", "law"),
    [
        ({"prior": "uniform"}, stats.uniform()),
        ({"prior": "uniform", "loss_range": (-3, 1)}, stats.uniform(-3, 4)),
        ({"prior": "normal"}, stats.norm()),
        ({"prior": skewed}, stats.beta(2, 5)),
        ({"prior": wide}, stats.norm(10, 3)),
    ],
)
def test_the_means_follow_the_prior(game, law):
    means = first_losses(**game, **QUIET)
    assert stats.kstest(means.ravel(), law.cdf).pvalue > 1e-3
    low, high = describe(gym.make(ID, **game, **QUIET)).loss_range
    assert low < means.min() and means.max() < high


def test_a_seed_has_the_same_uniform_means_under_every_noise():
    means = first_losses(1, prior="uniform", **QUIET)[0]
    env = FullInformation(gym.make(ID, horizon=2000))
    env.reset(seed=0)
    losses = np.array([env.step(0)[-1]["losses"] for _ in range(2000)])
    for arm, mean in enumerate(means):
        assert_mean(losses[:, arm], mean)


@pytest.mark.parametrize("noise", ["bernoulli", "uniform", "gaussian"])
def test_pseudo_regret_is_to_each_runs_own_best_arm(noise):
    game = {"prior": lambda rng: rng.permutation([3, 6, 6]), "loss_range": (2, 7), "horizon": 30}
    game |= {"noise": noise}
    runs = compare(ID, "uniform", env_kwargs=game, runs=500, regrets=["stochastic-pseudo"]).runs
    assert_mean(runs.pseudo_regret, 30 * 2)
    assert_mean(runs.stochastic_pseudo_regret, 30 * 2)


@pytest.mark.parametrize("id", [ID, "DelayedBandit-v0"])
@pytest.mark.parametrize("prior", ["uniform", "normal", skewed])
def test_one_seed_is_one_run_through_every_interface(id, prior):
    game = {"prior": prior, "noise": "gaussian", "sigma": [0.1, 0.2, 0.3], "horizon": 20}
    row = compare(id, "uniform", env_kwargs=game, runs=3).runs.iloc[2]
    env = gym.make(id, **game)
    spec = env.spec if callable(prior) else EnvSpec.from_json(env.spec.to_json())
    for same in env, gym.make(spec), pickle.loads(pickle.dumps(env)):
        assert play(same, "uniform", row.seed).regret == row.regret


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ({"prior": "uniform", "means": [0, 1]}, "not both"),
        ({"prior": "beta"}, "unknown prior"),
        ({"prior": stats.beta(2, 5)}, "function from a NumPy generator"),
        ({"prior": "normal"}, 'need noise="gaussian"'),
        ({"noise": "gaussian", "loss_range": (0, 1)}, 'prior="uniform"'),
        ({"prior": wide}, "give a loss_range"),
        ({"prior": skewed, "arms": 4}, "must return 4 finite means"),
        ({"prior": lambda rng: [0, np.nan], "noise": "gaussian"}, "finite means"),
        ({"prior": lambda rng: np.random.random(2)}, "same seed|not replay"),  # noqa: NPY002
    ],
)
def test_what_is_refused(game, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(ID, "uniform", env_kwargs=game, runs=4)
