"""What passes between a convex game and an agent: its description, and each round's arrays."""

import functools
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import IndexMatrix, Indices, Keys, Matrix, Stack, Vector, aligned
from bandit_envs.checks import MAX_LOSS, numeric
from bandit_envs.convex.domains.base import MAX_COORDINATE, Domain
from bandit_envs.convex.features import ConvexHistory, LateHistory
from bandit_envs.convex.feedback import LatePoints, PointFeedback
from bandit_envs.core.policy_function import as_array
from bandit_envs.core.queue import (
    can_arrive,
    explain_arrivals,
    new_arrivals,
    read_arrivals,
    runs_first,
)
from bandit_envs.core.round import Columns, Description, Feedback, Round
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Steps, bind, kernel
from bandit_envs.kernels.steps import Explain


@dataclass(frozen=True, kw_only=True)
class ConvexDescription(Description):
    """The constants hold for every round's noiseless cost, over the domain.

    Attributes:
        domain: The set that points are played in, with its centre and its radii r and R.
        cost_range: Bounds on the noiseless cost. ``loss_range`` allows for the noise too.
        lipschitz: L, or ``None`` if the cost states none.
        convexity: The cost is this strongly convex; 0 if it is not.
        smoothness: The gradient's Lipschitz constant: 0 for linear costs, ``None`` if unknown.
        noise: The standard deviation of the Gaussian noise on each observation.
        switching_cost: What the agent pays for each unit of distance that it moves. It is in
            ``loss_range``, and in none of the constants.

    Example:
        >>> describe(gym.make("BanditConvex-v0", cost=Linear([3, 4]))).lipschitz
        5.0
    """

    family = "convex"
    played = "point"
    policy_is_centre = True

    domain: Domain
    cost_range: tuple[float, float]
    lipschitz: float | None = None
    convexity: float = 0.0
    smoothness: float | None = None
    noise: float = 0.0
    switching_cost: float = 0.0

    @property
    def dim(self) -> int:
        """The number of coordinates of a point."""
        return self.domain.dim

    @property
    def bound(self) -> float:
        """M, a bound on the size of the noiseless cost."""
        return max(map(abs, self.cost_range))

    @property
    def queries(self) -> int:
        """The number of points in an action."""
        return 2 if self.feedback == "two-point" else 1

    @property
    def width(self) -> int:
        return self.dim

    @property
    def takes_declared(self) -> bool:
        return self.reads_policy

    @property
    def unit_range(self) -> tuple[float, float]:
        low, high = self.cost_range
        return low, high + dearest_move(self.domain, self.switching_cost)

    @property
    def bounding_box(self) -> tuple[Vector, Vector]:
        return self.domain.bounds

    @functools.cached_property
    def action_box(self) -> tuple[Vector, Vector]:
        """[-1, 1]^d if the domain fits there, else its bounding box, rounded out to float32."""
        low, high = self.domain.bounds
        if max(-low.min(), high.max()) <= 1 + 1e-12:
            low = -np.ones_like(low)
            high = np.ones_like(high)
        return -_up_to_float32(-low), _up_to_float32(high)

    def action_space(self) -> gym.Space[Any]:
        low, high = (end.astype(np.float32) for end in self.action_box)
        if self.feedback == "two-point":
            low = np.stack([low, low])
            high = np.stack([high, high])
        return gym.spaces.Box(low, high, dtype=np.float32)

    def admitted(self, action: ArrayLike) -> ArrayLike:
        """A point past the action space is projected, as a batch agent's is."""
        points = as_array("act", action)
        if points.shape[-1:] != (self.dim,):
            return action  # The step says what is wrong with it.
        low, high = self.action_box
        if ((points < low) | (points > high)).any() and abs(points).max() <= MAX_COORDINATE:
            columns = points.reshape(-1, self.dim).T.copy()
            self.domain.project_columns(columns)
            return columns.T.reshape(points.shape)
        return points

    def new_round(self, seeds: Keys) -> "ConvexRound":
        return ConvexRound(self, seeds)

    def new_history(self, runs: int, discount: float) -> ConvexHistory:
        kind = LateHistory if self.is_delayed else ConvexHistory
        return kind(self.feature_scales(), self.domain.bounds, runs, discount)

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        given = numeric("the declared centre", policies)
        shape = (self.dim,) if runs is None else (runs, self.dim)
        if given.shape != shape:
            raise ValueError(f"the declared centre must have shape {shape}, got {given.shape}")
        if not abs(given).max() <= MAX_LOSS:
            raise ValueError(f"the declared centre must be finite, got {reprlib.repr(policies)}")
        return given.reshape(-1, self.dim).T.copy()


def dearest_move(domain: Domain, switching_cost: float) -> float:
    return switching_cost * 2 * domain.outer_radius


def _up_to_float32(numbers: Vector) -> Vector:
    nearest = numbers.astype(np.float32)
    return np.where(nearest < numbers, np.nextafter(nearest, np.inf), nearest).astype(np.float64)


_NO_CENTRE = """\
this game's adversary reads the centre y_t of the agent's play, and none was declared. Either
- call bandit_envs.declare(env, y) before each step;
- give your agent a policy() method, or a BatchAgent a centre() method, that returns it; or
- make the environment with sees="past", so that the adversary answers past points alone."""


@kernel
def _read_points(given: Matrix, low: Vector, high: Vector, points: Stack) -> int:
    """Copy each run's row to ``points[query, coordinate, run]``. Return a run at fault, or -1."""
    queries, dim, runs = points.shape
    for query in range(queries):
        for i in range(dim):
            slack = ROUNDING * max(abs(low[i]), abs(high[i]))
            for run in range(runs):
                x = points[query, i, run] = given[run, query * dim + i]
                if not low[i] - slack <= x <= high[i] + slack:
                    return run
    return -1


@kernel
def _run_without_centre(y: Matrix) -> int:
    for run in range(y.shape[1]):
        if np.isnan(y[0, run]):
            return run
    return -1


@kernel
def _run_with_bad_arrivals(
    window: int, low: float, high: float, t: int, arrivals: Indices, arrived_rounds: IndexMatrix,
    arrived_losses: Matrix,
) -> int:  # fmt: skip
    for run in range(len(arrivals)):
        if not 0 <= arrivals[run] <= len(arrived_rounds):
            return run
        for i in range(arrivals[run]):
            if not (
                can_arrive(arrived_rounds[i, run], t, window)
                and low <= arrived_losses[i, run] <= high
            ):
                return run
    return -1


class ConvexRound(Round):
    """``points[query, coordinate, run]`` cost ``values[query, run]``, whose mean is ``loss``."""

    game: ConvexDescription
    chosen = "the points"

    def __init__(self, game: ConvexDescription, seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.points = aligned(game.queries, game.dim, self.runs, fill=np.nan)
        self.values = aligned(game.queries, self.runs)
        self.gradient = aligned(game.dim if game.feedback == "gradient" else 0, self.runs)
        if game.delay:
            self.arrived = new_arrivals(game.delay, self.runs, self.parcels())

    def arrays(self) -> list[np.ndarray]:
        return [*super().arrays(), self.points, self.values, self.gradient]

    def parcels(self) -> dict[str, np.ndarray]:
        if self.game.feedback == "two-point":
            return {"arrived_points": self.points, "arrived_values": self.values}
        if self.game.feedback == "gradient":
            return {"arrived_points": self.points[0], "arrived_gradients": self.gradient}
        return {"arrived_points": self.points[0]}

    def arrived_feedback(self) -> dict[str, np.ndarray]:
        """Return the ``loss``, ``values`` and ``gradient`` of each arrival, on a first axis."""
        losses = self.arrived["arrived_losses"]
        no_gradients = np.empty((len(losses), 0, self.runs))
        return {
            "loss": losses,
            "values": self.arrived.get("arrived_values", losses[:, None]),
            "gradient": self.arrived.get("arrived_gradients", no_gradients),
        }

    def checking_arrivals(self) -> Steps:
        """Return the step that refuses arrivals which cannot be right."""
        assert self.game.delay
        low, high = self.game.loss_range
        slack = ROUNDING * max(abs(low), abs(high))
        limits = {"window": self.game.delay.window, "low": low - slack, "high": high + slack}
        return [bind(_run_with_bad_arrivals, self.arrived | limits, explain_arrivals)]

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.game.dim,) if self.game.queries == 1 else (self.game.queries, self.game.dim)

    def put(self, actions: ArrayLike) -> None:
        given = numeric("the action", actions)
        runs = self.runs
        if given.shape != self.sent.shape:
            each = "a point" if len(self.action_shape) == 1 else "two points"
            raise ValueError(
                f"expected {runs} action(s), each {each} of shape {self.action_shape}, "
                f"got shape {given.shape[1:] if runs == 1 else given.shape}"
            )
        self.sent[:] = given

    def checks(self) -> Steps:
        def explain(run: int, t: int) -> str:
            space = self.game.action_space()
            return f"the action must be finite and in {space}, got {self.sent[run]}"

        return self._reading(*self.game.action_box, explain)

    def choice_checks(self, name: str, is_action: bool) -> Steps:
        """Any finite point will do: it is projected, and so lies in the action space."""

        def explain(run: int, t: int) -> str:
            return f"{name} must return finite points, but in round {t} it gave {self.sent[run]}"

        far = np.full(self.game.dim, MAX_COORDINATE)
        return [*self._reading(-far, far, explain), *self.projecting()]

    def _reading(self, low: Vector, high: Vector, explain: Explain) -> Steps:
        values = {"given": self.sent.reshape(self.runs, -1), "low": low, "high": high}
        steps: Steps = [bind(_read_points, values | {"points": self.points}, explain)]
        if self.game.reads_policy:
            steps.append(bind(_run_without_centre, {"y": self.policy}, lambda run, t: _NO_CENTRE))
        return steps

    def projecting(self) -> Steps:
        return [step for points in self.points for step in self.game.domain.projecting(points)]

    @functools.cached_property
    def _played(self) -> np.ndarray:
        return self.points[0].T if len(self.points) == 1 else self.points.transpose(2, 0, 1)

    def actions(self) -> np.ndarray:
        return self._played.copy()

    def entries(self) -> Columns:
        entries = {"point": self._played} | {x: runs_first(y) for x, y in self.arrived.items()}
        if self.game.is_delayed:
            return entries
        if self.game.feedback == "two-point":
            entries["losses"] = self.values.T
        elif self.game.feedback == "gradient":
            entries["gradient"] = self.gradient.T
        return entries

    def read_info(self, info: Mapping[str, Any]) -> None:
        if self.game.is_delayed:
            read_arrivals(info, self.arrived)
            return
        if self.game.feedback == "two-point":
            self.read_entry(info, "losses", self.values)
            return
        self.values[0] = self.loss
        if self.game.feedback == "gradient":
            self.read_entry(info, "gradient", self.gradient)

    def feedback(self, kind: str, scaled: bool) -> Feedback:
        return LatePoints(self) if self.game.is_delayed else PointFeedback(self)
