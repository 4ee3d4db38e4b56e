"""A repeated game as a PettingZoo environment, in which the user moves for every player."""

import functools
import reprlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from bandit_envs.arms.game import ArmsBatch
from bandit_envs.checks import one_of
from bandit_envs.core.ledger import known
from bandit_envs.core.rendering import METADATA, Painter
from bandit_envs.kernels import PicklesWithoutCaches, Program, Step, Steps
from bandit_envs.kernels.programs import PythonStep
from bandit_envs.repeated.matrix import MatrixGame
from bandit_envs.repeated.seats import HoldsSeats, joint_scores, seat_game, seat_seeds
from bandit_envs.streams import as_seeds, next_seeds

ByPlayer = dict[str, Any]


def _blaming(player: str, check: Step | PythonStep) -> Step | PythonStep:
    """Return the check, with the player's name in its message if it has one."""
    if not isinstance(check, Step) or check.explain is None:
        return check
    explain = check.explain
    return check._replace(explain=lambda run, t: f"{player}: {explain(run, t)}")


class RepeatedParallelEnv(HoldsSeats, PicklesWithoutCaches, ParallelEnv):
    """Each player observes its own loss, and is rewarded with its negative.

    The last round's ``info`` holds the player's score with its ``swap_regret``, and the numbers
    of `JointScore` that all players share.
    """

    metadata = {**METADATA, "name": "repeated_game_v0", "is_parallelizable": True}

    def __init__(
        self, matrix: MatrixGame, horizon: int, actions: str, render_mode: str | None
    ) -> None:
        if render_mode is not None:
            one_of("render_mode", render_mode, METADATA["render_modes"])
        self.matrix, self.render_mode = matrix, render_mode
        self._games = {f"player_{n}": seat_game(matrix, n, horizon, actions) for n in matrix.seats}
        self._horizon = self._games["player_0"].horizon
        self.possible_agents = list(self._games)
        self.agents: list[str] = []
        self.observation_spaces = {x: game.observation_space() for x, game in self._games.items()}
        self.action_spaces = {x: game.action_space() for x, game in self._games.items()}
        self._batches: dict[str, ArmsBatch] = {}
        self._painters: dict[str, Painter] = {}

    def observation_space(self, agent: str) -> gym.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        return self.action_spaces[agent]

    def _require_reset(self) -> None:
        if not self._batches:
            raise ResetNeeded("the episode has not begun: call reset() first")

    @property
    def seats(self) -> list[ArmsBatch]:
        self._require_reset()
        return list(self._batches.values())

    def reset(
        self, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[ByPlayer, ByPlayer]:
        follows = seed is None and self._batches
        seeds = next_seeds(self.seats[0].seeds) if follows else as_seeds([seed])
        for seat, (name, game) in enumerate(self._games.items()):
            if name in self._batches:
                self._batches[name] = self._batches[name].restart(seat_seeds(seeds, seat))
            else:
                self._batches[name] = game.start(seat_seeds(seeds, seat))
            if self.render_mode:
                self._painters[name] = self._batches[name].painter(0)
        self.agents = list(self.possible_agents)
        self._t = 0
        return (
            {name: batch.round.observations()[0] for name, batch in self._batches.items()},
            {name: {} for name in self.agents},
        )

    @functools.cached_property
    def _stepping(self) -> Program:
        """Every action is checked before any is played, so that a refused step changes nothing."""
        rounds = [batch.round for batch in self.seats]
        steps: Steps = [
            _blaming(name, step) for name, x in self._batches.items() for step in x.round.checks()
        ]
        for seat, batch in enumerate(self.seats):
            steps += [*self.matrix.filling(seat, rounds), *batch.steps_after_filling()]
        return Program(steps)

    def step(self, actions: ByPlayer) -> tuple[ByPlayer, ByPlayer, ByPlayer, ByPlayer, ByPlayer]:
        batches = self._batches
        if not self.agents:
            raise ResetNeeded("no episode is under way: call reset()")
        is_mapping = type(actions) is dict or isinstance(actions, Mapping)
        if not is_mapping or actions.keys() != batches.keys():
            raise ValueError(
                f"expected a dict with an action for each of {', '.join(batches)}, "
                f"got {reprlib.repr(actions)}"
            )
        for name, batch in batches.items():
            try:
                batch.round.put_one(actions[name])
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        self._stepping.play(self._t)
        self._t += 1
        ended = self._t == self._horizon
        observations = {}
        rewards = {}
        terminated = {}
        truncated = {}
        infos = {}
        for name, batch in batches.items():
            observations[name], rewards[name], _, _, infos[name] = batch.round.transition()
            terminated[name], truncated[name] = ended, False
        for painter in self._painters.values():
            painter.record()
        if ended:
            self._end(infos)
        return observations, rewards, terminated, truncated, infos

    def _end(self, infos: ByPlayer) -> None:
        joint = joint_scores(self.matrix, self.seats)
        for seat, (name, batch) in enumerate(self._batches.items()):
            own = {key: x if x.ndim == 1 else x[:, seat] for key, x in joint.items()}
            infos[name] |= known(batch.scores() | own, 0)
        self.agents = []

    def render(self) -> str | np.ndarray | None:
        """Return the players' frames, one after another or side by side."""
        self._require_reset()
        frames = {name: painter.frame(self.render_mode) for name, painter in self._painters.items()}
        if self.render_mode == "ansi":
            return "\n".join(f"{name}: {frame}" for name, frame in frames.items())
        return np.hstack(list(frames.values())) if frames else None
