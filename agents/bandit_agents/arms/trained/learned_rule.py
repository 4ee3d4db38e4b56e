"""The agent that robust training learns: weights on loss estimates, with every choice tunable."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.trained.files import read_learned, training_of, write_learned
from bandit_agents.arms.weights import normalize
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.checks import one_of, real
from bandit_envs.elementary import exp, log
from bandit_envs.kernels import inline, kernel, zeros

MAX_WEIGHT = 8.0

SCHEDULES = ("rate", "greed", "exploration", "implicit", "forgetting")
WEIGHTS = (
    *(f"{name}{part}" for name in SCHEDULES for part in ("", "_power", "_slope")),
    *("tail", "memory", "prior", "own_baseline", "shared_baseline", "baseline", "optimism"),
)


@inline
def _at(schedule: Vector, t: int, horizon: float) -> float:
    """``exp(a + b ln s + c s)``, where s is the share of the horizon played."""
    a, b, c = schedule
    share = (t + 1) / horizon
    return exp(min(a + b * log(share) + c * share, 50.0))


@kernel
def policy(
    horizon: float, rate: Vector, greed: Vector, exploration: Vector, tail: float, optimism: float,
    estimates: Matrix, means: Matrix, counts: Matrix, t: int, p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    """``means`` are the running means, less 1/2."""
    arms, runs = p.shape
    least = spare
    rate_now = _at(rate, t, horizon)
    greed_now = _at(greed, t, horizon)
    for run in range(runs):
        least[run] = np.inf
    for i in range(arms):
        for run in range(runs):
            hope = means[i, run] - optimism / math.sqrt(1 + counts[i, run])
            p[i, run] = rate_now * estimates[i, run] + greed_now * hope
        for run in range(runs):
            least[run] = min(least[run], p[i, run])
    for i in range(arms):
        for run in range(runs):
            p[i, run] = exp(-tail * log(1 + (p[i, run] - least[run]) / tail))
    normalize(p, min(_at(exploration, t, horizon), 1.0), least)


@kernel
def update(
    horizon: float, implicit: Vector, forgetting: Vector, memory: float, prior: float,
    own_baseline: float, shared_baseline: float, baseline: float, estimates: Matrix, means: Matrix,
    counts: Matrix, t: int, p: Matrix, arm: Indices, loss: Vector, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = p.shape
    shared = spare
    bias = _at(implicit, t, horizon) + 1e-12
    kept = exp(-_at(forgetting, t, horizon))
    for run in range(runs):
        shared[run] = baseline
    for i in range(arms):
        for run in range(runs):
            shared[run] += shared_baseline * p[i, run] * means[i, run]
    for i in range(arms):
        for run in range(runs):
            played = 1.0 if arm[run] == i else 0.0
            guess = own_baseline * means[i, run] + shared[run]
            surprise = played * (loss[run] - 0.5 - guess) / (p[i, run] + bias)
            estimates[i, run] = kept * estimates[i, run] + guess + surprise
        for run in range(runs):
            played = 1.0 if arm[run] == i else 0.0
            counts[i, run] += played
            step = played / min(counts[i, run] + prior + 1e-12, memory)
            means[i, run] += step * (loss[run] - 0.5 - means[i, run])


@dataclass(eq=False)
class LearnedRule(ArmsAgent):
    """Weights on loss estimates, whose rates and estimator are learned. It has no guarantee.

    Each arm has a running mean m of its losses and an estimate L of their total, which adds
    ``guess + (loss - guess) / (p + implicit)`` when played and ``guess`` otherwise. The guess is
    linear in the running means. An arm's score is ``rate L + greed (m - optimism / sqrt(1 + n))``,
    and its weight ``(1 + lag / tail) ** -tail``, where the lag is from the least score. A long
    tail gives exponential weights, and 2 is close to Tsallis-INF.

    Args:
        weights: By name, each a departure from a default that is scaled to the game.
        trained: Notes on the training, which do not affect play.
    """

    weights: Mapping[str, float] = field(default_factory=dict, repr=False)
    trained: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def _validate(self) -> None:
        if not isinstance(self.weights, Mapping):
            raise ValueError(f"weights must be a dict by name, got {self.weights!r}")
        for name, weight in self.weights.items():
            real(one_of("weight", name, WEIGHTS), weight, -MAX_WEIGHT, MAX_WEIGHT)

    def rule(self, game: ArmsDescription) -> Rule:
        x = dict.fromkeys(WEIGHTS, 0.0) | dict(self.weights)
        root = math.sqrt(game.horizon)
        defaults = 3 / root, 1.0, 0.1 / root, 0.3 / root, 0.1 / game.horizon
        values: dict[str, Any] = {
            # ln s is the widest of a schedule's three terms.
            name: np.array([x[name] + np.log(default), x[f"{name}_power"] / 3, x[f"{name}_slope"]])
            for name, default in zip(SCHEDULES, defaults, strict=True)
        }
        values |= dict.fromkeys(["estimates", "means", "counts"], zeros(game.arms))
        return Rule(
            policy,
            update,
            horizon=game.horizon,
            tail=3 * np.exp(x["tail"]),
            memory=root * np.exp(x["memory"]) + 1,
            prior=np.exp(x["prior"]),
            own_baseline=x["own_baseline"] / 2 + 0.5,
            shared_baseline=x["shared_baseline"] / 2 + 0.25,
            baseline=x["baseline"] / 4,
            optimism=x["optimism"] / 2,
            **values,
        )

    def training(self) -> dict[str, object]:
        return training_of("rule", self.trained)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a zip that holds the weights as JSON. `compare` takes its name as an agent."""
        write_learned(path, "rule", self.weights, self.trained)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "LearnedRule":
        return LearnedRule(*read_learned(path, "rule"))
