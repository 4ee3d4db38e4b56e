"""Reads a table that is to be all numbers, and puts it through each check in turn."""

import math

import pandas as pd

from bandit_envs.tables import long
from bandit_envs.tables.advice import Refusal
from bandit_envs.tables.arms import check_arms
from bandit_envs.tables.cells import Sample, either_number, listed, spelled
from bandit_envs.tables.codes import mark_codes
from bandit_envs.tables.columns import find_numbers
from bandit_envs.tables.gaps import check_gaps, skip_gaps
from bandit_envs.tables.options import Options
from bandit_envs.tables.reading import Source, read_revised
from bandit_envs.tables.rounds import Timeline, check_end, put_in_order, timelines
from bandit_envs.tables.sheet import Contents, Sheet


def read_arms(source: Source, options: Options) -> Contents:
    """Return a table with a row a round and a column an arm, as it is to be played."""
    sheet, lines = _read(source, options, has_arms=True)
    if sheet.label_places and not options.columns:
        raise ValueError("its format says that it holds features and labels, and not arms")
    if options.long:
        return _pivoted(sheet, long.named_reading(sheet, lines, options.long), options)
    keys = [] if options.long == () else long.find_keys(sheet, lines, options)
    if reading := long.find_reading(sheet, keys):
        return _pivoted(sheet, reading, options)
    sheet = _picked(sheet, options)
    if not options.settles_columns:
        long.check_rows_are_rounds(sheet, keys, options)
    return _as_rounds(sheet, lines, options, has_arms=True)


def read_data(source: Source, options: Options) -> Contents:
    """Return a table of numbers that need not look like arms."""
    sheet, lines = _read(source, options, has_arms=False)
    if options.long:
        return _pivoted(sheet, long.named_reading(sheet, lines, options.long), options)
    sheet = _picked(sheet, options)
    if not options.names_columns:  # A cost takes its labels from the last column.
        sheet = sheet.keep_numbers(sorted(sheet.places, key=lambda x: x in sheet.label_places))
    if not options.settles_columns:
        _check_no_classes(sheet, lines, options)
    return _as_rounds(sheet, lines, options, has_arms=False)


def _as_rounds(sheet: Sheet, lines: list[Timeline], options: Options, has_arms: bool) -> Contents:
    """Return the rows, complete and in order."""
    complete = skip_gaps(sheet, options)
    if has_arms and not options.settles_columns:
        check_arms(complete, options)
    check_gaps(complete, options)
    if complete is not sheet:
        lines = timelines(complete)
    return _contents(put_in_order(complete, lines, options, has_arms), sheet.left_out(sheet.places))


def _contents(sheet: Sheet, left_out: list[str]) -> Contents:
    return Contents(sheet.values, sheet.column_names(), sheet.row_keys(), sheet.notes + left_out)


def _read(source: Source, options: Options, has_arms: bool) -> tuple[Sheet, list[Timeline]]:
    def choose(sheet: Sheet, sample: Sample) -> list[int]:
        names = options.long[2:] if options.long else options.columns or ()
        named = {place for name in names for place in sheet.find(name) if place >= 0}
        places = sorted({*find_numbers(sheet, sample, options), *named})
        if not places:
            raise ValueError(f"no column holds numbers in row {sample.rows[0]} and those below it")
        return places

    def revise(sheet: Sheet) -> set[int]:
        late = [place for place, cells in sheet.others.items() if place >= 0 and _is_late(cells)]
        return {*sheet.places, *late}

    sheet = read_revised(source, options, choose, revise)
    sheet.others = sheet.others.dropna(axis=1, how="all")
    # In a long table, columns= names arms that are found in the rows.
    if not options.long and sheet.knows(options.columns):
        sheet = _picked(sheet, options)
    lines = timelines(sheet)
    if not options.rows:
        check_end(sheet, lines, has_arms)
    return sheet if options.overrules("code") else mark_codes(sheet), lines


def _is_late(cells: pd.Series) -> bool:
    """An asset that is listed late may have a word for "no price" in all of the first rows."""
    if cells.dtype.kind != "O" or len(spelled(cells.iloc[:12].dropna())[1]) > 1:
        return False
    are_numbers = [math.isfinite(either_number(x)) for x in spelled(cells.dropna())[1][:50]]
    return len(are_numbers) > 1 and not are_numbers[0] and all(are_numbers[1:])


def _picked(sheet: Sheet, options: Options) -> Sheet:
    places = sheet.picked(options.columns, sheet.places)
    if not places:
        raise ValueError("columns leaves no column of numbers")
    return sheet.keep_numbers(places)


def _pivoted(sheet: Sheet, reading: long.Reading, options: Options) -> Contents:
    wide = long.pivot(sheet, reading, options)
    if options.long or not sheet.knows(options.columns):
        wide = _picked(wide, options)
    wide = skip_gaps(wide, options)
    try:
        check_gaps(wide, options, may_cut=False)
    except Refusal as refusal:
        # With long= written out, "#2" in columns= can only mean the second arm.
        named = {"long": sheet.keys(reading.places)}
        refusal.choices = {
            purpose: {**change, **named} if "columns" in change else change
            for purpose, change in refusal.choices.items()
        }
        raise
    return _contents(wide, sheet.left_out(reading.places))


def _check_no_classes(sheet: Sheet, lines: list[Timeline], options: Options) -> None:
    """Refuse repeated words, which are data, and which a table of numbers would have to drop."""
    keys = long.find_keys(sheet.keep_numbers([]), lines, options)
    if words := [key for key in keys if key.place >= 0 and long.holds_words(sheet, key)]:
        places = [key.place for key in words]
        raise Refusal(
            f"there are classes, such as {listed(words[0].texts[:3])}, in {sheet.titles(places)}, "
            "and this table must be numbers. Turn them into numbers, as pandas.get_dummies does",
            {"play the table without them": sheet.without(places, options)},
            is_doubt=True,
        )
