"""Keeps an environment's spec cheap to copy and, where it can be, fit for JSON."""

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium.envs.registration import EnvSpec

from bandit_envs.checks import is_unrepeatable_agent
from bandit_envs.tables import Table, load_data, load_table, sources

_LISTED_CELLS = 100_000
_MOST_MODELS = 16  # A longer list is one of numbers, and is not searched to its end.
_TABLES_OF_ARMS = ("losses", "gains", "prices", "relatives")
_TABLES_WITH_TEXT = ("features", "labels", "experts")


@runtime_checkable
class SB3Model(Protocol):
    """A model of Stable-Baselines3's, which we know by this attribute so as not to import it."""

    policy_class: type


@runtime_checkable
class HasArray(Protocol):
    """An array, a series or a frame, of any library."""

    def __array__(self) -> np.ndarray: ...


@runtime_checkable
class Frame(HasArray, Protocol):
    """A table of pandas, Polars or Arrow."""

    columns: Iterable[object]
    shape: tuple[int, ...]

    def __getitem__(self, name: object, /) -> HasArray: ...


class Shared:
    """A large argument, which copies of the spec refer to and do not copy."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __deepcopy__(self, memo: dict[int, object]) -> "Shared":
        return self


def unshared(value: object) -> Any:
    """Return an argument as it was given, whatever its type."""
    return value.value if isinstance(value, Shared) else value


def _for_spec(value: object, argument: str) -> object:
    """Return an argument as plain data if it is small, and shared if it is large."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if _is_never_copied(value):
        return Shared(value)
    if isinstance(value, sources.Sparse):
        return Shared(value)
    if isinstance(value, dict):
        if _is_large(value.values()) or _must_stay_frames(value):
            return Shared(value)
        return {name: _for_spec(entry, name) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return _list_for_spec(value, argument)
    if not isinstance(value, HasArray):
        return value
    if np.prod(np.shape(value)) > _LISTED_CELLS:
        return Shared(value)
    if isinstance(value, Frame):
        return _frame_for_spec(value, argument)
    return _unambiguous(np.asarray(value).tolist(), argument)


def _is_never_copied(value: object) -> bool:
    """A model that has learned cannot be deep-copied, and an agent may ask not to be."""
    return isinstance(value, SB3Model) or is_unrepeatable_agent(value)


def _is_large(entries: Iterable[object]) -> bool:
    return sum(getattr(entry, "size", 0) for entry in entries) > _LISTED_CELLS


def _list_for_spec(entries: Sequence[object], argument: str) -> object:
    if any(map(_is_never_copied, entries[:_MOST_MODELS])):
        return Shared(entries)
    if any(isinstance(entry, dict) for entry in entries):  # The games of a mix.
        return [_for_spec(entry, argument) for entry in entries]
    if not any(isinstance(entry, np.ndarray) for entry in entries):
        return entries
    if _is_large(entries):
        return Shared(entries)
    return _unambiguous([np.asarray(entry).tolist() for entry in entries], argument)


def _unambiguous(lists: object, argument: str) -> object:
    """As lists, the players' arrays of a matrix game could be taken for a matrix of pairs."""
    if argument == "game" and isinstance(lists, list) and np.shape(lists[0])[-1:] == (len(lists),):
        is_by_player = np.ndim(lists[0]) == len(lists)
        return {"players": lists} if is_by_player else lists
    return lists


def _frame_for_spec(frame: Frame, argument: str) -> object:
    if argument in _TABLES_WITH_TEXT:
        names = getattr(frame, "column_names", frame.columns)  # Arrow's `columns` are its data.
        return {str(name): np.asarray(frame[name]).tolist() for name in names}
    table = _loaded(frame, argument)
    if table.names and len(set(table.names)) == len(table.names):
        return dict(zip(table.names, table.values.T.tolist(), strict=True))
    return table.values.tolist()


def _loaded(frame: Frame, argument: str) -> Table:
    if argument in _TABLES_OF_ARMS:
        return load_table(frame, argument)
    if argument == "means":  # Its rows are rounds in one game, and contexts in another.
        with contextlib.suppress(ValueError):
            return load_table(frame, argument)
    return load_data(frame, argument)


def _must_stay_frames(arguments: dict[str, Any]) -> bool:
    """Tell whether these tables of examples would give another game as lists of their cells."""
    if all(arguments.get(name) is None for name in _TABLES_WITH_TEXT):
        return False
    if arguments.get("insist") or not sources.are_plain(arguments.values()):
        return True
    # A table of losses is listed without its column of ids or dates, which may pair its rows.
    tables = {name: arguments.get(name) for name in ("losses", "gains", "means")}
    frames = {name: table for name, table in tables.items() if isinstance(table, Frame)}
    return any(_loaded(frame, name).values.shape != frame.shape for name, frame in frames.items())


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
