"""A piece: the unit in which results are summed, stored and sent between machines."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bandit_envs.arrays import Matrix, Stack

PIECE_RUNS = 1024


def split_runs(runs: range, size: int = PIECE_RUNS) -> list[range]:
    return [runs[first : first + size] for first in range(0, len(runs), size)]


@dataclasses.dataclass
class Piece:
    """Consecutive runs of one match, as plain data.

    Attributes:
        columns: One number a run, by name: ``run``, ``seed``, the ``rounds`` played, ``loss``
            and the regrets.
        comparators: ``[way, candidate, run]``, as `Batch.comparators` gives them.
        checkpoints: The rounds at which curves were read.
        curves: Regret, ``[checkpoint, run]``.
        bound: A proved bound on mean regret at the horizon, or NaN where none applies.
        policy: Which of its policies the agent played, if it has several.
        comparator: What regret is to, if not the best fixed action.
        tags: More columns for its rows: swept settings, and the name of its training seed.
        more_curves: The other curves asked for, each ``[checkpoint, candidate, run]``. Only
            pseudo-regret has several candidates: it is against the one whose mean is greatest.
        tuned: The settings that the agent tuned for the game, as they could be typed.
        repeatable: False if a seed need not give its run again.
    """

    env: str
    agent: str
    horizon: int
    actions: str
    feedback: str
    columns: dict[str, np.ndarray]
    comparators: Stack
    checkpoints: np.ndarray
    curves: Matrix
    bound: float = np.nan
    policy: str | None = None
    comparator: str | None = None
    tags: dict[str, Any] = dataclasses.field(default_factory=dict)
    more_curves: dict[str, Stack] = dataclasses.field(default_factory=dict)
    tuned: str | None = None
    repeatable: bool = True

    @staticmethod
    def join(parts: "list[Piece]") -> "Piece":
        if len(parts) == 1:
            return parts[0]
        names = parts[0].columns
        # Pieces that an earlier release stored have fewer curves.
        more = [x for x in parts[0].more_curves if all(x in part.more_curves for part in parts)]
        return dataclasses.replace(
            parts[0],
            columns={name: np.concatenate([x.columns[name] for x in parts]) for name in names},
            comparators=np.concatenate([part.comparators for part in parts], axis=-1),
            curves=np.hstack([part.curves for part in parts]),
            more_curves={x: np.dstack([part.more_curves[x] for part in parts]) for x in more},
        )

    def __len__(self) -> int:
        return len(self.columns["run"])

    def __getitem__(self, part: slice) -> "Piece":
        return dataclasses.replace(
            self,
            columns={name: column[part] for name, column in self.columns.items()},
            comparators=self.comparators[..., part],
            curves=self.curves[:, part],
            more_curves={name: curves[..., part] for name, curves in self.more_curves.items()},
        )

    @property
    def runs(self) -> range:
        first = int(self.columns["run"][0])
        return range(first, first + len(self))


def regroup(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Cut one match's runs as `compare` does, so that sums over them round in the same way."""
    held: list[Piece] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        while count >= PIECE_RUNS:
            joined = Piece.join(held)
            yield joined[:PIECE_RUNS]
            held = [joined[PIECE_RUNS:]]
            count = count - PIECE_RUNS
    if count:
        yield Piece.join(held)
