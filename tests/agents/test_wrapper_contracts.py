"""A wrapper that changes nothing changes no run, and two wrappers commute or are refused."""

import itertools
import warnings

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_agents import compare, play
from bandit_envs import describe
from bandit_envs.wrappers import (
    AdaptiveAdversary,
    AdaptiveConvexAdversary,
    BatchAdversary,
    BatchConvexAdversary,
    CorruptionAdversary,
    DelayedFeedback,
    FullInformation,
    GradientFeedback,
    GreedyAdversary,
    HistoryFeatures,
    RegretReward,
    SwitchingCost,
    TwoPointFeedback,
)
from released_runs import FILE, GAMES

HORIZON = 24
RECORDED = pd.read_csv(FILE)
NAMES = [name for name in GAMES if name not in ("short", "AdversaryGame-v0")]


def bare(name):
    id, settings, wrapper = GAMES[name]
    env = gym.make(id, **settings | {"horizon": HORIZON})
    return wrapper(env) if wrapper else env


class Same(BatchAdversary):
    reads_policy = False

    def choose_losses(self, p, losses):
        return losses


class SameForOneRun(AdaptiveAdversary):
    reads_policy = False
    choose_losses = Same.choose_losses


class SameDirection(AdaptiveConvexAdversary):
    def choose_direction(self, y, direction):
        return direction


class SameDirections(BatchConvexAdversary):
    choose_direction = SameDirection.choose_direction


class Shifted(Same):
    def __init__(self, env):
        low, high = Same(env).loss_range
        super().__init__(env, (low + 1, high + 1))

    def choose_losses(self, p, losses):
        return losses + 1


IDLE = {
    "batch adversary": Same,
    "one-run adversary": SameForOneRun,
    "convex adversary": SameDirection,
    "batch convex adversary": SameDirections,
    "no budget": lambda env: CorruptionAdversary(env, 0),
    "no cost": lambda env: SwitchingCost(env, 0),
    "no delay": lambda env: DelayedFeedback(env, 0),
    "Gymnasium's": gym.Wrapper,
}


def made(*wrappers, over):
    """Return the wrapped game, or None if that is refused."""
    try:
        env = bare(over)
        for wrap in wrappers:
            env = wrap(env)
        env.reset(seed=1)
    except (TypeError, ValueError):
        return None
    return env


@pytest.mark.filterwarnings("ignore:.*needs bounded losses")
@pytest.mark.parametrize("name", NAMES)
def test_a_wrapper_that_changes_nothing_changes_no_run(name):
    # These agents read the most of a game's description.
    tried = {"thompson", "ucb1", "exp3-delay", "squarecb", "exp2", "bgd", "baseline-descent"}
    agents = sorted(tried & set(RECORDED.agent[RECORDED.game == name]))
    assert agents
    assert made(IDLE["no cost"], IDLE["no delay"], over=name)  # Every family takes these two.
    for agent in agents:
        right = play(bare(name), agent, 3)
        for kind, wrap in IDLE.items():
            if env := made(wrap, over=name):
                got = play(env, agent, 3)
                assert got.loss == pytest.approx(right.loss, abs=1e-9), (kind, agent)
                assert got.regret == pytest.approx(right.regret, abs=1e-3), (kind, agent)


# No two of these both rewrite the losses, so their order should not matter.
COMMUTING = {
    "features": HistoryFeatures,
    "regret reward": RegretReward,
    "switching cost": lambda env: SwitchingCost(env, 0.5),
    "delay": lambda env: DelayedFeedback(env, 2),
    "full information": FullInformation,
    "new range": Shifted,
    "same directions": SameDirections,
    "two points": TwoPointFeedback,
    "gradient": GradientFeedback,
}


def shown(env):
    env.action_space.seed(0)
    steps = [env.step(env.action_space.sample()) for _ in range(HORIZON)]
    return np.array([[*obs, reward] for obs, reward, *_ in steps]), steps[-1][4]["regret"]


@pytest.mark.parametrize("name", NAMES)
def test_two_wrappers_give_one_result_in_both_orders_or_one_is_refused(name):
    compared = 0
    for pair in itertools.combinations(COMMUTING, 2):
        first, second = (COMMUTING[kind] for kind in pair)
        one, other = made(first, second, over=name), made(second, first, over=name)
        if one and other and not (describe(one).reads_policy and describe(one).takes_declared):
            assert one.observation_space == other.observation_space, pair
            for mine, theirs in zip(shown(one), shown(other), strict=True):
                np.testing.assert_allclose(mine, theirs, atol=1e-9, err_msg=str(pair))
            compared += 1
    assert compared or describe(bare(name)).reads_policy


@pytest.mark.parametrize("wrap", [lambda env: SwitchingCost(env, 1), Shifted])
def test_vector_features_are_guarded_too(wrap):
    with pytest.raises(ValueError, match="HistoryFeatures"):
        wrap(HistoryFeatures(gym.make_vec("StochasticBandit-v0", 2)))


def test_noise_is_not_told_of_once_the_losses_are_replaced_or_scaled():
    env = bare("gaussian")
    assert describe(Shifted(env)).sigma == 0.5
    assert describe(Same(GreedyAdversary(env))).sigma is None
    assert describe(Same(env, loss_range=(-99, 99))).sigma is None


class Poisoned(gym.Wrapper):
    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        return 1 - obs, -1 - reward, *rest


def test_a_wrapper_that_changes_only_the_reward_is_told_that_it_does_nothing():
    def game():
        return gym.make("StochasticBandit-v0", means=[0, 1], horizon=50)

    with pytest.warns(UserWarning, match="changes the reward and not the observation"):
        compare(lambda: gym.wrappers.TransformReward(game(), lambda r: -r), "ucb1", runs=2)
    with warnings.catch_warnings(action="error"):
        assert play(Poisoned(game()), "greedy").regret == 49
        for wrap in RegretReward, HistoryFeatures, gym.wrappers.RecordEpisodeStatistics:
            assert play(wrap(game()), "greedy").regret == 1
