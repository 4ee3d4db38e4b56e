"""What an experiment gives: figures with their standard errors, and the range each must be in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.comparison.statistics.estimates import mean_and_stderr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ALLOWED_ERRORS = 4
"""How many standard errors an estimate may lie from an exact value."""
_LOOSE = 2


class Estimate(NamedTuple):
    """A figure and its standard error, which is 0 where nothing is sampled."""

    value: float
    stderr: float = 0.0

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.stderr * factor)


def mean(values: ArrayLike) -> Estimate:
    return Estimate(*mean_and_stderr(np.asarray(values, dtype=np.float64)))


def bootstrap(statistic: Callable[..., Any], values: ArrayLike, **options: Any) -> Estimate:
    """Return a NumPy statistic of the values, with its spread over resamples."""
    values = np.asarray(values)
    resamples = np.random.default_rng(0).choice(values, (200, len(values)))
    return Estimate(statistic(values, **options), statistic(resamples, axis=1, **options).std())


def slope(xs: ArrayLike, estimates: list[Estimate]) -> Estimate:
    """Return the least-squares slope of independent estimates against ln x."""
    values, stderrs = np.transpose(estimates)
    centred = np.log(xs) - np.log(xs).mean()
    weights = centred / (centred @ centred)
    return Estimate(weights @ values, math.hypot(*weights * stderrs))


def exponent(xs: ArrayLike, estimates: list[Estimate]) -> Estimate:
    """Return the power of x that independent estimates grow like; NaN unless all are positive."""
    if not all(x.value > 0 for x in estimates):
        return Estimate(math.nan, math.nan)
    return slope(xs, [Estimate(math.log(x.value), x.stderr / x.value) for x in estimates])


@dataclass(frozen=True)
class Check:
    """It holds if the measured value is in ``[low, high]``, which NaN never is."""

    what: str
    measured: Estimate
    low: float = -math.inf
    high: float = math.inf
    note: str = ""

    @property
    def holds(self) -> bool:
        return bool(self.low <= self.measured.value <= self.high)

    def as_dict(self) -> dict[str, Any]:
        names = "measured", "stderr", "low", "high"
        numbers = zip(names, (*self.measured, self.low, self.high), strict=True)
        finite = {name: float(x) if math.isfinite(x) else None for name, x in numbers}
        return {"what": self.what, **finite, "holds": self.holds, "note": self.note}


def equals(what: str, measured: Estimate, exact: float) -> Check:
    margin = ALLOWED_ERRORS * measured.stderr
    return Check(what, measured, exact - margin, exact + margin)


def at_most(what: str, measured: Estimate, bound: float, trivial: float = math.inf) -> Check:
    """Check an upper bound, and say if it is loose, or no better than the ``trivial`` one."""
    note = ""
    if bound >= trivial:
        note = f"vacuous: the trivial bound is {trivial:,.0f}"
    elif measured.value <= 0 < bound:
        note = "loose: the figure is not above 0"
    elif bound > _LOOSE * measured.value > 0:
        note = f"loose: {bound / measured.value:,.1f} times the figure"
    return Check(what, measured, high=bound, note=note)


def at_least(what: str, measured: Estimate, bound: float) -> Check:
    is_loose = measured.value > _LOOSE * bound > 0
    note = f"loose: the figure is {measured.value / bound:,.1f} times it" if is_loose else ""
    return Check(what, measured, low=bound, note=note)


@dataclass(frozen=True)
class Finding:
    """An experiment's checks, the headline first, and how to draw it on a figure."""

    checks: list[Check]
    draw: Callable[["Figure"], None]

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)
