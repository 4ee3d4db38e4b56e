"""What the agents that explore on a sphere have in common."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.draws import directions
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import Kernel, inline, kernel, zeros


@kernel
def propose_on_sphere(
    delta: float, level: bool, u: Matrix, keys: Keys, t: int, y: Matrix, points: Stack,
    spare: Vector,
) -> None:  # fmt: skip
    """Play ``y + delta u``, and as a second point ``y - delta u``."""
    queries, dim, runs = points.shape
    directions(keys, t, level, u, spare)
    for i in range(dim):
        for run in range(runs):
            u[i, run] = unit = u[i, run] * spare[run]
            points[0, i, run] = multiply_add(delta, unit, y[i, run])
    if queries == 2:
        for i in range(dim):
            for run in range(runs):
                points[1, i, run] = multiply_add(-delta, u[i, run], y[i, run])


@inline
def step_against(u: Matrix, rate: float, lengths: Vector, y: Matrix) -> None:
    """Move each run's y by ``-rate * length * u``."""
    dim, runs = y.shape
    for i in range(dim):
        for run in range(runs):
            y[i, run] = multiply_add(-rate * lengths[run], u[i, run], y[i, run])


@dataclass(frozen=True)
class Tuning:
    """The values that an agent plays a game with.

    Attributes:
        alpha: y stays in the domain shrunk by ``1 - alpha``.
        delta: The radius of exploration.
        eta: The step size, in the sense that the agent's docstring gives.
    """

    alpha: float
    delta: float
    eta: float

    def rule(self, game: ConvexDescription, update: Kernel, step: float, **more: Any) -> Rule:
        values = {"delta": self.delta, "level": game.domain.level, "u": zeros(game.dim), **more}
        return Rule(propose_on_sphere, update, scale=1 - self.alpha, step=step, **values)


def fit_inside(
    name: str,
    game: ConvexDescription,
    given: tuple[float | None, float | None],
    tuned: tuple[float, float],
) -> tuple[float, float]:
    """Return ``(alpha, delta)`` with ``delta / r <= alpha < 1``, so that every point is feasible.

    One that the user left out is the tuned value, moved as far as the other demands.
    """
    alpha, delta = given
    r = game.domain.inner_radius
    if tuned[0] >= 1:
        if alpha is None and delta is None:
            warnings.warn(
                f"{name}'s tuning needs a longer horizon than {game.horizon} on this game, so it "
                "plays with alpha = 1/2 and delta at most r/2",
                stacklevel=2,
            )
        tuned = 0.5, min(tuned[1], r / 2)
    # Where the tuning has alpha = delta / r, either follows the other.
    tied = math.isclose(tuned[0] * r, tuned[1])
    if delta is None:
        alpha = alpha or tuned[0]
        return alpha, alpha * r if tied else min(tuned[1], alpha * r)
    if delta >= r:
        raise ValueError(f"delta must be below the domain's inner radius r = {r:g}, got {delta:g}")
    alpha = alpha or (delta / r if tied else max(tuned[0], delta / r))
    if delta / r > alpha * (1 + 1e-12):
        raise ValueError(
            f"{name} needs delta / r <= alpha, or its points would leave the domain; "
            f"got delta / r = {delta / r:g} and alpha = {alpha:g}"
        )
    return alpha, delta


def bias_rate(game: ConvexDescription, lipschitz: float) -> float:
    """G: what smoothing and shrinking cost in a round, for each unit of delta."""
    return 3 * (lipschitz + game.bound / game.domain.inner_radius)


def lipschitz_radii(game: ConvexDescription, lipschitz: float) -> tuple[float, float]:
    """Return ``(delta / r, delta)``, with ``delta = T^(-1/4) sqrt(R d M / G)``."""
    domain = game.domain
    spread = domain.outer_radius * domain.free_dim * game.bound
    delta = game.horizon**-0.25 * math.sqrt(spread / bias_rate(game, lipschitz))
    return delta / domain.inner_radius, delta
