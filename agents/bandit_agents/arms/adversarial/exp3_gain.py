"""EXP3 on gains, as first published."""

import math
from dataclasses import dataclass

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import kept_state, kept_weights_policy, reweigh
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import one_of, positive
from bandit_envs.kernels import inline, kernel


@inline
def gain_estimate(seen: Seen, i: int) -> float:
    """Record i's ``gain / p``, as a negative loss."""
    return -(1 - seen.loss[i]) / seen.p[i]


@kernel
def gain_update(
    eta: float, estimates: Matrix, weights: Matrix, base: Vector, seen: Seen, record_spare: Vector
) -> None:
    for i in range(len(seen.run)):
        record_spare[i] = gain_estimate(seen, i)
    reweigh(eta, estimates, weights, base, seen, record_spare)


@dataclass(eq=False)
class Exp3Gain(ArmsAgent):
    """Exponential weights on importance-weighted gains; the threshold adversary's target.

    ``p = (1 - gamma) softmax(eta G) + gamma / K``, and the arm played adds ``(1 - loss) / p`` to
    G. With Auer's tuning, pseudo-regret is at most 2.63 sqrt(K T ln K). Realized regret against
    an adaptive adversary can grow like T^(3/4). Auer, Cesa-Bianchi, Freund and Schapire (2002),
    "The Nonstochastic Multiarmed Bandit Problem", Corollary 3.2.

    Args:
        tuning: ``"target"`` sets eta = gamma = 1 / sqrt(T). ``"auer"`` sets
            gamma = sqrt(K ln K / ((e - 1) T)) and eta = gamma / K.

    Example:
        >>> round(play(gym.make("AdversarialBandit-v0"), Exp3Gain(tuning="auer"), seed=0).regret)
        123
    """

    eta: float | None = None
    gamma: float | None = None
    tuning: str = "target"

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)
        if self.gamma is not None:
            positive("gamma", self.gamma, 1)
        one_of("tuning", self.tuning, ["target", "auer"])

    def rule(self, game: ArmsDescription) -> Rule:
        arms, horizon = game.arms, game.horizon
        if self.tuning == "auer":
            gamma = self.gamma or min(1, math.sqrt(arms * math.log(arms) / (math.e - 1) / horizon))
            eta = self.eta or gamma / arms
        else:
            gamma = self.gamma or horizon**-0.5
            eta = self.eta or horizon**-0.5
        return Rule(kept_weights_policy, gain_update, eta=eta, gamma=gamma, **kept_state(arms))
