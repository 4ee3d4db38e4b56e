"""Refuses a user's generator that every run would find in the same state.

Such runs replay perfectly, and are not independent: their intervals would be false.
"""

import itertools
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

from bandit_agents.core.episode import episode, timed
from bandit_agents.core.pace import Pace
from bandit_agents.core.protocols import OneRunAgent
from bandit_envs.checks import is_ours
from bandit_envs.core.round import Round
from bandit_envs.envs.interface import Env, chain

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_DEPTH = 5
_ITEMS = 64


States = set[tuple[str, bytes]]
"""The name and the state of each of some generators."""


def check_generators(new_run: Callable[[], tuple[Env, OneRunAgent]], slow_rounds: int) -> None:
    """Refuse a run, a new environment and agent, that draws from a generator it has not seeded.

    The run is played only if it holds such a generator, and then for ``slow_rounds`` if it is slow.
    """
    env, agent = new_run()
    wrappers = [x for x in chain(env) if not is_ours(type(x))]
    # An adversary that seeds its own generator in `start` means to play one fixed sequence.
    as_made = _states(agent, *wrappers)
    of_wrappers = _states(*wrappers)
    run = episode(env, agent, 0, pauses=itertools.count(1))
    next(run)
    constant = _states(agent)
    if constant:  # Another seed must leave the agent's generators in another state.
        constant &= _states_after_reset(*new_run(), seed=1)
    names = {name for name, _ in as_made}
    drawn_from = {(name, state) for name, state in constant - as_made if name in names}
    unseeded = (constant | of_wrappers) & _states(agent, *wrappers)
    if unseeded and not drawn_from:
        pace = Pace()
        for t in timed(run, env, pace):
            is_spent = t >= max(slow_rounds, 2) and pace.is_slow
            if is_spent or (t <= slow_rounds and unseeded - _states(agent, *wrappers)):
                break
        drawn_from = unseeded - _states(agent, *wrappers)
    if drawn_from:
        name, _ = min(drawn_from)
        raise ValueError(
            f"every run would draw the same numbers from the generator {name}: seed it from an "
            "agent's reset(env, seed), or use the rng that begin or an adversary's start is given"
        )


def _states_after_reset(env: Env, agent: OneRunAgent, seed: int) -> States:
    next(episode(env, agent, seed))
    return _states(agent)


def _states(*owners: object) -> States:
    return {found for x in owners for found in _generators(x, "", _DEPTH)}


def _generators(value: object, name: str, depth: int) -> Iterator[tuple[str, bytes]]:
    """Yield each generator within an object, named after the class that holds it."""
    if isinstance(value, _GENERATORS):
        yield name, pickle.dumps(value.getstate() if isinstance(value, random.Random) else value)
    elif isinstance(value, getattr(sys.modules.get("torch"), "Generator", ())):
        yield name, value.get_state().numpy().tobytes()  # type: ignore[attr-defined]
    elif depth:
        if isinstance(value, dict):
            members = value
        elif isinstance(value, list | tuple):
            members = dict(enumerate(value[:_ITEMS]))
        else:
            members = getattr(value, "__dict__", {})
            name = type(value).__name__
        for key, member in members.items():
            if not isinstance(member, gym.Env | type | types.ModuleType | Round):
                yield from _generators(member, f"{name}.{key}", depth - 1)
