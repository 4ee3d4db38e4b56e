"""Plans against an agent: learn how its p_t moves, solve that game, and play to learn more."""

import dataclasses
import math
from typing import Any

from bandit_agents.theory.induction import Induction
from bandit_agents.theory.motion import Motion, record
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arrays import Keys
from bandit_envs.saved.plan import Plan

# The share of rounds in which the plan is not followed, so that other moves are learned too.
_EXPLORING = 0.05


class Planner:
    """Plans against ``agent``, in a ``game`` whose own layers and losses are ignored."""

    motion: Motion

    def __init__(self, agent: Any, game: ArmsGame) -> None:
        self._agent, self._game = agent, dataclasses.replace(game, layers=())
        self._records: list[Any] = []

    def learn(self, seeds: Keys, plan: dict[str, Any] | None = None) -> None:
        """Play more runs, mostly by any ``plan``, and fit `motion` to all so far."""
        game = self._game
        if plan:
            layer = Plan(game.horizon, game.sequence.arms, [plan])
            game = dataclasses.replace(game, layers=(layer,))
        self._records.append(record(self._agent, game, seeds, _EXPLORING if plan else 1.0))
        self.motion = Motion(self._records, sees_all=game.feedback != "bandit")

    def solve(self, fineness: float, reach: float = 1.0) -> Induction:
        """The grid has ``fineness`` sqrt(T) positions, since an agent's steps go as 1 / sqrt(T)."""
        horizon = self._game.horizon
        grid = self.motion.grid(round(fineness * math.sqrt(max(horizon, 100))))
        return Induction(
            horizon, grid, self.motion.odds(grid), self.motion.transitions(grid), reach
        )
