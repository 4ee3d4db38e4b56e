"""What a family of games provides: a `Game` holds the rules, and its `Description` is public."""

import dataclasses
import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.core.ledger import Score

if TYPE_CHECKING:
    from bandit_envs.core.batch import Batch
    from bandit_envs.core.features import History
    from bandit_envs.core.layers import BaseLayer
    from bandit_envs.core.rendering import Painter
    from bandit_envs.core.round import Round


@dataclass(frozen=True, kw_only=True)
class Description:
    """All that an agent may know of a game. It holds no losses.

    Attributes:
        horizon: The number of rounds.
        loss_range: The least and the greatest loss of a round.
        actions: What ``step`` takes: ``"arm"``, ``"distribution"`` or ``"point"``.
        feedback: ``"bandit"``, unless a wrapper shows more, or shows it late.
        oblivious: Whether the losses are fixed before play.
        reads_policy: Whether each step needs the agent's policy.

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
    oblivious: bool = True
    reads_policy: bool = False

    @property
    def width(self) -> int:
        """The number of arms or of coordinates."""
        raise NotImplementedError

    @property
    def takes_declared(self) -> bool:
        """Whether the policy travels beside the action, through ``declare``."""
        raise NotImplementedError

    @property
    def observed_range(self) -> tuple[float, float]:
        """The range of ``obs[0]``, which under delays sums the losses that arrive."""
        return self.loss_range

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

    def observation_space(self) -> gym.spaces.Box:
        space = gym.spaces.Box(*self.observed_range, shape=(1,), dtype=np.float64)
        # A saved model keeps its observation space, and so remembers that it reads the loss.
        vars(space)["bandit_loss"] = True
        return space

    def new_round(self, seeds: Keys) -> "Round":
        """Return the arrays through which runs with these seeds are played."""
        raise NotImplementedError

    def new_history(self, runs: int, discount: float) -> "History":
        """Return the features that `HistoryFeatures` shows."""
        raise ValueError(f"{self.family} games have no features of their past")


class Game(ABC):
    """The rules of a game, with no episode's state."""

    curve_points = 50
    """How many checkpoints a regret curve can afford."""
    layers: "tuple[BaseLayer, ...]" = ()
    score_type: ClassVar[type[Score]] = Score
    """What holds a batch's ``scores`` for users."""

    @property
    @abstractmethod
    def description(self) -> Description: ...

    @property
    def compiled(self) -> bool:
        """Whether every rule is a kernel, so that whole runs can stay in compiled code."""
        return all(layer.compiled for layer in self.layers)

    @property
    def batchable(self) -> bool:
        """False if a user's object holds the state of one run, which allows one at a time."""
        return all(layer.batchable for layer in self.layers)

    @property
    def ignores_seed(self) -> bool:
        """Whether it is known to answer the same actions with the same losses in every run."""
        return False

    @functools.cached_property
    def cells(self) -> int:
        """How many numbers a run holds."""
        return self.apart().start(np.zeros(1, dtype=np.uint64)).cells()

    @functools.cached_property
    def solved(self) -> dict[Any, Any]:
        """Results that depend on the rules alone, and so serve every run."""
        return {}

    def apart(self) -> Self:
        """Return the game with copies of users' adversaries, so that two batches can play it."""
        layers = tuple(layer.apart() for layer in self.layers)
        return self if layers == self.layers else dataclasses.replace(self, layers=layers)  # type: ignore[type-var]

    def action_space(self) -> gym.Space[Any]:
        return self.description.action_space()

    def observation_space(self) -> gym.spaces.Box:
        return self.description.observation_space()

    @abstractmethod
    def start(self, seeds: Keys) -> "Batch":
        """Begin one run for each seed."""

    @abstractmethod
    def painter(self) -> "Painter":
        """Return a new painter, for one episode."""


class PlaysGame:
    """An environment or wrapper that says which game is played through it."""

    game: Game

    @property
    def bandit_description(self) -> Description:
        return self.game.description
