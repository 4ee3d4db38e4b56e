"""A K-armed game whose rounds are rows, each with a context that is shown before it."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.game import ArmsBatch, ArmsDescription, ArmsGame, ArmsRound
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.trackers import add_gap
from bandit_envs.arrays import Grid, Indices, Keys, Matrix, Stack, Vector, aligned, sum_rows
from bandit_envs.checks import numeric
from bandit_envs.contexts.comparators import BEST_EXPERT, BEST_MAP, BEST_OF_ROW, KERNELS
from bandit_envs.contexts.painter import ContextPainter
from bandit_envs.contexts.rows import Means, Rows
from bandit_envs.core.features import HEADER
from bandit_envs.core.layers import Hooks, State
from bandit_envs.core.ledger import Scores, balance
from bandit_envs.core.rendering import Painter
from bandit_envs.core.round import Round
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.core.spaces import note_loss
from bandit_envs.kernels import Kernel, Program, Steps, bind, kernel
from bandit_envs.kernels.steps import Values
from bandit_envs.tables import Table


@dataclass(frozen=True, kw_only=True)
class ContextDescription(ArmsDescription):
    """The observation is the loss, then the features, then each expert's distribution over arms.

    Attributes:
        contexts: The number of contexts, if the features are their one-hot code; else 0.
        features: The number of features.
        feature_range: Bounds on every feature.
        has_constant: Whether some feature is the same number, and not 0, in every round.
        experts: The number of experts whose advice is shown.
        comparator: What regret is to: ``"best arm per context"``, ``"best arm per row"``,
            ``"best expert"`` or ``"label"``.
    """

    family = "contexts"

    contexts: int
    features: int
    feature_range: tuple[float, float]
    has_constant: bool
    experts: int
    comparator: str

    def observation_space(self) -> gym.spaces.Box:
        counts = [1, self.features, self.experts * self.arms]
        ranges = self.observed_range, self.feature_range, (0.0, 1.0)
        low, high = np.repeat(ranges, counts, axis=0).T
        return note_loss(gym.spaces.Box(low, high, dtype=np.float64))

    def new_round(self, seeds: Keys) -> "ContextRound":
        return ContextRound(self, seeds)


NO_CONTEXT = (
    "the agent has not been shown this round's context: call act(obs), with what reset returned. "
    "The base of a batched agent, whose arm is held across contexts, is never shown one"
)


@kernel
def _write(
    contexts: int, loss: Vector, context: Indices, features: Matrix, advice: Matrix, seen: Matrix
) -> None:
    for run in range(len(seen)):
        seen[run, 0] = loss[run]
        for i in range(contexts):
            seen[run, 1 + i] = i == context[run]
        for i in range(len(features)):
            seen[run, 1 + i] = features[i, run]
        for i in range(len(advice)):
            seen[run, 1 + contexts + len(features) + i] = advice[i, run]


@kernel
def _read(
    contexts: int, arms: int, shown: Grid, context: Indices, features: Matrix, advice: Matrix
) -> int:
    """Take ``shown[run]``. Return a run in which it is no context, and change nothing; or -1."""
    first = contexts + len(features)
    for run in range(len(shown)):
        ones, is_sound = 0, True
        for x in shown[run, :contexts]:
            ones += x == 1
            is_sound &= x == 0 or x == 1
        for x in shown[run, contexts:first]:
            is_sound &= np.isfinite(x)
        for start in range(first, shown.shape[1], arms):
            total = 0.0
            for x in shown[run, start : start + arms]:
                total += x if x >= 0 else np.inf
            is_sound &= abs(total - 1) <= ROUNDING
        if not is_sound or ones != (contexts > 0):
            return run
    for run in range(len(shown)):
        for i in range(contexts):
            context[run] = i if shown[run, i] else context[run]
        for i in range(len(features)):
            features[i, run] = shown[run, contexts + i]
        for i in range(len(advice)):
            advice[i, run] = shown[run, first + i]
    return -1


class ContextRound(ArmsRound):
    """The game's last step writes the next context, so an agent keeps what it will learn from.

    Attributes:
        context: The number of each run's context, in a game that counts them; else 0. It is -1
            until the first is shown.
        features: ``[feature, run]``. It is empty where they are the one-hot code of ``context``.
        advice: ``[expert * K + arm, run]``.
    """

    game: ContextDescription

    def __init__(self, game: ContextDescription, seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.context = aligned(self.runs, fill=-1, dtype=np.int64)
        self.features = aligned(game.features - game.contexts, self.runs)
        self.advice = aligned(game.experts * game.arms, self.runs)
        self._size = game.features + len(self.advice)

    def arrays(self) -> list[np.ndarray]:
        return [*super().arrays(), self.context, self.features, self.advice]

    @functools.cached_property
    def observed(self) -> Matrix:
        return np.empty((self.runs, 1 + self._size))

    def observing(self) -> Steps:
        values = {
            "contexts": self.game.contexts,
            "loss": self.loss,
            "context": self.context,
            "features": self.features,
            "advice": self.advice,
            "seen": self.observed,
        }
        return [bind(_write, values)]

    @functools.cached_property
    def _observing(self) -> Program:
        return Program(self.observing())

    def observations(self) -> Matrix:
        if self.context[0] < 0:
            raise ValueError(NO_CONTEXT)
        self._observing.play(0)
        return super().observations()

    def read(self, observations: np.ndarray, info: Mapping[str, Any]) -> None:
        super().read(observations, info)
        self.read_context(observations)

    def read_context(self, observations: ArrayLike) -> None:
        """The context ends the observation, the game's own or that of `HistoryFeatures`."""
        seen = numeric("the observation", observations)
        game = self.game
        rows = seen[None] if seen.ndim == 1 else seen
        before = rows.shape[1] - self._size if rows.ndim == 2 and len(rows) == self.runs else 0
        if before != 1 and before <= HEADER:
            raise ValueError(
                f"the observation must be the loss and {self._size} numbers of context, "
                f"got shape {seen.shape}"
            )
        shown = rows[:, before:]
        run = _read.run(game.contexts, game.arms, shown, self.context, self.features, self.advice)
        if run >= 0:
            raise ValueError(
                f"the observation must end in {game.features} "
                f"{'one-hot' if game.contexts else 'finite'} features and {game.experts} experts' "
                f"distributions, got {np.array2string(shown[run], threshold=12)}"
            )
        if self.context[0] < 0:
            self.context[:] = 0


@dataclass(frozen=True, eq=False)
class ContextGame(ArmsGame):
    """Every wrapper of K-armed games changes it as it would any other.

    Attributes:
        features: ``[row, feature]``. Without them, a row of means shows its one-hot code.
        advice: ``[row, expert * K + arm]``.
    """

    sequence: Rows
    features: Table | None = None
    advice: Table | None = None

    @functools.cached_property
    def description(self) -> ContextDescription:
        rows = self.sequence
        features = self.features
        has_means = isinstance(self.sequence, Means)
        contexts = rows.rows if has_means and not features else 0
        own: dict[str, Any]
        own = {"features": contexts, "feature_range": (0.0, 1.0), "has_constant": False}
        if features:
            least = features.values.min(axis=0)
            greatest = features.values.max(axis=0)
            own = {
                "features": len(least),
                "feature_range": (min(features.least, 0.0), max(features.greatest, 1.0)),
                "has_constant": bool(((least == greatest) & (least != 0)).any()),
            }
        if self.advice:
            own |= {"experts": self.advice.values.shape[1] // rows.arms, "comparator": BEST_EXPERT}
        else:
            own |= {"experts": 0, "comparator": rows.comparator}
        return ContextDescription(**vars(super().description) | own, contexts=contexts)

    def best_in_expectation(self, rounds: int) -> Indices:
        """Return the expert, or the arm of each context, with the least mean total."""
        if rounds not in self.solved:
            totals = self.sequence.expected(rounds)
            if self.advice:
                advice = self.advice.values.reshape(len(totals), -1, self.sequence.arms)
                totals = (advice @ totals[:, :, None]).sum(axis=0).T
            self.solved[rounds] = totals.argmin(axis=1)
        return self.solved[rounds]

    def start(self, seeds: Keys) -> "ContextBatch":
        return ContextBatch(self, self.description.new_round(seeds))


MAX_CANDIDATES = 1024
"""Pseudo-regret against an adversary keeps every expert's or map's total in every run."""


@kernel
def show_number(is_shown: bool, row: Indices, context: Indices) -> None:
    for run in range(len(row)):
        context[run] = row[run] if is_shown else 0


@kernel
def show_row(table: Grid, row: Indices, shown: Matrix) -> None:
    for i in range(len(shown)):
        for run in range(len(row)):
            shown[i, run] = table[np.uint64(row[run]), i]


class ContextBatch(ArmsBatch):
    """``gaps`` sums the regret to the best mean, in a game that has means."""

    game: ContextGame
    round: ContextRound

    def __init__(self, game: ContextGame, round: Round) -> None:
        super().__init__(game, round)
        rows = game.sequence
        shapes = {BEST_MAP: (rows.rows, rows.arms), BEST_EXPERT: (1, game.description.experts)}
        self.totals = aligned(*shapes.get(game.description.comparator, (1, 1)), round.runs)
        self.gaps = aligned(round.runs)
        for step, values in self._showing():
            step.call(values | {"t": -1})

    def _values(self) -> dict[str, Any]:
        round = self.round
        own = {"totals": self.totals, "total": self.gaps}
        own |= {name: getattr(round, name) for name in ("arm", "losses", "advice", "spare")}
        return self.sequence | self.game.sequence.constants() | own | {"offset": self.game.offset}

    def _showing(self) -> list[tuple[Kernel, dict[str, Any]]]:
        """Return the kernels that show the context of round t + 1, with their values."""
        game = self.game
        round = self.round
        values = self._values()
        number = {"is_shown": game.description.contexts > 0, "context": round.context}
        tables = (game.features, round.features), (game.advice, round.advice)
        return [
            (game.sequence.pick_kernel, values),
            (show_number, values | number),
            *((show_row, values | {"table": x.values, "shown": into}) for x, into in tables if x),
        ]

    def states(self) -> list[State]:
        return [*super().states(), {"totals": self.totals, "gaps": self.gaps}]

    def observing(self) -> Steps:
        """Score the round for the comparator, and then show the next context."""
        steps = super().observing()
        steps.append(bind(KERNELS[self.game.description.comparator], self._values()))
        if isinstance(self.game.sequence, Means):
            steps.append(bind(add_gap, self._values()))
        return steps + [bind(step, values) for step, values in self._showing()]

    def _shown_to(self, layer: Layer) -> Values:
        shown = super()._shown_to(layer)
        if isinstance(layer, Hooks):
            return {**shown, "observations": self.round.observations}
        return shown

    def running_totals(self) -> State:
        return super().running_totals() | {"totals": self.totals}

    def scores_of(self, totals: State, rounds: int | Indices) -> Scores:
        choices = totals["totals"].argmin(axis=1)
        best_actions = {BEST_MAP: choices.T, BEST_EXPERT: choices[0]}
        no_one_action = np.full(len(totals["paid"]), np.nan)  # Each example has its own best arm.
        return balance(
            paid=totals["paid"],
            expected=totals["expected"],
            best=sum_rows(totals["totals"].min(axis=1)),
            best_action=best_actions.get(self.game.description.comparator, no_one_action),
            offset=rounds * self.game.offset,
        )

    def painter(self, run: int) -> Painter:
        return ContextPainter(super().painter(run), self.game.description.comparator)

    def regrets(self) -> Vector:
        return self.ledger["paid"] - sum_rows(self.totals.min(axis=1))

    def comparators(self) -> Stack:
        game = self.game
        groups, width, _ = self.totals.shape
        if self.has_drawn_instance():
            return self.no_comparators()
        if game.description.comparator == BEST_OF_ROW and not game.description.oblivious:
            return self.no_comparators()  # No one choice of arms is the best in every run.
        if game.description.oblivious and width > 1:
            choices = game.best_in_expectation(self.t)[:, None]
        elif width**groups <= MAX_CANDIDATES:
            choices = np.indices([width] * groups).reshape(groups, -1)
        else:
            return self.no_comparators()
        chosen = self.totals[np.arange(groups)[:, None], choices]
        return sum_rows(chosen)[None] + self.t * game.offset
