"""One-point descent for noisy costs, on each cost's difference from a running mean."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.convex.agent import ConvexAgent
from bandit_agents.convex.rule import Rule
from bandit_agents.convex.spherical import Tuning, fit_inside, step_against
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import one_of
from bandit_envs.convex.round import ConvexDescription
from bandit_envs.kernels import inline, kernel, zeros


@inline
def _surprise(
    low: float, high: float, baseline: Vector, has_baseline: Vector, t: int, loss: Vector, e: Vector
) -> None:
    """Take e before the baseline moves, or the estimate of the gradient would be rescaled."""
    rate = 1 / math.sqrt(t + 1)
    for run in range(len(loss)):
        before = baseline[run] if has_baseline[run] else (low + high) / 2
        has_baseline[run] = 1
        e[run] = loss[run] - before
        baseline[run] = min(max(before + rate * e[run], low), high)


@kernel
def normalized_step(
    step: float, low: float, high: float, baseline: Vector, has_baseline: Vector, squares: Vector,
    u: Matrix, t: int, loss: Vector, y: Matrix, spare: Vector,
) -> None:  # fmt: skip
    e = spare
    _surprise(low, high, baseline, has_baseline, t, loss, e)
    for run in range(len(loss)):
        squares[run] += e[run] * e[run]
        e[run] = e[run] / math.sqrt(squares[run]) if squares[run] > 0 else 0.0
    step_against(u, step, e, y)


@kernel
def shrinking_step(
    step: float, start: float, low: float, high: float, baseline: Vector, has_baseline: Vector,
    u: Matrix, t: int, loss: Vector, y: Matrix, spare: Vector,
) -> None:  # fmt: skip
    _surprise(low, high, baseline, has_baseline, t, loss, spare)
    step_against(u, step / (t + 1 + start), spare, y)


@dataclass(frozen=True)
class BaselineTuning(Tuning):
    """``start`` is the strong form's t0, and ``None`` in the Lipschitz form."""

    start: float | None
    form: str


@dataclass(eq=False)
class BaselineDescent(ConvexAgent):
    """One-point descent that is tuned for the noise, and steps on surprises.

    It plays ``y + delta u``, takes ``e = cost - b``, moves b by ``e / sqrt(t)`` within the costs'
    range, and moves y to the projection of ``y - step e u`` onto the domain shrunk by
    ``1 - delta / r``. Below, W is the width of that range, s = max(sigma, W / 10), and
    V = sigma^2 + W^2. The estimate of the gradient is that of Flaxman, Kalai and McMahan (2005),
    less a baseline. The tunings and bounds are this library's own.

    Args:
        form: ``"lipschitz"`` has ``step = eta / sqrt(sum of e^2)``, and expected regret at most
            4.5 R d sqrt(V T) / delta + (L + W / r) delta T. ``"strong"``, for strongly convex and
            smooth costs, has ``step = eta / (t + t0)`` with t0 = (2 d s / (mu delta R))^2, and at
            most (d^2 V ln(1 + T / t0) / (mu delta^2) + mu t0 R^2 + beta delta^2 T) / 2
            + W delta T / r. By default strong, if the cost states mu and beta.
        delta: By default T^(-1/4) sqrt(R d s / L), or sqrt(d s) / (mu beta T)^(1/4), and at most
            r / 2. A cost that states no L is tuned for L = W / r.
        eta: By default R / 2, or d / (mu delta).

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), BaselineDescent(), seed=0).regret)
        6
    """

    form: str | None = None
    delta: float | None = None
    eta: float | None = None

    def _validate(self) -> None:
        super()._validate()
        if self.form is not None:
            one_of("form", self.form, ["lipschitz", "strong"])

    def tuning(self, game: ConvexDescription) -> BaselineTuning:
        """Return the alpha, delta, eta and t0 that it plays ``game`` with."""
        low, high = game.cost_range
        domain = game.domain
        horizon = game.horizon
        width = high - low or 1.0  # A constant cost gives no scale.
        size = domain.free_dim * max(game.noise, width / 10)
        radius = domain.outer_radius
        form = self.form or ("strong" if game.convexity and game.smoothness else "lipschitz")
        if form == "lipschitz":
            lipschitz = game.lipschitz or width / domain.inner_radius
            alpha, delta = self._fitted(game, math.sqrt(radius * size / lipschitz) / horizon**0.25)
            return BaselineTuning(alpha, delta, self.eta or radius / 2, None, form)
        mu = self._stated(game, "convexity")
        beta = self._stated(game, "smoothness")
        alpha, delta = self._fitted(game, math.sqrt(size / math.sqrt(mu * beta * horizon)))
        start = (2 * size / (mu * delta * radius)) ** 2
        return BaselineTuning(alpha, delta, self.eta or domain.free_dim / (mu * delta), start, form)

    def _fitted(self, game: ConvexDescription, delta: float) -> tuple[float, float]:
        r = game.domain.inner_radius
        alpha = min(delta / r, 0.5)
        return fit_inside(type(self).__name__, game, (None, self.delta), (alpha, alpha * r))

    def rule(self, game: ConvexDescription) -> Rule:
        tuning = self.tuning(game)
        low, high = game.cost_range
        values: dict[str, Any] = {"low": low, "high": high, "recalled": ["u"]}
        values |= {"baseline": zeros(), "has_baseline": zeros()}
        if tuning.start is None:
            return tuning.rule(game, normalized_step, tuning.eta, squares=zeros(), **values)
        return tuning.rule(game, shrinking_step, tuning.eta, start=tuning.start, **values)
