"""A native Stable-Baselines3 ``VecEnv``."""

import functools
import io
import pickle
import types
from collections.abc import Mapping
from typing import Any

from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from bandit_agents.core.games import make_env
from bandit_agents.core.hints import EnvLike
from bandit_agents.sb3.adapter import Infos, VecEnvAdapter
from bandit_agents.sb3.scaling import UnitActions
from bandit_envs import Score
from bandit_envs.checks import MAX_RUNS, flag, one_of, whole
from bandit_envs.core.game import PlaysGame
from bandit_envs.envs.game_wrapper import is_plain, time_limit
from bandit_envs.envs.interface import declare, declared, game_of, score
from bandit_envs.envs.vector import BanditVectorEnv
from bandit_envs.streams import check_seed
from bandit_envs.tables.loading import Table
from bandit_envs.wrappers import HistoryFeatures, RegretReward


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
    n_envs, kwargs = whole("n_envs", n_envs, 1, MAX_RUNS), {**(env_kwargs or {}), **kwargs}
    has_features = flag("features", features) | flag("estimates", estimates)
    one_of("reward", reward, ["loss", "regret"])

    def wrap(inner: Any) -> Any:
        inner = HistoryFeatures(inner, estimates=estimates) if has_features else inner
        return RegretReward(inner) if reward == "regret" else inner

    # A function may make a different game each time, so it is called for each copy.
    singles = [make_env(env, kwargs) for _ in range(n_envs if callable(env) else 1)]
    single, game = singles[0], game_of(singles[0])
    vec_env: VecEnv
    if all(map(is_plain, singles)) and _are_alike(singles):
        mode, limit = AutoresetMode.SAME_STEP, time_limit(single)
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

    def persistent_id(self, value: Any) -> Any:
        return id(value) if isinstance(value, types.FunctionType | type | Table) else None


def _are_alike(envs: list[Any]) -> bool:
    def described(env: Any) -> bytes:
        _GamePickler(file := io.BytesIO()).dump((game_of(env), time_limit(env)))
        return file.getvalue()

    try:
        return len(envs) == 1 or len(set(map(described, envs))) == 1
    except (TypeError, pickle.PicklingError):
        return False


class BanditVecEnv(PlaysGame, VecEnvAdapter):
    """A native vector environment of ours, which `describe`, `declare` and `score` accept.

    Example:
        >>> BanditVecEnv(gym.make_vec("StochasticBandit-v0", 8, autoreset_mode="SameStep")).num_envs
        8
    """

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self.game = game_of(env)
        self._last_infos: Infos = [{} for _ in range(env.num_envs)]

    def step_wait(self) -> Any:
        result = super().step_wait()
        self._last_infos = result[-1]
        return result

    def declare(self, policies: ArrayLike) -> None:
        declare(self.env, policies)

    def score(self) -> Score:
        return score(self.env)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """Also answers for what each copy would have as a single environment."""
        if attr_name == "last_info":
            values: Any = self._last_infos
        elif attr_name == "bandit_policy":
            values = declared(self.env)
        elif attr_name == "round":
            values = self._lengths.tolist()
        else:
            return super().get_attr(attr_name, indices)
        return [values[index] for index in self._get_indices(indices)]
