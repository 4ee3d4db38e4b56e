"""The features of a convex run's past."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_envs.arrays import Grid, Indices, Matrix, Stack, Vector
from bandit_envs.core.features import HEADER, TINY, History, Scales, clipped, decayed, show_header
from bandit_envs.kernels import inline, kernel, zeros

# After the header come the recent and the least loss.
RECENT_LOSS, LEAST_LOSS, POINTS_HEADER = range(HEADER, HEADER + 3)
# Then each coordinate has these, with the bounding box scaled to [-1, 1].
LAST_POINT, RECENT_POINT, SPREAD, SLOPE, BEST_POINT, PER_COORDINATE = range(6)


@inline
def _count(
    run: int, scaled: float, point: Vector, is_first: bool, weight: Vector, mean: Vector,
    variance: Vector, least: Vector, coordinates: Stack,
) -> None:  # fmt: skip
    """Keeps discounted means, variances and covariances, by West's (1979) weighted updates."""
    is_best = is_first | (scaled < least[run])
    least[run] = scaled if is_best else least[run]
    weight[run] += 1
    share = 1 / weight[run]
    surprise = scaled - mean[run]
    mean[run] += share * surprise
    variance[run] = decayed(variance[run] + share * surprise**2, 1 - share)
    for i in range(len(coordinates)):
        own, x = coordinates[i, :, run], point[i]
        step = x - own[RECENT_POINT]
        own[RECENT_POINT] += share * step
        own[SPREAD] = decayed(own[SPREAD] + share * step**2, 1 - share)
        own[SLOPE] = decayed(own[SLOPE] + share * step * surprise, 1 - share)
        own[BEST_POINT] = x if is_best else own[BEST_POINT]


@inline
def _pass_round(
    discount: float, rounds: Vector, weight: Vector, coordinates: Stack, played: Matrix
) -> None:
    for run in range(len(rounds)):
        rounds[run] += 1
        weight[run] = decayed(weight[run], discount)
        for i in range(len(coordinates)):
            coordinates[i, LAST_POINT, run] = played[run, i]


@kernel
def _record(
    low: float, span: float, discount: float, rounds: Vector, weight: Vector, mean: Vector,
    variance: Vector, least: Vector, coordinates: Stack, played: Matrix, loss: Vector,
) -> None:  # fmt: skip
    _pass_round(discount, rounds, weight, coordinates, played)
    for run in range(len(loss)):
        scaled = (loss[run] - low) / span
        is_first = rounds[run] == 1
        _count(run, scaled, played[run], is_first, weight, mean, variance, least, coordinates)


@kernel
def _record_arrivals(
    low: float, span: float, discount: float, rounds: Vector, seen: Vector, weight: Vector,
    mean: Vector, variance: Vector, least: Vector, coordinates: Stack, played: Matrix,
    arrivals: Indices, arrived_points: Stack, arrived_losses: Grid,
) -> None:  # fmt: skip
    """The arrivals are as ``info`` has them, with runs first."""
    _pass_round(discount, rounds, weight, coordinates, played)
    for run in range(len(rounds)):
        for i in range(arrivals[run]):
            scaled = (arrived_losses[run, i] - low) / span
            point = arrived_points[run, i]
            _count(run, scaled, point, seen[run] == 0, weight, mean, variance, least, coordinates)
            seen[run] += 1


@kernel
def _show(
    low: float, span: float, horizon: float, rounds: Vector, mean: Vector, variance: Vector,
    least: Vector, coordinates: Stack, loss: Vector, shown: Matrix,
) -> None:  # fmt: skip
    for run in range(len(loss)):
        show_header(loss[run], (loss[run] - low) / span, rounds[run], horizon, shown[run])
        shown[run, RECENT_LOSS] = clipped(mean[run], 0.0)
        shown[run, LEAST_LOSS] = clipped(least[run], 0.0)
        for i in range(len(coordinates)):
            kept = coordinates[i, :, run]
            own = shown[run, POINTS_HEADER + i * PER_COORDINATE :]
            for feature in range(PER_COORDINATE):
                own[feature] = clipped(kept[feature], -1.0)
            own[SPREAD] = np.sqrt(own[SPREAD])
            own[SLOPE] = clipped(kept[SLOPE] / np.sqrt(kept[SPREAD] * variance[run] + TINY), -1.0)


class ConvexHistory(History):
    record_kernel = _record
    show_kernel = _show

    def __init__(
        self, scales: Scales, bounds: tuple[Vector, Vector], runs: int, discount: float
    ) -> None:
        """``bounds`` are each coordinate's least and greatest value."""
        state = dict.fromkeys(["seen", "weight", "mean", "variance"], zeros())
        floor = np.repeat([0.0, -1.0], [POINTS_HEADER, PER_COORDINATE * scales.width])
        state |= {"least": zeros(), "coordinates": zeros(scales.width, PER_COORDINATE)}
        super().__init__(scales, runs, discount, floor, **state)
        low, high = bounds
        self._middle = (low + high) / 2
        self._half = (high - low) / 2

    def played(self, info: Mapping[str, Any]) -> Matrix:
        return self._in_unit_box(info["point"], is_pair=info["point"].ndim == 3)

    def _in_unit_box(self, points: np.ndarray, is_pair: bool) -> np.ndarray:
        """A two-point round shows the mean of its losses, and counts as its midpoint."""
        points = points.mean(axis=-2) if is_pair else points
        return np.ascontiguousarray((points - self._middle) / self._half)


class LateHistory(ConvexHistory):
    """Each loss counts when it arrives, beside the point of its own round."""

    record_kernel = _record_arrivals
    entries = ("arrivals", "arrived_points", "arrived_losses")

    def record(self, info: Mapping[str, Any], losses: Vector) -> None:
        points = info["arrived_points"]
        self._values |= {
            "arrivals": np.ascontiguousarray(info["arrivals"]),
            "arrived_points": self._in_unit_box(points, is_pair=points.ndim == 4),
            "arrived_losses": info["arrived_losses"],
        }
        super().record(info, losses)
