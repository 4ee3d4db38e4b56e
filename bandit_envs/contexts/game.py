"""A K-armed game whose rounds are rows, each with what is shown of it."""

import functools
from dataclasses import dataclass
from typing import Any

from bandit_envs.arms.game import ArmsGame
from bandit_envs.arrays import Indices, Keys
from bandit_envs.contexts.batch import ContextBatch
from bandit_envs.contexts.comparators import BEST_EXPERT
from bandit_envs.contexts.description import ContextDescription
from bandit_envs.contexts.painter import ContextPainter
from bandit_envs.contexts.rows import Means, Rows
from bandit_envs.tables import Table


@dataclass(frozen=True, eq=False)
class ContextGame(ArmsGame):
    """Every wrapper of K-armed games changes it as it would any other.

    Attributes:
        features: ``[row, feature]``. Without them, a row of means shows its one-hot code.
        advice: ``[row, expert * K + arm]``.
    """

    sequence: Rows
    features: Table | None = None
    advice: Table | None = None

    @functools.cached_property
    def description(self) -> ContextDescription:
        rows, features, has_means = self.sequence, self.features, isinstance(self.sequence, Means)
        contexts = rows.rows if has_means and not features else 0
        own: dict[str, Any]
        own = {"features": contexts, "feature_range": (0.0, 1.0), "has_constant": False}
        if features:
            least, greatest = features.values.min(axis=0), features.values.max(axis=0)
            own = {
                "features": len(least),
                "feature_range": (min(features.least, 0.0), max(features.greatest, 1.0)),
                "has_constant": bool(((least == greatest) & (least != 0)).any()),
            }
        own |= {
            "contexts": contexts,
            "experts": self.advice.values.shape[1] // rows.arms if self.advice else 0,
            "comparator": BEST_EXPERT if self.advice else rows.comparator,
        }
        return ContextDescription(**vars(super().description) | own)

    def best_in_expectation(self, rounds: int) -> Indices:
        """Return the expert, or the arm of each context, with the least mean total."""
        if rounds not in self.solved:
            totals = self.sequence.expected(rounds)
            if self.advice:
                advice = self.advice.values.reshape(len(totals), -1, self.sequence.arms)
                totals = (advice @ totals[:, :, None]).sum(axis=0).T
            self.solved[rounds] = totals.argmin(axis=1)
        return self.solved[rounds]

    def start(self, seeds: Keys) -> ContextBatch:
        return ContextBatch(self, self.description.new_round(seeds))

    def painter(self) -> ContextPainter:
        return ContextPainter(self)
