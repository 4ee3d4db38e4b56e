"""What a family of games offers to `attack`: the adversary families to search.

The search knows an adversary as a point whose coordinates are in [-1, 1]. Levels and times are
spread by their odds, so that it reaches 1 / T as easily as 1 / 2.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandit_envs.core.round import Description

Settings = dict[str, Any]
PLANNED = "planned"
EXACT = "exact"
SHORT_CELLS = 40_000
"""About the most rounds times arms, or dimensions, in the game on which families are searched."""

_SHORTEST_HORIZON = 2000


@dataclass(frozen=True)
class Scale:
    """Turns a coordinate into a number, for a game with this many rounds and arms or dimensions."""

    horizon: int
    width: int

    def share(self, x: float) -> float:
        return 1 / (1 + (2 * self.horizon * self.width) ** -x)

    def small(self, x: float) -> float:
        """From 1 / T to 1, by way of 1 / sqrt(T)."""
        return self.horizon ** ((x - 1) / 2)


def weight(x: float) -> float:
    return 8 * x**3


@dataclass(frozen=True)
class AdversaryFamily:
    """The adversaries that one name in ``attack(families=...)`` stands for.

    Attributes:
        kind: The kind of saved adversary that they all are.
        decode: Returns an adversary's settings, given a `Scale` and ``size`` coordinates.
        starts: The coordinates of classic attacks, which are tried on every agent.
        share: Its part of the search's work, beside the other families' shares.
    """

    kind: str
    decode: Callable[..., Settings]
    reads_policy: bool
    size: int
    starts: Sequence[Sequence[float]] = ()
    share: float = 1.0


class AttackOptions:
    """A subclass is a `Family`'s ``attacks``.

    Attributes:
        arguments: Those of its games: the horizon, the width, and then any others.
        idle_kind: A kind of saved adversary that needs no settings.
        solvers: The ways to find an adversary other than a search of ``adversary_families``.
        work_a_cell: What a round costs for each arm or dimension.
        stock: A file of strong points of those families, which are tried first.
    """

    arguments: tuple[str, ...]
    idle_kind: str
    adversary_families: Mapping[str, AdversaryFamily]
    solvers: tuple[str, ...] = ()
    work_a_cell = 1.0
    stock: Path | None = None

    def is_asked_for(self, agent: object, arguments: Mapping[str, Any]) -> bool:
        """Tell whether the agent or an argument shows that these games are meant."""
        return False

    def defaults(self, agent: object) -> Settings:
        """Return the default of each argument past the width."""
        return {}

    def short_sizes(self, horizon: int, width: int) -> list[Scale]:
        """Return smaller games whose best adversaries suit a large one, the best choice first."""
        short = max(SHORT_CELLS // width, _SHORTEST_HORIZON)
        return [Scale(short, width)] if short < horizon else []

    def floor(self, game: Description) -> float | None:
        """Return a regret that some adversary is proved to force on any agent in such a game."""
        return None
