"""What a learning adversary sees: p_t, and a summary of the past."""

import math
from typing import Any

import numpy as np

from bandit_envs.arrays import Indices, Matrix
from bandit_envs.elementary import log
from bandit_envs.kernels import kernel, zeros

# The view has a block of K features for each of these, and then the share of time left.
POLICY, RARITY, REGRET, LAST_ARM, LAST_LOSSES, BLOCKS = range(6)


def view_size(arms: int) -> int:
    return BLOCKS * arms + 1


def past_state(arms: int, horizon: int) -> dict[str, Any]:
    """Declare what `remember` keeps, and `write_view` reads."""
    return dict.fromkeys(["regrets", "last_arm", "last_losses"], zeros(arms)) | {"horizon": horizon}


@kernel
def remember(
    regrets: Matrix, last_arm: Matrix, last_losses: Matrix, arm: Indices, losses: Matrix
) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            regrets[i, run] += losses[np.uint64(arm[run]), run] - losses[i, run]
            last_arm[i, run] = arm[run] == i
            last_losses[i, run] = losses[i, run]


@kernel
def write_view(
    horizon: float, regrets: Matrix, last_arm: Matrix, last_losses: Matrix, t: int, p: Matrix,
    view: Matrix,
) -> None:  # fmt: skip
    """Write ``view[feature, run]``, in [-1, 1]."""
    arms, runs = p.shape
    # The logarithm tells apart the small weights at which importance weighting is weakest.
    floor = 1 / (horizon * arms)
    for i in range(arms):
        for run in range(runs):
            view[POLICY * arms + i, run] = min(p[i, run], 1.0)
            view[RARITY * arms + i, run] = min(log(max(p[i, run], floor)) / log(floor), 1.0)
            regret = regrets[i, run]
            view[REGRET * arms + i, run] = regret / (abs(regret) + math.sqrt(horizon))
        for run in range(runs):
            view[LAST_ARM * arms + i, run] = last_arm[i, run]
            view[LAST_LOSSES * arms + i, run] = last_losses[i, run]
    for run in range(runs):
        view[BLOCKS * arms, run] = 1 - t / horizon
