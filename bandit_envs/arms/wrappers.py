"""More than one number of feedback, for K-armed games."""

import dataclasses

from bandit_envs.arms.adaptive import ArmsWrapper
from bandit_envs.arms.game import ArmsGame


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
