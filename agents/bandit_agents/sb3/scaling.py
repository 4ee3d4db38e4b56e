"""Puts a game's actions and rewards on the scale that SB3's defaults expect."""

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from bandit_envs import describe
from bandit_envs.core.round import Description

RESCALED = "bandit_rescaled"
"""The note on an action space whose [-1, 1]^d stands for the game's bounding box."""


def unit_box(shape: tuple[int, ...] | None) -> gym.spaces.Box:
    return gym.spaces.Box(-1, 1, shape, np.float32)


def from_unit_box(points: np.ndarray, game: Description) -> np.ndarray:
    """Stretch [-1, 1]^d onto the game's bounding box."""
    assert game.bounding_box
    low, high = game.bounding_box
    return (low + high) / 2 + points * ((high - low) / 2)


class _Scaling(VecEnvWrapper):
    def __init__(self, venv: VecEnv, action_space: gym.spaces.Box | None = None) -> None:
        super().__init__(venv, action_space=action_space)
        self._description = describe(venv)

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()


class UnitActions(_Scaling):
    """Takes points of [-1, 1]^d, which stand for the game's bounding box."""

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, unit_box(venv.action_space.shape))
        # A saved model keeps its action space, and so remembers what its actions mean.
        setattr(self.action_space, RESCALED, True)

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(from_unit_box(np.asarray(actions), self._description))


class UnitRewards(_Scaling):
    """Divides rewards by the width of the losses' range."""

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        low, high = self._description.unit_range
        return observations, rewards / np.float32(high - low), dones, infos
