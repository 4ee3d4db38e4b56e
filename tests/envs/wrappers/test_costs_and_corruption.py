"""Full information, switching costs, and corruption within a budget."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bandit_agents import compare, play
from bandit_envs import declare, describe, score
from bandit_envs.wrappers import CorruptionAdversary, FullInformation, SwitchingCost

TABLE = 10 * np.random.default_rng(0).random((200, 3)) * [1, 0.5, 1] - 2


def table_env():
    return gym.make("AdversarialBandit-v0", losses=TABLE, loss_range=(-2, 8))


def shown(env, arms):
    env = FullInformation(env)
    env.reset(seed=0)
    steps = [env.step(int(arm)) for arm in arms]
    return np.array([x[0][0] for x in steps]), np.array([x[4]["losses"] for x in steps])


def test_full_information_shows_the_table_and_no_fee():
    env, arms = SwitchingCost(table_env(), 3), np.random.default_rng(1).integers(3, size=200)
    observed, losses = shown(env, arms)
    paid = TABLE[range(200), arms] + 3 * (np.diff(arms, prepend=arms[0]) != 0)
    assert np.array_equal(losses, TABLE) and np.array_equal(observed, paid)
    assert score(env).regret == pytest.approx(paid.sum() - TABLE.sum(axis=0).min())


def test_switching_costs_add_up_and_widen_the_range():
    env = SwitchingCost(SwitchingCost(table_env(), 3))
    assert (describe(env).switching_cost, env.observation_space.high[0]) == (4, 12)


@pytest.mark.parametrize("budget", [0, 2.5, 100, 10**6])
def test_corruption_follows_its_rule_within_the_budget(budget):
    arms = np.random.default_rng(1).choice(3, size=200, p=[0.45, 0.1, 0.45])
    _, losses = shown(CorruptionAdversary(table_env(), budget), arms)
    left, last, spared = budget, 0, 0
    for t, (clean, arm) in enumerate(zip(TABLE, arms, strict=True)):
        leader, room = TABLE[: t + 1].sum(axis=0).argmin(), left if t - last <= 3 else 0
        expected = np.clip(clean + room * np.where(np.arange(3) == leader, 1, -1), -2, 8)
        np.testing.assert_allclose(losses[t], expected, atol=1e-9)
        left, spared = left - np.abs(expected - clean).max(), spared + (t - last > 3)
        last = t if arm == leader else last
    assert spared > 20
    spent = np.abs(losses - TABLE).max(axis=1).sum()
    assert spent == pytest.approx(budget) or 100 < spent < budget


@pytest.mark.parametrize(("weight", "loss"), [(0.24, 0), (0.26, 1)])
def test_corruption_that_reads_the_policy_strikes_from_half_of_an_even_share(weight, loss):
    clean = gym.make("StochasticBandit-v0", means=[0, 1])
    env = CorruptionAdversary(clean, budget=5, reads_policy=True)
    env.reset(seed=0)
    declare(env, [weight, 1 - weight])
    assert env.step(0)[1] == -loss


def test_a_small_budget_ruins_ucb1_and_not_tsallis():
    def corrupted():
        env = gym.make("StochasticBandit-v0", means=[0.2, 0.6], horizon=20_000)
        return CorruptionAdversary(env, budget=200, reads_policy=True)

    results = compare(corrupted, ["ucb1", "tsallis-inf"], runs=32, regrets="stochastic-pseudo")
    ucb1, tsallis = results.summary().stochastic_pseudo_regret
    assert ucb1 > 0.95 * 0.4 * 20_000 and tsallis < 400
    last = results.runs.iloc[-1]
    assert play(corrupted(), "tsallis-inf", last.seed).regret == last.regret


@pytest.mark.parametrize(
    "wrap", [FullInformation, lambda x: SwitchingCost(x, 2), lambda x: CorruptionAdversary(x, 7)]
)
def test_the_checker_passes_and_the_spec_rebuilds_the_game(wrap):
    env = wrap(gym.make("StochasticBandit-v0", horizon=50))
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)
    again = gym.make(env.spec)
    assert describe(again) == describe(env)
    assert play(again, "exp3", seed=1) == play(env, "exp3", seed=1)


@pytest.mark.parametrize("value", [-1, np.nan, "much"])
def test_a_bad_amount_is_refused(value):
    for wrapper, name in (SwitchingCost, "cost"), (CorruptionAdversary, "budget"):
        with pytest.raises(ValueError, match=name):
            wrapper(table_env(), value)
