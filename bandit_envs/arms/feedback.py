"""The records from which K-armed agents learn."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Protocol, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from bandit_envs.arms.entries import pick
from bandit_envs.arrays import Flags, Indices, Matrix, Vector, aligned
from bandit_envs.core.layers import State
from bandit_envs.core.round import Description, Feedback
from bandit_envs.kernels import Prefix, Steps, bind, kernel

_CHANCES_UNKNOWN = "seen.p is unknown: the agent draws its own arms, and has no policy()"


class Seen(NamedTuple):
    """A record for each loss seen. Within one call of ``learn``, no (run, arm) repeats.

    Attributes:
        round: The round in which the loss was suffered, from 0.
        p: The probability, in that round, that this loss would be seen.
        played: Whether the arm was the one played. With full information, most were not.
    """

    run: Indices
    round: Indices
    arm: Indices
    loss: Vector
    p: Vector
    played: Flags


@dataclass(frozen=True, eq=False)
class _UnknownChances(NDArrayOperatorsMixin):
    """NaNs that refuse to be read, since they would fill an agent's state in silence.

    This is no array, because torch reads an array's memory without asking it.
    """

    shape: tuple[int, ...]

    def __len__(self) -> NoReturn:  # Torch asks this first, and hides the errors of what follows.
        raise ValueError(_CHANCES_UNKNOWN)

    def __getitem__(self, index: Any) -> "_UnknownChances":
        shape = np.empty(self.shape)[index].shape
        if not shape:
            raise ValueError(_CHANCES_UNKNOWN)
        return _UnknownChances(shape)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise ValueError(_CHANCES_UNKNOWN)

    def __array_ufunc__(self, ufunc: np.ufunc, *args: object, **kwargs: object) -> Flags:
        if ufunc not in (np.isnan, np.isfinite):
            raise ValueError(_CHANCES_UNKNOWN)
        return np.full(self.shape, ufunc is np.isnan)

    def copy(self) -> "_UnknownChances":
        return self


def for_learning(columns: Iterable[np.ndarray]) -> Seen:
    """Return records for a user's ``learn``."""
    seen = Seen._make(columns)
    if math.isnan(seen.p[0]):
        return seen._replace(p=cast(Vector, _UnknownChances(seen.p.shape)))
    return seen


@kernel
def _scale(low: float, span: float, raw: Vector, scaled: Vector) -> None:
    for i in range(len(raw)):
        scaled[i] = (raw[i] - low) / span


@kernel
def _record_every_arm(t: int, arm: Indices, rounds: Indices, played: Flags) -> None:
    runs = len(arm)
    for i in range(len(rounds)):
        rounds[i] = t
        played[i] = False
    for run in range(runs):
        played[arm[run] * runs + run] = True


@kernel
def _record_arm_played(t: int, p: Matrix, arm: Indices, rounds: Indices, chance: Vector) -> None:
    pick(p, arm, chance)
    for run in range(len(arm)):
        rounds[run] = t


class PlayedRound(Protocol):
    """What feedback reads of a K-armed round."""

    runs: int
    policy: Matrix
    arm: Indices
    loss: Vector
    losses: Matrix
    spare: Vector
    arrived: State

    @property
    def game(self) -> Description: ...


class BanditFeedback(Feedback):
    """One record a run: the arm played, which was seen with the probability that p_t gave it.

    Attributes:
        count: Holds the number of records in the latest round.
    """

    def __init__(self, round: PlayedRound, scaled: bool, records_a_run: int = 1) -> None:
        self.round = round
        self._scaled = scaled and round.game.loss_range != (0, 1)
        self._most = records_a_run * round.runs
        self.count = np.array([self._most])
        self._rounds = aligned(self._most, dtype=np.int64)
        self._chances = aligned(self._most, fill=1)
        self._played = np.full(self._most, True)

    def _raw_losses(self) -> Vector:
        """Return the losses that are seen, in the game's units."""
        return self.round.loss

    @functools.cached_property
    def _losses(self) -> Vector:
        """The losses that are seen, as the agent is given them."""
        return aligned(self._most) if self._scaled else self._raw_losses()

    @functools.cached_property
    def seen(self) -> Seen:
        run = np.arange(self.round.runs)
        return Seen(run, self._rounds, self.round.arm, self._losses, self._chances, self._played)

    def steps(self) -> Steps:
        values = {"p": self.round.policy, "arm": self.round.arm, "chance": self._chances}
        return [*self._scaling(), bind(_record_arm_played, values | {"rounds": self._rounds})]

    def recall(self, values: np.ndarray) -> np.ndarray:
        """Return ``[..., record]``: what ``values[..., run]`` was in each record's round."""
        return values

    def cells(self) -> int:
        """Count the numbers that it keeps of earlier rounds."""
        return 0

    def _scaling(self) -> Steps:
        if not self._scaled:
            return []
        low, high = self.round.game.loss_range
        values = {"raw": self._raw_losses(), "scaled": self._losses, "low": low, "span": high - low}
        return [bind(_scale, values)]

    def shown(self) -> State:
        return {
            "p": self.round.policy,
            "arm": self.round.arm,
            "loss": self.seen.loss,
            "seen": [Prefix(column, self.count) for column in self.seen],
            "spare": self.round.spare,
            "record_spare": aligned(self._most),
        }

    def records(self, t: int) -> Iterable[Seen]:
        return [for_learning([column.copy() for column in self.seen])]


class FullFeedback(BanditFeedback):
    """A record for every arm of every run, in the order of ``[arm, run]``, and seen for certain."""

    def __init__(self, round: PlayedRound, scaled: bool) -> None:
        super().__init__(round, scaled, round.game.width)

    def _raw_losses(self) -> Vector:
        return self.round.losses.reshape(-1)

    @functools.cached_property
    def seen(self) -> Seen:
        arm, run = np.indices(self.round.losses.shape).reshape(2, -1)
        return Seen(run, self._rounds, arm, self._losses, self._chances, self._played)

    def steps(self) -> Steps:
        values = {"arm": self.round.arm, "rounds": self._rounds, "played": self._played}
        return [*self._scaling(), bind(_record_every_arm, values)]

    def recall(self, values: np.ndarray) -> np.ndarray:
        raise TypeError("with full feedback every record is of this round: name p itself")

    def shown(self) -> State:
        return {name: x for name, x in super().shown().items() if name != "loss"}
