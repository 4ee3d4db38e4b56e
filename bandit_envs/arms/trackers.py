"""Layers that change nothing, and keep the totals of stronger comparators than one fixed arm.

Like the ledger, they take ``offset`` off every loss.
"""

import numpy as np

from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.kernels import inline, kernel


class WantsPolicy(Layer):
    """Makes every agent give p_t, even one for which that is costly."""

    reads_policy = True


@inline
def find_least(values: Matrix, least: Vector) -> None:
    """Write each run's least value over the arms."""
    arms, runs = values.shape
    for run in range(runs):
        least[run] = values[0, run]
    for i in range(1, arms):
        for run in range(runs):
            least[run] = min(least[run], values[i, run])


@kernel
def count_pulls(pulls: Matrix, arm: Indices) -> None:
    for run in range(len(arm)):
        pulls[np.uint64(arm[run]), run] += 1


@kernel
def add_least_loss(offset: float, total: Vector, losses: Matrix, spare: Vector) -> None:
    least = spare
    find_least(losses, least)
    for run in range(len(total)):
        total[run] += least[run] - offset


@kernel
def add_gap(total: Vector, means: Matrix, arm: Indices, spare: Vector) -> None:
    least = spare
    find_least(means, least)
    for run in range(len(total)):
        total[run] += means[np.uint64(arm[run]), run] - least[run]


class SumsGaps(Layer):
    """Sums how far the mean of the arm played is from the least mean of its round."""

    observe_kernel = add_gap
    reads_means = True


@kernel
def extend_paths(offset: float, paths: Stack, losses: Matrix, spare: Vector) -> None:
    """``paths[s, i] = loss(i) + min(paths[s, i], min_j paths[s - 1, j])``, for s switches."""
    arms, runs = losses.shape
    switched = spare
    # Downwards, so that level s - 1 still holds the last round's totals.
    for s in range(len(paths) - 1, -1, -1):
        for run in range(runs):
            switched[run] = np.inf
        if s > 0:
            for j in range(arms):
                fewer = paths[s - 1, j]
                for run in range(runs):
                    switched[run] = min(switched[run], fewer[run])
        for i in range(arms):
            path = paths[s, i]
            for run in range(runs):
                path[run] = losses[i, run] - offset + min(path[run], switched[run])


@kernel
def add_losses_by_arm_played(offset: float, totals: Stack, arm: Indices, losses: Matrix) -> None:
    arms, runs = losses.shape
    for j in range(arms):
        for run in range(runs):
            totals[np.uint64(arm[run]), j, run] += losses[j, run] - offset
