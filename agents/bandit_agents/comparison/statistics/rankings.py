"""Agents against each other: the leaderboard, and paired comparisons."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bandit_agents.comparison.statistics.estimates import (
    CONFIDENCE,
    GAME,
    MATCH,
    TRAINING_SEED,
    Estimate,
    by_training_seed,
    crossed,
    estimate,
    interquartile_mean,
    split,
)


def scale_name(about: Mapping[str, Any]) -> str:
    """Say what `scaled` divides regret by."""
    if about.get("scale") == "round" or "games" not in about:
        return "a round"
    return "/ " + " or ".join(sorted({game["unit"] for game in about["games"].values()}))


def scaled(table: pd.DataFrame, about: Mapping[str, Any]) -> pd.DataFrame:
    """Divide a table's regrets by each game's scale, such as sqrt(K T), so that games compare.

    Results stored without their games' sizes, and the first suites, are divided by the rounds.
    """
    scale = table.get("rounds", table["horizon"])
    if scale_name(about) != "a round":
        scale = np.sqrt(scale) * [about["games"][env]["size"] for env in table["env"]]
    return table.assign(**{x: table[x] / scale for x in ("regret", "low", "high") if x in table})


def rank_agents(
    summary: pd.DataFrame, runs: pd.DataFrame, about: Mapping[str, Any]
) -> pd.DataFrame:
    """Return a row for each agent; `Results.leaderboard` lists the columns."""
    seeds = scaled(by_training_seed(runs), about) if TRAINING_SEED in runs else None
    summary = scaled(summary, about).assign(game=summary.groupby(GAME, sort=False).ngroup())
    played = {agent: frozenset(own["game"]) for agent, own in summary.groupby("agent", sort=False)}
    boards: list[pd.DataFrame] = []
    # A worst case over fewer games would flatter an agent.
    for games in sorted(dict.fromkeys(played.values()), key=len, reverse=True):
        agents = [agent for agent, own in played.items() if games <= own]
        among = summary[summary["agent"].isin(agents) & summary["game"].isin(games)]
        board = _board(among)
        if seeds is not None:
            own = seeds.merge(among[MATCH])
            regrets = own["regret"].clip(lower=0).groupby(own["agent"])
            board["iqm"] = board["agent"].map(regrets.agg(lambda x: interquartile_mean(x.values)))
        boards.append(board.assign(games=len(games), group=len(boards) + 1))
    return pd.concat(boards, ignore_index=True)


def _board(summary: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for agent, own in summary.groupby("agent", sort=False):
        regrets = own[["regret", "low", "high"]]
        worst = regrets["regret"].fillna(np.inf).idxmax()
        feedback = next((kind for kind in own["feedback"] if kind != "bandit"), "bandit")
        rows.append(
            {"agent": agent, "feedback": feedback}
            | ({"policy": own["policy"].iloc[0]} if "policy" in own else {})
            | ({"training_seeds": own["training_seeds"].min()} if "training_seeds" in own else {})
            | ({"repeatable": own["repeatable"].all()} if "repeatable" in own else {})
            | ({"attack": _weaknesses(own["attack"])} if "attack" in own else {})
            | dict(zip(("worst", "worst_low", "worst_high"), regrets.loc[worst], strict=True))
            | {"worst_env": own["env"][worst], "worst_horizon": own["horizon"][worst]}
            | {"runs_needed": own["runs_needed"][worst]}
            # Beating the best action on one game must not excuse regret on another.
            | {"mean": regrets["regret"].clip(lower=0).mean(skipna=False)}
        )
    board = pd.DataFrame(rows)
    is_ranked = board["feedback"] == "bandit"
    if "attack" in board:
        is_ranked &= board["attack"].isna()
    ranks = board["worst"].where(is_ranked).rank(method="min")
    board.insert(0, "rank", ranks.astype("Int64"))
    return board.sort_values(["rank", "worst"])


def _weaknesses(attacks: "pd.Series[str]") -> str | None:
    """Join the marks of all the attacks that an agent met."""
    marks = {mark for text in attacks.dropna() for mark in text.split(" and ")}
    return " and ".join(sorted(marks)) or None


def compare_pairs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each game and pair of agents; `Results.paired` lists the columns."""
    rows = []
    for (env, horizon), game in runs.groupby(GAME, sort=False):
        agents = sorted(split(game, "agent").items(), key=lambda x: x[1]["regret"].mean())
        for (agent, own), (other, theirs) in itertools.combinations(agents, 2):
            tables = crossed([own, theirs])
            rows.append((env, horizon, agent, other, tables[0].shape[1], *estimate(*tables)))
    numbers = ["difference", "stderr", "freedom", "skew"]
    pairs = pd.DataFrame(rows, columns=[*GAME, "agent", "other", "runs", *numbers])
    gap = Estimate(*pairs[numbers].to_numpy(float).T)
    low, high = gap.interval(1 - (1 - CONFIDENCE) / max(len(pairs), 1))
    p = gap.p_value()
    return pairs.drop(columns=numbers[2:]).assign(low=low, high=high, p=p, p_holm=holm(p))


def holm(p: np.ndarray) -> np.ndarray:
    """Adjust p-values by Holm's (1979) step-down rule, which allows any dependence among them."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
