"""One agent, one environment, one episode."""

import contextlib
import math
from collections.abc import Callable, Iterator

from numpy.typing import ArrayLike

from bandit_agents.core.agent import Agent, plays_batches, reads_arrivals, takes_observation
from bandit_agents.core.family import check_privacy
from bandit_agents.core.names import make_agent
from bandit_agents.core.player import declares_policy
from bandit_agents.core.protocols import AgentLike, OneRunAgent, StatesPolicy
from bandit_envs import Score, describe, score
from bandit_envs.checks import overrides
from bandit_envs.envs.game_wrapper import is_plain, rounds_allowed
from bandit_envs.envs.interface import Env, chain, game_of, is_vector
from bandit_envs.envs.observations import tapped
from bandit_envs.envs.single import single_env
from bandit_envs.streams import check_seed
from bandit_envs.wrappers import DeclaredPolicy

_OPENING_ROUNDS = 32


def rounds(env: Env, agent: OneRunAgent, seed: int | None) -> Iterator[None]:
    """Play an episode through ``env.step``, pausing after the reset and after each step."""
    _require_knows_of_delays(env, agent)
    with tapped(env) as tap:
        agent.reset(env, seed=seed)
        observation, _ = env.reset(seed=seed)
        if isinstance(agent, Agent) and agent._player:
            agent.player.round.read_context(tap.latest if tap else observation)
        policy_of = _policy_to_declare(env, agent)
        declare = single_env(env).declare
        is_shown = takes_observation(agent)
        terminated = truncated = False
        yield
        while not (terminated or truncated):
            action = agent.act(observation) if is_shown else agent.act()
            if policy_of and (policy := policy_of()) is not None:
                declare(policy)
            observation, _, terminated, truncated, info = env.step(action)
            agent.observe(tap.latest if tap else observation, info)
            yield


def _policy_to_declare(env: Env, agent: OneRunAgent) -> Callable[[], ArrayLike | None] | None:
    """Return the agent's ``policy``, if that is to be declared each round."""
    # Were the agent silent, DeclaredPolicy would speak for it with another's policy.
    is_asked = any(isinstance(member, DeclaredPolicy) for member in chain(env))
    if isinstance(agent, StatesPolicy) and (is_asked or declares_policy(agent, describe(env))):
        return agent.policy
    return None


def _require_knows_of_delays(env: Env, agent: OneRunAgent) -> None:
    learns_from_records = isinstance(agent, Agent) and not overrides(agent, Agent, "observe")
    if describe(env).is_delayed and not (learns_from_records or reads_arrivals(agent)):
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
def play(env: Env, agent: AgentLike, seed: int | None = None) -> Score:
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
    if is_vector(env):
        raise TypeError(
            "play takes a single environment, not a vector one: compare plays many runs"
        )
    agent = make_agent(agent)
    seed = None if seed is None else check_seed(seed)
    if plays_batches(agent) and is_plain(env) and not env.render_mode:
        env.reset(seed=seed)
        batch = single_env(env).batch
        agent.attach(env, batch.round)
        agent.player.play(batch, rounds_allowed(env))
    else:
        for _ in rounds(env, agent, seed):
            pass
    game = game_of(env)
    # One episode should cost little more than itself, so only its opening is looked at.
    opening = min(math.ceil(game.description.horizon / 50), _OPENING_ROUNDS)
    check_privacy(agent, agent.player if plays_batches(agent) else None, game, opening)
    return score(env)
