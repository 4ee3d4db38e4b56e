"""The markets of ``Portfolio-v0``: a user's prices or relatives, or a simulated one."""

from dataclasses import replace

import numpy as np

from bandit_envs.arrays import Matrix
from bandit_envs.checks import whole
from bandit_envs.convex.costs.data import derived
from bandit_envs.convex.costs.ridge import require_positive
from bandit_envs.convex.domains.base import MAX_DENSE_DIM
from bandit_envs.convex.game import MAX_HISTORY_CELLS
from bandit_envs.streams import as_seeds, stream_keys, uniforms
from bandit_envs.tables import Table, load_table
from bandit_envs.tables.loading import TableLike
from bandit_envs.tables.options import Options

# How many of the last days, and of the first assets, show what kind of numbers a table holds.
_DAYS, _ASSETS = 2000, 200


def relatives_of_prices(source: TableLike) -> Table:
    """Return each price over the day before's, refusing a table that holds no prices."""
    prices = _market(source, "prices")
    if len(prices.values) < 2:
        raise ValueError("prices must have at least 2 rows, a row a day")
    return derived(prices, prices.values[1:] / prices.values[:-1], "relatives")


def checked_relatives(source: TableLike) -> Table:
    """Return a table of relatives, refusing one that holds prices or returns."""
    return _market(source, "relatives")


def _market(source: TableLike, what: str) -> Table:
    table = load_table(source, what)
    if not table.options.returns:
        _check_not_returns(table, what)
    require_positive(table, what)
    kind = None if table.options.insist else _kind(table)
    if kind not in (None, what):
        other = f"write {kind}={_written(table)}" if table.options.file else f"give them as {kind}"
        raise ValueError(
            f"{what} runs from {table.least:g} to {table.greatest:g}, and looks like {kind}: a "
            "relative is a price over the day before's, and stays near 1. If they are "
            f"{kind}, {other}. If they are {what}, write {what}={_written(table, insist=True)}"
        )
    return table


def _written(table: Table, returns: str | None = None, insist: bool | None = None) -> str:
    """Return what a user writes for this table with one more option."""
    given = table.options
    if not given.file:
        return Options(returns=returns, insist=insist).in_call("load_table", "table")
    options = replace(given, returns=returns or given.returns, insist=insist or given.insist)
    return options.after_file()


def _check_not_returns(table: Table, what: str) -> None:
    """Returns fall on both sides of zero, and not just to one value, as a code would."""
    values = table.values[-_DAYS:, :_ASSETS]
    falls = values[values < 0]
    is_signed = falls.size > 0.1 * values.size and (np.ptp(falls) > 0 or table.greatest < 0.5)
    if not is_signed or table.least <= -100:
        return
    advice = [f"If 1 means 1%, write relatives={_written(table, returns='percent')}"]
    if table.least > -1:
        advice.insert(0, f"If 0.01 means 1%, write relatives={_written(table, returns='fraction')}")
    raise ValueError(
        f"{what} must be positive, but {table.locate(table.values <= 0)}. These look like "
        f"returns: add 1 to each, and give them as relatives. {'. '.join(advice)}"
    )


def _kind(table: Table) -> str | None:
    """Return "prices" or "relatives", where the numbers show it.

    A price stays near its last value. A relative scatters around 1 afresh each day.
    """
    values = table.values[-_DAYS:, :_ASSETS]
    logs = np.log(values[:, np.ptp(values, axis=0) > 0])
    if not logs.size:
        return None
    days, steps = len(logs), np.diff(logs, axis=0)
    level, spread = np.abs(logs.mean(axis=0)), logs.std(axis=0)
    move = np.sqrt((steps**2).mean(axis=0))
    # Relatives that are made up often switch among a few values, and stay with each for long.
    wanders = (days >= 20) & (move < 0.85 * spread) & ((steps != 0).mean(axis=0) > 0.3)
    is_far = (np.abs(logs).min(axis=0) > np.log(2)) & (move < 0.35 * level)
    is_price = is_far | (wanders & (np.hypot(level, spread) > 0.02))
    if is_price.mean() > 0.5 or (is_price & (logs.min(axis=0) > np.log(5))).any():
        return "prices"
    crosses_one = (logs.min(axis=0) < 0) & (logs.max(axis=0) > 0)
    scatters = crosses_one & (level < 0.12) & (spread < 0.3) & (move > spread)
    # Prices that are scaled to start at 1 take some days to leave it.
    fewest_days = 30 if (table.values[0] == 1).all() else 4
    return "relatives" if scatters.mean() > 0.5 and days >= fewest_days else None


def simulated_market(days: int, assets: int) -> Matrix:
    """Return price relatives, ``[day, asset]``, the same at every call.

    Log relatives are independent and uniform. From the first asset to the last, their half-width
    rises from 0.02 to 0.4 and their mean falls from 0 to -0.005, so that a mix does best.
    """
    assets = whole("dim, the number of assets,", assets, 2, MAX_DENSE_DIM)
    days = whole("horizon", days, 1, MAX_HISTORY_CELLS // assets)
    draws = uniforms(stream_keys(as_seeds(range(assets)), "market"), days)
    return np.exp(np.linspace(0, -0.005, assets) + np.linspace(0.02, 0.4, assets) * (2 * draws - 1))
