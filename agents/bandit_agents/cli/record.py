"""``bandit-envs record``."""

from pathlib import Path

from bandit_agents.cli.options import Jobs, Settings, counted
from bandit_envs.checks import MAX_RUNS, whole
from bandit_envs.tables.settings import parse_settings


def command(
    id: str,
    agent: str,
    /,
    *,
    out: Path,
    settings: Settings = (),
    runs: int = 100,
    first: int = 0,
    seed: int = 0,
    keep: tuple[str, ...] = (),
    jobs: Jobs = None,
) -> None:
    """Play the runs that compare would, and write every round of them to a file.

    Args:
        id: The game; see bandit-envs list.
        agent: A name such as exp3 or exp3-ix:eta=0.01, module:Class, or policy.zip.
        out: A .npz file, for arrays with a row a run; or .parquet, for a table with a row a round.
        runs: How many runs.
        first: The number of the first run, to make a large record in parts.
        seed: Sets the runs' seeds.
        keep: The keys that are wanted beside the seed, such as arm,loss; by default all.
    """
    from bandit_agents.comparison.record import record
    from bandit_agents.comparison.store.histories import check_history_file, write_history

    check_history_file(out)
    first = whole("first", first, 0, MAX_RUNS)
    keys = [key.strip() for listed in keep for key in listed.split(",")]
    history = record(
        id,
        agent,
        runs=range(first, first + whole("runs", runs, 1, MAX_RUNS)),
        seed=seed,
        env_kwargs=parse_settings(settings),
        keep=["seed", *keys] if keys else None,
        jobs=jobs,
        progress=True,
    )
    write_history(out, history)
    print(f"Wrote {counted(runs, 'run')} to {out}: {', '.join(history)}")
