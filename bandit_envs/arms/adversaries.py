"""The adaptive adversaries that ship. Losses 0 and 1 stand for the ends of the loss range."""

import math

from bandit_envs.arms.adaptive import CompiledAdversary
from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.checks import real, whole
from bandit_envs.envs.interface import Env
from bandit_envs.kernels import inline, kernel, zeros

MAX_MEMORY = 10**6


@kernel
def choose_by_threshold(
    low: float, high: float, threshold: float, p: Matrix, losses: Matrix
) -> None:
    for run in range(p.shape[1]):
        neglected = p[0, run] < threshold
        losses[0, run] = low if neglected else high
        losses[1, run] = high if neglected else low


class ThresholdAdversary(CompiledAdversary):
    """Losses (0, 1) while ``p_t[0] < threshold``, else (1, 0), on two arms.

    It pins gain-form EXP3 where its estimate of arm 0 is noisiest, which makes realized regret
    grow like T^(3/4). From Dani and Hayes (2006), "How to beat the adaptive multi-armed bandit".

    Args:
        threshold: By default 3/sqrt(T), and at most 1/2.

    Example:
        >>> game = gym.make("StochasticBandit-v0", arms=2, actions="distribution")
        >>> env = ThresholdAdversary(game, threshold=0.1)
        >>> _ = env.reset(seed=0)
        >>> env.step([1, 0])[0]
        array([1.])
    """

    replaces_losses = True

    def __init__(self, env: Env, threshold: float | None = None) -> None:
        super().__init__(env)
        game = self._beneath
        if game.sequence.arms != 2:
            raise ValueError(f"the threshold adversary needs 2 arms, got {game.sequence.arms}")
        if threshold is None:
            threshold = min(0.5, 3 / math.sqrt(game.horizon))
        self._threshold = real("threshold", threshold, 0, 1)
        low, high = self.loss_range
        layer = Layer(choose_by_threshold, low=low, high=high, threshold=self._threshold)
        layer.threshold = self._threshold
        self.adopt(layer)

    @property
    def threshold(self) -> float:
        return self._threshold


@inline
def _punish_greatest(
    scores: Matrix, low: float, high: float, greatest: Vector, losses: Matrix
) -> None:
    """Put the high loss on the first arm with the greatest score, none of which is negative."""
    arms, runs = losses.shape
    for run in range(runs):
        greatest[run] = 0.0
    for i in range(arms):
        for run in range(runs):
            greatest[run] = max(greatest[run], scores[i, run])
    for i in range(arms):
        for run in range(runs):
            found = scores[i, run] == greatest[run]
            losses[i, run] = high if found else low
            greatest[run] = -1.0 if found else greatest[run]


@kernel
def choose_likeliest(low: float, high: float, p: Matrix, losses: Matrix, spare: Vector) -> None:
    _punish_greatest(p, low, high, spare, losses)


class GreedyAdversary(CompiledAdversary):
    """Loss 1 on the likeliest arm under p_t, the first of equals, and 0 on the rest.

    Example:
        >>> env = gym.make("StochasticBandit-v0", means=[0, 1], horizon=10)
        >>> play(GreedyAdversary(env), "ucb1").loss  # A deterministic agent loses every round.
        10.0
    """

    replaces_losses = True

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        low, high = self.loss_range
        self.adopt(Layer(choose_likeliest, low=low, high=high))


@kernel
def choose_most_played(
    low: float, high: float, counts: Matrix, losses: Matrix, spare: Vector
) -> None:
    _punish_greatest(counts, low, high, spare, losses)


@kernel
def count_recent_plays(counts: Matrix, recent: Matrix, t: int, arm: Indices) -> None:
    oldest = recent[t % len(recent)]
    for run in range(len(arm)):
        if t >= len(recent):
            counts[int(oldest[run]), run] -= 1
        counts[arm[run], run] += 1
        oldest[run] = arm[run]


class FrequencyAdversary(CompiledAdversary):
    """Loss 1 on the arm most played in the last ``memory`` rounds, the first of equals.

    Example:
        >>> env = FrequencyAdversary(gym.make("StochasticBandit-v0", arms=2), memory=5)
        >>> _ = env.reset(seed=0), env.step(1)
        >>> env.step(1)[0]
        array([1.])
    """

    replaces_losses = True

    def __init__(self, env: Env, memory: int = 20) -> None:
        super().__init__(env)
        game = self._beneath
        memory = min(whole("memory", memory, 1, MAX_MEMORY), game.horizon)
        low, high = self.loss_range
        state = {"counts": zeros(game.sequence.arms), "recent": zeros(memory)}
        self.adopt(Layer(choose_most_played, count_recent_plays, low=low, high=high, **state))
