"""Trains an adversary with PPO, and keeps its network as plain data."""

import contextlib
import math
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from bandit_agents.attacks.budget import Budget, OutOfTime
from bandit_agents.attacks.checks import PRIVACY_RUNS
from bandit_agents.attacks.game import AdversaryGame
from bandit_agents.attacks.victim import Victim
from bandit_envs.checks import whole
from bandit_envs.envs.vector import BanditVectorEnv
from bandit_envs.saved.adversary import Adversary
from bandit_envs.streams import training_seed

if TYPE_CHECKING:
    from stable_baselines3.common.policies import ActorCriticPolicy

_STEPS = 3_000_000
_COPIES = 128
_ROLLOUT = 100
_MAX_ARMS = 100


def most_runs(victim: Victim, effort: float) -> int:
    """Return the most runs that `learn_adversary` begins."""
    rounds = effort * _STEPS / _COPIES + _ROLLOUT
    return _COPIES * (math.ceil(rounds / victim.horizon) + 2) + PRIVACY_RUNS


def learn_adversary(victim: Victim, budget: Budget, effort: float, seed: int) -> Adversary:
    """Return the network that PPO finds, which gives each arm a Bernoulli loss."""
    game = AdversaryGame(victim, "expected_regret")
    arms = whole("arms, to learn an adversary,", victim.width, 2, _MAX_ARMS)
    # Our own package first: without the extra, it says how to install it.
    from bandit_agents.sb3.adapter import VecEnvAdapter  # isort: skip
    from stable_baselines3 import PPO

    from bandit_agents.sb3.callbacks import ProgressCallback

    env = VecEnvAdapter(BanditVectorEnv(game, _COPIES, AutoresetMode.SAME_STEP))
    env.action_space = gym.spaces.MultiBinary(arms)
    # A bait may pay off only at the end, so rewards are not discounted.
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=lambda left: 3e-3 * left,
        n_steps=_ROLLOUT,
        batch_size=1600,
        n_epochs=3,
        gamma=1.0,
        gae_lambda=0.95,
        ent_coef=0.01,
        policy_kwargs={"net_arch": [32, 32]},
        seed=seed % 2**32,
        device="cpu",
    )
    env.seed(training_seed(seed))
    steps = max(1, int(effort * _STEPS))
    began = budget.clock()
    with contextlib.suppress(OutOfTime):
        model.learn(steps, ProgressCallback(budget.tick))
    if model.num_timesteps < steps:
        budget.miss((budget.clock() - began) * (steps / max(model.num_timesteps, 1) - 1))
    return Adversary("network", victim.arguments, {"layers": network_layers(model.policy)})


def network_layers(policy: "ActorCriticPolicy") -> list[list[list[float]]]:
    """Return the actor of SB3's tanh policy, as a saved `Network` takes it."""
    from torch.nn import Linear

    modules = [*policy.mlp_extractor.policy_net.children(), policy.action_net]
    linear = [module for module in modules if isinstance(module, Linear)]
    layers = [np.column_stack([x.weight.tolist(), x.bias.tolist()]) for x in linear]
    layers[-1] /= 2  # The logistic function of x is (1 + tanh(x / 2)) / 2.
    return [layer.tolist() for layer in layers]
