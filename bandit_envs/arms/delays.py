"""Losses that arrive late: the queue in which they wait, and the records that they make."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bandit_envs.arms.feedback import BanditFeedback, PlayedRound, Seen, for_learning
from bandit_envs.arrays import IndexMatrix, Indices, Keys, Matrix, Stack, Vector, aligned
from bandit_envs.checks import MAX_STATE_CELLS, whole
from bandit_envs.core.delays import Delay, Delays
from bandit_envs.core.layers import State
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Prefix, Steps, bind, kernel
from bandit_envs.streams import stream_keys, uniform

# A place in the queue has these side by side, since random delays jump about in memory.
_LOSS, _ARM, _EARLIER, _LATEST = range(4)

ARRIVED = ("arrivals", "arrived_rounds", "arrived_arms", "arrived_losses")
"""The entries of ``info``. Past ``arrivals``, rounds and arms are -1, and losses 0."""


def new_queue(delays: Delays, delay: Delay, seeds: Keys) -> State:
    """Return the empty queues of new runs."""
    return {
        "queue": aligned(delay.window, len(seeds), 4),
        "unseen": aligned(len(seeds)),
        "fixed": delays.fixed,
        "spread": delays.spread,
        "keys": stream_keys(seeds, "delay"),
    }


def new_arrivals(delay: Delay, runs: int) -> State:
    """Return a round's entries of ``info``, with runs last."""
    return {
        "arrivals": aligned(runs, dtype=np.int64),
        "arrived_rounds": aligned(delay.most_arrivals, runs, fill=-1, dtype=np.int64),
        "arrived_arms": aligned(delay.most_arrivals, runs, fill=-1, dtype=np.int64),
        "arrived_losses": aligned(delay.most_arrivals, runs),
    }


def read_arrivals(info: Mapping[str, Any], arrived: State) -> None:
    try:
        for name, into in arrived.items():
            into.T[...] = info[name]
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f'losses arrive late, and the agent needs info["{name}"]: pass on the step\'s info'
        ) from None


@kernel
def deliver(
    horizon: int, low: float, high: float, fixed: Indices, spread: int, queue: Stack,
    unseen: Vector, keys: Keys, t: int, arm: Indices, loss: Vector, arrivals: Indices,
    arrived_rounds: IndexMatrix, arrived_arms: IndexMatrix, arrived_losses: Matrix,
) -> None:  # fmt: skip
    """Queue round t's ``loss``, and put in its place the sum of those that arrive.

    The rounds that are due together form a list, from the `_LATEST` of the round when they are due
    through each one's `_EARLIER`. Its links count rounds from 1, and 0 ends it. The last round also
    pays what is never seen.
    """
    mask = len(queue) - 1  # The length is a power of 2, so `& mask` takes the remainder.
    least_delay = fixed[min(t, len(fixed) - 1)]
    now = queue[t & mask]
    for run in range(len(arm)):
        due = t + least_delay + (int(uniform(keys[run], t) * (spread + 1)) if spread else 0)
        if due < horizon:
            now[run, _LOSS] = loss[run]
            now[run, _ARM] = arm[run]
            now[run, _EARLIER] = queue[due & mask, run, _LATEST]
            queue[due & mask, run, _LATEST] = t + 1
        else:
            unseen[run] += loss[run]
    for run in range(len(arm)):
        count = 0
        total = 0.0
        link = int(now[run, _LATEST])
        while link:
            count += 1
            total += queue[(link - 1) & mask, run, _LOSS]
            link = int(queue[(link - 1) & mask, run, _EARLIER])
        count = min(count, len(arrived_losses))
        link = int(now[run, _LATEST])
        for i in range(count - 1, -1, -1):
            row = (link - 1) & mask
            arrived_rounds[i, run] = link - 1
            arrived_arms[i, run] = queue[row, run, _ARM]
            arrived_losses[i, run] = queue[row, run, _LOSS]
            link = int(queue[row, run, _EARLIER])
        for i in range(count, arrivals[run]):  # Clears what is left of the last round's.
            arrived_rounds[i, run] = -1
            arrived_arms[i, run] = -1
            arrived_losses[i, run] = 0.0
        arrivals[run] = count
        now[run, _LATEST] = 0
        if t + 1 == horizon:
            total += unseen[run]
        # Rounding must not take a sum out of the observation space.
        loss[run] = min(max(total, low), high)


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
            if not (max(t - mask, 0) <= then <= t and 0 <= played < len(p) and low <= loss <= high):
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


def _explain(run: int, t: int) -> str:
    return f"info's arrivals cannot be those of round {t}: pass on each step's own info, in order"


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
        cells = (self._delay.window + self._delay.most_arrivals) * rows
        whole("the numbers that this agent must keep while losses wait", cells, 0, MAX_STATE_CELLS)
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
        steps: Steps = [bind(_record, values, _explain)]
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
