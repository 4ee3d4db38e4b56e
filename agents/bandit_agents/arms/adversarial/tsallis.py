"""Follow the regularized leader with the 1/2-Tsallis entropy: INF and Tsallis-INF."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import importance_weighted_update, is_in_step, place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arms.trackers import find_least
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import one_of, positive
from bandit_envs.kernels import inline, kernel, zeros

_MOST_STEPS = 50


@inline
def _rate(eta: float, anytime: bool, t: int) -> float:
    return eta / math.sqrt(t + 1) if anytime else eta


@kernel
def policy(
    eta: float, anytime: bool, estimates: Matrix, y: Vector, least: Vector, total: Vector,
    slope: Vector, t: int, p: Matrix,
) -> None:  # fmt: skip
    """``p[i] = (eta (L[i] - min L) / 2 + y) ** -2``, with the y >= 1 that makes the sum 1.

    Newton's method runs on ``sum(p) ** -0.5``, which is concave and nearly straight in y. It
    starts from the last round's y.
    """
    arms, runs = p.shape
    half_rate = _rate(eta, anytime, t) / 2
    tolerance = 1e-12 + arms * 2.0**-52
    find_least(estimates, least)
    if t == 0:
        for run in range(runs):
            y[run] = math.sqrt(arms)
    for _ in range(_MOST_STEPS):
        for run in range(runs):
            total[run] = slope[run] = 0.0
        for i in range(arms):
            for run in range(runs):
                root = 1 / (half_rate * (estimates[i, run] - least[run]) + y[run])
                p[i, run] = root * root
                total[run] += root * root
                slope[run] += root * root * root
        unsolved = 0
        for run in range(runs):
            # A solved run stays as it is, so that the others in its batch cannot change it.
            is_off = abs(total[run] - 1) > tolerance
            step = total[run] * (math.sqrt(total[run]) - 1) / slope[run]
            y[run] = max(y[run] + step if is_off else y[run], 1.0)
            unsolved += is_off
        if not unsolved:
            break


@kernel
def reduced_variance_update(
    eta: float, anytime: bool, estimates: Matrix, seen_policy: Matrix, seen: Seen,
    record_spare: Vector,
) -> None:  # fmt: skip
    """An arm that is played ``often`` enough has its loss estimated about the baseline 1/2."""
    often = record_spare
    in_step = is_in_step(seen)
    for k in range(len(seen.run)):
        often[k] = _rate(eta, anytime, seen.round[k]) ** 2
    for i in range(len(estimates)):
        for k in range(len(seen.run)):
            baseline = 0.5 if seen_policy[i, k] >= often[k] else 0.0
            estimates[i, k if in_step else seen.run[k]] += baseline
    for k in range(len(seen.run)):
        baseline = 0.5 if seen.p[k] >= often[k] else 0.0
        estimates[place(seen, k)] += (seen.loss[k] - baseline) / seen.p[k]


def _state(arms: int) -> dict[str, Any]:
    return {"estimates": zeros(arms)} | dict.fromkeys(["y", "least", "total", "slope"], zeros())


# Each estimator's update, and its default eta.
ESTIMATORS = {"rv": (reduced_variance_update, 4.0), "iw": (importance_weighted_update, 2.0)}


@dataclass(eq=False)
class TsallisINF(ArmsAgent):
    """The best of both worlds: sqrt(K T) regret against an adversary, and ln T on iid losses.

    ``p[i] = 4 / (eta_t (L[i] - x))**2`` with ``eta_t = eta / sqrt(t)``, where x makes the sum 1.
    It needs no horizon. Pseudo-regret is at most 2 sqrt(K T) + 14 K ln T + 16, or 4 sqrt(K T)
    with importance weights, and logarithmic where the gaps are constant. Zimmert and Seldin
    (2021), "Tsallis-INF: An Optimal Algorithm for Stochastic and Adversarial Bandits".

    Args:
        eta: By default 4, or 2 with importance weights.
        estimator: ``"iw"`` (importance weights) adds ``loss / p`` to the L of the arm played.
            ``"rv"`` (reduced variance) adds ``b + (loss - b) 1{played} / p`` to every arm's,
            where b is 1/2 if ``p >= eta_t**2``, else 0.

    Example:
        >>> round(play(gym.make("ConstrainedBandit-v0"), TsallisINF(), seed=0).regret)
        67
    """

    eta: float | None = None
    estimator: str = "rv"

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta, 1e50)
        one_of("estimator", self.estimator, ESTIMATORS)

    def rule(self, game: ArmsDescription) -> Rule:
        update, eta = ESTIMATORS[self.estimator]
        return Rule(policy, update, eta=self.eta or eta, anytime=True, **_state(game.arms))


@dataclass(eq=False)
class INF(ArmsAgent):
    """The implicitly normalized forecaster, whose regret has no ln K factor.

    ``p[i] = 4 / (eta (L[i] - x))**2``, where x makes the sum 1, and the arm played adds
    ``loss / p`` to L. Pseudo-regret is at most 2 sqrt(2 K T). Audibert and Bubeck (2009),
    "Minimax Policies for Adversarial and Stochastic Bandits". Its anytime form is
    ``TsallisINF(estimator="iw")``.

    Args:
        eta: The learning rate; by default sqrt(8 / T).

    Example:
        >>> round(play(gym.make("LowerBoundBandit-v0"), INF(), seed=0).regret)
        49
    """

    eta: float | None = None

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta, 1e50)

    def rule(self, game: ArmsDescription) -> Rule:
        eta = self.eta or math.sqrt(8 / game.horizon)
        return Rule(policy, importance_weighted_update, eta=eta, anytime=False, **_state(game.arms))
