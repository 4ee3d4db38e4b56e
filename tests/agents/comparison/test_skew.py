"""Intervals allow for the skew of the runs, and a mean that rests on a few says so."""

import numpy as np
import pytest
from scipy import stats

from bandit_agents import compare, tournament
from bandit_agents.comparison.statistics.estimates import estimate, runs_needed


def test_skewed_runs_are_covered_more_often_than_by_students_interval():
    runs = np.random.default_rng(0).lognormal(size=(1, 20_000, 100))
    mean = estimate(runs)
    low, high = mean.interval()
    truth = np.exp(0.5)
    by_student = abs(mean.mean - truth) <= stats.t.ppf(0.975, 99) * mean.stderr
    assert by_student.mean() < 0.925 and np.mean((low <= truth) & (truth <= high)) > 0.94


def test_the_skew_is_scipys_and_the_curve_ends_at_the_summarys_interval():
    game = {"means": [0.1, 0.5], "horizon": 50}
    results = compare("StochasticBandit-v0", "greedy", env_kwargs=game, runs=2500)  # Three pieces.
    regrets = results.runs.regret.to_numpy()
    skew = stats.skew(regrets, bias=False) / 2500**0.5
    assert estimate(regrets[None]).skew == pytest.approx(skew) and skew > 0.05
    ends = ["low", "high"]
    np.testing.assert_allclose(results.curves[ends].iloc[-1], results.summary()[ends].iloc[0])


def test_a_tournament_has_the_same_interval():
    results = tournament("prisoners-dilemma", ["greedy"], horizon=20, runs=30)
    regrets = results.runs.query("seat == 0").regret.to_numpy()
    ends = results.summary()[["regret_low", "regret_high"]].iloc[0]
    np.testing.assert_allclose(ends, estimate(regrets[None]).interval())


def test_a_mean_that_rests_on_a_few_runs_says_how_many_it_needs():
    one_failure = np.r_[np.zeros(99), 480]
    assert runs_needed(one_failure) == pytest.approx(25 * stats.skew(one_failure) ** 2, rel=0.03)
    assert np.isnan([runs_needed(np.full(7, 0.1) * 3), runs_needed(np.arange(100.0))]).all()
    game = {"means": [0.02, 0.5]}
    results = compare("StochasticBandit-v0", ["greedy", "exp3"], env_kwargs=game, runs=300)
    assert results.summary().runs_needed.notna().tolist() == [True, False]
    assert repr(results).count("rests on a few runs") == 1
