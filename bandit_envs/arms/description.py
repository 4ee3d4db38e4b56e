"""What an agent may know of a K-armed game."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.delays import Delay
from bandit_envs.arms.features import ArmsHistory
from bandit_envs.arms.late_features import LateHistory
from bandit_envs.arms.round import ArmsRound
from bandit_envs.arrays import Keys, Matrix
from bandit_envs.checks import numeric
from bandit_envs.core.game import Description
from bandit_envs.core.simplex import read_distributions


@dataclass(frozen=True, kw_only=True)
class ArmsDescription(Description):
    """What K-armed games add.

    Attributes:
        arm_names: A table's column names, if it has any.
        sigma: The standard deviation of the noise, if the losses are Gaussian.
        delay: Set under `DelayedFeedback`. If any loss is late, ``feedback`` is ``"delayed"``.
    """

    family, played = "arms", "arm"

    arms: int
    arm_names: tuple[str, ...] | None = None
    switching_cost: float = 0.0
    sigma: float | None = None
    delay: Delay | None = None

    @property
    def observed_range(self) -> tuple[float, float]:
        (low, high), waiting = self.loss_range, self.delay.longest + 1 if self.delay else 1
        return (low, high) if waiting == 1 else (min(waiting * low, 0), max(waiting * high, 0))

    @property
    def width(self) -> int:
        return self.arms

    @property
    def takes_declared(self) -> bool:
        return self.actions == "arm"

    def action_space(self) -> gym.Space[Any]:
        if self.actions == "arm":
            return gym.spaces.Discrete(self.arms)
        return gym.spaces.Box(-1, 1, (self.arms,), np.float32)

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        if not self.takes_declared:
            raise ValueError(
                'with actions="distribution" the action is p_t itself; declare is for actions="arm"'
            )
        given = numeric("p", policies)
        shape = (self.arms,) if runs is None else (runs, self.arms)
        if given.shape != shape:
            raise ValueError(f"p must have shape {shape}, a weight an arm, got {given.shape}")
        rows = given[None] if runs is None else given
        p = np.empty((self.arms, len(rows)))
        run = read_distributions.run(rows, False, p)
        if run >= 0:
            raise ValueError(f"p must be finite, not negative, and sum to 1, got {rows[run]}")
        return p

    def new_round(self, seeds: Keys) -> ArmsRound:
        return ArmsRound(self, seeds)

    def new_history(self, runs: int, discount: float) -> ArmsHistory:
        return (LateHistory if self.feedback == "delayed" else ArmsHistory)(self, runs, discount)
