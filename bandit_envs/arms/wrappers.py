"""Wrappers that change what a K-armed agent pays or sees."""

import dataclasses

from numpy.typing import ArrayLike

from bandit_envs.arms.adaptive import ArmsWrapper
from bandit_envs.arms.game import ArmsGame
from bandit_envs.checks import MAX_LOSS, real
from bandit_envs.core.delays import Delays
from bandit_envs.envs.interface import Env


class SwitchingCost(ArmsWrapper):
    """Adds ``cost`` to the agent's loss in each round in which it changes arm.

    The first round is free, and a fixed arm never pays, so regret includes every switch. The cost
    is part of the observed loss, whose range grows by it. It adds to any cost that the game has.

    Example:
        >>> env = SwitchingCost(gym.make("StochasticBandit-v0", means=[0, 0]), cost=0.5)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[0], env.step(1)[0]
        (array([0.]), array([0.5]))
    """

    def __init__(self, env: Env, cost: float = 1.0) -> None:
        super().__init__(env)
        self._cost = real("cost", cost, 0, MAX_LOSS)

    def change(self, game: ArmsGame) -> ArmsGame:
        return dataclasses.replace(game, switching_cost=game.switching_cost + self._cost)


class FullInformation(ArmsWrapper):
    """After each round, shows every arm's loss as ``info["losses"]``, without any switching cost.

    The observation is still the loss of the arm played.

    Example:
        >>> env = FullInformation(gym.make("StochasticBandit-v0", means=[0, 1]))
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["losses"]
        array([0., 1.])
    """

    def change(self, game: ArmsGame) -> ArmsGame:
        return dataclasses.replace(game, feedback="full")


class DelayedFeedback(ArmsWrapper):
    """Shows the loss of round s at the end of round s + delay. It adds to any delay in the game.

    The observation is the sum of the losses that arrive, and the reward its negative. ``info`` has
    their number as ``arrivals``, and the first so many ``arrived_rounds``, ``arrived_arms`` and
    ``arrived_losses``. The last round also pays all that are still on their way, so the return is
    minus the total loss.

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
        self._delays = Delays.read(delay).within(self._beneath.horizon)
        self.game.description  # noqa: B018  Whatever is refused is refused now.

    def change(self, game: ArmsGame) -> ArmsGame:
        delays = game.delays + self._delays if game.delays else self._delays
        return dataclasses.replace(game, delays=delays)
