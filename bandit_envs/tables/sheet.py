"""A table as it was read: named columns, of which the numbers share one array."""

import collections
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from bandit_envs.arrays import Grid, Indices, Vector
from bandit_envs.checks import unknown
from bandit_envs.tables.advice import Change
from bandit_envs.tables.cells import Mask, folded
from bandit_envs.tables.options import Options, is_typeable
from bandit_envs.tables.pairing import RowKeys


class Fault(NamedTuple):
    """The first cell of a column that is no number, and what all such cells of it are like.

    Attributes:
        has_words: Whether some hold more than a sign that the number is missing.
        has_digits: Whether some hold a number that could not be read. That is no gap to skip.
        is_code: Whether they hold a code for a missing value.
    """

    row: int
    cause: str
    has_words: bool = False
    has_digits: bool = False
    is_code: bool = False


class Classes(NamedTuple):
    """``names[codes]`` gives each row's class. The names are sorted, as numbers if all are."""

    codes: Indices
    names: pd.Index


class Contents(NamedTuple):
    """What is played of a sheet, with the labels if a column held them, and notes for the user."""

    values: Grid
    names: tuple[str, ...] | None
    row_keys: RowKeys
    notes: list[str]
    labels: Classes | None = None


@dataclass
class Sheet:
    """A column is known by its place in the source, from 0. A frame's index has negative places.

    Attributes:
        names: Each column's name in each row of the header.
        places: The places of the columns in ``values``.
        values: The columns that were read as numbers, with NaN for each cell that is none.
        others: The other columns, by place, indexed by each row's number in the source.
        faults: By place, for each column of ``values`` that lacks a number.
        notes: What the user is told of how it was read.
        categorical: The places of the columns that the source itself says hold classes.
        label_places: The places of the labels, in a format that marks them.
        has_layout: Whether its header had to be found, as in text and workbooks.
        mark: The decimal mark.
        index: The index of a pandas object, by row number less 1.
        kept: Once rows were skipped: for each row that was read, whether it is still here.
    """

    names: dict[int, tuple[str, ...]]
    places: list[int] = field(default_factory=list)
    values: Grid = field(default_factory=lambda: np.empty((0, 0)))
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    faults: dict[int, Fault] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    categorical: frozenset[int] = frozenset()
    label_places: range = range(0)
    has_layout: bool = False
    mark: str = "."
    index: pd.Index | None = None
    kept: Mask | None = None

    @property
    def rows(self) -> pd.Index:
        """Each row's number in the source, from 1."""
        return self.others.index

    @property
    def columns(self) -> list[int]:
        """The places of all columns but a frame's index."""
        return [place for place in self.names if place >= 0]

    @functools.cached_property
    def has_header(self) -> bool:
        return any(map(self.name, self.columns))

    def name(self, place: int) -> str:
        return self.names.get(place, ("",))[-1]

    def title(self, place: int) -> str:
        name = f" ({self.name(place)!r})" if self.name(place) else ""
        return f"column {place + 1}{name}" if place >= 0 else f"the index{name}"

    def titles(self, places: Sequence[int]) -> str:
        shown = ", ".join(map(self.title, places[:8]))
        return f"{shown} and {len(places) - 8:,} more" if len(places) > 8 else shown

    def left_out(self, played: Iterable[int | None]) -> list[str]:
        """Return the note that names all other columns, if there are any."""
        others = sorted(self.names.keys() - set(played))
        return [f"left out {self.titles(others)}"] if others else []

    @functools.cached_property
    def _column_of(self) -> dict[int, int]:
        return {place: column for column, place in enumerate(self.places)}

    def is_numeric(self, place: int) -> bool:
        return place in self._column_of

    def numbers(self, place: int) -> Vector:
        return self.values[:, self._column_of[place]]

    def cells(self, place: int) -> pd.Series:
        """Return any column, indexed by row number."""
        if self.is_numeric(place):
            return pd.Series(self.numbers(place), self.rows)
        return self.others[place]

    def column_names(self) -> tuple[str, ...] | None:
        """Name the columns of ``values``, by the rows of the header that tell them apart."""
        header = list(zip(*(self.names[place] for place in self.places), strict=True))
        if not any(header[-1]):
            return None
        telling = [row for row in header if len(set(row)) > 1] or header[-1:]
        return tuple(
            " ".join(row[column] for row in telling).strip() or f"column {place + 1}"
            for column, place in enumerate(self.places)
        )

    def row_keys(self, ids: Sequence[int] | None = None) -> RowKeys:
        """Return what pairs these rows with another table's. ``ids`` are the places to try."""
        places = [place for place in self.others if place >= 0] if ids is None else ids
        index = None if self.index is None else self.index[self.rows - 1]
        if not places:
            return RowKeys(len(self.rows), index, kept=self.kept)
        place = next(filter(self.name, places), places[0])
        cells = self.cells(place)
        if cells.dtype.kind == "f":
            cells = cells.convert_dtypes()  # So that the id 7.0 is the id 7.
        return RowKeys(len(self.rows), index, pd.Index(cells, name=self.name(place)), self.kept)

    @functools.cached_property
    def _places_by_name(self) -> dict[str, list[int]]:
        exact, loose = collections.defaultdict(list), collections.defaultdict(list)
        for place, names in self.names.items():
            for name in {*names, f"#{place + 1}"} - {""}:
                exact[name].append(place)
                loose[folded(name)].append(place)
        return {**loose, **exact}

    def find(self, name: str) -> list[int]:
        """Return the places of the columns with this name, the third for ``#3``, or ``#3-#5``."""
        if span := re.fullmatch(r"#(\d+)-#(\d+)", name):
            first, last = map(int, span.groups())
            return list(range(first - 1, last)) if first > 0 and last <= len(self.columns) else []
        return self._places_by_name.get(name) or self._places_by_name.get(folded(name), [])

    def require(self, name: str) -> list[int]:
        if not self.find(name):
            known = [self.name(place) or f"#{place + 1}" for place in self.columns[:100]]
            raise ValueError(unknown("column", name, known))
        return self.find(name)

    def key(self, place: int) -> str:
        """Return what picks this column, and no other, in an option."""
        name = self.name(place)
        return name if is_typeable(name) and self.find(name) == [place] else f"#{place + 1}"

    def keys(self, places: Sequence[int]) -> tuple[str, ...]:
        if len(places) > 3 and list(places) == list(range(max(places[0], 0), places[-1] + 1)):
            return (f"#{places[0] + 1}-#{places[-1] + 1}",)
        return tuple(map(self.key, places))

    def without(self, unwanted: Sequence[int], options: Options) -> Change:
        """Return the ``columns=`` that also leaves out these places."""
        return {"columns": (*(options.columns or ()), *(f"-{key}" for key in self.keys(unwanted)))}

    def knows(self, columns: Sequence[str] | None) -> bool:
        """Tell whether it has each column that ``columns=`` names."""
        return all(self.find(name) or self.find(name.removeprefix("-")) for name in columns or ())

    def unwanted(self, columns: Sequence[str] | None) -> set[int]:
        """Return the places that ``columns=`` names after a minus sign."""
        minus = [name for name in columns or () if name.startswith("-") and not self.find(name)]
        return {place for name in minus for place in self.find(name[1:])}

    def picked(self, columns: Sequence[str] | None, among: Sequence[int]) -> list[int]:
        """Return the places that ``columns=`` names, but not those named after a minus sign."""
        wanted = []
        for name in columns or ():
            if name.startswith("-") and not self.find(name):
                self.require(name[1:])
            else:
                wanted += self.require(name)
        allowed = set(among) - self.unwanted(columns)
        return [place for place in dict.fromkeys(wanted or among) if place in allowed]

    def keep_numbers(self, places: list[int]) -> Self:
        """Return the sheet with only these columns in ``values``, in this order."""
        if places == self.places:
            return self
        columns = [self._column_of[place] for place in places]
        return replace(self, places=places, values=self.values[:, columns])

    def set_aside(self, places: Sequence[int]) -> Self:
        """Return the sheet with these columns among the others, if they were in ``values``."""
        moved = {place: self.cells(place) for place in places if self.is_numeric(place)}
        if not moved:
            return self
        others = pd.concat([self.others, pd.DataFrame(moved)], axis=1).sort_index(axis=1)
        kept = self.keep_numbers([place for place in self.places if place not in moved])
        return replace(kept, others=others)

    def skip(self, is_faulty: Mask) -> Self:
        """Return the sheet without these rows."""
        note = f"skipped {is_faulty.sum():,} incomplete rows"
        return self._take(np.flatnonzero(~is_faulty), note, ~is_faulty)

    def reverse(self) -> Self:
        kept = None if self.kept is None else self.kept[::-1]
        return self._take(slice(None, None, -1), "last row first", kept)

    def sort(self, order: Indices) -> Self:
        return self._take(order, "sorted", None)

    def _take(self, rows: Indices | slice, note: str, kept: Mask | None) -> Self:
        values, others = self.values[rows], self.others.iloc[rows]
        return replace(self, values=values, others=others, notes=[*self.notes, note], kept=kept)
