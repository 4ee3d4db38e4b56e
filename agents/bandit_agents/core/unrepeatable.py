"""Agents with ``repeatable = False``, which are played themselves where others are copied."""

import itertools
from collections.abc import Iterable

from bandit_agents.core.agent import Agent, plays_batches
from bandit_envs.checks import Copied, copied, is_repeatable


def own_copy(agent: Copied, name: str = "") -> Copied:
    """Return an agent that shares no state with this one, unless this one is not repeatable."""
    return copied(agent, name=name) if is_repeatable(agent) else agent


def innermost(agent: object) -> object:
    """Return the user's own object, beneath any agents of ours that play through it."""
    wrapped = agent.wrapped_agent() if isinstance(agent, Agent) else None
    return agent if wrapped is None else innermost(wrapped)


def plays_alone(agent: object) -> bool:
    """Tell whether it can play no batch but one of a single run: it would take a copy a run."""
    if is_repeatable(agent):
        return False
    if not plays_batches(agent):
        return True
    wrapped = agent.wrapped_agent()
    return hasattr(wrapped, "act") and plays_alone(wrapped)


def require_one_seat(agents: Iterable[object]) -> None:
    """Refuse an object that is not repeatable, and is given as two of a game's players."""
    played = [innermost(agent) for agent in agents if not is_repeatable(agent)]
    for one, other in itertools.combinations(played, 2):
        if one is other:
            raise ValueError(
                f"one {type(one).__name__} cannot take two seats of a game, since it is not "
                "repeatable, and so is never copied. Give its class, or a function that makes a "
                "new one; or give a tournament pairings= in which it does not meet itself"
            )


_turns = itertools.count()
_latest_turns: dict[int, int] = {}


class Turn:
    """A batch's hold on an agent. One that is not copied forgets it on beginning another."""

    def __init__(self, agent: object) -> None:
        self._agent = agent
        self._number = next(_turns)
        self._is_shared = not is_repeatable(agent)
        if self._is_shared:
            _latest_turns[id(agent)] = self._number

    def require_held(self) -> None:
        if self._is_shared and _latest_turns.get(id(self._agent), self._number) != self._number:
            raise RuntimeError(
                f"{type(self._agent).__name__} has begun other runs while these were under way. "
                "It is not repeatable, and so is never copied: make one for each game in play"
            )
