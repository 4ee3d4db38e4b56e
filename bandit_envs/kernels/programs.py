"""A program plays a list of steps, round after round. Steps in Python may stand among them."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from bandit_envs.arrays import Indices, Matrix
from bandit_envs.kernels.compiling import inline, kernel
from bandit_envs.kernels.fields import data
from bandit_envs.kernels.steps import ENTRY_ARGUMENTS, Step, bind

Steps = list[Step | Callable[[int], Any]]
"""Bound kernels, and Python functions of the round."""

# Compiled steps follow two words that tell where they stopped: the round, and the step's place.
# A zero follows the last.
_ROUND, _PLACE, _FIRST_STEP = range(3)
_LENGTH, _ARGUMENTS = 1, 2


@intrinsic
def _call(typing_context: Any, code: Any, place: Any, t: Any) -> Any:
    """Call the step at ``code[place]``. An exception in it goes on to our own caller."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        is_array = isinstance(code, numba.types.Array)
        words = context.make_array(code)(context, builder, given[0]).data if is_array else given[0]
        step, convention = builder.gep(words, [given[1]]), context.call_conv
        function = convention.get_function_type(numba.int64, ENTRY_ARGUMENTS)
        entry = builder.inttoptr(builder.load(step), function.as_pointer())
        packed = builder.ptrtoint(cgutils.gep(builder, step, _ARGUMENTS), given[2].type)
        status, result = convention.call_function(
            builder, entry, numba.int64, ENTRY_ARGUMENTS, [packed, given[2]]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return numba.int64(code, numba.int64, numba.int64), generate


@inline
def play_steps(code: Indices, t: int) -> int:
    """Play a compiled program's round t, from within a kernel. Return a run at fault, or -1."""
    code[_ROUND], place = t, _FIRST_STEP
    while code[place]:
        code[_PLACE] = place
        run = _call(code, place, t)
        if run >= 0:
            return run
        place += code[place + _LENGTH]
    return -1


@kernel
def _play_rounds(code: Indices, first: int, end: int) -> int:
    for t in range(first, end):
        run = play_steps(code, t)
        if run >= 0:
            return run
    return -1


@kernel
def _play_round(code: object, t: int) -> int:
    """It keeps the GIL, which takes longer to release than one run's round takes to play."""
    return play_steps(data(code, np.int64), t)


class _Compiled:
    """Consecutive compiled steps. One call plays them, for many rounds without the GIL."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = list(steps)
        words = bytes(8 * _FIRST_STEP), *(step.code for step in self._steps), bytes(8)
        self.code = np.frombuffer(bytearray().join(words), np.int64)
        self._once, self._loop = _play_round.entry, _play_rounds.entry

    def play(self, t: int, end: int | None = None) -> None:
        try:
            run = self._once(self.code, t) if end is None else self._loop(self.code, t, end)
        except Exception as error:
            error.add_note(f"in the kernel {self._last().kernel.name}, round {self.code[_ROUND]}")
            raise
        if run >= 0:
            raise ValueError(self.explain(run, t))

    def explain(self, run: int, _: int) -> str:
        step, t = self._last(), int(self.code[_ROUND])
        if step.explain is None:
            return (
                f"the kernel {step.kernel.name} returned {run} in round {t}, and must return None"
            )
        return step.explain(run, t)

    def _last(self) -> Step:
        places = itertools.accumulate((len(x.code) // 8 for x in self._steps), initial=_FIRST_STEP)
        return self._steps[list(places).index(self.code[_PLACE])]


class Program:
    """``play(t)`` plays round t. A failed check raises ``ValueError``."""

    def __init__(self, steps: Steps) -> None:
        self._groups = list(_grouped(steps))
        self._parts = [x.play if isinstance(x, _Compiled) else x for x in self._groups]
        self.compiled = all(isinstance(step, Step) for step in steps)
        self.play = self._parts[0] if len(self._parts) == 1 else self._play_parts

    @property
    def code(self) -> Indices:
        """What `play_steps` takes, if every step is compiled."""
        (part,) = self._groups
        return part.code

    def refuse(self, run: int) -> None:
        """Raise for the run at fault that `play_steps` returned."""
        raise ValueError(self._groups[0].explain(run, 0))

    def _play_parts(self, t: int) -> None:
        for part in self._parts:
            part(t)

    def run(self, first: int, end: int) -> None:
        """Play the rounds from ``first`` up to ``end``."""
        if self.compiled and self._parts:
            self._parts[0](first, end)
            return
        for t in range(first, end):
            self.play(t)


def _grouped(steps: Steps) -> Iterator[Any]:
    for compiled, group in itertools.groupby(steps, lambda step: isinstance(step, Step)):
        members: list[Any] = list(group)
        yield from [_Compiled(members)] if compiled else members


@kernel
def _now_and_then(code: Indices, period: int, phase: int, t: int) -> int:
    return play_steps(code, t // period) if t % period == phase else -1


def every(period: int, phase: int, steps: Steps) -> Steps:
    """Play ``steps`` only when ``t % period == phase``, and give them ``t // period`` for t."""

    def slowed(part: Any) -> Any:
        if isinstance(part, _Compiled):
            values = {"code": part.code, "period": period, "phase": phase}
            return bind(_now_and_then, values, part.explain)
        return lambda t: t % period == phase and part(t // period)

    return [slowed(part) for part in _grouped(steps)]


@kernel
def _copy(source: Matrix, target: Matrix) -> None:
    for row in range(source.shape[0]):
        for run in range(source.shape[1]):
            target[row, run] = source[row, run]


def copying(source: Matrix, target: Matrix) -> Step:
    return bind(_copy, {"source": source, "target": target})


class HoldsPrograms:
    """Steps hold addresses, so they live in cached properties, which copies leave out."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), functools.cached_property)
        }
