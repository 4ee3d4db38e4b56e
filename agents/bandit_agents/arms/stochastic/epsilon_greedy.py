"""Greedy play with a fixed share of uniform exploration."""

from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.stochastic.means import play_least
from bandit_agents.arms.weights import place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import MAX_LOSS, positive, real
from bandit_envs.core.round import Description
from bandit_envs.kernels import kernel, zeros


@kernel
def policy(
    epsilon: float, opens: bool, initial: float, pulls: Matrix, estimates: Matrix, chosen: Vector,
    t: int, p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    """An initial estimate counts as a pull, so that its arm does not pass for unseen."""
    arms, runs = p.shape
    if t == 0 and not opens:
        for i in range(arms):
            for run in range(runs):
                pulls[i, run], estimates[i, run] = 1, initial
    play_least(estimates, pulls, chosen, t, p, spare)
    if not (opens and t < arms):
        for i in range(arms):
            for run in range(runs):
                p[i, run] = (1 - epsilon) * p[i, run] + epsilon / arms


@kernel
def update(
    step: float, opens: bool, pulls: Matrix, totals: Matrix, estimates: Matrix, seen: Seen
) -> None:
    for i in range(len(seen.run)):
        at = place(seen, i)
        pulls[at] += 1
        totals[at] += seen.loss[i]
        if step and pulls[at] > 1:
            estimates[at] += step * (seen.loss[i] - estimates[at])
        else:
            estimates[at] = totals[at] / (pulls[at] if opens else pulls[at] - 1)


@dataclass(eq=False)
class EpsilonGreedy(ArmsAgent):
    """Plays the first arm with the least estimate, or with probability epsilon any arm.

    It begins with each arm once, and an estimate is the arm's mean loss so far. It never stops
    exploring, so its regret is linear in T. Sutton and Barto (2018), "Reinforcement Learning: An
    Introduction", Chapter 2.

    Args:
        initial: Begin from this estimate of each arm's loss, in the game's units, and not with
            each arm once. The book has 0; a low value is its optimistic start.
        step: Move an estimate this share of the way to each new loss, to follow moving means.

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), EpsilonGreedy(), seed=0).regret)
        149
    """

    epsilon: float = 0.1
    initial: float | None = None
    step: float | None = None

    needs_bounded_losses = False

    def _validate(self) -> None:
        real("epsilon", self.epsilon, 0, 1)
        if self.initial is not None:
            real("initial", self.initial, -MAX_LOSS, MAX_LOSS)
        if self.step is not None:
            positive("step", self.step, 1)

    def tuned_values(self, game: Description) -> dict[str, Any]:
        return {}  # Here None turns a setting off.

    def rule(self, game: ArmsDescription) -> Rule:
        low, high = game.loss_range
        values: dict[str, Any] = dict.fromkeys(["pulls", "totals", "estimates"], zeros(game.arms))
        values["initial"] = ((self.initial or 0) - low) / (high - low)
        values |= {"epsilon": self.epsilon, "opens": self.initial is None, "step": self.step or 0}
        return Rule(policy, update, chosen=zeros(), **values)
