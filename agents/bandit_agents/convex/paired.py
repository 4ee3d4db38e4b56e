"""One-point descent that sets its own radius and step length as it goes."""

import math
import sys
from dataclasses import dataclass
from typing import Any

from bandit_agents.convex.agent import ConvexAgent, ConvexPlayer
from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.convex.round import ConvexDescription, ConvexRound
from bandit_envs.core.layers import bind_named
from bandit_envs.core.round import Round
from bandit_envs.draws import sphere
from bandit_envs.elementary import exp
from bandit_envs.kernels import Steps, kernel, zeros

# These constants were tuned by experiment, on the games that docs/convex-agents.md marks.
_LONGEST_STRIDE = 0.25
"""As a share of the outer radius. It limits what an adversary gains by luring the agent."""
_FIRST_TRAVEL = 0.1
"""As a share of the outer radius."""
_TRAVEL_WEIGHT = 2.5
"""The squared radius grows by this many times the recent squared moves."""
_CLIP = 0.75
"""The most that a quotient may be, over the root of the squares so far."""
_LEAST_FLOAT = sys.float_info.min


@kernel
def propose(
    level: bool, anchoring: Vector, delta: Vector, u: Matrix, keys: Keys, t: int, y: Matrix,
    points: Stack, spare: Vector,
) -> None:  # fmt: skip
    dim, runs = y.shape
    sphere(keys, t, level, u, spare)
    for i in range(dim):
        for run in range(runs):
            offset = 0.0 if anchoring[run] else delta[run] * u[i, run]
            points[0, i, run] = y[i, run] + offset


@kernel
def measure(
    d: float, sigma: float, lipschitz: float, slope_per_surprise: float, anchoring: Vector,
    delta: Vector, baseline: Vector, surprise: Vector, slope: Vector, squared_change: Vector,
    t: int, loss: Vector,
) -> None:  # fmt: skip
    """Pair the loss with the baseline, and learn how steep the costs are and how they change."""
    for run in range(len(loss)):
        if anchoring[run]:
            baseline[run] = loss[run]
        surprise[run] = loss[run] - baseline[run]
        size = abs(surprise[run])
        slope[run] = min(max(slope[run], slope_per_surprise * size), lipschitz)
        explained = 1.25 * slope[run] * delta[run] / math.sqrt(d) + 2 * sigma
        unexplained = max(size - explained, 0.0)
        squared_change[run] += (unexplained**2 - squared_change[run]) * 10 / (t + 10)


@kernel
def step(
    sigma: float, delta: Vector, u: Matrix, surprise: Vector, slope: Vector, squares: Vector,
    stride: Vector, iterate: Matrix, stepped: Matrix, spare: Vector,
) -> None:  # fmt: skip
    """Write where an AdaGrad step takes the iterate, before any projection."""
    dim, runs = u.shape
    length = spare
    for run in range(runs):
        squares[run] += (sigma / delta[run]) ** 2
        prior = max((slope[run] / 2) ** 2, _LEAST_FLOAT)
        # One jump in the cost, met at a tiny radius, would otherwise stop all later steps.
        limit = _CLIP * math.sqrt(prior + squares[run])
        quotient = min(max(surprise[run] / delta[run], -limit), limit)
        squares[run] += quotient**2
        length[run] = stride[run] * quotient / math.sqrt(prior + squares[run])
    for i in range(dim):
        for run in range(runs):
            stepped[i, run] = iterate[i, run] - length[run] * u[i, run]


@kernel
def move(
    fade: float, iterate: Matrix, stepped: Matrix, path: Matrix, squared_move: Vector,
    agreement: Vector,
) -> None:  # fmt: skip
    """Take the step, and measure it against the path, which is a fading sum of earlier moves."""
    dim, runs = iterate.shape
    for run in range(runs):
        squared_move[run] = 0.0
        agreement[run] = 0.0
    for i in range(dim):
        for run in range(runs):
            moved = stepped[i, run] - iterate[i, run]
            squared_move[run] += moved * moved
            agreement[run] += moved * path[i, run]
            path[i, run] = fade * path[i, run] + moved
            iterate[i, run] = stepped[i, run]


@kernel
def adapt(
    d: float, fade: float, outer: float, shortest: float, slope: Vector, squared_change: Vector,
    delta: Vector, squared_move: Vector, agreement: Vector, surprise: Vector, stride: Vector,
    squared_travel: Vector, baseline: Vector,
) -> None:  # fmt: skip
    """Lengthen the stride while moves agree, and let the baseline keep up with the iterate."""
    for run in range(len(stride)):
        scale = delta[run] ** 2 + squared_move[run]
        grown = stride[run] * exp(math.sqrt(d) * agreement[run] / (2 * scale))
        # A change in the costs revives a stride that calm rounds have worn down.
        revived = math.sqrt(outer * math.sqrt(squared_change[run]) / slope[run])
        stride[run] = min(max(grown, revived, shortest), _LONGEST_STRIDE * outer)
        squared_travel[run] = fade**2 * squared_travel[run] + squared_move[run]
        rate = min(1.5 * math.sqrt(squared_travel[run] / (d * scale)), 1.0)
        baseline[run] += rate * surprise[run]


@kernel
def choose_radius(
    d: float, inner: float, outer: float, shortest: float, sigma: float, horizon: float,
    slope: Vector, squared_change: Vector, squared_travel: Vector, delta: Vector,
    anchoring: Vector, t: int,
) -> None:  # fmt: skip
    """Explore as far as the iterate has lately travelled, and as noise and change demand."""
    noise = 0.6 * sigma / math.sqrt(t + 1)
    for run in range(len(delta)):
        disturbance = max(noise, 2.5 * math.sqrt(squared_change[run] / horizon))
        for_disturbance = max(outer * d * disturbance / slope[run], shortest**2)
        for_travel = _TRAVEL_WEIGHT * squared_travel[run]
        delta[run] = min(math.sqrt(for_disturbance + for_travel), inner / 2)
        # In a thin domain the moves can dwarf delta, and would drown what exploring shows.
        anchoring[run] = for_travel > (2 * inner) ** 2 and not anchoring[run]


@kernel
def stretch(inner: float, centre: Vector, delta: Vector, iterate: Matrix, y: Matrix) -> None:
    dim, runs = y.shape
    for i in range(dim):
        for run in range(runs):
            y[i, run] = centre[i] + (iterate[i, run] - centre[i]) / (1 - delta[run] / inner)


@kernel
def shrink(inner: float, centre: Vector, delta: Vector, y: Matrix) -> None:
    dim, runs = y.shape
    for i in range(dim):
        for run in range(runs):
            y[i, run] = centre[i] + (y[i, run] - centre[i]) * (1 - delta[run] / inner)


def _first_delta(game: ConvexDescription) -> float:
    travel = _FIRST_TRAVEL * game.domain.outer_radius
    return min(math.sqrt(_TRAVEL_WEIGHT) * travel, game.domain.inner_radius / 2)


class PairedPlayer(ConvexPlayer):
    def __init__(self, rule: Rule, round: ConvexRound) -> None:
        super().__init__(rule, round)
        domain = round.game.domain
        state = self.state
        state["iterate"][:] = domain.centre[:, None]
        state["anchoring"][:] = True
        state["delta"][:] = _first_delta(round.game)
        state["stride"][:] = _LONGEST_STRIDE * domain.outer_radius
        state["squared_travel"][:] = (_FIRST_TRAVEL * domain.outer_radius) ** 2
        state["slope"][:] = 1e-12 * state["lipschitz"]  # No slope is known, but it is a divisor.

    def learning(self) -> Steps:
        round, domain = self.round, self.round.game.domain
        shown = round.feedback("bandit", False).shown()
        return [
            *bind_named(measure, self.state, shown),
            *bind_named(step, self.state, shown),
            *domain.projecting(self.state["stepped"]),
            *bind_named(move, self.state, shown),
            *bind_named(adapt, self.state, shown),
            *bind_named(choose_radius, self.state, shown),
            # These three project the iterate onto a domain that each run shrinks by its own delta.
            *bind_named(stretch, self.state, shown),
            *domain.projecting(round.policy),
            *bind_named(shrink, self.state, shown),
        ]


@dataclass(eq=False)
class PairedDescent(ConvexAgent):
    """One-point descent that needs no settings. A heuristic, with no proved bound.

    Each loss is paired with a running baseline of the earlier ones, and their difference, the
    surprise, stands in for a second point. It plays no mirrored pairs, since an adversary that
    has seen the first point of one knows the second.

    It keeps an iterate w, and plays ``y + delta u``, where u is drawn afresh each round and y is
    the point nearest w in the domain shrunk by ``1 - delta / r``. With e the surprise, w takes the
    AdaGrad step ``-a (e / delta) u / sqrt(S)``, where S sums the squares of ``e / delta``, clipped,
    and of ``sigma / delta``. Then:

    - The stride a grows while moves agree with the recent path, and shrinks where they overshoot,
      as in the step-size control of evolution strategies. It is at most R / 4.
    - The radius delta follows the recent moves, so that it vanishes as w settles on a fixed cost.
      It is at least ``sqrt(R d max(0.6 sigma / sqrt(t), 2.5 s / sqrt(T)) / L)``, where s is the
      recent size of the surprises that neither slope nor noise explains.
    - L is estimated from the largest surprise, so a loose bound on the cost does little harm.
    - An anchoring round plays y itself, and takes its loss as the baseline. The first round is
      one, and so is every other round while the moves are far longer than r.

    The rule is this library's own, and takes O(d) and two projections a round. It does worse than
    `BaselineDescent` on rare steep costs, and worse than `Centre` where noise hides the slope.

    Example:
        >>> round(play(gym.make("BanditConvex-v0"), PairedDescent(), seed=0).regret)
        1
    """

    def rule(self, game: ConvexDescription) -> Rule:
        domain = game.domain
        d = domain.free_dim
        low, high = game.cost_range
        width = high - low or 1.0  # A constant cost gives no scale.
        # A stated constant is believed, unless it is far above every slope that has been met.
        margin = 50 if game.lipschitz else 1.5
        values: dict[str, Any] = {
            "d": d,
            "fade": d / (d + 0.5),
            "level": domain.level,
            "centre": domain.centre,
            "inner": domain.inner_radius,
            "outer": domain.outer_radius,
            "shortest": domain.inner_radius / game.horizon,
            "horizon": game.horizon,
            "sigma": game.noise,
            "lipschitz": game.lipschitz or width / domain.inner_radius,
            "slope_per_surprise": margin * math.sqrt(d) / _first_delta(game),
        }
        numbers = [
            "anchoring", "delta", "baseline", "surprise", "slope", "squared_change", "squares",
            "stride", "squared_move", "agreement", "squared_travel",
        ]  # fmt: skip
        values |= dict.fromkeys(numbers, zeros())
        values |= dict.fromkeys(["u", "iterate", "stepped", "path"], zeros(game.dim))
        return Rule(propose, step, **values)

    def start(self, round: Round) -> ConvexPlayer:
        checked = super().start(round)
        return PairedPlayer(checked.rule, checked.round)
