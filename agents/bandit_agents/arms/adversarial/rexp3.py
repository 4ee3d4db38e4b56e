"""Rexp3: EXP3 that starts afresh at fixed times, and so follows means that drift."""

import math
from dataclasses import dataclass

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import exponential_policy, place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix
from bandit_envs.checks import MAX_HORIZON, positive, whole
from bandit_envs.kernels import kernel, zeros


@kernel
def update(length: int, estimates: Matrix, t: int, seen: Seen) -> None:
    arms, runs = estimates.shape
    # The latest start, as of the next round.
    began = t + 1 - (t + 1) % length
    if began == t + 1:
        for i in range(arms):
            for run in range(runs):
                estimates[i, run] = 0.0
    for i in range(len(seen.run)):
        # A loss from before the latest start is forgotten, however late it arrives.
        if seen.round[i] >= began:
            # The estimates are of losses, so they hold minus G.
            estimates[place(seen, i)] -= (1 - seen.loss[i]) / seen.p[i]


@dataclass(eq=False)
class Rexp3(ArmsAgent):
    """EXP3 on gains, started afresh every ``length`` rounds.

    ``p = (1 - gamma) softmax(gamma G / K) + gamma / K``, and the arm played adds
    ``(1 - loss) / p`` to G. If the means move by at most V in all, dynamic pseudo-regret is of
    order (K ln K V)^(1/3) T^(2/3). Besbes, Gur and Zeevi (2014), "Stochastic Multi-Armed-Bandit
    Problem with Non-stationary Rewards".

    Args:
        variation: V, the sum over rounds of the greatest change in an arm's mean, as a share of
            the loss range.
        length: By default ceil((K ln K)^(1/3) (T / V)^(2/3)), and at most T.
        gamma: By default sqrt(K ln K / ((e - 1) length)), and at most 1.

    Example:
        >>> round(play(gym.make("SwitchingBandit-v0"), Rexp3(), seed=0).regret)
        97
    """

    variation: float = 1.0
    length: int | None = None
    gamma: float | None = None

    def _validate(self) -> None:
        positive("variation", self.variation)
        if self.length is not None:
            whole("length", self.length, 1, MAX_HORIZON)
        if self.gamma is not None:
            positive("gamma", self.gamma, 1)

    def rule(self, game: ArmsDescription) -> Rule:
        k_log_k = game.arms * math.log(game.arms)
        tuned = math.cbrt(k_log_k) * (game.horizon / self.variation) ** (2 / 3)
        length = self.length or math.ceil(min(tuned, game.horizon))
        gamma = self.gamma or min(1, math.sqrt(k_log_k / (math.e - 1) / length))
        return Rule(
            exponential_policy,
            update,
            eta=gamma / game.arms,
            gamma=gamma,
            length=length,
            anytime=False,
            estimates=zeros(game.arms),
        )
