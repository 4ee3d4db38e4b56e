"""The features of a run's past, built from the actions played and their losses alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import real
from bandit_envs.core.spaces import FeatureLayout, note_features
from bandit_envs.kernels import Kernel, Steps, allocate, bind, inline, zeros
from bandit_envs.kernels.steps import Zeros

VERSION = 1
"""Raised whenever a feature changes, so that older policies are refused and not misread."""
DISCOUNT = 0.9

# Every observation begins with these. Past the first, losses are scaled to [0, 1].
LOSS, SCALED_LOSS, TIME_LEFT, HEADER = range(4)
TINY = 1e-30  # Decaying sums stop here, long before they would be slow subnormals.


@inline
def clipped(x: float, least: float) -> float:
    return min(max(x, least), 1.0)


@inline
def decayed(x: float, kept: float) -> float:
    return x * kept if abs(x) > TINY else 0.0


@inline
def show_header(loss: float, scaled: float, rounds: float, horizon: float, shown: Vector) -> None:
    shown[LOSS] = loss
    shown[SCALED_LOSS] = clipped(scaled, 0.0) if rounds else 0.0
    shown[TIME_LEFT] = 1 - rounds / horizon


class Scales(NamedTuple):
    """What the features of a game depend on.

    Attributes:
        width: The number of arms or of coordinates.
        unit_range: The losses that are scaled to 0 and 1.
        space: The game's own observation space.
    """

    width: int
    horizon: int
    unit_range: tuple[float, float]
    space: gym.spaces.Box


class History(ABC):
    """The past of several runs, each at its own round. A state of zeros is an empty past.

    Args:
        floor: The least value of each feature.
    """

    record_kernel: Kernel
    show_kernel: Kernel
    entries: tuple[str, ...] = ()
    """What it reads of ``info``, beside what was played."""
    estimates = False
    """Whether it shows importance-weighted estimates, and so reads ``info["p"]``."""

    def __init__(
        self, scales: Scales, runs: int, discount: float, floor: Vector, **state: Zeros
    ) -> None:
        self.scales = scales
        self.runs = runs
        self.discount = real("discount", discount, 0, 0.999999)
        self._floor = floor
        self._state = allocate(state | {"rounds": zeros()}, runs)
        low, high = scales.unit_range
        self._values = self._state | {
            "low": float(low),
            "span": float(high - low),
            "horizon": float(scales.horizon),
            "discount": self.discount,
        }

    def space(self) -> gym.spaces.Box:
        """The loss comes first, and any context last, as they are in the game's own space."""
        own = self.scales.space
        floor = self._floor[1:]
        low = np.concatenate([own.low[:1], floor, own.low[1:]])
        high = np.concatenate([own.high[:1], np.ones_like(floor), own.high[1:]])
        layout = FeatureLayout(version=VERSION, discount=self.discount)
        if self.estimates:
            layout["estimates"] = True
        return note_features(gym.spaces.Box(low, high, dtype=np.float64), layout)

    def with_estimates(self) -> "History":
        """Return an empty past that shows importance-weighted estimates too."""
        raise ValueError("estimates=True is for K-armed games with prompt feedback and no context")

    def restart(self, runs: np.ndarray | slice = slice(None)) -> None:
        for array in self._state.values():
            array[..., runs] = 0

    @abstractmethod
    def played(self, info: Mapping[str, Any]) -> np.ndarray:
        """Return what `record_kernel` needs of a round's ``info``, which has runs first."""

    def record(self, info: Mapping[str, Any], losses: Vector) -> None:
        """Add a round to every run."""
        self._values["played"] = self.played(info)
        self._values["loss"] = losses
        self.record_kernel.call(self._values)

    def recording(self, **shown: np.ndarray) -> Steps:
        """`record` as compiled steps, which read the arrays ``played`` and ``loss``."""
        return [bind(self.record_kernel, self._values | shown)]

    def showing(self, **shown: np.ndarray) -> Steps:
        """`features` as compiled steps, which read the array ``loss`` and write ``shown``."""
        return [bind(self.show_kernel, self._values | shown)]

    def features(self, observations: np.ndarray) -> Matrix:
        """Return a new ``[run, feature]``. Any context in the latest observations comes last."""
        shown = np.empty((len(observations), len(self._floor)))
        self._values["shown"] = shown
        self._values["loss"] = losses_in(observations)
        self.show_kernel.call(self._values)
        return np.hstack([shown, observations[:, 1:]]) if observations.shape[1] > 1 else shown


def losses_in(observations: np.ndarray) -> Vector:
    return np.ascontiguousarray(observations[:, 0], dtype=np.float64)
