"""Networks for ``HistoryFeatures``. Saved models refer to these classes by name."""

from collections.abc import Callable
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from bandit_envs.arms.features import ESTIMATES, MEAN, PER_ARM, UNCERTAINTY
from bandit_envs.core.features import HEADER, SCALED_LOSS
from bandit_envs.core.spaces import features_of

# Arms whose means are a tenth apart must get very different weights.
_GAP_SCALE = 4.0
_LOGIT_SCALE = 4.0


class UnitFree(BaseFeaturesExtractor):
    """Drops the raw loss, the one feature in the user's units."""

    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, observation_space.shape[0] - SCALED_LOSS)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations[:, SCALED_LOSS:]


class _ArmScorer(nn.Module):
    """One small network reads each arm beside the best of the others."""

    def __init__(self, width: int, estimates: int) -> None:
        super().__init__()
        self.estimates = estimates
        inputs = HEADER - SCALED_LOSS + PER_ARM + 2 + estimates
        self.trunk = nn.Sequential(
            nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width), nn.ReLU(True)
        )
        self.score = nn.Linear(width, 1, bias=False)
        self.critic = nn.Sequential(nn.Linear(width, width), nn.ReLU(True))
        nn.init.zeros_(self.score.weight)

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self._hidden(features)
        return self._logits(hidden), self.critic(hidden.mean(dim=1))

    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return self._logits(self._hidden(features))

    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return self(features)[1]

    def _logits(self, hidden: torch.Tensor) -> torch.Tensor:
        return _LOGIT_SCALE * self.score(hidden).squeeze(-1)

    def _hidden(self, features: torch.Tensor) -> torch.Tensor:
        count = (features.shape[1] - HEADER) // (PER_ARM + self.estimates)
        arms = features[:, HEADER : HEADER + count * PER_ARM].unflatten(1, (count, PER_ARM))
        lags = features[:, HEADER + count * PER_ARM :].unflatten(1, (count, self.estimates))
        header = features[:, None, SCALED_LOSS:HEADER].expand(-1, arms.shape[1], -1)
        mean = arms[..., MEAN, None]
        uncertainty = arms[..., UNCERTAINTY, None]
        optimistic = mean - 0.5 * uncertainty
        gaps = [_GAP_SCALE * (x - x.amin(dim=1, keepdim=True)) for x in (mean, optimistic)]
        inputs = [2 * header - 1, 2 * arms - 1, *gaps, _GAP_SCALE * lags]
        return self.trunk(torch.cat(inputs, dim=-1))


class SymmetricPolicy(ActorCriticPolicy):
    """A categorical policy that shares its weights across arms: relabelling them relabels p.

    What it learns of one arm it knows of all, so it needs far fewer rounds than an MLP, and
    `compare` plays it on any number of arms.

    Example:
        >>> from stable_baselines3 import A2C
        >>> env = make_vec_env("StochasticBandit-v0", 2, features=True)
        >>> A2C(SymmetricPolicy, env).learn(10).num_timesteps
        10
    """

    def __init__(self, *args: Any, width: int = 32, **kwargs: Any) -> None:
        self.width = width
        super().__init__(*args, **kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"width": self.width}

    def _build(self, lr_schedule: Callable[[float], float]) -> None:
        layout = features_of(self.observation_space)
        estimates = ESTIMATES if layout and layout.get("estimates") else 0
        self.mlp_extractor = _ArmScorer(self.width, estimates)  # type: ignore[assignment]
        self.action_net, self.value_net = nn.Identity(), nn.Linear(self.width, 1)
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)
