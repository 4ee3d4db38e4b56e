"""Loads a user's table, and holds it once."""

import logging
import os
import warnings
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid
from bandit_envs.checks import MAX_TABLE_CELLS, numeric
from bandit_envs.tables.options import Options, advised, read_options
from bandit_envs.tables.settings import split_options

_log = logging.getLogger(__package__)
# A smaller array is copied, so that later edits to it cannot change a game under way.
_READ_IN_PLACE_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Finite numbers, ``[row, column]``, held once however many environments play them.

    Example:
        >>> table = load_table({"a": [0, 1, 0], "b": [0.5, 0.25, 1]})
        >>> table.names, table.values.shape
        (('a', 'b'), (3, 2))
    """

    values: Grid
    names: tuple[str, ...] | None
    least: float
    greatest: float
    options: Options = field(default_factory=Options, repr=False)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Table":
        return self

    def locate(self, faulty: np.ndarray) -> str:
        """Name the first cell of a boolean mask, and its value."""
        row, column = np.unravel_index(faulty.argmax(), faulty.shape)
        name = f" ({self.names[column]!r})" if self.names else ""
        return f"row {row}, column {column}{name}, counting from 0, is {self.values[row, column]}"


_files: "weakref.WeakValueDictionary[tuple[Any, ...], Table]" = weakref.WeakValueDictionary()
_copies: "weakref.WeakSet[Table]" = weakref.WeakSet()


TableLike = ArrayLike | str | os.PathLike[str] | Mapping[str, ArrayLike] | Table
"""An array or a DataFrame, a file, a dict of columns, or a table already loaded."""


def load_table(source: TableLike, what: str = "table", **options: Any) -> Table:
    """Return ``source`` as a table of arms, which every argument that takes a table accepts.

    Args:
        source: An array, a DataFrame, a dict of columns, or a CSV, TSV, xlsx, Parquet, npy or mat
            file. Options may follow a file's name: ``"losses.csv:header=false,decimal=comma"``.
        what: Names the argument in messages.
        options: As after a file's name; docs/tables.md lists them.

    Example:
        >>> load_table({"round": [1, 1, 2, 2], "arm": [*"abab"], "loss": [0, 1, 1, 0.5]}).values
        array([[0. , 1. ],
               [1. , 0.5]])
    """
    return _load(source, what, options, has_arms=True)


def load_data(source: Any, what: str = "data", **options: Any) -> Table:
    """Load features or other data as `load_table` does, without the checks meant for arms.

    Example:
        >>> load_data({"height": [1.5, 1.8], "age": [30, 40]}).values.shape
        (2, 2)
    """
    return _load(source, what, options, has_arms=False)


def read_cells(file: str | os.PathLike[str], what: str = "table", **options: Any) -> Any:
    """Return the cells under a file's header as a DataFrame, with no check of what they hold.

    Cells of text files and workbooks stay text, and `load_data` turns columns of them to numbers.

    Example:
        >>> np.savetxt("cells.csv", [[7, 8]], "%d", ",", header="a,b", comments="")
        >>> read_cells("cells.csv").to_dict("list")
        {'a': ['7'], 'b': ['8']}
    """
    from bandit_envs.tables.reading import read_text

    given = read_options(*split_options(file), options)
    path = _path(given, what := f"{what} in {given.file}")
    return advised(lambda tried: read_text(path, tried), given, what, "", path.stat().st_size)


def _load(source: Any, what: str, keywords: dict[str, Any], has_arms: bool) -> Table:
    if isinstance(source, str | os.PathLike):
        return _from_file(read_options(*split_options(source), keywords), what, has_arms)
    options = read_options("", "", keywords)
    if isinstance(source, Table):
        if not keywords:
            return source
        source = source.values if source.names is None else _frame(source.values, source.names)
    if isinstance(source, Mapping):
        source = _frame({str(name): np.atleast_1d(column) for name, column in source.items()})
    if np.prod(getattr(source, "shape", 0), dtype=float) > MAX_TABLE_CELLS:
        raise ValueError(f"{what} has shape {source.shape}; the limit is {MAX_TABLE_CELLS:,} cells")
    if hasattr(source, "to_pandas") and hasattr(source, "columns"):  # Arrow's or Polars'.
        source = source.to_pandas()
    if hasattr(source, "iloc") and source.ndim == 2:
        values, names, _ = _read(source, options, what, has_arms, source.size)
    elif others := keywords.keys() - {"insist", "returns"}:
        raise ValueError(f"{', '.join(others)} can be given only with a file or a DataFrame")
    else:
        values, names = numeric(what, source), None
        if np.ma.is_masked(source):  # A masked cell is an empty one.
            values = np.where(source.mask, np.nan, values)
    if values.size <= _READ_IN_PLACE_CELLS:
        return held_once(_table(values.copy(), names, what, options))
    table = _table(values, names, what, options)
    is_view = np.may_share_memory(values, source.iloc[:, 0] if hasattr(source, "iloc") else source)
    return table if is_view else held_once(table)


def _frame(columns: Any, names: Any = None) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, columns=names)


def _path(options: Options, what: str) -> Path:
    path = Path(options.file).expanduser().resolve()
    if not path.is_file():
        raise FileNotFoundError(f"{what}: there is no file {path}")
    if not path.stat().st_size:
        raise ValueError(f"{what}: it is empty")
    return path


def _from_file(options: Options, what: str, has_arms: bool) -> Table:
    path = _path(options, what := f"{what} in {options.file}")
    status = path.stat()
    key = (path, status.st_mtime_ns, status.st_ctime_ns, status.st_size, options, has_arms)
    if table := _files.get(key):
        return table
    values, names, notes = _read(path, options, what, has_arms, status.st_size)
    table = _files[key] = _table(values, names, what, options)
    if "\N{REPLACEMENT CHARACTER}" in "".join(names or ()):
        warnings.warn(
            f"{what}: the numbers were read, but some letters of the names are not UTF-8. For a "
            f"file from Windows, write {replace(options, encoding='windows-1252').typed()}",
            stacklevel=4,
        )
    shape, *rest = notes
    span = f"{shape}, from {table.least:g} to {table.greatest:g}"
    _log.info("Read %s: %s", what, "; ".join([span, *rest]))
    return table


def _read(
    source: Any, options: Options, what: str, has_arms: bool, size: int
) -> tuple[Grid, tuple[str, ...] | None, list[str]]:
    # These import pandas and Arrow, which a game with no table never needs.
    from bandit_envs.tables.arms import checked
    from bandit_envs.tables.cells import listed
    from bandit_envs.tables.reading import read_sheet

    call = "load_table" if has_arms else "load_data"
    sheet = advised(
        lambda x: checked(read_sheet(source, x), x, has_arms), options, what, call, size
    )
    names, (rows, columns) = sheet.arm_names(), sheet.values.shape
    shape = f"{rows:,} rows by {columns:,} columns ({listed(names or ()) or 'no header'})"
    left_out = [f"left out {sheet.title(place)}" for place in sheet.labels]
    return sheet.values, names, [shape, *sheet.notes, *left_out]


def held_once(table: Table) -> Table:
    """Return the table that is already held with these names and numbers, or hold this one.

    Example:
        >>> table = load_table([[0, 1], [1, 0]])
        >>> held_once(table) is table
        True
    """
    for held in list(_copies):
        is_alike = (held.names, held.options.insist) == (table.names, table.options.insist)
        if is_alike and np.array_equal(held.values, table.values):
            return held
    _copies.add(table)
    return table


def _table(values: np.ndarray, names: tuple[str, ...] | None, what: str, options: Options) -> Table:
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"{what} must be a table with a row a round, got shape {values.shape}")
    if options.returns:
        values = 1 + values / (100 if options.returns == "percent" else 1)
    values = np.require(values, requirements="A").view()
    values.flags.writeable = False
    table = Table(values, names, float(values.min()), float(values.max()), options)
    if not np.isfinite([table.least, table.greatest]).all():
        raise ValueError(f"{what} must be finite, but {table.locate(~np.isfinite(values))}")
    return table
