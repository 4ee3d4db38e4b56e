"""The threshold adversary: what it does to gain-form EXP3, and what it cannot do to others."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
import pandas as pd

from bandit_agents.core.protocols import AgentLike
from bandit_agents.theory.bounds import regret_bound
from bandit_agents.theory.claims.drawing import BLUE, GREEN, GREY, ORANGE, RED, panels, series
from bandit_agents.theory.claims.experiments import THRESHOLD, started, swept
from bandit_agents.theory.claims.findings import (
    Check,
    Estimate,
    Finding,
    at_most,
    bootstrap,
    exponent,
    mean,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TARGET = "exp3-gain"
RUNS = {10**3: 2048, 10**4: 2048, 10**5: 512, 10**6: 256}
"""Runs at each horizon. The target's regret is heavy-tailed, so it needs more than the others."""
_FEW_RUNS = dict.fromkeys(RUNS, 64)
_PICTURE_RUNS = {round(10 ** (n / 2)): 2048 for n in range(6, 13)}
_BAND_HORIZON = 10_000
_ETA = _BAND_HORIZON**-0.5
_ROOT = 0.45, 0.56  # The exponents that count as sqrt T.


def _first_arms_chances(agent: AgentLike, seed: int, runs: int = 64) -> np.ndarray:
    """Return p_t[0], ``[round, run]``."""
    player, batch = started(gym.make(THRESHOLD, horizon=_BAND_HORIZON), agent, runs, seed)
    chances = np.empty((_BAND_HORIZON, runs))
    for t in range(_BAND_HORIZON):
        player.choose()
        chances[t] = batch.round.policy[0]
        player.play(batch, t + 1)
    return chances


def _means(tables: list[pd.DataFrame], column: str = "regret") -> list[Estimate]:
    return [mean(table[column]) for table in tables]


def threshold(seed: int, agent: AgentLike = TARGET, runs: Mapping[int, int] = RUNS) -> Finding:
    """The threshold adversary holds EXP3's p_t in [2 eta, 4 eta]. Realized regret grows like
    T^(3/4); pseudo-regret, and regret on oblivious losses, like sqrt T.
    """
    chances = _first_arms_chances(agent, seed)
    in_band = mean(((chances >= 2 * _ETA) & (chances <= 4 * _ETA)).mean(axis=0))
    tables = swept(THRESHOLD, agent, runs, seed)
    horizons = list(runs)
    realized = _means(tables)
    pseudo = _means(tables, "pseudo_regret")
    # The arms' totals add up to T, so their difference spreads twice as far as one of them.
    spread = [bootstrap(np.std, 2 * (x["loss"] - x["pseudo_regret"]), ddof=1) for x in tables]
    few_runs = dict.fromkeys(runs, 64)
    oblivious = _means(swept("StochasticBandit-v0", agent, few_runs, seed, means=[0.3, 0.7]))

    def draw(figure: "Figure") -> None:
        left, right = panels(figure, 2)
        _draw_band(left, chances[:, 0])
        series(right, horizons, spread, color=ORANGE, label="spread of $L_1 - L_2$")
        series(right, horizons, realized, color=RED, label="realized regret")
        series(right, horizons, pseudo, color=GREY, label="pseudo-regret")
        series(right, horizons, oblivious, color=BLUE, label="regret on iid losses")
        right.set(xscale="log", yscale="log", xlabel="horizon $T$")
        right.legend(frameon=False)

    rising = "3/4 is the limit: a sqrt T term still counts at these horizons"
    checks = [
        Check("exponent of mean realized regret", exponent(horizons, realized), 0.62, 0.8, rising),
        Check("exponent of the spread of L_1 - L_2", exponent(horizons, spread), 0.72, 0.8),
        Check("exponent of pseudo-regret", exponent(horizons, pseudo), *_ROOT),
        Check("exponent of mean regret on iid losses", exponent(horizons, oblivious), *_ROOT),
        Check(f"share of {_BAND_HORIZON:,} rounds with p_t in the band", in_band, low=0.95),
    ]
    return Finding(checks, draw)


def growth(
    seed: int,
    agents: tuple[AgentLike, ...] = ("exp3-ix", "exp3-p"),
    runs: Mapping[int, int] = _FEW_RUNS,
) -> Finding:
    """Exp3.P and Exp3-IX stay at sqrt T against the threshold adversary."""
    checks = []
    horizon = max(runs)
    for agent in agents:
        realized = _means(swept(THRESHOLD, agent, runs, seed))
        fitted = exponent(list(runs), realized)
        checks.append(Check(f"{agent}: exponent of mean realized regret", fitted, *_ROOT))
        bound = regret_bound(agent, gym.make(THRESHOLD, horizon=horizon))
        what = f"{agent}: mean realized regret, T = {horizon:,}"
        checks.append(at_most(what, realized[-1], bound or math.nan, horizon))
    return Finding(checks, lambda figure: draw_growth(figure, seed))


def _draw_band(axes: "Axes", chances: np.ndarray) -> None:
    shown = chances[: _BAND_HORIZON // 5]
    axes.axhspan(2 * _ETA, 4 * _ETA, color=RED, alpha=0.1, linewidth=0)
    axes.axhline(3 * _ETA, color=GREY, linestyle=":", linewidth=1)
    axes.plot(shown, color=RED, linewidth=1.3)
    axes.set(yscale="log", ylim=(1.5 * _ETA, 0.6), xlim=(0, len(shown)), xlabel="round $t$")
    axes.set_yticks([2 * _ETA, 3 * _ETA, 4 * _ETA, 0.1, 0.5], ["2η", "3η", "4η", "0.1", "0.5"])
    axes.minorticks_off()
    axes.locator_params(axis="x", nbins=4)
    axes.set_ylabel("EXP3's probability of the first arm")
    rule = (
        "The adversary rewards that arm only\n"
        "while its probability is below 3η,\n"
        "where EXP3's estimate is noisiest."
    )
    axes.text(0.22, 0.55, rule, transform=axes.transAxes, color="#333333", linespacing=1.4)
    note = f"one run, $T$ = {_BAND_HORIZON:,}, η = $1/\\sqrt{{T}}$"
    axes.text(0.98, 0.98, note, transform=axes.transAxes, color=GREY, ha="right", va="top", size=9)


def draw_growth(figure: "Figure", seed: int, runs: Mapping[int, int] = _PICTURE_RUNS) -> None:
    """Draw the target beside the agents that resist the adversary. It plays runs of its own."""
    left, right = panels(figure, 2, width_ratios=[5, 6], gridspec_kw={"wspace": 0.08})
    _draw_band(left, _first_arms_chances(TARGET, seed, runs=1)[:, 0])
    horizons = np.array(list(runs))
    few_runs = dict.fromkeys(runs, 128)
    target = swept(THRESHOLD, TARGET, runs, seed)
    lines = [
        ("EXP3 (on gains)", RED, _means(target)),
        ("Exp3.P", GREEN, _means(swept(THRESHOLD, "exp3-p", few_runs, seed))),
        ("Exp3-IX", BLUE, _means(swept(THRESHOLD, "exp3-ix", few_runs, seed))),
        ("EXP3's pseudo-regret", GREY, _means(target, "pseudo_regret")),
    ]
    for label, colour, regrets in lines:
        scaled = [x.times(n**-0.5) for x, n in zip(regrets, horizons, strict=True)]
        style = {"linewidth": 2.6, "elinewidth": 1, "zorder": 3} if colour == RED else {}
        series(right, horizons, scaled, color=colour, **style)
        place = horizons[-1], scaled[-1].value
        right.annotate(label, place, (8, 0), textcoords="offset points", color=colour, va="center")
    # A ruler with the slope of T^(3/4), a little above the target's last points.
    span = horizons[-1] * np.geomspace(1 / 12, 1)
    ruler = 1.15 * lines[0][2][-1].value / span[-1] ** 0.5 * (span / span[-1]) ** 0.25
    right.plot(span, ruler, color=RED, linestyle="--", linewidth=1)
    right.text(span[33], ruler[38], "grows like $T^{3/4}$", color=RED, ha="right")
    note = r"a flat line grows like $\sqrt{T}$"
    right.text(0.98, 0.06, note, transform=right.transAxes, color=GREY, ha="right")
    right.set(xscale="log", ylim=(0, None))
    right.set(xlabel="horizon $T$", ylabel=r"mean regret / $\sqrt{T}$")
    left.set_title("An adaptive adversary pins EXP3 down", loc="left", weight="bold", size=11)
    right.set_title("Its realized regret outgrows √T", loc="left", weight="bold", size=11)
