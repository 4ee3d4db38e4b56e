"""Branch-free elementary functions for kernels, good to a few units in the last place.

A call to libm keeps a loop over runs from using SIMD; these polynomials do not.
"""

import math
from collections.abc import Sequence

import numba
import numpy as np
from llvmlite.ir import FunctionType, IRBuilder, Value
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from bandit_envs.arrays import Vector
from bandit_envs.kernels import inline
from bandit_envs.kernels.objects import Intrinsic

_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.
_ROUNDER_BITS = np.float64(_ROUNDER).view(np.int64)
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
# Taylor coefficients, highest power first.
_EXP = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH = tuple(2 / n for n in range(21, 0, -2))


@intrinsic
def multiply_add(typing_context: TypingContext, a: Type, b: Type, c: Type) -> Intrinsic:
    """``a * b + c``, in one instruction where the processor has it."""

    def generate(
        context: BaseContext, builder: IRBuilder, signature: Signature, values: Sequence[Value]
    ) -> Value:
        double = values[0].type
        function_type = FunctionType(double, [double] * 3)
        function = builder.module.declare_intrinsic("llvm.fmuladd", [double], function_type)
        return builder.call(function, values)

    return numba.float64(numba.float64, numba.float64, numba.float64), generate


@inline
def as_float(whole: np.integer) -> float:
    """Convert an integer of under 51 bits, by its layout: AVX2 cannot convert an int64."""
    return np.int64(np.int64(whole) + _ROUNDER_BITS).view(np.float64) - _ROUNDER


@inline
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule, with the highest power first."""
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = multiply_add(value, x, coefficient)
    return value


@inline
def exp(x: float) -> float:
    """``e**x`` for x up to 709. Below -650 it is 0, so that no slow subnormal arises."""
    rounded = multiply_add(x, 1 / math.log(2), _ROUNDER)
    twos = rounded - _ROUNDER
    rest = multiply_add(twos, -_LN2_LOW, multiply_add(twos, -_LN2_HIGH, x))
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    value = polynomial(_EXP, rest) * scale
    return value if x > -650.0 else 0.0


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive, normal number.

    Its three stages are public, since a loop for each runs faster than one loop for all.
    """
    return log_sum(x, log_series(log_ratio(x)))


@inline
def log_each(x: Vector, logs: Vector) -> None:
    for i in range(len(x)):
        logs[i] = log_ratio(x[i])
    for i in range(len(x)):
        logs[i] = log_series(logs[i])
    for i in range(len(x)):
        logs[i] = log_sum(x[i], logs[i])


@inline
def log_ratio(x: float) -> float:
    mantissa = np.int64(np.float64(x).view(np.int64) - (_twos(x) << 52)).view(np.float64)
    return (mantissa - 1) / (mantissa + 1)


@inline
def log_series(ratio: float) -> float:
    return ratio * polynomial(_ATANH, ratio * ratio)


@inline
def log_sum(x: float, series: float) -> float:
    return multiply_add(as_float(_twos(x)), math.log(2), series)


@inline
def _twos(x: float) -> np.int64:
    """The power of two that brings x nearest to 1."""
    # Raised, shifted and lowered, since AVX2 cannot shift a negative int64.
    raised = np.uint64(np.float64(x).view(np.int64) - _SQRT_HALF_BITS + (1024 << 52))
    return np.int64(raised >> np.uint64(52)) - 1024
