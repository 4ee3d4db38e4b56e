"""Exponential weights, which EXP3 and its successors share."""

from typing import Any

import numpy as np

from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.trackers import find_least
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.elementary import exp
from bandit_envs.kernels import guarded, inline, kernel

SPARE_ROWS = 1
"""Rows of state that `exponential_weights` works in, after the K estimates."""


@guarded
def exponential_weights(state: Matrix, eta: float, gamma: float, p: Matrix) -> None:
    """`softmax` of the first K rows of ``state``, whose next row it works in."""
    if len(state) < len(p) + SPARE_ROWS:
        raise IndexError("index out of bounds: state needs a row an arm, and SPARE_ROWS more")
    softmax(state[: len(p)], eta, gamma, p, state[len(p)])


@guarded
def softmax(estimates: Matrix, eta: float, gamma: float, p: Matrix, spare: Vector) -> None:
    """``p = (1 - gamma) softmax(-eta estimates) + gamma / K``."""
    arms, runs = p.shape
    if estimates.shape != p.shape or len(spare) != runs:
        raise IndexError("index out of bounds: the estimates need a row an arm, as p has")
    # The least estimate cancels in the ratio, and keeps the largest weight at 1 on long runs.
    least = spare
    find_least(estimates, least)
    for i in range(arms):
        for run in range(runs):
            p[i, run] = exp(eta * (least[run] - estimates[i, run]))
    normalize(p, gamma, spare)


@inline
def normalize(weights: Matrix, gamma: float, spare: Vector) -> None:
    """Turn weights into ``(1 - gamma) weights / sum(weights) + gamma / K``, in place."""
    add_up(weights, spare)
    mix(weights, spare, gamma, weights)


@inline
def add_up(weights: Matrix, total: Vector) -> None:
    arms, runs = weights.shape
    for run in range(runs):
        total[run] = weights[0, run]
    for i in range(1, arms):
        for run in range(runs):
            total[run] += weights[i, run]


@inline
def mix(weights: Matrix, total: Vector, gamma: float, p: Matrix) -> None:
    """``p = (1 - gamma) weights / total + gamma / K``. It uses ``total`` up."""
    arms, runs = weights.shape
    for run in range(runs):
        total[run] = (1 - gamma) / total[run]
    for i in range(arms):
        for run in range(runs):
            p[i, run] = weights[i, run] * total[run] + gamma / arms


@inline
def loss_estimate(seen: Seen, i: int, bias: float) -> float:
    """Record i's importance-weighted loss, which is unbiased if ``bias`` is 0."""
    return seen.loss[i] / (seen.p[i] + bias)


@inline
def add_estimates(estimates: Matrix, seen: Seen) -> None:
    """Add ``loss / p`` to the estimate of each arm seen."""
    for i in range(len(seen.run)):
        estimates[place(seen, i)] += loss_estimate(seen, i, 0.0)


@inline
def place(seen: Seen, i: int) -> tuple[Any, Any]:
    """Record i's arm and run: unsigned, so that Numba tests for no negative index."""
    return np.uint64(seen.arm[i]), np.uint64(seen.run[i])


@inline
def is_in_step(seen: Seen) -> bool:
    """Tell whether record i is run i's, as it is without delays. A loop can then run in SIMD."""
    strays = 0
    for i in range(len(seen.run)):
        strays += seen.run[i] != i
    return strays == 0


@kernel
def exponential_policy(
    eta: float, gamma: float, anytime: bool, estimates: Matrix, t: int, p: Matrix, spare: Vector
) -> None:
    """Exponential weights at the rate eta or, ``anytime``, at ``eta / sqrt(t)``."""
    softmax(estimates, eta / np.sqrt(t + 1) if anytime else eta, gamma, p, spare)


@kernel
def importance_weighted_update(estimates: Matrix, seen: Seen) -> None:
    """Add the unbiased estimate ``loss / p``."""
    add_estimates(estimates, seen)
