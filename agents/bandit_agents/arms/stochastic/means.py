"""Each arm's pulls and mean loss, for the agents that are built on them."""

import math
from typing import Any

import numpy as np

from bandit_agents.arms.weights import place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.kernels import inline, kernel, zeros


def means_state(game: ArmsDescription) -> dict[str, Any]:
    """Declare what `record` keeps. A width is 1 / sqrt(pulls), times the arm's ``noise_shares``.

    Those are 1, unless an arm's Gaussian noise is less than the greatest.
    """
    sigmas = np.array(game.arm_sigmas) if game.arm_sigmas else np.ones(game.arms)
    state: dict[str, Any] = dict.fromkeys(["pulls", "totals", "means", "widths"], zeros(game.arms))
    return state | {"noise_shares": sigmas / sigmas.max()}


def scaled_sigma(game: ArmsDescription) -> float | None:
    """Return the deviation of Gaussian noise, in the losses that kernels see."""
    low, high = game.loss_range
    return game.sigma / (high - low) if game.sigma else None


@inline
def record(
    noise_shares: Vector, pulls: Matrix, totals: Matrix, means: Matrix, widths: Matrix, seen: Seen
) -> None:
    for i in range(len(seen.run)):
        at = place(seen, i)
        count = pulls[at] + 1
        total = totals[at] + seen.loss[i]
        pulls[at], totals[at] = count, total
        means[at] = total / count
        widths[at] = noise_shares[seen.arm[i]] / math.sqrt(count)


means_update = kernel(record)


@inline
def point_mass(chosen: Vector, p: Matrix) -> None:
    """Put all of each run's weight on the arm ``chosen[run]``."""
    arms, runs = p.shape
    for i in range(arms):
        for run in range(runs):
            p[i, run] = 1.0 if chosen[run] == i else 0.0


@inline
def opening_turn(t: int, spare: Vector, p: Matrix) -> None:
    """Play arm t, as these agents do in their first K rounds."""
    for run in range(len(spare)):
        spare[run] = t
    point_mass(spare, p)


@inline
def unseen_index(i: int, arms: int, t: int) -> float:
    """Arms with no loss seen yet come first, and take turns."""
    return -1e300 / (1 + (i - t) % arms)


@inline
def play_least(
    indices: Matrix, pulls: Matrix, chosen: Vector, t: int, p: Matrix, spare: Vector
) -> None:
    """Play an unseen arm, or else the first with the least index. ``p`` may be ``indices``."""
    arms, runs = p.shape
    least = spare
    for run in range(runs):
        least[run] = np.inf
    for i in range(arms):
        unseen = unseen_index(i, arms, t)
        for run in range(runs):
            index = indices[i, run] if pulls[i, run] > 0 else unseen
            chosen[run] = i if index < least[run] else chosen[run]
            least[run] = min(least[run], index)
    point_mass(chosen, p)
