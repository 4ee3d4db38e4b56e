"""Deterministic agents for iid losses."""

import math
from dataclasses import dataclass

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.stochastic.means import means_state, means_update, play_least, scaled_sigma
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import positive
from bandit_envs.kernels import kernel, zeros


@kernel
def policy(
    alpha: float, unit: float, pulls: Matrix, means: Matrix, widths: Matrix, chosen: Vector,
    t: int, p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = p.shape
    scale = unit * math.sqrt(alpha * math.log(t + 1))
    for i in range(arms):
        for run in range(runs):
            p[i, run] = means[i, run] - scale * widths[i, run]
    play_least(p, pulls, chosen, t, p, spare)


def _rule(game: ArmsDescription, alpha: float, unit: float) -> Rule:
    state = means_state(game)
    return Rule(policy, means_update, alpha=alpha, unit=unit, chosen=zeros(), **state)


@dataclass(eq=False)
class UCB1(ArmsAgent):
    """Optimism on iid losses. It is deterministic, so an adversary can force linear regret.

    It plays each arm once, then the first arm with the least ``mean - s sqrt(alpha ln t / pulls)``,
    where s is the width of the loss range or, with Gaussian noise, sigma. On bounded iid losses,
    pseudo-regret is at most the sum over worse arms of 8 ln T / gap + (1 + pi^2 / 3) gap. Auer,
    Cesa-Bianchi and Fischer (2002), "Finite-time Analysis of the Multiarmed Bandit Problem",
    Theorem 1.

    Args:
        alpha: The weight of exploration. By default 2, as in the bound; with Gaussian noise 4,
            which is Sutton and Barto's c = 2.

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), UCB1(alpha=0.5), seed=0).regret)
        80
    """

    alpha: float | None = None

    needs_bounded_losses = False

    def _validate(self) -> None:
        if self.alpha is not None:
            positive("alpha", self.alpha, 1e100)

    def rule(self, game: ArmsDescription) -> Rule:
        sigma = scaled_sigma(game)
        return _rule(game, self.alpha or (4.0 if sigma else 2.0), sigma or 1.0)


@dataclass(eq=False)
class Greedy(ArmsAgent):
    """Plays each arm once, then the first arm with the least mean loss.

    It has no guarantee: one unlucky pull can hide the best arm for good, even on iid losses.

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), Greedy(), seed=0).regret)
        9
    """

    needs_bounded_losses = False

    def rule(self, game: ArmsDescription) -> Rule:
        return _rule(game, 0.0, 1.0)
