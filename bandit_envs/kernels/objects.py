"""Python objects in kernels, for single rounds, which Python's own work would outweigh.

A kernel with an argument annotated ``object`` holds the GIL, and may call these. It returns a new
reference, or null with an exception set, as CPython's own functions do.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, intrinsic, models, register_model, unbox


class _ObjectType(types.Type):
    def __init__(self) -> None:
        super().__init__("python_object")


OBJECT, _INT = _ObjectType(), types.int64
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
def item(typing_context: Any, parts: Any, place: Any) -> Any:
    """Borrow a tuple's item, with no check."""
    return OBJECT(OBJECT, _INT), lambda _, builder, __, given: builder.load(_slot(builder, *given))


@intrinsic
def set_item(typing_context: Any, parts: Any, place: Any, value: Any) -> Any:
    """Hand a reference over to a new tuple."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        builder.store(given[2], _slot(builder, *given[:2]))
        return context.get_dummy_value()

    return types.void(OBJECT, _INT, OBJECT), generate


def _slot(builder: Any, parts: Any, place: Any) -> Any:
    first = cgutils.pointer_add(builder, parts, tuple.__basicsize__, parts.type.as_pointer())
    return builder.gep(first, [place])


@intrinsic
def address(typing_context: Any, thing: Any) -> Any:
    """``id(thing)``, or 0 for null."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.ptrtoint(given[0], context.get_value_type(_INT))

    return _INT(OBJECT), generate


@intrinsic
def pointer(typing_context: Any, where: Any, dtype: Any) -> Any:
    """The numbers of this type at an address, to be indexed with no check."""
    kind = types.CPointer(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.inttoptr(given[0], context.get_value_type(kind))

    return kind(_INT, dtype), generate
