"""The id that plays a saved adversary."""

import os
from collections.abc import Mapping
from typing import Any

from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import Env
from bandit_envs.saved.adversary import Adversary

# Arm 0 is bad for a third of the game, and good from then on while the agent neglects it.
_AMBUSH = Adversary(
    "phases",
    {"horizon": 1000, "arms": 2},
    {
        "phases": [
            {"losses": [1, 0]},
            {"start": 1 / 3, "level": 0.5, "below": [0, 1], "losses": [0, 0]},
        ]
    },
)


@Factory
def saved_adversary(
    *,
    adversary: Adversary | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    horizon: int | None = None,
    arms: int | None = None,
    dim: int | None = None,
    actions: str | None = None,
) -> Env:
    """The adversary that attack saved, as a file or a dict; by default, an ambush on two arms."""
    changes = {"horizon": horizon, "arms": arms, "dim": dim, "actions": actions}
    saved = _AMBUSH if adversary is None else Adversary.load(adversary)
    return saved.make_env(**{name: value for name, value in changes.items() if value is not None})


saved_adversary_vector = saved_adversary.vector
