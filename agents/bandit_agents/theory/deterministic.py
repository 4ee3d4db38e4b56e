"""Why an agent must randomize: a deterministic one can be beaten by a fixed table."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from bandit_agents.core.agent import needed_feedback
from bandit_agents.core.copies import start_batch
from bandit_agents.core.episode import play
from bandit_agents.core.names import make_agent
from bandit_agents.core.protocols import AgentLike
from bandit_envs import wrappers
from bandit_envs.arrays import Matrix
from bandit_envs.checks import MAX_ARMS, MAX_HORIZON, MAX_TABLE_CELLS, whole
from bandit_envs.envs.interface import Env, game_of
from bandit_envs.streams import as_seeds

_RANDOM = "{} is not deterministic: {}, so no fixed table can foresee its play"


def defeating_table(agent: AgentLike, arms: int = 2, horizon: int = 1000) -> Matrix:
    """Return losses, ``[round, arm]``, on which a deterministic agent's regret is linear.

    It simulates a copy of the agent, and puts loss 1 on the arm that it is about to play and 0 on
    the rest. Played as ``AdversarialBandit-v0``, the table costs the agent 1 in every round, and
    the best arm at most T / K. An agent that proves to be random is refused.

    Args:
        agent: An agent, or anything that `make_agent` takes. It needs no ``policy``.

    Example:
        >>> table = defeating_table("ucb1", arms=4, horizon=100)
        >>> play(gym.make("AdversarialBandit-v0", losses=table), "ucb1").regret
        75.0
    """
    arms = whole("arms", arms, 2, MAX_ARMS)
    horizon = whole("horizon", horizon, 1, MAX_HORIZON)
    whole("horizon times arms", horizon * arms, 2, MAX_TABLE_CELLS)
    agent = make_agent(agent)
    table = np.zeros((horizon, arms))
    name = type(agent).__name__

    # A function of the round is asked for row t only at step t, by when the row is written.
    game = game_of(_env_for(agent, losses=table.__getitem__, horizon=horizon))
    player, batch = start_batch(agent, game, as_seeds([0]))
    for t, row in enumerate(table):
        (arm,) = player.actions()
        p = player.policies()
        if p is not None and p[0, arm] != 1:
            raise ValueError(_RANDOM.format(name, "its p_t is not a point mass"))
        row[arm] = 1
        player.play(batch, t + 1)

    if play(_env_for(agent, losses=table), copy.deepcopy(agent), seed=1).loss != horizon:
        raise ValueError(_RANDOM.format(name, "it played otherwise under another seed"))
    return table


def _env_for(agent: object, **arguments: Any) -> Env:
    env = gym.make("AdversarialBandit-v0", **arguments)
    return wrappers.FullInformation(env) if needed_feedback(agent) == "full" else env
