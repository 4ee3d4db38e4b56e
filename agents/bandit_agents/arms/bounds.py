"""Proved bounds on regret in K-armed games, at the horizon and in the game's own units.

Each function takes an agent or its name, and an environment or its description. It returns
``None`` where the agent, its tuning or the game is outside every theorem. A bound may be vacuous:
greater than the horizon times the range of the losses.
"""

import math
from collections.abc import Callable
from typing import Any, TypeGuard, TypeVar

import gymnasium as gym
from numpy.typing import ArrayLike

from bandit_agents.arms.batched import Batched
from bandit_agents.arms.guarantees import GUARANTEES, UNDER_DELAYS, Guarantee
from bandit_agents.arms.tsallis import TsallisINF
from bandit_agents.arms.ucb import UCB1
from bandit_agents.core.hints import AgentLike
from bandit_agents.core.names import make_agent
from bandit_envs import Description, describe
from bandit_envs.arms.description import ArmsDescription
from bandit_envs.checks import MAX_ARMS, MAX_HORIZON, numeric, overrides, positive, whole

_METHODS = ("reset", "act", "observe", "policy", "start")


Kind = TypeVar("Kind")
GameLike = Description | gym.Env[Any, Any]


def realized_bound(agent: Any, game: ArmsDescription) -> float | None:
    if game.oblivious:
        return pseudo_regret_bound(agent, game)
    return _bound(agent, game, lambda proved: min(proved.mean, proved.tail(1)))


def pseudo_regret_bound(agent: AgentLike, game: GameLike) -> float | None:
    """Return the best proved bound on pseudo-regret in a K-armed game, whatever its losses.

    Example:
        >>> round(pseudo_regret_bound("exp3", gym.make("AdaptiveEXP3Adversary-v0")))
        53
    """
    agent, game = resolved(agent, game)
    if is_exactly(agent, Batched) and isinstance(game, ArmsDescription) and game.oblivious:
        base_game = agent.base_game(game)
        base = pseudo_regret_bound(agent.base_agent, base_game)
        fees = game.switching_cost * (base_game.horizon - 1)
        return None if base is None else agent.batch_length(game) * base + fees
    return _bound(agent, game, lambda proved: min(proved.pseudo, proved.mean, proved.tail(1)))


def high_probability_bound(agent: AgentLike, game: GameLike, delta: float = 0.05) -> float | None:
    """Return what realized regret in a K-armed game passes with probability at most ``delta``.

    Example:
        >>> round(high_probability_bound("exp3-ix", gym.make("AdaptiveEXP3Adversary-v0"), 0.05))
        249
    """
    c = -math.log(positive("delta", delta, 1))
    return _bound(*resolved(agent, game), lambda proved: proved.tail(c))


def gap_bound(agent: AgentLike, game: GameLike, gaps: ArrayLike) -> float | None:
    """Return the logarithmic bound on the stochastic pseudo-regret of UCB1 or Tsallis-INF.

    It is for iid losses or, with Tsallis-INF, any whose gaps are constant. It does not bound
    realized regret.

    Args:
        gaps: Each arm's mean loss less the best arm's.

    Example:
        >>> round(gap_bound("ucb1", gym.make("StochasticBandit-v0", means=[0.2, 0.7]), [0, 0.5]))
        113
    """
    agent, game = resolved(agent, game)
    if not _is_against_one_arm(game) or game.switching_cost or not game.oblivious:
        return None
    if game.feedback == "delayed":
        return None
    arms, span, log_horizon = game.arms, _span(game), math.log(game.horizon)
    gaps = numeric("gaps", gaps) / span
    if gaps.shape != (arms,) or gaps.min() != 0 or not gaps.max() <= 1:
        raise ValueError(f"gaps must be {arms} numbers from 0 to {span:g}, of which one is 0")
    worse = gaps[gaps > 0]
    if is_exactly(agent, UCB1) and agent.alpha in (None, 2) and not game.sigma:
        return span * float((8 * log_horizon / worse + (1 + math.pi**2 / 3) * worse).sum())
    is_tuned = is_exactly(agent, TsallisINF) and agent.estimator == "rv" and agent.eta in (None, 4)
    if not is_tuned or len(worse) < arms - 1:
        return None
    rest = 2 / worse.min() + 28 * arms * log_horizon + 1.5 * math.sqrt(arms) + 32
    return span * float(((log_horizon + 3) / worse).sum() + rest)


def lower_bound(arms: int, horizon: int) -> float:
    """Return ``sqrt(K T) / 20``, below which no bandit agent gets on ``LowerBoundBandit-v0``.

    It bounds pseudo-regret, on average over the hidden arm, and needs T >= K / 5.

    Example:
        >>> lower_bound(arms=4, horizon=10_000)
        10.0
    """
    arms = whole("arms", arms, 2, MAX_ARMS)
    return math.sqrt(arms * whole("horizon", horizon, math.ceil(arms / 5), MAX_HORIZON)) / 20


def resolved(agent: Any, game: Any) -> tuple[Any, Description]:
    agent = make_agent(agent) if isinstance(agent, str | type) else agent
    return agent, game if isinstance(game, Description) else describe(game)


def is_exactly(agent: object, kind: type[Kind]) -> TypeGuard[Kind]:
    """A subclass, or an instance with a method replaced, is not the agent of the theorem."""
    return type(agent) is kind and not (overrides(agent, kind, *_METHODS) or "rule" in vars(agent))


def _is_against_one_arm(game: Description) -> TypeGuard[ArmsDescription]:
    """A game with contexts has a stronger comparator than these theorems do."""
    return isinstance(game, ArmsDescription) and not hasattr(game, "comparator")


def _span(game: Description) -> float:
    low, high = game.loss_range
    return high - low


def _bound(agent: Any, game: Description, pick: Callable[[Guarantee], float]) -> float | None:
    kind = type(agent)
    if not _is_against_one_arm(game) or game.switching_cost:
        return None
    if game.feedback == "delayed" and not (kind in UNDER_DELAYS and game.oblivious):
        return None
    if kind not in GUARANTEES or not is_exactly(agent, kind):
        return None
    bound = _span(game) * pick(GUARANTEES[kind](agent, game))
    return bound if math.isfinite(bound) else None
