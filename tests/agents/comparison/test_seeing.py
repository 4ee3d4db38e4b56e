"""Sweeps, further curves, pulls, tuned settings, and how results are drawn and shown."""

import dataclasses
import io
import re
import runpy

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bandit_agents import Exp3, Results, compare, make_agent, play, trace
from bandit_agents.comparison.playing.sweeps import without_setting
from bandit_agents.comparison.showing.text import shortened
from bandit_agents.registry import AGENTS
from helpers import ROOT

ID, SMALL = "StochasticBandit-v0", {"horizon": 100, "means": [0.2, 0.5, 0.9]}
ETAS = [0.001, 0.01, 0.1, 1]


def legend(axes):
    return [text.get_text().replace("\n", " ") for text in axes.get_legend().get_texts()]


def test_a_sweep_plays_what_names_would(tmp_path):
    agents = {"exp3": "exp3", "mixed": Exp3(gamma=0.1), "ucb1": "ucb1", "set": "exp3:eta=0.5"}
    sweep = {"eta": np.array(ETAS), "arms": [2, 4]}
    results = compare(ID, agents, env_kwargs={"horizon": 100}, sweep=sweep, runs=10)
    summary = results.summary()
    assert results.swept == ["arms", "eta"] and len(summary) == 2 * (4 + 4 + 1 + 1)
    named = compare(ID, "exp3:gamma=0.1,eta=0.1", env_kwargs={"horizon": 100, "arms": 4}, runs=10)
    swept = results.runs.query("arms == 4 and eta == 0.1 and agent.str.startswith('mixed')")
    assert swept["regret"].tolist() == named.runs["regret"].tolist()

    results.save(tmp_path / "saved")
    _, axes = Results.load(tmp_path / "saved").plot(x="eta").axes
    assert legend(axes) == list(agents) and axes.get_xscale() == "log"
    wanted = summary.query("arms == 4")[["eta", "regret"]].to_numpy()
    assert np.array_equal(axes.lines[0].get_xydata(), wanted[:4])
    assert list(axes.lines[2].get_ydata()) == [wanted[8, 1]] * 2
    (axes,) = results.plot(x="arms").axes
    assert len(axes.lines) == 10 and list(axes.lines[0].get_xdata()) == [2, 4]


def test_a_sweep_of_words_and_of_none(tmp_path):
    sweep = {"estimator": ["rv", "iw"], "eta": [None, 1], "actions": ["arm", "distribution"]}
    results = compare(ID, "tsallis-inf", env_kwargs=SMALL, sweep=sweep, runs=3)
    results.save(tmp_path / "saved")
    assert results.swept == ["env.actions", "estimator", "eta"]
    assert results.runs["eta"].dtype == float
    axes = results.plot(x="estimator").axes[0]
    assert [x.get_text() for x in axes.get_xticklabels()] == ["rv", "iw"]
    assert legend(axes) == ["tsallis-inf:eta=None", "tsallis-inf:eta=1"]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"etta": [1]}, "cannot sweep etta.*eta"),
        ({"eta": 0.1}, "list of values"),
        ({"eta": [0.1, 0.1]}, "two values"),
        ({"eta": [0.1, -1]}, "eta must"),
        ({"horizon": [10]}, "not both"),
        ({"eta": range(1, 1000), "gamma": range(1000)}, "combinations"),
    ],
)
def test_bad_sweeps(sweep, message):
    with pytest.raises(ValueError, match=message):
        compare(ID, "exp3", env_kwargs=SMALL, sweep=sweep)


def test_swept_values_of_several_kinds_are_stored(tmp_path):
    sweep = {"anytime": [True, False], "means": [[0.1, 0.2], None], "eta": [None]}
    results = compare(ID, ["exp3", "ucb1"], env_kwargs={"horizon": 9}, sweep=sweep, runs=2)
    results.save(tmp_path / "saved")
    summary = Results.load(tmp_path / "saved").summary()
    assert summary["anytime"].dropna().tolist() == ["True", "False"] * 2
    assert summary["means"].dropna().tolist() == ["[0.1, 0.2]"] * 3
    assert len(results.plot(x="anytime").axes) == 2
    with pytest.raises(ValueError, match="no value"):
        results.plot(x="eta")


def test_a_name_that_game_and_agent_share():
    def game(gamma=0.5):
        return gym.make(ID, means=[0, gamma], horizon=10)

    with pytest.raises(ValueError, match=r"env\.gamma or agent\.gamma"):
        compare(game, "exp3", sweep={"gamma": [0.1]})
    runs = compare(game, "exp3", sweep={"env.gamma": [0.1], "agent.gamma": [0.2]}, runs=1).runs
    assert runs[["gamma", "agent.gamma"]].to_numpy().tolist() == [[0.1, 0.2]]


def test_labels():
    assert without_setting("a:beta=1,eta=2,means=[1, 2]", "eta") == "a:beta=1,means=[1, 2]"
    assert without_setting("a:means=[1, 2] (tuned)", "means") == "a (tuned)"
    long = [f"/home/{'a' * 40}/{name}/{'b' * 40}.zip" for name in ("ppo", "dqn")] + ["x" * 99]
    ppo, dqn, last = shortened(long).values()
    assert "ppo" in ppo and "dqn" in dqn and max(map(len, (ppo, dqn, last))) <= 40


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
@pytest.mark.parametrize(
    ("env_id", "regrets"),
    [
        ("AdaptiveFrequencyAdversary-v0", "expected pseudo policy swap dynamic switching:2"),
        ("ConstrainedBandit-v0", "pseudo stochastic-pseudo"),
    ],
)
def test_a_curve_passes_through_the_regret_of_a_shorter_game(env_id, regrets, wrap):
    def game(horizon):
        return wrap(gym.make(env_id, horizon=horizon, arms=2))

    asked = regrets.split()
    results = compare(game, Exp3(eta=0.2), horizons=[21, 40], regrets=asked, runs=4)
    short = results.summary().iloc[0]
    point = results.curves.query("horizon == 40 and round == 21").iloc[0]
    for column in (re.sub("[-:]", "_", name) + "_regret" for name in asked):
        assert point[column] == pytest.approx(short[column])
    values = results.runs.query("horizon == 21")[column]
    assert point[f"{column}_stderr"] == pytest.approx(values.sem())
    axes = results.plot(x="round", y=asked[-1]).axes[0]
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(short[column])


def test_logarithmic_time():
    game = SMALL | {"horizon": 10_000}
    results = compare(ID, "exp3", env_kwargs=game, runs=1, log_time=True)
    curve, run = results.curves, trace(ID, "exp3", results.runs["seed"][0], env_kwargs=game)
    assert curve["round"][0] == 1 and (np.diff(np.log(curve["round"][5:])) < 0.25).all()
    assert curve["regret"].tolist() == run["regret"][curve["round"] - 1].tolist()
    assert results.plot().axes[0].get_xscale() == "log"
    with pytest.raises(ValueError, match="no curve of pseudo-regret"):
        results.plot(y="pseudo")


def test_pulls():
    results = compare(ID, ["exp3", "ucb1"], env_kwargs=SMALL, runs=2, pulls=True)
    counts = [
        np.bincount(trace(ID, x.agent, x.seed, env_kwargs=SMALL)["arm"], minlength=3)
        for x in results.runs.itertuples()
    ]
    assert np.array_equal(results.runs[["pulls_0", "pulls_1", "pulls_2"]], counts)
    assert results.runs["best_pulls"].equals(results.runs["pulls_0"])
    assert np.array_equal(results.pulls()["pulls"], np.reshape(counts, (2, 2, 3)).mean(1).ravel())
    assert results.curves["loss"].iloc[-1] == results.summary()["loss"].iloc[-1]
    with pytest.raises(ValueError, match="K-armed games"):
        compare("BanditConvex-v0", "bgd", pulls=True)


@pytest.mark.parametrize("name", [*AGENTS, "exp3:anytime=true", "exp3-s:form=fixed-share"])
def test_tuned_settings_give_the_same_run(name):
    agent = make_agent(name)
    left = {x.name for x in dataclasses.fields(agent) if getattr(agent, x.name) is None}
    if not left or name in ("epsilon-greedy", "learned"):
        assert agent.tuned(gym.make(ID)) == {}
        return
    games = [(ID, {}), *(("BanditConvex-v0", x) for x in ({}, {"cost": "linear"}))]
    games += [("ContextualBandit-v0", {}), ("LinearBandit-v0", {})]
    for env_id, kwargs in games:
        try:
            results = compare(env_id, name, env_kwargs=kwargs | {"horizon": 2000}, runs=1)
            break
        except ValueError as error:
            refusal = error
    else:
        raise refusal
    tuned = results.tuned().drop(columns=["env", "horizon", "agent"]).to_dict("records")[0]
    assert set(tuned) == left - ({"gamma"} if "fixed-share" in name else set())
    again = compare(
        env_id, dataclasses.replace(agent, **tuned), env_kwargs=kwargs | {"horizon": 2000}, runs=1
    )
    assert again.runs["loss"][0] == pytest.approx(results.runs["loss"][0], rel=1e-9)


def test_an_agent_tells_its_tuning_and_does_not_keep_it():
    agent = Exp3()
    for horizon in 100, 400:
        play(gym.make(ID, horizon=horizon), agent, 0)
        assert agent.tuned() == {"eta": pytest.approx(np.sqrt(2 * np.log(10) / (10 * horizon)))}


@pytest.mark.parametrize("log_x", [None, True])
def test_a_sweep_by_factors_has_a_place_for_zero(log_x):
    values = [0, 0.001, 0.01, 0.1, 1]
    results = compare("StochasticBandit-v0", "epsilon-greedy", sweep={"epsilon": values}, runs=2)
    (axes,) = results.plot(x="epsilon", log_x=log_x).axes
    axes.autoscale_view()
    places = (axes.transData + axes.transAxes.inverted()).transform([(x, 0) for x in values])
    assert np.diff(places[:, 0]).min() > 0.15


def test_a_logarithmic_plot_says_who_is_missing():
    game = {"means": [0.5, 0.5]}
    results = compare(ID, ["exp3", "ucb1"], env_kwargs=game, horizons=[100, 400], runs=20)
    results.runs.loc[results.runs["agent"] == "ucb1", "regret"] = -1.0
    (axes,) = results.plot().axes
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert re.fullmatch(r"exp3, slope 0\.\d\d", legend(axes)[0])
    assert legend(axes)[1] == "ucb1, not shown: never above 0"
    results.runs["regret"] = -1.0
    results.plot(io.BytesIO())


def test_a_bound_leaves_the_curves_most_of_the_panel():
    results = compare(ID, "exp3", env_kwargs=SMALL)
    top = results.curves["high"].max()
    for factor in 1.1, 1.4, 1.7, 2.4:
        results.curves["bound"] = factor * top
        assert results.plot().axes[0].get_ylim()[1] < 1.5 * top


@pytest.mark.parametrize(("worst", "scale"), [(90, "linear"), (900, "symlog")])
def test_the_spread_is_logarithmic_only_where_something_is(worst, scale):
    results = compare(ID, dict.fromkeys("abcde", "exp3"), env_kwargs=SMALL, runs=2)
    results.runs["regret"] = [11.0, 13.0] * 4 + [worst] * 2
    (axes,) = results.plot_spread().axes
    assert axes.get_xscale() == scale
    assert ("logarithmic beyond 100" in axes.get_xlabel()) == (scale == "symlog")


def test_drawing_in_a_users_axes():
    results = compare(ID, "exp3", env_kwargs=SMALL, runs=3)
    figure = Figure(figsize=(4, 2))
    left, right = figure.subplots(1, 2)
    assert results.plot(ax=left) is results.plot_spread(ax=right) is figure
    assert left.lines and right.lines and tuple(figure.get_size_inches()) == (4, 2)
    with pytest.raises(ValueError, match="1 panel"):
        results.plot(ax=[left, right])


def test_display():
    results = compare(ID, {"<b>$x_$": "exp3"}, env_kwargs=SMALL, runs=3)
    assert "&lt;b&gt;$x_$" in results._repr_html_()
    assert max(map(len, repr(results).splitlines())) <= 88 and "±" in repr(results)
    assert results.plot()._repr_png_().startswith(b"\x89PNG")


def test_the_command(cli, tmp_path):
    files = ["--plot", tmp_path / "eta.svg", "--spread", tmp_path / "spread.png"]
    sweeps = ["--sweep", "eta=0.01,0.1", "--sweep", "estimator=rv,iw", "--set", "horizon=50"]
    status, out, errors = cli("compare", ID, "tsallis-inf", *sweeps, *files, "--pulls", "--csv")
    table = pd.read_csv(io.StringIO(out))
    assert (status, errors) == (0, "") and table["eta"].tolist() == [0.01, 0.01, 0.1, 0.1]
    assert np.allclose(table.filter(regex=r"^pulls_").sum(axis=1), 50)
    assert "<!-- eta -->" in files[1].read_text() and files[3].exists()


def run_example(name, tmp_path, monkeypatch, **smaller):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bandit_agents.compare", lambda *x, **given: compare(*x, **given | smaller))
    found = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert (tmp_path / f"{name}.png").stat().st_size
    return found


@pytest.mark.parametrize("y", ["switching_2_regret", "dynamic-pseudo", "best_pulls"])
def test_the_command_measures_what_it_is_to_draw(cli, tmp_path, y):
    cli("compare", ID, "exp3", "--runs", "2", "--y", y, "--plot", tmp_path / "y.png")
    assert (tmp_path / "y.png").exists()


def test_the_example_of_learning_rates(tmp_path, monkeypatch):
    found = run_example("exp3_learning_rate", tmp_path, monkeypatch, runs=64, horizons=[10_000])
    regret = found["results"].summary().set_index("eta")["stochastic_pseudo_regret"]
    assert regret[0.001] > regret[0.1] > 1.3 * regret[0.02]


def test_the_example_of_both_worlds(tmp_path, monkeypatch):
    smaller = {"runs": 32, "env_kwargs": {"horizon": 10_000}}
    summary = run_example("best_of_both_worlds", tmp_path, monkeypatch, **smaller)[
        "results"
    ].summary()
    best = summary["agent"][summary.groupby("env", sort=False)["regret"].idxmin()]
    assert best.tolist() == ["thompson", "tsallis-inf"]


def test_the_example_of_the_testbed(tmp_path, monkeypatch):
    last = run_example("ten_armed_testbed", tmp_path, monkeypatch)["rates"].iloc[-1]
    # In the book, greedy play gets about 1 a step, and the best arm in a third of the tasks.
    assert -last["loss", 0] == pytest.approx(1, abs=0.1)
    assert last["best_pulls", 0] == pytest.approx(1 / 3, abs=0.045)
    assert last["best_pulls", 0] < last["best_pulls", 0.01] < last["best_pulls", 0.1] < 0.91
