"""The costs that an adversary writes as it goes, for one run or for each run of a batch."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from bandit_envs.arrays import Stack, Vector
from bandit_envs.convex.costs.function import CELLS_AT_ONCE, Function, Functions, add_rows
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.hindsight.totals import Question


class Written:
    """``cost(t, x)``, from the function of x that each round so far was given."""

    def __init__(self) -> None:
        self.rounds: list[Callable[[np.ndarray], Any]] = []

    def __call__(self, t: int, x: np.ndarray) -> Any:
        return self.rounds[t](x)


class FunctionsByRun(Functions):
    """A batched `Function` whose row i is the cost of run i. It is always given a row a run."""

    def __init__(self, given: Function, domain: Domain, runs: int) -> None:
        super().__init__(given, domain)
        self._runs = runs

    def of_run(self, run: int) -> Functions:
        cost = functools.partial(self._cost_in_run, run)
        return Functions(dataclasses.replace(self._given, cost=cost, batched=False), self.domain)

    def _cost_in_run(self, run: int, t: int, x: Vector) -> float:
        return self._caller("cost", (self._runs,))(t, np.tile(x, (self._runs, 1)))[run]

    def sums_by_run(self, questions: Mapping[int, Question]) -> Iterator[Stack]:
        """`sums`, for questions about several runs' costs. Each call answers a point of each."""
        (rounds,) = {rounds for _, _, rounds in questions.values()}
        most = max(len(points) for _, points, _ in questions.values())
        asked = np.tile(self.domain.centre, (most, self._runs, 1))
        for run, (_, points, _) in questions.items():
            asked[: len(points), run] = points
        totals = np.zeros((most, 3, self._runs))
        length = 1 + CELLS_AT_ONCE // self._runs
        for points, sums in zip(asked, totals, strict=True):
            for first in range(0, rounds, length):
                block = range(first, min(first + length, rounds))
                add_rows.run(self._outputs("cost", block, points), *sums)
        for run, (_, points, _) in questions.items():
            yield totals[: len(points), :, run].T.copy()
