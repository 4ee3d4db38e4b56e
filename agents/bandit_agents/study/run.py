"""`run_study`: a study file or a suite, played into a folder that survives interruption."""

import contextlib
import functools
import json
import logging
import os
import reprlib
from collections.abc import Iterable, Mapping, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_agents.comparison.playing.facts import game_facts
from bandit_agents.comparison.playing.processes import count_jobs, retire_workers
from bandit_agents.comparison.results import Results
from bandit_agents.comparison.statistics.estimates import mean_and_stderr
from bandit_agents.comparison.store.folder import (
    Manifest,
    count_finished,
    has_tables,
    new_manifest,
    pieces_of,
    read_results,
    write_manifest,
)
from bandit_agents.core.names import label_of
from bandit_agents.core.protocols import AgentLike
from bandit_agents.study.attacks import attack_tags, finish_attacks, recall_attacks
from bandit_agents.study.plan.file import agent_entries, read_study
from bandit_agents.study.plan.identity import own_code
from bandit_agents.study.plan.inputs import Argument
from bandit_agents.study.plan.modules import importing_from
from bandit_agents.study.plan.plan import Row, StudyPlan, Trial, make_plan, noting
from bandit_agents.study.work import Machine, StudyRunner, play_here
from bandit_agents.study.workspace import (
    KEYS,
    discard,
    locked,
    migrate_keys,
    reasons_to_set_aside,
    set_aside,
    stale_trials,
    write_results,
)

if TYPE_CHECKING:
    from distributed import Client

_log = logging.getLogger(__name__)
_WRITTEN = reprlib.Repr()
_WRITTEN.maxother = 200


def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    agents: AgentLike | Iterable[AgentLike] | Mapping[str, AgentLike] = (),
    runs: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool = False,
) -> Results:
    """Play what the folder ``out`` lacks of a study, and return all the study's results.

    If an agent raises, the other matches are finished and stored before its error is raised.

    Args:
        study: A TOML file, a suite (``"arms"`` or ``"convex"``), or a dict in the file's form.
        out: The folder for the results.
        agents: More agents for every game, as `compare` takes them.
        runs: Replaces the study's number of runs.
        seed: Replaces the study's seed.
        jobs: Cores to use on this machine; by default all.
        scheduler: The address of a Dask scheduler, or a client, whose workers then play.
        progress: Show a progress bar on long work.

    Example:
        >>> study = {"runs": 4, "agents": ["exp3"], "env": [{"id": "StochasticBandit-v0"}]}
        >>> len(run_study(study, "results").runs)
        4
    """
    count_jobs(jobs)  # Refuses a bad number before any work.
    replaced = {name: x for name, x in (("runs", runs), ("seed", seed)) if x is not None}
    checked = read_study(study, replaced)
    folder = Path(out).expanduser()
    with importing_from(checked.folder):
        plan = make_plan(checked, agent_entries(agents))
        manifest = _manifest(plan, agents)
        advice = f"What was finished is kept in {folder}. Run the study again to go on."
        with locked(folder) as old, noting(advice):
            if old:
                old = migrate_keys(folder, old, manifest, plan)
            are_attacks_final = recall_attacks(folder, plan.trials)
            stale = stale_trials(folder, plan.trials)
            if old and not stale and are_attacks_final and _is_done(folder, old, manifest):
                _log.info("Every run is already in %s", folder)
                return Results(*read_results(folder, old))
            reasons = reasons_to_set_aside(folder, old, manifest, stale) if old else []
            checked_keys = {trial.source.key for trial in plan.trials}
            failures = finish_attacks(folder, plan, stale, jobs, progress)
            # An agent may now meet an adversary against which it has runs from long ago.
            moved = [trial for trial in plan.trials if trial.source.key not in checked_keys]
            stale += stale_trials(folder, moved)
            with _machine(plan, jobs, scheduler) as machine:
                if old and reasons:
                    set_aside(folder, old, reasons)
                write_manifest(folder, manifest)
                discard(folder, stale)
                return _play(plan, manifest, StudyRunner(folder, machine, progress, failures))


def _is_done(folder: Path, old: Manifest, new: Manifest) -> bool:
    def contents(manifest: Manifest) -> tuple[object, ...]:
        lines = [(x["env"], x["agent"], x["origin"]) for x in manifest["matches"]]
        return lines, manifest["runs"], manifest["study"], manifest["title"]

    return old["complete"] and contents(old) == contents(new) and has_tables(folder)


def _machine(
    plan: StudyPlan, jobs: int | None, scheduler: "str | Client | None"
) -> contextlib.AbstractContextManager[Machine]:
    if scheduler is not None:
        from bandit_agents.study.cluster import cluster

        return cluster(scheduler, plan)
    if any(trial.source.env.modules or trial.source.agent.modules for trial in plan.trials):
        # Processes left from earlier work would hold earlier versions of users' modules.
        retire_workers()
    return contextlib.nullcontext(functools.partial(play_here, jobs))


def _play(plan: StudyPlan, manifest: Manifest, runner: StudyRunner) -> Results:
    folder = runner.folder
    entries = manifest["matches"]
    chosen = {row: row.trials[0] for row in plan.rows if not row.is_tuned}
    if tuned := [row for row in plan.rows if row.is_tuned]:
        runner.play_missing("Tuning", [x for row in tuned for x in row.trials], plan.tuning_runs)
    for row, entry in zip(plan.rows, entries, strict=True):
        if row.is_tuned and not any(trial.source.key in runner.failures for trial in row.trials):
            chosen[row], entry["tuning"] = _choose(row, folder, plan.tuning_runs)
        if row in chosen:
            entry["key"] = chosen[row].source.key
            if chosen[row].match.tuned:
                entry["tuned"] = chosen[row].match.tuned
            if chosen[row].attack is not None:
                entry["adversary_of"] = _finder(chosen[row])
            if marks := attack_tags(chosen[row]):
                entry["tags"] = row.tags | marks
    write_manifest(folder, manifest)
    runner.play_missing("Playing", list(chosen.values()), range(plan.study.runs))
    if runner.failures:
        if count_finished(folder, manifest):
            write_results(folder, manifest, complete=False)
        error = next(iter(runner.failures.values()))
        if len(runner.failures) > 1:
            error.add_note(f"{len(runner.failures)} matches failed; this is the first.")
        raise error
    results = write_results(folder, manifest, complete=True)
    _log.info("Played %s runs. %s holds %s", f"{runner.played:,}", folder, f"{len(results.runs):,}")
    return results


def _finder(trial: Trial) -> str | None:
    """Name the agent against which the adversary that a trial plays was found."""
    return trial.source.env.settings["adversary"].found.get("agent")


def _choose(row: Row, folder: Path, runs: range) -> tuple[Trial, list[dict[str, Any]]]:
    """Return the trial with the least mean regret on the tuning runs, and every trial's score."""
    scores = []
    for trial in row.trials:
        pieces = pieces_of(folder, trial.source.key).read(runs, row.env, row.agent)
        mean, stderr = mean_and_stderr(np.concatenate([x.columns["regret"] for x in pieces]))
        spread = None if np.isnan(stderr) else float(stderr)
        scores.append({"settings": _as_json(trial.tried), "regret": float(mean), "stderr": spread})
    best = int(np.argmin(np.nan_to_num([score["regret"] for score in scores], nan=np.inf)))
    return row.trials[best], [x | {"chosen": place == best} for place, x in enumerate(scores)]


def _manifest(plan: StudyPlan, added: object) -> Manifest:
    study = plan.study
    files = [*plan.files, *(file for trial in plan.trials for file in trial.source.files)]
    games = game_facts(row.trials[0].match for row in plan.rows)
    for row in plan.rows:
        games[row.env]["changes"] |= row.trials[0].attack is not None
    return new_manifest() | {
        "complete": False,
        "title": study.title,
        "study": _as_json(study.written | ({"added": added} if added else {})),
        "runs": study.runs,
        "seed": study.seed,
        "code": own_code(),
        "keys": KEYS,
        "inputs": {file.name: file.digest for file in files},
        "scale": study.scale,
        "games": games,
        "matches": [
            {"env": row.env, "horizon": row.horizon, "agent": row.agent}
            | {"origin": plan.origin(row), "key": None if row.is_tuned else plan.origin(row)}
            | ({"tags": row.tags} if row.tags else {})
            for row in plan.rows
        ],
    }


def _as_json(value: object) -> Argument:
    """A value that JSON cannot hold is written as its name: nothing is rebuilt from this."""

    def name(item: object) -> object:
        if isinstance(item, np.generic | os.PathLike):
            return item.item() if isinstance(item, np.generic) else os.fspath(item)
        return _WRITTEN.repr(item) if isinstance(item, Sized) else label_of(item)

    return json.loads(json.dumps(value, default=name, skipkeys=True), parse_constant=str)
