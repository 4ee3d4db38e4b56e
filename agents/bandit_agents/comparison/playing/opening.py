"""Checks a user's code before the work, on the opening rounds of a few runs.

They are all the checks that a slow agent gets. A fast one is also replayed after the work.
"""

import math
import warnings
from collections.abc import Iterator

import numpy as np

from bandit_agents.comparison.playing.blame import RUN_VARIES, RUNS_MIX, refusal
from bandit_agents.comparison.playing.generators import check_generators
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.setup import Playing
from bandit_agents.core.family import check_privacy, privacy_cost
from bandit_agents.core.pace import Cost, Pace, affordable_rounds
from bandit_envs.arrays import Matrix
from bandit_envs.streams import run_seeds

FEW_RUNS = 16
# What an agent has learned shows first in its second round.
_ROUNDS_TO_LEARN = 2
# Padding may move a network's output by these shares of itself, and of the largest in its batch.
_OWN_ROUNDING = 1e-3
_COMMON_ROUNDING = 1e-5

Outcome = list[Matrix]
"""A round's policy, loss and ``info``, each as ``[run, number]``."""


def check_opening(
    match: Match, runs: int, pace: Pace | None = None, most_rows: int = FEW_RUNS
) -> None:
    """Refuse a match whose first rounds show a fault.

    Args:
        runs: All that it is to play, of which the checks get a share.
        pace: Times the rounds, which do not count towards the match's own.
        most_rows: The most runs in each of two batches. With 0, only generators are looked at.
    """
    if match.is_opening_checked or match.compiled or not match.has_users_code:
        return
    if match.repeatable:
        work = Cost(math.ceil(runs / match.batch_runs) * match.rounds, runs * match.rounds)
        with match.blaming(), warnings.catch_warnings(action="ignore"):
            check_generators(
                lambda: (match.fresh_setup().env, match.new_agent()),
                affordable_rounds(work, Cost(1, 1)),
            )
            if match.has_python_agent and most_rows:
                _probe(match, min(runs, match.batch_runs, most_rows), work, pace or Pace())
    match.is_opening_checked = True


def _probe(match: Match, rows: int, work: Cost, pace: Pace) -> None:
    """Play some seeds twice within one batch, and then the first again among other neighbours."""
    seeds = run_seeds(match.seed, range(rows))
    kept = math.ceil(rows / 2)
    both_probes = Cost(2, 2 * rows)
    most_rounds = min(affordable_rounds(work, both_probes, _ROUNDS_TO_LEARN), match.rounds)
    if not most_rounds:
        return
    setup = match.fresh_setup()
    playing = match.begin(setup, np.resize(seeds[:kept], rows), pace=pace)
    repeats = _Likeness(slice(rows - kept), slice(kept, rows))
    outcomes: list[Outcome] = []
    privacy_rounds = 0
    for outcome in _outcomes(playing):
        if repeats.differ(outcome, outcome):
            raise refusal(match, RUN_VARIES)
        outcomes.append(outcome)
        # Only play tells whether the agent draws, and so whether its twins need half of the share.
        twins = privacy_cost(setup.agent, playing.player, setup.game)
        if twins and (privacy_rounds := affordable_rounds(work.halved(), twins)):
            most_rounds = min(most_rounds, affordable_rounds(work.halved(), both_probes))
        if len(outcomes) >= most_rounds:
            break
    if privacy_rounds:
        check_privacy(setup.agent, playing.player, setup.game, min(privacy_rounds, match.rounds))
    # The batch has the same size, and so the same rounding. Neighbours that are all one run pull
    # any statistic that is pooled far from where it was.
    seeds[1:] = seeds[-1]
    replays = _Likeness(slice(1), slice(1))
    again = _outcomes(match.begin(match.fresh_setup(), seeds, pace=pace))
    for first, second in zip(outcomes, again, strict=False):
        if replays.differ(first, second):
            raise refusal(match, RUNS_MIX if rows > 1 else RUN_VARIES)


def _outcomes(playing: Playing) -> Iterator[Outcome]:
    """Play a round each time that one is asked for."""
    while True:
        round = playing.until(playing.batch.t + 1).round
        arrays = [round.policy.T, round.loss, *round.info().values()]
        yield [np.array(x, dtype=np.float64).reshape(round.runs, -1) for x in arrays]


class _Likeness:
    """Compares pairs of runs, round after round.

    Rounding can grow into another run, so a pair is compared only until it first differs at all.
    """

    def __init__(self, mine: slice, theirs: slice) -> None:
        self._mine = mine
        self._theirs = theirs
        self._were_equal: np.ndarray | bool = True

    def differ(self, first: Outcome, second: Outcome) -> bool:
        """Tell whether a pair that was equal has parted by more than rounding."""
        for one, other in zip(first, second, strict=True):
            if one[self._mine].tobytes() == other[self._theirs].tobytes():
                continue
            mine = np.nan_to_num(one[self._mine])
            theirs = np.nan_to_num(other[self._theirs])
            slack = _COMMON_ROUNDING * abs(mine).max(initial=0)
            are_close = np.isclose(mine, theirs, rtol=_OWN_ROUNDING, atol=slack).all(axis=1)
            if (self._were_equal & ~are_close).any():
                return True
            self._were_equal &= (mine == theirs).all(axis=1)
        return False
