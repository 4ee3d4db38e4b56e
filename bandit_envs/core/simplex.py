"""Distributions over arms: checking them, projecting onto them and drawing from them."""

import numpy as np

from bandit_envs.arrays import Grid, Indices, Keys, Matrix, Vector
from bandit_envs.kernels import inline, kernel
from bandit_envs.streams import as_uniform, begin_draws, finish_draw

ROUNDING = 1e-6
"""How far outside its space an action may lie and still count as inside."""
_FLOAT32_SUM = 1e-5
_FLOAT64_SUM = 1e-9


@inline
def project_onto_simplex(point: Vector, nearest: Vector) -> None:
    """Write the distribution nearest to ``point`` (Michelot, 1986). The two may be one array."""
    level = -np.inf
    kept = len(point) + 1
    while True:
        total, count = 0.0, 0
        for x in point:
            total += x if x > level else 0.0
            count += 1 if x > level else 0
        if count >= kept or count == 0:
            break
        level = (total - 1) / count
        kept = count
    for i in range(len(point)):
        nearest[i] = max(point[i] - level, 0.0)


@kernel
def read_distributions(given: Grid, project: bool, p: Matrix) -> int:
    """Copy ``given[run, arm]`` to ``p[arm, run]``. Return the first run at fault, or -1.

    A distribution is copied bit for bit, and one off by float32's rounding is rescaled. Any
    other point of [-1, 1]^K is projected, or is at fault if ``project`` is false.
    """
    runs, arms = given.shape
    for run in range(runs):
        total, least = 0.0, 0.0
        for i in range(arms):
            p[i, run] = weight = given[run, i]
            total += weight
            least = weight if weight < least else least
        if least >= 0 and abs(total - 1) <= _FLOAT64_SUM:
            continue
        for i in range(arms):
            if not abs(p[i, run]) <= 1 + ROUNDING:
                return run
        if least < 0 or abs(total - 1) > _FLOAT32_SUM:
            if not project and (least < -_FLOAT64_SUM or abs(total - 1) > _FLOAT32_SUM):
                return run
            project_onto_simplex(given[run], p[:, run])
        else:
            for i in range(arms):
                p[i, run] /= total
    return -1


@kernel
def draw(draw_keys: Keys, t: int, p: Matrix, spare: Vector, arm: Indices) -> None:
    """Draw each run's arm for round t. Rounding never selects an arm of no weight."""
    arms, runs = p.shape
    begin_draws(draw_keys, t, spare)
    for run in range(runs):
        spare[run] = as_uniform(finish_draw(spare[run])) - p[0, run]
        arm[run] = spare[run] >= 0
    left, passed = spare[0], arm[0]
    for i in range(1, arms - 1):
        for run in range(runs):
            if runs > 1:  # One run keeps its sums in registers, which is four times sooner.
                left, passed = spare[run], arm[run]
            left -= p[i, run]
            passed += left >= 0
            spare[run], arm[run] = left, passed
    overruns = 0
    for run in range(runs):
        overruns += spare[run] >= p[arms - 1, run]
    if overruns:
        for run in range(runs):
            while arm[run] > 0 and not p[arm[run], run] > 0:
                arm[run] -= 1


@kernel
def run_outside(values: Grid, low: float, high: float) -> int:
    for run in range(len(values)):
        for i in range(values.shape[1]):
            if not low <= values[run, i] <= high:
                return run
    return -1


def first_outside(values: Grid, low: float, high: float) -> int:
    """Return the first row that has a NaN or a number outside the range, or -1."""
    return run_outside.run(values, low, high)
