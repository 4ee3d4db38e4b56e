"""Tables whose rows are not rounds: long ones, with a row for each round and arm, and logs."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bandit_envs.arrays import Indices, Vector
from bandit_envs.tables.advice import Ambiguity, Change, Refusal, insisting
from bandit_envs.tables.cells import (
    MISSING,
    are_whole,
    count_distinct,
    folded,
    listed,
    number,
    spelled,
)
from bandit_envs.tables.files import check_size
from bandit_envs.tables.gaps import check_gaps
from bandit_envs.tables.names import ARM, CALENDAR, LABEL, OUTCOME, REMARK, TIME, WEEKDAY
from bandit_envs.tables.options import Options
from bandit_envs.tables.rounds import Timeline
from bandit_envs.tables.sheet import Fault, Sheet
from bandit_envs.tables.times import read_dates, sorting

# Among more columns of numbers than this, only a name marks one of them as a key.
_MOST_VALUES = 20


class Key(NamedTuple):
    """A column that may say which round, or which arm, a row is for. ``texts[codes]`` gives it.

    Attributes:
        is_named: Whether it is named like the arm's.
    """

    place: int
    codes: Indices
    texts: list[str]
    is_timed: bool
    is_named: bool
    is_numeric: bool


class Reading(NamedTuple):
    """How to read a long table: its rounds, its arms, and the place of the numbers to play."""

    rounds: Key
    arms: Key
    value: int

    @property
    def places(self) -> list[int]:
        return [self.rounds.place, self.arms.place, self.value]


def _key(sheet: Sheet, place: int, lines: list[Timeline]) -> Key:
    codes, texts = spelled(sheet.cells(place))
    timed = [line.place for line in lines]
    if lines and lines[0].is_dated and timed[0] == place and place + 1 in timed:
        hour_codes, hours = spelled(sheet.cells(place + 1))
        codes, both = pd.factorize(codes * len(hours) + hour_codes)
        texts = [f"{texts[code // len(hours)]} {hours[code % len(hours)]}" for code in both]
    is_named = bool(ARM.fullmatch(sheet.name(place)))
    return Key(place, codes, texts, place in timed, is_named, sheet.is_numeric(place))


def find_keys(sheet: Sheet, lines: list[Timeline], options: Options) -> list[Key]:
    """Return the columns of words or of whole numbers whose values come again and again."""
    rising = {line.place for line in lines if (np.diff(line.ways[0]) > 0).all()}
    places = set(sheet.others) - rising
    # Columns that the user names are arms.
    if not (options.names_columns and all(map(sheet.find, options.columns or ()))):
        for place in sheet.places:
            if len(sheet.places) <= _MOST_VALUES or ARM.fullmatch(sheet.name(place)):
                numbers = sheet.numbers(place)
                if are_whole(numbers[:200]) and are_whole(numbers):
                    places.add(place)
    places -= sheet.unwanted(options.columns)
    most = 0.75 * len(sheet.rows)
    keys = [_key(sheet, x, lines) for x in sorted(places) if count_distinct(sheet.cells(x)) <= most]
    return [key for key in keys if 2 <= len(key.texts) <= most]


def _pairs(rounds: Key, arms: Key) -> pd.Series:
    return pd.Series(rounds.codes * len(arms.texts) + arms.codes)


def named_reading(sheet: Sheet, lines: list[Timeline], long: tuple[str, ...]) -> Reading:
    """Return the reading that ``long=`` names."""
    places = [sheet.require(name)[0] for name in long]
    if len(set(places)) != 3 or len(places) != 3:
        raise ValueError("long must name three columns: the round's, the arm's and the number's")
    return Reading(_key(sheet, places[0], lines), _key(sheet, places[1], lines), places[2])


def find_reading(sheet: Sheet, keys: list[Key]) -> Reading | None:
    """Return the reading of a table that is long, or ask if it has several."""
    pairs = [pair for pair in itertools.permutations(keys, 2) if _is_long(sheet, *pair)]
    if not pairs or len(sheet.places) > _MOST_VALUES:
        return None

    def evidence(pair: tuple[Key, Key]) -> tuple[bool, bool, bool]:
        rounds, arms = pair
        is_usual = rounds.place < arms.place and len(rounds.texts) > len(arms.texts)
        return arms.is_named, rounds.is_timed, is_usual

    rounds, arms = max(pairs, key=evidence)
    values = [place for place in sheet.places if place not in (rounds.place, arms.place)]
    # A constant, such as a seed, is not what is to be played.
    values = [place for place in values if np.ptp(sheet.numbers(place)) != 0] or values
    if len(values) == 1 and any(evidence((rounds, arms))):
        return Reading(rounds, arms, values[0])
    values.sort(key=lambda place: "close" not in sheet.name(place).lower())
    readings = [(rounds.place, arms.place, place) for place in values[:4]]
    if len(values) == 1:
        readings.append((arms.place, rounds.place, values[0]))
    choices: dict[str, Change] = {
        f"play {value!r} with an arm for each {arm!r}": {"long": (first, arm, value)}
        for first, arm, value in map(sheet.keys, readings)
    }
    if len(values) > 1 and not arms.is_named and _are_alike(sheet, values):
        choices["play each row as a round"] = {"long": (), "columns": sheet.keys(sorted(values))}
    raise Ambiguity(
        f"it is a long table, with a row for each pair of {sheet.title(rounds.place)} and "
        f"{sheet.title(arms.place)}, and it can be read in several ways",
        choices,
    )


def _is_long(sheet: Sheet, rounds: Key, arms: Key) -> bool:
    """Tell whether each pair of a round and an arm comes once, and not by chance."""
    count, cells = len(rounds.codes), len(rounds.texts) * len(arms.texts)
    values = len(sheet.places) - sum(key.is_numeric for key in (rounds, arms))
    if not values or arms.is_timed or cells < 0.9 * count:
        return False
    if arms.is_named and rounds.is_timed:
        is_likely = True
    elif arms.is_numeric or rounds.is_numeric:  # Whole numbers may be losses.
        fewest = 6 if rounds.is_timed else 10
        is_likely = count >= max(0.8 * cells, fewest) and len(rounds.texts) > 2
    else:
        are_words = not arms.texts[0].isdecimal() and not LABEL.fullmatch(sheet.name(arms.place))
        is_filled = (arms.is_named or values == 1) and count >= 0.5 * cells
        is_likely = (rounds.is_timed and are_words) or is_filled
    return is_likely and _pairs(rounds, arms).nunique() >= 0.9 * count


def pivot(sheet: Sheet, reading: Reading, options: Options) -> Sheet:
    """Return a long table with a column an arm, oldest round first."""
    rounds, arms, value = reading
    if options.reverse:
        raise ValueError("a long table is played oldest first, so reverse has no meaning for it")
    for key in rounds, arms:
        if "" in key.texts:
            check_gaps(sheet, replace(options, gaps=None))
            row = sheet.rows[np.argmax(key.codes == key.texts.index(""))]
            raise ValueError(f"row {row}, {sheet.title(key.place)}, is empty")
    arms = _merge_spellings(rounds, arms)
    is_repeated = _pairs(rounds, arms).duplicated()
    if is_repeated.any():
        row = is_repeated.idxmax()
        raise ValueError(
            f"it is a long table, and {arms.texts[arms.codes[row]]!r} is repeated at "
            f"{rounds.texts[rounds.codes[row]]!r}, in row {sheet.rows[row]}. Keep one row of each"
        )
    check_size(len(rounds.texts) * len(arms.texts))
    table = np.full((len(rounds.texts), len(arms.texts)), np.nan)
    table[rounds.codes, arms.codes] = sheet.numbers(value)

    # Of two readings of the dates, the one under which an arm's rows run forward is meant.
    ways = read_dates(pd.Series(rounds.texts)) or [_ranks(rounds)]
    first_arm = rounds.codes[arms.codes == 0]
    ways = [times for times in ways if (np.diff(times[first_arm]) > 0).all()] or ways
    round_order, arm_order = sorting(ways, [], sheet.title(rounds.place)), np.argsort(_ranks(arms))
    wide = Sheet({place: (arms.texts[code],) for place, code in enumerate(arm_order)})
    wide.places, wide.values = wide.columns, table[np.ix_(round_order, arm_order)]
    # The rounds' column stands after the arms, where other tables can be paired with it.
    wide.names[len(arm_order)] = (sheet.name(rounds.place),)
    wide.others = pd.DataFrame({len(arm_order): np.array(rounds.texts, object)[round_order]})
    wide.notes = [
        *sheet.notes,
        f"a long table of {sheet.title(value)}, with a round for each of "
        f"{sheet.title(rounds.place)} and an arm for each of {sheet.title(arms.place)}",
    ]

    source = sheet.faults.get(value, Fault(0, ""))
    for place in np.flatnonzero(np.isnan(wide.values).any(axis=0)).tolist():
        row = int(np.isnan(wide.values[:, place]).argmax())
        gap = f"no number for {wide.name(place)!r} at {rounds.texts[round_order[row]]!r}"
        cause = ": ".join(filter(None, [f"it is a long table, and has {gap}", source.cause]))
        wide.faults[place] = source._replace(row=row, cause=cause)
    return wide


def _merge_spellings(rounds: Key, arms: Key) -> Key:
    """Names that differ in case or Unicode form are one arm, unless they share a round."""
    counts = pd.Series(np.bincount(arms.codes))
    commonest = counts.groupby([folded(text) for text in arms.texts]).transform("idxmax")
    codes, kept = pd.factorize(commonest.to_numpy()[arms.codes])
    merged = arms._replace(codes=codes, texts=[arms.texts[code] for code in kept])
    return merged if _pairs(rounds, merged).is_unique else arms


def _ranks(key: Key) -> Vector:
    """Return the order of a key's values: by size if they are numbers, else as they first come."""
    numbers = np.array([number(text) for text in key.texts])
    return numbers if np.isfinite(numbers).all() else np.arange(len(numbers), dtype=float)


def holds_words(sheet: Sheet, key: Key) -> bool:
    """Tell repeated words that are data from times, days of the week and the odd remark."""
    name = sheet.name(key.place)
    if key.is_numeric or key.is_timed or REMARK.fullmatch(name):
        return False
    if TIME.fullmatch(name) or WEEKDAY.fullmatch(name) or all(map(CALENDAR.fullmatch, key.texts)):
        return False
    is_word = np.array([np.isnan(number(x)) and not MISSING.fullmatch(x) for x in key.texts])
    return bool(is_word[key.codes].mean() > 0.5)


def check_rows_are_rounds(sheet: Sheet, keys: list[Key], options: Options) -> None:
    """Refuse a log of plays, or a long table that cannot be pivoted."""
    outcomes = sum(bool(OUTCOME.fullmatch(sheet.name(place))) for place in sheet.places)
    words = [key for key in keys if holds_words(sheet, key)]
    is_one_outcome = 1 in (len(sheet.places), outcomes)
    log = (
        "it looks like a log of plays, or a long table with no rounds: the arms repeat in {}. A "
        "game needs every arm's loss in every round, and a log lacks those of the others"
    )
    played = [key for key in keys if key.is_named and (outcomes or len(sheet.places) == 1)]
    if is_one_outcome and len(words) == 1:
        played += words
    if played:
        raise Refusal(log.format(sheet.title(played[0].place)), {}, is_doubt=True)
    for key in keys:
        if key.is_numeric and _numbers_the_arms(sheet, key) and not options.overrules("log"):
            choices = {"play its columns, if each is an arm": insisting("log")}
            raise Refusal(log.format(sheet.title(key.place)), choices)
    if not words:
        return
    places = [key.place for key in words]
    choices = {}
    has_rounds = any(sheet.name(x) and cells.is_unique for x, cells in sheet.others.items())
    is_wide = len(sheet.places) > 2 and _are_alike(sheet, sheet.places)
    if has_rounds and is_wide and not any(key.is_named for key in words):
        in_index = min(places) < 0
        change = (
            {"columns": sheet.keys(sheet.places)} if in_index else sheet.without(places, options)
        )
        choices["play each row as a round, if the words only describe it"] = change
    raise Refusal(
        f"words such as {listed(words[0].texts[:3])} repeat in {sheet.titles(places)}, so it "
        "looks like a long table or a log of plays. A game needs a row for each round and a "
        "column for each arm, or else one row for each round and arm",
        choices,
        is_doubt=True,
    )


def _numbers_the_arms(sheet: Sheet, key: Key) -> bool:
    """Tell whether a column holds 0, 1, 2, ... beside one or two that could be the outcomes."""
    numbers = sorted(map(float, key.texts))
    counts = numbers[0] in (0, 1) and numbers[-1] - numbers[0] + 1 == len(numbers) > 2
    if not counts or len(sheet.places) not in (2, 3) or len(key.codes) < 10:
        return False
    outcomes = sheet.values[:1000, [place != key.place for place in sheet.places]]
    return bool(np.abs(outcomes).max() <= 1 or (outcomes % 1).any(axis=0).all())


def _are_alike(sheet: Sheet, places: list[int]) -> bool:
    """Tell whether columns could be arms, whose numbers are of one kind and about one size."""
    tops = np.nan_to_num([sheet.numbers(place)[:1000] for place in places])
    sizes = np.abs(tops).max(axis=1)
    return len(set(map(are_whole, tops))) == 1 and bool(sizes.max() <= 10 * sizes.min())
