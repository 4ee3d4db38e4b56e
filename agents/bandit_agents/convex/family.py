"""Convex games, as the tools that compare agents see them."""

from bandit_agents.convex.attacks import ConvexAttacks
from bandit_agents.convex.bounds import convex_bound
from bandit_agents.core.family import Family
from bandit_agents.core.protocols import AgentLike
from bandit_envs.convex.game import ConvexDescription, ConvexGame
from bandit_envs.convex.wrappers import GradientFeedback, TwoPointFeedback


class Convex(Family[ConvexDescription, ConvexGame]):
    baseline = "bgd"
    idle = "centre"
    regret_unit = "(d sqrt(T))"
    regret_power = 1.0
    feedback_wrappers = {"two-point": TwoPointFeedback, "gradient": GradientFeedback}
    attacks = ConvexAttacks()

    def bound(self, agent: AgentLike, game: ConvexDescription) -> float | None:
        return convex_bound(agent, game)


FAMILY = Convex()
