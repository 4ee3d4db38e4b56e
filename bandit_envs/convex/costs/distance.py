"""Costs that grow with the distance from a target."""

import math
from dataclasses import dataclass

import numpy as np

from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import positive
from bandit_envs.convex.costs.base import Constants, Cost, CostSequence, ScheduledCost
from bandit_envs.convex.costs.schedules import Schedule
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.domains.simple import Ball
from bandit_envs.convex.hindsight.totals import NormTotal
from bandit_envs.core.layers import State
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import Steps, bind, inline, kernel
from bandit_envs.streams import stream_keys, uniforms
from bandit_envs.tables.loading import TableLike


@inline
def _squared_distance(
    reach: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector, gradient: Matrix
) -> None:
    """Write the squared distance to ``value``, and x less the target to ``gradient``.

    The target is ``origin + reach * terms``.
    """
    dim, runs = x.shape
    for run in range(runs):
        value[run] = 0.0
    for i in range(dim):
        middle = origin[i]
        for run in range(runs):
            apart = x[i, run] - multiply_add(reach, terms[i, run], middle)
            value[run] = multiply_add(apart, apart, value[run])
    for i in range(len(gradient)):
        for run in range(runs):
            gradient[i, run] = x[i, run] - multiply_add(reach, terms[i, run], origin[i])


@kernel
def quadratic(
    scale: float, offset: float, reach: float, origin: Vector, terms: Matrix, x: Matrix,
    value: Vector, gradient: Matrix,
) -> None:  # fmt: skip
    _squared_distance(reach, origin, terms, x, value, gradient)
    for run in range(len(value)):
        value[run] = multiply_add(scale, value[run], offset)
    for i in range(len(gradient)):
        for run in range(len(value)):
            gradient[i, run] *= 2 * scale


@kernel
def norm(
    scale: float, reach: float, origin: Vector, terms: Matrix, x: Matrix, value: Vector,
    gradient: Matrix,
) -> None:  # fmt: skip
    _squared_distance(reach, origin, terms, x, value, gradient)
    for i in range(len(gradient)):
        for run in range(len(value)):
            gradient[i, run] *= scale / math.sqrt(value[run]) if value[run] > 0 else 0.0
    for run in range(len(value)):
        value[run] = scale * math.sqrt(value[run])


@kernel
def write_targets(reach: float, origin: Vector, terms: Matrix, points: Matrix) -> None:
    dim, runs = points.shape
    for i in range(dim):
        for run in range(runs):
            points[i, run] = multiply_add(reach, terms[i, run], origin[i])


class _Distances(CostSequence):
    def targets(self, terms: Matrix) -> Matrix:
        return self.formula["origin"][:, None] + self.formula["reach"] * terms

    def minimizing(self, terms: Matrix, points: Matrix) -> Steps:
        targets = bind(write_targets, self.formula | {"terms": terms, "points": points})
        return [targets, *self.domain.projecting(points)]

    def best_of_mean(self, terms: Matrix) -> Matrix:
        best = self.targets(terms)
        self.domain.project_columns(best)
        return best


class _Quadratics(_Distances):
    evaluate_kernel = quadratic
    summed = True

    @property
    def spread_weight(self) -> float:  # type: ignore[override]
        return self.formula["scale"] * self.formula["reach"] ** 2


class _Norms(_Distances):
    evaluate_kernel = norm

    def total(self, terms: Matrix, counts: Vector) -> NormTotal:
        return NormTotal(self, terms, counts, self.targets(terms))


@dataclass(eq=False)
class _Targeted(ScheduledCost):
    target: TableLike | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        self._keep("target")
        if self.scale is not None:
            positive("scale", self.scale)

    def _parts(self, domain: Domain, horizon: int, power: int) -> tuple[Schedule, State, float]:
        """Return the schedule, the formula's constants, and a bound on the distance."""
        targets = self._vectors(domain)
        if targets is None:
            reach = domain.inner_radius / 2
            origin = domain.centre
            farthest = domain.outer_radius + reach
            scale = self.scale or farthest**-power
        else:
            reach = 1.0
            origin = np.zeros(domain.dim)
            scale = self.scale or 1.0
            farthest = domain.outer_radius + np.linalg.norm(targets - domain.centre, axis=1).max()
        formula = {"scale": float(scale), "offset": 0.0, "reach": reach, "origin": origin.copy()}
        return self._schedule(domain, horizon), formula, float(farthest)


@dataclass(eq=False)
class Quadratic(_Targeted):
    """``scale * |x - target|**2``.

    Args:
        target: A point, or a table of points. By default it lies r/2 from the centre, in a
            direction drawn each episode.
        scale: By default 1; or, with a drawn target, what makes the bound M equal 1.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Quadratic(target=[0.3, 0.4]))
        >>> play(env, "centre").best_action.round(3)
        array([0.3, 0.4])
    """

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        schedule, formula, farthest = self._parts(domain, horizon, 2)
        scale = formula["scale"]
        high = 1.0 if self.scale is None and self.target is None else scale * farthest**2
        constants = Constants(0.0, high, 2 * scale * farthest, 2 * scale, 2 * scale)
        return _Quadratics(domain, schedule, constants, formula)


@dataclass(eq=False)
class Norm(_Targeted):
    """``scale * |x - target|``, with the arguments of `Quadratic`.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Norm(target=[3, 4]))
        >>> play(env, "centre").best_action.round(3)
        array([0.6, 0.8])
    """

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        schedule, formula, farthest = self._parts(domain, horizon, 1)
        scale = formula["scale"]
        high = 1.0 if self.scale is None and self.target is None else scale * farthest
        return _Norms(domain, schedule, Constants(0.0, high, scale), formula)


class _Signs(Schedule):
    shared = False

    def __init__(self, dim: int) -> None:
        self.width = dim

    def start(self, keys: Keys) -> State:
        coins = uniforms(stream_keys(keys, "instance"), self.width)
        return {"terms": np.where(coins < 0.5, -1.0, 1.0)}


@dataclass(eq=False)
class LowerBound(Cost):
    """``|x|**2 / 2 - e @ x`` on the unit ball, seen with standard Gaussian noise.

    Each episode draws e from {-m, m}^d, with ``m = min(T**-0.25, d**-0.5) / 2``. No agent's
    regret grows more slowly than d sqrt(T). Shamir (2013), "On the Complexity of Bandit and
    Derivative-Free Stochastic Convex Optimization".

    Example:
        >>> describe(gym.make("BanditConvex-v0", cost=LowerBound())).noise
        1.0
    """

    noise = 1.0

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        if not (isinstance(domain, Ball) and domain.outer_radius == 1 and not domain.centre.any()):
            raise ValueError(f"the lower-bound cost is defined on the unit ball, not on {domain}")
        m = min(horizon**-0.25, domain.dim**-0.5) / 2
        length = m * math.sqrt(domain.dim)
        constants = Constants(-(length**2) / 2, 0.5 + length, 1 + length, 1.0, 1.0)
        origin = domain.centre.copy()
        formula = {"scale": 0.5, "offset": constants.low, "reach": m, "origin": origin}
        return _Quadratics(domain, _Signs(domain.dim), constants, formula)
