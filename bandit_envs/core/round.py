"""What an agent and a game exchange in a round."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from bandit_envs.arrays import Keys, Matrix, aligned
from bandit_envs.core.exchange import Transition, giver, taker
from bandit_envs.core.game import Description
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import HoldsPrograms, Steps

Columns = dict[str, np.ndarray]
"""Named arrays, each with runs on its first axis."""


class Round(HoldsPrograms, ABC):
    """The arrays of the round under way, for a batch of runs.

    The agent's steps write the actions, and the game's steps the losses. In `compare` the two
    share one `Round`. Across ``env.step`` each has its own, and these methods carry the numbers.
    Arrays are ``[row, run]``, for kernels. Methods take and give runs first, as Gymnasium does.

    Attributes:
        policy: p_t, or the centre of the points played. NaN where it is not known.
        loss: What each run observed in the latest round.
        spare: A number a run, for any step to work in.
        reads_info: Whether an agent needs more of a step than its observation.
    """

    chosen = "an action"
    """What a batch agent returns, for messages."""

    def __init__(self, game: Description, seeds: Keys) -> None:
        self.game, self.seeds, self.runs = game, seeds, len(seeds)
        self.policy = aligned(game.width, self.runs, fill=np.nan)
        low, high = game.observed_range
        slack = ROUNDING * max(abs(low), abs(high))  # A loss may have been through float32.
        self._accepted_range = low - slack, high + slack
        self.loss = aligned(self.runs, fill=nearest_zero((low, high)))
        self.spare = aligned(self.runs)
        self.is_declared, self.reads_info = np.zeros(1, dtype=np.int64), True

    def restart(self, seeds: Keys) -> None:
        """Put every array back as it began. A subclass renews here what it draws from the seeds."""
        self.seeds = seeds
        for held, first in self._first_values:
            held[...] = first

    @functools.cached_property
    def _first_values(self) -> list[tuple[np.ndarray, np.ndarray]]:
        fresh = vars(self.game.new_round(self.seeds))
        del fresh["seeds"]
        return [
            *zip(_arrays(vars(self)[name] for name in fresh), _arrays(fresh.values()), strict=True)
        ]

    @functools.cached_property
    def sent(self) -> np.ndarray:
        """Actions that are arrays, as they were sent, with runs first."""
        return np.empty((self.runs, *self.action_shape))

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.game.width,)

    @functools.cached_property
    def take(self) -> Callable[[Any], bool]:
        """Does what `put_one` does for the usual forms of an action, and tells whether it could."""
        return taker(self.sent)

    @abstractmethod
    def put(self, actions: Any) -> None:
        """Take one action a run, or refuse their shape."""

    def put_one(self, action: Any) -> None:
        """`put`, for a batch of one."""
        if not self.take(action):
            self.put([action])

    def declare(self, policy: Matrix | None) -> None:
        """Take what ``check_declared`` gave, or note that nothing was declared."""
        if policy is not None:
            self.policy[:], self.is_declared[0] = policy, True
        elif self.is_declared[0]:
            self.policy[:], self.is_declared[0] = np.nan, False

    @abstractmethod
    def checks(self) -> Steps:
        """Return the steps that refuse bad actions, and make the others ready to play."""

    def put_choice(self, choice: np.ndarray, name: str, t: int) -> None:
        """Take what a batch agent's method ``name`` returned, or refuse its shape."""
        if choice.shape != self.sent.shape:
            raise ValueError(
                f"{name} must return {self.chosen} for each run, of shape {self.sent.shape}, "
                f"but in round {t} it gave shape {choice.shape}"
            )
        self.sent[:] = choice

    def choice_checks(self, name: str) -> Steps:
        """Return `checks` for what `put_choice` took."""
        return self.checks()

    @abstractmethod
    def actions(self) -> np.ndarray:
        """Return the agent's actions, as the action space takes them."""

    def action(self) -> Any:
        """`actions`, for a batch of one."""
        return self.actions()[0]

    @functools.cached_property
    def observed(self) -> Matrix:
        """Each run's observation, once `observing` has been played."""
        return self.loss[:, None]

    def observing(self) -> Steps:
        return []

    def observations(self) -> Matrix:
        """Return what each run observes, as a new array. Before round 0 no loss has been seen."""
        return self.observed.copy()

    def entries(self) -> Columns:
        """Return what ``info`` shows, as views of float64 or int64 arrays that steps write."""
        return {}

    def info(self) -> Columns:
        """Return the round's ``info``, as new arrays."""
        return {name: column.copy() for name, column in self.entries().items()}

    @functools.cached_property
    def transition(self) -> Callable[[], Transition]:
        """Gives what ``step`` returns for a batch of one, as if the episode went on."""
        return giver(self.loss, self.observed, self.entries())

    def read(self, observations: Any, info: Mapping[str, Any]) -> None:
        """Take what ``step`` returned, for one run or for all. Refuse what cannot be right."""
        if self.runs == 1 and getattr(observations, "ndim", 1) == 1:
            self.loss[0] = least = greatest = float(observations[0])
        else:
            self.loss[:] = observations[:, 0]
            least, greatest = self.loss.min(), self.loss.max()
        low, high = self._accepted_range
        if not (low <= least and greatest <= high):
            fault = greatest if low <= least else least
            raise ValueError(f"the loss {fault} is outside the range {self.game.observed_range}")
        if self.reads_info:
            self.read_info(info)

    def read_info(self, info: Mapping[str, Any]) -> None:
        """Take what only ``info`` tells of the round."""

    def read_context(self, observations: Any) -> None:
        """Take what an observation, the first included, tells of the round to come."""

    def feedback(self, kind: str, scaled: bool) -> "Feedback":
        """Return the records for an agent that uses this kind of feedback.

        If ``scaled``, their losses are mapped from the loss range to [0, 1].
        """
        return Feedback()

    def read_entry(self, info: Mapping[str, Any], name: str, into: np.ndarray) -> None:
        """Copy an entry of ``info``, which has runs first, into an array that has them last."""
        shown = np.asarray(info.get(name, np.nan))
        if shown.size != into.size or not np.isfinite(shown).all():
            raise ValueError(f'the agent needs info["{name}"]: pass on the step\'s info')
        into[...] = np.moveaxis(shown.reshape(self.runs, *into.shape[:-1]), 0, -1)


class Feedback(HoldsPrograms):
    """Turns each round into records, one for each loss that an agent sees."""

    def steps(self) -> Steps:
        """Return the steps that write the records, after the game has played the round."""
        return []

    def shown(self) -> dict[str, Any]:
        """Return what an agent's update kernel may name."""
        return {}

    def records(self, t: int) -> Iterable[Any]:
        """Return round t's records as new arrays: an item for each call of ``learn``."""
        return []


def nearest_zero(bounds: tuple[float, float]) -> float:
    return min(max(0.0, bounds[0]), bounds[1])


def _arrays(values: Iterable[Any]) -> Iterator[np.ndarray]:
    """Yield the arrays among these values, and those in any dict among them."""
    for value in values:
        if isinstance(value, dict):
            yield from _arrays(value.values())
        elif isinstance(value, np.ndarray):
            yield value


def cells_in(*holders: Any) -> int:
    """Count the numbers in these objects' or dicts' arrays that have one run on their last axis."""
    arrays = (x for one in holders for x in (one if isinstance(one, dict) else vars(one)).values())
    return sum(x.size for x in arrays if isinstance(x, np.ndarray) and x.shape[-1:] == (1,))
