"""Costs that depend on x through one inner product: linear, absolute, hinge, logistic, wealth."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Matrix, Vector
from bandit_envs.convex.costs import ridge_kernels
from bandit_envs.convex.costs.base import Constants, CostSequence, ScheduledCost
from bandit_envs.convex.costs.data import labels_beside
from bandit_envs.convex.costs.schedules import Schedule
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.hindsight import totals
from bandit_envs.kernels import Kernel
from bandit_envs.tables.loading import TableLike

_LINKS: dict[Kernel, totals.Link] = {
    ridge_kernels.absolute: functools.partial(totals.kinked, -1.0),
    ridge_kernels.hinge: functools.partial(totals.kinked, 0.0),
    ridge_kernels.logistic: totals.softplus,
    ridge_kernels.log_wealth: totals.minus_log,
}


class _Products(CostSequence):
    """A function of ``z = offset + scale * vector @ (x - origin) - label``."""

    def __init__(
        self, kernel: Kernel, domain: Domain, schedule: Schedule, constants: Constants, **z: float
    ) -> None:
        super().__init__(domain, schedule, constants)
        self.evaluate_kernel, self.summed = kernel, kernel is ridge_kernels.linear
        origin = domain.centre if self.steerable else np.zeros(domain.dim)
        self.formula = {"scale": 1.0, "offset": 0.0, "origin": origin.copy()} | z

    def best_of_mean(self, terms: Matrix) -> Matrix | None:
        scale, offset = self.formula["scale"], self.formula["offset"]
        if self.summed:
            return self.domain.lowest_columns(scale * terms)
        # A drawn unit direction's absolute value vanishes r/2 from the centre.
        return self.domain.centre[:, None] - offset / scale * terms if self.steerable else None

    def total(self, terms: Matrix, counts: Vector) -> totals.InnerProductTotal:
        return totals.InnerProductTotal(self, terms, counts, _LINKS[self.evaluate_kernel])


def _extent(domain: Domain, vectors: Grid, labels: Any = 0.0) -> tuple[float, float, float]:
    """Return the least and greatest ``vector @ x - label``, and the longest vector."""
    low, high = domain.span(vectors)
    return float(min(low - labels)), float(max(high - labels)), float(domain.lengths(vectors).max())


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
        slopes, formula = self._vectors(domain), ridge_kernels.linear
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
        self.labels, rows = labels_beside(self._table, self.labels), len(self._table.values)
        if len(self.labels) != rows:
            raise ValueError(f"there are {rows} rows of features, but {len(self.labels)} labels")
        if not np.isfinite(self.labels).all():
            row = np.isfinite(self.labels).argmin()
            raise ValueError(f"labels must be finite, but that of row {row} is {self.labels[row]}")

    def _signed(self, domain: Domain) -> Matrix:
        """Return each row of features times its label, as -1 or 1."""
        features, name = self._vectors(domain), type(self).__name__
        if features is None:
            raise ValueError(f"the {name} cost needs your data: features and labels")
        labels = np.asarray(self.labels)
        classes = set(np.unique(labels).tolist())
        if not (classes <= {0, 1} or classes <= {-1, 1}):
            raise ValueError(f"{name} needs labels 0 and 1, or -1 and 1, got {sorted(classes)[:6]}")
        return np.where(labels > 0, 1.0, -1.0)[:, None] * features


@dataclass(eq=False)
class Absolute(_Labelled):
    """``|features @ x - label|``, for a row of your data each round.

    By default it is ``|v @ (x - centre) - r/2| / (R + r/2)``, for a direction v drawn each episode.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Absolute(np.eye(2), labels=[0.3, 0.4]))
        >>> play(env, "centre").best_action.round(3)
        array([0.3, 0.4])
    """

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        features, formula = self._vectors(domain), ridge_kernels.absolute
        if features is None:
            reach = domain.inner_radius / 2
            scale, schedule = 1 / (domain.outer_radius + reach), self._schedule(domain, horizon)
            constants, offset = Constants(0, 1, scale), -scale * reach
            return _Products(formula, domain, schedule, constants, scale=scale, offset=offset)
        low, high, length = _extent(domain, features, self.labels)
        schedule = self._schedule(domain, horizon, np.c_[features, self.labels])
        return _Products(formula, domain, schedule, Constants(0.0, max(-low, high), length))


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
        return _Products(ridge_kernels.hinge, domain, schedule, constants, scale=-1.0, offset=1.0)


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
        return _Products(ridge_kernels.logistic, domain, schedule, constants, scale=-1.0)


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
        relatives: Any = self._vectors(domain)
        low, high = domain.span(relatives)
        if low.min() <= 0:
            raise ValueError(
                f"wealth must stay positive on the whole domain, and on {domain} it may not: "
                "use the simplex, or a domain of positive points"
            )
        steepest = float((domain.lengths(relatives) / low).max())
        least, greatest = -float(np.log(high.max())), -float(np.log(low.min()))
        constants = Constants(least, greatest, steepest, 0.0, steepest**2)
        schedule = self._schedule(domain, horizon)
        return _Products(ridge_kernels.log_wealth, domain, schedule, constants)


def require_positive(table: Any, what: str) -> None:
    if table.least <= 0:
        raise ValueError(f"{what} must be positive, but {table.locate(table.values <= 0)}")
