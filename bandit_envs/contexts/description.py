"""What an agent may know of a game with contexts."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from bandit_envs.arms.description import ArmsDescription
from bandit_envs.arrays import Keys
from bandit_envs.contexts.round import ContextRound


@dataclass(frozen=True, kw_only=True)
class ContextDescription(ArmsDescription):
    """The observation is the loss, then the features, then each expert's distribution over arms.

    Attributes:
        contexts: The number of contexts, if the features are their one-hot code; else 0.
        features: The number of features.
        feature_range: Bounds on every feature.
        has_constant: Whether some feature is the same number, and not 0, in every round.
        experts: The number of experts whose advice is shown.
        comparator: What regret is to: ``"best arm per context"``, ``"best arm per row"``,
            ``"best expert"`` or ``"label"``.
    """

    family = "contexts"

    contexts: int
    features: int
    feature_range: tuple[float, float]
    has_constant: bool
    experts: int
    comparator: str

    def observation_space(self) -> gym.spaces.Box:
        counts = [1, self.features, self.experts * self.arms]
        ranges = self.observed_range, self.feature_range, (0.0, 1.0)
        low, high = np.repeat(ranges, counts, axis=0).T
        space = gym.spaces.Box(low, high, dtype=np.float64)
        vars(space)["bandit_loss"] = True
        return space

    def new_round(self, seeds: Keys) -> ContextRound:
        return ContextRound(self, seeds)
