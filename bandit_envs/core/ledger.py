"""The regret ledger, which scores every agent through every interface."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_envs.arrays import Vector

CURVE_POINTS = 50
"""How many checkpoints a regret curve has, if each is cheap to score."""

PerRun = Any
"""A run's number or point; from a vector environment, an array with one for each run."""
Scores = dict[str, np.ndarray]
"""The fields of `Score` for a batch, each with runs on its first axis."""


@dataclass(frozen=True)
class Score:
    """The score of the rounds so far. For a vector environment each field is an array.

    Attributes:
        regret: ``loss - best_loss``, never clipped.
        expected_regret: The same with each round's loss averaged under p_t. NaN unless p_t was
            given every round.
        loss: The agent's total loss.
        best_loss: The total loss of the best fixed action in hindsight.
        best_action: That action.

    Example:
        >>> env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=10)
        >>> result = play(env, "ucb1")
        >>> result.loss, result.best_loss, result.regret, result.best_action
        (2.0, 0.0, 2.0, 0)
    """

    regret: PerRun
    expected_regret: PerRun
    loss: PerRun
    best_loss: PerRun
    best_action: PerRun


def balance(
    paid: Vector,
    expected: Vector,
    best: Vector,
    best_action: np.ndarray,
    offset: float | np.ndarray,
) -> Scores:
    """Set the agent's totals against the best fixed action's. Each is given less ``offset``.

    Ledgers take a constant off every loss, so that a large one cannot round the regret away.
    """
    return {
        "regret": paid - best,
        "expected_regret": expected - best,
        "loss": paid + offset,
        "best_loss": best + offset,
        "best_action": best_action,
    }


def known(scores: Scores, run: int) -> dict[str, Any]:
    """Return one run's score for ``info``, which holds no NaN."""
    return {name: x for name, x in of_run(scores, run).items() if not _has_nan(x)}


def _has_nan(value: float | np.ndarray) -> bool:
    return bool(np.isnan(value).any()) if isinstance(value, np.ndarray) else math.isnan(value)


def of_run(columns: dict[str, np.ndarray], run: int) -> dict[str, Any]:
    """Return one run's entries, with numbers as Python's own."""
    return {
        name: column.item(run) if column.ndim == 1 else column[run]
        for name, column in columns.items()
    }


class UnknownBestError(RuntimeError):
    """The best fixed action could not be found. ``score`` still holds the agent's loss."""

    score: Score | None = None
