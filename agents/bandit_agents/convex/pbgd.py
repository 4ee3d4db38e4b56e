"""Bandit gradient descent at many step sizes at once, for costs whose minimum moves."""

import math
from dataclasses import dataclass

import numpy as np

from bandit_agents.convex.agent import ConvexAgent, ConvexPlayer
from bandit_agents.convex.rule import Rule
from bandit_agents.convex.spherical import Tuning, fit_inside, step_against
from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.convex.round import ConvexDescription, ConvexRound
from bandit_envs.core.layers import bind_named
from bandit_envs.core.round import Round
from bandit_envs.elementary import exp
from bandit_envs.kernels import Steps, kernel, zeros


@kernel
def charge_and_step(
    step: float, charge: float, centre: Vector, u: Matrix, learners: Stack, charges: Matrix,
    t: int, loss: Vector,
) -> None:  # fmt: skip
    """Charge each learner the estimated gradient's product with its point, and then move it."""
    count, dim, runs = learners.shape
    rate = charge / math.sqrt(t + 1)
    for learner in range(count):
        point = learners[learner]
        for i in range(dim):
            for run in range(runs):
                charges[learner, run] += rate * loss[run] * u[i, run] * (point[i, run] - centre[i])
        step_against(u, step * 2.0**learner, loss, point)


@kernel
def mix_learners(
    learners: Stack, charges: Matrix, least: Vector, total: Vector, y: Matrix, spare: Vector
) -> None:
    """Make y the learners' mean, with weights in proportion to ``exp(-charge)``."""
    count, dim, runs = learners.shape
    weight = spare
    least[:] = np.inf
    for learner in range(count):
        for run in range(runs):
            least[run] = min(least[run], charges[learner, run])
    total[:] = 0.0
    y[:] = 0.0
    for learner in range(count):
        for run in range(runs):
            # The least charge cancels in the ratio, and keeps the largest weight at 1.
            weight[run] = exp(least[run] - charges[learner, run])
            total[run] += weight[run]
        for i in range(dim):
            for run in range(runs):
                y[i, run] += weight[run] * learners[learner, i, run]
    for i in range(dim):
        for run in range(runs):
            y[i, run] /= total[run]


class PBGDPlayer(ConvexPlayer):
    def __init__(self, rule: Rule, round: ConvexRound) -> None:
        super().__init__(rule, round)
        self.state["learners"][:] = round.game.domain.centre[:, None]
        ranks = np.arange(1, len(self.state["learners"]) + 1)
        self.state["charges"][:] = np.log(ranks * (ranks + 1))[:, None]

    def learning(self) -> Steps:
        shown = self.round.feedback("bandit", False).shown()
        steps = bind_named(charge_and_step, self.state, shown)
        for learner in self.state["learners"]:
            steps += self.round.game.domain.projecting(learner, self.rule.scale or 1.0)
        return steps + bind_named(mix_learners, self.state, shown)


@dataclass(eq=False)
class PBGD(ConvexAgent):
    """Parameter-free bandit gradient descent, the standard baseline for dynamic regret.

    Learner i = 1, 2, ... descends with the step size ``2^(i-1) eta``, up to the first above
    ``eta sqrt(1 + 2T/7)``, in the domain shrunk by ``1 - delta / r``. The agent plays ``delta u``
    from their weighted mean, and all share the estimate ``g = (d / delta) cost u``. Weights start
    in proportion to ``1 / (i (i + 1))``, and round t multiplies that of the learner at y_i by
    ``exp(-delta <g, y_i> / (R d M sqrt(t)))``.

    Zhao, Wang, Zhang and Zhou (2021), "Bandit convex optimization in non-stationary environments",
    with the tuning of the PyNOL library. PyNOL gives its dynamic regret the order
    T^(3/4) sqrt(1 + P), where P is the path length. We have not checked that the paper's proof
    covers this tuning, so `regret_bound` gives no number.

    Args:
        delta: By default R sqrt(d) / T^(1/4), and at most r / 2.
        eta: The least step size; by default sqrt(7) R^2 / (sqrt(d) M T^(3/4)).

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), PBGD(), seed=0).regret)
        32
    """

    delta: float | None = None
    eta: float | None = None

    def tuning(self, game: ConvexDescription) -> Tuning:
        """Return the alpha, delta and least step size that it plays ``game`` with."""
        domain = game.domain
        r, outer, root = domain.inner_radius, domain.outer_radius, math.sqrt(domain.free_dim)
        tuned = min(r / 2, outer * root / game.horizon**0.25)
        alpha, delta = fit_inside(type(self).__name__, game, (None, self.delta), (tuned / r, tuned))
        eta = math.sqrt(7) * outer**2 / (root * game.bound * game.horizon**0.75)
        return Tuning(alpha, delta, self.eta or eta)

    def rule(self, game: ConvexDescription) -> Rule:
        tuning = self.tuning(game)
        domain = game.domain
        count = math.floor(math.log2(1 + 2 * game.horizon / 7) / 2) + 2
        return tuning.rule(
            game,
            charge_and_step,
            tuning.eta * domain.free_dim / tuning.delta,
            charge=1 / (domain.outer_radius * game.bound),
            centre=domain.centre,
            learners=zeros(count, game.dim),
            charges=zeros(count),
            least=zeros(),
            total=zeros(),
        )

    def start(self, round: Round) -> ConvexPlayer:
        checked = super().start(round)
        return PBGDPlayer(checked.rule, checked.round)
