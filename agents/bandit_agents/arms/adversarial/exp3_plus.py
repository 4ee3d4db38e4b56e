"""EXP3++: EXP3 that explores each arm according to its estimated gap."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.stochastic.means import means_state, opening_turn, record
from bandit_agents.arms.weights import place, softmax
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import positive
from bandit_envs.kernels import kernel, zeros


@kernel
def policy(
    beta: float, means: Matrix, widths: Matrix, exploration: Matrix, estimates: Matrix, t: int,
    p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = p.shape
    if t < arms:
        opening_turn(t, spare, p)
        return
    log_t = math.log(t + 1)
    eta = math.sqrt(math.log(arms) / (arms * (t + 1.0))) / 2
    scale = math.sqrt((math.log(arms) + 3 * log_t) / 2)
    most = min(0.5 / arms, eta)
    wanted = beta * log_t / (t + 1)
    least_upper = spare
    for run in range(runs):
        least_upper[run] = 1.0
    for i in range(arms):
        for run in range(runs):
            upper = means[i, run] + scale * widths[i, run] if widths[i, run] else 1.0
            least_upper[run] = min(least_upper[run], upper)
    for i in range(arms):
        for run in range(runs):
            gap = max(means[i, run] - scale * widths[i, run] - least_upper[run], 0.0)
            exploration[i, run] = min(most, wanted / (gap * gap))
    softmax(estimates, eta, 0.0, p, spare)
    left = spare
    for run in range(runs):
        left[run] = 1.0
    for i in range(arms):
        for run in range(runs):
            left[run] -= exploration[i, run]
    for i in range(arms):
        for run in range(runs):
            p[i, run] = left[run] * p[i, run] + exploration[i, run]


@kernel
def update(
    noise_shares: Vector, pulls: Matrix, totals: Matrix, means: Matrix, widths: Matrix,
    estimates: Matrix, seen: Seen,
) -> None:  # fmt: skip
    record(noise_shares, pulls, totals, means, widths, seen)
    for i in range(len(seen.run)):
        # A round in which the other arms had no chance gives no unbiased estimate.
        if seen.round[i] >= len(pulls):
            estimates[place(seen, i)] += seen.loss[i] / seen.p[i]


@dataclass(eq=False)
class Exp3Plus(ArmsAgent):
    """EXP3++: safe against an adversary, with regret of order ln^2 T on iid losses.

    It plays each arm once, then ``p = (1 - sum(eps)) softmax(-eta_t L) + eps``, with
    ``eta_t = sqrt(ln K / (K t)) / 2`` and ``eps = min(1 / (2 K), eta_t, beta ln t / (t g^2))``.
    An arm's gap g is its lower confidence bound less the least upper one, each at the radius
    sqrt(ln(K t^3) / (2 pulls)). It needs no horizon, and pseudo-regret is at most
    4 sqrt(K T ln K). Seldin and Lugosi (2017), "An Improved Parametrization and Analysis of the
    EXP3++ Algorithm for Stochastic and Adversarial Bandits".

    Args:
        beta: Scales the exploration of arms that are known to be worse. At the paper's 256, that
            term is the least only after 10^8 rounds.

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), Exp3Plus(), seed=0).regret)
        201
    """

    beta: float = 256.0

    def _validate(self) -> None:
        positive("beta", self.beta, 1e100)

    def rule(self, game: ArmsDescription) -> Rule:
        state: dict[str, Any] = means_state(game) | {"exploration": zeros(game.arms)}
        state["noise_shares"] = np.ones(game.arms)  # Its widths rest on the range alone.
        return Rule(policy, update, beta=self.beta, estimates=zeros(game.arms), **state)
