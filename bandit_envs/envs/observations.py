"""Finding the loss beneath wrappers that re-encode the observation.

A wrapper that changes the observation space, such as a frame stack or a normalizer, re-encodes.
One that keeps the space, to add noise on purpose, changes the loss that an agent sees.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from bandit_envs.core.game import PlaysGame
from bandit_envs.core.round import Description
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.core.spaces import features_of
from bandit_envs.envs.interface import AnyEnv, Env, chain, describe, single_observation_space


def begins_with_loss(space: gym.Space[Any], game: Description) -> bool:
    """Tell whether observations in ``space`` are the game's own, or `HistoryFeatures` of them."""
    own = game.observation_space()
    if not isinstance(space, gym.spaces.Box):
        return False
    if features_of(space):
        return len(space.shape) == 1
    ends = [space.low, space.high], [own.low, own.high]
    return space.shape == own.shape and np.allclose(*ends, rtol=ROUNDING, atol=0)


def first_encoder(env: AnyEnv) -> AnyEnv | None:
    """Return the innermost wrapper that re-encodes the observation, or ``None``."""
    for member in reversed(list(chain(env))):
        if isinstance(member, PlaysGame):
            continue
        if _is_normalizer(member):  # That of a vector environment may keep the space.
            return member
        if not begins_with_loss(single_observation_space(member), describe(member)):
            return member
    return None


def _is_normalizer(wrapper: AnyEnv) -> bool:
    """Gymnasium's and SB3's both keep ``obs_rms``."""
    return "obs_rms" in vars(wrapper) and vars(wrapper).get("norm_obs", True)


def require_loss(env: AnyEnv, reader: str, advice: str) -> None:
    """Refuse an environment in which ``reader`` would take something else for the loss."""
    encoder = first_encoder(env)
    is_tapped = isinstance(encoder, gym.Wrapper) and isinstance(encoder.env, _Tap)
    if encoder is not None and not is_tapped:
        raise ValueError(
            f"{reader} reads the loss as obs[0], and {type(encoder).__name__} "
            f"re-encodes the observation: {advice}"
        )


def require_own_encoding(env: AnyEnv, agent: str) -> None:
    """Refuse wrappers that change what an agent's observations or actions mean."""
    require_loss(env, agent, "leave that wrapper out, or use play or compare, which see past it")
    for wrapper, beneath in itertools.pairwise(chain(env)):
        keeps = isinstance(wrapper, PlaysGame | gym.wrappers.ClipAction)
        own, other = wrapper.action_space, beneath.action_space
        if not (keeps or own is other or own == other):
            raise ValueError(
                f"{agent} sends the game's own actions, and the wrapper {type(wrapper).__name__} "
                "takes others: play it without that wrapper"
            )


class _Tap(gym.ObservationWrapper[Any, Any, Any]):
    latest: np.ndarray

    def observation(self, observation: np.ndarray) -> np.ndarray:
        self.latest = np.array(observation)
        return observation


@contextlib.contextmanager
def tapped(env: Env) -> Iterator[_Tap | None]:
    """While this lasts, keep the latest observation from beneath any re-encoding."""
    encoder = first_encoder(env)
    if not isinstance(encoder, gym.Wrapper):
        yield None
        return
    tap = _Tap(encoder.env)
    encoder.env = tap
    try:
        yield tap
    finally:
        encoder.env = tap.env
