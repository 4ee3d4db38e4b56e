"""A study's folder: one writer at a time, and nothing overwritten."""

import contextlib
import hashlib
import itertools
import json
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from bandit_agents.comparison.results import Results
from bandit_agents.comparison.store.folder import (
    CURVES,
    EXPORTS,
    MANIFEST,
    PIECES,
    REPORT,
    RUNS,
    Manifest,
    count_finished,
    read_manifest,
    read_results,
    write_manifest,
    write_tables,
)
from bandit_agents.study.attacks import ATTACKS
from bandit_agents.study.plan.plan import Trial
from bandit_envs.files import UNFINISHED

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
        for pattern in UNFINISHED, f"{ATTACKS}/{UNFINISHED}", f"{PIECES}/*/{UNFINISHED}":
            for draft in folder.glob(pattern):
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
    reasons = ["there are fewer runs"] * (new["runs"] < old["runs"])
    if old["complete"] and count_finished(folder, old) < old["runs"] * len(old["matches"]):
        reasons.append(f"files in {PIECES} were deleted")
    if gone:
        inputs = new["inputs"]
        edited = [
            name for name, digest in old["inputs"].items() if inputs.get(name, digest) != digest
        ]
        agents = sorted({line[2] for line in gone})
        named = ", ".join(agents[:4] + ["..."] * (len(agents) > 4))
        reasons.append(f"{', '.join(edited) or f'the settings or games of {named}'} changed")
    keys = {x["key"] for x in old["matches"]}
    if labels := sorted({x.match.agent_label for x in stale if x.source.key in keys or x.tried}):
        reasons.append(f"the stored runs of {', '.join(labels)} no longer replay")
    return reasons


def set_aside(folder: Path, old: Manifest, reasons: list[str]) -> None:
    """Move the folder's results, with their report, to a folder of their own."""
    if (old["complete"] and (folder / RUNS).exists()) or count_finished(folder, old):
        results = read_results(folder, old, Results)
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
    results = read_results(folder, manifest, Results)
    write_tables(folder, results)
    results.about = manifest | {"complete": complete}
    write_manifest(folder, results.about)
    return results
