"""What users give as an agent or as a game."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Matrix
from bandit_envs.envs.interface import Env
from bandit_envs.envs.specs import SB3Model


@runtime_checkable
class OneRunAgent(Protocol):
    """An agent that plays one run at a time: one of ours, or a user's with these methods."""

    def reset(self, env: Env, seed: int | None) -> None: ...

    @property
    def act(self) -> Callable[..., Any]:
        """``act()`` or ``act(obs)`` returns the action."""

    def observe(self, obs: np.ndarray, info: dict[str, Any]) -> None: ...


@runtime_checkable
class StatesPolicy(Protocol):
    """An agent that can say what p_t, or the centre of its play, is."""

    def policy(self) -> ArrayLike | None: ...


class ChoosesInBatches(Protocol):
    """A `BatchAgent`."""

    def choose(self, obs: Matrix) -> ArrayLike: ...


AgentLike = (
    str | os.PathLike[str] | OneRunAgent | ChoosesInBatches | SB3Model | Callable[..., object]
)
"""What `make_agent` takes: a name, a file, an agent, a model, or what makes an agent."""
EnvLike = str | Env | Callable[..., Env]
"""An id, an environment to copy, or a function that makes one."""
Agents = AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike | Iterable[AgentLike]]
"""One agent or several, with or without labels. A list under a label is one method."""
