"""Reads the fields of a NumPy array that a kernel was given as an ``object``."""

from typing import Any

import numpy as np

import bandit_envs.kernels.objects as py
from bandit_envs.kernels.compiling import inline


@inline
def field(thing: Any, name: int) -> int:
    word = py.pointer(py.address(thing), np.int64)[name]
    return word & 0xFFFFFFFF if name in (py.NDIM, py.FLAGS) else word


@inline
def extent(array: Any, axis: int) -> int:
    return py.pointer(field(array, py.SHAPE), np.int64)[axis]


@inline
def size(array: Any) -> int:
    count = 1
    for axis in range(field(array, py.NDIM)):
        count *= extent(array, axis)
    return count


@inline
def data(array: Any, dtype: Any) -> Any:
    return py.pointer(field(array, py.DATA), dtype)
