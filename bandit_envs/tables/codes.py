"""Codes for a missing value, such as 99 or -1, found by one rule.

A code stands far apart from all the other values, and either comes more than once, or is 0, -1 or
all nines. Any other value that stands apart is a true spike, unless the table's design explains it.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bandit_envs.arrays import Grid, Vector
from bandit_envs.tables.cells import Mask
from bandit_envs.tables.sheet import Fault, Sheet

_NINES = re.compile(r"-?9+(\.9+)?(e\+\d+)?")
# Codes may come in a set, as 97, 98 and 99 do, or lie behind a spike.
_OUTERMOST = 3
_SAMPLE_CELLS = 50_000


def mark_codes(sheet: Sheet) -> Sheet:
    """Return the sheet with NaN for each code, and a fault that names it."""
    is_code = None
    for found in _find_codes(sheet.values):
        is_code = found if is_code is None else is_code | found
    if is_code is None:
        return sheet
    faults = dict(sheet.faults)
    for column in np.flatnonzero(is_code.any(axis=0)):
        place, row = sheet.places[column], int(is_code[:, column].argmax())
        cause = (
            f"row {sheet.rows[row]}, {sheet.title(place)}, is {sheet.values[row, column]:.12g}, "
            "which stands far from the other numbers, as a code for a missing value does"
        )
        has_digits = place in faults and faults[place].has_digits
        faults[place] = Fault(sheet.rows[row], cause, has_digits=has_digits, is_code=True)
    return replace(sheet, values=np.where(is_code, np.nan, sheet.values), faults=faults)


def is_long_nines(value: float) -> bool:
    """Tell whether a value is all nines, and 99 or more in size. Few true values are."""
    return abs(value) >= 99 and _is_nines(value)


def _is_nines(value: float) -> bool:
    # A code that was once a float32 is right to seven digits.
    return any(_NINES.fullmatch(f"{value:.{digits}g}") for digits in (7, 15))


def _is_usual(value: float) -> bool:
    return value in (0, -1) or _is_nines(value)


def _find_codes(values: Grid) -> Iterator[Mask]:
    """Yield the cells of each code."""
    if not values.size:
        return
    step = min(values.size // _SAMPLE_CELLS + 1, len(values))
    sample = np.unique(values[::step])
    for sign, extreme in (1, np.fmax), (-1, np.fmin):
        extremes = _by_column(extreme, values)
        known = np.union1d(sign * sample, sign * extremes)
        yield from _codes_at_end(values, known[~np.isnan(known)], sign)
        # Columns may differ so in scale that the nines of one lie among the values of another.
        has_nines = np.abs(extremes) >= 99
        for column in np.flatnonzero(has_nines):
            has_nines[column] = _are_lone_nines(extremes[column], values[:, column])
        if has_nines.any():
            yield (values == extremes) & has_nines


def _by_column(extreme: np.ufunc, values: Grid) -> Vector:
    if values.shape[1] < 10:  # NumPy is slow to reduce short rows.
        return np.array([extreme.reduce(column) for column in values.T])
    return extreme.reduce(values)


def _codes_at_end(values: Grid, known: Vector, sign: int) -> Iterator[Mask]:
    """Yield the codes among the greatest values or, for the sign -1, the least.

    Args:
        known: Different values of the table, times the sign, in order. The last is its extreme.
    """
    if not _splits(known):
        return
    # A sample was enough to see a gap. All the values about it are needed to be sure.
    bound = known[max(len(known) - _OUTERMOST - 1, 0)]
    tail = values[values >= bound] if sign > 0 else values[values <= -bound]
    known = np.union1d(known, sign * tail)
    for split in _splits(known):
        inner, outer = known[:split], known[split:]
        found = [values == sign * value for value in outer]
        # A cluster of spikes may hold a tie by chance.
        all_repeat = all(cells.sum() > 1 for cells in found)
        codes = [
            cells
            for value, cells in zip(sign * outer, found, strict=True)
            if (all_repeat or _is_usual(value))
            and _is_apart(value, cells, values, inner, outer, sign)
        ]
        if codes:
            yield from codes
            return


def _splits(known: Vector) -> list[int]:
    """Return the places at which a gap sets the outermost values off, however slightly."""

    def is_gap(split: int) -> bool:
        nearest = known[max(split - max(split // 10, 2), 0) : split]
        is_wide = known[split] - known[split - 1] > np.ptp(nearest) > 0
        return bool(is_wide) or is_long_nines(known[split])

    return list(filter(is_gap, range(max(len(known) - _OUTERMOST, 1), len(known))))


def _is_apart(
    value: float, cells: Mask, values: Grid, inner: Vector, outer: Vector, sign: int
) -> bool:
    """Tell whether one of the outer values, which fills ``cells``, is far from the inner ones."""
    repeats, is_nines, is_usual = cells.sum() > 1, _is_nines(value), _is_usual(value)
    if all(map(is_long_nines, outer)):
        # Returns in percent may fall most of the way to their usual code, -99.99.
        share = 0.1 if repeats and value < 0 else 0.5
        if outer[0] - inner[-1] > share * abs(outer[0]):
            return True
    if not is_nines and _is_designed(value, cells, sign * inner):
        return False
    columns = (sign * values[:, column] for column in np.flatnonzero(cells.any(axis=0))[:50])
    beside = [np.unique(column[column < outer[0]]) for column in columns]
    # Among a few levels, as of zeros and ones or of a lottery, one more is no stranger.
    levels = len(np.unique(np.concatenate(beside)))
    if levels < (2 if is_nines else 3 if is_usual else 4):
        return False
    # Among many times or prices, -1 is set off by its sign, however widely they spread.
    if value == -1 and sign < 0 and inner[-1] < 0 and len(inner) >= 20:
        return True
    # Arms may differ in scale, so the values of the code's own arm are asked too.
    groups = [inner, *(others for others in beside if len(others) >= 10)]
    return any(outer[0] - others[-1] > _far(others, is_usual) for others in groups)


def _is_designed(value: float, cells: Mask, others: Vector) -> bool:
    """Tell an outcome of the game, however far it stands from the other values."""
    # 1 is the full loss, or the lowest mark. Among shares, 0 is the answer that was wrong.
    is_common_zero = value == 0 and others.min() >= 0 and others.max() <= 1 and cells.mean() > 0.15
    # Every row has the right arm's 0, or the worth of cash.
    return bool(value == 1 or is_common_zero or cells.any(axis=1).all())


def _far(others: Vector, is_usual: bool) -> float:
    """Return the gap that is far from these different values: about as wide as they spread."""
    spread = float(np.ptp(others))
    if len(others) < 10:
        return spread * (2 if is_usual else 3)
    lower, upper = np.percentile(others, [25, 75])
    # Tukey's outer fence, so that a spike among the others does not hide a usual code.
    return min(spread, 3 * (upper - lower)) if is_usual else 1.5 * spread


def _are_lone_nines(extreme: float, column: Vector) -> bool:
    """Judge a column by itself. With less evidence than a whole table, it needs a wider gap."""
    if not is_long_nines(extreme):
        return False
    others = column[(column != extreme) & ~np.isnan(column)]
    spread = np.ptp(others) if len(others) else 0
    return bool(spread and np.abs(others - extreme).min() > max(4 * spread, abs(extreme) / 2))
