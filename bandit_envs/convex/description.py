"""What an agent may know of a convex game."""

import functools
import reprlib
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import MAX_LOSS, numeric
from bandit_envs.convex.domains.base import Domain
from bandit_envs.convex.features import ConvexHistory
from bandit_envs.convex.round import ConvexRound
from bandit_envs.core.game import Description


@dataclass(frozen=True, kw_only=True)
class ConvexDescription(Description):
    """The constants hold for every round's noiseless cost, over the domain.

    Attributes:
        domain: The set that points are played in, with its centre and its radii r and R.
        cost_range: Bounds on the noiseless cost. ``loss_range`` allows for the noise too.
        lipschitz: L, or ``None`` if the cost states none.
        convexity: The cost is this strongly convex; 0 if it is not.
        smoothness: The gradient's Lipschitz constant: 0 for linear costs, ``None`` if unknown.
        noise: The standard deviation of the Gaussian noise on each observation.

    Example:
        >>> describe(gym.make("BanditConvex-v0", cost=Linear([3, 4]))).lipschitz
        5.0
    """

    family, played, policy_is_centre = "convex", "point", True

    domain: Domain
    cost_range: tuple[float, float]
    lipschitz: float | None = None
    convexity: float = 0.0
    smoothness: float | None = None
    noise: float = 0.0

    @property
    def dim(self) -> int:
        """The number of coordinates of a point."""
        return self.domain.dim

    @property
    def bound(self) -> float:
        """M, a bound on the size of the noiseless cost."""
        return max(map(abs, self.cost_range))

    @property
    def queries(self) -> int:
        """The number of points in an action."""
        return 2 if self.feedback == "two-point" else 1

    @property
    def width(self) -> int:
        return self.dim

    @property
    def takes_declared(self) -> bool:
        return self.reads_policy

    @property
    def unit_range(self) -> tuple[float, float]:
        return self.cost_range

    @property
    def bounding_box(self) -> tuple[Vector, Vector]:
        return self.domain.bounds

    @functools.cached_property
    def action_box(self) -> tuple[Vector, Vector]:
        """[-1, 1]^d if the domain fits there, else its bounding box, rounded out to float32."""
        low, high = self.domain.bounds
        if max(-low.min(), high.max()) <= 1 + 1e-12:
            low, high = -np.ones_like(low), np.ones_like(high)
        near_low, near_high = low.astype(np.float32), high.astype(np.float32)
        return (
            np.where(near_low > low, np.nextafter(near_low, -np.inf), near_low).astype(np.float64),
            np.where(near_high < high, np.nextafter(near_high, np.inf), near_high).astype(
                np.float64
            ),
        )

    def action_space(self) -> gym.Space[Any]:
        low, high = (end.astype(np.float32) for end in self.action_box)
        if self.feedback == "two-point":
            low, high = np.stack([low, low]), np.stack([high, high])
        return gym.spaces.Box(low, high, dtype=np.float32)

    def new_round(self, seeds: Keys) -> ConvexRound:
        return ConvexRound(self, seeds)

    def new_history(self, runs: int, discount: float) -> ConvexHistory:
        return ConvexHistory(self, runs, discount)

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        given = numeric("the declared centre", policies)
        shape = (self.dim,) if runs is None else (runs, self.dim)
        if given.shape != shape:
            raise ValueError(f"the declared centre must have shape {shape}, got {given.shape}")
        if not abs(given).max() <= MAX_LOSS:
            raise ValueError(f"the declared centre must be finite, got {reprlib.repr(policies)}")
        return given.reshape(-1, self.dim).T.copy()
