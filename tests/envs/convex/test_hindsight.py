import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import linprog, lsq_linear

import bandit_envs
from bandit_agents import play
from bandit_envs.convex import (
    Absolute,
    Box,
    CertificateError,
    Function,
    Hinge,
    Logistic,
    Norm,
    Quadratic,
    latest_cost,
)
from bandit_envs.convex.hindsight import solve
from bandit_envs.convex.hindsight.certificate import Bracket
from bandit_envs.convex.hindsight.totals import Tangent
from convex_cases import KINDS, Square, minimize_over, random_domain
from helpers import real_table

RNG = np.random.default_rng(0)
FEATURES, LABELS = RNG.normal(size=(40, 3)), RNG.choice([-1, 1], 40)


def played(env_id="BanditConvex-v0", rounds=None, **kwargs):
    """Stay at the centre. Return the score, and each round's cost."""
    env, costs = gym.make(env_id, **kwargs), []
    game = bandit_envs.describe(env)
    env.reset(seed=0)
    for _ in range(rounds or game.horizon):
        env.step(game.domain.centre)
        costs.append(latest_cost(env))
    return bandit_envs.score(env), costs


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "kwargs",
    [
        {"cost": "quadratic", "schedule": "iid"},
        {"cost": "linear", "schedule": "drifting"},
        {"cost": "absolute", "schedule": "iid"},
        {"cost": "squared", "schedule": "iid"},
        {"cost": "norm", "switches": 4},
        {"cost": Quadratic(FEATURES)},
        {"cost": Norm(FEATURES[0])},
        {"cost": Hinge(FEATURES, LABELS, schedule="iid")},
        {"cost": Logistic(FEATURES[:5], LABELS[:5])},
        {"cost": Absolute(FEATURES[:3], LABELS[:3], schedule="drifting")},
    ],
)
def test_no_point_beats_the_best_of_a_prefix(kind, kwargs):
    domain, slack = random_domain(kind, 2 if kind == "simplex" else 3, np.random.default_rng(1))
    score, costs = played(domain=domain, horizon=17, rounds=12, **kwargs)

    def total(x):
        return sum(cost(x) for cost in costs)

    assert slack(score.best_action).min() > -1e-9
    assert score.best_loss == pytest.approx(total(score.best_action), rel=1e-12, abs=1e-12)
    rivals = [domain.centre, *(domain.lowest(row) for row in FEATURES[:4])]
    rivals.append(domain.project(minimize_over(domain, slack, total)))
    assert score.best_loss <= min(map(total, rivals)) + 1e-6 * max(1, abs(score.best_loss))


def least_deviation():
    """The linear program of least absolute deviations on [-1, 1]^3."""
    rows = np.block([[FEATURES, -np.eye(40)], [-FEATURES, -np.eye(40)]])
    bounds = [(-1, 1)] * 3 + [(0, None)] * 40
    return linprog([0] * 3 + [1] * 40, rows, [*LABELS, *-LABELS], bounds=bounds).fun


def deviation(t, x):
    assert abs(x).max() <= 1, "a user's cost is called only on the domain"
    return abs(FEATURES[t] @ x - LABELS[t])


def deviation_slope(t, x):
    return np.sign(FEATURES[t] @ x - LABELS[t]) * FEATURES[t]


@pytest.mark.parametrize(
    ("cost", "domain"),
    [
        (Absolute(FEATURES, LABELS), Box(dim=3)),
        (Absolute(FEATURES, LABELS), Square(3)),
        (Function(deviation, 20, gradient=deviation_slope), Box(dim=3)),
        (Function(deviation, 20), Square(3)),
    ],
)
def test_a_minimum_at_a_kink_equals_the_linear_program(cost, domain):
    score, _ = played(cost=cost, domain=domain, horizon=40)
    assert score.best_loss == pytest.approx(least_deviation(), rel=1e-6)


@pytest.mark.parametrize("shape", [np.linalg.norm, lambda z: abs(z).max(), lambda z: abs(z.sum())])
def test_differences_do_not_prove_too_much_at_a_sharp_minimum(shape):
    target = np.array([0.3, -0.2, 0.1, 0.25, -0.15])
    cost = Function(lambda t, x: 1e4 * shape(x - target), 1e5)
    assert played(cost=cost, dim=5, horizon=1)[0].best_loss <= 1e-6


def test_a_users_smooth_cost_with_its_minimum_on_the_boundary():
    score, _ = played(cost=lambda t, x: sum((x - [3, 4 * (t % 2)]) ** 2), bound=40, horizon=10)
    assert score.best_loss == pytest.approx(10 * ((13**0.5 - 1) ** 2 + 4), rel=1e-6)


@pytest.mark.parametrize("cost", [Hinge(FEATURES, LABELS), Function(deviation, 20)])
def test_a_solve_that_is_cut_short_fails(cost, monkeypatch):
    monkeypatch.setattr(solve, "MAX_STEPS", 1)
    with pytest.raises(CertificateError, match="could not be proved"):
        played(cost=cost, domain=Box(dim=3), horizon=40)


def test_a_wrong_gradient_is_an_error_where_it_shows():
    cost = Function(lambda t, x: x[0], gradient=lambda t, x: [-1, 0])
    with pytest.raises(CertificateError, match="gradient is wrong"):
        played(cost=cost, horizon=3)


def test_reading_the_score_changes_nothing():
    scores = []
    for reads in False, True:
        env = gym.make("BanditConvex-v0", cost="absolute", schedule="iid", horizon=10)
        env.reset(seed=0)
        for _ in range(10):
            info = env.step([0.1, 0.2])[-1]
            if reads:
                bandit_envs.score(env).best_action[:] = 7
        scores.append(info)
    np.testing.assert_equal(*scores)


def test_running_sums_need_no_memory_for_the_horizon():
    env = gym.make("AdaptiveConvexAdversary-v0", horizon=10**10)
    env.reset(seed=0)
    assert env.unwrapped.batch.cells() < 50


def final_score(**kwargs):
    env = gym.make("Portfolio-v0", **kwargs)
    game = bandit_envs.describe(env)
    env.reset(seed=0)
    return [env.step(game.domain.centre) for _ in range(game.horizon)][-1][-1]


@pytest.mark.parametrize(
    ("name", "best", "held", "uniform_wealth"),
    [
        ("nyse_o.csv", -5.523846, [5, 8, 19, 22, 25], 27.075246),
        ("djia.csv", -0.215054, [2, 3, 7], 0.812726),
    ],
)
def test_real_markets(name, best, held, uniform_wealth):
    score = final_score(relatives=real_table(name))
    assert score["best_loss"] == pytest.approx(best, abs=1e-6)
    assert np.flatnonzero(score["best_action"] > 1e-3).tolist() == held
    assert np.exp(-score["loss"]) == pytest.approx(uniform_wealth, abs=1e-6)


@pytest.mark.parametrize(("days", "assets", "spread"), [(10_000, 100, 0.03), (30, 60, 3.0)])
def test_other_markets_meet_the_optimality_condition(days, assets, spread):
    relatives = np.exp(np.random.default_rng(3).normal(0, spread, (days, assets)))
    relatives[:, 1] = relatives[:, 0]
    score = final_score(relatives=relatives)
    growth = relatives @ score["best_action"]
    assert score["best_loss"] == pytest.approx(-np.log(growth).sum(), rel=1e-10)
    gap = (relatives / growth[:, None]).sum(axis=0).max() - days
    assert gap <= 1e-6 * max(1, abs(score["best_loss"]))


def test_prices_become_relatives():
    score = final_score(prices=[[1, 1], [1, 2], [1, 1], [1, 2], [1, 1]])
    assert score["best_loss"] == pytest.approx(-2 * np.log(9 / 8), abs=1e-6)


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"prices": [[1, 2], [3, 0]]}, "prices must be positive, but row 1, column 1"),
        ({"relatives": [[1, -2], [1, 1]]}, "relatives must be positive, but row 0, column 1"),
        ({"prices": [[1, 2]]}, "at least 2 rows"),
        ({"prices": [[1, 2], [2, 1]], "horizon": 2}, "has 1 days"),
        ({"prices": [[1, 2]], "relatives": [[1, 2]]}, "not both"),
    ],
)
def test_a_bad_market_is_refused(kwargs, message):
    with pytest.raises(ValueError, match=message):
        gym.make("Portfolio-v0", **kwargs)


def test_a_plane_from_differences_is_lowered_by_its_slopes_error():
    total = Function(lambda t, x: abs(x[0]), (-9, 9), fixed=True).on(Box(dim=1), 1)
    bracket = Bracket(total.total(np.zeros((0, 1)), np.ones(1)), np.array([0, 0.99, 0.99]))
    # At 0.5 the slope is 1. Read as 0.25, the plane would pass above the minimum, at 0.
    bracket.add_tangent(Tangent(np.array([0.5]), 0.5, np.array([0.25]), slope_error=0.75))
    assert bracket.lower == 0.5 - 0.25 * 1.5 - 0.75 * 0.5


@pytest.mark.parametrize(("size", "noise"), [(1, 1), (1, 0), (1000, 1e-3), (1e-3, 1e-3)])
def test_the_best_point_of_squared_costs_is_that_of_bounded_least_squares(size, noise):
    rng = np.random.default_rng(4)
    features = size * rng.normal(size=(300, 4))
    labels = features @ [0.3, -0.2, 0.5, 0.9 + noise] + noise * rng.normal(size=300)
    best = lsq_linear(features, labels, bounds=(-1, 1), method="bvls")
    env = gym.make("BanditConvex-v0", domain="box", cost="squared", data=np.c_[features, labels])
    assert play(env, "centre").best_loss == pytest.approx(2 * best.cost, rel=1e-6, abs=1e-6)
