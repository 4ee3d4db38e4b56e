"""The rules of a mix: each run's losses come from the game that its seed draws."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bandit_envs.arms.batch import ArmsBatch
from bandit_envs.arms.description import ArmsDescription
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.ledger import settle
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector
from bandit_envs.core.batch import Batch
from bandit_envs.core.ledger import Score, Scores
from bandit_envs.core.round import Round
from bandit_envs.kernels import Step, Steps, bind, kernel
from bandit_envs.streams import stream_keys, uniforms


@dataclass(frozen=True)
class MixedScore(Score):
    """``game`` is the place in ``games`` of the one that was played."""

    game: Any


@kernel
def _gather(runs: Indices, whole: Matrix, part: Matrix) -> None:
    for i in range(len(part)):
        for place in range(len(runs)):
            part[i, place] = whole[i, runs[place]]


@kernel
def _gather_arms(runs: Indices, whole: Indices, part: Indices) -> None:
    for place in range(len(runs)):
        part[place] = whole[runs[place]]


@kernel
def _scatter(runs: Indices, whole: Matrix, part: Matrix) -> None:
    for i in range(len(part)):
        for place in range(len(runs)):
            whole[i, runs[place]] = part[i, place]


class Mixture(LossSequence):
    """Stands for the games' own sequences and adversaries, which `MixedBatch` plays."""

    def __init__(self, games: Sequence[ArmsGame], weights: Vector) -> None:
        self.games, self.weights, self.arms = tuple(games), weights, games[0].sequence.arms
        lows, highs = zip(*(game.arm_range for game in games), strict=True)
        self.loss_range = min(lows), max(highs)
        self.compiled = all(game.compiled for game in games)
        sigmas = {game.description.sigma for game in games}
        self.gaussian_sigma = sigmas.pop() if len(sigmas) == 1 else None

    def draw(self, seeds: Keys) -> Indices:
        ends = self.weights.cumsum()
        return (ends / ends[-1]).searchsorted(uniforms(stream_keys(seeds, "game"), 1)[0], "right")


@dataclass(frozen=True, eq=False)
class MixedGame(ArmsGame):
    """Its description is one for every episode, and so tells an agent nothing of the draw."""

    sequence: Mixture
    score_type = MixedScore

    @functools.cached_property
    def description(self) -> ArmsDescription:
        own = super().description
        every = [own, *(game.description for game in self.sequence.games)]
        return dataclasses.replace(
            own,
            oblivious=all(one.oblivious for one in every),
            reads_policy=any(one.reads_policy for one in every),
        )

    @functools.cached_property
    def cells(self) -> int:
        return super().cells + max(game.cells for game in self.sequence.games)

    def apart(self) -> Self:
        games = [game.apart() for game in self.sequence.games]
        return dataclasses.replace(super().apart(), sequence=Mixture(games, self.sequence.weights))

    def start(self, seeds: Keys) -> "MixedBatch":
        return MixedBatch(self, self.description.new_round(seeds))


class MixedBatch(ArmsBatch):
    """Each game plays its share of the runs in a batch of its own. The ledger is this one's."""

    game: MixedGame

    def __init__(self, game: MixedGame, round: Round) -> None:
        super().__init__(game, round)
        self._drawn, games = game.sequence.draw(round.seeds), game.sequence.games
        shares = {i: np.flatnonzero(self._drawn == i) for i in np.unique(self._drawn)}
        self._parts = [(runs, games[i].start(round.seeds[runs])) for i, runs in shares.items()]

    def restart(self, seeds: Keys) -> None:
        """The shares change, so nothing can stay bound."""
        self.__dict__ = vars(self.game.start(seeds))

    def steps(self, filling: Steps | None = None) -> Steps:
        own, before, after = self.round, Steps(), Steps()
        for runs, part in self._parts:
            steps, theirs = part.round_steps, part.round
            entry = [getattr(step, "kernel", None) for step in steps].index(settle)
            if part.game.description.reads_policy or part.layers:
                before.append(_moving(_gather, runs, own.policy, theirs.policy))
            before += [*steps[:entry], _moving(_scatter, runs, own.losses, theirs.losses)]
            if observing := steps[entry + 1 :]:
                after.append(_moving(_gather_arms, runs, own.arm, theirs.arm))
                after += [_moving(_gather, runs, own.losses, theirs.losses), *observing]
        return super().steps(before) + after

    def scores(self) -> Scores:
        return super().scores() | {"game": self._drawn.copy()}

    def comparators(self) -> Stack:
        if not self.game.description.oblivious:
            return Batch.comparators(self)
        totals = self.ledger["totals"] + self.t * self.game.offset
        best = totals.argmin(axis=0)
        for runs, part in self._parts:
            if (means := part.game.sequence.mean_losses(part.sequence)) is not None:
                best[runs] = means.argmin(axis=0)
        return np.take_along_axis(totals, best[None], axis=0)[None]


def _moving(kernel: Any, runs: Indices, whole: np.ndarray, part: np.ndarray) -> Step:
    return bind(kernel, {"runs": runs, "whole": whole, "part": part})
