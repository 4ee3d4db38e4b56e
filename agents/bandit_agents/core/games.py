"""Games by name."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from bandit_agents.core.protocols import EnvLike
from bandit_agents.core.unrepeatable import innermost
from bandit_envs.checks import copied, is_repeatable, unknown
from bandit_envs.envs.interface import Env, game_of
from bandit_envs.registration import bandit_ids


def make_env(env: EnvLike | EnvSpec, kwargs: Mapping[str, Any]) -> Env:
    """Return a new environment from an id, a spec, a factory, or an environment to copy."""
    if isinstance(env, gym.Env):
        if kwargs:
            raise ValueError(f"{env} is already made, and cannot be given {', '.join(kwargs)}")
        shared = [innermost(agent) for agent in game_of(env).agents if not is_repeatable(agent)]
        return copied(env, memo={id(agent): agent for agent in shared})
    if callable(env):
        return env(**kwargs)
    if isinstance(env, str) and ":" not in env and env not in gym.registry:
        raise ValueError(unknown("id", env, bandit_ids()))
    try:
        return gym.make(env, **kwargs)
    except TypeError as error:
        # Gymnasium raises it again with every argument appended, whole tables included.
        raise error.__cause__ or error from None
