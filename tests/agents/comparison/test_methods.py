"""A list under one label is one method, whose intervals cover its training seeds."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bandit_agents import Exp3, Results, compare, run_study, write_report
from bandit_agents.comparison.playing.methods import members
from bandit_agents.comparison.statistics.estimates import estimate, fit_growth, summarize

ID, SMALL = "StochasticBandit-v0", {"horizon": 100, "arms": 3}
SEEDS = [f"exp3:eta={eta}" for eta in (0.001, 0.01, 0.03, 0.1, 0.3)]


def simulated(rng, seeds, between_seeds, shared, trials=2000, runs=30):
    """Return ``[training seed, trial, run]``, whose true mean is 0."""
    own = between_seeds * rng.normal(size=(seeds, trials, 1))
    return own + shared + rng.normal(size=(seeds, trials, runs))


def covered(found, truth):
    low, high = found.interval()
    return ((low <= truth) & (truth <= high)).mean()


@pytest.mark.parametrize("sign", [1, -1])
def test_intervals_stretch_towards_the_long_tail_of_the_training_seeds(sign):
    rng = np.random.default_rng(0)
    skewed = sign * 30 * rng.exponential(size=(5, 10_000, 1)) + rng.normal(size=(5, 10_000, 10))
    plain = rng.normal(size=(1, 10_000, 10))
    for found, truth in (estimate(skewed), 30 * sign), (estimate(plain, skewed), -30 * sign):
        assert covered(found._replace(skew=0), truth) < 0.9 < covered(found, truth)
        p = found.p_value()
        reaches = np.abs(found.interval(1 - p)).min(axis=0) / found.stderr
        assert reaches[(p > 1e-6) & (p < 0.5)] == pytest.approx(0, abs=1e-5)


def test_a_sweep_overrides_no_training_seeds_own_setting():
    for seeds in ["exp3", "exp3:eta=0.5"], ["exp3:eta=0.5", "exp3"]:
        with pytest.raises(ValueError, match="only some training seeds of m leave eta"):
            compare(ID, {"m": seeds}, sweep={"eta": [0.1, 0.2]})


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(("between_seeds", "between_runs"), [(10, 1), (0.3, 2), (0, 3), (0, 0)])
def test_intervals_cover_the_truth(seeds, between_seeds, between_runs):
    rng = np.random.default_rng(0)
    shared = between_runs * rng.normal(size=(2000, 30))
    one, other, plain = (
        simulated(rng, *x, shared) for x in [(seeds, between_seeds), (4, between_seeds), (1, 0)]
    )
    for found in estimate(one), estimate(one, other), estimate(one, plain):
        assert 0.93 <= covered(found, 0) <= 0.999


def test_the_summary_covers_a_population_of_real_agents():
    """Five of forty learning rates stand for five training seeds, on fresh runs each time."""
    rng = np.random.default_rng(0)
    agents = {str(i): Exp3(eta=x) for i, x in enumerate(np.geomspace(0.002, 0.3, 40))}
    played = compare(ID, agents, env_kwargs=SMALL, runs=1000).runs
    regret = played["regret"].to_numpy().reshape(40, 1000)
    tables = [regret[rng.integers(40, size=5)][:, rng.integers(1000, size=200)] for _ in range(500)]
    found, pooled = estimate(np.stack(tables, 1)), estimate(np.reshape(tables, (1, 500, -1)))
    assert covered(found, regret.mean()) >= 0.9
    assert covered(pooled, regret.mean()) < 0.5


def test_one_method_in_every_table(tmp_path):
    results = compare(ID, {"method": SEEDS, "ucb1": "ucb1"}, env_kwargs=SMALL, runs=400)
    apart = compare(ID, [*SEEDS, "ucb1"], env_kwargs=SMALL, runs=400)
    assert results.runs["regret"].equals(apart.runs["regret"])
    means = apart.summary()["regret"][:5]
    method, plain = (row for _, row in results.summary().iterrows())
    assert (method["runs"], method["training_seeds"]) == (400, 5)
    assert method["regret"] == pytest.approx(means.mean())
    assert method["iqm"] == pytest.approx(stats.trim_mean(means, 0.25))
    low, high = stats.t.interval(0.95, 4, means.mean(), stats.sem(means))
    skew = stats.skew(means, bias=False) / 5**0.5  # It is negative.
    low += skew * (2 * stats.t.ppf(0.975, 4) ** 2 + 1) / 6 * stats.sem(means)
    assert (method["low"], method["high"]) == pytest.approx((low, high), rel=0.01)
    above, below = method["high"] - method["regret"], method["regret"] - method["low"]
    assert f"+{above:.1f}/-{below:.1f}" in repr(results)
    assert plain["high"] == apart.summary()["high"].iloc[-1]
    end = results.curves.groupby("agent").last().loc["method"]
    assert (end["low"], end["high"]) == pytest.approx((method["low"], method["high"]))
    board = results.leaderboard().set_index("agent")
    assert board["worst_high"]["method"] >= method["high"] / 300**0.5 - 1e-12
    assert board["iqm"]["method"] == pytest.approx(method["iqm"] / 300**0.5)
    assert results.training_seeds()["regret"][:5].tolist() == pytest.approx(means.tolist())
    results.save(tmp_path / "saved")
    pd.testing.assert_frame_equal(Results.load(tmp_path / "saved").summary(), results.summary())


def test_training_seeds_that_agree_leave_the_interval_of_the_runs():
    results = compare(ID, {"same": [Exp3(), Exp3(), Exp3()], "one": "exp3"}, env_kwargs=SMALL)
    same, one = results.summary()[["low", "high"]].to_numpy()
    assert same == pytest.approx(one)


def test_growth_covers_training_seeds():
    rng, hits = np.random.default_rng(0), 0
    names = ["training_seed", "horizon", "run"]
    runs = pd.MultiIndex.from_product([range(5), [100, 1000], range(10)], names=names)
    runs = runs.to_frame(index=False).assign(env="game", agent="method")
    for _ in range(150):
        factors = rng.uniform(0.5, 1.5, 10).repeat(10)
        runs["regret"] = factors * np.sqrt(runs["horizon"]) + rng.normal(size=100)
        (row,) = fit_growth(runs).itertuples()
        hits += row.low <= 0.5 <= row.high < row.low + 1.2
    assert hits >= 135
    assert summarize(runs.assign(loss=0)[1:])["runs"].tolist() == [9, 10]


def test_a_pattern_of_files(tmp_path):
    for name in "ppo-10.zip", "ppo-2.zip", "dqn-0.zip", "odd[1].zip":
        (tmp_path / name).touch()
    found = members("ppo-*.zip:deterministic=true", tmp_path)
    assert [x for _, x in found] == [f"ppo-{i}.zip:deterministic=true" for i in (2, 10)]
    assert len(members(tmp_path / "*-?.zip")) == 2
    assert members("odd[1].zip", tmp_path) == [({}, "odd[1].zip")]


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ({"method": []}, "is empty"),
        ({"method": ["exp3", "exp3"]}, "twice"),
        ({"method": ["exp3", "hedge"]}, "differ in feedback"),
        ([["exp3", "ucb1"]], "needs a label"),
        ("absent-*.zip", "no file matches"),
    ],
)
def test_refusals(agents, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        compare(ID, agents, env_kwargs=SMALL, runs=2)


def test_paired_differences_cover_training_seeds():
    results = compare(ID, {"method": SEEDS, "ucb1": "ucb1"}, env_kwargs=SMALL, runs=400)
    means = results.runs.groupby("training_seed")["regret"].mean()
    ucb = results.runs.query("agent == 'ucb1'")["regret"].mean()
    (pair,) = results.paired().itertuples()
    t, skew = stats.ttest_1samp(means, ucb).statistic, stats.skew(means, bias=False) / 5**0.5
    assert t * skew < 0  # The long tail points towards no difference.
    q = np.roots([abs(skew) / 3, 1, abs(skew) / 6 - abs(t)]).max()
    assert pair.p == pytest.approx(2 * stats.t.sf(q, 4), rel=0.05)


def test_a_study_gives_the_numbers_of_compare(tmp_path):
    study = {
        "runs": 30,
        "env": [{"id": ID, "set": {"horizon": 100}, "sweep": {"arms": [2, 3]}}],
        "agents": {"method": SEEDS[:3]},
        "agent": [{"name": "exp3-ix", "sweep": {"eta": [0.1, 0.2]}}],
        "regrets": ["dynamic"],
        "pulls": True,
        "log_time": True,
    }
    direct = compare(
        ID,
        {"method": SEEDS[:3], "exp3-ix": "exp3-ix"},
        env_kwargs={"horizon": 100},
        sweep={"arms": [2, 3], "eta": [0.1, 0.2]},
        **{name: study[name] for name in ("runs", "regrets", "pulls", "log_time")},
    )
    stored = run_study(study, tmp_path)
    pd.testing.assert_frame_equal(stored.runs, direct.runs, check_exact=True)
    pd.testing.assert_frame_equal(stored.curves, direct.curves, check_exact=True)
    assert "method (3 training seeds)" in write_report(tmp_path, exports=False).read_text("utf-8")

    # As if the study had stopped before the last training seed began.
    manifest = stored.about | {"complete": False}
    shutil.rmtree(tmp_path / "_pieces" / manifest["matches"][2]["key"])
    (tmp_path / "_manifest.json").write_text(json.dumps(manifest))
    with pytest.warns(match="unfinished"):
        assert Results.load(tmp_path).summary()["training_seeds"][0] == 2
    with pytest.raises(ValueError, match="twice"):
        run_study(study | {"agent": [{"name": SEEDS[3:], "label": "method"}]}, tmp_path)
