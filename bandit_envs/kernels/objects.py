"""Python objects in kernels, for single rounds, which Python's own work would outweigh.

A kernel with an argument annotated ``object`` holds the GIL, and may call these. It returns a new
reference, or null with an exception set, as CPython's own functions do.
"""

import sys
from collections.abc import Callable, Sequence

from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox

Intrinsic = tuple[Signature, Callable[..., Value]]
"""What a Numba intrinsic returns: its signature, and the function that generates its code."""

HAS_KNOWN_LAYOUT = sys.maxsize > 2**32 and sys.byteorder == "little"
"""Whether objects are made of 64-bit little-endian words. If not, nothing here may be called."""


class _ObjectType(types.Type):
    def __init__(self) -> None:
        super().__init__("python_object")


OBJECT = _ObjectType()
_INT = types.int64
register_model(_ObjectType)(models.OpaqueModel)
unbox(_ObjectType)(lambda _, given, c: NativeValue(c.builder.bitcast(given, cgutils.voidptr_t)))
box(_ObjectType)(lambda _, result, c: c.builder.bitcast(result, c.pyapi.pyobj))

new_bool = types.ExternalFunction("PyBool_FromLong", OBJECT(_INT))
new_int = types.ExternalFunction("PyLong_FromLongLong", OBJECT(_INT))
new_float = types.ExternalFunction("PyFloat_FromDouble", OBJECT(types.float64))
new_dict = types.ExternalFunction("PyDict_New", OBJECT())
new_tuple = types.ExternalFunction("PyTuple_New", OBJECT(_INT))
next_of = types.ExternalFunction("PyIter_Next", OBJECT(OBJECT))
call = types.ExternalFunction("PyObject_CallOneArg", OBJECT(OBJECT, OBJECT))
length = types.ExternalFunction("PyTuple_Size", _INT(OBJECT))
set_entry = types.ExternalFunction("PyDict_SetItem", types.int32(OBJECT, OBJECT, OBJECT))
release = types.ExternalFunction("Py_DecRef", types.void(OBJECT))
clipped_int = types.ExternalFunction("PyNumber_AsSsize_t", _INT(OBJECT, _INT))
"""With 0 for its second argument, it gives the nearest int64 to an integer of any size."""

# An object's header ends with its type. NumPy's stable ABI fixes the fields of an array after it.
_HEADER_WORDS = object.__basicsize__ // 8
TYPE, DATA, NDIM, SHAPE, _, _, DTYPE, FLAGS = range(_HEADER_WORDS - 1, _HEADER_WORDS + 7)
CONTIGUOUS_AND_ALIGNED = 0x101


@intrinsic
def item(typing_context: TypingContext, parts: Type, place: Type) -> Intrinsic:
    """Borrow a tuple's item, with no check."""
    return OBJECT(OBJECT, _INT), lambda _, builder, __, given: builder.load(_slot(builder, *given))


@intrinsic
def set_item(typing_context: TypingContext, parts: Type, place: Type, value: Type) -> Intrinsic:
    """Hand a reference over to a new tuple."""

    def generate(
        context: BaseContext, builder: IRBuilder, signature: Signature, given: Sequence[Value]
    ) -> Value:
        builder.store(given[2], _slot(builder, *given[:2]))
        return context.get_dummy_value()

    return types.void(OBJECT, _INT, OBJECT), generate


def _slot(builder: IRBuilder, parts: Value, place: Value) -> Value:
    first = cgutils.pointer_add(builder, parts, tuple.__basicsize__, parts.type.as_pointer())
    return builder.gep(first, [place])


@intrinsic
def address(typing_context: TypingContext, thing: Type) -> Intrinsic:
    """``id(thing)``, or 0 for null."""

    def generate(
        context: BaseContext, builder: IRBuilder, signature: Signature, given: Sequence[Value]
    ) -> Value:
        return builder.ptrtoint(given[0], context.get_value_type(_INT))

    return _INT(OBJECT), generate


@intrinsic
def pointer(typing_context: TypingContext, where: Type, dtype: Type) -> Intrinsic:
    """The numbers of this type at an address, to be indexed with no check."""
    kind = types.CPointer(dtype.instance_type)

    def generate(
        context: BaseContext, builder: IRBuilder, signature: Signature, given: Sequence[Value]
    ) -> Value:
        return builder.inttoptr(given[0], context.get_value_type(kind))

    return kind(_INT, dtype), generate
