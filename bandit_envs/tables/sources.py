"""The kinds of object in which users give a table. Only a frame makes it import pandas."""

import math
import os
import sys
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeGuard, runtime_checkable

import numpy as np

from bandit_envs.checks import MAX_TABLE_CELLS
from bandit_envs.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


@runtime_checkable
class _Frame(Protocol):
    """A table of pandas, Arrow or Polars."""

    @property
    def columns(self) -> object: ...


@runtime_checkable
class _Convertible(Protocol):
    """A table or a column of Arrow or Polars."""

    def to_pandas(self) -> "pd.DataFrame | pd.Series": ...


@runtime_checkable
class Sparse(Protocol):
    """A sparse matrix of SciPy's."""

    def toarray(self) -> np.ndarray: ...


def is_file(source: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike)


def has_columns(source: object) -> bool:
    """Tell a file, a frame or a dict of columns from a bare array."""
    return is_file(source) or isinstance(source, Mapping | _Frame)


def find_file(name: str, what: str) -> Path:
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{what}: there is no file {path}")
    if not path.stat().st_size:
        raise ValueError(f"{what}: it is empty")
    return path


def version(path: Path) -> Hashable:
    """Return a key that changes when the file does."""
    status = path.stat()
    return path, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def check_shape(source: object, what: str) -> None:
    """Refuse an array past the limit, before any copy of it is made."""
    shape = getattr(source, "shape", ())
    if math.prod(shape) > MAX_TABLE_CELLS:
        raise ValueError(f"{what} has shape {shape}; the limit is {MAX_TABLE_CELLS:,} cells")


def dense(source: object) -> object:
    return source.toarray() if isinstance(source, Sparse) else source


def is_view(values: np.ndarray, source: object) -> bool:
    """Tell whether numbers are still those of the user's array or frame, who may edit them."""
    if isinstance(source, np.ndarray):
        return np.may_share_memory(values, source)
    columns = (column for frame in frames_in(source) for _, column in frame.items())
    return any(np.may_share_memory(values, x) for x in columns if x.dtype == np.float64)


def frames_in(source: object) -> "list[pd.DataFrame]":
    """Return each pandas object, alone or in a list or a dict, as a DataFrame."""
    if "pandas" not in sys.modules:
        return []
    import pandas as pd

    if isinstance(source, Mapping):
        source = list(source.values())
    parts = source if isinstance(source, list | tuple) else [source]
    return [pd.DataFrame(part) for part in parts if isinstance(part, pd.DataFrame | pd.Series)]


def are_plain(tables: Iterable[object]) -> bool:
    """Tell whether lists of their cells would say all that these tables do of their rows."""
    tables = list(tables)
    frames = [frame for table in tables for frame in frames_in(table)]
    if frames and any(isinstance(table, Table) and table.row_keys for table in tables):
        return False
    return all(
        frame.index.equals(frames[0].index)
        and frame.columns.is_unique
        and all(dtype.kind in "biufO" and dtype != "category" for dtype in frame.dtypes)
        for frame in frames
    )


def _is_ragged(rows: list[object]) -> bool:
    return len({len(row) if isinstance(row, list | tuple | set) else None for row in rows}) > 1


def as_frame(source: object, what: str) -> "pd.DataFrame":
    """Return any table in memory as a DataFrame. Series in a dict are paired by their index.

    If the source had no index, the frame's ``attrs["counted"]`` says that ours only counts rows.
    """
    import pandas as pd

    check_shape(source, what)
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, Table):
        frame = as_frame(source.values, what)
        frame.columns = source.names or frame.columns
        return frame
    index = source.index if isinstance(source, pd.Series) else None
    if isinstance(source, _Convertible):
        source = source.to_pandas()
    elif isinstance(source, Mapping):
        source = {
            str(name): [column] if np.isscalar(column) else column
            for name, column in source.items()
        }
        for column in source.values():
            if isinstance(column, pd.Series) and (index is None or not index.equals(column.index)):
                index = column.index if index is None else index.union(column.index, sort=False)
    elif isinstance(source, list) and _is_ragged(source):
        source = pd.Series(source)  # Its one column holds lists.
    try:
        frame = pd.DataFrame(dense(source), index)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be a table, with a row a round: {error}") from None
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [""] * frame.shape[1]
    frame.attrs = {"counted": index is None}
    return frame
