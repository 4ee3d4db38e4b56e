"""The native vector environment: a batch of n."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bandit_envs.arrays import Indices, Keys, Matrix
from bandit_envs.checks import MAX_HORIZON, MAX_STATE_CELLS, whole
from bandit_envs.core.batch import Batch, checked_score, final_scores
from bandit_envs.core.game import Game, PlaysGame
from bandit_envs.core.ledger import Score
from bandit_envs.core.rendering import METADATA, Painter
from bandit_envs.core.round import Columns
from bandit_envs.envs.single import seed_np_random
from bandit_envs.envs.specs import SharedSpec
from bandit_envs.streams import as_seeds, check_seed, next_seeds


@dataclass
class _Cohort:
    """Environments that are at the same round. Only a partial reset makes more than one.

    A batch is never split. When an environment is reset alone, its old run stays in the batch,
    where it copies another run's actions and is no longer shown.

    Attributes:
        members: The environments that the batch still plays.
        runs: Their runs in the batch.
        sources: For each run of the batch, the environment whose action it takes.
    """

    batch: Batch
    members: Indices
    runs: Indices | slice
    sources: Indices
    painters: list[Painter]

    def shown(self, columns: Columns) -> Columns:
        if isinstance(self.runs, slice):
            return columns
        return {name: column[self.runs] for name, column in columns.items()}

    def painted(self) -> Iterable[tuple[int, int, Painter]]:
        runs = np.arange(len(self.sources))[self.runs]
        return zip(self.members, runs, self.painters, strict=False)

    def without(self, mask: np.ndarray) -> "_Cohort | None":
        kept = np.flatnonzero(~mask[self.members])
        if len(kept) in (0, len(self.members)):
            return self if len(kept) else None
        members, runs = self.members[kept], np.arange(len(self.sources))[self.runs][kept]
        sources = np.full(len(self.sources), members[0])
        sources[runs] = members
        painters = [self.painters[place] for place in kept] if self.painters else []
        return _Cohort(self.batch, members, runs, sources, painters)


class BanditVectorEnv(SharedSpec, PlaysGame, VectorEnv[Any, Any, Any]):
    """Plays ``num_envs`` runs of a game. Each equals the single environment with its seed.

    Args:
        max_episode_steps: Truncate each episode after this many rounds, as ``TimeLimit`` does.
    """

    def __init__(
        self,
        game: Game,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
    ) -> None:
        self.game = self._playing = require_batchable(game)
        most = max(1, MAX_STATE_CELLS // game.cells)
        self.num_envs = whole("num_envs, within the limit on memory,", num_envs, 1, most)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_action_space = game.action_space()
        self.single_observation_space = game.observation_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.resetting: list[PlaysGame] = []
        self.playing_through: list[PlaysGame] = []
        self._horizon = game.description.horizon
        self._limit = MAX_HORIZON + 1
        if max_episode_steps is not None:
            self._limit = whole("max_episode_steps", max_episode_steps, 1, MAX_HORIZON)
        self._end = min(self._horizon, self._limit)
        self._cohorts: list[_Cohort] = []
        self._declared: Matrix | None = None
        self._nobody = np.zeros(self.num_envs, dtype=bool)
        self._everybody = ~self._nobody

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        mask = np.asarray((options or {}).get("reset_mask", self._everybody))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not all false")
        if not mask.all():
            self._require_reset()
        seeds, members = self._seeds(seed), np.flatnonzero(mask)
        if seed is not None and (np.ndim(seed) == 0 or seed[members[0]] is not None):
            seed_np_random(self, seeds[members])
        if mask.all():
            self._playing = self.resetting[0].game if self.resetting else self.game
            self.playing_through, self._declared = list(self.resetting), None
        elif self._declared is not None:
            self._declared[:, mask] = np.nan
        kept = [cohort.without(mask) for cohort in self._cohorts]
        self._cohorts = [*filter(None, kept), self._start(members, seeds[members])]
        return self._observations(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if len(self._cohorts) != 1 or self.render_mode:
            return self._step_cohorts(actions)
        batch = self._cohorts[0].batch
        t, round = batch.t, batch.round
        if t + 1 >= self._end:
            return self._step_cohorts(actions)
        round.put(actions)
        round.declare(self._declared)
        batch.stepping.play(t)
        self._declared, info = None, {}
        for name, column in round.entries().items():
            info[name], info[f"_{name}"] = column.copy(), self._everybody.copy()
        return round.observations(), -round.loss, self._nobody.copy(), self._nobody.copy(), info

    def _step_cohorts(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """`step`, where episodes end or begin, or are at different rounds."""
        self._require_reset()
        playing = [cohort for cohort in self._cohorts if cohort.batch.t < self._end]
        resting = [cohort for cohort in self._cohorts if cohort.batch.t == self._end]
        if resting and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"environment {resting[0].members[0]} has ended: "
                'call reset(), with options={"reset_mask": ...} for some alone'
            )
        self._play(playing, actions)
        info: dict[str, Any] = self._gather(playing, [x.batch.round.info() for x in playing])
        rewards = np.zeros(self.num_envs)
        for cohort in playing:
            rewards[cohort.members] = -cohort.batch.round.loss[cohort.runs]
        terminated, truncated = self._nobody.copy(), self._nobody.copy()
        if ended := [cohort for cohort in playing if cohort.batch.t == self._end]:
            scores = self._gather(ended, [final_scores(cohort.batch) for cohort in ended])
            done = scores["_loss"]
            terminated = done & (self._end == self._horizon)
            truncated = done & (self._end == self._limit)
            info |= _without_nan(scores)
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info, resting = _as_final(info, self._observations(), done), ended
        for cohort in resting:
            fresh = self._start(cohort.members, next_seeds(cohort.batch.seeds[cohort.runs]))
            vars(cohort).update(vars(fresh))
        return self._observations(), rewards, terminated, truncated, info

    def declare(self, policies: Any) -> None:
        self._require_reset()
        self._declared = self._playing.description.check_declared(policies, self.num_envs)

    def read(self, columns_of: Callable[[Any], Columns]) -> Columns:
        """Return what a function reads of each batch, with a row for each environment."""
        self._require_reset()
        columns = self._gather(self._cohorts, [columns_of(x.batch) for x in self._cohorts])
        return {name: column for name, column in columns.items() if name[0] != "_"}

    def score(self) -> Score:
        score = self._playing.score_type(**self.read(lambda batch: batch.scores()))
        return checked_score(score, [cohort.batch for cohort in self._cohorts])

    def regrets(self) -> np.ndarray:
        """``score().regret``, at less cost."""
        return self.read(lambda batch: {"regret": batch.regrets()})["regret"]

    def render(self) -> tuple[Any, ...] | None:
        self._require_reset()
        frames = {
            member: painter.frame(cohort.batch, run, self.render_mode)
            for cohort in self._cohorts
            for member, run, painter in cohort.painted()
        }
        return tuple(frames[member] for member in sorted(frames)) or None

    def _require_reset(self) -> None:
        if not self._cohorts:
            raise ResetNeeded("the episodes have not begun: call reset() first")

    def _seeds(self, seed: Any) -> Keys:
        given: list[int | None] = [None] * self.num_envs
        if np.ndim(seed) == 1:
            given = list(seed)
        elif seed is not None:
            given = [*range(check_seed(seed), check_seed(seed) + self.num_envs)]
        if len(given) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, got {len(given)}")
        seeds, unseeded = as_seeds(given), np.array([one is None for one in given])
        for cohort in self._cohorts:
            following = unseeded[cohort.members]
            seeds[cohort.members[following]] = next_seeds(cohort.batch.seeds[cohort.runs])[
                following
            ]
        return seeds

    def _start(self, members: Indices, seeds: Keys) -> _Cohort:
        game = self._playing if len(members) == self.num_envs else self._playing.apart()
        painters = [game.painter() for _ in members] if self.render_mode else []
        return _Cohort(game.start(seeds), members, slice(None), members, painters)

    def _play(self, cohorts: list[_Cohort], actions: Any) -> None:
        declared, is_whole = self._declared, len(self._cohorts) == 1
        if not is_whole and np.shape(actions)[:1] != (self.num_envs,):
            raise ValueError(f"expected {self.num_envs} actions, got shape {np.shape(actions)}")
        # Every cohort is checked before any plays, so that a refused step changes nothing.
        for cohort in cohorts:
            batch, sources = cohort.batch, cohort.sources
            batch.round.put(actions if is_whole else np.asarray(actions)[sources])
            batch.round.declare(declared if is_whole or declared is None else declared[:, sources])
            if not is_whole:
                batch.checking.play(batch.t)
        for cohort in cohorts:
            (cohort.batch.stepping if is_whole else cohort.batch.playing).play(cohort.batch.t)
            for _, run, painter in cohort.painted() if cohort.painters else ():
                painter.record(cohort.batch, run)
        self._declared = None

    def _observations(self) -> Matrix:
        parts = [{"seen": cohort.batch.round.observations()} for cohort in self._cohorts]
        return self._gather(self._cohorts, parts)["seen"]

    def _gather(self, cohorts: list[_Cohort], parts: Iterable[Columns]) -> Columns:
        """Lay columns out as Gymnasium does: ``name`` for all, and ``_name`` for who has it."""
        info: Columns = {}
        for cohort, columns in zip(cohorts, parts, strict=True):
            for name, column in cohort.shown(columns).items():
                if len(column) == self.num_envs:
                    info[name], info[f"_{name}"] = column, self._everybody.copy()
                    continue
                if name not in info:
                    info[name] = np.zeros((self.num_envs, *column.shape[1:]), column.dtype)
                    info[f"_{name}"] = self._nobody.copy()
                info[name][cohort.members], info[f"_{name}"][cohort.members] = column, True
        return info


def require_batchable(game: Game) -> Game:
    if not game.batchable:
        raise ValueError(
            "this adversary plays one run at a time: write it as a BatchAdversary, "
            'or use vectorization_mode="sync" or "async"'
        )
    return game


def _without_nan(info: Columns) -> Columns:
    """Mask the entries that are unknown, and leave out a column that has no other."""
    kept: Columns = {}
    for name in (name for name in info if name[0] != "_"):
        is_nan = np.isnan(info[name])
        present = info[f"_{name}"] & ~is_nan.reshape(len(is_nan), -1).any(axis=1)
        if present.any():
            kept |= {name: np.where(is_nan, 0, info[name]), f"_{name}": present}
    return kept


def _as_final(info: Columns, last: Matrix, ended: np.ndarray) -> dict[str, Any]:
    """Move the ended episodes' entries to where same-step autoreset keeps them."""

    def entries(whose: np.ndarray) -> Columns:
        names = [name for name in info if name[0] != "_" and (info[f"_{name}"] & whose).any()]
        masks = {f"_{name}": info[f"_{name}"] & whose for name in names}
        return {name: info[name] for name in names} | masks

    observations = np.fromiter(last, dtype=object, count=len(last))
    observations[~ended] = None
    return entries(~ended) | {
        "final_obs": observations,
        "_final_obs": ended.copy(),
        "final_info": entries(ended),
        "_final_info": ended.copy(),
    }
