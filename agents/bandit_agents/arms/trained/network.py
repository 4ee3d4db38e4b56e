"""The network that robust training learns. It is compiled, and needs no torch."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.arms.agent import arms_round
from bandit_agents.arms.trained.files import read_learned, training_of, write_learned
from bandit_agents.arms.trained.learned_rule import MAX_WEIGHT
from bandit_agents.arms.weights import softmax
from bandit_agents.core.agent import Agent
from bandit_agents.core.player import Player
from bandit_envs.arms.features import ESTIMATES, MEAN, PER_ARM, RECENT_MEAN, STEADIED
from bandit_envs.arms.game import ArmsRound
from bandit_envs.arrays import Matrix, Vector, aligned
from bandit_envs.checks import numeric
from bandit_envs.core.features import DISCOUNT, HEADER, TIME_LEFT
from bandit_envs.core.round import Round, count_cells
from bandit_envs.kernels import Steps, bind, kernel

# An arm's inputs are its features, its estimates, and these.
_MEAN_GAP, _RECENT_GAP, _TIME, _ONE, _INPUTS = range(PER_ARM + ESTIMATES, PER_ARM + ESTIMATES + 5)
_UNITS = 8
# Row 0 leads from the inputs straight to the score. Each other row is a hidden unit, and ends with
# the weight of its output.
SHAPE = (1 + _UNITS, _INPUTS + 1)
# Gaps and lags are small, and must move p_t far.
_GAIN = 4.0


@kernel
def _policy(
    weights: Matrix, shown: Matrix, inputs: Matrix, least: Matrix, scores: Matrix, p: Matrix,
    spare: Vector,
) -> None:  # fmt: skip
    arms, runs = p.shape
    for gap, feature in enumerate((MEAN, RECENT_MEAN)):
        for run in range(runs):
            least[gap, run] = np.inf
            for i in range(arms):
                least[gap, run] = min(least[gap, run], shown[run, HEADER + i * PER_ARM + feature])
    for i in range(arms):
        for run in range(runs):
            own = HEADER + i * PER_ARM
            lags = HEADER + arms * PER_ARM + i * ESTIMATES
            for j in range(PER_ARM):
                inputs[j, run] = shown[run, own + j] - 0.5
            for j in range(ESTIMATES):
                inputs[PER_ARM + j, run] = _GAIN * shown[run, lags + j]
            inputs[_MEAN_GAP, run] = _GAIN * (shown[run, own + MEAN] - least[0, run])
            inputs[_RECENT_GAP, run] = _GAIN * (shown[run, own + RECENT_MEAN] - least[1, run])
            inputs[_TIME, run] = 2 * shown[run, TIME_LEFT] - 1
            inputs[_ONE, run] = 1.0
            scores[i, run] = 0.0
        for unit in range(len(weights)):
            for run in range(runs):
                spare[run] = 0.0
            for j in range(_INPUTS):
                weight = weights[unit, j]
                for run in range(runs):
                    spare[run] += weight * inputs[j, run]
            output, floor = (weights[unit, _INPUTS], 0.0) if unit else (1.0, -np.inf)
            for run in range(runs):
                scores[i, run] += output * max(spare[run], floor)
    softmax(scores, 1.0, 0.0, p, spare)


class _NetworkPlayer(Player):
    round: ArmsRound

    def __init__(self, weights: Matrix, round: ArmsRound) -> None:
        super().__init__(round)
        self._history = self.game.new_history(round.runs, DISCOUNT).with_estimates()
        arms, runs = round.policy.shape
        self._values = {"weights": weights, "shown": self._history.features(round.observations())}
        self._values |= {"inputs": aligned(_INPUTS, runs), "least": aligned(2, runs)}
        self._values |= {"scores": aligned(arms, runs), "p": round.policy, "spare": round.spare}

    def choosing(self) -> Steps:
        showing = self._history.showing(loss=self.round.loss, shown=self._values["shown"])
        return [*showing, bind(_policy, self._values), *self.round.drawing()]

    def learning(self) -> Steps:
        round = self.round
        return self._history.recording(played=round.arm, loss=round.loss, p=round.policy.T)

    def cells(self) -> int:
        return count_cells(self._values.values()) + 3 * self._values["shown"].shape[1]


@dataclass(eq=False)
class LearnedNetwork(Agent):
    """One small network scores each arm, and p_t is the softmax of minus the scores.

    It reads the arm's part of ``HistoryFeatures(estimates=True)``, how far its two mean losses
    are above the least, and the time left. It has one hidden layer of rectified units, beside a
    direct path from inputs to score. It plays any number of arms, and has no guarantee.

    Args:
        weights: A row for the direct path, and one for each hidden unit.
        trained: Notes on the training, which do not affect play.
    """

    weights: ArrayLike = field(repr=False)
    trained: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def _validate(self) -> None:
        weights = numeric("weights", self.weights)
        if weights.shape != SHAPE or not (abs(weights) <= MAX_WEIGHT).all():
            raise ValueError(f"weights must have shape {SHAPE}, and lie within ±{MAX_WEIGHT:g}")

    def start(self, round: Round) -> Player:
        return _NetworkPlayer(np.array(self.weights, float, order="C"), arms_round(self, round))

    def training(self) -> dict[str, object]:
        return training_of("network", self.trained)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a zip that holds the weights as JSON. `compare` takes its name as an agent."""
        write_learned(path, "network", np.asarray(self.weights).tolist(), self.trained)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "LearnedNetwork":
        return LearnedNetwork(*read_learned(path, "network"))


def first_weights(rng: np.random.Generator) -> Matrix:
    """Return random hidden units with no output yet, and a direct path that shuns lagging arms."""
    weights = rng.normal(0, 1 / math.sqrt(_INPUTS), SHAPE)
    weights[0], weights[:, _INPUTS] = 0, 0
    weights[0, PER_ARM + STEADIED] = 1.5
    return weights
