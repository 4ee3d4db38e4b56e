"""Tail bounds for martingales.

X_t is adapted, S is the sum of ``X_t - E[X_t | past]``, and V_T the sum of ``Var(X_t | past)``.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.checks import numeric, one_of, positive, real


def _squared_widths(widths: ArrayLike) -> float:
    widths = numeric("widths", widths)
    if widths.ndim != 1 or not (np.isfinite(widths).all() and (widths >= 0).all() and widths.any()):
        raise ValueError("widths must be a width a round: finite, not negative, and not all 0")
    return float(widths @ widths)


def azuma_tail(deviation: float, widths: ArrayLike) -> float:
    """Hoeffding-Azuma: ``P(S >= deviation) <= exp(-2 deviation^2 / sum(widths^2))``.

    Args:
        widths: For each round, the length of a range in which X_t lies, given the past.

    Example:
        >>> round(azuma_tail(10, np.ones(100)), 3)  # 60 heads or more, in 100 fair flips.
        0.135
    """
    return math.exp(-2 * real("deviation", deviation, 0) ** 2 / _squared_widths(widths))


def azuma_deviation(delta: float, widths: ArrayLike) -> float:
    """Return the deviation at which `azuma_tail` is ``delta``.

    Example:
        >>> round(azuma_deviation(0.05, np.ones(100)), 1)
        12.2
    """
    return math.sqrt(-math.log(positive("delta", delta, 1)) * _squared_widths(widths) / 2)


def bernstein_tail(deviation: float, variance: float, step: float, form: str = "simple") -> float:
    """Bernstein: a bound on ``P(S >= deviation and V_T <= variance)``.

    Args:
        variance: V, a constant.
        step: b, such that ``X_t - E[X_t | past] <= b``.
        form: ``"simple"`` is ``exp(-deviation^2 / (2 V + 2 b deviation / 3))``. ``"sharp"`` is
            ``exp(-V h(b deviation / V) / b^2)`` with ``h(u) = (1 + u) ln(1 + u) - u``, which is
            never greater.

    Example:
        >>> round(bernstein_tail(10, variance=9, step=1), 3)
        0.017
    """
    variance = positive("variance", variance)
    step = positive("step", step)
    u = step * real("deviation", deviation, 0) / variance
    h = u * u / (2 + 2 * u / 3)
    # Below 1e-4 the forms agree to ten digits, which the sharp one would lose to cancellation.
    if one_of("form", form, ["simple", "sharp"]) == "sharp" and u > 1e-4:
        h = max(h, (1 + u) * math.log1p(u) - u)
    return math.exp(-variance / step**2 * h)


def bernstein_deviation(delta: float, variance: float, step: float) -> float:
    """Return ``sqrt(2 V c) + 2 b c / 3`` with ``c = ln(1 / delta)``.

    There `bernstein_tail`, in either form, is at most ``delta``.

    Example:
        >>> round(bernstein_deviation(0.05, variance=9, step=1), 1)
        9.3
    """
    c = -math.log(positive("delta", delta, 1))
    return math.sqrt(2 * positive("variance", variance) * c) + 2 * positive("step", step) * c / 3
