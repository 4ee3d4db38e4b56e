"""`plot_trace`: what one run played."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bandit_agents.comparison.showing.plots import (
    WIDTH,
    Entries,
    Panels,
    Picture,
    count_rounds,
    dress,
    literal_legend,
    panels,
)
from bandit_agents.comparison.showing.text import printable, quantity, shortened
from bandit_envs.files import FigureFile, finished

_MOST_LINES = 10
_MOST_ROWS = 20_000
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
_ARM_AXES = {"p": "probability p_t", "action": "loss set"}


def plot_trace(
    run: pd.DataFrame, path: FigureFile | None = None, *, ax: Panels | None = None
) -> Figure:
    """Draw a `trace`: p_t or the path of the points, above the regret so far.

    Args:
        run: What `trace` returned, or some of its rows.
        path: A file to save the figure to.
        ax: Matplotlib axes, which then get p_t or the path alone.

    Example:
        >>> from bandit_agents import trace
        >>> figure = plot_trace(trace("StochasticBandit-v0", "exp3"))
        >>> [axes.get_ylabel() for axes in figure.axes]
        ['probability p_t', 'regret so far']
    """
    if not isinstance(run, pd.DataFrame) or "observed" not in run or run.empty:
        raise ValueError("plot_trace draws what trace returns, with at least one row")
    if ax is None:
        figure: Figure = Picture(figsize=(1.3 * WIDTH, 5), layout="constrained")
        top, bottom = figure.subplots(2, height_ratios=[5, 2])
        _draw_regrets(bottom, run)
    else:
        figure, (top,) = panels(1, ax)
    if "x_0" in run:
        draw = _draw_path if "plane" in run.attrs else _draw_points
    else:
        draw = _draw_contexts if run.attrs.get("has_contexts") and "p_0" in run else _draw_arms
    entries = draw(top, _thinned(run))
    mixed = f", game {run.attrs['game']}" if "game" in run.attrs else ""
    title = printable(run.attrs.get("title", "")) + mixed
    dress(top, title, top.get_xlabel(), top.get_ylabel(), width=62)
    if entries:
        literal_legend(top, entries, **(_BESIDE if ax is None else {}))
    return finished(figure, path)


def _draw_regrets(axes: Axes, run: pd.DataFrame) -> None:
    """Draw the realized regret, and those that the trace was asked for."""
    scored = _thinned(run[["round", "regret"]].dropna())
    (line,) = axes.plot(scored["round"], scored["regret"], color="black", linewidth=1.2)
    entries: Entries = [(line, "regret")]
    shown = _thinned(run)
    for name in run.filter(regex="(?<!^expected)_regret$"):
        (line,) = axes.plot(shown["round"], shown[name], linewidth=1.2)
        entries.append((line, quantity(name, run)))
    if len(entries) > 1:
        literal_legend(axes, entries, **_BESIDE)
    dress(axes, "", "round", "regret so far")
    _over_rounds(axes, run)


def _thinned(run: pd.DataFrame) -> pd.DataFrame:
    return run.iloc[np.linspace(0, len(run) - 1, min(len(run), _MOST_ROWS)).astype(int)]


def _vectors(run: pd.DataFrame, name: str) -> np.ndarray:
    return run.filter(regex=rf"^{name}_\d+$").to_numpy()


def _over_rounds(axes: Axes, run: pd.DataFrame) -> None:
    count_rounds(axes, run["round"].iloc[-1])
    if (first := run["round"].iloc[0]) > 2 * run["round"].diff().max():
        axes.set_xlim(left=first)


def _draw_arms(axes: Axes, run: pd.DataFrame) -> Entries:
    """Draw the likeliest arms' probabilities or, if p_t is unknown or certain, the arms played."""
    name = "action" if "action_0" in run else "p"
    p = _vectors(run, name)
    entries = []
    if name == "p" and np.isin(p, (0, 1)).all():
        p = p[:, :0]  # Lines that jump between 0 and 1 would fill the panel.
        axes.plot(run["round"], run["arm"], ".", markersize=3, alpha=0.5)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if "best_action" in run.attrs and not run.attrs.get("has_contexts"):
            line = axes.axhline(run.attrs["best_action"], color="crimson", linewidth=0.6)
            entries.append((line, "best arm"))
    shown = np.sort(np.argsort(-np.nansum(p, axis=0), kind="stable")[:_MOST_LINES])
    names = run.attrs.get("arm_names") or [f"arm {arm}" for arm in range(p.shape[1])]
    short = shortened(names, 20)
    for arm in shown:
        (line,) = axes.plot(run["round"], p[:, arm], linewidth=1.1)
        name_of_arm = printable(short[names[arm]])
        is_best = int(arm) == run.attrs.get("best_action")
        entries.append((line, f"{name_of_arm} (best)" if is_best else name_of_arm))
    if others := p.shape[1] - len(shown):
        rest = np.delete(p, shown, axis=1).sum(axis=1)
        (line,) = axes.plot(run["round"], rest, ":", color="black", linewidth=1.1)
        entries.append((line, f"the other {others:,}"))
    axes.set(xlabel="round", ylabel=_ARM_AXES[name] if p.size else "arm played")
    _over_rounds(axes, run)
    return entries


def _draw_contexts(axes: Axes, run: pd.DataFrame) -> Entries:
    """p_t jumps with the context. So follow each context's last favourite, or the arm played."""
    entries: Entries = []
    if "context" in run:
        for context in sorted(run["context"].value_counts().index[:_MOST_LINES]):
            own = run[run["context"] == context]
            arm = _vectors(own, "p")[-1].argmax()
            (line,) = axes.plot(own["round"], own[f"p_{arm}"], linewidth=1.1)
            entries.append((line, f"arm {arm} in context {context}"))
    else:
        played = _vectors(run, "p")[np.arange(len(run)), run["arm"]]
        axes.plot(run["round"], played, ".", markersize=3, alpha=0.5)
    axes.set(
        xlabel="round", ylabel="probability p_t" if entries else "probability p_t of the arm played"
    )
    _over_rounds(axes, run)
    return entries


def _draw_path(axes: Axes, run: pd.DataFrame) -> Entries:
    """Draw a domain of two free dimensions from above."""
    plane = np.array(run.attrs["plane"])
    centres = _vectors(run, "y")
    axes.plot(*(run.attrs["outline"] @ plane).T, color="0.3", linewidth=1)
    (dots,) = axes.plot(*(_vectors(run, "x") @ plane).T, ".", color="darkorange", ms=3, alpha=0.4)
    entries: Entries = [(dots, "points played")]
    if centres.size:
        entries.append((*axes.plot(*(centres @ plane).T, linewidth=0.8), "their centre"))
        entries.append((*axes.plot(*centres[-1] @ plane, "o", color="black"), "last centre"))
    star = axes.plot(*run.attrs["best_action"] @ plane, "*", color="crimson", markersize=13)
    axes.set_aspect("equal", adjustable="datalim")
    if len(plane) == 2:
        axes.set(xlabel="x_0", ylabel="x_1")
    else:
        axes.set(xticks=[], yticks=[])
        axes.margins(0.15)
        for i, (across, up) in enumerate(1.15 * plane):
            axes.text(across, up, f"x_{i} = 1", ha="center", va="center")
    return [*entries, (*star, "best fixed point")]


def _draw_points(axes: Axes, run: pd.DataFrame) -> Entries:
    """Draw over time the coordinates that moved the most."""
    name = "y" if "y_0" in run else "x"
    points = _vectors(run, name)
    best = run.attrs.get("best_action")
    entries: Entries = []
    for i in np.sort(np.argsort(-abs(points - points[0]).mean(axis=0))[: _MOST_LINES // 2]):
        (line,) = axes.plot(run["round"], points[:, i], linewidth=1.1)
        entries.append((line, f"{name}_{i}"))
        if best is not None:
            axes.axhline(best[i], color=line.get_color(), linestyle="dashed", linewidth=1)
    if best is not None:
        entries.append((*axes.plot([], [], "--", color="0.3"), "best fixed point"))
    axes.set(xlabel="round", ylabel="centre of play" if name == "y" else "point played")
    _over_rounds(axes, run)
    return entries
