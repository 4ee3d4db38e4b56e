"""The sum of the costs so far, in the forms that the solvers need.

Newton's method sees each kink smoothed over a width ``smoothing``. The slopes of the smoothed
cost lie within the true cost's, so they give a plane that is nowhere above it.
"""

import math
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.convex.domains.base import Domain

_EPSILON = float(np.finfo(np.float64).eps)
_CANCELLED = 1e-9

Link = Callable[[Vector, float], tuple[Vector, Vector, float | None]]
"""A cost's smoothed slopes and curvatures in its inner product z; and k, if it is max(k z, z)."""

Question = tuple[str, Matrix, int]
"""Asks for a user's "cost" or "gradient" at these points, summed over so many rounds."""

_Result = TypeVar("_Result")
Asking = Generator[Question, Stack, _Result]
"""Work that yields questions and is sent their answers, so that solves can share the calls."""

Derivatives = tuple[Vector, Matrix, Callable[[Vector], tuple[float, Vector]]]
"""The smoothed total's gradient and Hessian at a point; and a function from a Newton step to the
value there, and the slope, of a plane below the true total."""


class Costs(Protocol):
    """What a total reads of a sequence of costs."""

    domain: Domain
    formula: dict[str, Any]
    compiled: bool
    has_gradient: bool

    def values(self, terms: Matrix, x: Matrix, gradient: Matrix | None = None) -> Vector: ...

    def sums(self, questions: list[Question]) -> Iterator[Stack]: ...

    @property
    def cost_range(self) -> tuple[float, float]: ...


class Tangent(NamedTuple):
    """A tangent plane. ``slope_error`` bounds the error of a slope found by differences."""

    point: Vector
    value: float
    slope: Vector
    slope_error: float = 0.0


class Total:
    """The costs with these terms, each taken ``counts`` times."""

    relative_size = 0.0
    """The size of the least total found, in units of how much the total varies."""

    def __init__(self, sequence: Costs, terms: Matrix, counts: Vector) -> None:
        self.sequence, self.terms, self.counts = sequence, terms, counts
        self.domain = sequence.domain
        self.floor = sequence.cost_range[0] * counts.sum()

    def value(self, x: Vector, gradients: Matrix | None = None) -> float:
        repeated = np.repeat(x[:, None], len(self.counts), axis=1)
        return float((self.counts * self.sequence.values(self.terms, repeated, gradients)).sum())

    def values(self, points: Matrix) -> Vector:
        return np.array([self.value(x) for x in points])

    def ask_values(self, points: Matrix) -> Asking[Vector]:
        yield from ()  # A built-in cost has no questions.
        return self.values(points)

    def ask_tangent(self, x: Vector, room: float) -> Asking[Tangent]:
        """Return the tangent plane at x, or at a point about ``room`` from it."""
        yield from ()
        gradients = np.empty((len(x), len(self.counts)))
        return Tangent(x, self.value(x, gradients), gradients @ self.counts)

    def ask_plane(self) -> Asking[Tangent | None]:
        """For a cost with no gradient, return the total's plane if it is seen to be one."""
        raise NotImplementedError

    def derivatives(self, x: Vector, smoothing: float) -> Derivatives:
        """For Newton's method, which only built-in costs take."""
        raise NotImplementedError

    def slope_along(self, x: Vector, step: Vector, smoothing: float) -> Callable[[float], float]:
        """Return the smoothed total's derivative at ``x + length * step``, by length."""
        raise NotImplementedError


def kinked(least: float, z: Vector, smoothing: float) -> tuple[Vector, Vector, float]:
    width = np.sqrt(z * z + smoothing * smoothing)
    half = (1 - least) / 2
    curvature = half * smoothing * smoothing / (width * width * width)
    return 1 - half + half * z / width, curvature, least


def square(z: Vector, smoothing: float) -> tuple[Vector, Vector, None]:
    return 2 * z, np.full(len(z), 2.0), None


def softplus(z: Vector, smoothing: float) -> tuple[Vector, Vector, None]:
    slope = 0.5 + 0.5 * np.tanh(z / 2)
    return slope, slope * (1 - slope), None


def minus_log(z: Vector, smoothing: float) -> tuple[Vector, Vector, None]:
    return -1 / z, 1 / (z * z), None


class InnerProductTotal(Total):
    """Each cost is ``link(central + (x - centre) @ slopes)``."""

    def __init__(self, sequence: Costs, terms: Matrix, counts: Vector, link: Link) -> None:
        super().__init__(sequence, terms, counts)
        formula, dim = sequence.formula, self.domain.dim
        self._slopes = formula["scale"] * terms[:dim]
        self._link = link
        self._central = formula["offset"] + (self.domain.centre - formula["origin"]) @ self._slopes
        self._central -= terms[dim:].sum(axis=0)
        low, high = sequence.cost_range
        self._size = high - low or 1.0

    def derivatives(self, x: Vector, smoothing: float) -> Derivatives:
        z = self._central + (x - self.domain.centre) @ self._slopes
        slope, curvature, least = self._link(z, smoothing * self._size)
        gradient = self._slopes @ (self.counts * slope)
        rooted = self._slopes * np.sqrt(self.counts * curvature)

        def plane_below(step: Vector) -> tuple[float, Vector]:
            if least is None:
                return self.value(x), gradient
            # The slopes after the step balance exactly, where those at x carry x's rounding.
            dual = self.counts * np.clip(slope + curvature * (step @ self._slopes), least, 1)
            return float(dual @ z), self._slopes @ dual

        return gradient, rooted @ rooted.T, plane_below

    def slope_along(self, x: Vector, step: Vector, smoothing: float) -> Callable[[float], float]:
        z = self._central + (x - self.domain.centre) @ self._slopes
        rate = step @ self._slopes
        weights = self.counts * rate
        return lambda length: float(
            weights @ self._link(z + length * rate, smoothing * self._size)[0]
        )


class NormTotal(Total):
    """Each cost is ``scale * |x - target|``."""

    def __init__(self, sequence: Costs, terms: Matrix, counts: Vector, targets: Matrix) -> None:
        super().__init__(sequence, terms, counts)
        self._targets = targets
        self._weights = sequence.formula["scale"] * counts

    def _apart(self, x: Vector, smoothing: float) -> tuple[Matrix, Vector]:
        apart = x[:, None] - self._targets
        floor = (smoothing * self.domain.outer_radius) ** 2
        return apart, np.einsum("ij,ij->j", apart, apart) + floor

    def derivatives(self, x: Vector, smoothing: float) -> Derivatives:
        apart, squared = self._apart(x, smoothing)
        width = np.sqrt(squared)
        slopes = apart / width
        stiffness = self._weights / width
        hessian = stiffness.sum() * np.eye(len(x)) - (slopes * stiffness) @ slopes.T

        def plane_below(step: Vector) -> tuple[float, Vector]:
            dual = slopes * (1 - step @ slopes / width) + step[:, None] / width
            weights = self._weights / np.maximum(np.sqrt(np.einsum("ij,ij->j", dual, dual)), 1)
            return float(np.einsum("ij,ij->j", dual, apart) @ weights), dual @ weights

        return slopes @ self._weights, hessian, plane_below

    def slope_along(self, x: Vector, step: Vector, smoothing: float) -> Callable[[float], float]:
        apart, squared = self._apart(x, smoothing)
        inner, speed = step @ apart, step @ step
        floor = (smoothing * self.domain.outer_radius) ** 2

        def slope(length: float) -> float:
            width = np.sqrt(np.maximum(squared + length * (2 * inner + length * speed), floor))
            return float(self._weights @ ((inner + length * speed) / width))

        return slope


class FunctionTotal(Total):
    """A user's function, summed over the rounds so far. If it is fixed, one stands for all."""

    def __init__(self, sequence: Costs, terms: Matrix, counts: Vector, fixed: bool) -> None:
        super().__init__(sequence, terms, counts)
        rounds = int(counts.sum())
        self._rounds, self._weight = (1, rounds) if fixed else (rounds, 1)
        self._known: dict[bytes, float] = {}  # The latest totals, which solvers often ask again.
        if not sequence.has_gradient:
            self._axes = self.domain.basis().T
            self._jitter = np.random.default_rng(0)

    def values(self, points: Matrix) -> Vector:
        sums, errors, _ = next(self.sequence.sums([("cost", points, self._rounds)]))
        return self._weight * (sums + errors)

    def ask_values(self, points: Matrix) -> Asking[Vector]:
        keys = [x.tobytes() for x in points]
        if not all(key in self._known for key in keys):
            sums, errors, _ = yield "cost", points, self._rounds
            self._known = dict(zip(keys, self._weight * (sums + errors), strict=True))
        return np.array([self._known[key] for key in keys])

    def ask_plane(self) -> Asking[Tangent | None]:
        """Return the tangent plane at the centre, if wide differences show it to rounding."""
        centre = self.domain.centre
        spacing = self.domain.inner_radius / 2
        tangent, rounding = yield from self._ask_differences(centre, spacing)
        return tangent._replace(slope_error=0.0) if tangent.slope_error <= 8 * rounding else None

    def ask_tangent(self, x: Vector, room: float) -> Asking[Tangent]:
        if self.sequence.has_gradient:
            sums, errors, sizes = (yield "gradient", x[None], self._rounds)[:, 0]
            slope = self._weight * (sums + errors)
            points = [x]
            # Where the slopes cancel, the solve will end by trying a vertex. One pass does both.
            if abs(sums).max() < _CANCELLED * sizes.max():
                points.append(self.domain.lowest_columns(slope[:, None])[:, 0])
            return Tangent(x, float((yield from self.ask_values(np.array(points)))[0]), slope)
        # Differences across a kink are no subgradient. Solvers seek kinks out, so the point is
        # moved at random, by far more than the spacing; and inwards, so that all stays inside.
        axes = self._axes
        centre = self.domain.centre
        r = self.domain.inner_radius
        # A large constant in the cost takes digits that only a wider difference can give back.
        least_spacing = 1e5 * _EPSILON * self.relative_size * r
        room = min(max(room, 1e-11 * (r + abs(x).max()), 100 * least_spacing), 1e-2 * r)
        jitter = self._jitter.uniform(-0.9, 0.9, len(axes)) @ axes / math.sqrt(len(axes))
        spacing = min(max(room * 1e-3, least_spacing), room / 20)
        x = x + room * ((centre - x) / r + jitter)
        return (yield from self._ask_differences(x, spacing))[0]

    def _ask_differences(self, x: Vector, spacing: float) -> Asking[tuple[Tangent, float]]:
        """Return the tangent plane at x, and how much of its slope's error rounding explains."""
        axes = self._axes
        points = np.vstack([x, x - spacing * axes, x + spacing * axes])
        sums, errors, sizes = self._weight * (yield "cost", points, self._rounds)
        rises = ((sums[1:] - sums[0]) + (errors[1:] - errors[0])).reshape(2, -1) / spacing
        # By convexity, each partial derivative lies between the slopes behind and ahead.
        behind = -rises[0]
        ahead = rises[1]
        error = float(np.linalg.norm(ahead - behind)) / 2
        rounding = _EPSILON * sizes.max() / spacing * math.sqrt(len(axes))
        return Tangent(x, float(sums[0] + errors[0]), (ahead + behind) / 2 @ axes, error), rounding
