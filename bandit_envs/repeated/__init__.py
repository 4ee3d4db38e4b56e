"""Repeated matrix games, in which each player's adversary is the other players."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from bandit_envs.repeated.parallel import RepeatedParallelEnv

# Its opponents are agents, so it is built among them, and only when it is made.
IDS = {"RepeatedGame-v0": "bandit_agents.repeated.game:repeated_game"}


def parallel_env(
    game: str | Sequence[ArrayLike] = "rock-paper-scissors",
    horizon: int = 1000,
    *,
    loss_range: tuple[float, float] | None = None,
    actions: str = "arm",
    render_mode: str | None = None,
) -> "RepeatedParallelEnv":
    """Return a repeated game in which you move for every player, as a PettingZoo environment.

    Args:
        game: A name, a list with an array of losses for each player, or a file of such a list.
        loss_range: By default [0, 1] if a player's losses fit there, and else their extremes.
        actions: ``"arm"``, or ``"distribution"`` to send p_t and have the arm drawn.

    Example:
        >>> env = parallel_env("rock-paper-scissors", horizon=10)
        >>> _ = env.reset(seed=0)
        >>> env.step(dict(zip(env.agents, [0, 1])))[1]  # The rewards, for rock against paper.
        {'player_0': -1.0, 'player_1': -0.0}
    """
    try:
        import pettingzoo  # noqa: F401
    except ModuleNotFoundError as error:
        raise ImportError(
            'parallel_env needs PettingZoo: pip install "bandit-envs[pettingzoo]"'
        ) from error
    from bandit_envs.repeated.matrix import MatrixGame
    from bandit_envs.repeated.parallel import RepeatedParallelEnv

    return RepeatedParallelEnv(MatrixGame(game, loss_range), horizon, actions, render_mode)
