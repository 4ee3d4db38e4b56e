"""Finds a table's header and its first row, among titles, comments and notes."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bandit_envs.arrays import Indices
from bandit_envs.tables.advice import Ambiguity, Refusal
from bandit_envs.tables.cells import Mask, Sample, Texts, are_whole, has_digit, is_comment, listed
from bandit_envs.tables.names import LABEL
from bandit_envs.tables.options import Options
from bandit_envs.tables.times import are_dates


class Layout(NamedTuple):
    """The names in each row of the header, if there is one; the rows under it; and its width."""

    header: list[list[str]]
    body: Sample
    width: int


def find_layout(top: Sample, options: Options) -> Layout:
    """Read the layout from the top of a file. Here a row is known by its place in ``top``."""
    top = top[np.any(top.filled, axis=1)]
    if not len(top):
        raise ValueError("it is empty")
    start = options.start or 0
    lengths = (top.filled * np.arange(1, top.cells.shape[1] + 1)).max(axis=1)
    comments = _are_comments(top)
    has_number = np.any(top.numbers, axis=1)
    is_data = _hold_data(top, lengths) & ~comments
    numeric = is_data & has_number & (top.rows >= start)
    if len(top) > 1 and _holds_only_words(has_number, lengths):
        return _layout_of_words(top[~comments], lengths[~comments], options)
    if not numeric.any():
        raise ValueError(f"it has no row of numbers; row {top.rows[-1]} is {_shown(top, -1)}")
    width = _commonest(lengths[numeric])

    # Where spaces separate the cells, a sentence with a number in it is a long row of words.
    word_counts = top.words.sum(axis=1)
    is_prose = (lengths > width) & (word_counts > np.median(word_counts[numeric]) + 2)
    is_prose &= has_number & (2 * word_counts > lengths)
    is_data &= ~is_prose
    # A row that could name every column has words, and fills all but perhaps the first.
    could_name = top.filled[:, 1:width].all(axis=1) & ~is_prose
    could_name &= (top.filled.sum(axis=1) >= min(2, width)) & top.words.any(axis=1) & ~comments
    # A title may be a number, but is short. Numbers above names that start= passes are a preamble.
    first = int(np.argmax(is_data & (lengths >= min(width, 2 if start else width))))
    first = max([first, *np.flatnonzero(could_name & ~is_data & (top.rows < start)) + 1])
    if options.header is None and not start:
        first = _first_with_digits(top[:first], could_name, comments)
    header = _find_header(top, first, width, np.flatnonzero(could_name[:first]).tolist(), options)

    below = header[-1] + 1 if header else min(first, int(is_data.argmax()))
    if header and _names_index(top, below):
        top.cells[header[-1], 0] = top.cells[below, 0]
        below += 1
    is_below = top.rows >= start if start else np.arange(len(top)) >= below
    body = top[is_below & (has_number | ~comments)]
    if not len(body):
        raise ValueError("it has no row of numbers below its header")
    if not header:
        return Layout([], body, width)
    if options.header is None and not start:
        _check_titles(top[: header[0]], int(top.rows[header[-1]]))
    names = _names(top.cells[header[-1], : lengths[header[-1]]], body, width)
    groups = [_unmerged(top.cells[row, : len(names)]) for row in header[:-1]]
    return Layout([*groups, names], body, len(names))


def _are_comments(top: Sample) -> Mask:
    """Mark the comments, but not a row of numbers under a label such as "#ff8800"."""
    is_marked = np.array([is_comment(cell) for cell in top.cells[:, 0]])
    has_label = np.array([re.fullmatch(r"#\w+", cell) is not None for cell in top.cells[:, 0]])
    numbers = top.numbers.sum(axis=1)
    return is_marked & ~(has_label & (numbers > 1) & (numbers == top.filled.sum(axis=1) - 1))


def _commonest(lengths: Indices) -> int:
    """Return the commonest length, or the greatest of several."""
    counts = np.bincount(lengths)
    return int(np.flatnonzero(counts == counts.max())[-1])


def _shown(top: Sample, row: int) -> str:
    return listed([cell for cell in top.cells[row] if cell])


def _counts(cells: Sequence[str] | Texts) -> bool:
    """Tell whether cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(list(cells) == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _rise(cells: Texts) -> bool:
    """Tell whether cells could be the numbers of rows, some of which were filtered out."""
    if len(cells) < 5 or not all(map(str.isdecimal, cells)):
        return _counts(cells)
    return all(int(one) < int(two) for one, two in itertools.pairwise(cells))


def _hold_data(top: Sample, lengths: Indices) -> Mask:
    """Mark the rows that have a number, or that are like such rows but for its lack."""
    has_number = np.any(top.numbers, axis=1)
    are_signs = top.filled & ~top.words
    is_data = has_number | (are_signs.any(axis=1) & ~top.words[:, 1:].any(axis=1))
    for row in np.flatnonzero(~is_data[:-1] & (lengths[:-1] > 1)).tolist():
        dates = top.cells[row : row + 2, 0]
        is_dated = lengths[row] == lengths[row + 1] and all(are_dates([cell]) for cell in dates)
        is_data[row] = is_dated or _share_alike(top, row, has_number) > 0.5
    return is_data


def _share_alike(top: Sample, row: int, others: Mask) -> float:
    """Return the share of a row's cells that are missing, or come again in their own column."""
    comes_again = (top.cells[others] == top.cells[row]).any(axis=0)
    return float((comes_again | ~top.words[row])[top.filled[row]].mean())


def _holds_only_words(has_number: Mask, lengths: Indices) -> bool:
    """Tell whether the table holds no number, though a title or a note may."""
    return not (has_number & (lengths >= _commonest(lengths))).any()


def _layout_of_words(top: Sample, lengths: Indices, options: Options) -> Layout:
    """With no numbers to go by, the first row is a header unless it is like the rest."""
    if not len(top):
        raise ValueError("it has only comments")
    width = _commonest(lengths)
    first = int(np.argmax(lengths >= width))
    # The last column may be mostly empty, and then the header is the longest row.
    width = max(width, int(lengths[first])) if (lengths > width).sum() > 1 else width
    top = top[first:]
    if options.header is None and _begins_with_data(top.cells[:, :width]):
        return Layout([], top[top.rows >= (options.start or 0)], width)
    header = _find_header(top, 1, width, [0], options)
    below = top.rows[header[0]] + 1 if header else 0
    body = top[top.rows >= (options.start or below)]
    if not len(body):
        raise ValueError("it has no row below its header")
    if header:
        width = max(width, int(np.flatnonzero(top.filled[header[0]])[-1]) + 1)
    return Layout([top.cells[row, :width].tolist() for row in header], body, width)


def _begins_with_data(cells: Texts) -> bool:
    """Tell whether the first row's words come again, in most columns whose words do."""
    first, rest = cells[0], cells[1:]
    is_copy = np.all(rest == first, axis=1)
    if len(first) > 1 and 20 * is_copy.sum() < len(rest):  # As where two files were joined.
        rest = rest[~is_copy]
    comes_again = (rest == first).any(axis=0) & (first != "")
    repeating = sum(len(set(column)) < len(column) for column in rest.T)
    return bool(2 * comes_again.sum() >= max(repeating, 1))


def _first_with_digits(above: Sample, could_name: Mask, comments: Mask) -> int:
    """Return where the data begin, given the rows above the first plain number.

    Rows of cells such as "12 ms" or "55.2(1.5)" are data, to be refused by cell. One such row may
    be a header, as "1 Mo, 2 Mo" is, unless a header stands above it.
    """

    def has_digits(row: int) -> bool:
        cells = [cell for cell in above.cells[row, 1:] if cell]
        digits = [cell for cell in cells if re.match(r"\W*\d", cell) and not are_dates([cell])]
        return not comments[row] and 2 * len(digits) > len(cells) and not above.numbers[row].any()

    def is_header(row: int) -> bool:
        names = [cell for cell in above.cells[row, 1:] if cell]
        return bool(could_name[row]) and len(set(names)) == len(names)

    rows = list(filter(has_digits, range(len(above))))
    if rows and any(map(is_header, range(rows[0])[-1:])):
        is_title = above.rows[rows[0]] - above.rows[rows[0] - 1] > 1 and len(rows) == 1
        return len(above) if is_title else rows[0]
    if len(rows) > 1:
        return rows[1] if could_name[rows[0]] else rows[0]
    return len(above)


def _check_titles(titles: Sample, header_row: int) -> None:
    """Refuse rows of numbers above the header. A title may hold a year, or a setting or two."""
    numbers, filled = titles.numbers.sum(axis=1), titles.filled.sum(axis=1)
    is_data = (2 * numbers >= filled) & (filled > 1)
    is_data &= np.array([not is_comment(cell) for cell in titles.cells[:, 0]], dtype=bool)
    if (numbers[is_data] > 1).any() or is_data.sum() > 2:
        row = int(is_data.argmax())
        raise Refusal(
            f"row {titles.rows[row]} is {_shown(titles, row)}, and so holds numbers above the "
            f"header in row {header_row}",
            {"read only the table under that header": {"header": header_row}},
        )


def _names(cells: Texts, body: Sample, width: int) -> list[str]:
    """Return a name for each column, from the cells of the header's last row."""
    names = [" ".join(cell.split()) for cell in cells]
    # NumPy's savetxt writes its header as a comment.
    if is_comment(names[0]) and not names[-1].startswith("#"):
        if names[0] == "#" and len(names) > width:
            names = names[1:]
        else:
            names[0] = names[0].lstrip("# ")
    # R leaves out the name of the column of row names.
    has_row_names = body.words[:, 0].all() or _rise(body.cells[:, 0])
    if len(names) == width - 1 and names[0] and has_row_names:
        return ["", *names]
    # A column of remarks may have no name.
    if body.words[:, len(names) :].any() and not body.numbers[:, len(names) :].any():
        last = np.flatnonzero(body.words.any(axis=0))[-1]
        return names + [""] * (last + 1 - len(names))
    return names


def _unmerged(cells: Texts) -> list[str]:
    """A merged cell has its name in its first column alone."""
    return list(itertools.accumulate(cells, lambda left, cell: cell or left))


def _names_index(top: Sample, row: int) -> bool:
    """Under a header of two rows, pandas gives the name of the index a row of its own."""
    if row + 1 >= len(top) or any(top.cells[row, 1:]) or not top.words[row, 0]:
        return False
    name, label = top.cells[row : row + 2, 0]
    heads_labels = top.words[row + 1, 0] or LABEL.fullmatch(name)
    return bool(heads_labels) and has_digit(label) and not has_digit(name)


def _find_header(
    top: Sample, first: int, width: int, candidates: list[int], options: Options
) -> list[int]:
    """Return the rows of the header. The candidates stand above ``first``, the first of data."""
    if options.header is False:
        return []
    if options.header is not None and options.header is not True:
        if options.header not in top.rows:
            raise ValueError(f"row {options.header} is empty, or too far down to be the header")
        return [int(np.argmax(top.rows == options.header))]
    if candidates:
        return _choose_header(top, candidates, options)
    if top.rows[first] < (options.start or math.inf) and _is_header(top[first:], width, options):
        return [first]
    if first == 0 or top.numbers[first - 1].any():
        return []
    names = [cell for cell in top.cells[first - 1] if cell not in ("", "#")]
    if is_comment(top.cells[first - 1, 0]):
        is_header = len(names) == width and ":" not in "".join(names)
    else:
        is_header = len(names) >= min(2, width) and bool(top.words[first - 1].any())
    return [first - 1] if is_header else []


def _choose_header(top: Sample, candidates: list[int], options: Options) -> list[int]:
    """Return the last candidate, with the row just above it if the two make one header."""
    lower = candidates[-1]
    upper = lower - 1
    if lower == 0 or top.rows[lower] - top.rows[upper] > 1 or not any(top.cells[upper, 1:]):
        return [lower]
    # Of two rows that make one header, one repeats its names.
    both_could = upper in candidates
    names = [cell for cell in top.cells[upper if both_could else lower, 1:] if cell]
    if len(set(names)) < len(names) or (both_could and _names_index(top, lower + 1)):
        return [upper, lower]
    if not both_could:
        return [lower]
    one, two = top.rows[[upper, lower]].tolist()
    choices = {
        f"take row {one}": {"header": one, "start": options.start or two + 1},
        f"take row {two}": {"header": two},
    }
    raise Ambiguity(f"row {one} or row {two} may be the header", choices)


def _is_header(top: Sample, width: int, options: Options) -> bool:
    """Decide on a first row that has numbers in it, or ask."""
    if options.header or len(top) < 2:
        return bool(options.header)
    is_header = _names_by_number(top, width)
    if is_header is not None:
        return is_header
    if options.start:  # The row is not played either way.
        return False
    raise Ambiguity(
        f"row {top.rows[0]} is {_shown(top, 0)}, which may be a header or the first round",
        {"take it as the header": {"header": True}, "play it": {"header": False}},
    )


def _names_by_number(top: Sample, width: int) -> bool | None:
    """Tell whether the numbers in the first row name the columns, or ``None`` if they may."""
    corner, below = top.cells[0, 0], top[1:]
    labels, are_words = below.cells[:, 0], below.words[:, 0].all()
    has_index = are_words or (len(set(labels)) == len(below) and are_whole(below.values[:, 0]))
    # "round" heads a column, but "round 1" may be the first of its labels.
    is_name = top.words[0, 0] and not has_digit(corner)
    is_label = is_name and LABEL.fullmatch(corner)
    are_numbered = all(label[:1].isdigit() for label in labels)
    if has_index and is_name and are_numbered and (is_label or are_words):
        return True
    heads_index = has_index and (not corner or is_label)
    if heads_index and _counts(top.cells[0, 1:width]):
        return True
    if len(top) > 2 and _counts(top.cells[:, 0]):
        return False

    columns = below.numbers.any(axis=0)
    cells, values = top.cells[0, columns], top.values[0, columns]
    are_names = top.words[0, columns]
    if are_names.any() and (~are_names).sum() > 1 and _counts(cells[~are_names]):
        return True  # As pandas writes numbered features beside a named label.
    if len(cells) > 2 and _counts(cells) and _heads_classes(top):
        return True
    if not len(cells) or np.isnan(values).any():
        return False  # A faulty cell is named later, with the option for a header.
    texts, largest = below.cells[:, columns].ravel(), np.nanmax(np.abs(below.values))
    if _counts(cells) and list(cells) != ["1"]:
        # A program that writes 0 and 1 so would not write other numbers as 1.0 or True.
        is_written = len(below) >= 5 or any(re.search(r"\d[.,](0|\d{6,})$|^[TF]", x) for x in texts)
        if largest <= 1 < values.max() or (is_written and not any(map(str.isdecimal, texts))):
            return True
        return None
    if heads_index:
        return None
    if len(below) <= 2 or len(set(cells)) < len(cells):
        return False
    are_large = all(map(str.isdecimal, cells)) and values.min() > (
        1 if largest <= 1 else 10 * largest
    )
    return None if are_large or _are_settings(values, below.values[:, columns]) else False


def _heads_classes(top: Sample) -> bool:
    """Tell whether the first row has a word of its own above a few that come again and again."""
    columns = top.cells[:, top.words[0]].T
    return any(x[0] not in x[1:] and 10 * len(set(x[1:])) <= len(x) for x in columns)


def _are_settings(first: np.ndarray, below: np.ndarray) -> bool:
    """Tell whether a first row is too round and too orderly for chance, as learning rates are."""
    steps = np.diff(first)
    if len(first) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    digits = np.vectorize(_significant_digits)
    below = below[:50, :50]
    as_round = (digits(below) <= digits(first).max()).sum(axis=0)
    chance = np.prod((as_round + 1) / (len(below) + 1))
    ordered = np.sign(np.diff(below, axis=1)) == np.sign(steps[0])
    return bool(chance * (ordered.all(axis=1).sum() + 1) / (len(below) + 1) < 0.002)


def _significant_digits(value: float) -> int:
    return len(f"{abs(value):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
