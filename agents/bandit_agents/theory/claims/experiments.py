"""How the claims play their games."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bandit_agents.comparison.compare import compare
from bandit_agents.core.batches import start_batch
from bandit_agents.core.names import make_agent
from bandit_envs.envs.interface import game_of
from bandit_envs.streams import run_seeds

THRESHOLD = "AdaptiveEXP3Adversary-v0"


def played(env: str, agent: Any, runs: int, seed: int, regrets: Any = (), **game: Any) -> Any:
    """Return `compare`'s table of runs for one agent."""
    return compare(env, [agent], env_kwargs=game, runs=runs, seed=seed, regrets=regrets).runs


def swept(
    env: str, agent: Any, runs: Mapping[int, int], seed: int, **game: Any
) -> list[pd.DataFrame]:
    """Play each horizon in ``runs``, on seeds of its own, so that the tables are independent."""
    return [
        played(env, agent, count, (seed + horizon) % 2**64, horizon=horizon, **game)
        for horizon, count in runs.items()
    ]


def started(env: Any, agent: Any, runs: int, seed: int) -> tuple[Any, Any]:
    """Return a player and its batch, for an experiment that looks inside the runs."""
    return start_batch(make_agent(agent), game_of(env), run_seeds(seed, range(runs)))
