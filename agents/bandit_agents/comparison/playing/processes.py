"""Cores, worker processes and the progress bar. It imports little, so that workers start soon."""

import contextlib
import contextvars
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator

import joblib
import psutil
from rich.console import Console
from rich.progress import Progress

from bandit_envs.checks import whole
from bandit_envs.threads import thread_limit

_cores_allowed = contextvars.ContextVar("cores", default=0)


def count_jobs(jobs: int | None) -> int:
    if jobs in (None, -1):
        return _cores_allowed.get() or joblib.cpu_count()
    return whole("jobs", jobs, 1, 4096)


@contextlib.contextmanager
def using_cores(jobs: int | None) -> Iterator[None]:
    """Hold BLAS, torch and every comparison that names no ``jobs`` to this many cores."""
    token = _cores_allowed.set(count_jobs(jobs))
    try:
        with thread_limit(count_jobs(jobs)):
            yield
    finally:
        _cores_allowed.reset(token)


_generation = itertools.count()
_workers_generation = next(_generation)


def retire_workers() -> None:
    """Have later work go to new processes, which import users' modules as they now are."""
    global _workers_generation
    _workers_generation = next(_generation)


def in_processes(workers: int) -> joblib.Parallel:
    """Return joblib's pool, with workers that end when this process does, however it ends."""
    start = {"initializer": follow_parent, "initargs": (os.getpid(), _workers_generation)}
    with joblib.parallel_config("loky", inner_max_num_threads=1, **start):
        return joblib.Parallel(workers, return_as="generator", max_nbytes=None)


def follow_parent(parent: int, generation: int = 0) -> None:
    """End this process when its parent ends. joblib starts new workers for a new ``generation``."""

    def watch() -> None:
        # Not `os.getppid`, which on Windows never changes.
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


_SECONDS_UNSEEN = 1.0


@contextlib.contextmanager
def progress_bar(label: str, total: float, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar, from any thread. The bar is on standard error."""
    console = Console(stderr=True)
    if not (shown and (console.is_terminal or console.is_jupyter)):
        yield lambda amount: None
        return
    progress = Progress(console=console, transient=True)
    task = progress.add_task(label, total=total)
    began = time.monotonic()

    def advance(amount: int) -> None:
        progress.advance(task, amount)
        if time.monotonic() - began > _SECONDS_UNSEEN:
            progress.start()

    try:
        yield advance
    finally:
        progress.stop()
