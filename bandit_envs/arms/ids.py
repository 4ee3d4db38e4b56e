"""The K-armed ids."""

import dataclasses
import os
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.adversaries import FrequencyAdversary, GreedyAdversary, ThresholdAdversary
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.hard import Constrained, FairCoins, RandomWalk, Switching
from bandit_envs.arms.moving_bar import moving_bar
from bandit_envs.arms.priors import PriorLike, arms_drawn_by
from bandit_envs.arms.recorded import Blank, FromTable
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arms.stochastic import BaitAndSwitch, Moving, RowsLike, Stochastic, recorded
from bandit_envs.checks import MAX_HORIZON, MAX_LOSS, interval, numeric, real, whole
from bandit_envs.core.delays import Delays
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import Env, describe, game_of
from bandit_envs.envs.single import BanditEnv
from bandit_envs.envs.specs import Frame
from bandit_envs.tables.table import Table

HORIZON = 1000
ARMS = 10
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
    means: RowsLike | None = None,
    prior: PriorLike | None = None,
    arms: int | None = None,
    noise: str = "bernoulli",
    sigma: ArrayLike | None = None,
    loss_range: tuple[float, float] | None = None,
    actions: str = "arm",
) -> Env:
    """Independent noise round mean losses that are given, moving, or drawn each episode.

    Args:
        horizon: By default 1,000, or the rows of a table of means.
        means: One an arm; a table with a row a round; or a function of the round.
        prior: Without ``means``, how each episode's are drawn: ``"uniform"`` on the range,
            standard ``"normal"``, or by a function from a NumPy generator to the means. By default
            normal with Gaussian noise, and else uniform.
        noise: ``"bernoulli"``, ``"uniform"`` or ``"gaussian"``.
        sigma: The standard deviation of Gaussian noise, or one for each arm; by default 1.
        loss_range: Holds the means; by default [0, 1]. Gaussian noise widens it by 6.77 sigma.
    """
    bounds = None if loss_range is None else interval("loss_range", loss_range)
    if means is not None and prior is not None:
        raise ValueError("give means, or a prior to draw them from, not both")
    if means is not None and _moves(means):
        moving = Moving(means, noise, bounds, sigma)
        return BanditEnv(ArmsGame(moving, _rounds(moving.source, "means", horizon, arms), actions))
    fixed = None if means is None else numeric("means", means)
    if arms is None and callable(prior):
        arms = arms_drawn_by(prior)
    elif arms is None:
        one_an_arm = sigma if fixed is None else fixed
        arms = np.size(one_an_arm) if one_an_arm is not None and np.ndim(one_an_arm) else ARMS
    sequence = Stochastic(arms, fixed, noise, bounds, sigma, prior)
    return BanditEnv(ArmsGame(sequence, HORIZON if horizon is None else horizon, actions))


def _moves(means: object) -> bool:
    if callable(means) or isinstance(means, str | os.PathLike | Mapping | Table):
        return True
    return isinstance(means, Frame) or numeric("means", means).ndim > 1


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
    delay: ArrayLike | None = None,
    means: RowsLike | None = None,
    prior: PriorLike | None = None,
    arms: int | None = None,
    swing: int | None = None,
    noise: str = "bernoulli",
    sigma: ArrayLike | None = None,
    loss_range: tuple[float, float] | None = None,
    actions: str = "arm",
) -> Env:
    """Losses that arrive late: round the means given or, by default, round means that swing.

    Two of five arms then have the means 0.1 and 0.9, which they trade after 1, 3, 5, ... swings.
    The rest have 0.5. So what an agent has just learned is out of date.

    Args:
        horizon: By default 1,000, or the length of a table of means or of an array of delays.
        delay: As in `DelayedFeedback`; by default a twentieth of the horizon.
        means: As in ``StochasticBandit-v0``, whose noise, sigma and loss_range go with it.
        prior: The same, for means that are drawn each episode.
        swing: In rounds; by default the mean delay or, if that is 0, a twentieth of the horizon.
    """
    delays = Delays.read(0 if delay is None else delay)
    if horizon is None and len(delays.fixed) > 1:
        horizon = len(delays.fixed)
    if means is not None or prior is not None:
        if swing is not None:
            raise ValueError("swing is for the default means: give means or swing, not both")
        noisy = {"noise": noise, "sigma": sigma, "loss_range": loss_range, "actions": actions}
        env = stochastic_bandit.build(horizon=horizon, means=means, prior=prior, arms=arms, **noisy)
    elif noise != "bernoulli" or sigma is not None or loss_range is not None:
        raise ValueError("noise, sigma and loss_range describe your own means, and none were given")
    else:
        rounds = HORIZON if horizon is None else whole("horizon", horizon, 1, MAX_HORIZON)
        usual = round(delays.mean) or _twentieth(rounds)
        swing = usual if swing is None else whole("swing", swing, 1, MAX_HORIZON)
        sequence = BaitAndSwitch(SWINGING_ARMS if arms is None else arms, swing, 2 * swing)
        env = BanditEnv(ArmsGame(sequence, rounds, actions))
    rounds = describe(env).horizon
    delays = Delays.read(_twentieth(rounds)) if delay is None else delays.within(rounds)
    return BanditEnv(dataclasses.replace(game_of(env), delays=delays))


def _twentieth(horizon: int) -> int:
    return max(horizon // 20, 1)


@Factory
def adversarial_bandit(
    *,
    horizon: int | None = None,
    losses: RowsLike | None = None,
    gains: RowsLike | None = None,
    loss_range: tuple[float, float] | None = None,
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
    sequence = recorded(source, what, loss_range)
    return BanditEnv(ArmsGame(sequence, _rounds(sequence, what, horizon, arms), actions))


threshold_adversary_vector = threshold_adversary.vector
greedy_adversary_vector = greedy_adversary.vector
frequency_adversary_vector = frequency_adversary.vector
stochastic_bandit_vector = stochastic_bandit.vector
delayed_bandit_vector = delayed_bandit.vector
adversarial_bandit_vector = adversarial_bandit.vector


@Factory
def lower_bound_bandit(
    *,
    horizon: int = HORIZON,
    arms: int = ARMS,
    gap: float | None = None,
    best_arm: int | None = None,
    actions: str = "arm",
) -> Env:
    """Fair coins, and one hidden arm that is too slightly better to find.

    Losses are Bernoulli with mean 1/2, but 1/2 - gap on the hidden arm. With the defaults and
    T >= K / 5, every agent's pseudo-regret is at least sqrt(K T) / 20. Auer, Cesa-Bianchi, Freund
    and Schapire (2002), "The Nonstochastic Multiarmed Bandit Problem", Section 5.

    Args:
        gap: By default min(1, sqrt(K / T)) / 4.
        best_arm: By default drawn uniformly each episode.
    """
    return BanditEnv(ArmsGame(FairCoins(arms, horizon, gap, best_arm), horizon, actions))


@Factory
def adaptive_lower_bound(*, horizon: int = HORIZON, arms: int = ARMS, actions: str = "arm") -> Env:
    """A hidden bar moves as its arm is played, so that every loss seen is a fair coin.

    Each arm has a count n, at first T / (8 K), and a bar b drawn from N(0, 1 / n). In each round
    every arm draws a standard normal Z, and loses 1 if Z > b, else 0. Then the arm played adds 1
    to n, and (Z - b) / n to b. The adversary needs no p_t.

    Every agent with bandit feedback pays T / 2 on average, and has a mean realized regret of at
    least ``theory.lower_bound(arms, horizon, adaptive=True)``, which on long games is of order
    sqrt(K T ln K). The proof is in the manual, at docs/worst-case.md. No agent can learn here, so
    the game shows a floor, and does not rank agents.
    """
    horizon = whole("horizon", horizon, 1, MAX_HORIZON)
    blank = Blank(arms)
    return BanditEnv(ArmsGame(blank, horizon, actions, layers=(moving_bar(blank.arms, horizon),)))


@Factory
def constrained_bandit(
    *,
    horizon: int = HORIZON,
    arms: int = ARMS,
    gap: float = 0.1,
    best_arm: int | None = None,
    actions: str = "arm",
) -> Env:
    """The gap is constant while all the means swing, which misleads agents for iid losses.

    Losses are Bernoulli. Phase j = 0, 1, ... lasts ceil(1.6^j) rounds. The best arm and the others
    have the means (0, gap) in even phases, and (1 - gap, 1) in odd ones. After the stochastically
    constrained adversary of Zimmert and Seldin (2021), "Tsallis-INF: An Optimal Algorithm for
    Stochastic and Adversarial Bandits".

    Args:
        best_arm: By default drawn uniformly each episode.
    """
    return BanditEnv(ArmsGame(Constrained(arms, gap, best_arm), horizon, actions))


@Factory
def switching_bandit(
    *, horizon: int = HORIZON, arms: int = ARMS, switches: int | None = None, actions: str = "arm"
) -> Env:
    """Bernoulli losses whose means are drawn again, uniformly, at a few random rounds.

    Score it with the regret ``switching:S``: against one fixed arm, regret can be negative.

    Args:
        switches: At how many different rounds; by default 3, and always below the horizon.
    """
    return BanditEnv(ArmsGame(Switching(arms, horizon, switches), horizon, actions))


@Factory
def random_walk_bandit(
    *,
    horizon: int = HORIZON,
    arms: int = ARMS,
    gap: float | None = None,
    switching_cost: float = 1.0,
    best_arm: int | None = None,
    actions: str = "arm",
) -> Env:
    """A multi-scale random walk with a switching cost, which forces regret T^(2/3) / ln T.

    Every arm's loss is ``1/2 + W_t``, less the gap on a hidden arm, clipped to [0, 1]. Here
    ``W_t = W_(t & (t - 1)) + N(0, sigma^2)``, with ``sigma = 1 / (9 log2 T)``. Only a switch
    shows the gap, and finding it costs more than it saves: an agent that never switches loses just
    gap T. Dekel, Ding, Koren and Peres (2014), "Bandits with Switching Costs: T^(2/3) Regret".

    Args:
        gap: By default sigma (K / T)^(1/3).
        switching_cost: Added to the agent's loss in each round in which it changes arm.
        best_arm: By default drawn uniformly each episode.
    """
    fee = real("switching_cost", switching_cost, 0, MAX_LOSS)
    sequence = RandomWalk(arms, horizon, gap, best_arm)
    return BanditEnv(ArmsGame(sequence, horizon, actions, switching_cost=fee))


lower_bound_bandit_vector = lower_bound_bandit.vector
adaptive_lower_bound_vector = adaptive_lower_bound.vector
constrained_bandit_vector = constrained_bandit.vector
switching_bandit_vector = switching_bandit.vector
random_walk_bandit_vector = random_walk_bandit.vector
