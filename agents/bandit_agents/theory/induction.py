"""Backward induction on the round, the agent's position x, which sets p_t, and arm 0's lead d.

The lead is arm 0's total loss less another arm's.
``V_T = |d| / 2``, and ``V_t(x, d)`` is the greatest, over losses l in {0, 1}^2, of
``p.l - (l_0 + l_1) / 2 + E V_(t+1)(x', d + l_0 - l_1)``. V is interpolated between grid points.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Stack, Vector, aligned
from bandit_envs.kernels import kernel
from bandit_envs.saved.plan import pack

_PERIODS, _SAVED_POSITIONS, _SAVED_LEADS = 96, 256, 256
_WHOLE_LEADS, _GROWTH = 1.5, 1.06


@kernel
def _shift(widths: Vector, per_step: Vector, per_pair: Vector, values: Stack, work: Matrix) -> None:
    """From ``values[1]``, write the values at a lead one less and one more.

    A straight line across a wide step would act as noise in the lead, which the adversary would
    plan to exploit. So it bends, by the lesser of the curvatures at its two ends.
    """
    last, slopes, bends = len(widths), work[0], work[1]
    for i in range(values.shape[1]):
        less, same, more = values[0, i], values[1, i], values[2, i]
        for j in range(last):
            slopes[j] = (same[j + 1] - same[j]) * per_step[j]
        for j in range(last - 1):
            bends[j + 1] = (slopes[j + 1] - slopes[j]) * per_pair[j]
        for j in range(last):
            low, high = min(bends[j], bends[j + 1]), max(bends[j], bends[j + 1])
            sag = (widths[j] - 1) * max(low, min(high, 0.0))
            more[j], less[j + 1] = same[j] + slopes[j] - sag, same[j + 1] - slopes[j] - sag
        less[0], more[last] = same[0] + 0.5, same[last] + 0.5


@kernel
def _back_up(
    chances: Vector, places: Matrix, later: Stack, keeps_moves: bool, values: Matrix, moves: Matrix
) -> None:
    """``places[event]`` are the next positions, as fractional indices of the grid."""
    size, leads = values.shape
    for i in range(size):
        p, best, chosen = chances[i], values[i], moves[i]
        for j in range(leads):
            best[j] = -np.inf
        for move in range(4):
            own, other = move // 2, move % 2
            table, gain = later[1 + own - other], (p - 0.5) * (own - other)
            x, y = places[2 * move, i], places[2 * move + 1, i]
            # Past the grid nothing is known, so no gain may come from driving the agent there.
            gain -= not 0 <= (x if p > 0.5 else y) <= size - 1
            x, y = min(max(x, 0), size - 1), min(max(y, 0), size - 1)
            m, n = min(int(x), size - 2), min(int(y), size - 2)
            a, b, c, d = table[m], table[m + 1], table[n], table[n + 1]
            wb, wd = p * (x - m), (1 - p) * (y - n)
            wa, wc = p - wb, 1 - p - wd
            for j in range(leads if keeps_moves else 0):
                value = gain + wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
                chosen[j] = move if value > best[j] + 1e-9 else chosen[j]
            for j in range(leads):
                best[j] = max(best[j], gain + wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j])


class Induction:
    """Solves the game against an agent whose moves between positions are known.

    Args:
        grid: The positions, in rising order.
        odds: Arm 0's odds, p / (1 - p), at each.
        transitions: Given t, returns the next positions, ``[event, position]``. `record` numbers
            the events.
        reach: Scales the range of leads in which every whole number is on the grid.
    """

    def __init__(
        self,
        horizon: int,
        grid: Vector,
        odds: Vector,
        transitions: Callable[[int], Matrix],
        reach: float = 1.0,
    ) -> None:
        self.horizon, self.grid, self._odds = horizon, grid, odds
        self._leads = leads = _leads(horizon, reach)
        later, values, moves = (aligned(*x, len(grid), len(leads)) for x in ([3], [], []))
        values[:] = np.abs(leads) / 2
        chances, work, indices = odds / (1 + odds), aligned(2, len(leads)), np.arange(len(grid))
        widths = np.diff(leads)
        spacing = widths, 1 / widths, 1 / (widths[:-1] + widths[1:])
        # The best move changes fastest in the first and the last rounds.
        shares = np.sin(np.linspace(0, np.pi / 2, _PERIODS + 1)) ** 2
        self._periods = np.unique(np.round(shares * horizon))
        middles = set((self._periods[:-1] + self._periods[1:]) // 2)
        self._kept = _thinned(len(grid), _SAVED_POSITIONS), _thinned(len(leads), _SAVED_LEADS)
        self._moves: list[np.ndarray] = []
        for t in reversed(range(horizon)):
            later[1] = values
            _shift.run(*spacing, later, work)
            places = np.interp(transitions(t), grid, indices, -1, len(grid))
            _back_up.run(chances, places, later, t in middles, values, moves)
            if t in middles:
                self._moves.insert(0, moves[np.ix_(*self._kept)].astype(np.uint8))
        self._values = values[:, len(leads) // 2].copy()

    def regret(self, first: Any = 0.0) -> float:
        """Return the worst case on the grid, from these first positions."""
        return float(np.interp(first, self.grid, self._values).mean())

    def plan(self) -> dict[str, Any]:
        """Return the best moves, as the settings of a saved `Plan`."""
        odds, leads = self._odds[self._kept[0]], self._leads[self._kept[1]]
        return {
            "times": (self._periods[1:-1] / self.horizon).tolist(),
            "odds": np.sort(np.sqrt(odds[:-1] * odds[1:])).tolist(),
            "leads": ((leads[:-1] + leads[1:]) / 2 / math.sqrt(self.horizon)).tolist(),
            "moves": pack(np.array(self._moves)),
        }


def _leads(horizon: int, reach: float) -> Vector:
    """Whole numbers near 0, and then ever wider steps. Past T / 2 the better arm cannot change."""
    leads, step = [0], 1.0
    while leads[-1] <= horizon / 2:
        step *= _GROWTH if leads[-1] > reach * _WHOLE_LEADS * math.sqrt(horizon) else 1
        leads.append(leads[-1] + int(step))
    return np.unique(np.r_[leads, np.negative(leads)]).astype(np.float64)


def _thinned(size: int, most: int) -> Indices:
    return np.unique(np.linspace(0, size - 1, most).round().astype(np.int64))
