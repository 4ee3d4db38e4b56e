"""Where a stochastic bandit's fixed means come from: given, or drawn for each run."""

import reprlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.recorded import Bounds, FromTable, default_range
from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import MAX_LOSS, numeric, one_of
from bandit_envs.draws import NORMAL_LIMIT, BatchGenerator
from bandit_envs.streams import stream_keys, uniforms

PriorFunction = Callable[[np.random.Generator], ArrayLike]
PriorLike = str | PriorFunction

_TRIAL_DRAWS = 256


def instance_draws(keys: Keys, count: int) -> Matrix:
    """Return uniform draws, ``[draw, run]``, for what is drawn once an episode."""
    return uniforms(stream_keys(keys, "instance"), count)


class Prior:
    """The law of a run's means, which lie within ``bounds``."""

    bounds: Bounds
    compiled = True
    """False if it calls a user's code."""

    def __init__(self, arms: int) -> None:
        self.arms = arms

    def means(self, keys: Keys) -> Matrix:
        """Return each run's means, ``[arm, run]``."""
        raise NotImplementedError

    def shares(self, keys: Keys) -> Matrix:
        """Return the same, as shares of the way from the lower bound to the upper."""
        low, high = self.bounds
        return (self.means(keys) - low) / (high - low)


class Given(Prior):
    """The same means in every run."""

    def __init__(
        self, arms: int, means: ArrayLike, bounds: Bounds | None, is_gaussian: bool
    ) -> None:
        super().__init__(arms)
        self._means = means = numeric("means", means).copy()
        if means.shape != (arms,):
            raise ValueError(f"means must be {arms} numbers, got shape {means.shape}")
        if is_gaussian:
            self.bounds = FromTable(means[None], "means", bounds).loss_range
            return
        low, high = self.bounds = bounds or (0.0, 1.0)
        if not ((low <= means) & (means <= high)).all():
            raise ValueError(f"means must lie in the loss range [{low:g}, {high:g}]: {means}")

    def means(self, keys: Keys) -> Matrix:
        return self._means[:, None].repeat(len(keys), axis=1)


class Uniform(Prior):
    def __init__(self, arms: int, bounds: Bounds | None) -> None:
        super().__init__(arms)
        self.bounds = bounds or (0.0, 1.0)

    def shares(self, keys: Keys) -> Matrix:
        return instance_draws(keys, self.arms)

    def means(self, keys: Keys) -> Matrix:
        low, high = self.bounds
        return low + self.shares(keys) * (high - low)


class StandardNormal(Prior):
    bounds = -NORMAL_LIMIT, NORMAL_LIMIT

    def means(self, keys: Keys) -> Matrix:
        return BatchGenerator(stream_keys(keys, "instance")).normal(self.arms).T


class OfFunction(Prior):
    """A user's function, which is given a generator of each run's own."""

    compiled = False

    def __init__(
        self, arms: int, function: PriorFunction, bounds: Bounds | None, is_gaussian: bool
    ) -> None:
        super().__init__(arms)
        self._function = function
        self.bounds = bounds or (self._wide_bounds() if is_gaussian else (0.0, 1.0))
        self.means(np.zeros(1, dtype=np.uint64))  # A wrong range is refused as the game is made.

    def _wide_bounds(self) -> Bounds:
        """Return the extremes of some draws, each moved outwards by the distance between them."""
        rng = np.random.default_rng(0)
        drawn = np.array([self._draw(rng) for _ in range(_TRIAL_DRAWS)])
        least, greatest = float(drawn.min()), float(drawn.max())
        span = greatest - least
        return (least - span, greatest + span) if span else default_range(least, greatest)

    def _draw(self, rng: np.random.Generator) -> Vector:
        means = numeric("what the prior returns", self._function(rng))
        if means.shape != (self.arms,) or not (abs(means) <= MAX_LOSS).all():
            raise ValueError(
                f"the prior must return {self.arms} finite means, one an arm, got "
                f"{np.array2string(means, threshold=12)}"
            )
        return means.copy()  # The function may fill the same array again.

    def means(self, keys: Keys) -> Matrix:
        generators = map(np.random.default_rng, stream_keys(keys, "instance").tolist())
        means = np.stack([self._draw(rng) for rng in generators], axis=1)
        low, high = self.bounds
        if len(outside := means[(means < low) | (means > high)]):
            raise ValueError(
                f"the prior drew the mean {outside[0]:g}, outside the range [{low:g}, {high:g}]: "
                "give a loss_range that holds every mean"
            )
        return means


def arms_drawn_by(function: PriorFunction) -> int:
    return numeric("what the prior returns", function(np.random.default_rng(0))).size


def make_prior(
    arms: int,
    means: ArrayLike | None,
    prior: PriorLike | None,
    bounds: Bounds | None,
    is_gaussian: bool,
) -> Prior:
    """Return the law that ``means=`` or ``prior=`` stands for."""
    if means is not None:
        return Given(arms, means, bounds, is_gaussian)
    if callable(prior):
        return OfFunction(arms, prior, bounds, is_gaussian)
    if prior is None:
        prior = "normal" if is_gaussian else "uniform"
    if not isinstance(prior, str):
        raise TypeError(
            'prior must be "uniform", "normal", or a function from a NumPy generator to the '
            f"means, got {reprlib.repr(prior)}"
        )
    if one_of("prior", prior, ["uniform", "normal"]) == "uniform":
        return Uniform(arms, bounds)
    if not is_gaussian:
        raise ValueError('normal means have no bounds, and so need noise="gaussian"')
    if bounds:
        raise ValueError('standard normal means take no loss_range: give means= or prior="uniform"')
    return StandardNormal(arms)
