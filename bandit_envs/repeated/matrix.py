"""A matrix game: each player's loss at every profile, which is a choice of an arm for each."""

import json
import math
import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.game import ArmsRound
from bandit_envs.arms.recorded import Bounds, default_range
from bandit_envs.arrays import Indices, Matrix, Vector, aligned, sum_rows
from bandit_envs.checks import MAX_LOSS, interval, unknown, whole
from bandit_envs.kernels import Steps, bind, kernel

MAX_ARMS = 1000
MAX_CELLS = 10**7
"""The most losses that a game may have, over all players."""

_FORM = (
    "game must be a list with an array of losses for each player, and each array must have an "
    "axis for each player"
)

GameLike = ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike | Sequence[ArrayLike]]
Item = TypeVar("Item")


class Named(NamedTuple):
    losses: list[np.ndarray]
    arm_names: tuple[str, ...] | None = None


def _constant_sum(first: np.ndarray) -> list[np.ndarray]:
    return [first, 1 - first]


def _pigou(drivers: int, wide_road: float) -> list[np.ndarray]:
    """Road 0 costs the share of the drivers who take it, and road 1 a constant."""
    takes_narrow = np.indices((2,) * drivers) == 0
    return [np.where(own, takes_narrow.mean(axis=0), wide_road) for own in takes_narrow]


_HANDS = ("rock", "paper", "scissors")
_WINS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
_STAKES = np.array([[0, 25, 50], [25, 0, 5], [50, 5, 0]])
# One less a fifth of the usual payoffs: 3 for trust, 0 if betrayed, 5 for betraying, and 1.
_SENTENCES = np.array([[0.4, 1.0], [0.0, 0.8]])

GAMES = {
    "matching-pennies": Named(_constant_sum(1 - np.eye(2)), ("heads", "tails")),
    "rock-paper-scissors": Named(_constant_sum((1 - _WINS) / 2), _HANDS),
    "biased-rock-paper-scissors": Named(_constant_sum(0.5 - _WINS * _STAKES / 100), _HANDS),
    "prisoners-dilemma": Named([_SENTENCES, _SENTENCES.T], ("cooperate", "defect")),
    "shapley": Named([1 - np.eye(3), 1 - np.roll(np.eye(3), 1, axis=1)]),
    "pigou": Named(_pigou(4, 0.9), ("narrow road", "wide road")),
}


@kernel
def _extend_profile(arms: int, earlier: Indices, arm: Indices, profile: Indices) -> None:
    for run in range(len(arm)):
        profile[run] = earlier[run] * arms + arm[run]


@kernel
def _look_up(table: Matrix, profile: Indices, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = table[i, np.uint64(profile[run])]


@kernel
def _add_mean_losses(
    table: Matrix, sizes: Indices, strategies: Matrix, chance: Vector, losses: Matrix
) -> None:
    """``strategies`` stacks those of the other players, who have ``sizes`` arms."""
    arms, runs = losses.shape
    for profile in range(table.shape[1]):
        for run in range(runs):
            chance[run] = 1.0
        rest, first = profile, len(strategies)
        for other in range(len(sizes) - 1, -1, -1):
            first -= sizes[other]
            rest, arm = divmod(rest, sizes[other])
            for run in range(runs):
                chance[run] *= strategies[first + arm, run]
        for i in range(arms):
            for run in range(runs):
                losses[i, run] += table[i, profile] * chance[run]


class MatrixGame:
    """One round of a game of several players, whose seats are counted from 0.

    Args:
        game: A name; a list in which ``game[n][a_0, a_1, ...]`` is seat n's loss when each seat m
            plays the arm ``a_m``; a matrix of pairs; or a ``.json`` or ``.npy`` file of either.
            ``{"players": ...}`` and ``{"cells": ...}`` say which of the two is meant.
        loss_range: By default [0, 1] if a player's losses fit there, and else their extremes.

    Attributes:
        arms: How many each seat has.
        tables: Each seat's losses, as ``[own arm, profile of the others]``.

    Example:
        >>> game = MatrixGame("biased-rock-paper-scissors")
        >>> game.nash_conv([np.full((3, 1), 1 / 3)] * 2).round(4)
        array([0.1667])
    """

    def __init__(
        self, game: str | os.PathLike[str] | GameLike, loss_range: Bounds | None = None
    ) -> None:
        self.name = "your game"
        self.arm_names: tuple[str, ...] | None = None
        if not isinstance(game, str | os.PathLike):
            losses = _checked(_by_player(game))
        elif Path(game).suffix.lower() in (".json", ".npy"):
            self.name = os.fspath(game)
            losses = _checked(_by_player(_read(Path(game))))
        else:
            self.name = os.fspath(game)
            losses, self.arm_names = _find(self.name)
        self.arms: tuple[int, ...] = losses[0].shape
        self.loss_ranges = [_range(own, seat, loss_range) for seat, own in enumerate(losses)]
        self.tables = [
            np.moveaxis(own, seat, 0).astype(np.float64, order="C").reshape(self.arms[seat], -1)
            for seat, own in enumerate(losses)
        ]

    @property
    def seats(self) -> range:
        return range(len(self.arms))

    def filling(self, seat: int, rounds: Sequence[ArmsRound]) -> Steps:
        """Return the steps that set a seat's losses from the arms that the others play."""
        first, *rest = _without(seat, rounds)
        steps: Steps = []
        profile = first.arm
        for other in rest:
            values = {"arms": other.game.arms, "earlier": profile, "arm": other.arm}
            profile = aligned(other.runs, dtype=np.int64)
            steps.append(bind(_extend_profile, values | {"profile": profile}))
        values = {"table": self.tables[seat], "profile": profile, "losses": rounds[seat].losses}
        return [*steps, bind(_look_up, values)]

    def nash_conv(self, strategies: Sequence[Matrix]) -> Vector:
        """Sum what each player would gain by a best response. A strategy is ``[arm, run]``."""
        total = np.zeros(strategies[0].shape[1])
        for seat, own in enumerate(strategies):
            sizes, others = np.array(_without(seat, self.arms)), _without(seat, strategies)
            table, losses = self.tables[seat], np.zeros(own.shape)
            stacked = np.ascontiguousarray(np.vstack(others), dtype=np.float64)
            _add_mean_losses.run(table, sizes, stacked, np.empty_like(total), losses)
            total += sum_rows(own * (losses - losses.min(axis=0)))
        return total

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Nothing changes it, so copies of an environment share it."""
        return self


def _without(seat: int, each: Sequence[Item]) -> list[Item]:
    return [*each[:seat], *each[seat + 1 :]]


def _find(name: str) -> Named:
    plain = re.sub(r"[\s_]", "-", name.lower().replace("'", ""))
    if plain not in GAMES:
        raise ValueError(f"{unknown('game', name, GAMES)}; or your own, in a .json or .npy file")
    return GAMES[plain]


def _read(path: Path) -> GameLike:
    try:
        if path.suffix.lower() == ".json":
            return json.loads(path.read_bytes())
        return np.load(path, "r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"cannot read the game in {path}: {error}") from None


def _by_player(game: GameLike) -> object:
    """Return a game as an array for each player, if it was written with a pair in each cell."""
    if isinstance(game, Mapping):
        if list(game) not in (["players"], ["cells"]):
            raise ValueError(f"a game in a dict has the one key players or cells, got {list(game)}")
        if "players" in game:
            return game["players"]
        cells = _as_array(game["cells"])
        if cells is None or cells.shape[-1] != cells.ndim - 1:
            raise ValueError(
                "cells must have an axis for each player, and a loss for each in a cell"
            )
        return np.moveaxis(cells, -1, 0)
    array = _as_array(game)
    if array is None or array.ndim < 3 or array.shape[-1] != array.ndim - 1:
        return game
    if array.shape[0] != array.ndim - 1:
        return np.moveaxis(array, -1, 0)
    if _may_be_cells(game, array):
        raise ValueError(
            "game may be an array of losses for each player, or a matrix with a pair or tuple of "
            "losses in each cell. Say which: give it in a dict, under the key players or cells"
        )
    return game


def _as_array(game: object) -> np.ndarray | None:
    """Return a game as one array of numbers, unless it is plainly a list of players' arrays."""
    if isinstance(game, list | tuple) and any(isinstance(own, np.ndarray) for own in game):
        return None
    try:
        array = np.asarray(game)
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" and array.ndim else None


def _may_be_cells(game: object, array: np.ndarray) -> bool:
    """Tell whether a game that has the shape of both forms may be a matrix of pairs.

    Lists may, unless only the players' arrays make a regular game. An array is how programs stack
    the players', so it may only if the evidence is for pairs.
    """
    if array.size > MAX_CELLS or np.array_equal(array, np.moveaxis(array, -1, 0)):
        return False
    kinds = []
    while isinstance(game, list | tuple):
        kinds.append(type(game))
        game = game[0]
    if kinds and kinds[-1] is tuple and list in kinds:
        return True
    if array.ndim > 3:  # Only games of two are written as a matrix in books.
        return False
    fits_players, fits_cells = _is_regular(*array), _is_regular(array[..., 0], array[..., 1])
    if kinds:
        return fits_cells or not fits_players
    return fits_cells and not fits_players


def _is_regular(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether a game of two is symmetric, of constant sum or of common interest."""
    total = first.astype(float) + second
    twins = first, first.T, first.T[::-1, ::-1]
    return np.allclose(total, total.flat[0]) or any(np.array_equal(second, x) for x in twins)


def _checked(game: object) -> list[np.ndarray]:
    if not isinstance(game, list | tuple) and np.asarray(game).ndim > 0:
        game = list(np.asarray(game))
    if not isinstance(game, list | tuple) or len(game) < 2:
        raise ValueError(f"{_FORM}, of whom there are at least 2. Got {reprlib.repr(game)}")
    losses: list[np.ndarray] = []
    for seat, given in enumerate(game):
        try:
            own = np.asarray(given)
        except ValueError:
            raise ValueError(f"game[{seat}] is ragged: its rows differ in length") from None
        if own.dtype.kind not in "biuf":
            raise ValueError(f"game[{seat}] must be numbers, got {reprlib.repr(given)}")
        if own.ndim != len(game):
            hint = ". For the zero-sum game of one matrix A, give [A, -A]" if own.ndim == 1 else ""
            raise ValueError(
                f"{_FORM}. It lists {len(game)}, and game[{seat}] has shape {own.shape}{hint}"
            )
        if losses and own.shape != losses[0].shape:
            raise ValueError(
                f"game[0] has shape {losses[0].shape}, and game[{seat}] has {own.shape}: in every "
                "player's array, axis n must be the arm of seat n"
            )
        whole(f"the number of arms of seat {seat}", own.shape[seat], 2, MAX_ARMS)
        whole("the number of losses in game", len(game) * math.prod(own.shape), 1, MAX_CELLS)
        losses.append(own)
    return losses


def _range(losses: np.ndarray, seat: int, given: Bounds | None) -> Bounds:
    low, high = (-MAX_LOSS, MAX_LOSS) if given is None else interval("loss_range", given)
    inside = (losses >= np.float64(low)) & (losses <= np.float64(high))
    if not inside.all():
        cell = np.unravel_index(inside.argmin(), losses.shape)
        raise ValueError(
            f"losses must be finite and in [{low:g}, {high:g}], "
            f"but game[{seat}]{[int(arm) for arm in cell]} is {losses[cell]}"
        )
    if given is None:
        return default_range(float(losses.min()), float(losses.max()))
    return low, high
