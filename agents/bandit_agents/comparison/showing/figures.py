"""Figures of final regret: its spread over runs, and its mean against the horizon or a setting."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from bandit_agents.comparison.showing.plots import (
    LITERAL,
    Panels,
    Styles,
    add_legend,
    agent_styles,
    draw_curves,
    dress,
    legend_names,
    outlying,
    panels,
    set_scales,
)
from bandit_agents.comparison.showing.text import game_name, printable, quantity, shortened
from bandit_agents.comparison.statistics.estimates import GAME, split

_QUANTILES = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)
_BOX = 0.275
_DOTS: dict[str, Any] = {"marker": "o", "markersize": 4}


def plot_spread(
    runs: pd.DataFrame, styles: Styles | None = None, y: str = "regret", ax: Panels | None = None
) -> Figure:
    """Draw each game's final regrets: quartiles, the 5th and 95th percentiles, and the extremes."""
    styles = styles or agent_styles(runs["agent"].unique())
    games = runs.groupby(GAME, sort=False)
    names = {agent: textwrap.fill(name, 26) for agent, name in legend_names(runs).items()}
    lines = max(name.count("\n") for name in names.values())
    height = max(2.0, 1.0 + (0.3 + 0.08 * lines) * games["agent"].nunique().max())
    figure, all_axes = panels(len(games), ax, height)
    for axes, (game, own) in zip(all_axes, games, strict=True):
        finals = {agent: x[y] for agent, x in split(own[["agent", y]], "agent").items()}
        finals = dict(sorted(finals.items(), key=lambda pair: pair[1].mean()))
        scale = _draw_spread(axes, finals, styles)
        axes.set_yticks(range(len(finals)), [names[x] for x in finals], fontsize="small", **LITERAL)
        dress(axes, game_name(*game), f"final {quantity(y, own)}{scale}", width=38)
    return figure


def _draw_spread(axes: Axes, finals: dict[str, np.ndarray], styles: Styles) -> str:
    """Return a note on the scale, if it is not linear."""
    axes.use_sticky_edges = False
    # One artist draws a part for all agents, since Matplotlib's time goes by the artist.
    places = np.arange(len(finals))
    colours = [styles[agent]["color"] for agent in finals]
    least, low, q1, median, q3, high, most = np.transpose(
        [np.quantile(regret, _QUANTILES) for regret in finals.values()]
    )
    boxes = np.transpose([[q1, q3, q3, q1], places + np.c_[[-_BOX, -_BOX, _BOX, _BOX]]])
    axes.add_collection(PolyCollection(list(boxes), facecolors=colours, alpha=0.45))
    axes.hlines(places, low, high, colours, linewidth=1.2)
    axes.scatter([least, most], [places, places], 4, colours * 2)
    apart = np.c_[[-_BOX, _BOX, np.nan]].T
    axes.plot(median.repeat(3), (places[:, None] + apart).ravel(), color="0.1", linewidth=1.4)
    axes.set_ylim(len(finals) - 0.4, -0.6)
    means = pd.Series([regret.mean() for regret in finals.values()])
    if outlying(means).any():
        linear = 10 ** np.ceil(np.log10(means.abs().median()))
        if means.max() > 2 * linear:
            axes.set_xscale("symlog", linthresh=linear, linscale=1.5)
            axes.xaxis.set_major_formatter("{x:,.10g}")
            return f", logarithmic beyond {linear:,g}"
    return ""


def plot_growth(
    summary: pd.DataFrame,
    growth: pd.DataFrame,
    styles: Styles | None = None,
    y: str = "regret",
    log_x: bool = True,
    log_y: bool = True,
    ax: Panels | None = None,
) -> Figure:
    """Draw each game's mean regret against its horizons, on logarithmic axes."""
    styles = styles or agent_styles(summary["agent"])
    envs = summary.groupby("env", sort=False)
    fits = growth.set_index(["env", "agent"])
    names = legend_names(summary)
    exponents = fits["exponent"]
    notes = fits["note"]
    figure, all_axes = panels(len(envs), ax)
    for axes, (env, game) in zip(all_axes, envs, strict=True):
        set_scales(axes, log_x, log_y)
        curves = []
        for agent, own in split(game, "agent").items():
            exponent = exponents.get((env, agent), np.nan)
            slope = "" if np.isnan(exponent) else f", slope {exponent:.2f}"
            if slope and notes[env, agent]:
                slope += " (the game changes)"
            curves.append((names[agent] + slope, own["horizon"], own, _DOTS | styles[agent]))
        add_legend(axes, draw_curves(axes, curves))
        _mark_values(axes, game["horizon"], "{:,}")
        dress(axes, printable(env), "horizon", f"mean final {quantity(y, game)}")
    return figure


def plot_sweep(
    summary: pd.DataFrame,
    x: str,
    y: str = "regret",
    log_x: bool | None = None,
    log_y: bool = False,
    ax: Panels | None = None,
) -> Figure:
    """Draw mean regret against a swept setting. An agent that lacks it is a level line."""
    # It loads Numba, which the processes that draw a report do without.
    from bandit_agents.comparison.playing.sweeps import without_setting

    if not (is_swept := summary[x].notna()).any():
        raise ValueError(f"{x} has no value but None, so nothing can be drawn against it")
    summary = summary.assign(
        env=summary["env"].map(lambda label: without_setting(label, x)),
        agent=summary["agent"].mask(
            is_swept, summary["agent"].map(lambda a: without_setting(a, x))
        ),
    )
    games = [pair for pair in summary.groupby(GAME, sort=False) if pair[1][x].notna().any()]
    styles = agent_styles(summary["agent"])
    names = legend_names(summary)
    figure, all_axes = panels(len(games), ax)
    for axes, (game, rows) in zip(all_axes, games, strict=True):
        values = rows[x].dropna().drop_duplicates()
        places = rows[x]
        if is_number := values.dtype.kind in "if":
            set_scales(axes, _is_geometric(values) if log_x is None else log_x, log_y)
            if axes.get_xscale() == "log" and values.min() <= 0:
                # Linear near 0, which a logarithmic axis has no place for.
                axes.set_xscale("symlog", linthresh=min(values[values != 0].abs(), default=1))
        else:
            set_scales(axes, False, log_y)
            places = places.map({value: place for place, value in enumerate(values)}).astype(float)
            short = shortened(texts := [printable(str(value)) for value in values], 20)
            axes.set_xticks(range(len(texts)), [short[text] for text in texts], **LITERAL)
        swept = split(rows.assign(place=places).dropna(subset="place"), "agent")
        curves = [(names[a], own["place"], own, _DOTS | styles[a]) for a, own in swept.items()]
        for row in rows[places.isna()].to_dict("records"):
            style = styles[row["agent"]] | {"linestyle": "dashed"}
            curves.append((names[row["agent"]], [places.min(), places.max()], row, style))
        add_legend(axes, draw_curves(axes, curves))
        if is_number:
            _mark_values(axes, values, "{:,.3g}" if values.abs().max() < 1000 else "{:,.0f}")
        ylabel = f"mean final {quantity(y, rows)}, with its 95% band"
        dress(axes, game_name(*game), printable(x), ylabel)
    return figure


def _is_geometric(values: "pd.Series[float]") -> bool:
    """Tell whether the values are more evenly spaced on a logarithmic axis."""
    ordered = np.sort(values[values != 0])
    if len(ordered) < 3 or not 0 < 8 * ordered[0] < ordered[-1] < np.inf:
        return False
    linear, logarithmic = (np.diff(x).max() / np.ptp(x) for x in (ordered, np.log(ordered)))
    return bool(logarithmic < linear)


def _mark_values(axes: Axes, values: "pd.Series[Any]", form: str) -> None:
    """A few values on a logarithmic axis are its ticks."""
    if len(ticks := values.unique()) <= 6 and axes.get_xscale() != "linear":
        axes.set_xticks(ticks, [form.format(tick) for tick in ticks])
        axes.set_xticks([], minor=True)
