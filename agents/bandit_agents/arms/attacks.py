"""The adversary families that `attack` searches in a K-armed game.

The stock holds coordinates. After a change to how they are decoded, make it again with
``benchmarks/make_stock.py``.
"""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import betainc

from bandit_agents.arms.bounds import lower_bound
from bandit_agents.core.attacks import (
    EXACT,
    PLANNED,
    SHORT_CELLS,
    AdversaryFamily,
    AttackOptions,
    Scale,
    Settings,
    weight,
)
from bandit_envs.core.round import Description
from bandit_envs.saved.ceilings import LEAST_POWER

_SHORT_ARMS = 16


def _mean(x: float) -> float:
    """It reaches 0 and 1 before the coordinate reaches its ends."""
    return min(max(0.5 + 0.8 * x, 0.0), 1.0)


def _means(coordinates: Sequence[float]) -> list[float]:
    return [_mean(x) for x in coordinates]


def _noise(x: float) -> str:
    return "bernoulli" if x >= 0 else "none"


def _phases(scale: Scale, target: float, noise: float, *phases: Settings) -> Settings:
    """The first and last arms are the likeliest targets, since agents break ties by order."""
    arm = round(_mean(target) * (scale.width - 1))
    return {"target": arm, "noise": _noise(noise), "phases": list(phases)}


def _threshold_phase(scale: Scale, level: float, *means: float) -> Settings:
    return {"level": scale.share(level), "below": _means(means[:2]), "losses": _means(means[2:])}


def _gap(scale: Scale, target: float, noise: float, level: float, gap: float) -> Settings:
    best = _mean(level) * (1 - scale.small(gap))
    return _phases(scale, target, noise, {"losses": [best, min(best + scale.small(gap), 1.0)]})


def _switches(scale: Scale, target: float, noise: float, *rest: float) -> Settings:
    """``rest`` is the times of the switches, and then two means for each phase."""
    times = rest[: len(rest) // 3]
    means = _means(rest[len(rest) // 3 :])
    starts = [0, *sorted(map(scale.share, times))]
    phases = [{"start": x, "losses": means[2 * i : 2 * i + 2]} for i, x in enumerate(starts)]
    return _phases(scale, target, noise, *phases)


def _threshold(scale: Scale, target: float, noise: float, *rule: float) -> Settings:
    return _phases(scale, target, noise, _threshold_phase(scale, *rule))


def _two_thresholds(
    scale: Scale, target: float, noise: float, time: float, *rules: float
) -> Settings:
    later = {"start": scale.share(time), **_threshold_phase(scale, *rules[5:])}
    return _phases(scale, target, noise, _threshold_phase(scale, *rules[:5]), later)


def _pursuit(scale: Scale, noise: float, high: float, low: float, *score: float) -> Settings:
    plays, total, memory = score
    settings = {"plays": weight(plays), "total": weight(total), "memory": 1 / scale.small(memory)}
    return {**settings, "high": _mean(high), "low": _mean(low), "noise": _noise(noise)}


def _likeliest(scale: Scale, *coordinates: float) -> Settings:
    return {"policy": 1.0, **_pursuit(scale, *coordinates)}


def _wait(start: float, margin: float, fade: float, tied: float) -> Settings:
    return {
        "start": max(start, 0),
        "margin": 4 * _mean(margin) ** 2,
        "fade": 4**fade / 2,
        "tied": _mean(tied),
    }


def _ambush(scale: Scale, *coordinates: float) -> Settings:
    return {**_wait(*coordinates[:4]), **_likeliest(scale, *coordinates[4:])}


def _blind_ambush(scale: Scale, *coordinates: float) -> Settings:
    return {**_wait(*coordinates[:4]), **_pursuit(scale, *coordinates[4:])}


def _rarest(scale: Scale, *coordinates: float) -> Settings:
    """The ambush turned round: the arm that the agent neglects most is singled out."""
    ambush = _ambush(scale, *coordinates)
    turned = {name: -ambush[name] for name in ("policy", "plays", "total")}
    return {**ambush, **turned, "high": ambush["low"], "low": ambush["high"]}


def _odds(x: float) -> float:
    """1 in the middle, and about 1/200 and 200 at the ends."""
    return (1.01 + x) / (1.01 - x)


def _ceilings(
    _: Scale, scale: float, power: float, window: float, finish: float, *ceilings: float
) -> Settings:
    first, last, others_first, others_last = (_odds(x) ** 1.5 for x in ceilings)
    return {
        "scale": 0.2 * _odds(scale),
        "power": max(_mean(power), LEAST_POWER),
        # It reaches 0, since no other window breaks the tie between the arms in the first round.
        "window": max(0.5 * _odds(window) ** 1.5 - 0.05, 0),
        "finish": 2 * _odds(finish),
        "contenders": [first, last],
        "others": [others_first, others_last],
    }


def _blind_ceilings(scale: Scale, memory: float, *rest: float) -> Settings:
    return {**_ceilings(scale, *rest), "memory": 0.3 * _odds(memory)}


def _hidden_half(_: Scale, hidden: float, gap: float, level: float, mean: float) -> Settings:
    return {
        "hidden": _mean(hidden),
        "gap": 5 * _odds(gap),
        "level": _odds(level),
        "mean": _mean(mean),
    }


def _blind_hidden_half(scale: Scale, memory: float, *rest: float) -> Settings:
    return {**_hidden_half(scale, *rest), "memory": 0.3 * _odds(memory)}


# The coordinates at which searches start.
_AMBUSHES = [
    (-1, 0, 0, 1, 1, 1, -1, 0, 0.5, 0),
    (0.4, 0, 0, 1, 1, 1, -1, 0, 0.45, 0),
    (-1, 0.3, 0, 0, 1, 1, -1, 0, 0.6, 0),
    (-1, 0.1, 0, 1, 1, 1, -1, -0.6, 0.5, 0.5),
    (-1, 0.2, 0, 1, 1, 1, -1, 0.9, 0.6, -0.5),
    (-1, 0.4, 0, 1, 1, 1, -1, 0, 0.7, 0),
]
_BAITS = [(-1, 1, -0.07, 1, -1, -1, 1), (-1, 1, -0.9, 1, -1, -1, 1), (1, -1, -0.6, 1, -1, -1, 0.5)]
_TWO_THRESHOLDS = [(-1, 1, 0, -0.4, -1, -1, 1, -1, 0, -1, 1, -1, -1)]
_CHASES = [(1, 1, -1, 0, 0, 1), (1, 1, 0, 0, 0.55, 0), (1, 1, -1, 0.9, 0.6, -0.5)]
_BLIND_AMBUSHES = [
    (-1, -1, 0, 1, 1, 1, -1, 1, 0, 1),
    (-1, -1, 0, 1, 1, 1, -1, -1, 0, 1),
    (0.5, -1, 0, 1, 1, 1, -1, 1, 0.6, -0.5),
]
_GAPS = [(1, 1, 0, 1), (1, 1, 0, 0.2), (1, 1, 1, 0.3)]
# There are four ways to play ceilings, and a climb seldom passes from one to another.
_CEILINGS = [
    # One leader is held near 1 / K, and the rest lose.
    (0.1, -0.3, -0.9, 0, -0.1, 0.35, -0.7, -0.7),
    # A wide field of contenders, which narrows.
    (-0.15, 0, 0.45, 0, 0.5, 0.3, -0.2, -0.35),
    # Most arms lose nothing until late.
    (-0.3, 0, -0.2, 0, -0.1, 0.1, 0.55, -0.2),
    # The whole game is the finish, which waits for an arm to be shut out.
    (-0.8, 0.25, 0, 1, 0, 0, 0, 0),
]
_BLIND_CEILINGS = [(0, *start) for start in _CEILINGS]

ADVERSARY_FAMILIES = {
    "gap": AdversaryFamily("phases", _gap, False, 4, _GAPS),
    "bait-and-switch": AdversaryFamily("phases", _switches, False, 7, _BAITS),
    "two-switches": AdversaryFamily("phases", _switches, False, 10),
    "threshold": AdversaryFamily("phases", _threshold, True, 7, [(-1, 1, -0.33, -1, 1, 1, -1)]),
    "two-thresholds": AdversaryFamily("phases", _two_thresholds, True, 13, _TWO_THRESHOLDS),
    "likeliest": AdversaryFamily("pursuit", _likeliest, True, 6, _CHASES),
    "ambush": AdversaryFamily("pursuit", _ambush, True, 10, _AMBUSHES),
    "rarest": AdversaryFamily("pursuit", _rarest, True, 10, _AMBUSHES),
    "most-played": AdversaryFamily("pursuit", _blind_ambush, False, 10, _BLIND_AMBUSHES),
    "hidden-half": AdversaryFamily("hidden-half", _hidden_half, True, 4, [(0,) * 4]),
    "blind-hidden-half": AdversaryFamily("hidden-half", _blind_hidden_half, False, 5, [(0,) * 5]),
    "ceilings": AdversaryFamily("ceilings", _ceilings, True, 8, _CEILINGS, share=10),
    "blind-ceilings": AdversaryFamily(
        "ceilings", _blind_ceilings, False, 9, _BLIND_CEILINGS, share=4
    ),
}


def coin_flip_floor(arms: int, horizon: int) -> float:
    """Return the mean regret when every loss is a fair coin, which is the same for all agents.

    Whatever its feedback, an agent pays T / 2, and the best arm pays the least of K binomials.
    """
    reach = 8 * math.sqrt(horizon)  # Sixteen standard deviations.
    first = max(math.floor(horizon / 2 - reach), 0)
    totals = np.arange(first, min(math.ceil(horizon / 2 + reach), horizon))
    least_total = first + (betainc(totals + 1, horizon - totals, 0.5) ** arms).sum()
    return float(horizon / 2 - least_total)


class ArmsAttacks(AttackOptions):
    arguments = ("horizon", "arms")
    idle_kind = "pursuit"
    adversary_families = ADVERSARY_FAMILIES
    solvers = (PLANNED, EXACT)
    work_a_cell = 0.5
    stock = Path(__file__).with_name("stock.json")

    def short_sizes(self, horizon: int, width: int) -> list[Scale]:
        if width * horizon <= SHORT_CELLS:
            return []
        # Fewer arms keep their rounds an arm, on which the best way to play depends.
        arms = min(width, _SHORT_ARMS)
        rounds = min(math.ceil(horizon * arms / width), SHORT_CELLS // arms)
        if arms == width:
            return [Scale(rounds, arms)]
        return [Scale(rounds, arms), *super().short_sizes(horizon, width)]

    def floor(self, game: Description) -> float:
        arms, horizon = game.width, game.horizon
        floors = [coin_flip_floor(arms, horizon)]
        if game.feedback == "bandit":
            floors.append(lower_bound(arms, horizon, adaptive=True))
            if horizon >= arms / 5:
                floors.append(lower_bound(arms, horizon))
        return max(floors)
