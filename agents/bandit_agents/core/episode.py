"""One agent, one environment, one episode."""

import contextlib
import itertools
import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.core.agent import (
    Agent,
    is_compiled,
    plays_batches,
    reads_arrivals,
    takes_observation,
)
from bandit_agents.core.family import check_privacy, privacy_cost
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.pace import Cost, Pace, affordable_rounds
from bandit_agents.core.player import Player, declares_policy
from bandit_agents.core.protocols import AgentLike, OneRunAgent, StatesPolicy
from bandit_envs import Score, describe, score
from bandit_envs.checks import overrides
from bandit_envs.core.game import Game
from bandit_envs.core.round import Round
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.envs.game_wrapper import is_plain, rounds_allowed
from bandit_envs.envs.interface import Env, chain, game_of, is_vector
from bandit_envs.envs.observations import tapped
from bandit_envs.envs.single import single_env
from bandit_envs.streams import check_seed
from bandit_envs.wrappers import DeclaredPolicy, RegretReward
from bandit_envs.wrappers.actions import action_wrapper

_OPENING_ROUNDS = 32
_REWARD_IS_UNSEEN = (
    "a wrapper changes the reward and not the observation, which does nothing to {agent}: agents "
    "learn from the loss in obs[0], and are scored on the game's own losses. To poison what they "
    "see, change obs[0]. To change the losses themselves, subclass BatchAdversary"
)


def episode(
    env: Env, agent: OneRunAgent, seed: int | None, pauses: Iterable[int] = ()
) -> Iterator[None]:
    """Play an episode by the quickest route that skips no user's code.

    Pause after the reset, at the end, and at least at the rounds in ``pauses``.
    """
    if plays_batches(agent) and is_plain(env) and not env.render_mode:
        env.reset(seed=seed)
        batch = single_env(env).batch
        agent.attach(env, batch.round)
        yield
        length = rounds_allowed(env)
        for until in itertools.chain(itertools.takewhile(lambda t: t < length, pauses), [length]):
            agent.player.play(batch, until)
            yield
    else:
        yield from rounds(env, agent, seed)


def timed(run: Iterator[None], env: Env, pace: Pace) -> Iterator[int]:
    """Go on with an episode that has begun, and note its pace. Yield the round of each pause."""
    base = single_env(env)
    before = base.round
    began = time.perf_counter()
    for _ in run:
        t = base.round
        pace.add(time.perf_counter() - began, t - before)
        yield t
        before = t
        began = time.perf_counter()


def rounds(env: Env, agent: OneRunAgent, seed: int | None) -> Iterator[None]:
    """Play an episode through ``env.step``, pausing after the reset and after each step."""
    _require_knows_of_delays(env, agent)
    with tapped(env) as tap:
        agent.reset(env, seed=seed)
        observation, _ = env.reset(seed=seed)
        if isinstance(agent, Agent) and agent._player:
            agent.player.round.read_context(tap.latest if tap else observation)
        policy_of = _policy_to_declare(env, agent)
        base = single_env(env)
        is_shown = takes_observation(agent)
        watches_reward = _may_lose_a_reward(env, agent)
        game = describe(env)
        is_sent_as_it_is = action_wrapper(env) is not None
        terminated = truncated = False
        yield
        while not (terminated or truncated):
            action = agent.act(observation) if is_shown else agent.act()
            if policy_of and (policy := policy_of()) is not None:
                base.declare(policy)
            sent = action if is_sent_as_it_is else game.admitted(action)
            observation, reward, terminated, truncated, info = env.step(sent)
            seen = tap.latest if tap else observation
            if watches_reward and _changes_reward_alone(base.batch.round, seen, float(reward)):
                warnings.warn(_REWARD_IS_UNSEEN.format(agent=label_of(agent)), stacklevel=1)
                watches_reward = False
            agent.observe(seen, info)
            yield


def _may_lose_a_reward(env: Env, agent: OneRunAgent) -> bool:
    """Tell whether a user's wrapper may mean to reach an agent that learns, by the reward."""
    learns = agent.learns if isinstance(agent, Agent) else True
    return learns and not is_plain(env) and not any(isinstance(x, RegretReward) for x in chain(env))


def _changes_reward_alone(round: Round, observation: np.ndarray, reward: float) -> bool:
    if math.isclose(reward, -round.loss[0], rel_tol=ROUNDING):
        return False
    return math.isclose(observation[0], round.observed[0, 0], rel_tol=ROUNDING)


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
            f'["arrived_{describe(env).played}s"] and ["arrived_losses"], and set '
            'feedback = "delayed" on the class; or write it as a BatchAgent'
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
    game = game_of(env)
    if not privacy_cost(agent, None, game):
        for _ in episode(env, agent, seed):
            pass
        return score(env)
    check_privacy_before(agent, game, rounds_allowed(env))
    pace = Pace()
    run = episode(env, agent, seed, pauses=(2**n for n in itertools.count()))
    next(run)
    for _ in timed(run, env, pace):
        pass
    check_privacy_after(agent, agent.player if plays_batches(agent) else None, game, pace)
    return score(env)


def check_privacy_before(agent: OneRunAgent, game: Game, length: int) -> None:
    """Before one episode, look for draws given away, as far as a slow agent can afford."""
    twins = privacy_cost(agent, None, game)
    if twins and not is_compiled(agent):
        check_privacy(agent, None, game, affordable_rounds(Cost(length, length), twins))


def check_privacy_after(agent: OneRunAgent, player: Player | None, game: Game, pace: Pace) -> None:
    """After one episode, look further if the agent was fast: that should cost little more."""
    if is_compiled(agent) or not pace.is_slow:
        opening = min(math.ceil(game.description.horizon / 50), _OPENING_ROUNDS)
        check_privacy(agent, player, game, opening)
