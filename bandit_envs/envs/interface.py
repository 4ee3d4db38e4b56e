"""What users ask of an environment, through any wrappers."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Protocol, SupportsFloat, TypeGuard, runtime_checkable

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from numpy.typing import ArrayLike

from bandit_envs.arrays import Matrix
from bandit_envs.core.game import Game, PlaysGame
from bandit_envs.core.ledger import Score
from bandit_envs.core.round import Description


@runtime_checkable
class SB3Pool(Protocol):
    """Stable-Baselines3's ``VecEnv``, which we know by its methods so as not to import it."""

    num_envs: int
    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]

    @property
    def unwrapped(self) -> "SB3Pool": ...

    def get_attr(self, attr_name: str) -> list[Any]: ...

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None) -> list[Any]: ...


Env = gym.Env[Any, Any]
"""A single environment, under any wrappers."""
Envs = VectorEnv[Any, Any, Any]
"""One of Gymnasium's vector environments, under any wrappers."""
Outcome = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
"""What a single wrapper's ``step`` returns. The observation is whatever lies beneath makes it."""
AnyEnv = Env | Envs | SB3Pool
Pool = SyncVectorEnv | AsyncVectorEnv | SB3Pool
"""A vector environment that is made of single ones."""


class NativeEnv(PlaysGame):
    """Our single or vector environment, which lies at the bottom of its wrappers.

    Attributes:
        resetting: The wrappers that change the game, as a reset passes through them.
        playing_through: Those that the episode under way was reset through.
        declared_policies: What was declared for the next step, ``[coordinate, run]``.
    """

    def __init__(self, game: Game) -> None:
        self.game = game
        self.resetting: list[PlaysGame] = []
        self.playing_through: list[PlaysGame] = []
        self.declared_policies: Matrix | None = None

    def game_to_begin(self) -> Game:
        """During a reset, return the game of the outermost wrapper that it came through."""
        return self.resetting[0].game if self.resetting else self.game

    def declare(self, policy: ArrayLike) -> None:
        raise NotImplementedError

    def score(self) -> Score:
        raise NotImplementedError


def chain(env: AnyEnv | None) -> Iterator[AnyEnv]:
    """Yield each wrapper, outermost first, and then the environment."""
    member = env
    while member is not None:
        yield member
        # Its own attributes, since a wrapper may hand any other name on. SB3's say `venv`.
        attributes = getattr(member, "__dict__", {})
        member = attributes.get("env", attributes.get("venv"))


def game_of(env: AnyEnv) -> Game:
    """Return the game that is played through ``env``."""
    for member in chain(env):
        if isinstance(member, PlaysGame):
            return member.game
    raise TypeError(f"expected a bandit-envs environment, got {env!r}")


def is_vector(env: object) -> TypeGuard[Envs | SB3Pool]:
    return not isinstance(env, gym.Env) and isinstance(env, VectorEnv | SB3Pool)


def single_observation_space(env: AnyEnv) -> gym.Space[Any]:
    """Return the space of one run's observation."""
    return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space


def _bottom(env: AnyEnv) -> NativeEnv | Pool:
    base = getattr(env, "unwrapped", env)
    if isinstance(base, (NativeEnv, SyncVectorEnv, AsyncVectorEnv, SB3Pool)):
        return base
    raise TypeError(f"expected a bandit-envs environment, got {env!r}")


def describe(env: AnyEnv) -> Description:
    """Return all that an agent may know of the game in ``env``.

    Example:
        >>> describe(gym.make("StochasticBandit-v0", arms=3)).arms
        3
    """
    base = _bottom(env)
    if isinstance(base, NativeEnv):
        return game_of(env).description
    return base.get_attr("bandit_description")[0]


def declare(env: AnyEnv, p: ArrayLike) -> None:
    """Give the agent's policy for the next step alone; for a vector environment, one a row.

    Example:
        >>> env = gym.make("AdaptiveGreedyAdversary-v0", actions="arm")
        >>> _ = env.reset(seed=0)
        >>> declare(env, [0.9, 0.1])
        >>> env.step(0)[0]  # The likeliest arm loses.
        array([1.])
    """
    base = _bottom(env)
    if isinstance(base, NativeEnv):
        base.declare(p)
        return
    # Checked here too: an error in a worker process would end that worker.
    describe(base).check_declared(p, base.num_envs)
    if isinstance(base, SyncVectorEnv | AsyncVectorEnv):
        base.set_attr("bandit_policy", list(np.asarray(p)))
    else:
        for index, row in enumerate(np.asarray(p)):
            base.env_method("declare", row, indices=index)


def declared(env: AnyEnv, runs: int, width: int) -> Matrix:
    """Return the policies declared for the next step, ``[run, coordinate]``; NaN if none was."""
    base = _bottom(env)
    if not isinstance(base, NativeEnv):
        policies = base.get_attr("bandit_policy")
        return np.array([np.full(width, np.nan) if p is None else np.ravel(p) for p in policies])
    if base.declared_policies is None:
        return np.full((runs, width), np.nan)
    return base.declared_policies.T


def score(env: AnyEnv) -> Score:
    """Return the score of the rounds so far.

    Example:
        >>> env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=10)
        >>> _ = env.reset(seed=0), env.step(1), env.step(1)
        >>> score(env).regret
        2.0
    """
    base = _bottom(env)
    if isinstance(base, NativeEnv):
        return base.score()
    if isinstance(base, SyncVectorEnv | AsyncVectorEnv):
        scores = list(base.call("score"))
    else:
        scores = base.env_method("score")
    kinds = {type(one) for one in scores}
    kind = kinds.pop() if len(kinds) == 1 else Score
    names = [field.name for field in fields(kind)]
    return kind(**{name: np.array([getattr(one, name) for one in scores]) for name in names})
