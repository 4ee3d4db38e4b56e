"""The polytope."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import numeric, whole
from bandit_envs.convex.domains.base import Constraints, Domain, unit
from bandit_envs.kernels import inline, kernel

if TYPE_CHECKING:
    from scipy.optimize import OptimizeResult

MAX_POLYTOPE_DIM = 300
MAX_FACES = 10_000
_ROUNDING = 1e-14
_DEPENDENT = 1e-22
_INFEASIBLE = 2
_UNBOUNDED = 3


def solve_lp(
    slope: Vector, normals: Matrix, limits: Vector, tolerance: float = 1e-10
) -> "OptimizeResult":
    """Minimize ``slope @ x`` where ``normals @ x <= limits``."""
    from scipy.optimize import linprog

    options = {f"{side}_feasibility_tolerance": tolerance for side in ("primal", "dual")}
    return linprog(
        slope, normals, limits, bounds=(None, None), options=options | {"presolve": False}
    )


@inline
def dot(first: Vector, second: Vector, dim: int) -> float:
    total = 0.0
    for i in range(dim):
        total += first[i] * second[i]
    return total


@inline
def _orthogonalize(normal: Vector, k: int, dim: int, q: Matrix, r: Matrix) -> float:
    """Make ``normal`` column k of the factors ``q r``. Return its squared length off the rest."""
    rest, shares = q[k], r[k]
    for i in range(dim):
        rest[i] = normal[i]
        shares[i] = 0.0
    for _ in range(2):  # Gram-Schmidt is accurate only if it is done twice.
        for j in range(k):
            share = dot(q[j], rest, dim)
            shares[j] += share
            for i in range(dim):
                rest[i] -= share * q[j, i]
    squared = dot(rest, rest, dim)
    shares[k] = math.sqrt(squared)
    for i in range(dim):
        rest[i] = rest[i] / shares[k] if squared > _DEPENDENT else 0.0
    return squared if squared > _DEPENDENT else 0.0


@inline
def _nearest(
    normals: Matrix, limits: Vector, scale: float, z: Vector, work: Matrix, q: Matrix, r: Matrix
) -> bool:
    """Project z by Goldfarb and Idnani's (1983) dual active sets. Tell whether it moved."""
    dim = len(z)
    active = work[0]
    weights = work[1]
    rates = work[2]
    k = 0
    factored = 0
    entering = -1
    moved = False
    for _ in range(100 * (len(limits) + dim)):
        if entering < 0:
            worst = _ROUNDING * math.sqrt(dot(z, z, dim))
            for face in range(len(limits)):
                excess = dot(normals[face], z, dim) - scale * limits[face]
                if excess > worst:
                    worst, entering = excess, face
            if entering < 0:
                break
            active[k] = entering
            weights[k] = 0.0
            moved = True
        squared = 0.0
        for j in range(factored, k + 1):
            squared = _orthogonalize(normals[int(active[j])], j, dim, q, r)
        excess = dot(normals[entering], z, dim) - scale * limits[entering]
        step = excess / squared if squared else np.inf
        leaving = -1
        for j in range(k - 1, -1, -1):
            rate = r[k, j]
            for later in range(j + 1, k):
                rate -= r[later, j] * rates[later]
            rates[j] = rate / r[j, j]
            if rates[j] > 0 and weights[j] / rates[j] < step:
                step = weights[j] / rates[j]
                leaving = j
        if step == np.inf:  # The face is broken by rounding alone: the polytope is not empty.
            break
        for i in range(dim):
            z[i] -= step * r[k, k] * q[k, i]
        for j in range(k):
            weights[j] -= step * rates[j]
        weights[k] += step
        if leaving < 0:
            k += 1
            factored = k
            entering = -1
        else:
            for j in range(leaving, k):
                active[j] = active[j + 1]
                weights[j] = weights[j + 1]
            k = k - 1
            factored = leaving
    return moved


@kernel
def project_onto_polytope(
    centre: Vector, normals: Matrix, limits: Vector, z: Vector, work: Matrix, q: Matrix, r: Matrix,
    scale: float, points: Matrix,
) -> None:  # fmt: skip
    dim, runs = points.shape
    for run in range(runs):
        for i in range(dim):
            z[i] = points[i, run] - centre[i]
        if _nearest(normals, limits, scale, z, work, q, r):
            for i in range(dim):
                points[i, run] = centre[i] + z[i]


class Polytope(Domain):
    """The points with ``A @ x <= b``.

    Its centre is that of the largest ball inside, and R reaches its bounding box's far corner.

    Example:
        >>> triangle = Polytope([[-1, 0], [0, -1], [1, 1]], [0, 0, 1])
        >>> triangle.project(np.array([1.0, 1.0])).round(6)
        array([0.5, 0.5])
    """

    project_kernel = project_onto_polytope
    far = 1e7  # Its projection subtracts, and so keeps nine digits of a point this far away.

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        normals, limits = _unit_faces(numeric("A", A), numeric("b", b))
        dim = normals.shape[1]
        centre = _chebyshev_centre(normals, limits)
        self.centre = centre
        self._normals = normals
        self._limits = limits - normals @ centre
        low, high = (np.array([self.lowest(x * row) @ row for row in np.eye(dim)]) for x in (1, -1))
        outer = math.hypot(*np.maximum(high - centre, centre - low))
        super().__init__(centre, min(self._limits.min(), outer), outer, (low, high))

    def kernel_values(self) -> dict[str, Any]:
        size = self.dim + 1
        shapes = {"z": self.dim, "work": (3, size), "q": (size, size), "r": (size, size)}
        faces = {"normals": np.ascontiguousarray(self._normals), "limits": self._limits}
        return faces | {name: np.zeros(shape) for name, shape in shapes.items()}

    def lowest(self, slope: ArrayLike) -> Vector:
        inner = self._limits.min()
        found = solve_lp(unit(numeric("slope", slope)), self._normals, self._limits / inner)
        if found.status == _UNBOUNDED:
            raise ValueError(f"the polytope is unbounded: {slope!s} @ x has no least value on it")
        if not found.success:
            raise RuntimeError(f"a linear program on the polytope failed: {found.message}")
        return self.centre + inner * found.x

    def constraints(self) -> Constraints:
        return Constraints(self._normals / self._limits[:, None], np.empty((0, self.dim)))


def _unit_faces(normals: Matrix, limits: Vector) -> tuple[Matrix, Vector]:
    if normals.ndim != 2 or limits.shape != normals.shape[:1]:
        raise ValueError(
            f"A must have a row, and b a number, for each face; got {normals.shape}, {limits.shape}"
        )
    whole("the number of faces", len(normals), 1, MAX_FACES)
    whole("a polytope's dimension", normals.shape[1], 1, MAX_POLYTOPE_DIM)
    if not (np.isfinite(normals).all() and np.isfinite(limits).all()):
        raise ValueError("A and b must be finite")
    lengths = np.linalg.norm(normals, axis=1)
    real = lengths > 0
    if (limits[~real] < 0).any():
        raise ValueError("the polytope is empty: a row of A is zero, and its b is negative")
    return normals[real] / lengths[real, None], limits[real] / lengths[real]


def _chebyshev_centre(normals: Matrix, limits: Vector) -> Vector:
    size = abs(limits).min(initial=np.inf, where=limits != 0)
    size = 1.0 if size == np.inf else max(size, 1e-6 * np.median(abs(limits)))
    widest = np.append(np.zeros(normals.shape[1]), -1)
    found = solve_lp(widest, np.column_stack([normals, np.ones(len(normals))]), limits / size)
    if found.status in (_INFEASIBLE, _UNBOUNDED):  # Some radius, if only a negative one, fits.
        raise ValueError("the polytope is unbounded: it holds balls of every radius")
    if not found.success:
        raise ValueError(f"the polytope's centre could not be found: {found.message}")
    centre = found.x[:-1] * size
    radius = found.x[-1] * size
    rounding = 1e-10 * max(size, abs(centre).max())
    if radius < -rounding:
        raise ValueError("the polytope is empty: no point has A @ x <= b")
    if radius <= rounding:
        raise ValueError(
            "the polytope is flat: it holds no ball. Write it in fewer coordinates, or use Simplex"
        )
    return centre
