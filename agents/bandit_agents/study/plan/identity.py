"""Hashes all that a match's numbers depend on: settings, data and the user's source.

What this misses, such as a global or an environment variable, shows when stored runs are replayed.
"""

import functools
import hashlib
import inspect
import os
import re
import sys
import types
from collections.abc import Mapping
from pathlib import Path

import joblib
import numpy as np

from bandit_agents.core.agent import Agent
from bandit_agents.study.plan.inputs import Argument, Input, Inputs
from bandit_agents.study.plan.modules import OURS, forget_stale, is_installed, source_files
from bandit_agents.study.plan.settings import settings_of
from bandit_envs.checks import is_ours, is_unrepeatable_agent
from bandit_envs.core.policy_function import as_array, is_torch_module
from bandit_envs.kernels import Kernel

_SCALARS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_DESCRIBED_WHOLE = (type, types.FunctionType, functools.partial, frozenset, np.ndarray, np.generic)
_MODULE = re.compile(r"(?<![\w./\\-])([A-Za-z_][\w.]*):(?=[A-Za-z_][\w.-]*(?![\w.=-]))")
_VALUE = re.compile(r"=['\"]?([^=,'\"]+\.\w+)")
_PRESENTATION = ("cli", "page", "showing", "plots.py", "report.py")


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]


@functools.cache
def own_code() -> str:
    """Hash this library's source, but for the parts that only show results."""
    sources = []
    for package in OURS:
        root = Path(sys.modules[package].__path__[0])
        for name in sorted(path.relative_to(root).parts for path in root.rglob("*.py")):
            if not set(name) & set(_PRESENTATION):
                sources.append((name, root.joinpath(*name).read_text(encoding="utf-8")))
    return digest(sources)


class Identity:
    """Describes values in terms that are the same in every process and folder.

    Attributes:
        data: The input files met.
        modules: The source files of the users' code met, by module.
        named_files: The files that were named within text, and are read from where they lie.
        is_partial: Whether it met code from a script, a notebook or the inside of a function.
        has_unrepeatable: Whether it met an agent that is not repeatable.
        unhashed: The types of the objects that it could not describe.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._seen: dict[int, object] = {}
        self.data: list[Input] = []
        self.modules: dict[str, Input] = {}
        self.named_files: list[Input] = []
        self.is_partial = False
        self.has_unrepeatable = False
        self.unhashed: list[str] = []

    def of(self, value: Argument) -> object:
        if type(value) is str and ":" in value:
            self._add_named(value)
        if type(value) in _SCALARS:
            return value
        if isinstance(value, Input):
            self.data.append(value)
            return "file", value.digest, value.suffix.lower(), value.options
        if isinstance(value, os.PathLike) and Path(value).is_file():
            return self.of(self._inputs.file(os.fspath(value), Path(value)))
        if type(value) in (list, tuple):
            return [self.of(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(item)) for item in value)
        if id(value) in self._seen:
            return "met before", list(self._seen).index(id(value))
        self._seen[id(value)] = value  # Kept alive, so that its id is not used again.
        return self._of_object(value)

    def _of_object(self, value: object) -> object:
        if isinstance(value, Mapping):
            return [(self.of(key), self.of(item)) for key, item in value.items()]
        if isinstance(value, functools.partial):
            return self.of((value.func, value.args, value.keywords))
        if isinstance(value, types.MethodType):
            return self.of((value.__func__, value.__self__))
        if isinstance(value, types.ModuleType):
            if _is_users(value.__name__):
                self.add_module(value.__name__)
            return value.__name__
        if is_unrepeatable_agent(value) and not (isinstance(value, Agent) and is_ours(type(value))):
            return self._of_unrepeatable(value)
        if isinstance(value, type | types.FunctionType):
            return self._of_code(value)
        if (inner := _wrapped(value)) is not None:
            return self.of(inner)
        if is_torch_module(value):  # A pickle of torch's holds addresses.
            weights = [as_array("a network", x) for x in value.state_dict().values()]
            return self.of((type(value), repr(value), weights))
        module = type(value).__module__
        if _is_users(module) or module.partition(".")[0] in OURS:
            state = value.__getstate__()
            if isinstance(state, dict):
                state = {name: item for name, item in state.items() if name != "_player"}
            return self.of((type(value), state))
        try:
            return joblib.hash(value, "sha1")
        except Exception:
            self.unhashed.append(type(value).__name__)
            return type(value).__name__

    def _of_unrepeatable(self, agent: object) -> object:
        """Play changes such an agent, and what it holds. So only code and settings count."""
        self.has_unrepeatable = True
        if isinstance(agent, type):
            return [self._of_unrepeatable_class(base) for base in agent.__mro__]
        return self._of_unrepeatable(type(agent)), self._of_setting(settings_of(agent))

    def _of_unrepeatable_class(self, kind: type) -> object:
        if not _is_users(kind.__module__):
            return self._of_code(kind)
        self._add_module_of(kind)
        members = {name: _wrapped(x) or x for name, x in settings_of(kind).items()}
        return kind.__qualname__, [
            (name, _source(x) if inspect.isfunction(x) else self._of_setting(x))
            for name, x in members.items()
            if inspect.isfunction(x) or not name.startswith(("__", "_abc"))
        ]

    def _of_setting(self, value: object) -> object:
        """Of another library's object, such as a client or a lock, only the type counts."""
        if type(value) in _SCALARS:
            return value
        if isinstance(value, os.PathLike):  # The agent may write to it.
            return os.fspath(value)
        if isinstance(value, list | tuple):
            return [self._of_setting(item) for item in value]
        if isinstance(value, dict):
            return [self._of_setting(pair) for pair in value.items()]
        if isinstance(value, _DESCRIBED_WHOLE) or is_torch_module(value):
            return self.of(value)
        kind = type(value)
        if (_is_users(kind.__module__) or is_ours(kind)) and id(value) not in self._seen:
            self._seen[id(value)] = value
            return self._of_unrepeatable(value)
        return kind.__name__

    def _add_named(self, text: str) -> None:
        """Note the modules and files that text such as ``batched:base=mine:make`` may name."""
        for module in _MODULE.findall(text):
            files = source_files(module, self._inputs)
            forget_stale(files)
            self.modules |= files
        for word in _VALUE.findall(text):
            if os.path.isfile(word):  # noqa: PTH113  (Path's raises for too long a name)
                self.named_files.append(self._inputs.file(word, Path(word).absolute()))

    def add_module(self, name: str) -> None:
        if name not in self.modules:
            self.modules |= source_files(name, self._inputs)

    def _add_module_of(self, code: type | types.FunctionType) -> bool:
        """Note the file of a user's code, and tell whether it has one that counts."""
        # A script's file is not hashed: it holds the study too, and adding to that changes no run.
        module = code.__module__
        has_file = module != "__main__" and hasattr(sys.modules.get(module), "__file__")
        if has_file:
            self.add_module(module)
        return has_file

    def _of_code(self, value: type | types.FunctionType) -> object:
        module = value.__module__ or "builtins"
        name = value.__qualname__
        if is_ours(value):
            return name  # Without its module, so that moving it changes no key.
        if not _is_users(module):
            package = sys.modules.get(module.partition(".")[0])
            return module, name, str(getattr(package, "__version__", ""))
        if self._add_module_of(value) and "<" not in name:
            return module, name
        self.is_partial = True
        if isinstance(value, type):
            members = {
                key: x
                for key, x in vars(value).items()
                if inspect.isfunction(_wrapped(x) or x) or not key.startswith(("__", "_abc"))
            }
            return name, self.of(value.__bases__), self.of(members)
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return name, _source(value), self.of((value.__defaults__, value.__kwdefaults__, captured))


def _source(function: types.FunctionType) -> str:
    try:
        return inspect.getsource(function)
    except OSError:  # It was typed at a prompt.
        return _instructions(function.__code__)


def _instructions(code: types.CodeType) -> str:
    inner = [_instructions(x) if isinstance(x, types.CodeType) else x for x in code.co_consts]
    return repr((code.co_code, code.co_names, inner))


def _is_users(module: str) -> bool:
    top = module.partition(".")[0]
    if top in OURS or top in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(top), "__file__", None)
    return top == "__main__" or not (file and is_installed(file))


def _wrapped(value: object) -> object:
    if isinstance(value, Kernel):
        return value.function
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.cached_property):
        return value.func
    return getattr(value, "__wrapped__", None)
