"""`BatchConvexAdversary` plays the runs of its one-run twin."""

import copy

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import compare, play, trace
from bandit_envs import score
from bandit_envs.convex import latest_cost
from bandit_envs.wrappers import AdaptiveConvexAdversary, BatchConvexAdversary, DelayedFeedback

ID = "BanditConvex-v0"


class Remembers:
    """Written for the last axis, so that it serves one run and many."""

    bound = (0, 4)

    def start(self, *arguments):
        self.last = np.zeros((*arguments[:-1], self.domain.dim))

    def observe(self, x):
        self.last = x


class Steers(Remembers):
    def choose_direction(self, y, direction):
        return (direction - (y if self.sees == "policy" else self.last)) / 2


class Writes(Remembers):
    def choose_cost(self, y):
        target = 0.2 - (y if self.sees == "policy" else self.last) / 2
        return lambda x: ((x - target) ** 2).sum(axis=-1)


def twins(rule):
    return [type("Twin", (rule, x), {}) for x in (BatchConvexAdversary, AdaptiveConvexAdversary)]


@pytest.mark.parametrize("sees", ["past", "policy"])
@pytest.mark.parametrize(("rule", "cost"), [(Steers, "linear"), (Steers, "norm"), (Writes, "norm")])
def test_a_batch_plays_and_scores_the_runs_of_its_twin(rule, cost, sees):
    batch, one_run = (
        compare(
            DelayedFeedback(twin(gym.make(ID, cost=cost, horizon=12), sees), 1),
            "residual",
            runs=3,
            regrets=["dynamic"],
            jobs=1,
        ).runs[["loss", "regret", "dynamic_regret", "path_length"]]
        for twin in twins(rule)
    )
    np.testing.assert_allclose(batch, one_run, atol=1e-9)
    assert batch.regret.nunique() == 3


def test_written_costs_are_scored_against_the_mean_of_each_runs_own_targets():
    env = twins(Writes)[0](gym.make(ID, horizon=40))
    for row in compare(env, "residual", runs=3, jobs=1).runs.itertuples():
        points = trace(env, "residual", row.seed)[["x_0", "x_1"]].to_numpy()
        targets = 0.2 - np.vstack([[0, 0], points[:-1]]) / 2
        assert row.loss == pytest.approx(((points - targets) ** 2).sum())
        assert row.best_loss == pytest.approx(((targets - targets.mean(0)) ** 2).sum(), abs=1e-5)
    play(env, "residual", row.seed)
    assert latest_cost(env)(targets[-1]) == pytest.approx(0)


@pytest.mark.parametrize("rule", [Steers, Writes])
def test_a_native_vector_environment_equals_single_ones_through_a_partial_reset(rule):
    adversary = twins(rule)[0]
    native = adversary(gym.make_vec(ID, 3, horizon=6, render_mode="ansi"))
    singles = gym.make_vec(ID, 3, "sync", wrappers=[adversary], horizon=6, render_mode="ansi")
    np.testing.assert_equal(native.reset(seed=1), singles.reset(seed=1))
    for t, actions in enumerate(np.random.default_rng(0).uniform(-1, 1, (10, 3, 2))):
        np.testing.assert_equal(native.step(actions)[:4], singles.step(actions)[:4])
        if t == 2:
            for envs in native, singles:
                envs.reset(options={"reset_mask": np.array([False, True, False])})
    np.testing.assert_allclose(score(native).regret, score(singles).regret)
    assert native.render() == singles.render()


def test_a_copy_writes_its_own_costs():
    env = twins(Writes)[0](gym.make(ID, horizon=3))
    env.reset(seed=0)
    env.step([0, 0])
    twin = copy.deepcopy(env)
    for point in [1, 0], [0, 0]:
        env.step(point)
        twin.step([0, 0])
    assert score(twin).best_loss == pytest.approx(0, abs=1e-6)
    assert score(env).best_loss == pytest.approx(0.25 * 2 / 3, abs=1e-6)


def test_draws_are_each_runs_own():
    class Jitters(BatchConvexAdversary):
        def start(self, runs, rng):
            self.rng = rng

        def choose_direction(self, y, direction):
            return self.rng.random(2) - 0.5

    env = Jitters(gym.make(ID, horizon=20))
    runs = compare(env, "centre", runs=5, jobs=1).runs
    assert runs.regret.nunique() == 5
    assert play(env, "centre", runs.seed[3]).regret == runs.regret[3]


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"choose_direction": lambda self, y, v: v[0]}, r"of shape \(2, 2\)"),
        ({"choose_direction": lambda self, y, v: 2 * v}, "length at most 1"),
        ({"choose_direction": lambda self, y, v: y}, 'unless sees="policy"'),
        ({"choose_cost": lambda self, y: 1}, "a function of x"),
        ({"choose_cost": lambda self, y: np.sum}, "one number a run"),
        ({"choose_cost": lambda self, y: lambda x: x[:, 0] + 5}, "past its stated bound"),
        ({}, "must define choose_direction"),
    ],
)
def test_a_wrong_answer_is_refused_and_no_round_is_played(methods, message):
    envs = type("Wrong", (BatchConvexAdversary,), methods)(gym.make_vec(ID, 2))
    envs.reset(seed=0)
    with pytest.raises((ValueError, NotImplementedError), match=message):
        envs.step(np.zeros((2, 2)))
    assert not score(envs).loss.any()


def test_costs_that_change_later_or_mix_runs_are_refused():
    class Changes(Remembers, BatchConvexAdversary):
        def choose_cost(self, y):
            return lambda x: ((x + self.last) ** 2).sum(axis=1)

    class Mixes(Remembers, BatchConvexAdversary):
        def choose_direction(self, y, direction):
            return 0 * direction - self.last.mean(axis=0)

    with pytest.raises(ValueError, match="asked again"):
        compare(Changes(gym.make(ID, horizon=20)), "residual", runs=3, jobs=1)
    with pytest.raises(ValueError, match="not independent"):
        compare(Mixes(gym.make(ID, horizon=20)), "residual", runs=3, jobs=1)
