"""What every domain provides."""

import functools
import math
import reprlib
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Matrix, Vector, aligned
from bandit_envs.checks import MAX_DIM, is_ours, numeric, overrides, positive, whole
from bandit_envs.draws import squared_lengths
from bandit_envs.kernels import Kernel, Steps, bind, kernel

MAX_COORDINATE = 1e30
MAX_DENSE_DIM = 1000
"""The limit on the dimension, wherever the work needs a d x d matrix."""
# Beyond this ratio of a domain's reach to its inner radius, rounding would distort it.
_THINNEST = 1e-9


class Constraints(NamedTuple):
    """A domain as the z = x - centre with ``walls @ z <= 1`` and ``|quadric @ z| <= 1``.

    Example:
        >>> Box(-2, 2, dim=1).constraints().walls
        array([[ 0.5],
               [-0.5]])
    """

    walls: Matrix
    quadric: Matrix


def coordinates(name: str, value: ArrayLike, dim: int | None = None) -> Vector:
    """Return ``value`` as a new vector of finite numbers. With ``dim``, one number will do."""
    vector = numeric(name, value)
    if dim is not None and vector.ndim == 0:
        vector = np.full(dim, vector)
    if vector.ndim != 1 or dim not in (None, len(vector)):
        wanted = "a list of" if dim is None else dim
        raise ValueError(f"{name} must be {wanted} numbers, got shape {vector.shape}")
    whole(f"the length of {name}", len(vector), 1, MAX_DIM)
    if not (abs(vector) <= MAX_COORDINATE).all():
        raise ValueError(
            f"{name} must be finite and at most {MAX_COORDINATE:g} in size, "
            f"got {reprlib.repr(vector.tolist())}"
        )
    return vector.copy()


@kernel
def go_downhill(distance: float, centre: Vector, points: Matrix, spare: Vector) -> None:
    """Replace each slope in ``points`` by the point at this distance down it from the centre."""
    dim, runs = points.shape
    squared_lengths(points, spare)
    for run in range(runs):
        spare[run] = distance / math.sqrt(spare[run]) if spare[run] > 0 else 0.0
    for i in range(dim):
        for run in range(runs):
            points[i, run] = centre[i] - spare[run] * points[i, run]


class Domain(ABC):
    """A closed, bounded convex set. To add one, define `project` and `lowest`.

    Args:
        centre: A point well inside.
        inner_radius: r. The ball of this radius about the centre lies in the domain.
        outer_radius: R. The domain lies in the ball of this radius about the centre.
        bounds: The bounding box ``(low, high)``; by default it is found with `lowest`.

    Example:
        >>> class Square(Domain):
        ...     def project(self, point):
        ...         return np.clip(point, -1, 1)
        ...     def lowest(self, slope):
        ...         return np.where(slope > 0, -1.0, 1.0)
        >>> square = Square(centre=np.zeros(2), inner_radius=1, outer_radius=2**0.5)
        >>> play(gym.make("BanditConvex-v0", domain=square, cost=Linear([1, 1])), "centre").regret
        2000.0
    """

    level = False
    """Whether all its points have the same sum, so that it has one dimension fewer."""
    project_kernel: Kernel | None = None
    """Projects ``points[coordinate, run]`` onto the domain, shrunk about its centre by ``scale``.

    It may name ``spare`` and what `kernel_values` gives. A point inside keeps every bit.
    """

    far = 1e15
    """From how many outer radii away a point can be projected, with no loss to rounding."""

    def __init__(
        self,
        centre: ArrayLike,
        inner_radius: float,
        outer_radius: float,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        self.centre = coordinates("centre", centre)
        self.centre.flags.writeable = False
        self.outer_radius = positive("outer_radius", outer_radius, MAX_COORDINATE * MAX_DIM)
        self.inner_radius = positive("inner_radius", inner_radius, self.outer_radius)
        reach = self.outer_radius + abs(self.centre).max()
        if self.inner_radius < max(_THINNEST * reach, 1 / MAX_COORDINATE):
            raise ValueError(
                f"the domain is flat to within rounding: its inner radius is {inner_radius:g}, "
                f"and its coordinates reach {reach:g}"
            )
        self._bounds = bounds

    @property
    def dim(self) -> int:
        """The number of coordinates of a point."""
        return len(self.centre)

    @property
    def free_dim(self) -> int:
        """The d of the theory: the dimension of the affine hull."""
        return self.dim - 1 if self.level else self.dim

    @functools.cached_property
    def bounds(self) -> tuple[Vector, Vector]:
        """The bounding box, as ``(low, high)``."""
        ends = self._bounds
        if ends is None:
            axes = np.eye(self.dim)
            ends = self.lowest_columns(axes).diagonal(), self.lowest_columns(-axes).diagonal()
        low, high = (coordinates("bounds", end, self.dim) for end in ends)
        return low, high

    @functools.cached_property
    def compiled(self) -> bool:
        return self.project_kernel is not None and not overrides(self, Domain, "project")

    def project(self, point: ArrayLike) -> Vector:
        """Return the nearest point of the domain; for a built-in one, also row by row."""
        if self.project_kernel is None:
            raise NotImplementedError(f"{type(self).__name__} must define project(point)")
        given = numeric("the point", point)
        if given.shape[-1:] != (self.dim,) or not np.isfinite(given).all():
            raise ValueError(f"a point is {self.dim} finite numbers, got {reprlib.repr(point)}")
        columns = given.reshape(-1, self.dim).T.copy()
        self.project_kernel.call(self._projection(columns, 1.0))
        return columns.T.reshape(given.shape)

    @abstractmethod
    def lowest(self, slope: ArrayLike) -> Vector:
        """Return a point of the domain at which ``slope @ x`` is least."""

    def contains(self, point: ArrayLike, tolerance: float = 1e-9) -> bool:
        """Tell whether ``point`` is within ``tolerance * outer_radius`` of the domain."""
        given = numeric("the point", point)
        return bool(np.linalg.norm(self.project(given) - given) <= tolerance * self.outer_radius)

    def constraints(self) -> Constraints | None:
        """Return the domain as inequalities, which barriers need, or ``None`` if it has none."""
        return None

    def span(self, slopes: Matrix) -> tuple[Vector, Vector]:
        """Return bounds on ``slope @ x`` over the domain, for each row of ``slopes``."""
        low, high = self.bounds
        middle = slopes @ (low + high) / 2
        half = abs(slopes) @ (high - low) / 2
        central = slopes @ self.centre
        reach = self.outer_radius * self.lengths(slopes)
        least = np.maximum(middle - half, central - reach)
        return least, np.minimum(middle + half, central + reach)

    def lengths(self, slopes: Matrix) -> Vector:
        """Return the length of each row's part within the affine hull."""
        within = slopes - slopes.mean(axis=1, keepdims=True) if self.level else slopes
        return np.linalg.norm(within, axis=1)

    def basis(self) -> Matrix:
        """Return orthonormal columns that span the affine hull's directions."""
        from scipy.linalg import helmert

        return helmert(self.dim).T.copy() if self.level else np.eye(self.dim)

    def kernel_values(self) -> dict[str, Any]:
        """Return the constants, and new arrays to work in, that `project_kernel` names."""
        return {}

    def _projection(self, points: Matrix, scale: float) -> dict[str, Any]:
        own = {"centre": self.centre.copy(), "spare": aligned(points.shape[1])}
        return own | self.kernel_values() | {"points": points, "scale": scale}

    def projecting(self, points: Matrix, scale: float = 1.0) -> Steps:
        """Return `project_columns` as a step."""
        if self.compiled and self.project_kernel:
            return [bind(self.project_kernel, self._projection(points, scale))]
        return [lambda t: self.project_columns(points, scale)]

    def project_columns(self, points: Matrix, scale: float = 1.0) -> None:
        """Do what `project_kernel` does, for any domain."""
        if self.compiled and self.project_kernel:
            self.project_kernel.call(self._projection(points, scale))
            return
        for point in points.T:
            wide = point.copy() if scale == 1 else self.centre + (point - self.centre) / scale
            nearest = coordinates(f"{self!r}.project", self.project(wide.copy()), self.dim)
            if (nearest != wide).any():
                point[:] = nearest if scale == 1 else self.centre + scale * (nearest - self.centre)

    def lowest_columns(self, slopes: Matrix) -> Matrix:
        """Return `lowest` of each column."""
        found = [self.lowest(slope.copy()) for slope in slopes.T]
        return np.stack([coordinates(f"{self!r}.lowest", x, self.dim) for x in found], axis=1)

    def lowering(self, points: Matrix) -> Steps:
        """Return the steps that replace each slope in ``points`` by a point where it is least.

        A built-in domain projects a point that is far down the slope. That stays in compiled code
        and, of the points that tie, gives the nearest to the centre.
        """
        if self.compiled and is_ours(type(self).lowest):
            values = self._projection(points, 1.0) | {"distance": self.far * self.outer_radius}
            return [bind(go_downhill, values), *self.projecting(points)]

        def lower(t: int) -> None:
            points[:] = self.lowest_columns(points)

        return [lower]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(dim={self.dim})"


class ClosedFormDomain(Domain):
    """A domain whose `lowest` is a formula, which takes many slopes at once, as rows."""

    def lowest_columns(self, slopes: Matrix) -> Matrix:
        if is_ours(type(self).lowest):
            return self.lowest(slopes.T.copy()).T.copy()
        return super().lowest_columns(slopes)

    def span(self, slopes: Matrix) -> tuple[Vector, Vector]:
        least, greatest = ((slopes.T * self.lowest_columns(x * slopes.T)).sum(0) for x in (1, -1))
        return least, greatest


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length 1. A row of zeros stays as it is."""
    largest = abs(vectors).max(axis=-1, keepdims=True)
    scaled = vectors / np.where(largest > 0, largest, 1)
    return scaled / np.maximum(np.linalg.norm(scaled, axis=-1, keepdims=True), 1)
