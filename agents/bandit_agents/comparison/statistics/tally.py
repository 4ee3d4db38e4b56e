"""Turns a match's pieces into its rows of runs and its curve, and joins a method's matches."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.statistics.estimates import (
    TRAINING_SEED,
    Estimate,
    Numbers,
    deviation_sums,
    estimate,
    from_sums,
    half_width,
)
from bandit_envs.arrays import Matrix, Stack, Vector

_SCORES = ("run", "seed", "loss", "best_loss", "regret", "expected_regret")
_UNMISTAKABLE = 1e-6
_COLUMNS = """env horizon agent run runs seed round rounds loss best_loss regret stderr low high iqm
median p95 bound actions feedback policy comparator game tuned best_pulls training_seed
training_seeds attack runs_needed path_length repeatable"""
OWN_COLUMNS = frozenset(_COLUMNS.split())
"""A swept setting with one of these names has ``env.`` or ``agent.`` before it, in results."""


def best_candidate(comparators: Iterable[Stack]) -> tuple[int, int] | None:
    """Return the way and the candidate of `Piece.comparators` that are least over all runs.

    ``None`` if each of several ways has a candidate that is plainly better than its others. The
    best arm then depends on both, and no way of matching arms across runs finds it.
    """
    totals: Numbers = 0
    leads: Numbers = 0
    squares: Numbers = 0
    runs = 0
    for part in map(np.ascontiguousarray, comparators):
        totals = totals + part.sum(axis=-1)
        runs = runs + part.shape[-1]
        if len(part) > 1:
            lead = part.mean(axis=1, keepdims=True) - part
            leads = leads + lead.sum(axis=-1)
            squares = squares + (lead**2).sum(axis=-1)
    if np.ndim(leads) and runs > 1:
        stderr = np.sqrt(np.maximum(squares - leads**2 / runs, 0) / (runs - 1) / runs)
        needed = half_width(stderr, runs, 1 - _UNMISTAKABLE / np.size(leads))
        if (leads / runs > needed + 1e-12 * np.abs(totals) / runs).any(axis=1).all():
            return None
    way, candidate = np.unravel_index(np.argmin(totals), np.shape(totals))
    return int(way), int(candidate)


def best_comparator(comparators: Stack, best: tuple[int, int] | None) -> Vector:
    return np.full(comparators.shape[-1], np.nan) if best is None else comparators[best]


class _Curve:
    """The mean and spread over runs of a curve, ``[checkpoint, candidate, run]``.

    Only a training seed's keeps each run, to pair it with the other seeds'.
    """

    def __init__(self) -> None:
        self.counts: list[int] = []
        self._means: list[Matrix] = []
        self._squares: list[Matrix] = []
        self._cubes: list[Matrix] = []
        self._kept: list[Stack] = []

    def add(self, values: Stack, keep: bool) -> None:
        # The order of NumPy's additions follows the layout in memory.
        values = np.ascontiguousarray(values)
        mean, squares, cubes = deviation_sums(values)
        self.counts.append(values.shape[-1])
        self._means.append(mean)
        self._squares.append(squares)
        self._cubes.append(cubes)
        if keep:
            self._kept.append(values)

    def estimate(self) -> Estimate:
        counts = np.reshape(self.counts, (-1, 1, 1))
        means = self._means
        runs = sum(self.counts)
        mean = (counts / runs * means).sum(axis=0)
        shifts = means - mean
        squares = (counts * shifts**2 + self._squares).sum(axis=0)
        cubes = (counts * shifts**3 + 3 * shifts * self._squares + self._cubes).sum(axis=0)
        greatest = self._greatest
        return from_sums(mean[greatest], squares[greatest], cubes[greatest], runs)

    def by_run(self) -> Matrix:
        return np.dstack(self._kept)[self._greatest]

    @property
    def _greatest(self) -> tuple[np.ndarray, np.ndarray]:
        totals = np.tensordot(self.counts, self._means, 1)
        return np.arange(len(totals)), totals.argmax(axis=1)


class Tally:
    def __init__(self) -> None:
        self._columns: list[dict[str, np.ndarray]] = []
        self._comparators: list[Stack] = []
        self.curves: dict[str, _Curve] = collections.defaultdict(_Curve)

    def add(self, piece: Piece) -> None:
        self.last = piece
        self._columns.append(piece.columns)
        self._comparators.append(piece.comparators)
        for name, values in ({"regret": piece.curves[:, None]} | piece.more_curves).items():
            self.curves[name].add(values, keep=TRAINING_SEED in piece.tags)

    def has_curve(self, name: str) -> bool:
        """Tell whether every run has this curve, and it has an estimate."""
        if name not in self.curves or self.curves[name].counts != self.curves["regret"].counts:
            return False
        if name != "pseudo_regret":
            return True
        return not np.isnan(self._comparators[0]).any() and bool(best_candidate(self._comparators))

    def lengths(self) -> set[int]:
        """Return the numbers of rounds that its runs played."""
        return {int(x) for columns in self._columns for x in np.unique(columns["rounds"])}

    def runs(self, horizon: int) -> dict[str, Any]:
        match = self.last
        best = best_candidate(self._comparators)
        columns = {name: np.concatenate([x[name] for x in self._columns]) for name in match.columns}
        pseudo = columns["loss"] - np.concatenate(
            [best_comparator(x, best) for x in self._comparators]
        )
        return (
            {"env": match.env, "agent": match.agent}
            | {name: columns.pop(name) for name in _SCORES}
            | {"actions": match.actions, "feedback": match.feedback}
            | {"horizon": horizon, "pseudo_regret": pseudo}
            | columns
            | _notes(match)
            | {"repeatable": match.repeatable}
            | match.tags
        )


def curve_columns(name: str) -> list[str]:
    """Name the columns of a curve's mean, standard error and interval."""
    return [name, *(x if name == "regret" else f"{name}_{x}" for x in ("stderr", "low", "high"))]


def _notes(match: Piece) -> dict[str, str]:
    return {name: note for name in ("policy", "comparator") if (note := getattr(match, name))}


def _curve(seeds: list[Tally], horizon: int) -> dict[str, Any]:
    """Return the curve of one agent, or of a method's training seeds."""
    match = seeds[0].last
    end = max(length for seed in seeds for length in seed.lengths())
    if len({(seed.last.feedback, seed.last.policy) for seed in seeds}) > 1:
        raise ValueError(f"the training seeds of {match.agent} differ in feedback or in policy")
    # The curve ends where the longest run does.
    shown = slice(np.searchsorted(match.checkpoints, end) + 1)
    curves: dict[str, Vector] = {}
    for name in filter(lambda x: all(seed.has_curve(x) for seed in seeds), seeds[0].curves):
        if len(seeds) == 1:
            curve = seeds[0].curves[name].estimate()
        else:
            curve = estimate(np.array([seed.curves[name].by_run() for seed in seeds]))
        values = (curve.mean, curve.stderr, *curve.interval())
        curves |= {column: x[shown] for column, x in zip(curve_columns(name), values, strict=True)}
    is_shared = match.tuned and all(seed.last.tuned == match.tuned for seed in seeds)
    return (
        {"env": match.env, "horizon": horizon, "agent": match.agent}
        | {"round": np.minimum(match.checkpoints[shown], end)}
        | curves
        | {"bound": np.max([seed.last.bound for seed in seeds]), "feedback": match.feedback}
        | _notes(match)
        | {"repeatable": all(seed.last.repeatable for seed in seeds)}
        | ({"tuned": match.tuned} if is_shared else {})
        | ({"training_seeds": len(seeds)} if TRAINING_SEED in match.tags else {})
        | {name: value for name, value in match.tags.items() if name != TRAINING_SEED}
    )


def tabulate(pieces: Iterable[Piece]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of runs and of curves."""
    found: dict[tuple[str, int, str], dict[Any, Tally]] = {}
    for piece in pieces:
        seeds = found.setdefault((piece.env, piece.horizon, piece.agent), {})
        seeds.setdefault(piece.tags.get(TRAINING_SEED), Tally()).add(piece)
    tallies = {key: list(seeds.values()) for key, seeds in found.items()}
    horizons = _horizons_played(tallies)
    runs = [x.runs(horizons[key[:2]]) for key, own in tallies.items() for x in own]
    if all((part["rounds"] == part["horizon"]).all() for part in runs):
        for part in runs:
            del part["rounds"]
    curves = [_curve(own, horizons[key[:2]]) for key, own in tallies.items()]
    if all(part["repeatable"] for part in runs):
        for part in runs + curves:
            del part["repeatable"]
    return _table(runs), _table(curves)


def _table(parts: list[dict[str, Any]]) -> pd.DataFrame:
    """Stack parts, each with some of the columns: an array, or one value for all its rows."""
    lengths = [max(len(x) for x in part.values() if isinstance(x, np.ndarray)) for part in parts]
    names = {name: None for part in parts for name in part}
    return pd.DataFrame({name: _column([x.get(name) for x in parts], lengths) for name in names})


def _column(values: list[Any], lengths: list[int]) -> np.ndarray:
    values = [np.nan if x is None else x for x in values]
    if any(isinstance(x, np.ndarray) for x in values):
        return np.concatenate(list(map(np.full, lengths, values)))
    # A column has one type. A swept setting may hold numbers beside None, or beside text.
    kind = pd.api.types.infer_dtype(values, skipna=False)
    if kind in ("boolean", "integer", "integer-na", "floating", "mixed-integer-float"):
        return np.repeat(values, lengths)
    return np.array([x if pd.isna(x) else str(x) for x in values], dtype=object).repeat(lengths)


def _horizons_played(tallies: Mapping[tuple[str, int, str], list[Tally]]) -> dict[Any, int]:
    """A game whose runs are all cut short at one round has that round as its horizon.

    Not so if that would merge it with another horizon of a sweep.
    """
    lengths: dict[Any, set[int]] = collections.defaultdict(set)
    for (env, horizon, _), seeds in tallies.items():
        lengths[env, horizon].update(*(seed.lengths() for seed in seeds))
    played = {game: min(own) if len(own) == 1 else game[1] for game, own in lengths.items()}
    uses = collections.Counter((env, rounds) for (env, _), rounds in played.items())
    merging = {env for (env, _), count in uses.items() if count > 1}
    return {game: game[1] if game[0] in merging else rounds for game, rounds in played.items()}
