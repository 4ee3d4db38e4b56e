"""Each run's best fixed point: by a formula where there is one, else by a certified solve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.convex.costs.base import CostSequence
from bandit_envs.convex.costs.written import FunctionsByRun
from bandit_envs.convex.hindsight.certificate import TOLERANCE, CertificateError, UnprovedError
from bandit_envs.convex.hindsight.solve import Solution, minimize
from bandit_envs.convex.hindsight.totals import Total
from bandit_envs.core.layers import State

_REMEMBERED = 256
_IN_EXPECTATION = -1
"""The key, among the numbers of rounds, under which the point of least expected cost is kept."""
_RUNS_CHECKED = 4


class Best(NamedTuple):
    """Each run's least total cost, and its point as ``[coordinate, run]``; NaN after a failure."""

    loss: Vector
    point: Matrix
    failure: UnprovedError | None = None


@dataclass(frozen=True)
class Hindsight:
    """The costs that a batch has met.

    Attributes:
        schedule: The state of the sequence's schedule.
        mean_terms: The mean of each run's terms so far.
        closed_form: Whether a formula gives the best point.
        is_shared: Whether every run meets the same costs.
        solved: The solutions of shared costs, by the number of rounds.
    """

    sequence: CostSequence
    schedule: State
    ledger: State
    mean_terms: Matrix
    closed_form: bool
    is_shared: bool
    solved: dict[int, Solution]

    @property
    def _runs(self) -> int:
        return len(self.ledger["paid"])

    def best(self, rounds: int, checkpoints: Sequence[int]) -> Best:
        """Return the best of the first rounds. Later ``checkpoints`` may be solved on the way."""
        if rounds == 0:
            return self._for_every_run(0.0, self.sequence.domain.centre)
        if self.closed_form:
            return self.best_by_formula(rounds)
        if self.is_shared:
            solution = self.solved.get(rounds) or self._solve_shared(rounds, checkpoints)
            return self._for_every_run(*solution)
        totals = (self._total(run, rounds) for run in range(self._runs))
        if isinstance(self.sequence, FunctionsByRun):
            found = minimize(list(totals), self.sequence.sums_by_run)
        else:
            found = [minimize([total])[0] for total in totals]
        losses, points, failures = zip(*found, strict=True)
        return Best(np.array(losses), np.stack(points, axis=1), next(filter(None, failures), None))

    def best_by_formula(self, rounds: int | Indices) -> Best:
        point = self.sequence.best_of_mean(self.mean_terms)
        assert point is not None
        return Best(self._summed_total(rounds, point), point)

    def check_against_play(self, rounds: int, best: Best, latest: Matrix) -> None:
        """Refuse a best point that the cheapest point played, or the ``latest``, beats.

        Only a user's cost or domain can give one.
        """
        low, high = self.sequence.cost_range
        checked = self.ledger["least"].argsort()[:_RUNS_CHECKED]
        # Runs that share their costs share one total, which is asked about their points at once.
        groups = [checked] if self.is_shared else checked[:, None]
        for runs in groups:
            run = runs[0]
            played = np.vstack([self.ledger["cheapest"].T[runs], latest.T[runs]])
            if self.sequence.summed:
                totals = self._summed_total(rounds, played.T, np.full(len(played), run))
            else:
                totals = self._total(run, rounds).values(played)
            least = best.loss[run]
            scale = max(1.0, min(abs(least), rounds * (high - low)))
            if totals.min() < least - 2 * TOLERANCE * scale - 1e-14 * abs(least):
                raise CertificateError(
                    f"the point {played[totals.argmin()]} was played, and its total cost "
                    f"{totals.min():.9g} is below the {least:.9g} of the best point found. The "
                    "cost is not convex, it is rounded, its gradient or domain is wrong, or it is "
                    "batched and a row's answer depends on the other rows"
                )

    def best_in_expectation(self, rounds: int, horizon: int) -> Vector:
        """Return the total so far at the point of least expected cost; NaN if that is unknown."""
        schedule = self.sequence.schedule
        unknown = np.full(self._runs, np.nan)
        if self.sequence.summed:
            points = self.sequence.best_of_mean(schedule.mean_vector(self.schedule))
            assert points is not None
            return self._summed_total(rounds, points)
        if self.sequence.steerable:
            return unknown
        if rounds == 0:
            return np.zeros(self._runs)
        if _IN_EXPECTATION not in self.solved:
            # As many rounds as the horizon's, so that the tolerance is that of `best_loss`.
            counts = np.full(len(schedule.table), horizon / len(schedule.table))
            total = self.sequence.total(schedule.table.T.copy(), counts)
            self.solved[_IN_EXPECTATION] = minimize([total])[0]
        _, point, failure = self.solved[_IN_EXPECTATION]
        if failure:
            return unknown
        return np.array([self._total(run, rounds).value(point) for run in range(self._runs)])

    def _for_every_run(
        self, loss: float, point: Vector, failure: UnprovedError | None = None
    ) -> Best:
        points = np.repeat(point[:, None], self._runs, axis=1)
        return Best(np.full(self._runs, loss), points, failure)

    def _summed_total(
        self, rounds: int | Indices, points: Matrix, runs: Indices | slice = slice(None)
    ) -> Vector:
        terms = np.ascontiguousarray(self.mean_terms[:, runs])
        at_mean = self.sequence.values(terms, np.ascontiguousarray(points))
        return rounds * at_mean + self.sequence.spread_weight * self.ledger["spread"][runs]

    def _total(self, run: int, rounds: int) -> Total:
        log = self.ledger["log"]
        if log.size:
            return self.sequence.total(log[:rounds, :, run].T.copy(), np.ones(rounds))
        key = self.schedule["keys"][run : run + 1]
        return self.sequence.of_run(run).total(*self.sequence.schedule.history(key, rounds))

    def _solve_shared(self, rounds: int, checkpoints: Sequence[int]) -> Solution:
        """Solve the total that every run shares, along with those of the checkpoints to come."""
        later = [t for t in checkpoints if t > rounds]
        ends = [rounds, *later[: self.sequence.solves_ahead]]
        found = minimize([self._total(0, end) for end in ends])
        if len(self.solved) >= _REMEMBERED:
            self.solved.clear()
        self.solved.update(zip(ends, found, strict=True))
        return found[0]
