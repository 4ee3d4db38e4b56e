"""Reads examples. Of their features, numbers stay, words become one-hot, and ids are left out."""

import math
from dataclasses import replace

import numpy as np

from bandit_envs.arrays import Grid
from bandit_envs.checks import MAX_DIM, whole
from bandit_envs.tables import classes
from bandit_envs.tables.advice import Ambiguity, Refusal, insisting
from bandit_envs.tables.cells import (
    MISSING,
    Sample,
    Texts,
    are_whole,
    has_digit,
    listed,
    number,
    spell,
    spelled,
)
from bandit_envs.tables.codes import mark_codes
from bandit_envs.tables.files import check_size
from bandit_envs.tables.gaps import check_gaps, skipping
from bandit_envs.tables.identifiers import are_measures, is_id, is_named_id, is_saved_index
from bandit_envs.tables.options import Options
from bandit_envs.tables.pairing import RowKeys
from bandit_envs.tables.reading import Source, read_revised, read_sheet
from bandit_envs.tables.rounds import check_end
from bandit_envs.tables.sheet import Classes, Contents, Sheet

MAX_CATEGORIES = 100
# Beside words such as "more", this many whole numbers are classes too.
_MOST_LEVELS = 10


def read_features(
    source: Source, options: Options, label: str | int | None = None, are_examples: bool = True
) -> Contents:
    """Read a row of features for each example.

    Args:
        label: The name or the position of the column of labels, if there is one.
        are_examples: False for the few rows of a table of means, where 1, 2, 3 may be a dose.
    """
    sheet = _read(source, options, label)
    label_place, places = _find_columns(sheet, options, label)
    ids = _find_ids(sheet, places, label_place, options, are_examples)
    places = [x for x in places if x not in ids and not _is_empty(sheet, x)]
    if not places:
        raise ValueError("it has no feature, but for ids and empty columns")
    sheet = sheet.set_aside(ids)
    _check_stray_rows(sheet)
    if sheet.places and sheet.has_layout and not options.rows:
        check_end(sheet, [], has_arms=False)
    if not (options.overrules("code") or _is_bare(sheet, options)):
        sheet = mark_codes(sheet)
    sheet = _complete_rows(sheet, label_place, options)

    labels = None
    if label_place is not None:
        labels = classes.read_labels(sheet, label_place, options)
        classes.check_no_other_labels(sheet, label_place, places, options)
    words = {x: _read_words(sheet, x, options) for x in places if not sheet.is_numeric(x)}
    values, names = _encode(sheet, places, words)
    notes = list(sheet.notes)
    if label_place is not None and labels is not None:
        notes.append(f"{len(labels.names):,} labels in {sheet.title(label_place)}")
    if one_hot := [place for place, own in words.items() if isinstance(own, Classes)]:
        notes.append(f"one-hot {sheet.titles(one_hot)}")
    notes += sheet.left_out([*places, label_place])
    return Contents(values, names, sheet.row_keys(ids), notes, labels)


def read_labels(source: Source, options: Options, count: int | None) -> tuple[Classes, RowKeys]:
    """Read a table of labels alone. The ``count`` of examples settles a doubt about its header."""
    try:
        sheet, places, ids = _read_answers(source, options)
    except Ambiguity as doubt:
        readings = (_read_answers(source, replace(options, **x)) for x in doubt.choices.values())
        fitting = [reading for reading in readings if len(reading[0].rows) == count]
        if len(fitting) != 1:
            raise
        sheet, places, ids = fitting[0]
    if len(places) != 1:
        raise ValueError(
            f"labels must be one column, and it has {len(places):,}. {classes.SEVERAL_LABELS}"
        )
    sheet = _complete_rows(sheet, places[0], options)
    return classes.read_labels(sheet, places[0], options), sheet.row_keys(ids)


def read_experts(source: Source, options: Options) -> tuple[Texts, RowKeys]:
    """Read a table with a column an expert, as ``[expert, row]``."""
    sheet, places, ids = _read_answers(source, options)
    sheet = _complete_rows(sheet, None, options)
    return sheet.others[places].to_numpy().T, sheet.row_keys(ids)


def _read_answers(source: Source, options: Options) -> tuple[Sheet, list[int], list[int]]:
    """Return a sheet with no column read as numbers, the places of its data, and those of ids."""
    _check_options(options)
    sheet = read_sheet(source, options, lambda sheet, sample: [])
    places = _picked(sheet, options)
    ids = [place for place in places if len(places) > 1 and is_named_id(sheet, place)]
    return sheet, [place for place in places if place not in ids], ids


def _check_options(options: Options) -> None:
    for name in "sort", "long", "returns":
        if name in options.given():
            raise ValueError(f"it takes no option {name}: its rows are read as they are")


def _read(source: Source, options: Options, label: str | int | None) -> Sheet:
    """Read as numbers each feature that has only digits and gaps."""
    _check_options(options)

    def choose(sheet: Sheet, sample: Sample) -> list[int]:
        _, places = _find_columns(sheet, options, label)
        if len(places) > 2 * MAX_DIM:  # Refused before the rest is read.
            whole("the number of features", len(places), 1, MAX_DIM)
        has_words = np.any(sample.words, axis=0)
        return sorted(
            place
            for place in set(places) - sheet.categorical
            if not has_words[place] and any(map(has_digit, sample.cells[:, place]))
        )

    def revise(sheet: Sheet) -> set[int]:
        """In a sorted table, a column's first word may come late, and so may its first number."""
        _, places = _find_columns(sheet, options, label)
        with_words = {place for place, fault in sheet.faults.items() if fault.has_words}
        late = {place for place in places if _has_gaps(sheet, place)}
        return (set(sheet.places) - with_words) | late

    return read_revised(source, options, choose, revise)


def _has_gaps(sheet: Sheet, place: int) -> bool:
    """Tell whether a column that was read as text holds only numbers and gaps."""
    if sheet.is_numeric(place) or place in sheet.categorical:
        return False
    texts = [x for x in spelled(sheet.cells(place))[1] if not MISSING.fullmatch(x)]
    return any(map(has_digit, texts)) and all(math.isfinite(number(x, sheet.mark)) for x in texts)


def _is_bare(sheet: Sheet, options: Options) -> bool:
    """An array is played as it is."""
    return not (options.file or sheet.has_header)


def _picked(sheet: Sheet, options: Options) -> list[int]:
    columns = options.columns and tuple(_by_place(sheet, name) for name in options.columns)
    return sheet.picked(columns, sheet.columns[1:] if options.index else sheet.columns)


def _by_place(sheet: Sheet, name: str) -> str:
    """With no header, the columns are named 0, 1, 2, ... as pandas names them."""
    minus, digits = ("-", name[1:]) if name.startswith("-") else ("", name)
    return f"{minus}#{int(digits) + 1}" if digits.isdecimal() and not sheet.has_header else name


def _find_columns(
    sheet: Sheet, options: Options, label: str | int | None
) -> tuple[int | None, list[int]]:
    """Return the place of the labels, and the places of the columns that may be features."""
    places = _picked(sheet, options)
    label_place = None if label is None else _find_label(sheet, label, places)
    marked = sheet.label_places
    if marked and label_place is not None and label_place not in marked:
        raise ValueError(
            f"its format has the labels in {sheet.titles(marked)}: write labels={marked[0]}"
        )
    return label_place, [x for x in places if x != label_place and x not in marked]


def _find_label(sheet: Sheet, label: str | int, picked: list[int]) -> int:
    if isinstance(label, str):
        found = [place for place in sheet.require(_by_place(sheet, label)) if place >= 0]
        if not found:
            raise ValueError(f"{label!r} is its index, and no column: call reset_index() on it")
        if len(found) > 1:
            raise ValueError(f"{label!r} names {sheet.titles(found)}, and labels must be one")
        return found[0]
    width = len(sheet.columns)
    position = whole("the column of labels", label, -width, width - 1)
    meanings = {position % width} & set(picked)
    is_named = sheet.has_header and not sheet.label_places
    if is_named:  # A number may be a name too.
        meanings.update(sheet.find(str(position)))
    # With no header, a column is known by its position, which leaving others out does not change.
    if -len(picked) <= position < len(picked) and (is_named or not meanings):
        meanings.add(picked[position])
    if len(meanings) > 1:
        ways = [f'for {sheet.title(x)}, write labels="#{x + 1}"' for x in sorted(meanings)]
        raise ValueError(f"labels={label} may be a name or a position: {'; '.join(ways)}")
    return meanings.pop() if meanings else position % width


def _find_ids(
    sheet: Sheet, places: list[int], label_place: int | None, options: Options, are_examples: bool
) -> list[int]:
    """Return the columns that only identify the rows. One that ``columns=`` names is a feature."""
    if options.names_columns or len(places) < 2:
        return []
    columns = [x for x in sheet.columns if x != label_place and not is_saved_index(sheet, x)]
    ids = []
    for place in places:
        is_first = [place] == columns[:1]
        if is_first and options.index is False:
            continue
        verdict: bool | None = is_named_id(sheet, place)
        if not verdict and are_examples:
            verdict = is_id(sheet, place, is_first)
        if verdict is None and not (options.overrules("id") or _is_bare(sheet, options)):
            cells = listed([spell(cell) for cell in sheet.cells(place).iloc[:4]])
            play = {"index": False} if is_first and options.file else insisting("id")
            raise Refusal(
                f"{sheet.title(place)} holds {cells}, and may be an identifier, which is no "
                "feature and must be left out",
                {
                    "leave out the identifier": sheet.without([place], options),
                    "play it, if it is a measurement": play,
                },
            )
        if verdict:
            ids.append(place)
    return ids


def _is_empty(sheet: Sheet, place: int) -> bool:
    if sheet.is_numeric(place):
        return False
    cells = sheet.cells(place)
    return spell(cells.iloc[0]) in ("", "?") and set(spelled(cells)[1]) <= {"", "?"}


def _check_stray_rows(sheet: Sheet) -> None:
    """Refuse a second header or a footnote, whose words would otherwise be taken for classes."""
    if not sheet.has_layout or len(sheet.columns) < 2:
        return
    if named := [place for place in sheet.others if sheet.name(place)]:
        names = [sheet.name(place) for place in named]
        is_header = sheet.others[named].eq(names).all(axis=1)
        if len(named) > 1 and is_header.any():
            raise ValueError(f"row {is_header.idxmax()} repeats the header")
    if sheet.places:  # A note lacks its numbers, and is refused for that.
        return
    counts = sheet.others.notna().sum(axis=1)
    is_note = ((counts == 1) & sheet.others[0].notna()).to_numpy()
    if counts.median() > 2 and is_note.any():
        first = int(is_note.argmax())
        choices = {"end above it": {"rows": first}} if is_note[first:].all() else {}
        raise Refusal(f"row {sheet.rows[first]} has a single cell, as a note has", choices)


def _complete_rows(sheet: Sheet, label_place: int | None, options: Options) -> Sheet:
    """Return the rows as they are to be played. Refuse one that lacks a number or its label."""
    unlabelled = np.zeros(len(sheet.rows), dtype=bool)
    if label_place is not None:
        unlabelled = classes.lacks_label(sheet.cells(label_place), options)
    lacking = unlabelled | np.isnan(sheet.values).any(axis=1)
    if options.gaps and lacking.any() and not lacking.all():
        sheet = sheet.skip(lacking)
    elif label_place is not None and unlabelled.any():
        row = sheet.rows[unlabelled.argmax()]
        text = spell(sheet.cells(label_place)[row])
        choices = {} if lacking.all() else skipping(lacking)
        if has_digit(text):
            choices["play it as a label"] = {"insist": True}
        cause = f"the label is missing in row {row}, counting from 1"
        raise Refusal(f"{cause}, which has {text!r}" if text else cause, choices)
    # Cutting rows from the top would part them from those of another table, and skipping does not.
    check_gaps(sheet, options, may_cut=False)
    return sheet.reverse() if options.reverse else sheet


def _read_words(sheet: Sheet, place: int, options: Options) -> Classes | Grid:
    """Return the classes of a column that was read as text, or its numbers if it is all truths."""
    codes, texts = spelled(sheet.cells(place))
    if place not in sheet.categorical:
        numbers = np.array([number(text, sheet.mark) for text in texts])
        if np.isfinite(numbers).all():
            return numbers[codes, None]
        if not options.overrules("mixed"):
            _check_not_numbers(sheet, place, options)
    found = classes.read_words(sheet, place, options)
    if len(found.names) > MAX_CATEGORIES:
        raise Refusal(
            f"{sheet.title(place)} is text with {len(found.names):,} different values, and the "
            f"limit is {MAX_CATEGORIES}: leave it out, or turn it into numbers",
            {"leave out such text": sheet.without([place], options)},
        )
    classes.check_spelling(sheet, place, found, options)
    return found


def _check_not_numbers(sheet: Sheet, place: int, options: Options) -> None:
    """Refuse a column of numbers with a word among them, unless all are a few classes."""
    codes, texts = spelled(sheet.cells(place))
    values = np.array([number(x, sheet.mark) if has_digit(x) else np.nan for x in texts])
    is_number = np.isfinite(values)
    is_word = ~is_number & [not MISSING.fullmatch(text) for text in texts]
    if not is_word.any():
        return
    numbers, words = values[is_number], np.flatnonzero(is_word)
    if len(words) > 2 * _MOST_LEVELS:  # Codes, such as those of tickets, or numbers with units.
        are_classes = not are_measures([texts[word] for word in words])
    else:
        are_levels = len(numbers) <= _MOST_LEVELS and np.bincount(codes)[words].max() > 1
        are_classes = are_levels or len(words) > len(numbers)
    if are_classes and are_whole(numbers):
        return
    row = sheet.rows[np.argmax(codes == words[0])]
    raise Refusal(
        f"{sheet.title(place)} mixes numbers with words, as {texts[words[0]]!r} in row {row}. "
        "Mend that or, if they are classes, give a DataFrame in which its dtype is category",
        {},
        is_doubt=True,
    )


def _encode(
    sheet: Sheet, places: list[int], words: dict[int, Classes | Grid]
) -> tuple[Grid, tuple[str, ...] | None]:
    """Return the features side by side, and their names."""
    names: list[str] = []
    firsts = {}
    for place in places:
        firsts[place], own = len(names), words.get(place)
        name = sheet.name(place) or f"#{place + 1}"
        names += [f"{name}={x}" for x in own.names] if isinstance(own, Classes) else [name]
    whole("the number of features", len(names), 1, MAX_DIM)
    shown = tuple(names) if sheet.has_header else None
    if places == sheet.places:
        return sheet.values, shown
    check_size(len(sheet.rows) * len(names))
    values = np.zeros((len(sheet.rows), len(names)))
    values[:, [firsts[place] for place in sheet.places]] = sheet.values
    for place, own in words.items():
        if isinstance(own, Classes):
            values[np.arange(len(values)), firsts[place] + own.codes] = 1
        else:
            values[:, [firsts[place]]] = own
    return values, shown
