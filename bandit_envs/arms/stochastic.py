"""Sequences that draw losses around each arm's mean."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.priors import PriorLike, instance_draws, make_prior
from bandit_envs.arms.recorded import FromFunction, FromTable
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arrays import IndexMatrix, Indices, Keys, Matrix, Vector, aligned
from bandit_envs.checks import MAX_ARMS, MAX_HORIZON, MAX_LOSS, numeric, one_of, positive, whole
from bandit_envs.core.layers import State
from bandit_envs.draws import NORMAL_LIMIT, normals
from bandit_envs.kernels import Steps, bind, inline, kernel
from bandit_envs.streams import begin_draws, cutoffs, finish_draw, uniform
from bandit_envs.tables.loading import TableLike


@inline
def bernoulli(means: Matrix, keys: Keys, t: int, low: float, high: float, losses: Matrix) -> None:
    """Give each arm the loss ``high`` with probability ``means[arm, run]``, else ``low``."""
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = high if uniform(keys[run], t * arms + i) < means[i, run] else low


fill_bernoulli = kernel(bernoulli)


@kernel
def fill_fixed_bernoulli(
    cutoffs: IndexMatrix, keys: Keys, t: int, low: float, high: float, losses: Matrix
) -> None:
    """`bernoulli` for means that do not move. Whole numbers are quicker to compare."""
    arms, runs = losses.shape
    for i in range(arms):
        begin_draws(keys, t * arms + i, losses[i])
    # As one row, so that even a few runs fill the SIMD lanes.
    cells, limits = losses.flat, cutoffs.flat
    for i in range(arms * runs):
        top = np.int64(finish_draw(cells[i]) >> np.uint64(11))
        cells[i] = high if top < limits[i] else low


@kernel
def fill_uniform(
    means: Matrix, keys: Keys, t: int, low: float, high: float, losses: Matrix
) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            mean = means[i, run]
            share = mean + min(mean, 1 - mean) * (2 * uniform(keys[run], t * arms + i) - 1)
            losses[i, run] = min(low + share * (high - low), high)


@kernel
def fill_gaussian(
    sigmas: Vector, means: Matrix, keys: Keys, t: int, losses: Matrix, spare: Vector
) -> None:
    arms, runs = losses.shape
    normals(keys, t, False, losses, spare)
    for i in range(arms):
        sigma = sigmas[i]
        for run in range(runs):
            losses[i, run] = means[i, run] + sigma * losses[i, run]


NOISES = {"bernoulli": fill_bernoulli, "uniform": fill_uniform, "gaussian": fill_gaussian}


@inline
def unscale(means: Matrix, low: float, high: float, losses: Matrix) -> None:
    """Write the mean losses that these shares of the range stand for."""
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = low + means[i, run] * (high - low)


copy_means = kernel(unscale)


RowsLike = TableLike | Callable[[int], ArrayLike]
"""A number for each round and arm: a table, or a function of the round."""


def recorded(
    rows: RowsLike, what: str, bounds: tuple[float, float] | None
) -> FromFunction | FromTable:
    """Return the sequence of a user's "losses", "gains" or "means"."""
    return FromFunction(rows, what, bounds) if callable(rows) else FromTable(rows, what, bounds)


class Noisy(LossSequence):
    """Independent noise round means that lie within ``bounds``.

    The state's ``means`` are shares of the way from its ``low`` to its ``high``.
    """

    mean_kernel = copy_means

    def __init__(self, noise: str, sigma: ArrayLike | None, bounds: tuple[float, float]) -> None:
        self.fill_kernel = NOISES[one_of("noise", noise, NOISES)]
        self.loss_range = self._ends = bounds
        if noise == "gaussian":
            self.sigmas = self._one_an_arm(1.0 if sigma is None else sigma)
            self.gaussian_sigma = max(self.sigmas)
            margin = NORMAL_LIMIT * self.gaussian_sigma
            self.loss_range = (bounds[0] - margin, bounds[1] + margin)
            self._ends = (0.0, 1.0)
        elif sigma is not None:
            raise ValueError(f'sigma is for noise="gaussian", and the noise is {noise!r}')

    def _one_an_arm(self, sigma: ArrayLike) -> tuple[float, ...]:
        if np.ndim(sigma) == 0:
            return (positive("sigma", sigma, MAX_LOSS),) * self.arms
        given = numeric("sigma", sigma)
        if given.shape != (self.arms,):
            raise ValueError(
                f"sigma must be a number, or one for each of {self.arms} arms, got shape "
                f"{given.shape}"
            )
        return tuple(positive("sigma", x, MAX_LOSS) for x in given.tolist())

    def means_so_far(self, state: State) -> Matrix:
        """Return each arm's mean loss a round, ``[arm, run]``, in the user's units."""
        return state["low"] + state["means"] * (state["high"] - state["low"])

    def _state(self, means: Matrix) -> State:
        low, high = self._ends
        spare = aligned(means.shape[1])
        return {
            "means": means,
            "low": low,
            "high": high,
            "sigmas": np.array(self.sigmas, dtype=np.float64),
            "spare": spare,
        }


class Stochastic(Noisy):
    """Fixed means: given, or drawn each episode from a prior."""

    means_move = False

    def __init__(
        self,
        arms: int,
        means: ArrayLike | None = None,
        noise: str = "bernoulli",
        bounds: tuple[float, float] | None = None,
        sigma: ArrayLike | None = None,
        prior: PriorLike | None = None,
    ) -> None:
        self.arms = whole("arms", arms, 2, MAX_ARMS)
        is_gaussian = one_of("noise", noise, NOISES) == "gaussian"
        self._prior = make_prior(self.arms, means, prior, bounds, is_gaussian)
        self.draws_means = means is None
        self.compiled = self._prior.compiled
        super().__init__(noise, sigma, self._prior.bounds)
        if noise == "bernoulli":
            self.fill_kernel = fill_fixed_bernoulli

    def start(self, keys: Keys) -> State:
        means = self._prior.means(keys) if self.gaussian_sigma else self._prior.shares(keys)
        state = self._state(means)
        if not self.gaussian_sigma:
            state["cutoffs"] = cutoffs(means)
        return state

    def mean_losses(self, state: State) -> Matrix:
        return state["means"]

    def gaps(self, state: State) -> Matrix:
        return (state["means"] - state["means"].min(axis=0)) * (state["high"] - state["low"])


@kernel
def spread_means(
    low: float, high: float, row: Matrix, totals: Vector, rounds: Indices, t: int, means: Matrix
) -> None:
    """Give every run the round's ``row`` of means, as shares of the range."""
    arms, runs = means.shape
    for i in range(arms):
        share = (row[i, 0] - low) / (high - low)
        if t == rounds[0]:  # A refused round comes again, and is added once.
            totals[i] += share
        for run in range(runs):
            means[i, run] = share
    rounds[0] = t + 1


class Moving(Noisy):
    """Means from a table, a row a round, or from a function of the round."""

    def __init__(
        self,
        means: RowsLike,
        noise: str,
        bounds: tuple[float, float] | None,
        sigma: ArrayLike | None,
    ) -> None:
        source = recorded(means, "means", bounds if bounds or noise == "gaussian" else (0, 1))
        self.source = source
        self.arms = source.arms
        self.names = source.names
        self.compiled = source.compiled
        super().__init__(noise, sigma, source.loss_range)

    def start(self, keys: Keys) -> State:
        state = {"totals": np.zeros(self.arms), "rounds": np.zeros(1, dtype=np.int64)}
        return state | self._state(aligned(self.arms, len(keys)))

    def filling(self, state: State, losses: Matrix) -> Steps:
        row = np.empty((self.arms, 1))
        spreading = bind(spread_means, state | {"row": row})
        return [*self.source.filling({}, row), spreading, *super().filling(state, losses)]

    def mean_losses(self, state: State) -> Matrix:
        return np.broadcast_to(state["totals"][:, None], state["means"].shape)

    def means_so_far(self, state: State) -> Matrix:
        shares = self.mean_losses(state) / max(state["rounds"].item(), 1)
        return super().means_so_far(state | {"means": shares})


@inline
def _is_traded(switch: int, period: int, t: int) -> bool:
    return (t - switch) // period % 2 == 0


@kernel
def fill_bait_and_switch(
    switch: int, period: int, early: Matrix, late: Matrix, rounds: Indices, keys: Keys, t: int,
    losses: Matrix,
) -> None:  # fmt: skip
    rounds[0] = t + 1
    bernoulli(late if _is_traded(switch, period, t) else early, keys, t, 0.0, 1.0, losses)


@kernel
def bait_and_switch_means(
    switch: int, period: int, early: Matrix, late: Matrix, t: int, losses: Matrix
) -> None:
    unscale(late if _is_traded(switch, period, t) else early, 0.0, 1.0, losses)


class BaitAndSwitch(LossSequence):
    """Bernoulli losses that punish an agent which stops exploring, or which answers late.

    A bait arm has mean 0.1 and a sleeper 0.9. They trade means after ``switch`` rounds, and again
    every ``period``, which is the longer. Both are drawn each episode. The rest have mean 0.5.
    """

    fill_kernel = fill_bait_and_switch
    mean_kernel = bait_and_switch_means
    draws_means = True

    def __init__(self, arms: int, switch: int, period: int = MAX_HORIZON) -> None:
        self.arms = whole("arms", arms, 2, MAX_ARMS)
        self._switch, self._period = switch, period

    def start(self, keys: Keys) -> State:
        bait, sleeper = np.argpartition(instance_draws(keys, self.arms), 1, axis=0)[:2]
        early = np.full((self.arms, len(keys)), 0.5)
        runs = np.arange(len(keys))
        early[bait, runs], early[sleeper, runs] = 0.1, 0.9
        times = {"switch": self._switch, "period": self._period, "rounds": np.zeros(1, np.int64)}
        return times | {"early": early, "late": 1 - early}

    def mean_losses(self, state: State) -> Matrix:
        rounds = state["rounds"].item()
        cycles, rest = divmod(rounds - self._switch, 2 * self._period)
        traded = cycles * self._period + min(rest, self._period)
        return state["late" if 2 * traded >= rounds else "early"]
