"""Results as tables of text, the same in the terminal, the page and LaTeX."""

import math
import operator

import pandas as pd

from bandit_agents.comparison.showing.text import decimals_for, marked, number, regret_name
from bandit_agents.comparison.statistics.estimates import MATCH, further_measures, standing
from bandit_agents.core.family import PATH_LENGTH

NAME_COLUMNS = ("env", "agent", "other", "worst game", "chosen", "note")
"""These are set flush left; the rest hold numbers."""
KEY = "± is a 95% interval. vs best is the difference from the best agent, seed by seed."


def game_table(game: pd.DataFrame) -> pd.DataFrame:
    """Write one game's rows of `Results.summary`."""
    decimals = decimals_for(game[["regret", "p95"]].abs().max(axis=None))
    regret = regret_name(game)
    others = [x for x in further_measures(game) if game[x].notna().any()]
    plain = ["median", "p95", *others, "loss"]
    if "iqm" in game and game["training_seeds"].max() > 1:
        plain.insert(0, "iqm")
    if "rounds" in game:
        plain.append("rounds")
    places = dict.fromkeys(plain, decimals)
    if PATH_LENGTH in places:  # It is in other units than the losses.
        places[PATH_LENGTH] = decimals_for(game[PATH_LENGTH].max())
    rows = game.to_dict("records")
    best = min(rows, key=standing)
    gap = operator.itemgetter("vs_best_high", "vs_best_low")
    return pd.DataFrame(
        {"agent": marked(row), regret: number(row["regret"], decimals, row["high"], row["low"])}
        | {x.removesuffix("_regret").replace("_", " "): number(row[x], places[x]) for x in plain}
        | {"vs best": "best" if row is best else number(row["vs_best"], decimals, *gap(row))}
        | ({"note": few_runs_note(row["runs_needed"])} if game["runs_needed"].any() else {})
        for row in rows
    )


def few_runs_note(needed: float) -> str:
    return "" if math.isnan(needed) else f"rests on a few runs: play {needed:,.0f}"


def _marked_names(summary: pd.DataFrame) -> dict[str, str]:
    return {row.agent: marked(row._asdict()) for row in summary.itertuples()}


def growth_table(growth: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    names = _marked_names(summary)
    return pd.DataFrame(
        {"env": row.env, "agent": names[row.agent], "exponent": number(row.exponent, 3)}
        | {"95% interval": "-" if math.isnan(row.low) else f"{row.low:.3f} to {row.high:.3f}"}
        | ({"note": row.note} if growth["note"].any() else {})
        for row in growth.itertuples()
    )


def leaderboard_table(board: pd.DataFrame) -> pd.DataFrame:
    """Write one group's rows of `Results.leaderboard`."""
    decimals = decimals_for(board["worst"].abs().median())
    return pd.DataFrame(
        {"rank": "-" if pd.isna(row.rank) else str(row.rank)}
        | {"agent": marked(row._asdict())}
        | {"worst case": number(row.worst, decimals, row.worst_high, row.worst_low)}
        | {"mean": number(row.mean, decimals)}
        | ({"iqm": number(row.iqm, decimals)} if "iqm" in board else {})
        | {"worst game": f"{row.worst_env}, T={row.worst_horizon:,}"}
        | ({"note": few_runs_note(row.runs_needed)} if board["runs_needed"].any() else {})
        for row in board.itertuples()
    )


def pairs_table(pairs: pd.DataFrame, summary: pd.DataFrame) -> pd.DataFrame:
    """Write one game's rows of `Results.paired`."""
    decimals = decimals_for(summary["regret"].abs().median())
    names = _marked_names(summary)
    return pd.DataFrame(
        {"agent": names[row.agent], "other": names[row.other]}
        | {"difference": number(row.difference, decimals, row.high, row.low)}
        | {"p, corrected": "< 0.001" if row.p_holm < 0.001 else number(row.p_holm, 3)}
        for row in pairs.itertuples()
    )


def pulls_table(pulls: pd.DataFrame) -> pd.DataFrame:
    """Write `Results.pulls`, with a column for each arm."""
    return pd.DataFrame(
        {"env": f"{env}, T={horizon:,}", "agent": agent}
        | {str(row.arm): number(row.pulls, 1) for row in own.itertuples()}
        for (env, horizon, agent), own in pulls.groupby(MATCH, sort=False)
    ).fillna("-")


def tuning_table(tuning: pd.DataFrame) -> pd.DataFrame:
    """Write the chosen rows of `Results.tuning`."""
    return pd.DataFrame(
        {"env": f"{row.env}, T={row.horizon:,}", "agent": row.agent, "chosen": row.settings}
        | {"regret in tuning": number(row.regret, decimals_for(abs(row.regret)))}
        for row in tuning[tuning["chosen"]].itertuples()
    )
