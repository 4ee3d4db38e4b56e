"""Columns whose cells are classes: labels, and features of words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from bandit_envs.arrays import Indices
from bandit_envs.tables.advice import Refusal, insisting
from bandit_envs.tables.cells import MISSING, Mask, folded, number, spelled
from bandit_envs.tables.codes import is_long_nines
from bandit_envs.tables.names import TARGET
from bandit_envs.tables.options import Options
from bandit_envs.tables.sheet import Classes, Sheet

# Fewer than stand for a missing number: "none" and "-" may well be labels.
_NO_LABEL = re.compile(r"|\?+|NA|<NA>|NaN|NAN|nan|(?i:#?n/a|null)")
_LIST = re.compile(r"[\[({].*(,|[\d'] [\d']).*[\])}]")
_HALF_OPEN = re.compile(r"\(.*\]|\[.*\)")
# One feature of zeros and ones often stands beside a single label.
_FEWEST_LABELS = 3
SEVERAL_LABELS = (
    "A row has one label. For several, give losses= in place of labels=, with a column for each "
    "label that holds 0 where a row has it and 1 elsewhere; or gains=, with 1 where it has"
)


def as_values(texts: Sequence[str], mark: str = ".") -> pd.Index:
    """Return texts as numbers if they all are, so that 10 is 10.0 and comes after 9."""
    cells = pd.Series(texts, dtype=object)
    numbers = pd.to_numeric(cells.str.replace(mark, "."), errors="coerce")
    if not np.isfinite(numbers.astype(float)).all():
        return pd.Index(cells)
    is_whole = numbers.dtype.kind == "f" and (numbers % 1 == 0).all() and numbers.abs().max() < 1e18
    return pd.Index(numbers.astype(np.int64) if is_whole else numbers)


def _sorted(codes: Indices, texts: Sequence[str], mark: str) -> Classes:
    merged, names = as_values(texts, mark).factorize(sort=True)
    return Classes(merged[codes].astype(np.int64), names)


def read_words(sheet: Sheet, place: int, options: Options) -> Classes:
    """Return the classes of a feature. An empty cell is of the class "?"."""
    codes, texts = spelled(sheet.cells(place))
    _check_encoding(sheet, place, texts, options)
    return _sorted(codes, [unicodedata.normalize("NFC", x) or "?" for x in texts], sheet.mark)


def lacks_label(cells: pd.Series, options: Options) -> Mask:
    """Mark the rows that have no label."""
    codes, texts = spelled(cells)
    words = [text for text in texts if not MISSING.fullmatch(text)]
    are_numbers = bool(words) and as_values(words).dtype.kind in "iuf"
    # A dash is a label beside a plus, and "none" is one among other words.
    has_signs = any(not re.search(r"\w", word) for word in words)

    def is_missing(text: str) -> bool:
        if _NO_LABEL.fullmatch(text):
            return True
        if MISSING.fullmatch(text):
            return are_numbers or not (has_signs or re.search(r"\w", text))
        return are_numbers and not options.insist and _is_code(text, words)

    return np.array([is_missing(text) for text in texts], dtype=bool)[codes]


def _is_code(text: str, labels: list[str]) -> bool:
    value = float(text)
    return is_long_nines(value) and all(abs(float(x)) < abs(value) / 2 for x in labels if x != text)


def read_labels(sheet: Sheet, place: int, options: Options) -> Classes:
    """Return the classes of a column in which each row has a label."""
    cells = sheet.cells(place)
    codes, texts = spelled(cells)
    _check_encoding(sheet, place, texts, options)
    classes = _sorted(codes, texts, sheet.mark)
    if classes.names.dtype.kind == "f":
        fraction = max(classes.names, key=lambda name: name % 1 != 0)
        raise ValueError(f"labels must be classes, as text or whole numbers, and one is {fraction}")
    if classes.names.dtype.kind in "iu":
        return classes
    firsts = cells[~pd.Series(codes).duplicated().to_numpy()]
    for row, cell in firsts.items():
        if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
            raise ValueError(f"row {row} has the list of labels {cell}. {SEVERAL_LABELS}")
    if not options.overrules("lists") and (joined := _find_joined(texts)):
        row = firsts.index[texts.index(joined)]
        raise Refusal(
            f"row {row} has {joined!r}, which looks like a list of labels. {SEVERAL_LABELS}",
            {},
            is_doubt=True,
        )
    check_spelling(sheet, place, classes, options)
    return classes


def _find_joined(texts: list[str]) -> str | None:
    """Return a label that is made of others, as "[1, 3]" and "comedy|drama" may be."""
    # Half-open intervals, as pandas.cut writes them, are classes.
    if any(_HALF_OPEN.fullmatch(text) for text in texts):
        return None
    if lists := [text for text in texts if _LIST.fullmatch(text)]:
        return lists[0]
    # In a list, a label stands now alone, now first, now later. In "Salem, OR" it keeps its place.
    parts = {text: [part.strip() for part in re.split("[,;|]", text)] for text in texts}
    places = defaultdict(set)
    for own in parts.values():
        for place, part in enumerate(own):
            places[part].add(place if len(own) > 1 else None)
    labels = set(texts)
    for text, own in parts.items():
        moving = sum(len(places[part]) > 1 for part in own)
        if len(own) > 1 and moving >= (2 if "," in text else 1):
            return text
        if " " in text and set(text.split()) <= labels:
            return text
    return None


def check_no_other_labels(sheet: Sheet, place: int, features: list[int], options: Options) -> None:
    """Refuse to play the other labels of multi-label data as the features of one."""
    if options.names_columns or options.overrules("labels") or sheet.label_places:
        return
    block = _block_of_labels(sheet, place, options)
    if len(block) < _FEWEST_LABELS or not set(block) & set(features):
        return
    # The block may hold features too, so we cannot say which columns to name.
    raise Refusal(
        f"{sheet.title(block[0])} to {sheet.title(block[-1])} hold only zeros and ones, as the "
        "labels of multi-label data do, and labels are no features. For an arm a label, give the "
        "same table as gains= in place of labels=, with its labels named in columns=. For the one "
        "label, leave the others out of features=",
        {"play them as features, if they are no labels": insisting("labels")},
    )


def _block_of_labels(sheet: Sheet, place: int, options: Options) -> list[int]:
    """Return the columns of zeros and ones that stand with a label and are like it."""

    def is_binary(column: int) -> bool:
        texts = spelled(sheet.cells(column))[1]
        return all(number(text) in (0, 1) or MISSING.fullmatch(text) for text in texts)

    # Class1, Class2, ... are numbered alike. So are V1, V2, ..., but then the features are too.
    stems = [re.sub(r"\d+$", "#", sheet.name(column)) for column in sheet.columns]
    numbered = [column for column, stem in enumerate(stems) if stem == stems[place]]
    width = len(stems)
    are_few = stems[place].endswith("#") and _FEWEST_LABELS <= len(numbered) < width - 1
    if are_few and all(map(is_binary, numbered)):
        return numbered
    if not options.file or TARGET.fullmatch(sheet.name(place)):
        return []
    # An ARFF file declares each label a class, and has them all at its end or at its start.
    for side in reversed(range(width)), range(width):
        block = sorted(takewhile(lambda x: x in sheet.categorical and is_binary(x), side))
        if place in block:
            return block
    return []


def check_spelling(sheet: Sheet, place: int, classes: Classes, options: Options) -> None:
    """Refuse two classes that are more likely one, spelled in two ways."""
    if options.overrules("spelling"):
        return
    seen: dict[str, str] = {}
    for name in map(str, classes.names):
        twin = seen.setdefault(re.sub(r"(?<=\w)\.$", "", folded(name)), name)
        if twin == name:
            continue
        if twin.casefold() == name.casefold():
            difference = "case"
        elif folded(twin) == folded(name):
            difference = f"Unicode form, as {twin!a} and {name!a}"
        else:
            difference = "a full stop"
        raise Refusal(
            f"{sheet.title(place)} has {twin!r} and {name!r}, which differ only in {difference}. "
            "Spell them alike",
            {"play them as different classes": insisting("spelling")},
        )


def _check_encoding(sheet: Sheet, place: int, texts: list[str], options: Options) -> None:
    """Letters that could not be decoded are all alike, and would make two classes one."""
    damaged = [text for text in texts if "\N{REPLACEMENT CHARACTER}" in text]
    if damaged and options.file and not options.encoding:
        raise Refusal(
            f"{sheet.title(place)} has {damaged[0]!r}, with letters that are not UTF-8",
            {"read a Western European file from Windows": {"encoding": "windows-1252"}},
        )
