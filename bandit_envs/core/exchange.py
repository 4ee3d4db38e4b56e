"""Carries one run's action into its round, and the outcome out, as Gymnasium's own objects.

In Python that would take many times as long as playing the round. Each kernel takes a tuple that a
function here has made, and nothing else may be given for it. The kernels read objects' memory, so
on a processor that lays it out otherwise, each function here gives a plain Python form instead.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from types import MethodType
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

import bandit_envs.kernels.objects as py
from bandit_envs.arrays import Indices, Vector
from bandit_envs.core.ledger import of_run
from bandit_envs.kernels import Kernel, Program, inline, kernel
from bandit_envs.kernels.fields import data, extent, field, size
from bandit_envs.kernels.programs import play_steps
from bandit_envs.kernels.steps import writable

Transition = tuple[np.ndarray, float, bool, bool, dict[str, Any]]
QuickStep = Callable[[object], Transition | Literal[False]]
"""Plays one run's action. It returns False, with nothing played, if Python must take the step."""

_KINDS = int, np.int64, np.ndarray, np.dtype(np.float32), np.dtype(np.float64)
# The places in the tuples of `taker`, `giver` and `stepper`.
_INT, _INT64, _ARRAY, _FLOAT32, _FLOAT64, _GIVEN = range(6)
_LOSS, _OBSERVATION, _ENTRIES = range(3)
_CLOCK, _LAST, _TAKING, _CODE, _REFUSE, _GIVING = range(6)
_ROWS_A_BLOCK = 256
_CELLS_A_BLOCK = 4096


@inline
def _copy(source: object, source_dtype: DTypeLike, target: object, target_dtype: DTypeLike) -> None:
    numbers = data(source, source_dtype)
    copies = data(target, target_dtype)
    for i in range(size(target)):
        copies[i] = numbers[i]


@inline
def _has_kind(thing: object, name: int, taking: object, kind: int) -> bool:
    return field(thing, name) == py.address(py.item(taking, kind))


@inline
def _take(taking: object, action: object) -> bool:
    given = py.item(taking, _GIVEN)
    if not _has_kind(given, py.DTYPE, taking, _FLOAT64):
        if not (
            _has_kind(action, py.TYPE, taking, _INT) or _has_kind(action, py.TYPE, taking, _INT64)
        ):
            return False
        arm = py.clipped_int(action, 0)
        data(given, np.int64)[0] = arm
        return (
            -(2**62) < arm < 2**62
        )  # A clipped arm is left to Python, whose message has it whole.
    axes = field(given, py.NDIM)
    if not (_has_kind(action, py.TYPE, taking, _ARRAY) and field(action, py.NDIM) == axes):
        return False
    fits = field(action, py.FLAGS) & py.CONTIGUOUS_AND_ALIGNED == py.CONTIGUOUS_AND_ALIGNED
    for axis in range(axes):
        fits &= extent(action, axis) == extent(given, axis)
    if fits and _has_kind(action, py.DTYPE, taking, _FLOAT32):
        _copy(action, np.float32, given, np.float64)
    elif fits and _has_kind(action, py.DTYPE, taking, _FLOAT64):
        _copy(action, np.float64, given, np.float64)
    else:
        return False
    return True


@inline
def _copy_of(output: object, loss: object) -> object:
    source = py.item(output, 0)
    if field(source, py.NDIM):
        array = py.next_of(py.item(output, 1))
        if py.address(array):
            _copy(source, np.int64, array, np.int64)
        return array
    if field(source, py.DTYPE) == field(loss, py.DTYPE):
        return py.new_float(data(source, np.float64)[0])
    return py.new_int(data(source, np.int64)[0])


@inline
def _give(giving: object) -> object:
    loss = py.item(giving, _LOSS)
    entries = py.item(giving, _ENTRIES)
    info = py.new_dict()
    for i in range(py.length(entries)):
        value = _copy_of(py.item(py.item(entries, i), 1), loss)
        if not py.address(value):
            return value
        py.set_entry(info, py.item(py.item(entries, i), 0), value)
        py.release(value)
    observation = _copy_of(py.item(giving, _OBSERVATION), loss)
    result = py.new_tuple(5)
    if not (py.address(observation) and py.address(result)):
        return result if py.address(observation) else observation
    reward = py.new_float(-data(loss, np.float64)[0])
    for place, value in enumerate((observation, reward, py.new_bool(0), py.new_bool(0), info)):
        py.set_item(result, place, value)
    return result


@kernel
def _take_action(taking: object, action: object) -> bool:
    return _take(taking, action)


@kernel
def _give_transition(giving: object) -> object:
    return _give(giving)


@kernel
def _step(stepping: object, action: object) -> object:
    t = data(py.item(stepping, _CLOCK), np.int64)[0]
    is_last = t >= data(py.item(stepping, _LAST), np.int64)[0]
    if is_last or not _take(py.item(stepping, _TAKING), action):
        return py.new_bool(0)
    run = play_steps(data(py.item(stepping, _CODE), np.int64), t)
    if run < 0:
        return _give(py.item(stepping, _GIVING))
    at_fault = py.new_int(run)
    raised = py.call(py.item(stepping, _REFUSE), at_fault)
    py.release(at_fault)
    return raised


def taker(given: np.ndarray) -> Callable[[object], bool]:
    """Return a function that copies an action into ``given[0]``, and tells whether it could.

    It takes a plain int for an arm, and else a contiguous array of floats of the very shape.
    """
    if not py.HAS_KNOWN_LAYOUT:
        return declined
    return _bound(_take_action, (*_KINDS, _one_run(given)))


def giver(
    loss: Vector, observed: np.ndarray, entries: Mapping[str, np.ndarray]
) -> Callable[[], Transition]:
    """Return a function that copies these arrays of one run into an unfinished `Transition`."""
    if not py.HAS_KNOWN_LAYOUT:
        return functools.partial(_give_in_python, loss, observed, entries)
    outputs = tuple((name, _output(column)) for name, column in entries.items())
    return _bound(_give_transition, (_one_run(loss), _output(observed), outputs))


def _give_in_python(
    loss: Vector, observed: np.ndarray, entries: Mapping[str, np.ndarray]
) -> Transition:
    info = of_run({name: column.copy() for name, column in entries.items()}, 0)
    return observed[0].copy(), -loss.item(), False, False, info


def stepper(
    take: Callable[[object], bool],
    program: Program,
    give: Callable[[], Transition],
    clock: Indices,
    last: int,
) -> QuickStep:
    """Join the three in one call. It declines from round ``last`` on, and where ``take`` does."""
    if not (program.compiled and isinstance(take, MethodType) and isinstance(give, MethodType)):
        return declined
    playing = program.code, program.refuse
    return _bound(_step, (clock, np.array(last), take.__self__, *playing, give.__self__))


def declined(action: object) -> Literal[False]:
    """Stands in for a `taker` or a `stepper` where there can be none."""
    return False


def _bound(compiled: Kernel, parts: tuple[object, ...]) -> MethodType:
    """Fix a kernel's first argument. A bound method is the quickest such thing to call."""
    return MethodType(compiled.entry, parts)


def _one_run(column: np.ndarray) -> np.ndarray:
    if not (len(column) == 1 and column.flags.c_contiguous and column.dtype in ("f8", "i8")):
        raise TypeError("a round's arrays must be contiguous, and hold float64 or int64")
    # Kernels know a dtype by its address, and an unpickled array has a copy of it.
    return writable(column)[0, ...].view(column.dtype.type)


def _output(column: np.ndarray) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Pair an array with endless others to copy it into. Rows of a block are the quickest made."""
    source = _one_run(column)
    shape = max(1, min(_ROWS_A_BLOCK, _CELLS_A_BLOCK // max(1, source.size))), *source.shape
    blocks = map(np.zeros, itertools.repeat(shape), itertools.repeat(source.dtype))
    return source, itertools.chain.from_iterable(blocks)
