"""What the kinds of saved adversary share."""

import dataclasses
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.recorded import Blank
from bandit_envs.arrays import Keys, Matrix, Stack, Word, aligned
from bandit_envs.checks import known_arguments, one_of, real
from bandit_envs.core.layers import State
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import allocate, inline
from bandit_envs.kernels.steps import Values
from bandit_envs.streams import uniform

Settings = Mapping[str, Any]
MAX_WEIGHT = 1e6


class Population(ABC):
    """Adversaries of one kind, one for each of ``members``, which share a batch's runs equally.

    A member's numbers live in its runs' state, so one batch can try a whole population.
    """

    def __init__(self, horizon: int, width: int, members: Sequence[Settings]) -> None:
        self.horizon, self.width = horizon, width
        self.values: Values = {}
        own = [_called(self.member, member) for member in members]
        self._members = {name: np.array([x[name] for x in own], np.float64) for name in own[0]}

    @abstractmethod
    def member(self, *args: Any, **settings: Any) -> dict[str, Any]:
        """Check one member's settings, and return the numbers with which its runs start.

        What all members share goes in ``values``.
        """

    def start(self, keys: Keys) -> State:
        state = allocate(self.values, len(keys)) | {"keys": keys}
        for name, members in self._members.items():
            state[name] = aligned(*members.shape[1:], len(keys))
            state[name][:] = np.moveaxis(members, 0, -1).repeat(len(keys) // len(members), axis=-1)
        return state


class ArmsPopulation(Population, Layer):
    """A population of K-armed adversaries, with losses in [0, 1]."""

    @classmethod
    def make_env(
        cls,
        members: Sequence[Settings],
        *,
        horizon: int = 1000,
        arms: int = 2,
        actions: str | None = None,
    ) -> BanditEnv:
        blank = ArmsGame(Blank(arms), horizon)
        layer = cls(blank.horizon, blank.sequence.arms, members)
        if actions is None:
            actions = "distribution" if layer.reads_policy else "arm"
        return BanditEnv(dataclasses.replace(blank, actions=actions, layers=(layer,)))


Result = TypeVar("Result")


def _called(function: Callable[..., Result], settings: Settings) -> Result:
    try:
        return function(**settings)
    except TypeError:
        known_arguments(function, settings)  # Too slow to run on every member of a search.
        raise


def read_phases(
    phases: Sequence[Settings], read: Callable[..., list[float]], horizon: int
) -> dict[str, Any]:
    """Return each phase's first round and what ``read`` makes of it, and the phase under way."""
    if not (isinstance(phases, list | tuple) and all(isinstance(x, dict) for x in phases)):
        raise ValueError(f"phases must be a list of dicts, got {reprlib.repr(phases)}")
    starts = [round(real("start", phase.get("start", 0), 0, 1) * horizon) for phase in phases]
    if starts[:1] != [0] or starts != sorted(starts):
        raise ValueError(f"phases must start at round 0 and be in order, got rounds {starts}")
    rows = [_called(read, {name: x[name] for name in x if name != "start"}) for x in phases]
    return {"starts": starts, "phases": rows, "phase": rows[0]}


@inline
def enter_phases(starts: Matrix, phases: Stack, phase: Matrix, t: int) -> None:
    """Make any phase that starts in round t the one under way."""
    runs = starts.shape[1]
    for later in range(1, len(starts)):
        starting = 0
        for run in range(runs):
            starting += starts[later, run] == t
        if starting:
            for run in range(runs):
                if starts[later, run] == t:
                    for row in range(len(phase)):
                        phase[row, run] = phases[later, row, run]


def is_noisy(noise: str) -> bool:
    return one_of("noise", noise, ["bernoulli", "none"]) == "bernoulli"


@inline
def draw_loss(mean: float, noisy: float, key: Word, counter: int) -> float:
    """Return the mean itself or, if ``noisy``, a Bernoulli draw with that mean."""
    drawn = 1.0 if uniform(key, counter) < mean else 0.0
    return drawn if noisy else mean
