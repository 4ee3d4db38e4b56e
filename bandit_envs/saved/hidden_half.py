"""Adversaries whose good arms are good only while the agent neglects them."""

import math
from typing import Any

from bandit_envs.arrays import Indices, Keys, Matrix, Vector, aligned
from bandit_envs.checks import real
from bandit_envs.core.layers import State
from bandit_envs.kernels import kernel
from bandit_envs.saved.population import MAX_WEIGHT
from bandit_envs.saved.recent import Watching, follow_shares
from bandit_envs.streams import stream_keys, uniform, uniforms


@kernel
def choose_by_neglect(
    reads_policy: bool, hidden: Vector, level: Vector, low: Vector, high: Vector, ranks: Matrix,
    shares: Matrix, keys: Keys, t: int, p: Matrix, losses: Matrix,
) -> None:  # fmt: skip
    arms, runs = losses.shape
    watched = p if reads_policy else shares
    for i in range(arms):
        for run in range(runs):
            is_good = (ranks[i, run] < hidden[run]) & (watched[i, run] <= level[run])
            good, usual = low[run], high[run]
            losses[i, run] = good if is_good else usual
        for run in range(runs):
            losses[i, run] = 1.0 if uniform(keys[run], t * arms + i) < losses[i, run] else 0.0


@kernel
def follow_recent_plays(reads_policy: bool, rate: Vector, shares: Matrix, arm: Indices) -> None:
    if not reads_policy:
        follow_shares(rate, shares, arm)


class HiddenHalf(Watching):
    """Bernoulli losses with one ``mean``, but for some hidden arms, drawn anew for each run.

    They are the share ``hidden`` of the arms, and at least one. Each is better by
    ``gap * sqrt(K / T)`` while its p_t is at most ``level / K``.
    """

    choose_kernel = choose_by_neglect
    observe_kernel = follow_recent_plays

    def member(
        self,
        hidden: float = 0.5,
        gap: float = 5,
        level: float = 1,
        mean: float = 0.5,
        memory: float | None = None,
    ) -> dict[str, Any]:
        lead = real("gap", gap, 0, MAX_WEIGHT) * math.sqrt(self.width / self.horizon)
        return self.watch(memory) | {
            "hidden": max(math.floor(real("hidden", hidden, 0, 1) * self.width), 1),
            "level": real("level", level, 0, MAX_WEIGHT) / self.width,
            "high": real("mean", mean, 0, 1),
            "low": max(mean - lead, 0),
        }

    def start(self, keys: Keys) -> State:
        ranks = aligned(self.width, len(keys))
        ranks[:] = uniforms(stream_keys(keys, "hidden arms"), self.width).argsort(0, "stable")
        return super().start(keys) | {"ranks": ranks}
