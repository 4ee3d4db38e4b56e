"""``bandit-envs tournament``."""

from pathlib import Path
from typing import TYPE_CHECKING

from bandit_agents.cli.options import Jobs, check_pictures, counted, output_form
from bandit_envs.tables.settings import parse_value

if TYPE_CHECKING:
    import pandas as pd

_HEADINGS = {
    "loss": "loss",
    "regret": "regret",
    "swap_regret": "swap regret",
    "nash_conv": "NashConv",
    "last_nash_conv": "last NashConv",
    "coarse_gap": "coarse gap",
    "correlated_gap": "correlated gap",
}


def command(
    game: str,
    /,
    *agents: str,
    horizon: float = 1000,
    runs: int = 100,
    seed: int = 0,
    jobs: Jobs = None,
    seated: bool = False,
    csv: bool = False,
    json: bool = False,
    plot: Path | None = None,
) -> None:
    """Play agents against each other in a repeated game: every pairing, self-play included.

    Args:
        game: matching-pennies, rock-paper-scissors, biased-rock-paper-scissors,
            prisoners-dilemma, shapley or pigou; or each player's losses, as a list or in a .json
            or .npy file.
        agents: Names such as exp3 or exp3-ix:eta=0.01, module:Class, or policy.zip.
        horizon: Rounds in a run.
        runs: Runs of each pairing.
        seed: Sets the runs' seeds.
        seated: Play one pairing alone, with the agents in the seats in the order given.
        csv: Print the summary as CSV.
        json: Print the summary as JSON.
        plot: Draw each player's p_t and average play to this file: .png, .pdf or .svg.
    """
    from bandit_agents.cli.summary import print_data, print_table
    from bandit_agents.comparison.showing.text import game_name
    from bandit_agents.repeated.tournament import tournament

    form = output_form(csv, json)
    check_pictures(plot)
    results = tournament(
        parse_value(game),
        list(dict.fromkeys(agents)) if seated else agents,
        horizon,  # type: ignore[arg-type]
        runs,
        seed,
        pairings=[agents] if seated else None,
        jobs=jobs,
        progress=True,
    )
    if form == "table":
        print(f"{game_name(results.game, results.horizon)}, {counted(runs, 'run')}")
        print_table(_as_text(results.summary()))
        print("± is a 95% interval. NashConv is of average play, last NashConv of the last p_t.")
    else:
        print_data(results.summary(), form)
    if plot:
        results.plot(plot)


def _as_text(summary: "pd.DataFrame") -> "pd.DataFrame":
    """A pairing's joint scores are in its first seat's row, and a blank row comes before it."""
    import pandas as pd

    from bandit_agents.comparison.showing.tables import few_runs_note
    from bandit_agents.comparison.showing.text import decimals_for, marked, number
    from bandit_agents.repeated.results import OWN_SCORES

    decimals = {score: decimals_for(summary[score].abs().max()) for score in _HEADINGS}
    decimals["last_nash_conv"] = min(decimals["last_nash_conv"], decimals["nash_conv"])
    rows: list[dict[str, str]] = []
    for row in summary.to_dict("records"):
        scores = _HEADINGS if row["seat"] == 0 else OWN_SCORES
        cells = {}
        for score in scores:
            ends = row[f"{score}_high"], row[f"{score}_low"]
            cells[_HEADINGS[score]] = number(row[score], decimals[score], *ends)
        if summary["runs_needed"].any():
            cells["note"] = few_runs_note(row["runs_needed"])
        if row["seat"] == 0 and rows:
            rows.append({})
        rows.append({"seat": str(row["seat"]), "agent": marked(row), **cells})
    return pd.DataFrame(rows).fillna("")
