"""An attack's one budget: the work that its effort buys, and its limits of runs and of time.

The work and the limit of runs decide what is played, and so decide the same on any machine. The
clock can only take away from that, and if it does, the attack is starved.
"""

import bisect
import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor

import numpy as np

from bandit_agents.attacks.candidates import Candidate, batch_groups, shared_game
from bandit_agents.attacks.clock import Clock, Pace, time_batch
from bandit_agents.attacks.victim import Victim, steady_regrets
from bandit_agents.core.agent import is_compiled
from bandit_agents.core.copies import start_batch
from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import whole
from bandit_envs.core.game import Batch, Game

_LEAST_MAX_RUNS = 30
_GREATEST_MAX_RUNS = 10**15
# Forecasts err, so steps are planned to fill only this share of the time.
_FILLED = 0.85
_GRACE = 0.2
_FEW_TIMED = 2
_MOST_TIMED = 1024
# The most that timing may take, as a share of the runs and of the time.
_TIMING = 0.02


def check_max_runs(max_runs: int) -> int:
    return whole("max_runs", max_runs, _LEAST_MAX_RUNS, _GREATEST_MAX_RUNS)


class OutOfTime(Exception):
    """A stage of the attack has reached its deadline."""


class Budget:
    """Plays the victim's runs, counts them, and stops them when the time is up.

    Args:
        seconds: The limit on the ``clock``.
        advance: Is told of all the work that is done.

    Attributes:
        runs_played: How many runs the agent has begun, for any purpose.
        least_run_cost: The least work that a run is charged, which holds a search to a number of
            runs, however short they are.
        is_small: Whether the limit of runs has taken anything away.
        is_starved: Whether the clock has taken anything away.
        seconds_missed: About how long that would have taken.
    """

    def __init__(
        self,
        threads: Executor,
        clock: Clock | None = None,
        seconds: float = math.inf,
        advance: Callable[[int], None] = lambda work: None,
    ) -> None:
        self._threads = threads
        self.clock = clock or Clock(counts_waiting=False)
        self.deadline = seconds
        self.advance = advance
        self.runs_played = 0
        self.work_done = 0.0
        self.least_run_cost = 0.0
        self.is_small = False
        self.is_starved = False
        self.seconds_missed = 0.0
        # By whether the adversary reads the policy, since that alone makes some agents slow.
        self._paces: dict[bool, Pace] = {}

    def run_cost(self, victim: Victim) -> float:
        """Return the work that a run is to be charged, and note if that is more than its size."""
        if self.least_run_cost > victim.run_size:
            self.is_small = True
        return max(victim.run_size, self.least_run_cost)

    @property
    def seconds_left(self) -> float:
        return self.deadline - self.clock()

    @contextlib.contextmanager
    def stage(self, share: float) -> Iterator[None]:
        """Hold a block to this share of the time that is left. What it does not use is kept."""
        outer = self.deadline
        self.deadline = min(outer, self.clock() + share * self.seconds_left)
        try:
            yield
        finally:
            self.deadline = outer

    @contextlib.contextmanager
    def grace(self) -> Iterator[None]:
        """Let a block run a little past the deadline."""
        outer = self.deadline
        self.deadline *= 1 + _GRACE
        try:
            yield
        finally:
            self.deadline = outer

    def tick(self, rounds: int = 0) -> None:
        """Raise `OutOfTime` if the stage's time is up."""
        if self.seconds_left < 0:
            self.is_starved = True
            raise OutOfTime

    def miss(self, seconds: float) -> None:
        """Note that work of about this long was left out for lack of time."""
        self.is_starved = True
        self.seconds_missed += seconds

    def time_agent(self, victim: Victim, reads_policy: bool, runs: float) -> None:
        """Find the agent's pace, in two sizes of batch. ``runs`` are all that it may play."""
        game = victim.game_against(victim.sample(reads_policy))
        few = min(_FEW_TIMED, victim.batch_runs)
        seconds = {few: time_batch(victim, game, few, self.clock)}
        # The timing of a slow agent ends after two rounds.
        two_rounds_of_a_run = 2 * seconds[few] / few / victim.horizon
        in_time = _TIMING * self.seconds_left / two_rounds_of_a_run
        many = int(min(victim.batch_runs, _MOST_TIMED, _TIMING * runs, in_time))
        if many > few:
            seconds[many] = time_batch(victim, game, many, self.clock)
        self.runs_played += sum(seconds.keys())
        self._paces[reads_policy] = Pace.through(victim, seconds)

    def seconds_at_most(self, victim: Victim, runs: int) -> float:
        """Forecast the time of these runs, against the adversary that slows the agent most."""
        return max((pace.seconds(victim, runs) for pace in self._paces.values()), default=0.0)

    def runs_in_time(
        self, victim: Victim, candidates: Sequence[Candidate], wanted: int, steps: int = 1
    ) -> int:
        """Return the most runs of each candidate, up to ``wanted``, that ``steps`` times fit."""
        if not self._paces:
            return wanted
        groups = [
            (self._pace(candidates[x[0]].reads_policy), len(x)) for x in batch_groups(candidates)
        ]

        def seconds(runs: int) -> float:
            return sum(pace.seconds(victim, members * runs) for pace, members in groups)

        allowed = _FILLED * self.seconds_left / steps
        runs = bisect.bisect_right(range(1, wanted + 1), allowed, key=seconds)
        if runs < wanted:
            self.miss(seconds(wanted) - seconds(runs))
        return runs

    def has_time_for(self, victim: Victim, reads_policy: bool, runs: float, batches: int) -> bool:
        """Tell whether these runs fit, if they are played in so many batches."""
        if not self._paces:
            return True
        seconds = batches * self._pace(reads_policy).seconds(victim, math.ceil(runs / batches))
        if seconds > self.seconds_left:
            self.miss(seconds)
            return False
        return True

    def _pace(self, reads_policy: bool) -> Pace:
        return self._paces.get(reads_policy) or self._paces[False]

    def regrets(self, victim: Victim, candidates: Sequence[Candidate], seeds: Keys) -> Matrix:
        """Return `steady_regrets` as ``[candidate, seed]``."""
        found = np.empty((len(candidates), len(seeds)))
        together = max(1, victim.batch_runs // len(seeds))
        for reads_policy in False, True:
            groups = [
                x for x in batch_groups(candidates) if candidates[x[0]].reads_policy == reads_policy
            ]
            if not groups:
                continue
            began = self.clock()
            cells = []
            batches = []
            for group in groups:
                for places in _split(group, together):
                    game = shared_game(victim, [candidates[place] for place in places])
                    for runs in _split(range(len(seeds)), victim.batch_runs):
                        cells.append(np.ix_(places, runs))
                        batches.append((game, np.tile(seeds[runs], len(places))))
            for cell, regrets in zip(cells, self.play(victim, batches), strict=True):
                found[cell] = regrets.reshape(len(cell[0]), -1)
            if self._paces:
                runs_by_group = [len(group) * len(seeds) for group in groups]
                pace = self._pace(reads_policy)
                pace.correct(victim, runs_by_group, self.clock() - began)
        return found

    def play(
        self,
        victim: Victim,
        batches: Sequence[tuple[Game, Keys]],
        score: Callable[[Batch], Vector] = steady_regrets,
    ) -> Iterator[Vector]:
        """Yield the score of each batch in turn. Compiled ones are played on threads."""

        def play_one(game: Game, seeds: Keys) -> Vector:
            self.tick()
            player, batch = start_batch(victim.agent, game, seeds)
            player.play(batch, victim.horizon, self.tick)
            return score(batch)

        apply = self._threads.map if is_compiled(victim.agent) else map
        # Those that the clock stops are counted too, since they may have begun.
        self.runs_played += sum(len(seeds) for _, seeds in batches)
        for scores in apply(play_one, *zip(*batches, strict=True)):
            self.work_done += len(scores) * victim.run_size
            self.advance(int(len(scores) * self.run_cost(victim)))
            yield scores


def _split(items: Sequence[int], size: int) -> list[list[int]]:
    return [list(items[first : first + size]) for first in range(0, len(items), size)]
