"""The exact best response of an adaptive adversary to an agent, on losses in {0, 1}."""

import numpy as np

from bandit_agents.arms.adversarial.minimax_program import Gaps, loss_vectors, widen
from bandit_agents.arms.agent import ArmsPlayer
from bandit_agents.comparison.statistics.estimates import Numbers
from bandit_agents.core.agent import plays_batches
from bandit_agents.core.copies import start_batch
from bandit_agents.core.protocols import AgentLike, StatesPolicy
from bandit_agents.theory.history_tree import MAX_ARMS, HistoryTree
from bandit_agents.theory.planning import Planner
from bandit_envs.arrays import Vector
from bandit_envs.checks import whole
from bandit_envs.saved.adversary import Adversary
from bandit_envs.streams import as_seeds

# The most histories that the last round may have: for kernels, for other batched agents and
# those whose p_t is costly, and for plain Python.
_COMPILED_HISTORIES = 4**11
_BATCHED_HISTORIES = 4**9
_PLAIN_HISTORIES = 4**7
_MAX_SUMS = 3e9
_SUMS_A_CALL = 2000
_LONGEST_PLANNED = 5000
_ROUNDS_A_PASS = 600_000
_MOST_SCATTER = 0.005
_AGREEMENT = 0.01


def worst_case_regret(agent: AgentLike, horizon: int, arms: int = 2) -> float:
    """Return the most expected realized regret that any adversary forces with losses in {0, 1}.

    In a small game it is exact. The agent's p_t must depend only on the arms that it played and
    the losses that it saw. This is checked, and an agent with other randomness is refused.

    A longer game on two arms is solved on a grid, to about 1%, for an agent whose whole state is
    the round and p_t, as EXP3's is. That too is checked.

    Args:
        agent: An agent, or anything that `make_agent` takes.
        horizon: With two arms, at most 5,000. The answer is exact up to 12 for a compiled agent,
            and 8 for one in plain Python.
        arms: At most 8.

    Example:
        >>> round(worst_case_regret("exp3:eta=0.5", 4), 6)
        1.8502
    """
    found = worst_case_adversary(agent, horizon, arms).found
    return found["exact"] if "exact" in found else found["planned"]


def worst_case_adversary(agent: AgentLike, horizon: int, arms: int = 2) -> Adversary:
    """Return the adversary that attains `worst_case_regret`, for ``SavedAdversary-v0`` to play.

    Example:
        >>> worst = worst_case_adversary("greedy", 4)
        >>> play(gym.make("SavedAdversary-v0", adversary=worst), "greedy").regret
        3.0
    """
    tree = HistoryTree(agent, horizon, arms)
    return _on_a_grid(tree) if tree.arms == 2 and horizon > _longest(tree) else best_response(tree)


def is_small_game(horizon: int, arms: int) -> bool:
    """Tell whether the exact best response can be found for the quickest kind of agent."""
    return arms <= MAX_ARMS and horizon <= _longest_within(_COMPILED_HISTORIES, arms, 2 * arms)


def require_solvable(tree: HistoryTree) -> None:
    if tree.horizon > (longest := _longest(tree)):
        raise ValueError(
            f"the exact best response to {tree.name} with {tree.arms} arms is found up to "
            f"horizon={longest}, got {tree.horizon:,}: use attack for a lower bound"
        )


def best_response(tree: HistoryTree) -> Adversary:
    """Return the exact best response, or refuse a game that is too large."""
    require_solvable(tree)
    tree.read()
    solution = _Solution(tree)
    found = {"agent": tree.name, "exact": float(solution.value(0, (0,) * tree.arms)[0])}
    return Adversary("tree", tree.arguments, {"losses": solution.moves()}, found)


def _on_a_grid(tree: HistoryTree) -> Adversary:
    """Backward induction on p_t, with ever finer grids until two agree."""
    whole("horizon, for the worst case on a grid,", tree.horizon, 1, _LONGEST_PLANNED)
    refusal = (
        f"the exact best response to {tree.name} is found up to horizon={_longest(tree)}, and "
        "a longer one only if {}: use attack for a lower bound"
    )
    planner = Planner(tree.agent, tree.game)
    if not isinstance(tree.agent, StatesPolicy):
        raise ValueError(refusal.format("it has a policy()"))
    plan = None
    runs = _ROUNDS_A_PASS // tree.horizon
    for seeds in np.arange(3 * runs, dtype=np.uint64).reshape(3, runs):
        planner.learn(seeds, plan)
        if planner.motion.scatter > _MOST_SCATTER or np.ptp(planner.motion.first) > 1e-5:
            raise ValueError(refusal.format("p_t moves smoothly, and is its whole state"))
        solved = planner.solve(18)
        plan = solved.plan()
        regret = solved.regret(planner.motion.first)
    for scale in 2, 4, 8:
        solved = planner.solve(18 * scale, reach=scale)
        before = regret
        regret = solved.regret(planner.motion.first)
        if abs(regret - before) <= _AGREEMENT * regret:
            found = {"agent": tree.name, "planned": regret}
            return Adversary("plan", tree.arguments, solved.plan(), found)
    raise ValueError(refusal.format("finer grids agree, which here they do not"))


class _Solution:
    """Backward induction on the agent's history and the gaps between the arms' totals."""

    def __init__(self, tree: HistoryTree) -> None:
        self.tree = tree
        self._losses = loss_vectors(tree.arms)
        self._values: dict[tuple[int, Gaps], Vector] = {}

    def value(self, t: int, gaps: Gaps) -> Vector:
        """Return the regret still to come, after each history."""
        if (t, gaps) not in self._values:
            self.tree.tick(0)
            value = self._after(t, gaps, 0, slice(None))
            for move in range(1, len(self._losses)):
                np.maximum(value, self._after(t, gaps, move, slice(None)), out=value)
            self._values[t, gaps] = value
        return self._values[t, gaps]

    def _after(self, t: int, gaps: Gaps, move: int, histories: int | slice) -> Numbers:
        """Return the same for these histories, if the adversary makes this move now."""
        tree = self.tree
        losses = self._losses[move]
        left = tree.horizon - t - 1
        gaps, best = widen(gaps, losses, left)
        later = self.value(t + 1, gaps).reshape(-1, tree.arms, tree.outcomes) if left else None
        total: Numbers = -best
        for arm, loss in enumerate(losses):
            to_come = 0 if later is None else later[histories, arm, tree.outcome(arm, move)]
            total = total + tree.policies[t][arm, histories] * (loss + to_come)
        return total

    def moves(self) -> list[list[int]]:
        """Return the best losses after each sequence of arms, the shortest first."""
        tree = self.tree
        chosen = []
        states = [(0, (0,) * tree.arms)]
        for t in range(tree.horizon):
            following = []
            for history, gaps in states:
                values = [self._after(t, gaps, move, history) for move in range(len(self._losses))]
                move = int(np.argmax(values))
                chosen.append(list(self._losses[move]))
                later = widen(gaps, self._losses[move], tree.horizon - t - 1)[0]
                for arm in range(tree.arms):
                    following.append((tree.child(history, arm, tree.outcome(arm, move)), later))
            states = following
        return chosen


def _longest(tree: HistoryTree) -> int:
    """Return the greatest horizon at which the agent can be read and the induction finished."""
    histories = _PLAIN_HISTORIES
    if plays_batches(tree.agent):
        player = start_batch(tree.agent, tree.game, as_seeds([0]))[0]
        quick = isinstance(player, ArmsPlayer) and not player.rule.draw
        histories = _COMPILED_HISTORIES if quick else _BATCHED_HISTORIES
    return _longest_within(histories, tree.arms, tree.branches)


def _longest_within(histories: int, arms: int, branches: int) -> int:
    def sums(horizon: int) -> int:
        widest = [min(t, horizon - t) for t in range(horizon)]
        gaps = [(gap + 1) ** arms - gap**arms for gap in widest]
        states = sum(count * (branches**t + _SUMS_A_CALL) for t, count in enumerate(gaps))
        return states * arms * 2**arms

    horizon = 1
    while branches**horizon <= histories and sums(horizon + 1) <= _MAX_SUMS:
        horizon += 1
    return horizon
