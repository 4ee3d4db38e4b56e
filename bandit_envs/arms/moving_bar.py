"""The moving bar: an adaptive adversary that forces regret of order sqrt(K T ln K)."""

import math

from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Keys, Matrix, Vector
from bandit_envs.draws import normals
from bandit_envs.kernels import kernel, zeros


@kernel
def draw_against_bars(
    first_count: float, bars: Matrix, draws: Matrix, keys: Keys, t: int, losses: Matrix,
    spare: Vector,
) -> None:  # fmt: skip
    arms, runs = losses.shape
    if t == 0:
        normals(keys, 0, False, bars, spare)
        for i in range(arms):
            for run in range(runs):
                bars[i, run] /= math.sqrt(first_count)
    normals(keys, t + 1, False, draws, spare)
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = 1.0 if draws[i, run] > bars[i, run] else 0.0


@kernel
def move_played_bar(
    first_count: float, plays: Matrix, bars: Matrix, draws: Matrix, arm: Indices
) -> None:
    for run in range(len(arm)):
        i = arm[run]
        plays[i, run] += 1
        bars[i, run] += (draws[i, run] - bars[i, run]) / (first_count + plays[i, run])


def moving_bar(arms: int, horizon: int) -> Layer:
    """Return the adversary of ``AdaptiveLowerBound-v0``. Its first bars are a run's instance."""
    state = {name: zeros(arms) for name in ("plays", "bars", "draws")}
    first_count = horizon / (8 * arms)
    return Layer(
        draw_against_bars, move_played_bar, first_count=first_count, draws_instance=True, **state
    )
