"""A convex game: what agents know of it, its round, its rules, its ledger and its runs."""

import functools
import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector, aligned
from bandit_envs.checks import MAX_LOSS, numeric, real, whole
from bandit_envs.convex.costs.base import CostSequence
from bandit_envs.convex.costs.function import Functions
from bandit_envs.convex.domains.base import MAX_COORDINATE, MAX_DENSE_DIM, ClosedFormDomain, Domain
from bandit_envs.convex.features import ConvexHistory
from bandit_envs.convex.feedback import PointFeedback
from bandit_envs.convex.hindsight.best import Best, Hindsight
from bandit_envs.convex.layers import explain_direction, shorten
from bandit_envs.convex.painter import ConvexPainter
from bandit_envs.core.game import Batch, Game
from bandit_envs.core.layers import State
from bandit_envs.core.ledger import CURVE_POINTS, Scores, balance
from bandit_envs.core.rendering import Painter
from bandit_envs.core.round import Columns, Description, Feedback, Round, nearest_zero
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.draws import NORMAL_LIMIT, normal_pair
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import Steps, allocate, bind, copying, kernel, zeros
from bandit_envs.kernels.steps import Explain
from bandit_envs.streams import as_seeds, stream_keys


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
        return self.cost_range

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

    def new_round(self, seeds: Keys) -> "ConvexRound":
        return ConvexRound(self, seeds)

    def new_history(self, runs: int, discount: float) -> ConvexHistory:
        return ConvexHistory(self.feature_scales(), self.domain.bounds, runs, discount)

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        given = numeric("the declared centre", policies)
        shape = (self.dim,) if runs is None else (runs, self.dim)
        if given.shape != shape:
            raise ValueError(f"the declared centre must have shape {shape}, got {given.shape}")
        if not abs(given).max() <= MAX_LOSS:
            raise ValueError(f"the declared centre must be finite, got {reprlib.repr(policies)}")
        return given.reshape(-1, self.dim).T.copy()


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


class ConvexRound(Round):
    """``points[query, coordinate, run]`` cost ``values[query, run]``, whose mean is ``loss``."""

    game: ConvexDescription
    chosen = "the points"

    def __init__(self, game: ConvexDescription, seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.points = aligned(game.queries, game.dim, self.runs, fill=np.nan)
        self.values = aligned(game.queries, self.runs)
        self.gradient = aligned(game.dim if game.feedback == "gradient" else 0, self.runs)

    def arrays(self) -> list[np.ndarray]:
        return [*super().arrays(), self.points, self.values, self.gradient]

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
        entries = {"point": self._played}
        if self.game.feedback == "two-point":
            entries["losses"] = self.values.T
        elif self.game.feedback == "gradient":
            entries["gradient"] = self.gradient.T
        return entries

    def read_info(self, info: Mapping[str, Any]) -> None:
        if self.game.feedback == "two-point":
            self.read_entry(info, "losses", self.values)
            return
        self.values[0] = self.loss
        if self.game.feedback == "gradient":
            self.read_entry(info, "gradient", self.gradient)

    def feedback(self, kind: str, scaled: bool) -> Feedback:
        return PointFeedback(self)


@kernel
def add_terms(mean: Matrix, spread: Vector, t: int, terms: Matrix) -> None:
    """Welford's sums: a total of squares would lose a small best loss to cancellation."""
    share, kept = 1 / (t + 1), t / (t + 1)
    for i in range(len(mean)):
        for run in range(len(spread)):
            apart = terms[i, run] - mean[i, run]
            mean[i, run] += share * apart
            spread[run] += kept * apart * apart


@kernel
def log_terms(log: Stack, t: int, terms: Matrix) -> None:
    for i in range(len(terms)):
        for run in range(terms.shape[1]):
            log[t, i, run] = terms[i, run]


@kernel
def keep_cheapest(cheapest: Matrix, least: Vector, t: int, points: Stack, values: Matrix) -> None:
    """Keep the point that cost each run the least, to check the best point against."""
    for run in range(len(least)):
        if t == 0 or values[0, run] < least[run]:
            least[run] = values[0, run]
            for i in range(len(cheapest)):
                cheapest[i, run] = points[0, i, run]


@kernel
def keep_samples(stride: int, samples: Matrix, t: int, points: Stack, values: Matrix) -> None:
    """Every ``stride`` rounds, keep one run's cost and then its point, to ask for again."""
    if t % stride == 0:
        sample = samples[t // stride]
        run = t // stride % values.shape[1]
        sample[0] = values[0, run]
        for i in range(1, len(sample)):
            sample[i] = points[0, i - 1, run]


@kernel
def settle(
    offset: float, noise: float, low: float, high: float, paid: Vector, noise_keys: Keys,
    clock: Indices, t: int, values: Matrix, loss: Vector,
) -> None:  # fmt: skip
    """Enter round t, and turn the noiseless ``values[query, run]`` into those observed."""
    queries, runs = values.shape
    for query in range(queries):
        value = values[query]
        for run in range(runs):
            paid[run] = multiply_add(value[run] - offset, 1 / queries, paid[run])
        if noise > 0:
            for run in range(runs):
                value[run] += noise * normal_pair(noise_keys[run], t * queries + query)[0]
        for run in range(runs):  # Only rounding can carry a value past the range.
            value[run] = min(max(value[run], low), high)
    first, last = values[0], values[-1]
    for run in range(runs):
        loss[run] = (first[run] + last[run]) / 2
    clock[0] = t + 1


MAX_HISTORY_CELLS = 10**8


@dataclass(frozen=True, eq=False)
class ConvexGame(Game):
    """A sequence of costs on a domain, the layers over it, and what the agent sees.

    Attributes:
        noise: The standard deviation of the observation noise. Regret is on the noiseless cost.
        feedback: ``"bandit"``, ``"two-point"`` or ``"gradient"``.
    """

    sequence: CostSequence
    horizon: int
    noise: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise", real("noise", self.noise, 0, MAX_LOSS))
        if self.closed_form:
            return
        why = "where the best point in hindsight has no closed form,"
        whole(f"dim, {why}", self.domain.dim, 1, MAX_DENSE_DIM)
        schedule = self.sequence.schedule
        entries = self.horizon if self.steered else schedule.entries(self.horizon)
        most = MAX_HISTORY_CELLS // max(schedule.width, 1)
        whole(f"the number of different costs (the horizon), {why}", entries, 1, most)

    @property
    def domain(self) -> Domain:
        return self.sequence.domain

    @functools.cached_property
    def steered(self) -> bool:
        """Whether an adversary sets the costs."""
        return any(layer.sets_losses for layer in self.layers)

    @functools.cached_property
    def varies(self) -> bool:
        """Whether the terms of the cost change from round to round."""
        return self.steered or self.sequence.schedule.fill_kernel is not None

    @functools.cached_property
    def closed_form(self) -> bool:
        """Whether a formula gives the best point in hindsight."""
        sequence = self.sequence
        if sequence.summed or self.varies or not sequence.compiled:
            return sequence.summed
        terms = sequence.schedule.start(as_seeds([0]))["terms"]
        return sequence.best_of_mean(terms) is not None

    @property
    def logged_terms(self) -> int:
        """An adversary's choices cannot be drawn again, so they are kept unless sums will do."""
        return self.sequence.schedule.width if self.steered and not self.sequence.summed else 0

    @functools.cached_property
    def offset(self) -> float:
        """What the ledger takes off every cost."""
        return nearest_zero(self.description.cost_range)

    @property
    def curve_points(self) -> int:
        needs_lp = self.sequence.constants.smoothness == 0
        cheap = self.closed_form and (isinstance(self.domain, ClosedFormDomain) or not needs_lp)
        return CURVE_POINTS if cheap else 10

    @functools.cached_property
    def description(self) -> ConvexDescription:
        constants = self.sequence.constants
        margin = NORMAL_LIMIT * self.noise
        low = float(constants.low)
        high = float(constants.high)
        if low == high:  # A space needs some width.
            high += max(1.0, abs(high))
        return ConvexDescription(
            horizon=self.horizon,
            loss_range=(low - margin, high + margin),
            actions="point",
            feedback=self.feedback,
            oblivious=not self.steered,
            reads_policy=any(layer.reads_policy for layer in self.layers),
            domain=self.domain,
            cost_range=(low, high),
            lipschitz=constants.lipschitz,
            convexity=constants.convexity,
            smoothness=constants.smoothness,
            noise=self.noise,
        )

    @property
    def compiled(self) -> bool:
        return self.sequence.compiled and self.domain.compiled and super().compiled

    def start(self, seeds: Keys) -> "ConvexBatch":
        return ConvexBatch(self, self.description.new_round(seeds))


_KEEPERS = {"mean": add_terms, "log": log_terms, "cheapest": keep_cheapest, "samples": keep_samples}
"""The kernel that keeps each of the ledger's arrays, in the games that need it."""
_SAMPLES = 256


class ConvexBatch(Batch):
    """``terms[term, run]`` are those of the latest round's cost."""

    game: ConvexGame
    round: ConvexRound

    def __init__(self, game: ConvexGame, round: Round) -> None:
        super().__init__(game, round)
        keys = stream_keys(round.seeds, "losses")
        self.schedule: State = game.sequence.schedule.start(keys) | {"keys": keys}
        # Adversaries write on a copy of the terms, so that the schedule keeps its own.
        self.terms = self.schedule["terms"].copy() if game.steered else self.schedule["terms"]
        # A sum that this game does not need has no rows.
        sums = {
            "paid": zeros(),
            "mean": zeros(len(self.terms) if game.sequence.summed and game.varies else 0),
            "spread": zeros(),
            "cheapest": zeros(0 if game.compiled else game.domain.dim),
            "least": zeros(),
        }
        low, high = game.description.loss_range
        stride = math.ceil(game.horizon / _SAMPLES)
        samples = 0 if game.sequence.compiled else math.ceil(game.horizon / stride)
        self.ledger = allocate(sums, round.runs) | {
            "log": np.zeros((game.horizon, game.logged_terms, round.runs)),
            "samples": np.zeros((samples, 1 + game.domain.dim)),
            "stride": stride,
            "noise_keys": stream_keys(round.seeds, "noise"),
            "offset": game.offset,
            "noise": game.noise,
            "low": low,
            "high": high,
        }
        self._best_by_round: dict[int, Best] = {}
        self._rounds_checked = 0

    def states(self) -> list[State]:
        return [*super().states(), self.schedule, {"terms": self.terms}]

    def restart(self, seeds: Keys) -> Self:
        self._best_by_round = {}
        self._rounds_checked = 0
        return super().restart(seeds)

    def steps(self) -> Steps:
        return [
            *self.round.projecting(),
            *self._setting_cost(),
            *self._settling(),
            *self._observing(),
        ]

    def _setting_cost(self) -> Steps:
        steps = self.game.sequence.schedule.filling(self.schedule)
        if self.game.steered:
            steps.append(copying(self.schedule["terms"], self.terms))
        # What sets the cost is shown the centre y_t, and never this round's point.
        shown = {"y": self.round.policy, "direction": self.terms, "spare": self.round.spare}
        for layer, state in self.layers:
            steps += layer.choosing(state, shown)
            if layer.sets_losses and len(self.terms):
                steps.append(bind(shorten, shown, explain_direction))
        return steps

    def _settling(self) -> Steps:
        round = self.round
        steps: Steps = []
        for x, value in zip(round.points, round.values, strict=True):
            steps += self.game.sequence.evaluating(self.terms, x, value, round.gradient)
        values = self.ledger | {
            "terms": self.terms,
            "clock": self.clock,
            "loss": round.loss,
            "points": round.points,
            "values": round.values,
        }
        for name, keeper in _KEEPERS.items():
            if self.ledger[name].size:
                steps.append(bind(keeper, values))
        return [*steps, bind(settle, values)]

    def _observing(self) -> Steps:
        shown = {"x": self.round.points[0], "direction": self.terms, "spare": self.round.spare}
        return [step for layer, state in self.layers for step in layer.observing(state, shown)]

    def _hindsight(self) -> Hindsight:
        game = self.game
        return Hindsight(
            sequence=game.sequence,
            schedule=self.schedule,
            ledger=self.ledger,
            mean_terms=self.ledger["mean"] if game.varies else self.terms,
            closed_form=game.closed_form,
            is_shared=game.sequence.schedule.shared and not game.steered,
            solved=game.solved,
        )

    def _best(self) -> Best:
        """Return the best point so far. It is kept until the next round, as a solve is costly."""
        if self.t not in self._best_by_round:
            self._best_by_round = {self.t: self._hindsight().best(self.t, self.checkpoints)}
        best = self._best_by_round[self.t]
        self.failure = best.failure
        return best

    def _check_costs_repeat(self) -> None:
        """Ask a user's cost for some of its past values, at the end and as the rounds double."""
        is_due = self.t == self.game.horizon or self.t >= 2 * self._rounds_checked
        if isinstance(self.game.sequence, Functions) and is_due and self.t > self._rounds_checked:
            rounds = range(0, self.t, self.ledger["stride"])
            self.game.sequence.check_repeats(rounds, self.ledger["samples"])
            self._rounds_checked = self.t

    def scores_after(self, rounds: int | Indices) -> Scores:
        if isinstance(rounds, np.ndarray):
            best = self._hindsight().best_by_formula(rounds)
        else:
            self._check_costs_repeat()
            best = self._best()
            if rounds and not self.game.compiled:
                self._hindsight().check_against_play(rounds, best, self.round.points[0])
        offset = rounds * self.game.offset
        return balance(
            paid=self.ledger["paid"],
            expected=np.full(self.round.runs, np.nan),  # A centre is no distribution.
            best=best.loss - offset,
            best_action=best.point.T.copy(),
            offset=offset,
        )

    def regrets(self) -> Vector:
        return self.ledger["paid"] - (self._best().loss - self.t * self.game.offset)

    def comparators(self) -> Stack:
        if self.game.steered:
            return self.no_comparators()
        if self.game.sequence.schedule.independent:
            return self._hindsight().best_in_expectation(self.t, self.game.horizon)[None, None]
        return self._best().loss.copy()[None, None]

    def painter(self, run: int) -> Painter:
        game = self.game
        return ConvexPainter(self, run, game.horizon, game.sequence, game.curve_points)
