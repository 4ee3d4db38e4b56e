"""Refuses a user's generator that every run would find in the same state.

Such runs replay perfectly, and are not independent: their intervals would be false.
"""

import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np

from bandit_agents.core.episode import rounds
from bandit_agents.core.protocols import OneRunAgent
from bandit_envs.checks import is_ours
from bandit_envs.envs.interface import Env, chain

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_DEPTH = 4
_ITEMS = 64


def check_generators(new_run: Callable[[], tuple[Env, OneRunAgent]]) -> None:
    """Refuse a run, a new environment and agent, that draws from a generator it has not seeded."""
    env, agent = new_run()
    wrappers = [x for x in chain(env) if not is_ours(type(x))]
    # An adversary that seeds its own generator in `start` means to play one fixed sequence.
    unseeded = _states(*wrappers)
    episode = rounds(env, agent, 0)
    next(episode)
    if _states(agent):
        other_env, other_agent = new_run()
        next(rounds(other_env, other_agent, 1))
        unseeded |= _states(other_agent)
    if unseeded := unseeded & _states(agent, *wrappers):
        for _ in episode:
            pass
    if drawn_from := unseeded - _states(agent, *wrappers):
        name, _ = min(drawn_from)
        raise ValueError(
            f"every run would draw the same numbers from the generator {name}: seed it from an "
            "agent's reset(env, seed), or use the rng that an adversary's start is given"
        )


def _states(*owners: object) -> set[tuple[str, bytes]]:
    return {found for x in owners for found in _generators(x, type(x).__name__, _DEPTH)}


def _generators(value: object, name: str, depth: int) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the state of each generator within an object."""
    if isinstance(value, _GENERATORS):
        yield name, pickle.dumps(value.getstate() if isinstance(value, random.Random) else value)
    elif isinstance(value, getattr(sys.modules.get("torch"), "Generator", ())):
        yield name, value.get_state().numpy().tobytes()  # type: ignore[attr-defined]
    elif depth:
        members = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        if isinstance(value, list | tuple):
            members = dict(enumerate(value[:_ITEMS]))
        for key, member in members.items():
            if not isinstance(member, gym.Env | type | types.ModuleType):
                yield from _generators(member, f"{name}.{key}", depth - 1)
