"""``bandit-envs report``."""

from pathlib import Path

from bandit_agents.cli.options import Jobs


def command(folder: Path, /, *, no_exports: bool = False, jobs: Jobs = None) -> None:
    """Write FOLDER/report.html, one self-contained page, and its figures and tables as files.

    Args:
        folder: What bandit-envs run, or Results.save, wrote.
        no_exports: Write the page alone, without PDF, CSV and LaTeX files in FOLDER/exports.
    """
    from bandit_agents.study.report import write_report

    page = write_report(folder, exports=not no_exports, jobs=jobs)
    files = "" if no_exports else f", and PDF, CSV and LaTeX in {page.parent / 'exports'}"
    print(f"Wrote {page}{files}")
