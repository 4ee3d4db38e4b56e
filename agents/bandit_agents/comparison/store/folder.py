"""The folder that `Results.save` and a study write: its manifest and its tables."""

import dataclasses
import itertools
import json
import os
import platform
import re
import shutil
import warnings
from collections.abc import Iterator
from importlib.metadata import distributions
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.statistics.tally import tabulate
from bandit_agents.comparison.store.piece_files import PieceFiles, read_parquet, write_parquet
from bandit_envs.files import draft_of, write_bytes

Manifest = dict[str, Any]

FORMAT = "bandit-envs results"
VERSION = 1
# Parquet readers skip names that start with an underscore, so until a report is written
# they see the runs alone.
MANIFEST = "_manifest.json"
RUNS = "runs.parquet"
CURVES = "_curves.parquet"
PIECES = "_pieces"
REPORT = "report.html"
EXPORTS = "exports"
_LIBRARIES = (
    "bandit-envs", "gymnasium", "numpy", "numba", "scipy", "pandas", "pyarrow",
    "stable-baselines3", "torch",
)  # fmt: skip


class Stored(NamedTuple):
    """What a folder holds: the fields of `Results`."""

    runs: pd.DataFrame
    curves: pd.DataFrame
    about: Manifest


def new_manifest() -> Manifest:
    found = {name: x.version for name in _LIBRARIES for x in distributions(name=name)}
    versions = {"python": platform.python_version(), **found}
    return {"format": FORMAT, "version": VERSION, "complete": True, "versions": versions}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a folder of results: it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by bandit-envs")
    if manifest.get("version") != VERSION:
        raise ValueError(
            f"{folder} is in version {manifest.get('version')!r} of the format, and this "
            f"bandit-envs reads version {VERSION}: upgrade it"
        )
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_bytes(folder / MANIFEST, json.dumps(manifest, indent=1).encode() + b"\n")


def write_tables(folder: Path, results: Stored) -> None:
    for name, table in (CURVES, results.curves), (RUNS, results.runs):
        write_parquet(folder / name, pa.Table.from_pandas(table, preserve_index=False))


def pieces_of(folder: Path, key: str) -> PieceFiles:
    if not re.fullmatch("[0-9a-f]+", key):
        raise ValueError(f"{folder / MANIFEST} is damaged: {key!r} is not a match's key")
    return PieceFiles(folder / PIECES / key)


def _decided(manifest: Manifest) -> list[dict[str, Any]]:
    """A match has no key while its agent is being tuned."""
    return [match for match in manifest["matches"] if match["key"] is not None]


def stored_pieces(folder: Path, manifest: Manifest) -> Iterator[Piece]:
    """Yield the finished runs of the manifest's matches."""
    wanted = range(manifest["runs"])
    for _, group in itertools.groupby(_decided(manifest), itemgetter("env", "horizon", "agent")):
        seeds = [(match, pieces_of(folder, match["key"])) for match in group]
        # A method's training seeds are compared on the same runs.
        finished = [pieces.finished(wanted) for _, pieces in seeds]
        runs = min(filter(None, finished), key=len, default=range(0))
        for match, pieces in seeds:
            for piece in pieces.read(runs, match["env"], match["agent"]):
                yield dataclasses.replace(
                    piece, tags=match.get("tags", {}), tuned=match.get("tuned")
                )


def count_finished(folder: Path, manifest: Manifest) -> int:
    runs = range(manifest["runs"])
    return sum(len(pieces_of(folder, x["key"]).finished(runs)) for x in _decided(manifest))


def read_tables(folder: Path) -> list[pd.DataFrame]:
    return [read_parquet(folder / name).to_pandas() for name in (RUNS, CURVES)]


def has_tables(folder: Path) -> bool:
    """Tell whether the folder's tables are there, and undamaged."""
    try:
        return bool(read_tables(folder))
    except (ValueError, FileNotFoundError):
        return False


def read_results(folder: Path, manifest: Manifest) -> Stored:
    """Read the folder's tables. If they are lost or damaged, build them again from its pieces."""
    if manifest["complete"]:
        try:
            runs, curves = read_tables(folder)
            return Stored(runs, curves, manifest)
        except (ValueError, FileNotFoundError):
            wanted = manifest.get("runs", 1) * len(manifest.get("matches", []))
            if manifest.get("saved") or count_finished(folder, manifest) < wanted:
                raise
    if not count_finished(folder, manifest):
        raise ValueError(f"the study in {folder} has finished no run yet")
    return Stored(*tabulate(stored_pieces(folder, manifest)), manifest)


def is_unfinished(manifest: Manifest) -> bool:
    return manifest.get("unfinished", not manifest["complete"])


def load_results(path: str | os.PathLike[str]) -> Stored:
    folder = Path(path).expanduser()
    results = read_results(folder, read_manifest(folder))
    if is_unfinished(results.about):
        warnings.warn(
            f"the study in {folder} is unfinished; these are the {len(results.runs):,} runs so far",
            stacklevel=3,
        )
    return results


def save_results(results: Stored, path: str | os.PathLike[str]) -> None:
    """Write the whole folder under another name, and then rename it."""
    folder = Path(path).expanduser().resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        if (folder / MANIFEST).exists():
            held = read_results(folder, read_manifest(folder))
            if held.runs.equals(results.runs) and held.curves.equals(results.curves):
                return
        raise FileExistsError(f"{path} already holds something else: save to a new folder")
    manifest = new_manifest() | results.about | {"saved": True}
    if not manifest["complete"]:
        manifest |= {"complete": True, "unfinished": True}
    # An existing folder is kept, since it may be a mount or someone's working directory.
    draft = folder if folder.exists() else draft_of(folder)
    draft.mkdir(parents=True, exist_ok=True)
    try:
        write_tables(draft, results)
        write_manifest(draft, manifest)
        if draft != folder:
            draft.rename(folder)
    finally:
        if draft != folder:
            shutil.rmtree(draft, ignore_errors=True)
