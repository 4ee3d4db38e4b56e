"""`train`: from a game to a trained policy, with defaults that work."""

import math
import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.core.curriculum import games_digest, mix_of, over_horizons
from bandit_agents.core.family import family_of
from bandit_agents.core.games import make_env
from bandit_agents.core.protocols import EnvLike
from bandit_agents.sb3.callbacks import ProgressCallback, RegretCallback
from bandit_agents.sb3.connection import connect
from bandit_agents.sb3.notes import remember
from bandit_agents.sb3.policy import SymmetricPolicy, UnitFree
from bandit_agents.sb3.scaling import UnitActions, UnitRewards
from bandit_agents.sb3.vec_env import JoinedVecEnv, make_vec_env
from bandit_envs import Description, describe
from bandit_envs.checks import MAX_STEPS, known_arguments, one_of, whole
from bandit_envs.streams import training_seed
from bandit_envs.tables.settings import parse_settings
from bandit_envs.threads import thread_limit

_MINIBATCHES = 8
_FEWEST_ROLLOUTS = 20
_FEWEST_EPISODES = 4


@dataclass(frozen=True)
class Algorithm:
    """One of SB3's algorithms, and our defaults for it.

    Attributes:
        steps: Rounds in all, for a game of ten arms or fewer.
        copies: The most environments that it steps at once.
        spaces: The kinds of action space that it can play.
    """

    path: str
    steps: int
    copies: int
    spaces: tuple[type, ...]
    settings: dict[str, Any]

    @property
    def model_class(self) -> Callable[..., BaseAlgorithm]:
        return pkgutil.resolve_name(self.path)

    def steps_for(self, game: Description) -> int:
        """Return the default steps. A round costs more with more arms, so there are fewer."""
        steps = self.steps * 10 // max(10, game.width)
        if steps < _FEWEST_EPISODES * game.horizon:
            raise ValueError(
                f"the default of {steps:,} steps is too few for a horizon of {game.horizon:,}: "
                "give more steps, or train on a shorter horizon, as a policy can play any"
            )
        return steps

    def copies_for(self, game: Description, steps: int) -> int:
        """Return few enough copies that there are many updates, and each ends some episodes."""
        rollouts = _FEWEST_ROLLOUTS * self.settings.get("n_steps", 50)
        fitting = min(self.copies, steps // max(rollouts, _FEWEST_EPISODES * game.horizon))
        return 2 ** int(math.log2(max(fitting, 1)))

    def settings_for(self, game: Description, steps: int, copies: int) -> dict[str, Any]:
        network: dict[str, Any] = {"features_extractor_class": UnitFree, "net_arch": [64, 64]}
        settings: dict[str, Any] = dict(self.settings, policy="MlpPolicy", policy_kwargs=network)
        settings["learning_rate"] = LinearSchedule(settings["learning_rate"], 0.0, 1.0)
        if self.path.endswith("TD3"):
            noise = np.full(game.width, 0.1)
            settings["action_noise"] = NormalActionNoise(0 * noise, noise)
        if self.path.endswith("SAC"):
            settings["target_entropy"] = -2.0 * game.width
        if "n_steps" not in settings:
            return settings
        # Fewer copies play longer between updates, if there are steps enough.
        longer = min(self.copies, steps // _FEWEST_ROLLOUTS // settings["n_steps"]) // copies
        settings["n_steps"] *= max(1, longer)
        if "n_epochs" in settings:
            rollout = settings["n_steps"] * copies
            settings["batch_size"] = rollout // (1 if rollout % _MINIBATCHES else _MINIBATCHES)
        is_discrete = isinstance(game.action_space(), Discrete)
        if self.path.endswith("RecurrentPPO"):
            network |= {"lstm_hidden_size": 32, "net_arch": [32], "enable_critic_lstm": False}
            settings["policy"] = "MlpLstmPolicy"
        elif is_discrete and family_of(game).has_alike_arms:
            settings |= {"policy": SymmetricPolicy, "policy_kwargs": None}
        if not is_discrete:
            network["log_std_init"] = -1.0
            settings |= _GAUSSIAN
        return settings


_ANY = (Discrete, Box)
# A round's reward says most about that round's arm, so advantages lean on the critic.
_ON_POLICY = {"gamma": 0.99, "gae_lambda": 0.5, "ent_coef": 0.001}
# A Gaussian policy's noise costs in every round and pays back within a few, so it looks less far.
_GAUSSIAN = {"gamma": 0.9, "gae_lambda": 0.8, "ent_coef": 0.0}
_PPO = _ON_POLICY | {"n_steps": 50, "n_epochs": 2, "learning_rate": 4e-3}
# With no weights shared across arms, it settles on one arm too early unless made to explore.
_RECURRENT = _PPO | {"gamma": 0.9, "gae_lambda": 0.3, "ent_coef": 0.02}
_A2C = _ON_POLICY | {"n_steps": 8, "learning_rate": 3e-3, "normalize_advantage": True}
_OFF_POLICY = {"gamma": 0.9, "batch_size": 256, "learning_rate": 2e-3, "buffer_size": 200_000}
_DQN = _OFF_POLICY | {"train_freq": 1, "learning_rate": 1e-3}
_SAC = _OFF_POLICY | {"ent_coef": "auto_0.01"}

ALGORITHMS = {
    "ppo": Algorithm("stable_baselines3:PPO", 5_000_000, 256, _ANY, _PPO),
    "a2c": Algorithm("stable_baselines3:A2C", 5_000_000, 256, _ANY, _A2C),
    "recurrent-ppo": Algorithm("sb3_contrib:RecurrentPPO", 2_000_000, 128, _ANY, _RECURRENT),
    "dqn": Algorithm("stable_baselines3:DQN", 1_000_000, 32, (Discrete,), _DQN),
    "sac": Algorithm("stable_baselines3:SAC", 400_000, 32, (Box,), _SAC),
    "td3": Algorithm("stable_baselines3:TD3", 400_000, 32, (Box,), _OFF_POLICY),
}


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
    algo = name.lower()
    seed = whole("seed", seed, 0, 2**32 - 1)
    algorithm = ALGORITHMS[one_of("algorithm", algo, ALGORITHMS)]
    settings = parse_settings(typed) | settings
    known_arguments(algorithm.model_class, settings)
    if taken := settings.keys() & {"env", "seed", "tensorboard_log"}:
        raise ValueError(f"train sets the algorithm's {min(taken)} from its own options")
    maker, kwargs = mix_of(env, env_kwargs)
    sizes = over_horizons(kwargs, horizons, _HORIZONS)
    game = describe(make_env(maker, sizes[-1]))
    family = family_of(game)
    mode = "arm" if Discrete in algorithm.spaces else "distribution"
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
    games = games_digest(env, dict(env_kwargs or {}), horizons)
    remember(model, algo=algo, reward=reward, horizon=game.horizon, games=games, steps=steps)
    callbacks = [callback, RegretCallback() if tensorboard else None]
    with progress_bar("Training", steps, progress) as advance:
        return model.learn(steps, [*filter(None, callbacks), ProgressCallback(advance)])
