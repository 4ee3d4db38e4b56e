"""Proved bounds on the expected regret of convex agents, against costs fixed in advance.

Each is stated for any valid tuning, so that it also covers short horizons and users' own settings.
Noise of variance sigma^2 enters only through the second moment of the gradient estimate.
"""

import math

from bandit_agents.convex.barrier import BarrierTuning, SahaTewari, SCRiBLe
from bandit_agents.convex.baseline import BaselineDescent, BaselineTuning
from bandit_agents.convex.bgd import BGD, BGDLipschitz, BGDStrong
from bandit_agents.convex.ogd import OGD
from bandit_agents.convex.residual import CALM, Residual
from bandit_agents.convex.spherical import Tuning
from bandit_agents.convex.two_point import TwoPoint
from bandit_agents.core.agent import is_exactly
from bandit_envs import Description
from bandit_envs.convex.round import ConvexDescription


def _descent(game: ConvexDescription, step: float, second_moment: float) -> float:
    """Projected descent from the centre with a constant step: R^2 / (2 step) + step T G^2 / 2."""
    return game.domain.outer_radius**2 / (2 * step) + step * game.horizon * second_moment / 2


def _one_point_moment(game: ConvexDescription, delta: float) -> float:
    return (game.domain.free_dim / delta) ** 2 * (game.bound**2 + game.noise**2)


def _bias(game: ConvexDescription, tuning: Tuning, lipschitz: float | None) -> float:
    """What exploring, smoothing and shrinking cost. With L and alpha = delta / r, G delta T."""
    if lipschitz is None:
        inner = 2 * game.bound / (tuning.alpha * game.domain.inner_radius)
        return (3 * inner * tuning.delta + 2 * tuning.alpha * game.bound) * game.horizon
    return 3 * (lipschitz * tuning.delta + tuning.alpha * game.bound) * game.horizon


def ogd_bound(game: ConvexDescription, eta: float, lipschitz: float) -> float:
    """R L sqrt(T) at the default eta. It holds in every run, against any adversary."""
    return _descent(game, eta, lipschitz**2)


def bgd_bound(game: ConvexDescription, tuning: Tuning, lipschitz: float | None = None) -> float:
    """At the defaults, 3 M T^(5/6) (12 d R / r)^(1/3); or, given L, 2 T^(3/4) sqrt(R d M G)."""
    step = tuning.eta * tuning.delta / game.domain.free_dim
    moment = _one_point_moment(game, tuning.delta)
    return _descent(game, step, moment) + _bias(game, tuning, lipschitz)


def bgd_strong_bound(game: ConvexDescription, tuning: Tuning, lipschitz: float) -> float | None:
    """1.5 G delta T at the defaults. ``None`` if the steps are shorter than 1 / (mu t)."""
    step = tuning.eta * tuning.delta / game.domain.free_dim
    if step * game.convexity < 1 - 1e-12:
        return None
    harmonic = 1 + math.log(game.horizon)
    moment = _one_point_moment(game, tuning.delta)
    return step * harmonic * moment / 2 + _bias(game, tuning, lipschitz)


def residual_bound(
    game: ConvexDescription, tuning: Tuning, lipschitz: float | None, adaptive: bool = False
) -> float:
    """6 R d M sqrt(T) / delta + G delta T at the defaults.

    An adaptive radius is never wider, so the bias stands. With S the sum of the squared changes D,
    narrowing adds at most ``CALM M sqrt(T) D^2 / sqrt(M^2 + S)`` to each D^2. Those fractions sum
    to at most ``(1 + jump) sqrt(S)``, where jump bounds the root's growth in one round.
    """
    # The last round's noise moved y, and so may be correlated with this round's cost.
    crossed = 2 * game.bound * game.noise
    domain = game.domain
    change = math.sqrt(4 * game.bound**2 + 2 * game.noise**2 + crossed)
    size = domain.free_dim / tuning.delta * change * math.sqrt(game.horizon)
    if adaptive:
        jump = math.hypot(1, 2 * max(map(abs, game.loss_range)) / game.bound)
        size *= math.sqrt(1 + CALM * (1 + jump) * game.bound / change)
    descent = (2 * domain.outer_radius**2 / tuning.eta + tuning.eta) * size
    return descent + _bias(game, tuning, lipschitz)


def baseline_bound(game: ConvexDescription, tuning: BaselineTuning) -> float | None:
    """Of order T^(3/4). In the strong form, d sqrt(T) ln T but for the price of shrinking.

    The baseline is within the costs' range, so a surprise has a second moment of at most V.
    """
    low, high = game.cost_range
    horizon = game.horizon
    delta = tuning.delta
    radius = game.domain.outer_radius
    lipschitz = game.lipschitz
    smoothness = game.smoothness
    moment = (game.domain.free_dim / delta) ** 2 * (game.noise**2 + (high - low) ** 2)
    shrinking = tuning.alpha * (high - low) * horizon
    if tuning.start is None:
        descent = (2 * radius**2 / tuning.eta + tuning.eta) * math.sqrt(moment * horizon)
        return None if lipschitz is None else descent + lipschitz * delta * horizon + shrinking
    rate = tuning.eta * delta / game.domain.free_dim  # Round t's step is rate / (t + start).
    if smoothness is None or rate * game.convexity < 1 - 1e-12:
        return None
    descent = rate * moment * math.log1p(horizon / tuning.start) + tuning.start * radius**2 / rate
    return (descent + smoothness * delta**2 * horizon) / 2 + shrinking


def two_point_bound(game: ConvexDescription, tuning: Tuning, lipschitz: float) -> float:
    """Of order L R sqrt(d T) without noise.

    Half the difference of the two costs is an odd, L delta-Lipschitz function of u, so Poincare's
    inequality on the sphere bounds its second moment by (L delta)^2 / (d - 1).
    """
    d = game.domain.free_dim
    moment = d**2 * (lipschitz**2 / max(d - 1, 1) + (game.noise / tuning.delta) ** 2 / 2)
    bias = lipschitz * (2 * tuning.delta + tuning.alpha * game.domain.outer_radius)
    return _descent(game, tuning.eta, moment) + bias * game.horizon


def barrier_bound(
    game: ConvexDescription, tuning: BarrierTuning, smoothness: float
) -> float | None:
    """For SCRiBLe at the defaults, 2 d M sqrt(2 nu T ln T) + 2 M.

    Smooth costs add 1.5 beta (delta R)^2 a round, since the ellipsoid's axes are at most delta R:
    a third for playing off y, and the rest for taking the gradient at points about y. ``None``
    with noise, or if a step may be longer than a quarter in the barrier's norm.
    """
    horizon = game.horizon
    size = game.domain.free_dim * game.bound / tuning.delta
    if game.noise or tuning.eta * size > 0.25 * (1 + 1e-12):
        return None
    leader = 2 * tuning.eta * horizon * size**2 + tuning.nu * math.log(horizon) / tuning.eta
    bias = 1.5 * smoothness * (tuning.delta * game.domain.outer_radius) ** 2 * horizon
    return leader + bias + 2 * game.bound


def convex_bound(agent: object, game: Description) -> float | None:
    """Return a proved bound on the agent's expected regret, or ``None`` where none applies.

    A subclass has none, since it may play another rule; nor has one with a method replaced.
    """
    if not isinstance(game, ConvexDescription) or game.is_delayed or game.switching_cost:
        return None
    lipschitz, smoothness = game.lipschitz, game.smoothness
    if is_exactly(agent, OGD):
        return None if lipschitz is None else ogd_bound(game, agent.rate(game), lipschitz)
    if not game.oblivious:
        return None
    if is_exactly(agent, BGD):
        return bgd_bound(game, agent.tuning(game))
    if is_exactly(agent, BaselineDescent):
        return baseline_bound(game, agent.tuning(game))
    if is_exactly(agent, Residual):
        return residual_bound(game, agent.tuning(game), lipschitz, agent.adaptive)
    if is_exactly(agent, SahaTewari) and smoothness is not None:
        return barrier_bound(game, agent.tuning(game), smoothness)
    if is_exactly(agent, SCRiBLe) and smoothness == 0:
        return barrier_bound(game, agent.tuning(game), 0)
    if lipschitz is None:
        return None
    if is_exactly(agent, BGDLipschitz):
        return bgd_bound(game, agent.tuning(game), lipschitz)
    if is_exactly(agent, BGDStrong) and game.convexity:
        return bgd_strong_bound(game, agent.tuning(game), lipschitz)
    if is_exactly(agent, TwoPoint):
        return two_point_bound(game, agent.tuning(game), lipschitz)
    return None
