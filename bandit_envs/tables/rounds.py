"""Checks that each row is a round: no total, and later than the row before."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bandit_envs.arrays import Grid, Vector
from bandit_envs.tables.advice import Change, Refusal, insisting
from bandit_envs.tables.cells import Mask, has_digit, spell
from bandit_envs.tables.names import LABEL, TIME, TOTAL
from bandit_envs.tables.options import Options
from bandit_envs.tables.sheet import Sheet
from bandit_envs.tables.times import read_clocks, read_dates, read_numbers, read_years, sorting

# How many of the last rows are searched for the end of the table, and for totals.
_TAIL, _TOTALS = 200, 8


class Timeline(NamedTuple):
    """A column of times.

    Attributes:
        ways: Each way to read it, as numbers that grow with time.
        is_onward: Whether such times never start again, as dates do not and hours do.
        can_sort: Whether the numbers order any two rows, and not only neighbours.
    """

    place: int
    ways: list[Vector]
    is_onward: bool
    is_dated: bool = False
    can_sort: bool = True


def timelines(sheet: Sheet) -> list[Timeline]:
    """Return the columns that are times, the coarsest first."""

    def fineness(line: Timeline) -> tuple[bool, bool, int]:
        return not line.is_dated, not line.is_onward, int(np.count_nonzero(np.diff(line.ways[0])))

    found = (_timeline(place, sheet.name(place), cells) for place, cells in sheet.others.items())
    return sorted(filter(None, found), key=fineness)


def _timeline(place: int, name: str, cells: pd.Series) -> Timeline | None:
    top = cells.iloc[:50]
    if (years := read_years(cells)) is not None:
        return Timeline(place, [years], is_onward=False, can_sort=False)
    if dates := read_dates(cells):
        return Timeline(place, dates, is_onward=True, is_dated=True)
    if np.isfinite(read_clocks(top)).all():
        return Timeline(place, [read_clocks(cells)], is_onward=False)
    if np.isfinite(read_numbers(top)).mean() <= 0.5:
        return None
    times, named = read_numbers(cells), TIME.fullmatch(name)
    steps = np.diff(np.sort(times))
    are_years = np.nanmin(times) >= 1900 and np.nanmax(times) < 2100
    # Under a name that we do not know, numbers that count are rounds. Ids have no order.
    if name and not LABEL.fullmatch(name) and (are_years or (steps == 1).all()):
        return Timeline(place, [times], is_onward=True)
    if named:
        return Timeline(place, [times], is_onward=bool(named["onward"] or (steps > 0).all()))
    return Timeline(place, [times], is_onward=False) if are_years else None


def rounding(values: Grid) -> float:
    """Return the unit of the last decimal place that these numbers use."""
    top = values.ravel()[:2000]
    for places in range(9):
        if (abs(top.round(places) - top) <= 1e-13 * abs(top)).all():
            return 10.0**-places
    return 1e-6


def check_end(sheet: Sheet, lines: list[Timeline], has_arms: bool) -> None:
    """Refuse a total, a mean or a second table under the rounds, whatever its label says."""
    values = sheet.values
    has_numbers = ~np.isnan(values[-_TAIL:]).all(axis=1)
    end = max(len(values) - _TAIL, 0) + int(np.flatnonzero(has_numbers).max(initial=-1)) + 1
    stop = end
    if has_arms:
        # The top label may be the time of today's price.
        strays = np.flatnonzero(_strays(sheet, lines)[1:end]) + 1
        stop = int(strays.min(initial=end))
    stop = _first_total(sheet, stop, has_arms)
    if stop == end:
        return
    choices: dict[str, Change] = {"end above it": {"rows": stop}}
    if not np.isnan(values[stop]).any():
        choices["play it"] = {"rows": end}
    cause = f"row {sheet.rows[stop]} looks like a total, a mean or the top of another table"
    raise Refusal(cause, choices)


def _strays(sheet: Sheet, lines: list[Timeline]) -> Mask:
    """Mark the labels that are no times, or the last few if they alone have no digit."""
    if lines:
        return np.isnan(lines[0].ways[0])
    marks = np.zeros(len(sheet.rows), dtype=bool)
    if sheet.others.shape[1]:
        are_words = [not has_digit(spell(cell)) for cell in sheet.others.iloc[-_TAIL:, 0]]
        if are_words == sorted(are_words) and np.mean(are_words) < 0.3:
            marks[-_TAIL:] = are_words
    return marks


def _first_total(sheet: Sheet, stop: int, has_arms: bool) -> int:
    """Return the first of the rows before ``stop`` that sums up those above it, or ``stop``."""
    values, first = sheet.values, max(stop - _TOTALS, 1)
    total = np.einsum("ij->j", values[:first])
    labels = sheet.others.iloc[first:stop].to_numpy(object)
    for count in range(first, stop):
        row, above = values[count], values[max(count - _TAIL, 0) : count]
        is_last = count >= stop - 3
        if is_last and count >= 8 and _is_sum(row, total, above):
            return count
        if is_last and count >= 3 and has_arms and _is_mean(row, total / count, above):
            return count
        for column, label in enumerate(labels[count - first]):
            # "average" may also be a class, which other rows then have.
            if TOTAL.fullmatch(spell(label)) and (sheet.others.iloc[:, column] == label).sum() == 1:
                return count
        total += row
    return stop


def _is_sum(row: Vector, total: Vector, above: Grid) -> bool:
    is_large = np.abs(row).max() > 1.5 * np.abs(above).max()
    return bool(is_large and np.allclose(total, row, rtol=1e-3, atol=0.01))


def _is_mean(row: Vector, mean: Vector, above: Grid) -> bool:
    """Tell whether a row matches the mean more closely than a round would by chance."""
    slack = 0.7 * rounding(row)
    if not (np.abs(row - mean) <= slack).all() or (above == row).all(axis=1).any():
        return False
    return bool(np.prod(slack / np.maximum(above.std(axis=0), slack)) < 0.001)


def put_in_order(sheet: Sheet, lines: list[Timeline], options: Options, has_arms: bool) -> Sheet:
    """Refuse rows whose times do not run forward, unless an option says what to do with them."""
    if options.sort and (options.reverse or not lines or not lines[0].can_sort):
        raise ValueError("sort needs a column of clear dates or rounds, and cannot go with reverse")
    if lines and not any((np.diff(times) > 0).all() for times in lines[0].ways):
        line, finer = lines[0], [other.ways[0] for other in lines[1:]]
        must_rise = has_arms and line.is_onward
        if must_rise and not options.overrules("repeats"):
            _check_repeats(sheet, line.place)
        if options.sort:
            return sheet.sort(sorting(line.ways, finer, sheet.title(line.place)))
        if options.reverse is not False:
            _check_order(sheet, line, finer, options, must_rise)
    return sheet.reverse() if options.reverse else sheet


def _check_order(
    sheet: Sheet, line: Timeline, finer: list[Vector], options: Options, must_rise: bool
) -> None:
    known = np.flatnonzero(np.isfinite(line.ways[0]))
    readings = [np.diff(times[known]) for times in line.ways]
    for times in finer:  # Where the date stands still, the hour tells.
        fine_steps = np.nan_to_num(np.diff(times[known]))
        readings = [np.where(steps == 0, fine_steps, steps) for steps in readings]
    falls = min(((steps < 0) for steps in readings), key=np.count_nonzero)
    if not falls.any():
        return
    pair = sheet.others[line.place].iloc[known[falls.argmax() :][:2]]
    step = ", and ".join(f"row {row} is {spell(cell)}" for row, cell in pair.items())
    keep = {"keep the order": {"reverse": False}}
    if any((steps <= 0).all() for steps in readings):
        if not options.reverse:
            reverse = {"play the oldest row first": {"reverse": True}}
            raise Refusal(f"its dates run backwards: {step}", reverse | keep)
    elif must_rise:
        sort = {"sort the rows": {"sort": True, "reverse": None}}
        raise Refusal(f"its dates or rounds are out of order: {step}", {**sort, **keep})


def _check_repeats(sheet: Sheet, place: int) -> None:
    """Refuse a date that comes twice, unless another column tells its rows apart."""
    telling = [other for other in sheet.others if other == place or _tells_apart(sheet, other)]
    labels = sheet.others[telling]
    is_repeated = labels.duplicated() & labels[place].notna()
    if is_repeated.any():
        row = is_repeated.idxmax()
        first = (labels == labels.loc[row]).all(axis=1).idxmax()
        raise Refusal(
            f"{spell(labels.at[row, place])!r} is repeated in {sheet.title(place)}, in rows "
            f"{first} and {row}. Keep one row of each",
            {"play the repeats too": insisting("repeats")},
        )


def _tells_apart(sheet: Sheet, place: int) -> bool:
    """An hour or a question's id may tell apart rows of one date, but no row number or remark."""
    name, cells = sheet.name(place), sheet.others[place]
    if not name or cells.isna().any():
        return False
    time = TIME.fullmatch(name)
    if name.lower().endswith("id") or (time and not time["onward"]):
        return True
    return not (cells.dtype.kind in "iuf" and cells.is_unique)
