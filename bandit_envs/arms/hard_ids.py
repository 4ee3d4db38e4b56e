"""The ids of the known hard instances. All are oblivious, with losses in [0, 1]."""

from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.hard import Constrained, FairCoins, Switching
from bandit_envs.arms.ids import ARMS, HORIZON, Env
from bandit_envs.arms.random_walk import RandomWalk
from bandit_envs.checks import MAX_LOSS, real
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.single import BanditEnv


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
constrained_bandit_vector = constrained_bandit.vector
switching_bandit_vector = switching_bandit.vector
random_walk_bandit_vector = random_walk_bandit.vector
