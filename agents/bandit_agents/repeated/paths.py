"""Each seat's path through the first run of a pairing."""

import dataclasses
from typing import NamedTuple

import numpy as np

from bandit_agents.comparison.playing.match import Match
from bandit_agents.core.agent import has_costly_policy, is_compiled
from bandit_agents.core.batch_agent import BatchAgent, FromBatch
from bandit_agents.core.protocols import OneRunAgent
from bandit_agents.repeated.game import RepeatedBatch, RepeatedGame, Seated
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.trackers import WantsPolicy
from bandit_envs.arrays import Indices, Matrix
from bandit_envs.repeated.seats import frequencies
from bandit_envs.streams import run_seeds

_PATH_POINTS = 400


class SeatPath(NamedTuple):
    """One seat through one run, at evenly spaced ``rounds``, counted from 1.

    Attributes:
        p: p_t, as ``[round, arm]``. NaN for an agent that does not give it.
        average: The share of the rounds so far in which it played each arm.
    """

    rounds: Indices
    p: Matrix
    average: Matrix


class Script(BatchAgent):
    """Plays again what a seat did in one run, so that a user's agent is not called twice for it."""

    def __init__(self, arms: Indices, policies: Matrix) -> None:
        self._arms = arms
        self._policies = policies
        self._t = -1

    def choose(self, obs: Matrix) -> Indices:
        self._t += 1
        return self._arms[self._t, None]

    def policy(self) -> Matrix | None:
        policy = self._policies[self._t, None]
        return None if np.isnan(policy[0, 0]) else policy


def first_run(match: Match, scripts: dict[int, Script]) -> list[SeatPath]:
    """Play run 0 again, alone, and follow each seat. Those that are not compiled have scripts."""

    def seated(seat: int, agent: OneRunAgent, game: ArmsGame) -> Seated:
        if not is_compiled(agent):
            return Seated(FromBatch(scripts[seat]), game)
        if has_costly_policy(agent, game.description):
            game = dataclasses.replace(game, layers=(*game.layers, WantsPolicy()))
        return Seated(agent, game)

    game = match.game
    assert isinstance(game, RepeatedGame)
    opponents = {seat: seated(seat, x.agent, x.game) for seat, x in game.opponents.items()}
    own = seated(game.seat, match.setup.agent, dataclasses.replace(game, opponents=opponents))
    batch = own.game.start(run_seeds(match.seed, range(1)))
    assert isinstance(batch, RepeatedBatch)
    player = own.start(batch.round)
    seats = batch.seats
    rounds = np.unique(np.linspace(1, match.rounds, _PATH_POINTS).round().astype(np.int64))
    paths = [SeatPath(rounds, *np.empty((2, len(rounds), arms))) for arms in batch.matrix.arms]
    for point, until in enumerate(rounds.tolist()):
        player.play(batch, until)
        for path, seat in zip(paths, seats, strict=True):
            path.p[point] = seat.round.policy[:, 0]
            path.average[point] = frequencies(seat)[:, 0]
    return paths
