"""Proved bounds on regret in K-armed games, at the horizon and in the game's own units.

Each function takes an agent or its name, and an environment or its description. It returns
``None`` where the agent, its tuning or the game is outside every theorem. A bound may be vacuous:
greater than the horizon times the range of the losses.

Each `Guarantee` is for losses in [0, 1]. It is the inequality that the agent's proof gives before
tuning, so it follows a parameter that the user sets. At the defaults it is at most the figure in
the agent's docstring.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from bandit_agents.arms.adversarial.delayed import Exp3Delay, TsallisDelay
from bandit_agents.arms.adversarial.exp3 import Exp3, Exp3Decay
from bandit_agents.arms.adversarial.exp3_centred import Exp3Centred
from bandit_agents.arms.adversarial.exp3_gain import Exp3Gain
from bandit_agents.arms.adversarial.exp3_ix import Exp3IX
from bandit_agents.arms.adversarial.exp3_p import Exp3P
from bandit_agents.arms.adversarial.exp3_plus import Exp3Plus
from bandit_agents.arms.adversarial.exp3_s import Exp3S
from bandit_agents.arms.adversarial.hedge import Hedge
from bandit_agents.arms.adversarial.log_barrier import LogBarrier
from bandit_agents.arms.adversarial.rexp3 import Rexp3
from bandit_agents.arms.adversarial.swap import Swap
from bandit_agents.arms.adversarial.tsallis import INF, TsallisINF
from bandit_agents.arms.agent import ArmsAgent
from bandit_agents.arms.batched import Batched
from bandit_agents.arms.stochastic.ucb import UCB1
from bandit_agents.core.agent import is_exactly
from bandit_agents.core.names import make_agent
from bandit_agents.core.protocols import AgentLike
from bandit_envs import Description, describe
from bandit_envs.arms.game import ArmsDescription
from bandit_envs.checks import MAX_ARMS, MAX_HORIZON, flag, numeric, positive, whole
from bandit_envs.envs.interface import Env


@dataclass(frozen=True)
class Guarantee:
    """Bounds that hold against adaptive adversaries.

    Attributes:
        pseudo: On pseudo-regret.
        mean: On mean realized regret.
        tail: Given c, what realized regret passes with probability at most ``exp(-c)``. It is
            concave, so by Jensen's inequality ``tail(1)`` bounds the mean as well.
    """

    pseudo: float = math.inf
    mean: float = math.inf
    tail: Callable[[float], float] = lambda c: math.inf


def _tuned(agent: ArmsAgent, game: ArmsDescription, *names: str) -> list[float]:
    return [agent.rule(game).values[name] for name in names]


def _last_and_sum(rate: float, game: ArmsDescription, anytime: bool) -> tuple[float, float]:
    """Return the last round's rate, and a bound on the sum of all the rounds'."""
    root = math.sqrt(game.horizon)
    return (rate / root, 2 * rate * root) if anytime else (rate, rate * game.horizon)


def _hedge(agent: Hedge, game: ArmsDescription) -> Guarantee:
    last, total = _last_and_sum(agent.rule(game).values["eta"], game, agent.anytime)
    bound = math.log(game.arms) / last + total / 8
    return Guarantee(bound, bound, lambda c: bound + math.sqrt(c * game.horizon / 2))


def _exp3(agent: Exp3, game: ArmsDescription) -> Guarantee:
    last, total = _last_and_sum(agent.rule(game).values["eta"], game, agent.anytime)
    exploring = agent.gamma * game.horizon
    return Guarantee(math.log(game.arms) / last + game.arms * total / 2 + exploring)


def _exp3_gain(agent: Exp3Gain, game: ArmsDescription) -> Guarantee:
    eta, gamma = _tuned(agent, game, "eta", "gamma")
    # Up to the largest step, exp(x) <= 1 + x + curve x^2. Auer's step is 1, and his curve e - 2.
    step = max(eta * game.arms / gamma, 1e-3)
    if step > 100:
        return Guarantee()
    curve = (math.expm1(step) - step) / step**2
    return Guarantee(math.log(game.arms) / eta + (gamma + curve * eta * game.arms) * game.horizon)


def _exp3_decay(agent: Exp3Decay, game: ArmsDescription) -> Guarantee:
    arms, horizon = game.arms, game.horizon
    a = math.cbrt(arms * horizon**2)
    b = math.cbrt(arms**2 * horizon)
    pseudo = 3 * a + b * math.log(arms)

    def tail(c: float) -> float:
        c += math.log(arms + 1)
        return pseudo + a * math.sqrt(2 * c) + math.sqrt(12 * a * c) + (2 * b + 4) * c / 3

    return Guarantee(pseudo, tail=tail)


def _exp3_p(agent: Exp3P, game: ArmsDescription) -> Guarantee:
    eta, gamma, beta = _tuned(agent, game, "eta", "gamma", "beta")
    arms = game.arms
    step = (1 + beta) * eta * game.arms
    if agent.anytime or beta > 1 or not step <= gamma <= 0.5:
        return Guarantee()
    fixed = (beta * arms + gamma + step) * game.horizon + math.log(arms) / eta
    return Guarantee(tail=lambda c: fixed + (math.log(arms) + c) / beta)


def _exp3_ix(agent: Exp3IX, game: ArmsDescription) -> Guarantee:
    eta, gamma = _tuned(agent, game, "eta", "bias")
    last_eta, total_eta = _last_and_sum(eta, game, agent.anytime)
    last_gamma, total_gamma = _last_and_sum(gamma, game, agent.anytime)
    pseudo = math.log(game.arms) / last_eta + game.arms * (total_eta / 2 + total_gamma)
    if gamma == 0:
        return Guarantee(pseudo)

    def tail(c: float) -> float:
        c += math.log(2)
        comparator = (math.log(game.arms) + c) / (2 * last_gamma)
        return pseudo + comparator + (eta / 2 + gamma) * c / (2 * gamma)

    return Guarantee(pseudo, tail=tail)


def _exp3_centred(agent: Exp3Centred, game: ArmsDescription) -> Guarantee:
    (eta,) = _tuned(agent, game, "eta")
    growth = (game.arms - 1) * math.sinh(eta / 2) ** 2 * (1 + math.tanh(eta / 2))
    bound = (2 * math.log(game.arms) + game.horizon * math.log1p(growth)) / eta
    return Guarantee(bound, bound, lambda c: bound + 2 * c / eta)


def _tsallis(agent: TsallisINF | INF, game: ArmsDescription) -> Guarantee:
    arms, horizon = game.arms, game.horizon
    if isinstance(agent, TsallisINF) and agent.estimator == "rv":
        bound = 2 * math.sqrt(arms * horizon) + 14 * arms * math.log(horizon) + 16
        return Guarantee(bound if agent.eta in (None, 4) else math.inf)
    eta, decays = _tuned(agent, game, "eta", "anytime")
    last, total = _last_and_sum(eta, game, bool(decays))
    return Guarantee(math.sqrt(arms) * (4 / last + total / 2))


def _exp3_s(agent: Exp3S, game: ArmsDescription) -> Guarantee:
    eta, gamma = _tuned(agent, game, "eta", "gamma")
    complexity = agent.complexity(game)
    pulls = game.arms * game.horizon
    if agent.form == "fixed-share":
        return Guarantee(complexity / eta + eta * pulls / 2)
    if eta != gamma / game.arms:
        return Guarantee()
    return Guarantee(complexity / eta + (math.e - 1) * eta * pulls)


def _exp3_plus(agent: Exp3Plus, game: ArmsDescription) -> Guarantee:
    return Guarantee(4 * math.sqrt(game.arms * game.horizon * math.log(game.arms)))


def _swap(agent: Swap, game: ArmsDescription) -> Guarantee:
    (eta,) = _tuned(agent, game, "eta")
    return Guarantee(game.arms * (math.log(game.arms) / eta + eta * game.horizon / 2))


def _rexp3(agent: Rexp3, game: ArmsDescription) -> Guarantee:
    eta, gamma, length = _tuned(agent, game, "eta", "gamma", "length")
    starts = math.ceil(game.horizon / length)
    return Guarantee(starts * math.log(game.arms) / eta + (math.e - 1) * gamma * game.horizon)


def _log_barrier(agent: LogBarrier, game: ArmsDescription) -> Guarantee:
    (eta,) = _tuned(agent, game, "eta")
    return Guarantee(game.arms * math.log(game.horizon) / eta + eta * game.horizon / 2 + 1)


def _exp3_delay(agent: Exp3Delay, game: ArmsDescription) -> Guarantee:
    waited = game.delay.total if game.delay else 0
    return Guarantee(3 * math.sqrt((game.arms * game.horizon + waited) * math.log(game.arms)))


def _tsallis_delay(agent: TsallisDelay, game: ArmsDescription) -> Guarantee:
    waiting = math.sqrt(8 * (game.delay.total if game.delay else 0) * math.log(game.arms))
    return Guarantee(4 * math.sqrt(game.arms * game.horizon) + waiting)


UNDER_DELAYS = Exp3Delay, TsallisDelay
"""The agents whose bounds hold for late losses too, if those are oblivious."""

GUARANTEES: dict[type, Callable[[Any, ArmsDescription], Guarantee]] = {
    Hedge: _hedge,
    Exp3: _exp3,
    Exp3Gain: _exp3_gain,
    Exp3Decay: _exp3_decay,
    Exp3P: _exp3_p,
    Exp3IX: _exp3_ix,
    Exp3Centred: _exp3_centred,
    TsallisINF: _tsallis,
    INF: _tsallis,
    Exp3S: _exp3_s,
    Exp3Plus: _exp3_plus,
    Swap: _swap,
    Rexp3: _rexp3,
    LogBarrier: _log_barrier,
    Exp3Delay: _exp3_delay,
    TsallisDelay: _tsallis_delay,
}


GameLike = Description | Env


def realized_bound(agent: AgentLike, game: ArmsDescription) -> float | None:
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
    if game.is_delayed:
        return None
    arms = game.arms
    span = _span(game)
    log_horizon = math.log(game.horizon)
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


def lower_bound(arms: int, horizon: int, adaptive: bool = False) -> float:
    """Return a floor under the regret of every agent with bandit feedback, for losses in [0, 1].

    By default it is ``sqrt(K T) / 20``, for pseudo-regret on ``LowerBoundBandit-v0``, on average
    over the hidden arm. That needs T >= K / 5.

    Args:
        adaptive: Give the floor under mean realized regret on ``AdaptiveLowerBound-v0``. It is
            ``(2/3) sqrt(K T / pi) ((1 - 1/K) E X - 4 E max(X, 0)^3 K / T)``, where X is the
            greatest of K standard normals. On a short game that is negative, and 0 is returned.

    Example:
        >>> lower_bound(arms=4, horizon=10_000)
        10.0
        >>> round(lower_bound(arms=10, horizon=10_000, adaptive=True))
        162
    """
    arms = whole("arms", arms, 2, MAX_ARMS)
    flag("adaptive", adaptive)
    if adaptive:
        return _adaptive_floor(arms, whole("horizon", horizon, 1, MAX_HORIZON))
    return math.sqrt(arms * whole("horizon", horizon, math.ceil(arms / 5), MAX_HORIZON)) / 20


def _adaptive_floor(arms: int, horizon: int) -> float:
    # The density of the greatest normal is smooth, so a sum on this grid gives ten digits.
    x, step = np.linspace(-10, 10, 4001, retstep=True)
    chances = step * arms * ndtr(x) ** (arms - 1) * np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)
    mean, cubed = float(chances @ x), float(chances @ np.maximum(x, 0) ** 3)
    lead = (1 - 1 / arms) * mean - 4 * cubed * arms / horizon
    return max(2 / 3 * math.sqrt(arms * horizon / math.pi) * lead, 0.0)


def resolved(agent: AgentLike, game: GameLike) -> tuple[AgentLike, Description]:
    agent = make_agent(agent) if isinstance(agent, str | type) else agent
    return agent, game if isinstance(game, Description) else describe(game)


def _is_against_one_arm(game: Description) -> TypeGuard[ArmsDescription]:
    """A game with contexts has a stronger comparator than these theorems do."""
    return isinstance(game, ArmsDescription) and game.comparator is None


def _span(game: Description) -> float:
    low, high = game.loss_range
    return high - low


def _bound(agent: object, game: Description, pick: Callable[[Guarantee], float]) -> float | None:
    kind: type = type(agent)
    if not _is_against_one_arm(game) or game.switching_cost:
        return None
    if game.is_delayed and not (kind in UNDER_DELAYS and game.oblivious):
        return None
    if kind not in GUARANTEES or not is_exactly(agent, kind):
        return None
    bound = _span(game) * pick(GUARANTEES[kind](agent, game))
    return bound if math.isfinite(bound) else None
