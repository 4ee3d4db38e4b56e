"""Decides which of a folder's stored runs a study may use."""

import shutil
from pathlib import Path
from typing import Any

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.replay import replays
from bandit_agents.comparison.store.folder import PIECES, Manifest, pieces_of, write_manifest
from bandit_agents.study.plan.file import listed
from bandit_agents.study.plan.identity import own_code
from bandit_agents.study.plan.plan import StudyPlan, Trial
from bandit_envs.files import draft_of

KEYS = 2
"""How matches' keys are made. The first release's held a hash of the library's own code."""


def stale_trials(folder: Path, plan: StudyPlan) -> list[Trial]:
    """Return the trials whose stored runs come out otherwise when they are played again."""
    stale = []
    for trial in plan.trials:
        if sample := pieces_of(folder, trial.source.key).sample():
            piece, code = sample
            is_same_code = code == own_code() and not trial.match.has_users_code
            if not (is_same_code or replays(trial.match, piece)):
                stale.append(trial)
    return stale


def discard(folder: Path, trials: list[Trial]) -> None:
    for trial in trials:
        pieces = pieces_of(folder, trial.source.key).folder
        if pieces.exists():  # Renamed first, so that no part of it is ever left.
            shutil.rmtree(pieces.rename(draft_of(pieces)))


def migrate_keys(folder: Path, old: Manifest, new: Manifest, plan: StudyPlan) -> Manifest:
    """Give the first release's pieces the keys of the same matches today. Return the manifest."""
    if old.get("keys") == KEYS or not _only_grew(old, new):
        return old
    rows = {(row.env, row.horizon, row.agent): row for row in plan.rows}
    for entry in old["matches"]:
        row = rows.get((entry["env"], entry["horizon"], entry["agent"]))
        tried = entry.get("tuning", [{"chosen": True}])
        if not (row and entry["key"] and len(tried) == len(row.trials)):
            continue
        for trial, record in zip(row.trials, tried, strict=True):
            key = entry["key"] if record["chosen"] else _tuned_key(folder, record, plan)
            before, after = (pieces_of(folder, x).folder for x in (key, trial.source.key))
            if before.exists() and not after.exists():
                before.rename(after)
        (chosen,) = (x for x, record in zip(row.trials, tried, strict=True) if record["chosen"])
        entry |= {"key": chosen.source.key, "origin": plan.origin(row)}
    write_manifest(folder, old := old | {"keys": KEYS})
    return old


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


def _tuned_key(folder: Path, record: dict[str, Any], plan: StudyPlan) -> str:
    """The manifest has no key for a setting that lost, but its mean regret finds its runs."""
    for path in sorted((folder / PIECES).glob("[!.]*")):
        pieces = list(pieces_of(folder, path.name).read(plan.tuning_runs, "", ""))
        if pieces and Piece.join(pieces).columns["regret"].mean() == record["regret"]:
            return path.name
    return "0"
