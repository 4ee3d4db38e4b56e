"""The file of a learned rule or network: a zip that holds its weights as JSON."""

import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bandit_envs.files import atomic
from bandit_envs.saved.documents import read_document, stamped

_VERSION = 1


def write_learned(
    path: str | os.PathLike[str], kind: str, weights: object, trained: Mapping[str, Any]
) -> None:
    data = stamped(f"bandit-envs {kind}", _VERSION, {"weights": weights, "trained": trained})
    text = json.dumps(data, indent=2)
    path = Path(path)
    if path.suffix.lower() != ".zip":
        raise ValueError(f"cannot write {path}: end its name in .zip, as compare expects")
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(f"{kind}.json"), text)


def read_learned(path: str | os.PathLike[str], kind: str) -> tuple[Any, Any]:
    """Return the weights, and the notes on their training."""
    with zipfile.ZipFile(path) as archive:
        content = archive.read(f"{kind}.json")
    data = read_document(content, os.fspath(path), f"bandit-envs {kind}", _VERSION, ["weights"])
    return data["weights"], data.get("trained", {})


def training_of(kind: str, trained: Mapping[str, object]) -> dict[str, object]:
    """Return the notes that tell one training from another, and not one seed from another."""
    names = ("horizon", "arms", "caution", "games", "steps")
    return {"kind": kind} | {name: trained[name] for name in names if name in trained}
