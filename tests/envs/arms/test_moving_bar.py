"""``AdaptiveLowerBound-v0`` against its definition, and against the steps of its proof."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from bandit_agents import compare, theory
from bandit_agents.core.copies import play_batch
from bandit_agents.core.names import make_agent
from bandit_envs import describe
from bandit_envs.envs.interface import game_of
from helpers import assert_mean

ID = "AdaptiveLowerBound-v0"


def simulated_regrets(arms, horizon, runs):
    """Follow the arm of least loss paid, in plain NumPy."""
    rng, run = np.random.default_rng(0), np.arange(runs)
    counts = np.full((runs, arms), horizon / (8 * arms))
    bars = rng.normal(0, counts**-0.5)
    paid, totals = np.zeros((2, runs, arms))
    for _ in range(horizon):
        arm, draws = paid.argmin(axis=1), rng.normal(size=(runs, arms))
        totals += draws > bars
        paid[run, arm] += (draws > bars)[run, arm]
        counts[run, arm] += 1
        bars[run, arm] += (draws - bars)[run, arm] / counts[run, arm]
    return paid.sum(axis=1) - totals.min(axis=1)


def test_it_gives_the_regret_of_a_plain_simulation():
    arms, horizon, runs = 3, 120, 20_000
    envs = gym.make_vec(ID, runs, arms=arms, horizon=horizon)
    envs.reset(seed=0)
    paid = np.zeros((runs, arms))
    for _ in range(horizon):
        arm = paid.argmin(axis=1)
        observations, *_, info = envs.step(arm)
        paid[np.arange(runs), arm] += observations[:, 0]
    plain = simulated_regrets(arms, horizon, runs)
    assert_mean(info["regret"], plain.mean(), stats.sem(plain))


@pytest.mark.parametrize("agent", ["greedy", "thompson"])
def test_an_agent_sees_fair_coins_and_learns_nothing_of_the_bars(agent):
    arms, horizon, runs = 3, 60, 20_000
    game = game_of(gym.make(ID, arms=arms, horizon=horizon))
    batch = play_batch(make_agent(agent), game, np.arange(runs, dtype=np.uint64))
    loss = batch.scores()["loss"]
    assert_mean(loss, horizon / 2)
    assert_mean((loss - horizon / 2) ** 2, horizon / 4)
    ((_, state),) = batch.layers
    standard = state["bars"] * np.sqrt(horizon / (8 * arms) + state["plays"])
    assert stats.kstest(standard.ravel(), "norm").pvalue > 1e-3
    assert_mean(standard[0] * standard[1], 0)
    assert_mean(standard[0] * state["plays"][0], 0)


def test_regrets_on_ten_arms():
    expected = {"exp3-ix": (105.5, 0.6), "tsallis-inf": (115.4, 0.8), "uniform": (104.2, 0.6)}
    runs = compare(ID, [*expected, "hedge"], env_kwargs={"horizon": 2000}, runs=500).runs
    for agent, regret in expected.items():
        assert_mean(runs.regret[runs.agent == agent], *regret)
    # The floor is for bandit feedback alone.
    full = runs.regret[runs.agent.str.startswith("hedge")]
    assert full.mean() < theory.lower_bound(10, 2000, adaptive=True)


def test_it_is_adaptive_and_needs_no_policy():
    env = gym.make(ID)
    assert env.action_space == gym.spaces.Discrete(10)
    assert not describe(env).oblivious and not describe(env).reads_policy
    assert theory.regret_bound("inf", env) is None


def test_it_has_no_pseudo_regret_since_each_run_draws_its_own_bars():
    assert compare(ID, ["exp3"], runs=4).runs.pseudo_regret.isna().all()


@pytest.mark.parametrize("arms", [1, 2.5, "ten"])
def test_a_bad_number_of_arms_is_refused(arms):
    with pytest.raises(ValueError, match="arms"):
        gym.make(ID, arms=arms)
