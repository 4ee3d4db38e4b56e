"""Proved bounds and exact values, gathered from the families of games."""

from bandit_agents.arms.adversarial.minimax import Minimax, minimax_regret
from bandit_agents.arms.bounds import (
    gap_bound,
    high_probability_bound,
    lower_bound,
    pseudo_regret_bound,
    resolved,
)
from bandit_agents.core.family import family_of
from bandit_agents.core.protocols import AgentLike
from bandit_envs import Description
from bandit_envs.envs.interface import Env

__all__ = [
    "Minimax", "gap_bound", "high_probability_bound", "lower_bound", "minimax_regret",
    "pseudo_regret_bound", "regret_bound",
]  # fmt: skip


def regret_bound(agent: AgentLike, game: Env | Description) -> float | None:
    """Return the best proved bound on mean realized regret, or ``None`` if no theorem applies.

    A bound on pseudo-regret that holds for every fixed table serves for oblivious losses, random
    ones included. Against an adaptive adversary it does not: only a high-probability bound does.

    Example:
        >>> round(regret_bound("exp3", gym.make("StochasticBandit-v0", arms=2, horizon=10_000)))
        167
    """
    agent, game = resolved(agent, game)
    return family_of(game).bound(agent, game)
