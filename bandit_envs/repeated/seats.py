"""Each seat plays a K-armed game of its own, with its own ledger, whose losses the others set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_envs.arms.game import ArmsBatch, ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.recorded import Blank
from bandit_envs.arrays import Indices, Keys, Matrix, Stack, sum_rows
from bandit_envs.core.layers import State
from bandit_envs.core.ledger import Scores, of_run
from bandit_envs.core.round import nearest_zero
from bandit_envs.envs.single import BanditEnv
from bandit_envs.envs.vector import BanditVectorEnv
from bandit_envs.kernels import kernel, zeros
from bandit_envs.repeated.matrix import MatrixGame
from bandit_envs.streams import stream_keys


@kernel
def _tally(offset: float, pulls: Matrix, totals: Stack, arm: Indices, losses: Matrix) -> None:
    arms, runs = losses.shape
    for run in range(runs):
        played = np.uint64(arm[run])
        pulls[played, run] += 1
        for j in range(arms):
            totals[played, j, run] += losses[j, run] - offset


class OtherPlayers(Layer):
    """Marks the losses as set by the others, who see the past and not p_t, and keeps a tally.

    The tally is how often each arm was played, and every arm's total loss in those rounds.
    """

    observe_kernel = _tally
    sets_losses = True


def seat_game(matrix: MatrixGame, seat: int, horizon: int, actions: str = "arm") -> ArmsGame:
    """Return the game as one seat meets it. Its steps need `MatrixGame.filling`."""
    arms = matrix.arms[seat]
    bounds = matrix.loss_ranges[seat]
    blank = Blank(arms)
    blank.names, blank.loss_range = matrix.arm_names, bounds
    others = OtherPlayers(offset=nearest_zero(bounds), pulls=zeros(arms), totals=zeros(arms, arms))
    return ArmsGame(blank, horizon, actions, layers=(others,))


def seat_seeds(seeds: Keys, seat: int, own_seat: int = 0) -> Keys:
    """One seat has the runs' own seeds. The others' are below 2**32, as every generator accepts."""
    return seeds if seat == own_seat else stream_keys(seeds, f"seat {seat}") >> np.uint64(32)


@dataclass(frozen=True)
class JointScore:
    """The score of all players, over the rounds so far. The first four have an entry a seat.

    Attributes:
        loss: Each player's total loss.
        regret: That less the total of its best fixed arm, against what the others played.
        swap_regret: The same against the best rule "whenever I played i, play j".
        frequencies: The share of the rounds in which each played each arm: its average play.
        nash_conv: The sum of what the players would gain by a best response to average play.
        last_nash_conv: The same for the latest p_t. NaN unless every player gave it.
        coarse_gap: The most that a player would gain, a round, by a fixed arm. It may be negative.
        correlated_gap: The most that one would gain, a round, by a rule of swaps.
    """

    loss: np.ndarray
    regret: np.ndarray
    swap_regret: np.ndarray
    frequencies: list[np.ndarray]
    nash_conv: float
    last_nash_conv: float
    coarse_gap: float
    correlated_gap: float


def _tally_of(batch: ArmsBatch) -> State:
    return batch.layers[0][1]


def frequencies(batch: ArmsBatch) -> Matrix:
    """Return a seat's average play, ``[arm, run]``."""
    return _tally_of(batch)["pulls"] / batch.t


def joint_scores(matrix: MatrixGame, seats: Sequence[ArmsBatch]) -> Scores:
    """Return the numbers of `JointScore`, with runs on the first axis and seats on the second."""
    rounds = seats[0].t
    regret = np.array([seat.regrets() for seat in seats]).T
    swap = np.array([x.ledger["paid"] - sum_rows(_tally_of(x)["totals"].min(1)) for x in seats]).T
    return {
        "loss": np.array([seat.scores()["loss"] for seat in seats]).T,
        "regret": regret,
        "swap_regret": swap,
        "nash_conv": matrix.nash_conv([frequencies(seat) for seat in seats]),
        "last_nash_conv": matrix.nash_conv([seat.round.policy for seat in seats]),
        "coarse_gap": regret.max(axis=1) / rounds,
        "correlated_gap": swap.max(axis=1) / rounds,
    }


class HoldsSeats:
    """Holds every seat of a matrix game: a batch of ``RepeatedGame-v0``, or a `parallel_env`."""

    matrix: MatrixGame

    @property
    def seats(self) -> list[ArmsBatch]:
        raise NotImplementedError


def _checked_scores(holder: object) -> Scores:
    """Average play goes under each seat's number."""
    if not isinstance(holder, HoldsSeats):
        raise TypeError("expected a RepeatedGame-v0, single or from make_vec, or a parallel_env")
    seats = holder.seats
    if seats[0].t == 0:
        raise ValueError("no round has been played, so there is no average play to score")
    if any(x.game.switching_cost or any(y.sets_losses for y in x.game.layers[1:]) for x in seats):
        raise ValueError("a wrapper changes the losses, so they are not those of the matrix game")
    averages = {str(number): frequencies(seat).T for number, seat in enumerate(seats)}
    return joint_scores(holder.matrix, seats) | averages


def joint_score(env: object) -> JointScore:
    """Return every player's score, in a ``RepeatedGame-v0`` or in a `parallel_env`.

    For a vector environment, every array gains a first axis, with a row for each environment.
    """
    base = getattr(env, "unwrapped", env)
    if isinstance(base, BanditVectorEnv):
        scores: dict[str, Any] = base.read(_checked_scores)
    else:
        scores = of_run(_checked_scores(base.batch if isinstance(base, BanditEnv) else base), 0)
    averages = [scores.pop(name) for name in list(scores) if name.isdigit()]
    return JointScore(frequencies=averages, **scores)
