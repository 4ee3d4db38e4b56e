"""Sequences that the literature uses as hard instances."""

import math
from fractions import Fraction

import numpy as np

from bandit_envs.arms.priors import instance_draws
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arms.stochastic import bernoulli, copy_means, fill_fixed_bernoulli, unscale
from bandit_envs.arrays import Indices, Keys, Matrix, Vector, aligned
from bandit_envs.checks import MAX_ARMS, MAX_HORIZON, positive, whole
from bandit_envs.core.layers import State
from bandit_envs.draws import normal_pair
from bandit_envs.kernels import allocate, inline, kernel, zeros
from bandit_envs.streams import cutoffs, uniform


class HiddenArm(LossSequence):
    """One arm's mean is below the others' by ``gap``."""

    gap: float

    def __init__(self, arms: int, best_arm: int | None) -> None:
        self.arms = whole("arms", arms, 2, MAX_ARMS)
        self.draws_means = best_arm is None
        self._best = None if best_arm is None else whole("best_arm", best_arm, 0, self.arms - 1)

    def start(self, keys: Keys) -> State:
        if self._best is None:
            best = (instance_draws(keys, 1)[0] * self.arms).astype(np.int64)
        else:
            best = np.full(len(keys), self._best)
        gaps = np.full((self.arms, len(keys)), self.gap)
        gaps[best, np.arange(len(keys))] = 0
        return {"gaps": gaps}

    def mean_losses(self, state: State) -> Matrix:
        return state["gaps"]

    def gaps(self, state: State) -> Matrix | None:
        return state["gaps"]


class FairCoins(HiddenArm):
    """Mean loss 1/2, but 1/2 - gap on the hidden arm."""

    fill_kernel = fill_fixed_bernoulli
    mean_kernel = copy_means
    means_move = False

    def __init__(self, arms: int, horizon: int, gap: float | None, best_arm: int | None) -> None:
        super().__init__(arms, best_arm)
        hardest = min(1, math.sqrt(self.arms / whole("horizon", horizon, 1, MAX_HORIZON))) / 4
        self.gap = hardest if gap is None else positive("gap", gap, 0.5)

    def start(self, keys: Keys) -> State:
        state = super().start(keys)
        means = 0.5 - self.gap + state["gaps"]
        return state | {"means": means, "cutoffs": cutoffs(means), "low": 0, "high": 1}


# Enough phases for the longest horizon. Fractions are exact, where 1.6**j would round.
_PHASE_ENDS = np.cumsum([math.ceil(Fraction(8, 5) ** j) for j in range(52)])


@inline
def _is_odd_phase(ends: Indices, t: int) -> bool:
    phase = 0
    while ends[phase] <= t:
        phase += 1
    return phase % 2 == 1


@kernel
def fill_phases(
    ends: Indices, gaps: Matrix, high_means: Matrix, keys: Keys, t: int, losses: Matrix
) -> None:
    bernoulli(high_means if _is_odd_phase(ends, t) else gaps, keys, t, 0.0, 1.0, losses)


@kernel
def phase_means(ends: Indices, gaps: Matrix, high_means: Matrix, t: int, losses: Matrix) -> None:
    unscale(high_means if _is_odd_phase(ends, t) else gaps, 0.0, 1.0, losses)


class Constrained(HiddenArm):
    """Means (0, gap) in even phases and (1 - gap, 1) in odd ones; phase j lasts ceil(1.6^j)."""

    fill_kernel = fill_phases
    mean_kernel = phase_means

    def __init__(self, arms: int, gap: float, best_arm: int | None) -> None:
        super().__init__(arms, best_arm)
        self.gap = positive("gap", gap, 1)

    def start(self, keys: Keys) -> State:
        state = super().start(keys)
        return state | {"ends": _PHASE_ENDS, "high_means": 1 - self.gap + state["gaps"]}


@kernel
def fill_switching(
    horizon: float, means: Matrix, earlier: Matrix, left: Vector, since: Vector, draw: Vector,
    rounds: Indices, keys: Keys, t: int, losses: Matrix,
) -> None:  # fmt: skip
    """A round switches with the chance (switches left) / (rounds left): every set is as likely.

    ``earlier`` sums the means of the rounds before the latest switch, in round ``since``.
    """
    arms, runs = losses.shape
    counter, due = -2 - t * (arms + 1), 0  # Negative counters leave the others to the losses.
    for run in range(runs):
        draw[run] = uniform(keys[run], counter) * (horizon - t)
        due += draw[run] < left[run]
    if due:
        for run in range(runs):
            if draw[run] < left[run] and since[run] < t:
                for i in range(arms):
                    earlier[i, run] += means[i, run] * (t - since[run])
                    means[i, run] = uniform(keys[run], counter - i - 1)
                since[run] = t
                left[run] -= 1
    rounds[0] = t + 1
    bernoulli(means, keys, t, 0.0, 1.0, losses)


class Switching(LossSequence):
    """Uniform means, drawn again at ``switches`` different rounds, which are uniform too."""

    fill_kernel = fill_switching
    mean_kernel = copy_means
    draws_means = True

    def __init__(self, arms: int, horizon: int, switches: int | None) -> None:
        self.arms = whole("arms", arms, 2, MAX_ARMS)
        self._horizon = whole("horizon", horizon, 1, MAX_HORIZON)
        switches = min(3, self._horizon - 1) if switches is None else switches
        self.switches = whole("switches", switches, 0, self._horizon - 1)

    def start(self, keys: Keys) -> State:
        state = {"earlier": zeros(self.arms), "since": zeros(), "draw": zeros()}
        return allocate(state, len(keys)) | {
            "horizon": self._horizon,
            "low": 0,
            "high": 1,
            "means": instance_draws(keys, self.arms),
            "left": np.full(len(keys), float(self.switches)),
            "rounds": np.zeros(1, dtype=np.int64),
        }

    def mean_losses(self, state: State) -> Matrix:
        """Return each arm's expected total over the rounds so far."""
        return state["earlier"] + state["means"] * (state["rounds"] - state["since"])

    def gaps(self, state: State) -> Matrix | None:
        return None if self.switches else state["means"] - state["means"].min(axis=0)


# A sum of normal draws goes this far less than once in 10^15.
_UNREACHED_DEVIATIONS = 8


@inline
def _level(step: int) -> int:
    """The row that keeps W at this step: its lowest set bit, from 1. Row 0 keeps W_0 = 0."""
    level = 0
    while step & ((1 << level) - 1) == 0 and step > 0:
        level += 1
    return level


@kernel
def fill_walk(
    sigma: float, gap: float, gaps: Matrix, levels: Matrix, keys: Keys, t: int, losses: Matrix
) -> None:
    arms, runs = losses.shape
    step = t + 1
    # No step since the parent's has had the parent's level, so its row is as it was.
    walk = levels[_level(step)]
    parent = levels[_level(step & t)]
    for run in range(runs):
        walk[run] = parent[run] + sigma * normal_pair(keys[run], t)[0]
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = min(max(0.5 + walk[run] + (gaps[i, run] - gap), 0.0), 1.0)


class RandomWalk(HiddenArm):
    """``1/2 + W_t``, less ``gap`` on the hidden arm, where ``W_t = W_(t & (t - 1)) + noise``."""

    fill_kernel = fill_walk

    def __init__(self, arms: int, horizon: int, gap: float | None, best_arm: int | None) -> None:
        super().__init__(arms, best_arm)
        horizon = whole("horizon", horizon, 1, MAX_HORIZON)
        self._levels = horizon.bit_length()
        self.sigma = 1 / (9 * math.log2(max(horizon, 2)))
        hardest = min(self.sigma * math.cbrt(self.arms / horizon), 0.5)
        self.gap = hardest if gap is None else positive("gap", gap, 0.5)

    def start(self, keys: Keys) -> State:
        levels = aligned(1 + self._levels, len(keys))
        return super().start(keys) | {"sigma": self.sigma, "gap": self.gap, "levels": levels}

    def gaps(self, state: State) -> Matrix | None:
        """``None`` where clipping to [0, 1] would narrow the gap."""
        reach = _UNREACHED_DEVIATIONS * self.sigma * math.sqrt(self._levels)
        return super().gaps(state) if self.gap + reach <= 0.5 else None
