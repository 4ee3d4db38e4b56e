"""`trace`: one run, round by round."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bandit_agents.comparison.compare import env_label
from bandit_agents.comparison.playing.match import Match, Setup
from bandit_agents.comparison.playing.regrets import measure_alone
from bandit_agents.core.episode import exit_as_error, rounds
from bandit_agents.core.family import Regret
from bandit_agents.core.names import label_of
from bandit_agents.core.player import Player
from bandit_agents.core.protocols import AgentLike, EnvLike
from bandit_envs import kernels
from bandit_envs.arms.game import ArmsBatch, ArmsDescription, ArmsRound
from bandit_envs.arrays import Indices, Matrix
from bandit_envs.checks import MAX_HORIZON, is_ours, whole
from bandit_envs.contexts.game import ContextDescription, ContextRound
from bandit_envs.convex.game import ConvexBatch, ConvexDescription, ConvexRound
from bandit_envs.convex.painter import Plane
from bandit_envs.core.game import Batch, Game, final_scores
from bandit_envs.core.ledger import CURVE_POINTS, Scores
from bandit_envs.core.round import Columns
from bandit_envs.envs.interface import is_vector
from bandit_envs.envs.single import single_env
from bandit_envs.streams import as_seeds, check_seed

MAX_CELLS = 10**8
_SCORES = ("loss", "regret", "expected_regret", "best_loss")
_READ = (
    "paid", "expected", "totals", "mean", "spread", "terms", "policy", "loss", "arm", "points"
)  # fmt: skip
"""The arrays of a batch, its ledger and its round that a row is read from."""
_BLOCK_CELLS = 10**6
_BLOCK_ROWS = 4000
_SOLVES = 50


@exit_as_error()
def trace(
    env: EnvLike,
    agent: AgentLike,
    seed: int = 0,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    every: int = 1,
    regrets: Iterable[str] = (),
) -> pd.DataFrame:
    """Play one run, and return a row for each round. `plot_trace` draws it.

    The columns are the ``round``, from 1; the score so far, as ``loss``, ``regret``,
    ``expected_regret`` and ``best_loss``; the loss ``observed`` in that round; and the ``arm`` with
    its distribution ``p_0, p_1, ...``, or the point ``x_0, ...`` with its centre ``y_0, ...``.
    A game that counts its contexts has the ``context``. What is never known is left out.
    Where the best point in hindsight takes a solver, 50 rows have the regret.

    Args:
        env: A game, as `compare` takes it. An environment is copied, and not changed.
        agent: An agent, as `compare` takes it.
        seed: As in `play`. A row's ``seed`` from `compare` gives that run.
        env_kwargs: Arguments for an id or a function.
        every: Keep one round in this many, and the last.
        regrets: More regrets so far, as `compare` takes them, but for those that take other runs.

    Example:
        >>> run = trace("AdaptiveGreedyAdversary-v0", "ucb1", every=500)
        >>> run[["round", "loss", "regret"]]
           round    loss  regret
        0    500   500.0   250.0
        1   1000  1000.0   500.0
    """
    seed = check_seed(seed)
    every = whole("every", every, 1, MAX_HORIZON)
    if is_vector(env):
        raise TypeError("trace takes a single environment, not a vector one")
    asked = (regrets,) if isinstance(regrets, str) else tuple(regrets)
    match = Match(env_label(env), label_of(agent), env, agent, dict(env_kwargs or {}), asked)
    match.check()
    if (cells := match.rounds // every * (2 * match.game.description.width + 7)) > MAX_CELLS:
        raise ValueError(
            f"this trace would hold more than {MAX_CELLS:,} numbers: thin it, with every at "
            f"least {every * math.ceil(cells / MAX_CELLS)}"
        )
    setup = match.fresh_setup()
    tracer = _Tracer(match.game, match.rounds, every, setup.regrets)
    parts = list(tracer.together(setup, seed) if match.batched else tracer.stepped(setup, seed))
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    table = pd.DataFrame(dict(_spread_out(columns)), copy=False)
    table.attrs = {"title": f"{match.agent_label} on {match.env_label}, seed {seed}"} | tracer.about
    return table


def _spread_out(columns: Columns) -> Iterator[tuple[str, np.ndarray]]:
    for name, values in columns.items():
        if name in ("loss", "regret") or not np.isnan(values).all():
            flat = ((f"{name}_{i}", x) for i, x in enumerate(values.T))
            yield from [(name, values)] if values.ndim == 1 else flat


class _Tracer:
    """Yields a run's rows, some at a time.

    Attributes:
        about: At the end, what a figure needs to know of the game, as plain data.
    """

    def __init__(self, game: Game, length: int, every: int, regrets: list[Regret]) -> None:
        self._regrets = regrets
        self._length = length
        self._every = every
        self.about: dict[str, Any] = {}
        is_cheap = game.curve_points >= CURVE_POINTS
        self._scored_every = every * (1 if is_cheap else math.ceil(length / (every * _SOLVES)))

    def stepped(self, setup: Setup, seed: int) -> Iterator[Columns]:
        """Through ``env.step``. A row waits until it is known not to be the last."""
        base = single_env(setup.env)
        waiting: list[Columns] = []
        t = 0
        context: Columns = {}
        chosen: Columns = {}
        for _ in rounds(setup.env, setup.agent, seed):
            if base.round > t:
                yield from waiting
                is_kept = base.round // self._every > t // self._every
                t = base.round
                chosen = context | _policy(base.batch, base.batch.round.policy.T)
                waiting = [self._row(base.batch) | chosen] if is_kept else []
            context = _context(base.batch)
        yield self._last_row(base.batch) | chosen

    def together(self, setup: Setup, seed: int) -> Iterator[Columns]:
        player, batch = setup.start(as_seeds([seed]))
        kept = range(self._every, self._length, self._every)
        if kept and _scores_in_blocks(batch) and not (player.costly_policy or self._regrets):
            yield from self._blocks(batch, player, kept)
            kept = range(0)
        for t in [*kept, self._length]:
            player.play(batch, t - 1)
            # Playing the round will move both.
            policy = player.policies()
            context = _context(batch)
            chosen = context | _policy(batch, batch.round.policy.T if policy is None else policy)
            player.play(batch, t)
            row = self._last_row(batch) if t == self._length else self._row(batch)
            yield row | chosen

    def _blocks(self, batch: Batch, player: Player, kept: range) -> Iterator[Columns]:
        """Copy each round, in compiled code, to a run of another batch, and score those at once."""
        # A delay's queue would fill the block, and no score reads it.
        game = replace(batch.game, delays=None) if batch.game.delays else batch.game
        size = min(len(kept), _BLOCK_ROWS, max(1, _BLOCK_CELLS // game.cells))
        block = game.with_copied_adversaries().start(np.repeat(batch.seeds, size))
        before, after = (
            kernels.every(self._every, self._every - 1, list(_copying(batch, block, names)))
            for names in (["context"], _READ)
        )
        batch.round_steps = before + batch.round_steps + after
        for first in range(0, len(kept), size):
            part = kept[first : first + size]
            player.play(batch, part[-1])
            rounds = part.start + self._every * np.arange(size)  # Each run is at its own.
            columns = _outcome(block, block.scores_after(rounds)) | {"round": rounds}
            columns |= _context(block) | _policy(block, block.round.policy.T)
            yield {name: values[: len(part)] for name, values in columns.items()}

    def _row(self, batch: Batch) -> Columns:
        is_scored = batch.t % self._scored_every < self._every
        scores = batch.scores() if is_scored else _loss_alone(batch)
        return _outcome(batch, scores) | measure_alone(self._regrets, batch)

    def _last_row(self, batch: Batch) -> Columns:
        scores = final_scores(batch)
        game = batch.game.description
        self.about = {"best_action": scores["best_action"][0].tolist()}
        names = game.arm_names if isinstance(game, ArmsDescription) else None
        self.about["arm_names"] = list(names or ())
        self.about["has_contexts"] = isinstance(game, ContextDescription)
        if "game" in scores:
            self.about["game"] = scores["game"].item()
        if isinstance(game, ConvexDescription) and game.domain.free_dim == 2:
            plane = Plane(game.domain)
            self.about |= {"plane": plane.axes.tolist(), "outline": plane.outline.tolist()}
        return _outcome(batch, scores) | measure_alone(self._regrets, batch)


def _outcome(batch: Batch, scores: Scores) -> Columns:
    round = batch.round
    columns = {"round": np.atleast_1d(batch.t)} | {name: np.array(scores[name]) for name in _SCORES}
    columns["observed"] = round.loss.copy()
    if isinstance(round, ConvexRound):
        return columns | dict(zip(("x", "x2"), round.points.swapaxes(1, 2).copy(), strict=False))
    if isinstance(round, ArmsRound):
        return columns | {"arm": round.arm.copy()}
    return columns | {"action": round.actions()}


def _policy(batch: Batch, policy: Matrix) -> Columns:
    return {"y" if batch.game.description.policy_is_centre else "p": policy.copy()}


def _context(batch: Batch) -> Columns:
    round = batch.round
    if isinstance(round, ContextRound) and round.game.contexts:
        return {"context": round.context.copy()}
    return {}


def _loss_alone(batch: Batch) -> Scores:
    loss = batch.ledger["paid"] + batch.t * batch.ledger["offset"]
    return dict.fromkeys(_SCORES, loss * np.nan) | {"loss": loss}


def _scores_in_blocks(batch: Batch) -> bool:
    """Tell whether the score is a quick formula in the arrays that `_READ` names."""
    if type(batch) is ConvexBatch:
        game = batch.game
        return game.closed_form and game.compiled and game.curve_points >= CURVE_POINTS
    return isinstance(batch, ArmsBatch) and is_ours(type(batch))


def _copying(batch: Batch, block: Batch, names: Iterable[str]) -> Iterator[kernels.Step]:
    for own, other in zip(
        *((x.ledger, vars(x), vars(x.round)) for x in (batch, block)), strict=True
    ):
        for name in own.keys() & names:
            source, target = (x[name].reshape(-1).view(np.int64) for x in (own, other))
            yield kernels.bind(
                _copy_to_column, {"source": source, "target": target, "size": len(block.seeds)}
            )


@kernels.kernel
def _copy_to_column(source: Indices, target: Indices, size: int, t: int) -> None:
    for i in range(len(source)):
        target[i * size + t % size] = source[i]
