"""The convex ids."""

from bandit_envs.checks import MAX_HORIZON, whole
from bandit_envs.convex.adaptive import AdaptiveConvexAdversary
from bandit_envs.convex.costs.ridge import LogWealth
from bandit_envs.convex.game import ConvexGame
from bandit_envs.convex.markets import checked_relatives, relatives_of_prices, simulated_market
from bandit_envs.convex.names import CostLike, DomainLike, make_cost, make_domain
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import Env
from bandit_envs.envs.single import BanditEnv
from bandit_envs.tables.loading import TableLike

HORIZON = 1000
DIM = 2


def _env(
    horizon: int | None,
    dim: int | None,
    domain: DomainLike,
    cost: CostLike,
    noise: float | None,
    **options: object,
) -> BanditEnv:
    cost = make_cost(cost, **options)
    columns, rows = cost.size()
    rounds = whole("horizon", (rows or HORIZON) if horizon is None else horizon, 1, MAX_HORIZON)
    sequence = cost.on(make_domain(domain, dim, columns or DIM), rounds)
    return BanditEnv(ConvexGame(sequence, rounds, cost.noise if noise is None else noise))


@Factory
def bandit_convex(
    *,
    horizon: int | None = None,
    dim: int | None = None,
    domain: DomainLike = "ball",
    cost: CostLike = "quadratic",
    schedule: str | None = None,
    switches: int | None = None,
    turns: float | None = None,
    noise: float | None = None,
    data: TableLike | None = None,
    bound: float | tuple[float, float] | None = None,
    lipschitz: float | None = None,
) -> Env:
    """Convex costs fixed in advance; by default, a quadratic on the unit ball."""
    timing = {"schedule": schedule, "switches": switches, "turns": turns}
    return _env(
        horizon, dim, domain, cost, noise, data=data, bound=bound, lipschitz=lipschitz, **timing
    )


@Factory
def convex_adversary(
    *,
    horizon: int = HORIZON,
    dim: int | None = None,
    domain: DomainLike = "ball",
    cost: CostLike = "quadratic",
    sees: str = "past",
    noise: float = 0.0,
) -> Env:
    """Convex costs whose minimum flees the agent's last point, or its declared centre."""
    return AdaptiveConvexAdversary(_env(horizon, dim, domain, cost, noise), sees)


@Factory
def portfolio(
    *,
    horizon: int | None = None,
    relatives: TableLike | None = None,
    prices: TableLike | None = None,
    dim: int | None = None,
    noise: float = 0.0,
) -> Env:
    """Minus the log of each day's growth in wealth, on your market or a simulated one."""
    if relatives is not None and prices is not None:
        raise ValueError("give relatives or prices, not both")
    if prices is not None:
        relatives = relatives_of_prices(prices)
    elif relatives is not None:
        relatives = checked_relatives(relatives)
    else:
        relatives = simulated_market(HORIZON if horizon is None else horizon, dim or DIM)
    cost = LogWealth(relatives)
    days = cost.size()[1] or 1
    if horizon is not None and whole("horizon", horizon, 1, MAX_HORIZON) > days:
        raise ValueError(f"horizon is {horizon}, but the market has {days} days of relatives")
    return _env(horizon or days, dim, "simplex", cost, noise)


bandit_convex_vector = bandit_convex.vector
convex_adversary_vector = convex_adversary.vector
portfolio_vector = portfolio.vector
