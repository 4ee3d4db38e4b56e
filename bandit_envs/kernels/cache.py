"""Compiled kernels on disk, each in a file that is named after all that its code depends on."""

import contextlib
import functools
import hashlib
import pickle
import sys
import types
from collections.abc import Iterator
from pathlib import Path

import numba
import numpy as np
from numba.core import serialize
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.misc.appdirs import user_cache_dir

from bandit_envs.files import write_bytes

_LIBRARIES = {"numpy", "numba", "llvmlite", "math"}
_CHECKSUM_BYTES = 32


class Cache:
    """Stands in for Numba's cache, which misses edits in other files and trusts damaged ones."""

    def __init__(self, name: str) -> None:
        if numba.config.CACHE_DIR:
            folders = [Path(numba.config.CACHE_DIR)]
        else:
            folders = [Path(__file__).parent / "__pycache__", Path(user_cache_dir("bandit-envs"))]
        self._paths = [folder / f"{name}.nbc" for folder in folders]
        self.cache_path = str(folders[0])

    def load_overload(self, signature: Signature, context: BaseContext) -> CompileResult | None:
        for path in self._paths:
            # An entry that cannot be read or rebuilt, for whatever reason, is a miss.
            with contextlib.suppress(Exception):
                content = path.read_bytes()
                checksum = content[:_CHECKSUM_BYTES]
                code = content[_CHECKSUM_BYTES:]
                if hashlib.sha256(code).digest() == checksum:
                    context.refresh()
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Signature, compiled: CompileResult) -> None:
        """With nowhere to write, each process compiles for itself."""
        code = serialize.dumps(compiled._reduce())
        for path in self._paths:
            with contextlib.suppress(OSError):
                write_bytes(path, hashlib.sha256(code).digest() + code)
                return


def fingerprint(*parts: object) -> str:
    """Hash functions' modules and loaded code, with every helper and constant that they reach."""
    seen: set[types.FunctionType] = set()
    reached = [item for part in parts for item in _reached(part, seen)]
    return hashlib.sha256(repr((_platform(), reached)).encode()).hexdigest()[:20]


def names_read(function: object) -> set[str]:
    """Return the attributes and globals that a function and its helpers name."""
    seen: set[types.FunctionType] = set()
    list(_reached(function, seen))
    return {name for one in seen for name in one.__code__.co_names}


@functools.cache
def _platform() -> tuple[object, ...]:
    # The processor counts too: machines that share a disk must not read each other's files.
    processor = cpu_target.target_context.codegen().magic_tuple()
    return sys.version, np.__version__, numba.__version__, processor


def _is_library(module: str) -> bool:
    """Tell a module whose code is known by its version, and so is not read."""
    return module.partition(".")[0] in _LIBRARIES


def _reached(value: object, seen: set[types.FunctionType]) -> Iterator[object]:
    """Yield what identifies a value and, for a function, all that it uses in turn."""
    # An intrinsic stands for its definition, and a jitted function for its Python.
    value = getattr(value, "_defn", None) or getattr(value, "py_func", value)
    if isinstance(value, types.FunctionType):
        if value not in seen and not _is_library(str(value.__module__)):
            seen.add(value)
            yield value.__module__, value.__defaults__
            yield from _read_code(value.__code__, value.__globals__, seen)
            for cell in value.__closure__ or ():
                yield from _reached(cell.cell_contents, seen)
    elif isinstance(value, np.ndarray):
        yield pickle.dumps(value)
    elif not isinstance(value, types.ModuleType):
        yield repr(value)


def _read_code(
    code: types.CodeType, scope: dict[str, object], seen: set[types.FunctionType]
) -> Iterator[object]:
    yield code.co_code, code.co_names, code.co_varnames
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _read_code(constant, scope, seen)
        else:
            yield constant
    for value in [scope[name] for name in code.co_names if name in scope]:
        if isinstance(value, types.ModuleType) and not _is_library(value.__name__):
            # Any of the code's names may be an attribute of this module, as in `module.helper`.
            for name in code.co_names:
                yield from _reached(vars(value).get(name), seen)
        yield from _reached(value, seen)
