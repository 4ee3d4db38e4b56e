"""Convex games, as the tools that compare agents see them."""

from bandit_agents.convex.attacks import ConvexAttacks
from bandit_agents.convex.bounds import convex_bound
from bandit_agents.core.family import PATH_LENGTH, Family, Regret, Replay
from bandit_agents.core.protocols import AgentLike
from bandit_envs.arrays import Vector
from bandit_envs.convex.game import ConvexBatch, ConvexGame
from bandit_envs.convex.hindsight.each_round import RoundMinima
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.convex.wrappers import GradientFeedback, TwoPointFeedback
from bandit_envs.core.layers import State


class Convex(Family[ConvexDescription, ConvexGame]):
    baseline = "bgd"
    idle = "centre"
    regret_unit = "(d sqrt(T))"
    regret_power = 1.0
    feedback_wrappers = {"two-point": TwoPointFeedback, "gradient": GradientFeedback}
    attacks = ConvexAttacks()

    def bound(self, agent: AgentLike, game: ConvexDescription) -> float | None:
        return convex_bound(agent, game)

    def regret(self, kind: str, argument: str, game: ConvexGame) -> Regret:
        if kind != "dynamic":
            return super().regret(kind, argument, game)
        tracker = RoundMinima(game.domain.dim, game.offset)
        return Regret("dynamic_regret", _against_each_minimum, tracker, beside=(PATH_LENGTH,))


def _against_each_minimum(batch: ConvexBatch, state: State, replay: Replay) -> Vector:
    return batch.ledger["paid"] - state["total"]


FAMILY = Convex()
