"""The exact value of small games, and the agent that attains it."""

import functools
import itertools
from dataclasses import dataclass

import numpy as np

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Indices, Keys, Matrix, Vector
from bandit_envs.checks import MAX_HORIZON, one_of, whole
from bandit_envs.kernels import kernel, zeros
from bandit_envs.streams import uniform

LONGEST = {2: 8, 3: 6, 4: 5, 5: 4, 6: 4, 7: 3, 8: 3, 9: 2, 10: 2}
"""The greatest horizon solved, by the number of arms, against an adaptive adversary."""
LONGEST_OBLIVIOUS = {2: 8, 3: 5, 4: 4, 5: 3, 6: 3, 7: 2, 8: 2, 9: 2, 10: 2}


def minimax_regret(horizon: int, arms: int = 2, adversary: str = "adaptive") -> float:
    """Return the least expected realized regret that an agent can guarantee on losses in {0, 1}.

    Args:
        horizon: At most 8 with two arms, and less with more.
        arms: At most 10.
        adversary: ``"adaptive"`` sees the arms played so far; ``"oblivious"`` does not.

    Example:
        >>> round(minimax_regret(3), 6), round(minimax_regret(3, adversary="oblivious"), 6)
        (0.9, 0.75)
    """
    return _solve(*_checked(horizon, arms, adversary))[0]


def _is_adaptive(adversary: str) -> bool:
    return one_of("adversary", adversary, ["adaptive", "oblivious"]) == "adaptive"


def _checked(horizon: int, arms: int, adversary: str) -> tuple[int, int, bool]:
    adaptive = _is_adaptive(adversary)
    limits = LONGEST if adaptive else LONGEST_OBLIVIOUS
    arms = whole("arms, in an exact game,", arms, 2, max(limits))
    horizon = whole("horizon", horizon, 1, MAX_HORIZON)
    if horizon > limits[arms]:
        raise ValueError(
            f"the exact {adversary} game with {arms} arms is solved up to horizon={limits[arms]}, "
            f"got {horizon:,}: it grows exponentially"
        )
    return horizon, arms, adaptive


@functools.lru_cache(maxsize=32)
def _solve(horizon: int, arms: int, adaptive: bool) -> tuple[float, tuple[float, ...]]:
    """Return the value, and the optimal p for each history in turn, the shortest first."""
    # It loads SciPy's solvers, which take a moment.
    from bandit_agents.arms.adversarial.minimax_program import LinearProgram

    program = LinearProgram(horizon, arms, adaptive)
    value, solution = program.solve()
    sequences = [
        [program.sequence((*history, arm)) for arm in range(arms)]
        for t in range(horizon)
        for history in itertools.product(range(arms), (0, 1), repeat=t)
    ]
    weights = solution[sequences].clip(0)
    weights[weights.sum(axis=1) == 0] = 1  # The agent never comes to such a history.
    return value, tuple((weights / weights.sum(axis=1, keepdims=True)).ravel().tolist())


@kernel
def look_up(table: Matrix, history: Vector, p: Matrix) -> None:
    arms, runs = p.shape
    for i in range(arms):
        for run in range(runs):
            # The policy may be asked for once more after the last round.
            p[i, run] = table[min(int(history[run]), len(table) - 1), i]


@kernel
def extend_history(
    history: Vector, keys: Keys, t: int, p: Matrix, arm: Indices, loss: Vector
) -> None:
    for run in range(len(arm)):
        rounded = uniform(keys[run], t) < loss[run]
        history[run] = 2 * len(p) * history[run] + 1 + 2 * arm[run] + rounded


@dataclass(eq=False)
class Minimax(ArmsAgent):
    """The optimal strategy of a small game, from a linear program: two arms up to T = 8.

    On losses in {0, 1} its expected realized regret is at most `minimax_regret`, which no agent
    improves. It counts a loss between them as 1 with that probability. Koller, Megiddo and von
    Stengel (1996), "Efficient Computation of Equilibria for Extensive Two-Person Games".

    Args:
        adversary: The kind that it is optimal against: ``"adaptive"`` or ``"oblivious"``.

    Example:
        >>> round(worst_case_regret(Minimax(), 3), 6)
        0.9
    """

    adversary: str = "adaptive"

    def _validate(self) -> None:
        _is_adaptive(self.adversary)

    def rule(self, game: ArmsDescription) -> Rule:
        if game.switching_cost:
            raise ValueError("Minimax solves the game with no switching cost")
        _, table = _solve(*_checked(game.horizon, game.arms, self.adversary))
        return Rule(
            look_up, extend_history, table=np.reshape(table, (-1, game.arms)), history=zeros()
        )
