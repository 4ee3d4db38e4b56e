"""Each round's own minimum, for dynamic regret, and the length of the path of the minimizers."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.costs.base import CostSequence
from bandit_envs.convex.costs.function import Functions
from bandit_envs.convex.costs.written import FunctionsByRun
from bandit_envs.convex.hindsight.certificate import TOLERANCE, CertificateError
from bandit_envs.convex.hindsight.solve import Solution, minimize
from bandit_envs.convex.layers import ConvexLayer
from bandit_envs.core.layers import State
from bandit_envs.kernels import Steps, bind, every, kernel, zeros

_EACH_ROUND = -2
"""The key, among a game's solved numbers of rounds, under which single rounds' are kept."""


@kernel
def follow_minimizer(
    offset: float, total: Vector, path_length: Vector, last: Matrix, minimizer: Matrix,
    least: Vector, t: int, spare: Vector,
) -> None:  # fmt: skip
    dim, runs = last.shape
    squared_step = spare
    for run in range(runs):
        total[run] += least[run] - offset
        squared_step[run] = 0.0
    for i in range(dim):
        for run in range(runs):
            step = minimizer[i, run] - last[i, run]
            squared_step[run] += step * step
            last[i, run] = minimizer[i, run]
    if t > 0:
        for run in range(runs):
            path_length[run] += math.sqrt(squared_step[run])


class RoundMinima(ConvexLayer):
    """Keeps the ``total`` of each round's least cost, less ``offset``, and the ``path_length``."""

    def __init__(self, dim: int, offset: float) -> None:
        sums: State = {"total": zeros(), "path_length": zeros(), "least": zeros()}
        super().__init__(offset=offset, minimizer=zeros(dim), last=zeros(dim), **sums)

    def following(self, state: State, costs: "RoundCosts", spare: Vector) -> Steps:
        """Return the steps that find the minimum of the round just played, and enter it."""
        finding = costs.minimizing(state["minimizer"], state["least"])
        return [*finding, bind(follow_minimizer, state | {"spare": spare})]


@dataclass(frozen=True)
class RoundCosts:
    """A batch's costs, one round at a time.

    Attributes:
        terms: Those of the latest round.
        varies: Whether the terms change from round to round.
        solved: What has been solved of the costs, if other batches meet the same.
    """

    sequence: CostSequence
    terms: Matrix
    horizon: int
    varies: bool
    solved: dict[int, Any] | None

    def minimizing(self, points: Matrix, least: Vector) -> Steps:
        """Return the steps that write each run's least cost of the round, and its point."""
        sequence = self.sequence
        if isinstance(sequence, Functions):
            runs = range(len(least)) if isinstance(sequence, FunctionsByRun) else None

            def find(t: int) -> None:
                if runs is None:
                    least[:], points.T[:] = self._minimum_of_function(sequence, t)
                    return
                for run in runs:
                    least[run], points.T[run] = self._minimum_of_function(sequence.of_run(run), t)

            steps: Steps = [find]
            is_fixed = sequence.fixed
        else:
            no_gradient = np.empty((0, len(least)))
            steps = sequence.minimizing(self.terms, points)
            steps += sequence.evaluating(self.terms, points, least, no_gradient)
            is_fixed = not self.varies
        return every(self.horizon, 0, steps) if is_fixed else steps

    def _minimum_of_function(self, function: Functions, t: int) -> tuple[float, Vector]:
        point = function.stated_minimizer(t)
        if point is None:
            least, point, failure = self._solve(function, t)
            if failure:
                warnings.warn(_UNPROVED, stacklevel=1)
            return least, point
        stated = function.at(t, self.terms[:, 0], point[None]).item()
        if t.bit_count() <= 1:  # A solve checks it as the rounds double.
            least, better, _ = self._solve(function, t)
            low, high = function.cost_range
            if least < stated - TOLERANCE * (high - low):
                raise CertificateError(
                    f"minimizer({t}) is {point}, which costs {stated:.9g}, but {better} costs "
                    f"{least:.9g} in that round"
                )
        return stated, point

    def _solve(self, function: Functions, t: int) -> Solution:
        solved = {} if self.solved is None else self.solved.setdefault(_EACH_ROUND, {})
        if t not in solved:
            # It counts for every round, so that the errors sum to no more than `best_loss` has.
            ((total, point, failure),) = minimize([function.total_of_round(t, self.horizon)])
            solved[t] = total / self.horizon, point, failure
        return solved[t]


_UNPROVED = (
    "some runs have no dynamic regret: a round's own minimum could not be proved. Give the "
    "cost's gradient or its minimizer, as in Function(gradient=, minimizer=)"
)
