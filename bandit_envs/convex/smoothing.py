"""The smoothed cost, and the estimate of its gradient from the cost at a single point."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import numeric, positive, whole
from bandit_envs.convex.domains.base import Domain, coordinates
from bandit_envs.convex.game import ConvexBatch
from bandit_envs.draws import unit_vectors
from bandit_envs.envs.interface import Env
from bandit_envs.streams import as_seeds, stream_keys, uniforms

MAX_SAMPLE_CELLS = 10**8


def one_point_gradient(
    cost: Callable[[Vector], float],
    y: ArrayLike,
    delta: float,
    samples: int | None = None,
    seed: int | None = None,
    domain: Domain | None = None,
) -> np.ndarray:
    """Return ``(d / delta) * cost(y + delta * u) * u``, for u uniform on the unit sphere.

    Its mean is the gradient of `smoothed_cost` at y. Flaxman, Kalai and McMahan (2005), "Online
    convex optimization in the bandit setting: gradient descent without a gradient".

    Args:
        cost: A function of one point.
        samples: Return this many independent estimates, as rows. By default one, as a vector.
        domain: If given, u is drawn in its affine hull, as the simplex needs.

    Example:
        >>> estimates = one_point_gradient(lambda x: x @ [1, 2], [0, 0], 0.1, samples=1000, seed=0)
        >>> estimates.mean(axis=0).round()
        array([1., 2.])
    """
    y, u, dim, _ = _draw(y, delta, 1 if samples is None else samples, seed, domain)
    estimates = dim / delta * _at(cost, y + delta * u)[:, None] * u
    return estimates[0] if samples is None else estimates


def smoothed_cost(
    cost: Callable[[Vector], float],
    y: ArrayLike,
    delta: float,
    samples: int = 10_000,
    seed: int | None = 0,
    domain: Domain | None = None,
) -> float:
    """Return the mean of ``cost(y + delta * v)``, for v uniform in the unit ball.

    It is a Monte Carlo mean over ``samples`` pairs v and -v. One seed gives the same v at every y,
    so that differences between points are accurate.

    Example:
        >>> round(smoothed_cost(lambda x: abs(x[0]), [0], delta=1), 1)
        0.5
    """
    y, u, dim, keys = _draw(y, delta, samples, seed, domain)
    v = delta * u * uniforms(stream_keys(keys, "radius"), 1).T ** (1 / dim)
    return float((_at(cost, y + v) + _at(cost, y - v)).mean() / 2)


def latest_cost(env: Env) -> Callable[[ArrayLike], np.ndarray]:
    """Return the noiseless cost of the round last played, as a function of a point or of rows.

    It is for plots and analysis: an agent that calls it is no longer playing a bandit game.

    Example:
        >>> env = gym.make("BanditConvex-v0", cost=Linear([1, 2]))
        >>> _ = env.reset(seed=0), env.step([0, 0])
        >>> float(latest_cost(env)(np.array([0.0, 1.0])))
        2.0
    """
    batch = getattr(env.unwrapped, "batch", None)
    if not isinstance(batch, ConvexBatch):
        raise TypeError(f"expected a convex environment, got {env}")
    if batch.t == 0 and batch.game.varies:
        raise ValueError("no round has been played, and this game's cost changes with the round")
    sequence = batch.sequence
    terms = batch.terms.copy()
    t = max(batch.t - 1, 0)

    def cost(x: ArrayLike) -> np.ndarray:
        points = numeric("x", x)
        if points.shape[-1:] != (sequence.domain.dim,):
            raise ValueError(f"a point has {sequence.domain.dim} coordinates, got {points.shape}")
        values = sequence.at(t, terms[:, 0], points.reshape(-1, points.shape[-1]))
        return values.reshape(points.shape[:-1])[()]

    return cost


def _draw(
    y: ArrayLike, delta: float, samples: int, seed: int | None, domain: Domain | None
) -> tuple[Vector, Matrix, int, Keys]:
    y = coordinates("y", y, domain.dim if domain else None)
    positive("delta", delta)
    count = whole("samples", samples, 1, MAX_SAMPLE_CELLS // len(y))
    first = stream_keys(as_seeds([seed]), "smoothing")
    keys = stream_keys(np.arange(count, dtype=np.uint64) + first[0], "sample")
    level = domain is not None and domain.level
    return y, unit_vectors(keys, 0, len(y), level).T, len(y) - 1 if level else len(y), keys


def _at(cost: Callable[[Vector], float], points: Matrix) -> Vector:
    values = numeric("the cost's values", [cost(point) for point in points])
    if values.shape != (len(points),) or not np.isfinite(values).all():
        raise ValueError("the cost must give one finite number at every point within delta of y")
    return values
