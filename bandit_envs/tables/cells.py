"""What a cell holds: a number, a word, or nothing."""

import decimal
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bandit_envs.arrays import Grid, Indices
from bandit_envs.tables.advice import Ambiguity
from bandit_envs.tables.options import MARKS

Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]

MISSING = re.compile(
    r"(?i)|[-?.\N{EN DASH}\N{EM DASH}]+|[+-]?(nan|inf|infinity|∞)|n[/.]?a\.?|<na>|nat|null|none"
    r"|missing|#n/a|#[\w/]+[!?]"
)
"""What people and programs write in place of a number."""
MEASURED = re.compile(r"\d[.,]\d|^\W*\d+( |[(±]|\+/?-)")
"""Is found in a number that has more written beside it, such as "12 ms" or "55(2)"."""

_TRUTHS = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"], 1.0)
_TRUTHS |= dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], 0.0)
_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_, decimal.Decimal)
_CURRENCY = "[$€£¥₹]"


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    """Its groups are the sign, the whole part, the fraction, the exponent and a percent sign."""
    sign = rf"(?:{_CURRENCY} ?)?([+-]?)(?:{_CURRENCY} ?)?"
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '\N{{RIGHT SINGLE QUOTATION MARK}}]\d{{3}})+"
    digits = rf"(?=[{mark}]?\d)(\d*|{grouped})(?:[{mark}](\d*))?"
    return re.compile(rf"{sign}{digits}(?:(e[+-]?\d+)| ?(%)| ?{_CURRENCY})?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def number(cell: object, mark: str = ".") -> float:
    """Return the float nearest to what a cell says under a decimal mark, or NaN.

    Example:
        >>> number("1.234,5 €", ","), number("0.7%"), number("TRUE"), number("12 ms")
        (1234.5, 0.007, 1.0, nan)
    """
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, _NUMBER_TYPES) else math.nan
    if cell.removeprefix("-").replace(mark, "", 1).isdecimal():
        return float(cell.replace(mark, "."))
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("\N{MINUS SIGN}", "-")
    if not (match := _NUMBER[mark].fullmatch(text)):
        return _TRUTHS.get(text, math.nan)
    sign, whole, fraction, exponent, percent = match.groups("")
    # Dividing by 100 would round a second time.
    exponent = "e-2" if percent else exponent
    return float(f"{sign}{''.join(filter(str.isdecimal, whole))}.{fraction}{exponent}")


def either_number(cell: str) -> float:
    """Return what a cell says under whichever decimal mark makes it a number, or NaN."""
    likelier, other = ",." if "," in cell else ".,"
    value = number(cell, likelier)
    return number(cell, other) if math.isnan(value) else value


def spell(cell: object) -> str:
    """Return a cell as text, which is empty if the cell is."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    return str(cell).strip()


def spelled(column: pd.Series) -> tuple[Indices, list[str]]:
    """Return each row's place among a column's different texts, and those, as they first come."""
    try:
        codes, distinct = column.factorize(use_na_sentinel=False)
    except TypeError:  # Its cells are lists, which have no hash.
        codes, distinct = column.map(spell).factorize()
    if isinstance(distinct.dtype, pd.StringDtype):
        stripped = distinct.str.strip().fillna("")
    else:
        stripped = pd.Index(list(map(spell, distinct.tolist())), dtype=object)
    merged, texts = stripped.factorize()
    return merged[codes], texts.tolist()


def count_distinct(column: pd.Series) -> int:
    return column.nunique() if column.dtype.kind in "biufM" else len(spelled(column)[1])


def folded(text: str) -> str:
    """Return the same text for all that differ only in case or in Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def listed(texts: Sequence[str] | Texts) -> str:
    shown = ", ".join(repr(text[:60]) for text in texts[:6])
    return f"{shown}, ..." if len(texts) > 6 else shown


def has_digit(text: str) -> bool:
    return re.search(r"\d", text) is not None


def are_whole(values: NDArray[np.float64]) -> bool:
    return bool((values == values.round()).all())


def is_comment(first_cell: str) -> bool:
    return bool(re.match(r"#(\D|$)|```", first_cell)) and not MISSING.fullmatch(first_cell)


class Decimals:
    """Reads cells under the table's one decimal mark, which the first cells to have one settle."""

    def __init__(self, name: str | None = None, usual: str = ".") -> None:
        self.mark, self._usual = MARKS.get(name or ""), usual

    def parse(self, frame: pd.DataFrame) -> Grid:
        is_typed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes], dtype=bool)
        if is_typed.all():
            return frame.to_numpy(dtype=np.float64)
        values = np.empty(frame.shape, order="F")
        values[:, is_typed] = frame.iloc[:, is_typed].to_numpy(dtype=np.float64)
        columns = [column for _, column in frame.iloc[:, ~is_typed].items()]
        codes, distinct = pd.concat(columns, ignore_index=True).factorize()
        cells = distinct.tolist()
        self.settle(cells)
        # An empty cell has the code -1, which picks the NaN at the end.
        numbers = np.array([*(number(cell, self.mark or ".") for cell in cells), np.nan])
        values[:, ~is_typed] = numbers[codes].reshape(-1, len(frame)).T
        return values

    def settle(self, cells: Iterable[object]) -> None:
        if self.mark:
            return
        marked = [x for x in cells if isinstance(x, str) and ("." in x or "," in x)][:500]
        with_point = [cell for cell in marked if math.isfinite(number(cell, "."))]
        with_comma = [cell for cell in marked if math.isfinite(number(cell, ","))]
        if len(with_point) != len(with_comma):
            self.mark = "." if len(with_point) > len(with_comma) else ","
        elif set("".join(with_point + with_comma)) & {".", ","} == {self._usual}:
            self.mark = self._usual
        elif with_point:
            raise Ambiguity(
                f"it has numbers such as {with_point[0]!r}, and nothing shows the decimal mark",
                {f"take the {name} as that mark": {"decimal": name} for name in MARKS},
            )

    def fault(self, text: str) -> str:
        """Say why a cell is no number."""
        if not text:
            return "is empty, so a number is missing"
        if math.isfinite(either_number(text)):
            name = "comma" if self.mark == "," else "point"
            return f"is {text!r}, but the table's decimal mark is a {name}"
        if MISSING.fullmatch(text):
            return f"is {text!r}, so a finite number is missing"
        return f"is {text[:60]!r}, which is not a finite number"


@dataclass(frozen=True)
class Sample:
    """Some rows of a table. Each array but ``rows`` is ``[row, column]``.

    Attributes:
        rows: Each row's number in the file.
        cells: As text.
        values: NaN where a cell is no number under either decimal mark.
        words: Whether a cell is neither a number nor a sign that one is missing.
    """

    rows: Indices
    cells: Texts
    values: Grid
    words: Mask

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        cells = np.frompyfunc(spell, 1, 1)(frame.to_numpy(dtype=object))
        values = np.array(np.frompyfunc(either_number, 1, 1)(cells), dtype=float)
        words = ~np.isfinite(values)
        values[words] = np.nan
        words[words] = [not MISSING.fullmatch(cell) for cell in cells[words]]
        return cls(frame.index.to_numpy(), cells, values, words)

    @property
    def numbers(self) -> Mask:
        return np.isfinite(self.values)

    @property
    def filled(self) -> Mask:
        return self.cells != ""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | Mask) -> Self:
        return type(self)(self.rows[rows], self.cells[rows], self.values[rows], self.words[rows])
