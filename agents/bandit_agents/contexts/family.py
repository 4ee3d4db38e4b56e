"""Games with contexts, as the tools that compare agents see them."""

import math

from bandit_agents.arms.family import Arms
from bandit_agents.contexts.exp4 import Exp3Context, Exp4, Exp4IX, log_experts
from bandit_agents.core.agent import is_exactly
from bandit_agents.core.family import Regret
from bandit_agents.core.protocols import AgentLike
from bandit_envs.arms.game import ArmsDescription, ArmsGame
from bandit_envs.contexts.game import ContextDescription
from bandit_envs.contexts.rows import Means


class Contexts(Arms):
    baseline = "squarecb"
    has_alike_arms = False

    def bound(self, agent: AgentLike, game: ArmsDescription) -> float | None:
        """Bounds on regret to the best fixed arm say nothing of these comparators."""
        assert isinstance(game, ContextDescription)
        if not (
            is_exactly(agent, Exp4) or is_exactly(agent, Exp4IX) or is_exactly(agent, Exp3Context)
        ):
            return None
        if game.switching_cost or not (game.oblivious or isinstance(agent, Exp4IX)):
            return None
        eta = agent.rule(game).values["eta"]
        logs = log_experts(game)
        low, high = game.loss_range
        arms = game.arms
        horizon = game.horizon
        if not logs or game.is_delayed:
            return None
        if type(agent) is Exp4:
            bound = logs / eta + eta * arms * horizon / 2
        elif isinstance(agent, Exp3Context):
            bound = (math.log(arms) / eta + eta * arms) * math.sqrt(game.contexts * horizon)
        elif isinstance(agent, Exp4IX) and agent.eta is None and agent.gamma is None:
            # Its tail bound, integrated over delta.
            root = math.sqrt(2 * arms * horizon / logs)
            bound = 2 * root * logs + (root + 1) * (1 + math.log(2))
        else:
            return None
        return (high - low) * bound

    def regret(self, kind: str, argument: str, game: ArmsGame) -> Regret:
        if kind in ("stochastic-pseudo", "dynamic-pseudo"):
            rows = game.sequence
            is_plain = game.description.oblivious and not game.switching_cost
            if not (isinstance(rows, Means) and is_plain):
                raise ValueError(f"{kind} regret needs means=, and no adversary or switching cost")
            if rows.moves and kind == "stochastic-pseudo":
                raise ValueError("these means move: ask for dynamic-pseudo regret")
            return Regret(f"{kind.replace('-', '_')}_regret", lambda batch, *_: batch.gaps.copy())
        if kind in ("swap", "switching") or (kind == "policy" and not game.description.oblivious):
            raise ValueError(
                f"{kind} regret is to arms that ignore the context, and this game's regret is to "
                f"the {game.description.comparator}"
            )
        return super().regret(kind, argument, game)


FAMILY = Contexts()
