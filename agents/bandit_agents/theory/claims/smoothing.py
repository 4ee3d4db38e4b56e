"""The geometry that bandit gradient descent rests on."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, cast

import gymnasium as gym
import numpy as np
from scipy.special import betainc

from bandit_agents.comparison.statistics.estimates import Numbers
from bandit_agents.convex.bgd import BGD
from bandit_agents.theory.claims.drawing import BLUE, GREY, RED, panels, series, shares_of_bounds
from bandit_agents.theory.claims.experiments import started
from bandit_agents.theory.claims.findings import Check, Estimate, Finding, at_most, equals, mean
from bandit_envs import describe, score
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex import Ball, Domain, latest_cost, one_point_gradient
from bandit_envs.convex.names import DOMAINS
from bandit_envs.convex.round import ConvexDescription

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DELTA = 0.5
_ALPHA = 0.2
_ROUNDING = 1e-9
_DIM = 3
_POINTS = 2000


def _smoothed_slope(y: Numbers, dim: int) -> Numbers:
    """The mean slope of ``|x[0]|`` over a ball: its share that is right of 0, less the rest."""
    return np.sign(y) * betainc(0.5, (dim + 1) / 2, np.minimum((y / _DELTA) ** 2, 1))


def _estimates(y: float, dim: int, samples: int, seed: int) -> Matrix:
    return one_point_gradient(lambda x: abs(x[0]), y * np.eye(dim)[0], _DELTA, samples, seed)


def one_point(seed: int) -> Finding:
    """The one-point estimator's mean is the smoothed cost's gradient."""
    # Near the kink, the smoothed cost's slope is far from the cost's own, which is 1.
    checks = []
    y = 0.1
    for dim in 3, 1, 10:
        estimates = _estimates(y, dim, 100_000, seed)
        slope = _smoothed_slope(y, dim)
        what = f"cost |x[0]|, d = {dim}: mean estimate along x[0], where the slope is {slope:.3f}"
        checks.append(equals(what, mean(estimates[:, 0]), slope))
        if dim > 1:
            checks.append(equals("the same across x[0], where it is 0", mean(estimates[:, 1]), 0))

    def draw(figure: "Figure") -> None:
        (axes,) = panels(figure)
        ys = np.linspace(-0.8, 0.8, 400)
        places = np.linspace(-0.7, 0.7, 15)
        axes.plot(ys, np.sign(ys), ":", color=GREY, label="slope of the cost $|x_0|$")
        axes.plot(ys, _smoothed_slope(ys, _DIM), color=BLUE, label="slope of the smoothed cost")
        means = [mean(_estimates(x, _DIM, 10_000, seed)[:, 0]) for x in places]
        series(axes, places, means, color=RED, linestyle="none", label="mean one-point estimate")
        axes.set(xlabel=f"$y_0$, with d = {_DIM} and δ = {_DELTA}")
        axes.legend(frameon=False)

    return Finding(checks, draw)


def shrinking_cost(alpha: float, bound: float, horizon: int) -> float:
    """What the best point's total can lose when the domain shrinks by ``1 - alpha``."""
    return 2 * alpha * bound * horizon


def inner_lipschitz(alpha: float, bound: float, radius: float) -> float:
    """The greatest slope from a point of the shrunk domain to any point of the domain."""
    return 2 * bound / (alpha * radius)


def _shrunk(domain: Domain, points: np.ndarray) -> np.ndarray:
    return domain.centre + (1 - _ALPHA) * (points - domain.centre)


def _directions(domain: Domain, rng: np.random.Generator) -> Matrix:
    normals = rng.normal(size=(_POINTS, domain.free_dim)) @ domain.basis().T
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def _on_boundary(domain: Domain, rng: np.random.Generator) -> Matrix:
    return domain.project(domain.centre + 1.01 * domain.outer_radius * _directions(domain, rng))


def _outside(domain: Domain, points: Matrix) -> float:
    return np.linalg.norm(domain.project(points) - points, axis=1).max()


def _steepest(
    cost: Callable[[Matrix], Vector], bound: float, domain: Domain, rng: np.random.Generator
) -> float:
    """Return the greatest slope found, as a share of `inner_lipschitz`."""
    outer = _on_boundary(domain, rng)
    inner = np.tile(_shrunk(domain, outer), (2, 1))
    ends = np.vstack([outer, outer[::-1]])
    slopes = abs(cost(inner) - cost(ends)) / np.linalg.norm(inner - ends, axis=1)
    return slopes.max() / inner_lipschitz(_ALPHA, bound, domain.inner_radius)


def _cliff(points: Matrix) -> Vector:
    """-1 on the shrunk unit ball, rising to 1 on the sphere: no convex cost is steeper."""
    return np.maximum(-1, 1 - 2 * (1 - np.linalg.norm(points, axis=1)) / _ALPHA)


def _shares(domain_name: str, seed: int, rng: np.random.Generator) -> Iterator[tuple[float, float]]:
    """Yield the shares of their bounds that the shrinking cost and the steepest slope reach."""
    for cost in "linear", "quadratic", "norm":
        env = gym.make(
            "BanditConvex-v0", domain=domain_name, dim=_DIM, cost=cost, switches=1, horizon=10
        )
        game = cast(ConvexDescription, describe(env))
        env.reset(seed=seed)
        costs = []
        for _ in range(game.horizon):
            env.step(game.domain.centre)
            costs.append(latest_cost(env))
        best = score(env)
        # The best point of the shrunk domain is at least as good as the best point, shrunk.
        lost = sum(c(_shrunk(game.domain, best.best_action)) for c in costs) - best.best_loss
        allowed = shrinking_cost(_ALPHA, game.bound, game.horizon)
        yield lost / allowed, _steepest(costs[0], game.bound, game.domain, rng)


def _distances_outside(
    domain_name: str, seed: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return how far outside the domain exploration can reach, and how far BGD does."""
    env = gym.make("BanditConvex-v0", domain=domain_name, dim=_DIM, cost="linear", horizon=300)
    game = cast(ConvexDescription, describe(env))
    domain = game.domain
    reach = _ALPHA * game.domain.inner_radius
    explored = _shrunk(domain, _on_boundary(domain, rng)) + reach * _directions(domain, rng)
    # The widest exploration allowed, and long steps, keep BGD against the boundary.
    player, batch = started(env, BGD(_ALPHA, reach, 0.3), 16, seed)
    asked = []
    for t in range(game.horizon):
        asked.append(player.actions())  # As they are before the environment would project them.
        player.play(batch, t + 1)
    return _outside(domain, explored), _outside(domain, np.vstack(asked))


def lemmas(seed: int) -> Finding:
    """Shrinking the domain costs little, leaves room to explore, and makes bounded costs Lipschitz;
    so BGD stays feasible.
    """
    rng = np.random.default_rng(seed)
    lost, steepest = np.max([x for name in DOMAINS for x in _shares(name, seed, rng)], axis=0)
    cliff = _steepest(_cliff, 1, Ball(_DIM), rng)
    explored, played = np.max([_distances_outside(name, seed, rng) for name in DOMAINS], axis=0)
    where = f"worst of {len(DOMAINS)} domains"
    shares = [
        at_most(f"Lemma 6.3.1: cost of shrinking over 2 alpha M T, {where}", Estimate(lost), 1),
        at_most(f"Lemma 6.3.3: slope over 2 M / (alpha r), {where}", Estimate(steepest), 1),
        at_most("Lemma 6.3.3: the same on the steepest cost", Estimate(cliff), 1 + _ROUNDING),
    ]
    reach = f"Lemma 6.3.2: reach of (1 - alpha) S + alpha r B past S, {where}"
    distances = [
        Check(reach, Estimate(explored), high=_ROUNDING),
        Check(f"distance of BGD's points from S, {where}", Estimate(played), high=_ROUNDING),
    ]
    return Finding(shares + distances, lambda figure: shares_of_bounds(panels(figure)[0], shares))
