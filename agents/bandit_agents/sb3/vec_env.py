"""A native Stable-Baselines3 ``VecEnv``."""

import functools
import io
import pickle
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from bandit_agents.core.games import make_env
from bandit_agents.core.protocols import EnvLike
from bandit_agents.sb3.adapter import Infos, VecEnvAdapter
from bandit_agents.sb3.scaling import UnitActions
from bandit_envs import Score
from bandit_envs.checks import MAX_RUNS, flag, one_of, whole
from bandit_envs.envs.game_wrapper import is_plain, time_limit
from bandit_envs.envs.interface import Env, Envs, NativeEnv, declare, declared, game_of, score
from bandit_envs.envs.vector import BanditVectorEnv
from bandit_envs.streams import check_seed
from bandit_envs.tables.table import Table
from bandit_envs.wrappers import HistoryFeatures, RegretReward

Wrapped = Any
"""A single or a vector environment: our wrappers give back the kind that they are given."""


def make_vec_env(
    env: EnvLike,
    n_envs: int = 1,
    *,
    seed: int | None = None,
    features: bool = False,
    estimates: bool = False,
    reward: str = "loss",
    rescale: bool = False,
    env_kwargs: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> VecEnv:
    """Return ``n_envs`` copies of a game as one ``VecEnv``, with SB3's episode statistics.

    All copies are stepped by one kernel. A one-run adversary, a wrapper of your own, or a function
    whose games differ gets a ``DummyVecEnv`` instead.

    Args:
        env: An id, a function that makes an environment, or an environment to copy.
        seed: Copy i plays seed + i first, unless the model has a seed of its own.
        features: Observe `HistoryFeatures`.
        estimates: Observe them with their importance-weighted estimates.
        reward: ``"loss"`` for minus the loss, or ``"regret"`` for `RegretReward`.
        rescale: In a convex game, take actions in [-1, 1]^d, for the domain's bounding box.
        env_kwargs: The game's arguments, which may also be given as keywords.

    Example:
        >>> make_vec_env("StochasticBandit-v0", 8, arms=5, features=True).reset().shape
        (8, 33)
    """
    n_envs = whole("n_envs", n_envs, 1, MAX_RUNS)
    kwargs = {**(env_kwargs or {}), **kwargs}
    has_features = flag("features", features) | flag("estimates", estimates)
    one_of("reward", reward, ["loss", "regret"])

    def wrap(inner: Wrapped) -> Wrapped:
        inner = HistoryFeatures(inner, estimates=estimates) if has_features else inner
        return RegretReward(inner) if reward == "regret" else inner

    # A function may make a different game each time, so it is called for each copy.
    singles = [make_env(env, kwargs) for _ in range(n_envs if callable(env) else 1)]
    single = singles[0]
    game = game_of(singles[0])
    vec_env: VecEnv
    if all(map(is_plain, singles)) and _are_alike(singles):
        mode = AutoresetMode.SAME_STEP
        limit = time_limit(single)
        vector = BanditVectorEnv(game, n_envs, mode, single.render_mode, limit)
        vector.spec = single.unwrapped.spec
        vec_env = BanditVecEnv(wrap(vector))
    else:
        singles += [make_env(env, kwargs) for _ in range(n_envs - len(singles))]
        vec_env = DummyVecEnv([functools.partial(Monitor, wrap(one)) for one in singles])
    if seed is not None:
        vec_env.seed(check_seed(seed))
    is_rescaled = flag("rescale", rescale) and game.description.bounding_box
    return UnitActions(vec_env) if is_rescaled else vec_env


class _GamePickler(pickle.Pickler):
    """Writes a function, a class or a table as its id, which is enough to compare two games."""

    def persistent_id(self, value: object) -> int | None:
        return id(value) if isinstance(value, types.FunctionType | type | Table) else None


def _are_alike(envs: list[Env]) -> bool:
    def described(env: Env) -> bytes:
        file = io.BytesIO()
        _GamePickler(file).dump((game_of(env), time_limit(env)))
        return file.getvalue()

    try:
        return len(envs) == 1 or len(set(map(described, envs))) == 1
    except (TypeError, pickle.PicklingError):
        return False


class BanditVecEnv(NativeEnv, VecEnvAdapter):
    """A native vector environment of ours, which `describe`, `declare` and `score` accept.

    Example:
        >>> BanditVecEnv(gym.make_vec("StochasticBandit-v0", 8, autoreset_mode="SameStep")).num_envs
        8
    """

    def __init__(self, env: Envs) -> None:
        VecEnvAdapter.__init__(self, env)
        NativeEnv.__init__(self, game_of(env))
        self._last_infos: Infos = [{} for _ in range(env.num_envs)]

    def step_wait(self) -> VecEnvStepReturn:
        result = super().step_wait()
        self._last_infos = result[-1]
        return result

    def declare(self, policies: ArrayLike) -> None:
        declare(self.env, policies)

    def score(self) -> Score:
        return score(self.env)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Also answers for what each copy would have as a single environment."""
        if attr_name == "last_info":
            values: Sequence[object] = self._last_infos
        elif attr_name == "bandit_policy":
            policies = declared(self.env, self.num_envs, self.game.description.width)
            values = [None if np.isnan(p).any() else p for p in policies]
        elif attr_name == "round":
            values = self._lengths.tolist()
        else:
            return super().get_attr(attr_name, indices)
        return [values[index] for index in self._get_indices(indices)]


class JoinedVecEnv(NativeEnv, VecEnv):
    """The copies of each part in turn. The parts have the same spaces; ``game`` is the last's."""

    def __init__(self, parts: Sequence[VecEnv]) -> None:
        self._parts = parts
        last = parts[-1]
        self._places = [(part, i) for part in parts for i in range(part.num_envs)]
        self._firsts = np.cumsum([0, *(part.num_envs for part in parts[:-1])])
        NativeEnv.__init__(self, last.get_attr("game", 0)[0])
        VecEnv.__init__(self, len(self._places), last.observation_space, last.action_space)

    def _split(self, array: ArrayLike) -> Iterator[tuple[VecEnv, np.ndarray]]:
        return zip(self._parts, np.split(np.asarray(array), self._firsts[1:]), strict=True)

    def seed(self, seed: int | None = None) -> list[int | None]:
        firsts = [None if seed is None else seed + first for first in self._firsts.tolist()]
        return [
            x for part, first in zip(self._parts, firsts, strict=True) for x in part.seed(first)
        ]

    def reset(self) -> VecEnvObs:
        return np.concatenate([part.reset() for part in self._parts])

    def declare(self, policies: ArrayLike) -> None:
        for part, rows in self._split(policies):
            declare(part, rows)

    def step_async(self, actions: np.ndarray) -> None:
        for part, rows in self._split(actions):
            part.step_async(rows)

    def step_wait(self) -> VecEnvStepReturn:
        results = [part.step_wait() for part in self._parts]
        observations, rewards, dones, infos = zip(*results, strict=True)
        all_infos = [info for own in infos for info in own]
        return (
            np.concatenate(observations),
            np.concatenate(rewards),
            np.concatenate(dones),
            all_infos,
        )

    def close(self) -> None:
        for part in self._parts:
            part.close()

    def _each(self, indices: VecEnvIndices) -> list[tuple[VecEnv, int]]:
        return [self._places[index] for index in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [part.get_attr(attr_name, i)[0] for part, i in self._each(indices)]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        for part, i in self._each(indices):
            part.set_attr(attr_name, value, i)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        each = self._each(indices)
        return [part.env_method(method_name, *args, indices=i, **kwargs)[0] for part, i in each]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [part.env_is_wrapped(wrapper_class, i)[0] for part, i in self._each(indices)]
