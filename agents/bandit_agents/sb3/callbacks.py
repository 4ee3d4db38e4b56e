"""What training reports: regret in Stable-Baselines3's logger, and its progress."""

import collections
import copy
import itertools
from collections.abc import Callable, Iterable

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from bandit_agents.comparison.compare import compare
from bandit_agents.core.family import family_of
from bandit_agents.core.protocols import AgentLike
from bandit_envs.checks import MAX_RUNS, whole
from bandit_envs.envs.single import BanditEnv

_SCORES = ("regret", "expected_regret", "loss")


class RegretCallback(BaseCallback):
    """Logs the mean score of the latest episodes, beside a baseline's on the same game.

    The keys are ``regret/policy``, ``expected_regret/policy`` (if p_t was given) and
    ``loss/policy``, with ``regret/exp3`` and so on for each baseline.

    Args:
        baseline: An agent, or several, as `compare` takes them. By default ``"exp3"``, or
            ``"bgd"`` in a convex game. An empty list asks for none.
        runs: The baseline's runs, and the fewest episodes over which the policy's score is kept.

    Example:
        >>> from stable_baselines3 import A2C
        >>> model = A2C("MlpPolicy", make_vec_env("StochasticBandit-v0", 2, horizon=5))
        >>> _ = model.learn(10, callback=RegretCallback("exp3"))
        >>> "regret/policy" in model.logger.name_to_value
        True
    """

    def __init__(
        self, baseline: AgentLike | Iterable[AgentLike] | None = None, runs: int = 100
    ) -> None:
        super().__init__()
        self.baseline = baseline
        self.runs = whole("runs", runs, 1, MAX_RUNS)
        self.baselines: dict[str, float] = {}
        self._episodes: collections.deque[list[float]] = collections.deque()

    def _on_training_start(self) -> None:
        # Copies end together, and a shorter window would drop some that end in the same step.
        self._episodes = collections.deque(maxlen=max(self.runs, self.training_env.num_envs))
        horizons = [game.horizon for game in self.training_env.get_attr("bandit_description")]
        # Over a range of horizons, scores are kept for the longest.
        self._scored = np.equal(horizons, max(horizons)).tolist()
        game = self.training_env.get_attr("game", self._scored.index(True))[0]
        baseline = self.baseline
        if baseline is None:
            baseline = family_of(game.description).baseline or []
        if isinstance(baseline, Iterable) and not baseline:
            return

        def make() -> BanditEnv:
            # A user's adversary holds the state of an episode in training, so it is copied.
            return BanditEnv(
                game.with_copied_adversaries() if game.batchable else copy.deepcopy(game)
            )

        runs = compare(make, baseline, runs=self.runs, jobs=1).runs
        for agent, rows in runs.groupby("agent", sort=False, observed=True):
            self.baselines |= _means(str(agent), rows[list(_SCORES)].to_numpy())

    def _on_step(self) -> bool:
        if self.locals["dones"].any():
            for info in itertools.compress(self.locals["infos"], self._scored):
                if "regret" in info:
                    self._episodes.append([info.get(name, np.nan) for name in _SCORES])
            self._record()
        return True

    def _on_rollout_end(self) -> None:
        # An off-policy algorithm's rollout is a few steps, and it logs only as episodes end.
        if isinstance(self.model, OnPolicyAlgorithm):
            self._record()

    def _record(self) -> None:
        if self._episodes:
            for key, value in (_means("policy", np.array(self._episodes)) | self.baselines).items():
                self.logger.record(key, value)


def _means(label: str, scores: np.ndarray) -> dict[str, float]:
    means = zip(_SCORES, np.mean(scores, axis=0).tolist(), strict=True)
    return {f"{name}/{label}": mean for name, mean in means if not np.isnan(mean)}


class ProgressCallback(BaseCallback):
    """Tells ``advance`` of each step of every copy."""

    def __init__(self, advance: Callable[[int], None]) -> None:
        super().__init__()
        self._advance = advance

    def _on_step(self) -> bool:
        self._advance(self.training_env.num_envs)
        return True
