"""Solvers that need only tangent planes and a projection, so that any cost and domain will do."""

from collections.abc import Iterator

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.domains.polytope import solve_lp
from bandit_envs.convex.hindsight.certificate import TOLERANCE, Bracket
from bandit_envs.convex.hindsight.totals import Asking, Tangent

# Distant planes are moved to this many radii away. That limits a step, but not the proof.
# Planes that are nearly parallel defeat the linear program at long range, so it has a second try.
_FAR = (1e7, 1e3)
_DEPTH = 0.8
_NEARLY_CLOSED = 1e-2


def _stalls(bracket: Bracket, patience: int) -> Iterator[bool]:
    """Tell, at each step, whether ``patience`` steps have gone by without halving the bracket."""
    record, idle = np.inf, 0
    while True:
        width = bracket.upper - bracket.lower
        record, idle = (width, 0) if width < record / 2 else (record, idle + 1)
        yield idle >= patience


def descend(bracket: Bracket, steps: int) -> Asking[None]:
    """Take projected gradient steps of Barzilai and Borwein's length, while they help.

    On a smooth total, one tangent plane near the minimum is the proof.
    """
    total, domain = bracket.total, bracket.domain
    room = 1e-3 * domain.inner_radius
    here = yield from total.ask_tangent(bracket.point, room)
    rate, stalled = np.inf, _stalls(bracket, 12)
    for _ in range(steps):
        vertex = bracket.add_tangent(here)
        if bracket.closed or next(stalled):
            yield from bracket.try_point(vertex)
            return
        reach = domain.inner_radius if rate == np.inf else 1e3 * domain.outer_radius
        rate = min(rate, reach / (float(np.linalg.norm(here.slope)) + 1e-200))
        aim = domain.project(here.point - rate * here.slope)
        if not total.sequence.has_gradient:
            yield from bracket.try_point(aim)
        length = float(np.linalg.norm(aim - here.point))
        there = yield from total.ask_tangent(aim, min(room, length / 100))
        step = there.point - here.point
        bend = step @ (there.slope - here.slope)
        here, rate = there, float(step @ step / bend) if bend > 0 else 4 * rate


class _Planes:
    """Half-spaces that hold the minimum, in the affine hull's coordinates.

    Each is ``normal @ (z - point) <= (upper - value) / length``. A tangent plane has the total's
    value and its slope's length; a face of the domain has length infinity.
    """

    def __init__(self, dim: int) -> None:
        self.normals, self.points = np.empty((0, dim)), np.empty((0, dim))
        self._values, self._slope_errors, self.lengths = np.empty(0), np.empty(0), np.empty(0)

    def add(self, point: Vector, slope: Vector, tangent: Tangent | None = None) -> None:
        length = np.linalg.norm(slope)
        self.normals = np.vstack([self.normals, slope / length])
        self.points = np.vstack([self.points, point])
        self._values = np.append(self._values, tangent.value if tangent else 0.0)
        self._slope_errors = np.append(self._slope_errors, tangent.slope_error if tangent else 0.0)
        self.lengths = np.append(self.lengths, length if tangent else np.inf)

    def values(self, best: Vector) -> Vector:
        """Return the values, each lowered by what its slope's error may come to at ``best``."""
        return self._values - self._slope_errors * np.linalg.norm(self.points - best, axis=1)

    def heights(self, z: Vector) -> Vector:
        return ((z - self.points) * self.normals).sum(axis=1)


def cut(bracket: Bracket, steps: int) -> Asking[None]:
    """Find the largest ball that may hold a better point, and cut at a point nearly as deep.

    Of such points it takes the nearest to the best so far, as level methods do, so that it does
    not wander where the total is flat. The linear program's dual solution mixes the tangent planes
    into one, which is the proof at a kink. After Elzinga and Moore (1975), "A central cutting
    plane algorithm for the convex programming problem".
    """
    total, domain = bracket.total, bracket.domain
    basis, dim = domain.basis(), domain.free_dim
    planes, z, radius = _Planes(dim), (bracket.point - domain.centre) @ basis, domain.inner_radius
    for axis in [*np.eye(dim), *-np.eye(dim)]:
        planes.add(domain.outer_radius * axis, axis)
    widest, stalled = np.append(np.zeros(dim), -1), _stalls(bracket, 50 + 30 * dim)
    nearby = []
    if not total.sequence.has_gradient and bracket.gap < _NEARLY_CLOSED:
        # Differences are too noisy for one plane to prove a smooth minimum. Planes around it can.
        radius *= (TOLERANCE / 10 * bracket.scale / bracket.variation) ** 0.5
        nearby = list(z + radius * np.vstack([np.eye(dim), np.full(dim, -(dim**-0.5))]))
    for _ in range(steps + len(nearby)):
        wanted = domain.centre + basis @ z
        nearest = domain.project(wanted.copy())
        outward = (wanted - nearest) @ basis
        if np.linalg.norm(outward) > 1e-12 * (domain.outer_radius + abs(nearest).max()):
            planes.add((domain.lowest(-basis @ outward) - domain.centre) @ basis, outward)
        if not total.sequence.has_gradient:
            yield from bracket.try_point(nearest)
        tangent = yield from total.ask_tangent(nearest, radius / 10)
        bracket.add_tangent(tangent)
        if bracket.closed or next(stalled) or not (tangent.slope @ basis).any():
            return
        planes.add((tangent.point - domain.centre) @ basis, tangent.slope @ basis, tangent)
        if nearby:
            z = nearby.pop()
            continue
        z = (bracket.point - domain.centre) @ basis
        values, heights = planes.values(z), planes.heights(z)
        # Posed about the best point and in units of the last radius, it never loses precision.
        slack = ((bracket.upper - values) / planes.lengths - heights) / radius
        rows = np.column_stack([planes.normals, np.ones(len(slack))])
        for far in _FAR:
            found = solve_lp(widest, rows, np.minimum(slack, far), tolerance=1e-8)
            if found.success and found.x[-1] > 0:
                break
        if not found.success:
            return
        shares = np.maximum(-found.ineqlin.marginals, 0)
        weights, tangents = shares / planes.lengths, np.isfinite(planes.lengths)
        if weights.sum() > 0:
            shares *= tangents / weights.sum()
            level = weights @ values / weights.sum() + shares @ heights
            bracket.add_plane(bracket.point, level, basis @ (shares @ planes.normals))
        if bracket.gap <= TOLERANCE / 2 or radius * found.x[-1] <= 1e-16 * domain.inner_radius:
            return
        step = _shortest_step(planes.normals, slack - _DEPTH * found.x[-1])
        z, radius = z + radius * (found.x[:-1] if step is None else step), radius * found.x[-1]


def _shortest_step(normals: Matrix, limits: Vector) -> Vector | None:
    """Return the shortest step with ``normals @ step <= limits``, by Lawson and Hanson's dual."""
    from scipy.optimize import nnls

    rows, last = -np.vstack([normals.T, limits]), np.eye(normals.shape[1] + 1)[-1]
    rest = rows @ nnls(rows, last, maxiter=100 * len(limits))[0] - last
    return -rest[:-1] / rest[-1] if rest[-1] < -1e-14 else None
