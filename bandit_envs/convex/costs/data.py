"""Users' data as tables, each held once however many games are made from it."""

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Vector
from bandit_envs.checks import numeric
from bandit_envs.convex.domains.base import MAX_COORDINATE
from bandit_envs.tables import Table, load_data, sources
from bandit_envs.tables.loading import TableLike
from bandit_envs.tables.pairing import RowKeys, paired
from bandit_envs.tables.table import keep_source


def as_table(source: TableLike, what: str) -> Table:
    """Load a table, of which a single vector is the one row."""
    table = load_data(numeric(what, source)[None] if _is_vector(source, what) else source, what)
    if max(-table.least, table.greatest) > MAX_COORDINATE:
        cell = table.locate(abs(table.values) > MAX_COORDINATE)
        raise ValueError(f"{what} must be at most {MAX_COORDINATE:g} in size, but {cell}")
    return table


def _is_vector(source: TableLike, what: str) -> bool:
    if isinstance(source, list | tuple | range):
        return numeric(what, source).ndim == 1
    return getattr(source, "ndim", None) == 1


def derived(source: Table, values: Grid, what: str) -> Table:
    """Return the one table of these values, which were worked out from ``source``."""
    return keep_source(load_data(values, what), source)


def labels_beside(features: Table, labels: ArrayLike) -> Vector:
    """Return a label for each row of features. Two pandas objects are paired by their index."""
    values = numeric("labels", labels).flatten()
    keys = features.row_keys
    if keys is None or len(values) not in (keys.count, keys.count_read):
        return values
    frame = sources.as_frame(labels, "labels")
    index = None if frame.attrs.get("counted") or len(frame) != len(values) else frame.index
    rows = paired({"features": keys, "labels": RowKeys(len(values), index)})
    return np.take(values, rows["labels"])
