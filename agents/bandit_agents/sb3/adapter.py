"""Gymnasium's vector environments, as Stable-Baselines3 expects them."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs

from bandit_envs.envs.interface import Envs, chain

Infos = list[dict[str, Any]]


class VecEnvAdapter(VecEnv):
    """Any vector environment with same-step autoreset, with ``Monitor``'s episode statistics.

    Example:
        >>> envs = gym.make_vec("StochasticBandit-v0", 8, autoreset_mode="SameStep")
        >>> VecEnvAdapter(envs).reset().shape
        (8, 1)
    """

    def __init__(self, env: Envs) -> None:
        if env.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError("SB3 needs a vector environment made with autoreset_mode=SAME_STEP")
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._actions = np.empty(0)
        self._returns = np.zeros(env.num_envs)
        self._lengths = np.zeros(env.num_envs, dtype=int)
        self._began = time.time()

    def reset(self) -> VecEnvObs:
        seeds = self._seeds
        # SB3 seeds copy i with seed + i, as Gymnasium does with one number.
        observations, _ = self.env.reset(seed=seeds[0], options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, Infos]:
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        self._lengths += 1
        self._returns += rewards
        infos: Infos = [{} for _ in range(self.num_envs)]
        if "final_obs" in info:
            _add_columns(info.pop("final_info", {}), infos)
            self._end_episodes(info.pop("final_obs"), terminated, truncated, infos)
        _add_columns(info, infos)
        return observations, rewards.astype(np.float32), terminated | truncated, infos

    def _end_episodes(
        self, observations: np.ndarray, terminated: np.ndarray, truncated: np.ndarray, infos: Infos
    ) -> None:
        ended = np.flatnonzero(terminated | truncated)
        seconds = round(time.time() - self._began, 6)
        returns = self._returns.tolist()
        lengths = self._lengths.tolist()
        cut_short = (truncated & ~terminated).tolist()
        for i in ended.tolist():
            infos[i]["terminal_observation"] = observations[i]
            infos[i]["TimeLimit.truncated"] = cut_short[i]
            infos[i]["episode"] = {"r": returns[i], "l": lengths[i], "t": seconds}
        self._returns[ended] = self._lengths[ended] = 0

    def close(self) -> None:
        self.env.close()

    def get_images(self) -> list[Any]:
        return list(self.env.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        for member in chain(self.env):
            if hasattr(member, attr_name):
                return [getattr(member, attr_name) for _ in self._get_indices(indices)]
        raise AttributeError(f"{self.env} has no attribute {attr_name!r}")

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        raise TypeError(f"cannot set {attr_name}: the copies share one game, fixed when it is made")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise TypeError(
                f"cannot call {method_name} on single copies, which are stepped as one: use "
                "bandit_envs.declare(env, p) or bandit_envs.score(env), or a DummyVecEnv"
            )
        frames = self.get_images()
        return [frames[index] for index in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def _add_columns(columns: dict[str, Any], infos: Infos) -> None:
    """Write Gymnasium's dict of masked columns into SB3's list of dicts."""
    for name, column in columns.items():
        if name.startswith("_") or not isinstance(column, np.ndarray):
            continue
        values = column.tolist() if column.ndim == 1 else column
        for info, value, present in zip(infos, values, columns[f"_{name}"].tolist(), strict=True):
            if present:
                info[name] = value
