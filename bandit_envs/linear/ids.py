"""The id of linear bandits."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.ids import adversarial_bandit, stochastic_bandit
from bandit_envs.arms.priors import PriorLike
from bandit_envs.arms.stochastic import RowsLike
from bandit_envs.checks import MAX_ARMS, MAX_DIM, whole
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import Env, game_of
from bandit_envs.envs.single import BanditEnv
from bandit_envs.linear.game import LinearGame, Products
from bandit_envs.tables import Table, load_data
from bandit_envs.tables.loading import TableLike

ITEMS, CHOSEN = 8, 3
MAX_VECTOR_CELLS = 10**7


@Factory
def linear_bandit(
    *,
    horizon: int | None = None,
    vectors: TableLike | None = None,
    means: RowsLike | None = None,
    losses: RowsLike | None = None,
    prior: PriorLike | None = None,
    noise: str = "bernoulli",
    sigma: ArrayLike | None = None,
    loss_range: tuple[float, float] | None = None,
    actions: str = "arm",
) -> Env:
    """Each arm is a vector, and its loss is the product of that with the round's vector.

    Args:
        horizon: By default 1,000, or the rows of a table of means or of losses.
        vectors: A table with a row an arm. By default the 56 sets of 3 items out of 8, as 0 and 1.
        means: Those of the round's vector, as in ``StochasticBandit-v0`` with an arm a coordinate.
            Its prior, noise and sigma go with it. By default they are drawn each episode.
        losses: Or the round's vector itself: a table with a row a round, or a function of the
            round.
        loss_range: The range of each coordinate of the round's vector; by default [0, 1].
    """
    table = _read_vectors(vectors)
    dim = table.values.shape[1]
    common = {"horizon": horizon, "loss_range": loss_range}
    if losses is None:
        noisy = {"means": means, "prior": prior, "noise": noise, "sigma": sigma}
        env = stochastic_bandit.build(arms=dim if means is None else None, **common, **noisy)
    elif noise == "bernoulli" and all(x is None for x in (means, prior, sigma)):
        env = adversarial_bandit.build(losses=losses, **common)
    else:
        raise ValueError("give losses, or else means or a prior with their noise, not both")
    game = game_of(env)
    assert isinstance(game, ArmsGame)
    what = "means" if losses is None else "losses"
    if game.sequence.arms != dim:
        own = "vectors" if vectors is not None else f"the default vectors, sets of {ITEMS} items,"
        raise ValueError(
            f"{own} have {dim} columns, but {what} have {game.sequence.arms}: vectors take a row "
            f"for each arm, and {what} a number for each of their columns"
        )
    _require_same_order(table.names, game.sequence.names or _labels_of_series(means), what)
    return BanditEnv(LinearGame(Products(table, game.sequence), game.horizon, actions))


linear_bandit_vector = linear_bandit.vector


def _read_vectors(vectors: TableLike | None) -> Table:
    if vectors is None:
        sets = list(itertools.combinations(range(ITEMS), CHOSEN))
        vectors = np.eye(ITEMS)[sets].sum(axis=1)
    table = load_data(vectors, "vectors")
    arms, dim = table.values.shape
    whole("the number of vectors (rows)", arms, 2, MAX_ARMS)
    whole("the length of the vectors (columns)", dim, 2, MAX_DIM)
    whole("the number of vectors times their length", arms * dim, 1, MAX_VECTOR_CELLS)
    return table


def _labels_of_series(means: object) -> Sequence[str] | None:
    index: Sequence[str] | None = getattr(means, "index", None)
    return index if getattr(index, "inferred_type", None) == "string" else None


def _require_same_order(
    ours: Sequence[str] | None, theirs: Sequence[str] | None, what: str
) -> None:
    """Columns are paired by place, which is a mistake if their names say otherwise."""
    if ours is None or theirs is None:
        return
    first, second = ([name.strip().casefold() for name in names] for names in (ours, theirs))
    places = {name: place for place, name in enumerate(second)}
    for place, name in enumerate(first):
        if name != second[place] and name in places:
            raise ValueError(
                f"{ours[place]!r} is column {place} of vectors, but column {places[name]} of "
                f"{what}: put their columns in the same order"
            )
