"""Adversaries that hold each arm's probability at a ceiling, and back the most underrated arm."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.checks import real
from bandit_envs.elementary import exp, log
from bandit_envs.kernels import inline, kernel, zeros
from bandit_envs.saved.population import MAX_WEIGHT
from bandit_envs.saved.recent import Watching, follow_shares

LEAST_POWER = 0.01
_REVIEWS_A_SPAN = 50
_LEAST_P = 1e-9
# Ceilings that no probability passes, and that every one does.
_NEVER_ABOVE = 2.0
_ALWAYS_ABOVE = -1.0


@inline
def _find_leader(
    scale: Vector, power: Vector, p: Matrix, totals: Matrix, excess: Matrix, greatest: Vector,
    leader: Vector,
) -> None:  # fmt: skip
    """Write each arm's excess, and find the first arm with the greatest."""
    arms, runs = p.shape
    for run in range(runs):
        greatest[run] = -np.inf
    for i in range(arms):
        for run in range(runs):
            excess[i, run] = log(arms * max(p[i, run], _LEAST_P))
        for run in range(runs):
            excess[i, run] = scale[run] * exp(-power[run] * excess[i, run]) - totals[i, run]
        for run in range(runs):
            own, best = excess[i, run], greatest[run]
            leader[run] = i if own > best else leader[run]
            greatest[run] = max(best, own)


@inline
def _drifted(logs: Matrix, run: int, elapsed: float) -> float:
    """Return a ceiling on its way from its first value to its last, given their logarithms."""
    return exp(logs[0, run] + elapsed * (logs[1, run] - logs[0, run]))


@kernel
def choose_by_ceilings(
    horizon: float, review: int, reads_policy: bool, scale: Vector, power: Vector, window: Vector,
    contenders: Matrix, others: Matrix, finish: Vector, shares: Matrix, totals: Matrix,
    excess: Matrix, ceilings: Matrix, cut: Vector, leader: Vector, contenders_ceiling: Vector,
    others_ceiling: Vector, t: int, p: Matrix, losses: Matrix, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = losses.shape
    watched = p if reads_policy else shares
    if t % review == 0:
        elapsed = t / horizon
        trailing = spare
        _find_leader(scale, power, watched, totals, excess, cut, leader)
        for run in range(runs):
            cut[run] -= window[run] * math.sqrt(1 - elapsed)
            trailing[run] = 0.0
        for i in range(arms):
            for run in range(runs):
                trails = (excess[i, run] <= cut[run]) & (leader[run] != i)
                trailing[run] += 1.0 if trails else 0.0
        for run in range(runs):
            contenders_ceiling[run] = _drifted(contenders, run, elapsed) / arms
        for run in range(runs):
            others_ceiling[run] = _drifted(others, run, elapsed) / max(trailing[run], 1.0)
        for i in range(arms):
            for run in range(runs):
                behind, ahead = others_ceiling[run], contenders_ceiling[run]
                trails = (excess[i, run] <= cut[run]) & (leader[run] != i)
                usual = behind if trails else ahead
                last = _NEVER_ABOVE if leader[run] == i else _ALWAYS_ABOVE
                ceilings[i, run] = usual if t < finish[run] else last
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = 1.0 if watched[i, run] > ceilings[i, run] else 0.0


@kernel
def follow_totals(
    reads_policy: bool, rate: Vector, shares: Matrix, totals: Matrix, arm: Indices, losses: Matrix
) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            totals[i, run] += losses[i, run]
    if not reads_policy:
        follow_shares(rate, shares, arm)


class Ceilings(Watching):
    """An arm loses 1 while its p_t is above its ceiling, and else 0.

    An arm's excess is the agent's estimate of its total loss, less the true total. The estimate is
    read off p_t as ``scale * (K p) ** -power / power`` spans. A power near 0 suits exponential
    weights, 1/2 the Tsallis entropy, and 1 the log barrier.

    The leader is the first arm of greatest excess. It, and the arms that trail it by less than
    ``window * sqrt(1 - t / T)`` spans, have the ceiling ``contenders / K``. The n others have
    ``others / n``. Each is a pair, for the first round and the last, between which it moves
    geometrically. In the last ``finish`` spans, the leader loses 0 and all others 1. Ceilings are
    set anew about 50 times a span.
    """

    choose_kernel = choose_by_ceilings
    observe_kernel = follow_totals

    def member(
        self,
        scale: float = 0.3,
        power: float = 0.25,
        window: float = 0,
        contenders: Sequence[float] = (1, 3),
        others: Sequence[float] = (0.1, 0.1),
        finish: float = 2,
        memory: float | None = None,
    ) -> dict[str, Any]:
        for name, spans in {"scale": scale, "window": window, "finish": finish}.items():
            real(name, spans, 0, MAX_WEIGHT)
        self.values = {
            **self.values,
            "horizon": self.horizon,
            "review": math.ceil(self.span / _REVIEWS_A_SPAN),
            **dict.fromkeys(["totals", "excess", "ceilings"], zeros(self.width)),
            **dict.fromkeys(["cut", "leader", "contenders_ceiling", "others_ceiling"], zeros()),
        }
        return self.watch(memory) | {
            "scale": scale * self.span / real("power", power, LEAST_POWER, 1),
            "power": power,
            "window": window * self.span,
            "contenders": _logs("contenders", contenders),
            "others": _logs("others", others),
            "finish": self.horizon - finish * self.span,
        }


def _logs(name: str, pair: Sequence[float]) -> list[float]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ValueError(f"{name} must be [first, last], got {reprlib.repr(pair)}")
    return [math.log(real(name, ceiling, 1 / MAX_WEIGHT, MAX_WEIGHT)) for ceiling in pair]
