"""Draws the worst case against the number of arms: ``python benchmarks/worst_case.py FILE.png``.

It prints each figure as it is found, and takes about six minutes of one core.
"""

import math
import sys

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

from bandit_agents import attack, compare, theory
from bandit_agents.theory.claims.drawing import BLUE, GREEN, ORANGE, RED, panels, series
from bandit_agents.theory.claims.findings import Estimate, mean

ARMS = (2, 4, 8, 16, 32, 64)
ROUNDS_AN_ARM = 1000
COLOURS = {"exp3-ix": RED, "learned": ORANGE, "exp3-centred": BLUE, "inf": GREEN}
GAPS = (1, 2, 4, 8, 15)
"""The hidden arm's leads that are tried, in units of sqrt(K / T)."""


def attacked(agent: str, size: dict[str, int]) -> Estimate:
    found = attack(agent, **size)
    return Estimate(found.regret, found.stderr)


def on_a_hidden_arm(agent: str, size: dict[str, int]) -> Estimate:
    """Find the gap that costs the agent most, and measure it again on other seeds."""

    def regret(gap: float, seed: int) -> Estimate:
        game = size | {"gap": gap / math.sqrt(ROUNDS_AN_ARM)}
        results = compare("LowerBoundBandit-v0", [agent], env_kwargs=game, runs=256, seed=seed)
        return mean(results.runs["regret"])

    return regret(max(GAPS, key=lambda gap: regret(gap, 1)), 2)


def draw_side(axes, adaptive: bool, proved: str, agents: list[str]) -> None:
    """Draw the floor, the ``proved`` agent's bound, and what is found for the agents."""
    sizes = [{"arms": arms, "horizon": ROUNDS_AN_ARM * arms} for arms in ARMS]
    units = np.array(ARMS) * math.sqrt(ROUNDS_AN_ARM)
    game = "AdaptiveLowerBound-v0" if adaptive else "LowerBoundBandit-v0"
    bounds = [theory.regret_bound(proved, gym.make(game, **size)) for size in sizes]
    floors = [theory.lower_bound(**size, adaptive=adaptive) for size in sizes]
    axes.fill_between(ARMS, floors / units, bounds / units, color="0.93")
    axes.plot(ARMS, bounds / units, "--", color=COLOURS[proved], label=f"proved for {proved}")
    axes.plot(ARMS, floors / units, "k--", label="floor under every agent")
    find = attacked if adaptive else on_a_hidden_arm
    for agent in agents:
        found = [find(agent, size).times(1 / unit) for size, unit in zip(sizes, units, strict=True)]
        figures = "".join(f"{x.value:7.2f} ({x.stderr:.2f})" for x in found)
        print(f"{find.__name__:16}{agent:13}{figures}", flush=True)
        series(axes, ARMS, found, color=COLOURS[agent], label=f"found for {agent}")
    axes.set(xscale="log", xlabel=f"arms $K$, with $T$ = {ROUNDS_AN_ARM:,} $K$")
    axes.set_xticks(ARMS, map(str, ARMS))
    axes.minorticks_off()
    axes.legend(frameon=False, loc="upper left")


def main(path: str) -> None:
    figure = Figure(figsize=(10.5, 4.6), dpi=160, layout="constrained")
    left, right = panels(figure, 2, sharey=True)
    draw_side(left, True, "exp3-centred", ["exp3-ix", "learned", "exp3-centred"])
    draw_side(right, False, "inf", ["inf"])
    left.set(title="Adaptive adversaries", ylabel=r"mean regret / $\sqrt{KT}$", ylim=(0, None))
    right.set(title="Oblivious losses")
    figure.savefig(path)


if __name__ == "__main__":
    main(sys.argv[1])
