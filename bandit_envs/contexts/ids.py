"""``ContextualBandit-v0``."""

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandit_envs.arms.ids import HORIZON
from bandit_envs.arms.recorded import FromTable
from bandit_envs.checks import MAX_HORIZON, flag, interval, whole
from bandit_envs.contexts import data
from bandit_envs.contexts.game import ContextGame
from bandit_envs.contexts.rows import InOrder, Labels, Means, MeansOfRound, Rows, Shuffled
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.single import BanditEnv
from bandit_envs.tables import Table, load_data, load_table, sources
from bandit_envs.tables.loading import TableLike
from bandit_envs.tables.pairing import RowKeys

MEANS = ((0.3, 0.6, 0.6), (0.6, 0.3, 0.6), (0.6, 0.6, 0.3), (0.3, 0.6, 0.6))


@Factory
def contextual_bandit(
    *,
    horizon: int | None = None,
    means: TableLike | MeansOfRound | None = None,
    labels: TableLike | int | None = None,
    losses: TableLike | None = None,
    gains: TableLike | None = None,
    features: TableLike | None = None,
    experts: data.ExpertsLike | None = None,
    scale: bool = False,
    shuffle: bool | None = None,
    insist: bool = False,
    noise: str = "bernoulli",
    sigma: ArrayLike | None = None,
    loss_range: tuple[float, float] | None = None,
    actions: str = "arm",
) -> gym.Env[NDArray[np.float64], ArrayLike]:
    """A context comes before each round: from means, labelled data, or experts' advice."""
    tables = {"means": means, "labels": labels, "losses": losses, "gains": gains}
    given = [name for name, table in tables.items() if table is not None]
    if len(given) > 1:
        raise ValueError("give one of means, labels and losses or gains")
    if not given and features is not None:
        raise ValueError(
            "features need labels (an array, a file, or the name of a column) or a table of losses"
        )
    kind = given[0] if given else "means"
    recording = gains if losses is None else losses
    if kind != "means" and features is None and experts is None:
        raise ValueError(f"{kind} need features or experts, from which to tell the best arm")
    if kind != "means" and (noise != "bernoulli" or sigma is not None):
        raise ValueError("noise and sigma are for means: labels and losses are played as they are")
    if loss_range is not None and recording is None and noise != "gaussian":
        raise ValueError("loss_range describes your own losses or Gaussian means, and got neither")
    if shuffle is not None and recording is None:
        raise ValueError("shuffle is for losses: labels and means always come in a random order")
    if flag("scale", scale) and features is None:
        raise ValueError("scale standardizes the features, and there are none")
    horizon = None if horizon is None else whole("horizon", horizon, 1, MAX_HORIZON)
    bounds = None if loss_range is None else interval("loss_range", loss_range)
    shuffle = shuffle is not None and flag("shuffle", shuffle)
    options = {"insist": True} if flag("insist", insist) else {}

    rows: Rows
    if labels is not None:
        examples = data.load_examples({}, features, labels, experts, insist)
        assert examples.labels is not None
        horizon = _within(horizon, len(examples.rows), "labels")
        rows = Labels(examples.labels, horizon)
    elif recording is not None:
        table = load_table(recording, kind, **options)
        keys = {kind: data.keys_of(table)}
        examples = data.load_examples(keys, features, None, experts, insist, table.options)
        recorded = FromTable(data.with_rows(table, examples.rows, kind), kind, bounds).as_losses()
        horizon = _within(horizon, len(examples.rows), kind)
        rows = Shuffled(recorded, horizon) if shuffle else InOrder(recorded)
    else:
        if means is not None and not callable(means) and sources.has_columns(means):
            means = load_data(means, "means", **options)
        rows = Means(MEANS if means is None else means, noise, sigma, bounds)
        keys = {"means": data.keys_of(means) if isinstance(means, Table) else RowKeys(rows.rows)}
        examples = data.load_examples(keys, features, None, experts, insist)
        if len(examples.rows) < rows.rows:
            raise ValueError("each row of means is a context, and none can be skipped")
        if rows.moves and rows.function is None:
            horizon = _within(horizon, len(rows.means), "means")

    shown, advice = examples.features, None
    if scale and shown is not None:
        shown = data.standardized(shown)
    if examples.experts is not None:
        advice = data.advice_table(examples.experts, rows.rows, rows.arms, examples.labels)
    return BanditEnv(ContextGame(rows, horizon or HORIZON, actions, features=shown, advice=advice))


def _within(horizon: int | None, rows: int, what: str) -> int:
    """An episode is at most one pass: a second would reward memorizing."""
    if horizon and horizon > rows:
        raise ValueError(f"horizon is {horizon:,}, but {what} has only {rows:,} rows, a round each")
    return horizon or rows


contextual_bandit_vector = contextual_bandit.vector
