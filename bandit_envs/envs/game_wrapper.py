"""Wrappers that change the game itself."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Generic, Self, TypeVar, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from bandit_envs.checks import is_ours, overrides
from bandit_envs.core.game import Game, PlaysGame
from bandit_envs.core.spaces import features_of
from bandit_envs.envs.interface import (
    AnyEnv,
    Env,
    NativeEnv,
    Outcome,
    chain,
    game_of,
    single_observation_space,
)
from bandit_envs.envs.single import BanditEnv
from bandit_envs.envs.vector import BanditVectorEnv, Transitions, check_num_envs

GameType = TypeVar("GameType", bound=Game)
_PASSIVE = gym.wrappers.PassiveEnvChecker, gym.wrappers.OrderEnforcing, gym.wrappers.TimeLimit


def _positional_names(wrapper: type) -> list[str]:
    """Name a constructor's positional arguments. Any ``*args`` are taken to go to its base's."""
    names: list[str] = []
    for base in wrapper.__mro__:
        if "__init__" in vars(base):
            arguments = inspect.getfullargspec(inspect.unwrap(vars(base)["__init__"]))
            names += [name for name in arguments.args[1:] if name not in names]
            if not arguments.varargs:
                break
    return names


class GameWrapper(
    PlaysGame, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs, Generic[GameType]
):
    """Changes the game of every episode that is reset through it.

    The environment at the bottom plays the changed game, so the ledger and every wrapper between
    see the true losses. Given a native vector environment, it makes a `VectorGameWrapper`.
    """

    part_of_id = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        envs = args[0] if args else kwargs.get("env")
        if isinstance(envs, VectorEnv):
            kwargs.pop("env", None)
            vector = VectorGameWrapper(envs, lambda single: cls(single, *args[1:], **kwargs))
            return cast(Self, vector)
        # Recorded here, so that the spec of a user's subclass cannot forget an argument.
        wrapper = super().__new__(cls)
        given = dict(zip(_positional_names(cls), args, strict=False)) | kwargs
        wrapper._saved_kwargs = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in given.items()
            if not isinstance(value, gym.Env)
        }
        return wrapper

    def __init__(self, env: Env) -> None:
        gym.Wrapper.__init__(self, env)
        if not isinstance(env.unwrapped, BanditEnv):
            raise TypeError(f"{type(self).__name__} wraps a bandit-envs environment, got {env}")
        self._bandit_env = env.unwrapped

    def change(self, game: GameType) -> Game:
        """Return the game that results from wrapping ``game``."""
        raise NotImplementedError

    @functools.cached_property
    def game(self) -> Game:  # type: ignore[override]
        game = self.change(cast(GameType, game_of(self.env)))
        _require_same_features(self.env, game, type(self).__name__)
        return game

    @property
    def observation_space(self) -> gym.Space[Any]:
        """The changed game's, unless a wrapper beneath has replaced the observation."""
        if self._observation_space is None:
            beneath = self.env.observation_space
            plain = beneath == game_of(self.env).observation_space()
            self._observation_space = self.game.observation_space() if plain else beneath
        return self._observation_space

    @observation_space.setter
    def observation_space(self, space: gym.Space[Any]) -> None:
        self._observation_space = space

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec if self.part_of_id else super().spec

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        if self.part_of_id:
            return self.env.reset(**kwargs)
        with _resetting_through(self, self._bandit_env):
            return self.env.reset(**kwargs)

    def step(self, action: ArrayLike) -> Outcome:
        if not self.part_of_id and self not in self._bandit_env.playing_through:
            raise ResetNeeded(f"call reset() on the {type(self).__name__} wrapper first")
        return self.env.step(action)

    def game_beneath(self, kind: type[GameType], name: str) -> GameType:
        """Return the game that this wraps, or refuse one of another family."""
        game = game_of(self.env)
        if not isinstance(game, kind):
            raise TypeError(f"{type(self).__name__} wraps a {name} environment, got {self.env}")
        return game


class VectorGameWrapper(PlaysGame, VectorWrapper):
    """A `GameWrapper` on a native vector environment. ``wrapper`` is the one for a single run."""

    def __init__(
        self, env: VectorEnv[Any, Any, Any], wrap: Callable[[Env], GameWrapper[Any]]
    ) -> None:
        super().__init__(env)
        if not isinstance(env.unwrapped, BanditVectorEnv):
            raise TypeError(
                f"{env} is a pool of single environments: wrap each, with make_vec(wrappers=[...])"
            )
        self._native = env.unwrapped
        beneath = game_of(env)
        self.autoreset_mode = self._native.autoreset_mode  # TorchRL reads it here.
        self.wrapper = wrap(BanditEnv(beneath))
        if overrides(self.wrapper, GameWrapper, "step", "reset"):
            raise TypeError(
                f"{type(self.wrapper).__name__} has its own step or reset, which a native vector "
                "environment would skip: use start and observe, or make_vec(wrappers=[...])"
            )
        self.game = self.wrapper.game
        check_num_envs(self.game, env.num_envs)
        _require_same_features(env, self.game, type(self.wrapper).__name__)
        if env.single_observation_space == beneath.observation_space():
            self.single_observation_space = self.game.observation_space()
            self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        if env.single_action_space == beneath.action_space():
            self.single_action_space = self.game.action_space()
            self.action_space = batch_space(self.single_action_space, env.num_envs)

    def _belongs_to_wrapper(self, name: str) -> bool:
        """The wrapper's own settings are read and set through this, as on a single environment."""
        is_own = name.startswith("_") or name in vars(self) or hasattr(type(self), name)
        return not is_own and hasattr(vars(self).get("wrapper"), name)

    def __getattr__(self, name: str) -> Any:
        if not self._belongs_to_wrapper(name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.wrapper, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name != "game" and self._belongs_to_wrapper(name):
            setattr(self.wrapper, name, value)
        else:
            super().__setattr__(name, value)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        with _resetting_through(self, self._native):
            return self.env.reset(**kwargs)

    def step(self, actions: ArrayLike) -> Transitions:
        if self not in self._native.playing_through:
            raise ResetNeeded(f"call reset() on the {type(self.wrapper).__name__} wrapper first")
        return self.env.step(actions)


def _require_same_features(env: AnyEnv, changed: Game, wrapper: str) -> None:
    """Refuse a change to the game that `HistoryFeatures` beneath was built for."""
    if not any(features_of(single_observation_space(member)) for member in chain(env)):
        return
    before = game_of(env).description
    after = changed.description
    if before.feature_scales() != after.feature_scales() or before.is_delayed != after.is_delayed:
        raise ValueError(
            f"{wrapper} changes the range or the timing of the losses, which HistoryFeatures "
            f"beneath it would misread: put {wrapper} beneath it"
        )


@contextlib.contextmanager
def _resetting_through(wrapper: PlaysGame, base: NativeEnv) -> Iterator[None]:
    base.resetting.append(wrapper)
    try:
        yield
    finally:
        base.resetting.pop()


def is_plain(env: Env) -> bool:
    """Tell whether stepping ``env`` only plays its game, so that a batch can stand in for it.

    A ``TimeLimit`` counts as plain: see `rounds_allowed`.
    """
    *wrappers, base = chain(env)
    if not (isinstance(base, BanditEnv) and is_ours(type(base))):
        return False
    return (
        game_of(env).batchable
        and not overrides(base, type(base), "step", "reset")
        and all(
            type(wrapper) in _PASSIVE or not overrides(wrapper, GameWrapper, "step", "reset")
            for wrapper in wrappers
        )
    )


def time_limit(env: Env) -> int | None:
    """Return the least limit of the ``TimeLimit`` wrappers in ``env``."""
    limits = (x._max_episode_steps for x in chain(env) if isinstance(x, gym.wrappers.TimeLimit))
    return min(limits, default=None)


def rounds_allowed(env: Env) -> int:
    """Return the horizon, or a ``TimeLimit`` that comes before it."""
    horizon = game_of(env).description.horizon
    return min(horizon, time_limit(env) or horizon)
