"""Bandit gradient descent, in three tunings."""

import math
from dataclasses import dataclass

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_agents.convex.spherical import (
    Tuning,
    bias_rate,
    fit_inside,
    lipschitz_radii,
    step_against,
)
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.kernels import kernel


@kernel
def constant_step(step: float, u: Matrix, loss: Vector, y: Matrix) -> None:
    step_against(u, step, loss, y)


@kernel
def shrinking_step(step: float, u: Matrix, t: int, loss: Vector, y: Matrix) -> None:
    step_against(u, step / (t + 1), loss, y)


@dataclass(eq=False)
class BGD(ConvexAgent):
    """Bandit gradient descent, for any bounded convex costs.

    It plays ``x = y + delta u``, for u uniform on the sphere, and moves y to the projection of
    ``y - eta c(x) u`` onto the domain shrunk by ``1 - alpha``. With the defaults, expected regret
    is at most 3 M T^(5/6) (12 d R / r)^(1/3). Flaxman, Kalai and McMahan (2005), "Online convex
    optimization in the bandit setting: gradient descent without a gradient".

    Args:
        alpha: By default (3 R d / (2 r sqrt(T)))^(1/3). It must be at least delta / r.
        delta: By default (r R^2 d^2 / (12 T))^(1/3).
        eta: By default R / (M sqrt(T)).

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), BGD(), seed=0).regret)
        60
    """

    alpha: float | None = None
    delta: float | None = None
    eta: float | None = None

    def tuning(self, game: ConvexDescription) -> Tuning:
        """Return the alpha, delta and eta that it plays ``game`` with."""
        given = self.alpha, self.delta
        alpha, delta = fit_inside(type(self).__name__, game, given, self._radii(game))
        return Tuning(alpha, delta, self.eta or self._rate(game, delta))

    def _radii(self, game: ConvexDescription) -> tuple[float, float]:
        r = game.domain.inner_radius
        spread = game.domain.outer_radius * game.domain.free_dim
        alpha = (3 * spread / (2 * r * math.sqrt(game.horizon))) ** (1 / 3)
        return alpha, (r * spread**2 / (12 * game.horizon)) ** (1 / 3)

    def _rate(self, game: ConvexDescription, delta: float) -> float:
        return game.domain.outer_radius / (game.bound * math.sqrt(game.horizon))

    def rule(self, game: ConvexDescription) -> Rule:
        tuning = self.tuning(game)
        return tuning.rule(game, constant_step, tuning.eta, recalled=["u"])


@dataclass(eq=False)
class BGDLipschitz(BGD):
    """Bandit gradient descent, tuned for Lipschitz costs.

    With ``G = 3 (L + M / r)``, it takes ``delta = T^(-1/4) sqrt(R d M / G)`` and
    ``alpha = delta / r``. Expected regret is at most 2 T^(3/4) sqrt(R d M G). From the same paper.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), BGDLipschitz(), seed=0).regret)
        49
    """

    def _radii(self, game: ConvexDescription) -> tuple[float, float]:
        return lipschitz_radii(game, self._stated(game, "lipschitz"))


@dataclass(eq=False)
class BGDStrong(BGD):
    """Bandit gradient descent with shrinking steps, for strongly convex costs.

    Round t steps by ``(eta / t) c(x) u``. The default ``eta = d / (mu delta)`` makes that 1/(mu t)
    times the gradient estimate. With ``delta = (d^2 M^2 (1 + ln T) / (mu G T))^(1/3)`` and
    ``alpha = delta / r``, expected regret is at most 1.5 G delta T, of order T^(2/3). Agarwal,
    Dekel and Xiao (2010), "Optimal algorithms for online convex optimization with multi-point
    bandit feedback".

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), BGDStrong(), seed=0).regret)
        15
    """

    def _radii(self, game: ConvexDescription) -> tuple[float, float]:
        mu = self._stated(game, "convexity")
        horizon = game.horizon
        variance = (game.domain.free_dim * game.bound) ** 2 * (1 + math.log(horizon))
        rate = bias_rate(game, self._stated(game, "lipschitz"))
        delta = (variance / (mu * rate * horizon)) ** (1 / 3)
        return delta / game.domain.inner_radius, delta

    def _rate(self, game: ConvexDescription, delta: float) -> float:
        return game.domain.free_dim / (game.convexity * delta)

    def rule(self, game: ConvexDescription) -> Rule:
        tuning = self.tuning(game)
        return tuning.rule(game, shrinking_step, tuning.eta, recalled=["u"])
