"""Tests the arms played against the p_t declared.

Gamblers bet that the arm follows some other distribution q_t than p_t. A share s of one's capital
is multiplied by ``q_t[arm] / p_t[arm]``, which is a fair bet if the arm is drawn from p_t. Between
them they are ever given at most ``2 * _GAMBLERS``, so by Ville's inequality their capital reaches
1e9 times that with probability at most 1e-9, however long the episode.
"""

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Stack, Vector
from bandit_envs.core.layers import State
from bandit_envs.kernels import allocate, inline, kernel, zeros

_STAKES = (0.5, 0.1)
_GUESSES = 4
_GAMBLERS = _GUESSES * len(_STAKES)
_PLAIN_DISAGREEMENT = 2 * _GAMBLERS * 1e9


def new_audit(arms: int, runs: int) -> State:
    state = {
        "bets": zeros(),
        "next_round": zeros(),
        "last_arm": zeros(),
        "pulls": zeros(arms),
        "capital": zeros(_GUESSES, len(_STAKES)),
    }
    return allocate(state, runs)


@inline
def _likeliest(p: Matrix, run: int) -> int:
    best = 0
    for i in range(1, len(p)):
        best = i if p[i, run] > p[best, run] else best
    return best


@kernel
def run_that_disagrees(
    horizon: float, bets: Vector, next_round: Vector, last_arm: Vector, pulls: Matrix,
    capital: Stack, is_declared: Indices, t: int, p: Matrix, arm: Indices,
) -> int:  # fmt: skip
    if not is_declared[0]:
        return -1
    arms, runs = p.shape
    for run in range(runs):
        played = arm[run]
        # A step that something else refused comes again, and is not bet on twice.
        if np.isnan(p[played, run]) or t < next_round[run]:
            continue
        # q_t[arm] if play is uniform, greedy, sticky, or as frequent as it has been.
        guesses = (
            1 / arms,
            1.0 if played == _likeliest(p, run) else 0.0,
            1.0 if played == last_arm[run] else 0.0,
            (pulls[played, run] + 1) / (bets[run] + arms),
        )
        # New money each round lets a gambler catch a fault that begins late.
        given = 1 + 1 / horizon if bets[run] == 0 else 1 / horizon
        odds = 1 / p[played, run]
        total = 0.0
        for guess in range(_GUESSES):
            for size, stake in enumerate(_STAKES):
                growth = 1 - stake + stake * guesses[guess] * odds
                capital[guess, size, run] = (capital[guess, size, run] + given) * growth
                total += capital[guess, size, run]
        if total >= _PLAIN_DISAGREEMENT:
            return run
        bets[run] += 1
        next_round[run] = t + 1
        last_arm[run] = played
        pulls[played, run] += 1
    return -1


def explain_disagreement(run: int, t: int) -> str:
    return (
        f"by round {t}, the arms played plainly do not follow the declared p_t: chance would do "
        "this less than once in 10^9 episodes. The policy declared must be the one that draws the "
        "arm. Look for greedy play, a stale p_t, or a wrapper that changes the action"
    )
