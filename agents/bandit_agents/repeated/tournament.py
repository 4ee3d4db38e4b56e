"""`tournament`: agents against each other, on the same seeds."""

import functools
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandit_agents.comparison.compare import labelled
from bandit_agents.comparison.pieces import Piece, split_runs
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.opening import check_opening
from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.comparison.playing.runner import check_match, play_pieces
from bandit_agents.comparison.playing.tapes import Recording, Track
from bandit_agents.core.agent import has_users_code
from bandit_agents.core.episode import exit_as_error
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.pace import Pace
from bandit_agents.core.protocols import AgentLike, Agents
from bandit_agents.repeated.game import RepeatedBatch, seat_agent
from bandit_agents.repeated.paths import Script, first_run
from bandit_agents.repeated.results import SCORES, Tournament
from bandit_envs.checks import MAX_RUNS, is_repeatable, one_of, whole
from bandit_envs.core.game import Batch
from bandit_envs.core.round import Columns
from bandit_envs.repeated.matrix import MatrixGame
from bandit_envs.repeated.seats import joint_scores
from bandit_envs.streams import check_seed, run_seeds

MAX_PAIRINGS = 10_000
_RUNS_CHECKED = 3


class _EverySeat:
    """Follows a batch for every seat's score. The run of one seed is also kept, as ``scripts``."""

    def __init__(self, scripted_seed: int | None, scripts: dict[int, Script], batch: Batch) -> None:
        assert isinstance(batch, RepeatedBatch)
        self._batch = batch
        self._scripts = scripts
        self._recordings: list[Recording] = []
        if batch.seeds[0] == scripted_seed:
            for seat in batch.seats:
                tracks = {"arm": Track(seat.round.arm), "p": Track(seat.round.policy)}
                self._recordings.append(Recording(batch, tracks, batch.game.horizon, runs=1))

    def columns(self) -> Columns:
        for seat, recording in enumerate(self._recordings):
            kept = recording.columns()
            self._scripts.setdefault(seat, Script(kept["arm"][0], kept["p"][0]))
        seats = self._batch.seats
        joint = joint_scores(self._batch.matrix, seats)
        joint["feedback"] = np.tile([x.game.feedback for x in seats], (len(self._batch.seeds), 1))
        return {f"joint {name}": column for name, column in joint.items()}


@exit_as_error()
def tournament(
    game: str | Sequence[ArrayLike],
    agents: Agents,
    horizon: int = 1000,
    runs: int = 100,
    seed: int = 0,
    *,
    pairings: Iterable[Sequence[str]] | None = None,
    loss_range: tuple[float, float] | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> Tournament:
    """Play every agent against every agent, itself included, and return each player's score.

    Args:
        game: A name, a list with an array of losses for each player, or a file of such a list.
        agents: Names, agents or saved models, in a list or in a dict by label.
        runs: Runs of each pairing.
        seed: Sets the runs' seeds, as in `compare`.
        pairings: The pairings to play, each with a label a seat. By default each agent takes
            seat 0 against each agent, whose copies take all the other seats.
        loss_range: By default [0, 1] if a player's losses fit there, and else their extremes.
        jobs: Cores to use; by default all. It does not change the results.
        progress: Show a progress bar on long work.

    Example:
        >>> results = tournament("prisoners-dilemma", ["exp3", "uniform"], runs=10)
        >>> results.summary().groupby("agent").regret.mean().idxmin()
        'exp3'
    """
    matrix = MatrixGame(game, loss_range)
    specs = labelled(agents, "agent", label_of)
    runs = whole("runs", runs, 1, MAX_RUNS)
    seed = check_seed(seed)
    lineups = _lineups(list(specs), pairings, len(matrix.seats))
    whole("runs times pairings", runs * len(lineups), 1, MAX_RUNS)
    first_seats = {x[0]: specs[x[0]] for x in lineups.values()}
    firsts = {label: seat_agent(x, matrix, 0, horizon) for label, x in first_seats.items()}
    matches = []
    for label, *others in lineups.values():
        settings = {"game": matrix, "opponent": [specs[x] for x in others], "horizon": horizon}
        settings["actions"] = firsts[label].game.actions
        name = f"{matrix.name} against {', '.join(others)}"
        matches.append(Match(name, label, "RepeatedGame-v0", specs[label], settings, seed=seed))
        check_match(matches[-1])
    _check_opponents(matrix, specs, lineups.values(), horizon, runs)
    scripts: list[dict[int, Script]] = [{} for _ in matches]
    for match, own in zip(matches, scripts, strict=True):
        scripted_seed = None if match.compiled else run_seeds(seed, range(1)).item()
        match.follower = functools.partial(_EverySeat, scripted_seed, own)
        if not has_users_code(match.setup.agent):  # Its opponents have just been checked.
            match.is_opening_checked = True
    parts = split_runs(range(runs))
    with progress_bar("Playing", runs * sum(x.rounds for x in matches), progress) as advance:
        pieces = play_pieces([(match, part) for match in matches for part in parts], jobs, advance)
        played = zip(itertools.product(lineups.items(), parts), pieces, strict=True)
        table = pd.concat([_rows(*x, piece) for (x, _), piece in played], ignore_index=True)
    repeatable = {
        label: is_repeatable(agent)
        for lineup, match in zip(lineups.values(), matches, strict=True)
        for label, agent in zip(lineup, match.agents, strict=True)
    }
    if not all(repeatable.values()):
        table["repeatable"] = table["agent"].map(repeatable)
    paths = dict(zip(lineups, map(first_run, matches, scripts), strict=True))
    return Tournament(matrix.name, matches[0].rounds, table, paths, matrix.arm_names)


def _check_opponents(
    matrix: MatrixGame,
    specs: dict[str, AgentLike],
    lineups: Iterable[list[str]],
    horizon: int,
    runs: int,
) -> None:
    """Replay each user's opponent against uniform play, where any fault is plainly its own."""
    seats = {label: seat for lineup in lineups for seat, label in enumerate(lineup) if seat}
    for label, seat in seats.items():
        if has_users_code(make_agent(specs[label])):
            opponents = [specs[label] if other == seat else "uniform" for other in matrix.seats[1:]]
            settings = {"game": matrix, "opponent": opponents, "horizon": horizon}
            name = f"{matrix.name}, with {label} in seat {seat},"
            match = Match(name, "uniform", "RepeatedGame-v0", "uniform", settings)
            pace = Pace()
            check_opening(match, runs, pace)
            if match.repeatable and not pace.is_slow:
                list(play_pieces([(match, range(_RUNS_CHECKED))], jobs=1))


def _lineups(
    labels: list[str], pairings: Iterable[Sequence[str]] | None, seats: int
) -> dict[str, list[str]]:
    """Return the labels in each pairing's seats, by the pairing's name."""
    if pairings is None:
        pairings = ([own, *[other] * (seats - 1)] for own in labels for other in labels)
    lineups: dict[str, list[str]] = {}
    for pairing in pairings:
        if not isinstance(pairing, list | tuple) or len(pairing) != seats:
            raise ValueError(f"a pairing lists a label for each of {seats} seats, got {pairing!r}")
        lineup = [one_of("label", label, labels) for label in pairing]
        if (name := " vs ".join(lineup)) in lineups:
            raise ValueError(f"two pairings are named {name!r}")
        if len(lineups) == MAX_PAIRINGS:
            raise ValueError(f"a tournament has at most {MAX_PAIRINGS:,} pairings")
        lineups[name] = lineup
    whole("the number of pairings", len(lineups), 1, MAX_PAIRINGS)
    return lineups


def _rows(name: str, lineup: list[str], piece: Piece) -> pd.DataFrame:
    """Return a row for each run and seat."""

    def spread(column: np.ndarray) -> np.ndarray:
        return column.ravel() if column.ndim == 2 else column.repeat(len(lineup))

    return pd.DataFrame(
        {"pairing": name}
        | {x: spread(piece.columns[x]) for x in ("run", "seed")}
        | {"seat": np.tile(range(len(lineup)), len(piece)), "agent": lineup * len(piece)}
        | {x: spread(piece.columns[f"joint {x}"]) for x in ("feedback", *SCORES)}
    )
