import math

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import linprog

from bandit_agents import Results, compare, play, plot_trace, run_study, trace
from bandit_envs.convex import (
    Absolute,
    CertificateError,
    Function,
    Hinge,
    Linear,
    Logistic,
    LogWealth,
    Norm,
    Polytope,
    Quadratic,
    Squared,
)
from bandit_envs.convex.hindsight import solve
from bandit_envs.wrappers import AdaptiveConvexAdversary, TwoPointFeedback
from convex_cases import KINDS, Square, minimize_over, random_domain
from helpers import real_table

ID = "BanditConvex-v0"


def measured(env=ID, agent="centre", runs=2, **kwargs):
    return compare(env, agent, env_kwargs=kwargs, runs=runs, regrets=["dynamic"], jobs=1).runs


def length_of(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


@pytest.mark.parametrize(("schedule", "path"), [("fixed", 0), ("drifting", math.pi / 2 * 0.9998)])
def test_the_centre_loses_a_ninth_a_round_to_the_default_quadratic(schedule, path):
    runs = measured(horizon=5000, dim=10, schedule=schedule)
    np.testing.assert_allclose(runs.dynamic_regret, 5000 / 9)
    np.testing.assert_allclose(runs.path_length, path, atol=1e-6)


def test_a_real_market_is_scored_against_each_days_best_asset():
    runs = measured("Portfolio-v0", relatives=real_table("djia.csv"))
    np.testing.assert_allclose(runs.dynamic_regret, 20.5727, atol=1e-4)
    np.testing.assert_allclose(runs.path_length, 673.166, atol=1e-3)


# Each cost from rows a and labels b; a smooth function with its minimizers; and itself from that.
COSTS = {
    "quadratic": (lambda a, b: Quadratic(a), lambda a, b, x: (x - a) @ (x - a), float),
    "norm": (lambda a, b: Norm(a), lambda a, b, x: (x - a) @ (x - a), math.sqrt),
    "linear": (lambda a, b: Linear(a), lambda a, b, x: a @ x, float),
    "squared": (Squared, lambda a, b, x: (a @ x - b) ** 2, float),
    "absolute": (Absolute, lambda a, b, x: (a @ x - b) ** 2, math.sqrt),
    "hinge": (
        lambda a, b: Hinge(a, b > 0),
        lambda a, b, x: -np.sign(b) * a @ x,
        lambda z: max(0, 1 + z),
    ),
    "logistic": (
        lambda a, b: Logistic(a, b > 0),
        lambda a, b, x: -np.sign(b) * a @ x,
        lambda z: np.logaddexp(0, z),
    ),
}


@pytest.mark.parametrize("kind", [*KINDS, "a user's"])
@pytest.mark.parametrize("name", COSTS)
def test_each_rounds_minimum_is_that_of_another_solver(name, kind):
    rng = np.random.default_rng(1)
    if kind in KINDS:
        domain, slack = random_domain(kind, 3, rng)
    else:
        domain, slack = Square(3), lambda x: 1 - x**2
    make, smooth, cost_of = COSTS[name]
    rows = rng.normal(size=(6, domain.dim)) + (
        domain.centre if name in ("quadratic", "norm") else 0
    )
    labels = rows @ domain.centre + 3 * rng.normal(size=6)
    rounds = [lambda x, a=a, b=b: smooth(a, b, x) for a, b in zip(rows, labels, strict=True)]
    points = [minimize_over(domain, slack, cost) for cost in rounds]
    least = sum(cost_of(cost(x)) for cost, x in zip(rounds, points, strict=True))
    runs = measured(domain=domain, cost=make(rows, labels))
    np.testing.assert_allclose(runs.loss - runs.dynamic_regret, least, atol=2e-5)
    if name not in ("squared", "absolute"):  # Their minimizers tie.
        np.testing.assert_allclose(runs.path_length, length_of(points), atol=1e-4)


def test_linear_costs_on_a_large_thin_polytope_match_a_linear_program():
    rng = np.random.default_rng(2)
    normals = rng.normal(size=(150, 20)) * np.geomspace(1, 1000, 20)
    slopes = rng.normal(size=(20, 20)) * np.geomspace(1, 1000, 20)
    found = [linprog(slope, normals, np.ones(150), bounds=(None, None)) for slope in slopes]
    runs = measured(domain=Polytope(normals, np.ones(150)), cost=Linear(slopes))
    np.testing.assert_allclose(runs.loss - runs.dynamic_regret, sum(x.fun for x in found), 1e-6)


def test_of_minimizers_that_tie_the_rule_picks_one():
    runs = measured(domain="box", cost=Linear([[1, 0], [0, 0], [0, 2]]))
    np.testing.assert_allclose(runs.path_length, length_of([[-1, 0], [0, 0], [0, -1]]))
    runs = measured(domain="simplex", cost=LogWealth([[2, 2, 1], [1, 1, 3]]))
    np.testing.assert_allclose(runs.path_length, length_of([[0.5, 0.5, 0], [0, 0, 1]]))
    runs = measured(cost=Absolute([[2, 0], [0, 1]], labels=[1, 0.5]))
    np.testing.assert_allclose(runs.path_length, length_of([[0.5, 0], [0, 0.5]]))


@pytest.mark.parametrize("cost", ["quadratic", "norm", "absolute", "squared", "linear"])
def test_against_an_adversary_the_minimizers_are_those_that_it_chose(cost):
    settings = {"cost": cost, "horizon": 30, "noise": 0.1}
    run = trace("AdaptiveConvexAdversary-v0", "residual", 3, env_kwargs=settings, regrets="dynamic")
    points = run[["x_0", "x_1"]].to_numpy()[:-1]
    fled = (
        -points / np.linalg.norm(points, axis=1, keepdims=True) * (1 if cost == "linear" else 0.5)
    )
    np.testing.assert_allclose(run.dynamic_regret, run.loss, atol=1e-9)  # Every minimum is 0.
    assert run.path_length.iloc[-1] - run.path_length[1] == pytest.approx(length_of(fled))


def target(t):
    return 1.5 * math.sin(t / 10) * np.array([0.6, 0.8])


def tracking(t, x):
    return 100 + (x - target(t)) @ (x - target(t))


def nearest(t):
    return target(t) / max(1, np.linalg.norm(target(t)))


class WritesCosts(AdaptiveConvexAdversary):
    bound = (100, 107)

    def start(self, rng):
        self.t = -1

    def choose_cost(self, y):
        self.t += 1
        return lambda x, t=self.t: tracking(t, x)


@pytest.mark.parametrize(
    "more", [{}, {"gradient": lambda t, x: 2 * (x - target(t))}, {"minimizer": nearest}, None]
)
def test_a_users_cost_is_minimized_round_by_round(more):
    if more is None:
        runs = measured(lambda: WritesCosts(gym.make(ID, horizon=20)))
    else:
        runs = measured(cost=Function(tracking, (100, 107), **more), horizon=20)
    right = sum(tracking(t, np.zeros(2)) - tracking(t, nearest(t)) for t in range(20))
    np.testing.assert_allclose(runs.dynamic_regret, right, atol=1e-5)
    np.testing.assert_allclose(runs.path_length, length_of([*map(nearest, range(20))]), atol=1e-3)


def test_a_fixed_function_has_its_static_regret():
    runs = measured(cost=Function(lambda t, x: abs(x - 0.3).sum(), 3, fixed=True), horizon=50)
    np.testing.assert_allclose(runs[["dynamic_regret", "path_length"]], [[30, 0]] * 2, atol=1e-4)


def test_a_wrong_minimizer_is_refused():
    with pytest.raises(ValueError, match=r"minimizer\(8\) .* outside"):
        measured(cost=Function(tracking, (100, 107), minimizer=target), horizon=20)
    with pytest.raises(CertificateError, match=r"minimizer\(1\)"):
        measured(cost=Function(tracking, (100, 107), minimizer=lambda t: [0, 0]), horizon=20)


def test_a_minimum_that_is_not_proved_gives_no_number(monkeypatch):
    monkeypatch.setattr(solve, "MAX_STEPS", 1)
    with pytest.warns(UserWarning) as warned:
        runs = measured(cost=Function(lambda t, x: abs(x - t / 9).sum(), 9), horizon=3)
    assert any("no dynamic regret" in str(x.message) for x in warned)
    assert runs.dynamic_regret.isna().all() and runs.loss.notna().all()


@pytest.mark.parametrize("agent", ["bgd", "two-point"])
@pytest.mark.parametrize("wrap", [None, gym.Wrapper])
def test_every_route_gives_one_number_and_the_run_does_not_change(agent, wrap):
    settings = {"cost": "linear", "domain": "box", "schedule": "iid", "horizon": 200}
    row = measured(agent=agent, runs=9, **settings).iloc[4]

    def env():
        made = gym.make(ID, **settings)
        made = TwoPointFeedback(made) if agent == "two-point" else made
        return wrap(made) if wrap else made

    last = trace(env, agent, row.seed, regrets=["dynamic"], every=50).iloc[-1]
    assert (last.dynamic_regret, last.path_length) == (row.dynamic_regret, row.path_length)
    assert play(env(), agent, row.seed).regret == row.regret < row.dynamic_regret


def test_a_trace_refuses_the_regrets_that_take_other_runs():
    for regret in "pseudo", "policy":
        with pytest.raises(ValueError, match="ask compare"):
            trace("AdaptiveGreedyAdversary-v0", "exp3", regrets=[regret])


def test_tables_plots_and_studies_show_both(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        'runs = 3\nagents = ["centre"]\nregrets = ["dynamic"]\n'
        f'[[env]]\nid = "{ID}"\nset = {{ schedule = "drifting", horizon = 90 }}\n'
    )
    run_study(study, tmp_path / "out", jobs=1)
    results = Results.load(tmp_path / "out")
    assert results.swept == []
    assert results.summary().dynamic_regret.item() == pytest.approx(10)
    assert "path length" in repr(results) and " 1.55 " in repr(results)
    for y, end in ("dynamic", 10), ("path-length", math.pi / 2 * 89 / 90):
        assert results.plot(y=y).axes[0].lines[0].get_ydata()[-1] == pytest.approx(end, 1e-3)
    run = trace(ID, "centre", env_kwargs={"horizon": 90, "turns": 1}, regrets="dynamic")
    assert plot_trace(run).axes[1].lines[1].get_ydata()[-1] == pytest.approx(10)
