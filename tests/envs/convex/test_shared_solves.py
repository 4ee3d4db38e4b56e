import collections
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import compare, play
from bandit_envs.convex import Box, Function
from bandit_envs.convex.costs import function
from bandit_envs.convex.hindsight.solve import minimize

CONVEX = "BanditConvex-v0"
TARGETS = np.random.default_rng(0).uniform(-0.5, 0.9, (30, 2))
# A cost, its gradient, and the best point for some targets.
SMOOTH = lambda z: (z * z).sum(axis=-1), lambda z: 2 * z, np.mean
KINKED = lambda z: abs(z).sum(axis=-1), np.sign, np.median


def totals(cost, ends, dim=2):
    sequence = cost.on(Box(dim=dim), max(ends))
    return [sequence.total(*sequence.schedule.history([0], end)) for end in ends]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("has_gradient", [False, True])
@pytest.mark.parametrize(("shape", "slope", "best"), [SMOOTH, KINKED])
def test_solves_in_step_give_what_each_gives_alone(
    shape, slope, best, has_gradient, batched, monkeypatch
):
    def cost(t, x):
        assert abs(x).max() <= 1
        return shape(x - TARGETS[t])

    gradient = (lambda t, x: slope(x - TARGETS[t])) if has_gradient else None
    given, ends = Function(cost, 9, gradient=gradient, batched=batched), [3, 4, 17, 30]
    alone = [minimize([total])[0] for total in totals(given, ends)]
    monkeypatch.setattr(function, "CELLS_AT_ONCE", 20)  # Nor do the blocks of rounds matter.
    np.testing.assert_equal(minimize(totals(given, ends)), alone)
    exact = [shape(TARGETS[:end] - best(TARGETS[:end], axis=0)).sum() for end in ends]
    assert [loss for loss, _, _ in alone] == pytest.approx(exact, rel=1e-6, abs=1e-6)


def test_a_curve_calls_a_batched_cost_a_few_times_a_round_and_none_past_a_time_limit():
    calls = collections.Counter()

    def cost(t, x):
        calls[t] += 1
        return SMOOTH[0](x - TARGETS[t])

    def make():
        given = Function(cost, 9, gradient=lambda t, x: 2 * (x - TARGETS[t]), batched=True)
        return gym.make(CONVEX, cost=given, horizon=1000, max_episode_steps=30)

    results = compare(make, ["centre"], runs=20, jobs=1)
    spreads = [end * TARGETS[:end].mean(axis=0) @ TARGETS[:end].mean(axis=0) for end in (3, 30)]
    assert results.curves.regret.iloc[[-10, -1]].tolist() == pytest.approx(spreads)
    assert results.runs.regret[0] == play(make(), "centre").regret
    calls.clear()
    compare(CONVEX, ["centre"], env_kwargs=make().spec.kwargs | {"horizon": 30}, runs=20, jobs=1)
    assert calls[0] <= 8


def test_a_solve_needs_no_memory_for_the_horizon():
    cost = Function(lambda t, x: x[:, 0], gradient=lambda t, x: slope[: len(x)], batched=True)
    slope = np.repeat(np.eye(1000)[:1], 2, axis=0)
    minimize(totals(cost, [1], 1000))
    tracemalloc.start()
    found = minimize(totals(cost, [5000, 10_000], 1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [loss for loss, _, _ in found] == [-5000, -10_000]
    assert peak < 30e6  # Every round's gradient would take 80 MB.


@pytest.mark.parametrize(
    "mixing",
    [
        lambda x: x - x.mean(axis=0) / 2,
        lambda x: x[:1] + 0 * x,  # The first run is as it should be.
        lambda x: x / (1 + np.arange(len(x))[:, None]),
    ],
)
def test_a_batched_cost_that_mixes_its_runs_is_refused(mixing):
    # It is right for a few rows, so that only the replay can find the fault.
    cost = Function(lambda t, x: SMOOTH[0](mixing(x) if len(x) > 10 else x), (0, 4), batched=True)
    with pytest.raises(ValueError, match="nor on the other rows"):
        compare(CONVEX, ["residual"], env_kwargs={"cost": cost, "horizon": 200}, runs=50)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("late_cost", "late_slope", "message"),
    [(np.nan, 0, r"cost\(25, .* is nan"), (0, np.inf, r"gradient\(25, x\) must be finite")],
)
def test_a_bad_answer_in_hindsight_names_its_round(late_cost, late_slope, message, batched):
    cost = Function(
        lambda t, x: SMOOTH[0](x - 0.1) + (late_cost if t == 25 else 0),
        9,
        gradient=lambda t, x: 2 * (x - 0.1) + (late_slope if t == 25 else 0),
        batched=batched,
    )
    with pytest.raises(ValueError, match=message):
        minimize(totals(cost, [10, 30]))


def test_a_smooth_cost_with_no_gradient_is_proved_in_few_steps():
    weights, calls = np.linspace(0.3, 3, 24), []
    targets = np.random.default_rng(1).normal(0.02, 0.06, (5, 24))

    def cost(t, x):
        calls.append(len(x))
        return (weights * (x - targets[t]) ** 2).sum(axis=-1)

    ((loss, _, _),) = minimize(totals(Function(cost, 100, batched=True), [5], 24))
    assert loss == pytest.approx((weights * (targets - targets.mean(axis=0)) ** 2).sum(), abs=1e-6)
    assert calls.count(2 * 24 + 1) < 5 * 100  # Cuts from the whole box take over 200 slopes.
