"""The K-armed ids with adaptive adversaries, users' own losses and iid losses."""

import os
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from bandit_envs.arms.adversaries import FrequencyAdversary, GreedyAdversary, ThresholdAdversary
from bandit_envs.arms.delays import Delays
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.recorded import Blank, FromFunction, FromTable
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arms.stochastic import BaitAndSwitch, Moving, Stochastic
from bandit_envs.arms.wrappers import DelayedFeedback
from bandit_envs.checks import MAX_HORIZON, interval, numeric, whole
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import describe
from bandit_envs.envs.single import BanditEnv
from bandit_envs.tables.loading import Table

Env = gym.Env[Any, Any]
HORIZON, ARMS = 1000, 10
SWINGING_ARMS = 5


@Factory
def threshold_adversary(
    *, horizon: int = HORIZON, threshold: float | None = None, actions: str = "distribution"
) -> Env:
    """Two arms: losses (0, 1) while p_t[0] is below the threshold, else (1, 0)."""
    return ThresholdAdversary(BanditEnv(ArmsGame(Blank(2), horizon, actions)), threshold)


@Factory
def greedy_adversary(
    *, horizon: int = HORIZON, arms: int = 2, actions: str = "distribution"
) -> Env:
    """Loss 1 on the likeliest arm under p_t."""
    return GreedyAdversary(BanditEnv(ArmsGame(Blank(arms), horizon, actions)))


@Factory
def frequency_adversary(
    *, horizon: int = HORIZON, arms: int = 2, memory: int = 20, actions: str = "arm"
) -> Env:
    """Loss 1 on the arm most played in the last rounds. It needs no p_t."""
    return FrequencyAdversary(BanditEnv(ArmsGame(Blank(arms), horizon, actions)), memory)


@Factory
def stochastic_bandit(
    *,
    horizon: int | None = None,
    means: Any = None,
    arms: int | None = None,
    noise: str = "bernoulli",
    sigma: float | None = None,
    loss_range: Any = None,
    actions: str = "arm",
) -> Env:
    """Independent noise round mean losses that are given, moving, or drawn each episode.

    Args:
        horizon: By default 1,000, or the rows of a table of means.
        means: One an arm; a table with a row a round; or a function of the round. By default
            uniform on the range or, with Gaussian noise, standard normal.
        noise: ``"bernoulli"``, ``"uniform"`` or ``"gaussian"``.
        sigma: The standard deviation of Gaussian noise; by default 1.
        loss_range: Holds the means; by default [0, 1]. Gaussian noise widens it by 6.77 sigma.
    """
    bounds = None if loss_range is None else interval("loss_range", loss_range)
    if _moves(means):
        moving = Moving(means, noise, bounds, sigma)
        return BanditEnv(ArmsGame(moving, _rounds(moving.source, "means", horizon, arms), actions))
    if arms is None:
        arms = ARMS if means is None else numeric("means", means).size
    sequence = Stochastic(arms, means, noise, bounds, sigma)
    return BanditEnv(ArmsGame(sequence, HORIZON if horizon is None else horizon, actions))


def _moves(means: Any) -> bool:
    if callable(means) or isinstance(means, str | os.PathLike | Mapping | Table):
        return True
    return hasattr(means, "columns") or numeric("means", means).ndim > 1


def _rounds(source: LossSequence, what: str, horizon: int | None, arms: int | None) -> int:
    """Return the horizon, and refuse one, or a number of arms, that the user's source lacks."""
    if arms not in (None, source.arms):
        raise ValueError(f"arms is {arms}, but the {what} have {source.arms} columns")
    rows = len(source.table) if isinstance(source, FromTable) else None
    rounds = (rows or HORIZON) if horizon is None else whole("horizon", horizon, 1, MAX_HORIZON)
    if rows and rounds > rows:
        raise ValueError(f"horizon is {rounds}, but the table of {what} has {rows} rows")
    return rounds


@Factory
def delayed_bandit(
    *,
    horizon: int | None = None,
    delay: Any = None,
    means: Any = None,
    arms: int | None = None,
    swing: int | None = None,
    noise: str = "bernoulli",
    sigma: float | None = None,
    loss_range: Any = None,
    actions: str = "arm",
) -> Env:
    """Losses that arrive late: round the means given or, by default, round means that swing.

    Two of five arms then have the means 0.1 and 0.9, which they trade after 1, 3, 5, ... swings.
    The rest have 0.5. So what an agent has just learned is out of date.

    Args:
        horizon: By default 1,000, or the length of a table of means or of an array of delays.
        delay: As in `DelayedFeedback`; by default a twentieth of the horizon.
        means: As in ``StochasticBandit-v0``, whose noise, sigma and loss_range go with it.
        swing: In rounds; by default the mean delay or, if that is 0, a twentieth of the horizon.
    """
    delays = Delays.read(0 if delay is None else delay)
    if horizon is None and len(delays.fixed) > 1:
        horizon = len(delays.fixed)
    if means is not None:
        if swing is not None:
            raise ValueError("swing is for the default means: give means or swing, not both")
        noisy = {"noise": noise, "sigma": sigma, "loss_range": loss_range, "actions": actions}
        env = stochastic_bandit.build(horizon=horizon, means=means, arms=arms, **noisy)
    elif noise != "bernoulli" or sigma is not None or loss_range is not None:
        raise ValueError("noise, sigma and loss_range describe your own means, and none were given")
    else:
        rounds = HORIZON if horizon is None else whole("horizon", horizon, 1, MAX_HORIZON)
        usual = round(delays.mean) or _twentieth(rounds)
        swing = usual if swing is None else whole("swing", swing, 1, MAX_HORIZON)
        sequence = BaitAndSwitch(SWINGING_ARMS if arms is None else arms, swing, 2 * swing)
        env = BanditEnv(ArmsGame(sequence, rounds, actions))
    usual = _twentieth(describe(env).horizon)
    return BanditEnv(DelayedFeedback(env, usual if delay is None else delay).game)  # type: ignore[arg-type]


def _twentieth(horizon: int) -> int:
    return max(horizon // 20, 1)


@Factory
def adversarial_bandit(
    *,
    horizon: int | None = None,
    losses: Any = None,
    gains: Any = None,
    loss_range: Any = None,
    arms: int | None = None,
    actions: str = "arm",
) -> Env:
    """Your array, DataFrame, file or function of the round; by default, a bait and switch."""
    if losses is not None and gains is not None:
        raise ValueError("give losses or gains, not both")
    what, source = ("losses", losses) if gains is None else ("gains", gains)
    if source is None:
        if loss_range is not None:
            raise ValueError("loss_range describes your own losses or gains, and none were given")
        rounds = HORIZON if horizon is None else whole("horizon", horizon, 1, MAX_HORIZON)
        baited = BaitAndSwitch(ARMS if arms is None else arms, rounds // 3)
        return BanditEnv(ArmsGame(baited, rounds, actions))
    sequence = (FromFunction if callable(source) else FromTable)(source, what, loss_range)
    return BanditEnv(ArmsGame(sequence, _rounds(sequence, what, horizon, arms), actions))


threshold_adversary_vector = threshold_adversary.vector
greedy_adversary_vector = greedy_adversary.vector
frequency_adversary_vector = frequency_adversary.vector
stochastic_bandit_vector = stochastic_bandit.vector
delayed_bandit_vector = delayed_bandit.vector
adversarial_bandit_vector = adversarial_bandit.vector
