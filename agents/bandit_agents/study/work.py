"""Plays the runs that a folder lacks, and stores each piece as it is finished."""

import contextlib
import itertools
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from bandit_agents.comparison.pieces import PIECE_RUNS, Piece, split_runs
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.opening import check_opening
from bandit_agents.comparison.playing.processes import count_jobs, progress_bar
from bandit_agents.comparison.playing.runner import play_pieces
from bandit_agents.comparison.store.folder import pieces_of
from bandit_agents.core.player import Tick
from bandit_agents.study.plan.identity import own_code
from bandit_agents.study.plan.plan import Trial
from bandit_envs.threads import thread_limit

TrialRuns = tuple[Trial, range]
Played = Iterator[tuple[Trial, Piece | Exception]]
Machine = Callable[[list[TrialRuns], Tick], Played]
"""Plays runs in pieces of its own choosing, and yields each piece or a match's error."""

# About two seconds of compiled play on one core, counted in rounds times arms.
_CELLS_A_PIECE = 2 * 10**8
# A round costs as much again as this many arms do.
_CELLS_OF_OVERHEAD = 8
# A compiled piece has a multiple of this many runs.
_RUNS_A_BLOCK = 32
_SECONDS_A_PIECE = 20.0
# A crash loses the batch under way, whose runs an agent that is not repeatable cannot give again.
_UNREPEATABLE_BATCH = 16


@dataclass
class StudyRunner:
    """Fills a folder with the runs that it lacks.

    Attributes:
        played: How many runs were computed, and not found in the folder.
        failures: The first error of each match that failed, by key.
    """

    folder: Path
    machine: Machine
    progress: bool
    failures: dict[str, Exception]
    played: int = 0

    def play_missing(self, label: str, trials: list[Trial], runs: range) -> None:
        # Trials with the same key are one match, which is played once.
        by_key = {trial.source.key: trial for trial in trials}
        missing = [
            (trial, lacking)
            for key, trial in by_key.items()
            if key not in self.failures
            for lacking in pieces_of(self.folder, key).missing(runs)
        ]
        if not missing:
            return
        rounds = sum(len(lacking) * trial.match.rounds for trial, lacking in missing)
        with progress_bar(label, rounds, self.progress) as advance:
            for trial, outcome in self.machine(missing, advance):
                # An input that changed is the likelier cause of any other failure.
                outcome = _changed_input(trial) or outcome
                if isinstance(outcome, Exception):
                    self.failures.setdefault(trial.source.key, outcome)
                else:
                    pieces_of(self.folder, trial.source.key).write(outcome, own_code())
                    self.played += len(outcome)


def _changed_input(trial: Trial) -> Exception | None:
    try:
        for file in trial.source.files:
            file.check_unchanged()
    except (ValueError, OSError) as error:
        return error
    return None


def batched_piece(match: Match) -> int:
    """Return how many runs of a batched match make a piece, on any machine."""
    if not match.repeatable:
        return min(_UNREPEATABLE_BATCH, match.batch_runs)
    if not match.compiled:
        return PIECE_RUNS  # Fixed, since a torch policy's rounding follows its batch's size.
    cells_a_run = match.rounds * (match.game.description.width + _CELLS_OF_OVERHEAD)
    blocks = max(_CELLS_A_PIECE // cells_a_run // _RUNS_A_BLOCK, 1)
    return min(blocks * _RUNS_A_BLOCK, 4 * PIECE_RUNS)


def play_here(jobs: int | None, wanted: list[TrialRuns], tick: Tick) -> Played:
    """Play on this computer's cores. Given ``jobs``, it is a `Machine`."""
    refused = yield from _check_openings(wanted, jobs)
    wanted = [(trial, runs) for trial, runs in wanted if trial not in refused]
    batches = [
        (trial, piece)
        for trial, runs in wanted
        if trial.match.batched
        for piece in split_runs(runs, batched_piece(trial.match))
    ]
    while batches:
        batches = yield from _play_until_failure(batches, jobs, tick)
    for trial, own in itertools.groupby(wanted, key=lambda pair: pair[0]):
        if not trial.match.batched:
            yield from _play_one_by_one(trial, [runs for _, runs in own], jobs, tick)


def _check_openings(
    wanted: list[TrialRuns], jobs: int | None
) -> Generator[tuple[Trial, Exception], None, set[Trial]]:
    """Check every match before any is played. Yield each refusal, and return those refused."""
    counts: Counter[Trial] = Counter()
    for trial, runs in wanted:
        counts[trial] += len(runs)
    refused = set()
    for trial, count in counts.items():
        try:
            with thread_limit(count_jobs(jobs)):
                check_opening(trial.match, count)
        except Exception as error:
            refused.add(trial)
            yield trial, error
    return refused


def _play_until_failure(
    batches: list[TrialRuns], jobs: int | None, tick: Tick
) -> Generator[tuple[Trial, Piece | Exception], None, list[TrialRuns]]:
    """Play pieces until one fails, and return what is left of the other matches."""
    wanted = [(trial.match, runs) for trial, runs in batches]
    with contextlib.closing(play_pieces(wanted, jobs, tick)) as pieces:
        for place, (trial, _) in enumerate(batches):
            try:
                piece = next(pieces)
            except Exception as error:
                yield trial, error
                return [pair for pair in batches[place:] if pair[0] is not trial]
            yield trial, piece
    return []


def _play_one_by_one(trial: Trial, wanted: list[range], jobs: int | None, tick: Tick) -> Played:
    """A user's one-run code may have any speed, so its pieces start small and grow."""
    size = 1
    workers = count_jobs(jobs)
    # A piece's first runs are played on one core, and must not be most of it.
    least = 1 if workers == 1 else 8 * workers
    for left in wanted:
        while left:
            runs = left[:size]
            left = left[size:]
            began = time.perf_counter()
            try:
                (piece,) = play_pieces([(trial.match, runs)], jobs, tick)
            except Exception as error:
                yield trial, error
                return
            pace = len(piece) / (time.perf_counter() - began + 1e-6)
            if trial.match.repeatable:  # Else each run is stored as it ends.
                size = min(max(int(pace * _SECONDS_A_PIECE), least), 4 * size, PIECE_RUNS)
            yield trial, piece
