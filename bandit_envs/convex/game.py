"""A convex game: its rules, and its runs from a round's steps to their score."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bandit_envs.arrays import Indices, Keys, Stack, Vector
from bandit_envs.checks import MAX_LOSS, real, whole
from bandit_envs.convex.costs.base import CostSequence
from bandit_envs.convex.costs.function import Functions
from bandit_envs.convex.costs.repeats import CostSamples
from bandit_envs.convex.costs.written import FunctionsByRun
from bandit_envs.convex.domains.base import MAX_DENSE_DIM, ClosedFormDomain, Domain
from bandit_envs.convex.hindsight.best import Best, Hindsight
from bandit_envs.convex.hindsight.each_round import RoundCosts, RoundMinima
from bandit_envs.convex.layers import explain_direction, shorten
from bandit_envs.convex.ledger import KEEPERS, charge_for_moving, settle
from bandit_envs.convex.painter import ConvexPainter
from bandit_envs.convex.round import ConvexDescription, ConvexRound, dearest_move
from bandit_envs.core.game import Batch, Game
from bandit_envs.core.layers import Hooks, State
from bandit_envs.core.ledger import CURVE_POINTS, Scores, balance
from bandit_envs.core.queue import require_room
from bandit_envs.core.rendering import Painter
from bandit_envs.core.round import Round, nearest_zero
from bandit_envs.draws import NORMAL_LIMIT
from bandit_envs.kernels import Steps, allocate, bind, copying, zeros
from bandit_envs.streams import as_seeds, stream_keys

MAX_HISTORY_CELLS = 10**8


@dataclass(frozen=True, eq=False)
class ConvexGame(Game):
    """A sequence of costs on a domain, the layers over it, and what the agent sees.

    Attributes:
        noise: The standard deviation of the observation noise. Regret is on the noiseless cost.
        switching_cost: What the agent, and no fixed point, pays for each unit of distance moved.
        feedback: ``"bandit"``, ``"two-point"`` or ``"gradient"``.
    """

    sequence: CostSequence
    horizon: int
    noise: float = 0.0
    switching_cost: float = 0.0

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
        delay = self.delays.described(self.horizon) if self.delays else None
        if delay:
            require_room(delay, 2 * self.domain.dim, "this game")
        return ConvexDescription(
            horizon=self.horizon,
            loss_range=(
                low - margin,
                high + dearest_move(self.domain, self.switching_cost) + margin,
            ),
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
            switching_cost=self.switching_cost,
            delay=delay,
        )

    @property
    def compiled(self) -> bool:
        return self.sequence.compiled and self.domain.compiled and super().compiled

    def start(self, seeds: Keys) -> "ConvexBatch":
        return ConvexBatch(self, self.description.new_round(seeds))


class ConvexBatch(Batch):
    """In a round the cost is set, the ledger is settled, and then the layers observe.

    Attributes:
        sequence: The game's costs, or those that an adversary writes for these very runs.
        terms: Those of the latest round's cost, ``[term, run]``.
    """

    game: ConvexGame
    round: ConvexRound

    def __init__(self, game: ConvexGame, round: Round) -> None:
        super().__init__(game, round)
        self.sequence = game.sequence
        for layer, state in self.layers:
            if isinstance(layer, Hooks):
                self.sequence = state.get("sequence", self.sequence)
        keys = stream_keys(round.seeds, "losses")
        self.schedule: State = self.sequence.schedule.start(keys) | {"keys": keys}
        # Adversaries write on a copy of the terms, so that the schedule keeps its own.
        self.terms = self.schedule["terms"].copy() if game.steered else self.schedule["terms"]
        # A sum that this game does not need has no rows.
        sums = {
            "paid": zeros(),
            "mean": zeros(len(self.terms) if self.sequence.summed and game.varies else 0),
            "spread": zeros(),
            "cheapest": zeros(0 if game.compiled else game.domain.dim),
            "least": zeros(),
            "last_points": zeros(
                game.description.queries, game.domain.dim if game.switching_cost else 0
            ),
        }
        low, high = game.description.loss_range
        self.ledger = allocate(sums, round.runs) | {
            "log": np.zeros((game.horizon, game.logged_terms, round.runs)),
            "noise_keys": stream_keys(round.seeds, "noise"),
            "offset": game.offset,
            "noise": game.noise,
            "fee": game.switching_cost,
            "low": low,
            "high": high,
        }
        self._best_by_round: dict[int, Best] = {}
        self._samples = None
        if isinstance(self.sequence, Functions):
            self._samples = CostSamples(self.sequence, game.horizon)

    def states(self) -> list[State]:
        return [*super().states(), self.schedule, {"terms": self.terms}]

    def restart(self, seeds: Keys) -> Self:
        self._best_by_round = {}
        if self._samples:
            self._samples.clear()
        return super().restart(seeds)

    def steps(self) -> Steps:
        return [
            *self.round.projecting(),
            *self._setting_cost(),
            *self._settling(),
            *self._observing(),
        ]

    def _setting_cost(self) -> Steps:
        steps = self.sequence.schedule.filling(self.schedule)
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
            steps += self.sequence.evaluating(self.terms, x, value, round.gradient)
        if self._samples:
            steps.append(functools.partial(self._samples.keep, round.points[0], round.values[0]))
        values = self.ledger | {
            "terms": self.terms,
            "clock": self.clock,
            "loss": round.loss,
            "points": round.points,
            "values": round.values,
            "spare": round.spare,
        }
        for name, keeper in KEEPERS.items():
            if self.ledger[name].size:
                steps.append(bind(keeper, values))
        if self.game.switching_cost:
            steps.append(bind(charge_for_moving, values))
        return [*steps, bind(settle, values), *self.delaying()]

    def _observing(self) -> Steps:
        shown = {"x": self.round.points[0], "direction": self.terms, "spare": self.round.spare}
        steps: Steps = []
        for layer, state in self.layers:
            if isinstance(layer, RoundMinima):
                steps += layer.following(state, self._round_costs(), self.round.spare)
            else:
                steps += layer.observing(state, shown)
        return steps

    def _round_costs(self) -> RoundCosts:
        game = self.game
        # An adversary's costs differ from run to run, so nothing solved of them can be shared.
        solved = None if game.steered else game.solved
        return RoundCosts(self.sequence, self.terms, game.horizon, game.varies, solved)

    def _hindsight(self) -> Hindsight:
        game = self.game
        return Hindsight(
            sequence=self.sequence,
            schedule=self.schedule,
            ledger=self.ledger,
            mean_terms=self.ledger["mean"] if game.varies else self.terms,
            closed_form=game.closed_form,
            is_shared=self.sequence.schedule.shared and not game.steered,
            solved=game.solved,
        )

    def _best(self) -> Best:
        """Return the best point so far. It is kept until the next round, as a solve is costly."""
        if self.t not in self._best_by_round:
            self._best_by_round = {self.t: self._hindsight().best(self.t, self.checkpoints)}
        best = self._best_by_round[self.t]
        self.failure = best.failure
        return best

    def scores(self) -> Scores:
        if self._samples:
            self._samples.check(self.t)
        best = self._best()
        if self.t and not self.game.compiled:
            self._hindsight().check_against_play(self.t, best, self.round.points[0])
        return self._balance(self.ledger["paid"], best, self.t)

    def running_totals(self) -> State:
        game = self.game
        if not (game.closed_form and game.compiled and game.curve_points >= CURVE_POINTS):
            return {}
        sums = {name: self.ledger[name] for name in ("paid", "spread")}
        return sums | {"mean_terms": self._hindsight().mean_terms}

    def scores_of(self, totals: State, rounds: int | Indices) -> Scores:
        hindsight = replace(self._hindsight(), ledger=totals, mean_terms=totals["mean_terms"])
        return self._balance(totals["paid"], hindsight.best_by_formula(rounds), rounds)

    def _balance(self, paid: Vector, best: Best, rounds: int | Indices) -> Scores:
        offset = rounds * self.game.offset
        return balance(
            paid=paid,
            expected=np.full(len(paid), np.nan),  # A centre is no distribution.
            best=best.loss - offset,
            best_action=best.point.T.copy(),
            offset=offset,
        )

    def regrets(self) -> Vector:
        return self.ledger["paid"] - (self._best().loss - self.t * self.game.offset)

    def comparators(self) -> Stack:
        if self.game.steered:
            return self.no_comparators()
        if self.sequence.schedule.independent:
            return self._hindsight().best_in_expectation(self.t, self.game.horizon)[None, None]
        return self._best().loss.copy()[None, None]

    def cells(self) -> int:
        # Each function that an adversary writes holds about a point for each run.
        is_written = isinstance(self.sequence, FunctionsByRun)
        return super().cells() + (self.game.horizon * self.game.domain.dim if is_written else 0)

    def painter(self, run: int) -> Painter:
        game = self.game
        return ConvexPainter(self, run, game.horizon, self.sequence.of_run(run), game.curve_points)
