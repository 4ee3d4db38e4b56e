"""Agents that learn nothing."""

from dataclasses import dataclass

import numpy as np

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import whole
from bandit_envs.kernels import kernel


@kernel
def fixed_policy(weights: Vector, p: Matrix) -> None:
    arms, runs = p.shape
    for i in range(arms):
        for run in range(runs):
            p[i, run] = weights[i]


@dataclass(eq=False)
class Uniform(ArmsAgent):
    """Plays every arm with probability 1 / K. Its regret is linear unless the arms are equal.

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), Uniform(), seed=0).regret)
        349
    """

    needs_bounded_losses = False

    def rule(self, game: ArmsDescription) -> Rule:
        return Rule(fixed_policy, weights=np.full(game.arms, 1 / game.arms))


@dataclass(eq=False)
class Constant(ArmsAgent):
    """Always plays one arm. Policy regret is measured against these."""

    arm: int = 0

    needs_bounded_losses = False

    def rule(self, game: ArmsDescription) -> Rule:
        chosen = whole("arm", self.arm, 0, game.arms - 1)
        return Rule(fixed_policy, weights=np.where(np.arange(game.arms) == chosen, 1.0, 0.0))
