"""What a report opens with: every agent on every game, and average against worst case."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from bandit_agents.comparison.showing.plots import (
    LITERAL,
    Styles,
    dress,
    legend_names,
    panels,
    set_scales,
)
from bandit_agents.comparison.showing.text import decimals_for, marked, number
from bandit_agents.comparison.statistics.estimates import GAME


def overview_table(scaled: pd.DataFrame, board: pd.DataFrame) -> pd.DataFrame:
    """Write a row an agent, in the leaderboard's order, and a numbered column a game."""
    decimals = decimals_for(3 * scaled["regret"].abs().median())
    if decimals > 2:
        decimals -= 1
    cells = scaled.assign(
        game=scaled.groupby(GAME, sort=False).ngroup() + 1,
        text=[
            number(row["regret"], decimals) + ("*" if isinstance(row.get("attack"), str) else "")
            for row in scaled.to_dict("records")
        ],
    ).pivot(index="agent", columns="game", values="text")
    agents = board.drop_duplicates("agent").to_dict("records")
    rows = cells.loc[[row["agent"] for row in agents]].fillna("-").rename(columns=str)
    rows.insert(0, "agent", [marked(row) for row in agents])
    return rows.reset_index(drop=True)


def plot_tradeoff(board: pd.DataFrame, unit: str, styles: Styles) -> Figure:
    """Draw each agent's mean against its worst case, with the names in a column at the right."""
    figure, (axes,) = panels(1, height=max(3.8, 1.2 + 0.17 * len(board)))
    figure.set_figwidth(7.5)
    board, names = board.dropna(subset="worst").sort_values("worst"), legend_names(board)
    set_scales(axes, *(0 < 8 * board[x].min() < board[x].max() for x in ("mean", "worst")))
    for axis in axes.xaxis, axes.yaxis:
        if axis.get_scale() == "log":
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
    for place, row in zip(np.linspace(0, 1, len(board) + 2)[1:], board.itertuples(), strict=False):
        colour = styles[row.agent]["color"]
        face = colour if row.feedback == "bandit" else "white"
        axes.plot(row.mean, row.worst, "o", color=colour, markerfacecolor=face)
        axes.annotate(
            names[row.agent],
            (row.mean, row.worst),
            (1.04, place),
            textcoords="axes fraction",
            arrowprops={"arrowstyle": "-", "color": colour, "alpha": 0.3, "relpos": (0, 0.5)},
            color=colour,
            fontsize="small",
            verticalalignment="center",
            **LITERAL,
        )
    dress(axes, f"Regret {unit}", "mean over the games", "worst case")
    return figure
