"""A reward that sums to minus the regret."""

from typing import Any, Self, cast

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from numpy.typing import ArrayLike

from bandit_envs.envs.interface import Env, Envs, Outcome, describe, score
from bandit_envs.envs.vector import BanditVectorEnv, Transitions
from bandit_envs.wrappers.autoreset import EpisodeWrapper


class RegretReward(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Rewards minus the round's increase in regret, so an episode's return is minus its regret.

    The reward depends on losses that were not chosen: train on it, but never show it to the
    policy. Given a vector environment, this makes a `VectorRegretReward`.

    Example:
        >>> env = RegretReward(gym.make("StochasticBandit-v0", means=[1, 1]))
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[1] == 0  # The loss is 1, but no arm is better.
        True
    """

    def __new__(cls, env: Env | Envs | None = None) -> Self:
        if isinstance(env, VectorEnv):
            return cast(Self, VectorRegretReward(env))
        return super().__new__(cls)

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        describe(env)
        self._regret = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed, options=options)
        self._regret = 0.0
        return result

    def step(self, action: ArrayLike) -> Outcome:
        observation, _, terminated, truncated, info = self.env.step(action)
        batch = self.env.get_wrapper_attr("batch")
        before = self._regret
        self._regret = batch.regrets().item()
        # At round 0, Autoreset beneath this wrapper has begun a new episode.
        reward = before - self._regret if batch.t else 0.0
        return observation, reward, terminated, truncated, info


class VectorRegretReward(EpisodeWrapper):
    """`RegretReward` for a native, sync or async vector environment.

    Example:
        >>> envs = VectorRegretReward(gym.make_vec("StochasticBandit-v0", 2, means=[0, 1]))
        >>> _ = envs.reset(seed=0)
        >>> envs.step([1, 1])[1]
        array([-1., -1.])
    """

    def __init__(self, env: Envs) -> None:
        super().__init__(env)
        describe(env)
        self._native = env.unwrapped if isinstance(env.unwrapped, BanditVectorEnv) else None
        self._regrets = np.zeros(env.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        restarted = self.whom_reset_restarts(options)
        result = self.env.reset(seed=seed, options=options)
        self.note_reset(restarted)
        self._regrets[restarted] = 0.0
        return result

    def step(self, actions: ArrayLike) -> Transitions:
        observations, _, terminated, truncated, info = self.env.step(actions)
        restarted = self.whom_step_restarted(terminated, truncated, info)
        regrets = self._native.regrets() if self._native else score(self.env).regret
        rewards = self._regrets - regrets
        if "final_info" in info:
            last_rewards = self._regrets - self._final_regrets(info["final_info"])
            rewards[restarted] = last_rewards[restarted]
        elif restarted is not None:
            rewards[restarted] = 0.0
        self._regrets = regrets
        return observations, rewards, terminated, truncated, info

    def _final_regrets(self, final: dict[str, Any]) -> np.ndarray:
        """A single environment that ``TimeLimit`` ends puts no score in its ``info``."""
        early = np.full(self.num_envs, np.nan)
        if isinstance(pool := self.env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
            early[:] = pool.call("regret_when_cut_short")
        return np.where(final.get("_regret", False), final.get("regret", 0.0), early)
