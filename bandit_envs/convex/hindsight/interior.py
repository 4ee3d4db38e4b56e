"""Newton's method along the central path, for built-in costs on domains with a barrier."""

from collections.abc import Callable

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.domains.base import Constraints
from bandit_envs.convex.hindsight.certificate import Bracket

_SHRINK = 0.1
_LEAST_SMOOTHING = 1e-16


def _barrier(limits: Constraints, z: Vector) -> tuple[Vector, Matrix]:
    """Return the log barrier's gradient and Hessian."""
    scaled, image = limits.walls.T / (1 - limits.walls @ z), limits.quadric @ z
    room = 1 - image @ image
    pull = 2 * (image @ limits.quadric) / room
    curved = 2 * limits.quadric.T @ limits.quadric / room + np.outer(pull, pull)
    return scaled.sum(axis=1) + pull, scaled @ scaled.T + curved


def _barrier_along(limits: Constraints, z: Vector, step: Vector) -> Callable[[float], float]:
    """Return the barrier's derivative along a line; infinite outside the domain."""

    def slope(length: float) -> float:
        at = z + length * step
        slack, image = 1 - limits.walls @ at, limits.quadric @ at
        room = 1 - image @ image
        if room <= 0 or slack.min(initial=1) <= 0:
            return np.inf
        return (limits.walls @ step / slack).sum() + 2 * image @ (limits.quadric @ step) / room

    return slope


def _step_length(
    cost: Callable[[float], float], barrier: Callable[[float], float], weight: float, fall: float
) -> float:
    """Bisect for a step length at which the slope, which starts at ``-fall``, is nearly 0."""
    short, long, length = 0.0, 1.0, 1.0
    for _ in range(60):
        slope = weight * barrier(length)
        slope += cost(length) if slope < np.inf else 0.0
        if abs(slope) <= fall / 4 or (slope < 0 and length == 1):
            return length
        short, long = (length, long) if slope < 0 else (short, length)
        length = (short + long) / 2
    return short


def follow_central_path(bracket: Bracket, limits: Constraints, steps: int) -> None:
    """Minimize the smoothed total plus a barrier, while the smoothing and the barrier fade."""
    total, domain = bracket.total, bracket.domain
    basis, z = domain.basis(), np.zeros(domain.dim)
    size = max(bracket.upper - bracket.lower, 1e-300) / (len(limits.walls) + 1)
    smoothing, on_stage = 0.1, 0
    for _ in range(steps):
        x, weight = domain.centre + z, size * smoothing
        slope, hessian, plane_below = total.derivatives(x, smoothing)
        push, stiffness = _barrier(limits, z)
        gradient = (slope + weight * push) @ basis
        curvatures, axes = np.linalg.eigh(basis.T @ (hessian + weight * stiffness) @ basis)
        within = -axes @ (gradient @ axes / np.maximum(curvatures, 1e-16 * curvatures[-1]))
        step, fall = basis @ within, -float(gradient @ within)
        on_stage += 1
        centred = fall <= weight / 4 or on_stage == 20
        if centred:
            bracket.add_point(x, total.value(x))
            vertex = bracket.add_plane(x, *plane_below(step))
            if bracket.closed or smoothing < _LEAST_SMOOTHING:
                bracket.add_point(vertex, total.value(vertex))
                return
        along = total.slope_along(x, step, smoothing), _barrier_along(limits, z, step)
        z = z + _step_length(*along, weight, fall) * step
        if centred:
            smoothing, on_stage = smoothing * _SHRINK, 0
