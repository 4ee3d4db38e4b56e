"""Puts a game's actions and rewards on the scale that SB3's defaults expect."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from bandit_envs import describe


def unit_box(shape: Any) -> gym.spaces.Box:
    return gym.spaces.Box(-1, 1, shape, np.float32)


def from_unit_box(points: np.ndarray, game: Any) -> np.ndarray:
    """Stretch [-1, 1]^d onto the game's bounding box."""
    low, high = game.bounding_box
    return (low + high) / 2 + points * ((high - low) / 2)


class _Scaling(VecEnvWrapper):
    def __init__(self, venv: VecEnv, action_space: Any = None) -> None:
        super().__init__(venv, action_space=action_space)
        self._description = describe(venv)

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        return self.venv.step_wait()


class UnitActions(_Scaling):
    """Takes points of [-1, 1]^d, which stand for the game's bounding box."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, unit_box(venv.action_space.shape))
        # A saved model keeps its action space, and so remembers what its actions mean.
        vars(self.action_space)["bandit_rescaled"] = True

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(from_unit_box(np.asarray(actions), self._description))


class UnitRewards(_Scaling):
    """Divides rewards by the width of the losses' range."""

    def step_wait(self) -> Any:
        observations, rewards, dones, infos = self.venv.step_wait()
        low, high = self._description.unit_range
        return observations, rewards / np.float32(high - low), dones, infos
