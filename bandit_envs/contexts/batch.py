"""Runs of a game with contexts."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.arms.batch import ArmsBatch
from bandit_envs.arms.trackers import add_gap
from bandit_envs.arrays import Grid, Indices, Matrix, Stack, Vector, aligned, sum_rows
from bandit_envs.contexts.comparators import BEST_EXPERT, BEST_MAP, BEST_OF_ROW, KERNELS
from bandit_envs.contexts.round import ContextRound
from bandit_envs.contexts.rows import Means
from bandit_envs.core.batch import Batch
from bandit_envs.core.layers import Hooks, State
from bandit_envs.core.ledger import Scores, balance
from bandit_envs.core.round import Round
from bandit_envs.kernels import Kernel, Steps, bind, kernel
from bandit_envs.kernels.steps import Values

if TYPE_CHECKING:
    from bandit_envs.contexts.game import ContextGame

MAX_CANDIDATES = 1024
"""Pseudo-regret against an adversary keeps every expert's or map's total in every run."""


@kernel
def show_number(is_shown: bool, row: Indices, context: Indices) -> None:
    for run in range(len(row)):
        context[run] = row[run] * is_shown


@kernel
def show_row(table: Grid, row: Indices, shown: Matrix) -> None:
    for i in range(len(shown)):
        for run in range(len(row)):
            shown[i, run] = table[np.uint64(row[run]), i]


class ContextBatch(ArmsBatch):
    """``gaps`` sums the regret to the best mean, in a game that has means."""

    game: "ContextGame"
    round: ContextRound

    def __init__(self, game: "ContextGame", round: Round) -> None:
        super().__init__(game, round)
        rows, public = game.sequence, game.description
        shapes = {BEST_MAP: (rows.rows, rows.arms), BEST_EXPERT: (1, public.experts)}
        self.totals = aligned(*shapes.get(public.comparator, (1, 1)), round.runs)
        self.gaps = aligned(round.runs)
        for step, values in self._showing():
            step.call(values | {"t": -1})

    def _values(self) -> dict[str, Any]:
        round, own = self.round, {"totals": self.totals, "total": self.gaps}
        own |= {name: getattr(round, name) for name in ("arm", "losses", "advice", "spare")}
        return self.sequence | self.game.sequence.constants() | own | {"offset": self.game.offset}

    def _showing(self) -> list[tuple[Kernel, dict[str, Any]]]:
        """Return the kernels that show the context of round t + 1, with their values."""
        game, round, values = self.game, self.round, self._values()
        number = {"is_shown": game.description.contexts > 0, "context": round.context}
        tables = (game.features, round.features), (game.advice, round.advice)
        return [
            (game.sequence.pick_kernel, values),
            (show_number, values | number),
            *((show_row, values | {"table": x.values, "shown": into}) for x, into in tables if x),
        ]

    def steps(self, filling: Steps | None = None) -> Steps:
        scoring = [KERNELS[self.game.description.comparator]]
        scoring += [add_gap] * isinstance(self.game.sequence, Means)
        return [
            *super().steps(filling),
            *(bind(step, self._values()) for step in scoring),
            *(bind(step, values) for step, values in self._showing()),
        ]

    def _choosing(self, layer: Any, state: State, shown: Values) -> Steps:
        if isinstance(layer, Hooks):
            shown = {**shown, "observations": self.round.observations}
        return super()._choosing(layer, state, shown)

    def scores(self) -> Scores:
        choices = self.totals.argmin(axis=1)
        actions = {BEST_MAP: choices.T, BEST_EXPERT: choices[0]}
        # An arm for each example is no one action.
        action = actions.get(self.game.description.comparator, choices[0] * np.nan)
        best = sum_rows(self.totals.min(axis=1)), action
        paid, expected = self.ledger["paid"], self.ledger["expected"]
        return balance(paid, expected, *best, self.t * self.game.offset)

    def regrets(self) -> Vector:
        return self.ledger["paid"] - sum_rows(self.totals.min(axis=1))

    def comparators(self) -> Stack:
        game, (groups, width, _) = self.game, self.totals.shape
        if any(state.get("draws_instance") for _, state in self.layers):
            return Batch.comparators(self)
        if game.description.comparator == BEST_OF_ROW and not game.description.oblivious:
            return Batch.comparators(self)  # No one choice of arms is the best in every run.
        if game.description.oblivious and width > 1:
            choices = game.best_in_expectation(self.t)[:, None]
        elif width**groups <= MAX_CANDIDATES:
            choices = np.indices([width] * groups).reshape(groups, -1)
        else:
            return Batch.comparators(self)
        chosen = self.totals[np.arange(groups)[:, None], choices]
        return sum_rows(chosen)[None] + self.t * game.offset
