"""The records that a K-armed game's losses make when they arrive late."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bandit_envs.arms.feedback import BanditFeedback, PlayedRound, Seen, for_learning
from bandit_envs.arrays import IndexMatrix, Indices, Matrix, Stack, aligned
from bandit_envs.core.queue import can_arrive, explain_arrivals, require_room
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Prefix, Steps, bind, kernel

ARRIVED = ("arrivals", "arrived_rounds", "arrived_arms", "arrived_losses")
"""The entries of ``info``. Past ``arrivals``, rounds and arms are -1, and losses 0."""


@kernel
def _record(
    low: float, high: float, offset: float, span: float, chances: Matrix, t: int, p: Matrix,
    arm: Indices, arrivals: Indices, arrived_rounds: IndexMatrix, arrived_arms: IndexMatrix,
    arrived_losses: Matrix, count: Indices, records: Seen,
) -> int:  # fmt: skip
    """Return a run whose arrivals cannot be right, or -1."""
    mask = len(chances) - 1
    made = 0
    for run in range(len(arm)):
        chances[t & mask, run] = p[np.uint64(arm[run]), run]
        if arrivals[run] > len(arrived_losses):
            return run
        for i in range(arrivals[run]):
            then = arrived_rounds[i, run]
            played = arrived_arms[i, run]
            loss = arrived_losses[i, run]
            if not (can_arrive(then, t, len(chances)) and 0 <= played < len(p)):
                return run
            if not low <= loss <= high:
                return run
            records.run[made] = run
            records.round[made] = then
            records.arm[made] = played
            records.loss[made] = (loss - offset) / span
            records.p[made] = chances[then & mask, run]
            made += 1
    count[0] = made
    return -1


@kernel
def _recall(values: Matrix, kept: Stack, t: int, seen: Seen, recalled: Matrix) -> None:
    rows, runs = values.shape
    mask = len(kept) - 1
    for run in range(runs):
        for i in range(rows):
            kept[t & mask, run, i] = values[i, run]
    for k in range(len(seen.run)):
        then = kept[seen.round[k] & mask, seen.run[k]]
        for i in range(rows):
            recalled[i, k] = then[i]


def _rows(array: np.ndarray) -> Matrix:
    """Integers are copied as floats, bit for bit."""
    return np.atleast_2d(array).view(np.float64)


class _Recall(NamedTuple):
    """An array of each round's, its copies for the rounds that wait, and those by record."""

    values: np.ndarray
    kept: Stack
    recalled: np.ndarray


class LateFeedback(BanditFeedback):
    """A record for each loss that arrives: by run, and then the oldest first."""

    def __init__(self, round: PlayedRound, scaled: bool) -> None:
        assert round.game.delay
        self._delay = round.game.delay
        super().__init__(round, scaled, self._delay.most_arrivals)
        self._waiting_chances = aligned(self._delay.window, round.runs)
        self._recalls: list[_Recall] = []

    @functools.cached_property
    def seen(self) -> Seen:
        run, arm = np.zeros((2, len(self._rounds)), dtype=np.int64)
        return Seen(run, self._rounds, arm, aligned(len(run)), self._chances, self._played)

    def recall(self, values: np.ndarray) -> np.ndarray:
        *shape, runs = values.shape
        rows = values.size // runs
        require_room(self._delay, rows, "this agent")
        recalled = aligned(*shape, self._most, dtype=values.dtype)
        self._recalls.append(_Recall(values, np.zeros((self._delay.window, runs, rows)), recalled))
        return recalled

    def cells(self) -> int:
        return self._waiting_chances.size + sum(
            x.kept.size + x.recalled.size for x in self._recalls
        )

    def steps(self) -> Steps:
        low, high = self.round.game.loss_range
        slack = ROUNDING * max(abs(low), abs(high))
        room = np.array([self._most])
        values = self.round.arrived | {
            "low": low - slack,
            "high": high + slack,
            "offset": low if self._scaled else 0,
            "span": high - low if self._scaled else 1,
            "chances": self._waiting_chances,
            "p": self.round.policy,
            "arm": self.round.arm,
            "count": self.count,
            "records": [Prefix(column, room) for column in self.seen],
        }
        steps: Steps = [bind(_record, values, explain_arrivals)]
        seen = [Prefix(column, self.count) for column in self.seen]
        for x in self._recalls:
            arrays = {"values": _rows(x.values), "kept": x.kept, "recalled": _rows(x.recalled)}
            steps.append(bind(_recall, arrays | {"seen": seen}))
        return steps

    def records(self, t: int) -> Iterable[Seen]:
        """Call k has each run's k-th arrival, so that no run is in a call twice."""
        columns = [x[: self.count[0]] for x in self.seen]
        arrivals = self.round.arrived["arrivals"]
        first = arrivals.cumsum() - arrivals
        for k in range(arrivals.max()):
            places = first[arrivals > k] + k
            yield for_learning([column[places] for column in columns])
