"""Users' modules: finding their files, and importing what is on disk now."""

import ast
import contextlib
import functools
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from bandit_agents.study.plan.inputs import Input, Inputs

OURS = ("bandit_envs", "bandit_agents")
_imported: dict[str, str] = {}
"""The digest that each module's file had when a study last imported it."""


@contextlib.contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Look for modules beside a study first, as Python does beside a script."""
    before = list(sys.path)
    writes_none = sys.dont_write_bytecode
    # A stray file in the working directory must not hide an installed module.
    sys.path.insert(len(before) if folder == Path.cwd() else 0, str(folder))
    # Cached bytecode misses an edit that keeps a file's size and the second of its date.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = before, writes_none


@functools.cache
def is_installed(file: str) -> bool:
    places = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return any(Path(file).resolve().is_relative_to(Path(place).resolve()) for place in places)


def _find(name: str) -> ModuleSpec | None:
    """Find a module as it is on disk now, and import nothing."""
    parent, _, last = name.rpartition(".")
    if parent:
        package = _find(parent)
        places = package and package.submodule_search_locations
        return PathFinder.find_spec(last, list(places)) if places else None
    with contextlib.suppress(ValueError):
        return PathFinder.find_spec(name) or importlib.util.find_spec(name)
    return None


def source_files(module: str, inputs: Inputs) -> dict[str, Input]:
    """Return a module's file, and those that it imports from its package or the user's code."""
    found: dict[str, Input] = {}
    waiting = [module]
    tried = set()
    package = module.partition(".")[0]
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if not name or name in tried or top in OURS or top in sys.stdlib_module_names:
            continue
        tried.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = _find(name)
        if not (spec and spec.origin and spec.has_location):
            continue
        if top != package and is_installed(spec.origin):
            continue
        path = Path(spec.origin)
        is_package = spec.submodule_search_locations is not None
        depth = len(name.split("."))
        if is_package:
            depth += 1  # Its file is the `__init__.py` inside it.
        found[name] = inputs.file("/".join(path.parts[-depth:]), path)
        if path.suffix == ".py":
            waiting += _imports(path, name if is_package else name.rpartition(".")[0])
    return found


def _imports(path: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes(), str(path))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def forget_stale(files: dict[str, Input]) -> None:
    """Have these modules imported again, unless those in memory came from these very files."""
    files = {name: file for name, file in files.items() if not is_installed(str(file.path))}
    loaded = {name: file for name, file in files.items() if name in sys.modules}
    if any(
        Path(sys.modules[name].__file__ or "").resolve() != file.path.resolve()
        or _imported.get(name, file.digest) != file.digest
        for name, file in loaded.items()
    ):
        for name in loaded:
            del sys.modules[name]
    _imported.update({name: file.digest for name, file in files.items()})
