"""Observations that sum up the past, for policies with no memory of their own."""

from typing import Any, Self, cast

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from bandit_envs.arms.game import NO_POLICY
from bandit_envs.arrays import Matrix
from bandit_envs.checks import flag, numeric
from bandit_envs.core.features import DISCOUNT, History, losses_in
from bandit_envs.core.simplex import read_distributions
from bandit_envs.core.spaces import features_of
from bandit_envs.envs.interface import (
    AnyEnv,
    Env,
    Envs,
    Outcome,
    declared,
    describe,
    single_observation_space,
)
from bandit_envs.envs.observations import require_loss
from bandit_envs.envs.vector import Transitions
from bandit_envs.wrappers.actions import action_wrapper
from bandit_envs.wrappers.autoreset import EpisodeWrapper, of_round


def _history(env: AnyEnv, runs: int, discount: float, estimates: bool) -> History:
    require_loss(env, "HistoryFeatures", "put HistoryFeatures beneath it")
    if features_of(single_observation_space(env)):
        raise ValueError(f"the observation of {env} is already that of HistoryFeatures")
    history = describe(env).new_history(runs, discount)
    if not flag("estimates", estimates):
        return history
    if action_wrapper(env):
        raise ValueError(
            "estimates need the game's own p_t: put HistoryFeatures beneath the wrapper "
            "that changes the action"
        )
    return history.with_estimates()


def _policies(
    env: AnyEnv,
    actions: ArrayLike,
    history: History,
    takes_declared: bool,
    playing: np.ndarray | int,
) -> Matrix | None:
    """Return the coming step's p_t, ``[run, arm]``, if the features read it.

    ``playing`` picks the runs for which the step is a round.
    """
    if not history.estimates:
        return None
    runs, arms = history.runs, history.scales.width
    if takes_declared:
        p = declared(env, runs, arms)
        if np.isnan(p[playing, 0]).any():
            raise ValueError(NO_POLICY.format(reader="HistoryFeatures(estimates=True)"))
        return p
    sent = numeric("the action", actions)
    if sent.size != runs * arms:
        return None  # The step will be refused.
    # An action that is ignored, as autoreset's is, must not keep the others from being read.
    p = np.empty((arms, runs))
    read_distributions.run(np.nan_to_num(sent).clip(-1, 1).reshape(runs, arms), True, p)
    return p.T


class HistoryFeatures(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Observes the past: what was played and what it lost, and nothing else.

    The observation begins with the loss, unchanged, so any agent can still play. Then come that
    loss scaled to [0, 1], the share of time left, and a block for each arm or coordinate. Given a
    vector environment, this makes a `VectorHistoryFeatures`.

    Args:
        discount: The weight that the recent features keep from one round to the next.
        estimates: Append each arm's importance-weighted estimates of its total loss, as EXP3
            keeps. They divide by p_t, so with ``actions="arm"`` it must be declared.

    Example:
        >>> HistoryFeatures(gym.make("StochasticBandit-v0", arms=5)).observation_space.shape
        (33,)
    """

    def __new__(cls, env: Env | Envs | None = None, *args: Any, **kwargs: Any) -> Self:
        if isinstance(env, VectorEnv):
            return cast(Self, VectorHistoryFeatures(env, *args, **kwargs))
        return super().__new__(cls)

    def __init__(self, env: Env, discount: float = DISCOUNT, estimates: bool = False) -> None:
        RecordConstructorArgs.__init__(self, discount=discount, estimates=estimates)
        gym.Wrapper.__init__(self, env)
        self._history = _history(env, 1, discount, estimates)
        self._played = describe(env).played
        self._takes_declared = describe(env).takes_declared
        self.observation_space = self._history.space()
        self.estimates = estimates

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._history.restart()
        return self._history.features(np.asarray(observation)[None])[0], info

    def step(self, action: ArrayLike) -> Outcome:
        p = _policies(self.env, action, self._history, self._takes_declared, playing=0)
        observation, reward, terminated, truncated, info = self.env.step(action)
        seen = np.asarray(observation, dtype=np.float64)[None]
        if self._played in info:
            names = self._played, *self._history.entries
            entries = {name: np.array([info[name]]) for name in names}
            self._history.record(entries | {"p": p}, seen[0, :1])
        else:  # Autoreset, beneath this wrapper, has begun a new episode.
            self._history.restart()
        return self._history.features(seen)[0], reward, terminated, truncated, info


class VectorHistoryFeatures(EpisodeWrapper):
    """`HistoryFeatures` for a native, sync or async vector environment.

    Example:
        >>> VectorHistoryFeatures(gym.make_vec("StochasticBandit-v0", 8, arms=5)).reset()[0].shape
        (8, 33)
    """

    def __init__(self, env: Envs, discount: float = DISCOUNT, estimates: bool = False) -> None:
        super().__init__(env)
        self._history = _history(env, env.num_envs, discount, estimates)
        self._played = describe(env).played
        self._takes_declared = describe(env).takes_declared
        self.single_observation_space = self._history.space()
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        restarted = self.whom_reset_restarts(options)
        observations, info = self.env.reset(seed=seed, options=options)
        self.note_reset(restarted)
        self._history.restart(restarted)
        return self._history.features(observations), info

    def step(self, actions: ArrayLike) -> Transitions:
        p = _policies(self.env, actions, self._history, self._takes_declared, ~self._resting)
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        history = self._history
        entries = {name: of_round(info, name) for name in (self._played, *history.entries)}
        restarted = self.whom_step_restarted(terminated, truncated, info)
        if "final_obs" in info:
            seen = observations.copy()
            finals = info["final_obs"].copy()
            seen[restarted] = np.stack(finals[restarted])
            history.record(entries | {"p": p}, losses_in(seen))
            last = np.fromiter(history.features(seen), dtype=object, count=len(seen))
            finals[restarted] = last[restarted]
            info = info | {"final_obs": finals}
        elif entries[self._played] is not None:
            history.record(entries | {"p": p}, losses_in(observations))
        if restarted is not None:
            history.restart(restarted)
        return history.features(observations), rewards, terminated, truncated, info
