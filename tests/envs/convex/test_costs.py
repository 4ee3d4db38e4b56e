import gymnasium as gym
import numpy as np
import pytest

import bandit_envs
from bandit_envs.convex import (
    Absolute,
    Function,
    Hinge,
    Linear,
    Logistic,
    LogWealth,
    Norm,
    Quadratic,
    Squared,
    latest_cost,
)
from bandit_envs.wrappers import GradientFeedback, TwoPointFeedback
from convex_cases import KINDS, random_domain
from helpers import assert_mean

ROWS = np.random.default_rng(0).uniform(0.5, 2, (5, 3))
LABELS = np.array([1, -1, -1, 1, 1])


def make(**kwargs):
    return gym.make("BanditConvex-v0", **kwargs)


@pytest.mark.parametrize(
    ("cost", "formula"),
    [
        (Quadratic(ROWS, scale=3), lambda a, b, x: 3 * sum((x - a) ** 2)),
        (Norm(ROWS), lambda a, b, x: np.linalg.norm(x - a)),
        (Linear(ROWS), lambda a, b, x: a @ x),
        (Absolute(ROWS, LABELS), lambda a, b, x: abs(a @ x - b)),
        (Squared(ROWS, LABELS), lambda a, b, x: (a @ x - b) ** 2),
        (Hinge(ROWS, LABELS > 0), lambda a, b, x: max(0, 1 - b * a @ x)),
        (Logistic(ROWS, LABELS), lambda a, b, x: np.log(1 + np.exp(-b * a @ x))),
        (LogWealth(ROWS), lambda a, b, x: -np.log(a @ x)),
    ],
)
def test_values_and_gradients_follow_the_formula_row_by_row(cost, formula):
    env = GradientFeedback(make(cost=cost, domain="simplex", horizon=12))
    env.reset(seed=0)
    for t, x in enumerate(np.random.default_rng(1).dirichlet(np.ones(3), 12)):
        loss, *_, info = env.step(x)
        row = ROWS[t % 5], LABELS[t % 5]
        assert loss[0] == pytest.approx(formula(*row, x), abs=1e-14)
        rises = [formula(*row, x + h) - formula(*row, x - h) for h in 1e-6 * np.eye(3)]
        np.testing.assert_allclose(info["gradient"], np.array(rises) / 2e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "lipschitz", "formula"),
    [
        ("quadratic", 4 / 3, lambda v, x: sum((x - v / 2) ** 2) / 2.25),
        ("absolute", 2 / 3, lambda v, x: abs(v @ x - 0.5) / 1.5),
        ("linear", 1 / 2, lambda v, x: (1 - v @ x) / 2),
    ],
)
def test_the_standard_costs_have_a_direction_drawn_each_episode(name, lipschitz, formula):
    env, x, directions = make(cost=name, dim=3), np.array([0.1, -0.4, 0.2]), []
    game = bandit_envs.describe(env)
    assert (game.bound, game.lipschitz) == (1, pytest.approx(lipschitz))
    for seed in 0, 1:
        env.reset(seed=seed)
        loss, score = env.step(x)[0][0], bandit_envs.score(env)
        directions.append(score.best_action / np.linalg.norm(score.best_action))
        assert loss == pytest.approx(formula(directions[-1], x))
        assert score.best_loss == pytest.approx(0, abs=1e-15)
    assert not np.allclose(*directions)


@pytest.mark.parametrize("kind", KINDS)
def test_the_stated_constants_hold(kind):
    rng = np.random.default_rng(2)
    domain, _ = random_domain(kind, 2 if kind == "simplex" else 3, rng)
    costs = [Quadratic(schedule="iid"), Norm(), Linear(), Absolute(schedule="drifting")]
    costs += [Squared(schedule="iid")]
    costs += [Quadratic(ROWS), Norm(ROWS), Linear(ROWS, schedule="drifting")]
    costs += [maker(ROWS, LABELS) for maker in (Absolute, Squared, Hinge, Logistic)]
    costs += [LogWealth(ROWS)] * (kind == "simplex")
    x, y = domain.project(domain.centre + rng.normal(size=(2, 300, 3)) * domain.outer_radius)
    apart = np.linalg.norm(x - y, axis=1)
    for cost in costs:
        env = make(cost=cost, domain=domain, horizon=6)
        game = bandit_envs.describe(env)
        env.reset(seed=0)
        for _ in range(5):
            env.step(domain.centre)
            at_x, at_y, midway = latest_cost(env)([x, y, (x + y) / 2])
            assert (
                game.cost_range[0] - 1e-12 <= at_x.min() <= at_x.max() <= game.cost_range[1] + 1e-12
            )
            assert (abs(at_x - at_y) <= game.lipschitz * apart + 1e-12).all()
            sag = (at_x + at_y) / 2 - midway
            assert (sag >= game.convexity * apart**2 / 8 - 1e-12).all()
            assert game.smoothness is None or (sag <= game.smoothness * apart**2 / 8 + 1e-12).all()


def slopes(cost, horizon, seed=0, **kwargs):
    env = GradientFeedback(make(cost=cost, horizon=horizon, **kwargs))
    env.reset(seed=seed)
    return np.array([env.step(env.action_space.low)[-1]["gradient"] for _ in range(horizon)])


def test_schedules_of_drawn_directions():
    switching = -2 * slopes("linear", 12, switches=2)
    assert np.flatnonzero(np.diff(switching, axis=0).any(axis=1)).tolist() == [3, 7]
    drifting = -2 * slopes("linear", 8, turns=1, dim=5)
    np.testing.assert_allclose(drifting @ drifting[0], np.cos(np.arange(8) * np.pi / 4), atol=1e-12)
    own = -2 * slopes("linear", 1)[0]
    scatter = -4 * slopes("linear", 2000, schedule="iid") - own
    np.testing.assert_allclose(np.linalg.norm(scatter, axis=1), 1)
    assert_mean(scatter @ own, 0)


@pytest.mark.parametrize(("horizon", "stretches"), [(8, 6), (100, 30), (101, 10), (5, 5)])
@pytest.mark.parametrize("drawn", [True, False])
def test_every_switch_and_row_is_met_whatever_the_horizon(horizon, stretches, drawn):
    rows = np.random.default_rng(0).uniform(-1, 1, (stretches, 2))
    cost = Norm(schedule="switching", switches=stretches - 1)
    env = make(cost=cost if drawn else Norm(rows, schedule="switching"), horizon=horizon)
    env.reset(seed=0)
    costs = []
    for t in range(horizon):
        env.step(np.zeros(2))
        costs.append(latest_cost(env))
        if t in (horizon // 2, horizon - 1):
            score = bandit_envs.score(env)
            assert score.best_loss == pytest.approx(sum(c(score.best_action) for c in costs))
    lengths = np.unique([c(np.array([0.3, 0.1])) for c in costs], return_counts=True)[1]
    assert len(lengths) == stretches and np.ptp(lengths) <= 1


def test_schedules_of_a_table():
    def met(schedule, horizon):
        return slopes(Linear([[0.0], [2.0], [6.0]], schedule=schedule), horizon)[:, 0].tolist()

    assert met("switching", 6) == [0, 0, 2, 2, 6, 6]
    assert met("drifting", 5) == [0, 1, 2, 4, 6]
    assert_mean(met("iid", 2000), 8 / 3)


def test_noise_is_observed_and_not_scored():
    x, envs = np.zeros((2, 2)), [TwoPointFeedback(make(noise=s, horizon=3000)) for s in (0, 0.5)]
    steps = []
    for env in envs:
        env.reset(seed=0)
        steps.append([env.step(x) for _ in range(3000)])
    noise = np.array([step[-1]["losses"] for step in steps[1]]) - 1 / 9
    assert_mean(noise.ravel(), 0)
    assert_mean(noise.ravel() ** 2, 0.25)
    assert_mean(noise.prod(axis=1), 0)
    assert all(step[0] in envs[1].observation_space for step in steps[1])
    assert steps[0][-1][-1]["regret"] == steps[1][-1][-1]["regret"] == pytest.approx(3000 / 9)


def test_the_lower_bound_family():
    env, x = make(cost="lower-bound", dim=4, horizon=10_000), np.array([0.5, 0.1, 0, -0.2])
    env.reset(seed=0)
    env.step(x)
    score = bandit_envs.score(env)
    np.testing.assert_allclose(abs(score.best_action), 0.05)
    assert score.loss == pytest.approx(x @ x / 2 - score.best_action @ x)
    assert bandit_envs.describe(env).noise == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [(3.0, "past its stated bound"), (np.nan, "past its stated bound"), ([0, 0], "one number")],
)
def test_a_bad_value_from_a_users_cost_is_refused_and_changes_nothing(answer, message):
    env = make(cost=lambda t, x: answer if x[0] == 0.123 else x @ x, bound=2)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step([0.123, 0])
    env.step([0.5, 0])
    assert (env.unwrapped.round, bandit_envs.score(env).loss) == (1, 0.25)


def test_a_false_promise_of_a_fixed_cost_is_caught():
    env = make(cost=Function(lambda t, x: t / 10, fixed=True))
    env.reset(seed=0)
    env.step([0, 0])
    with pytest.raises(ValueError, match="marked fixed"):
        env.step([0, 0])


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"cost": "hinge"}, "needs your data"),
        ({"cost": "logistic", "data": ROWS}, "labels 0 and 1"),
        ({"cost": "log-wealth", "data": ROWS}, "wealth must stay positive"),
        ({"cost": "lower-bound", "domain": "box"}, "unit ball"),
        ({"cost": Linear(ROWS), "dim": 2}, "vectors have 3"),
        ({"cost": Linear(), "schedule": "iid"}, "to the Linear cost itself"),
        ({"bound": 2}, "unexpected keyword argument 'bound'"),
        ({"schedule": "iid", "switches": 2}, "switches is for"),
        ({"cost": Quadratic}, "give an object"),
        ({"noise": -1}, "noise must be"),
        ({"cost": "norm", "schedule": "iid", "horizon": 10**9}, "no closed form"),
    ],
)
def test_a_bad_cost_is_refused(kwargs, message):
    with pytest.raises(ValueError, match=message):
        make(**kwargs)


@pytest.mark.parametrize("action", [[np.nan, 0], [1.01, 0], [0, 0, 0], "up"])
def test_a_bad_action_is_refused(action):
    env = make()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(action)
    assert env.unwrapped.round == 0
