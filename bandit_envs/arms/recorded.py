"""Sequences that the user supplies: a table, or a function of the round."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.layers import range_check
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arrays import Grid, Matrix
from bandit_envs.checks import MAX_ARMS, MAX_HORIZON, interval, numeric, whole
from bandit_envs.core.layers import State
from bandit_envs.kernels import Steps, kernel
from bandit_envs.tables import load_table
from bandit_envs.tables.loading import TableLike
from bandit_envs.tables.table import keep_source, make_table

Bounds = tuple[float, float]


@kernel
def fill_from_table(offset: float, sign: float, table: Grid, t: int, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        loss = offset + sign * table[t, i]
        for run in range(runs):
            losses[i, run] = loss


@kernel
def fill_nothing(losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = 0.0


class Blank(LossSequence):
    """No losses: the ground for an adversary that sets them all."""

    fill_kernel = fill_nothing

    def __init__(self, arms: int) -> None:
        self.arms = whole("arms", arms, 2, MAX_ARMS)


def default_range(least: float, greatest: float) -> Bounds:
    """Return [0, 1] if losses fit there, and else their extremes, set apart if they are equal."""
    if least >= 0 and greatest <= 1:
        return 0.0, 1.0
    if least == greatest:
        return least, greatest + max(1, abs(greatest))
    return least, greatest


class _Recorded(LossSequence):
    """Losses as they are, or gains in [low, high] as the losses ``high - gain``."""

    fill_kernel = fill_from_table

    def __init__(self, what: str, arms: int, bounds: Bounds) -> None:
        low, high = bounds
        self.arms = whole(f"the number of arms (columns) in {what}", arms, 2, MAX_ARMS)
        if what == "gains":
            self.loss_range, self._offset, self._sign = (0.0, high - low), high, -1.0
        else:
            self.loss_range, self._offset, self._sign = bounds, 0.0, 1.0

    def averaging(self, state: State, means: Matrix) -> Steps:
        return self.filling(state, means)


class FromTable(_Recorded):
    """Row t of a table."""

    def __init__(self, source: TableLike, what: str, bounds: Bounds | None = None) -> None:
        table = load_table(source, what)
        if bounds is None:
            bounds = default_range(table.least, table.greatest)
        low, high = interval("loss_range", bounds)
        if table.least < low or table.greatest > high:
            cell = table.locate((table.values < low) | (table.values > high))
            raise ValueError(f"{what} must lie in the range [{low:g}, {high:g}], but {cell}")
        super().__init__(what, table.values.shape[1], (low, high))
        self._source, self.names = table, table.names

    @property
    def table(self) -> Grid:
        return self._source.values

    def as_losses(self) -> "FromTable":
        """Return the same sequence, with a `table` that holds losses even if gains were given."""
        if self._sign > 0:
            return self
        losses = make_table(self._offset - self.table, "gains", self.names)
        return FromTable(keep_source(losses, self._source), "losses", self.loss_range)

    def filling(self, state: State, losses: Matrix) -> Steps:
        values = {"offset": self._offset, "sign": self._sign, "table": self.table}
        return super().filling(values, losses)


class FromFunction(_Recorded):
    """``function(t)``, for t from 0. It must depend on t alone: runs share each call."""

    compiled = False

    def __init__(
        self, function: Callable[[int], ArrayLike], what: str, bounds: Bounds | None = None
    ) -> None:
        self._function, self._what = function, what
        self._bounds = interval("loss_range", (0, 1) if bounds is None else bounds)
        super().__init__(what, numeric(f"{what}(0)", function(0)).size, self._bounds)

    def filling(self, state: State, losses: Matrix) -> Steps:
        row = np.empty((self.arms, 1))

        def call(t: int) -> None:
            given = numeric(f"{self._what}({t})", self._function(t))
            if given.shape != (self.arms,):
                raise ValueError(
                    f"{self._what}({t}) must be {self.arms} numbers, one an arm, "
                    f"got shape {given.shape}"
                )
            row[:, 0] = given

        # The row stands for every round's.
        table = np.broadcast_to(row.T, (MAX_HORIZON, self.arms))
        values = {"offset": self._offset, "sign": self._sign, "table": table}
        check = range_check(row, self._bounds, f"the function of {self._what}")
        return [call, check, *super().filling(values, losses)]
