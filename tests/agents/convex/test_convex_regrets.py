import math

import gymnasium as gym
import numpy as np
import pytest

import bandit_envs
from bandit_agents import BGD, compare, make_agent
from bandit_agents.convex import AGENTS
from bandit_agents.convex.bounds import convex_bound
from bandit_envs.convex import Function, Logistic, Norm
from helpers import assert_mean

ID, T = "BanditConvex-v0", 100_000
GAMES = [(dim, cost) for dim in (2, 10) for cost in ("quadratic", "absolute", "linear")]
# Mean regret and its standard error over 50 runs of a separate implementation, game by game.
REFERENCE = {
    "bgd": [(2634, 31), (5842, 167), (24874, 874), (4182, 23), (9009, 122), (34745, 465)],
    "bgd-lipschitz": [(1355, 11), (3549, 42), (9945, 229), (3108, 19), (6020, 74), (20268, 332)],
    "residual": [(54.4, 1.8), (1542, 2), (1967, 3), (221.7, 1.4), (1417, 1.1), (4505, 3)],
    "newton": [(543, 2), (1052, 3), (1451, 4), (3291, 3), (2101, 3), (6420, 15)],
    "two-point": [(37.9, 0.14), (171.3, 0.3), (283.7, 0.7), (84.4, 0.4), (138.9, 0.7), (501, 1.5)],
    "centre": [(T / 9, 1e-6), (T / 3, 1e-6), (T / 2, 1e-6)] * 2,
}


def regrets(agents, runs=32, **kwargs):
    results = compare(ID, agents, env_kwargs={"horizon": T} | kwargs, runs=runs, jobs=1)
    return dict(iter(results.runs.groupby("agent").regret))


@pytest.mark.parametrize(("column", "game"), list(enumerate(GAMES)))
def test_reference_runs_on_the_unit_ball(column, game):
    for name, values in regrets(list(REFERENCE), dim=game[0], cost=game[1]).items():
        assert_mean(values, *REFERENCE[name][column])


@pytest.mark.parametrize("dim", [2, 10])
def test_residual_halves_bgds_regret_on_other_costs(dim):
    on_a_box = {"cost": Norm(np.full(dim, 0.4)), "domain": "box"}
    for kwargs in {"cost": "norm", "dim": dim, "domain": "ellipsoid"}, on_a_box:
        found = regrets(["bgd", "residual:adaptive=true"], 4, **kwargs)
        assert found["residual:adaptive=true"].mean() < found["bgd"].mean() / 2


def bound(name, env_id=ID, **kwargs):
    game = bandit_envs.describe(gym.make(env_id, **{"horizon": T} | kwargs))
    return convex_bound(make_agent(name), game)


def test_bounds_take_their_closed_forms_at_the_default_tunings():
    d, rate = 2, 3 * (4 / 3 + 1)
    delta = T**-0.25 * math.sqrt(d / rate)
    strong = (d**2 * (1 + math.log(T)) / (2 / 2.25 * rate * T)) ** (1 / 3)
    assert bound("bgd") == pytest.approx(3 * T ** (5 / 6) * (12 * d) ** (1 / 3))
    assert bound("bgd-lipschitz") == pytest.approx(2 * T**0.75 * math.sqrt(d * rate))
    assert bound("bgd-strong") == pytest.approx(1.5 * rate * strong * T)
    assert bound("residual") == pytest.approx(6 * d * math.sqrt(T) / delta + rate * delta * T)
    assert bound("residual") < bound("residual:adaptive=true") < 1.08 * bound("residual")
    assert bound("ogd") == pytest.approx(4 / 3 * math.sqrt(T))
    assert bound("scrible", cost="linear") == pytest.approx(4 * math.sqrt(2 * T * math.log(T)) + 2)


def test_the_residual_bound_allows_for_a_cost_that_answers_the_last_noise():
    noise, rounds = 1.0, 10**6
    last, now = np.random.default_rng(0).normal(0, noise, (2, rounds))
    worst = np.mean((-np.sign(1 + last) + now - (1 + last)) ** 2)
    bias = 3 * (4 / 3 + 1) * 0.1 * T
    descent = bound("residual:delta=0.1", noise=noise) - bias
    assert (descent / (3 * 2 / 0.1 * math.sqrt(T))) ** 2 >= worst > 4 + 2 * noise**2 + 0.2


def test_there_is_no_bound_outside_a_theorem():
    class Changed(BGD):
        pass

    patched = BGD()
    patched.act = lambda: np.zeros(2)
    assert bound(Changed) is None
    assert convex_bound(patched, bandit_envs.describe(gym.make(ID))) is None
    assert bound("bgd", "AdaptiveConvexAdversary-v0") is None
    assert bound("ogd", "AdaptiveConvexAdversary-v0") == bound("ogd")
    assert bound("newton") is bound("centre") is bound("scrible") is None
    assert bound("scrible:eta=1", cost="linear") is bound("saha-tewari", noise=1) is None
    assert bound("bgd-strong:eta=0.001") is None
    assert bound("bgd", noise=1) > bound("bgd")


@pytest.mark.parametrize("name", sorted(set(AGENTS) - {"centre"}))
def test_each_agent_learns_and_stays_under_its_bound(name):
    kwargs = {"domain": "ellipsoid", "cost": "linear" if name == "scrible" else "quadratic"}
    found = regrets([name, "centre"], 4, **kwargs)
    assert found[name].mean() < min(0.9 * found["centre"].mean(), bound(name, **kwargs) or np.inf)


def test_curves_use_the_best_point_of_each_prefix():
    kwargs = {"cost": "quadratic", "data": [[0.5], [-0.5]], "schedule": "switching", "horizon": 100}
    curve = compare(ID, ["centre"], env_kwargs=kwargs, runs=2).curves.set_index("round").regret
    np.testing.assert_allclose(curve[[50, 80, 100]], [12.5, 10**2 / 80, 0], atol=1e-12)


@pytest.mark.parametrize(
    "cost", ["quadratic", Logistic([[1.0], [1.0], [1.0]], [1, 1, 0], schedule="iid")]
)
def test_pseudo_regret_is_against_the_point_of_least_expected_cost(cost):
    drawn = cost == "quadratic"
    kwargs = {"cost": cost, "horizon": 30} | ({"schedule": "iid"} if drawn else {})
    runs = compare(ID, ["centre"], env_kwargs=kwargs, runs=200 if drawn else 25).runs
    entropy = -(2 * math.log(2 / 3) + math.log(1 / 3)) / 3
    assert_mean(runs.pseudo_regret, 30 * (0.25**2 / 2.25 if drawn else math.log(2) - entropy))
    assert (runs.pseudo_regret <= runs.regret + 1e-5).all()


def test_the_curve_of_costs_far_from_zero_is_still_of_regret():
    cost = Function(lambda t, x: 100 + abs(x[0] - 0.5), bound=(100, 102), fixed=True)
    curve = compare(ID, "centre", env_kwargs={"cost": cost, "horizon": 10}, runs=2).curves
    np.testing.assert_allclose(curve["regret"], 0.5 * curve["round"], atol=0.01)
