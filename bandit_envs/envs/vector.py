"""The native vector environment: a batch of n."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from bandit_envs.arrays import Indices, Keys, Matrix
from bandit_envs.checks import MAX_HORIZON, MAX_STATE_CELLS, whole
from bandit_envs.core.game import Batch, Game, checked_score, final_scores
from bandit_envs.core.ledger import Score
from bandit_envs.core.rendering import METADATA, Painter
from bandit_envs.core.round import Columns
from bandit_envs.envs.interface import NativeEnv
from bandit_envs.envs.single import wrappers_generator
from bandit_envs.envs.specs import SharedSpec
from bandit_envs.streams import as_seeds, check_seed, next_seeds

Seeds = int | Sequence[int | None] | None
"""The first of consecutive seeds, or one for each environment."""
Transitions = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]


@dataclass(eq=False)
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

    def without(self, mask: np.ndarray) -> "_Cohort | None":
        kept = np.flatnonzero(~mask[self.members])
        if len(kept) in (0, len(self.members)):
            return self if len(kept) else None
        members = self.members[kept]
        runs = np.arange(len(self.sources))[self.runs][kept]
        sources = np.full(len(self.sources), members[0])
        sources[runs] = members
        painters = [self.painters[place] for place in kept] if self.painters else []
        return _Cohort(self.batch, members, runs, sources, painters)


class BanditVectorEnv(SharedSpec, NativeEnv, VectorEnv[Any, Any, Any]):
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
        NativeEnv.__init__(self, game)
        self.num_envs = check_num_envs(game, num_envs)
        self._playing = game
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_action_space = game.action_space()
        self.single_observation_space = game.observation_space()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._horizon = game.description.horizon
        self._limit = MAX_HORIZON + 1
        if max_episode_steps is not None:
            self._limit = whole("max_episode_steps", max_episode_steps, 1, MAX_HORIZON)
        self._end = min(self._horizon, self._limit)
        self._cohorts: list[_Cohort] = []
        self._nobody = np.zeros(self.num_envs, dtype=bool)
        self._everybody = ~self._nobody

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        mask = np.asarray((options or {}).get("reset_mask", self._everybody))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, not all false")
        if not mask.all():
            self._require_reset()
        given = self._listed(seed)
        seeds = self._seeds(given)
        members = np.flatnonzero(mask)
        if given[members[0]] is not None:
            self._np_random = wrappers_generator(seeds[members[:1]])
            self._np_random_seed = int(seeds[members[0]])
        if mask.all():
            self._playing = self.game_to_begin()
            self.playing_through = list(self.resetting)
            self.declared_policies = None
        elif self.declared_policies is not None:
            self.declared_policies[:, mask] = np.nan
        kept = [cohort.without(mask) for cohort in self._cohorts]
        self._cohorts = [*filter(None, kept), self._start(members, seeds[members])]
        return self._observations(), {}

    def step(self, actions: ArrayLike) -> Transitions:
        if len(self._cohorts) != 1 or self.render_mode:
            return self._step_cohorts(actions)
        batch = self._cohorts[0].batch
        t, round = batch.t, batch.round
        if t + 1 >= self._end:
            return self._step_cohorts(actions)
        round.put(actions)
        round.declare(self.declared_policies)
        batch.stepping.play(t)
        self.declared_policies = None
        info = {}
        for name, column in round.entries().items():
            info[name] = column.copy()
            info[f"_{name}"] = self._everybody.copy()
        return round.observations(), -round.loss, self._nobody.copy(), self._nobody.copy(), info

    def _step_cohorts(self, actions: ArrayLike) -> Transitions:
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
        terminated = self._nobody.copy()
        truncated = self._nobody.copy()
        if ended := [cohort for cohort in playing if cohort.batch.t == self._end]:
            scores = self._gather(ended, [final_scores(cohort.batch) for cohort in ended])
            done = scores["_loss"]
            terminated = done & (self._end == self._horizon)
            truncated = done & (self._end == self._limit)
            info |= _without_nan(scores)
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                info = _as_final(info, self._observations(), done)
                resting = ended
        self._cohorts = [self._next(x) if x in resting else x for x in self._cohorts]
        return self._observations(), rewards, terminated, truncated, info

    def declare(self, policies: ArrayLike) -> None:
        self._require_reset()
        self.declared_policies = self._playing.description.check_declared(policies, self.num_envs)

    def read(self, columns_of: Callable[[Batch], Columns]) -> Columns:
        """Return what a function reads of each batch, with a row for each environment."""
        self._require_reset()
        columns = self._gather(self._cohorts, [columns_of(x.batch) for x in self._cohorts])
        return {name: column for name, column in columns.items() if not name.startswith("_")}

    def score(self) -> Score:
        score = self._playing.score_type(**self.read(lambda batch: batch.scores()))
        return checked_score(score, [cohort.batch for cohort in self._cohorts])

    def regrets(self) -> np.ndarray:
        """``score().regret``, at less cost."""
        return self.read(lambda batch: {"regret": batch.regrets()})["regret"]

    def render(self) -> tuple[str | np.ndarray, ...] | None:
        self._require_reset()
        frames = {
            member: painter.frame(self.render_mode)
            for cohort in self._cohorts
            for member, painter in zip(cohort.members, cohort.painters, strict=False)
        }
        return tuple(frames[member] for member in sorted(frames)) or None

    def _require_reset(self) -> None:
        if not self._cohorts:
            raise ResetNeeded("the episodes have not begun: call reset() first")

    def _listed(self, seed: Seeds) -> list[int | None]:
        """Return each environment's seed as it was given."""
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, Iterable):
            first = check_seed(seed)
            return list(range(first, first + self.num_envs))
        if len(seed) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} seeds, got {len(seed)}")
        return list(seed)

    def _seeds(self, given: list[int | None]) -> Keys:
        """An environment that is given no seed follows on from its last episode, if it had one."""
        seeds = as_seeds(given)
        is_unseeded = np.array([one is None for one in given])
        for cohort in self._cohorts:
            following = next_seeds(cohort.batch.seeds[cohort.runs])
            seeds[cohort.members] = np.where(
                is_unseeded[cohort.members], following, seeds[cohort.members]
            )
        return seeds

    def _start(self, members: Indices, seeds: Keys) -> _Cohort:
        game = (
            self._playing
            if len(members) == self.num_envs
            else self._playing.with_copied_adversaries()
        )
        batch = game.start(seeds)
        painters = [batch.painter(run) for run in range(len(members))] if self.render_mode else []
        return _Cohort(batch, members, slice(None), members, painters)

    def _next(self, ended: _Cohort) -> _Cohort:
        return self._start(ended.members, next_seeds(ended.batch.seeds[ended.runs]))

    def _play(self, cohorts: list[_Cohort], actions: ArrayLike) -> None:
        declared = self.declared_policies
        if len(self._cohorts) == 1:
            for cohort in cohorts:
                cohort.batch.round.put(actions)
                cohort.batch.round.declare(declared)
                cohort.batch.stepping.play(cohort.batch.t)
        else:
            if np.shape(actions)[:1] != (self.num_envs,):
                raise ValueError(f"expected {self.num_envs} actions, got shape {np.shape(actions)}")
            # Every cohort is checked before any plays, so that a refused step changes nothing.
            for cohort in cohorts:
                cohort.batch.round.put(np.asarray(actions)[cohort.sources])
                cohort.batch.round.declare(
                    None if declared is None else declared[:, cohort.sources]
                )
                cohort.batch.checking.play(cohort.batch.t)
            for cohort in cohorts:
                cohort.batch.playing.play(cohort.batch.t)
        for cohort in cohorts:
            for painter in cohort.painters:
                painter.record()
        self.declared_policies = None

    def _observations(self) -> Matrix:
        parts = [{"seen": cohort.batch.round.observations()} for cohort in self._cohorts]
        return self._gather(self._cohorts, parts)["seen"]

    def _gather(self, cohorts: list[_Cohort], parts: Iterable[Columns]) -> Columns:
        """Lay columns out as Gymnasium does: ``name`` for all, and ``_name`` for who has it."""
        info: Columns = {}
        for cohort, columns in zip(cohorts, parts, strict=True):
            for name, column in cohort.shown(columns).items():
                if len(column) == self.num_envs:
                    info[name] = column
                    info[f"_{name}"] = self._everybody.copy()
                    continue
                if name not in info:
                    info[name] = np.zeros((self.num_envs, *column.shape[1:]), column.dtype)
                    info[f"_{name}"] = self._nobody.copy()
                info[name][cohort.members], info[f"_{name}"][cohort.members] = column, True
        return info


def check_num_envs(game: Game, num_envs: int) -> int:
    """Refuse a game that cannot be played in a batch, or in one so large."""
    if not game.batchable:
        raise ValueError(
            "this adversary plays one run at a time: write it as a BatchAdversary, "
            'or use vectorization_mode="sync" or "async"'
        )
    most = max(1, MAX_STATE_CELLS // game.cells)
    return whole("num_envs, within the limit on memory,", num_envs, 1, most)


def _without_nan(info: Columns) -> Columns:
    """Mask the entries that are unknown, and leave out a column that has no other."""
    kept: Columns = {}
    for name in (name for name in info if not name.startswith("_")):
        is_nan = np.isnan(info[name])
        present = info[f"_{name}"] & ~is_nan.reshape(len(is_nan), -1).any(axis=1)
        if present.any():
            kept |= {name: np.where(is_nan, 0, info[name]), f"_{name}": present}
    return kept


def _as_final(info: Columns, last: Matrix, ended: np.ndarray) -> dict[str, Any]:
    """Move the ended episodes' entries to where same-step autoreset keeps them."""

    def entries(whose: np.ndarray) -> Columns:
        names = [
            name for name in info if not name.startswith("_") and (info[f"_{name}"] & whose).any()
        ]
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
