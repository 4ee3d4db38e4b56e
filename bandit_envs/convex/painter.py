"""Draws a convex episode: the path in the domain, the latest cost, and the regret so far."""

import math
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.costs.base import CostSequence
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.feedback import PlayedPoints
from bandit_envs.core.ledger import CURVE_POINTS
from bandit_envs.core.rendering import Painter, Runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_COORDINATES = 10
_BAR = 21
_SPOKES = 90
_RINGS = 14


class Plane:
    """A domain of two free dimensions, as it is drawn.

    Attributes:
        axes: Orthonormal columns. A point x is drawn at ``x @ axes``.
        outline: Points round the domain.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.axes = domain.basis()
        angles = np.linspace(0, 2 * np.pi, _SPOKES + 1) + 1e-3
        slopes = self.axes @ np.array([np.cos(angles), np.sin(angles)])
        self.outline = domain.lowest_columns(slopes).T

    def mesh(self) -> Matrix:
        """Return points that fill the domain."""
        corners = self.outline[np.r_[True, np.diff(self.outline, axis=0).any(axis=1)]]
        shares = np.linspace(0, 1, 2 + _SPOKES // len(corners))[:-1, None, None]
        rim = (corners[:-1] + shares * np.diff(corners, axis=0)).reshape(-1, self.domain.dim)
        rings = np.linspace(0, 1, _RINGS + 1)[1:, None, None] * (rim - self.domain.centre)
        return self.domain.centre + np.vstack([0 * rim[:1], *rings])

    def draw(self, axes: "Axes", mesh: Matrix | None = None, costs: Vector | None = None) -> None:
        """Draw the domain, with the contours of ``costs`` over ``mesh`` if they are given."""
        if mesh is not None and costs is not None and np.ptp(costs) > 0:
            across, up = (mesh @ self.axes).T
            axes.tricontourf(across, up, costs, levels=14, cmap="Blues", alpha=0.55)
        axes.plot(*(self.outline @ self.axes).T, color="0.3", linewidth=1)
        axes.use_sticky_edges = False
        axes.set_aspect("equal", adjustable="datalim")
        if self.domain.level and self.domain.dim == 3:
            axes.set_axis_off()
            for i, (across, up) in enumerate(1.14 * self.axes):
                axes.text(across, up, f"x[{i}] = 1", ha="center", va="center")
            axes.margins(0.12)
        else:
            axes.set(xlabel="x[0]", ylabel="x[1]")


class ConvexRuns(Runs, Protocol):
    """What the painter reads of a convex batch."""

    terms: Matrix

    @property
    def round(self) -> PlayedPoints: ...


class ConvexPainter(Painter):
    batch: ConvexRuns

    def __init__(
        self, batch: ConvexRuns, run: int, horizon: int, sequence: CostSequence, curve_points: int
    ) -> None:
        super().__init__(batch, run, horizon)
        self._sequence = sequence
        self._domain = sequence.domain
        self._plane: Plane | None = None
        # Where hindsight takes a solve, the curve has only its checkpoints and the frames.
        self._every = 1 if curve_points >= CURVE_POINTS else math.ceil(horizon / curve_points)
        self._regrets: dict[int, float] = {}

    def snapshot(self) -> Vector:
        regret = self.batch.regrets()[self.run] if self._every == 1 else np.nan
        return np.append(regret, self.batch.round.points[:, :, self.run].mean(axis=0))

    def record(self) -> None:
        super().record()
        if self._every > 1 and self.batch.t % self._every == 0:
            self._regrets[self.batch.t] = self.batch.regrets()[self.run]

    def text(self) -> str:
        batch, run = self.batch, self.run
        point = batch.round.points[:, :, run].mean(axis=0)
        best = batch.scores()["best_action"][run]
        lines = [f"{'i':>5}  {'played x':>10}  {'best *':>10}"]
        ranges = np.column_stack(self._domain.bounds)[:_SHOWN_COORDINATES]
        for i, (low, high) in enumerate(ranges):
            bar = ["-"] * _BAR
            for mark, x in ("*", best[i]), ("x", point[i]):
                if np.isfinite(x):
                    bar[round((x - low) / (high - low) * (_BAR - 1))] = mark
            lines.append(f"{i:>5}  {point[i]:>10.4g}  {best[i]:>10.4g}  {''.join(bar)}")
        if len(point) > _SHOWN_COORDINATES:
            lines.append(f"  and {len(point) - _SHOWN_COORDINATES} more coordinates")
        return "\n".join(lines)

    def draw(self, figure: "Figure", rounds: Vector, history: Matrix) -> None:
        batch, run = self.batch, self.run
        regret = history[:, 0]
        path = history[:, 1:]
        scores = batch.scores()
        best = scores["best_action"][run]
        horizon = self.horizon
        top, bottom = figure.subplots(2, height_ratios=[3, 1])
        figure.subplots_adjust(left=0.11, right=0.82, top=0.92, bottom=0.08, hspace=0.27)
        if self._domain.free_dim == 2:
            self._draw_path(top, path, best)
        else:
            self._draw_coordinates(top, rounds, path, best)
        top.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        curve = dict(zip(rounds, regret, strict=True)) if self._every == 1 else self._regrets
        curve = {0: 0.0} | curve | {batch.t: scores["regret"][run]}
        bottom.plot(list(curve), list(curve.values()), color="black")
        bottom.set(ylabel="regret", xlabel="round", xlim=(0, horizon))

    def _draw_path(self, axes: "Axes", path: Matrix, best: Vector) -> None:
        batch, run = self.batch, self.run
        plane = self._plane = self._plane or Plane(self._domain)
        mesh = plane.mesh()
        plane.draw(axes, mesh, self._sequence.at(batch.t - 1, batch.terms[:, run], mesh))
        latest = batch.round.points[:, :, run] @ plane.axes
        axes.plot(*(path @ plane.axes).T, ".", color="darkorange", ms=3, alpha=0.5, label="played")
        axes.plot(*latest.T, "o", color="black", label="latest")
        axes.plot(*best @ plane.axes, "*", color="crimson", ms=13, label="best so far")

    def _draw_coordinates(self, axes: "Axes", rounds: Vector, path: Matrix, best: Vector) -> None:
        """Draw over time the coordinates in which the best point is farthest from the centre."""
        apart = abs(best - self._domain.centre)
        for i in np.sort(np.argsort(-apart, kind="stable")[: _SHOWN_COORDINATES // 2]):
            (dots,) = axes.plot(rounds, path[:, i], ".", ms=3, alpha=0.6, label=f"x[{i}]")
            axes.axhline(best[i], color=dots.get_color(), linestyle="--", linewidth=1.2)
        axes.plot([], [], "--", color="0.3", label="best so far")
        axes.set(ylabel="coordinate played", xlim=(0, self.horizon))
