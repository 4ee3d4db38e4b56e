"""The sqrt(K T) rate from below, and the high-probability bounds from above."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from bandit_agents.arms import AGENTS
from bandit_agents.arms.bounds import high_probability_bound, lower_bound
from bandit_agents.core.names import make_agent
from bandit_agents.core.protocols import AgentLike
from bandit_agents.theory.claims.drawing import BLUE, RED, panels, series, shares_of_bounds
from bandit_agents.theory.claims.experiments import THRESHOLD, played
from bandit_agents.theory.claims.findings import (
    Check,
    Estimate,
    Finding,
    at_least,
    at_most,
    bootstrap,
    mean,
    slope,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIZES = (2, 1000), (10, 2000)
_ARMS = 8, 32, 128, 512
_DELTA = 0.05


def _pseudo_regret(agent: AgentLike, arms: int, horizon: int, seed: int) -> Estimate:
    game = {"arms": arms, "horizon": horizon}
    table = played("LowerBoundBandit-v0", agent, 128, seed, "stochastic-pseudo", **game)
    return mean(table["stochastic_pseudo_regret"])


def _scaled_regret(agent: AgentLike, arms: int, seed: int) -> Estimate:
    """Regret over sqrt(K T) where one arm never loses and the rest always do.

    On the lower-bound family even uniform play stays below 1/4, so no ln K could show there.
    """
    horizon = 40 * arms
    means = [0] + [1] * (arms - 1)
    table = played("StochasticBandit-v0", agent, 8, seed, means=means, horizon=horizon)
    return mean(table["regret"] / math.sqrt(arms * horizon))


def _log_factor(scaled: list[Estimate]) -> Estimate:
    """Return b in ``regret^2 / (K T) = a + b ln K``, at the two largest K."""
    return slope(_ARMS[-2:], [Estimate(x.value**2, 2 * x.value * x.stderr) for x in scaled[-2:]])


def lower(
    seed: int, agents: Iterable[AgentLike] | None = None, optimal: AgentLike = "inf"
) -> Finding:
    """No bandit agent beats sqrt(K T) / 20 on the lower-bound family, and INF's regret has no ln K
    factor.
    """
    # The theorem is about bandit feedback: Hedge sees every loss.
    agents = list(agents or [name for name in AGENTS if _plays_any_game(name)])
    checks = []
    for arms, horizon in _SIZES:
        regrets = {str(agent): _pseudo_regret(agent, arms, horizon, seed) for agent in agents}
        best = min(regrets, key=regrets.__getitem__)
        bound = lower_bound(arms, horizon)
        what = f"least pseudo-regret of {len(agents)} agents ({best}), K = {arms}, T = {horizon:,}"
        checks.append(at_least(what, regrets[best], bound))
    flat, rising = ([_scaled_regret(x, arms, seed) for arms in _ARMS] for x in (optimal, "exp3"))
    rise = f"rise of regret^2 / (K T) with ln K, K = {_ARMS[-2]} to {_ARMS[-1]}"
    checks += [
        Check(f"{optimal}: {rise}", _log_factor(flat), high=0.3, note="it fades like 1 / sqrt(K)"),
        Check("exp3: the same, for contrast", _log_factor(rising), low=0.6),
        at_most(f"{optimal}: greatest regret / sqrt(K T)", max(flat), 2 * math.sqrt(2)),
    ]

    def draw(figure: "Figure") -> None:
        left, right = panels(figure, 2)
        values, stderrs = np.transpose(list(regrets.values()))
        left.barh(list(regrets), values, xerr=1.96 * stderrs, color=BLUE)
        left.axvline(bound, color=RED, linestyle="--")
        left.set(xlabel=f"pseudo-regret, and $\\sqrt{{KT}}/20$; K = {arms}, T = {horizon:,}")
        series(right, _ARMS, rising, color=RED, label="exp3")
        series(right, _ARMS, flat, color=BLUE, label=str(optimal))
        right.set(xscale="log", xlabel="arms $K$", ylabel=r"regret / $\sqrt{KT}$")
        right.legend(frameon=False)

    return Finding(checks, draw)


def high_probability(seed: int, horizon: int = 100_000, runs: int = 256) -> Finding:
    """With probability 0.95, EXP3 with decaying exploration meets its T^(2/3) bound, and Exp3.P its
    sqrt T bound.
    """
    games: dict[str, tuple[str, dict[str, Any]]] = {
        "threshold adversary": (THRESHOLD, {}),
        "greedy adversary, K = 3": ("AdaptiveGreedyAdversary-v0", {"arms": 3}),
        "iid losses": ("StochasticBandit-v0", {"means": [0.1, 0.9]}),
    }
    checks = []
    for agent in "exp3-decay", "exp3-p":
        for label, (env, game) in games.items():
            regrets = played(env, agent, runs, seed, horizon=horizon, **game)["regret"]
            bound = high_probability_bound(agent, gym.make(env, horizon=horizon, **game), _DELTA)
            # It is within the bound just if at most a share delta of the runs are past it.
            level = bootstrap(np.quantile, regrets, q=1 - _DELTA, method="inverted_cdf")
            what = f"{agent}: 95th percentile of regret, {label}"
            checks.append(at_most(what, level, bound or math.nan, horizon))
    return Finding(checks, lambda figure: shares_of_bounds(panels(figure)[0], checks))


def _plays_any_game(name: str) -> bool:
    """Leave out those that need more feedback, or a game small enough to solve."""
    return name != "minimax" and make_agent(name).feedback == "bandit"
