"""Counter-based random streams: a draw is a hash of a seed, a stream's name and a counter.

No generator has state, so a run is the same alone or in any batch, and no stream's draws can
shift another's. The hash is SplitMix64's (Steele, Lea and Flood, 2014).
"""

import functools
import hashlib
import secrets
from collections.abc import Iterable

import numpy as np

from bandit_envs.arrays import IndexMatrix, Keys, Matrix, Vector, Word, aligned
from bandit_envs.checks import whole
from bandit_envs.kernels import inline, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.float64(1).view(np.uint64)
_LAST_BIT = np.float64(2.0**-53).view(np.int64)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


@inline
def _first_half(x: Word) -> Word:
    x = (x ^ (x >> np.uint64(30))) * _FIRST
    return x ^ (x >> np.uint64(27))


@inline
def _second_half(x: Word) -> Word:
    x *= _SECOND
    return x ^ (x >> np.uint64(31))


@inline
def _mix(x: Word) -> Word:
    return _second_half(_first_half(x))


@inline
def _begun(key: Word, counter: int) -> Word:
    # Hashing the counter keeps two streams from being shifted copies. All runs share that work.
    return _first_half(key + _mix((np.uint64(counter) + np.uint64(1)) * _GOLDEN))


@inline
def bits(key: Word, counter: int) -> Word:
    """Draw number ``counter`` of the stream ``key``, as 64 bits."""
    return _second_half(_begun(key, counter))


@inline
def begin_draws(keys: Keys, counter: int, begun: Vector) -> None:
    """Do half the work of `bits` for each run, and keep its bits in an array of floats.

    The processor overlaps the passes of two short loops far better than those of one long one.
    """
    for run in range(len(begun)):
        begun[run] = np.uint64(_begun(keys[run], counter)).view(np.float64)


@inline
def finish_draw(begun: float) -> Word:
    """Return the `bits` that `begin_draws` began."""
    return _second_half(np.float64(begun).view(np.uint64))


@inline
def uniform(key: Word, counter: int) -> float:
    """Draw number ``counter`` of the stream ``key``, uniform on [0, 1)."""
    return as_uniform(bits(key, counter))


@inline
def as_uniform(word: Word) -> float:
    # The top 53 bits, times 2**-53. AVX2 cannot convert an int64, so they are laid out as floats.
    from_1_to_2 = np.uint64((word >> np.uint64(12)) | _ONE).view(np.float64)
    last_bit = np.int64(np.int64(word << np.uint64(52)) >> 63 & _LAST_BIT).view(np.float64)
    return from_1_to_2 - 1 + last_bit


def cutoffs(chances: Matrix) -> IndexMatrix:
    """Return what a draw's top 53 bits are below, exactly when `uniform` is below these chances."""
    wholes = aligned(*chances.shape, dtype=np.int64)
    wholes[:] = np.ceil(chances * 2.0**53)
    return wholes


@kernel
def _derive(seeds: Keys, name: int, keys: Keys) -> None:
    for run in range(len(seeds)):
        keys[run] = bits(_mix(seeds[run] * _GOLDEN), name)


@kernel
def fill_uniform_rows(keys: Keys, first: int, draws: Matrix) -> None:
    for i in range(len(draws)):
        for run in range(len(keys)):
            draws[i, run] = uniform(keys[run], first + i)


@functools.lru_cache
def _digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def stream_keys(seeds: Keys, name: str) -> Keys:
    """Return each run's key for a named stream. Keys may stand as seeds, to name a sub-stream."""
    keys = np.empty_like(seeds)
    _derive.run(seeds, _digest(name), keys)
    return keys


def uniforms(keys: Keys, count: int) -> Matrix:
    """Return the first ``count`` draws of each stream, as ``[draw, run]``."""
    draws = np.empty((count, len(keys)))
    fill_uniform_rows.run(keys, 0, draws)
    return draws


def as_seeds(seeds: Iterable[int | None]) -> Keys:
    """Check seeds, drawing a fresh one for each ``None``."""
    checked = [secrets.randbits(63) if seed is None else check_seed(seed) for seed in seeds]
    return np.array(checked, dtype=np.uint64)


def check_seed(seed: int) -> int:
    return whole("seed", seed, 0, 2**64 - 1)


def next_seeds(seeds: Keys) -> Keys:
    """Return the seeds of the episodes that follow these, when ``reset`` is given none."""
    return stream_keys(seeds, "next episode")


def training_seed(seed: int) -> int:
    """Return the first seed of the games met in training, far from any that a user would test."""
    return stream_keys(as_seeds([seed]), "training").item() >> 1


def run_seeds(seed: int, runs: range) -> Keys:
    """Return the seeds of a comparison's runs.

    They are consecutive, as a vector environment's are, and below 2**32, which every library's
    generator accepts.
    """
    first = _digest(f"runs of {check_seed(seed)}") % 2**31
    return np.arange(first + runs.start, first + runs.stop, dtype=np.uint64)
