"""Agents by name, as in ``exp3-ix:eta=0.01``."""

import functools
import inspect
import os
import pkgutil
import re
import reprlib
import zipfile
from collections.abc import Callable
from typing import Any, cast

from bandit_agents.core.agent import settings
from bandit_agents.core.batch_agent import BatchAgent, FromBatch
from bandit_agents.core.protocols import AgentLike, OneRunAgent
from bandit_agents.registry import AGENTS, SAVED_AGENTS, SB3_AGENT
from bandit_envs.checks import known_arguments, unknown
from bandit_envs.core.policy_function import is_torch_module
from bandit_envs.envs.specs import SB3Model
from bandit_envs.tables.settings import parse_settings

_PROTOCOL = ("reset", "act", "observe")
_USE_POLICY = (
    "To play it, give bandit_agents.Policy(net), with logits=True if it returns logits and "
    "features=True if it reads HistoryFeatures. On the command line, put agent = Policy(net) in a "
    "module, and give module:agent"
)
_SAVED_POLICY = re.compile(r"(.*\.zip)(?::(\w+=.*))?", re.IGNORECASE | re.DOTALL)
_USERS_CLASS = re.compile(r"([\w.]+:[A-Za-z_][\w.]*)(?::(.*))?")


def make_agent(spec: AgentLike, **parameters: Any) -> Any:
    """Return the agent that ``spec`` stands for.

    Args:
        spec: ``"name"`` or ``"module:Class"``, either with ``":key=value,key=value"``; a saved
            or loaded Stable-Baselines3 model; a class or function that makes an agent; or an agent.
            A `BatchAgent` is given the methods of one that plays a single run.
        parameters: More settings, for a name or a class.

    Example:
        >>> make_agent("exp3:eta=0.1")
        Exp3(eta=0.1, gamma=0.0, anytime=False)
    """
    if isinstance(spec, os.PathLike):
        spec = os.fspath(spec)
    if isinstance(spec, str):
        if saved := split_file(spec):
            path, typed = saved
            return _load_agent(path, typed | parameters)
        target, typed = split_spec(spec)
        return _as_agent(pkgutil.resolve_name(target), typed | parameters)
    if isinstance(spec, SB3Model):
        return pkgutil.resolve_name(SB3_AGENT)(spec, **parameters)
    return _as_agent(spec, parameters)


def _load_agent(path: str, parameters: dict[str, Any]) -> OneRunAgent:
    """Load what robust training saved or, failing that, a Stable-Baselines3 model."""
    if zipfile.is_zipfile(path):
        for member, learned in SAVED_AGENTS.items():
            if zipfile.Path(path, member).exists():
                return pkgutil.resolve_name(learned).load(path, **parameters)
    return pkgutil.resolve_name(SB3_AGENT)(path, **parameters)


def _as_agent(given: object, parameters: dict[str, Any]) -> OneRunAgent:
    """Return the agent that is given, or that a class or a function makes."""
    if callable(given) and (isinstance(given, type) or _is_factory(given, parameters)):
        if parameters:
            known_arguments(given, parameters)
        given = given(**parameters)
    elif parameters:
        raise TypeError(f"{given!r} is already made, and cannot be given {', '.join(parameters)}")
    if isinstance(given, BatchAgent):
        return FromBatch(given)
    missing = [method for method in _PROTOCOL if not hasattr(given, method)]
    if missing and callable(given):
        raise TypeError(
            f"{label_of(given)} is a function or a network, and no agent. {_USE_POLICY}"
        )
    if missing:
        raise TypeError(f"{given!r} is not an agent: it has no {', '.join(missing)} method")
    return cast(OneRunAgent, given)


def _is_factory(function: Callable[..., object], given: dict[str, Any]) -> bool:
    """A function that needs a first argument, and is not given it, is taken for a policy."""
    if isinstance(function, BatchAgent | OneRunAgent) or is_torch_module(function):
        return False
    first = next(iter(inspect.signature(function).parameters.values()), None)
    needs_first = first and first.default is first.empty and first.kind < first.VAR_POSITIONAL
    return not needs_first or bool(given)


def split_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Return a typed agent's ``module:Class`` and its settings. Nothing is imported."""
    spec = spec.strip()
    name, _, typed = spec.partition(":")
    if name.lower().endswith((".pt", ".pth")):
        raise ValueError(f"{name} holds a torch network, which is no agent. {_USE_POLICY}")
    if name.lower() in AGENTS:
        target = AGENTS[name.lower()]
    elif users := _USERS_CLASS.fullmatch(spec):
        target = users[1]
        typed = users[2] or ""
    else:
        raise ValueError(unknown("agent", name, AGENTS))
    return target, parse_settings(typed)


def split_file(spec: str) -> tuple[str, dict[str, Any]] | None:
    """Return the path and the settings of ``policy.zip:key=value``, or ``None`` for a name."""
    saved = _SAVED_POLICY.fullmatch(spec)
    is_setting = spec.partition(":")[0].lower() in AGENTS
    return (saved[1], parse_settings(saved[2] or "")) if saved and not is_setting else None


def label_of(spec: object) -> str:
    """Return the label that results give an agent: as typed, or as it could be typed."""
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    if isinstance(spec, FromBatch):
        return label_of(spec.agent)
    if isinstance(spec, functools.partial):
        return with_settings(label_of(spec.func), spec.keywords)
    is_maker = inspect.isclass(spec) or inspect.isroutine(spec)
    maker = cast(type, spec) if is_maker else type(spec)
    path = f"{maker.__module__}:{maker.__qualname__}"
    name = next((name for name, target in AGENTS.items() if target == path), maker.__name__)
    return name if is_maker else with_settings(name, settings(spec))


def with_settings(label: str, given: dict[str, Any]) -> str:
    """Add settings to a label, which may have some already."""
    if not given:
        return label
    separator = "," if ":" in label and "=" in label else ":"
    return f"{label}{separator}{as_typed(given)}"


def as_typed(given: dict[str, Any]) -> str:
    """Write settings as they could be typed after a name."""
    return ",".join(f"{name}={_short(value)}" for name, value in given.items())


def _short(value: object) -> str:
    if isinstance(value, str | os.PathLike | int | float):
        return str(value)
    if isinstance(value, OneRunAgent | BatchAgent):
        return label_of(value)  # Its repr would hold its address, which differs each time.
    return getattr(value, "__name__", None) or " ".join(reprlib.repr(value).split())
