"""The ellipsoid."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Matrix, Vector
from bandit_envs.checks import numeric
from bandit_envs.convex.domains.base import ClosedFormDomain, Constraints, coordinates, unit
from bandit_envs.kernels import inline, kernel


@inline
def _multiplier(semi_axes: Vector, z: Vector) -> float:
    """The least m >= 0 at which ``a**2 z / (a**2 + m)`` is inside.

    Newton's method on the reciprocal of the norm rises to it from 0 (More and Sorensen, 1983).
    """
    m = 0.0
    for _ in range(200):
        squares, slope = 0.0, 0.0
        for i in range(len(z)):
            stiffness = semi_axes[i] ** 2 + m
            term = (semi_axes[i] * z[i] / stiffness) ** 2
            squares += term
            slope += term / stiffness
        raised = m + (math.sqrt(squares) - 1) * squares / slope
        if not (squares > 1 and raised > m):
            break
        m = raised
    return m


@kernel
def project_onto_ellipsoid(
    centre: Vector, semi_axes: Vector, rotation: Grid, z: Vector, scale: float, points: Matrix
) -> None:
    dim, runs = points.shape
    turned = len(rotation) > 0
    for run in range(runs):
        for j in range(dim):
            along = 0.0 if turned else points[j, run] - centre[j]
            if turned:
                for i in range(dim):
                    along += rotation[i, j] * (points[i, run] - centre[i])
            z[j] = along / scale
        m = _multiplier(semi_axes, z)
        if m > 0:
            for j in range(dim):
                z[j] *= scale * semi_axes[j] ** 2 / (semi_axes[j] ** 2 + m)
            for i in range(dim):
                along = 0.0 if turned else z[i]
                if turned:
                    for j in range(dim):
                        along += rotation[i, j] * z[j]
                points[i, run] = centre[i] + along


class Ellipsoid(ClosedFormDomain):
    """An ellipsoid with these semi-axes, along the columns of the orthogonal ``rotation``.

    Example:
        >>> Ellipsoid([2, 1]).project(np.array([5.0, 0.0])).round(6)
        array([2., 0.])
    """

    project_kernel = project_onto_ellipsoid

    def __init__(
        self, semi_axes: ArrayLike, centre: ArrayLike = 0.0, rotation: ArrayLike | None = None
    ) -> None:
        self.semi_axes = coordinates("semi_axes", semi_axes)
        dim = len(self.semi_axes)
        if self.semi_axes.min() <= 0:
            raise ValueError(f"the ellipsoid is flat: semi_axes must be positive: {semi_axes!s}")
        self.rotation = None if rotation is None else _orthogonal(rotation, dim)
        centre = coordinates("centre", centre, dim)
        half = self.semi_axes
        if self.rotation is not None:
            half = np.linalg.norm(self.rotation * half, axis=1)
        radii = self.semi_axes.min(), self.semi_axes.max()
        super().__init__(centre, *radii, (centre - half, centre + half))

    def kernel_values(self) -> dict[str, Any]:
        rotation = np.empty((0, 0)) if self.rotation is None else self.rotation
        return {"semi_axes": self.semi_axes, "rotation": rotation, "z": np.empty(self.dim)}

    def lowest(self, slope: ArrayLike) -> Vector:
        slope = numeric("slope", slope)
        if self.rotation is None:
            return self.centre - self.semi_axes * unit(self.semi_axes * slope)
        # Row by row, since the rounding of a matrix product depends on how many rows it has.
        axes = self.rotation * self.semi_axes
        return self.centre - np.apply_along_axis(lambda row: axes @ unit(row @ axes), -1, slope)

    def constraints(self) -> Constraints:
        rotation = np.eye(self.dim) if self.rotation is None else self.rotation
        return Constraints(np.empty((0, self.dim)), (rotation / self.semi_axes).T.copy())


def _orthogonal(rotation: ArrayLike, dim: int) -> Matrix:
    given = numeric("rotation", rotation)
    if given.shape != (dim, dim) or not np.allclose(given.T @ given, np.eye(dim), atol=1e-3):
        raise ValueError(f"rotation must be a {dim} x {dim} matrix with orthonormal columns")
    # Typed digits are orthogonal only roughly: take the nearest matrix that is so exactly.
    left, _, right = np.linalg.svd(given)
    return left @ right
