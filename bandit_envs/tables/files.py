"""Delimited text and workbooks, as DataFrames of cells that are numbered by row."""

import contextlib
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, cast

import pandas as pd
import pyarrow as pa
import webencodings

from bandit_envs.checks import MAX_ARMS, MAX_TABLE_CELLS, one_of
from bandit_envs.tables.advice import Ambiguity, Refusal
from bandit_envs.tables.cells import Sample
from bandit_envs.tables.options import SEPARATORS, Options, is_typeable

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_CHUNK_CELLS = 1_000_000
_TOP_LINES = 300
_QUOTED_CELL = re.compile(r'"(?<![^\s,;|]")[^"]*("[^"]*")*"')
# From version 3.1, pandas gives the nearest float unasked.
_EXACT = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}


def check_size(cells: float) -> None:
    if cells > MAX_TABLE_CELLS:
        raise ValueError(f"it has about {cells:,.0f} cells, and the limit is {MAX_TABLE_CELLS:,}")


def chunk_rows(width: int) -> int:
    return max(_CHUNK_CELLS // max(width, 1), 200)


def open_bytes(path: Path) -> BinaryIO:
    """Open a file that may be compressed."""
    if path.suffix.lower() == ".xz":
        return cast(BinaryIO, lzma.open(path))
    return io.BufferedReader(pa.input_stream(path, _COMPRESSIONS.get(path.suffix.lower())))


class Text(io.TextIOWrapper):
    """A file's text, in the encoding that its byte-order mark or the options give.

    Attributes:
        header: Is read before the text. pandas pads or cuts every row to the first one's width.
    """

    def __init__(self, path: Path, options: Options) -> None:
        encoding = options.encoding or "utf-8"
        if webencodings.lookup(encoding) is None:
            raise ValueError(f"unknown encoding {encoding!r}: name one such as windows-1252")
        with open_bytes(path) as stream:
            codec = webencodings.decode(stream.read(4), encoding)[1].codec_info.name
        codec = {"utf-8": "utf-8-sig"}.get(codec, codec)
        super().__init__(open_bytes(path), codec, errors="replace")
        self.header = ""

    def read(self, size: int | None = -1) -> str:
        header, self.header = self.header, ""
        return header + super().read(size).removeprefix("\ufeff")


def read_top(path: Path, options: Options) -> str:
    """Return the first lines of a text file: at least twelve, however long they are."""
    with Text(path, options) as file:
        top = file.read(1 << 16) + "".join(file.readline(1 << 24) for _ in range(12))
    if "\0" in top:
        raise Refusal(
            "it is not text, nor in a format that is known by its suffix. If it is an archive, "
            "unpack it",
            {"read UTF-16 with no byte-order mark": {"encoding": "utf-16le"}},
        )
    return top


class TextFile:
    """Delimited text. Its top lines show its separator and its width."""

    def __init__(self, path: Path, options: Options, top: str) -> None:
        self._path, self._options = path, options
        top_lines = top.split("\n", _TOP_LINES)[:_TOP_LINES]
        top = "\n".join(top_lines)
        lines = _QUOTED_CELL.sub("0", top).split("\n")
        separator = options.separator or _find_separator(lines)
        self._separator = None if separator == "space" else SEPARATORS[separator]
        columns = max(len(line.split(self._separator)) for line in lines)
        if columns >= 2 * MAX_ARMS:
            raise ValueError(f"it has {columns:,} columns, and the limit is {MAX_ARMS:,}")
        # Later cells may be longer, so only a clear excess is refused before they are counted.
        cells = columns * len(top_lines) * path.stat().st_size / max(len(top), 1)
        if cells > 4 * MAX_TABLE_CELLS and not options.rows:
            check_size(cells)
        self.width = columns + 1  # A spare column shows the rows that are too long.
        self.note = f"{separator}-separated"
        self.usual_mark = "," if separator == "semicolon" else "."

    def read(
        self, first: int, count: int | None, as_text: Sequence[int], mark: str | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the rows from number ``first`` on, a chunk at a time, with NaN for an empty cell.

        Args:
            as_text: The columns that are not to be read as numbers.
            mark: The decimal mark. Until it is known, fractions stay text.
        """
        size = chunk_rows(self.width)
        dtype = object if len(as_text) == self.width else dict.fromkeys(as_text, object)
        with Text(self._path, self._options) as file, contextlib.suppress(StopIteration):
            file.header = (self._separator or " ").join(map(str, range(self.width))) + "\n"
            chunks = pd.read_csv(
                file,
                sep=self._separator or r"\s+",
                usecols=range(self.width),
                dtype=dtype or None,
                decimal=mark or "\x01",
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                nrows=None if count is None else first - 1 + count,
                chunksize=size,
                low_memory=False,
                **_EXACT,
            )
            for row in range(1, first, size):  # `skiprows` would slow every later row.
                chunks.get_chunk(min(size, first - row))
            for frame in chunks:
                frame.index, frame.columns = frame.index + 1, range(self.width)
                yield frame


def _find_separator(lines: list[str]) -> str:
    """Return the first separator that most lines have. A comma may be a decimal mark."""
    lines = [line for line in map(str.strip, lines) if line and not line.startswith("# ")]
    lower = lines[len(lines) // 2 :]
    for name, separator in SEPARATORS.items():
        parted = [line for line in lower if separator in line]
        is_padding = name == "tab" and all(re.search("[,;]\t", line) for line in parted)
        if 2 * len(parted) >= len(lower) and not is_padding:
            return "comma" if _is_within_cells(separator, lines) else name
    return "comma"


def _is_within_cells(separator: str, lines: list[str]) -> bool:
    """Tell whether it only parts the words in a cell, as the bar in "3,0.5,comedy|drama" does."""

    def steadiness(mark: str) -> int:
        return max(Counter(line.count(mark) for line in lines).values(), default=0)

    listed = [x for x in lines if x.count(",") > 1 and re.search(r"\D,|,\D", x)]
    return 2 * len(listed) > len(lines) and steadiness(",") > steadiness(separator)


class Workbook:
    """The one sheet that holds numbers. pandas would take its cells of errors for empty ones."""

    usual_mark = "."

    def __init__(self, path: Path, options: Options) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in book.sheet_names
            }
        except CalamineError as error:
            raise ValueError(f"it cannot be read as a workbook: {error}") from None
        check_size(max(sheet.height * sheet.width for sheet in sheets.values()))
        holds_numbers = {
            name: Sample.of(pd.DataFrame(sheet.to_python(nrows=200))).numbers.sum() > 1
            for name, sheet in sheets.items()
        }
        name = choose_sheet(holds_numbers, options)
        rows = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)
        cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
        self._cells = cells.map(_plain).astype(object)
        self.width, self.note = cells.shape[1], f"sheet {name!r}"

    def read(
        self, first: int, count: int | None, as_text: Sequence[int], mark: str | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the rows as `TextFile` does. Cells keep the types that the workbook gives them."""
        yield self._cells.loc[first:].iloc[:count]


def _plain(cell: object) -> object:
    cell = getattr(cell, "value", cell)  # An error, such as #DIV/0!, becomes its text.
    if isinstance(cell, str):
        return cell.strip() or None
    return cell


def choose_sheet(holds_numbers: Mapping[str, bool], options: Options) -> str:
    """Return the name of the sheet, or of the matrix, to read. ``#2`` is the second."""
    names = list(holds_numbers)
    by_place = {f"#{place}": name for place, name in enumerate(names, 1)}
    if options.sheet is not None:
        return one_of("sheet", by_place.get(options.sheet, options.sheet), names)
    tables = {key: name for key, name in by_place.items() if holds_numbers[name]}
    if len(tables) > 1:
        choices = {
            f"read {name!r}": {"sheet": name if is_typeable(name) else key}
            for key, name in list(tables.items())[:3]
        }
        raise Ambiguity(f"{', '.join(map(repr, tables.values()))} all hold numbers", choices)
    return next(iter(tables.values()), names[0])
