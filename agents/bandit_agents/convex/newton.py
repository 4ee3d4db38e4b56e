"""A second-order heuristic that adapts the shape of its exploration."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.draws import level_off, normals, squared_lengths
from bandit_envs.elementary import exp, multiply_add
from bandit_envs.kernels import inline, kernel, zeros


@inline
def _heights(normal: Vector, offset: Matrix, height: Vector) -> None:
    dim, runs = offset.shape
    for run in range(runs):
        height[run] = 0.0
    for i in range(dim):
        weight = normal[i]
        if weight:
            for run in range(runs):
                height[run] = multiply_add(weight, offset[i, run], height[run])


@inline
def _gauge(
    walls: Matrix, quadric: Matrix, offset: Matrix, gauge: Vector, height: Vector, squares: Vector
) -> None:
    """Find the least s >= 1 at which ``centre + offset / s`` is in the domain."""
    for run in range(len(gauge)):
        gauge[run], squares[run] = 1.0, 0.0
    for wall in range(len(walls)):
        _heights(walls[wall], offset, height)
        for run in range(len(gauge)):
            gauge[run] = max(gauge[run], height[run])
    for row in range(len(quadric)):
        _heights(quadric[row], offset, height)
        for run in range(len(gauge)):
            squares[run] += height[run] * height[run]
    for run in range(len(gauge)):
        gauge[run] = max(gauge[run], math.sqrt(squares[run]))


@kernel
def propose_gaussian(
    width: float, level: bool, centre: Vector, walls: Matrix, quadric: Matrix, shape: Stack,
    z: Matrix, v: Matrix, gauge: Vector, bend: Vector, keys: Keys, t: int, y: Matrix, points: Stack,
    spare: Vector,
) -> None:  # fmt: skip
    """Play ``y + v``, pulled into the domain, where ``v = A z`` and A is ``shape``."""
    dim, runs = y.shape
    x = points[0]
    if t == 0:
        for i in range(dim):
            for j in range(dim):
                for run in range(runs):
                    identity = 1.0 if i == j else 0.0
                    shape[i, j, run] = width * (identity - 1 / dim if level else identity)
    normals(keys, t, level, z, spare)
    for i in range(dim):
        for run in range(runs):
            v[i, run] = 0.0
        for j in range(dim):
            for run in range(runs):
                v[i, run] = multiply_add(shape[i, j, run], z[j, run], v[i, run])
    if level:  # A is stretched again and again, and its rounding with it.
        level_off(v, spare)
    for i in range(dim):
        for run in range(runs):
            x[i, run] = y[i, run] - centre[i] + v[i, run]
    _gauge(walls, quadric, x, gauge, spare, bend)
    for i in range(dim):
        for run in range(runs):
            x[i, run] = centre[i] + x[i, run] / gauge[run]


@kernel
def natural_step(
    eta: float, bound: float, penalty: float, shape: Stack, z: Matrix, v: Matrix, gauge: Vector,
    bend: Vector, previous: Vector, step: Vector, t: int, loss: Vector, y: Matrix, spare: Vector,
) -> None:  # fmt: skip
    dim, runs = y.shape
    growth = spare
    squared_lengths(z, bend)
    for run in range(runs):
        extended = gauge[run] * loss[run] + penalty * (gauge[run] - 1)
        change = min(max((extended - previous[run]) / bound, -1.0), 1.0)
        previous[run] = extended
        step[run] = eta * change if t > 0 else 0.0
    for run in range(runs):
        growth[run] = exp(step[run] / 4)
        bend[run] = (exp(-step[run] / 4 * bend[run]) - 1) / bend[run]
    for i in range(dim):
        for run in range(runs):
            y[i, run] -= step[run] * v[i, run]
            v[i, run] *= bend[run]
        for j in range(dim):
            entry = shape[i, j]
            for run in range(runs):
                entry[run] = growth[run] * multiply_add(v[i, run], z[j, run], entry[run])


@dataclass(eq=False)
class Newton(ConvexAgent):
    """Learns the shape of its Gaussian exploration. A heuristic, with no proved bound.

    It samples ``y + A z``, pulls that into the domain towards the centre, and is charged for the
    pull. The change in that cost since the last round gives both a step for y, and a stretch of A
    along z: costly directions narrow. It borrows the Gaussian sampling and the extension of the
    cost from Fokkema, van der Hoeven, Lattimore and Mayo (2024), "Online Newton Method for Bandit
    Convex Optimisation", but is not their algorithm. It has no restarts, and their bound of
    d^3.5 sqrt(T), up to logarithms, does not apply.

    Args:
        eta: The step size; by default 8 / sqrt(d T), and at most 1/d.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), Newton(), seed=0).regret)
        34
    """

    eta: float | None = None

    def rule(self, game: ConvexDescription) -> Rule:
        domain = game.domain
        d = game.domain.free_dim
        limits = self._constraints(game)
        penalty = game.bound + self._stated(game, "lipschitz") * domain.outer_radius
        eta = self.eta or min(8 / math.sqrt(d * game.horizon), 1 / d)
        if eta * d > 4:
            raise ValueError(
                f"Newton's eta must be at most 4/d = {4 / d:g}, or A overflows; got {eta:g}"
            )
        width = domain.inner_radius / (2 * math.sqrt(d))
        values: dict[str, Any] = dict.fromkeys(["gauge", "bend", "previous", "step"], zeros())
        values |= {"shape": zeros(game.dim, game.dim), "z": zeros(game.dim), "v": zeros(game.dim)}
        values |= {name: np.array(x, np.float64, order="C") for name, x in limits._asdict().items()}
        values |= {"eta": eta, "bound": game.bound, "penalty": penalty, "width": width}
        return Rule(
            propose_gaussian, natural_step, level=domain.level, centre=domain.centre, **values
        )
