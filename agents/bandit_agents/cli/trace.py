"""``bandit-envs trace``."""

import sys
from pathlib import Path

from bandit_agents.cli.options import Settings, check_pictures
from bandit_envs.files import atomic, check_writable
from bandit_envs.tables.settings import parse_settings


def command(
    id: str,
    agent: str,
    /,
    *,
    settings: Settings = (),
    seed: int = 0,
    every: int = 1,
    regret: tuple[str, ...] = (),
    out: Path | None = None,
    plot: Path | None = None,
) -> None:
    """Play one run, and give it round by round. With no file named, it is printed as CSV.

    Args:
        id: The game; see bandit-envs list.
        agent: A name such as exp3 or exp3-ix:eta=0.01, module:Class, or policy.zip.
        seed: The run's seed. One from a comparison's runs gives that run.
        every: Keep one round in this many, and the last.
        regret: More regrets to measure, such as dynamic.
        out: Write the rows to this CSV file.
        plot: Draw p_t, or the path of the points, to this file: .png, .pdf or .svg.
    """
    from bandit_agents.comparison.trace import trace

    if out and out.suffix.lower() != ".csv":
        raise ValueError(f"--out writes CSV, so end {out} in .csv. For a picture, use --plot")
    if out:
        check_writable(out, "a trace", _is_trace)
    check_pictures(plot)
    regrets = [name for names in regret for name in names.split(",")]
    run = trace(id, agent, seed, env_kwargs=parse_settings(settings), every=every, regrets=regrets)
    if out:
        with atomic(out) as file:
            run.to_csv(file, index=False, lineterminator="\n")
    if plot:
        from bandit_agents.comparison.showing.trace_plots import plot_trace

        plot_trace(run, plot)
    if not (out or plot):
        run.to_csv(sys.stdout, index=False, lineterminator="\n")


def _is_trace(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(17) == b"round,loss,regret"
