from math import exp, sqrt

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import PairedDescent, compare, play, theory
from bandit_envs import describe
from bandit_envs.convex import Box, Function, Quadratic

ID = "BanditConvex-v0"
THIN = {"domain": Box([-1, -1, -1e-3], [1, 1, 1e-3]), "cost": Quadratic([0.5, -0.5, 0])}


def bowl(t, x):
    return ((x - 0.2) ** 2).sum(axis=1)


def users_bowl(bound, **stated):
    gradient = lambda t, x: 2 * (x - 0.2)  # noqa: E731
    return Function(bowl, bound, gradient=gradient, fixed=True, batched=True, **stated)


class Plain:
    """The rule for one run, in NumPy. It is told each round's direction."""

    def __init__(self, game):
        self.game, domain = game, game.domain
        self.r, self.R = domain.inner_radius, domain.outer_radius
        self.w = self.y = domain.centre
        self.a, self.P = self.R / 4, (self.R / 10) ** 2
        self.delta = self.first_delta = min(sqrt(2.5 * self.P), self.r / 2)
        self.stated = game.lipschitz or np.ptp(game.cost_range) / self.r
        self.path, self.S, self.s2, self.largest = np.zeros(game.dim), 0.0, 0.0, 0.0
        self.anchoring = True

    def learn(self, t, u, loss):
        game, domain, r, R, delta = self.game, self.game.domain, self.r, self.R, self.delta
        d, T, sigma = domain.free_dim, game.horizon, game.noise
        if self.anchoring:
            self.b = loss
        e = loss - self.b
        self.largest = max(self.largest, abs(e))
        estimate = (50 if game.lipschitz else 1.5) * sqrt(d) * self.largest / self.first_delta
        L = np.clip(estimate, 1e-12 * self.stated, self.stated)
        excess = max(abs(e) - 1.25 * L * delta / sqrt(d) - 2 * sigma, 0)
        self.s2 += (excess**2 - self.s2) * 10 / (t + 10)

        self.S += (sigma / delta) ** 2
        limit = 0.75 * sqrt(L**2 / 4 + self.S)
        q = np.clip(e / delta, -limit, limit)
        self.S += q**2
        m = domain.project(self.w - self.a * q * u / sqrt(L**2 / 4 + self.S)) - self.w

        scale, fade = delta**2 + m @ m, d / (d + 0.5)
        self.a *= exp(sqrt(d) * (m @ self.path) / (2 * scale))
        self.a = min(max(self.a, sqrt(R * sqrt(self.s2) / L), r / T), R / 4)
        self.w, self.path, self.P = self.w + m, fade * self.path + m, fade**2 * self.P + m @ m
        self.b += min(1.5 * sqrt(self.P / (d * scale)), 1) * e

        n = sqrt(R * d / L * max(0.6 * sigma / sqrt(t + 1), 2.5 * sqrt(self.s2 / T)))
        self.delta = min(sqrt(max(n, r / T) ** 2 + 2.5 * self.P), r / 2)
        self.anchoring = sqrt(2.5 * self.P) > 2 * r and not self.anchoring
        centre, share = domain.centre, 1 - self.delta / r
        self.y = centre + share * (domain.project(centre + (self.w - centre) / share) - centre)


@pytest.mark.parametrize(
    "settings",
    [
        {"dim": 1},
        {"dim": 3, "cost": "norm", "schedule": "switching", "switches": 20},
        {"dim": 4, "cost": "linear", "domain": "simplex"},
        {"dim": 3, "domain": "ellipsoid", "schedule": "iid", "noise": 0.05},
        {"dim": 3, "domain": "polytope", "cost": "linear", "schedule": "drifting"},
        {"dim": 2, "cost": users_bowl(1000)},
        {"dim": 2, "cost": users_bowl(5, lipschitz=1e4)},
        THIN,
    ],
)
def test_it_follows_its_rule(settings):
    env, agent = gym.make(ID, horizon=400, **settings), PairedDescent()
    plain = Plain(describe(env))
    agent.reset(env, 0)
    env.reset(seed=0)
    anchors = 0
    for t in range(60):
        np.testing.assert_allclose(agent.policy(), plain.y, atol=1e-8)
        offset = agent.act() - agent.policy()
        radius = np.linalg.norm(offset)
        assert radius == pytest.approx(0 if plain.anchoring else plain.delta, rel=1e-6)
        anchors += plain.anchoring
        obs, *_, info = env.step(agent.act())
        agent.observe(obs, info)
        plain.learn(t, offset / (radius or 1), obs[0])
    assert anchors == (30 if settings is THIN else 1)


def regrets(agent="paired-descent", runs=16, **settings):
    return compare(ID, agent, env_kwargs=settings, runs=runs, jobs=1).runs.regret


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"dim": 2}, 1.0),
        ({"dim": 10}, 4),
        ({"dim": 10, "cost": "norm"}, 23),
        ({"dim": 10, "noise": 0.1}, 125),
        ({"dim": 10, "cost": "norm", "noise": 0.1}, 600),
        ({"dim": 2, "noise": 1.0}, 220),
        ({"dim": 10, "schedule": "drifting"}, -325),
        ({"dim": 10, "schedule": "iid"}, 16),
        ({"dim": 5, "schedule": "switching"}, -370),
    ],
)
def test_its_regret_on_the_games_that_it_was_tuned_on(settings, most):
    found = regrets(runs=64, horizon=5000, **settings)
    assert found.mean() < most + 2 * found.sem()


@pytest.mark.parametrize(
    "settings",
    [
        THIN,
        {"dim": 5, "cost": users_bowl(1e9)},
        {"dim": 5, "cost": users_bowl(4, lipschitz=1e6)},
        {"cost": Quadratic([0.2] * 4, scale=1e-150)},
    ],
)
def test_it_learns_on_awkward_scales(settings):
    assert (
        0
        < regrets(horizon=2000, **settings).mean()
        < regrets("centre", 1, horizon=2000, **settings)[0] / 8
    )


def test_it_stays_near_the_minimum_in_a_box_whose_corners_are_far():
    assert regrets(runs=2, dim=1000, domain="box", horizon=1000).mean() < 10


def test_a_constant_added_to_the_cost_changes_nothing():
    raised = Function(lambda t, x: bowl(t, x) + 100, (100, 104), fixed=True, batched=True)
    found = [regrets(runs=2, cost=x, horizon=100) for x in (users_bowl((0, 4)), raised)]
    np.testing.assert_allclose(*found, atol=1e-3)


def test_it_has_no_bound_and_a_constant_cost_leaves_it_at_rest():
    env = gym.make(ID, cost=Quadratic([0, 0], scale=1), horizon=100)
    assert theory.regret_bound("paired-descent", env) is None
    agent = PairedDescent()
    play(gym.make(ID, cost=Function(lambda t, x: 0.5, fixed=True), horizon=100), agent, seed=0)
    assert not agent.policy().any()
