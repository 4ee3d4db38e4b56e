"""Sweeps: the same game or agent at several values of its settings."""

import dataclasses
import functools
import inspect
import itertools
import math
import numbers
import os
import pkgutil
import re
from collections.abc import Iterable, Mapping, Sized
from typing import Any

import gymnasium as gym
import numpy as np

from bandit_agents.comparison.statistics.tally import OWN_COLUMNS
from bandit_agents.core.names import as_typed, make_agent, split_file, split_spec
from bandit_agents.core.protocols import AgentLike, EnvLike
from bandit_envs.checks import whole
from bandit_envs.registration import maker_of

Settings = dict[str, Any]
Sweep = dict[str, list[Any]]

MAX_MATCHES = 10_000
MAX_ALL_RUNS = 10**8


def grid(values: Mapping[str, list[Any]]) -> list[Settings]:
    """Return every combination."""
    whole("the number of combinations", math.prod(map(len, values.values())), 1, MAX_MATCHES)
    return [dict(zip(values, x, strict=True)) for x in itertools.product(*values.values())]


def as_lists(table: Mapping[str, Any]) -> Sweep:
    if not isinstance(table, Mapping):
        raise ValueError(f'a sweep has values by name, as in {{"eta": [0.1, 1]}}, got {table!r}')
    for name, values in table.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Sized) or not len(values):
            raise ValueError(f"{name} must be a list of values to try, got {values!r}")
        whole(f"the number of combinations, in values of {name},", len(values), 1, MAX_MATCHES)
    return {name: list(x.tolist() if hasattr(x, "tolist") else x) for name, x in table.items()}


def swept_columns(of_env: Settings, of_agent: Settings) -> Settings:
    """Return a match's swept settings as columns of its results: each a number, or else text."""
    columns: Settings = {}
    for side, swept in ("env", of_env), ("agent", of_agent):
        for name, value in swept.items():
            if name != "horizon" or side == "agent":
                column = f"{side}.{name}" if name in OWN_COLUMNS or name in columns else name
                columns[column] = plain_value(value)
    return columns


def plain_value(value: object) -> object:
    """Return a number, a truth value or ``None`` as Python's own, and anything else as text."""
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = value is None or isinstance(value, numbers.Real)
    return value if is_plain else as_typed({"": value}).removeprefix("=")


def without_setting(label: str, column: str) -> str:
    """Take a swept setting out of a label."""
    name = re.escape(column.rpartition(".")[2])
    setting = rf"([:,]){name}=.*?(?:,(?=\w+=)|(?=( \(tuned\))?$))"
    return re.sub(r"[:,](?=( \(tuned\))?$)", "", re.sub(setting, r"\1", label))


def split_sweep(
    sweep: Mapping[str, Any], envs: Iterable[EnvLike], agents: list[AgentLike]
) -> list[Sweep]:
    """Return the games' part of a sweep, and the agents'."""
    sides: dict[str, Sweep] = {"env": {}, "agent": {}}
    if not sweep:
        return list(sides.values())
    of_games = {"horizon"}.union(*map(_game_settings, envs))
    of_agents = set().union(*map(open_settings, agents))
    for key, values in as_lists(sweep).items():
        side, _, name = key.rpartition(".")
        if not side and name in of_games and name in of_agents:
            raise ValueError(
                f"the game and an agent both have {name}: sweep env.{name} or agent.{name}"
            )
        if not side and name in of_agents:
            side = "agent"
        elif not side and name in of_games:
            side = "env"
        if side not in sides or (side == "agent" and name not in of_agents):
            raise ValueError(
                f"cannot sweep {key}. The agents leave open {sorted(of_agents)}, and the game has "
                f"{sorted(of_games)}. For an agent of your own, give its class; for a game made "
                f"by a function of **kwargs, sweep env.{name}"
            )
        typed = [as_typed({name: value}) for value in values]
        if len(set(typed)) < len(typed):
            raise ValueError(
                f"two values of {name} are written alike: {max(typed, key=typed.count)}"
            )
        sides[side][name] = values
    return list(sides.values())


def _game_settings(env: EnvLike) -> set[str]:
    if isinstance(env, str) and (env_id := env.rpartition(":")[2]) in gym.registry:
        return _parameters(maker_of(env_id))
    return _parameters(env)


def open_settings(agent: AgentLike) -> set[str]:
    """Return the settings of an agent that were not typed after its name."""
    if isinstance(agent, str | os.PathLike):
        if saved := split_file(os.fspath(agent)):
            return _parameters(type(make_agent(agent))) - {"model", *saved[1]}
        target, typed = split_spec(os.fspath(agent))
        return _parameters(pkgutil.resolve_name(target)) - set(typed)
    if isinstance(agent, type | functools.partial) or inspect.isfunction(agent):
        return _parameters(agent)
    return _parameters(type(agent)) if dataclasses.is_dataclass(agent) else set()


def _parameters(maker: object) -> set[str]:
    found = inspect.signature(maker).parameters.values() if callable(maker) else []
    return {x.name for x in found if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)}


def with_values(agent: AgentLike, swept: Settings) -> AgentLike:
    """Return the agent at these settings, in a form that `make_agent` takes."""
    if not swept:
        return agent
    if dataclasses.is_dataclass(agent) and not isinstance(agent, type):
        return dataclasses.replace(agent, **swept)
    return functools.partial(make_agent, agent, **swept)
