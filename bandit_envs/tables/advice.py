"""Refusals, and the advice that they give once it has been tried on the table itself."""

import lzma
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from bandit_envs.tables.options import Options

Result = TypeVar("Result")
Change = Mapping[str, Any]
"""New values for some fields of `Options`."""

# Trying advice on more bytes or cells than this would keep the user waiting.
_MOST_TRIED = 5_000_000
_MOST_STEPS = 4


class Refusal(ValueError):
    """A cause, and the options for each thing that the user may want, the likeliest first.

    Attributes:
        is_doubt: Whether ``insist`` would overrule it.
    """

    def __init__(self, cause: str, choices: Mapping[str, Change], is_doubt: bool = False) -> None:
        super().__init__(cause)
        self.choices = choices
        self.is_doubt = is_doubt or any("waived" in change for change in choices.values())


class Ambiguity(Refusal):
    """A refusal with no likeliest choice."""


def insisting(doubt: str) -> Change:
    """Return the choice of ``insist=true``. It is advised only if it overrules no other doubt."""
    return {"waived": doubt}


class _Outcome(NamedTuple):
    """Where a choice leads: the faults met, and the options that mend them all, if any do."""

    causes: list[str]
    purpose: str = ""
    options: Options | None = None


def advised(
    read: Callable[[Options], Result],
    options: Options,
    what: str,
    size: int,
    written: Callable[[Options], str | None],
) -> Result:
    """Return ``read(options)``, or refuse with advice that works.

    Args:
        size: The table's bytes or cells.
        written: Gives what the user writes for some options, or ``None`` if they cannot be given.
    """
    try:
        return read(options)
    except PermissionError:
        raise
    except (ValueError, OSError, EOFError, lzma.LZMAError) as error:
        outcomes = list(_follow(read, options, error, _MOST_STEPS if size <= _MOST_TRIED else 0))
        advice = [
            f"To {outcome.purpose}, write {text}"
            for outcome in outcomes
            if outcome.options and (text := written(outcome.options))
        ]
        causes = [str(error)] if isinstance(error, Ambiguity) and advice else outcomes[0].causes
        cause = ". Also, ".join(dict.fromkeys(causes))
        raise ValueError(". ".join([f"{what}: {cause}", *advice])) from None


def _follow(
    read: Callable[[Options], object], options: Options, error: Exception, steps: int
) -> Iterator[_Outcome]:
    """Yield the outcome of each choice, following it through the further faults that it meets."""
    cause = str(error)
    if not isinstance(error, Refusal) or not error.choices:
        yield _Outcome([cause])
        return
    for purpose, change in error.choices.items():
        tried = replace(options, **change)
        further = _fault(read, tried) if steps else None
        if further is None:
            yield _Outcome([cause], purpose, tried)
        elif tried.waived and isinstance(further, Refusal) and further.is_doubt:
            yield _Outcome([cause, str(further)])
        else:
            for causes, also, mended in _follow(read, tried, further, steps - 1):
                both = also if also.startswith(purpose) else f"{purpose} and {also}"
                yield _Outcome([cause, *causes], both, mended)
                if not isinstance(further, Ambiguity):
                    break


def _fault(read: Callable[[Options], object], options: Options) -> ValueError | None:
    try:
        read(options)
    except ValueError as error:
        return error
    return None
