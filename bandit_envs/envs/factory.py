"""Turns a function that builds an environment into an id's two entry points."""

import inspect
from collections.abc import Callable
from typing import Any

from gymnasium.vector import AutoresetMode

from bandit_envs.checks import known_arguments, one_of
from bandit_envs.core.rendering import METADATA
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env, chain, game_of
from bandit_envs.envs.single import single_env
from bandit_envs.envs.specs import unshared
from bandit_envs.envs.vector import BanditVectorEnv


class Factory:
    """Call it for the single environment, or its ``vector`` for the native vector form."""

    metadata = METADATA

    def __init__(self, build: Callable[..., Env]) -> None:
        self.build, self.__doc__ = build, build.__doc__
        self.__signature__ = inspect.signature(build)

    def __call__(self, *, render_mode: str | None = None, **kwargs: object) -> Env:
        known_arguments(self.build, kwargs)
        if render_mode is not None:
            one_of("render_mode", render_mode, METADATA["render_modes"])
        env = self.build(**{name: unshared(value) for name, value in kwargs.items()})
        # Its wrappers are part of the id: `unwrapped` plays the same game, under the same spec.
        base = single_env(env)
        base.game = game_of(env)
        base.render_mode = render_mode
        base.observation_space = env.observation_space
        base.action_space = env.action_space
        for member in chain(env):
            if isinstance(member, GameWrapper):
                member.part_of_id = True
        return env

    def vector(
        self,
        *,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> BanditVectorEnv:
        single = self(**kwargs)
        return BanditVectorEnv(
            game_of(single), num_envs, autoreset_mode, single.render_mode, max_episode_steps
        )
