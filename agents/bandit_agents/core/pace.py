"""How fast a user's agent plays, and how much of it the checks may use."""

import math
from dataclasses import dataclass
from typing import NamedTuple

SLOW_SECONDS = 1e-3
"""An agent is slow if a round of a few runs takes longer than this."""

_MOST_ROUNDS = 20


@dataclass
class Pace:
    """The mean time of a round. The slowest stretch is left out: it may have compiled or paused."""

    _seconds: float = 0.0
    _rounds: int = 0
    _slowest_seconds: float = 0.0
    _slowest_rounds: int = 0

    def add(self, seconds: float, rounds: int) -> None:
        if not rounds:
            return
        self._seconds += seconds
        self._rounds += rounds
        if seconds * self._slowest_rounds >= self._slowest_seconds * rounds:
            self._slowest_seconds = seconds
            self._slowest_rounds = rounds

    @property
    def seconds_a_round(self) -> float:
        if self._rounds == self._slowest_rounds:
            return self._seconds / max(self._rounds, 1)
        return (self._seconds - self._slowest_seconds) / (self._rounds - self._slowest_rounds)

    @property
    def is_slow(self) -> bool:
        return self.seconds_a_round > SLOW_SECONDS


class Cost(NamedTuple):
    """An agent's time may go by its calls, as on a GPU, or by their rows, as with a server."""

    calls: int
    rows: int

    def halved(self) -> "Cost":
        return Cost(self.calls // 2, self.rows // 2)


def affordable_rounds(work: Cost, a_round: Cost, needed: int = 1) -> int:
    """Return how many rounds the checks may play before the work, by either measure of its cost.

    They get less than a tenth of it; or up to a fifth, to reach the rounds ``needed``.
    """
    times = min(work.calls / a_round.calls, work.rows / a_round.rows)
    within_a_tenth = math.ceil(times / 10) - 1
    within_a_fifth = math.floor(times / 5)
    return min(max(within_a_tenth, min(within_a_fifth, needed)), _MOST_ROUNDS)
