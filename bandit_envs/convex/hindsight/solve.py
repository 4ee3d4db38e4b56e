"""The minimum of a total with no closed form.

Built-in costs follow the central path of a barrier, and users' costs take gradient steps. Where
that leaves the proof open, cutting planes close it.
"""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.convex.domains.base import Constraints
from bandit_envs.convex.domains.polytope import solve_lp
from bandit_envs.convex.hindsight.certificate import TOLERANCE, Bracket, UnprovedError, first_points
from bandit_envs.convex.hindsight.totals import Asking, Question, Tangent, Total
from bandit_envs.threads import thread_limit

_SHRINK = 0.1
_LEAST_SMOOTHING = 1e-16


def _barrier(limits: Constraints, z: Vector) -> tuple[Vector, Matrix]:
    """Return the log barrier's gradient and Hessian."""
    scaled = limits.walls.T / (1 - limits.walls @ z)
    image = limits.quadric @ z
    room = 1 - image @ image
    pull = 2 * (image @ limits.quadric) / room
    curved = 2 * limits.quadric.T @ limits.quadric / room + np.outer(pull, pull)
    return scaled.sum(axis=1) + pull, scaled @ scaled.T + curved


def _barrier_along(limits: Constraints, z: Vector, step: Vector) -> Callable[[float], float]:
    """Return the barrier's derivative along a line; infinite outside the domain."""

    def slope(length: float) -> float:
        at = z + length * step
        slack = 1 - limits.walls @ at
        image = limits.quadric @ at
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
        step = basis @ within
        fall = -float(gradient @ within)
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
            smoothing = smoothing * _SHRINK
            on_stage = 0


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
    rate = np.inf
    stalled = _stalls(bracket, 12)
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
        here = there
        rate = float(step @ step / bend) if bend > 0 else 4 * rate


class _Planes:
    """Half-spaces that hold the minimum, in the affine hull's coordinates.

    Each is ``normal @ (z - point) <= (upper - value) / length``. A tangent plane has the total's
    value and its slope's length; a face of the domain has length infinity.
    """

    def __init__(self, dim: int) -> None:
        self.normals = np.empty((0, dim))
        self.points = np.empty((0, dim))
        self._values = np.empty(0)
        self._slope_errors = np.empty(0)
        self.lengths = np.empty(0)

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
    basis = domain.basis()
    dim = domain.free_dim
    planes = _Planes(dim)
    z = (bracket.point - domain.centre) @ basis
    radius = domain.inner_radius
    for axis in [*np.eye(dim), *-np.eye(dim)]:
        planes.add(domain.outer_radius * axis, axis)
    widest = np.append(np.zeros(dim), -1)
    stalled = _stalls(bracket, 50 + 30 * dim)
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
        values = planes.values(z)
        heights = planes.heights(z)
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
        weights = shares / planes.lengths
        tangents = np.isfinite(planes.lengths)
        if weights.sum() > 0:
            shares *= tangents / weights.sum()
            level = weights @ values / weights.sum() + shares @ heights
            bracket.add_plane(bracket.point, level, basis @ (shares @ planes.normals))
        if bracket.gap <= TOLERANCE / 2 or radius * found.x[-1] <= 1e-16 * domain.inner_radius:
            return
        step = _shortest_step(planes.normals, slack - _DEPTH * found.x[-1])
        z = z + radius * (found.x[:-1] if step is None else step)
        radius = radius * found.x[-1]


def _shortest_step(normals: Matrix, limits: Vector) -> Vector | None:
    """Return the shortest step with ``normals @ step <= limits``, by Lawson and Hanson's dual."""
    from scipy.optimize import nnls

    rows = -np.vstack([normals.T, limits])
    last = np.eye(normals.shape[1] + 1)[-1]
    rest = rows @ nnls(rows, last, maxiter=100 * len(limits))[0] - last
    return -rest[:-1] / rest[-1] if rest[-1] < -1e-14 else None


MAX_STEPS = 2000
"""The most steps that each solver takes."""

Solution = tuple[float, Vector, UnprovedError | None]
"""The least total and its point; or NaNs, and the reason."""


@thread_limit(1)
def minimize(
    totals: list[Total], sums: Callable[[dict[int, Question]], Iterator[Stack]] | None = None
) -> list[Solution]:
    """Minimize totals of one sequence of costs, listed from the fewest rounds to the most.

    The solves advance in step, so that one pass over a user's cost answers a question of each.
    They share nothing else: each starts from the centre, and gives the answer that it gives alone.

    Args:
        sums: For totals of different costs: answers their questions, given by each one's place.
    """
    start = first_points(totals[0].domain)
    sequence = totals[0].sequence
    solves = [_solve(total, start) for total in totals]
    waiting: dict[int, Question] = {}
    found: dict[int, Solution] = {}

    def advance(index: int, answer: Stack | None) -> None:
        try:
            waiting[index] = solves[index].send(cast(Stack, answer))
        except StopIteration as end:
            found[index] = end.value

    for index in range(len(solves)):
        advance(index, None)
    while waiting:
        for name in "gradient", "cost":
            if asking := [index for index in sorted(waiting) if waiting[index][0] == name]:
                questions = {index: waiting.pop(index) for index in asking}
                answers = sums(questions) if sums else sequence.sums(list(questions.values()))
                for index, answer in zip(asking, answers, strict=True):
                    advance(index, answer)
    return [found[index] for index in range(len(solves))]


def _solve(total: Total, start: Matrix) -> Asking[Solution]:
    bracket = Bracket(total, (yield from total.ask_values(start)))
    sequence, domain = total.sequence, total.domain
    if not sequence.has_gradient and (plane := (yield from total.ask_plane())):
        yield from bracket.try_point(bracket.add_tangent(plane))
    if not bracket.closed:
        if sequence.compiled and domain.compiled and (limits := domain.constraints()):
            follow_central_path(bracket, limits, MAX_STEPS)
        else:
            yield from descend(bracket, MAX_STEPS)
    if bracket.gap > TOLERANCE:
        yield from cut(bracket, MAX_STEPS)
    try:
        return *bracket.proved(), None
    except UnprovedError as error:
        return np.nan, np.full(domain.dim, np.nan), error.with_traceback(None)
