"""Options that several commands share, and their checks."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bandit_envs.files import check_writable
from bandit_envs.tables.settings import parse_value

Settings = Annotated[
    tuple[str, ...],
    Parameter(name="--set", help="An argument of the game, as key=value. Repeat it for more."),
]
Jobs = Annotated[
    int | None, Parameter(help="Cores to use; all by default. The results do not depend on it.")
]


def parse_list(text: str | None) -> list[Any] | None:
    return None if text is None else [parse_value(word) for word in text.split(",")]


def output_form(csv: bool, json: bool) -> str:
    if csv and json:
        raise ValueError("give --csv or --json, not both")
    if csv:
        return "csv"
    return "json" if json else "table"


def check_pictures(*paths: Path | None) -> None:
    for path in filter(None, paths):
        check_writable(path)
        if path.suffix.lower() not in (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps"):
            raise ValueError(f"cannot draw to {path}: end its name in .png, .pdf or .svg")


def command_line(*words: str | Path) -> str:
    """Join words as a command that bash, zsh and cmd.exe all read alike."""
    return " ".join(_quoted(str(word)) for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w./:=,@+-]+", word):
        return word
    # Only double quotes are common to all. Within them, these signs are still special on POSIX.
    if os.name != "nt" and re.search(r'["$`!\\]', word):
        return shlex.quote(word)
    return '"' + word.replace('"', '\\"') + '"'


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
