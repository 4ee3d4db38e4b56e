"""What a policy trains on: one game or a mix of several, at one horizon or over a range."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from bandit_agents.core.protocols import EnvLike
from bandit_envs.checks import MAX_HORIZON, whole
from bandit_envs.mixed.game import GameEntry, shared_among


def mix_of(
    env: EnvLike | Sequence[GameEntry], kwargs: Mapping[str, Any] | None
) -> tuple[EnvLike, dict[str, Any]]:
    """Return a game and its arguments. A list of ids is a mix, in which each takes those it has."""
    if not isinstance(env, list | tuple):
        return cast(EnvLike, env), dict(kwargs or {})
    if len(env) == 1 and isinstance(env[0], str):
        return env[0], dict(kwargs or {})
    return "MixedBandit-v0", shared_among(env, kwargs or {})


def over_horizons(
    kwargs: dict[str, Any], horizons: Sequence[int] | None, count: int
) -> list[dict[str, Any]]:
    """Return a game's arguments at up to ``count`` horizons, evenly spaced in log T.

    Example:
        >>> over_horizons({"arms": 2}, (10, 1000), 3)[1]
        {'arms': 2, 'horizon': 100}
    """
    if horizons is None:
        return [kwargs]
    if "horizon" in kwargs:
        raise ValueError("give one horizon or a range of horizons, not both")
    if not isinstance(horizons, list | tuple) or len(horizons) != 2:
        raise ValueError(f"horizons is a range, the shortest and the longest, got {horizons!r}")
    low = whole("the shortest horizon", horizons[0], 1, MAX_HORIZON)
    high = whole("the longest horizon", horizons[1], low, MAX_HORIZON)
    spaced = np.unique(np.geomspace(low, high, count).round().astype(int))
    return [kwargs | {"horizon": horizon} for horizon in spaced.tolist()]


def games_digest(*arguments: object) -> str:
    """Hash the plain data among the arguments that choose a training's games."""
    text = json.dumps(arguments, sort_keys=True, default=lambda other: None)
    return hashlib.sha256(text.encode()).hexdigest()[:8]
