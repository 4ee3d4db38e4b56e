"""One-point descent on the change in cost from one round to the next."""

import math
from dataclasses import dataclass

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_agents.convex.spherical import Tuning, fit_inside, lipschitz_radii, step_against
from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.checks import flag
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.draws import sphere
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import kernel, zeros

CALM = 0.1
"""An adaptive radius narrows once the cost changes by less than this share of M a round."""


@kernel
def propose_narrowing(
    delta: float, level: bool, bound: float, u: Matrix, changes: Vector, narrowing: Vector,
    keys: Keys, t: int, y: Matrix, points: Stack, spare: Vector,
) -> None:  # fmt: skip
    """The radius is ``delta (1 - narrowing)``. ``changes`` sums the squared changes in cost."""
    dim, runs = y.shape
    sphere(keys, t, level, u, spare)
    for run in range(runs):
        typical = math.sqrt((1 + changes[run] / bound**2) / (t + 1))
        narrowing[run] = 1 - min(1.0, math.sqrt(typical / CALM))
    for i in range(dim):
        for run in range(runs):
            points[0, i, run] = multiply_add(delta * (1 - narrowing[run]), u[i, run], y[i, run])


@kernel
def residual_step(
    step: float, u: Matrix, previous: Vector, changes: Vector, narrowing: Vector, squares: Vector,
    loss: Vector, y: Matrix, spare: Vector,
) -> None:  # fmt: skip
    lengths = spare
    for run in range(len(loss)):
        lengths[run] = loss[run] - previous[run]
        previous[run] = loss[run]
    for run in range(len(loss)):
        changes[run] += lengths[run] * lengths[run]
        lengths[run] /= 1 - narrowing[run]
    for run in range(len(loss)):
        # The factor d / delta of each estimate cancels in the normalized step.
        squares[run] += lengths[run] * lengths[run]
        lengths[run] = lengths[run] / math.sqrt(squares[run]) if squares[run] > 0 else 0.0
    step_against(u, step, lengths, y)


@dataclass(eq=False)
class Residual(ConvexAgent):
    """One-point descent with the last cost as a baseline. Without noise, try adaptive=true.

    ``g_t = (d / delta) (c_t(x_t) - c_(t-1)(x_(t-1))) u_t`` has the mean of BGD's estimate, and far
    less variance where costs change slowly. The step is ``eta g_t / sqrt(sum of |g_s|^2)``. With
    the defaults, expected regret is at most 6 R d M sqrt(T) / delta + G delta T, of order T^(3/4).
    The estimator is from Zhang, Zhou, Ji and Zavlanos (2022), "A new one-point residual-feedback
    oracle for black-box learning and control".

    Args:
        alpha: By default delta / r.
        delta: By default as in `BGDLipschitz`. A cost that states no L is tuned for L = M / r.
        eta: By default R.
        adaptive: Narrow the radius to ``delta * min(1, sqrt(10 s / M))``, where s is the root mean
            square change in cost so far. It explores more cheaply where costs are steady, and the
            first term of the bound grows by a factor of 1.08.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), Residual(), seed=0).regret)
        15
    """

    alpha: float | None = None
    delta: float | None = None
    eta: float | None = None
    adaptive: bool = False

    def _validate(self) -> None:
        super()._validate()
        flag("adaptive", self.adaptive)

    def tuning(self, game: ConvexDescription) -> Tuning:
        """Return the alpha, delta and eta that it plays ``game`` with."""
        typical = game.bound / game.domain.inner_radius
        radii = lipschitz_radii(game, typical if game.lipschitz is None else game.lipschitz)
        alpha, delta = fit_inside(type(self).__name__, game, (self.alpha, self.delta), radii)
        return Tuning(alpha, delta, self.eta or game.domain.outer_radius)

    def rule(self, game: ConvexDescription) -> Rule:
        tuning = self.tuning(game)
        state = dict.fromkeys(["previous", "changes", "narrowing", "squares"], zeros())
        rule = tuning.rule(game, residual_step, tuning.eta, bound=game.bound, **state)
        rule.recalled = ["u", "narrowing"]
        if self.adaptive:
            rule.propose = propose_narrowing
        return rule
