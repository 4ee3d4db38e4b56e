"""Realized regret against adaptive adversaries, from above and from below."""

import copy
import itertools
import math
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np

from bandit_agents.arms.agent import ArmsPlayer
from bandit_agents.arms.bounds import high_probability_bound, lower_bound
from bandit_agents.theory.best_response import worst_case_adversary
from bandit_agents.theory.bounds import regret_bound
from bandit_agents.theory.claims.drawing import COLOURS, panels, series, shares_of_bounds
from bandit_agents.theory.claims.experiments import played, started
from bandit_agents.theory.claims.findings import (
    Check,
    Estimate,
    Finding,
    at_least,
    at_most,
    bootstrap,
    equals,
    mean,
)
from bandit_envs.saved.adversary import Adversary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CENTRED = "exp3-centred"
_SAVED = "SavedAdversary-v0"
_MOVING_BAR = "AdaptiveLowerBound-v0"
_DELTA = 0.05
_ROUNDING = 1e-9
_ROUNDS_AN_ARM = 200
_RUNS_BY_ARMS = {4: 512, 16: 128, 64: 64}
_LEAST_RISE = 0.5
# What `attack` found against Centred Exp3 at this size, rounded.
_CEILINGS = Adversary(
    "ceilings",
    {"arms": 8, "horizon": 8000},
    {"scale": 0.17, "power": 0.12, "contenders": [3.5, 3.8], "others": [0.65, 0.06], "finish": 1.1},
)


def _against(adversary: Adversary, label: str, runs: int, seed: int) -> list[Check]:
    """Check the mean and the tail of Centred Exp3's regret."""
    env = gym.make(_SAVED, adversary=adversary)
    regrets = played(_SAVED, _CENTRED, runs, seed, adversary=adversary)["regret"]
    level = bootstrap(np.quantile, regrets, q=1 - _DELTA, method="inverted_cdf")
    tail = high_probability_bound(_CENTRED, env, _DELTA)
    return [
        at_most(f"mean regret, {label}", mean(regrets), regret_bound(_CENTRED, env) or math.nan),
        at_most(f"95th percentile, {label}", level, tail or math.nan),
    ]


def _one_round(player: ArmsPlayer, losses: np.ndarray) -> tuple[float, float]:
    """Average a round exactly, over every arm that p_t could draw.

    Return the greatest bias of ``p / w`` as an estimate of an arm's price, and ``(E S - 1) / c``,
    where S is the price paid times the sum of the weights w.
    """
    eta = player.rule.values["eta"]
    prices = np.exp(eta * (losses - 0.5)) / math.cosh(eta / 2)
    player.choose()
    p = player.round.policy[:, 0]
    estimates = np.zeros(len(p))
    growth = -1.0
    for arm, chance in enumerate(p):
        branch = copy.deepcopy(player)
        branch.observe(losses[[arm]], {"arm": arm})
        weights = branch.state["weights"][:, 0]
        estimates += chance * p / weights
        growth += chance * prices[arm] * weights.sum()
    allowed = (len(p) - 1) * math.sinh(eta / 2) ** 2 * (1 + math.tanh(eta / 2))
    return np.abs(estimates - prices).max(), growth / allowed


def _proofs_steps(seed: int) -> list[Check]:
    """Try every vector of losses 0 and 1, as the better arm comes to take nearly all of p_t."""
    env = gym.make("StochasticBandit-v0", means=[0.1, 0.9, 0.9], actions="distribution")
    player, batch = started(env, _CENTRED, 1, seed)
    assert isinstance(player, ArmsPlayer)
    rounds = []
    for t in 1, 30, 100, 300, 900:
        player.play(batch, t)
        for losses in itertools.product([0.0, 1.0], repeat=3):
            rounds.append(_one_round(copy.deepcopy(player), np.array(losses)))
    bias, growth = np.max(rounds, axis=0)
    return [
        Check("bias of one round's estimates, averaged exactly", Estimate(bias), high=_ROUNDING),
        at_most(
            "one round's mean growth, as a share of what the proof allows", Estimate(growth), 1
        ),
    ]


def upper(seed: int, horizon: int = 1000) -> Finding:
    """Against any adaptive adversary, Centred Exp3's mean realized regret is at most about
    sqrt(2 (K - 1) T ln K), and few runs have much more.
    """
    best_response = worst_case_adversary(_CENTRED, horizon)
    regrets = _against(best_response, f"best response, K = 2, T = {horizon:,}", 4096, seed)
    regrets += _against(_CEILINGS, "ceilings on p_t, K = 8, T = 8,000", 512, seed)
    checks = regrets + _proofs_steps(seed)
    return Finding(checks, lambda figure: shares_of_bounds(panels(figure)[0], regrets))


def lower(seed: int, agents: tuple[str, ...] = ("tsallis-inf", _CENTRED, "thompson")) -> Finding:
    """On the moving bar, every agent with bandit feedback pays T / 2, and has a mean realized
    regret of order sqrt(K T ln K).
    """
    sizes = list(_RUNS_BY_ARMS)
    scaled: dict[str, list[Estimate]] = {agent: [] for agent in agents}
    floors = []
    checks = []
    for arms, runs in _RUNS_BY_ARMS.items():
        horizon = _ROUNDS_AN_ARM * arms
        unit = math.sqrt(arms * horizon)
        tables = {x: played(_MOVING_BAR, x, runs, seed, arms=arms, horizon=horizon) for x in agents}
        regrets = {agent: mean(table["regret"]) for agent, table in tables.items()}
        best = min(regrets, key=regrets.__getitem__)
        floor = lower_bound(arms, horizon, adaptive=True)
        what = f"least regret of {len(agents)} agents ({best}), K = {arms}, T = {horizon:,}"
        checks += [
            at_least(what, regrets[best], floor),
            equals("that agent's loss", mean(tables[best]["loss"]), horizon / 2),
        ]
        floors.append(floor / unit)
        for agent, regret in regrets.items():
            scaled[agent].append(regret.times(1 / unit))
    # On oblivious losses, Tsallis-INF's regret has no ln K factor.
    first, *_, last = scaled[agents[0]]
    rise = Estimate(last.value - first.value, math.hypot(first.stderr, last.stderr))
    what = f"{agents[0]}: rise of regret / sqrt(K T), K = {sizes[0]} to {sizes[-1]}"
    checks.append(Check(what, rise, low=_LEAST_RISE))

    def draw(figure: "Figure") -> None:
        (axes,) = panels(figure)
        for (agent, line), colour in zip(scaled.items(), COLOURS, strict=False):
            series(axes, sizes, line, color=colour, label=agent)
        axes.plot(sizes, floors, "k--", label="the floor")
        axes.set(xscale="log", xlabel=f"arms $K$, with $T = {_ROUNDS_AN_ARM} K$")
        axes.set(ylabel=r"regret / $\sqrt{KT}$", ylim=(0, None))
        axes.set_xticks(sizes, map(str, sizes))
        axes.minorticks_off()
        axes.legend(frameon=False)

    return Finding(checks, draw)
