"""The adversary families that `attack` searches in a K-armed game."""

from collections.abc import Sequence

from bandit_agents.core.attacks import (
    EXACT,
    PLANNED,
    AdversaryFamily,
    AttackOptions,
    Scale,
    Settings,
    weight,
)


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
}


class ArmsAttacks(AttackOptions):
    arguments = ("horizon", "arms")
    idle_kind = "pursuit"
    adversary_families = ADVERSARY_FAMILIES
    solvers = (PLANNED, EXACT)
    work_a_cell = 0.5
