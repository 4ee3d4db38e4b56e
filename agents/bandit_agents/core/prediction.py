"""Our agents behind Stable-Baselines3's ``predict``, which is given observations alone."""

import weakref
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from bandit_agents.core.player import Player, declares_policy
from bandit_envs import declare
from bandit_envs.core.round import Round
from bandit_envs.envs.interface import AnyEnv, describe, is_vector
from bandit_envs.streams import as_seeds, next_seeds

UNKNOWN_ENV = (
    "predict must know the environment that it is playing: call agent.reset(env) first, "
    "with the very environment that is then stepped"
)


class Predictor:
    """Plays every copy of one environment, and does there what `play` does beside ``step``.

    It declares p_t, and reads the last ``info`` where that holds the arm drawn or more feedback.
    Copy i plays the agent's seed + i, and then the seeds that an environment would.
    """

    def __init__(self, env: AnyEnv, seed: int | None) -> None:
        self._env = weakref.ref(env)
        self._seed = seed
        self._player: Player | None = None
        self._game = describe(env)
        self._round = 0

    def predict(
        self,
        start: Callable[[Round], Player],
        observation: ArrayLike,
        episode_start: ArrayLike | None,
    ) -> np.ndarray:
        if (env := self._env()) is None:
            raise RuntimeError(UNKNOWN_ENV)
        rounds = set(_each(env, "round"))
        observations = np.asarray(observation, dtype=np.float64)
        rows = np.atleast_2d(observations)
        if len(rows) != getattr(env, "num_envs", 1):
            raise ValueError(f"got {len(rows)} observation(s). {UNKNOWN_ENV}")
        if episode_start is None:
            # An environment that is still at round 0 may be another than the one being stepped.
            episode_start = not self._player or self._round or self._game.horizon == 1
        if rounds == {0} and np.all(episode_start):
            player = self._begin(start, len(rows))
            player.round.read_context(rows)
        elif self._player and rounds == {self._round + 1}:
            player = self._player
            player.observe(rows, self._last_info(env))
            self._round += 1
        elif self._player and rounds == {self._round} and self._round:
            player = self._player  # Asked again, it gives the same.
        else:
            raise RuntimeError(
                f"the agent is at round {self._round}, and its environment at {sorted(rounds)}: "
                f"all copies must start together, and each step follow a predict. {UNKNOWN_ENV}"
            )
        self._declare(env, player)
        actions = player.actions()
        return actions if observations.ndim == 2 else actions[0]

    def _begin(self, start: Callable[[Round], Player], runs: int) -> Player:
        if self._player is None:
            first = self._seed
            self._seeds = as_seeds(None if first is None else first + i for i in range(runs))
        elif self._round or self._game.horizon == 1:
            self._seeds = next_seeds(self._seeds)
        self._player = start(self._game.new_round(self._seeds))
        self._round = 0
        return self._player

    def _last_info(self, env: AnyEnv) -> dict[str, np.ndarray]:
        if (
            self._game.actions == "arm"
            and self._game.feedback == "bandit"
            and not self._game.is_delayed
        ):
            return {}
        infos = _each(env, "last_info")
        return {name: np.array([info[name] for info in infos]) for name in infos[0]}

    def _declare(self, env: AnyEnv, player: Player) -> None:
        if declares_policy(player, self._game) and (policies := player.policies()) is not None:
            declare(env, policies if is_vector(env) else policies[0])


def _each(env: AnyEnv, name: str) -> list[Any]:
    """Return an attribute of each copy of the environment."""
    if isinstance(env, gym.Env):
        return [getattr(env.unwrapped, name)]
    if isinstance(env, VectorEnv):
        raise TypeError(
            "predict plays a single environment or one of SB3's, not Gymnasium's vector"
        )
    return env.get_attr(name)
