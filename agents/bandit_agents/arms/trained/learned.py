"""``learned``: one rule for any number of arms and rounds, with constants found by training."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandit_agents.arms.adversarial import tsallis
from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import numeric
from bandit_envs.elementary import exp, log
from bandit_envs.kernels import inline, kernel, zeros
from bandit_envs.saved.documents import read_document

FORMAT = "bandit-envs learned agent"
VERSION = 1
SHIPPED = Path(__file__).with_suffix(".json")
CONSTANTS = ("rate", "decay", "bonus", "bonus_slope", "implicit", "baseline", "forgetting")
MAX_WEIGHT = 4.0


def size_terms(arms: int, horizon: int) -> Vector:
    """Each constant is linear in these: 1, how many the arms are, and how short the game is."""
    return np.array([1, min(math.log(arms / 2, 25), 1), min(math.sqrt(100 * arms / horizon), 1)])


@inline
def _rate_at(rate: float, decay: float, share: float) -> float:
    return rate * exp(-decay * log(2 * share + 0.04))


@kernel
def update(
    horizon: float, rate: float, decay: float, bonus: float, bonus_slope: float, implicit: float,
    baseline: float, forgetting: float, estimates: Matrix, t: int, p: Matrix, seen: Seen,
) -> None:  # fmt: skip
    """``estimates`` are kept times the rate, so the policy needs none."""
    arms, runs = p.shape
    share = (t + 1) / horizon
    step = _rate_at(rate, decay, share)
    kept = step / _rate_at(rate, decay, t / horizon) * exp(-forgetting / horizon)
    # With less than baseline * implicit, a neglected arm with no loss could stay neglected.
    lift = step * (baseline * implicit + bonus * exp(bonus_slope * (share - 0.5)))
    for i in range(arms):
        for run in range(runs):
            estimates[i, run] = kept * estimates[i, run] - lift / (p[i, run] + implicit)
    for i in range(len(seen.run)):
        estimates[place(seen, i)] += step * (seen.loss[i] - baseline) / (seen.p[i] + implicit)


@dataclass(eq=False)
class Learned(ArmsAgent):
    """A rule trained for a low worst case and low regret on iid losses. It has no proof.

    ``p[i] = (rate_t L[i] - x)**-2``, where x makes the sum 1, as in Tsallis-INF. The arm played
    adds ``(loss - baseline) / (p + implicit)`` to L, as in Exp3-IX but centred near 1/2. Every
    arm takes off ``bonus_t / (p + implicit)``, as in Exp3.P, so that none stays shut out. The rate
    is of order 1 / sqrt(T), and ``bonus`` and ``implicit`` of order 1 / sqrt(K T).
    ``python -m bandit_agents.attacks.retrain`` finds the constants.

    Args:
        weights: A file that retraining wrote, or its ``weights``; by default the shipped ones.

    Example:
        >>> from bandit_agents import compare
        >>> ours, theirs = compare("StochasticBandit-v0", ["learned", "exp3-ix"]).summary().regret
        >>> ours < 0.7 * theirs
        True
    """

    weights: Mapping[str, Sequence[float]] | str | os.PathLike[str] | None = None

    takes_delays = False

    def _validate(self) -> None:
        given = SHIPPED if self.weights is None else self.weights
        if isinstance(given, str | os.PathLike):
            content = Path(given).expanduser().read_bytes()
            given = read_document(content, str(given), FORMAT, VERSION, ["weights"])["weights"]
        if not isinstance(given, Mapping) or given.keys() != set(CONSTANTS):
            raise ValueError(f"weights must be a file, or a dict of {', '.join(CONSTANTS)}")
        self._table = numeric("weights", [given[name] for name in CONSTANTS])
        if self._table.shape[1:] != (3,) or not (np.abs(self._table) <= MAX_WEIGHT).all():
            raise ValueError(f"each constant needs three weights, none beyond ±{MAX_WEIGHT:g}")

    def rule(self, game: ArmsDescription) -> Rule:
        # Summed in a fixed order, so that no library of matrices changes a seed's run.
        terms = (self._table * size_terms(game.arms, game.horizon)).tolist()
        x = {name: math.fsum(row) for name, row in zip(CONSTANTS, terms, strict=True)}
        small = 1 / math.sqrt(game.arms * game.horizon)
        state: dict[str, Any] = dict.fromkeys(["y", "least", "total", "slope"], zeros())
        state["estimates"] = zeros(game.arms)
        return Rule(
            tsallis.policy,
            update,
            eta=2.0,
            anytime=False,
            horizon=game.horizon,
            rate=2.2 * math.exp(x["rate"] / 2) / math.sqrt(game.horizon),
            decay=0.2 + x["decay"] / 4,
            bonus=0.12 * math.exp(1.5 * x["bonus"]) * small,
            bonus_slope=2 * x["bonus_slope"],
            implicit=0.2 * math.exp(1.5 * x["implicit"]) * small,
            baseline=0.5 + x["baseline"] / 8,
            forgetting=x["forgetting"],
            **state,
        )
