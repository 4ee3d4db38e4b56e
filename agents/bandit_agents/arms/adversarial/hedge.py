"""Hedge: exponential weights with every arm's loss in view."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import exponential_policy
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix
from bandit_envs.checks import flag, positive
from bandit_envs.kernels import kernel, zeros


@kernel
def add_losses(estimates: Matrix, seen: Seen) -> None:
    """Full feedback has a record for each arm and run, in that order, so this runs in SIMD."""
    totals = estimates.flat
    for i in range(len(seen.loss)):
        totals[i] += seen.loss[i]


@dataclass(eq=False)
class Hedge(ArmsAgent):
    """Exponential weights on the true losses. It needs full information.

    ``p = softmax(-eta L)``, where L holds every arm's total loss. With the defaults, expected
    regret is at most sqrt(T ln K / 2), or sqrt(T ln K) anytime, on every run and against any
    adversary. Freund and Schapire (1997), "A Decision-Theoretic Generalization of On-Line
    Learning and an Application to Boosting".

    Args:
        eta: The learning rate; by default sqrt(8 ln K / T).
        anytime: Use the rate eta / sqrt(t), where eta is by default 2 sqrt(ln K).

    Example:
        >>> round(play(FullInformation(gym.make("AdversarialBandit-v0")), Hedge(), seed=0).regret)
        13
    """

    eta: float | None = None
    anytime: bool = False

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)
        flag("anytime", self.anytime)

    @property
    def feedback(self) -> str:
        return "full"

    def rule(self, game: ArmsDescription) -> Rule:
        eta = self.eta or math.sqrt(math.log(game.arms) * (4 if self.anytime else 8 / game.horizon))
        values: dict[str, Any] = {"eta": eta, "gamma": 0, "anytime": self.anytime}
        values["estimates"] = zeros(game.arms)
        return Rule(exponential_policy, add_losses, **values)
