"""Prints results: a comparison's summary, or a study's leaderboard."""

import json

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from bandit_agents.cli.options import counted
from bandit_agents.comparison.results import Results
from bandit_agents.comparison.showing.tables import (
    KEY,
    NAME_COLUMNS,
    leaderboard_table,
    pulls_table,
)
from bandit_agents.comparison.showing.text import printable, to_csv
from bandit_agents.comparison.statistics.estimates import MATCH
from bandit_agents.comparison.statistics.rankings import scale_name


def print_summary(results: Results, form: str = "table") -> None:
    """Print as ``"table"``, ``"csv"`` or ``"json"``, with growth if horizons were swept."""
    if form == "table":
        for title, table in results.tables():
            print(title)
            print_table(table)
        if "pulls_0" in results.runs:
            print("Mean pulls of each arm")
            print_table(pulls_table(results.pulls()))
        print(KEY)
        return
    summary = results.summary()
    if summary.groupby("env")["horizon"].nunique().max() > 1:
        growth = results.growth()
        named = growth.rename(columns={"low": "exponent_low", "high": "exponent_high"})
        summary = summary.merge(named, how="left", on=["env", "agent"])
    if "pulls_0" in results.runs:
        pulls = results.pulls().pivot(index=MATCH, columns="arm", values="pulls")
        summary = summary.join(pulls.add_prefix("pulls_"), on=MATCH)
    print_data(summary, form)


def print_data(summary: pd.DataFrame, form: str) -> None:
    if form == "csv":
        print(to_csv(summary.map(printable)), end="")
    else:
        rows = summary.astype(object).where(summary.notna(), None).to_dict("records")
        print(json.dumps(rows, indent=2))


def print_leaderboard(results: Results) -> None:
    for _, board in results.leaderboard().groupby("group", sort=False):
        games = int(board["games"].iloc[0])
        unit = scale_name(results.about)
        print(f"Leaderboard: mean regret {unit}, over {counted(games, 'game')}")
        print_table(leaderboard_table(board))
    print("± is a 95% interval. The worst case is the game on which that regret is greatest.")


def print_table(text: pd.DataFrame) -> None:
    """Print it at its full width: a narrow terminal must not cut digits off."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in text.columns:
        table.add_column(heading, justify="left" if heading in (*NAME_COLUMNS, "seat") else "right")
    for row in text.itertuples(index=False):
        table.add_row(*map(printable, row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)
