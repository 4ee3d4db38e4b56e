"""Rebuilds the observations that a model was trained on."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations


class Normalizer(NamedTuple):
    """What a ``VecNormalize`` does to observations, apart from its environment."""

    statistics: Any
    epsilon: float
    limit: float

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        scaled = (seen - self.statistics.mean) / np.sqrt(self.statistics.var + self.epsilon)
        return np.clip(scaled, -self.limit, self.limit)


class Observer:
    """``VecNormalize`` and ``VecFrameStack``, for runs with no environment."""

    def __init__(self, space: Any, runs: int, frames: int, normalizer: Any) -> None:
        self._normalizer, self._stack = normalizer, None
        # The shape of its statistics tells on which side of the stack the normalizer lay.
        self._normalizes_first = normalizer and normalizer.statistics.mean.shape == space.shape
        if frames > 1:
            if self._normalizes_first:
                space = gym.spaces.Box(-np.inf, np.inf, space.shape, np.float64)
            self._stack = StackedObservations(runs, frames, space)
            space = self._stack.stacked_observation_space
        self.space, self._dones = space, np.zeros(runs, dtype=bool)

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        """Return what the model reads. Each call moves the stack on by a round."""
        if self._normalizes_first:
            seen = self._normalizer(seen)
        if self._stack:
            seen = self._stack.update(seen, self._dones, [])[0]
        if self._normalizer and not self._normalizes_first:
            seen = self._normalizer(seen)
        return seen
