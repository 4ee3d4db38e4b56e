"""Decides which of a folder's stored runs a study may use."""

import shutil
from pathlib import Path
from typing import Any

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.replay import replays
from bandit_agents.comparison.statistics import TRAINING_SEED
from bandit_agents.comparison.store.folder import PIECES, Manifest, pieces_of, write_manifest
from bandit_agents.study.attacks import adversary_path, recall_attacks
from bandit_agents.study.plan.file import listed
from bandit_agents.study.plan.identity import own_code
from bandit_agents.study.plan.plan import Row, StudyPlan, Trial
from bandit_envs.files import draft_of

KEYS = 3
"""The version of the way in which matches' keys are made. `migrate_keys` renames older ones."""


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
    for trial, record in zip(row.trials, records, strict=True):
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
    for path in sorted((folder / PIECES).glob("[!.]*")):
        pieces = list(pieces_of(folder, path.name).read(plan.tuning_runs, "", ""))
        if pieces and Piece.join(pieces).columns["regret"].mean() == record["regret"]:
            return path.name
    return None
