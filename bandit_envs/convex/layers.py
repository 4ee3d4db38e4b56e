"""The layers of convex games, which are their compiled adversaries.

A layer steers a drawn cost by rewriting its *direction*: a vector in the unit ball that points
from the domain's centre towards low cost. The game shortens a longer one to length 1.
"""

import math

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.core.layers import BaseLayer
from bandit_envs.draws import squared_lengths
from bandit_envs.kernels import inline, kernel, zeros


class ConvexLayer(BaseLayer):
    """A compiled adversary: its kernels, and the values that they name.

    ``choose`` rewrites ``direction[coordinate, run]``, and may read the declared centre ``y``.
    ``observe`` is shown the point ``x`` (the first, of two) and the final ``direction``. Both may
    also name ``t``, the random stream's ``keys``, and ``spare``.

    Args:
        values: Constants, and state that is declared with `zeros`.

    Example:
        >>> from bandit_envs.arrays import Matrix
        >>> from bandit_envs.kernels import kernel
        >>> @kernel
        ... def eastwards(direction: Matrix) -> None:
        ...     for run in range(direction.shape[1]):
        ...         direction[0, run], direction[1, run] = 1, 0
        >>> env = AdaptiveConvexAdversary(gym.make("BanditConvex-v0"))
        >>> env.adopt(ConvexLayer(eastwards))
        >>> play(env, "centre").best_action
        array([0.5, 0. ])
    """

    policy_name = "y"


@kernel
def shorten(direction: Matrix, spare: Vector) -> int:
    """Scale back to length 1 each direction that is longer. Return a run at fault, or -1."""
    squared_lengths(direction, spare)
    faults = 0
    for run in range(len(spare)):
        faults += not spare[run] < math.inf
    if faults:
        for run in range(len(spare)):
            if not spare[run] < math.inf:
                return run
    for run in range(len(spare)):
        spare[run] = 1 / math.sqrt(spare[run]) if spare[run] > 1 else 1.0
    for i in range(len(direction)):
        for run in range(len(spare)):
            direction[i, run] *= spare[run]
    return -1


def explain_direction(run: int, t: int) -> str:
    return f"in round {t} the adversary chose a direction that is not finite"


@inline
def _flee(centre: Vector, point: Matrix, away: Matrix, lengths: Vector, direction: Matrix) -> None:
    dim, runs = direction.shape
    for i in range(dim):
        for run in range(runs):
            away[i, run] = centre[i] - point[i, run]
    squared_lengths(away, lengths)
    for run in range(runs):
        lengths[run] = 1 / math.sqrt(lengths[run]) if lengths[run] > 0 else 0.0
    for i in range(dim):
        for run in range(runs):
            fled = away[i, run] * lengths[run]
            direction[i, run] = fled if lengths[run] > 0 else direction[i, run]


@kernel
def flee_declared(
    centre: Vector, away: Matrix, y: Matrix, direction: Matrix, spare: Vector
) -> None:
    _flee(centre, y, away, spare, direction)


@kernel
def flee_last_point(
    centre: Vector, away: Matrix, last: Matrix, t: int, direction: Matrix, spare: Vector
) -> None:
    if t > 0:
        _flee(centre, last, away, spare, direction)


@kernel
def remember_point(last: Matrix, x: Matrix) -> None:
    dim, runs = x.shape
    for i in range(dim):
        for run in range(runs):
            last[i, run] = x[i, run]


class Fleeing(ConvexLayer):
    """Puts the low costs across the centre from the last point played, or from the declared y_t."""

    def __init__(self, centre: Vector, reads_policy: bool) -> None:
        kernels = (flee_declared, None) if reads_policy else (flee_last_point, remember_point)
        super().__init__(*kernels, centre=centre, away=zeros(len(centre)), last=zeros(len(centre)))
