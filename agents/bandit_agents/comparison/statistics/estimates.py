"""Intervals, paired differences and growth rates, from a table of runs."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bandit_agents.core.family import PATH_LENGTH
from bandit_envs.arrays import Vector

GAME = ["env", "horizon"]
MATCH = [*GAME, "agent"]
TRAINING_SEED = "training_seed"
CONFIDENCE = 0.95
# A mean rests on a few runs if it is as skewed as when this many lie far from the rest.
_FEW_RUNS = 6
# Runs that differ by no more than this share of their mean are equal.
_ROUNDING = 1e-9
_RESAMPLES = 1000
_RESAMPLED_PARTS = 20
_RUNS_RESAMPLED = 20_000

Numbers = Any
"""A number, or an array of them, as NumPy's functions take and give."""
Rows = dict[str, Any]
"""Some rows of a table, as an array for each column."""


def split(table: pd.DataFrame | Rows, key: str) -> dict[Any, Rows]:
    """Group rows by a column, in order of appearance. Small DataFrames would be far slower."""
    codes, labels = pd.factorize(table[key])
    order = np.argsort(codes, kind="stable")
    ends = [0, *np.bincount(codes).cumsum()]
    columns = {str(name): getattr(x, "values", x)[order] for name, x in table.items()}
    return {
        label: {name: x[start:end] for name, x in columns.items()}
        for label, (start, end) in zip(labels, itertools.pairwise(ends), strict=True)
    }


def half_width(stderr: Numbers, runs: Numbers, confidence: float = CONFIDENCE) -> Numbers:
    """Half the width of Student's interval for a mean. NaN for a single run."""
    return stdtrit(runs - 1, (1 + confidence) / 2) * stderr


def mean_and_stderr(values: np.ndarray) -> tuple[float, float]:
    spread = values.std(ddof=1) if len(values) > 1 else np.nan
    return values.mean(), spread / np.sqrt(len(values))


class Estimate(NamedTuple):
    """A mean, its standard error, the degrees of freedom of Student's law for it, and its skewness.

    A few draws of a skewed law seldom reach its long tail. So on that side Student's quantile q
    grows by |skew| (2 q^2 + 1) / 6, the first term of its Cornish-Fisher expansion (Johnson, 1978,
    "Modified t Tests and Confidence Intervals for Asymmetrical Populations"). The term is held
    to q, past which the expansion fails. The other side is left as Student's.
    """

    mean: Numbers
    stderr: Numbers
    freedom: Numbers
    skew: Numbers = 0.0

    def interval(self, confidence: float = CONFIDENCE) -> tuple[Numbers, Numbers]:
        q = half_width(1, self.freedom + 1, confidence)
        shift = np.clip(self.skew * (2 * q**2 + 1) / 6, -q, q)
        low = np.minimum(shift, 0) - q
        high = np.maximum(shift, 0) + q
        return self.mean + low * self.stderr, self.mean + high * self.stderr

    def p_value(self) -> Numbers:
        """Return 1 less the confidence at which the interval reaches 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            t = np.where(self.mean == 0, 0, np.divide(self.mean, self.stderr))
            a = np.maximum(-np.sign(t) * self.skew, 0) / 6
            rest = np.maximum(abs(t) - a, 0)
            q = np.where(a > 0, 2 * rest / (1 + np.sqrt(1 + 8 * a * rest)), rest)
        return 2 * stdtr(self.freedom, -np.maximum(q, abs(t) / 2))


def from_sums(mean: Numbers, squares: Numbers, cubes: Numbers, runs: int) -> Estimate:
    """Estimate a mean, given the sums of its runs' squared and cubed deviations from it."""
    variance = squares / (runs - 1) / runs if runs > 1 else mean * np.nan
    return _skewed(mean, variance, runs - 1, _third_moment(cubes, runs))


def _third_moment(cubes: Numbers, count: int) -> Numbers:
    """The unbiased estimate of a mean's third central moment."""
    return cubes / (count * (count - 1) * (count - 2)) if count > 2 else 0 * cubes


def _skewed(mean: Numbers, variance: Numbers, freedom: Numbers, third: Numbers) -> Estimate:
    with np.errstate(divide="ignore", invalid="ignore"):
        skew = np.nan_to_num(np.divide(third, variance**1.5), nan=0, posinf=0, neginf=0)
    return Estimate(mean, np.sqrt(variance), freedom, skew)


def deviation_sums(values: np.ndarray) -> tuple[Numbers, Numbers, Numbers]:
    """Return the means along the last axis, and the sums of squared and of cubed deviations."""
    mean = values.mean(axis=-1)
    deviations = values - mean[..., None]
    squares = deviations * deviations
    return mean, squares.sum(axis=-1), (squares * deviations).sum(axis=-1)


def runs_needed(values: Vector) -> float:
    """If a few of these runs decide their mean, return how many it needs; and else NaN.

    When k runs lie far from the rest, the mean's skewness is about 1 / sqrt(k). The number is from
    Cochran's rule, 25 times the square of the runs' skewness ("Sampling Techniques", 1977).
    """
    mean, squares, cubes = deviation_sums(values)
    if not squares > len(values) * (_ROUNDING * mean) ** 2:
        return np.nan
    squared_skew = cubes**2 / squares**3
    if squared_skew < 1 / _FEW_RUNS:
        return np.nan
    return float(f"{25 * len(values) * squared_skew:.2g}")


def estimate(values: np.ndarray, less: np.ndarray | None = None) -> Estimate:
    """Estimate the mean of ``values[training seed, ..., run]``, or its difference from another's.

    Every training seed plays the same runs, so the two are crossed random effects. The variance
    of the mean is that of the seeds' means, plus what the runs' means vary by beyond the
    residual of the two-way analysis of variance. Two methods share runs, and no training seed.
    The skewness is that which the runs' means and the training seeds' means give the estimate.
    With one training seed this is the mean of the runs, paired by seed.
    """
    tables = [values] if less is None else [values, less]
    runs = values.shape[-1]
    by_run = values.mean(axis=0) - (0 if less is None else less.mean(axis=0))
    mean, squares, cubes = deviation_sums(by_run)
    if runs < 2 or all(len(table) == 1 for table in tables):
        return from_sums(mean, squares, cubes, runs)
    shared = squares / (runs - 1) / runs
    third = _third_moment(cubes, runs)
    parts = []
    for sign, table in ((sign, x) for sign, x in zip((1, -1), tables, strict=False) if len(x) > 1):
        seeds = len(table)
        by_seed = table.mean(axis=-1, keepdims=True)
        effects = by_seed - by_seed.mean(axis=0)
        residuals = table - effects - table.mean(axis=0)
        shared -= (residuals**2).sum(axis=(0, -1)) / ((seeds - 1) * (runs - 1) * seeds * runs)
        parts.append((by_seed[..., 0].var(axis=0, ddof=1) / seeds, seeds - 1))
        third += sign * _third_moment((effects**3).sum(axis=(0, -1)), seeds)
    parts.append((np.maximum(shared, 0), runs - 1))
    variance = sum(part for part, _ in parts)
    # Satterthwaite's rule squares these weights, and covers too seldom with two or three seeds.
    weighted = sum(part / freedom for part, freedom in parts)
    with np.errstate(invalid="ignore"):
        freedom = np.where(variance > 0, np.divide(variance, weighted), runs - 1)[()]
    return _skewed(mean, variance, freedom, third)


def crossed(matches: Iterable[Rows], column: str = "regret") -> list[np.ndarray]:
    """Return each match's ``[training seed, run]``, over the runs that all of them played."""
    seeds = [split(own, TRAINING_SEED).values() if _is_method(own) else [own] for own in matches]
    played = [seed["run"] for own in seeds for seed in own]
    if all(np.array_equal(played[0], runs) for runs in played[1:]):
        return [np.array([seed[column] for seed in own]) for own in seeds]
    common = functools.reduce(np.intersect1d, played)
    return [np.array([pd.Series(x[column], x["run"])[common] for x in own]) for own in seeds]


def _is_method(own: Rows) -> bool:
    return TRAINING_SEED in own and not pd.isna(own[TRAINING_SEED][0])


def interquartile_mean(values: np.ndarray) -> float:
    """The mean of all but the least and the greatest quarter, each rounded down."""
    cut = len(values) // 4
    return np.nan if np.isnan(values).any() else np.sort(values)[cut : len(values) - cut].mean()


def further_measures(table: pd.DataFrame) -> list[str]:
    """Name the columns of the regrets beyond the realized one, and that of the path length."""
    return [name for name in table.columns if name.endswith("_regret") or name == PATH_LENGTH]


def summarize(runs: pd.DataFrame, swept: Iterable[str] = ()) -> pd.DataFrame:
    """Return a row for each game and agent; `Results.summary` lists the columns."""
    others = further_measures(runs)
    rows = []
    has_methods = TRAINING_SEED in runs
    for (env, horizon), game in runs.groupby(GAME, sort=False, observed=True):
        agents = split(game, "agent")
        best = min(agents.values(), key=standing)
        for agent, own in agents.items():
            (regret,) = crossed([own])
            mean = estimate(regret)
            by_seed = regret.mean(axis=1)
            gap = estimate(0 * regret) if own is best else estimate(*crossed([own, best]))
            rows.append(
                {"env": env, "horizon": horizon, "agent": agent}
                | {name: own[name][0] for name in swept}
                | {"runs": regret.shape[1]}
                | ({"training_seeds": len(regret)} if has_methods else {})
                | {x: own[x][0] for x in ("feedback", "policy", "comparator", "attack") if x in own}
                | ({"repeatable": own["repeatable"].all()} if "repeatable" in own else {})
                | ({"rounds": own["rounds"].mean()} if "rounds" in own else {})
                | {"regret": mean.mean, "stderr": mean.stderr}
                | dict(zip(("low", "high"), mean.interval(), strict=True))
                | {"runs_needed": runs_needed(regret.mean(axis=0))}
                | ({"iqm": interquartile_mean(by_seed)} if has_methods else {})
                | {"median": np.median(regret), "p95": np.quantile(regret, 0.95)}
                | {name: own[name].mean() for name in [*others, "loss"]}
                | {"vs_best": gap.mean}
                | dict(zip(("vs_best_low", "vs_best_high"), gap.interval(), strict=True))
            )
    return pd.DataFrame(rows)


def by_training_seed(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each training seed's mean regret and rounds. Any other agent counts as one seed."""
    table = runs.reindex(columns=[*MATCH, TRAINING_SEED, "regret"])
    table["rounds"] = runs.get("rounds", runs["horizon"])
    seeds = table.groupby([*MATCH, TRAINING_SEED], sort=False, dropna=False)
    return seeds.agg(lambda values: values.to_numpy().mean()).reset_index()


def standing(own: Rows) -> tuple[bool, float]:
    """Order agents by mean regret. Those with more feedback or a weaker attack come last."""
    mean = float(np.mean(own["regret"]))
    feedback = np.ravel(own.get("feedback", "bandit"))[0]
    is_spared = isinstance(np.ravel(own.get("attack", np.nan))[0], str)
    return feedback != "bandit" or is_spared, np.inf if np.isnan(mean) else mean


def fit_growth(runs: pd.DataFrame, column: str = "regret") -> pd.DataFrame:
    """Fit ``mean = c * horizon ** exponent`` for each game and agent, with a bootstrap interval."""
    rows = []
    runs = runs.filter([*MATCH, "run", "rounds", TRAINING_SEED, column])
    for (env, agent), own in runs.groupby(["env", "agent"], sort=False, observed=True):
        matches = [match for _, match in sorted(split(own, "horizon").items())]
        played = np.array([x["rounds" if "rounds" in x else "horizon"].mean() for x in matches])
        if np.ptp(played):
            # A run has one seed at every horizon, so runs are resampled whole.
            tables = crossed(matches, column)
            if len(set(map(len, tables))) > 1:
                continue  # In an unfinished study, some training seeds lack a horizon.
            values = np.stack(tables, axis=-1)
            values = values[:, ~np.isnan(values).any(axis=(0, 2))]
            exponent, low, high = (
                growth_exponent(played, values[0])
                if len(values) == 1
                else _method_exponent(played, values)
            )
            rows.append((env, agent, exponent, low, high))
    return pd.DataFrame(rows, columns=["env", "agent", "exponent", "low", "high"])


def _method_exponent(horizons: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """`growth_exponent` for ``values[training seed, run, horizon]``, by the delta method.

    A bootstrap of a few training seeds would give too narrow an interval.
    """
    if not values.size or not ((means := values.mean(axis=(0, 1))) > 0).all():
        return np.nan, np.nan, np.nan
    centred = np.log(horizons) - np.log(horizons).mean()
    weights = centred / (centred @ centred)
    slope = np.log(means) @ weights
    return slope, *estimate(values @ (weights / means))._replace(mean=slope).interval()


def growth_exponent(horizons: np.ndarray, values: np.ndarray) -> tuple[float, float, float]:
    """Return the log-log slope of the mean of ``values[run, horizon]``, and its interval.

    Each is NaN where a mean is not positive.
    """
    centred = np.log(horizons) - np.log(horizons).mean()

    def slope(means: np.ndarray) -> Numbers:
        return np.log(np.where(means > 0, means, np.nan)) @ centred / (centred @ centred)

    runs = len(values)
    means = values.mean(axis=0) if runs else np.zeros(len(horizons))
    if runs < 2:
        return slope(means), np.nan, np.nan
    rng = np.random.default_rng(0)
    if runs <= _RUNS_RESAMPLED:
        size = _RESAMPLES // _RESAMPLED_PARTS, runs
        draws = (rng.integers(runs, size=size) for _ in range(_RESAMPLED_PARTS))
        resampled = np.hstack([values.T.take(x, axis=1).mean(axis=-1) for x in draws]).T
    else:
        # Means of this many runs are as good as normal, and can be drawn directly.
        spread = np.cov(values, rowvar=False) / runs
        resampled = rng.multivariate_normal(means, spread, _RESAMPLES, check_valid="ignore")
    low, high = np.quantile(slope(resampled), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return slope(means), low, high


def growth_notes(
    growth: pd.DataFrame, means: "pd.Series[float]", facts: Mapping[str, Any]
) -> list[str]:
    """Say why each exponent may not be the agent's rate. ``means`` are by game, agent and T."""
    least = means.groupby(["env", "agent"], observed=True).min()
    notes = []
    for env, agent in zip(growth["env"], growth["agent"], strict=True):
        reasons = []
        if facts.get(env, {}).get("changes"):
            reasons.append("the game changes with the horizon")
        if least[env, agent] < 0:
            reasons.append("regret is negative")
        notes.append("; ".join(reasons))
    return notes
