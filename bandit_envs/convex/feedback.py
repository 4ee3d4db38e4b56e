"""The records from which convex agents learn."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.core.layers import State
from bandit_envs.core.round import Feedback


class SeenPoints(NamedTuple):
    """A record for each cost seen: with two-point feedback, two a run, the first points first.

    Attributes:
        point: The point as it was played, within the domain.
        gradient: A subgradient there, with gradient feedback.
    """

    run: Indices
    round: Indices
    point: Matrix
    loss: Vector
    gradient: Matrix | None = None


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

    def records(self, t: int) -> Iterable[SeenPoints]:
        round = self.round
        run = np.arange(round.values.size) % round.runs
        points = np.concatenate(round.points.transpose(0, 2, 1))
        gradient = round.gradient.T.copy() if len(round.gradient) else None
        return [SeenPoints(run, np.full(len(run), t), points, round.values.flatten(), gradient)]
