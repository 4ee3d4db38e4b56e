"""The one way to write a file: it is whole or absent, whenever the process or disk gives out."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from bandit_envs.fonts import add_fallback_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FigureFile = str | os.PathLike[str] | BinaryIO

UNFINISHED = ".bandit-envs-*.tmp"
"""Matches what a killed writer leaves behind. Parquet readers skip such names."""


def draft_of(path: Path) -> Path:
    return path.with_name(UNFINISHED.replace("*", uuid.uuid4().hex[:12]))


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the name ``path`` once it is safely on disk."""
    path = path.resolve()  # A link stays a link.
    draft = draft_of(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as file:
        file.write(content)


def write_figure(path: FigureFile, figure: "Figure") -> None:
    """Save a Matplotlib figure in the format of the name's ending, or to an open file."""
    if not isinstance(path, str | os.PathLike):
        figure.savefig(path)
        return
    target = Path(path) if Path(path).suffix else Path(f"{os.fspath(path)}.png")
    with atomic(target) as file:
        figure.savefig(file, format=target.suffix[1:])


def finished(figure: "Figure", path: FigureFile | None) -> "Figure":
    """Return a figure with fonts for all its text, and save it if there is a path."""
    add_fallback_fonts(figure)
    if path is not None:
        write_figure(path, figure)
    return figure


def check_writable(path: Path, kind: str = "", is_kind: Callable[[Path], object] = bool) -> None:
    """Refuse a file before the work that it would hold. Only one of its own kind is replaced."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder, or its folder does not exist")
    if path.exists() and path.stat().st_size and not is_kind(path):
        raise ValueError(f"{path} exists and is not {kind}, so it is kept: give another name")
    draft = draft_of(path)
    try:
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
