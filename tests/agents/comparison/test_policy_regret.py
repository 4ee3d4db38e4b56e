"""Policy regret replays one run for all where a game draws nothing, and only there."""

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import compare
from bandit_agents.arms.uniform import Constant
from bandit_envs.envs.interface import game_of
from bandit_envs.wrappers import BatchAdversary, FrequencyAdversary
from plain_agents import WinStay

HORIZON, ARMS = 30, 3


class Noise(BatchAdversary):
    def start(self, runs, rng):
        self.rng = rng

    def choose_losses(self, p, losses):
        return self.rng.random(ARMS)


def frequency():
    return gym.make("AdaptiveFrequencyAdversary-v0", arms=ARMS, horizon=HORIZON)


def noisy():
    return Noise(frequency())


def over_coins():
    return FrequencyAdversary(gym.make("StochasticBandit-v0", arms=ARMS, horizon=HORIZON))


def constant_loss(env, arm, seed):
    env.reset(seed=seed)
    total = 0
    for _ in range(HORIZON):
        env.unwrapped.declare(np.eye(ARMS)[arm])
        total -= env.step(arm)[1]
    return total


@pytest.mark.parametrize("make", [frequency, noisy, over_coins])
def test_each_run_is_measured_against_its_own_replay(make):
    runs = compare(make, ["exp3"], runs=5, jobs=2, regrets=["policy"]).runs
    best = [min(constant_loss(make(), arm, seed) for arm in range(ARMS)) for seed in runs.seed]
    np.testing.assert_allclose(runs.policy_regret, runs.loss - best)
    assert game_of(make()).ignores_seed == (make is frequency)


def test_a_one_run_agent_keeps_its_run_while_the_arms_are_replayed():
    game = {"env_kwargs": {"horizon": 50}, "runs": 3}
    plain = compare("AdaptiveFrequencyAdversary-v0", [WinStay()], **game).runs
    runs = compare("AdaptiveFrequencyAdversary-v0", [WinStay()], regrets=["policy"], **game).runs
    constant = compare(
        "AdaptiveFrequencyAdversary-v0", {"0": Constant(0), "1": Constant(1)}, **game
    )
    assert runs.loss.equals(plain.loss)
    assert (runs.policy_regret == plain.loss - constant.runs.groupby("run").loss.min()).all()
