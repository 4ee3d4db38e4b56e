"""An adversary that may change the losses only by a total budget."""

import numpy as np

from bandit_envs.arms.adaptive import CompiledAdversary
from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.checks import flag, real
from bandit_envs.envs.interface import Env
from bandit_envs.kernels import kernel, zeros


@kernel
def corrupt(
    low: float, high: float, budget: float, reads_policy: bool, spent: Vector, last_played: Vector,
    cost: Vector, leader: Vector, totals: Matrix, clean: Matrix, t: int, p: Matrix, losses: Matrix,
    spare: Vector,
) -> None:  # fmt: skip
    """``clean`` keeps this round's losses as they were, and ``totals`` the sums of those."""
    arms, runs = losses.shape
    least = spare
    for run in range(runs):
        least[run], cost[run] = np.inf, 0.0
    for i in range(arms):
        for run in range(runs):
            clean[i, run] = losses[i, run]
            total = totals[i, run] + losses[i, run]
            leader[run] = i if total < least[run] else leader[run]
            least[run] = min(least[run], total)
    room = least
    for run in range(runs):
        if reads_policy:
            in_play = p[int(leader[run]), run] >= 0.5 / arms
        else:
            in_play = t - last_played[run] <= arms
        room[run] = max(budget - spent[run], 0.0) if in_play else 0.0
    for i in range(arms):
        for run in range(runs):
            loss = clean[i, run]
            worse = min(loss + room[run], high)
            better = max(loss - room[run], low)
            losses[i, run] = worse if leader[run] == i else better
            cost[run] = max(cost[run], abs(losses[i, run] - loss))


@kernel
def spend(
    spent: Vector, last_played: Vector, cost: Vector, leader: Vector, totals: Matrix,
    clean: Matrix, t: int, arm: Indices,
) -> None:  # fmt: skip
    arms, runs = totals.shape
    for run in range(runs):
        spent[run] += cost[run]
        last_played[run] = t if arm[run] == leader[run] else last_played[run]
    for i in range(arms):
        for run in range(runs):
            totals[i, run] += clean[i, run]


class CorruptionAdversary(CompiledAdversary):
    """Makes the best arm look the worst, for as long as its budget lasts.

    The leader is the arm with the least uncorrupted total, this round included. While the agent
    has played the leader within the last K rounds, the leader gets the highest loss and the other
    arms the lowest; otherwise the adversary saves its budget.

    A round costs the largest change to any arm's loss, as in Lykouris, Mirrokni and Paes Leme
    (2018), "Stochastic Bandits Robust to Adversarial Corruptions". Regret is scored on the
    corrupted losses, and so is within twice the budget of regret on the clean ones.

    Args:
        budget: The total cost that it may spend in an episode, in the units of the losses.
        reads_policy: Strike instead while p_t gives the leader at least 1 / (2 K). That wastes
            nothing on a deterministic agent: a budget of order ln T makes UCB1's regret linear.

    Example:
        >>> env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=10)
        >>> play(CorruptionAdversary(env, budget=2), "greedy").regret  # It is 1 with no budget.
        7.0
    """

    def __init__(self, env: Env, budget: float, reads_policy: bool = False) -> None:
        super().__init__(env)
        low, high = self.loss_range
        values: dict[str, object] = dict.fromkeys(
            ["spent", "last_played", "cost", "leader"], zeros()
        )
        values |= dict.fromkeys(["totals", "clean"], zeros(self._beneath.sequence.arms))
        values |= {"budget": real("budget", budget, 0), "low": low, "high": high}
        rule = Layer(corrupt, spend, reads_policy=flag("reads_policy", reads_policy), **values)
        rule.reads_policy = bool(reads_policy)
        rule.keeps_gaps = True
        self.adopt(rule)
