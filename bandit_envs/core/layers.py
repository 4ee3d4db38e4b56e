"""Layers lie over a game's own losses and follow the play: adversaries, and trackers of regrets."""

import copy
from typing import Any, ClassVar, Generic, Self, TypeVar

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Vector
from bandit_envs.checks import copied, is_ours
from bandit_envs.kernels import Kernel, Program, Steps, allocate, bind, copying
from bandit_envs.kernels.steps import Values

State = dict[str, Any]
"""A layer's or an agent's constants and its runs' arrays, by the names that its kernels use."""


class BaseLayer:
    """Two kernels, either of which may be left out, and the values that they name.

    ``choose`` runs before the round is paid for. The step may yet be refused, so lasting changes
    to the state belong in ``observe``, which runs after. Each family says what else they are shown.
    """

    choose_kernel: Kernel | None = None
    observe_kernel: Kernel | None = None
    values: Values = {}
    reads_policy = False
    compiled = True
    batchable = True

    policy_name: ClassVar[str]
    """What its kernels call the agent's policy."""

    def __init__(
        self, choose: Kernel | None = None, observe: Kernel | None = None, **values: object
    ) -> None:
        self.choose_kernel = choose or self.choose_kernel
        self.observe_kernel = observe or self.observe_kernel
        self.values = values
        if choose and self.policy_name in choose.arguments:
            self.reads_policy = True

    @property
    def sets_losses(self) -> bool:
        return self.choose_kernel is not None

    def start(self, keys: Keys) -> State:
        """Return the state of new runs."""
        return new_state(self.values, keys)

    def choosing(self, state: State, shown: Values) -> Steps:
        kernel, name = self.choose_kernel, self.policy_name
        if kernel is None or is_ours(kernel.function) or name not in shown:
            return bind_named(kernel, state, shown)
        # The ledger reads the policy afterwards, so a user's kernel gets a copy.
        policy = shown[name].copy()
        return [copying(shown[name], policy), *bind_named(kernel, state, {**shown, name: policy})]

    def observing(self, state: State, shown: Values) -> Steps:
        return bind_named(self.observe_kernel, state, shown)

    def with_copied_adversaries(self) -> Self:
        """Return a layer that shares no state with this one."""
        return self


def new_state(values: Values, keys: Keys) -> State:
    """Return the constants and the arrays of new runs, with their streams' ``keys``."""
    return allocate(values, len(keys)) | {"keys": keys}


def bind_named(kernel: Kernel | None, state: State, shown: Values) -> Steps:
    """Give a kernel what it names of its own state, and of what its stage of a round shows."""
    if kernel is None:
        return []
    if taken := state.keys() & {"t", *shown}:
        raise ValueError(f"the round shows {kernel.name} a value named {min(taken)}: rename yours")
    return [bind(kernel, {**state, **shown})]


Wrapper = TypeVar("Wrapper", bound=gym.Wrapper[Any, Any, Any, Any])


class Hooks(BaseLayer, Generic[Wrapper]):
    """A layer that calls the Python methods of a user's wrapper."""

    compiled = False
    batchable = False
    sets_losses = True

    def __init__(self, adversary: Wrapper) -> None:
        self.adversary = adversary

    def with_copied_adversaries(self) -> Self:
        not_copied = [self.adversary.env, self.adversary.unwrapped, self]
        twin = copy.copy(self)
        twin.adversary = copied(self.adversary, memo={id(x): x for x in not_copied})
        return twin


class SingleRunLayer:
    """A compiled layer at play in one run, for a subclass whose Python methods call its base's."""

    def __init__(self, layer: BaseLayer, key: int | np.uint64 = 0) -> None:
        self.layer, self._t = layer, 0
        self._state = layer.start(np.array([key], dtype=np.uint64))

    def choose(self, width: int, **shown: ArrayLike) -> Vector:
        """Return the last of ``shown``, as the layer has rewritten it."""
        if any(np.shape(vector) != (width,) for vector in shown.values()):
            raise ValueError(f"the adversary's arguments must each have length {width}")
        columns = {name: np.array(x, dtype=np.float64)[:, None] for name, x in shown.items()}
        *_, chosen = columns.values()
        Program(self.layer.choosing(self._state, columns | {"spare": np.empty(1)})).play(self._t)
        return chosen[:, 0]

    def observe(self, **shown: np.ndarray) -> None:
        Program(self.layer.observing(self._state, shown | {"spare": np.empty(1)})).play(self._t)
        self._t += 1
