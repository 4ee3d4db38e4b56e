"""Exponential weights at a fixed rate, where a round changes one estimate and so one weight.

A weight is ``exp(-eta (estimate - base))``. It is always computed from the estimate, so one that
underflows comes back when its arm does.
"""

from typing import Any

import numpy as np

from bandit_agents.arms.weights import add_up, is_in_step, loss_estimate, mix
from bandit_envs.arms.entries import entry, set_entry
from bandit_envs.arms.feedback import Seen
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.elementary import exp
from bandit_envs.kernels import inline, kernel, zeros

_LEAST_TOTAL, _GREATEST_TOTAL = 1e-20, 1e20


def kept_state(arms: int) -> dict[str, Any]:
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
    (arms, runs), total = p.shape, spare
    add_up(weights, total)
    drifted = 0
    for run in range(runs):
        drifted += _is_out_of_scale(total[run])
    for run in range(runs if drifted else 0):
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
