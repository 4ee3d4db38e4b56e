"""How late each round's loss arrives. It is apart from what the feedback then shows."""

import reprlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Indices
from bandit_envs.checks import MAX_HORIZON, numeric, whole

MAX_WAITING = 2**22
"""The most rounds whose losses may be on their way at once."""

# Random delays bring one loss a round on average, and more than this with probability 1e-25.
_MOST_BY_CHANCE = 24


@dataclass(frozen=True)
class Delay:
    """What an agent may know of the delays.

    Attributes:
        longest: The longest delay, or the horizon less 1 if that is shorter.
        total: D, the sum of the delays, each cut off at the horizon. If they are random, a bound
            on its mean.
        most_arrivals: The length of the arrays of arrivals in ``info``.
        is_late: Whether any delay is more than 0.
    """

    longest: int
    total: float
    most_arrivals: int
    is_late: bool

    @property
    def window(self) -> int:
        """Round s waits in the row ``s % window``. It is a power of 2, which spares a division."""
        return 1 << self.longest.bit_length()


@dataclass(frozen=True, eq=False)
class Delays:
    """Round t waits ``fixed[t]``, or its one entry, and a draw from 0 to ``spread``."""

    fixed: Indices
    spread: int = 0

    @staticmethod
    def read(delay: ArrayLike) -> "Delays":
        """Take a number, a range ``(low, high)``, or an array with one for each round."""
        if np.isscalar(delay) or delay is None:
            return Delays(np.array([whole("delay", delay, 0, MAX_HORIZON)]))
        given = numeric("delay", delay)
        if given.ndim != 1 or len(given) < 2:
            raise ValueError(
                "delay must be a number, a range (low, high), or an array with one for each "
                f"round, got {reprlib.repr(delay)}"
            )
        is_sound = (given >= 0) & (given <= MAX_HORIZON) & (given == given.round())
        place = is_sound.argmin()
        whole(f"delay[{place}]", given[place].item(), 0, MAX_HORIZON)
        if len(given) > 2:
            return Delays(given.astype(np.int64))
        low, high = map(int, given)
        if low > high:
            raise ValueError(f"a range of delays must have low <= high, got ({low}, {high})")
        return Delays(np.array([low]), high - low)

    @property
    def mean(self) -> float:
        return self.fixed.mean() + self.spread / 2

    def within(self, horizon: int) -> "Delays":
        if 1 < len(self.fixed) < horizon:
            raise ValueError(f"horizon is {horizon}, but delay has {len(self.fixed)} rounds")
        return Delays(self.fixed[:horizon], self.spread)

    def __add__(self, other: "Delays") -> "Delays":
        if self.spread and other.spread:
            raise ValueError("this game's delays are already random: add a number or an array")
        return Delays(self.fixed + other.fixed, self.spread + other.spread)

    def described(self, horizon: int) -> Delay:
        longest = min(self.fixed.max().item() + self.spread, horizon - 1)
        whole("the longest delay within the horizon", longest, 0, MAX_WAITING - 1)
        if len(self.fixed) == 1:
            cut = min(np.ceil(self.mean), horizon)  # So many rounds at the end are cut off.
            total = (horizon - cut) * self.mean + cut * (cut - 1) / 2
            due_together = 1
        else:
            rounds = np.arange(horizon)
            total = np.minimum(self.fixed + self.spread / 2, horizon - 1 - rounds).sum()
            due = rounds + self.fixed
            due_together = np.bincount(due[due < horizon], minlength=1).max().item()
        most = due_together * min(self.spread + 1, _MOST_BY_CHANCE)
        return Delay(longest, float(total), min(max(most, 1), longest + 1), is_late=self.mean > 0)
