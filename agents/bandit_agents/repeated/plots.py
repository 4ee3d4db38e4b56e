"""The players' paths on the simplex."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bandit_agents.comparison.showing.plots import LITERAL, count_rounds
from bandit_agents.comparison.showing.text import marked, printable
from bandit_agents.repeated.paths import SeatPath

MAX_PANELS = 100
_CORNERS = np.array([[0, 0], [1, 0], [0.5, math.sqrt(3) / 2]])
_POLICY: dict[str, Any] = {"linewidth": 0.8, "alpha": 0.7}
_AVERAGE: dict[str, Any] = {"linewidth": 2.2}
_PANEL = 3.0
_SHOWN_ARMS = 6
_SETTLING = 0.02


def plot_paths(
    paths: Mapping[str, list[SeatPath]],
    summary: pd.DataFrame,
    game: str,
    arm_names: tuple[str, ...] | None,
) -> Figure:
    """Draw a panel for each seat of each pairing: a triangle for three arms, else a time line."""
    pairings = list(paths)
    seats = len(paths[pairings[0]])
    if len(pairings) * seats > MAX_PANELS:
        raise ValueError(
            f"{len(pairings)} pairings of {seats} seats are more than the {MAX_PANELS} panels "
            "that a figure holds: choose some of the pairings"
        )
    # The pairings of two seats make a square, with a row for each agent in seat 0.
    across = math.isqrt(len(pairings)) if seats == 2 else 1
    rows = math.ceil(len(pairings) / across)
    columns = across * seats
    figure = Figure(figsize=(_PANEL * columns, _PANEL * rows + 0.8), layout="constrained")
    agents = {(x["pairing"], x["seat"]): marked(x) for x in summary.to_dict("records")}
    panels = ((name, seat) for name in pairings for seat in range(seats))
    for place, (name, seat) in enumerate(panels):
        axes = figure.add_subplot(rows, columns, place + 1)
        path = paths[name][seat]
        arms = path.p.shape[1]
        names = arm_names or tuple(f"arm {arm}" for arm in range(arms))
        draw = _on_triangle if arms == 3 else _over_time
        draw(axes, path, names)
        lines = name, f"seat {seat}: {agents[name, seat]}"
        title = "\n".join(textwrap.fill(printable(x), 38, max_lines=2) for x in lines)
        axes.set_title(title, fontsize="small", pad=10, **LITERAL)
    heading = f"{game}, the first run"
    figure.suptitle(textwrap.fill(heading, 32 * columns), fontsize="medium", **LITERAL)
    colours_mean_arms = any(path.p.shape[1] > 3 for path in paths[pairings[0]])
    thin, thick = ("0.2", "0.2") if colours_mean_arms else ("C0", "C1")
    handles = [Line2D([], [], color=thin, **_POLICY), Line2D([], [], color=thick, **_AVERAGE)]
    labels = ["$p_t$", "average play so far"]
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _on_triangle(axes: Axes, path: SeatPath, names: tuple[str, ...]) -> None:
    axes.fill(*_CORNERS.T, facecolor="0.97", edgecolor="0.6", linewidth=0.8)
    # The average of the first few rounds leaps between corners, and would hide the rest.
    average = path.average[path.rounds >= _SETTLING * path.rounds[-1]]
    for points, style, colour in (path.p, _POLICY, "C0"), (average, _AVERAGE, "C1"):
        # The dot marks the last round.
        axes.plot(*(points @ _CORNERS).T, "o-", color=colour, markevery=[-1], **style)
    for name, (x, y), side in zip(names, _CORNERS, ("left", "right", "center"), strict=True):
        axes.text(x, y + (0.07 if y else -0.08), name, ha=side, va="center", fontsize="small")
    axes.set(aspect="equal", anchor="N", xlim=(-0.05, 1.05), ylim=(-0.13, 0.97))
    axes.set_axis_off()


def _over_time(axes: Axes, path: SeatPath, names: tuple[str, ...]) -> None:
    """With two arms, the first one's share is the whole simplex. Of many, draw the most played."""
    most_played = np.sort(np.argsort(-path.average[-1], kind="stable")[:_SHOWN_ARMS])
    is_segment = len(names) == 2
    for place, arm in enumerate([0] if is_segment else most_played.tolist()):
        axes.plot(path.rounds, path.p[:, arm], color=f"C{place}", **_POLICY)
        colour = "C1" if is_segment else f"C{place}"
        axes.plot(path.rounds, path.average[:, arm], color=colour, label=names[arm], **_AVERAGE)
    if not is_segment:
        axes.legend(fontsize="x-small", ncols=2, framealpha=0.7)
    axes.set(xlabel="round", ylabel=f"share of {names[0] if is_segment else 'each arm'}")
    axes.set_ylim(-0.03, 1.03)
    count_rounds(axes, path.rounds[-1], ticks=3)
    axes.spines[["top", "right"]].set_visible(False)
