"""Keeps the arrays of a batch, round by round, with compiled steps among the batch's own."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bandit_envs import kernels
from bandit_envs.arms.game import ArmsBatch, ArmsRound
from bandit_envs.arrays import Grid, IndexMatrix, Indices, Stack, aligned
from bandit_envs.contexts.game import ContextRound
from bandit_envs.convex.game import ConvexBatch
from bandit_envs.core.game import Batch
from bandit_envs.core.round import Columns
from bandit_envs.kernels import Program, Step, Steps, bind, kernel

NOT_PLAYED = -1
"""Stands for an arm or a context in a round that was never played, as NaN does for a number."""


@kernel
def _keep_numbers(source: Grid, t: int, tape: Stack) -> None:
    rows, width, runs = tape.shape
    row = t % rows
    for i in range(width):
        for run in range(runs):
            tape[row, i, run] = source[i, run]


@kernel
def _keep_whole_numbers(source: Indices, t: int, tape: IndexMatrix) -> None:
    rows, runs = tape.shape
    row = t % rows
    for run in range(runs):
        tape[row, run] = source[run]


class Tape:
    """Holds ``source[..., run]`` as ``kept[run, row, ...]``, for all runs or for the first few.

    Its ``step`` writes the round's row. After the last row comes the first again.
    """

    def __init__(self, source: np.ndarray, rows: int, runs: int | None = None) -> None:
        *shape, all_runs = source.shape
        runs = runs or all_runs
        # In memory the runs are last, as kernels have them, so a round is written in one piece.
        tape = np.empty((rows, *shape, runs), source.dtype)
        self.kept = np.moveaxis(tape, -1, 0)
        self.step: Step
        if source.dtype == np.int64:
            self.step = bind(_keep_whole_numbers, {"source": source, "tape": tape})
        else:
            flat = tape.reshape(rows, math.prod(shape), runs)
            self.step = bind(_keep_numbers, {"source": source.reshape(-1, all_runs), "tape": flat})

    def blank_from(self, row: int) -> None:
        self.kept[:, row:] = NOT_PLAYED if self.kept.dtype == np.int64 else np.nan


class Track(NamedTuple):
    """Something that can be kept of each round.

    Attributes:
        source: Where it is, as ``[..., run]``.
        writing: The steps that put it there, unless the round's own do.
        is_shown_before: Whether the round's steps replace it with the next round's.
        is_fixed: Whether it is the same in every round, and so is kept once.
    """

    source: np.ndarray
    writing: Steps = []
    is_shown_before: bool = False
    is_fixed: bool = False


def tracks_of(batch: Batch) -> dict[str, Track]:
    """Return all that can be kept of this batch's rounds, by name."""
    round = batch.round
    if isinstance(batch, ConvexBatch):
        points = batch.round.points
        return {
            "point": Track(points[0] if len(points) == 1 else points),
            "loss": Track(round.loss),
            "centre": Track(round.policy),
        }
    if not isinstance(batch, ArmsBatch):
        return {"action": Track(round.sent.T), "loss": Track(round.loss)}
    tracks = {
        "arm": Track(batch.round.arm),
        "loss": Track(round.loss),
        "p": Track(round.policy),
        "losses": Track(batch.round.losses),
    }
    means = aligned(round.game.width, round.runs)
    if averaging := batch.averaging(means):
        tracks["means"] = Track(means, averaging, is_fixed=not batch.game.sequence.means_move)
    return tracks | _contexts(batch.round)


def _contexts(round: ArmsRound) -> dict[str, Track]:
    if not isinstance(round, ContextRound):
        return {}
    if round.game.contexts:
        return {"context": Track(round.context, is_shown_before=True)}
    return {"context": Track(round.observed[:, 1:].T, round.observing(), is_shown_before=True)}


class Recording:
    """Follows a batch that has just begun, and keeps so many ``rows`` of each track.

    Args:
        every: Keep one round in this many. A track's ``writing`` is then given t // every.
        runs: Keep only the first so many.
    """

    def __init__(
        self,
        batch: Batch,
        tracks: Mapping[str, Track],
        rows: int,
        every: int = 1,
        runs: int | None = None,
    ) -> None:
        if batch.t:
            raise ValueError("a wrapper plays rounds within its reset, and those cannot be kept")
        self._batch = batch
        self._every = every
        self._tapes: dict[str, Tape] = {}
        self._fixed: Columns = {}
        before: Steps = []
        after: Steps = []
        for name, track in tracks.items():
            if track.is_fixed:
                Program(track.writing).play(0)
                self._fixed[name] = track.source.T[:runs].copy()
                continue
            tape = self._tapes[name] = Tape(track.source, rows, runs)
            steps = before if track.is_shown_before else after
            steps += [*track.writing, tape.step]
        if every > 1:
            before, after = (kernels.every(every, every - 1, steps) for steps in (before, after))
        batch.add_steps(before, after)

    def columns(self) -> Columns:
        """Return what was kept, with runs first."""
        for tape in self._tapes.values():
            tape.blank_from(self._batch.t // self._every)
        return {name: tape.kept for name, tape in self._tapes.items()} | self._fixed
