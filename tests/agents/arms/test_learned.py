import dataclasses
import json

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import brentq

from bandit_agents import attack, compare, make_agent
from bandit_agents.arms.trained.learned import CONSTANTS, SHIPPED, Learned
from bandit_agents.attacks import retrain
from bandit_envs import describe


def test_it_follows_its_rule():
    env = gym.make("StochasticBandit-v0", arms=3, horizon=60)
    agent, totals = Learned(), np.zeros(3)
    x = agent.rule(describe(env)).values
    agent.reset(env, seed=0)
    env.reset(seed=0)
    for t in range(60):
        lags = x["rate"] * (2 * t / 60 + 0.04) ** -x["decay"] * (totals - totals.min())
        p = (lags + brentq(lambda y, lags=lags: ((lags + y) ** -2).sum() - 1, 0.99, 2)) ** -2
        np.testing.assert_allclose(agent.policy(), p, rtol=1e-8)
        arm = agent.act()
        obs, *_, info = env.step(arm)
        agent.observe(obs, info)
        bonus = x["bonus"] * np.exp(x["bonus_slope"] * ((t + 1) / 60 - 0.5))
        surprise = (obs[0] - x["baseline"]) * (np.arange(3) == arm)
        lift = x["baseline"] * x["implicit"] + bonus
        totals = totals * np.exp(-x["forgetting"] / 60) + (surprise - lift) / (p + x["implicit"])


def test_it_beats_exp3_ix_at_a_size_that_it_never_trained_on():
    sizes, agents = {"arms": 3, "horizon": 300}, ["learned", "exp3-ix"]
    iid = compare("StochasticBandit-v0", agents, env_kwargs=sizes, runs=2000).summary()["regret"]
    ours, theirs = (attack(x, effort=0.02, runs=2000, **sizes).regret for x in agents)
    assert iid[0] < 0.7 * iid[1] and ours < 0.7 * theirs


def test_retraining_mends_a_poor_rule_and_writes_a_file_that_plays(tmp_path, monkeypatch):
    too_slow = np.zeros((len(CONSTANTS), 3))
    too_slow[CONSTANTS.index("rate"), 0] = -3
    kind = dataclasses.replace(retrain._KIND, first_weights=lambda rng: too_slow.flatten())
    monkeypatch.setattr(retrain, "_KIND", kind)
    monkeypatch.setattr(retrain, "_ATTACK_WORK", 1e5)
    retrain.main(path := tmp_path / "mine.json", sizes=[(2, 40)], stages=2, moves=12)
    agents = {"new": make_agent(f"learned:weights={path}"), "poor": kind.agent(too_slow)}
    game = {"arms": 2, "horizon": 40}
    new, poor = compare("StochasticBandit-v0", agents, env_kwargs=game, runs=4000).summary().regret
    assert new < 0.8 * poor


def test_the_shipped_weights_give_the_constants_of_the_release():
    """At K = 2 and T = 200, where the terms are (1, 0, 1)."""
    weights = json.loads(SHIPPED.read_text())["weights"]
    x = {name: row[0] + row[2] for name, row in weights.items()}
    values = Learned().rule(describe(gym.make("StochasticBandit-v0", arms=2, horizon=200))).values
    assert values["decay"] == pytest.approx(0.2 + x["decay"] / 4)
    assert values["rate"] == pytest.approx(2.2 * np.exp(x["rate"] / 2) / 200**0.5)


@pytest.mark.parametrize("weights", [{"rate": [0, 0, 0]}, dict.fromkeys(CONSTANTS, (0, 0, 9)), 3])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights"):
        Learned(weights)
