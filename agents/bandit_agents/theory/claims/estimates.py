"""EXP3's importance-weighted estimates: their mean, and their tails."""

import copy
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np

from bandit_agents.arms.adversarial.exp3 import Exp3
from bandit_agents.arms.agent import ArmsPlayer
from bandit_agents.core.protocols import AgentLike
from bandit_agents.theory.claims.drawing import BLUE, GREEN, GREY, RED, panels, series
from bandit_agents.theory.claims.experiments import THRESHOLD, played, started
from bandit_agents.theory.claims.findings import (
    ALLOWED_ERRORS,
    Check,
    Estimate,
    Finding,
    at_most,
    equals,
    mean,
)
from bandit_agents.theory.inequalities import (
    azuma_deviation,
    azuma_tail,
    bernstein_deviation,
    bernstein_tail,
)
from bandit_envs.envs.interface import Env

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROUNDING = 1e-9
_GAMMA = 0.1


def _errors(env: Env, agent: AgentLike, runs: int, seed: int) -> np.ndarray:
    """Return the agent's own estimate of each arm's total less the true total, ``[arm, run]``."""
    player, batch = started(env, agent, runs, seed)
    assert isinstance(player, ArmsPlayer)
    player.play(batch, batch.game.description.horizon)
    return player.state["estimates"] - batch.ledger["totals"]


def _one_rounds_bias(agent: AgentLike, seed: int) -> float:
    """Average a round's estimates exactly, over every arm that p_t could draw."""
    losses = np.random.default_rng(seed).random(5)
    env = gym.make("AdversarialBandit-v0", losses=[losses] * 100, actions="distribution")
    player, batch = started(env, agent, 1, seed)
    assert isinstance(player, ArmsPlayer)
    player.play(batch, 50)
    average = np.zeros(len(losses))
    player.choose()
    for arm, chance in enumerate(player.round.policy[:, 0]):
        branch = copy.deepcopy(player)
        branch.observe(losses[[arm]], {"arm": arm})
        average += chance * (branch.state["estimates"] - player.state["estimates"])[:, 0]
    return np.abs(average - losses).max()


def unbiased(seed: int, agent: AgentLike = f"exp3:gamma={_GAMMA}") -> Finding:
    """The importance-weighted estimate is unbiased, and pseudo-regret is at most the mean realized
    regret.
    """
    env = gym.make("AdaptiveGreedyAdversary-v0", arms=3, horizon=500)
    errors = [mean(row) for row in _errors(env, agent, 4096, seed)]
    horizons = 100, 1000, 10_000
    tables = [played(THRESHOLD, "exp3-gain", 1024, seed, horizon=n) for n in horizons]
    excess = mean(tables[-1]["regret"] - tables[-1]["pseudo_regret"])
    table = np.random.default_rng(seed).random((500, 3))
    fixed = played("AdversarialBandit-v0", agent, 64, seed, losses=table)
    on_table = Estimate(abs((fixed["regret"] - fixed["pseudo_regret"]).mean()))

    def draw(figure: "Figure") -> None:
        left, right = panels(figure, 2)
        series(left, map(str, range(len(errors))), errors, color=BLUE, linestyle="none")
        left.axhline(0, color=GREY, linestyle=":")
        left.set(xlabel="arm", ylabel="estimated total less true total")
        for column, label, colour in ("regret", "realized", RED), ("pseudo_regret", "pseudo", BLUE):
            series(right, horizons, [mean(x[column]) for x in tables], color=colour, label=label)
        right.set(xscale="log", yscale="log", xlabel="horizon $T$", ylabel="mean regret")
        right.legend(frameon=False)

    bias = Estimate(_one_rounds_bias(agent, seed))
    checks = [Check("bias of one round's estimates, averaged exactly", bias, high=_ROUNDING)]
    for arm, error in enumerate(errors):
        checks.append(equals(f"error of arm {arm}'s total, adaptive adversary", error, 0))
    margin = ALLOWED_ERRORS * excess.stderr
    checks += [
        Check("mean realized less pseudo-regret, threshold adversary", excess, low=margin),
        Check("the same on a fixed table, in size", on_table, high=_ROUNDING),
    ]
    return Finding(checks, draw)


def martingale(seed: int, agent: AgentLike | None = None) -> Finding:
    """Hoeffding-Azuma and Bernstein hold on EXP3's own estimates, and Bernstein's is the
    tighter.
    """
    # The worse arm always loses and soon sits at the floor of p, where its estimate varies most.
    arms, horizon, runs = 2, 2000, 8192
    env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=horizon)
    sums = _errors(env, agent or Exp3(gamma=_GAMMA), runs, seed)[1]
    # Since p >= gamma / K, an estimate lies in [0, K / gamma], and its variance is below K / gamma.
    step = arms / _GAMMA
    widths = np.full(horizon, step)
    variance = step * horizon

    checks = []
    for delta in 0.2, 0.05:
        azuma = azuma_deviation(delta, widths)
        bernstein = bernstein_deviation(delta, variance, step)
        passed = mean(sums >= bernstein)
        sharp = bernstein_tail(bernstein, variance, step, "sharp")
        simple = bernstein_tail(bernstein, variance, step)
        ratio = Estimate(bernstein / azuma)
        checks += [
            Check(f"Bernstein's deviation over Azuma's, delta = {delta}", ratio, high=1),
            at_most(f"share of runs past Azuma's, {azuma:.0f}", mean(sums >= azuma), delta),
            at_most(f"share of runs past Bernstein's, {bernstein:.0f}", passed, min(delta, simple)),
            at_most("the same, against the sharp form", passed, sharp),
        ]

    def draw(figure: "Figure") -> None:
        (axes,) = panels(figure)
        xs = np.linspace(0, 1.5 * bernstein, 100)
        axes.plot(xs, [azuma_tail(x, widths) for x in xs], color=RED, label="Hoeffding-Azuma")
        for form, colour, dashes in ("simple", BLUE, "-"), ("sharp", GREEN, "--"):
            tails = [bernstein_tail(x, variance, step, form) for x in xs]
            axes.plot(xs, tails, dashes, color=colour, label=f"Bernstein, {form}")
        axes.plot(xs, (sums >= xs[:, None]).mean(axis=1), color="k", label=f"{runs:,} runs of EXP3")
        axes.set(xlabel="estimated total less true total", ylabel="probability of at least that")
        axes.set(yscale="log", ylim=(1 / runs, 1.2))
        axes.legend(frameon=False)

    return Finding(checks, draw)
