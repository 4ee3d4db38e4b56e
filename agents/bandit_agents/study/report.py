"""`write_report`: stored results as one page, and as figures and tables for a paper."""

import json
import os
from pathlib import Path
from typing import Any

import jinja2
import joblib
import pandas as pd

from bandit_agents.comparison.playing.processes import count_jobs
from bandit_agents.comparison.results import Results
from bandit_agents.comparison.showing import tables
from bandit_agents.comparison.showing.figures import plot_growth, plot_spread
from bandit_agents.comparison.showing.plots import agent_styles, plot_curves
from bandit_agents.comparison.showing.text import game_name
from bandit_agents.comparison.statistics.estimates import CONFIDENCE, GAME, MATCH
from bandit_agents.comparison.statistics.rankings import rank_agents, scale_name, scaled
from bandit_agents.comparison.store.folder import EXPORTS, REPORT, is_unfinished
from bandit_agents.study.page.exhibits import Exhibits, file_names
from bandit_agents.study.page.overview import overview_table, plot_tradeoff
from bandit_envs.files import write_bytes

_PAIRS_SHOWN = 300
_GAMES_WORTH_A_PROCESS = 5


def write_report(
    folder: str | os.PathLike[str], *, exports: bool = True, jobs: int | None = None
) -> Path:
    """Write ``report.html`` in a folder of results, and return its path.

    Args:
        folder: What `run_study` or `Results.save` wrote.
        exports: Also write each figure as PDF, and each table as CSV and LaTeX, in ``exports``.
        jobs: Cores to draw on; by default all. The files do not depend on it.

    Example:
        >>> _ = compare("StochasticBandit-v0", "exp3", runs=4).save("results")
        >>> write_report("results", exports=False).name
        'report.html'
    """
    folder = Path(folder).expanduser()
    cores = count_jobs(jobs)
    results = Results.load(folder)
    useful = 1 + results.curves.groupby(GAME).ngroups // _GAMES_WORTH_A_PROCESS
    workers = joblib.effective_n_jobs(min(cores, useful)) - 1  # A daemon can start none.
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("bandit_agents.study", "page"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    with Exhibits(folder / EXPORTS if exports else None, workers) as exhibits:
        contents = _Report(results, exhibits).contents()
        template = pages.get_template("report.html.jinja")
        write_bytes(folder / REPORT, template.render(contents, images=exhibits.finish()).encode())
    return folder / REPORT


class _Report:
    def __init__(self, results: Results, exhibits: Exhibits) -> None:
        self._results, self._exhibits = results, exhibits
        self._summary = results.summary()
        self._pairs = results.paired()
        self._leaderboard = rank_agents(self._summary, results.runs, results.about)
        self._styles = agent_styles(self._summary["agent"])
        self._names = file_names(self._summary["env"].unique())

    def contents(self) -> dict[str, Any]:
        about = self._results.about
        numbers = {"summary": self._summary, "curves": self._results.curves, "paired": self._pairs}
        for name, table in numbers.items():
            self._exhibits.numbers(name, table)
        record = {key: about[key] for key in ("study", "inputs", "code") if key in about}
        return {
            "title": about.get("title", "Results"),
            "agents": len(self._styles),
            "runs": len(self._results.runs),
            "has_methods": "training_seeds" in self._summary,
            "unfinished": is_unfinished(about),
            "unit": scale_name(about),
            "has_weaker_attacks": "attack" in self._summary,
            "overview": self._overview(),
            "boards": self._boards(),
            "games": self._games(),
            "pair_count": len(self._pairs),
            "growth": self._growth(),
            "tuning": self._tuning(),
            "versions": about["versions"],
            "record": record and json.dumps(record, indent=2, ensure_ascii=False),
            "name_columns": tables.NAME_COLUMNS,
        }

    def _overview(self) -> dict[str, Any]:
        about, board = self._results.about, self._leaderboard
        regrets = scaled(self._summary, about)
        self._exhibits.numbers("overview", regrets[[*MATCH, "regret", "low", "high"]])
        games = [game_name(*game) for game, _ in regrets.groupby(GAME, sort=False)]
        key = pd.DataFrame({"column": map(str, range(1, len(games) + 1)), "env": games})
        self._exhibits.table("overview-games", key)
        tradeoff = board[board["group"] == 1], scale_name(about), self._styles
        return {
            "table": self._exhibits.table("overview", overview_table(regrets, board)),
            "figure": self._exhibits.figure("tradeoff", plot_tradeoff, *tradeoff),
        }

    def _boards(self) -> list[tuple[int, pd.DataFrame]]:
        leaderboard = self._leaderboard
        boards = []
        self._exhibits.numbers("leaderboard", leaderboard)
        for group, board in leaderboard.groupby("group"):
            name = "leaderboard" if group == 1 else f"leaderboard-{group}"
            text = self._exhibits.table(name, tables.leaderboard_table(board))
            boards.append((board["games"].iloc[0], text))
        return boards

    def _games(self) -> list[dict[str, Any]]:
        runs, curves, all_pairs = (
            x.groupby(GAME) for x in (self._results.runs, self._results.curves, self._pairs)
        )
        games = []
        exhibit = self._exhibits
        for game, summary in self._summary.groupby(GAME, sort=False):
            title = game_name(*game)
            name = f"{self._names[game[0]]}-T{game[1]}"
            spread = plot_spread, runs.get_group(game), self._styles
            over_time = plot_curves, curves.get_group(game), self._styles
            text = tables.game_table(summary.sort_values("regret", kind="stable"))
            fewest = summary["runs"].min()
            most = summary["runs"].max()
            games.append(
                {
                    "title": title,
                    "runs": f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}",
                }
                | {"curves": exhibit.figure(f"curves-{name}", *over_time)}
                | {"spread": exhibit.figure(f"spread-{name}", *spread)}
                | {"table": exhibit.table(f"summary-{name}", text), "pair_count": 0}
            )
            if "dynamic_regret" in summary and summary["dynamic_regret"].notna().any():
                games[-1]["dynamic"] = exhibit.figure(
                    f"dynamic-{name}", *over_time, "dynamic_regret"
                )
            if len(summary) > 1:
                pairs = all_pairs.get_group(game)
                text = tables.pairs_table(pairs[:_PAIRS_SHOWN], summary)
                games[-1] |= {
                    "pairs": exhibit.table(f"paired-{name}", text),
                    "pair_count": len(pairs),
                    "differing": (pairs["p_holm"] < 1 - CONFIDENCE).sum(),
                }
        return games

    def _growth(self) -> list[dict[str, Any]]:
        if self._summary["horizon"].nunique() < 2:
            return []
        growth = self._results.growth()
        envs = self._summary.groupby("env")
        sections = []
        self._exhibits.numbers("growth", growth)
        for env, own in growth.groupby("env", sort=False):
            name = f"growth-{self._names[env]}"
            summary = envs.get_group(env)
            text = tables.growth_table(own, summary).drop(columns="env")
            sections.append(
                {"title": env, "table": self._exhibits.table(name, text)}
                | {"figure": self._exhibits.figure(name, plot_growth, summary, own, self._styles)}
            )
        return sections

    def _tuning(self) -> pd.DataFrame | None:
        tuning = self._results.tuning()
        if tuning.empty:
            return None
        self._exhibits.numbers("tuning", tuning)
        return self._exhibits.table("tuning", tables.tuning_table(tuning))
