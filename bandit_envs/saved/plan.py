"""An adversary that looks its move up in a table, as backward induction gives one."""

import base64
import math
import zlib
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import numeric, whole
from bandit_envs.kernels import inline, kernel
from bandit_envs.saved.population import ArmsPopulation

Moves = Annotated[NDArray[np.uint8], ("uint8", 3, "C")]
"""A move is twice arm 0's loss, plus the loss of every other arm."""

_MAX_CELLS = 10**8


@inline
def odds_of_first(p: Matrix, run: int) -> float:
    """The others are summed, since ``1 - p[0]`` would lose a small sum."""
    others = 0.0
    for i in range(1, len(p)):
        others += p[i, run]
    return p[0, run] / others


@inline
def make_move(move: int, losses: Matrix, run: int) -> None:
    losses[0, run] = move // 2
    for i in range(1, len(losses)):
        losses[i, run] = move % 2


@inline
def _find_cells(edges: Vector, values: Vector, cells: Vector) -> None:
    """Count the edges up to each value, by a binary search that has no branch."""
    size = len(edges) + 1
    for run in range(len(values)):
        cells[run] = 0
    while size > 1:
        half = size // 2
        for run in range(len(values)):
            edge = edges[np.uint32(np.int32(cells[run]) + half - 1)]
            cells[run] += half if edge <= values[run] else 0
        size -= half


@kernel
def choose_by_plan(
    times: Vector, odds: Vector, leads: Vector, moves: Moves, lead: Vector, row: Vector,
    column: Vector, t: int, p: Matrix, losses: Matrix, spare: Vector,
) -> None:  # fmt: skip
    now = moves[np.searchsorted(times, t + 0.5)]
    for run in range(len(lead)):
        spare[run] = odds_of_first(p, run)
    _find_cells(odds, spare, row)
    _find_cells(leads, lead, column)
    for run in range(len(lead)):
        make_move(now[np.uint32(row[run]), np.uint32(column[run])], losses, run)


@kernel
def follow_lead(lead: Vector, losses: Matrix) -> None:
    for run in range(len(lead)):
        lead[run] += losses[0, run] - losses[1, run]


class Plan(ArmsPopulation):
    """Sets arm 0 against the rest, with losses 0 and 1 that a table gives.

    The table's three axes are cut at ``times``, which are shares of the horizon; at ``odds``,
    which are p / (1 - p) for arm 0; and at ``leads``, which are its total loss less another arm's,
    over sqrt(T). ``moves`` is what `pack` makes of the table. A batch holds one member.
    """

    choose_kernel = choose_by_plan
    observe_kernel = follow_lead
    reads_policy = True

    def member(
        self, times: ArrayLike, odds: ArrayLike, leads: ArrayLike, moves: str
    ) -> dict[str, Any]:
        self.values = {
            "times": _edges("times", times) * self.horizon,
            "odds": _edges("odds", odds),
            "leads": _edges("leads", leads) * math.sqrt(self.horizon),
        }
        self.values["moves"] = _unpack(moves, [len(x) + 1 for x in self.values.values()])
        return dict.fromkeys(["lead", "row", "column"], 0)


def pack(moves: Moves) -> str:
    """Return the table as text: a byte a move, through zlib and Base64."""
    return base64.b64encode(zlib.compress(moves.tobytes())).decode()


def _unpack(text: str, shape: list[int]) -> Moves:
    size = whole("the number of moves in a plan", math.prod(shape), 1, _MAX_CELLS)
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), size + 1)
    except (TypeError, ValueError, zlib.error) as error:
        raise ValueError(f"moves must be Base64 text of zlib's bytes: {error}") from None
    moves = np.frombuffer(bytearray(content), np.uint8)
    if len(moves) != size or moves.max() > 3:
        raise ValueError(f"moves must hold {' x '.join(map(str, shape))} numbers from 0 to 3")
    return moves.reshape(shape)


def _edges(name: str, given: ArrayLike) -> Vector:
    edges = numeric(name, given)
    if edges.ndim != 1 or not np.isfinite(edges).all() or (np.diff(edges) < 0).any():
        raise ValueError(f"{name} must be a list of finite numbers, in rising order")
    return edges.copy()
