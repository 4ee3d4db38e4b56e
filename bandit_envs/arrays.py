"""Array types. In a kernel's signature they also tell Numba what to compile."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Vector = Annotated[NDArray[np.float64], ("float64", 1, "C")]
Matrix = Annotated[NDArray[np.float64], ("float64", 2, "C")]
Stack = Annotated[NDArray[np.float64], ("float64", 3, "C")]
Indices = Annotated[NDArray[np.int64], ("int64", 1, "C")]
IndexMatrix = Annotated[NDArray[np.int64], ("int64", 2, "C")]
IndexStack = Annotated[NDArray[np.int64], ("int64", 3, "C")]
Flags = Annotated[NDArray[np.bool_], ("bool", 1, "C")]
Keys = Annotated[NDArray[np.uint64], ("uint64", 1, "C")]
# A user's data, read in place whatever its strides.
Grid = Annotated[NDArray[np.float64], ("float64", 2, "A")]

Index = int | np.integer
"""An arm or a run in a kernel. An unsigned one spares Numba its test for a negative index."""
Word = np.uint64
"""64 bits in a kernel: a stream's key, or a draw."""

_CACHE_LINE = 64
_FEW_RUNS = 8


def aligned(*shape: int, fill: float = 0, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return an array of 8-byte numbers, with runs last, that starts on a cache line.

    NumPy's own need not, and a SIMD load that straddles two lines costs twice.
    """
    if shape[-1] < _FEW_RUNS:
        return np.full(shape, fill, dtype) if fill else np.zeros(shape, dtype)
    size = math.prod(shape)
    padded = np.full(size + _CACHE_LINE // 8, fill, dtype)
    bytes_to_next_line = -padded.ctypes.data % _CACHE_LINE
    first = bytes_to_next_line // 8
    return padded[first : first + size].reshape(shape)


def sum_rows(columns: Matrix) -> Vector:
    """Sum each column in one order whatever their number, which ``sum`` does not."""
    return columns.cumsum(axis=0)[-1]
