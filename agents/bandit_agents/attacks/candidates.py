"""Adversaries that may be the worst, and the stock of those that were strong against others."""

import functools
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bandit_agents.attacks.victim import Victim
from bandit_envs.core.game import Game
from bandit_envs.saved.adversary import Adversary


@dataclass(frozen=True)
class Candidate:
    """A point of an adversary family, which stands for an adversary at any size of game.

    Attributes:
        family: The name of the adversary family, or of the solver, that it came from.
        solved: What a solver found, in place of a ``point``.
    """

    family: str
    reads_policy: bool
    point: tuple[float, ...] = ()
    solved: Adversary | None = field(default=None, hash=False)

    def adversary(self, victim: Victim) -> Adversary:
        if self.solved:
            return self.solved
        family = victim.options.adversary_families[self.family]
        return Adversary(family.kind, victim.arguments, family.decode(victim.size, *self.point))


def candidate_at(victim: Victim, family: str, point: Sequence[float]) -> Candidate:
    reads_policy = victim.options.adversary_families[family].reads_policy
    return Candidate(family, reads_policy, tuple(point))


def batch_groups(candidates: Sequence[Candidate]) -> list[list[int]]:
    """Return the places of the candidates that can share a batch, group by group."""
    groups: dict[str | int, list[int]] = {}
    for place, one in enumerate(candidates):
        # A solver's table is a constant of its kernel, so it has a batch to itself.
        groups.setdefault(place if one.solved else one.family, []).append(place)
    return list(groups.values())


def shared_game(victim: Victim, group: Sequence[Candidate]) -> Game:
    """Return a game whose runs are shared equally, in order, among one of the `batch_groups`."""
    adversaries = [one.adversary(victim) for one in group]
    return victim.game_against(adversaries[0], [one.settings for one in adversaries])


def classic_attacks(victim: Victim, family: str) -> list[Candidate]:
    starts = victim.options.adversary_families[family].starts
    return [candidate_at(victim, family, point) for point in starts]


def stock_for(victim: Victim, families: Collection[str]) -> list[Candidate]:
    """Return the stock's members of these families, the likeliest to harm this victim first.

    For each of several sizes of game, the file has a shortlist whose first few members harm the
    most kinds of agent. That of the nearest size comes first.
    """
    if victim.options.stock is None:
        return []
    stock = _read(victim.options.stock)

    def distance(size: dict[str, int]) -> float:
        more_arms = math.log(size["arms"] / victim.width)
        more_rounds_an_arm = math.log(size["horizon"] / victim.horizon) - more_arms
        return math.hypot(2 * more_arms, more_rounds_an_arm)

    nearest = min(stock["shortlists"], key=distance)
    shortlist = nearest["sighted" if victim.gives_policy else "blind"]
    places = dict.fromkeys([*shortlist, *range(len(stock["adversaries"]))])
    entries = [stock["adversaries"][place] for place in places]
    return [
        candidate_at(victim, x["family"], x["point"]) for x in entries if x["family"] in families
    ]


@functools.cache
def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())
