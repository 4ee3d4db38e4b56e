"""The adversaries that are worked out, where others are searched for: plans, and exact answers."""

import contextlib
import math
from typing import cast

import numpy as np

from bandit_agents.attacks.budget import Budget, OutOfTime
from bandit_agents.attacks.candidates import Candidate
from bandit_agents.attacks.victim import Victim, search_seeds
from bandit_agents.core.attacks import EXACT, PLANNED, Scale
from bandit_agents.theory.best_response import best_response, require_solvable
from bandit_agents.theory.history_tree import HistoryTree
from bandit_agents.theory.planning import Planner
from bandit_envs.arms.game import ArmsGame
from bandit_envs.saved.adversary import Adversary

# Each pass of planning plays the plan before it, and solves on a finer grid.
_FINENESS = (8, 16, 32)
_ROUNDS_A_PASS = 500_000
_FEWEST_RUNS_A_PASS = 8
FEWEST_PLANNING_RUNS = len(_FINENESS) * _FEWEST_RUNS_A_PASS
_PLANNED_HORIZON = 4000
_SHORTEST_PLANNED_HORIZON = 200
# A plan sets one arm against the rest, which on many arms seldom repays its time.
_EFFORT_ON_MANY_ARMS = 1 / 16
# About the longest that planning takes at effort 1. It goes as the root of the effort.
_SECONDS_TO_PLAN = 20
# The runs begun to find how an agent acts, and how long a game of its can be solved.
_RUNS_TO_SIZE_UP = 4


def plans(
    victim: Victim, budget: Budget, work: float, effort: float, rng: np.random.Generator
) -> list[Candidate]:
    """Return adversaries found by backward induction on how the victim's p_t moves, finest first.

    A long game is planned as a shorter one, which suits an agent that tunes to the horizon.
    """
    if victim.width > 2:
        effort *= _EFFORT_ON_MANY_ARMS
    horizon = min(victim.horizon, _planned_horizon(effort))
    if budget.is_starved:
        budget.miss(_SECONDS_TO_PLAN * math.sqrt(effort) * horizon / _planned_horizon(effort))
        effort = min(effort, (max(budget.seconds_left, 0) / _SECONDS_TO_PLAN) ** 2)
        horizon = min(victim.horizon, _planned_horizon(effort))
    short = victim
    if horizon < victim.horizon:
        short = victim.resized(Scale(horizon, victim.width)) or victim
    planner = Planner(short.agent, cast(ArmsGame, short.game_against(short.idle)), budget.tick)
    affordable = work / budget.run_cost(short) / len(_FINENESS)
    enough = _ROUNDS_A_PASS * math.sqrt(min(effort, 4)) / short.horizon
    runs = int(max(min(affordable, enough), _FEWEST_RUNS_A_PASS))
    # Time and memory go as the square of the horizon, on a grid of the same fineness.
    scale = min(effort**0.2, 1.5) * min(math.sqrt(1500 / short.horizon), 1)
    found: list[Candidate] = []
    plan = None
    with contextlib.suppress(OutOfTime):
        for passes_left, fineness in zip(range(len(_FINENESS), 0, -1), _FINENESS, strict=True):
            in_time = budget.runs_in_time(short, [Candidate(PLANNED, True)], runs, passes_left)
            if in_time < _FEWEST_RUNS_A_PASS:
                continue
            budget.runs_played += in_time
            planner.learn(search_seeds(rng, in_time), plan)
            plan = planner.solve(fineness * scale).plan()
            found.insert(
                0, Candidate(PLANNED, True, solved=Adversary("plan", victim.arguments, plan))
            )
    return found


def _planned_horizon(effort: float) -> int:
    return max(round(_PLANNED_HORIZON * math.sqrt(effort)), _SHORTEST_PLANNED_HORIZON)


def exact_answer(victim: Victim, budget: Budget, most_runs: float) -> Candidate | None:
    """Return the exact best response, or ``None`` if it needs too many runs or too much time.

    An agent that has none raises `ValueError`.
    """
    budget.runs_played += _RUNS_TO_SIZE_UP
    tree = HistoryTree(victim.agent, victim.horizon, victim.width, budget.tick)
    require_solvable(tree)
    if tree.most_runs > most_runs:
        budget.is_small = True
        return None
    budget.runs_played += tree.most_runs
    try:
        return Candidate(EXACT, reads_policy=False, solved=best_response(tree))
    except OutOfTime:
        budget.miss(budget.seconds_at_most(victim, tree.most_runs))
        return None
