"""`train`: from a game to a trained policy, with defaults that work."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from gymnasium.spaces import Discrete
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback

from bandit_agents.comparison.progress import progress_bar
from bandit_agents.core.curriculum import mix_of, over_horizons
from bandit_agents.core.family import family_of
from bandit_agents.core.games import make_env
from bandit_agents.core.hints import EnvLike
from bandit_agents.sb3.algorithms import ALGORITHMS
from bandit_agents.sb3.callback import RegretCallback
from bandit_agents.sb3.connection import connect
from bandit_agents.sb3.joined import JoinedVecEnv
from bandit_agents.sb3.notes import remember
from bandit_agents.sb3.scaling import UnitActions, UnitRewards
from bandit_agents.sb3.vec_env import make_vec_env
from bandit_envs import describe
from bandit_envs.checks import MAX_STEPS, known_arguments, one_of, whole
from bandit_envs.streams import training_seed
from bandit_envs.tables.settings import parse_settings
from bandit_envs.threads import thread_limit

MAX_WIDTH = 1000
_HORIZONS = 8


# Networks this small gain nothing from threads, and a seed's result would depend on them.
@thread_limit(1)
def train(
    env: EnvLike | Sequence[str],
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    horizons: Sequence[int] | None = None,
    estimates: bool = False,
    algo: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    reward: str | None = None,
    tensorboard: str | os.PathLike[str] | None = None,
    progress: bool = False,
    callback: BaseCallback | None = None,
    **settings: Any,
) -> BaseAlgorithm:
    """Train a policy on `HistoryFeatures`, and return the model, for `compare` or ``save``.

    On a K-armed game the policy is categorical, and the adversary is given its true p_t.

    Args:
        env: An id, a function that makes an environment, or an environment to copy; or a list
            of K-armed ids, which are mixed.
        env_kwargs: The game's arguments.
        horizons: The shortest and the longest. The copies of the game play up to eight between.
        estimates: Also observe importance-weighted estimates of each arm's loss.
        algo: ``"ppo"`` (the default), ``"a2c"``, ``"recurrent-ppo"``, ``"dqn"``, ``"sac"`` or
            ``"td3"``. Settings may follow, as in ``"ppo:gamma=0.9,ent_coef=0.01"``.
        steps: Rounds to train for, over all copies of the game. It finishes its last rollout.
        seed: Sets the weights and the games met. Those are apart from any seed's runs.
        reward: ``"regret"``, the default on K-armed games, or ``"loss"``.
        tensorboard: A folder for TensorBoard's logs, with the regret and a baseline's.
        progress: Show a progress bar.
        callback: One of SB3's callbacks.
        settings: Arguments of the algorithm, which replace ours.

    Example:
        >>> model = train("StochasticBandit-v0", env_kwargs={"arms": 2, "horizon": 10}, steps=1)
        >>> model.save("policy.zip")
    """
    name, _, typed = str(algo or "ppo").partition(":")
    algo, seed = name.lower(), whole("seed", seed, 0, 2**32 - 1)
    algorithm = ALGORITHMS[one_of("algorithm", algo, ALGORITHMS)]
    settings = parse_settings(typed) | settings
    known_arguments(algorithm.model_class, settings)
    if taken := settings.keys() & {"env", "seed", "tensorboard_log"}:
        raise ValueError(f"train sets the algorithm's {min(taken)} from its own options")
    maker, kwargs = mix_of(env, env_kwargs)
    sizes = over_horizons(kwargs, horizons, _HORIZONS)
    game = describe(make_env(maker, sizes[-1]))
    family, mode = family_of(game), "arm" if Discrete in algorithm.spaces else "distribution"
    if isinstance(maker, str) and mode != game.actions and mode in family.action_modes:
        sizes = [{"actions": mode} | size for size in sizes]
        game = describe(make_env(maker, sizes[-1]))
    if not isinstance(game.action_space(), algorithm.spaces):
        raise ValueError(f"{algo} cannot play a game with actions={game.actions!r}: try ppo")
    whole("the number of arms or dimensions to train on", game.width, 1, MAX_WIDTH)
    steps = algorithm.steps_for(game) if steps is None else whole("steps", steps, 1, MAX_STEPS)
    reward = reward or family.training_reward
    copies = math.ceil(algorithm.copies_for(game, steps) / len(sizes))
    options: dict[str, Any] = {"features": True, "estimates": estimates, "reward": reward}
    parts = [make_vec_env(maker, copies, env_kwargs=size, **options) for size in sizes]
    vec_env = JoinedVecEnv(parts) if len(parts) > 1 else parts[0]
    if game.bounding_box:
        vec_env = UnitActions(vec_env)
    settings = algorithm.settings_for(game, steps, vec_env.num_envs) | settings
    settings |= {"tensorboard_log": tensorboard and os.fspath(tensorboard), "seed": seed}
    model = algorithm.model_class(env=UnitRewards(vec_env), **{"device": "cpu"} | settings)
    # SB3 gave the copies the seeds from `seed` up, which a user would then take for unseen.
    vec_env.seed(training_seed(seed))
    connect(model)
    remember(model, algo=algo, reward=reward, horizon=game.horizon)
    callbacks = [callback, RegretCallback() if tensorboard else None]
    with progress_bar("Training", steps, progress) as advance:
        counter = ConvertCallback(lambda *_: advance(vec_env.num_envs) or True)
        return model.learn(steps, [*filter(None, callbacks), counter])
