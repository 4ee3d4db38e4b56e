"""Agents that learn more slowly, the more losses they have been kept waiting for."""

import math
from dataclasses import dataclass
from typing import Any

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import add_estimates, softmax
from bandit_envs.arms.feedback import Seen
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arms.trackers import find_least
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.elementary import log_each
from bandit_envs.kernels import kernel, zeros

_MOST_SWEEPS = 200


def _state(arms: int) -> dict[str, Any]:
    return {"estimates": zeros(arms), "missing": zeros(), "waited": zeros()}


@kernel
def update(estimates: Matrix, missing: Vector, waited: Vector, seen: Seen) -> None:
    """``missing`` counts the losses that are on their way, and ``waited`` sums that: it is D_t."""
    add_estimates(estimates, seen)
    for i in range(len(seen.run)):
        missing[seen.run[i]] -= 1
    for run in range(len(missing)):
        missing[run] += 1
        waited[run] += missing[run]


@kernel
def exp3_policy(
    estimates: Matrix, scaled: Matrix, waited: Vector, t: int, p: Matrix, spare: Vector
) -> None:
    arms, runs = p.shape
    eta = spare
    for run in range(runs):
        eta[run] = math.sqrt(math.log(arms) / (arms * (t + 1.0) + waited[run]))
    for i in range(arms):
        for run in range(runs):
            scaled[i, run] = eta[run] * estimates[i, run]
    softmax(scaled, 1.0, 0.0, p, spare)


@dataclass(eq=False)
class Exp3Delay(ArmsAgent):
    """EXP3 for delayed losses. It need know neither the horizon nor the delays.

    ``p = softmax(-eta_t L)`` with ``eta_t = sqrt(ln K / (K t + D_t))``, where D_t sums, over the
    rounds so far, the number of losses then missing. A loss that arrives adds ``loss / p`` to L,
    for the arm and the p of the round played. On oblivious losses pseudo-regret is at most
    3 sqrt((K T + D) ln K), with D = D_T. Gyorgy and Joulani (2021), "Adapting to Delays and Data
    in Adversarial Multi-Armed Bandits".

    Example:
        >>> round(play(gym.make("DelayedBandit-v0"), Exp3Delay(), seed=0).regret)
        18
    """

    def rule(self, game: ArmsDescription) -> Rule:
        return Rule(exp3_policy, update, scaled=zeros(game.arms), **_state(game.arms))


@kernel
def hybrid_policy(
    estimates: Matrix, waited: Vector, w: Matrix, y: Vector, twice_h: Vector, total: Vector,
    slope: Vector, error: Vector, is_open: Vector, t: int, p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    """``p = 1 / w**2``, where ``sqrt(t) w + 2 h ln w = L - min L + y``, and y makes the sum 1.

    A sweep takes a Newton step on each w and, once those are nearly right, one on y. Both
    equations are convex or concave, so both converge. They start from the last round's roots.
    """
    arms, runs = p.shape
    least = spare
    root = math.sqrt(t + 1)
    tolerance = 1e-12 + arms * 2.0**-52
    find_least(estimates, least)
    for run in range(runs):
        twice_h[run] = math.sqrt(8 / math.log(arms) * waited[run])
        is_open[run] = 1.0
    if t == 0:
        for run in range(runs):
            y[run] = math.sqrt(arms)
            for i in range(arms):
                w[i, run] = math.sqrt(arms)
    for _ in range(_MOST_SWEEPS):
        for run in range(runs):
            total[run] = slope[run] = error[run] = 0.0
        log_each(w.reshape(p.size), p.reshape(p.size))
        for i in range(arms):
            own = w[i]
            estimate = estimates[i]
            chance = p[i]
            for run in range(runs):
                # A solved run stays as it is, so that the others in its batch cannot change it.
                old = own[run]
                wanted = estimate[run] - least[run] + y[run]
                give = 1 / (root * old + twice_h[run])
                share = is_open[run] * (wanted - root * old - twice_h[run] * chance[run]) * give
                own[run] = max(old + share * old, 1.0)
                chance[run] = give
                error[run] = max(error[run], abs(share))
            for run in range(runs):
                give = chance[run]
                chance[run] = 1 / (own[run] * own[run])
                total[run] += chance[run]
                slope[run] += 2 * chance[run] * give
        unsolved = 0.0
        for run in range(runs):
            is_open[run] = (abs(total[run] - 1) > tolerance) | (error[run] > 1e-7)
            is_ready = (is_open[run] > 0) & (error[run] < 0.01)
            step = (total[run] - 1) / slope[run] if is_ready else 0.0
            y[run] = max(y[run] + step, root)
            unsolved += is_open[run]
        if not unsolved:
            break


@dataclass(eq=False)
class TsallisDelay(ArmsAgent):
    """Tsallis-INF with an entropy term for the delays, which is optimal up to a constant.

    p minimizes ``<p, L> - 2 sqrt(t) sum(sqrt(p)) + h sum(p ln p)``, with ``h = sqrt(2 D_t / ln K)``
    and L and D_t as in `Exp3Delay`. With no delay it is ``TsallisINF(estimator="iw")``. On
    oblivious losses pseudo-regret is at most 4 sqrt(K T) + sqrt(8 D ln K). Zimmert and Seldin
    (2020), "An Optimal Algorithm for Adversarial Bandits with Arbitrary Delays".

    Example:
        >>> round(play(gym.make("DelayedBandit-v0"), TsallisDelay(), seed=0).regret)
        19
    """

    def rule(self, game: ArmsDescription) -> Rule:
        state = _state(game.arms)
        state |= dict.fromkeys(["y", "twice_h", "total", "slope", "error", "is_open"], zeros())
        return Rule(hybrid_policy, update, w=zeros(game.arms), **state)
