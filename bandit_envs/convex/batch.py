"""Runs of a convex game."""

from typing import TYPE_CHECKING

import numpy as np

from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.convex.hindsight.best import best_fixed, best_in_expectation, check_against_play
from bandit_envs.convex.layers import explain_direction, shorten
from bandit_envs.convex.ledger import add_terms, keep_cheapest, log_terms, settle
from bandit_envs.convex.round import ConvexRound
from bandit_envs.core.batch import Batch
from bandit_envs.core.layers import State
from bandit_envs.core.ledger import Scores, balance
from bandit_envs.core.round import Round
from bandit_envs.kernels import Steps, allocate, bind, copying, zeros
from bandit_envs.streams import stream_keys

if TYPE_CHECKING:
    from bandit_envs.convex.game import ConvexGame


class ConvexBatch(Batch):
    """``terms[term, run]`` are those of the latest round's cost."""

    game: "ConvexGame"
    round: ConvexRound

    def __init__(self, game: "ConvexGame", round: Round) -> None:
        super().__init__(game, round)
        sequence, runs, keys = game.sequence, round.runs, stream_keys(round.seeds, "losses")
        self.schedule: State = sequence.schedule.start(keys) | {"keys": keys}
        # Adversaries write on a copy of the terms, so that the schedule keeps its own.
        self.terms = self.schedule["terms"].copy() if game.steered else self.schedule["terms"]
        sums = dict.fromkeys(["paid", "spread", "least"], zeros()) | {
            "mean": zeros(len(self.terms) * (sequence.summed and game.varies)),
            "cheapest": zeros(game.domain.dim * (not game.compiled)),
        }
        low, high = game.description.loss_range
        self.ledger: State = allocate(sums, runs) | {
            "log": np.zeros((game.horizon, game.logged_terms, runs)),
            "noise_keys": stream_keys(round.seeds, "noise"),
        }
        self.ledger |= {"offset": game.offset, "noise": game.noise, "low": low, "high": high}
        self._best: tuple[int, Vector, Matrix] | None = None

    def steps(self) -> Steps:
        game, round, terms, ledger = self.game, self.round, self.terms, self.ledger
        # What sets the cost is shown the centre y_t, and never this round's point.
        before = {"y": round.policy, "direction": terms, "spare": round.spare}
        after = {"x": round.points[0], "direction": terms, "spare": round.spare}
        entry = ledger | {"terms": terms, "clock": self.clock, "loss": round.loss}
        entry |= {"points": round.points, "values": round.values}
        steps = [*round.projecting(), *game.sequence.schedule.filling(self.schedule)]
        if game.steered:
            steps.append(copying(self.schedule["terms"], terms))
        for layer, state in self.layers:
            steps += layer.choosing(state, before)
            if layer.sets_losses and len(terms):
                steps.append(bind(shorten, before, explain_direction))
        for x, value in zip(round.points, round.values, strict=True):
            steps += game.sequence.evaluating(terms, x, value, round.gradient)
        for name, keeper in ("mean", add_terms), ("log", log_terms), ("cheapest", keep_cheapest):
            if ledger[name].size:
                steps.append(bind(keeper, entry))
        steps.append(bind(settle, entry))
        return steps + [x for layer, state in self.layers for x in layer.observing(state, after)]

    def best(self) -> tuple[Vector, Matrix]:
        """Return the least total cost so far, and its point. Both are NaN where a solve failed."""
        if self._best is None or self._best[0] != self.t:
            *best, self.failure = best_fixed(self)
            self._best = self.t, *best  # type: ignore[assignment]
        return self._best[1:]  # type: ignore[index]

    def scores(self) -> Scores:
        (loss, point), offset = self.best(), self.t * self.game.offset
        check_against_play(self)
        # A centre is no distribution, so there is no expectation to report.
        unknown = np.full(len(loss), np.nan)
        return balance(self.ledger["paid"], unknown, loss - offset, point.T.copy(), offset)

    def regrets(self) -> Vector:
        return self.ledger["paid"] - (self.best()[0] - self.t * self.game.offset)

    def comparators(self) -> Stack:
        if self.game.steered:
            return super().comparators()
        independent = self.game.sequence.schedule.independent
        return (best_in_expectation(self) if independent else self.best()[0].copy())[None, None]
