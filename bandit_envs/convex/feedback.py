"""The records from which convex agents learn."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.core.layers import State
from bandit_envs.core.round import Feedback


class SeenPoints(NamedTuple):
    """A record for each run. With two-point feedback, ``learn`` is called once for each point.

    Attributes:
        point: The point as it was played, within the domain.
        gradient: A subgradient there, with gradient feedback.
        query: Which of the round's points these are: 0, or 1 for the second of two.
    """

    run: Indices
    round: Indices
    point: Matrix
    loss: Vector
    gradient: Matrix | None
    query: int


class PlayedPoints(Protocol):
    """What feedback reads of a convex round."""

    runs: int
    policy: Matrix
    points: Stack
    values: Matrix
    gradient: Matrix
    loss: Vector
    spare: Vector


class PointFeedback(Feedback):
    def __init__(self, round: PlayedPoints) -> None:
        self.round = round

    def shown(self) -> State:
        return {
            "loss": self.round.loss,
            "values": self.round.values,
            "gradient": self.round.gradient,
            "y": self.round.policy,
            "spare": self.round.spare,
        }

    def records(self, t: int) -> Iterator[SeenPoints]:
        round = self.round
        for query, (points, values) in enumerate(zip(round.points, round.values, strict=True)):
            run = np.arange(round.runs)
            gradient = round.gradient.T.copy() if len(round.gradient) else None
            rounds = np.full(round.runs, t)
            yield SeenPoints(run, rounds, points.T.copy(), values.copy(), gradient, query)
