"""Tells an object's settings from its state, where it is played itself and no copy is."""

import dis
import inspect
from collections.abc import Iterator, MutableMapping, MutableSequence, MutableSet

import numpy as np

_CONSTRUCTORS = ("__init__", "__post_init__")


def settings_of(owner: object) -> dict[str, object]:
    """Return the attributes of an instance or a class that play should leave as they are.

    Those are the constructor's arguments, and whatever else no later method assigns, but for
    lists and the like, which may be filled in place.
    """
    kind = owner if isinstance(owner, type) else type(owner)
    assigned = set(_assigned_names(kind))
    arguments = {} if owner is kind else inspect.signature(kind).parameters
    attributes = {name: getattr(owner, name, None) for name in arguments}  # It may have slots.
    attributes |= getattr(owner, "__dict__", {})
    return {
        name: value
        for name, value in sorted(attributes.items())
        if name.lstrip("_") in arguments or not (name in assigned or _is_container(value))
    }


def _is_container(value: object) -> bool:
    return isinstance(value, MutableSequence | MutableMapping | MutableSet | np.ndarray)


def _assigned_names(kind: type) -> Iterator[str]:
    """Yield each attribute that a method assigns after the constructor has run."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if name not in _CONSTRUCTORS:
            instructions = dis.get_instructions(inspect.unwrap(method))
            yield from (x.argval for x in instructions if x.opname == "STORE_ATTR")
