"""The files that a study reads."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bandit_envs.tables import split_options

Argument = Any
"""Whatever a study gives a game or an agent: its type is for that one to check."""

_TABLE_ARGUMENTS = ("losses", "gains", "prices", "relatives", "data", "features", "experts")
_PATH_ARGUMENTS = (*_TABLE_ARGUMENTS, "vectors", "adversary", "model", "normalize")
_FILE_NAME = re.compile(r".*\.[A-Za-z]\w{0,7}")


@dataclass(frozen=True)
class Input:
    """A file, known by its content.

    Attributes:
        name: As its author wrote it or, for a module, its path within its package's folder.
        location: Its path on this machine. It is text, since a worker on another system could
            not unpickle a ``Path``.
        suffix: Its ending, which tells its format.
        options: A table's options, as written after the name.
    """

    name: str
    location: str
    suffix: str
    digest: str
    options: str = ""
    stamp: tuple[int, int] = field(default=(0, 0), compare=False)

    @property
    def path(self) -> Path:
        return Path(self.location)

    def at(self, path: Path) -> str:
        """Return the argument that reads this input from ``path``."""
        return f"{path}:{self.options}" if self.options else str(path)

    def check_unchanged(self) -> None:
        if _stamp(self.path) != self.stamp and _digest(self.path) != self.digest:
            raise ValueError(f"{self.name} changed while the study was running: run it again")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Inputs:
    """Finds the files among a study's arguments, and hashes each once."""

    def __init__(self) -> None:
        self._seen: dict[Path, tuple[tuple[int, int], str]] = {}

    def file(self, name: str, path: Path, options: str = "") -> Input:
        if path not in self._seen:
            if not path.is_file():
                raise FileNotFoundError(f"there is no file {name}: looked for {path}")
            self._seen[path] = _stamp(path), _digest(path)
        stamp, digest = self._seen[path]
        return Input(name, str(path), path.suffix, digest, options, stamp)

    def find(self, value: Argument, folder: Path, key: str = "") -> Argument:
        """Return ``value`` with an `Input` for each path, which is relative to ``folder``."""
        if type(value) is dict:
            return {name: self.find(item, folder, name) for name, item in value.items()}
        if type(value) is list and any(isinstance(x, str | os.PathLike | dict) for x in value[:1]):
            return [self.find(item, folder) for item in value]
        if not isinstance(value, str | os.PathLike):
            return value
        name, options = split_options(value, folder)
        path = folder / os.path.expanduser(name)  # noqa: PTH111  (Path's raises for "~word")
        is_certain = key in _PATH_ARGUMENTS or isinstance(value, os.PathLike)
        # A name that is found only from the working directory must not be read unhashed.
        is_likely = _FILE_NAME.fullmatch(name) or "/" in name
        if is_certain or (is_likely and any(map(os.path.isfile, (str(path), name)))):
            return self.file(name, path, options)
        return value


def located(value: Argument, where: Callable[[Input], Path]) -> Argument:
    """Return ``value`` with each `Input` as a file name again."""
    if type(value) is dict:
        return {name: located(item, where) for name, item in value.items()}
    if type(value) is list and any(isinstance(item, Input | dict) for item in value):
        return [located(item, where) for item in value]
    return value.at(where(value)) if isinstance(value, Input) else value
