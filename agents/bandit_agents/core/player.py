"""A player: an agent's state in a batch of runs, and the loop that plays it against a game."""

import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bandit_envs.core.game import Batch
from bandit_envs.core.round import Description, Round
from bandit_envs.kernels import PicklesWithoutCaches, Program, Steps
from bandit_envs.kernels.programs import PythonStep

Tick = Callable[[int], None]
"""Told of each stretch of rounds played, summed over runs. It raises to stop the work."""

_SECONDS_A_STRETCH = 0.05


class Player(PicklesWithoutCaches, ABC):
    """A kind of player gives two lists of steps, which serve every interface.

    Attributes:
        costly_policy: Whether the policy is computed only when something reads it.
        draws_own_arm: Holds whether it picked this round's arm itself. If not, the arm was drawn
            from p_t on the game's stream.
    """

    costly_policy = False
    shown_observations: np.ndarray | None = None
    """For a player that reads observations: this round's, as wrappers have re-encoded them."""

    def __init__(self, round: Round) -> None:
        self.round = round
        self.game = round.game
        self.t = 0
        self.has_chosen = False
        self.draws_own_arm = np.zeros(1, dtype=np.int64)
        self._stretch = 1

    @property
    def may_have_drawn(self) -> bool:
        """False if a user's code is known to have drawn no random number so far."""
        return True

    @abstractmethod
    def choosing(self) -> Steps:
        """Return the steps that write a round's policy and actions to ``round``."""

    @abstractmethod
    def learning(self) -> Steps:
        """Return the steps that learn from the losses in ``round``."""

    @functools.cached_property
    def _play_choosing(self) -> PythonStep:
        return Program(self.choosing()).play

    @functools.cached_property
    def _play_learning(self) -> PythonStep:
        return Program(self.learning()).play

    @functools.cached_property
    def _rounds(self) -> dict[bool, Program]:
        """A whole round against the batch, by whether the player has already chosen."""
        return {}

    def choose(self) -> None:
        """Choose for round t, unless that is done."""
        if not self.has_chosen:
            self._play_choosing(self.t)
            self.has_chosen = True

    def actions(self) -> np.ndarray:
        """Return this round's actions. Asking again gives the same."""
        self.choose()
        self.require_sendable()
        return self.round.actions()

    def require_sendable(self) -> None:
        """Refuse to hand a private draw to a ``step`` that takes p_t."""
        if self.game.actions == "distribution" and self.draws_own_arm[0]:
            raise ValueError(
                "the agent draws its own arm, and this environment's step takes p_t: make the "
                'environment with actions="arm"'
            )

    def policies(self) -> np.ndarray | None:
        """Return this round's p_t or, in a convex game, the centre of the points played."""
        self.choose()
        return None if np.isnan(self.round.policy[0, 0]) else self.round.policy.T.copy()

    def observe(self, observations: np.ndarray, info: Mapping[str, Any]) -> None:
        """Learn from what an environment's ``step`` returned, and move to the next round."""
        if self.t == self.game.horizon:
            raise RuntimeError(f"the agent has played all {self.t} rounds: call its reset()")
        if not self.has_chosen:
            self.choose()
        self.round.read(observations, info)
        self._play_learning(self.t)
        self.t = self.t + 1
        self.has_chosen = False

    def play(self, batch: Batch, until: int, tick: Tick | None = None) -> None:
        """Play the batch whose ``round`` this shares, up to round ``until``.

        If every step is compiled, so is the loop. It comes back to Python every so often, to tell
        ``tick`` and to hear Ctrl-C.
        """
        while self.t < until:
            if self.has_chosen not in self._rounds:
                choosing = [] if self.has_chosen else self.choosing()
                steps = [*choosing, *batch.round_steps, *self.learning()]
                self._rounds[self.has_chosen] = Program(steps)
            count = 1 if self.has_chosen else min(self._stretch, until - self.t)
            began = time.perf_counter()
            self._rounds[self.has_chosen].run(self.t, self.t + count)
            self.t = self.t + count
            self.has_chosen = False
            pace = count / (time.perf_counter() - began + 1e-6)
            self._stretch = 1 + int(min(pace * _SECONDS_A_STRETCH, 64 * count))
            if tick:
                tick(count * self.round.runs)

    def cells(self) -> int:
        """Count the numbers that a player of one run holds."""
        return 0


def declares_policy(agent: object, game: Description) -> bool:
    """Tell whether an agent or player declares its policy: always, unless that is costly."""
    return game.takes_declared and (game.reads_policy or not getattr(agent, "costly_policy", False))
