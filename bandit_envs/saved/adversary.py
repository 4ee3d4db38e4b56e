"""An adversary as plain data, and its file."""

import dataclasses
import json
import os
import pkgutil
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bandit_envs.checks import known_arguments, one_of
from bandit_envs.envs.single import BanditEnv
from bandit_envs.files import write_bytes
from bandit_envs.saved.documents import read_document, stamped

KINDS = {
    "phases": "bandit_envs.saved.phases:Phases",
    "pursuit": "bandit_envs.saved.pursuit:Pursuit",
    "ceilings": "bandit_envs.saved.ceilings:Ceilings",
    "hidden-half": "bandit_envs.saved.hidden_half:HiddenHalf",
    "tree": "bandit_envs.saved.tree:Tree",
    "plan": "bandit_envs.saved.plan:Plan",
    "network": "bandit_envs.saved.network:Network",
    "convex": "bandit_envs.saved.convex:MovingTarget",
}
_FORMAT = "bandit-envs adversary"
_VERSION = 1


@dataclass(frozen=True)
class Adversary:
    """An adversary as plain data, which ``SavedAdversary-v0`` plays.

    Attributes:
        family: Its kind, a name in `KINDS`.
        game: ``horizon`` and ``arms``; or ``horizon``, ``dim`` and ``domain``.
        settings: What the class of its kind describes.
        found: Notes on where it came from, which do not affect play.
    """

    family: str
    game: Mapping[str, Any]
    settings: Mapping[str, Any] = field(repr=False)
    found: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Fields, so that Gymnasium's JSON form of a spec keeps them.
    format: str = field(default=_FORMAT, init=False, repr=False)
    version: int = field(default=_VERSION, init=False, repr=False)

    def __post_init__(self) -> None:
        one_of("family", self.family, KINDS)
        for name in ("game", "settings", "found"):
            if not isinstance(value := getattr(self, name), Mapping):
                raise ValueError(f"an adversary's {name} must be a dict, got {reprlib.repr(value)}")

    def make_env(
        self, members: Sequence[Mapping[str, Any]] = (), /, **changes: object
    ) -> BanditEnv:
        """Return its environment. Any ``members`` replace its settings, as in `Population`."""
        build = pkgutil.resolve_name(KINDS[self.family]).make_env
        arguments = {**self.game, **changes}
        known_arguments(build, arguments)
        return build(members or [self.settings], **arguments)

    def as_dict(self) -> dict[str, Any]:
        return stamped(_FORMAT, _VERSION, dataclasses.asdict(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON."""
        write_bytes(Path(path), json.dumps(self.as_dict(), allow_nan=False).encode() + b"\n")

    @staticmethod
    def is_saved_in(path: Path) -> bool:
        with path.open("rb") as file:
            return _FORMAT.encode() in file.read(4096)

    @staticmethod
    def load(source: "Adversary | Mapping[str, Any] | str | os.PathLike[str]") -> "Adversary":
        """Return the adversary in a file, or in what `as_dict` gave."""
        if isinstance(source, Adversary):
            return source
        content: bytes | Mapping[str, Any]
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            content = Path(source).expanduser().read_bytes()
        else:
            name = reprlib.repr(source)
            content = source
        data = read_document(content, name, _FORMAT, _VERSION, ["family", "game", "settings"])
        return Adversary(data["family"], data["game"], data["settings"], data.get("found", {}))
