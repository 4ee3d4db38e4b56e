"""Is each column of numbers an arm? Refuses totals, volumes, seeds and the bars of one asset."""

import itertools

import numpy as np

from bandit_envs.arrays import Grid, Vector
from bandit_envs.tables.advice import Ambiguity, Change, Refusal, insisting
from bandit_envs.tables.cells import listed
from bandit_envs.tables.names import BAR, SETTING, TOTAL
from bandit_envs.tables.options import Options, is_typeable
from bandit_envs.tables.rounds import rounding
from bandit_envs.tables.sheet import Sheet


def check_arms(sheet: Sheet, options: Options) -> None:
    # The newest rows have the fewest gaps.
    recent = sheet.values[-int(np.clip(20_000 // len(sheet.places), 30, 1000)) :]
    recent = recent[~np.isnan(recent).all(axis=1)]
    titles = [" ".join(sheet.names[place]).lower() for place in sheet.places]
    if options.waived != "groups":
        _check_groups(sheet)
    if options.waived not in ("groups", "bars"):
        _check_bars(sheet, recent, titles)
    if options.waived in ("groups", "bars", "arms") or len(recent) < 2:
        return
    doubts = _odd_whole_numbers(sheet, recent, titles)
    doubts |= _totals(np.nan_to_num(recent), titles, doubts)
    if 0 < len(doubts) < len(titles):
        places = [sheet.places[column] for column in doubts]
        causes = [f"{sheet.title(sheet.places[x])} {doubt}" for x, doubt in doubts.items()]
        raise Refusal(
            f"{', and '.join(causes[:4])}, so it may be no arm",
            {
                "play the other columns": sheet.without(places, options),
                "play every column": insisting("arms"),
            },
        )


def _check_groups(sheet: Sheet) -> None:
    """Refuse a header of two rows that crosses assets with fields, such as Open and Close."""
    rows = zip(*(sheet.names[place] for place in sheet.places), strict=True)
    header = [list(dict.fromkeys(row)) for row in rows]
    if len(header) == 1 or not all(1 < len(row) < len(sheet.places) for row in header):
        return
    groups = max(header, key=lambda row: any(map(BAR.fullmatch, row)))
    groups.sort(key=lambda name: "close" not in name.lower())
    choices: dict[str, Change] = {}
    for group in groups[:3]:
        columns = (group,) if is_typeable(group) else sheet.keys(sheet.find(group))
        choices[f"play {group!r}"] = {"columns": columns}
    if not any(map(BAR.fullmatch, groups)):
        choices["play every column"] = insisting("groups")
    raise Ambiguity(f"its header puts the columns in the groups {listed(groups)}", choices)


def _check_bars(sheet: Sheet, recent: Grid, titles: list[str]) -> None:
    fields = {match[1] for title in titles if (match := BAR.fullmatch(title))}
    is_named = "close" in fields and (len(fields) > 2 or "volume" in fields)
    is_named = is_named or {"close", "adj close"} <= set(titles)
    if not (is_named or _are_bars(recent)):
        return
    closes = [
        place
        for place, title in zip(sheet.places, titles, strict=True)
        if "close" in title and "adj" not in title
    ]
    choices: dict[str, Change] = {}
    if len(closes) > 1:
        choices["play the closing prices"] = {"columns": sheet.keys(closes)}
    if not is_named:
        choices["play every column, if each is an asset"] = insisting("bars")
    raise Refusal(
        "its columns look like the open, high, low, close or volume of one asset. A game needs "
        "a column for each asset: join the closing prices of several in one table",
        choices,
        is_doubt=True,
    )


def _are_bars(values: Grid) -> bool:
    """Tell whether two columns side by side are a day's high and low, with others between."""
    values = values[:, np.isfinite(values).sum(axis=0) > len(values) / 2]
    values = values[np.isfinite(values).all(axis=1)]
    # Among more columns, it takes more rows to rule out chance.
    if not 3 <= values.shape[1] <= min(len(values), 16) or len(values) < 5:
        return False
    pairs = (sorted(pair, key=np.sum) for pair in itertools.pairwise(values.T))
    return any(_bound_the_day(low, high, values) for low, high in pairs)


def _bound_the_day(low: Vector, high: Vector, values: Grid) -> bool:
    # A day's range is small beside the price, and about as large as a day's move.
    reach, move = np.mean(high - low), np.abs(np.diff(high + low)).mean() / 2
    is_narrow = 0 < reach < min(0.2 * low.mean(), max(5 * move, low.std() / 2))
    if not (is_narrow and low.std() and high.std()):
        return False
    is_inside = ((low <= values.T) & (high >= values.T)).mean(axis=1) >= 0.95
    # Separate assets keep their places, while the close is now near the high, now near the low.
    heights = (values.T[is_inside] - low) / np.maximum(high - low, reach / 100)
    leaps = np.abs(np.diff(heights)).mean(axis=1).max(initial=0) > 0.25
    is_enough = is_inside.sum() >= (3 if leaps and len(values) >= 20 else 4)
    return bool(is_enough and np.corrcoef(low, high)[0, 1] > (0.6 if leaps else 0.97))


def _odd_whole_numbers(sheet: Sheet, recent: Grid, titles: list[str]) -> dict[int, str]:
    """Return, by its column, why each column of whole numbers that looks like no arm does."""
    values = np.nan_to_num(recent)
    is_whole, steps = (values == values.round()).all(axis=0), np.diff(values, axis=0)
    moves = np.any(steps, axis=0)
    sizes = np.median(np.abs(values), axis=0)
    jumps = np.median(np.abs(steps), axis=0) / np.maximum(sizes, 1e-9)
    reach = np.abs(values[:, moves]).max() if moves.any() else np.inf
    has_fractions = not is_whole.all()
    are_calm = len(values) >= 5 and (has_fractions or (jumps[moves] < 0.05).any())
    # Among prices, cash is worth 100.
    usual = (1, -1, 100) if values.min() >= 0 else (1, -1)
    least_volume = max(1000, 30 * sizes.min())

    doubts = {}
    for column in np.flatnonzero(is_whole & np.isfinite(recent).any(axis=0)).tolist():
        last = values[-1, column]
        # A constant arm pays about as much as the others.
        is_far = abs(last) > 2 * reach and last not in usual and len(values) > 2
        is_volume = least_volume < sizes[column] < 1e13 and jumps[column] > 0.1
        if SETTING.fullmatch(titles[column]):
            doubts[column] = "is named like a setting"
        elif is_far and not moves[column] and not np.ptp(sheet.values[:, column]):
            doubts[column] = f"is the constant {last:g}, far from the other columns, as a seed is"
        elif has_fractions and _counts(values[:, column]):
            doubts[column] = "counts, as rounds or dates do"
        elif are_calm and is_volume:
            doubts[column] = "holds large, unsteady whole numbers, as a volume or an id does"
    return doubts


def _counts(column: Vector) -> bool:
    """A calendar counts by ones, and at times starts again. A clock counts by even steps."""
    rises = np.diff(column)
    rises = rises[rises != 0]
    if len(column) < 8 or column.max() <= 2 or not len(rises):
        return False
    return bool((rises == 1).mean() > 0.7 or (len(rises) > 6 and not np.ptp(rises)))


def _totals(values: Grid, titles: list[str], doubted: dict[int, str]) -> dict[int, str]:
    """Return the columns that sum up the rest. A total and a mean may stand side by side."""
    doubts: dict[int, str] = {}
    rest = [column for column in range(len(titles)) if column not in doubted]
    while len(rest) >= 3 and len(doubts) < 3:
        found = _find_total(values[:, rest], [titles[column] for column in rest])
        if found is None:
            break
        column, word = found
        doubts[rest.pop(column)] = f"is the {word} of the other columns"
    return doubts


def _find_total(values: Grid, titles: list[str]) -> tuple[int, str] | None:
    """Find a column that is the sum or the mean of the others, or of those on its left."""
    width, unit, spread = values.shape[1], rounding(values), values.std(axis=0)
    error = unit if unit < 1 else 0  # Whole numbers were not rounded.
    is_named = np.array([bool(TOTAL.fullmatch(title)) for title in titles])
    # In a short table of small whole numbers, a fit may be chance.
    is_telling = len(values) >= (4 if unit < 0.1 else 10) and (spread > 0).sum() > 2
    of_others = values.sum(axis=1, keepdims=True) - values, np.full(width, width - 1)
    of_left = values.cumsum(axis=1) - values, np.arange(width)
    for sums, terms in of_others, of_left:
        for word, divisor in ("total", 1), ("mean", np.maximum(terms, 1)):
            misses = np.abs(sums / divisor - values)
            slack = error / 2 * (terms / divisor + 1) + 1e-6 * np.abs(values).max()
            fits = (terms > 1) & (misses.max(axis=0) <= slack)
            fits &= is_named | (is_telling & (misses.mean(axis=0) < 0.1 * spread))
            for column in np.flatnonzero(fits)[::-1][:3].tolist():
                twins = (np.abs(values - values[:, [column]]) <= error).all(axis=0).sum() - 1
                if is_named[column] or (not twins and len(np.unique(values[:, column])) >= 3):
                    return column, word
    return None
