"""Checks of users' arguments, and the limits on sizes."""

import copy
import difflib
import inspect
import math
import numbers
import reprlib
from collections.abc import Callable, Iterable
from typing import TypeGuard, TypeVar

import numpy as np

MAX_ARMS = 100_000
MAX_DIM = 10_000
MAX_HORIZON = 10**10
MAX_RUNS = 10**7
MAX_STEPS = 10**12
MAX_TABLE_CELLS = 10**9
MAX_STATE_CELLS = 25 * 10**7
"""The most numbers that the runs played at once may hold between them: 2 GB."""
MAX_LOSS = 1e100


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def whole(name: str, value: object, least: int, most: int) -> int:
    """Return ``value`` as an int within the limits. 1e4 counts as whole."""
    if not (_is_number(value) and least <= value <= most and value == int(value)):
        raise ValueError(
            f"{name} must be a whole number from {least:,} to {most:,}, got {reprlib.repr(value)}"
        )
    return int(value)


def real(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    """Return ``value`` as a finite float in ``[least, most]``."""
    if not (_is_number(value) and math.isfinite(value) and least <= float(value) <= most):
        raise ValueError(
            f"{name} must be a finite number in [{least:g}, {most:g}], got {reprlib.repr(value)}"
        )
    return float(value)


def positive(name: str, value: object, most: float = math.inf) -> float:
    """Return ``value`` as a finite float in ``(0, most]``."""
    if not (_is_number(value) and math.isfinite(value) and 0 < float(value) <= most):
        limit = "finite" if most == math.inf else f"at most {most:g}"
        raise ValueError(f"{name} must be positive and {limit}, got {reprlib.repr(value)}")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be true or false, got {reprlib.repr(value)}")
    return bool(value)


def interval(name: str, value: object) -> tuple[float, float]:
    """Return ``value`` as ``(low, high)`` with low < high."""
    ends = np.asarray(value, dtype=object)
    if ends.shape != (2,):
        raise ValueError(f"{name} must be a pair (low, high), got {reprlib.repr(value)}")
    low, high = (real(name, end, -MAX_LOSS, MAX_LOSS) for end in ends)
    if low >= high:
        raise ValueError(f"{name} must have low < high, got ({low:g}, {high:g})")
    return low, high


def numeric(name: str, value: object) -> np.ndarray:
    """Return ``value`` as a float64 array."""
    try:
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numbers, got {reprlib.repr(value)}") from None


def unknown(kind: str, name: object, valid: Iterable[str], fault: str = "unknown") -> str:
    """Return a message that names the nearest valid choice, and all the choices."""
    lowered = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.4)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    return f"{fault} {kind} {name!r}.{hint} Choices: {', '.join(lowered.values()) or 'none'}"


def one_of(kind: str, name: object, valid: Iterable[str]) -> str:
    choices = list(valid)
    if not isinstance(name, str) or name not in choices:
        raise ValueError(unknown(kind, name, choices))
    return name


def known_arguments(function: Callable[..., object], given: Iterable[str]) -> None:
    """Refuse a keyword that ``function`` does not take."""
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for name in given:
        if name not in parameters:
            # Python's own words: TorchRL tries `frameskip`, and drops it only if it reads them.
            raise TypeError(unknown("keyword argument", name, parameters, "unexpected"))


def overrides(instance: object, base: type, *methods: str) -> bool:
    """Tell whether a subclass, or the instance itself, replaces any of ``base``'s methods."""
    return any(
        getattr(getattr(instance, name), "__func__", None) is not getattr(base, name)
        for name in methods
    )


def is_ours(code: object) -> bool:
    """Tell whether a class or function is this library's, and not a user's."""
    return str(getattr(code, "__module__", "")).startswith(("bandit_envs.", "bandit_agents."))


def is_repeatable(agent: object) -> bool:
    """Tell whether an agent may be copied and replayed. It says if not, as ``repeatable``."""
    return bool(getattr(agent, "repeatable", True))


def is_unrepeatable_agent(value: object) -> bool:
    """`is_repeatable`, for any argument: a table would give its column of that name."""
    kind = value if isinstance(value, type) else type(value)
    return (hasattr(kind, "act") or hasattr(kind, "choose")) and not is_repeatable(value)


Copied = TypeVar("Copied")


def copied(value: Copied, memo: dict[int, object] | None = None, name: str = "") -> Copied:
    """Return a deep copy of a user's agent or game, or say how to make one possible."""
    try:
        return copy.deepcopy(value, memo)
    except Exception as error:
        raise TypeError(
            f"{name or type(value).__name__} cannot be copied ({error}), and every run plays a "
            "fresh copy. Keep open files, locks and connections outside it, in a module; or make "
            "them in begin, reset or start; or define __deepcopy__ to share them. An agent with "
            "repeatable = False is never copied, and may hold them"
        ) from error
