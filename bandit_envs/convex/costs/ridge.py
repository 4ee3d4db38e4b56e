"""Costs that depend on x through one inner product: linear ones, and those of data and markets."""

import functools
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Matrix, Vector, aligned
from bandit_envs.convex.costs.base import Constants, CostSequence, ScheduledCost
from bandit_envs.convex.costs.data import labels_beside
from bandit_envs.convex.costs.schedules import Schedule
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.hindsight import totals
from bandit_envs.elementary import exp, log, multiply_add
from bandit_envs.kernels import Kernel, Steps, bind, inline, kernel
from bandit_envs.tables import Table
from bandit_envs.tables.loading import TableLike


@inline
def _inner(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, z: Vector
) -> None:
    """Write ``z = offset + scale * vector @ (x - origin)``, less the label if there is one."""
    dim, runs = x.shape
    for run in range(runs):
        z[run] = 0.0
    for i in range(dim):
        middle = origin[i]
        for run in range(runs):
            z[run] = multiply_add(terms[i, run], x[i, run] - middle, z[run])
    for run in range(runs):
        z[run] = multiply_add(scale, z[run], offset)
    for label in range(dim, len(terms)):
        for run in range(runs):
            z[run] -= terms[label, run]


@kernel
def linear(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _inner(scale, offset, origin, terms, x, value)
    for i in range(len(gradient)):
        for run in range(len(value)):
            gradient[i, run] = scale * terms[i, run]


@kernel
def absolute(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _inner(scale, offset, origin, terms, x, value)
    for i in range(len(gradient)):
        for run in range(len(value)):
            sign = np.sign(value[run])
            gradient[i, run] = sign * scale * terms[i, run]
    for run in range(len(value)):
        value[run] = abs(value[run])


@kernel
def squared(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _inner(scale, offset, origin, terms, x, value)
    for i in range(len(gradient)):
        for run in range(len(value)):
            gradient[i, run] = 2 * value[run] * scale * terms[i, run]
    for run in range(len(value)):
        value[run] *= value[run]


@kernel
def hinge(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _inner(scale, offset, origin, terms, x, value)
    for i in range(len(gradient)):
        for run in range(len(value)):
            gradient[i, run] = scale * terms[i, run] if value[run] > 0 else 0.0
    for run in range(len(value)):
        value[run] = max(value[run], 0.0)


@kernel
def logistic(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _inner(scale, offset, origin, terms, x, value)
    for i in range(len(gradient)):
        for run in range(len(value)):
            small = exp(-abs(value[run]))
            slope = (1.0 if value[run] > 0 else small) / (1 + small)
            gradient[i, run] = slope * scale * terms[i, run]
    for run in range(len(value)):
        value[run] = max(value[run], 0.0) + log(1 + exp(-abs(value[run])))


@kernel
def log_wealth(
    scale: float, offset: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _inner(scale, offset, origin, terms, x, value)
    for i in range(len(gradient)):
        for run in range(len(value)):
            gradient[i, run] = -scale * terms[i, run] / value[run]
    for run in range(len(value)):
        value[run] = -log(value[run])


@kernel
def write_slopes(factor: float, terms: Matrix, points: Matrix) -> None:
    dim, runs = points.shape
    for i in range(dim):
        for run in range(runs):
            points[i, run] = factor * terms[i, run]


@kernel
def move_towards_zero(
    scale: float, offset: float, origin: Vector, terms: Matrix, points: Matrix, highest: Matrix,
    low: Vector, high: Vector,
) -> None:  # fmt: skip
    """Move ``points``, where z is least, towards those where it is ``highest``, until z is 0."""
    _inner(scale, offset, origin, terms, points, low)
    _inner(scale, offset, origin, terms, highest, high)
    dim, runs = points.shape
    share = low
    for run in range(runs):
        width = high[run] - low[run]
        share[run] = min(max(-low[run] / width, 0.0), 1.0) if width > 0 else 0.5
    for i in range(dim):
        for run in range(runs):
            points[i, run] += share[run] * (highest[i, run] - points[i, run])


_LINKS: dict[Kernel, totals.Link] = {
    absolute: functools.partial(totals.kinked, -1.0),
    squared: totals.square,
    hinge: functools.partial(totals.kinked, 0.0),
    logistic: totals.softplus,
    log_wealth: totals.minus_log,
}


class _Products(CostSequence):
    """A function of ``z = offset + scale * vector @ (x - origin) - label``."""

    def __init__(
        self, kernel: Kernel, domain: Domain, schedule: Schedule, constants: Constants, **z: float
    ) -> None:
        super().__init__(domain, schedule, constants)
        self.evaluate_kernel = kernel
        self.summed = kernel is linear
        origin = domain.centre if self.steerable else np.zeros(domain.dim)
        self.formula = {"scale": 1.0, "offset": 0.0, "origin": origin.copy()} | z

    def minimizing(self, terms: Matrix, points: Matrix) -> Steps:
        if self.evaluate_kernel not in (absolute, squared):
            # Only the cost of wealth falls as z rises.
            return self._lowering(-1 if self.evaluate_kernel is log_wealth else 1, terms, points)
        highest = aligned(*points.shape)
        ends = {"low": aligned(points.shape[1]), "high": aligned(points.shape[1])}
        values = self.formula | ends | {"terms": terms, "points": points, "highest": highest}
        return [
            *self._lowering(1, terms, points),
            *self._lowering(-1, terms, highest),
            bind(move_towards_zero, values),
        ]

    def _lowering(self, sign: int, terms: Matrix, points: Matrix) -> Steps:
        """Return the steps that write the points at which ``sign * z`` is least."""
        values = {"factor": sign * self.formula["scale"], "terms": terms, "points": points}
        return [bind(write_slopes, values), *self.domain.lowering(points)]

    def best_of_mean(self, terms: Matrix) -> Matrix | None:
        scale = self.formula["scale"]
        offset = self.formula["offset"]
        if self.summed:
            return self.domain.lowest_columns(scale * terms)
        # With a drawn unit direction, z vanishes r/2 from the centre.
        return self.domain.centre[:, None] - offset / scale * terms if self.steerable else None

    def total(self, terms: Matrix, counts: Vector) -> totals.InnerProductTotal:
        return totals.InnerProductTotal(self, terms, counts, _LINKS[self.evaluate_kernel])


def _extent(
    domain: Domain, vectors: Grid, labels: ArrayLike | None = None
) -> tuple[float, float, float]:
    """Return the least and greatest ``vector @ x - label``, and the longest vector."""
    low, high = domain.span(vectors)
    if labels is not None:
        low = low - np.asarray(labels)
        high = high - np.asarray(labels)
    return float(low.min()), float(high.max()), float(domain.lengths(vectors).max())


@dataclass(eq=False)
class Linear(ScheduledCost):
    """``slope @ x``, for a vector or a table of them.

    By default it is ``(1 - v @ (x - centre) / R) / 2``, for a direction v drawn each episode.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Linear([3, 4]))
        >>> play(env, "centre").best_action.round(3)
        array([-0.6, -0.8])
    """

    slope: TableLike | None = None

    def __post_init__(self) -> None:
        self._keep("slope")

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        slopes = self._vectors(domain)
        formula = linear
        schedule = self._schedule(domain, horizon)
        if slopes is None:
            scale = 0.5 / domain.outer_radius
            constants = Constants(0, 1, scale, 0, 0)
            return _Products(formula, domain, schedule, constants, scale=-scale, offset=0.5)
        return _Products(formula, domain, schedule, Constants(*_extent(domain, slopes), 0.0, 0.0))


@dataclass(eq=False)
class _Labelled(ScheduledCost):
    features: TableLike | None = None
    labels: ArrayLike | None = None

    def __post_init__(self) -> None:
        if (self.features is None) != (self.labels is None):
            raise ValueError(f"{type(self).__name__} needs both features and labels")
        self._keep("features")
        if self._table is None or self.labels is None:
            return
        self.labels = labels_beside(self._table, self.labels)
        rows = len(self._table.values)
        if len(self.labels) != rows:
            raise ValueError(f"there are {rows} rows of features, but {len(self.labels)} labels")
        if not np.isfinite(self.labels).all():
            row = np.isfinite(self.labels).argmin()
            raise ValueError(f"labels must be finite, but that of row {row} is {self.labels[row]}")

    def _signed(self, domain: Domain) -> Matrix:
        """Return each row of features times its label, as -1 or 1."""
        features = self._vectors(domain)
        name = type(self).__name__
        if features is None:
            raise ValueError(f"the {name} cost needs your data: features and labels")
        labels = np.asarray(self.labels)
        classes = set(np.unique(labels).tolist())
        if not (classes <= {0, 1} or classes <= {-1, 1}):
            raise ValueError(f"{name} needs labels 0 and 1, or -1 and 1, got {sorted(classes)[:6]}")
        return np.where(labels > 0, 1.0, -1.0)[:, None] * features


@dataclass(eq=False)
class _Regression(_Labelled):
    """A function of the residual, ``features @ x - label``."""

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        features = self._vectors(domain)
        if features is None:
            reach = domain.inner_radius / 2
            scale = 1 / (domain.outer_radius + reach)
            formula, constants = self._formula(1.0, scale)
            schedule = self._schedule(domain, horizon)
            offset = -scale * reach
            return _Products(formula, domain, schedule, constants, scale=scale, offset=offset)
        low, high, length = _extent(domain, features, self.labels)
        formula, constants = self._formula(max(-low, high), length)
        schedule = self._schedule(domain, horizon, np.c_[features, self.labels])
        return _Products(formula, domain, schedule, constants)

    @abstractmethod
    def _formula(self, residual: float, length: float) -> tuple[Kernel, Constants]:
        """Return the kernel and its constants, given the greatest residual and row of features."""


@dataclass(eq=False)
class Absolute(_Regression):
    """``|features @ x - label|``, for a row of your data each round.

    By default it is ``|v @ (x - centre) - r/2| / (R + r/2)``, for a direction v drawn each episode.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Absolute(np.eye(2), labels=[0.3, 0.4]))
        >>> play(env, "centre").best_action.round(3)
        array([0.3, 0.4])
    """

    def _formula(self, residual: float, length: float) -> tuple[Kernel, Constants]:
        return absolute, Constants(0.0, residual, length)


@dataclass(eq=False)
class Squared(_Regression):
    """``(features @ x - label)**2``, for a row of your data each round: least squares.

    By default it is the square of `Absolute`'s default.

    Example:
        >>> cost = Squared([[1, 0], [1, 1], [1, 2]], labels=[0.1, 0.4, 0.7])
        >>> play(gym.make("BanditConvex-v0", cost=cost), "centre").best_action.round(3)
        array([0.1, 0.3])
    """

    def _formula(self, residual: float, length: float) -> tuple[Kernel, Constants]:
        return squared, Constants(0.0, residual**2, 2 * residual * length, 0.0, 2 * length**2)


@dataclass(eq=False)
class Hinge(_Labelled):
    """``max(0, 1 - label * features @ x)``, for a row of your data each round.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Hinge([[0.3, 0.4]], labels=[1]))
        >>> play(env, "centre").best_action.round(1)
        array([0.6, 0.8])
    """

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        signed = self._signed(domain)
        low, _, length = _extent(domain, signed)
        schedule = self._schedule(domain, horizon, signed)
        constants = Constants(0.0, max(0.0, 1 - low), length)
        return _Products(hinge, domain, schedule, constants, scale=-1.0, offset=1.0)


@dataclass(eq=False)
class Logistic(_Labelled):
    """``log(1 + exp(-label * features @ x))``, for a row of your data each round.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Logistic([[3, 4]], labels=[1]))
        >>> play(env, "centre").best_action.round(1)
        array([0.6, 0.8])
    """

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        signed = self._signed(domain)
        low, _, length = _extent(domain, signed)
        constants = Constants(0.0, float(np.logaddexp(0, -low)), length, 0.0, length**2 / 4)
        schedule = self._schedule(domain, horizon, signed)
        return _Products(logistic, domain, schedule, constants, scale=-1.0)


@dataclass(eq=False)
class LogWealth(ScheduledCost):
    """``-log(relatives @ x)``, where a relative is a day's price over the previous day's.

    Example:
        >>> cost = LogWealth([[2, 0.5], [0.5, 2]])
        >>> env = gym.make("BanditConvex-v0", domain="simplex", cost=cost)
        >>> play(env, "centre").best_action.round(2)
        array([0.5, 0.5])
    """

    relatives: TableLike

    def __post_init__(self) -> None:
        self._keep("relatives")
        if self._table is None:
            raise ValueError("the LogWealth cost needs your data: a table of price relatives")
        require_positive(self._table, "relatives")

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        relatives = self._vectors(domain)
        assert relatives is not None
        low, high = domain.span(relatives)
        if low.min() <= 0:
            raise ValueError(
                f"wealth must stay positive on the whole domain, and on {domain} it may not: "
                "use the simplex, or a domain of positive points"
            )
        steepest = float((domain.lengths(relatives) / low).max())
        least = -float(np.log(high.max()))
        greatest = -float(np.log(low.min()))
        constants = Constants(least, greatest, steepest, 0.0, steepest**2)
        schedule = self._schedule(domain, horizon)
        return _Products(log_wealth, domain, schedule, constants)


def require_positive(table: Table, what: str) -> None:
    if table.least <= 0:
        raise ValueError(f"{what} must be positive, but {table.locate(table.values <= 0)}")
