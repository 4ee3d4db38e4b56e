"""A step is a kernel with all its arguments bound by name, but for the round ``t``.

The arguments are packed as 8-byte words, which the step's entry point unpacks. So every step is
called in one way, and one compiled loop serves every agent and every game.
"""

import ctypes
import functools
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.types import Type
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bandit_envs.arrays import Indices, aligned
from bandit_envs.checks import is_ours, unknown
from bandit_envs.kernels.compiling import Kernel, compiling
from bandit_envs.kernels.objects import Intrinsic

Values = Mapping[str, Any]
"""What kernels may name: scalars, arrays, and lists of `Prefix`."""
Explain = Callable[[int, int], str]
"""Gives a check's message, from the run at fault and the round."""
Pack = Callable[[Any], Sequence[float]]
"""Turns an argument into words."""
ENTRY_ARGUMENTS = (types.int64, types.int64)
"""The address of the packed arguments, and the round."""


class Zeros(tuple[int, ...]):
    """The shape of one run's array."""


def zeros(*shape: int) -> Zeros:
    """Declare state: each run has an array of this shape, which starts at zero.

    Kernels get the runs on a last axis: ``zeros()`` is a ``Vector``, and ``zeros(K)`` a ``Matrix``.
    """
    return Zeros(shape)


def allocate(values: Values, runs: int) -> dict[str, Any]:
    """Return ``values`` with new arrays for the `zeros` among them."""
    return {
        name: aligned(*value, runs) if type(value) is Zeros else value
        for name, value in values.items()
    }


class Prefix(NamedTuple):
    """A field of a tuple: the first ``length[0]`` numbers of ``array``, read at each call."""

    array: np.ndarray
    length: Indices


class Step(NamedTuple):
    """A bound kernel. One that returns an int is a check: it gives a run at fault, or -1.

    Attributes:
        code: The entry point's address, the length in words, and the packed arguments.
        arguments: What ``code`` points into, kept alive.
        explain: For a check, the message for a run at fault in a round.
    """

    kernel: Kernel
    code: bytes
    arguments: list[object]
    explain: Explain | None


def bind(kernel: Kernel, values: Values, explain: Explain | None = None) -> Step:
    """Give a kernel the values that its arguments are named after."""
    if not is_ours(kernel.function):
        kernel.forget_if_stale()
    packer = _packer(kernel)
    words: list[float] = []
    arguments = []
    for name, pack in zip(kernel.arguments, packer.packs, strict=True):
        if name != "t" and name not in values:
            raise TypeError(f"in the kernel {kernel.name}: {unknown('argument', name, values)}")
        value = _ROUND if name == "t" else values[name]
        try:
            words += pack(value)
        except (TypeError, ValueError, AttributeError):
            given = f"of shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)
            raise TypeError(
                f"the kernel {kernel.name} takes {name} as {kernel.arguments[name]}, "
                f"and it is {given}"
            ) from None
        arguments.append(value)
    # A user's kernel is compiled in every process, so one version must do.
    ones = tuple(not kernel.checked and _has_one_run(x) for x in arguments)
    address = kernel.addresses.get(ones) or _link(kernel, ones)
    code = packer.layout.pack(address, len(words) + 2, *words)
    return Step(kernel, code, arguments, explain)


def _has_one_run(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.shape[-1] == 1


class _Round:
    def __repr__(self) -> str:
        return "the round, an int"


_ROUND = _Round()


class _Packer(NamedTuple):
    layout: struct.Struct
    packs: tuple[Pack, ...]


@functools.lru_cache(maxsize=1024)
def _packer(kernel: Kernel) -> _Packer:
    """Work out once how a kernel's arguments become words: each episode binds its steps anew."""
    parts = [_words_of(kind) for kind in kernel.arguments.values()]
    layout = struct.Struct("=qq" + "".join(letters for letters, _ in parts))
    return _Packer(layout, tuple(pack for _, pack in parts))


def _words_of(kind: Type) -> tuple[str, Pack]:
    """Return the `struct` letters of an argument's words, and the function that gives them."""
    if isinstance(kind, types.Array):
        return _words_of_array(kind)
    if isinstance(kind, types.BaseTuple):
        return _words_of_prefixes(kind)
    if isinstance(kind, types.Integer):
        return "qq", _pack_int
    if kind == types.float64:
        return "d", lambda value: [float(value)]
    return "q", lambda value: [bool(value)]


def _words_of_array(kind: Type) -> tuple[str, Pack]:
    """An array is its address and its shape and, if it need not be contiguous, its strides."""
    form = kind.ndim, np.dtype(kind.dtype.name)

    def pack_strided(array: np.ndarray) -> Sequence[int]:
        if (array.ndim, array.dtype) != form:
            raise TypeError
        return _address(array), *array.shape, *array.strides

    def pack_contiguous(array: np.ndarray) -> Sequence[int]:
        if (array.ndim, array.dtype) != form or not array.flags.c_contiguous:
            raise TypeError
        return _address(writable(array)), *array.shape

    if kind.layout == "A":
        return "q" * (1 + 2 * kind.ndim), pack_strided
    return "q" * (1 + kind.ndim), pack_contiguous


def _words_of_prefixes(kind: Type) -> tuple[str, Pack]:
    """Each field of a tuple is the address of its array, and that of its length."""
    packs = [_words_of_array(field)[1] for field in kind]

    def pack(prefixes: Sequence[Prefix]) -> Sequence[float]:
        words = []
        for pack_array, prefix in zip(packs, prefixes, strict=True):
            array_address = pack_array(prefix.array)[0]
            words += [array_address, _address(prefix.length)]
        return words

    return "qq" * len(packs), pack


def _pack_int(value: "int | _Round") -> tuple[int, int]:
    """An int is two words, a and b, and stands for ``a * t + b``."""
    if isinstance(value, _Round):
        return 1, 0
    if int(value) != value:
        raise ValueError
    return 0, int(value)


def writable(array: np.ndarray) -> np.ndarray:
    """Refuse an array that is mapped read-only from a file: writing to it would end the process."""
    if isinstance(array, np.memmap) and not array.flags.writeable:
        raise RuntimeError(
            "this environment or agent was loaded with read-only arrays, and cannot play. Give "
            "joblib's Parallel or load mmap_mode=None"
        )
    return array


def _address(array: np.ndarray) -> int:
    try:  # A third of the time of the general way, for all but strided, empty or read-only arrays.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return array.ctypes.data


def _link(kernel: Kernel, ones: tuple[bool, ...]) -> int:
    """Compile the kernel's entry point, and return its address in this process.

    ``ones`` marks the arrays whose last axis has length 1. With that known, the loops over a
    single run vanish, and SIMD goes to the loops over arms.
    """
    body = kernel.body()
    kinds = types.BaseTuple.from_types(list(kernel.arguments.values()))

    @intrinsic
    def unpack(typing_context: TypingContext, address: Type, t: Type) -> Intrinsic:
        def generate(
            context: BaseContext, builder: IRBuilder, signature: Signature, given: Sequence[Value]
        ) -> Value:
            words = _words(builder, given[0])
            values = [
                _argument(context, builder, kind, words, given[1], is_one)
                for kind, is_one in zip(kinds, ones, strict=True)
            ]
            return context.make_tuple(builder, kinds, values)

        return kinds(*ENTRY_ARGUMENTS), generate

    def entry(address: int, t: int) -> int:
        return _run_at_fault(body(*unpack(address, t)))

    with compiling:
        if ones not in kernel.addresses:
            sources = ones, _link.__code__.co_code, *_SOURCES
            dispatcher = kernel.compile(entry, ENTRY_ARGUMENTS, *sources)
            (compiled,) = dispatcher.overloads.values()
            _linked.append(dispatcher)
            symbol = compiled.fndesc.llvm_func_name
            kernel.addresses[ones] = compiled.library.get_pointer_to_function(symbol)
    return kernel.addresses[ones]


@intrinsic
def _run_at_fault(typing_context: TypingContext, result: Type) -> Intrinsic:
    def generate(
        context: BaseContext, builder: IRBuilder, signature: Signature, given: Sequence[Value]
    ) -> Value:
        if isinstance(result, types.Integer):
            return context.cast(builder, given[0], result, types.int64)
        return context.get_constant(types.int64, -1)

    return types.int64(result), generate


def _words(builder: IRBuilder, address: Value) -> Iterator[Value]:
    first = builder.inttoptr(address, address.type.as_pointer())
    place = 0
    while True:
        yield builder.load(cgutils.gep(builder, first, place))
        place += 1


def _argument(
    context: BaseContext,
    builder: IRBuilder,
    kind: Type,
    words: Iterator[Value],
    t: Value,
    is_one: bool,
) -> Value:
    """Unpack one argument, as `_words_of` packed it."""
    if isinstance(kind, types.Integer):
        return builder.add(builder.mul(next(words), t), next(words))
    if kind == types.boolean:
        return cgutils.as_bool_bit(builder, next(words))
    if kind == types.float64:
        return builder.bitcast(next(words), context.get_value_type(kind))
    if isinstance(kind, types.Array):
        return _array(context, builder, kind, words, is_one=is_one)
    fields = [_array(context, builder, field, words, is_prefix=True) for field in kind]
    return context.make_tuple(builder, kind, fields)


def _array(
    context: BaseContext,
    builder: IRBuilder,
    kind: Type,
    words: Iterator[Value],
    is_prefix: bool = False,
    is_one: bool = False,
) -> Value:
    array = context.make_array(kind)(context, builder)
    size = context.get_constant(numba.intp, 8)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    strides = [size]
    if is_one:
        shape[-1] = context.get_constant(numba.intp, 1)
    if is_prefix:
        shape = [next(_words(builder, shape[0]))]
    for extent in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], extent))
    if kind.layout == "A":
        strides = [next(words) for _ in shape]
    populate_array(array, data, shape, strides, size, meminfo=None)
    return array._getvalue()


_SOURCES = _run_at_fault, _words, _argument
"""The code that goes into every entry point, and so into its key in the cache."""
_linked: list[Dispatcher] = []
"""Keeps compiled code alive, since steps know it only by its address."""
