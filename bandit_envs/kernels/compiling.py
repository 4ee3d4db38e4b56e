"""`kernel` and `inline`: how rules are compiled."""

import functools
import inspect
import threading
import types
import typing
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numba
from numba.core.dispatcher import Dispatcher
from numba.core.errors import NumbaError
from numba.core.targetconfig import ConfigStack
from numba.core.types import Type
from numba.extending import overload

from bandit_envs.checks import is_ours
from bandit_envs.kernels.cache import Cache, fingerprint
from bandit_envs.kernels.objects import OBJECT

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: a run must give the same bits alone and in a SIMD lane.
# No reference counts: slices are then free, and a kernel cannot allocate.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# What Numba says of code that would allocate.
_ALLOCATING = "NRT", "Only accept returning of array passed"

_SCALARS: dict[object, Type] = {int: numba.int64, float: numba.float64, bool: numba.boolean}

_inlined: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()

compiling = threading.RLock()
"""Held while code is compiled and stored: a second copy would be freed, with its address."""


def inline(function: Function) -> Function:
    """Make a helper callable from kernels. Its indices are checked if its caller's are."""
    _register(function, for_checked=False, checked=False)
    _register(function, for_checked=True, checked=True)
    _inlined.add(function)
    return function


def guarded(function: Function) -> Function:
    """`inline`, for a helper that checks its arguments' shapes itself, and so stays in SIMD."""
    _register(function, for_checked=False, checked=False)
    _register(function, for_checked=True, checked=False)
    return function


def _register(function: Callable[..., Any], for_checked: bool, checked: bool) -> None:
    def implementation(*args: Type, **kwargs: Type) -> Callable[..., Any] | None:
        caller_is_checked = bool(ConfigStack().top().boundscheck)
        return function if caller_is_checked == for_checked else None

    options = _OPTIONS | {"forceinline": True, "boundscheck": checked}
    overload(function, jit_options=options, strict=False)(implementation)


def numba_type(hint: object) -> Type:
    """Return Numba's type for a scalar, an array of ``bandit_envs.arrays``, or a tuple of them."""
    if hint in _SCALARS:
        return _SCALARS[hint]
    if isinstance(hint, type) and issubclass(hint, tuple):
        fields = typing.get_type_hints(hint, include_extras=True).values()
        return numba.types.BaseTuple.from_types([numba_type(field) for field in fields], hint)
    _, (dtype, ndim, layout) = typing.get_args(hint)
    return numba.types.Array(getattr(numba, dtype), ndim, layout, readonly=layout == "A")


def _with_new_helpers(function: Callable[..., Any]) -> Callable[..., Any]:
    """Copy a user's function, so that the helpers that it calls are compiled anew, and checked."""
    scope = dict(function.__globals__)
    for name in function.__code__.co_names:
        helper = scope.get(name)
        if isinstance(helper, Dispatcher) and helper.py_func is not function:
            options = helper.targetoptions | {"boundscheck": True}
            scope[name] = numba.jit(**options)(_with_new_helpers(helper.py_func))
        elif inspect.isfunction(helper) and helper in _inlined and not is_ours(helper):
            scope[name] = inline(_with_new_helpers(helper))
    return types.FunctionType(
        function.__code__, scope, None, function.__defaults__, function.__closure__
    )


class Kernel:
    """A function compiled on first use.

    A user's kernel has every index checked, and is compiled anew in each process: what it calls
    may have been edited where no cache could see it. ``NUMBA_BOUNDSCHECK=1`` checks ours too.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__module__, self.__doc__ = function.__module__, function.__doc__
        self.name = function.__name__
        self.checked = not is_ours(function) or bool(numba.config.BOUNDSCHECK)
        self.addresses: dict[tuple[bool, ...], int] = {}
        self._fingerprint = ""

    @functools.cached_property
    def arguments(self) -> dict[str, Type]:
        """Numba's type of each argument, by name."""
        hints = typing.get_type_hints(self.function, include_extras=True)
        try:
            return {
                name: OBJECT if hints[name] is object and is_ours(self) else numba_type(hints[name])
                for name in inspect.signature(self.function).parameters
            }
        except (KeyError, AttributeError, TypeError, ValueError):
            raise TypeError(
                f"annotate each argument of the kernel {self.name} as int, float, bool "
                "or one of the arrays in bandit_envs.arrays"
            ) from None

    @functools.cached_property
    def run(self) -> Dispatcher:
        """The kernel as Python calls it, with its arguments in order and without the GIL."""
        return self.compile(self.function, tuple(self.arguments.values()))

    @functools.cached_property
    def entry(self) -> Callable[..., Any]:
        """`run`, without the look at its arguments' types that each call would cost."""
        (compiled,) = self.run.overloads.values()
        return compiled.entry_point

    def call(self, values: Mapping[str, object]) -> None:
        """Run it on those of ``values`` that it names."""
        self.run(*map(values.__getitem__, self.arguments))

    def body(self) -> Dispatcher:
        """Return the kernel as a helper for other compiled code."""
        function = self.function if is_ours(self.function) else _with_new_helpers(self.function)
        return numba.njit(forceinline=True, boundscheck=self.checked, **_OPTIONS)(function)

    def forget_if_stale(self) -> None:
        """Numba freezes the globals that a kernel reads, and a user may have changed one since."""
        if (current := fingerprint(self.function)) != self._fingerprint:
            self._fingerprint = current
            self.addresses = {}

    def compile(
        self, source: Callable[..., Any], signature: tuple[Type, ...], *sources: object
    ) -> Dispatcher:
        """Compile this kernel, or a function round it that ``sources`` went into."""
        if numba.config.DISABLE_JIT:
            raise RuntimeError("bandit-envs cannot play without Numba: unset NUMBA_DISABLE_JIT")
        function = types.FunctionType(
            source.__code__, source.__globals__, closure=source.__closure__
        )
        options = _OPTIONS | {"no_cfunc_wrapper": True, "boundscheck": self.checked}
        options["nogil"] = OBJECT not in signature
        dispatcher = numba.njit(**options)(function)
        if is_ours(self.function):
            key = fingerprint(self.function, self.arguments, options, *sources)
            # The name is also the machine code's symbol, which no other kernel may share.
            function.__qualname__ = f"{self.name}_{key}"
            dispatcher._cache = Cache(function.__qualname__)
        try:
            dispatcher.compile(signature)
        except (NumbaError, RuntimeError) as error:
            if not any(words in str(error) for words in _ALLOCATING):
                raise
            raise TypeError(
                f"the kernel {self.name} makes a new array or list, which no kernel can: "
                "write a loop over runs, and keep arrays in state that you declare with zeros()"
            ) from None
        dispatcher.disable_compile()
        return dispatcher

    def __repr__(self) -> str:
        return f"<kernel {self.name}>"

    def __reduce__(self) -> str:
        """A kernel is pickled and copied as its name in its module."""
        names = (name for name, value in self.function.__globals__.items() if value is self)
        return next(names, self.function.__qualname__)


def kernel(function: Callable[..., Any]) -> Kernel:
    """Declare a kernel. Annotate it with scalars and the types in ``bandit_envs.arrays``."""
    return Kernel(function)
