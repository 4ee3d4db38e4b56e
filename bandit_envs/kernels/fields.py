"""Reads the fields of a NumPy array that a kernel was given as an ``object``."""

import numpy as np
from numpy.typing import DTypeLike

import bandit_envs.kernels.objects as py
from bandit_envs.kernels.compiling import inline


@inline
def field(thing: object, name: int) -> int:
    word = py.pointer(py.address(thing), np.int64)[name]
    return word & 0xFFFFFFFF if name in (py.NDIM, py.FLAGS) else word


@inline
def extent(array: object, axis: int) -> int:
    return py.pointer(field(array, py.SHAPE), np.int64)[axis]


@inline
def size(array: object) -> int:
    count = 1
    for axis in range(field(array, py.NDIM)):
        count *= extent(array, axis)
    return count


@inline
def data(array: object, dtype: DTypeLike) -> np.ndarray:
    return py.pointer(field(array, py.DATA), dtype)
