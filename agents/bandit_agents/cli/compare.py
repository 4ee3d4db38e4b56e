"""``bandit-envs compare``."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bandit_agents.cli.options import (
    Jobs,
    Settings,
    check_pictures,
    command_line,
    output_form,
    parse_list,
)
from bandit_envs.tables.settings import parse_settings

_log = logging.getLogger(__name__)


def command(
    id: str,
    /,
    *agents: str,
    settings: Settings = (),
    runs: int = 100,
    seed: int = 0,
    jobs: Jobs = None,
    regret: tuple[str, ...] = (),
    horizons: str | None = None,
    sweep: tuple[str, ...] = (),
    pulls: bool = False,
    log_time: bool = False,
    csv: bool = False,
    json: bool = False,
    plot: Path | None = None,
    x: Annotated[str | None, Parameter(name="--x")] = None,
    y: Annotated[str, Parameter(name="--y")] = "regret",
    spread: Path | None = None,
) -> None:
    """Compare agents on a game, with the same seeds for all.

    Args:
        id: The game; see bandit-envs list.
        agents: Names such as exp3 or exp3-ix:eta=0.01, module:Class, or policy.zip. A pattern in
            quotes, such as 'ppo-*.zip', is one method trained with several seeds.
        runs: Runs for each agent.
        seed: Sets the runs' seeds.
        regret: More regrets to measure: expected, pseudo, stochastic-pseudo, switching:S,
            dynamic, dynamic-pseudo, swap, policy.
        horizons: Sweep these horizons, as in 1e3,1e4,1e5, and fit how regret grows.
        sweep: Values of a setting of the game or of agents, as in eta=0.01,0.03,0.1. Repeat it
            for every combination.
        pulls: Count how often each arm is played.
        log_time: Draw the rounds on a logarithmic axis.
        csv: Print the summary as CSV.
        json: Print the summary as JSON.
        plot: Draw mean regret to this file: .png, .pdf or .svg.
        x: What to draw it against: round, horizon or a swept setting. By default what was swept.
        y: Which regret to draw.
        spread: Draw the spread of final regret to this file.
    """
    from bandit_agents.cli.summary import print_summary
    from bandit_agents.comparison.compare import compare

    form = output_form(csv, json)
    check_pictures(plot, spread)
    for stem, count in Counter(re.sub(r"-\d+\.zip$", "", x) for x in set(agents)).items():
        if count > 1:
            _log.info(
                "If these are training seeds of one method, give %s", command_line(f"{stem}-*.zip")
            )
    swept = {name: _listed(values) for name, values in parse_settings(sweep).items()}
    regrets = [name for names in regret for name in names.split(",")]
    if y.replace("-", "_") == "path_length":
        regrets.append("dynamic")
    elif y not in ("regret", "loss", "best_pulls"):
        regrets.append(re.sub(r"_(?=\d)", ":", y.removesuffix("_regret")))
    results = compare(
        id,
        agents,
        env_kwargs=parse_settings(settings),
        runs=runs,
        seed=seed,
        jobs=jobs,
        regrets=regrets,
        horizons=parse_list(horizons),
        sweep=swept,
        pulls=pulls or y == "best_pulls",
        log_time=log_time,
        progress=True,
    )
    print_summary(results, form)
    if plot:
        results.plot(plot, x=x or next(iter(results.swept), None), y=y)
    if spread:
        results.plot_spread(spread, y=y)


def _listed(values: object) -> object:
    """`parse_settings` reads numbers between commas as a tuple, but words as one text."""
    if isinstance(values, str):
        return parse_list(values)
    return list(values) if isinstance(values, list | tuple) else [values]
