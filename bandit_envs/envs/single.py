"""The single environment: a batch of one."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from bandit_envs.arrays import Keys, Matrix
from bandit_envs.core.batch import Batch, checked_score, final_scores
from bandit_envs.core.exchange import Transition, declined
from bandit_envs.core.game import Game, PlaysGame
from bandit_envs.core.ledger import Score, known, of_run
from bandit_envs.core.rendering import METADATA, Painter
from bandit_envs.envs.specs import SharedSpec
from bandit_envs.streams import as_seeds, next_seeds, stream_keys


def seed_np_random(env: Any, seeds: Keys) -> None:
    """Seed ``np_random``, which users' wrappers draw from, with a stream of its own.

    Gymnasium's would be ``default_rng(seed)``. A plain agent draws its arms from the same, so an
    adversary that used it would know each arm beforehand.
    """
    env._np_random = np.random.default_rng(stream_keys(seeds[:1], "np_random")[0])
    env._np_random_seed = int(seeds[0])


class BanditEnv(SharedSpec, PlaysGame, gym.Env[np.ndarray, Any]):
    """Plays a game. The observation is the chosen action's loss, and the reward its negative."""

    metadata = METADATA

    def __init__(self, game: Game) -> None:
        self.game = game
        self.action_space = game.action_space()
        self.observation_space = game.observation_space()
        # Wrappers that change the game list themselves here as a reset passes through them.
        self.resetting: list[PlaysGame] = []
        self.playing_through: list[PlaysGame] = []
        self._batch: Batch | None = None
        self._declared: Matrix | None = None
        self._painter: Painter | None = None
        self._horizon = game.description.horizon
        self._cut_short: Batch | None = None
        self._has_ended = False
        self._usual: Callable[[Any], Any] = declined

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_usual": declined}

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            raise ResetNeeded("the episode has not begun: call reset() first")
        return self._batch

    @property
    def round(self) -> int:
        """How many rounds of this episode have been played."""
        return self.batch.t

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        batch = self._batch
        if seed is None and batch is not None:
            seeds = next_seeds(batch.seeds)
        else:
            seeds = as_seeds([seed])
            seed_np_random(self, seeds)
        game = self.resetting[0].game if self.resetting else self.game
        self._cut_short = batch if batch and 0 < batch.t < self._horizon else None
        if batch and self._has_ended and batch.game is game and game.compiled:
            batch.restart(seeds)
        else:
            batch = self._batch = game.start(seeds)
        self._has_ended, self._declared, self._usual = False, None, declined
        self.playing_through = list(self.resetting)
        self._painter = game.painter() if self.render_mode else None
        return batch.round.observations()[0], {}

    def step(self, action: Any) -> Transition:
        usual = self._usual  # Python finds an attribute sooner than it finds one to call.
        return usual(action) or self._step(action)

    def _step(self, action: Any) -> Transition:
        batch = self._batch or self.batch
        t, round, declared = batch.t, batch.round, self._declared
        if t == self._horizon:
            raise ResetNeeded(f"the episode ended after {self._horizon} rounds: call reset()")
        round.put_one(action)
        round.declare(declared)
        batch.stepping_one.play(t)
        self._declared, transition = None, round.transition()
        if self._painter:
            self._painter.record(batch, 0)
        elif declared is None:
            self._usual = batch.usual_step
        if t + 1 < self._horizon:
            return transition
        self._has_ended = True
        return *transition[:2], True, False, transition[-1] | known(final_scores(batch), 0)

    @property
    def last_info(self) -> dict[str, Any]:
        """Just after a step, its ``info`` without a score: ``predict`` is not given that."""
        return self.batch.round.transition()[-1]

    def declare(self, policy: Any) -> None:
        batch = self._batch or self.batch
        self._declared, self._usual = batch.game.description.check_declared(policy, None), declined

    # Gymnasium's pools can give each environment its own value only by setting an attribute.
    bandit_policy = property(lambda self: self._declared, lambda self, x: self.declare(x))

    def score(self) -> Score:
        batch = self.batch
        return checked_score(batch.game.score_type(**of_run(batch.scores(), 0)), [batch])

    def regret_when_cut_short(self) -> float:
        """Return the regret of the episode before this one, if a reset ended it early."""
        return self._cut_short.regrets().item() if self._cut_short else np.nan

    def render(self) -> Any:
        batch = self.batch
        return self._painter.frame(batch, 0, self.render_mode) if self._painter else None
