"""The baseline that learns nothing."""

from dataclasses import dataclass

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import Matrix, Stack
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.kernels import kernel


@kernel
def propose_y(y: Matrix, points: Stack) -> None:
    queries, dim, runs = points.shape
    for query in range(queries):
        for i in range(dim):
            for run in range(runs):
                points[query, i, run] = y[i, run]


@dataclass(eq=False)
class Centre(ConvexAgent):
    """Always plays the domain's centre. On a portfolio, it rebalances to equal weights.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), Centre(), seed=0).regret)
        111
    """

    plays_two_points = True

    def rule(self, game: ConvexDescription) -> Rule:
        return Rule(propose_y)
