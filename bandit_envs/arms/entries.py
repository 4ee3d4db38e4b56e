"""Each run's entry of an ``[arm, run]`` array.

AVX2 has no quick way to look those up, so with two arms a kernel reads both and keeps one, which
lets its loop over runs stay in SIMD.
"""

import numpy as np

from bandit_envs.arrays import Index, Indices, Matrix, Vector
from bandit_envs.kernels import inline


@inline
def entry(values: Matrix, arm: Index, run: Index, two_arms: bool) -> float:
    if two_arms:
        first, second = values[0, run], values[1, run]
        return second if arm else first
    return values[np.uint64(arm), run]


@inline
def set_entry(values: Matrix, arm: Index, run: Index, two_arms: bool, value: float) -> None:
    if two_arms:
        first, second = values[0, run], values[1, run]
        values[0, run] = first if arm else value
        values[1, run] = value if arm else second
    else:
        values[np.uint64(arm), run] = value


@inline
def pick(values: Matrix, arms: Indices, picked: Vector) -> None:
    """``picked[run] = values[arms[run], run]``."""
    if len(values) == 2:
        for run in range(len(picked)):
            picked[run] = entry(values, arms[run], run, True)
    else:
        for run in range(len(picked)):
            picked[run] = entry(values, arms[run], run, False)
