"""Notes on observation spaces.

A saved model keeps its observation space, and with it these notes of what it reads.
"""

from typing import NotRequired, TypedDict

import gymnasium as gym

_LOSS = "bandit_loss"
_FEATURES = "bandit_features"


class FeatureLayout(TypedDict):
    """Which `HistoryFeatures` a space holds."""

    version: int
    discount: float
    estimates: NotRequired[bool]


def note_loss(space: gym.spaces.Box) -> gym.spaces.Box:
    """Note that the space is a game's own, and return it."""
    setattr(space, _LOSS, True)
    return space


def is_noted_as_loss(space: object) -> bool:
    return getattr(space, _LOSS, False)


def note_features(space: gym.spaces.Box, layout: FeatureLayout) -> gym.spaces.Box:
    """Note that the space is that of `HistoryFeatures`, and return it."""
    setattr(space, _FEATURES, layout)
    return space


def features_of(space: object) -> FeatureLayout | None:
    return getattr(space, _FEATURES, None)
