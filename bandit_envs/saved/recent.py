"""What an adversary watches: p_t, or the arms' shares of the recent plays in its place."""

import math
from typing import Any

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.checks import real
from bandit_envs.kernels import inline
from bandit_envs.saved.population import MAX_WEIGHT, ArmsPopulation

# An arm that is never played keeps this much of an equal share.
_LEAST_SHARE = 0.01


@inline
def follow_shares(rate: Vector, shares: Matrix, arm: Indices) -> None:
    arms, runs = shares.shape
    for i in range(arms):
        for run in range(runs):
            played = 1.0 if arm[run] == i else _LEAST_SHARE / arms
            shares[i, run] += rate[run] * (played - shares[i, run])


class Watching(ArmsPopulation):
    """Reads p_t or, given a ``memory``, shares of the plays that fade over that many spans.

    A span is sqrt(K T) rounds: the time in which a tuned agent changes its mind.
    """

    @property
    def span(self) -> float:
        return math.sqrt(self.width * self.horizon)

    def watch(self, memory: float | None) -> dict[str, Any]:
        """Return a member's state. The members of one batch all watch the same thing."""
        self.reads_policy = memory is None
        if self.values.get("reads_policy", self.reads_policy) != self.reads_policy:
            raise ValueError("adversaries with a memory cannot share a batch with those without")
        self.values = {**self.values, "reads_policy": self.reads_policy}
        rounds = real("memory", memory or 0, 0, MAX_WEIGHT) * self.span
        return {"rate": 1 / max(rounds, 1), "shares": np.full(self.width, 1 / self.width)}
