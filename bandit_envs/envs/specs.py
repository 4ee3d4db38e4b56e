"""Keeps an environment's spec cheap to copy and, where it can be, fit for JSON."""

import contextlib
import dataclasses
import os
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from bandit_envs.tables import Table, load_data, load_table, sources

_LISTED_CELLS = 100_000
_TABLES_OF_ARMS = ("losses", "gains", "prices", "relatives")
_TABLES_WITH_TEXT = ("features", "labels", "experts")


class Shared:
    """A large argument, which copies of the spec refer to and do not copy."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: dict[int, Any]) -> "Shared":
        return self


def unshared(value: Any) -> Any:
    return value.value if isinstance(value, Shared) else value


def _loaded(frame: Any, argument: str) -> Table:
    if argument == "means":  # Its rows are rounds in one game, and contexts in another.
        with contextlib.suppress(ValueError):
            return load_table(frame, argument)
    return (load_table if argument in _TABLES_OF_ARMS else load_data)(frame, argument)


def _must_stay_frames(arguments: dict[str, Any]) -> bool:
    """Tell whether these tables of examples would give another game as lists of their cells."""
    if all(arguments.get(name) is None for name in _TABLES_WITH_TEXT):
        return False
    if arguments.get("insist") or not sources.are_plain(arguments.values()):
        return True
    # A table of losses is listed without its column of ids or dates, which may pair its rows.
    frames = {x: arguments[x] for x in ("losses", "means") if hasattr(arguments.get(x), "columns")}
    return any(_loaded(frame, name).values.shape != frame.shape for name, frame in frames.items())


def _for_spec(value: Any, argument: str) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, sources.Sparse):
        return Shared(value)
    if isinstance(value, dict):
        is_large = sum(getattr(entry, "size", 0) for entry in value.values()) > _LISTED_CELLS
        if is_large or _must_stay_frames(value):
            return Shared(value)
        return {name: _for_spec(entry, name) for name, entry in value.items()}
    entries = value if isinstance(value, list | tuple) else [value]
    if any(hasattr(entry, "policy_class") for entry in entries):
        return Shared(value)  # A Stable-Baselines3 model that has learned cannot be deep-copied.
    if entries is value and any(isinstance(entry, dict) for entry in entries):
        return [_for_spec(entry, argument) for entry in entries]  # The games of a mix.
    if entries is value and any(isinstance(entry, np.ndarray) for entry in entries):
        is_large = sum(getattr(entry, "size", 0) for entry in value) > _LISTED_CELLS
        if is_large:
            return Shared(value)
        lists = [np.asarray(entry).tolist() for entry in value]
        # As lists, the players' arrays of a matrix game could be taken for a matrix of pairs.
        is_ambiguous = argument == "game" and np.shape(value[0])[-1:] == (len(value),)
        return {"players": lists} if is_ambiguous else lists
    if not hasattr(value, "__array__"):
        return value
    if np.size(value) > _LISTED_CELLS:
        return Shared(value)
    if hasattr(value, "columns") and argument in _TABLES_WITH_TEXT:
        names = getattr(value, "column_names", value.columns)
        return {str(name): np.asarray(value[name]).tolist() for name in names}
    if hasattr(value, "columns"):
        table = _loaded(value, argument)
        if table.names and len(set(table.names)) == len(table.names):
            return dict(zip(table.names, table.values.T.tolist(), strict=True))
        return table.values.tolist()
    return np.asarray(value).tolist()


class SharedSpec:
    """Every Gymnasium wrapper deep-copies the spec, and would copy a user's table with it."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            stay = _must_stay_frames(spec.kwargs)
            kwargs = {
                name: Shared(value) if stay and sources.frames_in(value) else _for_spec(value, name)
                for name, value in spec.kwargs.items()
            }
            spec = dataclasses.replace(spec, kwargs=kwargs)
        self._spec = spec
