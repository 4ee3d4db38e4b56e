"""A study's folder: one writer at a time, and nothing overwritten."""

import contextlib
import hashlib
import itertools
import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.playing.replay import replays
from bandit_agents.comparison.results import Results
from bandit_agents.comparison.statistics.estimates import TRAINING_SEED
from bandit_agents.comparison.store.folder import (
    CURVES,
    EXPORTS,
    MANIFEST,
    PIECES,
    REPORT,
    RUNS,
    Manifest,
    count_finished,
    pieces_of,
    read_manifest,
    read_results,
    write_manifest,
    write_tables,
)
from bandit_agents.study.attacks import ATTACKS, HEATS, adversary_path, recall_attacks
from bandit_agents.study.plan.file import listed
from bandit_agents.study.plan.identity import own_code
from bandit_agents.study.plan.plan import Row, StudyPlan, Trial
from bandit_envs.files import UNFINISHED, draft_of

KEYS = 3
"""The version of the way in which matches' keys are made. `migrate_keys` renames older ones."""


def stale_trials(folder: Path, trials: list[Trial]) -> list[Trial]:
    """Return the trials whose stored runs come out otherwise when they are played again."""
    stale = []
    for trial in trials:
        pieces = pieces_of(folder, trial.source.key)
        if trial.match.repeatable and (sample := pieces.sample()):
            piece, code = sample
            is_same_code = code == own_code() and not trial.match.has_users_code
            if not (is_same_code or replays(trial.match, piece, pieces.count())):
                stale.append(trial)
    return stale


def discard(folder: Path, trials: list[Trial]) -> None:
    for trial in trials:
        pieces = pieces_of(folder, trial.source.key).folder
        if pieces.exists():  # Renamed first, so that no part of it is ever left.
            shutil.rmtree(pieces.rename(draft_of(pieces)))


def migrate_keys(folder: Path, old: Manifest, new: Manifest, plan: StudyPlan) -> Manifest:
    """Give what an earlier release stored the keys of the same matches today.

    Matches are paired by their labels, and their runs are replayed before they are trusted.
    Return the manifest, with the new keys.
    """
    if old.get("keys") == KEYS or not _only_grew(old, new):
        return old
    rows = {(x.env, x.horizon, x.agent, x.tags.get(TRAINING_SEED)): x for x in plan.rows}
    for entry in old["matches"]:
        training_seed = entry.get("tags", {}).get(TRAINING_SEED)
        row = rows.get((entry["env"], entry["horizon"], entry["agent"], training_seed))
        if row:
            _migrate_row(folder, entry, row, plan)
    migrated = old | {"keys": KEYS}
    write_manifest(folder, migrated)
    return migrated


def _migrate_row(folder: Path, entry: dict[str, Any], row: Row, plan: StudyPlan) -> None:
    """Rename a row's files, and bring its entry in the manifest up to date."""
    if row.trials[0].attack is not None and not row.is_tuned:
        _rename(adversary_path(folder, entry["origin"]), adversary_path(folder, plan.origin(row)))
        recall_attacks(folder, row.trials)
    records = entry.get("tuning", [{"chosen": True}])
    if not entry["key"] or len(records) != len(row.trials):
        return
    # The chosen setting goes first, since another may have the same mean regret.
    pairs = sorted(zip(row.trials, records, strict=True), key=lambda pair: not pair[1]["chosen"])
    for trial, record in pairs:
        old_key = entry["key"] if record["chosen"] else _tuned_key(folder, record, plan)
        if old_key:
            _rename(pieces_of(folder, old_key).folder, pieces_of(folder, trial.source.key).folder)
        if record["chosen"]:
            entry |= {"key": trial.source.key, "origin": plan.origin(row)}


def _rename(before: Path, after: Path) -> None:
    if before.exists() and not after.exists():
        before.rename(after)


def _only_grew(old: Manifest, new: Manifest) -> bool:
    """Tell whether the new study has every game, agent, setting and file of the old one."""
    before, now = old["study"], new["study"]
    parts = [name for name in before if name not in ("title", "runs", "seed")]
    return (
        old["seed"] == new["seed"]
        and before.get("regrets") == now.get("regrets")
        and old["inputs"].items() <= new["inputs"].items()
        and all(x in listed(now.get(name)) for name in parts for x in listed(before[name]))
    )


def _tuned_key(folder: Path, record: dict[str, Any], plan: StudyPlan) -> str | None:
    """The manifest has no key for a setting that lost, but its mean regret finds its runs."""
    new_keys = {trial.source.key for trial in plan.trials}
    for path in sorted((folder / PIECES).glob("[!.]*")):
        if path.name in new_keys:
            continue
        pieces = list(pieces_of(folder, path.name).read(plan.tuning_runs, "", ""))
        if pieces and Piece.join(pieces).columns["regret"].mean() == record["regret"]:
            return path.name
    return None


EARLIER = "_earlier"
_log = logging.getLogger(__name__)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[Manifest | None]:
    """Lock the folder, and yield its manifest. The system frees the lock of a killed process."""
    if folder.is_file():
        raise FileExistsError(f"{folder} is a file, and results go in a folder")
    # Listed before the manifest is looked for, since a study writes that first.
    taken = [name for name in (RUNS, CURVES, REPORT, EXPORTS) if (folder / name).exists()]
    if (folder / MANIFEST).exists():
        if read_manifest(folder).get("saved"):
            raise FileExistsError(f"{folder} holds saved results: give the study another folder")
    elif taken:
        raise FileExistsError(f"{folder} holds another {taken[0]}: give the study another folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise OSError(
            f"another study is running in {folder}: wait, or use another folder"
        ) from None
    with held:
        for place in ".", ATTACKS, HEATS, f"{PIECES}/*":
            for draft in folder.glob(f"{place}/{UNFINISHED}"):
                draft.unlink()
        for draft in [*(folder / EARLIER).glob(UNFINISHED), *(folder / PIECES).glob(UNFINISHED)]:
            shutil.rmtree(draft)
        yield read_manifest(folder) if (folder / MANIFEST).exists() else None


def reasons_to_set_aside(
    folder: Path, old: Manifest, new: Manifest, stale: list[Trial]
) -> list[str]:
    """Say why the new study's results would not include the old one's; empty if they would."""

    def lines(manifest: Manifest) -> set[tuple[str, ...]]:
        return {(x["env"], x["horizon"], x["agent"], x["origin"]) for x in manifest["matches"]}

    begun = [x for x in old["matches"] if count_finished(folder, old | {"matches": [x]})]
    gone = lines(old if old["complete"] else {"matches": begun}) - lines(new)
    reasons = []
    if new["runs"] < old["runs"]:
        reasons.append("there are fewer runs")
    if old["complete"] and count_finished(folder, old) < old["runs"] * len(old["matches"]):
        reasons.append(f"files in {PIECES} were deleted")
    if gone:
        inputs = new["inputs"]
        edited = [
            name for name, digest in old["inputs"].items() if inputs.get(name, digest) != digest
        ]
        agents = sorted({line[2] for line in gone})
        named = ", ".join([*agents[:4], "..."] if len(agents) > 4 else agents)
        reasons.append(f"{', '.join(edited) or f'the settings or games of {named}'} changed")
    keys = {x["key"] for x in old["matches"]}
    if labels := sorted({x.match.agent_label for x in stale if x.source.key in keys or x.tried}):
        reasons.append(f"the stored runs of {', '.join(labels)} no longer replay")
    return reasons


def set_aside(folder: Path, old: Manifest, reasons: list[str]) -> None:
    """Move the folder's results, with their report, to a folder of their own."""
    if (old["complete"] and (folder / RUNS).exists()) or count_finished(folder, old):
        results = Results(*read_results(folder, old))
        reports = [name for name in (REPORT, EXPORTS) if (folder / name).exists()]
        stamp = hashlib.sha256(json.dumps(old).encode()).hexdigest()[:8]
        # The same study may have been set aside before, with other runs or its own report.
        for count in itertools.count(1):
            kept = folder / EARLIER / (stamp if count == 1 else f"{stamp}-{count}")
            if not any((kept / name).exists() for name in reports) and _saves(results, kept):
                break
        for name in reports:
            (folder / name).rename(kept / name)
        _log.info("Since the last run, %s. Its results are kept in %s", " and ".join(reasons), kept)
    for name in RUNS, CURVES:
        (folder / name).unlink(missing_ok=True)


def _saves(results: Results, folder: Path) -> bool:
    try:
        results.save(folder)
    except FileExistsError:
        if not folder.exists():
            raise
        return False
    return True


def write_results(folder: Path, manifest: Manifest, complete: bool) -> Results:
    """Gather the finished runs into the folder's tables."""
    stored = read_results(folder, manifest)
    write_tables(folder, stored)
    about = manifest | {"complete": complete}
    write_manifest(folder, about)
    return Results(stored.runs, stored.curves, about)
