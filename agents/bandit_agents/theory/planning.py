"""Plans against an agent: learn how its p_t moves, solve that game, and play to learn more.

Backward induction on the round, the agent's position x, which sets p_t, and arm 0's lead d.

The lead is arm 0's total loss less another arm's.
``V_T = |d| / 2``, and ``V_t(x, d)`` is the greatest, over losses l in {0, 1}^2, of
``p.l - (l_0 + l_1) / 2 + E V_(t+1)(x', d + l_0 - l_1)``. V is interpolated between grid points.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import spsolve

from bandit_agents.core.copies import start_batch
from bandit_agents.core.player import Tick
from bandit_agents.core.protocols import OneRunAgent
from bandit_agents.core.unrepeatable import plays_alone
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector, aligned
from bandit_envs.kernels import kernel, zeros
from bandit_envs.saved.plan import Plan, make_move, odds_of_first, pack
from bandit_envs.streams import uniform

MOVES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
"""Each move's loss on the two sides: arm 0, and the rest."""

_LEAST_ODDS = math.exp(-60)
_MOST_ODDS = math.exp(60)
# _PUSHING is the share of exploring moves that push towards the goal. A share _FAR of the goals lie
# infinitely far, to find how far the agent can be driven.
_GOALS_A_RUN = 5
_PUSHING = 0.6
_FAR = 0.08
_BATCH_CELLS = 2**14
_KNOTS = 128
_TIME_KNOTS = 12
# Penalties on neighbouring coefficients, in samples. Rare steps are shared across time first.
_ACROSS_POSITIONS = 1e-5
_ACROSS_TIME = 1e-2


@kernel
def explore(
    share: float, pace: float, goal: Vector, pushing: Vector, keys: Keys, t: int, p: Matrix,
    losses: Matrix,
) -> None:  # fmt: skip
    """In a ``share`` of the rounds, push the agent's odds to a random goal, or move at random."""
    for run in range(len(keys)):
        move = int(4 * uniform(keys[run], 4 * t))
        draw = uniform(keys[run], 4 * t + 1)
        if t == 0 or uniform(keys[run], 4 * t + 2) < pace:
            # Positions are then as dense as an importance-weighted agent's steps are short.
            goal[run] = (1 / uniform(keys[run], 4 * t + 3) - 1) ** 2
            pushing[run] = _PUSHING
            if draw < _FAR:
                goal[run] = np.inf if move % 2 else 0.0
                pushing[run] = 0.9
        if draw < share * pushing[run]:
            move = 2 if odds_of_first(p, run) > goal[run] else 1
        if draw < share:
            make_move(move, losses, run)


@kernel
def note_odds(odds: Matrix, t: int, p: Matrix) -> None:
    for run in range(p.shape[1]):
        odds[t, run] = min(max(odds_of_first(p, run), _LEAST_ODDS), _MOST_ODDS)


@kernel
def note_event(events: Matrix, t: int, arm: Indices, losses: Matrix) -> None:
    for run in range(len(arm)):
        side = 1 if arm[run] > 0 else 0
        events[t, run] = 4 * losses[0, run] + 2 * losses[1, run] + side


def record(agent: OneRunAgent, game: ArmsGame, seeds: Keys, share: float, tick: Tick) -> Stack:
    """Play, with `explore` in a ``share`` of the rounds. Return ``[odds or event, round, run]``.

    An event is twice the move, plus the side played.
    """
    rounds = zeros(game.horizon)
    pace = _GOALS_A_RUN / game.horizon
    layers = (
        Layer(explore, share=share, pace=pace, goal=zeros(), pushing=zeros()),
        Layer(note_odds, note_event, odds=rounds, events=rounds),
    )
    game = dataclasses.replace(game, layers=(*game.layers, *layers))
    parts = []
    batches = math.ceil(len(seeds) * game.sequence.arms / _BATCH_CELLS)
    for part in np.array_split(seeds, len(seeds) if plays_alone(agent) else batches):
        player, batch = start_batch(agent, game, part.copy())
        player.play(batch, game.horizon, tick)
        _, noted = batch.layers[-1]
        parts.append([noted["odds"], noted["events"]])
    return np.concatenate(parts, axis=-1)


class Motion:
    """The mean step after each event, as a linear spline in the position and in ln t.

    The position is arm 0's log-odds, once any floor that the agent keeps under p_t is taken off.
    Steps are fitted through arcsinh, since those after a rare arm are many times the usual ones.

    Args:
        records: What `record` gave.
        sees_all: Whether the agent is shown more than its own loss.

    Attributes:
        first: The runs' positions in the first round.
        scatter: The fit's typical error, as a share of a typical step. It is near 0 if the round
            and p_t are all the agent's state.
    """

    def __init__(self, records: Sequence[Stack], sees_all: bool) -> None:
        odds, events = np.concatenate(records, axis=-1)
        horizon, runs = odds.shape
        met = np.sort(odds, axis=None)
        self._floors = _floor(met), _floor(1 / met[::-1])
        positions = self._positions(odds)
        self._visited = np.unique(self._positions(met).round(9))
        self.first = positions[0]
        self._knots = self.grid(_KNOTS, snaps=False)
        self._times = 2 * np.log(np.linspace(1, math.sqrt(horizon + 1), _TIME_KNOTS))
        steps = np.diff(positions, axis=0).ravel()
        events = events[:-1].ravel().astype(np.int64)
        self._unit = np.median(np.abs(steps[steps != 0])) if steps.any() else 1.0
        move, side = np.divmod(np.arange(2 * len(MOVES)), 2)
        outcomes = 2 * (move if sees_all else MOVES[move, side]) + side
        shape = (len(self._times), len(self._knots))
        errors = [np.zeros(1)]
        self._steps = np.zeros((len(outcomes), *shape))
        for outcome in np.unique(outcomes):
            (seen,) = np.nonzero(outcomes[events] == outcome)
            if len(seen):
                when = _hats(self._times, np.log1p(seen // runs))
                basis = _products(when, _hats(self._knots, positions.ravel()[seen]))
                wanted = np.arcsinh(steps[seen] / self._unit)
                weights = spsolve((basis.T @ basis + _roughness(*shape)).tocsc(), basis.T @ wanted)
                self._steps[outcomes == outcome] = weights.reshape(shape)
                errors.append(np.abs(basis @ weights - wanted))
        self.scatter = float(np.quantile(np.concatenate(errors), 0.9))

    def _positions(self, odds: np.ndarray) -> np.ndarray:
        return np.log((odds - self._floors[0]) / (1 - odds * self._floors[1]))

    def odds(self, positions: Vector) -> Vector:
        return (np.exp(positions) + self._floors[0]) / (1 + np.exp(positions) * self._floors[1])

    def grid(self, size: int, snaps: bool = True) -> Vector:
        """Return positions as dense as the agent's visits, and with no wide gap.

        With ``snaps``, an agent that visits only a few positions gets exactly those.
        """
        met = np.r_[self._visited[0] - 1e-6, self._visited, self._visited[-1] + 1e-6]
        if snaps and len(met) <= 4 * size:
            return met
        shares = 0.8 * np.linspace(0, 1, len(met)) + 0.2 * (met - met[0]) / np.ptp(met)
        return np.interp(np.linspace(0, 1, size), shares, met)

    def transitions(self, grid: Vector) -> Callable[[int], Matrix]:
        """Return a function from the round to the next positions, ``[event, position]``."""
        on_grid = np.array([_hats(self._knots, grid) @ steps.T for steps in self._steps])
        spline = BSpline(_padded(self._times), on_grid, 1, axis=2)
        return lambda t: grid + self._unit * np.sinh(spline(math.log1p(t)))


def _floor(met: Vector) -> float:
    """Return just under the floor at which these sorted odds pile up; or 0, if they do not."""
    return max(0.0, met[0] * (1 - 1e-9) - (met[len(met) // 200] - met[0]))


def _padded(knots: Vector) -> Vector:
    return np.r_[knots[0], knots, knots[-1]]


def _hats(knots: Vector, points: Vector) -> sparse.csr_array:
    return BSpline.design_matrix(points.clip(knots[0], knots[-1]), _padded(knots), 1)


def _products(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """Return each row's Kronecker product. Every row has two entries."""
    rows, width = second.shape
    values = first.data.reshape(-1, 2, 1) * second.data.reshape(-1, 1, 2)
    columns = first.indices.reshape(-1, 2, 1) * width + second.indices.reshape(-1, 1, 2)
    parts = values.ravel(), columns.ravel(), np.arange(0, values.size + 1, 4)
    return sparse.csr_array(parts, shape=(rows, first.shape[1] * width))


def _roughness(times: int, knots: int) -> sparse.csr_array:
    def differences(size: int) -> sparse.csr_array:
        steps = sparse.csr_array(np.diff(np.eye(size), axis=0))
        return steps.T @ steps

    return sparse.kronsum(_ACROSS_POSITIONS * differences(knots), _ACROSS_TIME * differences(times))


_PERIODS = 96
_SAVED_POSITIONS = 256
_SAVED_LEADS = 256
_WHOLE_LEADS = 1.5
_GROWTH = 1.06


@kernel
def _shift(widths: Vector, per_step: Vector, per_pair: Vector, values: Stack, work: Matrix) -> None:
    """From ``values[1]``, write the values at a lead one less and one more.

    A straight line across a wide step would act as noise in the lead, which the adversary would
    plan to exploit. So it bends, by the lesser of the curvatures at its two ends.
    """
    last = len(widths)
    slopes = work[0]
    bends = work[1]
    for i in range(values.shape[1]):
        less = values[0, i]
        same = values[1, i]
        more = values[2, i]
        for j in range(last):
            slopes[j] = (same[j + 1] - same[j]) * per_step[j]
        for j in range(last - 1):
            bends[j + 1] = (slopes[j + 1] - slopes[j]) * per_pair[j]
        for j in range(last):
            low = min(bends[j], bends[j + 1])
            high = max(bends[j], bends[j + 1])
            sag = (widths[j] - 1) * max(low, min(high, 0.0))
            more[j] = same[j] + slopes[j] - sag
            less[j + 1] = same[j + 1] - slopes[j] - sag
        less[0] = same[0] + 0.5
        more[last] = same[last] + 0.5


@kernel
def _back_up(
    chances: Vector, places: Matrix, later: Stack, keeps_moves: bool, values: Matrix, moves: Matrix
) -> None:
    """``places[event]`` are the next positions, as fractional indices of the grid."""
    size, leads = values.shape
    for i in range(size):
        p = chances[i]
        best = values[i]
        chosen = moves[i]
        for j in range(leads):
            best[j] = -np.inf
        for move in range(4):
            own, other = move // 2, move % 2
            table = later[1 + own - other]
            gain = (p - 0.5) * (own - other)
            x = places[2 * move, i]
            y = places[2 * move + 1, i]
            # Past the grid nothing is known, so no gain may come from driving the agent there.
            likelier = x if p > 0.5 else y
            leaves_grid = not 0 <= likelier <= size - 1
            if leaves_grid:
                gain -= 1
            x = min(max(x, 0), size - 1)
            y = min(max(y, 0), size - 1)
            m = min(int(x), size - 2)
            n = min(int(y), size - 2)
            a = table[m]
            b = table[m + 1]
            c = table[n]
            d = table[n + 1]
            wb, wd = p * (x - m), (1 - p) * (y - n)
            wa, wc = p - wb, 1 - p - wd
            if keeps_moves:
                for j in range(leads):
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
        tick: Is called in each round, and may raise to stop the work.
    """

    def __init__(
        self,
        horizon: int,
        grid: Vector,
        odds: Vector,
        transitions: Callable[[int], Matrix],
        reach: float = 1.0,
        tick: Tick = lambda rounds: None,
    ) -> None:
        self.horizon, self.grid, self._odds = horizon, grid, odds
        self._leads = leads = _leads(horizon, reach)
        later = aligned(3, len(grid), len(leads))
        values = aligned(len(grid), len(leads))
        moves = aligned(len(grid), len(leads))
        values[:] = np.abs(leads) / 2
        chances = odds / (1 + odds)
        work = aligned(2, len(leads))
        indices = np.arange(len(grid))
        widths = np.diff(leads)
        spacing = widths, 1 / widths, 1 / (widths[:-1] + widths[1:])
        # The best move changes fastest in the first and the last rounds.
        shares = np.sin(np.linspace(0, np.pi / 2, _PERIODS + 1)) ** 2
        self._periods = np.unique(np.round(shares * horizon))
        middles = set((self._periods[:-1] + self._periods[1:]) // 2)
        self._kept = _thinned(len(grid), _SAVED_POSITIONS), _thinned(len(leads), _SAVED_LEADS)
        self._moves: list[np.ndarray] = []
        for t in reversed(range(horizon)):
            tick(0)
            later[1] = values
            _shift.run(*spacing, later, work)
            places = np.interp(transitions(t), grid, indices, -1, len(grid))
            _back_up.run(chances, places, later, t in middles, values, moves)
            if t in middles:
                self._moves.insert(0, moves[np.ix_(*self._kept)].astype(np.uint8))
        self._values = values[:, len(leads) // 2].copy()

    def regret(self, first: Vector | float = 0.0) -> float:
        """Return the worst case on the grid, from these first positions."""
        return float(np.interp(first, self.grid, self._values).mean())

    def plan(self) -> dict[str, Any]:
        """Return the best moves, as the settings of a saved `Plan`."""
        odds = self._odds[self._kept[0]]
        leads = self._leads[self._kept[1]]
        return {
            "times": (self._periods[1:-1] / self.horizon).tolist(),
            "odds": np.sort(np.sqrt(odds[:-1] * odds[1:])).tolist(),
            "leads": ((leads[:-1] + leads[1:]) / 2 / math.sqrt(self.horizon)).tolist(),
            "moves": pack(np.array(self._moves)),
        }


def _leads(horizon: int, reach: float) -> Vector:
    """Whole numbers near 0, and then ever wider steps. Past T / 2 the better arm cannot change."""
    leads = [0]
    step = 1.0
    while leads[-1] <= horizon / 2:
        step *= _GROWTH if leads[-1] > reach * _WHOLE_LEADS * math.sqrt(horizon) else 1
        leads.append(leads[-1] + int(step))
    return np.unique(np.r_[leads, np.negative(leads)]).astype(np.float64)


def _thinned(size: int, most: int) -> Indices:
    return np.unique(np.linspace(0, size - 1, most).round().astype(np.int64))


# The share of rounds in which the plan is not followed, so that other moves are learned too.
_EXPLORING = 0.05


class Planner:
    """Plans against ``agent``, in a ``game`` whose own layers and losses are ignored."""

    motion: Motion

    def __init__(
        self, agent: OneRunAgent, game: ArmsGame, tick: Tick = lambda rounds: None
    ) -> None:
        self._agent = agent
        self._tick = tick
        self._game = dataclasses.replace(game, layers=())
        self._records: list[Stack] = []

    def learn(self, seeds: Keys, plan: dict[str, Any] | None = None) -> None:
        """Play more runs, mostly by any ``plan``, and fit `motion` to all so far."""
        game = self._game
        if plan:
            layer = Plan(game.horizon, game.sequence.arms, [plan])
            game = dataclasses.replace(game, layers=(layer,))
        exploring = _EXPLORING if plan else 1.0
        self._records.append(record(self._agent, game, seeds, exploring, self._tick))
        self.motion = Motion(self._records, sees_all=game.feedback != "bandit")

    def solve(self, fineness: float, reach: float = 1.0) -> Induction:
        """The grid has ``fineness`` sqrt(T) positions, since an agent's steps go as 1 / sqrt(T)."""
        horizon = self._game.horizon
        grid = self.motion.grid(round(fineness * math.sqrt(max(horizon, 100))))
        odds, transitions = self.motion.odds(grid), self.motion.transitions(grid)
        return Induction(horizon, grid, odds, transitions, reach, self._tick)
