"""The ball, the box and the simplex."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import MAX_DIM, numeric, positive, whole
from bandit_envs.convex.domains.base import (
    MAX_COORDINATE,
    ClosedFormDomain,
    Constraints,
    coordinates,
    unit,
)
from bandit_envs.core.simplex import project_onto_simplex
from bandit_envs.draws import squared_lengths
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import kernel

_SUM_ROUNDING = 1e-13


def _dim(dim: int | None, *vectors: ArrayLike) -> int:
    """The dimension asked for; else that of the first vector given; else 2."""
    sizes = [numeric("a domain's coordinates", x).size for x in vectors if np.ndim(x)]
    if dim is None:
        dim = sizes[0] if sizes else 2
    return whole("dim", dim, 1, MAX_DIM)


@kernel
def project_onto_ball(
    centre: Vector, radius: float, scale: float, points: Matrix, spare: Vector
) -> None:
    radius *= scale
    dim, runs = points.shape
    squared_lengths(points, spare, centre)
    outside = 0
    for run in range(runs):
        outside += spare[run] > radius * radius
    if not outside:
        return
    for run in range(runs):
        spare[run] = radius / math.sqrt(spare[run]) if spare[run] > radius * radius else 1.0
    for i in range(dim):
        middle = centre[i]
        for run in range(runs):
            # Scaled by 1 about 0, a point that is inside keeps every bit.
            pivot = middle if spare[run] < 1 else 0.0
            points[i, run] = multiply_add(spare[run], points[i, run] - pivot, pivot)


class Ball(ClosedFormDomain):
    """The points within ``radius`` of ``centre``; by default the unit ball.

    Example:
        >>> Ball(2, radius=5).project(np.array([6.0, 8.0]))
        array([3., 4.])
    """

    project_kernel = project_onto_ball

    def __init__(
        self, dim: int | None = None, radius: float = 1.0, centre: ArrayLike = 0.0
    ) -> None:
        centre = coordinates("centre", centre, _dim(dim, centre))
        radius = positive("radius", radius, MAX_COORDINATE)
        super().__init__(centre, radius, radius, (centre - radius, centre + radius))

    def kernel_values(self) -> dict[str, Any]:
        return {"radius": self.outer_radius}

    def lowest(self, slope: ArrayLike) -> Vector:
        return self.centre - self.outer_radius * unit(numeric("slope", slope))

    def constraints(self) -> Constraints:
        return Constraints(np.empty((0, self.dim)), np.eye(self.dim) / self.outer_radius)


@kernel
def project_onto_box(lows: Vector, highs: Vector, scale: float, points: Matrix) -> None:
    dim, runs = points.shape
    for i in range(dim):
        margin = (1 - scale) * (highs[i] - lows[i]) / 2
        low, high = lows[i] + margin, highs[i] - margin
        for run in range(runs):
            points[i, run] = min(max(points[i, run], low), high)


class Box(ClosedFormDomain):
    """The points between ``low`` and ``high``, each a number or a vector; by default [-1, 1]^d.

    Example:
        >>> Box(0, 1, dim=2).project(np.array([-3.0, 0.5]))
        array([0. , 0.5])
    """

    project_kernel = project_onto_box

    def __init__(
        self, low: ArrayLike = -1.0, high: ArrayLike = 1.0, dim: int | None = None
    ) -> None:
        dim = _dim(dim, low, high)
        if np.isinf(numeric("low", low)).any() or np.isinf(numeric("high", high)).any():
            raise ValueError("the box is unbounded: low and high must be finite")
        low = coordinates("low", low, dim)
        high = coordinates("high", high, dim)
        half = (high - low) / 2
        if half.min() <= 0:
            i = half.argmin()
            raise ValueError(
                f"the box is {'empty' if half[i] else 'flat'}: "
                f"coordinate {i} has low {low[i]:g} and high {high[i]:g}"
            )
        super().__init__(low + half, half.min(), math.hypot(*half), (low, high))

    def kernel_values(self) -> dict[str, Any]:
        return {"lows": self.bounds[0], "highs": self.bounds[1]}

    def lowest(self, slope: ArrayLike) -> Vector:
        return np.where(numeric("slope", slope) < 0, self.bounds[1], self.bounds[0])

    def constraints(self) -> Constraints:
        walls = np.diag(1 / (self.bounds[1] - self.centre))
        return Constraints(np.vstack([walls, -walls]), np.empty((0, self.dim)))


@kernel
def project_onto_distributions(scale: float, points: Matrix) -> None:
    dim, runs = points.shape
    floor = (1 - scale) / dim
    for run in range(runs):
        total = 0.0
        least = np.inf
        greatest = -np.inf
        for i in range(dim):
            total += points[i, run]
            least = min(least, points[i, run])
            greatest = max(greatest, points[i, run])
        if least < floor or abs(total - 1) > _SUM_ROUNDING:
            # A shift leaves the projection as it is, and this one keeps far points from rounding.
            for i in range(dim):
                points[i, run] = (points[i, run] - greatest) / scale
            project_onto_simplex(points[:, run], points[:, run])
            for i in range(dim):
                points[i, run] = floor + scale * points[i, run]


class Simplex(ClosedFormDomain):
    """The distributions over ``dim`` coordinates. It has ``dim - 1`` free dimensions.

    Example:
        >>> Simplex(3).project(np.array([1.0, 0.5, -2.0]))
        array([0.75, 0.25, 0.  ])
    """

    project_kernel = project_onto_distributions
    level = True

    def __init__(self, dim: int = 2) -> None:
        n = whole("dim, for a simplex,", dim, 2, MAX_DIM)
        inner = 1 / math.sqrt(n * (n - 1))
        outer = math.sqrt(1 - 1 / n)
        super().__init__(np.full(n, 1 / n), min(inner, outer), outer, (0.0, 1.0))

    def lowest(self, slope: ArrayLike) -> Vector:
        least = numeric("slope", slope).argmin(axis=-1, keepdims=True)
        return (least == np.arange(self.dim)).astype(np.float64)

    def constraints(self) -> Constraints:
        return Constraints(-self.dim * np.eye(self.dim), np.empty((0, self.dim)))
