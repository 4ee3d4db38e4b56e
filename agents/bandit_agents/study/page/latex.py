"""Tables for LaTeX, with the booktabs package."""

import re
from collections.abc import Iterable

import pandas as pd

from bandit_agents.comparison.showing.tables import NAME_COLUMNS

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    # At the start of a row, these would be read as arguments of the line break.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def escape(text: str) -> str:
    """Return LaTeX that prints ``text``."""
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_ESCAPES))


def to_latex(table: pd.DataFrame) -> str:
    sides = "".join("l" if name in NAME_COLUMNS else "r" for name in table.columns)

    def line(cells: Iterable[str]) -> str:
        typeset = [
            escape(cell) if side == "l" else re.sub(r"-(?=\d)", "$-$", escape(cell))
            for side, cell in zip(sides, cells, strict=True)
        ]
        return " & ".join(typeset) + r" \\"

    head = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", line(table.columns), r"\midrule"]
    return "\n".join([*head, *map(line, table.to_numpy()), r"\bottomrule", r"\end{tabular}", ""])
