"""The yardstick with full information."""

import math
from dataclasses import dataclass

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.centre import propose_y
from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import Matrix
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.kernels import kernel


@kernel
def gradient_step(eta: float, gradient: Matrix, y: Matrix) -> None:
    dim, runs = y.shape
    for i in range(dim):
        for run in range(runs):
            y[i, run] -= eta * gradient[i, run]


@dataclass(eq=False)
class OGD(ConvexAgent):
    """Online gradient descent. It sees the gradient, and so shows what bandit feedback costs.

    It plays y, and moves it to the projection of ``y - eta * gradient``. With the default, regret
    is at most R L sqrt(T) in every run, against any adversary. Zinkevich (2003), "Online convex
    programming and generalized infinitesimal gradient ascent".

    Args:
        eta: By default R / (L sqrt(T)).

    Example:
        >>> round(play(GradientFeedback(gym.make("BanditConvex-v0")), OGD(), seed=0).regret)
        3
    """

    eta: float | None = None

    @property
    def feedback(self) -> str:
        return "gradient"

    def rate(self, game: ConvexDescription) -> float:
        """Return the eta that it plays ``game`` with."""
        if self.eta:
            return self.eta
        # A constant cost has L = 0, and any step suits it.
        lipschitz = self._stated(game, "lipschitz") or 1.0
        return game.domain.outer_radius / (lipschitz * math.sqrt(game.horizon))

    def rule(self, game: ConvexDescription) -> Rule:
        return Rule(propose_y, gradient_step, recalled=[], eta=self.rate(game))
