"""Gaussian and spherical draws for kernels, with no branch and no call to libm."""

import math
from typing import NoReturn

import numpy as np

from bandit_envs.arrays import Keys, Matrix, Vector, Word
from bandit_envs.checks import MAX_STATE_CELLS, whole
from bandit_envs.elementary import (
    as_float,
    log,
    log_ratio,
    log_series,
    log_sum,
    multiply_add,
    polynomial,
)
from bandit_envs.kernels import Kernel, guarded, inline, kernel
from bandit_envs.streams import begin_draws, bits, fill_uniform_rows, finish_draw

NORMAL_LIMIT = 6.77
"""No Gaussian draw is larger: its radius has 32 bits. The tails so cut have mass 1.3e-11."""

# Taylor coefficients in the squared angle, highest power first.
_SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(7, -1, -1))
_COSINE = tuple((-1) ** n / math.factorial(2 * n) for n in range(8, -1, -1))


@inline
def _on_circle(word: Word) -> tuple[float, float]:
    """A uniform point of the circle. 30 bits give an angle within a quadrant, and 2 pick one."""
    step = math.pi / 2**31
    angle = multiply_add(as_float(word & np.uint64(2**30 - 1)), step, step / 2 - math.pi / 4)
    cosine = polynomial(_COSINE, angle * angle)
    sine = angle * polynomial(_SINE, angle * angle)
    cosine = -cosine if word & np.uint64(2**30) else cosine
    swapped = word & np.uint64(2**31)
    return (sine if swapped else cosine), (cosine if swapped else sine)


@inline
def _tail(word: Word) -> float:
    """The chance of a greater radius, from a word's top 32 bits."""
    return multiply_add(as_float(word >> np.uint64(32)), 2.0**-32, 2.0**-33)


@inline
def normal_pair(key: Word, counter: int) -> tuple[float, float]:
    """Two independent standard Gaussians, by Box and Muller's method."""
    word = bits(key, counter)
    return _pair(word, log(_tail(word)))


@inline
def normal_pairs(keys: Keys, counter: int, first: Vector, second: Vector) -> None:
    """`normal_pair` for each run, in short loops, which the processor overlaps."""
    words, logs = second, first
    begin_draws(keys, counter, words)
    for run in range(len(first)):
        words[run] = np.uint64(finish_draw(words[run])).view(np.float64)
    for run in range(len(first)):
        logs[run] = log_ratio(_tail(_word(words[run])))
    for run in range(len(first)):
        logs[run] = log_series(logs[run])
    for run in range(len(first)):
        logs[run] = log_sum(_tail(_word(words[run])), logs[run])
    for run in range(len(first)):
        first[run], second[run] = _pair(_word(words[run]), logs[run])


@inline
def _word(kept: float) -> Word:
    return np.float64(kept).view(np.uint64)


@inline
def _pair(word: Word, log_tail: float) -> tuple[float, float]:
    radius = math.sqrt(-2 * log_tail)
    first, second = _on_circle(word)
    return radius * first, radius * second


@inline
def _require_runs(keys: Keys, spare: Vector, runs: int) -> None:
    if len(keys) < runs or len(spare) < runs:
        raise IndexError("index out of bounds: keys and spare need a number for each run")


@guarded
def normals(keys: Keys, t: int, level: bool, z: Matrix, spare: Vector) -> None:
    """Draw Gaussian vector t into ``z[coordinate, run]``. If ``level``, within the plane sum 0."""
    dim, runs = z.shape
    _require_runs(keys, spare, runs)
    pairs = (dim + 1) // 2
    for pair in range(pairs):
        first = z[2 * pair]
        second = z[2 * pair + 1] if 2 * pair + 1 < dim else spare
        normal_pairs(keys, t * pairs + pair, first, second)
    if level:
        level_off(z, spare)


@inline
def level_off(z: Matrix, spare: Vector) -> None:
    """Take each column's mean from it."""
    dim, runs = z.shape
    for run in range(runs):
        spare[run] = 0.0
    for i in range(dim):
        for run in range(runs):
            spare[run] += z[i, run]
    for i in range(dim):
        for run in range(runs):
            z[i, run] -= spare[run] * (1 / dim)


@inline
def squared_lengths(vectors: Matrix, lengths: Vector, origin: Vector | None = None) -> None:
    """Write each column's squared length, or its squared distance from ``origin``."""
    dim, runs = vectors.shape
    for run in range(runs):
        lengths[run] = _add_square(0.0, vectors, origin, 0, run) if dim % 2 else 0.0
    for i in range(dim % 2, dim, 2):  # Two rows to a pass, since a pass costs more than its sums.
        for run in range(runs):
            total = _add_square(lengths[run], vectors, origin, i, run)
            lengths[run] = _add_square(total, vectors, origin, i + 1, run)


@inline
def _add_square(total: float, vectors: Matrix, origin: Vector | None, i: int, run: int) -> float:
    x = vectors[i, run] if origin is None else vectors[i, run] - origin[i]
    return multiply_add(x, x, total)


@inline
def directions(keys: Keys, t: int, level: bool, u: Matrix, scales: Vector) -> None:
    """Draw what `sphere` does, but with each run's vector yet to be multiplied by its scale."""
    dim, runs = u.shape
    if dim == 2 and not level:
        for run in range(runs):
            u[0, run], u[1, run] = _on_circle(bits(keys[run], t))
            scales[run] = 1.0
        return
    normals(keys, t, level, u, scales)
    squared_lengths(u, scales)
    for run in range(runs):
        scales[run] = 1 / math.sqrt(scales[run])


@guarded
def sphere(keys: Keys, t: int, level: bool, u: Matrix, spare: Vector) -> None:
    """Draw uniform unit vector t into ``u[coordinate, run]``; ``level`` is as in `normals`."""
    dim, runs = u.shape
    _require_runs(keys, spare, runs)
    directions(keys, t, level, u, spare)
    for i in range(dim):
        for run in range(runs):
            u[i, run] *= spare[run]


sphere_kernel = kernel(sphere)


def unit_vectors(keys: Keys, t: int, dim: int, level: bool = False) -> Matrix:
    """Return unit vector t of each stream, as ``[coordinate, run]``."""
    u = np.empty((dim, len(keys)))
    sphere_kernel.run(keys, t, level, u, np.empty(len(keys)))
    return u


@kernel
def _fill_normal(keys: Keys, first: int, draws: Matrix) -> None:
    for i in range(len(draws)):
        for run in range(len(keys)):
            draws[i, run] = normal_pair(keys[run], first + i)[0]


class BatchGenerator:
    """Random numbers for a batch. Each row comes from its own run's stream.

    So a run draws the same numbers alone and in any batch, as long as it is asked for the same.
    """

    def __init__(self, keys: Keys) -> None:
        self.keys, self.drawn = keys, 0

    def random(self, *shape: int) -> Matrix:
        """Return ``[runs, *shape]``, uniform on [0, 1)."""
        return self._draw(fill_uniform_rows, shape)

    def normal(self, *shape: int) -> Matrix:
        """Return ``[runs, *shape]``, standard Gaussian."""
        return self._draw(_fill_normal, shape)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a batch's rng has no {name}, only random and normal. Make other distributions from "
            "those, as scipy.stats.beta.ppf(rng.random(k), a, b) does"
        )

    def _draw(self, fill: Kernel, shape: tuple[int, ...]) -> Matrix:
        most = MAX_STATE_CELLS // len(self.keys)
        sizes = [whole("the count of draws for each run", size, 0, most) for size in shape]
        draws = np.empty((math.prod(sizes), len(self.keys)))
        fill.run(self.keys, self.drawn, draws)
        self.drawn += len(draws)
        return draws.T.reshape(len(self.keys), *sizes)
