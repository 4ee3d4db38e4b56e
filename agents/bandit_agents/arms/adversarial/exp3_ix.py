"""Exp3-IX: EXP3 with implicit exploration."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.adversarial.exp3 import default_rate
from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import (
    exponential_policy,
    kept_state,
    kept_weights_policy,
    kept_weights_update,
    loss_estimate,
    place,
)
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix
from bandit_envs.checks import flag, positive, real
from bandit_envs.kernels import kernel, zeros


@kernel
def anytime_update(bias: float, estimates: Matrix, seen: Seen) -> None:
    for i in range(len(seen.run)):
        implicit = bias / math.sqrt(seen.round[i] + 1)
        estimates[place(seen, i)] += loss_estimate(seen, i, implicit)


@dataclass(eq=False)
class Exp3IX(ArmsAgent):
    """EXP3 whose loss estimates are biased low, which bounds their variance.

    ``p = softmax(-eta L)``, and the arm played adds ``loss / (p + gamma)`` to L. With high
    probability, against adaptive adversaries too, regret is of order sqrt(K T ln K). Neu (2015),
    "Explore no more: Improved high-probability regret bounds for non-stochastic bandits".

    Args:
        eta: The learning rate; by default sqrt(2 ln K / (K T)).
        gamma: The implicit exploration; by default eta / 2.
        anytime: Divide both by sqrt(t), with eta by default sqrt(ln K / K).

    Example:
        >>> round(play(gym.make("AdaptiveEXP3Adversary-v0"), Exp3IX(), seed=0).regret)
        22
    """

    eta: float | None = None
    gamma: float | None = None
    anytime: bool = False

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)
        if self.gamma is not None:
            real("gamma", self.gamma, 0)
        flag("anytime", self.anytime)

    def rule(self, game: ArmsDescription) -> Rule:
        eta = self.eta or default_rate(game, self.anytime)
        gamma = eta / 2 if self.gamma is None else self.gamma
        # Its gamma biases the estimates. Nothing is mixed into p.
        values: dict[str, Any] = {"eta": eta, "bias": gamma, "gamma": 0, "anytime": self.anytime}
        if self.anytime:
            return Rule(exponential_policy, anytime_update, estimates=zeros(game.arms), **values)
        return Rule(kept_weights_policy, kept_weights_update, **values, **kept_state(game.arms))
