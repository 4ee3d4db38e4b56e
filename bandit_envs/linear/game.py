"""A linear bandit: an arm's loss is the product of its vector with the round's."""

import dataclasses
import functools
from dataclasses import dataclass

import numpy as np

from bandit_envs.arms.game import ArmsDescription, ArmsGame
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arms.stochastic import Noisy
from bandit_envs.arrays import Grid, Keys, Matrix, aligned
from bandit_envs.checks import MAX_LOSS
from bandit_envs.core.layers import State
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import Steps, bind, kernel
from bandit_envs.tables import Table


@dataclass(frozen=True, kw_only=True)
class LinearDescription(ArmsDescription):
    """What linear bandits add. The losses are linear in the vectors only if it is ``oblivious``.

    Attributes:
        table: Holds the `vectors`.
    """

    family = "linear"

    table: Table = dataclasses.field(repr=False)

    @property
    def vectors(self) -> Grid:
        """A row for each arm. It is read-only."""
        return self.table.values


@kernel
def multiply(low: float, high: float, vectors: Grid, coordinates: Matrix, losses: Matrix) -> None:
    arms, runs = losses.shape
    for arm in range(arms):
        for run in range(runs):
            losses[arm, run] = 0.0
        for i in range(len(coordinates)):
            weight = vectors[arm, i]
            if weight:
                for run in range(runs):
                    losses[arm, run] = multiply_add(weight, coordinates[i, run], losses[arm, run])
        for run in range(runs):  # Only rounding can carry a product past the range.
            losses[arm, run] = min(max(losses[arm, run], low), high)


class Products(LossSequence):
    """Each vector's product with the losses of another sequence, which has an arm a coordinate."""

    def __init__(self, table: Table, coordinates: LossSequence) -> None:
        self.table, self._coordinates = table, coordinates
        self.arms = len(table.values)
        self.compiled = coordinates.compiled
        self.draws_means = coordinates.draws_means
        self.means_move = coordinates.means_move
        ends = [table.values * end for end in coordinates.loss_range]
        low = float(np.minimum(*ends).sum(axis=1).min())
        high = float(np.maximum(*ends).sum(axis=1).max())
        if not 0 < max(-low, high) <= MAX_LOSS:
            raise ValueError(
                f"with these vectors the losses range over [{low:g}, {high:g}]: they must not all "
                f"be 0, nor pass {MAX_LOSS:g}"
            )
        self.loss_range = low, high
        if coordinates.sigmas:
            sigmas = np.linalg.norm(table.values * coordinates.sigmas, axis=1)
            self.gaussian_sigma = float(sigmas.max())
            # A zero vector has no noise. Agents take that of the noisiest for it.
            self.sigmas = tuple(np.where(sigmas > 0, sigmas, sigmas.max()).tolist())

    def start(self, keys: Keys) -> State:
        coordinates = aligned(self._coordinates.arms, len(keys))
        return self._coordinates.start(keys) | {"coordinates": coordinates}

    def _arguments(self, coordinates: Matrix, losses: Matrix) -> State:
        low, high = self.loss_range
        arrays = {"vectors": self.table.values, "coordinates": coordinates, "losses": losses}
        return arrays | {"low": low, "high": high}

    def filling(self, state: State, losses: Matrix) -> Steps:
        steps = self._coordinates.filling(state, state["coordinates"])
        return [*steps, bind(multiply, self._arguments(state["coordinates"], losses))]

    def averaging(self, state: State, means: Matrix) -> Steps:
        coordinates = aligned(*state["coordinates"].shape)
        steps = self._coordinates.averaging(state, coordinates)
        return [*steps, bind(multiply, self._arguments(coordinates, means))]

    def mean_losses(self, state: State) -> Matrix | None:
        if not isinstance(self._coordinates, Noisy):
            return None
        coordinates = self._coordinates.means_so_far(state)
        means = np.empty((self.arms, coordinates.shape[1]))
        multiply.call(self._arguments(np.ascontiguousarray(coordinates), means))
        return means

    def gaps(self, state: State) -> Matrix | None:
        means = None if self._coordinates.gaps(state) is None else self.mean_losses(state)
        return None if means is None else means - means.min(axis=0)


@dataclass(frozen=True, eq=False)
class LinearGame(ArmsGame):
    """Every wrapper of K-armed games changes it as it would any other."""

    sequence: Products

    @functools.cached_property
    def description(self) -> LinearDescription:
        return LinearDescription(**vars(super().description), table=self.sequence.table)
