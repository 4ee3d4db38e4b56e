"""Convex games, as the tools that compare agents see them."""

from typing import Any

from bandit_agents.convex.attacks import ConvexAttacks
from bandit_agents.convex.bounds import convex_bound
from bandit_agents.core.family import Family
from bandit_envs.convex.description import ConvexDescription
from bandit_envs.convex.wrappers import GradientFeedback, TwoPointFeedback


class Convex(Family):
    baseline, idle = "bgd", "centre"
    regret_unit, regret_power = "(d sqrt(T))", 1.0
    feedback_wrappers = {"two-point": TwoPointFeedback, "gradient": GradientFeedback}
    attacks = ConvexAttacks()

    def bound(self, agent: Any, game: ConvexDescription) -> float | None:
        return convex_bound(agent, game)


FAMILY = Convex()
