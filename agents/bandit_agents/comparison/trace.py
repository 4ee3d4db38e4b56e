"""`trace`: one recorded run as a table, with its score round by round."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.regrets import measure_alone
from bandit_agents.comparison.playing.setup import Playing
from bandit_agents.comparison.playing.tapes import Recording, Tape, Track, tracks_of
from bandit_agents.comparison.record import giving_policy, lone_match
from bandit_agents.core.episode import check_privacy_after, check_privacy_before, exit_as_error
from bandit_agents.core.family import Regret
from bandit_agents.core.protocols import AgentLike, EnvLike
from bandit_envs import kernels
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.checks import MAX_HORIZON, whole
from bandit_envs.contexts.game import ContextDescription
from bandit_envs.convex.painter import Plane
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.core.game import Batch, final_scores
from bandit_envs.core.ledger import CURVE_POINTS, Scores
from bandit_envs.core.round import Columns, count_cells
from bandit_envs.streams import as_seeds, check_seed

MAX_CELLS = 10**8
_SCORES = ("loss", "regret", "expected_regret", "best_loss")
_COLUMN_OF_KEY = {
    "loss": "observed",
    "arm": "arm",
    "point": "x",
    "action": "action",
    "context": "context",
    "p": "p",
    "centre": "y",
}
_STRETCH_CELLS = 10**6
_STRETCH_ROWS = 4000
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
        seed: As in `play`. A row's ``seed`` from `compare` or `record` gives that run.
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
    asked = (regrets,) if isinstance(regrets, str) else tuple(regrets)
    match = lone_match(env, agent, env_kwargs, regrets=asked)
    match.check()
    if (cells := match.rounds // every * (2 * match.game.description.width + 7)) > MAX_CELLS:
        raise ValueError(
            f"this trace would hold more than {MAX_CELLS:,} numbers: thin it, with every at "
            f"least {every * math.ceil(cells / MAX_CELLS)}"
        )
    if not match.batched:
        match = giving_policy(match)
    check_privacy_before(match.setup.agent, match.game, match.rounds)
    setup = match.fresh_setup()
    playing = match.begin(setup, as_seeds([seed]))
    recording = _ThinRecording(playing.batch, match, every)
    scored = _joined(list(_scored_rows(match, playing, setup.regrets, every)))
    check_privacy_after(setup.agent, playing.player, setup.game, match.pace)
    kept = _named(recording.rows(scored["round"]))
    # A costly p_t is among the scored columns, and takes the recorded one's place.
    columns = {name: values for name, values in scored.items() if name != "p"} | kept | scored
    table = pd.DataFrame(dict(_spread_out(columns)), copy=False)
    title = f"{match.agent_label} on {match.env_label}, seed {seed}"
    table.attrs = {"title": title} | _about(playing.batch)
    return table


class _ThinRecording:
    """Keeps one round in ``every`` of a run that has just begun, and its last round."""

    def __init__(self, batch: Batch, match: Match, every: int) -> None:
        tracks = _shown_tracks(batch)
        self._every = every
        self._regular = Recording(batch, tracks, match.rounds // every, every)
        # Under a wrapper, any round may turn out to be the last.
        last = match.rounds if match.is_plain else 1
        self._latest = Recording(batch, tracks, 1, last) if every > 1 else None

    def rows(self, rounds: np.ndarray) -> Columns:
        """Return what was kept of these rounds, counted from 1, which end with the run's last."""
        places = rounds[rounds % self._every == 0] // self._every - 1
        has_no_gap = len(places) and places[-1] == len(places) - 1
        chosen = slice(len(places)) if has_no_gap else places  # A slice makes no copy.
        rows = {key: kept[0, chosen] for key, kept in self._regular.columns().items()}
        if self._latest is None or len(places) == len(rounds):
            return rows
        latest = self._latest.columns()
        return {key: np.concatenate([rows[key], latest[key][0]]) for key in rows}


def _shown_tracks(batch: Batch) -> dict[str, Track]:
    tracks = tracks_of(batch)
    game = batch.game.description
    if isinstance(game, ContextDescription) and not game.contexts:
        del tracks["context"]  # Its features would take a column each.
    return {key: tracks[key] for key in _COLUMN_OF_KEY if key in tracks}


def _scored_rows(
    match: Match, playing: Playing, regrets: list[Regret], every: int
) -> Iterator[Columns]:
    """Play the run, and yield the ``round`` and the score of its rows, some at a time."""
    earlier = range(every, match.rounds, every)
    is_costly = playing.player is not None and playing.player.costly_policy
    if match.batched and playing.batch.running_totals() and not (is_costly or regrets):
        yield from _in_stretches(playing, earlier)
        yield _score_columns(match.rounds, final_scores(playing.finish()))
    else:
        yield from _row_by_row(playing, [*earlier, match.rounds], every, regrets)


def _in_stretches(playing: Playing, rounds: range) -> Iterator[Columns]:
    """Keep the totals of many rounds in compiled code, and then score them all at once."""
    batch = playing.batch
    totals = batch.running_totals()
    size = max(1, min(len(rounds), _STRETCH_ROWS, _STRETCH_CELLS // count_cells(totals.values())))
    tapes = {name: Tape(source, size) for name, source in totals.items()}
    every = rounds.step
    batch.add_steps([], kernels.every(every, every - 1, [tape.step for tape in tapes.values()]))
    for first in range(0, len(rounds), size):
        stretch = rounds[first : first + size]
        playing.until(stretch[-1])
        # Rounds take the place of runs, on the last axis.
        kept = {
            name: np.moveaxis(tape.kept[0, : len(stretch)], 0, -1).copy()
            for name, tape in tapes.items()
        }
        played = np.arange(stretch.start, stretch.stop, every)
        yield _score_columns(played, batch.scores_of(kept, played))


def _row_by_row(
    playing: Playing, rounds: list[int], every: int, regrets: list[Regret]
) -> list[Columns]:
    """A wrapper may end the run early, or play past a round, which then has no row."""
    has_solver = playing.batch.game.curve_points < CURVE_POINTS
    rows_a_score = math.ceil(rounds[-1] / (every * _SOLVES)) if has_solver else 1
    rows: dict[int, Columns] = {}
    policy: Columns = {}
    for count, t in enumerate(rounds, start=1):
        if playing.player and playing.player.costly_policy:
            playing.until(t - 1)
            policy = {"p": np.array(playing.player.policies())}
        batch = playing.until(t)
        if batch.t < t or t == rounds[-1]:
            break
        if batch.t == t:
            scores = batch.scores() if count % rows_a_score == 0 else _loss_alone(batch)
            rows[t] = _score_columns(t, scores) | measure_alone(regrets, batch) | policy
    batch = playing.finish()
    last = _score_columns(batch.t, final_scores(batch))
    rows[batch.t] = last | measure_alone(regrets, batch) | policy
    return list(rows.values())


def _loss_alone(batch: Batch) -> Scores:
    loss = batch.ledger["paid"] + batch.t * batch.ledger["offset"]
    return dict.fromkeys(_SCORES, loss * np.nan) | {"loss": loss}


def _score_columns(rounds: int | np.ndarray, scores: Scores) -> Columns:
    return {"round": np.atleast_1d(rounds)} | {name: scores[name] for name in _SCORES}


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _named(recorded: Columns) -> Columns:
    """Give what was recorded the names of a trace's columns."""
    columns: Columns = {}
    for key, values in recorded.items():
        if values.ndim == 3:  # Two points a round.
            columns |= {"x": values[:, 0], "x2": values[:, 1]}
        else:
            columns[_COLUMN_OF_KEY[key]] = values
    return columns


def _spread_out(columns: Columns) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a column for each coordinate, of all that is ever known."""
    for name, values in columns.items():
        if name not in ("loss", "regret") and np.isnan(values).all():
            continue
        if values.ndim == 1:
            yield name, values
        else:
            yield from ((f"{name}_{i}", coordinate) for i, coordinate in enumerate(values.T))


def _about(batch: Batch) -> dict[str, Any]:
    """Return what a figure needs to know of a run that has ended, as plain data."""
    scores = batch.scores()
    game = batch.game.description
    names = game.arm_names if isinstance(game, ArmsDescription) else None
    about = {
        "best_action": scores["best_action"][0].tolist(),
        "arm_names": list(names or ()),
        "has_contexts": isinstance(game, ContextDescription),
    }
    if "game" in scores:
        about["game"] = scores["game"].item()
    if isinstance(game, ConvexDescription) and game.domain.free_dim == 2:
        plane = Plane(game.domain)
        about |= {"plane": plane.axes.tolist(), "outline": plane.outline.tolist()}
    return about
