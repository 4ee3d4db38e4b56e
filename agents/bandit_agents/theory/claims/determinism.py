"""Against a deterministic agent, an adversary gains nothing by adapting."""

from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np

from bandit_agents.core.protocols import AgentLike
from bandit_agents.theory.bounds import regret_bound
from bandit_agents.theory.claims.drawing import COLOURS, GREY, panels, series
from bandit_agents.theory.claims.experiments import played, started
from bandit_agents.theory.claims.findings import Check, Estimate, Finding, at_most, mean
from bandit_agents.theory.deterministic import defeating_table
from bandit_envs.arms.game import ArmsBatch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ARMS = 4
_HORIZONS = (500, 1000, 2000, 4000)
_TABLE = "AdversarialBandit-v0"


def _rounds_that_differ(agent: AgentLike, table: np.ndarray, seed: int) -> int:
    """Count the rounds in which the adversary that reads p_t departs from the table."""
    env = gym.make("AdaptiveGreedyAdversary-v0", arms=_ARMS, horizon=len(table))
    player, batch = started(env, agent, 1, seed)
    assert isinstance(batch, ArmsBatch)
    count = 0
    for row in table:
        player.play(batch, batch.t + 1)
        if not np.array_equal(batch.round.losses[:, 0], row):
            count += 1
    return count


def _regrets(agent: AgentLike, table: np.ndarray, runs: int, seed: int) -> list[Estimate]:
    return [mean(played(_TABLE, agent, runs, seed, losses=table[:n])["regret"]) for n in _HORIZONS]


def deterministic(seed: int, agents: tuple[AgentLike, ...] = ("ucb1", "greedy")) -> Finding:
    """For a deterministic agent, adaptive and oblivious opponents are the same, and regret is
    linear.
    """
    checks = []
    horizon = _HORIZONS[-1]
    share = 1 - 1 / _ARMS
    tables = {str(agent): defeating_table(agent, _ARMS, horizon) for agent in agents}
    lines = {}
    for agent, (label, table) in zip(agents, tables.items(), strict=True):
        lines[label] = _regrets(agent, table, 2, seed)
        least = min(x.times(1 / n) for x, n in zip(lines[label], _HORIZONS, strict=True))
        differing = Estimate(_rounds_that_differ(agent, table, seed))
        checks += [
            Check(f"{label}: least regret a round on its table, K = {_ARMS}", least, share - 1e-12),
            Check(f"{label}: rounds where the adaptive adversary differs", differing, 0, 0),
        ]
    label, table = next(iter(tables.items()))
    exp3 = _regrets("exp3", table, 64, seed)
    bound = regret_bound("exp3", gym.make(_TABLE, losses=table)) or np.nan
    checks.append(at_most(f"exp3: regret on {label}'s table, T = {horizon:,}", exp3[-1], bound))

    def draw(figure: "Figure") -> None:
        (axes,) = panels(figure)
        for size, ((name, line), colour) in enumerate(zip(lines.items(), COLOURS, strict=False)):
            series(
                axes, _HORIZONS, line, color=colour, ms=9 - 4 * size, label=f"{name}, on its table"
            )
        series(axes, _HORIZONS, exp3, color=GREY, label=f"exp3, on {label}'s table")
        axes.plot([0, horizon], [0, share * horizon], "k:", label="$T (1 - 1/K)$")
        axes.set(xlabel="horizon $T$", ylabel="regret")
        axes.legend(frameon=False)

    return Finding(checks, draw)
