"""What users ask of an environment, through any wrappers."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from bandit_envs.core.game import Description, Game, PlaysGame
from bandit_envs.core.ledger import Score


class _Pool(Protocol):
    """Stable-Baselines3's ``VecEnv``."""

    num_envs: int


AnyEnv = gym.Env[Any, Any] | VectorEnv[Any, Any, Any] | _Pool
"""A single or a vector environment, under any wrappers."""


def chain(env: Any) -> Iterator[Any]:
    """Yield each wrapper, outermost first, and then the environment."""
    while env is not None:
        yield env
        members = getattr(env, "__dict__", {})
        env = members.get("env", members.get("venv"))  # SB3's wrappers say `venv`.


def game_of(env: Any) -> Game:
    """Return the game that is played through ``env``."""
    for member in chain(env):
        if isinstance(member, PlaysGame):
            return member.game
    raise TypeError(f"expected a bandit-envs environment, got {env!r}")


def _pool(env: Any) -> Any:
    """Return the pool of single environments (sync, async or SB3's) under ``env``, if any."""
    base = getattr(env, "unwrapped", env)
    if isinstance(base, PlaysGame):
        return None
    if not hasattr(base, "get_attr"):
        raise TypeError(f"expected a bandit-envs environment, got {env!r}")
    return base


def describe(env: AnyEnv) -> Description:
    """Return all that an agent may know of the game in ``env``.

    Example:
        >>> describe(gym.make("StochasticBandit-v0", arms=3)).arms
        3
    """
    pool = _pool(env)
    return game_of(env).description if pool is None else pool.get_attr("bandit_description")[0]


def declare(env: AnyEnv, p: ArrayLike) -> None:
    """Give the agent's policy for the next step alone; for a vector environment, one a row.

    Example:
        >>> env = gym.make("AdaptiveGreedyAdversary-v0", actions="arm")
        >>> _ = env.reset(seed=0)
        >>> declare(env, [0.9, 0.1])
        >>> env.step(0)[0]  # The likeliest arm loses.
        array([1.])
    """
    if isinstance(base := getattr(env, "unwrapped", env), PlaysGame):
        base.declare(p)  # type: ignore[attr-defined]
        return
    pool = _pool(env)
    # Checked here too: an error in a worker process would end that worker.
    describe(pool).check_declared(p, pool.num_envs)
    if hasattr(pool, "env_method"):
        for index, row in enumerate(np.asarray(p)):
            pool.env_method("declare", row, indices=index)
    else:
        pool.set_attr("bandit_policy", list(np.asarray(p)))


def declared(env: Any) -> list[Any] | np.ndarray:
    """Return each run's policy as declared for the next step: NaN, or ``None``, if it was not."""
    pool = _pool(env)
    if pool is not None:
        return [p if p is None else np.ravel(p) for p in pool.get_attr("bandit_policy")]
    base = env.unwrapped
    return [None] * getattr(base, "num_envs", 1) if base._declared is None else base._declared.T


def score(env: AnyEnv) -> Score:
    """Return the score of the rounds so far.

    Example:
        >>> env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=10)
        >>> _ = env.reset(seed=0), env.step(1), env.step(1)
        >>> score(env).regret
        2.0
    """
    pool = _pool(env)
    if pool is None:
        return cast(Any, env).unwrapped.score()
    call = pool.env_method if hasattr(pool, "env_method") else pool.call
    scores = call("score")
    kind = type(scores[0]) if len(set(map(type, scores))) == 1 else Score
    return kind(**{x.name: np.array([vars(one)[x.name] for one in scores]) for x in fields(kind)})
