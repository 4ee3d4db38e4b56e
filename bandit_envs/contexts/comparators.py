"""What regret is measured against, where the best arm depends on the context.

Each keeps ``totals[group, candidate, run]``, and takes the best candidate of each group. As in the
ledger, ``offset`` is taken off every loss.
"""

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.kernels import kernel

BEST_EXPERT = "best expert"
BEST_MAP = "best arm per context"
LABEL = "label"
BEST_OF_ROW = "best arm per row"


@kernel
def add_by_context(offset: float, totals: Stack, row: Indices, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            totals[np.uint64(row[run]), i, run] += losses[i, run] - offset


@kernel
def add_by_expert(
    offset: float, totals: Stack, advice: Matrix, losses: Matrix, spare: Vector
) -> None:
    (arms, runs), mean = losses.shape, spare
    for expert in range(totals.shape[1]):
        for run in range(runs):
            mean[run] = 0.0
        for i in range(arms):
            for run in range(runs):
                mean[run] += advice[expert * arms + i, run] * (losses[i, run] - offset)
        for run in range(runs):
            totals[0, expert, run] += mean[run]


@kernel
def add_label(offset: float, totals: Stack, labels: Indices, row: Indices, losses: Matrix) -> None:
    for run in range(len(row)):
        totals[0, 0, run] += losses[labels[row[run]], run] - offset


@kernel
def add_least(offset: float, totals: Stack, losses: Matrix, spare: Vector) -> None:
    arms, runs = losses.shape
    for run in range(runs):
        spare[run] = losses[0, run]
    for i in range(1, arms):
        for run in range(runs):
            spare[run] = min(spare[run], losses[i, run])
    for run in range(runs):
        totals[0, 0, run] += spare[run] - offset


KERNELS = {
    BEST_EXPERT: add_by_expert,
    BEST_MAP: add_by_context,
    LABEL: add_label,
    BEST_OF_ROW: add_least,
}
