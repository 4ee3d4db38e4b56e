"""Optimism with confidence bounds from the Kullback-Leibler divergence."""

import math
from dataclasses import dataclass

from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.stochastic.means import means_state, means_update, play_least, scaled_sigma
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.arrays import Matrix, Stack, Vector
from bandit_envs.checks import real
from bandit_envs.elementary import exp, log_each
from bandit_envs.kernels import inline, kernel, zeros

_NEWTON_STEPS = 4
_EDGE = 1e-15


@inline
def _inside(mean: float) -> float:
    return min(max(mean, _EDGE), 1 - _EDGE)


@inline
def _level(c: float, t: int) -> float:
    log_t = math.log(max(t + 1, 2))
    return log_t + c * math.log(max(log_t, 1.0))


@inline
def lower_bounds(level: float, means: Vector, widths: Vector, work: Matrix, q: Vector) -> None:
    """Write each least q with ``kl(mean, q) <= level / pulls``.

    The divergence is convex in ``x = ln(mean / q)``. Newton's method starts from the sum of the
    roots of its two asymptotes. ``work`` has three spare rows, since short loops run faster.
    """
    x = work[0]
    ratios = work[1]
    logs = work[2]
    for i in range(len(q)):
        mean = _inside(means[i])
        most = level * widths[i] ** 2
        x[i] = math.sqrt(2 * most * (1 - mean) / mean) + most / mean
    for step in range(_NEWTON_STEPS + 1):
        for i in range(len(q)):
            q[i] = _inside(means[i]) * exp(-x[i])
        if step == _NEWTON_STEPS:
            break
        for i in range(len(q)):
            ratios[i] = (1 - _inside(means[i])) / (1 - q[i])
        log_each(ratios, logs)
        for i in range(len(q)):
            mean = _inside(means[i])
            most = level * widths[i] ** 2
            excess = mean * x[i] + (1 - mean) * logs[i] - most
            x[i] -= excess * (1 - q[i]) / max(mean - q[i], _EDGE**2)


@kernel
def policy(
    c: float, sigma: float, pulls: Matrix, means: Matrix, widths: Matrix, chosen: Vector, t: int,
    work: Stack, p: Matrix, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = p.shape
    level = _level(c, t)
    if sigma:
        for i in range(arms):
            for run in range(runs):
                p[i, run] = means[i, run] - sigma * math.sqrt(2 * level) * widths[i, run]
    else:  # As one row, so that even a single run fills the SIMD lanes.
        lower_bounds(
            level,
            means.reshape(p.size),
            widths.reshape(p.size),
            work.reshape(3, p.size),
            p.reshape(p.size),
        )
    play_least(p, pulls, chosen, t, p, spare)


@dataclass(eq=False)
class KLUCB(ArmsAgent):
    """Optimism that is asymptotically optimal on Bernoulli losses. It is deterministic.

    It plays each arm once, then the first arm with the least q for which
    ``pulls kl(mean, q) <= ln t + c ln ln t``. Here kl is the divergence between two coins or, with
    Gaussian noise, ``(mean - q)^2 / (2 sigma^2)``. On iid losses a worse arm is played at most
    about ln T / kl(its mean, the best mean) times. Garivier and Cappe (2011), "The KL-UCB
    Algorithm for Bounded Stochastic Bandits and Beyond".

    Args:
        c: The paper proves its bound for 3, and advises 0.

    Example:
        >>> round(play(gym.make("StochasticBandit-v0"), KLUCB(), seed=0).regret)
        49
    """

    c: float = 0.0

    needs_bounded_losses = False

    def _validate(self) -> None:
        real("c", self.c, 0, 1e6)

    def rule(self, game: ArmsDescription) -> Rule:
        state = means_state(game)
        sigma = scaled_sigma(game) or 0
        state |= {"chosen": zeros(), "work": zeros(3, game.arms)}
        return Rule(policy, means_update, c=self.c, sigma=sigma, **state)
