"""Reads labels as moments in time, in the ways that dates are written around the world."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from bandit_envs.arrays import Indices, Vector
from bandit_envs.tables.cells import number, spell, spelled

# How each month's name begins, in the main languages of Europe.
_MONTH = re.compile(
    r"(?<![^\W\d])(?:(jan|jän|gen|ene|янв|sty|oca)|(f[eé][bv]|фев|lut|şub)|(m[aä]r|mr[tz]|maa|мар)"
    r"|(a[pvb]r|апр|kwi|nis)|(ma[yijg]|mei|ма[йя])|(jun|juin|giu|июн|cze|haz)"
    r"|(jul|juil|lug|июл|lip|tem)|(a[ugğ][gou]|ao[uû]|авг|sie)|(se[pt]|сен|wrz|eyl)"
    r"|(o[cktu]t|окт|paź|eki)|(nov|ноя|lis|kas)|(d[eéi][czs]|дек|gru|ara))"
)
_CLOCK = re.compile(r"t?(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])\.?m)?.*?(?= \d{4}$|$)")
_IN_NUMBERS = re.compile(
    r"(?:[^\W\d]+\W+)?(\d{1,4}(?:[-/. 年月년월]+\d{1,4}){2}|\d{4}[-/年 qmw]+\d\d?"
    r"|q?\d\d?[-/ ]\d{4})[日月일.,]?(?: \D*)?"
)
_IN_WORDS = re.compile(r"\D+\d{4}|\d{4}\D+|\D{3,5}-\d\d")
_IN_ANY_WORDS = re.compile(r"(?:(\d\d?)\W+)?([^\W\d]{3,})\W+((?:19|20)\d\d)\.?")
# 202401, 20240131, or Unix time.
_IN_DIGITS = re.compile(r"(18|19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?|1\d{9}(\d{3})*")
_ORDERS = ("mdy", "dmy", "ymd")


@functools.lru_cache(1 << 12)
def _day(text: str, order: str) -> float:
    """Return a number that grows with the date, or NaN. ``order`` settles 01/02/03."""
    numbers = re.findall(r"\d+", text)
    months = [str(match.lastindex) for match in _MONTH.finditer(text)]
    day = "1"
    if months and len(numbers) == 2:
        month = months[-1]
        day, year = sorted(numbers, key=len)
    elif months and _IN_WORDS.fullmatch(text):
        month, year = months[-1], numbers[0]
        if order == "mdy" and len(year) == 2:  # Jan-24 may be a day of some year.
            day, year = year, "00"
    elif not _IN_NUMBERS.fullmatch(text):
        return np.nan
    elif len(numbers) == 3:
        order = "ymd" if len(numbers[0]) == 4 else order
        year, month, day = (numbers[order.index(part)] for part in "ymd")
    else:  # A month, a quarter or a week.
        month, year = sorted(numbers, key=len)
    years = int(year)
    if len(year) == 2:
        years += 1900 if years >= 60 else 2000
    last_month = 53 if "w" in text else 12
    if 1600 < years < 2600 and 0 < int(month) <= last_month and 0 < int(day) < 32:
        return (years * 54 + int(month)) * 32 + int(day)
    return np.nan


def _moment(label: str, order: str) -> float:
    """Return a number that grows with the date and the time of day, or NaN."""
    text = label[:60].lower()
    day, clock = _day(_CLOCK.sub("", text).strip(" ,"), order), _CLOCK.search(text)
    return 86400 * day + (_seconds(clock[0]) if clock else 0)


def _seconds(label: str) -> float:
    """Return a time of day in seconds, or NaN."""
    if not (clock := _CLOCK.fullmatch(label.lower())):
        return np.nan
    hour, minute, second, half = clock.groups()
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half == "p" else 0)
    return 3600 * hours + 60 * int(minute) + float(second or 0)


def _is_date(cell: str) -> bool:
    return any(_moment(cell, order) > 0 for order in _ORDERS)


def are_dates(cells: Iterable[str]) -> bool:
    """Tell whether a sample of a column holds dates. A few of its cells may be something else."""
    cells = [cell for cell in cells if cell][:50]
    digits = [cell for cell in cells if cell.isdecimal()]
    if not digits or 2 * len(digits) < len(cells):
        return 2 * sum(map(_is_date, cells)) > len(cells)
    if not all(map(_IN_DIGITS.fullmatch, digits)):
        return False
    # Ids and volumes can look like dates, but do not come in order.
    steps = np.sign(np.diff(np.array(digits, dtype=float)))
    return len(digits[0]) == 8 or abs(steps.sum()) >= 0.7 * np.abs(steps).sum()


def _each(read: Callable[[str], float], column: pd.Series) -> Vector:
    """Return what ``read`` makes of the text of each cell, reading equal cells once."""
    codes, texts = spelled(column)
    return np.array([read(text) for text in texts])[codes]


def read_numbers(column: pd.Series) -> Vector:
    return column.to_numpy(dtype=float) if column.dtype.kind in "iuf" else _each(number, column)


def read_clocks(column: pd.Series) -> Vector:
    return _each(_seconds, column)


def read_dates(column: pd.Series) -> list[Vector]:
    """Return each way to read a column as dates, with NaN for a cell that is none."""
    sample = [spell(cell) for cell in column.iloc[:50]]
    if not are_dates(sample):
        return []
    if 2 * sum(map(str.isdecimal, sample)) > len(sample):
        return [read_numbers(column)]
    if re.match(r"\d{4}-\d\d-\d\d", sample[0]):  # By far the commonest form, and quick to read.
        kind = pa.timestamp("ns", "UTC" if re.search(r":\d\d.*[-+Z]", sample[0]) else None)
        with contextlib.suppress(pa.ArrowException):
            return [np.asarray(pa.array(column).cast(kind).cast(pa.int64()))]
    ways = {order: _each(functools.partial(_moment, order=order), column) for order in _ORDERS}
    most = max(np.isfinite(times).sum() for times in ways.values())
    ways = {order: times for order, times in ways.items() if np.isfinite(times).sum() == most}
    if "ymd" in ways and "dmy" in ways:  # 24-01-31: the day varies more than the year does.
        spans = {order: np.nanmax(times) - np.nanmin(times) for order, times in ways.items()}
        year_first = ways.pop("ymd")
        if spans.pop("ymd") < min(spans.values()):
            return [year_first]
    return list(ways.values())


def read_years(column: pd.Series) -> Vector | None:
    """Read dates whose months have names that we do not know, or return ``None`` for any others.

    Their years, and their days within a month, still show which way they run.
    """
    if not all(_IN_ANY_WORDS.fullmatch(spell(cell)) for cell in column.iloc[:5]):
        return None
    codes, texts = spelled(column)
    matches = [match for text in texts if (match := _IN_ANY_WORDS.fullmatch(text))]
    if len(matches) < len(texts) or all(map(_is_date, texts)):
        return None
    days, months, years = np.array([match.groups("0") for match in matches])[codes].T
    within_months = np.where(months[1:] == months[:-1], np.diff(days.astype(float)), 0)
    across_years = np.diff(years.astype(float))
    return np.r_[0, np.where(across_years != 0, across_years, within_months).cumsum()]


def sorting(ways: list[Vector], finer: list[Vector], title: str) -> Indices:
    """Return the places of the rows, oldest first, if all readings of the dates agree on it."""
    first, *others = (np.lexsort([*finer[::-1], times]) for times in ways)
    if np.isnan(ways[0]).any() or any((order != first).any() for order in others):
        raise ValueError(
            f"to be sorted, each date in {title} needs a clear form, as 2024-01-31 has"
        )
    return first
