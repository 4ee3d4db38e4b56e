"""A match's agent and environment, and some of their runs under way."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass

from bandit_agents.core.agent import Agent, plays_batches
from bandit_agents.core.episode import rounds
from bandit_agents.core.family import Regret
from bandit_agents.core.pace import Pace
from bandit_agents.core.player import Player, Tick
from bandit_agents.core.protocols import OneRunAgent
from bandit_envs.arrays import Keys
from bandit_envs.core.game import Batch, Game
from bandit_envs.envs.interface import Env
from bandit_envs.envs.single import single_env

_STEPS_BETWEEN_TICKS = 500


def no_tick(rounds: int) -> None:
    """A `Tick` for work that nothing follows."""


@dataclass(frozen=True)
class Setup:
    """A match's agent and environment, as they are made for some of its runs."""

    agent: OneRunAgent
    env: Env
    game: Game
    regrets: list[Regret]


class Playing(ABC):
    """Runs that have begun, and are all at the same round.

    Attributes:
        player: The one that stands in for the agent, if any does.
    """

    player: Player | None

    def __init__(self, pace: Pace, tick: Tick) -> None:
        self._pace = pace
        self._tick = tick

    @property
    @abstractmethod
    def batch(self) -> Batch: ...

    def until(self, round: int) -> Batch:
        """Play up to this round, unless the runs end before it."""
        first = self.batch.t
        began = time.perf_counter()
        self._play(round)
        self._pace.add(time.perf_counter() - began, self.batch.t - first)
        return self.batch

    @abstractmethod
    def _play(self, until: int) -> None: ...

    @abstractmethod
    def finish(self) -> Batch:
        """Play the runs to their end."""


class Together(Playing):
    """A batch, with no environment round it. It ends after ``length`` rounds."""

    player: Player

    def __init__(self, setup: Setup, seeds: Keys, length: int, pace: Pace, tick: Tick) -> None:
        super().__init__(pace, tick)
        assert isinstance(setup.agent, Agent)
        self._length = length
        self._batch = setup.game.start(seeds)
        self.player = setup.agent.start(self._batch.round)

    @property
    def batch(self) -> Batch:
        return self._batch

    def _play(self, until: int) -> None:
        self.player.play(self._batch, until, self._tick)

    def finish(self) -> Batch:
        return self.until(self._length)


class Stepped(Playing):
    """One run, through ``env.step``. A wrapper may end it early, or play several rounds a step."""

    def __init__(self, setup: Setup, seed: int, pace: Pace, tick: Tick) -> None:
        super().__init__(pace, tick)
        self._env = single_env(setup.env)
        self._steps = rounds(setup.env, setup.agent, seed)
        next(self._steps)
        self.player = setup.agent.player if plays_batches(setup.agent) else None

    @property
    def batch(self) -> Batch:
        return self._env.batch

    def _play(self, until: int) -> None:
        if self._env.round >= until:
            return
        unreported = 0
        for _ in self._steps:
            unreported += 1
            if self._env.round >= until:
                break
            if unreported == _STEPS_BETWEEN_TICKS:
                self._tick(unreported)
                unreported = 0
        self._tick(unreported)

    def finish(self) -> Batch:
        self.until(self.batch.game.description.horizon + 1)
        return self.batch
