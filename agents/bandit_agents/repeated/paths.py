"""A seat's path through a run."""

from typing import NamedTuple

from bandit_envs.arrays import Indices, Matrix


class SeatPath(NamedTuple):
    """One seat through one run, at evenly spaced ``rounds``, counted from 1.

    Attributes:
        p: p_t, as ``[round, arm]``. NaN for an agent that does not give it.
        average: The share of the rounds so far in which it played each arm.
    """

    rounds: Indices
    p: Matrix
    average: Matrix
