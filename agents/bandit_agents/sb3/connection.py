"""`connect`: a model's true p_t reaches the adversary."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from bandit_agents.core.agent import Agent
from bandit_agents.sb3.draws import Draws, hook, watch
from bandit_agents.sb3.notes import is_rescaled, misfit, note_of, remember, shape_of
from bandit_agents.sb3.scaling import from_unit_box
from bandit_envs import Description, declare, describe
from bandit_envs.core.game import PlaysGame
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.envs.interface import chain
from bandit_envs.wrappers import HistoryFeatures
from bandit_envs.wrappers.actions import action_wrapper


def connect(
    model: BaseAlgorithm | Agent, env: VecEnv | gym.Env[Any, Any] | None = None
) -> VecEnv | gym.Env[Any, Any]:
    """Declare the model's own p_t before each step of ``env``, and return ``env``.

    Call it once for training, once for each environment that evaluates the model, and again after
    ``load``. Both objects are changed in place, and ``save`` still writes an ordinary model. A
    step whose actions are not the model's latest draw is refused. In a convex game, what is
    declared is the action with no noise.

    Args:
        model: A Stable-Baselines3 model, or one of our agents.
        env: A ``VecEnv`` or a single environment, under any wrappers; by default the model's own.

    Example:
        >>> from stable_baselines3 import A2C
        >>> model = A2C("MlpPolicy", make_vec_env("AdaptiveEXP3Adversary-v0", 2, actions="arm"))
        >>> _ = connect(model)
        >>> model.learn(10).num_timesteps
        10
    """
    if not (isinstance(model, Agent) or hasattr(model, "policy_class")):
        raise TypeError(f"connect takes a Stable-Baselines3 model, got {model!r}")
    env = getattr(model, "env", None) if env is None else env
    if env is None:
        raise ValueError("this model has no environment of its own: call connect(model, env)")
    game = describe(env)
    if isinstance(model, Agent):
        model.reset(env)
        return env
    base: Any = env.unwrapped
    if not isinstance(base, VecEnv) and hasattr(base, "num_envs"):
        raise TypeError("SB3 cannot step Gymnasium's vector environments: use sb3.make_vec_env")
    _check_fit(model, env, game)
    remember(model, actions=game.actions)
    if not game.takes_declared:
        return env
    if not game.reads_policy and game.actions == "arm" and action_wrapper(env):
        return env  # The model's p is not over the game's arms, and nothing needs it.
    is_pool = isinstance(base, VecEnv) and not isinstance(base, PlaysGame)
    if is_pool and base.get_attr("game", 0)[0].action_space() != base.action_space:
        raise ValueError(
            "a wrapper in the pool changes the actions, so the model's policy is not the one that "
            "the game meets. To rescale points, use sb3.make_vec_env(..., rescale=True)"
        )
    # Estimates read p_t too, so it is declared before a step reaches them.
    base = next((x for x in chain(env) if isinstance(x, HistoryFeatures) and x.estimates), base)
    declarer = _Declarer(watch(model), base, game, is_rescaled(env))
    hook(base, "reset", declarer.reset)
    hook(base, "step_async" if isinstance(base, VecEnv) else "step", declarer.step)
    if is_pool and game.actions == "arm":
        hook(base, "step_wait", declarer.check_pool)
    return env


def _check_fit(model: BaseAlgorithm, env: Any, game: Description) -> None:
    """Refuse an environment that the model would misread, or that would misread the model."""
    if shape_of(model.action_space) != shape_of(env.action_space):
        raise misfit("actions", model.action_space, env.action_space)
    if shape_of(model.observation_space) != shape_of(env.observation_space):
        hint = ". A model from train needs sb3.make_vec_env(..., features=True)"
        raise misfit("observations", model.observation_space, env.observation_space, hint)
    rescaled, box = note_of(vars(model))["rescaled"], game.bounding_box
    if rescaled != is_rescaled(env) and not (box and np.allclose(box, [[-1], [1]])):
        raise ValueError(f"this model needs sb3.make_vec_env(..., rescale={rescaled})")


class _Declarer:
    """Declares each draw's policy to ``base``, which lies beneath any wrapper that changes it."""

    def __init__(self, draws: Draws, base: Any, game: Description, rescaled: bool) -> None:
        self._draws, self._base, self._game, self._rescaled = draws, base, game, rescaled
        self._is_single = not isinstance(base, VecEnv)
        self._sent: np.ndarray | None = None

    def reset(self, reset: Any, **kwargs: Any) -> Any:
        self._draws.take()
        return reset(**kwargs)

    def step(self, step: Any, action: Any) -> Any:
        self._sent, policies = self._draws.take() or (None, None)
        if policies is not None:
            if not self._draws.discrete:
                policies = self._as_played(policies).mean(axis=1)
            self._check_same(action)
            declare(self._base, policies[0] if self._is_single else policies)
        elif self._game.reads_policy and not self._declared_by_hand():
            raise ValueError(
                "this game's adversary reads p_t, and the connected model has drawn no action "
                "since the last step or reset. Call its predict before each step, or connect the "
                "model that is playing"
            )
        return step(action)

    def check_pool(self, step_wait: Any) -> Any:
        """A pool's single environments may have wrappers too, so check the arms played."""
        result = step_wait()
        if self._sent is not None:
            self._check_same([info["arm"] for info in result[-1]])
        return result

    def _as_played(self, points: Any) -> np.ndarray:
        """Return a model's points as ``[run, query, coordinate]``, in the game's coordinates."""
        points = points.reshape(getattr(self._base, "num_envs", 1), -1, self._game.width)
        return from_unit_box(points, self._game) if self._rescaled else points

    def _check_same(self, played: Any) -> None:
        drawn: Any = self._sent
        played = np.ravel(played)
        if self._draws.discrete:
            same = drawn.tolist() == played.tolist()
        else:
            drawn = self._as_played(drawn).ravel()
            same = drawn.shape == played.shape and np.allclose(drawn, played, ROUNDING, ROUNDING)
        if not same:
            raise ValueError(
                f"p_t is stale: the connected model last drew {drawn}, but {played} reached the "
                "game. Step with each prediction, unchanged"
            )

    def _declared_by_hand(self) -> bool:
        base = self._base
        declared = (
            [base.unwrapped.bandit_policy] if self._is_single else base.get_attr("bandit_policy")
        )
        return all(policy is not None for policy in declared)
