"""Bandit gradient descent against its bounds."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, cast

import gymnasium as gym

from bandit_agents.theory.bounds import regret_bound
from bandit_agents.theory.claims.drawing import BLUE, GREY, RED, panels, series
from bandit_agents.theory.claims.experiments import swept
from bandit_agents.theory.claims.findings import Check, Estimate, Finding, at_most, mean
from bandit_envs import describe
from bandit_envs.convex.round import ConvexDescription

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ID = "BanditConvex-v0"
_COSTS = ("linear", "quadratic")
# At a shorter last horizon, even a BGD that climbs would keep within the T^(5/6) bound.
_RUNS = dict.fromkeys([10**4, 2 * 10**5, 4 * 10**6], 32)
_AGENTS = {"bgd": RED, "bgd-lipschitz": BLUE}


def bgd(seed: int, runs: Mapping[int, int] = _RUNS) -> Finding:
    """BGD's regret is within its T^(5/6) bound, and within T^(3/4) when tuned for Lipschitz
    costs.
    """
    horizons = list(runs)
    checks = []
    lines = {}
    trivial = {}
    for cost in _COSTS:
        games = [
            cast(ConvexDescription, describe(gym.make(_ID, cost=cost, horizon=n))) for n in horizons
        ]
        trivial[cost] = [x.horizon * (x.cost_range[1] - x.cost_range[0]) for x in games]
        for agent in _AGENTS:
            regrets = [mean(table["regret"]) for table in swept(_ID, agent, runs, seed, cost=cost)]
            bounds = [regret_bound(agent, game) or math.nan for game in games]
            lines[cost, agent] = regrets, bounds
            for n in -1, 0:
                what = f"{agent}: mean regret, {cost} cost on the disc, T = {horizons[n]:,}"
                checks.append(at_most(what, regrets[n], bounds[n], trivial[cost][n]))
    worst = max(bounds[-1] / trivial[cost][-1] for (cost, _), (_, bounds) in lines.items())
    what = f"greatest bound over the trivial one, T = {horizons[-1]:,}"
    checks.append(Check(what, Estimate(worst), high=1))

    def draw(figure: "Figure") -> None:
        for axes, cost in zip(panels(figure, len(_COSTS)), _COSTS, strict=True):
            axes.plot(horizons, trivial[cost], ":", color=GREY, label="trivial bound")
            for agent, colour in _AGENTS.items():
                regrets, bounds = lines[cost, agent]
                series(axes, horizons, regrets, color=colour, label=agent)
                axes.plot(horizons, bounds, "--", color=colour, label=f"bound of {agent}")
            axes.set(xscale="log", yscale="log", title=f"{cost} cost")
            axes.set(xlabel="horizon $T$", ylabel="mean regret")
        axes.legend(frameon=False)

    return Finding(checks, draw)
