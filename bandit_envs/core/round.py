"""What passes between a game and an agent: its description, and the arrays of each round."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix, Vector, aligned
from bandit_envs.core.delays import Delay
from bandit_envs.core.exchange import Transition, giver, taker
from bandit_envs.core.features import History, Scales
from bandit_envs.core.layers import State
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.core.spaces import note_loss
from bandit_envs.kernels import PicklesWithoutCaches, Steps

Action = int | np.ndarray
"""One run's arm, p_t or point."""
Records = tuple[Any, ...]
"""A family's named tuple of what an agent has seen, with an entry for each loss."""
Columns = dict[str, np.ndarray]
"""Named arrays, each with runs on its first axis."""


@dataclass(frozen=True, kw_only=True)
class Description:
    """All that an agent may know of a game. It holds no losses.

    Attributes:
        horizon: The number of rounds.
        loss_range: The least and the greatest loss of a round.
        actions: What ``step`` takes: ``"arm"``, ``"distribution"`` or ``"point"``.
        feedback: ``"bandit"``, unless a wrapper shows more.
        delay: How late the losses arrive, under `DelayedFeedback`.
        oblivious: Whether the losses are fixed before play.
        reads_policy: Whether each step needs the agent's policy.
        comparator: What regret is to, if not the best fixed action.

    Example:
        >>> game = describe(gym.make("StochasticBandit-v0", horizon=10))
        >>> game.horizon, game.actions, game.oblivious
        (10, 'arm', True)
    """

    family: ClassVar[str]
    """The name of the family of games, such as ``"arms"``."""
    played: ClassVar[str]
    """The entry of ``info`` that tells what was played."""
    policy_is_centre: ClassVar[bool] = False
    """Whether the policy is a centre, round which the agent plays, and not a distribution."""

    horizon: int
    loss_range: tuple[float, float]
    actions: str
    feedback: str = "bandit"
    delay: Delay | None = None
    oblivious: bool = True
    reads_policy: bool = False
    comparator: str | None = None

    @property
    def width(self) -> int:
        """The number of arms or of coordinates."""
        raise NotImplementedError

    @property
    def takes_declared(self) -> bool:
        """Whether the policy travels beside the action, through ``declare``."""
        raise NotImplementedError

    @property
    def is_delayed(self) -> bool:
        """Whether a loss may arrive after its own round."""
        return self.delay is not None and self.delay.is_late

    @property
    def observed_range(self) -> tuple[float, float]:
        """The range of ``obs[0]``, which under delays sums the losses that arrive."""
        if self.delay is None or self.delay.longest == 0:
            return self.loss_range
        low, high = self.loss_range
        most_summed = self.delay.longest + 1
        return min(most_summed * low, 0), max(most_summed * high, 0)

    @property
    def unit_range(self) -> tuple[float, float]:
        """The losses that features scale to 0 and 1."""
        return self.loss_range

    @property
    def bounding_box(self) -> tuple[Vector, Vector] | None:
        """Each coordinate's least and greatest value, if actions are in the user's own units."""
        return None

    def action_space(self) -> gym.Space[Any]:
        raise NotImplementedError

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        """Check one policy (``runs=None``) or one a run, and return ``[coordinate, run]``."""
        raise NotImplementedError

    def check_stated(self, policies: ArrayLike, runs: int | None) -> Matrix:
        """`check_declared`, for a player that shares the game's round and needs no ``step``."""
        return self.check_declared(policies, runs)

    def admitted(self, action: ArrayLike) -> ArrayLike:
        """Return what ``step`` is given for a one-run agent's action: most often, that itself."""
        return action

    def observation_space(self) -> gym.spaces.Box:
        return note_loss(gym.spaces.Box(*self.observed_range, shape=(1,), dtype=np.float64))

    def feature_scales(self) -> Scales:
        return Scales(self.width, self.horizon, self.unit_range, self.observation_space())

    def new_round(self, seeds: Keys) -> "Round":
        """Return the arrays through which runs with these seeds are played."""
        raise NotImplementedError

    def new_history(self, runs: int, discount: float) -> History:
        """Return the features that `HistoryFeatures` shows."""
        raise ValueError(f"{self.family} games have no features of their past")


class Round(PicklesWithoutCaches, ABC):
    """The arrays of the round under way, for a batch of runs.

    The agent's steps write the actions, and the game's steps the losses. In `compare` the two
    share one `Round`. Across ``env.step`` each has its own, and these methods carry the numbers.
    Arrays are ``[row, run]``, for kernels. Methods take and give runs first, as Gymnasium does.

    Attributes:
        policy: p_t, or the centre of the points played. NaN where it is not known.
        loss: What each run observed in the latest round.
        spare: A number a run, for any step to work in.
        arrived: Under delays, the entries of ``info`` that tell what has arrived.
        reads_info: Whether an agent needs more of a step than its observation.
    """

    chosen = "an action"
    """What a batch agent returns, for messages."""

    def __init__(self, game: Description, seeds: Keys) -> None:
        self.game = game
        self.seeds = seeds
        self.runs = len(seeds)
        self.policy = aligned(game.width, self.runs, fill=np.nan)
        self.is_declared = np.zeros(1, dtype=np.int64)
        self.loss = aligned(self.runs, fill=nearest_zero(game.observed_range))
        self.spare = aligned(self.runs)
        self.arrived: State = {}
        self.reads_info = True
        low, high = game.observed_range
        slack = ROUNDING * max(abs(low), abs(high))  # A loss may have been through float32.
        self._accepted_range = low - slack, high + slack

    def arrays(self) -> list[np.ndarray]:
        """Return every array that play changes."""
        return [self.policy, self.is_declared, self.loss, self.spare, *self.arrived.values()]

    def parcels(self) -> dict[str, np.ndarray]:
        """Return the arrays that arrive with a late loss, by their names in ``info``."""
        return {}

    def restart(self, seeds: Keys) -> None:
        """Put every array back as it began. A subclass renews here what it draws from the seeds."""
        self.seeds = seeds
        for array, first in zip(self.arrays(), self._first_arrays, strict=True):
            array[...] = first

    @functools.cached_property
    def _first_arrays(self) -> list[np.ndarray]:
        return self.game.new_round(self.seeds).arrays()

    @functools.cached_property
    def sent(self) -> np.ndarray:
        """Actions that are arrays, as they were sent, with runs first."""
        return np.empty((self.runs, *self.action_shape))

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.game.width,)

    @functools.cached_property
    def take(self) -> Callable[[object], bool]:
        """Does what `put_one` does for the usual forms of an action, and tells whether it could."""
        return taker(self.sent)

    @abstractmethod
    def put(self, actions: ArrayLike) -> None:
        """Take one action a run, or refuse their shape."""

    def put_one(self, action: ArrayLike) -> None:
        """`put`, for a batch of one."""
        if not self.take(action):
            self.put(cast(ArrayLike, [action]))

    def declare(self, policy: Matrix | None) -> None:
        """Take what ``check_declared`` gave, or note that nothing was declared."""
        if policy is not None:
            self.policy[:] = policy
            self.is_declared[0] = True
        elif self.is_declared[0]:
            self.policy[:] = np.nan
            self.is_declared[0] = False

    @abstractmethod
    def checks(self) -> Steps:
        """Return the steps that refuse bad actions, and make the others ready to play."""

    def is_action(self, choice: np.ndarray) -> bool:
        """Tell whether a batch agent chose the action itself, and not the law to draw it from."""
        return True

    def put_choice(self, choice: np.ndarray, name: str, t: int) -> None:
        """Take what a batch agent's method ``name`` returned, or refuse its shape."""
        if choice.shape != self.sent.shape:
            raise ValueError(
                f"{name} must return {self.chosen} for each run, of shape {self.sent.shape}, "
                f"but in round {t} it gave shape {choice.shape}"
            )
        self.sent[:] = choice

    def choice_checks(self, name: str, is_action: bool) -> Steps:
        """Return `checks` for what `put_choice` took."""
        return self.checks()

    @abstractmethod
    def actions(self) -> np.ndarray:
        """Return the agent's actions, as the action space takes them."""

    def action(self) -> Action:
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

    def read(self, observations: np.ndarray, info: Mapping[str, Any]) -> None:
        """Take what ``step`` returned, for one run or for all. Refuse what cannot be right."""
        if self.runs == 1 and getattr(observations, "ndim", 1) == 1:
            self.loss[0] = least = greatest = float(observations[0])
        else:
            self.loss[:] = observations[:, 0]
            least = self.loss.min()
            greatest = self.loss.max()
        low, high = self._accepted_range
        if not (low <= least and greatest <= high):
            fault = greatest if low <= least else least
            raise ValueError(f"the loss {fault} is outside the range {self.game.observed_range}")
        if self.reads_info:
            self.read_info(info)

    def read_info(self, info: Mapping[str, Any]) -> None:
        """Take what only ``info`` tells of the round."""

    def read_context(self, observations: ArrayLike) -> None:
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


class Feedback(PicklesWithoutCaches):
    """Turns each round into records, one for each loss that an agent sees."""

    def steps(self) -> Steps:
        """Return the steps that write the records, after the game has played the round."""
        return []

    def shown(self) -> State:
        """Return what an agent's update kernel may name."""
        return {}

    def records(self, t: int) -> Iterable[Records]:
        """Return round t's records as new arrays: an item for each call of ``learn``."""
        return []


def nearest_zero(bounds: tuple[float, float]) -> float:
    return min(max(0.0, bounds[0]), bounds[1])


def count_cells(values: Iterable[object]) -> int:
    """Count the numbers in those of the values that are arrays with one run on their last axis."""
    return sum(x.size for x in values if isinstance(x, np.ndarray) and x.shape[-1:] == (1,))
