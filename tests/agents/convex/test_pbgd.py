import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import PBGD, compare
from bandit_envs import describe
from helpers import assert_mean

ID = "BanditConvex-v0"


@pytest.mark.parametrize(
    "settings", [{"dim": 2, "noise": 2.0}, {"dim": 4, "domain": "simplex", "schedule": "drifting"}]
)
def test_it_follows_its_rule(settings):
    horizon = 600
    env, agent = gym.make(ID, horizon=horizon, **settings), PBGD()
    domain, bound = describe(env).domain, describe(env).bound
    d, r, outer, centre = domain.free_dim, domain.inner_radius, domain.outer_radius, domain.centre
    delta = min(r / 2, outer * d**0.5 / horizon**0.25)
    etas = [7**0.5 * outer**2 / (d**0.5 * bound * horizon**0.75)]
    while etas[-1] <= etas[0] * (1 + 2 * horizon / 7) ** 0.5:
        etas.append(2 * etas[-1])
    weights = np.array([1 / (i * (i + 1)) for i in range(1, len(etas) + 1)])
    learners, share = np.tile(centre, (len(etas), 1)), 1 - delta / r
    agent.reset(env, 0)
    env.reset(seed=0)
    for t in range(1, 200):
        y = weights @ learners / weights.sum()
        np.testing.assert_allclose(agent.policy(), y, atol=1e-10)
        u = (agent.act() - y) / delta
        assert np.linalg.norm(u) == pytest.approx(1)
        obs, *_, info = env.step(agent.act())
        agent.observe(obs, info)
        g = d / delta * obs[0] * u
        weights *= np.exp(-delta * (learners @ g) / (outer * d * bound * t**0.5))
        stretched = centre + (learners - np.outer(etas, g) - centre) / share
        learners = centre + share * (domain.project(stretched) - centre)


# Mean dynamic regret and its standard error, from a separate implementation.
@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"dim": 10, "schedule": "drifting"}, (399.1, 0.8)),
        ({"dim": 5, "schedule": "switching"}, (253.7, 2.7)),
        ({"dim": 2, "schedule": "switching", "noise": 0.1}, (140.8, 3.0)),
    ],
)
def test_reference_runs(settings, value):
    settings = settings | {"horizon": 5000}
    runs = compare(ID, "pbgd", env_kwargs=settings, runs=64, regrets=["dynamic"], jobs=1).runs
    assert_mean(runs.dynamic_regret, *value)


def test_it_tells_its_tuning():
    tuned = PBGD().tuned(gym.make(ID, dim=4, horizon=10_000))
    assert tuned == pytest.approx({"delta": 0.2, "eta": 7**0.5 / 2000})
