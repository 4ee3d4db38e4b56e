"""The options that settle what a table leaves open, as users write them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from bandit_envs.checks import MAX_TABLE_CELLS, flag, one_of, unknown, whole
from bandit_envs.tables.settings import parse_settings, parse_value, split_options

SEPARATORS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
MARKS = {"point": ".", "comma": ","}
_CHOICES: dict[str, Iterable[str]] = {
    "decimal": MARKS,
    "separator": SEPARATORS,
    "gaps": ["skip"],
    "returns": ["fraction", "percent"],
}

Setting = bool | int | str | Iterable[str | int] | None
"""The value of one option."""


@dataclass(frozen=True)
class Options:
    """As in ``"a.csv:header=false"``; docs/tables.md explains each. ``None`` leaves it to us.

    Attributes:
        waived: While advice is tried, the one doubt that ``insist`` is meant to overrule.
    """

    header: bool | int | None = None
    start: int | None = None
    rows: int | None = None
    index: bool | None = None
    columns: tuple[str, ...] | None = None
    long: tuple[str, ...] | None = None
    reverse: bool | None = None
    sort: bool | None = None
    gaps: str | None = None
    returns: str | None = None
    insist: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    file: str = field(default="", compare=False)
    waived: str | None = field(default=None, compare=False)

    def overrules(self, doubt: str) -> bool:
        return bool(self.insist) or self.waived == doubt

    @property
    def names_columns(self) -> bool:
        """Whether ``columns`` says what to play, and not only what to leave out."""
        return any(not name.startswith("-") for name in self.columns or ())

    @property
    def settles_columns(self) -> bool:
        """Whether the user has overruled our doubts about what the columns are."""
        return bool(self.insist) or self.names_columns

    def given(self) -> dict[str, Setting]:
        given = {name: getattr(self, name) for name in _NAMES}
        if self.waived:
            given["insist"] = True
        return {name: value for name, value in given.items() if value is not None}

    def after_file(self) -> str:
        """Return the file's name with these options, quoted for Python and for any shell."""
        pairs = ",".join(f"{name}={_typed(value)}" for name, value in self.given().items())
        return f'"{self.file}:{pairs}"' if pairs else f'"{self.file}"'

    def in_call(self, function: str, source: str = "frame") -> str:
        keywords = "".join(f", {name}={value!r}" for name, value in self.given().items())
        return f"bandit_envs.tables.{function}({source}{keywords})"


_NAMES = [option.name for option in fields(Options) if option.compare]


def is_typeable(name: str) -> bool:
    """Tell whether a name comes unchanged through double quotes, in a shell and in an option."""
    return name.isprintable() and not re.search(r"""["'$`!%\\,=\[\]]|^[-#\s]|\s$""", name)


def _typed(value: Setting) -> str:
    if isinstance(value, tuple):
        return ",".join(value) or "false"
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_options(source: object, keywords: Mapping[str, Setting]) -> Options:
    """Return the options that follow a file's name, if the source is one, and the keywords."""
    file, typed = split_options(source) if isinstance(source, str | os.PathLike) else ("", "")
    settings = parse_settings(typed, as_text=("sheet", "encoding", "columns", "long"))
    given = {name.lower(): value for name, value in settings.items()} | dict(keywords)
    return Options(**{name: _checked(name, value) for name, value in given.items()}, file=file)


def _checked(name: str, value: Setting) -> Any:
    """Return the value, in whichever type `Options` has for this name."""
    if name not in _NAMES:
        raise ValueError(unknown("table option", name, _NAMES))
    if value is None or name in ("sheet", "encoding"):
        return value
    if name == "long" and str(value).lower() == "false":
        return ()
    if name in ("columns", "long"):
        return _names(value)
    if isinstance(value, str):
        value = {"yes": True, "no": False}.get(value.lower(), value.lower())
    if name in _CHOICES:
        return one_of(name, value, _CHOICES[name])
    if name in ("start", "rows") or (name == "header" and not isinstance(value, bool)):
        return whole(name, value, 1, MAX_TABLE_CELLS)
    return flag(name, value)


def _names(value: Setting) -> tuple[str, ...]:
    """Read ``a,b``, ``[a,b]`` or ``['a, b','c']``. Unquoted names stay as typed, as 0.10 must."""
    if isinstance(value, str):
        text = re.sub(r"^\[(.*)\]$", r"\1", value)
        quoted = parse_value(f"[{text}]") if text.lstrip().startswith(("'", '"')) else None
        value = quoted if isinstance(quoted, list) else text.split(",")
    names = value if isinstance(value, Iterable) else [value]
    return tuple(str(name).strip() for name in names)
