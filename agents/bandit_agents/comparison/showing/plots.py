"""What all figures share, and the figure of regret over time."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from bandit_agents.comparison.showing.text import game_name, marked, quantity, shortened
from bandit_agents.comparison.statistics.estimates import GAME, Rows, split
from bandit_agents.comparison.statistics.tally import curve_columns
from bandit_envs.checks import whole

Styles = dict[str, dict[str, Any]]
Entries = list[tuple[Any, ...]]
"""A legend's entries: each a line and its label."""

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties under which ``$x_$`` is drawn as typed."""

BAND = ["regret", "low", "high"]

_DASHES = ("solid", "dashed", "dashdot", "dotted")
_BOUND: dict[str, Any] = {"marker": "<", "linestyle": "none", "clip_on": False, "zorder": 3}
# A bound further above the curves than this share of their height is given in the legend alone.
_BOUND_REACH = 0.5
_OUTLYING = 5
_MOST_PANELS = 100
Panels = Axes | Sequence[Axes] | np.ndarray
"""Matplotlib axes to draw in: one, or one for each panel."""

WIDTH = 5.6
PLOT_HEIGHT = 3.6
_LEGEND_ROW = 0.19


class Picture(Figure):
    """A figure that a notebook shows, whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def agent_styles(agents: Iterable[str]) -> Styles:
    """Give each agent one colour and one kind of line, for all figures."""
    colours = colormaps["tab10"]
    return {
        agent: {"color": colours(place % 10), "linestyle": _DASHES[place // 10 % len(_DASHES)]}
        for place, agent in enumerate(dict.fromkeys(agents))
    }


def panels(
    count: int, ax: Panels | None = None, height: float = PLOT_HEIGHT
) -> tuple[Figure, list[Axes]]:
    """Return a new figure and its axes, or else the user's ``ax``: one axes, or one a panel."""
    if ax is not None:
        given = list(np.array(ax, dtype=object).flat)
        if len(given) != count or not all(isinstance(x, Axes) for x in given):
            raise ValueError(
                f"this figure has {count} panel(s): give as many Matplotlib axes as ax"
            )
        return given[0].figure.figure, given
    whole("the number of games in one figure", count, 1, _MOST_PANELS)
    columns = 1 if count == 1 else max(2, math.isqrt(count))
    rows = math.ceil(count / columns)
    figure = Picture(figsize=(WIDTH * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def outlying(finals: "pd.Series[float]") -> "pd.Series[bool]":
    """Mark the few agents whose regret would flatten all the others' in a figure."""
    typical = finals.abs().median()
    return (finals > _OUTLYING * typical) & (len(finals) >= 5 and typical > 0)


def dress(axes: Axes, title: str, xlabel: str, ylabel: str = "", width: int = 55) -> None:
    """Give a panel its title, its labels and a grid. ``width`` counts the title's characters."""
    title = textwrap.fill(shortened([title], 105)[title], width)
    axes.set_title(title, loc="left", fontsize="medium", **LITERAL)
    axes.set_xlabel(xlabel, **LITERAL)
    axes.set_ylabel(textwrap.fill(ylabel, 38))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def literal_legend(axes: Axes, entries: Entries, **place: Any) -> None:
    """Make a legend whose labels are drawn as typed."""
    legend = axes.legend([x for x, _ in entries], ["x"] * len(entries), fontsize="small", **place)
    # Set afterwards, since Matplotlib drops a label that starts with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)


def add_legend(axes: Axes, entries: Entries) -> None:
    """Put a legend under a panel, in a figure made taller for it. In a user's, it goes within."""
    columns = 2 if np.median([len(label) for _, label in entries]) <= 32 else 1
    place = {}
    entries = [(x, textwrap.fill(y, 66 // columns, break_on_hyphens=False)) for x, y in entries]
    figure, grid = axes.get_figure(), axes.get_gridspec()
    if isinstance(figure, Picture) and grid:
        lines = math.ceil(sum(label.count("\n") + 1 for _, label in entries) / columns)
        needed = grid.nrows * (PLOT_HEIGHT + _LEGEND_ROW * lines)
        figure.set_figheight(max(figure.get_figheight(), needed))
        corner = offset_copy(axes.transAxes, figure, x=-0.4, y=-0.05 * rcParams["font.size"])
        place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": corner}
        place |= {"ncols": columns, "frameon": False, "borderaxespad": 0}
    literal_legend(axes, entries, **place)


def legend_names(table: pd.DataFrame) -> dict[str, str]:
    """Name each agent as `marked` does, with long labels shortened."""
    firsts = table.drop_duplicates("agent").to_dict("records")
    short = shortened([row["agent"] for row in firsts])
    return {row["agent"]: marked(row | {"agent": short[row["agent"]]}) for row in firsts}


def draw_curves(axes: Axes, curves: list[tuple[str, Any, Rows, dict[str, Any]]]) -> Entries:
    """Draw each ``(label, x, columns of BAND, style)``. The label of a line with gaps says why."""
    # One artist draws all bands, since Matplotlib's time goes by the artist.
    entries: Entries = []
    outlines = []
    colours = []
    for label, places, own, style in curves:
        points = np.array(np.broadcast_arrays(places, *(own[name] for name in BAND)), dtype=float)
        x, mean, low, high = points[:, np.argsort(places)]
        note = ", not known" if np.isnan(mean).all() else ""
        if axes.get_yscale() == "log" and (hidden := mean <= 0).any():
            note = ", not shown: never above 0" if hidden.all() else ", left out where not above 0"
            # A band that reaches below 0 runs off the foot of the panel.
            mean, low = (np.where(hidden, np.nan, values) for values in (mean, low))
        entries.append((*axes.plot(x, mean, **style), label + note))
        lower = np.column_stack([x, low])
        upper = np.column_stack([x, high])
        for part in np.ma.clump_unmasked(np.ma.masked_invalid(low + high)):
            outlines.append(np.vstack([lower[part], upper[part][::-1]]))
            colours.append(style["color"])
    axes.add_collection(PolyCollection(outlines, facecolors=colours, alpha=0.18, linewidths=0))
    axes.autoscale_view()
    return entries


def set_scales(axes: Axes, log_x: bool, log_y: bool) -> None:
    if log_x:
        axes.set_xscale("log")
    if log_y:
        axes.set_ylim(1, 10, auto=True)  # With nothing positive to draw, it would find none.
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,.10g}")
        axes.yaxis.set_minor_formatter(LogFormatter())


def count_rounds(axes: Axes, last: int, ticks: int = 5) -> None:
    """Make the x axis one of rounds."""
    if axes.get_xscale() == "log":
        axes.set_xlim(right=last)
        return
    axes.set_xlim(0, last)
    axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")


def plot_curves(
    curves: pd.DataFrame,
    styles: Styles | None = None,
    y: str = "regret",
    log_x: bool | None = None,
    log_y: bool = False,
    ax: Panels | None = None,
) -> Figure:
    """Draw a mean over time with its 95% band, in a panel for each game.

    A proved bound holds at the horizon, and is marked there. Among many agents, a curve that ends
    far above the rest leaves the panel, and the legend says where it ends. Time is logarithmic by
    default if the curves were read for that.
    """
    styles = styles or agent_styles(curves["agent"])
    games = curves.groupby(GAME, sort=False)
    figure, all_axes = panels(len(games), ax)
    mean, _, low, high = curve_columns(y)
    for axes, ((env, horizon), game) in zip(all_axes, games, strict=True):
        is_geometric = game["round"].min() == 1 and game["round"].diff().max() > 2
        set_scales(axes, is_geometric if log_x is None else log_x, log_y)
        bound = game["bound"] if y == "regret" else np.nan
        drawn = game.assign(regret=game[mean], low=game[low], high=game[high], bound=bound)
        _draw_over_time(axes, drawn, styles)
        ylabel = f"mean {quantity(y, game)}, with its 95% band"
        dress(axes, game_name(env, horizon), "round", ylabel)
        count_rounds(axes, horizon)
    return figure


def _draw_over_time(axes: Axes, game: pd.DataFrame, styles: Styles) -> None:
    agents = split(game, "agent")
    names = legend_names(game)
    finals = game.groupby("agent", sort=False)["regret"].last()
    is_cut = outlying(finals) & (axes.get_yscale() == "linear")
    shown = game.loc[~game["agent"].map(is_cut), BAND]
    bottom = min(0, shown.min(axis=None))
    top = max(0, shown.max(axis=None))
    reach = top + _BOUND_REACH * (top - bottom)
    # Every curve starts from 0 at round 0, which a logarithmic axis cannot show.
    start = [] if "log" in (axes.get_xscale(), axes.get_yscale()) else [0]
    curves = []
    for agent in finals.sort_values(ascending=False, kind="stable").index:
        own = {name: np.append(start, agents[agent][name]) for name in ["round", "bound", *BAND]}
        label, style = names[agent], styles[agent]
        label += f", ends at {_rounded(own['regret'][-1])}" if is_cut[agent] else ""
        label += f", bound {_rounded(bound)}" if np.isfinite(bound := own["bound"][-1]) else ""
        curves.append((label, own["round"], own, style | {"label": agent}))
        if bound <= reach:
            axes.plot(own["round"][-1], bound, color=style["color"], **_BOUND)
            top = max(top, bound)
    entries = draw_curves(axes, curves)
    if is_cut.any():
        axes.set_ylim(bottom - 0.03 * (top - bottom), top + 0.08 * (top - bottom))
    if (game["bound"] <= reach).any():
        entries.append((Line2D([], [], color="0.4", **_BOUND), "proved bound at the horizon"))
    add_legend(axes, entries)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
