"""A batch: runs of one game, all at the same round.

A single environment is a batch of one, a vector environment a batch of n, and ``compare`` plays
batches with no environment round them.
"""

import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bandit_envs.arrays import Keys, Stack, Vector
from bandit_envs.core.exchange import Transition, declined, stepper
from bandit_envs.core.game import Game
from bandit_envs.core.ledger import Score, Scores, UnknownBestError
from bandit_envs.core.round import Round, cells_in
from bandit_envs.kernels import HoldsPrograms, Program, Steps
from bandit_envs.streams import stream_keys


class Batch(HoldsPrograms, ABC):
    """A family says in `steps` how a round is played. Every interface plays those steps.

    Attributes:
        clock: Holds the number of rounds played. The step that enters a round in the ledger
            sets it, so it stays true whichever step fails.
        layers: Each layer with its state, innermost first.
        checkpoints: The rounds at which scores will be read, if known. A family may prepare them.
    """

    checkpoints: Sequence[int] = ()

    def __init__(self, game: Game, round: Round) -> None:
        self.game, self.round = game, round
        self.failure: UnknownBestError | None = None
        self.clock = np.zeros(1, dtype=np.int64)
        self.layers = [
            (layer, layer.start(stream_keys(round.seeds, f"adversary {depth}")))
            for depth, layer in enumerate(game.layers)
        ]

    def restart(self, seeds: Keys) -> None:
        """Begin as many new runs in the same arrays, so that compiled steps stay bound to them."""
        self.round.restart(seeds)
        fresh = vars(type(self)(self.game, self.round))
        for (_, state), (_, first) in zip(self.layers, fresh.pop("layers"), strict=True):
            _overwrite(state, first)
        _overwrite(vars(self), fresh)

    @property
    def seeds(self) -> Keys:
        return self.round.seeds

    @property
    def t(self) -> int:
        """The round to be played next, counted from 0."""
        return self.clock.item()

    @abstractmethod
    def steps(self) -> Steps:
        """Return a round's steps, from the actions in ``round`` to the losses there."""

    @functools.cached_property
    def round_steps(self) -> Steps:
        return self.steps()

    @functools.cached_property
    def checking(self) -> Program:
        """Refuses bad actions. The episode does not change."""
        return Program(self.round.checks())

    @functools.cached_property
    def playing(self) -> Program:
        return Program(self.round_steps)

    @functools.cached_property
    def stepping(self) -> Program:
        """`checking` and then `playing`, in one call."""
        return Program([*self.round.checks(), *self.round_steps])

    @functools.cached_property
    def stepping_one(self) -> Program:
        """`stepping` for a batch of one, after which its round's ``transition`` is ready."""
        return Program([*self.round.checks(), *self.round_steps, *self.round.observing()])

    @functools.cached_property
    def usual_step(self) -> Callable[[Any], Transition | bool]:
        """Takes one run's action, plays `stepping_one` and gives the transition, in one call.

        It returns False, with nothing played, for the last round or an action in an unusual form.
        """
        round, program, last = self.round, self.stepping_one, self.game.description.horizon - 1
        if not program.compiled:
            return declined
        return stepper(round.take, program, round.transition, self.clock, last)

    @abstractmethod
    def scores(self) -> Scores:
        """Return the score so far. Where the best action is unknown, `failure` says why."""

    def regrets(self) -> Vector:
        return self.scores()["regret"]

    def comparators(self) -> Stack:
        """Return totals, ``[way, candidate, run]``, of the actions that pseudo-regret is against.

        Pseudo-regret takes the candidate whose mean over runs is least. Each way is one way to
        match actions across runs. NaN if it has no estimate.
        """
        return np.full((1, 1, len(self.seeds)), np.nan)

    def cells(self) -> int:
        """Count the numbers that a batch of one holds."""
        parts = [part for part in vars(self).values() if isinstance(part, dict)]
        return cells_in(self, self.round, *parts, *(state for _, state in self.layers))


def _overwrite(old: dict[Any, Any], new: dict[Any, Any]) -> None:
    for name, value in new.items():
        if (held := old[name]) is value:
            continue
        if type(value) is np.ndarray:
            held[...] = value
        elif type(value) is dict:
            _overwrite(held, value)
        else:
            old[name] = value


def final_scores(batch: Batch) -> Scores:
    """Return the scores of runs that have ended. A failed solve costs only the regrets it hits."""
    scores = batch.scores()
    if batch.failure:
        warnings.warn(f"some runs have a loss but no regret: {batch.failure}", stacklevel=2)
    return scores


def checked_score(score: Score, batches: Iterable[Batch]) -> Score:
    """Return a score that a user asked for, or raise why it lacks a regret."""
    for batch in batches:
        if batch.failure:
            error = type(batch.failure)(f"{batch.failure}. The agent's loss is {score.loss}")
            error.score = score
            raise error
    return score
