"""A method: one way of training, played as an agent for each training seed."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bandit_agents.comparison.statistics.estimates import TRAINING_SEED
from bandit_agents.core.agent import Agent
from bandit_agents.core.names import label_of, split_file
from bandit_agents.core.protocols import AgentLike, OneRunAgent

Member = tuple[dict[str, str], AgentLike]
"""An agent, with the tags of its rows in results."""


def members(given: AgentLike | Sequence[AgentLike], folder: Path = Path()) -> list[Member]:
    """Return the agents of a list or a pattern of files, each tagged with its training seed.

    The tag is the text that was typed, or else the place in the list. Any other agent comes back
    alone, with no tag. Patterns start at ``folder``.
    """
    if isinstance(given, Sequence) and not isinstance(given, str):
        agents = [one for item in given for one in _matching(item, folder)]
    elif _pattern(given, folder):
        agents = _matching(given, folder)
    else:
        return [({}, given)]
    if not agents:
        raise ValueError("a method's list of training seeds is empty")
    found: dict[str, AgentLike] = {}
    for place, agent in enumerate(agents):
        name = os.fspath(agent) if isinstance(agent, str | os.PathLike) else str(place)
        if isinstance(agent, list | tuple):
            raise ValueError("a method is a list of agents, and cannot hold another list")
        if name in found or any(agent is other for other in found.values()):
            raise ValueError(
                f"a method lists agent {name} twice, which would pass for two training seeds"
            )
        found[name] = agent
    return [({TRAINING_SEED: name}, agent) for name, agent in found.items()]


def label_of_method(given: object) -> str:
    if isinstance(given, list | tuple):
        raise ValueError('a list of training seeds needs a label, as in {"ppo": [a, b, c]}')
    return label_of(given)


def _pattern(given: object, folder: Path) -> str | None:
    saved = split_file(os.fspath(given)) if isinstance(given, str | os.PathLike) else None
    if saved and re.search(r"[*?[]", saved[0]) and not os.path.lexists(folder / saved[0]):
        return saved[0]
    return None


def _matching(given: AgentLike, folder: Path) -> list[AgentLike]:
    if not (pattern := _pattern(given, folder)):
        return [given]
    # Path.glob takes no absolute pattern.
    files = glob.glob(os.path.expanduser(pattern), root_dir=folder)  # noqa: PTH111, PTH207
    if not files:
        raise FileNotFoundError(f"no file matches {pattern}: looked in {folder.absolute()}")
    files.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return [name + label_of(given).removeprefix(pattern) for name in files]


def check_trainings(agents: Iterable[tuple[str, Mapping[str, object], OneRunAgent]]) -> None:
    """Refuse a method whose training seeds differ in more than the seed.

    Args:
        agents: Each one's label, tags and agent.
    """
    first_seen: dict[tuple[str, str], tuple[object, object]] = {}
    for label, tags, agent in agents:
        if TRAINING_SEED not in tags or not isinstance(agent, Agent):
            continue
        for setting, value in agent.training().items():
            other, first = first_seen.setdefault((label, setting), (tags[TRAINING_SEED], value))
            if value != first:
                raise ValueError(
                    f"{label} mixes two trainings, and would score them as seeds of one method: "
                    f"{setting} is {first} in {other}, and {value} in {tags[TRAINING_SEED]}. "
                    "Remove the stale one, or give each its own label"
                )
