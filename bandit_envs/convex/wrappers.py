"""More than one number of feedback, for convex games."""

import dataclasses

from bandit_envs.convex.game import ConvexGame
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env


class _Feedback(GameWrapper[ConvexGame]):
    feedback: str

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._beneath = self.game_beneath(ConvexGame, "convex")
        beneath = self._beneath.feedback
        if beneath not in ("bandit", self.feedback):
            raise ValueError(
                f"the game has {beneath} feedback, and cannot have {self.feedback} too"
            )

    def change(self, game: ConvexGame) -> ConvexGame:
        return dataclasses.replace(game, feedback=self.feedback)


class TwoPointFeedback(_Feedback):
    """An action is two points, of shape (2, d). The agent pays, and observes, their mean cost.

    ``info["losses"]`` holds both costs, each with its own noise.

    Example:
        >>> env = TwoPointFeedback(gym.make("BanditConvex-v0", cost=Linear([1, 2])))
        >>> _ = env.reset(seed=0)
        >>> env.step([[1, 0], [0, 1]])[4]["losses"]
        array([1., 2.])
    """

    feedback = "two-point"

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        if env.action_space != self._beneath.action_space():
            raise ValueError("put TwoPointFeedback beneath the wrappers that change the actions")
        self.action_space = self.game.action_space()


class GradientFeedback(_Feedback):
    """``info["gradient"]`` is a subgradient of the noiseless cost at the point played.

    Example:
        >>> env = GradientFeedback(gym.make("BanditConvex-v0", cost=Linear([1, 2])))
        >>> _ = env.reset(seed=0)
        >>> env.step([0, 0])[4]["gradient"]
        array([1., 2.])
    """

    feedback = "gradient"

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        if not self._beneath.sequence.has_gradient:
            raise ValueError(
                "gradient feedback needs the cost's gradient: give Function(gradient=)"
            )
