"""`Policy`: an agent made of a function or a network."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bandit_agents.core.batch_agent import BatchAgent
from bandit_envs.arrays import Matrix
from bandit_envs.checks import flag
from bandit_envs.core.features import DISCOUNT
from bandit_envs.core.policy_function import Memory, PolicyFunction
from bandit_envs.core.round import Description
from bandit_envs.draws import BatchGenerator


class Policy(BatchAgent):
    """Plays what ``fn`` returns for ``[runs, d]`` observations: p_t, logits or points.

    A torch module is called as it is, in its own dtype and without gradients.

    Args:
        features: Give it what `HistoryFeatures` would, in place of the loss alone.
        estimates: Give it what ``HistoryFeatures(estimates=True)`` would.
        logits: It returns logits, whose softmax is p_t.
        start: ``start(runs)`` is the first state. ``fn(obs, state)`` then returns
            ``(output, state)``.

    Example:
        >>> import numpy as np
        >>> from bandit_agents import compare
        >>> first_arm = Policy(lambda obs: np.tile([1.0, 0.0], (len(obs), 1)))
        >>> game = {"means": [1, 0], "horizon": 10}
        >>> compare("StochasticBandit-v0", [first_arm], env_kwargs=game).runs.regret.max().item()
        10.0
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        features: bool = False,
        estimates: bool = False,
        logits: bool = False,
        start: Callable[[int], Memory] | None = None,
    ) -> None:
        self._function = PolicyFunction(fn, logits, start)
        self.feature_estimates = flag("estimates", estimates)
        self.feature_discount = DISCOUNT if flag("features", features) or estimates else None

    def begin(self, game: Description, runs: int, rng: BatchGenerator) -> None:
        self._function.require_fit(game)
        self._function.begin(runs)

    def choose(self, obs: Matrix) -> np.ndarray:
        self._latest = self._function(obs)
        return self._latest

    def centre(self) -> np.ndarray:
        """It adds no noise, so its point is its centre."""
        return self._latest.mean(axis=1) if self._latest.ndim == 3 else self._latest
