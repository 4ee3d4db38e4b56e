"""Finding a user's wrapper that changes the action on its way to the game."""

import itertools

import gymnasium as gym

from bandit_envs.checks import is_ours
from bandit_envs.envs.interface import AnyEnv, chain

_CHANGING = gym.ActionWrapper, gym.vector.VectorActionWrapper
_HARMLESS = gym.wrappers.ClipAction, gym.wrappers.vector.ClipAction


def action_wrapper(env: AnyEnv) -> AnyEnv | None:
    """Return the outermost such wrapper, or ``None``. Those in other processes are not seen."""
    members = list(chain(env))
    for wrapper, beneath in itertools.pairwise(members):
        changes = isinstance(wrapper, _CHANGING) or wrapper.action_space != beneath.action_space
        if changes and not (is_ours(type(wrapper)) or isinstance(wrapper, _HARMLESS)):
            return wrapper
    singles = vars(members[-1]).get("envs")
    return action_wrapper(singles[0]) if singles else None
