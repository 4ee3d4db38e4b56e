"""Loss sequences in which each round is about one row of a table: a context, or an example."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.recorded import FromTable
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arms.stochastic import Noisy
from bandit_envs.arrays import Grid, Indices, Keys, Matrix, Stack, aligned
from bandit_envs.checks import MAX_ARMS, MAX_DIM, MAX_LOSS, numeric, whole
from bandit_envs.contexts.comparators import BEST_MAP, BEST_OF_ROW, LABEL
from bandit_envs.core.layers import State
from bandit_envs.kernels import Kernel, Steps, bind, kernel
from bandit_envs.streams import stream_keys, uniform
from bandit_envs.tables import Table, sources
from bandit_envs.tables.loading import TableLike
from bandit_envs.tables.sheet import Classes

MAX_MEANS = 10**6
"""The most contexts times arms."""

MeansOfRound = Callable[[int], ArrayLike]
Constants = dict[str, int | np.ndarray]


class Rows(LossSequence):
    """Its state holds ``row``, each run's row for the round to come.

    Attributes:
        pick_kernel: Writes ``row`` for round ``t + 1``, the one after the horizon included.
        comparator: What regret is to, unless there are experts.
    """

    rows: int
    pick_kernel: Kernel
    comparator: str

    def constants(self) -> Constants:
        """Return what its kernels name beside the state. Runs share these, and never copy them."""
        return {"rows": self.rows}

    def start(self, keys: Keys) -> State:
        return {"row": aligned(len(keys), dtype=np.int64), "row_keys": stream_keys(keys, "rows")}

    def filling(self, state: State, losses: Matrix) -> Steps:
        return [bind(self.fill_kernel, state | self.constants() | {"losses": losses})]

    def expected(self, rounds: int) -> Grid:
        """Return ``[row, arm]``, in proportion to the mean totals of the first rounds."""
        raise NotImplementedError


@kernel
def draw_row(rows: int, row_keys: Keys, t: int, row: Indices) -> None:
    for run in range(len(row)):
        row[run] = int(uniform(row_keys[run], t + 1) * rows)


@kernel
def pick_means(table: Stack, row: Indices, t: int, means: Matrix) -> None:
    arms, runs = means.shape
    now = table[t % len(table)]
    for i in range(arms):
        for run in range(runs):
            means[i, run] = now[np.uint64(row[run]), i]


class Means(Rows, Noisy):
    """Each round draws a context uniformly, and losses round that context's means.

    Args:
        means: ``[context, arm]``; or that for each round, as an array or a function of t.
        bounds: The range of Gaussian means. By default it holds [0, 1] and the first table.
    """

    pick_kernel = draw_row
    comparator = BEST_MAP

    def __init__(
        self,
        means: TableLike | MeansOfRound,
        noise: str,
        sigma: ArrayLike | None,
        bounds: tuple[float, float] | None,
    ) -> None:
        if isinstance(means, Table):
            self.names = means.names
            means = means.values
        self.function = means if callable(means) else None
        first = self.function(0) if self.function else means
        sources.check_shape(first, "means")
        table = numeric("means", sources.dense(first))
        self.moves = self.function is not None or table.ndim == 3
        is_stack = table.ndim == 3 and self.function is None
        if not (table.ndim == 2 or is_stack) or not table.size:
            raise ValueError(
                "means must have a row a context and a column an arm, or be such a table for "
                f"each round; got shape {table.shape}"
            )
        self.arms = whole("the number of arms (columns) in means", table.shape[-1], 2, MAX_ARMS)
        most = min(MAX_DIM, MAX_MEANS // self.arms)
        self.rows = whole("the number of contexts (rows) in means", table.shape[-2], 1, most)
        if noise == "gaussian" and not bounds:
            known = table[abs(table) <= MAX_LOSS]
            bounds = float(known.min(initial=0)), float(known.max(initial=1))
        self._bounds = bounds or (0.0, 1.0)
        super().__init__(noise, sigma, self._bounds)
        self.means = np.array(self._checked(table).reshape(-1, self.rows, self.arms), order="C")
        self.compiled = self.function is None
        self._summed = 0, np.zeros((self.rows, self.arms))

    def start(self, keys: Keys) -> State:
        """Its ``table`` is there only if a function writes each round's."""
        state = super().start(keys) | self._state(aligned(self.arms, len(keys)))
        return state | {"table": self.means.copy()} if self.function else state

    def constants(self) -> Constants:
        return super().constants() | ({} if self.function else {"table": self.means})

    def filling(self, state: State, losses: Matrix) -> Steps:
        def ask(t: int) -> None:
            state["table"][0] = self._at(t)

        picking = bind(pick_means, state | self.constants())
        steps = [picking, *super().filling(state, losses)]
        return [ask, *steps] if self.function else steps

    def _at(self, t: int) -> Matrix:
        assert self.function
        means, shape = numeric(f"means({t})", self.function(t)), (self.rows, self.arms)
        if means.shape != shape:
            raise ValueError(f"means({t}) has shape {means.shape}, and means(0) had {shape}")
        return self._checked(means, f"means({t})")

    def expected(self, rounds: int) -> Grid:
        if not self.function:
            return self.means[:rounds].sum(axis=0)
        # A curve asks at each checkpoint, so the sum goes on from the last.
        done, total = self._summed
        if done > rounds:
            done, total = 0, np.zeros_like(total)
        for t in range(done, rounds):
            total = total + self._at(t)
        self._summed = rounds, total
        return total

    def _checked(self, means: np.ndarray, what: str = "means") -> np.ndarray:
        low, high = self._bounds
        if not (means.min() >= low and means.max() <= high):
            place = np.argwhere(~((means >= low) & (means <= high)))[0].tolist()
            hint = "; loss_range sets that range" if self.gaussian_sigma else ""
            raise ValueError(
                f"means must lie in [{low:g}, {high:g}], "
                f"but {what}{place} is {means[tuple(place)]}{hint}"
            )
        return means


@kernel
def _shuffle(row_keys: Keys, deck: Indices, order: Matrix) -> None:
    """Deal the first rows of a Fisher-Yates shuffle. ``deck`` counts up, and is left so."""
    for run in range(len(row_keys)):
        for t in range(len(order)):
            other = t + int(uniform(row_keys[run], t) * (len(deck) - t))
            order[t, run], deck[other] = deck[other], deck[t]
        for t in range(len(order)):
            other = t + int(uniform(row_keys[run], t) * (len(deck) - t))
            deck[other] = other


@kernel
def deal_row(order: Matrix, t: int, row: Indices) -> None:
    for run in range(len(row)):
        row[run] = int(order[(t + 1) % len(order), run])


class _Dealt(Rows):
    """The rows in a new order each episode."""

    pick_kernel = deal_row

    def __init__(self, rows: int, horizon: int) -> None:
        self.rows, self._horizon = rows, horizon

    def start(self, keys: Keys) -> State:
        state = super().start(keys) | {"order": np.empty((self._horizon, len(keys)))}
        _shuffle.run(state["row_keys"], np.arange(self.rows), state["order"])
        return state


@kernel
def fill_from_labels(labels: Indices, row: Indices, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = labels[np.uint64(row[run])] != i


class Labels(_Dealt):
    """The loss is 1 unless the arm is the row's label."""

    fill_kernel = fill_from_labels
    comparator = LABEL

    def __init__(self, labels: Classes, horizon: int) -> None:
        super().__init__(len(labels.codes), horizon)
        self.labels, self.names = labels.codes, tuple(map(str, labels.names))
        self.arms = whole("the number of different labels", len(labels.names), 2, MAX_ARMS)

    def constants(self) -> Constants:
        return {"labels": self.labels}

    def expected(self, rounds: int) -> Grid:
        return (self.labels[:, None] != np.arange(self.arms)).astype(float)


@kernel
def fill_from_rows(table: Grid, row: Indices, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = table[np.uint64(row[run]), i]


class Shuffled(_Dealt):
    """A user's table of losses, whose rows are examples and have no order of their own."""

    fill_kernel = fill_from_rows
    comparator = BEST_OF_ROW

    def __init__(self, losses: FromTable, horizon: int) -> None:
        super().__init__(len(losses.table), horizon)
        self._losses = losses
        self.arms, self.names, self.loss_range = losses.arms, losses.names, losses.loss_range

    def constants(self) -> Constants:
        return {"table": self._losses.table}

    def expected(self, rounds: int) -> Grid:
        return self._losses.table


@kernel
def next_row(rows: int, t: int, row: Indices) -> None:
    for run in range(len(row)):
        row[run] = (t + 1) % rows


class InOrder(Rows):
    """Row t of a user's table of losses."""

    pick_kernel = next_row
    comparator = BEST_OF_ROW

    def __init__(self, losses: FromTable) -> None:
        self._losses, self.rows = losses, len(losses.table)
        self.arms, self.names, self.loss_range = losses.arms, losses.names, losses.loss_range

    def start(self, keys: Keys) -> State:
        return super().start(keys) | self._losses.start(keys)

    def filling(self, state: State, losses: Matrix) -> Steps:
        return self._losses.filling(state, losses)

    def expected(self, rounds: int) -> Grid:
        is_played = np.arange(self.rows) < rounds
        return np.where(is_played[:, None], self._losses.table, 0.0)
