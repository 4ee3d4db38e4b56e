"""What rankings and growth rates need to know of the games, beyond their runs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bandit_agents.comparison.playing.match import Match
from bandit_agents.core.family import family_of
from bandit_envs.core.game import Game
from bandit_envs.core.layers import State
from bandit_envs.streams import as_seeds


def game_facts(matches: Iterable[Match]) -> dict[str, dict[str, Any]]:
    """Return each game's ``unit`` of regret, which is ``size`` sqrt(T), and if it ``changes``."""
    games: dict[str, dict[int, Game]] = {}
    for match in matches:
        games.setdefault(match.env_label, {}).setdefault(match.game.description.horizon, match.game)
    facts = {}
    for label, by_horizon in games.items():
        first, *others = by_horizon.values()
        family = family_of(first.description)
        facts[label] = {
            "size": first.description.width**family.regret_power,
            "unit": family.regret_unit,
            "changes": any(_differ(_starting_state(first), _starting_state(x)) for x in others),
        }
    return facts


def _starting_state(game: Game) -> dict[int, State]:
    return dict(enumerate(game.start(as_seeds([0])).states()))


def _differ(one: object, other: object) -> bool:
    """Compare numbers, but for the later rows of a longer table."""
    if isinstance(one, dict) and isinstance(other, dict):
        return any(_differ(one[x], other[x]) for x in one.keys() & other.keys())
    if one is other or not isinstance(one, int | float | np.ndarray):
        return False
    mine = np.atleast_1d(one)
    theirs = np.atleast_1d(np.asarray(other))
    return not np.array_equal(mine[: len(theirs)], theirs[: len(mine)], equal_nan=True)
