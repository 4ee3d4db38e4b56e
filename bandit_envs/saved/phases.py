"""Adversaries that set one arm against the rest, by the clock and by a threshold on p_t."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandit_envs.arrays import Keys, Matrix, Stack, Vector
from bandit_envs.checks import real, whole
from bandit_envs.kernels import kernel
from bandit_envs.saved.population import (
    ArmsPopulation,
    Settings,
    draw_loss,
    enter_phases,
    is_noisy,
    read_phases,
)

# The rows of a phase: the level of p_t, and the means below it and above it.
LEVEL, TARGET_BELOW, OTHERS_BELOW, TARGET_ABOVE, OTHERS_ABOVE = range(5)


@kernel
def choose_by_phase(
    target: Vector, noisy: Vector, starts: Matrix, phases: Stack, phase: Matrix, others: Vector,
    keys: Keys, t: int, p: Matrix, losses: Matrix, spare: Vector,
) -> None:  # fmt: skip
    arms, runs = losses.shape
    own = spare
    enter_phases(starts, phases, phase, t)
    for run in range(runs):
        own[run] = 1.0 if p[np.uint64(target[run]), run] < phase[LEVEL, run] else 0.0
    for run in range(runs):
        below = phase[OTHERS_BELOW, run]
        above = phase[OTHERS_ABOVE, run]
        others[run] = below if own[run] else above
    for run in range(runs):
        below = phase[TARGET_BELOW, run]
        above = phase[TARGET_ABOVE, run]
        own[run] = below if own[run] else above
    for i in range(arms):
        for run in range(runs):
            mine, theirs = own[run], others[run]
            mean = mine if target[run] == i else theirs
            losses[i, run] = draw_loss(mean, noisy[run], keys[run], t * arms + i)


class Phases(ArmsPopulation):
    """Each phase gives two mean losses: the ``target`` arm's, and every other arm's.

    A phase begins at ``start``, a share of the horizon. Its means are ``losses``, or ``below``
    in the rounds where ``p_t[target] < level``.
    """

    choose_kernel = choose_by_phase

    def member(
        self, phases: Sequence[Settings], target: int = 0, noise: str = "bernoulli"
    ) -> dict[str, Any]:
        own = {"target": whole("target", target, 0, self.width - 1), "noisy": is_noisy(noise)}
        return own | {"others": 0} | read_phases(phases, self._phase, self.horizon)

    def _phase(
        self, losses: Sequence[float], level: float = 0, below: Sequence[float] | None = None
    ) -> list[float]:
        if real("level", level, 0, 1) > 0:
            self.reads_policy = True
        means = _means("losses", losses)
        return [level, *(means if below is None else _means("below", below)), *means]


def _means(name: str, pair: Sequence[float]) -> list[float]:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ValueError(f"{name} must be [target's, others'], got {reprlib.repr(pair)}")
    return [real(name, mean, 0, 1) for mean in pair]
