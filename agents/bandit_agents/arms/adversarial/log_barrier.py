"""Mirror descent with the log barrier."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import importance_weighted_update
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arms.trackers import find_least
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import positive
from bandit_envs.kernels import kernel, zeros

_MOST_STEPS = 50


@kernel
def policy(
    eta: float, estimates: Matrix, y: Vector, total: Vector, slope: Vector, t: int, p: Matrix,
    spare: Vector,
) -> None:  # fmt: skip
    """``p[i] = 1 / (eta (L[i] - min L) + y)``, with the y >= 1 that makes the sum 1.

    Newton's method runs on ``1 / sum(p)``, which is concave in y, from the last round's y.
    """
    arms, runs = p.shape
    least = spare
    tolerance = 1e-12 + arms * 2.0**-52
    find_least(estimates, least)
    if t == 0:
        for run in range(runs):
            y[run] = arms
    for _ in range(_MOST_STEPS):
        for run in range(runs):
            total[run] = slope[run] = 0.0
        for i in range(arms):
            for run in range(runs):
                weight = 1 / (eta * (estimates[i, run] - least[run]) + y[run])
                p[i, run] = weight
                total[run] += weight
                slope[run] += weight * weight
        unsolved = 0
        for run in range(runs):
            # A solved run stays as it is, so that the others in its batch cannot change it.
            is_off = abs(total[run] - 1) > tolerance
            step = total[run] * (total[run] - 1) / slope[run] if is_off else 0.0
            y[run] = max(y[run] + step, 1.0)
            unsolved += is_off
        if not unsolved:
            break


@dataclass(eq=False)
class LogBarrier(ArmsAgent):
    """Mirror descent that keeps every arm in play, and gains from small losses.

    From uniform play, ``1 / p'[i] = 1 / p[i] + eta (estimate[i] - x)``, where the arm played has
    the estimate ``loss / p`` and x makes the sum 1. Pseudo-regret is at most
    K ln T / eta + (eta / 2) E[sum of the squared losses paid] + 1, and so by default
    sqrt(2 K T ln T) + 1. Foster, Li, Lykouris, Sridharan and Tardos (2016), "Learning in Games:
    Robustness of Fast Convergence".

    Args:
        eta: The learning rate; by default sqrt(2 K ln T / T).

    Example:
        >>> round(play(gym.make("AdversarialBandit-v0"), LogBarrier(), seed=0).regret)
        76
    """

    eta: float | None = None

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta, 1e50)

    def rule(self, game: ArmsDescription) -> Rule:
        eta = self.eta or math.sqrt(2 * game.arms * math.log(max(game.horizon, 2)) / game.horizon)
        state: dict[str, Any] = dict.fromkeys(["y", "total", "slope"], zeros())
        state["estimates"] = zeros(game.arms)
        return Rule(policy, importance_weighted_update, eta=eta, **state)
