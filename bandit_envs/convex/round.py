"""The round of a convex game: the centre y_t, the points played, and their costs."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector, aligned
from bandit_envs.checks import numeric
from bandit_envs.convex.domains.base import MAX_COORDINATE
from bandit_envs.core.round import Columns, Feedback, Round
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Steps, bind, kernel

if TYPE_CHECKING:
    from bandit_envs.convex.description import ConvexDescription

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


class SeenPoints(NamedTuple):
    """A record for each cost seen: with two-point feedback, two a run, the first points first.

    Attributes:
        point: The point as it was played, within the domain.
        gradient: A subgradient there, with gradient feedback.
    """

    run: Indices
    round: Indices
    point: Matrix
    loss: Vector
    gradient: Matrix | None = None


class ConvexRound(Round):
    """``points[query, coordinate, run]`` cost ``values[query, run]``, whose mean is ``loss``."""

    game: "ConvexDescription"
    chosen = "the points"

    def __init__(self, game: "ConvexDescription", seeds: Keys) -> None:
        super().__init__(game, seeds)
        dim, queries, runs = game.dim, game.queries, self.runs
        self.points = aligned(queries, dim, runs, fill=np.nan)
        self.seen = aligned(queries + dim * (game.feedback == "gradient"), runs)
        self._is_bandit = game.feedback == "bandit"

    @functools.cached_property
    def values(self) -> Matrix:
        return self.seen[: len(self.points)]

    @functools.cached_property
    def gradient(self) -> Matrix:
        return self.seen[len(self.points) :]

    @property
    def action_shape(self) -> tuple[int, ...]:
        return self.points.shape[len(self.points) == 1 : -1]

    def put(self, actions: Any) -> None:
        given, runs = numeric("the action", actions), self.runs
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

    def choice_checks(self, name: str) -> Steps:
        """Any finite point will do: it is projected, and so lies in the action space."""

        def explain(run: int, t: int) -> str:
            return f"{name} must return finite points, but in round {t} it gave {self.sent[run]}"

        far = np.full(self.game.dim, MAX_COORDINATE)
        return [*self._reading(-far, far, explain), *self.projecting()]

    def _reading(self, low: Vector, high: Vector, explain: Callable[[int, int], str]) -> Steps:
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
        if self.game.feedback == "two-point":
            return {"point": self._played, "losses": self.values.T}
        return {"point": self._played} | ({} if self._is_bandit else {"gradient": self.gradient.T})

    def read_info(self, info: Mapping[str, Any]) -> None:
        if self.game.feedback == "two-point":
            self.read_entry(info, "losses", self.values)
            return
        self.values[0] = self.loss
        if not self._is_bandit:
            self.read_entry(info, "gradient", self.gradient)

    def feedback(self, kind: str, scaled: bool) -> Feedback:
        return _PointFeedback(self)


class _PointFeedback(Feedback):
    def __init__(self, round: ConvexRound) -> None:
        self.round = round

    def shown(self) -> dict[str, Any]:
        round = self.round
        seen = {"loss": round.loss, "values": round.values, "gradient": round.gradient}
        return seen | {"seen": round.seen, "y": round.policy, "spare": round.spare}

    def records(self, t: int) -> Iterable[SeenPoints]:
        round = self.round
        run = np.arange(round.values.size) % round.runs
        points = np.concatenate(round.points.transpose(0, 2, 1))
        gradient = round.gradient.T.copy() if len(round.gradient) else None
        return [SeenPoints(run, np.full(len(run), t), points, round.values.flatten(), gradient)]
