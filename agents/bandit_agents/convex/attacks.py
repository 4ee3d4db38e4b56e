"""The adversary families that `attack` searches in a convex game."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.barrier import SCRiBLe
from bandit_agents.core.attacks import AdversaryFamily, AttackOptions, Scale, Settings, weight

_STEEP = 100
"""Scales a burst's weights, so that its direction has length 1 wherever the agent plays."""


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


def _in_bursts(away: str) -> Callable[..., Settings]:
    """Decode a calm bait, and then bursts of steep costs. ``away`` is "flee" or "dodge".

    Without the last two coordinates, a burst comes every other round. At a ``rest`` of -1/2 the
    rounds between two bursts nearly undo one, and at -1 each of them is as steep as a burst.
    """

    def decode(
        scale: Scale, memory: float, start: float, bait: float, along: float, hold: float,
        pursuit: float, rest: float, rarity: float = -1, length: float = 0,
    ) -> Settings:  # fmt: skip
        period = round(2 * max(scale.horizon / 2, 1) ** (((rarity + 1) / 2) ** 2))
        burst = int((period / 2) ** max(length, 0))
        bursts = {
            "start": scale.share(start),
            "along": _STEEP * weight(along),
            "hold": _STEEP * weight(hold),
            away: _STEEP * weight(pursuit),
            "period": period,
            "burst": burst,
            "rest": math.copysign(abs(rest) ** math.log2(period / burst), rest),
        }
        return {"memory": 1 / scale.small(memory), "phases": [{"start": 0, "along": bait}, bursts]}

    return decode


_BLIND = _moving("along", "jitter")
_FLEEING = _moving("along", "jitter", "hold", "flee")
_DODGING = _moving("along", "jitter", "hold", "dodge")
# The coordinates at which searches start.
_FIXED = [(1, 0.5, 0), (1, 0, 0.5), (1, 0.3, 0)]
_BAITS = [(1, -0.07, 0.5, 0, -0.5, 0)]
_LURES = [
    (-0.3, -0.05, 0.9, 0, 0, 0, 0, 0, 0.4, 0.95),
    (-0.3, -0.05, 0.93, 0.68, -0.78, 0.98, 0, 0, 0.4, 0.93),
    (0.5, 0.03, 0.7, 0.55, 0, 0.9, -0.55, 0, 0.7, 0.8),
]
_FLIGHTS = [(0, 0, 0, 0, 0.5, 1, 0, 0, 0.5, 1), (1, 0, 0, 0, 0, 1, 0, 0, 0, 1), *_LURES]
_DODGES = [(1, 0, 0, 0, 0.5, 1, 0, 0, 0.5, 1), *_LURES]
# A little of `along` gives a direction to an adversary whose agent stays at the centre.
_ALTERNATIONS = [(0.8, -1, 0, 0.05, 0.2, 0.8, rest) for rest in (0, -0.25, -0.6, -1)]
_ALTERNATING_PURSUITS = [(*start, -1, 0) for start in _ALTERNATIONS]
_RARE_PURSUITS = [(0.8, -1, 0, 0.05, 0.2, 0.8, -0.35, rarity, 0) for rarity in (-0.5, -0.1)]
_RARE_SLOPES = [
    (1, -1, 0, 0.5, 0, 0, rest, rarity, 0) for rest in (-0.4, -1) for rarity in (-0.2, 0.3)
]


class ConvexAttacks(AttackOptions):
    arguments = ("horizon", "dim", "domain", "cost")
    idle_kind = "convex"
    adversary_families = {
        "fixed": AdversaryFamily("convex", _BLIND, False, 3, _FIXED),
        "bait-and-switch": AdversaryFamily("convex", _BLIND, False, 6, _BAITS),
        "two-switches": AdversaryFamily("convex", _BLIND, False, 9),
        "flee": AdversaryFamily("convex", _FLEEING, False, 10, _FLIGHTS),
        "dodge": AdversaryFamily("convex", _DODGING, True, 10, _DODGES),
        "alternating": AdversaryFamily("convex", _in_bursts("flee"), False, 7, _ALTERNATIONS),
        "rare-steep": AdversaryFamily(
            "convex", _in_bursts("flee"), False, 9, _RARE_SLOPES + _RARE_PURSUITS
        ),
        "dodge-in-bursts": AdversaryFamily(
            "convex", _in_bursts("dodge"), True, 9, _RARE_PURSUITS + _ALTERNATING_PURSUITS
        ),
    }

    def is_asked_for(self, agent: object, arguments: Mapping[str, Any]) -> bool:
        is_convex = isinstance(agent, ConvexAgent) or getattr(agent, "action_mode", None) == "point"
        return is_convex or any(name in arguments for name in self.arguments[1:])

    def defaults(self, agent: object) -> Settings:
        return {"domain": "ball", "cost": "linear" if isinstance(agent, SCRiBLe) else "quadratic"}
