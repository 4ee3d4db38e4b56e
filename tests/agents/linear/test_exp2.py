import itertools
import math

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import BatchAgent, Exp2, compare, play, theory
from bandit_envs import describe
from bandit_envs.wrappers import BatchAdversary, DelayedFeedback, GreedyAdversary, SwitchingCost
from helpers import assert_mean

ID = "LinearBandit-v0"
SETS = np.eye(8)[list(itertools.combinations(range(8), 3))].sum(axis=1)
# Each path's edges across a grid of 3 x 3 nodes: 0 to 5 go right, row by row, and 6 to 11 down.
EDGES = [(0, 1, 8, 11), (0, 7, 3, 11), (0, 7, 10, 5), (6, 2, 3, 11), (6, 2, 10, 5), (6, 9, 4, 5)]
PATHS = np.eye(12)[EDGES].sum(axis=1)
GAMES = {
    "sets": {"vectors": SETS, "means": np.arange(1, 9) / 10},
    "paths": {"vectors": PATHS, "means": 0.6 - 0.3 * PATHS[0]},
}
RNG = np.random.default_rng(0)
SKEWED = RNG.normal(size=(30, 3)) @ RNG.normal(size=(3, 5))


class Crowding(BatchAdversary):
    """Half of each item's loss is the probability that it is in the set played."""

    def start(self, runs, rng):
        vectors = describe(self.env).vectors
        self.overlaps = vectors @ vectors.T

    def choose_losses(self, p, losses):
        return (losses + p @ self.overlaps) / 2


@pytest.mark.parametrize(
    ("name", "wrap", "mean", "stderr"),
    [("sets", None, 2877, 14), ("paths", None, 2375, 12), ("paths", Crowding, 1284, 17)],
)
def test_reference_runs(name, wrap, mean, stderr):
    env = gym.make(ID, horizon=10_000, **GAMES[name])
    results = compare(wrap(env) if wrap else env, "exp2:design=uniform", runs=128, jobs=1)
    assert_mean(results.runs.regret, mean, stderr)


class PlainExp2(BatchAgent):
    def begin(self, game, runs, rng):
        self.vectors, self.size = game.vectors, max(map(abs, game.loss_range))
        self.totals = np.zeros((runs, game.arms))

    def choose(self, obs):
        self.p = 0.8 * softmax(-0.02 * self.totals, axis=1) + 0.2 / len(self.vectors)
        return self.p

    def learn(self, seen):
        for run, arm, loss in zip(seen.run, seen.arm, seen.loss, strict=True):
            inverse = np.linalg.pinv(self.vectors.T * self.p[run] @ self.vectors, 1e-10)
            self.totals[run] += self.vectors @ inverse @ self.vectors[arm] * loss / self.size


@pytest.mark.parametrize("vectors", [SETS, PATHS, SKEWED])
def test_it_plays_the_runs_of_a_plain_version(vectors):
    agents = {"plain": PlainExp2(), "ours": Exp2(0.02, 0.2, "uniform")}
    runs = compare(ID, agents, env_kwargs={"vectors": vectors, "horizon": 150}, runs=3, jobs=1).runs
    plain, ours = (runs[runs.agent == x][["regret", "expected_regret"]] for x in agents)
    np.testing.assert_allclose(ours, plain, atol=1e-8)


@pytest.mark.parametrize(
    ("vectors", "dim"),
    [
        (SETS, 8),
        (PATHS, 5),
        (SKEWED, 3),
        ([[1, 0]] * 50 + [[0, 1], [0, 0]], 2),
        ([[1, 1], [2, 2]], 1),
    ],
)
def test_the_optimal_design_has_g_equal_to_the_dimension_of_the_span(vectors, dim):
    env = gym.make(ID, vectors=vectors)
    vectors, weights = describe(env).vectors, Exp2().design_for(describe(env)).weights
    inverse = np.linalg.pinv(vectors.T * weights @ vectors, 1e-10)
    assert (weights >= 0).all() and weights.sum() == pytest.approx(1)
    assert np.diag(vectors @ inverse @ vectors.T).max() == pytest.approx(dim, 1.1e-3)
    size = max(map(abs, describe(env).loss_range))
    bound = 2 * size * math.sqrt(3 * dim * 1000 * math.log(len(vectors)))
    assert theory.regret_bound("exp2", env) == pytest.approx(bound, 1e-3)


def test_the_bound_follows_the_design_and_holds():
    game = GAMES["paths"] | {"horizon": 10_000}
    bound = theory.regret_bound("exp2:design=uniform", gym.make(ID, **game))
    assert bound == pytest.approx(4 * 2 * math.sqrt((2 * 6 + 5) * 10_000 * math.log(6)))
    losses = np.repeat([[1, -1, 0, 0, 0], [-1, 1, 0.5, 0, -1]], [9000, 41_000], axis=0)
    game = {"vectors": SKEWED, "losses": losses}
    ends = compare(ID, ["exp2", "uniform"], env_kwargs=game, runs=16).curves.groupby("agent").last()
    assert ends.regret["exp2"] < ends.bound["exp2"] < ends.regret["uniform"]


def test_no_linear_bound_is_stated_where_the_losses_may_not_be_linear():
    env = gym.make(ID)
    assert theory.pseudo_regret_bound("exp2", env) == theory.regret_bound("exp2", env) > 0
    assert theory.regret_bound("exp2:gamma=0.001", env) is None
    for changed in GreedyAdversary(env), SwitchingCost(env):
        assert theory.regret_bound("exp2", changed) is None
        assert theory.pseudo_regret_bound("exp2", changed) is None
        assert np.isfinite(play(changed, "exp2", 0).regret)
    assert theory.regret_bound("exp3-ix", GreedyAdversary(env)) > 0


def test_units_change_no_run():
    table = RNG.random((300, 8))

    def regret(vectors, losses, loss_range):
        env = gym.make(ID, vectors=vectors, losses=losses, loss_range=loss_range)
        return play(env, "exp2", 0).regret

    right = regret(SETS, table, (0, 1))
    assert regret(SETS, 1000 * table - 5, (-5, 995)) == pytest.approx(1000 * right)
    assert 1e20 * regret(1e-20 * SETS, table, (0, 1)) == pytest.approx(right)


def test_columns_that_are_all_but_equal_are_played_in_sound_coordinates():
    change = np.eye(8)
    change[:2, :2] = [[1, 1], [1, 1 + 1e-6]]
    mixed = describe(gym.make(ID, vectors=SETS @ change))
    design = Exp2().design_for(mixed)
    np.testing.assert_allclose(
        design.vectors.T * design.weights @ design.vectors, np.eye(8), atol=1e-9
    )


def test_a_million_rounds_and_extreme_settings_leave_p_a_distribution():
    env = gym.make(ID, vectors=[[1, 0], [0, 1], [1, 1]], means=[0, 1], horizon=10**6)
    for agent in Exp2(), Exp2(eta=1e6), Exp2(eta=1, gamma=1e-8):
        assert 0 <= play(env, agent, 0).expected_regret < 10**6


def test_refusals():
    with pytest.raises(ValueError, match="arms that are vectors"):
        play(gym.make("StochasticBandit-v0"), "exp2")
    with pytest.raises(ValueError, match="delayed"):
        play(DelayedFeedback(gym.make(ID), 3), "exp2")
    for settings in {"eta": 0}, {"gamma": 0}, {"design": "best"}:
        with pytest.raises(ValueError, match=next(iter(settings))):
            Exp2(**settings)
