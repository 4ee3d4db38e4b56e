"""The records from which convex agents learn."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.core.layers import State
from bandit_envs.core.round import Feedback
from bandit_envs.kernels import Steps


class SeenPoints(NamedTuple):
    """A record for each run. With two-point feedback, ``learn`` is called once for each point.

    Under delays there is a record for each run in which a loss has arrived, of that loss's round.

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
    arrived: State

    def arrived_feedback(self) -> dict[str, np.ndarray]: ...

    def checking_arrivals(self) -> Steps: ...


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


class LatePoints(Feedback):
    """Turn k has each run's k-th arrival, so that no run is in a call twice."""

    def __init__(self, round: PlayedPoints) -> None:
        self.round = round

    def steps(self) -> Steps:
        return self.round.checking_arrivals()

    def records(self, t: int) -> Iterator[SeenPoints]:
        arrived = self.round.arrived
        feedback = self.round.arrived_feedback()
        for turn in range(arrived["arrivals"].max()):
            points = arrived["arrived_points"][turn].reshape(self.round.points.shape)
            gradients = feedback["gradient"][turn]
            for query, values in enumerate(feedback["values"][turn]):
                run = np.flatnonzero(arrived["arrivals"] > turn)
                rounds = arrived["arrived_rounds"][turn, run]
                gradient = gradients.T[run] if len(gradients) else None
                yield SeenPoints(run, rounds, points[query].T[run], values[run], gradient, query)
