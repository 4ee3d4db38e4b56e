"""A user's own cost, written in Python."""

import copy
import itertools
import math
import numbers
import reprlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.checks import MAX_LOSS, flag, interval, numeric, positive, real
from bandit_envs.convex.costs.base import Constants, Cost, CostSequence
from bandit_envs.convex.costs.schedules import Schedule
from bandit_envs.convex.domains.base import MAX_COORDINATE, Domain, coordinates
from bandit_envs.convex.hindsight.totals import FunctionTotal, Question
from bandit_envs.core.policy_function import as_array
from bandit_envs.core.simplex import first_outside, run_outside
from bandit_envs.kernels import Steps, bind, kernel

_ROUNDING = 1e-9
# A network's sums in float32 are good to about this share.
_FLOAT32_ROUNDING = 1e-4
NOT_FIXED = "the cost is marked fixed, but rounds 0 and {t} differ at {x}"
CELLS_AT_ONCE = 2**20
_FLOAT = np.dtype(np.float64)


@dataclass(eq=False)
class Function(Cost):
    """Your own ``cost(t, x)``, convex in x, for t from 0.

    It must depend on t and x alone: the best point in hindsight is found by calling it again.
    It is called only on the domain.

    Args:
        bound: M, with ``|cost| <= M`` on the domain; or the pair ``(low, high)``.
        gradient: ``gradient(t, x)``, a subgradient. With it, ``best_loss`` is proved.
        minimizer: ``minimizer(t)``, the point of the domain at which round t's cost is least. It
            spares dynamic regret a solve each round.
        lipschitz: L, if you know one. Most agents need it.
        convexity: How strongly convex it is.
        smoothness: The gradient's Lipschitz constant; 0 for a linear cost.
        fixed: Promise that t plays no part. Hindsight then calls it once a point, not once a round.
        batched: ``cost`` and ``gradient`` take ``x[runs, d]``, and return ``[runs]`` and
            ``[runs, d]``. `compare` then calls them once a round for all its runs.

    Example:
        >>> cost = Function(lambda t, x: abs(x[0] - 0.5), bound=1.5, fixed=True)
        >>> round(play(gym.make("BanditConvex-v0", cost=cost, horizon=10), "centre").regret, 3)
        5.0
    """

    cost: Callable[[int, np.ndarray], Any]
    bound: float | tuple[float, float] = 1.0
    _: KW_ONLY
    gradient: Callable[[int, np.ndarray], Any] | None = None
    minimizer: Callable[[int], ArrayLike] | None = None
    lipschitz: float | None = None
    convexity: float = 0.0
    smoothness: float | None = None
    fixed: bool = False
    batched: bool = False

    def __post_init__(self) -> None:
        if not (callable(self.cost) and (self.gradient is None or callable(self.gradient))):
            raise ValueError("cost and gradient must be functions of (t, x)")
        if not (self.minimizer is None or callable(self.minimizer)):
            raise ValueError("minimizer must be a function of t")
        flag("fixed", self.fixed)
        flag("batched", self.batched)
        self.constants()

    def constants(self) -> Constants:
        if np.ndim(self.bound):
            low, high = interval("bound", self.bound)
        else:
            high = positive("bound", self.bound, MAX_LOSS)
            low = -high
        convexity = real("convexity", self.convexity, 0)
        lipschitz = None if self.lipschitz is None else positive("lipschitz", self.lipschitz)
        smooth = None if self.smoothness is None else real("smoothness", self.smoothness, convexity)
        return Constants(low, high, lipschitz, convexity, smooth)

    def on(self, domain: Domain, horizon: int) -> CostSequence:
        return Functions(self, domain)


@kernel
def add_rows(rows: Matrix, sums: Vector, errors: Vector, sizes: Vector) -> None:
    """Knuth's two-sum keeps what each addition rounds off, which differences of totals need."""
    for row in range(len(rows)):
        for i in range(rows.shape[1]):
            before, term = sums[i], rows[row, i]
            sums[i] = before + term
            added = sums[i] - before
            errors[i] += (before - (sums[i] - added)) + (term - added)
            sizes[i] += abs(term)


class Functions(CostSequence):
    """Calls a `Function`, in play and in hindsight, and checks what it returns."""

    compiled = False
    _first_round = 0
    """The round at which its `sums` begin."""

    def __init__(self, given: Function, domain: Domain) -> None:
        super().__init__(domain, Schedule(), given.constants())
        self._given = given
        self.fixed = given.fixed
        self.has_gradient = given.gradient is not None
        # Differences take 2d points a solve, and all the solves hold theirs at once.
        self.solves_ahead = CELLS_AT_ONCE // domain.dim ** (1 if self.has_gradient else 2) // 2
        low, high = self.constants.low, self.constants.high
        self._slack = _ROUNDING * (high - low)
        self._range = low - self._slack, high + self._slack

    def _caller(
        self, name: str, shape: tuple[int, ...]
    ) -> Callable[[int, Matrix], Sequence[Any] | np.ndarray]:
        """Return the user's "cost" or "gradient" as a function from points to this shape."""
        function = getattr(self._given, name)
        read = _one_number if name == "cost" else _one_slope

        def together(t: int, points: Matrix) -> np.ndarray:
            output = function(t, points.copy("K"))
            if type(output) is not np.ndarray or output.dtype is not _FLOAT:
                output = as_array(f"{name}({t}, x)", output)
            if output.shape != shape:
                raise ValueError(
                    f"a batched {name}({t}, x) must return one {'row' if shape[1:] else 'number'} "
                    f"a run, of shape {shape}, got shape {output.shape}"
                )
            return output

        def one_by_one(t: int, points: Matrix) -> list[Any]:
            return [read(function(t, x), t, x) for x in points.copy()]

        return together if self._given.batched else one_by_one

    def _past_bound(self, t: int, x: Vector, value: float) -> str:
        return (
            f"cost({t}, {x}) is {value:g}, past its stated bound: it must lie in "
            f"[{self.constants.low:g}, {self.constants.high:g}] on the whole domain. "
            "The argument bound= sets that"
        )

    def _outputs(self, name: str, rounds: range, points: Matrix) -> np.ndarray:
        """Return the "cost" as ``[round, point]``, or the "gradient" with one more axis."""
        is_cost = name == "cost"
        shape = points.shape[: 1 if is_cost else 2]
        call = self._caller(name, shape)
        outputs = np.empty((len(rounds), *shape))
        for index, t in enumerate(rounds):
            outputs[index] = call(t, points)
        rows = outputs.reshape(len(rounds) * len(points), -1)
        low, high = self._range if is_cost else (-MAX_COORDINATE, MAX_COORDINATE)
        if (fault := first_outside(rows, low, high)) >= 0:
            t = rounds[fault // len(points)]
            x = points[fault % len(points)]
            if is_cost:
                raise ValueError(self._past_bound(t, x, rows[fault, 0]))
            coordinates(f"gradient({t}, x)", rows[fault])  # It raises.
        return outputs

    def at(self, t: int, terms: Vector, points: Matrix) -> Vector:
        return self._outputs("cost", range(t, t + 1), points)[0]

    def evaluating(self, terms: Matrix, x: Matrix, value: Vector, gradient: Matrix) -> Steps:
        points = x.T
        low, high = self._range
        needs_gradient = len(gradient) > 0
        of_all = self._caller("cost", value.shape)
        of_one = self._caller("cost", (1,))

        def evaluate(t: int) -> None:
            value[:] = of_all(t, points)
            if self.fixed and t:
                run = t % len(value)  # One run a round, so that the check costs a batch little.
                now = value[run]
                first = of_one(0, points[run : run + 1])[0]
                if not (math.isclose(now, first, abs_tol=self._slack) or math.isnan(now)):
                    raise ValueError(NOT_FIXED.format(t=t, x=points[run]))
            if needs_gradient:
                gradient.T[:] = self._outputs("gradient", range(t, t + 1), points)[0]

        def explain(run: int, t: int) -> str:
            return self._past_bound(t, points[run], value[run])

        limits = {"values": value[:, None], "low": low, "high": high}
        return [evaluate, bind(run_outside, limits, explain)]

    def of_run(self, run: int) -> "Functions":
        return self

    def sums(self, questions: list[Question]) -> Iterator[Stack]:
        """Answer questions about one function, listed by their rounds, in one pass over those.

        Each answer holds the sums, their rounding errors, and the sums of absolute values.
        """
        name = questions[0][0]
        keys = [points.tobytes() for _, points, _ in questions]
        # Equal questions share their rows. Those that need the most rounds come first.
        distinct = dict(zip(keys[::-1], (points for _, points, _ in questions[::-1]), strict=True))
        ends = dict(zip(distinct, itertools.accumulate(map(len, distinct.values())), strict=True))
        stacked = np.concatenate(list(distinct.values()))
        done = 0
        totals = np.zeros((3, *stacked.shape[: 1 if name == "cost" else 2]))
        for index, (_, asked, rounds) in enumerate(questions):
            points = stacked[: max(ends[key] for key in keys[index:])]
            while block := range(done, min(rounds, done + 1 + CELLS_AT_ONCE // points.size)):
                played = range(self._first_round + block.start, self._first_round + block.stop)
                rows = self._outputs(name, played, points).reshape(len(block), -1)
                done = block.stop
                add_rows.run(rows, *totals.reshape(3, -1))
            yield totals[:, : ends[keys[index]]][:, -len(asked) :].copy()

    def total(self, terms: Matrix, counts: Vector) -> FunctionTotal:
        return FunctionTotal(self, terms, counts, self.fixed)

    def total_of_round(self, t: int, times: int) -> FunctionTotal:
        """Return round t's cost alone, taken so many times."""
        later = copy.copy(self)
        later._first_round = t
        return FunctionTotal(later, np.empty((0, 1)), np.array([float(times)]), fixed=True)

    def stated_minimizer(self, t: int) -> Vector | None:
        """Return where the user says that round t's cost is least, if they do."""
        if self._given.minimizer is None:
            return None
        point = coordinates(f"minimizer({t})", self._given.minimizer(t), self.domain.dim)
        if not self.domain.contains(point, _FLOAT32_ROUNDING):
            raise ValueError(
                f"minimizer({t}) is {point}, which is outside {self.domain}: it must be the best "
                "point of the domain"
            )
        return self.domain.project(point)


def _one_slope(value: object, t: int, x: Vector) -> Vector:
    slope = numeric(name := f"gradient({t}, x)", value)
    return slope.copy() if slope.shape == x.shape else coordinates(name, slope, len(x))


def _one_number(value: ArrayLike | None, t: int, x: Vector) -> float:
    if isinstance(value, float):
        return value
    if value is None or (not isinstance(value, numbers.Real) and np.size(value) != 1):
        raise ValueError(
            f"cost({t}, x) must return one number, got {reprlib.repr(value)}. "
            "For a cost of many points at once, give Function(cost, batched=True)"
        )
    return float(np.asarray(value).item())
