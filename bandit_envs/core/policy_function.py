"""A user's function or network, called on a batch of observations."""

import contextlib
import itertools
import reprlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from bandit_envs.arrays import Matrix
from bandit_envs.checks import flag, numeric
from bandit_envs.core.round import Description

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

Memory = Any
"""The state of a user's policy. It is theirs to choose: most often an array, or a tuple of them."""

HALF_PRECISION_SUM = 2**-6
"""How far from 1 the sum of a softmax in float16 or bfloat16 may be."""


def is_tensor(value: object) -> "TypeGuard[Tensor]":
    """Tell whether it is torch's, without importing torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_torch_module(value: object) -> "TypeGuard[Module]":
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def as_array(name: str, output: object) -> np.ndarray:
    """Return NumPy's, torch's or JAX's numbers as a float64 array."""
    if is_tensor(output):
        return output.detach().cpu().double().numpy()
    return numeric(f"what {name} returns", output)


def as_choice(name: str, output: object, is_unbounded: bool) -> np.ndarray:
    """Return what a policy gave: p_t or arms, or else, if ``is_unbounded``, logits or points."""
    if isinstance(output, np.ndarray) and output.dtype == np.float64:
        return output
    numbers = as_array(name, output)
    if is_unbounded:
        return numbers
    if is_tensor(output):
        is_whole = not output.is_floating_point()
        size = output.element_size()
    else:
        dtype = np.asarray(output).dtype
        is_whole = dtype.kind in "iub"
        size = dtype.itemsize
    if is_whole and numbers.ndim == 1:
        return numbers.astype(np.int64)
    if size == 2 and numbers.ndim:
        sums = numbers.sum(axis=-1, keepdims=True)
        return numbers / np.where(abs(sums - 1) <= HALF_PRECISION_SUM, sums, 1)
    return numbers


@dataclass(eq=False)
class PolicyFunction:
    """Maps ``[runs, d]`` observations to p_t, logits or points; with ``start``, it has a state.

    A torch module gets tensors of its own dtype and device. No gradient is kept.
    """

    function: Callable[..., Any]
    logits: bool = False
    start: Callable[[int], Memory] | None = None
    _is_unbounded = False
    """Whether its outputs are logits or points, and so need not sum to 1."""

    def __post_init__(self) -> None:
        flag("logits", self.logits)
        if not (callable(self.function) and (self.start is None or callable(self.start))):
            raise TypeError(
                f"a policy and its start must be functions, got {reprlib.repr(self.function)}. "
                "Load a file's weights into their module first"
            )

    @property
    def name(self) -> str:
        return f"the policy {getattr(self.function, '__name__', type(self.function).__name__)}"

    def require_fit(self, game: Description) -> None:
        self._is_unbounded = self.logits or game.policy_is_centre
        if self.logits and game.policy_is_centre:
            raise ValueError("logits=True is for arms: in a convex game a policy returns points")

    def begin(self, runs: int) -> None:
        self._a_weight: Tensor | None = None
        if is_torch_module(self.function):
            held = itertools.chain(self.function.parameters(), self.function.buffers())
            floats = (x for x in held if x.is_floating_point())
            self._a_weight = next(floats, sys.modules["torch"].empty(0))
        self.state: Memory = self._converted(self.start(runs)) if self.start else None

    def restart(self, restarted: np.ndarray) -> None:
        """Give the runs in this mask their first state again."""
        if self.start:
            runs = len(restarted)
            first, longer = (self._converted(self.start(n)) for n in (runs, runs + 1))
            self.state = _merged(self.state, first, longer, restarted)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        torch = sys.modules.get("torch")
        given = self._converted(observations)
        with torch.no_grad() if torch else contextlib.nullcontext():
            output = self.function(given, self.state) if self.start else self.function(given)
        if self.start and not (isinstance(output, tuple | list) and len(output) == 2):
            raise ValueError(f"{self.name} has a start, so it must return (output, state)")
        if self.start:
            output, self.state = output
        elif isinstance(output, tuple):
            raise ValueError(
                f"{self.name} returns a tuple. If that holds a state, give start=. "
                "Otherwise wrap it in a function that returns the policy alone"
            )
        output = as_choice(self.name, output, self._is_unbounded)
        return _softmax(output) if self.logits and output.ndim == 2 else output

    def _converted(self, value: object) -> object:
        """Give a torch module an array as a tensor, like its own weights."""
        if self._a_weight is None or not isinstance(value, np.ndarray):
            return value
        return sys.modules["torch"].from_numpy(value).to(self._a_weight)


def _merged(state: Memory, first: Memory, longer: Memory, restarted: np.ndarray) -> Memory:
    """The runs are on the axis along which ``longer``, a first state for one more, has grown."""
    if isinstance(first, tuple):
        return tuple(_merged(*x, restarted) for x in zip(state, first, longer, strict=True))
    grown = np.subtract(getattr(longer, "shape", ()), getattr(first, "shape", ()))
    if grown.sum() != 1:
        raise ValueError(
            "to reset some runs alone, the policy's state must be an array with an axis of runs, "
            "or a tuple of such arrays"
        )
    mask = restarted.reshape(np.where(grown, -1, 1))
    if is_tensor(state):
        torch = sys.modules["torch"]
        return torch.as_tensor(first).to(state).where(torch.tensor(mask).to(state.device), state)
    return np.where(mask, first, state)


def _softmax(logits: Matrix) -> Matrix:
    # With runs on the last axis, NumPy reduces over a few arms ten times sooner.
    weights = logits.T.copy()
    with np.errstate(invalid="ignore"):
        weights -= weights.max(axis=0)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return weights.T
