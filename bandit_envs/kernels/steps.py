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
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from bandit_envs.arrays import Indices, aligned
from bandit_envs.checks import is_ours, unknown
from bandit_envs.kernels.compiling import Kernel, compiling

Values = Mapping[str, Any]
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
    arguments: list[Any]
    explain: Callable[[int, int], str] | None


def bind(
    kernel: Kernel,
    values: Values,
    explain: Callable[[int, int], str] | None = None,
    names: Sequence[str] | None = None,
) -> Step:
    """Give a kernel the values that its arguments are named after, or else those of ``names``."""
    if not is_ours(kernel.function):
        kernel.forget_if_stale()
    packer, words, arguments = _packer(kernel), list[Any](), []
    for name, own, pack in zip(
        names or kernel.arguments, kernel.arguments, packer.packs, strict=True
    ):
        if name != "t" and name not in values:
            raise TypeError(f"in the kernel {kernel.name}: {unknown('argument', name, values)}")
        value = _ROUND if name == "t" else values[name]
        try:
            words += pack(value)
        except (TypeError, ValueError, AttributeError):
            given = f"of shape {value.shape}" if hasattr(value, "shape") else repr(value)
            raise TypeError(
                f"the kernel {kernel.name} takes {own} as {kernel.arguments[own]}, "
                f"and it is {given}"
            ) from None
        arguments.append(value)
    # A user's kernel is compiled in every process, so one version must do.
    ones = tuple(not kernel.checked and getattr(x, "shape", ())[-1:] == (1,) for x in arguments)
    address = kernel.addresses.get(ones) or _link(kernel, ones)
    code = packer.layout.pack(address, len(words) + 2, *words)
    return Step(kernel, code, arguments, explain)


class _Round:
    def __repr__(self) -> str:
        return "the round, an int"


_ROUND = _Round()


class _Packer(NamedTuple):
    layout: struct.Struct
    packs: tuple[Callable[[Any], Sequence[Any]], ...]


@functools.lru_cache(maxsize=1024)
def _packer(kernel: Kernel) -> _Packer:
    """Work out once how a kernel's arguments become words: each episode binds its steps anew."""
    parts = [_words_of(kind) for kind in kernel.arguments.values()]
    layout = struct.Struct("=qq" + "".join(letters for letters, _ in parts))
    return _Packer(layout, tuple(pack for _, pack in parts))


def _words_of(kind: Any) -> tuple[str, Callable[[Any], Sequence[Any]]]:
    if isinstance(kind, types.Array):
        form, is_strided = (kind.ndim, np.dtype(kind.dtype.name)), kind.layout == "A"

        def array(value: Any) -> Sequence[int]:
            if (value.ndim, value.dtype) != form or not (is_strided or value.flags.c_contiguous):
                raise TypeError
            return (
                _address(value if is_strided else writable(value)),
                *value.shape,
                *(value.strides if is_strided else ()),
            )

        return "q" * (1 + kind.ndim * (1 + is_strided)), array
    if isinstance(kind, types.BaseTuple):
        fields = [_words_of(field)[1] for field in kind]
        return "qq" * len(fields), lambda prefixes: [
            word
            for field, prefix in zip(fields, prefixes, strict=True)
            for word in (field(prefix.array)[0], _address(prefix.length))
        ]
    if isinstance(kind, types.Integer):
        return "qq", lambda value: (1, 0) if value is _ROUND else (0, _whole(value))
    return ("d", lambda x: [float(x)]) if kind == types.float64 else ("q", lambda x: [bool(x)])


def _whole(value: Any) -> int:
    if int(value) != value:
        raise ValueError
    return int(value)


def writable(array: np.ndarray) -> np.ndarray:
    """Refuse an array that is mapped read-only from a file: writing to it would end the process."""
    if isinstance(array, np.memmap) and not array.flags.writeable:
        raise RuntimeError(
            "this environment or agent was loaded with read-only arrays, and cannot play. Give "
            "joblib's Parallel or load mmap_mode=None"
        )
    return array


def _address(array: Any) -> int:
    try:  # A third of the time of the general way, for all but strided, empty or read-only arrays.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):
        return array.ctypes.data


def _link(kernel: Kernel, ones: tuple[bool, ...]) -> int:
    """Compile the kernel's entry point, and return its address in this process.

    ``ones`` marks the arrays whose last axis has length 1. With that known, the loops over a
    single run vanish, and SIMD goes to the loops over arms.
    """
    body, kinds = kernel.body(), types.BaseTuple.from_types(list(kernel.arguments.values()))

    @intrinsic
    def unpack(typing_context: Any, address: Any, t: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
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
def _run_at_fault(typing_context: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        if isinstance(result, types.Integer):
            return context.cast(builder, given[0], result, types.int64)
        return context.get_constant(types.int64, -1)

    return types.int64(result), generate


def _words(builder: Any, address: Any) -> Iterator[Any]:
    first, place = builder.inttoptr(address, address.type.as_pointer()), 0
    while True:
        yield builder.load(cgutils.gep(builder, first, place))
        place += 1


def _argument(
    context: Any, builder: Any, kind: Any, words: Iterator[Any], t: Any, is_one: bool
) -> Any:
    """Unpack one argument. An int is two words, a and b, and stands for ``a * t + b``."""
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
    context: Any,
    builder: Any,
    kind: Any,
    words: Iterator[Any],
    is_prefix: bool = False,
    is_one: bool = False,
) -> Any:
    array, size = context.make_array(kind)(context, builder), context.get_constant(numba.intp, 8)
    data = builder.inttoptr(next(words), array.data.type)
    shape, strides = [next(words) for _ in range(kind.ndim)], [size]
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
_linked: list[Any] = []
