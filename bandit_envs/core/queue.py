"""The queue in which late losses wait, in every family of games.

A loss travels with *parcels*: arrays of its round, such as the arm or the point played, by the
names under which ``info`` shows them when it arrives.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_envs.arrays import (
    IndexMatrix,
    IndexStack,
    Indices,
    Keys,
    Matrix,
    Stack,
    Vector,
    aligned,
)
from bandit_envs.checks import MAX_STATE_CELLS, whole
from bandit_envs.core.delays import Delay, Delays
from bandit_envs.core.layers import State
from bandit_envs.kernels import Steps, bind, inline, kernel
from bandit_envs.streams import stream_keys, uniform

Parcels = Mapping[str, np.ndarray]
"""Arrays of floats or integers, with runs last."""

# A place in the queue has these side by side, since random delays jump about in memory. The numbers
# of its parcels follow, bit for bit.
_LOSS, _EARLIER, _LATEST, _PARCELS = range(4)


def _blank(parcel: np.ndarray) -> int:
    """Return what ``info`` has past the last arrival."""
    return -1 if parcel.dtype == np.int64 else 0


def _numbers_a_run(parcels: Parcels) -> int:
    return sum(parcel[..., 0].size for parcel in parcels.values())


def require_room(delay: Delay, numbers: int, whose: str) -> None:
    """Refuse to keep so many numbers of each round that waits, if a run could not hold them."""
    cells = (delay.window + delay.most_arrivals) * numbers
    whole(f"the numbers that {whose} must keep while losses wait", cells, 0, MAX_STATE_CELLS)


def new_queue(delays: Delays, delay: Delay, seeds: Keys, parcels: Parcels) -> State:
    """Return the empty queues of new runs."""
    return {
        "queue": aligned(delay.window, len(seeds), _PARCELS + _numbers_a_run(parcels)),
        "unseen": aligned(len(seeds)),
        "earlier_most": np.zeros(1, dtype=np.int64),
        "fixed": delays.fixed,
        "spread": delays.spread,
        "keys": stream_keys(seeds, "delay"),
    }


def new_arrivals(delay: Delay, runs: int, parcels: Parcels) -> State:
    """Return a round's entries of ``info``, with runs last."""
    most = delay.most_arrivals
    return {
        "arrivals": aligned(runs, dtype=np.int64),
        "arrived_rounds": aligned(most, runs, fill=-1, dtype=np.int64),
        **{x: aligned(most, *y.shape, fill=_blank(y), dtype=y.dtype) for x, y in parcels.items()},
        "arrived_losses": aligned(most, runs),
    }


def runs_first(array: np.ndarray) -> np.ndarray:
    """Return a view with the last axis first, in less time than NumPy's ``moveaxis``."""
    return array.T if array.ndim <= 2 else array.transpose(-1, *range(array.ndim - 1))


def read_arrivals(info: Mapping[str, Any], arrived: State) -> None:
    try:
        for name, into in arrived.items():
            runs_first(into)[...] = info[name]
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f'losses arrive late, and the agent needs info["{name}"]: pass on the step\'s info'
        ) from None


@inline
def can_arrive(then: int, t: int, window: int) -> bool:
    """Tell whether the loss of round ``then`` may arrive in round t."""
    return max(t - window + 1, 0) <= then <= t


@inline
def most_of(arrivals: Indices) -> int:
    most = 0
    for run in range(len(arrivals)):
        most = max(most, arrivals[run])
    return most


def explain_arrivals(run: int, t: int) -> str:
    return f"info's arrivals cannot be those of round {t}: pass on each step's own info, in order"


def delivering(
    queue: State,
    arrived: State,
    parcels: Parcels,
    loss: Vector,
    horizon: int,
    observed_range: tuple[float, float],
) -> Steps:
    """Return the steps that queue a round's ``loss``, and put in its place what arrives."""
    low, high = observed_range
    values = queue | arrived | {"loss": loss, "horizon": horizon, "low": low, "high": high}
    steps: Steps = [bind(deliver, values)]
    first = _PARCELS
    for name, parcel in parcels.items():
        rows = parcel.reshape(-1, len(loss)).view(np.int64)
        bits = {
            "queue": queue["queue"].view(np.int64),
            "parcel": rows,
            "arrived": arrived[name].reshape(-1, *rows.shape).view(np.int64),
        }
        steps.append(bind(carry, values | bits | {"first": first, "blank": _blank(parcel)}))
        first += len(rows)
    return steps


@kernel
def deliver(
    horizon: int, low: float, high: float, fixed: Indices, spread: int, queue: Stack,
    unseen: Vector, earlier_most: Indices, keys: Keys, t: int, loss: Vector, arrivals: Indices,
    arrived_rounds: IndexMatrix, arrived_losses: Matrix,
) -> None:  # fmt: skip
    """Queue round t's ``loss``, and put in its place the sum of those that arrive.

    The rounds that are due together form a list, from the `_LATEST` of the round when they are due
    through each one's `_EARLIER`. Its links count rounds from 1, and 0 ends it. The last round also
    pays what is never seen.
    """
    mask = len(queue) - 1  # The length is a power of 2, so `& mask` takes the remainder.
    least_delay = fixed[min(t, len(fixed) - 1)]
    now = queue[t & mask]
    earlier_most[0] = most_of(arrivals)
    for run in range(len(loss)):
        due = t + least_delay + (int(uniform(keys[run], t) * (spread + 1)) if spread else 0)
        if due < horizon:
            now[run, _LOSS] = loss[run]
            now[run, _EARLIER] = queue[due & mask, run, _LATEST]
            queue[due & mask, run, _LATEST] = t + 1
        else:
            unseen[run] += loss[run]
    for run in range(len(loss)):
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
            arrived_losses[i, run] = queue[row, run, _LOSS]
            link = int(queue[row, run, _EARLIER])
        for i in range(count, arrivals[run]):  # Clears what is left of the last round's.
            arrived_rounds[i, run] = -1
            arrived_losses[i, run] = 0.0
        arrivals[run] = count
        now[run, _LATEST] = 0
        if t + 1 == horizon:
            total += unseen[run]
        # Rounding must not take a sum out of the observation space.
        loss[run] = min(max(total, low), high)


@kernel
def carry(
    first: int, blank: int, queue: IndexStack, earlier_most: Indices, t: int,
    parcel: IndexMatrix, arrivals: Indices, arrived_rounds: IndexMatrix, arrived: IndexStack,
) -> None:  # fmt: skip
    """Queue round t's ``parcel[row, run]``, and write those of the losses that have arrived."""
    rows, runs = parcel.shape
    mask = len(queue) - 1
    now = queue[t & mask]
    for row in range(rows):
        column = np.uint64(first + row)
        for run in range(runs):
            now[run, column] = parcel[row, run]
    # Past the most arrivals of this round and of the last, all is blank already.
    for i in range(max(most_of(arrivals), earlier_most[0])):
        for row in range(rows):
            column = np.uint64(first + row)
            for run in range(runs):
                then = arrived_rounds[i, run]
                arrived[i, row, run] = (
                    queue[np.uint64(then & mask), run, column] if then >= 0 else blank
                )
