"""Adversaries that move the minimum of a convex cost, by the clock and away from the agent."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.checks import MAX_HORIZON, one_of, real, whole
from bandit_envs.convex.game import ConvexGame
from bandit_envs.convex.ids import bandit_convex
from bandit_envs.convex.layers import ConvexLayer
from bandit_envs.convex.names import DomainLike
from bandit_envs.draws import squared_lengths
from bandit_envs.envs.interface import game_of
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import inline, kernel, zeros
from bandit_envs.saved.population import MAX_WEIGHT, Population, Settings, enter_phases, read_phases
from bandit_envs.streams import uniform

COSTS = ("quadratic", "linear")
"""Their best point in hindsight needs only running sums, so that a search can afford it."""

ALONG, JITTER, FLEE, DODGE, HOLD, PERIOD, BURST, REST = range(8)
"""The rows of a phase."""


@inline
def _rest_between_bursts(phase: Matrix, t: int, direction: Matrix, spare: Vector) -> None:
    """Outside a burst, cut the direction back to length 1, and multiply it by the phase's rest."""
    dim, runs = direction.shape
    factor = spare
    squared_lengths(direction, factor)
    for run in range(runs):
        period = phase[PERIOD, run]
        place = t - period * np.floor(t / period)  # The remainder, with no call to libm.
        resting = phase[REST, run] / math.sqrt(max(factor[run], 1.0))
        factor[run] = 1.0 if place < phase[BURST, run] else resting
    for i in range(dim):
        for run in range(runs):
            direction[i, run] *= factor[run]


@kernel
def steer(
    centre: Vector, reach: float, root: float, starts: Matrix, phases: Stack, phase: Matrix,
    recent: Matrix, total: Matrix, keys: Keys, t: int, y: Matrix, direction: Matrix, spare: Vector,
) -> None:  # fmt: skip
    """``reach`` is 1 / R, and ``root`` 1 / sqrt(T)."""
    dim, runs = direction.shape
    pull = spare
    enter_phases(starts, phases, phase, t)
    for run in range(runs):
        sign = 1.0 if uniform(keys[run], t) < 0.5 else -1.0
        pull[run] = phase[ALONG, run] + sign * phase[JITTER, run]
    for i in range(dim):
        middle = centre[i]
        for run in range(runs):
            # An undeclared centre is NaN, which a weight of 0 would not remove.
            dodged = phase[DODGE, run] * (y[i, run] - middle)
            away = phase[FLEE, run] * recent[i, run] + (dodged if phase[DODGE, run] else 0.0)
            held = phase[HOLD, run] * total[i, run] * root
            direction[i, run] = pull[run] * direction[i, run] - away * reach + held
    _rest_between_bursts(phase, t, direction, spare)


@kernel
def follow_points(
    centre: Vector, rate: Vector, recent: Matrix, total: Matrix, x: Matrix, direction: Matrix
) -> None:
    dim, runs = x.shape
    for i in range(dim):
        middle = centre[i]
        for run in range(runs):
            recent[i, run] += rate[run] * (x[i, run] - middle - recent[i, run])
        for run in range(runs):
            total[i, run] += direction[i, run]


class MovingTarget(Population, ConvexLayer):
    """Steers the cost's direction, which points from the domain's centre towards low cost.

    A phase begins at ``start``, a share of the horizon, and its direction is
    ``(along +- jitter) u - flee m - dodge y + hold S / sqrt(T)``, cut back to length 1. Here u is
    drawn each episode and the sign each round; m is the mean of the points played, which fades
    over ``memory`` rounds; y is the declared centre; and S sums the directions so far. Both m
    and y are measured from the domain's centre, in units of its outer radius.

    A phase may come in bursts: the first ``burst`` rounds of every ``period``, counted from round
    0. In the other rounds that direction is multiplied by ``rest``, which is in [-1, 1]. So
    ``period=2, rest=-1`` changes sign each round, and ``period=25, rest=-0.02`` gives a rare
    steep cost among gentle ones that slope the other way.
    """

    choose_kernel = steer
    observe_kernel = follow_points

    def __init__(self, game: ConvexGame, members: Sequence[Settings]) -> None:
        domain = game.domain
        super().__init__(game.horizon, domain.dim, members)
        scales = {"reach": 1 / domain.outer_radius, "root": 1 / math.sqrt(game.horizon)}
        sums = dict.fromkeys(["recent", "total"], zeros(domain.dim))
        self.values = {"centre": domain.centre, **scales, **sums}

    @classmethod
    def make_env(
        cls,
        members: Sequence[Settings],
        *,
        horizon: int = 1000,
        dim: int | None = None,
        domain: DomainLike = "ball",
        cost: str = "quadratic",
    ) -> BanditEnv:
        cost = one_of("cost for a saved adversary", cost, COSTS)
        game = game_of(bandit_convex(horizon=horizon, dim=dim, domain=domain, cost=cost))
        assert isinstance(game, ConvexGame)
        return BanditEnv(dataclasses.replace(game, layers=(cls(game, members),)))

    def member(self, phases: Sequence[Settings] = ({},), memory: float = 1) -> dict[str, Any]:
        rate = 1 / real("memory", memory, 1, MAX_HORIZON)
        return {"rate": rate} | read_phases(phases, self._phase, self.horizon)

    def _phase(
        self,
        along: float = 0,
        jitter: float = 0,
        flee: float = 0,
        dodge: float = 0,
        hold: float = 0,
        period: int = 1,
        burst: int = 1,
        rest: float = 0,
    ) -> list[float]:
        weights = {"along": along, "jitter": jitter, "flee": flee, "dodge": dodge, "hold": hold}
        if dodge:
            self.reads_policy = True
        rows = [real(name, x, -MAX_WEIGHT, MAX_WEIGHT) for name, x in weights.items()]
        period = whole("period", period, 1, MAX_HORIZON)
        return [*rows, period, whole("burst", burst, 1, period), real("rest", rest, -1, 1)]
