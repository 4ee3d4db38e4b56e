"""Plays pieces of matches: compiled batches on threads, and users' Python code in processes."""

import contextlib
import itertools
import math
import pickle
import threading
import time
import warnings
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

import joblib

from bandit_agents.comparison.pieces import Piece, split_runs
from bandit_agents.comparison.playing.blame import check_same_game
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.opening import check_opening
from bandit_agents.comparison.playing.processes import count_jobs, in_processes
from bandit_agents.comparison.playing.replay import check_replay
from bandit_agents.core.episode import exit_as_error
from bandit_agents.core.player import Tick
from bandit_envs.threads import thread_limit

# A batch's arrays should stay in the processor's cache, and its rows fill whole SIMD registers.
_BATCH_CELLS = 1280
_SIMD_RUNS = 64
# Short games take larger batches, or Python's work at each checkpoint would outweigh the rounds.
_CELLS_A_CHECKPOINT = 60_000
_SECONDS_WORTH_PROCESSES = 5.0
_SECONDS_A_PROCESS_TASK = 1.0


def check_match(match: Match) -> None:
    """Raise now whatever would keep a match from starting, or make its runs incomparable."""
    match.check()
    with exit_as_error():
        check_same_game(match)


def play_pieces(
    wanted: Sequence[tuple[Match, range]], jobs: int | None = None, tick: Tick = lambda rounds: None
) -> Generator[Piece, None, None]:
    """Yield a piece for each match and runs, in order. The numbers do not depend on ``jobs``."""
    workers = count_jobs(jobs)
    counts: Counter[Match] = Counter()
    for match, runs in wanted:
        counts[match] += len(runs)
    with thread_limit(workers):
        for match, count in counts.items():
            check_opening(match, count)
    for compiled, group in itertools.groupby(wanted, key=lambda pair: pair[0].compiled):
        pairs = list(group)
        if compiled:
            pieces = _on_threads(pairs, workers, tick)
        else:
            pieces = (_in_python(match, runs, workers, tick) for match, runs in pairs)
        with thread_limit(1 if compiled else workers), contextlib.closing(pieces):
            for (match, _), piece in zip(pairs, pieces, strict=True):
                check_replay(match, piece)
                yield piece


def _batches(match: Match, runs: range, shares: int) -> list[range]:
    rounds_a_checkpoint = math.ceil(match.rounds / match.game.curve_points)
    cells = max(_BATCH_CELLS, _CELLS_A_CHECKPOINT // rounds_a_checkpoint)
    fitting = max(1, cells // match.game.description.width // _SIMD_RUNS) * _SIMD_RUNS
    return split_runs(runs, min(fitting, math.ceil(len(runs) / shares), match.batch_runs))


def _on_threads(
    wanted: list[tuple[Match, range]], workers: int, tick: Tick
) -> Generator[Piece, None, None]:
    stopped = threading.Event()

    def tick_or_stop(rounds: int) -> None:
        if stopped.is_set():
            raise CancelledError
        tick(rounds)

    def finish(parts: list[Future[Piece]]) -> Piece:
        # A wait with no time limit cannot be interrupted on Windows.
        while wait(parts, timeout=0.1, return_when="FIRST_EXCEPTION").not_done:
            for part in filter(Future.done, parts):
                part.result()
        return Piece.join([part.result() for part in parts])

    shares = workers if len(wanted) % workers and len(wanted) < 4 * workers else 1
    pool = ThreadPoolExecutor(workers)
    waiting = []
    try:
        for match, runs in wanted:
            batches = _batches(match, runs, shares)
            waiting.append([pool.submit(match.play, batch, tick_or_stop) for batch in batches])
            if len(waiting) > 2 * workers:
                yield finish(waiting.pop(0))
        while waiting:
            yield finish(waiting.pop(0))
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


def _in_python(match: Match, runs: range, workers: int, tick: Tick) -> Piece:
    # The first batch may compile, so the second tells whether processes would repay their start.
    waiting = split_runs(runs, match.batch_runs)
    pieces: list[Piece] = []
    seconds = 0.0
    while waiting and len(pieces) < 2:
        began = time.perf_counter()
        pieces.append(match.play(waiting.pop(0), tick))
        seconds = time.perf_counter() - began
    is_worth_it = len(waiting) > 1 and seconds * len(waiting) > _SECONDS_WORTH_PROCESSES
    if workers > 1 and is_worth_it and match.repeatable:
        size = math.ceil(_SECONDS_A_PROCESS_TASK / seconds)
        tasks = [waiting[first : first + size] for first in range(0, len(waiting), size)]
        try:
            for piece in in_processes(workers)(joblib.delayed(_play_each)(match, x) for x in tasks):
                pieces.append(piece)
                del waiting[:size]
                tick(len(piece) * match.rounds)
        except (pickle.PicklingError, BrokenProcessPool) as error:
            if type(error).__name__ == "TerminatedWorkerError":
                raise
            # Some code cannot travel: a script's own kernel, a function that holds an open file.
            warnings.warn(
                f"{match.agent_label} on {match.env_label} cannot be sent to other processes, "
                "and plays on one core",
                stacklevel=1,
            )
    return Piece.join(pieces + [match.play(batch, tick) for batch in waiting])


def _play_each(match: Match, batches: list[range]) -> Piece:
    return Piece.join([match.play(batch) for batch in batches])
