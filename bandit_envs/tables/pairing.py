"""Finds the rows of several tables that belong together, such as features and their labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from bandit_envs.arrays import Indices

if TYPE_CHECKING:
    import pandas as pd

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True, eq=False)
class RowKeys:
    """What tells apart the rows of a table, as it is played.

    Attributes:
        count: The number of rows.
        index: Their index, if they come from a pandas object.
        ids: A column of their ids or dates, under its name, if they have one.
        kept: If ``gaps=skip`` left some out: for each row that was read, whether it is played.
    """

    count: int
    index: "pd.Index | None" = None
    ids: "pd.Index | None" = None
    kept: NDArray[np.bool_] | None = None

    @property
    def skipped(self) -> int:
        return 0 if self.kept is None else len(self.kept) - self.count

    @property
    def count_read(self) -> int:
        return self.count + self.skipped

    def places(self) -> Indices:
        """Return the place of each row among those that were read."""
        return np.arange(self.count) if self.kept is None else np.flatnonzero(self.kept)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RowKeys)
            and _are_equal(self.index, other.index)
            and _are_equal(self.ids, other.ids)
            and self.skipped == other.skipped
            and np.array_equal(self.places(), other.places())
        )


def _are_equal(one: "pd.Index | None", other: "pd.Index | None") -> bool:
    if one is None or other is None:
        return one is other
    return one.names == other.names and one.equals(other)


def paired(tables: Mapping[str, RowKeys]) -> dict[str, Indices]:
    """Return the rows to play of each named table, in the order of the first.

    Rows are paired by a column of ids that both tables have, else by the index of two pandas
    objects, else by their place. A row that one table skipped is left out of all.
    """
    first, *others = tables
    rows = {first: np.arange(tables[first].count)}
    for name in others:
        # An array has no keys, but two tables after it may still share theirs.
        partner = next((x for x in rows if _shared_keys(tables[x], tables[name])), first)
        found = _find_rows(tables[partner], tables[name], partner, name)
        rows[name] = np.where(rows[partner] >= 0, found[rows[partner]], -1)
    in_all = np.logical_and.reduce([own >= 0 for own in rows.values()])
    if not in_all.any():
        raise ValueError(f"{' and '.join(tables)} have no complete row in common")
    return {name: own[in_all] for name, own in rows.items()}


def taken(values: NDArray[Scalar], rows: Indices) -> NDArray[Scalar]:
    """Return these rows of an array, with no copy if they are all its rows in order."""
    return values if np.array_equal(rows, np.arange(len(values))) else values[rows]


def _shared_keys(one: RowKeys, other: RowKeys) -> "tuple[str, pd.Index, pd.Index] | None":
    """Return what both tables name their rows by, and the names in each."""
    if one.ids is not None and other.ids is not None:
        name = str(one.ids.name)
        if name.casefold() == str(other.ids.name).casefold():
            ours, theirs = one.ids.astype(str), other.ids.astype(str)
            # A column with no name may only count the rows of its own file.
            if ours.is_unique and theirs.is_unique and (name or ours.isin(theirs).all()):
                return f"column {name!r}" if name else "first column", ours, theirs
    if one.index is None or other.index is None:
        return None
    # An index that only counts the rows cannot contradict dates or names.
    for plain, named in (one.index, other.index), (other.index, one.index):
        if _counts_rows(plain) and named.dtype.kind not in "iuf":
            return None
    return "index", one.index, other.index


def _counts_rows(index: "pd.Index") -> bool:
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _find_rows(one: RowKeys, other: RowKeys, name: str, other_name: str) -> Indices:
    """Return the row of ``other`` for each row of ``one``, or -1 where it was skipped."""
    shared = _shared_keys(one, other)
    if shared is not None and shared[1].equals(shared[2]):
        return np.arange(one.count)
    sizes = f"{name} has {one.count:,} rows, and {other_name} has {other.count:,}"
    if shared is None:
        if one.count_read == other.count_read:
            row_at = np.full(other.count_read, -1)
            row_at[other.places()] = np.arange(other.count)
            return row_at[one.places()]
        if one.count != other.count:
            raise ValueError(sizes)
        return np.arange(one.count)

    key, ours, theirs = shared
    is_sound = ours.is_unique and theirs.is_unique and ours.nlevels == theirs.nlevels
    found = theirs.get_indexer(ours) if is_sound else np.full(one.count, -1)
    matches = int((found >= 0).sum())
    if one.count - matches <= other.skipped and other.count - matches <= one.skipped:
        return found
    cause = f"{name} and {other_name} are paired by their {key}, but "
    if one.count != other.count:
        raise ValueError(cause + sizes)
    if is_sound:
        cause += f"{other_name} has no row {ours[found < 0].tolist()[0]!r}"
    else:
        cause += "it differs, and does not tell the rows apart"
    raise ValueError(f"{cause}. If their rows are in the same order, give one of them as an array")
