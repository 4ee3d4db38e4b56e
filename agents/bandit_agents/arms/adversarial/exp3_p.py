"""Exp3.P: EXP3 with optimistic gain estimates."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.adversarial.exp3_gain import gain_estimate
from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import is_in_step, place, softmax
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import flag, positive
from bandit_envs.kernels import inline, kernel, zeros


@inline
def _decay(anytime: bool, t: int) -> float:
    return 1 / math.sqrt(t + 1) if anytime else 1.0


@kernel
def policy(
    eta: float, gamma: float, anytime: bool, estimates: Matrix, t: int, p: Matrix, spare: Vector
) -> None:
    decay = _decay(anytime, t)
    softmax(estimates, eta * decay, min(1.0, gamma * decay), p, spare)


@kernel
def update(
    beta: float, anytime: bool, estimates: Matrix, seen_policy: Matrix, seen: Seen,
    record_spare: Vector,
) -> None:  # fmt: skip
    for k in range(len(seen.run)):
        estimates[place(seen, k)] += gain_estimate(seen, k)
    bonus = record_spare
    in_step = is_in_step(seen)
    for k in range(len(seen.run)):
        bonus[k] = beta * _decay(anytime, seen.round[k])
    for i in range(len(estimates)):
        for k in range(len(seen.run)):
            estimates[i, k if in_step else seen.run[k]] -= bonus[k] / seen_policy[i, k]


@dataclass(eq=False)
class Exp3P(ArmsAgent):
    """EXP3 whose gain estimates are upper confidence bounds.

    Every arm adds ``(gain 1{played} + beta) / p`` to G, and
    ``p = (1 - gamma) softmax(eta G) + gamma / K``. With probability 1 - delta, against adaptive
    adversaries too, regret is at most 5.15 sqrt(K T ln(K / delta)). Bubeck and Cesa-Bianchi
    (2012), "Regret Analysis of Stochastic and Nonstochastic Multi-armed Bandit Problems",
    Theorem 3.2.

    Args:
        eta: By default 0.95 sqrt(ln K / (K T)).
        gamma: By default 1.05 sqrt(K ln K / T), and at most 1.
        beta: By default sqrt(ln(K / delta) / (K T)).
        delta: The failure probability that beta is tuned for. ``None`` gives
            beta = sqrt(ln K / (K T)), which serves every confidence level at once.
        anytime: Put t for T, and use the beta that serves every level. An eta, gamma or beta that
            is given is divided by sqrt(t).

    Example:
        >>> round(play(gym.make("AdaptiveEXP3Adversary-v0"), Exp3P(delta=0.01), seed=0).regret)
        85
    """

    eta: float | None = None
    gamma: float | None = None
    beta: float | None = None
    delta: float | None = 0.05
    anytime: bool = False

    def _validate(self) -> None:
        for name, most in ("eta", math.inf), ("gamma", 1), ("beta", math.inf), ("delta", 1):
            if getattr(self, name) is not None:
                positive(name, getattr(self, name), most)
        if flag("anytime", self.anytime) and self.delta not in (None, Exp3P.delta):
            raise ValueError("the anytime form serves every confidence level, and takes no delta")

    def rule(self, game: ArmsDescription) -> Rule:
        arms = game.arms
        rounds = 1 if self.anytime else game.horizon
        delta = 1 if self.anytime or self.delta is None else self.delta
        eta = self.eta or 0.95 * math.sqrt(math.log(arms) / (arms * rounds))
        gamma = self.gamma or 1.05 * math.sqrt(arms * math.log(arms) / rounds)
        beta = self.beta or math.sqrt(math.log(arms / delta) / (arms * rounds))
        values: dict[str, Any] = {"eta": eta, "gamma": gamma, "beta": beta, "anytime": self.anytime}
        return Rule(policy, update, estimates=zeros(arms), **values)
