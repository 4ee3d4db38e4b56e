"""Runs of a K-armed game."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.arms.delays import deliver
from bandit_envs.arms.layers import range_check
from bandit_envs.arms.ledger import new_ledger, settle
from bandit_envs.arms.round import ArmsRound
from bandit_envs.arrays import Stack, Vector
from bandit_envs.core.batch import Batch
from bandit_envs.core.layers import State
from bandit_envs.core.ledger import Scores, balance
from bandit_envs.core.round import Round
from bandit_envs.kernels import Steps, bind
from bandit_envs.kernels.steps import Values
from bandit_envs.streams import stream_keys

if TYPE_CHECKING:
    from bandit_envs.arms.game import ArmsGame


class ArmsBatch(Batch):
    game: "ArmsGame"
    round: ArmsRound

    def __init__(self, game: "ArmsGame", round: Round) -> None:
        super().__init__(game, round)
        keys = stream_keys(round.seeds, "losses")
        self.sequence: State = game.sequence.start(keys) | {"keys": keys}
        self.ledger = new_ledger(game.sequence.arms, round.runs, game.switching_cost, game.offset)
        delays, delay = game.delays, game.description.delay
        self.queue: State = delays.start(round.seeds, delay) if delays and delay else {}

    def filling(self) -> Steps:
        return self.game.sequence.filling(self.sequence, self.round.losses)

    def steps(self, filling: Steps | None = None) -> Steps:
        """``filling`` stands in for the sequence, where other players' arms set the losses."""
        round = self.round
        # What sets the losses is shown p_t, and never this round's arm.
        before = {"p": round.policy, "losses": round.losses, "spare": round.spare}
        after = {"arm": round.arm, "losses": round.losses, "spare": round.spare}
        entry = self.ledger | before | after | {"loss": round.loss, "clock": self.clock}
        return [
            *(filling or self.filling()),
            *(
                step
                for layer, state in self.layers
                for step in self._choosing(layer, state, before)
            ),
            bind(settle, entry),
            *(
                step
                for layer, state in self.layers
                for step in self._observing(layer, state, after)
            ),
            *self._delivering(),
        ]

    def _delivering(self) -> Steps:
        if not self.queue:
            return []
        round, (low, high) = self.round, self.game.description.observed_range
        values = {"horizon": self.game.horizon, "low": low, "high": high, "arm": round.arm}
        return [bind(deliver, self.queue | round.arrived | values | {"loss": round.loss})]

    def _choosing(self, layer: Any, state: State, shown: Values) -> Steps:
        steps, chooser = layer.choosing(state, shown), layer.choose_kernel
        if chooser and chooser.checked:
            bounds = layer.loss_range or self.game.arm_range
            steps.append(range_check(self.round.losses, bounds, f"the kernel {chooser.name}"))
        return steps

    def _observing(self, layer: Any, state: State, shown: Values) -> Steps:
        steps = layer.observing(state, shown)
        if layer.reads_means:
            return self.game.sequence.averaging(self.sequence, state["means"]) + steps
        return steps

    def scores(self) -> Scores:
        paid, expected, totals = (self.ledger[name] for name in ("paid", "expected", "totals"))
        best = totals.min(axis=0), totals.argmin(axis=0)
        return balance(paid, expected, *best, self.t * self.game.offset)

    def regrets(self) -> Vector:
        return self.ledger["paid"] - self.ledger["totals"].min(axis=0)

    def comparators(self) -> Stack:
        if any(state.get("draws_instance") for _, state in self.layers):
            return super().comparators()
        totals = self.ledger["totals"] + self.t * self.game.offset
        means = self.game.sequence.mean_losses(self.sequence)
        if self.game.description.oblivious:
            best = (totals if means is None else means).argmin(axis=0)
            return np.take_along_axis(totals, best[None], axis=0)[None]
        if not self.game.sequence.draws_means:
            return totals[None]
        # An adversary may keep the drawn means, whose best arm would average away unless arms are
        # matched by rank. Or it may replace them, and then only an arm's number means anything.
        assert means is not None
        return np.stack([totals, np.take_along_axis(totals, means.argsort(0, "stable"), axis=0)])
