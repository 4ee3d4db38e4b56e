"""Several ``VecEnv`` as one, so that a policy trains at several horizons at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from bandit_envs import declare
from bandit_envs.core.game import PlaysGame


class JoinedVecEnv(PlaysGame, VecEnv):
    """The copies of each part in turn. The parts have the same spaces; ``game`` is the last's."""

    def __init__(self, parts: Sequence[VecEnv]) -> None:
        self._parts, last = parts, parts[-1]
        self._places = [(part, i) for part in parts for i in range(part.num_envs)]
        self._firsts = np.cumsum([0, *(part.num_envs for part in parts[:-1])])
        self.game = last.get_attr("game", 0)[0]
        super().__init__(len(self._places), last.observation_space, last.action_space)

    def _split(self, array: Any) -> Any:
        return zip(self._parts, np.split(np.asarray(array), self._firsts[1:]), strict=True)

    def seed(self, seed: int | None = None) -> list[int | None]:
        firsts = [None if seed is None else seed + first for first in self._firsts.tolist()]
        return [
            x for part, first in zip(self._parts, firsts, strict=True) for x in part.seed(first)
        ]

    def reset(self) -> Any:
        return np.concatenate([part.reset() for part in self._parts])

    def declare(self, policies: Any) -> None:
        for part, rows in self._split(policies):
            declare(part, rows)

    def step_async(self, actions: np.ndarray) -> None:
        for part, rows in self._split(actions):
            part.step_async(rows)

    def step_wait(self) -> Any:
        *arrays, infos = zip(*(part.step_wait() for part in self._parts), strict=True)
        return *map(np.concatenate, arrays), [info for own in infos for info in own]

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def _each(self, indices: Any) -> list[tuple[VecEnv, int]]:
        return [self._places[index] for index in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [part.get_attr(attr_name, i)[0] for part, i in self._each(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for part, i in self._each(indices):
            part.set_attr(attr_name, value, i)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        each = self._each(indices)
        return [part.env_method(method_name, *args, indices=i, **kwargs)[0] for part, i in each]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [part.env_is_wrapped(wrapper_class, i)[0] for part, i in self._each(indices)]
