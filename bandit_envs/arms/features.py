"""The features of a K-armed run's past."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_envs.arms.delays import ARRIVED
from bandit_envs.arrays import Grid, IndexMatrix, Indices, Matrix, Stack, Vector
from bandit_envs.core.features import HEADER, TINY, History, Scales, clipped, decayed, show_header
from bandit_envs.kernels import Steps, bind, inline, kernel, zeros

# After the header, each arm has these.
PULLS, MEAN, UNCERTAINTY, RECENT_MEAN, RECENT_PULLS, LAST, PER_ARM = range(7)
# With estimates, each arm has these too, after all of those.
PLAIN, CENTRED, STEADIED, ESTIMATES = range(4)


@inline
def fade(discount: float, recent_pulls: Matrix, recent_totals: Matrix) -> None:
    arms, runs = recent_pulls.shape
    for i in range(arms):
        for run in range(runs):
            recent_pulls[i, run] = decayed(recent_pulls[i, run], discount)
            recent_totals[i, run] = decayed(recent_totals[i, run], discount)


@inline
def count_loss(place: tuple[int, int], scaled: float, pulls: Matrix, totals: Matrix) -> None:
    pulls[place] += 1
    totals[place] += scaled


@kernel
def _record(
    low: float, span: float, discount: float, rounds: Vector, last_arm: Vector, pulls: Matrix,
    totals: Matrix, recent_pulls: Matrix, recent_totals: Matrix, played: Indices, loss: Vector,
) -> None:  # fmt: skip
    fade(discount, recent_pulls, recent_totals)
    for run in range(len(rounds)):
        arm = played[run]
        scaled = clipped((loss[run] - low) / span, 0.0)
        rounds[run] += 1
        last_arm[run] = arm
        count_loss((arm, run), scaled, pulls, totals)
        count_loss((arm, run), scaled, recent_pulls, recent_totals)


@kernel
def _show(
    low: float, span: float, horizon: float, discount: float, rounds: Vector, last_arm: Vector,
    pulls: Matrix, totals: Matrix, recent_pulls: Matrix, recent_totals: Matrix, loss: Vector,
    shown: Matrix,
) -> None:  # fmt: skip
    arms, runs = pulls.shape
    for run in range(runs):
        show_header(loss[run], (loss[run] - low) / span, rounds[run], horizon, shown[run])
        for i in range(arms):
            own = shown[run, HEADER + i * PER_ARM :]
            own[PULLS] = pulls[i, run] / horizon
            own[MEAN] = (totals[i, run] + 1) / (pulls[i, run] + 2)
            own[UNCERTAINTY] = 1 / np.sqrt(pulls[i, run] + 1)
            own[RECENT_MEAN] = (recent_totals[i, run] + 0.5) / (recent_pulls[i, run] + 1)
            own[RECENT_PULLS] = min(recent_pulls[i, run] * (1 - discount), 1.0)
            own[LAST] = (rounds[run] > 0) & (last_arm[run] == i)


@kernel
def _record_estimates(
    low: float, span: float, implicit: float, recent_pulls: Matrix, recent_totals: Matrix,
    estimates: Stack, played: Indices, loss: Vector, p: Grid,
) -> None:  # fmt: skip
    """Each estimate is less a constant a round, which no difference between arms sees."""
    arms, runs = recent_pulls.shape
    for run in range(runs):
        arm = played[run]
        scaled = (loss[run] - low) / span
        chance = max(p[run, arm], TINY)
        estimates[PLAIN, arm, run] += scaled / chance
        estimates[CENTRED, arm, run] += (scaled - 0.5) / chance
        guess = (recent_totals[arm, run] + 0.5) / (recent_pulls[arm, run] + 1)
        estimates[STEADIED, arm, run] += (scaled - guess) / (chance + implicit)
    for i in range(arms):
        for run in range(runs):
            estimates[STEADIED, i, run] += (recent_totals[i, run] + 0.5) / (
                recent_pulls[i, run] + 1
            )


@kernel
def _show_estimates(unit: float, estimates: Stack, shown: Matrix) -> None:
    _, arms, runs = estimates.shape
    for run in range(runs):
        for kind in range(ESTIMATES):
            least = np.inf
            for i in range(arms):
                least = min(least, estimates[kind, i, run])
            for i in range(arms):
                lag = estimates[kind, i, run] - least
                shown[run, HEADER + arms * PER_ARM + i * ESTIMATES + kind] = lag / (lag + unit)


class ArmsHistory(History):
    record_kernel = _record
    show_kernel = _show

    def __init__(self, scales: Scales, runs: int, discount: float) -> None:
        sums = dict.fromkeys(
            ["pulls", "totals", "recent_pulls", "recent_totals"], zeros(scales.width)
        )
        least = np.zeros(HEADER + PER_ARM * scales.width)
        super().__init__(scales, runs, discount, least, last_arm=zeros(), **sums)

    def played(self, info: Mapping[str, Any]) -> Indices:
        return info["arm"]

    def with_estimates(self) -> History:
        if type(self) is not ArmsHistory or self.scales.space.shape != (1,):
            return super().with_estimates()
        return EstimatingHistory(self.scales, self.runs, self.discount)


class EstimatingHistory(ArmsHistory):
    """Also shows how far each arm's estimated total loss lags behind the least."""

    estimates = True

    def __init__(self, scales: Scales, runs: int, discount: float) -> None:
        super().__init__(scales, runs, discount)
        self._floor = np.zeros(len(self._floor) + ESTIMATES * scales.width)
        totals = np.zeros((ESTIMATES, scales.width, runs))
        unit = (scales.width * scales.horizon) ** 0.5
        self._state["estimates"] = totals
        self._values |= {"estimates": totals, "unit": unit, "implicit": 0.5 / unit}

    def record(self, info: Mapping[str, Any], losses: Vector) -> None:
        _record_estimates.call(
            self._values | {"played": info["arm"], "loss": losses, "p": info["p"]}
        )
        super().record(info, losses)

    def features(self, observations: np.ndarray) -> Matrix:
        shown = super().features(observations)
        _show_estimates.call(self._values)
        return shown

    def recording(self, **shown: np.ndarray) -> Steps:
        """They also read ``p``, as ``[run, arm]``."""
        return [bind(_record_estimates, self._values | shown), *super().recording(**shown)]

    def showing(self, **shown: np.ndarray) -> Steps:
        return [*super().showing(**shown), bind(_show_estimates, self._values | shown)]


@kernel
def _record_arrivals(
    low: float, span: float, discount: float, rounds: Vector, last_arm: Vector, pulls: Matrix,
    totals: Matrix, recent_pulls: Matrix, recent_totals: Matrix, played: Indices,
    arrivals: Indices, arrived_arms: IndexMatrix, arrived_losses: Grid,
) -> None:  # fmt: skip
    """The arrivals are as ``info`` has them, with runs first."""
    fade(discount, recent_pulls, recent_totals)
    for run in range(len(rounds)):
        rounds[run] += 1
        last_arm[run] = played[run]
        for i in range(arrivals[run]):
            arm = arrived_arms[run, i]
            scaled = clipped((arrived_losses[run, i] - low) / span, 0.0)
            count_loss((arm, run), scaled, pulls, totals)
            count_loss((arm, run), scaled, recent_pulls, recent_totals)


class LateHistory(ArmsHistory):
    """An arm's pulls count the losses that have arrived."""

    record_kernel = _record_arrivals
    entries = ARRIVED

    def record(self, info: Mapping[str, Any], losses: Vector) -> None:
        self._values |= {name: np.ascontiguousarray(info[name]) for name in ARRIVED}
        super().record(info, losses)
