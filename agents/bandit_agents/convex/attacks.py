"""The adversary families that `attack` searches in a convex game."""

from collections.abc import Callable, Mapping
from typing import Any

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.barrier import SCRiBLe
from bandit_agents.core.attacks import AdversaryFamily, AttackOptions, Scale, Settings, weight


def _moving(*names: str) -> Callable[..., Settings]:
    """Decode the memory, the times of the switches, and then these weights for each phase."""

    def decode(scale: Scale, memory: float, *rest: float) -> Settings:
        switches = len(rest) // (len(names) + 1)
        weights = iter(rest[switches:])
        phases = [
            {"start": start} | {name: weight(next(weights)) for name in names}
            for start in [0, *sorted(map(scale.share, rest[:switches]))]
        ]
        return {"memory": 1 / scale.small(memory), "phases": phases}

    return decode


_BLIND = _moving("along", "jitter")
_FLEEING = _moving("along", "jitter", "hold", "flee")
_DODGING = _moving("along", "jitter", "hold", "dodge")
# The coordinates at which searches start.
_FIXED = [(1, 0.5, 0), (1, 0, 0.5), (1, 0.3, 0)]
_BAITS = [(1, -0.07, 0.5, 0, -0.5, 0)]
_FLIGHTS = [(0, 0, 0, 0, 0.5, 1, 0, 0, 0.5, 1), (1, 0, 0, 0, 0, 1, 0, 0, 0, 1)]
_DODGES = [(1, 0, 0, 0, 0.5, 1, 0, 0, 0.5, 1)]


class ConvexAttacks(AttackOptions):
    arguments = ("horizon", "dim", "domain", "cost")
    idle_kind = "convex"
    adversary_families = {
        "fixed": AdversaryFamily("convex", _BLIND, False, 3, _FIXED),
        "bait-and-switch": AdversaryFamily("convex", _BLIND, False, 6, _BAITS),
        "two-switches": AdversaryFamily("convex", _BLIND, False, 9),
        "flee": AdversaryFamily("convex", _FLEEING, False, 10, _FLIGHTS),
        "dodge": AdversaryFamily("convex", _DODGING, True, 10, _DODGES),
    }

    def is_asked_for(self, agent: object, arguments: Mapping[str, Any]) -> bool:
        is_convex = isinstance(agent, ConvexAgent) or getattr(agent, "action_mode", None) == "point"
        return is_convex or any(name in arguments for name in self.arguments[1:])

    def defaults(self, agent: object) -> Settings:
        return {"domain": "ball", "cost": "linear" if isinstance(agent, SCRiBLe) else "quadratic"}
