"""Reads a model's policy at the place where it draws its action.

Anywhere else is wrong: callbacks fire after the step, torch's hooks miss ``predict``, and under
``VecNormalize`` a second forward pass would see other observations.
"""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from bandit_envs.arrays import Matrix

_HOOKED_ON_MODEL = ["bandit_draws", "predict", "_sample_action", "_excluded_save_params"]


class Draws:
    """A model's latest actions and their policies: p_t, or for points, the points with no noise."""

    def __init__(self, space: Any) -> None:
        self.space, self.discrete = space, isinstance(space, gym.spaces.Discrete)
        self.latest: tuple[np.ndarray, np.ndarray] | None = None

    def put(self, actions: np.ndarray, policies: np.ndarray) -> None:
        self.latest = actions.flatten(), policies

    def put_deterministic(self, actions: np.ndarray) -> None:
        policies = epsilon_greedy(actions, self.space.n, 0.0) if self.discrete else actions.copy()
        self.put(actions, policies)

    def take(self) -> tuple[np.ndarray, np.ndarray] | None:
        latest, self.latest = self.latest, None
        return latest


def hook(owner: Any, name: str, replacement: Callable[..., Any], *given: Any) -> None:
    """On this instance alone, call ``replacement(method, *given, ...)`` in place of a method."""
    method = functools.partial(getattr(type(owner), name), owner)
    setattr(owner, name, functools.partial(replacement, method, *given))


def epsilon_greedy(greedy: np.ndarray, arms: Any, epsilon: float) -> Matrix:
    """Return ``[run, arm]``: uniform with probability epsilon, and else the greedy arm."""
    p = np.full((greedy.size, arms), epsilon / arms)
    p[np.arange(greedy.size), greedy.reshape(-1)] += 1 - epsilon
    return p


def into_box(actions: Any, box: Any, squashed: bool) -> np.ndarray:
    """Do to a network's output what SB3 does before it steps."""
    points = actions.numpy(force=True).reshape(-1, *box.shape)
    if squashed:
        points = box.low + 0.5 * (points + 1.0) * (box.high - box.low)
    return np.clip(points, box.low, box.high)


def watch(model: Any) -> Draws:
    """Make a model record each draw. What it saves does not change."""
    draws, policy = vars(model).get("bandit_draws") or Draws(model.action_space), model.policy
    dist = getattr(getattr(policy, "actor", policy), "action_dist", None)
    if dist is None:
        hook(policy, "predict", _deterministic, draws)
    elif draws.discrete:
        hook(dist, "get_actions", _categorical, draws, dist)
    else:
        hook(dist, "get_actions", _gaussian, draws, dist, policy.squash_output)
    if hasattr(model, "exploration_rate"):
        hook(model, "predict", _exploring, draws, model)
    if hasattr(model, "_sample_action"):
        hook(model, "_sample_action", _off_policy, draws)
    model.bandit_draws = draws
    hook(model, "_excluded_save_params", _without_hooks)
    return draws


def _without_hooks(excluded: Callable[[], list[str]]) -> list[str]:
    return [*excluded(), *_HOOKED_ON_MODEL]


def _categorical(get_actions: Any, draws: Draws, dist: Any, deterministic: bool = False) -> Any:
    actions = get_actions(deterministic=deterministic)
    if deterministic:
        draws.put_deterministic(actions.numpy(force=True))
    else:
        draws.put(actions.numpy(force=True), dist.distribution.probs.numpy(force=True))
    return actions


def _gaussian(
    get_actions: Any, draws: Draws, dist: Any, squashed: bool, deterministic: bool = False
) -> Any:
    # The mode comes first: SAC's distribution keeps its last sample for the log-probability.
    centres, actions = dist.mode(), get_actions(deterministic=deterministic)
    draws.put(into_box(actions, draws.space, squashed), into_box(centres, draws.space, squashed))
    return actions


def _deterministic(predict: Any, draws: Draws, *args: Any, **kwargs: Any) -> Any:
    actions, state = predict(*args, **kwargs)
    draws.put_deterministic(actions)
    return actions, state


def _exploring(
    predict: Any,
    draws: Draws,
    model: Any,
    observation: Any,
    state: Any = None,
    episode_start: Any = None,
    deterministic: bool = False,
) -> Any:
    draws.take()
    actions, next_state = predict(observation, state, episode_start, deterministic)
    explored = draws.take() is None
    greedy = model.policy.predict(observation, deterministic=True)[0] if explored else actions
    epsilon = 0.0 if deterministic else model.exploration_rate
    draws.put(actions, epsilon_greedy(greedy, draws.space.n, epsilon))
    return actions, next_state


def _off_policy(sample_action: Any, draws: Draws, *args: Any, **kwargs: Any) -> Any:
    """An off-policy algorithm may add noise, and plays uniformly before learning starts."""
    draws.take()
    (actions, stored), latest, space = sample_action(*args, **kwargs), draws.take(), draws.space
    if latest is not None:
        draws.put(actions, latest[1])
    elif draws.discrete:
        draws.put(actions, epsilon_greedy(actions, space.n, 1.0))
    else:
        draws.put(actions, np.broadcast_to((space.low + space.high) / 2, actions.shape))
    return actions, stored
