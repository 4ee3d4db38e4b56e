"""How names and numbers are written in tables and figures. Users' names always stay text."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import pandas as pd

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA = re.compile(r"^(?=\s*[=+\-@]|[\t\r])")


Cell = TypeVar("Cell")


def printable(value: Cell) -> Cell | str:
    """Spell out the control characters in text, which a terminal would obey."""
    if not isinstance(value, str):
        return value
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], value)


def marked(row: Mapping[str, Any]) -> str:
    """Name a row's agent, with the policy scored and any feedback beyond a bandit's."""
    notes = []
    if (feedback := row.get("feedback", "bandit")) != "bandit":
        notes.append(f"{feedback} feedback")
    if isinstance(policy := row.get("policy"), str):
        notes.append(policy)
    if isinstance(attack := row.get("attack"), str):
        notes.append(f"{attack} attack")
    if not row.get("repeatable", True):
        notes.append("not repeatable")
    if (seeds := row.get("training_seeds", 1)) > 1:
        notes.append(f"{seeds:.0f} training seeds")
    return printable(f"{row['agent']} ({', '.join(notes)})" if notes else row["agent"])


def shortened(labels: Iterable[str], most: int = 40) -> dict[str, str]:
    """Cut the middle out of each long label, and keep what tells two labels apart."""
    half = most // 2
    alike = defaultdict(list)
    for label in dict.fromkeys(labels):
        alike[label if len(label) <= most else f"{label[: half - 1]}…{label[-half:]}"].append(label)
    short: dict[str, str] = {}
    for cut, group in alike.items():
        shared = len(os.path.commonprefix(group))  # noqa: RUF071
        start = max(half // 2, shared - half // 2)
        windows = [f"{x[: half // 2]}…{x[start : start + half + half // 2 - 2]}…" for x in group]
        if len(group) == 1:
            chosen = [cut]
        elif len(set(windows)) == len(group):
            chosen = windows
        else:
            chosen = group
        short |= dict(zip(group, chosen, strict=True))
    return short


def quantity(column: str, game: pd.DataFrame) -> str:
    """Name in words a column of one game's rows."""
    if column == "regret":
        return regret_name(game)
    words = {"loss": "total loss", "best_pulls": "pulls of the best arm"}
    return words.get(column, column.replace("pseudo_", "pseudo-").replace("_", " "))


def game_name(env: str, horizon: int) -> str:
    return f"{printable(env)}: {horizon:,} rounds"


def regret_name(game: pd.DataFrame) -> str:
    """Name the regret in one game's rows, with its comparator unless that is a fixed action."""
    comparator = game.iloc[0].get("comparator")
    return f"regret to the {printable(comparator)}" if isinstance(comparator, str) else "regret"


def decimals_for(size: float) -> int:
    """Return the decimal places that show three digits of a number of this size."""
    return max(1, 2 - math.floor(math.log10(size))) if 0 < size < math.inf else 1


def number(value: float, decimals: int, high: float = math.nan, low: float = math.nan) -> str:
    """Write a value, with the margin of its interval if given, or both margins if they differ."""
    if math.isnan(value):
        return "-"
    text, above, below = (f"{x:z.{decimals}f}" for x in (value, high - value, value - low))
    if math.isnan(high):
        return text
    return f"{text} ± {above}" if below in ("nan", above) else f"{text} +{above}/-{below}"


def to_csv(table: pd.DataFrame) -> str:
    """Return CSV in which a name that a spreadsheet would take for a formula has a ``'`` first."""
    guarded = {
        name: table[name].map(lambda x: _FORMULA.sub("'", x) if isinstance(x, str) else x)
        for name in table.select_dtypes(exclude="number")
    }
    return table.assign(**guarded).to_csv(index=False, lineterminator="\n")
