"""Holds BLAS and torch to a number of threads.

Their threads wait for each other by spinning, which on a busy machine is many times slower than
one thread alone. Apple's Accelerate, which NumPy uses on a Mac, takes no limit while it runs:
set ``VECLIB_MAXIMUM_THREADS`` before Python starts.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Protocol

from threadpoolctl import OpenBLASController, ThreadpoolController


class _Threaded(Protocol):
    """A BLAS library, or torch."""

    def get_num_threads(self) -> int: ...

    def set_num_threads(self, count: int, /) -> object: ...


_lock = threading.Lock()
_limits: list[int] = []
_counts_before: dict[str, tuple[_Threaded, int]] = {}


@contextlib.contextmanager
def thread_limit(most: int) -> Iterator[None]:
    """The setting is the whole process's, so where limits overlap the least one holds."""
    with _lock:
        _limits.append(most)
        _apply()
    try:
        yield
    finally:
        with _lock:
            _limits.remove(most)
            _apply()


def _apply() -> None:
    for name, library in _libraries(len(sys.modules)).items():
        _counts_before.setdefault(name, (library, library.get_num_threads()))
    for library, before in _counts_before.values():
        if library.get_num_threads() != (count := min([before, *_limits])):
            # threadpoolctl lets only one thread set OpenBLAS's count, until that one gives it up.
            OpenBLASController.clear_controlling_thread(force=True)
            library.set_num_threads(count)
            OpenBLASController.clear_controlling_thread()
    if not _limits:
        _counts_before.clear()


@functools.lru_cache(maxsize=1)
def _libraries(modules: int) -> dict[str, _Threaded]:
    """The search takes milliseconds, and is made again only when an import may have added one."""
    blas = ThreadpoolController().select(user_api="blas").lib_controllers
    libraries = {x.filepath: x for x in blas}
    if "torch.nn" in sys.modules:  # By then torch is far enough imported to be asked.
        libraries["torch"] = sys.modules["torch"]
    return libraries
