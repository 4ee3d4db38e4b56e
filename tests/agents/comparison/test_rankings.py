import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bandit_agents import Results, compare
from bandit_agents.comparison.statistics import estimates as statistics
from bandit_agents.comparison.statistics.rankings import holm
from helpers import skewed_interval


def results_of(regrets):
    """``regrets`` maps (env, horizon, agent) to final regrets."""
    runs = pd.concat(
        pd.DataFrame(
            {"env": env, "horizon": horizon, "agent": agent, "run": range(len(values))}
            | {"regret": values, "loss": 0.0, "feedback": "full" if agent == "seer" else "bandit"}
        )
        for (env, horizon, agent), values in regrets.items()
    )
    return Results(runs, pd.DataFrame())


def test_holm_on_a_case_worked_by_hand():
    adjusted = holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9]))
    np.testing.assert_allclose(adjusted, [0.04, 0.09, 0.09, 0.025, 0.9])


def test_pairs_agree_with_scipy_and_are_corrected_for_their_number():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=30)
    own = {name: shared + rng.normal(i / 2, 1, 30) for i, name in enumerate("abc")}
    pairs = results_of({("e", 10, name): x for name, x in own.items()}).paired()
    assert len(pairs) == 3 and pairs["p_holm"].min() == pytest.approx(3 * pairs["p"].min())
    for row in pairs.itertuples():
        differences = own[row.agent] - own[row.other]
        assert (row.low, row.high) == pytest.approx(skewed_interval(differences, 1 - 0.05 / 3))
        assert skewed_interval(differences, 1 - row.p)[1] == pytest.approx(0, abs=1e-9)


def test_pairs_with_no_spread_or_one_run():
    same = results_of({("e", 1, "a"): [1.0, 2], ("e", 1, "b"): [1.0, 2], ("e", 1, "c"): [2.0, 3]})
    assert same.paired()["p_holm"].tolist() == [1, 0, 0]
    assert results_of({("e", 1, "a"): [1.0], ("e", 1, "b"): [2.0]}).paired()["p"].isna().all()


def test_the_leaderboard_ranks_by_worst_regret_a_round_on_the_same_games():
    means = {"steady": (2, 30), "streaky": (5, 1), "seer": (0, 0)}
    regrets = {("short", 10, name): [x[0]] * 2 for name, x in means.items()}
    regrets |= {("long", 100, name): [x[1]] * 2 for name, x in means.items()}
    board = results_of(regrets | {("long", 100, "guest"): [20, 20]}).leaderboard()
    both, one = (own for _, own in board.groupby("group"))
    assert both[["agent", "worst", "worst_env"]][:2].to_numpy().tolist() == [
        ["steady", 0.3, "long"],
        ["streaky", 0.5, "short"],
    ]
    assert both["rank"].fillna(0).tolist() == [1, 2, 0]
    assert one["agent"].tolist() == ["streaky", "guest", "steady", "seer"]


def test_growth_of_many_runs_has_the_bootstrap_s_interval(monkeypatch):
    horizons, rng = np.array([100, 1000, 10_000]), np.random.default_rng(0)
    values = np.sqrt(horizons) * (rng.exponential(size=(2000, 3)) + rng.exponential(size=(2000, 1)))
    slope, low, high = statistics.growth_exponent(horizons, values)
    monkeypatch.setattr(statistics, "_RUNS_RESAMPLED", 100)
    drawn = statistics.growth_exponent(horizons, values)
    assert drawn == pytest.approx((slope, low, high), abs=0.15 * (high - low))


def test_the_interval_of_growth_is_as_wide_as_the_delta_method_s():
    values = np.random.default_rng(0).normal([10, 100], [2, 30], size=(500, 2))
    _, low, high = statistics.growth_exponent(np.array([100, 10_000]), values)
    stderr = np.hypot(*(stats.sem(values) / values.mean(axis=0))) / np.log(100)
    # A thousand resamples give the width to 3%.
    assert (high - low) / 2 == pytest.approx(1.96 * stderr, rel=0.09)


def test_regret_is_scaled_by_the_game_s_size_and_a_gain_cancels_nothing():
    results = results_of({("small", 100, "a"): [-40.0] * 2, ("large", 400, "a"): [180.0] * 2})
    results.about["games"] = {x: {"size": n, "unit": ""} for x, n in [("small", 2), ("large", 3)]}
    assert results.leaderboard().loc[0, ["worst", "mean"]].tolist() == [3, 1.5]
    convex = compare("BanditConvex-v0", "centre", env_kwargs={"dim": 3, "horizon": 16}, runs=2)
    assert convex.leaderboard()["worst"][0] == pytest.approx(convex.runs["regret"].mean() / 12)


def test_more_feedback_is_never_the_best():
    results = results_of(
        {("e", 9, "seer"): [1.0, 1], ("e", 9, "a"): [5.0, 5], ("e", 9, "b"): [7.0, 7]}
    )
    assert results.summary()["vs_best"].tolist() == [-4, 0, 2]
    assert (results.tables()[0][1]["vs best"] == "best").tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("env", "settings", "changes"),
    [
        ("AdaptiveEXP3Adversary-v0", {}, True),
        ("AdaptiveEXP3Adversary-v0", {"threshold": 0.1}, False),
        ("LowerBoundBandit-v0", {}, True),
        ("LowerBoundBandit-v0", {"gap": 0.1}, False),
        ("SwitchingBandit-v0", {}, True),
        ("AdversarialBandit-v0", {}, True),
        ("AdversarialBandit-v0", {"losses": np.eye(2).repeat(100, axis=0)}, False),
        ("StochasticBandit-v0", {}, False),
        ("BanditConvex-v0", {}, False),
        ("BanditConvex-v0", {"schedule": "switching"}, True),
    ],
)
def test_growth_is_marked_if_the_game_changes_with_the_horizon(env, settings, changes):
    agent = "centre" if "Convex" in env else "uniform"
    results = compare(env, agent, env_kwargs=settings, horizons=[100, 200], runs=2)
    assert ("game changes" in results.growth()["note"][0]) == changes
    assert ("game changes" in repr(results)) == changes


def test_growth_is_marked_if_regret_is_negative():
    growth = results_of({("e", 10, "a"): [3.0, 4], ("e", 20, "a"): [-1.0, -2]}).growth()
    assert np.isnan(growth["exponent"][0]) and growth["note"][0] == "regret is negative"
