"""EXP3 on losses."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import (
    exponential_policy,
    importance_weighted_update,
    kept_state,
    kept_weights_policy,
    kept_weights_update,
    softmax,
)
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import flag, positive, real
from bandit_envs.kernels import kernel, zeros


def default_rate(game: ArmsDescription, anytime: bool) -> float:
    """``sqrt(2 ln K / (K T))``; or ``sqrt(ln K / K)``, which an anytime rule divides by sqrt(t)."""
    return math.sqrt(math.log(game.arms) / game.arms * (1 if anytime else 2 / game.horizon))


@dataclass(eq=False)
class Exp3(ArmsAgent):
    """Exponential weights on importance-weighted losses.

    ``p = (1 - gamma) softmax(-eta L) + gamma / K``, and the arm played adds ``loss / p`` to L.
    With the defaults, pseudo-regret is at most sqrt(2 K T ln K), or 2 sqrt(K T ln K) anytime.
    Bubeck and Cesa-Bianchi (2012), "Regret Analysis of Stochastic and Nonstochastic Multi-armed
    Bandit Problems", Theorem 3.1.

    Args:
        eta: The learning rate; by default sqrt(2 ln K / (K T)).
        gamma: The share of uniform exploration.
        anytime: Use the rate eta / sqrt(t), where eta is by default sqrt(ln K / K).

    Example:
        >>> round(play(gym.make("AdversarialBandit-v0"), Exp3(eta=0.02), seed=0).regret)
        83
    """

    eta: float | None = None
    gamma: float = 0.0
    anytime: bool = False

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)
        real("gamma", self.gamma, 0, 1)
        flag("anytime", self.anytime)

    def rule(self, game: ArmsDescription) -> Rule:
        eta = self.eta or default_rate(game, self.anytime)
        values: dict[str, Any] = {"eta": eta, "gamma": self.gamma, "anytime": self.anytime}
        if self.anytime:
            values["estimates"] = zeros(game.arms)
            return Rule(exponential_policy, importance_weighted_update, **values)
        values |= kept_state(game.arms)
        return Rule(kept_weights_policy, kept_weights_update, bias=0, **values)


@kernel
def decaying_policy(estimates: Matrix, t: int, p: Matrix, spare: Vector) -> None:
    arms = len(p)
    gamma = min(0.5, (arms / (t + 1)) ** (1 / 3))
    softmax(estimates, gamma / arms, gamma, p, spare)


@dataclass(eq=False)
class Exp3Decay(ArmsAgent):
    """EXP3 with slowly decaying exploration, which needs no horizon.

    ``gamma_t = min(1/2, (K / t)^(1/3))`` and ``eta_t = gamma_t / K``. With high probability,
    against adaptive adversaries too, regret is of order K^(1/3) T^(2/3): the exploration caps
    each estimate, and Bernstein's inequality does the rest. A variant of Auer, Cesa-Bianchi,
    Freund and Schapire (2002), "The Nonstochastic Multiarmed Bandit Problem".

    Example:
        >>> round(play(gym.make("AdversarialBandit-v0"), Exp3Decay(), seed=0).regret)
        106
    """

    def rule(self, game: ArmsDescription) -> Rule:
        return Rule(decaying_policy, importance_weighted_update, estimates=zeros(game.arms))
