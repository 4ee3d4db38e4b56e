"""Centred Exp3: exponential weights with a small proved bound on realized regret."""

import math
from dataclasses import dataclass

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import add_up, mix, place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import positive
from bandit_envs.elementary import exp
from bandit_envs.kernels import kernel, zeros

MAX_ETA = 20
"""Past this, the denominator of the played arm's weight loses its digits."""


@kernel
def policy(weights: Matrix, t: int, p: Matrix, spare: Vector) -> None:
    arms, runs = p.shape
    if t == 0:
        for i in range(arms):
            for run in range(runs):
                weights[i, run] = 1.0
    add_up(weights, spare)
    mix(weights, spare, 0.0, p)


@kernel
def update(
    eta: float, scale: float, share: float, weights: Matrix, p: Matrix, seen: Seen, spare: Vector
) -> None:
    arms, runs = p.shape
    played_weight = spare
    for run in range(runs):
        q = seen.p[run]
        price = scale * exp(eta * (seen.loss[run] - 0.5))
        played_weight[run] = q * q * (q + share) / (price * (q + share) - q * (1 - q))
    for i in range(arms):
        for run in range(runs):
            weights[i, run] = p[i, run] + share
    for run in range(runs):
        weights[place(seen, run)] = played_weight[run]


@dataclass(eq=False)
class Exp3Centred(ArmsAgent):
    """Exponential weights whose estimate is centred on 1/2, with a small bonus for every arm.

    p starts uniform, and is the whole state. Let ``s = sinh(eta / 2)^2 / 2``, and give the loss
    seen the price ``z = exp(eta (loss - 1/2)) / cosh(eta / 2)``. The arm played, of probability q,
    gets the weight ``q^2 / (z - q (1 - q) / (q + s))``, and each other arm its probability plus s.
    The next p is in proportion to the weights.

    Against any adaptive adversary, mean realized regret is at most
    ``B = (2 ln K + T ln(1 + 2 s (K - 1) (1 + tanh(eta / 2)))) / eta``, which by default is about
    sqrt(2 (K - 1) T ln K) + ln K. A run passes ``B + 2 ln(1 / delta) / eta`` with probability at
    most delta. The proof is in the manual, at docs/worst-case.md. The rule has no form for delays.

    Args:
        eta: The learning rate, at most 20; by default sqrt(8 ln K / ((K - 1) T)).

    Example:
        >>> round(play(gym.make("AdaptiveEXP3Adversary-v0"), Exp3Centred(), seed=0).regret)
        22
    """

    eta: float | None = None

    takes_delays = False

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta, MAX_ETA)

    def rule(self, game: ArmsDescription) -> Rule:
        eta = self.eta or math.sqrt(8 * math.log(game.arms) / ((game.arms - 1) * game.horizon))
        scale = 1 / math.cosh(eta / 2)
        share = math.sinh(eta / 2) ** 2 / 2
        return Rule(policy, update, eta=eta, scale=scale, share=share, weights=zeros(game.arms))
