"""Finds an agent whose stated p_t gives its own draws away.

p_t is the law of the arm given the past. So an agent and its twin, which draws other numbers, must
state the same p_t on the same history. Noise that slowly builds up in what an agent has learned is
no fault: we look for a pair that was close, and parts in a single round.
"""

import contextlib
import dataclasses
import time
import warnings
from collections.abc import Iterator

import numpy as np

from bandit_agents.core.copies import start_batch, start_player
from bandit_agents.core.names import label_of
from bandit_agents.core.pace import Cost
from bandit_agents.core.protocols import OneRunAgent
from bandit_envs.arms.game import ArmsGame, ArmsRound
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.trackers import WantsPolicy
from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import kernel
from bandit_envs.streams import as_seeds, uniform

_PAIRS = 12
_PAIRS_AT_FAULT = 4
_FAR = 0.3  # In total variation.
_FEWEST_ROUNDS = 32
_SECONDS = 1.0
_OPPOSITE = 0.9

TWINS_COST = Cost(calls=2, rows=2 * _PAIRS)
"""Of each round in which the twins are compared."""

GIVEN_AWAY = """\
{agent} gives its own draws away: in round {t}, the same history gave a very different p_t with \
other random numbers. This game's adversary reads p_t, which must be the law of the arm, with the \
agent's noise averaged out. Return that law, and we draw the arm. Or keep the draw private:
- a BatchAgent returns the arms from choose, as integers, and their law from policy();
- a Rule writes arm in its draw kernel, and the law in its policy kernel;
- a one-run agent returns the arm from act, with actions="arm", and its law from policy().
If the law is unknown, give no policy, and play against adversaries that do not read p_t."""


@kernel
def _flip_coins(low: float, high: float, keys: Keys, t: int, losses: Matrix) -> None:
    """Losses at the ends of their range are the same however an agent rounds them."""
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            chance = uniform(keys[run], -1 - i)
            losses[i, run] = high if uniform(keys[run], t * arms + i) < chance else low


def refuse_giveaway(agent: OneRunAgent, game: ArmsGame, rounds: int) -> None:
    """Raise if the agent gives its draws away within these rounds, or as many as a second holds."""
    end = time.perf_counter() + _SECONDS
    faults = []
    # An error says nothing of this fault. If it is a true one, it shows in the real game too.
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        for t, count in zip(range(rounds), _sudden_partings(agent, game), strict=False):
            faults += [t] * count
            is_late = t >= _FEWEST_ROUNDS and time.perf_counter() > end
            if len(faults) >= _PAIRS_AT_FAULT or is_late:
                break
    if len(faults) >= _PAIRS_AT_FAULT:
        raise ValueError(GIVEN_AWAY.format(agent=label_of(agent), t=faults[0]))


def _sudden_partings(agent: OneRunAgent, game: ArmsGame) -> Iterator[int]:
    """Yield, for each round, how many pairs of twins have just parted at a stroke."""
    low, high = game.arm_range
    coins = Layer(_flip_coins, low=low, high=high)
    game = dataclasses.replace(game, layers=(coins, WantsPolicy()), switching_cost=0.0)
    player, batch = start_batch(agent, game, as_seeds(range(_PAIRS)))
    own = batch.round
    other = game.description.new_round(as_seeds(range(_PAIRS, 2 * _PAIRS)))
    assert isinstance(own, ArmsRound)
    twin = start_player(agent, other, lambda: BanditEnv(game))
    other.read_context(own.observations())
    are_close = np.full(_PAIRS, True)
    last_gap = np.zeros_like(own.policy)
    while are_close.any():
        player.choose()
        twin.choose()
        gap = own.policy - other.policy
        have_jumped = _total_variation(gap - last_gap) > _FAR
        yield int((are_close & have_jumped).sum())
        are_close &= ~have_jumped & (_total_variation(gap) <= _FAR)
        if player.draws_own_arm[0]:  # It may learn from its own draw, and not from what it is told.
            are_close &= own.arm == other.arm
        last_gap = gap
        player.play(batch, player.t + 1)
        other.arm[:] = own.arm
        twin.observe(own.observations(), own.info())


class FirstPolicies:
    """Compares the first p_t of a match's own runs, which all have the same history then.

    It costs no call, and so also serves an agent that can have no twin.
    """

    def __init__(self, label: str) -> None:
        self._label = label
        self._first: tuple[Vector, Vector] | None = None

    def check(self, observations: Matrix, policies: Matrix) -> None:
        """Take what some runs were first shown, ``[run, d]``, and their first ``p[arm, run]``."""
        if self._first is None:
            self._first = observations[0].copy(), policies[:, 0].copy()
        shown, policy = self._first
        are_alike = (observations == shown).all(axis=1)
        if (_total_variation(policies - policy[:, None])[are_alike] > _OPPOSITE).any():
            raise ValueError(GIVEN_AWAY.format(agent=self._label, t=0))


def _total_variation(gap: Matrix) -> np.ndarray:
    return np.abs(gap).sum(axis=0) / 2
