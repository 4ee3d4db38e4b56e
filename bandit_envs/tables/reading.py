"""The one reader: it turns any file or DataFrame into a sheet of named columns."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bandit_envs.arrays import Grid
from bandit_envs.tables import files, formats
from bandit_envs.tables.advice import Ambiguity
from bandit_envs.tables.cells import (
    MISSING,
    Decimals,
    Mask,
    Sample,
    is_comment,
    number,
    spell,
    spelled,
)
from bandit_envs.tables.layout import find_layout
from bandit_envs.tables.options import Options
from bandit_envs.tables.sheet import Fault, Sheet

Source: TypeAlias = Path | pd.DataFrame
FindNumbers = Callable[[Sheet, Sample], list[int]]
"""Gives the places of the columns to read as numbers, from the names and the first rows."""


def read_sheet(source: Source, options: Options, find_numbers: FindNumbers) -> Sheet:
    if not isinstance(source, Path):
        sheet = _read_frames([source], options, find_numbers)
        if not source.attrs.get("counted"):
            sheet.index = source.index
        return sheet
    suffix = source.suffix.lower()
    if suffix in formats.READERS:
        return _read_frames(formats.READERS[suffix](source, options), options, find_numbers)
    if suffix in files.WORKBOOKS:
        return _read_cells(files.Workbook(source, options), options, find_numbers)
    top = files.read_top(source, options)
    read = formats.reader_of_text(source, top)
    if read is None:
        return _read_cells(files.TextFile(source, options, top), options, find_numbers)
    return _read_frames(read(source, options), options, find_numbers)


def read_revised(
    source: Source, options: Options, find_numbers: FindNumbers, revise: Callable[[Sheet], set[int]]
) -> Sheet:
    """Read a sheet, and again if its later rows show that other columns hold the numbers."""
    sheet = read_sheet(source, options, find_numbers)
    places = sorted(revise(sheet))
    if places == sheet.places:
        return sheet
    return read_sheet(source, options, lambda sheet, sample: places)


def read_text(source: Source, options: Options) -> pd.DataFrame:
    """Return the rows under the header, indexed by row number, with no column read as numbers."""
    sheet = read_sheet(source, options, lambda sheet, sample: [])
    frame = sheet.others[sheet.columns]
    if sheet.has_layout:
        frame = frame.map(spell)
    if sheet.has_header:
        frame.columns = [sheet.name(place) for place in sheet.columns]
    return frame


def _sample_size(width: int) -> int:
    return int(np.clip(600 / max(width, 1) ** 0.5, 12, 200))


def _read_cells(
    file: files.TextFile | files.Workbook, options: Options, find_numbers: FindNumbers
) -> Sheet:
    """Read a file in which the header, the first row and the decimal mark must be found."""
    # The header is at the top, and the columns show what they hold from the first row to be read.
    tops = [
        frame
        for first in sorted({1, options.start or 1})
        for frame in file.read(first, _sample_size(file.width), range(file.width))
    ]
    top = pd.concat(tops)
    header, body, width = find_layout(Sample.of(top[~top.index.duplicated()]), options)
    body = body[: options.rows]
    sheet = Sheet(dict(enumerate(zip(*header or [[""] * width], strict=True))), has_layout=True)
    sheet.places = find_numbers(sheet, body)

    decimals = Decimals(options.decimal, file.usual_mark)
    if isinstance(file, files.TextFile):
        with contextlib.suppress(Ambiguity):  # Rows further down may yet settle it.
            decimals.settle(body.cells[:, sheet.places].ravel())
    others = sorted(set(sheet.columns) - set(sheet.places))
    as_text = [x for x in others if not sheet.places or _may_be_mistyped(body, x)]
    frames = file.read(body.rows[0], None, as_text, decimals.mark)
    _gather(sheet, _without_remarks(frames, width), decimals, options)
    _check_quotes(sheet, options)
    sheet.notes = [file.note, f"data from row {body.rows[0]}"]
    if decimals.mark == ",":
        sheet.notes.insert(1, "decimal commas")
    return sheet


def _may_be_mistyped(body: Sample, place: int) -> bool:
    """Tell whether pandas might change a column's cells, as it would "1.10" or "TRUE".

    It is quicker when left to find the types, and is right about words and whole numbers.
    """
    numbers = body.cells[np.isfinite(body.values[:, place]), place]
    return not all(cell.isdecimal() and len(cell) < 16 for cell in numbers)


def _without_remarks(frames: Iterator[pd.DataFrame], width: int) -> Iterator[pd.DataFrame]:
    """Leave out empty rows and comments."""
    for frame in frames:
        counts = frame.notna().to_numpy().sum(axis=1)
        kept = counts > 0
        ragged = np.flatnonzero(kept & (counts != width))
        for row, first in zip(ragged, frame[0].iloc[ragged].tolist(), strict=True):
            if isinstance(first, str) and first.isspace():
                kept[row] = Sample.of(frame.iloc[[row]]).filled.any()
            elif isinstance(first, str) and is_comment(first):
                kept[row] = counts[row] < width and Sample.of(frame.iloc[[row]]).numbers.any()
        yield frame if kept.all() else frame[kept]


def _read_frames(
    frames: Iterable[pd.DataFrame], options: Options, find_numbers: FindNumbers
) -> Sheet:
    """Read the chunks of a table that has its names and types already."""
    if options.header is not None or options.separator:
        raise ValueError("header and separator have meaning only for delimited text and workbooks")
    frames = iter(frames)
    head = next(frames, pd.DataFrame())
    chunks = _numbered(itertools.chain([head], frames), options.start or 1)
    first = next(chunks, None)
    if first is None:
        raise ValueError("it is empty")

    sheet = Sheet({}, label_places=head.attrs.get(formats.LABEL_PLACES, range(0)))
    for place, (name, dtype) in enumerate(head.dtypes.items()):
        sheet.names[place] = tuple(map(spell, name if isinstance(name, tuple) else [name]))
        if isinstance(dtype, pd.CategoricalDtype):
            sheet.categorical |= {place}
    for place, name in _index_levels(head).items():
        sheet.names[place] = (spell(name),)
    width = head.shape[1]
    sample = Sample.of(first.iloc[: _sample_size(width), :width].iloc[: options.rows])
    sheet.places = find_numbers(sheet, sample)
    _gather(sheet, itertools.chain([first], chunks), Decimals(options.decimal), options)
    return sheet


def _index_levels(frame: pd.DataFrame) -> dict[int, object]:
    """Return the name of each level of an index by its place, unless it only counts the rows."""
    if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
        return {}
    return dict(enumerate(frame.index.names, -frame.index.nlevels))


def _numbered(frames: Iterable[pd.DataFrame], start: int) -> Iterator[pd.DataFrame]:
    """Number the rows and the columns of DataFrames, and make columns of their index."""
    first = 1
    for given in frames:
        frame = given.copy(deep=False)
        frame.index, frame.columns = range(first, first + len(frame)), range(frame.shape[1])
        for place in _index_levels(given):
            frame[place] = given.index.get_level_values(place)
        first += len(frame)
        if given.shape[1] and first > start and len(frame):
            yield frame.loc[start:]


def _gather(
    sheet: Sheet, frames: Iterator[pd.DataFrame], decimals: Decimals, options: Options
) -> None:
    """Fill in the sheet's numbers, its other columns and its faults."""
    places, width = sheet.places, len(sheet.columns)
    are_together = bool(places) and places == list(range(places[0], places[-1] + 1))
    # A slice does not copy the columns.
    columns = slice(places[0], places[-1] + 1) if are_together else places
    other_places = sorted(sheet.names.keys() - set(places))
    others, count = [], 0
    for frame in frames:
        if options.rows:
            frame = frame.iloc[: options.rows - count]
        if frame.empty:
            continue
        values = decimals.parse(frame.iloc[:, columns])
        is_excess = frame.iloc[:, width:].notna().to_numpy(bool) & (frame.columns[width:] >= 0)
        if is_excess.any():
            values = _mark_long_rows(sheet, frame, values, is_excess)
        if values.size and not np.isfinite([values.min(), values.max()]).all():
            values = _mark_faults(sheet, frame, values, decimals)
        files.check_size((count + len(frame)) * len(places))
        if options.file:  # Grown in place, so that the table is never held twice.
            sheet.values.resize((count + len(frame), len(places)), refcheck=False)
            sheet.values[count:] = values
        else:
            sheet.values = values
        others.append(frame[other_places])
        count += len(frame)
        if count == options.rows:
            break
    if count < (options.rows or 1):
        raise ValueError(f"rows is {options.rows}, but it has {count}")
    sheet.others, sheet.mark = pd.concat(others), decimals.mark or "."


def _add_fault(sheet: Sheet, place: int, fault: Fault) -> None:
    known = sheet.faults.get(place, fault)
    sheet.faults[place] = min(known, fault, key=lambda one: one.row)._replace(
        has_words=known.has_words or fault.has_words,
        has_digits=known.has_digits or fault.has_digits,
    )


def _begins_like_number(text: str) -> bool:
    return re.search(r"^\W*\d|\d[.,]\d", text) is not None


def _mark_long_rows(sheet: Sheet, frame: pd.DataFrame, values: Grid, is_excess: Mask) -> Grid:
    """Return the values with NaN throughout each row that has too many cells."""
    width = len(sheet.columns)
    row, beyond = np.argwhere(is_excess)[0]
    text = spell(frame.iat[row, width + beyond])
    cause = f"row {frame.index[row]}, column {width + beyond + 1}, is {text[:60]!r}"
    cause += f", but the table has {width} columns"
    if not sheet.places:
        raise ValueError(cause)
    for place in sheet.places:
        _add_fault(sheet, place, Fault(frame.index[row], cause, False, _begins_like_number(text)))
    return np.where(is_excess.any(axis=1, keepdims=True), np.nan, values)


def _mark_faults(sheet: Sheet, frame: pd.DataFrame, values: Grid, decimals: Decimals) -> Grid:
    """Return the values with NaN for each that is not finite, and note why in the sheet."""
    is_faulty = ~np.isfinite(values)
    for column in np.flatnonzero(is_faulty.any(axis=0)):
        place = sheet.places[column]
        cells = frame[place][is_faulty[:, column]]
        _, texts = spelled(cells)
        mark = decimals.mark or "."
        # A row that is too long has sound numbers among these.
        words = [
            x for x in texts[:1000] if not MISSING.fullmatch(x) and math.isnan(number(x, mark))
        ]
        cause = f"row {cells.index[0]}, {sheet.title(place)}, {decimals.fault(texts[0])}"
        has_digits = any(map(_begins_like_number, words))
        _add_fault(sheet, place, Fault(cells.index[0], cause, bool(words), has_digits))
    return np.where(is_faulty, np.nan, values)


def _check_quotes(sheet: Sheet, options: Options) -> None:
    """Refuse a cell of text that holds rows of numbers, which a stray quote has swallowed."""
    if options.insist or not sheet.places:
        return
    one_number = r'(?i:true|false|[-+.,\d]*\d)["%]?\s*[,;|\t ]\s*"?'
    row_of_numbers = re.compile(rf'(^|[,;|\t]) *"?({one_number}){{{min(len(sheet.places), 20)}}}')
    for place, cells in sheet.others.items():
        if cells.dtype.kind != "O":
            continue
        texts = cells.astype(str)
        for row, text in texts[texts.str.contains("\n", regex=False)].items():
            if any(row_of_numbers.search(f"{line},") for line in text.split("\n")):
                raise ValueError(
                    f"row {row}, {sheet.title(place)}, opens a quote that it does not close"
                )
