"""Wrappers that change what an agent pays, or when it learns of it, in arms and points alike."""

import dataclasses

from numpy.typing import ArrayLike

from bandit_envs.arms.game import ArmsGame
from bandit_envs.checks import MAX_LOSS, real
from bandit_envs.convex.game import ConvexGame
from bandit_envs.core.delays import Delays
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env, game_of

ArmsOrPoints = ArmsGame | ConvexGame


class _RulesWrapper(GameWrapper[ArmsOrPoints]):
    def __init__(self, env: Env) -> None:
        super().__init__(env)
        if not isinstance(game_of(env), ArmsOrPoints):
            name = type(self).__name__
            raise TypeError(f"{name} wraps a K-armed or a convex environment, got {env}")


class SwitchingCost(_RulesWrapper):
    """Adds to the agent's loss ``cost`` for each change of arm, or times the distance moved.

    The first round is free, and a fixed action never pays, so regret includes every move. The cost
    is part of the observed loss, whose range grows by the most that it can be. It adds to any cost
    that the game has. In a convex game the distance is Euclidean, between the points played. With
    two points a round, each pays for its own move.

    Example:
        >>> env = SwitchingCost(gym.make("StochasticBandit-v0", means=[0, 0]), cost=0.5)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[0], env.step(1)[0]
        (array([0.]), array([0.5]))
        >>> env = SwitchingCost(gym.make("BanditConvex-v0", cost=Linear([0, 0])), cost=2)
        >>> _ = env.reset(seed=0)
        >>> env.step([0, 0])[0], env.step([0.3, 0.4])[0]
        (array([0.]), array([1.]))
    """

    def __init__(self, env: Env, cost: float = 1.0) -> None:
        super().__init__(env)
        self._cost = real("cost", cost, 0, MAX_LOSS)

    def change(self, game: ArmsOrPoints) -> ArmsOrPoints:
        return dataclasses.replace(game, switching_cost=game.switching_cost + self._cost)


class DelayedFeedback(_RulesWrapper):
    """Shows the loss of round s at the end of round s + delay. It adds to any delay in the game.

    The observation is the sum of the losses that arrive, and the reward its negative. ``info`` has
    their number as ``arrivals``, and the first so many ``arrived_rounds``, ``arrived_losses``, and
    ``arrived_arms`` or ``arrived_points``. The last round also pays all that are still on their
    way, so the return is minus the total loss.

    Args:
        delay: A number of rounds; a range ``(low, high)`` to draw each from, both ends included;
            or a longer array, with one for each round.

    Example:
        >>> import gymnasium as gym
        >>> env = DelayedFeedback(gym.make("StochasticBandit-v0", means=[1, 0]), delay=1)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[1] == 0
        True
        >>> _, reward, _, _, info = env.step(1)
        >>> reward, info["arrived_rounds"], info["arrived_arms"]
        (-1.0, array([0]), array([0]))
    """

    def __init__(self, env: Env, delay: ArrayLike) -> None:
        super().__init__(env)
        self._delays = Delays.read(delay).within(game_of(env).description.horizon)
        self.game.description  # noqa: B018  Whatever is refused is refused now.

    def change(self, game: ArmsOrPoints) -> ArmsOrPoints:
        delays = game.delays + self._delays if game.delays else self._delays
        return dataclasses.replace(game, delays=delays)
