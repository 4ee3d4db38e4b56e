"""A program plays a list of steps, round after round. Steps in Python may stand among them."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NoReturn

import numba
import numpy as np
from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from bandit_envs.arrays import Indices, Matrix
from bandit_envs.kernels.compiling import inline, kernel
from bandit_envs.kernels.fields import data
from bandit_envs.kernels.objects import HAS_KNOWN_LAYOUT, Intrinsic
from bandit_envs.kernels.steps import ENTRY_ARGUMENTS, Step, bind

PythonStep = Callable[[int], object]
Steps = list[Step | PythonStep]
"""Bound kernels, and Python functions of the round."""

# Compiled steps follow two words that tell where they stopped: the round, and the step's place.
# A zero follows the last.
_ROUND, _PLACE, _FIRST_STEP = range(3)
_LENGTH = 1
_ARGUMENTS = 2


@intrinsic
def _call(typing_context: TypingContext, code: Type, place: Type, t: Type) -> Intrinsic:
    """Call the step at ``code[place]``. An exception in it goes on to our own caller."""

    def generate(
        context: BaseContext, builder: IRBuilder, signature: Signature, given: Sequence[Value]
    ) -> Value:
        is_array = isinstance(code, numba.types.Array)
        words = context.make_array(code)(context, builder, given[0]).data if is_array else given[0]
        step = builder.gep(words, [given[1]])
        convention = context.call_conv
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


_play_round_portably = kernel(play_steps)


class _Compiled:
    """Consecutive compiled steps. One call plays them, for many rounds without the GIL."""

    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps
        header = bytes(8 * _FIRST_STEP)
        end_mark = bytes(8)
        words = [header, *(step.code for step in steps), end_mark]
        self.code = np.frombuffer(bytearray().join(words), np.int64)
        self._once = (_play_round if HAS_KNOWN_LAYOUT else _play_round_portably).entry
        self._loop = _play_rounds.entry

    def play(self, t: int, end: int | None = None) -> None:
        """Play round t, or the rounds from t up to ``end``."""
        try:
            run = self._once(self.code, t) if end is None else self._loop(self.code, t, end)
        except Exception as error:
            name = self._latest_step().kernel.name
            error.add_note(f"in the kernel {name}, round {self.code[_ROUND]}")
            raise
        if run >= 0:
            raise ValueError(self.explain(run))

    def explain(self, run: int) -> str:
        """Return the message of the check that has just found this run at fault."""
        step = self._latest_step()
        t = int(self.code[_ROUND])
        if step.explain is None:
            return (
                f"the kernel {step.kernel.name} returned {run} in round {t}, and must return None"
            )
        return step.explain(run, t)

    def _latest_step(self) -> Step:
        lengths = (len(step.code) // 8 for step in self._steps)
        places = list(itertools.accumulate(lengths, initial=_FIRST_STEP))
        return self._steps[places.index(self.code[_PLACE])]


class Program:
    """``play(t)`` plays round t. A failed check raises ``ValueError``."""

    def __init__(self, steps: Steps) -> None:
        groups = _grouped(steps)
        self._parts = [x.play if isinstance(x, _Compiled) else x for x in groups]
        self._whole = groups[0] if len(groups) == 1 and isinstance(groups[0], _Compiled) else None
        self.play: PythonStep = self._parts[0] if len(groups) == 1 else self._play_parts

    @property
    def compiled(self) -> bool:
        return self._whole is not None

    @property
    def code(self) -> Indices:
        """What `play_steps` takes, if every step is compiled."""
        assert self._whole
        return self._whole.code

    def refuse(self, run: int) -> NoReturn:
        """Raise for the run at fault that `play_steps` returned."""
        assert self._whole
        raise ValueError(self._whole.explain(run))

    def _play_parts(self, t: int) -> None:
        for part in self._parts:
            part(t)

    def run(self, first: int, end: int) -> None:
        """Play the rounds from ``first`` up to ``end``."""
        if self._whole:
            self._whole.play(first, end)
        else:
            for t in range(first, end):
                self.play(t)


def _grouped(steps: Steps) -> list[_Compiled | PythonStep]:
    """Join each stretch of compiled steps."""
    groups: list[_Compiled | PythonStep] = []
    stretch: list[Step] = []
    for step in steps:
        if isinstance(step, Step):
            stretch.append(step)
            continue
        if stretch:
            groups.append(_Compiled(stretch))
            stretch = []
        groups.append(step)
    if stretch:
        groups.append(_Compiled(stretch))
    return groups


@kernel
def _now_and_then(code: Indices, period: int, phase: int, t: int) -> int:
    return play_steps(code, t // period) if t % period == phase else -1


def every(period: int, phase: int, steps: Steps) -> Steps:
    """Play ``steps`` only when ``t % period == phase``, and give them ``t // period`` for t."""

    def slowed(part: _Compiled | PythonStep) -> Step | PythonStep:
        if isinstance(part, _Compiled):
            values = {"code": part.code, "period": period, "phase": phase}
            return bind(_now_and_then, values, lambda run, t: part.explain(run))

        def now_and_then(t: int) -> None:
            if t % period == phase:
                part(t // period)

        return now_and_then

    return [slowed(part) for part in _grouped(steps)]


@kernel
def _copy(source: Matrix, target: Matrix) -> None:
    for row in range(source.shape[0]):
        for run in range(source.shape[1]):
            target[row, run] = source[row, run]


def copying(source: Matrix, target: Matrix) -> Step:
    return bind(_copy, {"source": source, "target": target})


class PicklesWithoutCaches:
    """Copies and pickles of it leave its cached properties out.

    Steps are kept in those, since they hold the addresses of this very object's arrays.
    """

    def __getstate__(self) -> dict[str, object]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), functools.cached_property)
        }
