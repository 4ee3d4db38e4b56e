"""``bandit-envs run``."""

from pathlib import Path

from bandit_agents.cli.options import Jobs, command_line


def command(
    study: str,
    /,
    *,
    out: Path | None = None,
    agent: tuple[str, ...] = (),
    runs: int | None = None,
    seed: int | None = None,
    jobs: Jobs = None,
    scheduler: str | None = None,
    report: bool = False,
) -> None:
    """Run a study, or a built-in suite, and store the results. Run it again to resume.

    Args:
        study: A TOML file, or a suite: arms or convex.
        out: The folder for the results; by default results/NAME.
        agent: One more agent: a name, module:Class or policy.zip. Repeat it for more.
        runs: Replaces the study's number of runs. Only new runs are played.
        seed: Replaces the study's seed.
        scheduler: The address of a Dask scheduler, whose workers then play.
        report: Also write the report.
    """
    from bandit_agents.cli.summary import print_leaderboard
    from bandit_agents.study.run import run_study

    out = out or Path("results", Path(study).stem)
    results = run_study(
        study,
        out,
        agents=agent,
        runs=runs,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        progress=True,
    )
    print_leaderboard(results)
    if report:
        from bandit_agents.study.report import write_report

        print(f"Wrote {write_report(out, jobs=jobs)}")
    else:
        print(f"For figures and tables: {command_line('bandit-envs', 'report', out)}")
