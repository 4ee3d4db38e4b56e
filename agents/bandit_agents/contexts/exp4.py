"""Exponential weights over experts, and over the arms of each context."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import loss_estimate, place, softmax
from bandit_agents.contexts.agent import ContextAgent
from bandit_envs.arms.feedback import Seen
from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.checks import positive, real
from bandit_envs.contexts.game import ContextDescription
from bandit_envs.core.layers import State
from bandit_envs.core.round import Description
from bandit_envs.kernels import kernel, zeros


@kernel
def follow_experts(
    eta: float, estimates: Matrix, trust: Matrix, advice: Matrix, p: Matrix, spare: Vector
) -> None:
    arms, runs = p.shape
    softmax(estimates, eta, 0.0, trust, spare)
    for i in range(arms):
        for run in range(runs):
            p[i, run] = 0.0
        for expert in range(len(trust)):
            for run in range(runs):
                p[i, run] += trust[expert, run] * advice[expert * arms + i, run]


@kernel
def charge_experts(
    bias: float, estimates: Matrix, seen_advice: Matrix, seen: Seen, record_spare: Vector
) -> None:
    arms = len(seen_advice) // len(estimates)
    estimate = record_spare
    for k in range(len(seen.run)):
        estimate[k] = loss_estimate(seen, k, bias)
    for expert in range(len(estimates)):
        advised = seen_advice[expert * arms : (expert + 1) * arms]
        for k in range(len(seen.run)):
            arm, run = place(seen, k)
            estimates[expert, run] += advised[arm, k] * estimate[k]


@kernel
def weigh_in_context(
    eta: float, by_visits: bool, estimates: Stack, visits: Matrix, own: Matrix, context: Indices,
    p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    """Exponential weights on this context's estimates, at the rate eta or eta / sqrt(visits)."""
    arms, runs = p.shape
    scale = spare
    for run in range(runs):
        scale[run] = 1 / np.sqrt(visits[np.uint64(context[run]), run] + 1) if by_visits else 1.0
    for i in range(arms):
        for run in range(runs):
            own[i, run] = estimates[np.uint64(context[run]), i, run] * scale[run]
    softmax(own, eta, 0.0, p, spare)


@kernel
def charge_in_context(
    bias: float, estimates: Stack, visits: Matrix, seen_context: Indices, seen: Seen
) -> None:
    for k in range(len(seen.run)):
        here = np.uint64(seen_context[k])
        arm, run = place(seen, k)
        estimates[here, arm, run] += loss_estimate(seen, k, bias)
        visits[here, run] += 1


def _in_each_context(game: ContextDescription, **values: float) -> Rule:
    state: State = {"estimates": zeros(game.contexts, game.arms), "visits": zeros(game.contexts)}
    state |= values
    return Rule(weigh_in_context, charge_in_context, own=zeros(game.arms), **state)


def log_experts(game: ContextDescription) -> float:
    """Return ln N: for the experts given or, with none, for all maps from context to arm."""
    return math.log(game.experts) if game.experts else game.contexts * math.log(game.arms)


@dataclass(eq=False)
class Exp4(ContextAgent):
    """Exponential weights over experts, whose advice it mixes.

    ``q = softmax(-eta L)`` and ``p = sum_n q(n) e(n)``. Expert n adds ``e(n)[arm] loss / p[arm]``
    to L. With the default, pseudo-regret to the best expert is at most sqrt(2 K T ln N). Auer,
    Cesa-Bianchi, Freund and Schapire (2002), "The Nonstochastic Multiarmed Bandit Problem".

    In a game with C contexts and no experts, they are all K^C maps from context to arm. Their
    weights are a product over contexts, so a round takes the time of K arms, whatever C is.

    Args:
        eta: The learning rate; by default sqrt(2 ln N / (K T)).

    Example:
        >>> from bandit_agents import compare
        >>> game = {"means": [[0.2, 0.7]], "experts": [[0], [1]]}
        >>> results = compare("ContextualBandit-v0", [Exp4(), "exp3"], env_kwargs=game)
        >>> ours, exp3 = results.summary().loss
        >>> ours == exp3
        True
    """

    eta: float | None = None

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)

    def bias(self, eta: float) -> float:
        return 0.0

    def rule(self, game: ContextDescription) -> Rule:
        if not (game.experts or game.contexts):
            raise ValueError(
                f"{type(self).__name__} needs experts, and this game shows only features: "
                "give it experts=, or play squarecb or linucb"
            )
        eta = self.eta or math.sqrt(2 * log_experts(game) / (game.arms * game.horizon))
        if not game.experts:
            return _in_each_context(game, eta=eta, bias=self.bias(eta), by_visits=False)
        each = zeros(game.experts)
        return Rule(
            follow_experts, charge_experts, eta=eta, bias=self.bias(eta), estimates=each, trust=each
        )


@dataclass(eq=False)
class Exp4IX(Exp4):
    """Exp4 whose loss estimates are biased low, which bounds their variance.

    It divides by ``p[arm] + gamma``. With the defaults and probability 1 - delta, against adaptive
    adversaries too, regret is at most 2 sqrt(2 K T ln N) + (sqrt(2 K T / ln N) + 1) ln(2 / delta).
    Neu (2015), "Explore no more: Improved high-probability regret bounds for non-stochastic
    bandits".

    Args:
        eta: The learning rate; by default sqrt(2 ln N / (K T)).
        gamma: The implicit exploration; by default eta / 2.

    Example:
        >>> round(play(gym.make("ContextualBandit-v0"), Exp4IX(), seed=0).regret)
        108
    """

    gamma: float | None = None

    def _validate(self) -> None:
        super()._validate()
        if self.gamma is not None:
            real("gamma", self.gamma, 0)

    def bias(self, eta: float) -> float:
        return eta / 2 if self.gamma is None else self.gamma

    def tuned_values(self, game: Description) -> dict[str, Any]:
        values = super().tuned_values(game)
        return values | {"gamma": values["bias"]}


@dataclass(eq=False)
class Exp3Context(ContextAgent):
    """One anytime EXP3 for each context.

    In a context's nth visit the rate is ``eta / sqrt(n)``. With the default, pseudo-regret to the
    best arm of each of C contexts is at most 2 sqrt(C K T ln K). Bubeck and Cesa-Bianchi (2012),
    "Regret Analysis of Stochastic and Nonstochastic Multi-armed Bandit Problems", Chapter 4.

    Args:
        eta: By default sqrt(ln K / K).

    Example:
        >>> round(play(gym.make("ContextualBandit-v0"), Exp3Context(), seed=0).regret)
        82
    """

    eta: float | None = None

    def _validate(self) -> None:
        if self.eta is not None:
            positive("eta", self.eta)

    def rule(self, game: ContextDescription) -> Rule:
        if not game.contexts:
            raise ValueError(
                f"{type(self).__name__} needs contexts that it can count, as means= alone gives: "
                "play squarecb or linucb on features, and exp4 on experts"
            )
        eta = self.eta or math.sqrt(math.log(game.arms) / game.arms)
        return _in_each_context(game, eta=eta, bias=0, by_visits=True)
