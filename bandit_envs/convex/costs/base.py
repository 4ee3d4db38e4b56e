"""A `Cost` holds a user's settings. On a domain and a horizon it becomes a `CostSequence`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from bandit_envs.arrays import Grid, Matrix, Stack, Vector
from bandit_envs.checks import MAX_LOSS
from bandit_envs.convex.costs.data import as_table, derived
from bandit_envs.convex.costs.schedules import Directions, Schedule, TableSchedule
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.hindsight.totals import Question, Total
from bandit_envs.kernels import Kernel, Steps, bind
from bandit_envs.kernels.steps import Values
from bandit_envs.tables import Table


@dataclass(frozen=True)
class Constants:
    """What holds of every round's noiseless cost, over the domain.

    Attributes:
        low: A bound below the cost.
        high: A bound above it.
        lipschitz: L, or ``None`` if none is known.
        convexity: The cost is this strongly convex; 0 if it is not.
        smoothness: Its gradient's Lipschitz constant: 0 if it is linear, ``None`` if it has kinks.
    """

    low: float
    high: float
    lipschitz: float | None = None
    convexity: float = 0.0
    smoothness: float | None = None

    def __post_init__(self) -> None:
        if not max(abs(self.low), abs(self.high)) <= MAX_LOSS:
            raise ValueError(
                f"the cost ranges over [{self.low:g}, {self.high:g}]; the limit is {MAX_LOSS:g}"
            )


@dataclass(eq=False)
class CostSequence:
    """The costs of every round: a formula's kernel, and the schedule of its terms."""

    domain: Domain
    schedule: Schedule
    constants: Constants
    formula: dict[str, Any] = field(default_factory=dict)
    """The constants that the kernel names."""

    evaluate_kernel: Kernel = field(init=False, repr=False)
    """Writes ``value[run]`` at ``x[coordinate, run]``, and any rows of ``gradient``."""

    compiled = True
    has_gradient = True
    solves_ahead = 0
    """How many later checkpoints it pays to solve along with the present one."""
    summed = False
    """Whether the total is t times the cost of the mean terms, plus a multiple of their spread."""
    spread_weight = 0.0
    """That multiple. The spread is the sum of the terms' squared deviations from their mean."""

    @property
    def cost_range(self) -> tuple[float, float]:
        return self.constants.low, self.constants.high

    @property
    def steerable(self) -> bool:
        """Whether its terms are a direction in the unit ball, which an adversary may choose."""
        return isinstance(self.schedule, Directions)

    def of_run(self, run: int) -> "CostSequence":
        """Return the costs of one run, for a sequence that has other functions for each."""
        return self

    def _arguments(self, terms: Matrix, x: Matrix, value: Vector, gradient: Matrix) -> Values:
        return self.formula | {"terms": terms, "x": x, "value": value, "gradient": gradient}

    def evaluating(self, terms: Matrix, x: Matrix, value: Vector, gradient: Matrix) -> Steps:
        """Return the steps that write a round's costs at x, and any rows of ``gradient``."""
        return [bind(self.evaluate_kernel, self._arguments(terms, x, value, gradient))]

    def values(self, terms: Matrix, x: Matrix, gradient: Matrix | None = None) -> Vector:
        value = np.empty(x.shape[1])
        gradient = np.empty((0, len(value))) if gradient is None else gradient
        self.evaluate_kernel.call(self._arguments(terms, x, value, gradient))
        return value

    def at(self, t: int, terms: Vector, points: Matrix) -> Vector:
        """Return one cost, at each row of ``points``."""
        return self.values(np.repeat(terms[:, None], len(points), axis=1), points.T.copy())

    def minimizing(self, terms: Matrix, points: Matrix) -> Steps:
        """Return the steps that write where each run's cost with these terms is least."""
        raise NotImplementedError

    def best_of_mean(self, terms: Matrix) -> Matrix | None:
        """Return each run's best point for one round with these terms, if a formula gives it."""
        return None

    def sums(self, questions: list[Question]) -> Iterator[Stack]:
        """Answer the questions that a total of a user's cost asks."""
        raise NotImplementedError

    def total(self, terms: Matrix, counts: Vector) -> Total:
        """Return the sum of the rounds in a history, as the hindsight solver takes it."""
        raise NotImplementedError


class Cost(ABC):
    """The settings of a convex cost, before it is given a domain and a horizon.

    Example:
        >>> Linear([3, 4]).on(Ball(2), horizon=10).constants.high
        5.0
    """

    noise = 0.0
    """The standard deviation of the observation noise, unless the game is given another."""

    @abstractmethod
    def on(self, domain: Domain, horizon: int) -> CostSequence:
        """Return the costs of a game, or refuse the domain."""

    def size(self) -> tuple[int | None, int | None]:
        """Return the dimension and the number of rounds that its data suggest, if any."""
        return None, None


@dataclass(eq=False)
class ScheduledCost(Cost):
    """A formula in a vector: the user's own, or a direction drawn each episode.

    Attributes:
        schedule: For a drawn direction, ``"fixed"`` (the default), ``"iid"``, ``"drifting"`` or
            ``"switching"``. For a table, ``"in-order"`` (the default) or any of the last three.
        switches: How often a switching direction is drawn again, at even intervals.
        turns: How many full turns a drifting direction makes in an episode.
    """

    _: KW_ONLY
    schedule: str | None = None
    switches: int = 3
    turns: float = 0.5

    _table: Table | None = field(default=None, init=False, repr=False)

    def size(self) -> tuple[int | None, int | None]:
        if self._table is None:
            return None, None
        rows, columns = self._table.values.shape
        return columns, rows if rows > 1 and self.schedule in (None, "in-order") else None

    def _keep(self, name: str) -> None:
        """Replace an argument by its checked table, which copies of the cost then share."""
        source = getattr(self, name)
        if source is not None:
            self._table = as_table(source, name)
            setattr(self, name, self._table)

    def _vectors(self, domain: Domain) -> Grid | None:
        if self._table is not None and self._table.values.shape[1] != domain.dim:
            raise ValueError(
                f"the domain has {domain.dim} coordinates, but the {type(self).__name__} cost's "
                f"vectors have {self._table.values.shape[1]}"
            )
        return None if self._table is None else self._table.values

    def _schedule(self, domain: Domain, horizon: int, rows: Grid | None = None) -> Schedule:
        """Schedule its table, or ``rows`` worked out from it; with no table, a direction."""
        if self._table is None:
            return Directions(self.schedule or "fixed", domain, horizon, self.switches, self.turns)
        if (self.switches, self.turns) != (ScheduledCost.switches, ScheduledCost.turns):
            raise ValueError("switches and turns are for drawn directions; a table's rows set both")
        table = self._table if rows is None else derived(self._table, rows, "the data")
        return TableSchedule(self.schedule or "in-order", table, horizon)
