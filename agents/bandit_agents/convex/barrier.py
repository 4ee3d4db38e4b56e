"""Agents that explore in the ellipsoid of a self-concordant barrier, and so need no projection.

Following the leader under a log barrier, in the coordinates of the domain's affine hull.

The objective is ``linear @ z + stiffness |z|^2 / 2 + barrier(z)``, where the barrier keeps
``walls @ z < 1`` and ``z @ gram @ z < 1``. Each run takes its own number of Newton steps, so runs
are solved one by one, in vectors that they share.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.checks import positive
from bandit_envs.convex.domains.polytope import dot
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.draws import sphere
from bandit_envs.kernels import inline, kernel, zeros

_CONVERGED = 1e-7
_FULL_STEP = 0.25
_NEAR = 1e-4
_NEAREST = 1e-7


@inline
def _derivatives(
    gram: Matrix, walls: Matrix, stiffness: float, pull: Vector, z: Vector, image: Vector,
    gradient: Vector, hessian: Matrix,
) -> float:  # fmt: skip
    """Write the objective's gradient and Hessian at z. Return the least slack."""
    dim = len(z)
    room = 1.0
    for i in range(dim):
        total = 0.0
        for j in range(len(gram)):
            total += gram[i, j] * z[j]
        image[i] = total
        room -= total * z[i]
    push = 2 / room
    for i in range(dim):
        gradient[i] = pull[i] + stiffness * z[i] + push * image[i]
        for j in range(i + 1):
            hessian[i, j] = push * (gram[i, j] + push * image[i] * image[j]) if len(gram) else 0.0
        hessian[i, i] += stiffness
    for wall in walls:
        slack = 1.0
        for i in range(dim):
            slack -= wall[i] * z[i]
        room = min(room, slack)
        for i in range(dim):
            if wall[i]:
                share = wall[i] / slack
                gradient[i] += share
                share /= slack
                for j in range(i + 1):
                    hessian[i, j] += share * wall[j]
    return room


@inline
def _share_inside(
    gram: Matrix, walls: Matrix, z: Vector, step: Vector, x: Vector, share: float, least: float
) -> float:
    """Halve ``share`` until the leader plus that share of the step keeps the ``least`` slack.

    Theory keeps it inside. But a step size beyond the theory's presses the leader so close to
    the boundary that the Hessian's factor is lost to rounding.
    """
    for _ in range(30):
        for i in range(len(z)):
            x[i] = z[i] + share * step[i]
        slack = 1.0
        for i in range(len(gram)):
            slack -= x[i] * dot(gram[i], x, len(x))
        for wall in walls:
            slack = min(slack, 1 - dot(wall, x, len(x)))
        if slack >= least:
            return share
        share /= 2
    return 0.0


@inline
def _cholesky(factor: Matrix, dim: int) -> None:
    """Factor in place. The diagonal holds reciprocals."""
    for i in range(dim):
        for j in range(i + 1):
            total = factor[i, j]
            for k in range(j):
                total -= factor[i, k] * factor[j, k]
            if i == j:
                factor[i, i] = 1 / math.sqrt(max(total, 1e-15 * factor[i, i]))
            else:
                factor[i, j] = total * factor[j, j]


@inline
def _solve_transposed(factor: Matrix, vector: Vector) -> None:
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]


@inline
def _follow_leader(
    gram: Matrix, walls: Matrix, stiffness: float, pull: Vector, z: Vector, image: Vector,
    step: Vector, factor: Matrix,
) -> float:  # fmt: skip
    """Minimize by damped Newton steps, and factor the Hessian there. Return the least slack."""
    dim = len(z)
    last = np.inf
    slack = 1.0
    for remaining in range(100, -1, -1):
        slack = _derivatives(gram, walls, stiffness, pull, z, image, step, factor)
        _cholesky(factor, dim)
        decrement = 0.0
        for i in range(dim):
            total = step[i]
            for j in range(i):
                total -= factor[i, j] * step[j]
            step[i] = total * factor[i, i]
            decrement += step[i] * step[i]
        decrement = math.sqrt(decrement)
        # Full steps shrink the decrement until only rounding is left.
        if decrement < _CONVERGED or last <= decrement < _FULL_STEP or not remaining:
            break
        _solve_transposed(factor, step)
        last = decrement
        share = 1.0 if decrement < _FULL_STEP else 1 / (1 + decrement)
        if slack < _NEAR:
            share = -_share_inside(gram, walls, z, step, image, -share, _NEAREST)
        for i in range(dim):
            z[i] -= share * step[i]
    return slack


@kernel
def propose_in_dikin_ellipsoid(
    eta: float, delta: float, convexity: float, centre: Vector, gram: Matrix, walls: Matrix,
    basis: Matrix, leader: Matrix, linear: Matrix, u: Matrix, z: Vector, pull: Vector,
    step: Vector, image: Vector, factor: Matrix, keys: Keys, t: int, y: Matrix, points: Stack,
    spare: Vector,
) -> None:  # fmt: skip
    """Move y to the leader, and play ``y + delta H^(-1/2) u``. It leaves ``H^(1/2) u`` in u."""
    dim = len(z)
    sphere(keys, t, False, u, spare)
    for run in range(len(keys)):
        for i in range(dim):
            z[i], pull[i] = leader[i, run], linear[i, run]
        slack = _follow_leader(gram, walls, eta * convexity * t, pull, z, image, step, factor)
        for i in range(dim):
            leader[i, run], step[i] = z[i], u[i, run]
        for i in range(dim):
            total = step[i] / factor[i, i]
            for j in range(i):
                total += factor[i, j] * step[j]
            u[i, run] = total
        _solve_transposed(factor, step)
        reach = (
            _share_inside(gram, walls, z, step, image, delta, -1e-13) if slack < _NEAR else delta
        )
        for i in range(len(y)):
            if len(basis):
                along, offset = 0.0, 0.0
                for j in range(dim):
                    along += basis[i, j] * z[j]
                    offset += basis[i, j] * step[j]
            else:
                along, offset = z[i], step[i]
            y[i, run] = centre[i] + along
            points[0, i, run] = y[i, run] + reach * offset


@kernel
def add_estimate(
    eta: float, delta: float, convexity: float, leader: Matrix, linear: Matrix, u: Matrix,
    loss: Vector,
) -> None:  # fmt: skip
    dim, runs = u.shape
    for i in range(dim):
        for run in range(runs):
            estimate = dim / delta * loss[run] * u[i, run]
            linear[i, run] += eta * (estimate - convexity * leader[i, run])


@dataclass(frozen=True)
class BarrierTuning:
    """``nu`` is the barrier's parameter: the number of faces, or 1 for a ball or an ellipsoid."""

    delta: float
    eta: float
    nu: float
    convexity: float = 0.0


@dataclass(eq=False)
class _Barrier(ConvexAgent):
    eta: float | None = None

    def tuning(self, game: ConvexDescription) -> BarrierTuning:
        """Return the values that it plays ``game`` with."""
        raise NotImplementedError

    def _nu(self, game: ConvexDescription) -> int:
        limits = self._constraints(game)
        return len(limits.walls) + (1 if len(limits.quadric) else 0)

    def _rate(self, game: ConvexDescription, delta: float, nu: float) -> float:
        """The given eta; or the best for the bound, among those with ``eta d M / delta <= 1/4``."""
        share = math.sqrt(nu * math.log(max(game.horizon, 2)) / (2 * game.horizon))
        size = game.domain.free_dim * math.hypot(game.bound, game.noise)
        return self.eta or delta * min(share, 0.25) / size

    def rule(self, game: ConvexDescription) -> Rule:
        domain = game.domain
        tuning = self.tuning(game)
        limits = self._constraints(game)
        d = domain.free_dim
        basis = domain.basis()
        quadric = limits.quadric @ basis
        walls = limits.walls @ basis
        # A matrix with no rows tells the kernels that there is no quadric, or no change of basis.
        gram = quadric.T @ quadric if len(quadric) else np.empty((0, d))
        work: dict[str, Any] = {name: np.zeros(d) for name in ("z", "pull", "step", "image")}
        work |= dict.fromkeys(["leader", "linear", "u"], zeros(d))
        return Rule(
            propose_in_dikin_ellipsoid,
            add_estimate,
            scale=None,
            eta=tuning.eta,
            delta=tuning.delta,
            convexity=tuning.convexity,
            centre=domain.centre,
            gram=gram,
            walls=np.ascontiguousarray(walls),
            basis=basis if domain.level else np.empty((0, d)),
            factor=np.zeros((d, d)),
            **work,
        )


@dataclass(eq=False)
class SCRiBLe(_Barrier):
    """Follows the leader under a barrier, for linear costs.

    With H the barrier's Hessian at y, it plays ``y + H^(-1/2) u``, estimates
    ``g = d c(x) H^(1/2) u``, and moves y to the minimum of ``eta <sum of g, x> + barrier(x)``.
    Expected regret is at most 2 d M sqrt(2 nu T ln T) + 2 M. Abernethy, Hazan and Rakhlin (2008),
    "Competing in the dark: an efficient algorithm for bandit linear optimization".

    Args:
        eta: By default sqrt(nu ln T / (2 T)) / (d M), and at most 1 / (4 d M). With noise,
            M stands for sqrt(M^2 + sigma^2).

    Example:
        >>> round(play(gym.make("BanditConvex-v0", cost="linear"), SCRiBLe(), seed=0).regret)
        108
    """

    def tuning(self, game: ConvexDescription) -> BarrierTuning:
        if game.smoothness != 0:
            raise ValueError(
                f"{type(self).__name__} needs linear costs: try saha-tewari for smooth ones. "
                "If your own is linear, give Function(smoothness=0)"
            )
        nu = self._nu(game)
        return BarrierTuning(1.0, self._rate(game, 1.0, nu), nu)


@dataclass(eq=False)
class SahaTewari(_Barrier):
    """Follows the leader under a barrier, for smooth costs.

    It is `SCRiBLe` with the ellipsoid shrunk by delta, and the estimate divided by it. Expected
    regret is of order T^(2/3), up to logarithms. Saha and Tewari (2011), "Improved regret
    guarantees for online smooth convex optimization with bandit feedback".

    Args:
        eta: By default delta times SCRiBLe's.
        delta: By default (d M sqrt(2 nu ln T / T) / (beta R^2))^(1/3), and at most 1.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), SahaTewari(), seed=0).regret)
        72
    """

    delta: float | None = None

    def _validate(self) -> None:
        super()._validate()
        if self.delta is not None:
            positive("delta", self.delta, 1)

    def tuning(self, game: ConvexDescription) -> BarrierTuning:
        nu = self._nu(game)
        horizon = max(game.horizon, 2)
        bias = self._stated(game, "smoothness") * game.domain.outer_radius**2
        noise = game.domain.free_dim * game.bound * math.sqrt(2 * nu * math.log(horizon) / horizon)
        delta = self.delta or (noise / max(bias, noise)) ** (1 / 3)
        return BarrierTuning(delta, self._rate(game, delta, nu), nu)


@dataclass(eq=False)
class HazanLevy(_Barrier):
    """Follows the leader with shrinking exploration, for smooth and strongly convex costs.

    It is `SCRiBLe` with ``eta (mu / 2) |x - y_s|^2`` added to the objective for each past round,
    and so ``eta mu t I`` added to H. Expected regret is of order d sqrt(T ln T). Hazan and Levy
    (2014), "Bandit convex optimization: towards tight bounds".

    Args:
        eta: By default SCRiBLe's, with ``nu + 2 beta / mu`` for nu.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), HazanLevy(), seed=0).regret)
        35
    """

    def tuning(self, game: ConvexDescription) -> BarrierTuning:
        mu = self._stated(game, "convexity")
        beta = self._stated(game, "smoothness")
        nu = self._nu(game)
        return BarrierTuning(1.0, self._rate(game, 1.0, nu + 2 * beta / mu), nu, mu)
