"""`connect`: a model's true p_t reaches the adversary.

Hooks on the model write each action and its policy in a `Draws`. Hooks on the environment take
them from there, and declare the policy before the step.

The policy is read at the place where the model draws its action. Anywhere else is wrong: callbacks
fire after the step, torch's hooks miss ``predict``, and under ``VecNormalize`` a second forward
pass would see other observations.
"""

import functools
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.distributions import CategoricalDistribution, Distribution
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from bandit_agents.core.agent import Agent
from bandit_agents.sb3.notes import is_rescaled, misfit, note_of, remember, shape_of
from bandit_agents.sb3.scaling import from_unit_box
from bandit_envs import Description, declare, describe
from bandit_envs.arrays import Matrix
from bandit_envs.core.game import PlaysGame
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.envs.interface import AnyEnv, Env, chain, declared
from bandit_envs.envs.specs import SB3Model
from bandit_envs.wrappers import HistoryFeatures
from bandit_envs.wrappers.actions import action_wrapper

_DRAWS = "bandit_draws"
_HOOKED_ON_MODEL = [_DRAWS, "predict", "_sample_action", "_excluded_save_params"]


Method = Callable[..., Any]
"""The method that a hook replaces, bound to its owner."""
Prediction = tuple[np.ndarray, Any]
"""Actions, and whatever SB3 returns beside them."""


@runtime_checkable
class EpsilonGreedyModel(Protocol):
    """DQN, or a relative from SB3-Contrib, with which it shares no class."""

    exploration_rate: float
    policy: BasePolicy


class Draws:
    """A model's latest actions and their policies: p_t, or for points, the points with no noise."""

    def __init__(self, space: gym.spaces.Discrete | gym.spaces.Box) -> None:
        self.space = space
        self.discrete = isinstance(space, gym.spaces.Discrete)
        self.latest: tuple[np.ndarray, np.ndarray] | None = None

    def put(self, actions: np.ndarray, policies: np.ndarray) -> None:
        self.latest = actions.flatten(), policies

    def put_deterministic(self, actions: np.ndarray) -> None:
        if isinstance(self.space, gym.spaces.Discrete):
            self.put(actions, epsilon_greedy(actions, int(self.space.n), 0.0))
        else:
            self.put(actions, actions.copy())

    def take(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the latest actions and policies, and forget them, so that none is used twice."""
        latest = self.latest
        self.clear()
        return latest

    def clear(self) -> None:
        self.latest = None


def hook(owner: object, name: str, replacement: Method, *given: object) -> None:
    """On this instance alone, call ``replacement(method, *given, ...)`` in place of a method."""
    method = functools.partial(getattr(type(owner), name), owner)
    setattr(owner, name, functools.partial(replacement, method, *given))


def epsilon_greedy(greedy: np.ndarray, arms: int, epsilon: float) -> Matrix:
    """Return ``[run, arm]``: uniform with probability epsilon, and else the greedy arm."""
    p = np.full((greedy.size, arms), epsilon / arms)
    p[np.arange(greedy.size), greedy.reshape(-1)] += 1 - epsilon
    return p


def into_box(actions: torch.Tensor, box: gym.spaces.Box, squashed: bool) -> np.ndarray:
    """Do to a network's output what SB3 does before it steps."""
    points = actions.numpy(force=True).reshape(-1, *box.shape)
    if squashed:
        points = box.low + 0.5 * (points + 1.0) * (box.high - box.low)
    return np.clip(points, box.low, box.high)


def watch(model: BaseAlgorithm) -> Draws:
    """Make a model record each draw. What it saves does not change."""
    assert isinstance(model.action_space, gym.spaces.Discrete | gym.spaces.Box)
    draws = getattr(model, _DRAWS, None) or Draws(model.action_space)
    policy = model.policy
    actor = getattr(policy, "actor", policy)
    dist = getattr(actor, "action_dist", None)  # DQN and TD3 draw from no distribution.
    if dist is None:
        hook(policy, "predict", _deterministic, draws)
    elif draws.discrete:
        hook(dist, "get_actions", _categorical, draws, dist)
    else:
        hook(dist, "get_actions", _gaussian, draws, dist, policy.squash_output)
    if isinstance(model, EpsilonGreedyModel):
        hook(model, "predict", _exploring, draws, model)
    if isinstance(model, OffPolicyAlgorithm):
        hook(model, "_sample_action", _off_policy, draws)
    setattr(model, _DRAWS, draws)
    hook(model, "_excluded_save_params", _without_hooks)
    return draws


def _without_hooks(excluded: Callable[[], list[str]]) -> list[str]:
    return [*excluded(), *_HOOKED_ON_MODEL]


def _categorical(
    get_actions: Method, draws: Draws, dist: CategoricalDistribution, deterministic: bool = False
) -> torch.Tensor:
    actions = get_actions(deterministic=deterministic)
    if deterministic:
        draws.put_deterministic(actions.numpy(force=True))
    else:
        draws.put(actions.numpy(force=True), dist.distribution.probs.numpy(force=True))
    return actions


def _gaussian(
    get_actions: Method,
    draws: Draws,
    dist: Distribution,
    squashed: bool,
    deterministic: bool = False,
) -> torch.Tensor:
    assert isinstance(draws.space, gym.spaces.Box)
    # The mode comes first: SAC's distribution keeps its last sample for the log-probability.
    centres = dist.mode()
    actions = get_actions(deterministic=deterministic)
    draws.put(into_box(actions, draws.space, squashed), into_box(centres, draws.space, squashed))
    return actions


def _deterministic(predict: Method, draws: Draws, *args: object, **kwargs: object) -> Prediction:
    actions, state = predict(*args, **kwargs)
    draws.put_deterministic(actions)
    return actions, state


def _exploring(
    predict: Method,
    draws: Draws,
    model: EpsilonGreedyModel,
    observation: np.ndarray,
    state: object = None,
    episode_start: np.ndarray | None = None,
    deterministic: bool = False,
) -> Prediction:
    assert isinstance(draws.space, gym.spaces.Discrete)
    draws.clear()
    actions, next_state = predict(observation, state, episode_start, deterministic)
    # When DQN explores it never asks its policy, whose hook then records nothing.
    explored = draws.take() is None
    greedy = model.policy.predict(observation, deterministic=True)[0] if explored else actions
    epsilon = 0.0 if deterministic else model.exploration_rate
    draws.put(actions, epsilon_greedy(greedy, int(draws.space.n), epsilon))
    return actions, next_state


def _off_policy(sample_action: Method, draws: Draws, *args: object, **kwargs: object) -> Prediction:
    """An off-policy algorithm may add noise, and plays uniformly before learning starts."""
    draws.clear()
    actions, stored = sample_action(*args, **kwargs)
    latest = draws.take()
    space = draws.space
    if latest is not None:
        draws.put(actions, latest[1])
    elif isinstance(space, gym.spaces.Discrete):
        draws.put(actions, epsilon_greedy(actions, int(space.n), 1.0))
    else:
        draws.put(actions, np.broadcast_to((space.low + space.high) / 2, actions.shape))
    return actions, stored


def connect(model: BaseAlgorithm | Agent, env: VecEnv | Env | None = None) -> VecEnv | Env:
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
    if not isinstance(model, Agent | SB3Model):
        raise TypeError(f"connect takes a Stable-Baselines3 model, got {model!r}")
    env = getattr(model, "env", None) if env is None else env
    if env is None:
        raise ValueError("this model has no environment of its own: call connect(model, env)")
    game = describe(env)
    if isinstance(model, Agent):
        model.reset(env)
        return env
    base: AnyEnv = env.unwrapped
    if isinstance(base, VectorEnv):
        raise TypeError("SB3 cannot step Gymnasium's vector environments: use sb3.make_vec_env")
    _check_fit(model, env, game)
    remember(model, actions=game.actions)
    if not game.takes_declared:
        return env
    if not game.reads_policy and game.actions == "arm" and action_wrapper(env):
        return env  # The model's p is not over the game's arms, and nothing needs it.
    # A pool is SB3's own vector environment, which steps single environments.
    pool = base if isinstance(base, VecEnv) and not isinstance(base, PlaysGame) else None
    if pool is not None and pool.get_attr("game", 0)[0].action_space() != pool.action_space:
        raise ValueError(
            "a wrapper in the pool changes the actions, so the model's policy is not the one that "
            "the game meets. To rescale points, use sb3.make_vec_env(..., rescale=True)"
        )
    # Estimates read p_t too, so it is declared before a step reaches them.
    base = next((x for x in chain(env) if isinstance(x, HistoryFeatures) and x.estimates), base)
    declarer = _Declarer(watch(model), base, game, is_rescaled(env))
    hook(base, "reset", declarer.reset)
    hook(base, "step_async" if isinstance(base, VecEnv) else "step", declarer.step)
    if pool is not None and game.actions == "arm":
        hook(base, "step_wait", declarer.check_pool)
    return env


def _check_fit(model: BaseAlgorithm, env: VecEnv | Env, game: Description) -> None:
    """Refuse an environment that the model would misread, or that would misread the model."""
    if shape_of(model.action_space) != shape_of(env.action_space):
        raise misfit("actions", model.action_space, env.action_space)
    if shape_of(model.observation_space) != shape_of(env.observation_space):
        hint = ". A model from train needs sb3.make_vec_env(..., features=True)"
        raise misfit("observations", model.observation_space, env.observation_space, hint)
    rescaled = note_of(vars(model))["rescaled"]
    box = game.bounding_box
    is_unit_box = box is not None and np.allclose(box, [[-1], [1]])  # Rescaling changes nothing.
    if rescaled != is_rescaled(env) and not is_unit_box:
        raise ValueError(f"this model needs sb3.make_vec_env(..., rescale={rescaled})")


class _Declarer:
    """Declares each draw's policy to ``base``, which lies beneath any wrapper that changes it."""

    def __init__(self, draws: Draws, base: AnyEnv, game: Description, rescaled: bool) -> None:
        self._draws = draws
        self._base = base
        self._game = game
        self._rescaled = rescaled
        self._is_single = not isinstance(base, VecEnv)
        self._sent: np.ndarray | None = None

    def reset(self, reset: Method, **kwargs: object) -> object:
        self._draws.clear()
        return reset(**kwargs)

    def step(self, step: Method, action: ArrayLike) -> object:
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

    def check_pool(self, step_wait: Method) -> object:
        """A pool's single environments may have wrappers too, so check the arms played."""
        result = step_wait()
        if self._sent is not None:
            self._check_same([info["arm"] for info in result[-1]])
        return result

    def _as_played(self, points: np.ndarray) -> np.ndarray:
        """Return a model's points as ``[run, query, coordinate]``, in the game's coordinates."""
        points = points.reshape(getattr(self._base, "num_envs", 1), -1, self._game.width)
        return from_unit_box(points, self._game) if self._rescaled else points

    def _check_same(self, played: ArrayLike) -> None:
        drawn = self._sent
        assert drawn is not None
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
        if isinstance(self._base, VecEnv):
            return all(policy is not None for policy in self._base.get_attr("bandit_policy"))
        return not np.isnan(declared(self._base, 1, self._game.width)).any()
