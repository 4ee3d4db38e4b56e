"""Carries one run's action into its round, and the outcome out, as Gymnasium's own objects.

In Python that would take many times as long as playing the round. Each kernel takes a tuple that a
function here has made, and nothing else may be given for it.
"""

import itertools
from collections.abc import Callable, Mapping
from types import MethodType
from typing import Any

import numpy as np

import bandit_envs.kernels.objects as py
from bandit_envs.arrays import Indices, Vector
from bandit_envs.kernels import Kernel, Program, inline, kernel
from bandit_envs.kernels.fields import data, extent, field, size
from bandit_envs.kernels.programs import play_steps
from bandit_envs.kernels.steps import writable

Transition = tuple[np.ndarray, float, bool, bool, dict[str, Any]]

_KINDS = int, np.int64, np.ndarray, np.dtype(np.float32), np.dtype(np.float64)
# The places in the tuples of `taker`, `giver` and `stepper`.
_INT, _INT64, _ARRAY, _FLOAT32, _FLOAT64, _GIVEN = range(6)
_LOSS, _OBSERVATION, _ENTRIES = range(3)
_CLOCK, _LAST, _TAKING, _CODE, _REFUSE, _GIVING = range(6)
_ROWS_A_BLOCK, _CELLS_A_BLOCK = 256, 4096


@inline
def _copy(source: Any, source_dtype: Any, target: Any, target_dtype: Any) -> None:
    numbers, copies = data(source, source_dtype), data(target, target_dtype)
    for i in range(size(target)):
        copies[i] = numbers[i]


@inline
def _is(thing: Any, name: int, taking: Any, kind: int) -> bool:
    return field(thing, name) == py.address(py.item(taking, kind))


@inline
def _take(taking: Any, action: Any) -> bool:
    given = py.item(taking, _GIVEN)
    if not _is(given, py.DTYPE, taking, _FLOAT64):
        if not (_is(action, py.TYPE, taking, _INT) or _is(action, py.TYPE, taking, _INT64)):
            return False
        arm = data(given, np.int64)[0] = py.clipped_int(action, 0)
        return -(2**62) < arm < 2**62
    axes = field(given, py.NDIM)
    if not (_is(action, py.TYPE, taking, _ARRAY) and field(action, py.NDIM) == axes):
        return False
    fits = field(action, py.FLAGS) & py.CONTIGUOUS_AND_ALIGNED == py.CONTIGUOUS_AND_ALIGNED
    for axis in range(axes):
        fits &= extent(action, axis) == extent(given, axis)
    if fits and _is(action, py.DTYPE, taking, _FLOAT32):
        _copy(action, np.float32, given, np.float64)
    elif fits and _is(action, py.DTYPE, taking, _FLOAT64):
        _copy(action, np.float64, given, np.float64)
    else:
        return False
    return True


@inline
def _copy_of(output: Any, loss: Any) -> Any:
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
def _give(giving: Any) -> Any:
    loss, entries, info = py.item(giving, _LOSS), py.item(giving, _ENTRIES), py.new_dict()
    for i in range(py.length(entries)):
        value = _copy_of(py.item(py.item(entries, i), 1), loss)
        if not py.address(value):
            return value
        py.set_entry(info, py.item(py.item(entries, i), 0), value)
        py.release(value)
    observation, result = _copy_of(py.item(giving, _OBSERVATION), loss), py.new_tuple(5)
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


def taker(given: np.ndarray) -> Any:
    """Return a function that copies an action into ``given[0]``, and tells whether it could.

    It takes a plain int for an arm, and else a contiguous array of floats of the very shape.
    """
    return _bound(_take_action, (*_KINDS, _one_run(given)))


def giver(loss: Vector, observed: np.ndarray, entries: Mapping[str, np.ndarray]) -> Any:
    """Return a function that copies these arrays of one run into an unfinished `Transition`."""
    outputs = tuple((name, _output(column)) for name, column in entries.items())
    return _bound(_give_transition, (_one_run(loss), _output(observed), outputs))


def stepper(
    take: Any, program: Program, give: Any, clock: Indices, last: int
) -> Callable[[Any], Transition | bool]:
    """Join the three in one call. It returns False from round ``last`` on, or as ``take`` does."""
    playing = program.code, program.refuse
    return _bound(_step, (clock, np.array(last), take.__self__, *playing, give.__self__))


def declined(action: Any) -> bool:
    """Stands in for a `stepper` where there can be none."""
    return False


def _bound(compiled: Kernel, parts: tuple[Any, ...]) -> Any:
    return MethodType(compiled.entry, parts)


def _one_run(column: np.ndarray) -> np.ndarray:
    if not (len(column) == 1 and column.flags.c_contiguous and column.dtype in ("f8", "i8")):
        raise TypeError("a round's arrays must be contiguous, and hold float64 or int64")
    # Kernels know a dtype by its address, and an unpickled array has a copy of it.
    return writable(column)[0, ...].view(column.dtype.type)


def _output(column: np.ndarray) -> tuple[Any, ...]:
    """Pair an array with endless others to copy it into. Rows of a block are the quickest made."""
    source = _one_run(column)
    shape = max(1, min(_ROWS_A_BLOCK, _CELLS_A_BLOCK // max(1, source.size))), *source.shape
    blocks = map(np.zeros, itertools.repeat(shape), itertools.repeat(source.dtype))
    return source, itertools.chain.from_iterable(blocks)
