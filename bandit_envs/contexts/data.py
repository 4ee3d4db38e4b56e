"""Loads users' features, labels and experts, and pairs their rows."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Indices
from bandit_envs.checks import MAX_DIM, numeric, whole
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.tables import Table, load_data, sources, split_options
from bandit_envs.tables.cells import number, spelled
from bandit_envs.tables.features import read_experts, read_features, read_labels
from bandit_envs.tables.loading import TableLike, load_contents, read_with_advice
from bandit_envs.tables.options import Options, read_options
from bandit_envs.tables.pairing import RowKeys, paired, taken
from bandit_envs.tables.sheet import Classes
from bandit_envs.tables.table import keep_source, make_table

MAX_ADVICE = 10**5
"""The most experts times arms, all of which are in each observation."""
MAX_ADVICE_CELLS = 10**8

ExpertsLike = TableLike | Sequence[ArrayLike]


class Examples(NamedTuple):
    """What the user gave of each row, with the rows of all in one order.

    Attributes:
        rows: Which rows of the table of losses or means these are, or else of the first source.
        experts: What each expert says of each row, as given.
    """

    rows: Indices
    features: Table | None
    labels: Classes | None
    experts: np.ndarray | None


def load_examples(
    table: Mapping[str, RowKeys],
    features: TableLike | None,
    labels: TableLike | int | None,
    experts: ExpertsLike | None,
    insist: bool,
    answers: Options | None = None,
) -> Examples:
    """Load what was given.

    Args:
        table: The rows of the losses, the gains or the means, if there are any.
        answers: The options with which the losses or the gains were read.
    """
    keys = dict(table)
    shown = classes = advice = None
    column = _as_column(labels)
    if _file(labels):
        answers = _options(labels, insist)
    if features is not None:
        options = _without_answers(_options(features, insist), answers)
        shown, classes = _load_features(features, options, column, "means" not in table)
        keys["features"] = keys_of(shown)
    if classes is not None:
        keys["labels"] = keys["features"]
    elif labels is not None:
        count = None if shown is None else keys["features"].count_read
        classes, keys["labels"] = _load_labels(labels, insist, count)
    if experts is not None:
        advice, expert_keys = _load_experts(experts)
        counts = {count for own in keys.values() for count in (own.count, own.count_read)}
        if expert_keys.count in counts:  # Otherwise `advice_table` says what shape they need.
            keys["experts"] = expert_keys

    rows = paired(keys)
    if shown is not None:
        shown = with_rows(shown, rows["features"], "features")
    if classes is not None:
        used, codes = np.unique(classes.codes[rows["labels"]], return_inverse=True)
        classes = Classes(codes.astype(np.int64), classes.names[used])
    if advice is not None and "experts" in rows:
        advice = taken(advice.swapaxes(0, 1), rows["experts"]).swapaxes(0, 1)
    return Examples(next(iter(rows.values())), shown, classes, advice)


def _as_column(labels: object) -> str | int | None:
    """Return the name or the position of a column, unless the labels are a table of their own."""
    if isinstance(labels, int | np.integer):
        return int(labels)
    return labels if isinstance(labels, str) and not _file(labels) else None


def keys_of(table: Table) -> RowKeys:
    return table.row_keys or RowKeys(len(table.values))


def with_rows(table: Table, rows: Indices, what: str) -> Table:
    values = taken(table.values, rows)
    if values is table.values:
        return table
    return keep_source(make_table(values, what, table.names), table)


def standardized(features: Table) -> Table:
    """Give each feature the mean 0 and the deviation 1 over all rows. A constant becomes 0."""
    least, greatest = features.values.min(axis=0), features.values.max(axis=0)
    # Brought into [0, 1] first, so that no square overflows and a constant is exactly 0.
    values = features.values - least
    values /= np.where(greatest > least, greatest - least, 1)
    values -= values.mean(axis=0)
    deviations = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
    values /= np.where(deviations > 0, deviations, 1)
    return keep_source(make_table(values, "features", features.names), features)


def _options(source: object, insist: bool) -> Options:
    return read_options(source, {"insist": True} if insist else {})


def _file(source: object) -> Path | None:
    """Return the file that ``source`` names, if there is one."""
    if not sources.is_file(source):
        return None
    path = Path(split_options(source)[0]).expanduser()
    return path.resolve() if path.is_file() else None


def _without_answers(features: Options, answers: Options | None) -> Options:
    """Where one file holds both, the columns that are picked as answers are no features."""
    if answers is None or answers.long or features.names_columns or not features.file:
        return features
    # From another first row, the same columns may be the losses of the round before.
    ours, theirs = ((_file(x.file), x.sheet, x.start) for x in (features, answers))
    hidden = [f"-{name}" for name in answers.columns or () if not name.startswith("-")]
    if ours != theirs or not hidden:
        return features
    return replace(features, columns=(*(features.columns or ()), *hidden))


def _load_features(
    source: TableLike, options: Options, label: str | int | None, are_examples: bool
) -> tuple[Table, Classes | None]:
    shape = getattr(source, "shape", ())
    if len(shape) == 2 and isinstance(source, sources.Sparse):  # Refused while it is still small.
        whole("the number of features", shape[1] - (label is not None), 1, MAX_DIM)
    if label is None and _is_numeric(source):
        table = load_data(source, "features")
        whole("the number of features", table.values.shape[1], 1, MAX_DIM)
        return table, None

    read = functools.partial(read_features, label=label, are_examples=are_examples)
    return load_contents(read, source, "features", options, purpose=(label, are_examples))


def _is_numeric(source: TableLike) -> bool:
    """Tell a bare table of numbers, which is played as it is."""
    if isinstance(source, Table | sources.Sparse):
        return True
    if sources.has_columns(source):
        return False
    try:
        return np.asarray(source).dtype.kind in "biuf"
    except ValueError:  # Its rows differ in length, which `load_data` will say.
        return True


def _load_labels(source: object, insist: bool, count: int | None) -> tuple[Classes, RowKeys]:
    read = functools.partial(read_labels, count=count)
    return read_with_advice(read, source, "labels", _options(source, insist))


def _load_experts(experts: ExpertsLike) -> tuple[np.ndarray, RowKeys]:
    """Return ``[expert, row]`` or ``[expert, row, arm]``."""
    given: object = experts
    if isinstance(given, Mapping):
        given = list(given.values())
    if isinstance(given, list | tuple) and any(isinstance(own, pd.Series) for own in given):
        given = {f"expert {count}": own for count, own in enumerate(given)}
    path = _file(given)
    if path and path.suffix.lower() == ".npy":
        given = np.load(path, "r")
    elif sources.has_columns(given):
        return read_with_advice(read_experts, given, "experts", _options(given, insist=False))
    elif isinstance(given, Table):
        return given.values.T, keys_of(given)
    try:
        advice = np.asarray(given)
    except ValueError:
        raise ValueError("the experts' advice must all have one shape") from None
    if not advice.ndim:
        raise ValueError(f"experts must be a list, an array or a table, got {experts!r}")
    return advice, RowKeys(advice.shape[1] if advice.ndim > 1 else 0)


def advice_table(given: np.ndarray, rows: int, arms: int, labels: Classes | None) -> Table:
    """Return ``[row, expert * K + arm]``. Beside labels, an expert names labels and not arms."""
    most = min(MAX_ADVICE // arms, MAX_ADVICE_CELLS // (rows * arms))
    whole(f"the number of experts, with {arms} arms and {rows:,} rows,", len(given), 1, most)
    if given.shape[1:] not in [(rows,), (rows, arms)]:
        raise ValueError(
            f"each expert gives an arm, or a distribution over the {arms} arms, for each of the "
            f"{rows:,} rows: experts must have shape (N, {rows}) or (N, {rows}, {arms}), "
            f"got {given.shape}"
        )
    if given.dtype.kind == "f" and given.shape[1:] == (arms,) and (given.sum(axis=1) == 1).all():
        raise ValueError(
            f"these experts may be arms or distributions: give arms as integers, or distributions "
            f"with the shape (N, {rows}, {arms})"
        )
    if given.ndim == 3:
        advice, wanted = numeric("experts", given), "a distribution: not negative, and of sum 1"
    elif labels is None:
        advice, wanted = _one_hot(given, pd.RangeIndex(arms)), f"an arm from 0 to {arms - 1}"
    else:
        advice, wanted = _one_hot(given, labels.names), "one of the labels"
    totals = advice.sum(axis=2, keepdims=True)
    is_sound = (abs(totals[..., 0] - 1) <= ROUNDING) & (advice.min(axis=2) >= 0)
    if not is_sound.all():
        expert, row = np.argwhere(~is_sound)[0]
        raise ValueError(
            f"expert {expert} gives {given[expert, row]} for row {row}, which is not {wanted}"
        )
    return load_data((advice / totals).transpose(1, 0, 2).reshape(rows, -1), "experts")


def _one_hot(given: np.ndarray, names: pd.Index) -> Grid:
    """Return ``[expert, row, arm]``, with no 1 where the advice is none of the names."""
    codes, texts = spelled(pd.Series(given.ravel()))
    cells = [number(text) for text in texts] if names.dtype.kind in "iu" else texts
    chosen = names.get_indexer(cells)[codes].reshape(*given.shape, 1)
    return (chosen == np.arange(len(names))).astype(float)
