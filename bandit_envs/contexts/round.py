"""A K-armed round, with the context that is shown for it."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.arms.round import ArmsRound
from bandit_envs.arrays import Grid, Indices, Keys, Matrix, Vector, aligned
from bandit_envs.checks import numeric
from bandit_envs.core.features import HEADER
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Program, Steps, bind, kernel

if TYPE_CHECKING:
    from bandit_envs.contexts.description import ContextDescription

NO_CONTEXT = (
    "the agent has not been shown this round's context: call act(obs), with what reset returned. "
    "The base of a batched agent, whose arm is held across contexts, is never shown one"
)


@kernel
def _write(
    contexts: int, loss: Vector, context: Indices, features: Matrix, advice: Matrix, seen: Matrix
) -> None:
    for run in range(len(seen)):
        seen[run, 0] = loss[run]
        for i in range(contexts):
            seen[run, 1 + i] = i == context[run]
        for i in range(len(features)):
            seen[run, 1 + i] = features[i, run]
        for i in range(len(advice)):
            seen[run, 1 + contexts + len(features) + i] = advice[i, run]


@kernel
def _read(
    contexts: int, arms: int, shown: Grid, context: Indices, features: Matrix, advice: Matrix
) -> int:
    """Take ``shown[run]``. Return a run in which it is no context, and change nothing; or -1."""
    first = contexts + len(features)
    for run in range(len(shown)):
        ones, is_sound = 0, True
        for x in shown[run, :contexts]:
            ones += x == 1
            is_sound &= x == 0 or x == 1
        for x in shown[run, contexts:first]:
            is_sound &= np.isfinite(x)
        for start in range(first, shown.shape[1], arms):
            total = 0.0
            for x in shown[run, start : start + arms]:
                total += x if x >= 0 else np.inf
            is_sound &= abs(total - 1) <= ROUNDING
        if not is_sound or ones != (contexts > 0):
            return run
    for run in range(len(shown)):
        for i in range(contexts):
            context[run] = i if shown[run, i] else context[run]
        for i in range(len(features)):
            features[i, run] = shown[run, contexts + i]
        for i in range(len(advice)):
            advice[i, run] = shown[run, first + i]
    return -1


class ContextRound(ArmsRound):
    """The game's last step writes the next context, so an agent keeps what it will learn from.

    Attributes:
        context: The number of each run's context, in a game that counts them; else 0. It is -1
            until the first is shown.
        features: ``[feature, run]``. It is empty where they are the one-hot code of ``context``.
        advice: ``[expert * K + arm, run]``.
    """

    game: "ContextDescription"

    def __init__(self, game: "ContextDescription", seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.context = aligned(self.runs, fill=-1, dtype=np.int64)
        self.features = aligned(game.features - game.contexts, self.runs)
        self.advice = aligned(game.experts * game.arms, self.runs)
        self._size = game.features + len(self.advice)

    @functools.cached_property
    def observed(self) -> Matrix:
        return np.empty((self.runs, 1 + self._size))

    def observing(self) -> Steps:
        return [bind(_write, vars(self) | {"contexts": self.game.contexts, "seen": self.observed})]

    @functools.cached_property
    def _observing(self) -> Program:
        return Program(self.observing())

    def observations(self) -> Matrix:
        if self.context[0] < 0:
            raise ValueError(NO_CONTEXT)
        self._observing.play(0)
        return super().observations()

    def read(self, observations: Any, info: Mapping[str, Any]) -> None:
        super().read(observations, info)
        self.read_context(observations)

    def read_context(self, observations: Any) -> None:
        """The context ends the observation, the game's own or that of `HistoryFeatures`."""
        seen, game = numeric("the observation", observations), self.game
        rows = seen[None] if seen.ndim == 1 else seen
        before = rows.shape[1] - self._size if rows.ndim == 2 and len(rows) == self.runs else 0
        if before != 1 and before <= HEADER:
            raise ValueError(
                f"the observation must be the loss and {self._size} numbers of context, "
                f"got shape {seen.shape}"
            )
        shown = rows[:, before:]
        run = _read.run(game.contexts, game.arms, shown, self.context, self.features, self.advice)
        if run >= 0:
            raise ValueError(
                f"the observation must end in {game.features} "
                f"{'one-hot' if game.contexts else 'finite'} features and {game.experts} experts' "
                f"distributions, got {np.array2string(shown[run], threshold=12)}"
            )
        if self.context[0] < 0:
            self.context[:] = 0
