"""Reads a study, and checks its form."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import webencodings

from bandit_agents.comparison.playing.sweeps import as_lists
from bandit_agents.study.plan.inputs import Argument
from bandit_envs.checks import MAX_RUNS, flag, one_of, unknown, whole
from bandit_envs.streams import check_seed

ATTACK = "attack"
_MAX_BYTES = 10**7
_SUITES = Path(__file__).parents[1] / "suites"
_STUDY_KEYS = (
    "title", "runs", "seed", "agents", "agent", "env", "regrets", "tuning_runs", "files", "version",
    "pulls", "log_time", "attack", "scale",
)  # fmt: skip
_ENTRY_KEYS = {
    "env": ("id", "label", "set", "sweep", "agents"),
    "agent": ("name", "label", "set", "sweep", "tune"),
    ATTACK: ("label", "set", "sweep", "agents"),
}


@dataclass(frozen=True)
class Entry:
    """An ``[[env]]``, an ``[[attack]]`` or an agent.

    Attributes:
        what: The id, `ATTACK`, or the agent's name.
        agents: For an environment, the agents that play it in place of the study's.
    """

    what: Argument
    label: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    sweep: dict[str, list[Any]] = field(default_factory=dict)
    tune: dict[str, list[Any]] = field(default_factory=dict)
    agents: "list[Entry] | None" = None


@dataclass(frozen=True)
class Study:
    """A study whose form is right. ``written`` is what its author wrote.

    ``flags`` names the options of `compare` that it turns on.
    """

    written: dict[str, Any]
    folder: Path
    is_suite: bool
    title: str
    runs: int
    seed: int
    tuning_runs: int
    regrets: tuple[str, ...]
    flags: tuple[str, ...]
    files: list[str]
    scale: str
    envs: list[Entry]
    agents: list[Entry]


def suite_files() -> dict[str, Path]:
    """Return each suite by its versioned name, and its latest version by its plain name."""
    files = sorted(_SUITES.glob("*.toml"), key=lambda path: int(path.stem.rpartition("-v")[2]))
    return {name: path for path in files for name in (path.stem.rpartition("-v")[0], path.stem)}


def read_study(
    source: str | os.PathLike[str] | Mapping[str, Any], changes: Mapping[str, Any]
) -> Study:
    """``source`` is a file, a suite's name or a mapping; ``changes`` replace its keys."""
    if isinstance(source, Mapping):
        return _checked({**source, **changes}, Path.cwd(), "Study", is_suite=False)
    suites = suite_files()
    is_suite = isinstance(source, str) and source.lower() in suites
    path = suites[str(source).lower()] if is_suite else Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"there is no study file {source}, and no such suite: {', '.join(suites)}"
        )
    folder = Path.cwd() if is_suite else path.absolute().parent
    try:
        return _checked(_parse(path) | dict(changes), folder, path.stem, is_suite)
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)}: {error}") from None


def _parse(path: Path) -> dict[str, Any]:
    whole("the file's size in bytes", path.stat().st_size, 0, _MAX_BYTES)
    text, _ = webencodings.decode(path.read_bytes(), "utf-8")
    lines = re.split(r"\r\n?|\n", text)
    try:
        written = tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = lines[int(place[1]) - 1] if place else ""
        hint = ". Put a path with backslashes in 'single quotes'" if "\\" in line else ""
        shown = f": {line!a}" if line else ""
        raise ValueError(f"it is not valid TOML. {error}{shown}{hint}") from None
    for key, value in written.items():
        if "\N{REPLACEMENT CHARACTER}" in repr(value):
            raise ValueError(f"some letters under {key} are not UTF-8: save the file as UTF-8")
    return written


def _checked(written: dict[str, Any], folder: Path, title: str, is_suite: bool) -> Study:
    _require_known_keys(written, _STUDY_KEYS)
    whole("version, of the study file's format,", written.get("version", 1), 1, 1)
    envs = [_entry(given, "env", place) for place, given in _numbered(written.get("env", []))]
    envs += [_entry(given, ATTACK, place) for place, given in _numbered(written.get("attack", []))]
    if not envs:
        raise ValueError("it has no game: add an [[env]] with an id, or an [[attack]]")
    runs = whole("runs", written.get("runs", 100), 1, MAX_RUNS)
    return Study(
        written=written,
        folder=folder,
        is_suite=is_suite,
        title=str(written.get("title", title)),
        runs=runs,
        seed=check_seed(written.get("seed", 0)),
        # It is apart from runs, or adding runs could change the tuning and void the stored ones.
        tuning_runs=whole("tuning_runs", written.get("tuning_runs", 100), 1, MAX_RUNS),
        regrets=tuple(map(str, listed(written.get("regrets", [])))),
        flags=tuple(x for x in ("pulls", "log_time") if flag(x, written.get(x, False))),
        files=[str(name) for name in listed(written.get("files", []))],
        scale=one_of("scale", written.get("scale", "root"), ["root", "round"]),
        envs=envs,
        agents=agent_entries(written.get("agents", [])) + agent_entries(written.get("agent", [])),
    )


def agent_entries(given: object) -> list[Entry]:
    if isinstance(given, Mapping) and given and "name" not in given:
        return [Entry(what, str(label)) for label, what in given.items()]
    return [_entry(one, "agent", place) for place, one in _numbered(given)]


def _entry(given: object, kind: str, place: int) -> Entry:
    if not isinstance(given, Mapping):
        if kind == ATTACK:
            raise ValueError(f"an attack is a table, as in [[attack]] set = ..., got {given!r}")
        return Entry(given)
    key = {"env": "id", "agent": "name"}.get(kind)
    try:
        _require_known_keys(given, _ENTRY_KEYS[kind])
        if key and given.get(key) in (None, ""):
            raise ValueError(f"it has no {key}")
        settings, sweep, tune = (_table(given, name) for name in ("set", "sweep", "tune"))
        names = [*settings, *sweep, *tune]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is given twice, among set, sweep and tune")
        return Entry(
            what=given[key] if key else ATTACK,
            label=str(given["label"]) if "label" in given else None,
            settings=settings,
            sweep=as_lists(sweep),
            tune=as_lists(tune),
            agents=agent_entries(given["agents"]) if "agents" in given else None,
        )
    except ValueError as error:
        raise ValueError(f"{kind} {place}: {error}") from None


def _require_known_keys(given: Mapping[str, Any], keys: Iterable[str]) -> None:
    for key in given:
        if key not in keys:
            hint = f". An argument goes in set = {{ {key} = ... }}"
            if key in _STUDY_KEYS:
                hint = f". {key} belongs at the top of the file, above every [[...]]"
            raise ValueError(unknown("key", key, keys) + (hint if "set" in keys else ""))


def _table(given: Mapping[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(given.get(name, {}), Mapping):
        raise ValueError(f"{name} must be a table, as in {{ key = ... }}, got {given[name]!r}")
    return dict(given.get(name, {}))


def listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _numbered(given: object) -> Iterable[tuple[int, Any]]:
    return enumerate(listed(given), start=1)
