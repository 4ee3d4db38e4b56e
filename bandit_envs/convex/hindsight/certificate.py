"""Bounds below and above the least total cost, which solvers narrow until it is a proof."""

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.domains.base import Domain, unit
from bandit_envs.convex.hindsight.totals import Asking, Tangent, Total
from bandit_envs.core.ledger import UnknownBestError

TOLERANCE = 1e-6
"""``best_loss`` exceeds the true minimum by at most this share of `Bracket.scale`."""

_ROUNDING = 8 * np.finfo(np.float64).eps
_ADVICE = ". Give the cost's gradient, or its exact least value in bound=(low, high)"


class CertificateError(RuntimeError):
    """The best point in hindsight could not be proved, or the cost contradicts the proof.

    Example:
        >>> wrong = Function(lambda t, x: x @ x, bound=1, gradient=lambda t, x: 1 - x)
        >>> try:
        ...     play(gym.make("BanditConvex-v0", cost=wrong, horizon=5), "centre")
        ... except CertificateError:
        ...     print("That is not the cost's gradient.")
        That is not the cost's gradient.
    """


class UnprovedError(CertificateError, UnknownBestError):
    """The solvers ran out of steps or of precision. Nothing shows that the cost is at fault."""


class Bracket:
    """``lower <= minimum <= upper``, and ``upper`` is the total at ``point``."""

    def __init__(self, total: Total, values: Vector) -> None:
        """``values`` are the totals at the domain's `first_points`."""
        self.total, self.domain = total, total.domain
        self.lower = total.floor
        self.point = self.domain.centre.copy()
        self.upper = self._central = float(values[0])
        self._rise = float(abs(values - values[0]).max())
        total.relative_size = abs(self.upper) / self.variation

    @property
    def variation(self) -> float:
        """How much the total is known to vary over the domain, or 1 if that is less."""
        return max(1.0, self._rise, self._central - self.upper)

    @property
    def scale(self) -> float:
        """The unit of the tolerance. A constant added to every cost cannot loosen it."""
        return min(self.variation, max(1.0, abs(self.upper)))

    @property
    def rounding(self) -> float:
        """What float64 cannot resolve in a total of this size."""
        return _ROUNDING * max(abs(self.upper), abs(self._central))

    @property
    def gap(self) -> float:
        """The bracket's width beyond rounding, relative to `scale`."""
        return (self.upper - self.lower - self.rounding) / self.scale

    @property
    def closed(self) -> bool:
        """Solvers aim ten times closer than is promised."""
        return self.gap <= TOLERANCE / 10

    def add_point(self, x: Vector, value: float) -> None:
        """Take note of the total at a feasible point."""
        if value < self.upper:
            self.point, self.upper = x, value
            self.total.relative_size = abs(value) / self.variation

    def try_point(self, x: Vector) -> Asking[None]:
        """Ask for the total at a feasible point, and take note of it."""
        self.add_point(x, (yield from self.total.ask_values(x[None])).item())

    def add_plane(self, x: Vector, value: float, slope: Vector) -> Vector:
        """Take note of a plane below the total. Return where it is least."""
        vertex = self.domain.lowest_columns(slope[:, None])[:, 0]
        self.lower = max(self.lower, value + float(slope @ (vertex - x)))
        return vertex

    def add_tangent(self, tangent: Tangent) -> Vector:
        """Take note of a tangent plane. Return where it is least."""
        self.add_point(tangent.point, tangent.value)
        slack = tangent.slope_error * float(np.linalg.norm(tangent.point - self.point))
        return self.add_plane(tangent.point, tangent.value - slack, tangent.slope)

    def proved(self) -> tuple[float, Vector]:
        """Return the least total and its point, or raise."""
        if self.lower - self.upper > TOLERANCE * self.variation + self.rounding:
            raise CertificateError(
                f"a tangent plane passes {self.lower - self.upper:.3g} above the total cost: the "
                "cost is not convex, its gradient is wrong, it differs from call to call, or "
                "it is batched and a row's answer depends on the other rows"
            )
        if not (self.gap <= TOLERANCE and np.isfinite(self.upper)):
            raise UnprovedError(
                f"the best point in hindsight could not be proved to {TOLERANCE:g}: its total "
                f"cost lies between {self.lower:.9g} and {self.upper:.9g}"
                + ("" if self.total.sequence.has_gradient else _ADVICE)
            )
        return self.upper, self.point


def first_points(domain: Domain) -> Matrix:
    """Return the centre and a point on each side, along no axis, to see how much a total varies."""
    direction = unit(domain.basis() @ np.cos(np.arange(1, domain.free_dim + 1)))
    return domain.centre + np.outer([0, 1, -1], 0.99 * domain.inner_radius * direction)
