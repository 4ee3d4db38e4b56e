"""`tournament`: agents against each other, on the same seeds."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandit_agents.comparison.compare import labelled
from bandit_agents.comparison.pieces import Piece, split_runs
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.comparison.playing.runner import check_match, play_pieces
from bandit_agents.core.agent import has_users_code, is_compiled
from bandit_agents.core.episode import exit_as_error
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.protocols import AgentLike, Agents
from bandit_agents.repeated.game import RepeatedBatch, RepeatedGame, Seated, seat_agent
from bandit_agents.repeated.paths import SeatPath
from bandit_agents.repeated.results import SCORES, Tournament
from bandit_envs.arms.trackers import WantsPolicy
from bandit_envs.checks import MAX_RUNS, one_of, whole
from bandit_envs.core.game import Batch
from bandit_envs.repeated.matrix import MatrixGame
from bandit_envs.repeated.seats import frequencies, joint_scores
from bandit_envs.streams import as_seeds, check_seed, run_seeds

MAX_PAIRINGS = 10_000
_PATH_POINTS = 400
_RUNS_CHECKED = 3


def _of_every_seat(batch: Batch) -> dict[str, np.ndarray]:
    assert isinstance(batch, RepeatedBatch)
    joint = joint_scores(batch.matrix, batch.seats)
    joint["feedback"] = np.tile([x.game.feedback for x in batch.seats], (len(batch.seeds), 1))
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
    _check_opponents(matrix, specs, lineups.values(), horizon)
    matches = []
    for label, *others in lineups.values():
        settings = {"game": matrix, "opponent": [specs[x] for x in others], "horizon": horizon}
        settings["actions"] = firsts[label].game.actions
        name = f"{matrix.name} against {', '.join(others)}"
        given = name, label, "RepeatedGame-v0", specs[label], settings
        matches.append(Match(*given, seed=seed, more_columns=_of_every_seat))
        check_match(matches[-1])
    parts = split_runs(range(runs))
    with progress_bar("Playing", runs * sum(x.rounds for x in matches), progress) as advance:
        pieces = play_pieces([(match, part) for match in matches for part in parts], jobs, advance)
        played = zip(itertools.product(lineups.items(), parts), pieces, strict=True)
        table = pd.concat([_rows(*x, piece) for (x, _), piece in played], ignore_index=True)
    paths = {name: _first_run(match) for name, match in zip(lineups, matches, strict=True)}
    return Tournament(matrix.name, matches[0].rounds, table, paths, matrix.arm_names)


def _check_opponents(
    matrix: MatrixGame, specs: dict[str, AgentLike], lineups: Iterable[list[str]], horizon: int
) -> None:
    """Replay each user's opponent against uniform play, where any fault is plainly its own."""
    seats = {label: seat for lineup in lineups for seat, label in enumerate(lineup) if seat}
    for label, seat in seats.items():
        if has_users_code(make_agent(specs[label])):
            opponents = [specs[label] if other == seat else "uniform" for other in matrix.seats[1:]]
            settings = {"game": matrix, "opponent": opponents, "horizon": horizon}
            name = f"{matrix.name}, with {label} in seat {seat},"
            match = Match(name, "uniform", "RepeatedGame-v0", "uniform", settings)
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


def _first_run(match: Match) -> list[SeatPath]:
    """Play run 0 again, alone, and follow each seat."""

    def giving_policy(seated: Seated) -> Seated:
        """Have a compiled agent work out a p_t that it would otherwise skip."""
        if not is_compiled(seated.agent):
            return seated
        if not seated.start(seated.game.description.new_round(as_seeds([0]))).costly_policy:
            return seated
        layers = (*seated.game.layers, WantsPolicy())
        return Seated(seated.agent, dataclasses.replace(seated.game, layers=layers))

    game = match.game
    assert isinstance(game, RepeatedGame)
    opponents = {seat: giving_policy(x) for seat, x in game.opponents.items()}
    own = giving_policy(Seated(match.setup.agent, dataclasses.replace(game, opponents=opponents)))
    batch = own.game.start(run_seeds(match.seed, range(1)))
    assert isinstance(batch, RepeatedBatch)
    player = own.start(batch.round)
    seats = batch.seats
    rounds = np.unique(np.linspace(1, match.rounds, _PATH_POINTS).round().astype(np.int64))
    paths = [SeatPath(rounds, *np.empty((2, len(rounds), arms))) for arms in batch.matrix.arms]
    for point, until in enumerate(rounds.tolist()):
        player.play(batch, until)
        for path, seat in zip(paths, seats, strict=True):
            path.p[point] = seat.round.policy[:, 0]
            path.average[point] = frequencies(seat)[:, 0]
    return paths
