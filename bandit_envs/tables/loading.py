"""Loads a user's table from any source, and says what was read."""

import logging
import os
import warnings
import weakref
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.checks import numeric
from bandit_envs.tables import sources
from bandit_envs.tables.advice import Result, advised
from bandit_envs.tables.options import Options, Setting, read_options
from bandit_envs.tables.table import Table, held_once, make_table

if TYPE_CHECKING:
    import pandas as pd

    from bandit_envs.tables.sheet import Classes, Contents

_log = logging.getLogger(__package__)
# A smaller array is copied, so that later edits to it cannot change a game under way.
_READ_IN_PLACE_CELLS = 4_000_000
# While a game holds a file's table, the file is not read again, for it or for its labels.
_files: "weakref.WeakValueDictionary[Hashable, Table]" = weakref.WeakValueDictionary()
_labels: "weakref.WeakKeyDictionary[Table, Classes | None]" = weakref.WeakKeyDictionary()

TableLike = ArrayLike | str | os.PathLike[str] | Mapping[str, ArrayLike] | Table
"""An array or a DataFrame, a file, a dict of columns, or a table already loaded."""


def load_table(source: TableLike, what: str = "table", **options: Setting) -> Table:
    """Return ``source`` as a table of arms, which every argument that takes a table accepts.

    Args:
        source: An array, a sparse matrix, a DataFrame, a dict of columns, or a file. Options may
            follow a file's name: ``"losses.csv:header=false,decimal=comma"``.
        what: Names the argument in messages.
        options: As after a file's name; docs/tables.md lists them.

    Example:
        >>> load_table({"round": [1, 1, 2, 2], "arm": [*"abab"], "loss": [0, 1, 1, 0.5]}).values
        array([[0. , 1. ],
               [1. , 0.5]])
    """
    return _load(source, what, options, has_arms=True)


def load_data(source: TableLike, what: str = "data", **options: Setting) -> Table:
    """Load numbers as `load_table` does, without the checks meant for arms.

    Example:
        >>> load_data({"height": [1.5, 1.8], "age": [30, 40]}).values.shape
        (2, 2)
    """
    return _load(source, what, options, has_arms=False)


def read_cells(
    file: str | os.PathLike[str], what: str = "table", **options: Setting
) -> "pd.DataFrame":
    """Return the cells under a file's header as a DataFrame, with no check of what they hold.

    Cells of text files and workbooks stay text, and `load_data` turns columns of them to numbers.

    Example:
        >>> np.savetxt("cells.csv", [[7, 8]], "%d", ",", header="a,b", comments="")
        >>> read_cells("cells.csv").to_dict("list")
        {'a': ['7'], 'b': ['8']}
    """
    from bandit_envs.tables.reading import read_text

    return read_with_advice(read_text, file, what, read_options(file, options))


def read_with_advice(
    read: "Callable[[Path | pd.DataFrame, Options], Result]",
    source: object,
    what: str,
    options: Options,
    function: str | None = None,
) -> Result:
    """Apply ``read`` to a file or a frame. A refusal names the source, and says what to write.

    Args:
        function: The public function through which a frame takes options. With none, it can
            take only ``insist``, as an argument of the game.
    """

    def written(mended: Options) -> str | None:
        if options.file:
            return mended.after_file()
        if function:
            return mended.in_call(function)
        return "insist=True" if mended.given() == {"insist": True} else None

    what = _titled(what, options)
    if options.file:
        found = sources.find_file(options.file, what)
        size = found.stat().st_size
    else:
        found = sources.as_frame(source, what)
        size = found.size
    return advised(lambda tried: read(found, tried), options, what, size, written)


def load_contents(
    read: "Callable[[Path | pd.DataFrame, Options], Contents]",
    source: object,
    what: str,
    options: Options,
    *,
    purpose: Hashable,
    function: str | None = None,
) -> "tuple[Table, Classes | None]":
    """Return the one table that ``read`` makes of a source, and its labels. Say what was read.

    Args:
        purpose: Tells apart the ways to read one file.
        function: As for `read_with_advice`.
    """
    title, key = _titled(what, options), None
    if options.file:
        key = sources.version(sources.find_file(options.file, title)), options, purpose
        if known := _files.get(key):
            return known, _labels.get(known)
    else:
        source = sources.as_frame(source, what)
    contents = read_with_advice(read, source, what, options, function)
    values = contents.values
    if not options.file and values.size <= _READ_IN_PLACE_CELLS:
        values = values.copy()
    table = make_table(values, title, contents.names, options, contents.row_keys)
    if key:
        _files[key], _labels[table] = table, contents.labels
        _warn_of_damaged_names(title, table)
    elif not sources.is_view(values, source) and (held := held_once(table)) is not table:
        return held, contents.labels
    _announce(title, table, contents.notes)
    return table, contents.labels


def _titled(what: str, options: Options) -> str:
    return f"{what} in {options.file}" if options.file else what


def _announce(title: str, table: Table, notes: list[str]) -> None:
    """Log the one line of what was read and left out."""
    from bandit_envs.tables.cells import listed

    rows, columns = table.values.shape
    shape = f"{rows:,} rows by {columns:,} columns ({listed(table.names or ()) or 'no header'})"
    span = f"from {table.least:g} to {table.greatest:g}"
    _log.info("Read %s: %s", title, "; ".join([f"{shape}, {span}", *notes]))


def _warn_of_damaged_names(title: str, table: Table) -> None:
    if "\N{REPLACEMENT CHARACTER}" in "".join(table.names or ()):
        mended = replace(table.options, encoding="windows-1252")
        warnings.warn(
            f"{title}: the numbers were read, but some letters of the names are not UTF-8. For a "
            f"file from Windows, write {mended.after_file()}",
            stacklevel=5,
        )


def _load(source: TableLike, what: str, keywords: dict[str, Setting], has_arms: bool) -> Table:
    options = read_options(source, keywords)
    if isinstance(source, Table):
        if not keywords:
            return source
        if keywords.keys() == {"insist"}:  # It keeps what pairs its rows with other tables'.
            return replace(source, options=replace(source.options, insist=options.insist))
        source = source.values if source.names is None else sources.as_frame(source, what)
    if sources.has_columns(source):
        # This imports pandas and Arrow, which a game with no table never needs.
        from bandit_envs.tables.numbers import read_arms, read_data

        read, function = (read_arms, "load_table") if has_arms else (read_data, "load_data")
        return load_contents(read, source, what, options, purpose=function, function=function)[0]
    if others := keywords.keys() - {"insist", "returns"}:
        raise ValueError(f"{', '.join(others)} can be given only with a file or a DataFrame")
    return _from_array(source, what, options)


def _from_array(source: object, what: str, options: Options) -> Table:
    sources.check_shape(source, what)
    values = numeric(what, sources.dense(source))
    if isinstance(source, np.ma.MaskedArray):  # A masked cell is an empty one.
        values = np.where(source.mask, np.nan, values)
    if values.size <= _READ_IN_PLACE_CELLS:
        values = values.copy()
    table = make_table(values, what, options=options)
    return table if sources.is_view(values, source) else held_once(table)
