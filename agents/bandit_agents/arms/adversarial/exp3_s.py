"""Exp3.S: EXP3 that keeps every arm within reach, and so follows a best arm that changes."""

import math
from dataclasses import dataclass

from bandit_agents.arms.adversarial.exp3 import Exp3
from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import add_up, mix, normalize, place
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.checks import MAX_HORIZON, one_of, positive, whole
from bandit_envs.elementary import exp
from bandit_envs.kernels import inline, kernel, zeros


@kernel
def policy(gamma: float, weights: Matrix, t: int, p: Matrix, spare: Vector) -> None:
    """The weights sum to 1 between rounds."""
    arms, runs = p.shape
    if t == 0:
        for i in range(arms):
            for run in range(runs):
                weights[i, run] = 1 / arms
    add_up(weights, spare)
    mix(weights, spare, gamma, p)


@inline
def _reweigh(weights: Matrix, eta: float, pivot: float, seen: Seen, factor: Vector) -> None:
    """Multiply the weight of each arm seen by ``exp(eta (pivot - loss) / p)``."""
    for i in range(len(seen.run)):
        factor[i] = exp(min(eta * (pivot - seen.loss[i]) / seen.p[i], 600.0))
    for i in range(len(seen.run)):
        # Two late losses of one arm must not overflow.
        weights[place(seen, i)] = min(weights[place(seen, i)] * factor[i], 1e290)


@kernel
def auer_update(
    eta: float, share: float, weights: Matrix, seen: Seen, spare: Vector, record_spare: Vector
) -> None:
    arms, runs = weights.shape
    _reweigh(weights, eta, 1.0, seen, record_spare)
    for i in range(arms):
        for run in range(runs):
            weights[i, run] += math.e * share / arms
    normalize(weights, 0.0, spare)


@kernel
def fixed_share_update(
    eta: float, share: float, weights: Matrix, seen: Seen, spare: Vector, record_spare: Vector
) -> None:
    _reweigh(weights, eta, 0.0, seen, record_spare)
    normalize(weights, share, spare)


@dataclass(eq=False)
class Exp3S(ArmsAgent):
    """EXP3 that competes with the best sequence of arms that has S switches.

    ``p = (1 - gamma) w / W + gamma / K``, where W is the sum of the weights w. The arm played has
    its weight multiplied by ``exp(eta (1 - loss) / p)``, and every arm gains ``e W / (K T)``. On
    oblivious losses, mean regret against S switches is at most 2 sqrt((e - 1) K T C), with
    C = (S + 1) ln(K T) + e. Auer, Cesa-Bianchi, Freund and Schapire (2002), "The Nonstochastic
    Multiarmed Bandit Problem", Section 8.

    Args:
        switches: S.
        eta: By default gamma / K.
        gamma: By default sqrt(K C / ((e - 1) T)), and at most 1.
        form: ``"auer"``, or ``"fixed-share"``, which works on losses and takes no gamma:
            ``p <- (1 - a) normalized(p exp(-eta estimate)) + a / K`` with a = S / (T - 1). Its eta
            is sqrt(2 C / (K T)) and its bound sqrt(2 K T C), where C = (S + 1) ln K + (T - 1) H(a)
            and H is the binary entropy.

    Example:
        >>> round(play(gym.make("SwitchingBandit-v0"), Exp3S(switches=3), seed=0).regret)
        84
    """

    switches: int = 3
    eta: float | None = None
    gamma: float | None = None
    form: str = "auer"

    def _validate(self) -> None:
        whole("switches", self.switches, 0, MAX_HORIZON)
        if self.eta is not None:
            positive("eta", self.eta)
        if self.gamma is not None:
            positive("gamma", self.gamma, 1)
        if one_of("form", self.form, ["auer", "fixed-share"]) != "auer" and self.gamma:
            raise ValueError("the fixed-share form explores through its share, and takes no gamma")

    def complexity(self, game: ArmsDescription) -> float:
        """Return C, the price of describing a sequence of arms with S switches."""
        switches = min(self.switches, game.horizon - 1)
        if self.form == "auer":
            return (switches + 1) * math.log(game.arms * game.horizon) + math.e
        counts = [count for count in (switches, game.horizon - 1 - switches) if count]
        entropy = sum(count * math.log((game.horizon - 1) / count) for count in counts)
        return (switches + 1) * math.log(game.arms) + entropy

    def rule(self, game: ArmsDescription) -> Rule:
        arms = game.arms
        horizon = game.horizon
        complexity = self.complexity(game)
        if self.form == "auer":
            gamma = self.gamma or min(1, math.sqrt(arms * complexity / (math.e - 1) / horizon))
            eta = self.eta or gamma / arms
            share = 1 / horizon
            return Rule(policy, auer_update, eta=eta, gamma=gamma, share=share, weights=zeros(arms))
        eta = self.eta or math.sqrt(2 * complexity / (arms * horizon))
        if self.switches == 0:  # Nothing would bring back a weight that underflowed.
            return Exp3(eta).rule(game)
        share = min(1, self.switches / max(horizon - 1, 1))
        return Rule(policy, fixed_share_update, eta=eta, gamma=0, share=share, weights=zeros(arms))
