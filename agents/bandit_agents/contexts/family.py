"""Games with contexts, as the tools that compare agents see them."""

import math
from typing import Any

from bandit_agents.arms.bounds import is_exactly
from bandit_agents.arms.family import Arms
from bandit_agents.contexts.exp4 import Exp3Context, Exp4, Exp4IX, log_experts
from bandit_agents.core.family import Regret
from bandit_envs.contexts.rows import Means


class Contexts(Arms):
    baseline, has_alike_arms = "squarecb", False

    def bound(self, agent: Any, game: Any) -> float | None:
        """Bounds on regret to the best fixed arm say nothing of these comparators."""
        kind = next((x for x in (Exp4, Exp4IX, Exp3Context) if is_exactly(agent, x)), None)
        if kind is None or game.switching_cost or not (game.oblivious or kind is Exp4IX):
            return None
        eta, logs = agent.rule(game).values["eta"], log_experts(game)
        (low, high), arms, horizon = game.loss_range, game.arms, game.horizon
        if not logs or game.feedback == "delayed":
            return None
        if kind is Exp4:
            bound = logs / eta + eta * arms * horizon / 2
        elif kind is Exp3Context:
            bound = (math.log(arms) / eta + eta * arms) * math.sqrt(game.contexts * horizon)
        elif agent.eta is None and agent.gamma is None:
            # Its tail bound, integrated over delta.
            root = math.sqrt(2 * arms * horizon / logs)
            bound = 2 * root * logs + (root + 1) * (1 + math.log(2))
        else:
            return None
        return (high - low) * bound

    def regret(self, kind: str, argument: str, game: Any) -> Regret:
        if kind in ("stochastic-pseudo", "dynamic-pseudo"):
            rows, is_plain = game.sequence, game.description.oblivious and not game.switching_cost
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
