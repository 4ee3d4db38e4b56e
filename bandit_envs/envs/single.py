"""The single environment: a batch of one."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix
from bandit_envs.core.exchange import QuickStep, Transition, declined
from bandit_envs.core.game import Batch, Game, checked_score, final_scores
from bandit_envs.core.ledger import Score, known, of_run
from bandit_envs.core.rendering import METADATA, Painter
from bandit_envs.envs.interface import Env, NativeEnv
from bandit_envs.envs.specs import SharedSpec
from bandit_envs.streams import as_seeds, next_seeds, stream_keys

_NOT_BEGUN = "the episode has not begun: call reset() first"


def wrappers_generator(seed: Keys) -> np.random.Generator:
    """Return the ``np_random`` that users' wrappers draw from, which has a stream of its own.

    Gymnasium's would be ``default_rng(seed)``. A plain agent draws its arms from the same, so an
    adversary that used it would know each arm beforehand.
    """
    return np.random.default_rng(stream_keys(seed, "np_random")[0])


class BanditEnv(SharedSpec, NativeEnv, gym.Env[np.ndarray, Any]):
    """Plays a game. The observation is the chosen action's loss, and the reward its negative."""

    metadata = METADATA

    def __init__(self, game: Game) -> None:
        NativeEnv.__init__(self, game)
        self.action_space = game.action_space()
        self.observation_space = game.observation_space()
        self._horizon = game.description.horizon
        self._batch: Batch | None = None
        self._painter: Painter | None = None
        self._cut_short: Batch | None = None
        self._has_ended = False
        self._quick_step: QuickStep = declined

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_quick_step": declined}

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            raise ResetNeeded(_NOT_BEGUN)
        return self._batch

    @property
    def round(self) -> int:
        """How many rounds of this episode have been played."""
        return self.batch.t

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        last = self._batch
        if seed is None and last is not None:
            seeds = next_seeds(last.seeds)
        else:
            seeds = as_seeds([seed])
            self._np_random = wrappers_generator(seeds)
            self._np_random_seed = seeds.item()
        game = self.game_to_begin()
        self._cut_short = last if last and 0 < last.t < self._horizon else None
        if last and self._has_ended and last.game is game and game.compiled:
            self._batch = last.restart(seeds)
        else:
            self._batch = game.start(seeds)
        self._has_ended = False
        self._quick_step = declined
        self._painter = self._batch.painter(0) if self.render_mode else None
        self.declared_policies = None
        self.playing_through = list(self.resetting)
        return self._batch.round.observations()[0], {}

    def step(self, action: ArrayLike) -> Transition:
        quick_step = self._quick_step  # Python finds an attribute sooner than it finds one to call.
        return quick_step(action) or self._step_in_python(action)

    def _step_in_python(self, action: ArrayLike) -> Transition:
        batch = self.batch
        t = batch.t
        declared = self.declared_policies
        if t == self._horizon:
            raise ResetNeeded(f"the episode ended after {self._horizon} rounds: call reset()")
        batch.round.put_one(action)
        batch.round.declare(declared)
        batch.stepping_one.play(t)
        self.declared_policies = None
        transition = batch.round.transition()
        if self._painter:
            self._painter.record()
        elif declared is None:
            self._quick_step = batch.quick_step
        if t + 1 < self._horizon:
            return transition
        self._has_ended = True
        observation, reward, _, _, info = transition
        return observation, reward, True, False, info | known(final_scores(batch), 0)

    @property
    def last_info(self) -> dict[str, Any]:
        """Just after a step, its ``info`` without a score: ``predict`` is not given that."""
        return self.batch.round.transition()[-1]

    def declare(self, policy: ArrayLike) -> None:
        self.declared_policies = self.batch.game.description.check_declared(policy, None)
        self._quick_step = declined

    @property
    def bandit_policy(self) -> Matrix | None:
        """Gymnasium's pools can give each environment its own value only through an attribute."""
        return self.declared_policies

    @bandit_policy.setter
    def bandit_policy(self, policy: ArrayLike) -> None:
        self.declare(policy)

    def score(self) -> Score:
        batch = self.batch
        return checked_score(batch.game.score_type(**of_run(batch.scores(), 0)), [batch])

    def regret_when_cut_short(self) -> float:
        """Return the regret of the episode before this one, if a reset ended it early."""
        return self._cut_short.regrets().item() if self._cut_short else np.nan

    def render(self) -> str | np.ndarray | None:  # type: ignore[override]
        if self._batch is None:
            raise ResetNeeded(_NOT_BEGUN)
        return self._painter.frame(self.render_mode) if self._painter else None


def single_env(env: Env) -> BanditEnv:
    """Return our environment at the bottom of a single one."""
    if not isinstance(env.unwrapped, BanditEnv):
        raise TypeError(f"expected a bandit-envs environment, got {env!r}")
    return env.unwrapped
