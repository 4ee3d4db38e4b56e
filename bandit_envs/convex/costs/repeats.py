"""Checks that a user's cost answers hindsight as it answered play."""

import math
from typing import NamedTuple

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.costs.function import NOT_FIXED, Functions
from bandit_envs.draws import unit_vectors
from bandit_envs.streams import as_seeds

_SAMPLES = 128
_PROBES = 4
# A network's float32 sums depend on the size of the batch. Each is a share of the costs' spread,
# and then of their level.
_SUMS_ROUNDING = 1e-4
_LAST_DIGITS = 5e-7


class _Sample(NamedTuple):
    """One run's point in a round, and a probe, with their costs as play found them."""

    run: int
    points: Matrix
    costs: Vector


class CostSamples:
    """Keeps some rounds' costs. The probe shows a change that the point played would hide."""

    def __init__(self, sequence: Functions, horizon: int) -> None:
        self._sequence = sequence
        self._horizon = horizon
        count = min(horizon // 4, _SAMPLES)
        # At random, so that no period in a cost can fall between them.
        drawn = np.random.default_rng(0).choice(horizon, count, replace=False)
        # The early ones are for an episode that is cut short.
        self._rounds = {*drawn.tolist(), *(3**power for power in range(8))}
        domain = sequence.domain
        directions = unit_vectors(as_seeds(range(_PROBES)), 0, domain.dim, domain.level)
        self._probes = domain.centre + domain.inner_radius / 2 * directions.T
        self.clear()

    def clear(self) -> None:
        self._samples: dict[int, _Sample] = {}
        self._rounds_checked = 0

    def keep(self, points: Matrix, paid: Vector, t: int) -> None:
        """A step of the round, which is shown ``points[coordinate, run]`` and what they cost."""
        if t in self._rounds:
            run = t % len(paid)
            probe = self._probes[t % _PROBES]
            costs = np.array([paid[run], self._cost(t, run, probe)])
            self._samples[t] = _Sample(run, np.array([points[:, run], probe]), costs)

    def check(self, rounds: int) -> None:
        """Ask for the samples again: at the end, and on the way each time the rounds double."""
        is_due = rounds == self._horizon or rounds >= 2 * self._rounds_checked
        if not (is_due and self._samples and rounds > self._rounds_checked):
            return
        level = max(abs(sample.costs).max() for sample in self._samples.values())
        low, high = self._sequence.cost_range
        tolerance = _SUMS_ROUNDING * min(level, high - low) + _LAST_DIGITS * level
        for t, (run, points, costs) in self._samples.items():
            for point, then in zip(points, costs, strict=True):
                now = self._cost(t, run, point)
                if not math.isclose(now, then, abs_tol=tolerance):
                    raise ValueError(
                        f"round {t} cost {then:.9g} at {point}, and costs {now:.9g} there when it "
                        "is asked again for hindsight. A cost must depend on t and x alone: on no "
                        "state, on no value that changes later, nor on the other rows of a batch"
                    )
            # Play has already compared the points played with round 0.
            if self._sequence.fixed and abs(self._cost(0, run, points[1]) - costs[1]) > tolerance:
                raise ValueError(NOT_FIXED.format(t=t, x=points[1]))
        self._rounds_checked = rounds

    def _cost(self, t: int, run: int, point: Vector) -> float:
        return self._sequence.of_run(run).at(t, np.empty(0), point[None])[0]
