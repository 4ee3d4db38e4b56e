"""A `Game` holds a family's rules, and a `Batch` some runs of it, all at the same round.

A single environment is a batch of one, a vector environment a batch of n, and ``compare`` plays
batches with no environment round them.
"""

import dataclasses
import functools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from bandit_envs.arrays import Indices, Keys, Stack, Vector
from bandit_envs.core.delays import Delays
from bandit_envs.core.exchange import QuickStep, stepper
from bandit_envs.core.layers import BaseLayer, State
from bandit_envs.core.ledger import CURVE_POINTS, Score, Scores, UnknownBestError
from bandit_envs.core.queue import delivering, new_queue
from bandit_envs.core.rendering import Painter
from bandit_envs.core.round import Description, Round, count_cells
from bandit_envs.kernels import PicklesWithoutCaches, Program, Steps
from bandit_envs.streams import as_seeds, stream_keys


@dataclass(frozen=True, eq=False, kw_only=True)
class Game(ABC):
    """The rules of a game, with no episode's state.

    Wrappers make a new game from the one beneath them, with ``dataclasses.replace``.

    Attributes:
        layers: The adversaries and trackers over the game's own losses, innermost first.
        feedback: What is shown after a round. Each family has kinds beyond ``"bandit"``.
        delays: How long each loss takes to be seen.
    """

    layers: tuple[BaseLayer, ...] = ()
    delays: Delays | None = None
    feedback: str = "bandit"

    score_type: ClassVar[type[Score]] = Score
    """What holds a batch's ``scores`` for users."""

    @property
    @abstractmethod
    def description(self) -> Description: ...

    @property
    def curve_points(self) -> int:
        """How many checkpoints a regret curve can afford."""
        return CURVE_POINTS

    @property
    def compiled(self) -> bool:
        """Whether every rule is a kernel, so that whole runs can stay in compiled code."""
        return all(layer.compiled for layer in self.layers)

    @property
    def batchable(self) -> bool:
        """False if a user's object holds the state of one run, which allows one at a time."""
        return all(layer.batchable for layer in self.layers)

    @property
    def agents(self) -> tuple[object, ...]:
        """The agents that play within it, such as opponents."""
        return ()

    @property
    def adversary_reads_policy(self) -> bool:
        """Whether the losses depend on the agent's policy, which a tracker may also ask for."""
        return any(layer.reads_policy and layer.sets_losses for layer in self.layers)

    @property
    def ignores_seed(self) -> bool:
        """Whether it is known to answer the same actions with the same losses in every run."""
        return False

    @functools.cached_property
    def cells(self) -> int:
        """How many numbers a run holds."""
        return self.trial_batch().cells()

    @functools.cached_property
    def solved(self) -> dict[int, Any]:
        """The best actions found so far that depend on the rules alone, by the number of rounds."""
        return {}

    def share_solved(self, same_rules: "Game") -> None:
        """Use what another copy of these rules has solved, and add to it."""
        object.__setattr__(self, "solved", same_rules.solved)

    def with_copied_adversaries(self) -> Self:
        """Return the game with copies of users' adversaries, so that two batches can play it."""
        layers = tuple(layer.with_copied_adversaries() for layer in self.layers)
        return self if layers == self.layers else dataclasses.replace(self, layers=layers)

    def action_space(self) -> gym.Space[Any]:
        return self.description.action_space()

    def observation_space(self) -> gym.spaces.Box:
        return self.description.observation_space()

    @abstractmethod
    def start(self, seeds: Keys) -> "Batch":
        """Begin one run for each seed."""

    def trial_batch(self) -> "Batch":
        """Begin one run to look at, which disturbs no run under way."""
        return self.with_copied_adversaries().start(as_seeds([0]))


class PlaysGame:
    """An environment or wrapper that says which game is played through it."""

    game: Game

    @property
    def bandit_description(self) -> Description:
        return self.game.description


class Batch(PicklesWithoutCaches, ABC):
    """A family says in `steps` how a round is played. Every interface plays those steps.

    Attributes:
        ledger: The runs' totals.
        clock: Holds the number of rounds played. The step that enters a round in the ledger
            sets it, so it stays true whichever step fails.
        layers: Each layer with its state, innermost first.
        queue: Under delays, the losses that are on their way.
        checkpoints: The rounds at which scores will be read, if known. A family may prepare them.
    """

    ledger: State
    checkpoints: Sequence[int] = ()

    def __init__(self, game: Game, round: Round) -> None:
        self.game = game
        self.round = round
        self.failure: UnknownBestError | None = None
        self.clock = np.zeros(1, dtype=np.int64)
        self.layers = [
            (layer, layer.start(stream_keys(round.seeds, f"adversary {depth}")))
            for depth, layer in enumerate(game.layers)
        ]
        self.queue: State = {}
        if game.delays and round.game.delay:
            self.queue = new_queue(game.delays, round.game.delay, round.seeds, round.parcels())

    def states(self) -> list[State]:
        """Return all that the runs hold, beside their round."""
        return [self.ledger, self.queue, *(state for _, state in self.layers)]

    def restart(self, seeds: Keys) -> Self:
        """Return a batch of as many new runs, which takes the place of this one.

        It is this very batch, with the new runs in the same arrays, so that compiled steps stay
        bound to them. A family that cannot do that returns another.
        """
        self.round.restart(seeds)
        fresh = type(self)(self.game, self.round)
        for state, first in zip(self.states(), fresh.states(), strict=True):
            _overwrite(state, first)
        self.clock[0] = 0
        self.failure = None
        return self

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

    def delaying(self) -> Steps:
        """Return the steps that hold back the loss just paid, and show what arrives instead."""
        if not self.queue:
            return []
        round, game = self.round, self.game.description
        return delivering(
            self.queue,
            round.arrived,
            round.parcels(),
            round.loss,
            game.horizon,
            game.observed_range,
        )

    @functools.cached_property
    def round_steps(self) -> Steps:
        return self.steps()

    def add_steps(self, before: Steps, after: Steps) -> None:
        """Have steps of a follower's own played round each round's. Call it before any play."""
        self.round_steps = [*before, *self.round_steps, *after]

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
    def quick_step(self) -> QuickStep:
        """Takes one run's action, plays `stepping_one` and gives the transition, in one call."""
        last = self.game.description.horizon - 1
        return stepper(self.round.take, self.stepping_one, self.round.transition, self.clock, last)

    @abstractmethod
    def scores(self) -> Scores:
        """Return the score so far. Where the best action is unknown, `failure` says why."""

    def running_totals(self) -> State:
        """Return the arrays of which the score is a quick formula, if it is one."""
        return {}

    def scores_of(self, totals: State, rounds: int | Indices) -> Scores:
        """Return the score of some `running_totals`, each column of which holds so many rounds."""
        raise NotImplementedError

    def regrets(self) -> Vector:
        return self.scores()["regret"]

    def comparators(self) -> Stack:
        """Return totals, ``[way, candidate, run]``, of the actions that pseudo-regret is against.

        Pseudo-regret takes the candidate whose mean over runs is least. Each way is one way to
        match actions across runs.
        """
        return self.no_comparators()

    def no_comparators(self) -> Stack:
        """Return the `comparators` of a game in which pseudo-regret has no estimate."""
        return np.full((1, 1, len(self.seeds)), np.nan)

    def cells(self) -> int:
        """Count the numbers that a batch of one holds."""
        in_states = sum(count_cells(state.values()) for state in self.states())
        waiting = self.queue["queue"].size if self.queue else 0
        return count_cells(self.round.arrays()) + in_states + waiting

    @abstractmethod
    def painter(self, run: int) -> Painter:
        """Return a new painter, which follows one run."""


def _overwrite(state: State, first: State) -> None:
    """Give a state the values of a new one, in its own arrays."""
    for name, value in first.items():
        if not isinstance(value, np.ndarray):
            state[name] = value
        elif state[name] is not value:  # A constant table is shared, and may be read-only.
            state[name][...] = value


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
