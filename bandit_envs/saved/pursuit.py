"""Adversaries that chase the agent from arm to arm."""

import math
from typing import Any

import numpy as np

from bandit_envs.arrays import Indices, Keys, Matrix, Vector
from bandit_envs.checks import MAX_HORIZON, real
from bandit_envs.elementary import exp, log
from bandit_envs.kernels import inline, kernel, zeros
from bandit_envs.saved.population import MAX_WEIGHT, ArmsPopulation, draw_loss, is_noisy

_TINY = 1e-100


@inline
def _rank(scores: Matrix, first: Vector, second: Vector, chased: Vector) -> None:
    """Find the two greatest scores, and the arm with the greatest."""
    arms, runs = scores.shape
    for run in range(runs):
        first[run] = second[run] = -np.inf
    for i in range(arms):
        for run in range(runs):
            score, best = scores[i, run], first[run]
            chased[run] = i if score > best else chased[run]
            first[run] = max(best, score)
            second[run] = max(second[run], min(best, score))


@kernel
def choose_by_pursuit(
    horizon: float, policy: Vector, plays: Vector, total: Vector, start: Vector, margin: Vector,
    fade: Vector, high: Vector, low: Vector, tied: Vector, noisy: Vector, shares: Matrix,
    totals: Matrix, first: Vector, second: Vector, chased: Vector, keys: Keys, t: int, p: Matrix,
    losses: Matrix,
) -> None:  # fmt: skip
    arms, runs = losses.shape
    scores = losses
    for i in range(arms):
        for run in range(runs):
            # An undeclared p_t is NaN, which a weight of 0 would not remove.
            weight = p[i, run]
            scores[i, run] = policy[run] * log(weight if weight > _TINY else _TINY)
        for run in range(runs):
            scores[i, run] += plays[run] * shares[i, run] + total[run] * totals[i, run]
    _rank(scores, first, second, chased)
    fading = log(1 - t / horizon)
    waits = first
    for run in range(runs):
        needed = margin[run] * exp(fade[run] * fading)
        waits[run] = (first[run] - second[run] < needed) | (t < start[run])
    chased_mean, other_mean = first, second
    for run in range(runs):
        is_tied = waits[run]
        level = tied[run]
        above = high[run]
        below = low[run]
        chased_mean[run] = level if is_tied else above
        other_mean[run] = level if is_tied else below
    for i in range(arms):
        for run in range(runs):
            above = chased_mean[run]
            below = other_mean[run]
            mean = above if chased[run] == i else below
            losses[i, run] = draw_loss(mean, noisy[run], keys[run], t * arms + i)


@kernel
def follow_plays(
    rate: Vector, shares: Matrix, totals: Matrix, arm: Indices, losses: Matrix
) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            played = 1.0 if arm[run] == i else 0.0
            share = shares[i, run] + rate[run] * (played - shares[i, run])
            shares[i, run] = share if share > _TINY else 0.0  # No slow subnormal arises.
        for run in range(runs):
            totals[i, run] += losses[i, run]


class Pursuit(ArmsPopulation):
    """Mean loss ``high`` on the first arm with the greatest score, and ``low`` on the rest.

    An arm's score is ``policy * ln p_t + plays * share + total * L / sqrt(T)``. Its share of the
    plays fades over ``memory`` rounds, and L is its total loss.

    It lies in wait, with mean loss ``tied`` on every arm, until ``start``, a share of the horizon,
    and whenever the greatest score leads by less than ``margin * (1 - t / T) ** fade``. Equal
    losses scatter an importance-weighted agent at no cost, and the adversary then attacks the arm
    that it happens to favour.
    """

    choose_kernel = choose_by_pursuit
    observe_kernel = follow_plays

    def member(
        self,
        policy: float = 0,
        plays: float = 0,
        total: float = 0,
        memory: float = 1,
        start: float = 0,
        margin: float = 0,
        fade: float = 0,
        high: float = 1,
        low: float = 0,
        tied: float = 1,
        noise: str = "bernoulli",
    ) -> dict[str, Any]:
        for name, weight in {"policy": policy, "plays": plays, "total": total}.items():
            real(name, weight, -MAX_WEIGHT, MAX_WEIGHT)
        if policy:
            self.reads_policy = True
        sums = zeros(self.width)
        ranks = dict.fromkeys(["first", "second", "chased"], zeros())
        self.values = {"horizon": self.horizon, "shares": sums, "totals": sums, **ranks}
        means = {"high": high, "low": low, "tied": tied}
        return {name: real(name, mean, 0, 1) for name, mean in means.items()} | {
            "policy": policy,
            "plays": plays,
            "total": total / math.sqrt(self.horizon),
            "rate": 1 / real("memory", memory, 1, MAX_HORIZON),
            "start": round(real("start", start, 0, 1) * self.horizon),
            "margin": real("margin", margin, 0),
            "fade": real("fade", fade, 0, MAX_WEIGHT),
            "noisy": is_noisy(noise),
        }
