"""Learns how an agent's p_t moves, by playing it."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import spsolve

from bandit_agents.core.batches import play_batch
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector
from bandit_envs.kernels import kernel, zeros
from bandit_envs.saved.plan import make_move, odds_of_first
from bandit_envs.streams import uniform

MOVES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
"""Each move's loss on the two sides: arm 0, and the rest."""

_LEAST_ODDS, _MOST_ODDS = math.exp(-60), math.exp(60)
# _PUSHING is the share of exploring moves that push towards the goal. A share _FAR of the goals lie
# infinitely far, to find how far the agent can be driven.
_GOALS_A_RUN, _PUSHING, _FAR, _BATCH_CELLS = 5, 0.6, 0.08, 2**14
_KNOTS, _TIME_KNOTS = 128, 12
# Penalties on neighbouring coefficients, in samples. Rare steps are shared across time first.
_ACROSS_POSITIONS, _ACROSS_TIME = 1e-5, 1e-2


@kernel
def explore(
    share: float, pace: float, goal: Vector, pushing: Vector, keys: Keys, t: int, p: Matrix,
    losses: Matrix,
) -> None:  # fmt: skip
    """In a ``share`` of the rounds, push the agent's odds to a random goal, or move at random."""
    for run in range(len(keys)):
        move, draw = int(4 * uniform(keys[run], 4 * t)), uniform(keys[run], 4 * t + 1)
        if t == 0 or uniform(keys[run], 4 * t + 2) < pace:
            # Positions are then as dense as an importance-weighted agent's steps are short.
            goal[run], pushing[run] = (1 / uniform(keys[run], 4 * t + 3) - 1) ** 2, _PUSHING
            if draw < _FAR:
                goal[run], pushing[run] = np.inf if move % 2 else 0.0, 0.9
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
        events[t, run] = 4 * losses[0, run] + 2 * losses[1, run] + (arm[run] > 0)


def record(agent: object, game: ArmsGame, seeds: Keys, share: float) -> Stack:
    """Play, with `explore` in a ``share`` of the rounds. Return ``[odds or event, round, run]``.

    An event is twice the move, plus the side played.
    """
    rounds, pace = zeros(game.horizon), _GOALS_A_RUN / game.horizon
    layers = (
        Layer(explore, share=share, pace=pace, goal=zeros(), pushing=zeros()),
        Layer(note_odds, note_event, odds=rounds, events=rounds),
    )
    game, parts = dataclasses.replace(game, layers=(*game.layers, *layers)), []
    for part in np.array_split(seeds, math.ceil(len(seeds) * game.sequence.arms / _BATCH_CELLS)):
        _, noted = play_batch(agent, game, part.copy()).layers[-1]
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
        (horizon, runs), met = odds.shape, np.sort(odds, axis=None)
        self._floors = _floor(met), _floor(1 / met[::-1])
        positions, self._visited = self._positions(odds), np.unique(self._positions(met).round(9))
        self.first, self._knots = positions[0], self.grid(_KNOTS, snaps=False)
        self._times = 2 * np.log(np.linspace(1, math.sqrt(horizon + 1), _TIME_KNOTS))
        steps, events = np.diff(positions, axis=0).ravel(), events[:-1].ravel().astype(np.int64)
        self._unit = np.median(np.abs(steps[steps != 0])) if steps.any() else 1.0
        move, side = np.divmod(np.arange(2 * len(MOVES)), 2)
        outcomes = 2 * (move if sees_all else MOVES[move, side]) + side
        shape, errors = (len(self._times), len(self._knots)), [np.zeros(1)]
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
