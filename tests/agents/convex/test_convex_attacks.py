import itertools

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import attack, compare
from bandit_agents.convex.attacks import ConvexAttacks
from bandit_agents.core.attacks import Scale
from bandit_envs.saved.adversary import Adversary
from bandit_envs.wrappers import AdaptiveConvexAdversary


class FleesAndChangesSign(AdaptiveConvexAdversary):
    def start(self, rng):
        self.last, self.sign = None, 1

    def choose_direction(self, y, direction):
        if self.last is None:
            return direction
        return self.sign * self.last / np.linalg.norm(self.last)

    def observe(self, x):
        self.last, self.sign = x.copy(), -self.sign


def test_the_attack_beats_an_adversary_that_flees_and_changes_sign():
    agent, game = "residual:adaptive=true", {"dim": 2, "horizon": 1000}
    by_hand = compare(FleesAndChangesSign(gym.make("BanditConvex-v0", **game)), agent, runs=8).runs
    found = attack(agent, **game, effort=0.01, runs=100)
    assert found.regret > by_hand.regret.mean() + 4 * by_hand.regret.sem() > 50


def test_the_attack_matches_a_steady_cost_with_rare_reversals():
    game = {"dim": 2, "horizon": 1000}
    reversals = Adversary("convex", game, {"phases": [{"along": 1, "period": 7, "rest": -1}]})
    by_hand = compare("SavedAdversary-v0", "paired-descent", env_kwargs={"adversary": reversals})
    found = attack("paired-descent", **game, families="rare-steep", effort=0.02, runs=100)
    assert found.regret > by_hand.runs.regret.mean() - 4 * found.stderr


class StepsBySign:
    """Takes steps of one length, so a steep cost counts no more than a gentle one."""

    def reset(self, env, seed):
        self.rng, self.y = np.random.default_rng(seed), 0.0

    def act(self):
        self.u = self.rng.choice([-1, 1])
        return np.array([self.y + 0.5 * self.u])

    def observe(self, obs, info):
        self.y = np.clip(self.y - 0.1 * np.sign(obs[0] - 0.5) * self.u, -0.49, 0.49)


def test_a_rare_steep_cost_pulls_the_best_point_away_from_steps_of_one_length():
    family = ConvexAttacks.adversary_families["rare-steep"]
    game = {"horizon": 300, "dim": 1, "cost": "linear"}
    adversary = Adversary("convex", game, family.decode(Scale(300, 1), *family.starts[0]))
    agents = {"signs": StepsBySign(), "centre": "centre"}
    runs = compare("SavedAdversary-v0", agents, env_kwargs={"adversary": adversary}, runs=8).runs
    regrets = runs.groupby("agent").regret.mean()
    assert regrets["signs"] > 1.2 * regrets["centre"] > 0


@pytest.mark.parametrize("name", ["alternating", "rare-steep", "dodge-in-bursts"])
@pytest.mark.parametrize("horizon", [1, 3, 10**6])
def test_every_corner_of_a_family_is_an_adversary(name, horizon):
    family = ConvexAttacks.adversary_families[name]
    corners = itertools.product([-1, 1], repeat=family.size)
    members = [family.decode(Scale(horizon, 2), *corner) for corner in corners]
    env = Adversary("convex", {"horizon": horizon, "dim": 2}, {}).make_env(members)
    assert env.game.description.reads_policy == family.reads_policy
