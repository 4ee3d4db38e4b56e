"""One agent, one environment, one episode."""

import contextlib
from collections.abc import Iterator
from typing import Any, cast

import gymnasium as gym

from bandit_agents.core.agent import Agent, plays_batches, takes_observation
from bandit_agents.core.hints import AgentLike
from bandit_agents.core.names import make_agent
from bandit_agents.core.player import declares_policy
from bandit_envs import Score, describe, score
from bandit_envs.checks import overrides
from bandit_envs.envs.game_wrapper import is_plain, rounds_allowed
from bandit_envs.envs.interface import chain
from bandit_envs.envs.observations import tapped
from bandit_envs.envs.single import BanditEnv
from bandit_envs.streams import check_seed
from bandit_envs.wrappers import DeclaredPolicy


def rounds(env: Any, agent: Any, seed: int | None) -> Iterator[None]:
    """Play an episode through ``env.step``, pausing after the reset and after each step."""
    _require_knows_of_delays(env, agent)
    with tapped(env) as tap:
        agent.reset(env, seed=seed)
        observation, _ = env.reset(seed=seed)
        if isinstance(agent, Agent) and agent._player:
            agent.player.round.read_context(tap.latest if tap else observation)
        # Were the agent silent, DeclaredPolicy would speak for it with another's policy.
        is_asked = any(isinstance(member, DeclaredPolicy) for member in chain(env))
        declares = hasattr(agent, "policy") and (is_asked or declares_policy(agent, describe(env)))
        declare, is_shown = env.unwrapped.declare, takes_observation(agent)
        terminated = truncated = False
        yield
        while not (terminated or truncated):
            action = agent.act(observation) if is_shown else agent.act()
            if declares and (policy := agent.policy()) is not None:
                declare(policy)
            observation, _, terminated, truncated, info = env.step(action)
            agent.observe(tap.latest if tap else observation, info)
            yield


def _require_knows_of_delays(env: Any, agent: Any) -> None:
    is_ours = isinstance(agent, Agent) and not overrides(agent, Agent, "observe")
    knows = is_ours or getattr(agent, "feedback", None) == "delayed"
    if describe(env).feedback == "delayed" and not knows:
        raise ValueError(
            f"these losses are delayed, and {type(agent).__name__}.observe would take obs[0] for "
            'this round\'s. Learn from the first info["arrivals"] of info["arrived_rounds"], '
            '["arrived_arms"] and ["arrived_losses"], and set feedback = "delayed" on the class; '
            "or write it as a BatchAgent"
        )


@contextlib.contextmanager
def exit_as_error() -> Iterator[None]:
    """A user's ``sys.exit`` must not pass for a comparison that ended well."""
    try:
        yield
    except SystemExit as exit:
        raise RuntimeError(f"the agent or the game called sys.exit({exit.code!r})") from exit


@exit_as_error()
def play(env: gym.Env[Any, Any], agent: AgentLike, seed: int | None = None) -> Score:
    """Play one episode and return its score. The agent's policy is declared each round.

    Args:
        env: A single environment, under any wrappers.
        agent: An agent, or anything that `make_agent` takes.
        seed: Seeds both. A row's ``seed`` from ``compare`` replays that run.

    Example:
        >>> env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=10)
        >>> play(env, "greedy", seed=0).regret  # It tries the bad arm once.
        1.0
    """
    if hasattr(env, "num_envs"):
        raise TypeError(
            "play takes a single environment, not a vector one: compare plays many runs"
        )
    agent, seed = make_agent(agent), None if seed is None else check_seed(seed)
    if plays_batches(agent) and is_plain(env) and not env.render_mode:
        env.reset(seed=seed)
        batch = cast(BanditEnv, env.unwrapped).batch
        agent.attach(env, batch.round)
        agent.player.play(batch, rounds_allowed(env))
    else:
        for _ in rounds(env, agent, seed):
            pass
    return score(env)
