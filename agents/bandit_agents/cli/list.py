"""``bandit-envs list``."""

import inspect
import pkgutil
import textwrap

import gymnasium as gym

from bandit_agents.registry import AGENTS
from bandit_envs.registration import bandit_ids


def command() -> None:
    """List the ids and the agents, with their arguments and defaults."""
    ids = {env_id: str(gym.spec(env_id).entry_point) for env_id in bandit_ids()}
    for heading, entries in ("Ids (--set key=value)", ids), ("Agents (name:key=value)", AGENTS):
        print(f"{heading}\n")
        for name, path in entries.items():
            maker = pkgutil.resolve_name(path)
            parameters = inspect.signature(maker).parameters.values()
            arguments = ", ".join(
                x.name if x.default is x.empty else f"{x.name}={x.default!r}" for x in parameters
            )
            print(f"  {name}")
            for text in filter(None, [maker.__doc__.strip().splitlines()[0], arguments]):
                print(textwrap.indent(textwrap.fill(text, 90), " " * 6))
        print()
    print("An argument left as None is set from the game.")
