"""An adversary with a move for every sequence of arms, as an exact best response has."""

from typing import Any

from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Indices, Matrix, Vector
from bandit_envs.checks import numeric
from bandit_envs.kernels import kernel
from bandit_envs.saved.population import ArmsPopulation

_MAX_DEPTH = 64


@kernel
def choose_at_node(table: Grid, node: Vector, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = table[int(node[run]), i]


@kernel
def descend(node: Vector, arm: Indices, losses: Matrix) -> None:
    for run in range(len(arm)):
        node[run] = node[run] * len(losses) + 1 + arm[run]


class Tree(ArmsPopulation):
    """``losses`` has a row for each node. Play starts at 0, and arm i leads from n to K n + 1 + i.

    The table is a constant of the kernels, so a batch holds one member.
    """

    choose_kernel = choose_at_node
    observe_kernel = descend

    def member(self, losses: ArrayLike) -> dict[str, Any]:
        table = numeric("losses", losses)
        if table.shape[1:] != (self.width,) or not ((table >= 0) & (table <= 1)).all():
            raise ValueError(f"losses must be rows of {self.width} numbers in [0, 1]")
        if len(table) < sum(self.width**t for t in range(min(self.horizon, _MAX_DEPTH))):
            raise ValueError(f"a tree of {len(table)} nodes cannot play {self.horizon} rounds")
        self.values = {"table": table.copy()}
        return {"node": 0}
