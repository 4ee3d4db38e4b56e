"""Tells the columns of numbers to play from those that only label the rounds."""

import re

import numpy as np

from bandit_envs.arrays import Grid, Vector
from bandit_envs.tables.advice import Ambiguity, Change, insisting
from bandit_envs.tables.cells import MEASURED, Sample, Texts, are_whole, listed
from bandit_envs.tables.names import LABEL, REMARK
from bandit_envs.tables.options import Options
from bandit_envs.tables.sheet import Sheet
from bandit_envs.tables.times import are_dates

# A word, a time, a date or a ticker such as 0700.HK, but not "12 ms", "<0.01" or "CHF 12.50".
_PRICE = r"[A-Z]{3} \d+[.,]\d|kr\.? \d|[A-Z]+\$"
_TEXT = re.compile(rf"(?!{_PRICE})[\^_]?[^\W\d]|\d\d?:\d\d|\d+\.[A-Z]|\d\d?\W+\w{{3,}}\W+\d{{4}}")
# T and "SPX Index" may count the rounds, and may be assets.
_TIME_OR_ASSET = re.compile(r"Index|(?i:t|.* index)")


def find_numbers(sheet: Sheet, body: Sample, options: Options) -> list[int]:
    """Return the columns of numbers. One with faulty cells is kept, to be refused by cell."""
    places: list[int] = []
    first = int(body.filled.any(axis=0).argmax())
    is_matrix = not (sheet.has_header or sheet.has_layout)
    for place in sheet.columns:
        if place in sheet.label_places:  # The labels of examples are data.
            is_label: bool | None = False
        elif place == first and options.index is not None:
            is_label = options.index
        elif is_matrix and place == first and not body.words[:, place].any():
            is_label = False
        else:
            name = sheet.name(place) if sheet.has_header else None
            is_label = _is_label(body, place, name, leads=not places)
        if is_label is None and not (options.names_columns or options.long):
            is_label = _ask(sheet, body, place, options, is_first=place == first)
        if is_label is False:
            places.append(place)
    return places


def _ask(sheet: Sheet, body: Sample, place: int, options: Options, is_first: bool) -> bool:
    """Return whether a doubtful column is a label, if the options say so."""
    if place in sheet.unwanted(options.columns):
        return True
    if options.overrules("label"):
        return False
    choices: dict[str, Change] = {
        "take it as labels": {"index": True} if is_first else sheet.without([place], options),
        "play it": {"index": False} if is_first else insisting("label"),
    }
    cells = listed(body.cells[:7, place])
    cause = f"{sheet.title(place)} holds {cells}, and may label the rounds or be an arm"
    raise Ambiguity(cause, choices)


def _is_label(body: Sample, place: int, name: str | None, leads: bool) -> bool | None:
    """Tell whether a column labels the rows, or return ``None`` if it may.

    Args:
        name: ``None`` if there is no header.
        leads: Whether no column of numbers stands to its left.
    """
    cells = body.cells[:, place]
    values = body.values[np.isfinite(body.values[:, place]), place]
    words = cells[body.words[:, place]]
    if REMARK.fullmatch(name or ""):
        return leads or len(words) > 0 or len(values) == 0
    if not any(cells):
        return name == "" or (name is None and leads)
    if (len(words) or values.min(initial=np.inf) > 1e5) and are_dates(cells):
        return True
    if len(words) and leads:
        return name == "" or bool(LABEL.fullmatch(name or "")) or _are_names(words, values)
    if len(words):  # Further right, "12k" is more likely a number that could not be read.
        return are_whole(values) and len(words) > 3 * len(values) and all(map(_TEXT.match, words))
    if not len(values):
        return False
    if leads:
        return _leads_as_label(values, name, body.values[:, place + 1 :])
    if not LABEL.fullmatch(name or "") or not _are_numbering(values):
        return False
    return _are_ordered(values) or bool(re.search(r"(?i)[ _]idx?$", name or ""))


def _are_names(words: Texts, values: Vector) -> bool:
    are_measures = all(MEASURED.search(word) and not _TEXT.match(word) for word in words)
    return len(words) > len(values) and are_whole(values) and not are_measures


def _are_ordered(values: Vector) -> bool:
    steps = np.diff(values)
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _are_numbering(values: Vector) -> bool:
    """Tell whole numbers, but not zeros and ones, which may be losses even under the name "day"."""
    are_bits = len(values) > 1 and np.abs(values).max() <= 1 and not _are_ordered(values)
    return are_whole(values) and not are_bits


def _leads_as_label(values: Vector, name: str | None, right: Grid) -> bool | None:
    """Tell whether the first column of numbers labels the rows, or return ``None`` if it may."""
    is_ordered, is_numbering = _are_ordered(values), _are_numbering(values)
    is_named = has_name = bool(LABEL.fullmatch(name or ""))
    if name and _TIME_OR_ASSET.fullmatch(name):
        if not is_numbering:
            return None if is_ordered and len(values) >= 8 and len(name) == 1 else False
        is_named = is_ordered or (name == "t" and bool((np.diff(values) >= 0).all()))
    if name == "" or (is_named and (is_ordered or is_numbering)):
        return True
    stands_out = len(values) >= 3 and not (np.abs(right) > 1).any()
    counts = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts and (len(values) >= 5 or stands_out):
        return True
    # Shuffled ids, unlike the few prizes of a lottery, are all different.
    are_ids = values.max() >= 10 and len(set(values)) >= min(len(values), 8)
    are_ids = are_ids and np.isfinite(right).any()
    may_label = (is_ordered and len(values) >= 8) or (stands_out and (is_ordered or are_ids))
    return None if has_name or (is_numbering and may_label) else False
