"""The settings with which `train` runs each algorithm."""

import math
import pkgutil
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

from bandit_agents.core.family import family_of
from bandit_agents.sb3.policy import SymmetricPolicy, UnitFree
from bandit_envs import Description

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
    def model_class(self) -> Any:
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
