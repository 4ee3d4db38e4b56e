"""The reduction from external regret to swap regret."""

import math
from dataclasses import dataclass

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import (
    add_up,
    normalize,
    place,
    softmax,
)
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.checks import positive, whole
from bandit_envs.kernels import inline, kernel, zeros

MAX_ARMS = 500
# Mixed into each row, so that underflow cannot cut the chain and leave two fixed points.
_LEAST_SHARE = 1e-100


@inline
def _stationary(chain: Stack, spare: Vector, p: Matrix) -> None:
    """Solve ``p = p Q``, where ``Q[i, j]`` is ``chain[i, j]``, which is used up.

    The elimination of Grassmann, Taksar and Heyman (1985) never subtracts, so even the smallest
    probabilities keep their precision.
    """
    arms, runs = p.shape
    for last in range(arms - 1, 0, -1):
        leaving = chain[last][:last]
        add_up(leaving, spare)
        for i in range(last):
            row = chain[i]
            entering = row[last]
            for run in range(runs):
                entering[run] /= spare[run]
            if runs == 1:  # With no runs to fill a SIMD register, the arms do.
                for j in range(last):
                    row[j, 0] += entering[0] * leaving[j, 0]
                continue
            for j in range(last):
                for run in range(runs):
                    row[j, run] += entering[run] * leaving[j, run]
    for j in range(arms):
        for run in range(runs):
            p[j, run] = 1.0 if j == 0 else 0.0
        for i in range(j):
            for run in range(runs):
                p[j, run] += p[i, run] * chain[i, j, run]
    normalize(p, 0.0, spare)


@kernel
def policy(eta: float, estimates: Stack, chain: Stack, p: Matrix, spare: Vector) -> None:
    for i in range(len(p)):
        softmax(estimates[i], eta, _LEAST_SHARE, chain[i], spare)
    _stationary(chain, spare, p)


@kernel
def update(estimates: Stack, seen_policy: Matrix, seen: Seen, record_spare: Vector) -> None:
    estimate = record_spare
    for k in range(len(seen.run)):
        estimate[k] = seen.loss[k] / seen.p[k]
    for i in range(len(estimates)):
        for k in range(len(seen.run)):
            arm, run = place(seen, k)
            estimates[i, arm, run] += seen_policy[i, k] * estimate[k]


@dataclass(eq=False)
class Swap(ArmsAgent):
    """Competes with every rule "whenever I played i, I should have played j".

    K copies of exponential weights form the rows of Q, and it plays the p with ``p = p Q``. Copy
    i adds ``p[i] loss / p[arm]`` to its estimate of the arm played. Mean regret to any fixed swap
    is at most K sqrt(2 T ln K). The fixed point takes K^3 / 3 steps a round, so it plays at most
    500 arms. Blum and Mansour (2007), "From External to Internal Regret".

    Args:
        eta: Each copy's learning rate; by default sqrt(2 ln K / T).

    Example:
        >>> round(play(gym.make("AdaptiveGreedyAdversary-v0"), Swap(), seed=0).regret)
        17
    """

    eta: float | None = None

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)

    def rule(self, game: ArmsDescription) -> Rule:
        arms = whole("arms, for the swap agent,", game.arms, 2, MAX_ARMS)
        eta = self.eta or math.sqrt(2 * math.log(arms) / game.horizon)
        return Rule(policy, update, eta=eta, estimates=zeros(arms, arms), chain=zeros(arms, arms))
