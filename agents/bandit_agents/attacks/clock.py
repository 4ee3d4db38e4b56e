"""The time that an attack has taken, and a forecast of the time that more runs would take."""

import math
import time
from dataclasses import dataclass

import numpy as np
from numba.core import event

from bandit_agents.attacks.victim import Victim
from bandit_agents.core.copies import start_batch
from bandit_envs.core.game import Game

# Some systems advance the processor's clock only every 16 ms.
_SECONDS_TIMED = 0.03
_LEAST_SECONDS = 1e-4
# A forecast is corrected as if it had already been right for this long.
_SECONDS_OF_TRUST = 0.05


class Clock(event.Listener):
    """Reads the processor time since it was made, less any in which Numba was compiling.

    Args:
        counts_waiting: Read the time that has passed, if that is more. It is for an agent in
            Python, which may be waiting for a server or a graphics card.
    """

    EVENT = "numba:compiler_lock"
    """What it must listen to, in order to hear of compiling."""

    def __init__(self, counts_waiting: bool) -> None:
        self._counts_waiting = counts_waiting
        self._processor_start = time.process_time()
        self._wall_start = time.perf_counter()
        self._compiling = 0.0
        self._compilers = 0
        self._paused_at = 0.0

    def __call__(self) -> float:
        return self._paused_at if self._compilers else self._in_all() - self._compiling

    def _in_all(self) -> float:
        seconds = time.process_time() - self._processor_start
        if self._counts_waiting:
            return max(seconds, time.perf_counter() - self._wall_start)
        return seconds

    def on_start(self, event: event.Event) -> None:
        self._paused_at = self()
        self._compilers += 1

    def on_end(self, event: event.Event) -> None:
        self._compiling = self._in_all() - self._paused_at
        self._compilers = max(self._compilers - 1, 0)


@dataclass
class Pace:
    """What play costs an agent, in seconds. Each batch that it plays corrects the forecasts.

    Attributes:
        a_round: The cost of a batch's round, whatever the number of its runs.
        a_unit_of_work: The further cost of each run, for each unit of its `Victim.run_size`.
    """

    a_round: float
    a_unit_of_work: float
    _forecast: float = _SECONDS_OF_TRUST
    _taken: float = _SECONDS_OF_TRUST

    @staticmethod
    def through(victim: Victim, seconds_by_runs: dict[int, float]) -> "Pace":
        """Return the line through the times of a smaller batch and a larger one."""
        few, many = min(seconds_by_runs), max(seconds_by_runs)
        of_few, of_many = seconds_by_runs[few], seconds_by_runs[many]
        slope = (of_many - of_few) / max(many - few, 1)
        a_run = min(max(slope, of_many / many / 10), of_many / many)  # The slope is noisy.
        return Pace((of_many - many * a_run) / victim.horizon, a_run / victim.run_size)

    def seconds(self, victim: Victim, runs: int) -> float:
        """Forecast the time of runs that can share their batches."""
        return self._as_timed(victim, runs) * self._taken / self._forecast

    def correct(self, victim: Victim, runs_by_group: list[int], seconds: float) -> None:
        """Note how long some groups of runs really took."""
        self._forecast += sum(self._as_timed(victim, runs) for runs in runs_by_group)
        self._taken += seconds

    def _as_timed(self, victim: Victim, runs: int) -> float:
        rounds = math.ceil(runs / victim.batch_runs) * victim.horizon
        return rounds * self.a_round + runs * victim.run_size * self.a_unit_of_work


def time_batch(victim: Victim, game: Game, runs: int, clock: Clock) -> float:
    """Return the seconds that a whole batch would take, from those of its first rounds."""
    began = clock()
    player, batch = start_batch(victim.agent, game, np.arange(runs, dtype=np.uint64))
    player.play(batch, 1)
    started = clock()
    while player.t < victim.horizon and clock() - started < _SECONDS_TIMED:
        player.play(batch, min(2 * player.t, victim.horizon))
    a_round = (clock() - started) / max(player.t - 1, 1)
    return max(started - began + a_round * (victim.horizon - 1), _LEAST_SECONDS)
