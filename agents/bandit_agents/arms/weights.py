"""Exponential weights, which EXP3 and its successors share."""

import numpy as np

from bandit_envs.arms.entries import entry, set_entry
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.trackers import find_least
from bandit_envs.arrays import Index, Matrix, Vector
from bandit_envs.core.layers import State
from bandit_envs.elementary import exp
from bandit_envs.kernels import guarded, inline, kernel, zeros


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
def place(seen: Seen, i: int) -> tuple[Index, Index]:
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


# Exponential weights at a fixed rate, where a round changes one estimate and so one weight.
#
# A weight is `exp(-eta (estimate - base))`. It is always computed from the estimate, so one that
# underflows comes back when its arm does.

_LEAST_TOTAL = 1e-20
_GREATEST_TOTAL = 1e20


def kept_state(arms: int) -> State:
    return {"estimates": zeros(arms), "weights": zeros(arms), "base": zeros()}


@inline
def _weight(eta: float, lead: float) -> float:
    return exp(min(eta * lead, 100.0))


@inline
def reweigh(
    eta: float, estimates: Matrix, weights: Matrix, base: Vector, seen: Seen, spare: Vector
) -> None:
    """Add ``spare[record]`` to the estimate of each arm seen, and bring its weight in step."""
    if len(estimates) == 2 and is_in_step(seen):
        _reweigh(True, eta, estimates, weights, base, seen, spare)
    else:
        _reweigh(False, eta, estimates, weights, base, seen, spare)


@inline
def _reweigh(
    in_simd: bool, eta: float, estimates: Matrix, weights: Matrix, base: Vector, seen: Seen,
    spare: Vector,
) -> None:  # fmt: skip
    # Three loops, so that the middle one always runs in SIMD.
    for i in range(len(seen.run)):
        run = np.uint64(i if in_simd else seen.run[i])
        estimate = entry(estimates, seen.arm[i], run, in_simd) + spare[i]
        set_entry(estimates, seen.arm[i], run, in_simd, estimate)
        spare[i] = base[run] - estimate
    for i in range(len(seen.run)):
        spare[i] = _weight(eta, spare[i])
    for i in range(len(seen.run)):
        set_entry(weights, seen.arm[i], np.uint64(i if in_simd else seen.run[i]), in_simd, spare[i])


@inline
def _is_out_of_scale(total: float) -> bool:
    return (total < _LEAST_TOTAL) | (total > _GREATEST_TOTAL)


@kernel
def kept_weights_policy(
    eta: float, gamma: float, estimates: Matrix, weights: Matrix, base: Vector, p: Matrix,
    spare: Vector,
) -> None:  # fmt: skip
    """``p = (1 - gamma) softmax(-eta estimates) + gamma / K``."""
    arms, runs = p.shape
    total = spare
    add_up(weights, total)
    drifted = 0
    for run in range(runs):
        drifted += _is_out_of_scale(total[run])
    if drifted:
        for run in range(runs):
            if _is_out_of_scale(total[run]):
                base[run], total[run] = np.inf, 0.0
                for i in range(arms):
                    base[run] = min(base[run], estimates[i, run])
                for i in range(arms):
                    weights[i, run] = _weight(eta, base[run] - estimates[i, run])
                    total[run] += weights[i, run]
    mix(weights, total, gamma, p)


@kernel
def kept_weights_update(
    eta: float, bias: float, estimates: Matrix, weights: Matrix, base: Vector, seen: Seen,
    record_spare: Vector,
) -> None:  # fmt: skip
    added = record_spare
    for i in range(len(seen.run)):
        added[i] = loss_estimate(seen, i, bias)
    reweigh(eta, estimates, weights, base, seen, added)
