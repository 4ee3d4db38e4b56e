"""The types of what users give as an agent or as a game."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import gymnasium as gym

from bandit_agents.core.batch_agent import BatchAgent


class _Acts(Protocol):
    """One of our agents, or a user's that plays one run."""

    @property
    def act(self) -> Callable[..., Any]: ...


class _SB3Model(Protocol):
    policy_class: Any


AgentLike = str | os.PathLike[str] | _Acts | BatchAgent | _SB3Model | Callable[..., Any]
"""What `make_agent` takes: a name, a file, an agent, a model, or what makes an agent."""
EnvLike = str | gym.Env[Any, Any] | Callable[..., gym.Env[Any, Any]]
"""An id, an environment to copy, or a function that makes one."""
Agents = AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike | Iterable[AgentLike]]
"""One agent or several, with or without labels. A list under a label is one method."""
