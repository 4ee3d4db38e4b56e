"""The look that the claims' figures share."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_agents.theory.claims.findings import Check, Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart in colour blindness.
RED, BLUE, GREEN, ORANGE, PURPLE, GREY = (
    "#D55E00", "#0072B2", "#009E73", "#E69F00", "#CC79A7", "#777777"
)  # fmt: skip
COLOURS = (RED, BLUE, GREEN, ORANGE, PURPLE, GREY)
_NORMAL_95 = 1.96


def panels(figure: "Figure", count: int = 1, **options: Any) -> list["Axes"]:
    all_axes = list(figure.subplots(1, count, squeeze=False, **options).flat)
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
    return all_axes


def series(axes: "Axes", xs: Iterable[Any], estimates: Sequence[Estimate], **style: Any) -> None:
    """Draw estimates with their 95% intervals."""
    values, stderrs = np.transpose(estimates)
    style = {"marker": "o", "ms": 4, **style}
    axes.errorbar(list(xs), values, _NORMAL_95 * stderrs, **style)


def shares_of_bounds(axes: "Axes", checks: Sequence[Check]) -> None:
    """Draw each check's figure as a share of its upper bound."""
    values, stderrs = np.transpose([check.measured.times(1 / check.high) for check in checks])
    axes.barh([check.what for check in checks], values, xerr=_NORMAL_95 * stderrs, color=BLUE)
    axes.axvline(1, color=RED, linestyle="--")
    axes.set(xlabel="measured, as a share of the bound")
    axes.invert_yaxis()
