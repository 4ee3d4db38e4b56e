"""Tells a column that only identifies the rows. In a sorted table it gives the label away."""

import numpy as np

from bandit_envs.arrays import Vector
from bandit_envs.tables.cells import MEASURED, are_whole, count_distinct, spelled
from bandit_envs.tables.names import ID, SAVED_INDEX, SERIAL, TIME
from bandit_envs.tables.sheet import Sheet
from bandit_envs.tables.times import are_dates

# In fewer rows, the values of a true feature often all differ.
_TELLING_ROWS = 20


def is_saved_index(sheet: Sheet, place: int) -> bool:
    name = sheet.name(place)
    return bool(SAVED_INDEX.fullmatch(name)) or (place == 0 and sheet.has_header and not name)


def is_named_id(sheet: Sheet, place: int) -> bool:
    """Tell whether a column's name says that it is an id, and nearly all its cells differ."""
    if is_saved_index(sheet, place):
        return True
    if not ID.fullmatch(sheet.name(place)):
        return False
    if sheet.is_numeric(place) and not are_whole(_present(sheet, place)):
        return False
    return _nearly_all_differ(sheet, place)


def is_id(sheet: Sheet, place: int, is_first: bool) -> bool | None:
    """Tell from its cells too whether a column identifies examples, or ``None`` if it may."""
    name, rows = sheet.name(place), len(sheet.rows)
    if not sheet.is_numeric(place):
        return (
            rows >= _TELLING_ROWS and _nearly_all_differ(sheet, place) and _are_names(sheet, place)
        )
    if not (is_first or ID.fullmatch(name) or SERIAL.fullmatch(name)):
        return False
    values = _present(sheet, place)
    if len(values) < 3 or not are_whole(values):
        return False
    steps = np.diff(values)
    if is_first and values[0] in (0, 1) and (steps == 1).all():
        return True
    if ID.fullmatch(name):  # Of a user or a shop, whose number measures nothing.
        return None if len(np.unique(values)) > 2 else False
    if TIME.fullmatch(name) or not _nearly_all_differ(sheet, place):
        return False
    if rows < _TELLING_ROWS:
        return bool(SERIAL.fullmatch(name) and (steps == 1).all())
    is_serial = (steps > 0).all() or (steps < 0).all() or _shun_repeats(values)
    if SERIAL.fullmatch(name):
        return True if is_serial else None
    are_years = values.min() > 1500 and values.max() < 2100
    if is_serial and not (name or are_years):
        return True
    return None if is_serial or (not name and values.min() >= 1000) else False


def _present(sheet: Sheet, place: int) -> Vector:
    values = sheet.numbers(place)
    return values[~np.isnan(values)]


def _nearly_all_differ(sheet: Sheet, place: int) -> bool:
    return count_distinct(sheet.cells(place)) >= 0.9 * len(sheet.rows)


def _are_names(sheet: Sheet, place: int) -> bool:
    """Tell names, dates and free text from numbers with something written beside them."""
    texts = spelled(sheet.cells(place).iloc[:50])[1]
    return are_dates(texts) or not are_measures(texts)


def are_measures(texts: list[str]) -> bool:
    measures = [x for x in texts if len(x) < 20 and x.count(".") < 3 and MEASURED.search(x)]
    return 2 * sum(not text[0].isalpha() or " " in text for text in measures) > len(texts)


def _shun_repeats(values: Vector) -> bool:
    """Whole numbers that are measured tie about as often as they differ by 1. Ids never tie."""
    gaps = np.diff(np.sort(values))
    return bool((gaps == 1).sum() >= _TELLING_ROWS - 1 and not (gaps == 0).any())
