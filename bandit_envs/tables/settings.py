"""Reads ``key=value`` settings, as typed after an agent's name, a file's name or ``--set``."""

import ast
import os
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

_WORDS = {"true": True, "false": False, "none": None}
# A comma separates settings only before a key, and outside quotes. An apostrophe opens no quote.
_QUOTED = r"""(?<!\w)(?:"[^"]*"|'[^']*')"""
_NEXT_KEY = r",\s*\w+\s*="
_SETTING = re.compile(rf"(?:^|,)((?:{_QUOTED}|(?!{_NEXT_KEY}).)*)", re.DOTALL)
_WITH_OPTIONS = re.compile(r"(.+?):(\s*\w+\s*=.*)")


def parse_value(text: str) -> Any:
    """Read a number, a list, true, false or none. Anything else stays text."""
    text = text.strip()
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def parse_settings(pairs: str | Iterable[str], as_text: Container[str] = ()) -> dict[str, Any]:
    """Read ``key=value`` pairs, listed or joined by commas. Keys in ``as_text`` keep their text.

    Example:
        >>> parse_settings("eta=0.5,means=[0.1,0.9],sheet=1.10", as_text=["sheet"])
        {'eta': 0.5, 'means': [0.1, 0.9], 'sheet': '1.10'}
    """
    if isinstance(pairs, str):
        pairs = _SETTING.findall(pairs) if pairs else []
    parsed: dict[str, Any] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals and value):
            raise ValueError(f"expected key=value, got {pair!r}")
        if key in parsed:
            raise ValueError(f"{key} is set twice")
        parsed[key] = value if key.lower() in as_text else parse_value(value)
    return parsed


def split_options(source: str | os.PathLike[str], folder: Path = Path()) -> tuple[str, str]:
    """Return a file's name, and the options written after it.

    Example:
        >>> split_options("losses.csv:header=false")
        ('losses.csv', 'header=false')
    """
    text = os.fspath(source)
    typed = _WITH_OPTIONS.fullmatch(text)
    # Unlike Path.exists, this does not raise for a name that Windows forbids.
    exists = os.path.lexists(folder / text)
    return (typed[1], typed[2]) if typed and not exists else (text, "")
