"""How the claims play their games."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from bandit_agents.comparison.compare import compare
from bandit_agents.core.copies import start_batch
from bandit_agents.core.names import make_agent
from bandit_agents.core.player import Player
from bandit_agents.core.protocols import AgentLike
from bandit_envs.core.game import Batch
from bandit_envs.envs.interface import Env, game_of
from bandit_envs.streams import run_seeds

THRESHOLD = "AdaptiveEXP3Adversary-v0"


def played(
    env: str, agent: AgentLike, runs: int, seed: int, regrets: Iterable[str] = (), **game: object
) -> pd.DataFrame:
    """Return `compare`'s table of runs for one agent."""
    return compare(env, [agent], env_kwargs=game, runs=runs, seed=seed, regrets=regrets).runs


def swept(
    env: str, agent: AgentLike, runs: Mapping[int, int], seed: int, **game: Any
) -> list[pd.DataFrame]:
    """Play each horizon in ``runs``, on seeds of its own, so that the tables are independent."""
    return [
        played(env, agent, count, (seed + horizon) % 2**64, horizon=horizon, **game)
        for horizon, count in runs.items()
    ]


def started(env: Env, agent: AgentLike, runs: int, seed: int) -> tuple[Player, Batch]:
    """Return a player and its batch, for an experiment that looks inside the runs."""
    return start_batch(make_agent(agent), game_of(env), run_seeds(seed, range(runs)))
