"""A table of numbers, ready to be played and held once."""

import weakref
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bandit_envs.arrays import Grid
from bandit_envs.tables.options import Options
from bandit_envs.tables.pairing import RowKeys


@dataclass(frozen=True, eq=False)
class Table:
    """Finite numbers, ``[row, column]``, held once however many environments play them.

    Example:
        >>> table = load_table({"a": [0, 1, 0], "b": [0.5, 0.25, 1]})
        >>> table.names, table.values.shape
        (('a', 'b'), (3, 2))
    """

    values: Grid
    names: tuple[str, ...] | None
    least: float
    greatest: float
    options: Options = field(default_factory=Options, repr=False)
    row_keys: RowKeys | None = field(default=None, repr=False)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def locate(self, faulty: NDArray[np.bool_]) -> str:
        """Name the first cell of a boolean mask, and its value."""
        row, column = np.unravel_index(faulty.argmax(), faulty.shape)
        name = f" ({self.names[column]!r})" if self.names else ""
        return f"row {row}, column {column}{name}, counting from 0, is {self.values[row, column]}"


def make_table(
    values: Grid,
    what: str,
    names: tuple[str, ...] | None = None,
    options: Options | None = None,
    row_keys: RowKeys | None = None,
) -> Table:
    """Return a read-only view of ``values`` as a table, or refuse them."""
    if values.ndim != 2 or values.size == 0:
        raise ValueError(f"{what} must be a table with a row a round, got shape {values.shape}")
    options = options or Options()
    if options.returns:
        values = 1 + values / (100 if options.returns == "percent" else 1)
    values = np.require(values, requirements="A").view()
    values.flags.writeable = False
    table = Table(values, names, float(values.min()), float(values.max()), options, row_keys)
    if not np.isfinite([table.least, table.greatest]).all():
        raise ValueError(f"{what} must be finite, but {table.locate(~np.isfinite(values))}")
    return table


_held: "weakref.WeakSet[Table]" = weakref.WeakSet()


def held_once(table: Table) -> Table:
    """Return the table that is already held with these names and numbers, or hold this one.

    Example:
        >>> table = load_table([[0, 1], [1, 0]])
        >>> held_once(table) is table
        True
    """
    for held in list(_held):
        if (
            (held.names, held.options.insist) == (table.names, table.options.insist)
            and np.array_equal(held.values, table.values)
            and held.row_keys == table.row_keys
        ):
            return held
    _held.add(table)
    return table


# A file is read again once nothing refers to its table, so what is made from one keeps it.
_sources: "weakref.WeakKeyDictionary[Table, Table]" = weakref.WeakKeyDictionary()


def keep_source(table: Table, source: Table) -> Table:
    """Return the one table like this, which was worked out from ``source`` and keeps it held."""
    table = held_once(table)
    while source in _sources:
        source = _sources[source]
    if table is not source:
        _sources[table] = source
    return table
