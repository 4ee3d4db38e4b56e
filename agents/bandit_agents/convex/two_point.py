"""Descent on the difference between two points of the same cost."""

import math
from dataclasses import dataclass

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_agents.convex.spherical import Tuning, fit_inside, step_against
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.kernels import kernel


@kernel
def difference_step(step: float, u: Matrix, values: Matrix, y: Matrix, spare: Vector) -> None:
    difference = spare
    for run in range(len(difference)):
        difference[run] = values[0, run] - values[1, run]
    step_against(u, step, difference, y)


@dataclass(eq=False)
class TwoPoint(ConvexAgent):
    """Gradient descent from two points a round, for two-point feedback.

    It plays ``y + delta u`` and ``y - delta u``, and steps by eta times
    ``g = d (c+ - c-) u / (2 delta)``. Without noise, expected regret is of order L R sqrt(d T).
    Shamir (2017), "An optimal algorithm for bandit and zero-order convex optimization with
    two-point feedback".

    Args:
        alpha: By default delta / r.
        delta: By default r / sqrt(T). Noise widens it, to the order of T^(-1/4).
        eta: By default R / (L sqrt(d T)), and less with noise.

    Example:
        >>> round(play(TwoPointFeedback(gym.make("BanditConvex-v0")), TwoPoint(), seed=0).regret)
        4
    """

    alpha: float | None = None
    delta: float | None = None
    eta: float | None = None

    @property
    def feedback(self) -> str:
        return "two-point"

    def tuning(self, game: ConvexDescription) -> Tuning:
        """Return the alpha, delta and eta that it plays ``game`` with."""
        domain = game.domain
        root_horizon = math.sqrt(game.horizon)
        r = domain.inner_radius
        R = domain.outer_radius
        d = domain.free_dim
        # A constant cost has L = 0, and any tuning suits it.
        lipschitz = self._stated(game, "lipschitz") or game.bound / R
        # Noise adds scatter / delta to g, and the bias is L (2 + R / r) delta a round.
        scatter = d * game.noise / math.sqrt(2)
        balanced = math.sqrt(R * scatter / (root_horizon * lipschitz * (2 + R / r)))
        tuned = max(r / root_horizon, balanced)
        given = self.alpha, self.delta
        alpha, delta = fit_inside(type(self).__name__, game, given, (tuned / r, tuned))
        gradient_size = math.hypot(lipschitz * math.sqrt(d), scatter / delta)
        return Tuning(alpha, delta, self.eta or R / (gradient_size * root_horizon))

    def rule(self, game: ConvexDescription) -> Rule:
        tuning = self.tuning(game)
        step = tuning.eta * game.domain.free_dim / (2 * tuning.delta)
        return tuning.rule(game, difference_step, step, recalled=["u"])
