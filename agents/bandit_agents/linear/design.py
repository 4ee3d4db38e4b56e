"""Designs: distributions over a set of vectors that explore every direction of their span."""

import weakref
from typing import NamedTuple

import numpy as np
import scipy.linalg

from bandit_envs.arrays import Grid, Matrix, Vector
from bandit_envs.tables import Table
from bandit_envs.threads import thread_limit

DESIGNS = ("optimal", "uniform")
_EXCESS = 1e-3
"""The optimal design's g passes d, which no design's is below, by at most this share."""
_ROUNDING = 1e-12
_WELL_CONDITIONED = 1e4


class Design(NamedTuple):
    """A distribution over vectors that span d dimensions.

    Attributes:
        vectors: The vectors, in d coordinates of their span in which V can be inverted.
        g: The greatest ``a' V^-1 a`` of a vector, where ``V = sum of weights(a) a a'``.
        spans_constant: Whether some linear function is 1 at every vector.
    """

    weights: Vector
    vectors: Matrix
    g: float
    spans_constant: bool


_found: "weakref.WeakKeyDictionary[Table, dict[str, Design]]" = weakref.WeakKeyDictionary()


def design_of(table: Table, kind: str) -> Design:
    """Return one of `DESIGNS` for the rows of a table. It is found once."""
    designs = _found.setdefault(table, {})
    if kind not in designs:
        designs[kind] = _find(table.values, kind)
    return designs[kind]


@thread_limit(1)
def _find(vectors: Grid, kind: str) -> Design:
    """The optimal design multiplies each weight by ``a' V^-1 a / d`` until g is near d.

    Kiefer and Wolfowitz (1960) showed that the best design has g = d.
    """
    sizes = abs(vectors).max(axis=0)
    scaled = vectors[:, sizes > 0] / sizes[sizes > 0]  # Small units must not pass for rounding.
    orthonormal, triangle, order = scipy.linalg.qr(scaled, mode="economic", pivoting=True)
    dim = np.count_nonzero(abs(triangle.diagonal()) > _ROUNDING * abs(triangle[0, 0]))
    basis = np.ascontiguousarray(orthonormal[:, :dim])
    weights = np.full(len(basis), 1 / len(basis))
    while True:
        factor = np.linalg.cholesky((basis.T * weights) @ basis)
        whitened = basis @ np.linalg.inv(factor).T
        leverages = np.einsum("ij,ij->i", whitened, whitened)
        if kind == "uniform" or leverages.max() <= dim * (1 + _EXCESS):
            break
        weights *= leverages / dim
        weights[weights < 1e-100] = 0  # They would go on to be slow subnormals.
        weights /= weights.sum()
    spans_constant = abs(basis @ basis.sum(axis=0) - 1).max() < 1e-9
    # The vectors' own coordinates keep the zeros of sets and paths, which spare most of the work.
    own = np.ascontiguousarray(scaled[:, order[:dim]])
    is_sound = np.linalg.cond((own.T * weights) @ own) <= _WELL_CONDITIONED
    return Design(
        weights, own if is_sound else whitened, float(leverages.max()), bool(spans_constant)
    )
