import hashlib
import logging
import os
import shutil
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_agents import BatchAgent, Exp3, Results, compare, run_study
from bandit_agents.study.plan.file import read_study
from bandit_agents.study.plan.plan import make_plan
from helpers import ROOT
from studies import TABLE, assert_same, stored_pieces, write_study

STUDY = """
runs = 6
agents = ["exp3", "mine:Mine"]

[[env]]
id = "AdversarialBandit-v0"
set = { losses = "losses.csv" }
"""
GAME = {"id": "AdaptiveGreedyAdversary-v0", "set": {"horizon": 20, "arms": 3}}


@pytest.fixture
def played(caplog):
    """Run a study, and return its results and how many runs were computed."""

    def run(*arguments, **options):
        caplog.clear()
        with caplog.at_level(logging.INFO, "bandit_agents"):
            results = run_study(*arguments, **options)
        counts = [x.split()[1] for x in caplog.messages if x.startswith("Played")]
        return results, int(counts[0].replace(",", "")) if counts else 0

    return run


def test_a_study_gives_what_compare_gives_however_it_grew(tmp_path, played):
    study = {"agents": ["exp3"], "env": GAME, "seed": 3, "regrets": ["dynamic"]}
    assert played(study, tmp_path, runs=700)[1] == 700
    assert played(study, tmp_path, runs=700)[1] == 0
    assert played(study, tmp_path, runs=1100)[1] == 400
    results, count = played(study, tmp_path, runs=1100, agents=["exp3-ix"])
    options = {"env_kwargs": GAME["set"], "seed": 3, "regrets": ["dynamic"]}
    assert count == 1100 and not (tmp_path / "_earlier").exists()
    assert_same(results, compare(GAME["id"], ["exp3", "exp3-ix"], runs=1100, **options))
    assert_same(Results.load(tmp_path), results)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path), results.runs)
    fewer, count = played(study, tmp_path, runs=30)
    assert count == 0
    assert_same(fewer, compare(GAME["id"], ["exp3"], runs=30, **options))


def test_paths_start_at_the_file_and_the_folder_can_move(tmp_path, played):
    study = write_study(tmp_path / "a", STUDY)
    results, _ = played(study, tmp_path / "a" / "out")
    assert results.about["inputs"]["losses.csv"] == hashlib.sha256(TABLE.encode()).hexdigest()
    assert set(results.about["inputs"]) == {"losses.csv", "mine.py"}
    assert results.about["study"]["agents"] == ["exp3", "mine:Mine"]
    assert results.about["versions"]["numpy"] == np.__version__
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert played(tmp_path / "b" / "study.toml", tmp_path / "b" / "out", runs=7)[1] == 2


@pytest.mark.parametrize(
    ("file", "old", "new", "count"),
    [
        ("losses.csv", "0.125", "0.625", 12),
        ("study.toml", '.csv"', '.csv", horizon = 9', 12),
        ("study.toml", '.csv"', '.csv:reverse=true"', 12),
        ("study.toml", "runs = 6", "runs = 6\nseed = 1", 12),
        ("study.toml", '"exp3"', '{ name = "exp3", label = "exp3", set = { eta = 2 } }', 6),
        ("mine.py", "0.75", "0.25", 6),
        ("helper.py", "0", "1", 6),
        ("arm.txt", "0", "1", 6),
    ],
)
def test_a_change_is_played_afresh_and_the_old_results_are_kept(
    tmp_path, played, file, old, new, count
):
    reset = "import helper; self.arm = helper.ARM + int(Path(__file__).with_name('arm.txt').read_text())"  # noqa: E501
    study = write_study(tmp_path, 'files = ["arm.txt"]' + STUDY, "from pathlib import Path", reset)
    (tmp_path / "helper.py").write_text("ARM = 0\n")
    (tmp_path / "arm.txt").write_text("0")
    before, _ = played(study, tmp_path / "out")
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    after, computed = played(study, tmp_path / "out")
    assert computed == count and not after.runs.equals(before.runs)
    assert_same(after, run_study(study, tmp_path / "fresh"))
    (earlier,) = (tmp_path / "out" / "_earlier").iterdir()
    assert_same(Results.load(earlier), before)


def test_an_upgrade_replays_only_the_matches_whose_numbers_it_changes(
    tmp_path, played, monkeypatch
):
    study = {"agents": ["exp3", "exp3-p"], "env": GAME, "runs": 3}
    before, _ = played(study, tmp_path)
    monkeypatch.setattr("bandit_agents.study.workspace.own_code", lambda: "another release")
    assert played(study, tmp_path)[1] == 0
    monkeypatch.setattr("bandit_agents.arms.adversarial.exp3.default_rate", lambda *given: 2.0)
    assert played(study, tmp_path)[1] == 3
    (earlier,) = (tmp_path / "_earlier").iterdir()
    assert_same(Results.load(earlier), before)


CELL = """
class Mine(Exp3):
    boost = {boost}

    def rule(self, game):
        return Exp3(self.eta * SCALE[0] * self.boost * float(os.environ["GAIN"])).rule(game)
"""


@pytest.mark.parametrize("change", ["eta", "scale", "boost", "gain", "table"])
def test_whatever_changes_a_notebook_s_runs_is_played_afresh(tmp_path, played, monkeypatch, change):
    def play(folder, eta=0.1, scale=1, boost=1, gain=1, table=0.1):
        monkeypatch.setenv("GAIN", str(gain))
        notebook = {"__name__": "__main__", "Exp3": Exp3, "SCALE": np.array([scale]), "os": os}
        exec(CELL.format(boost=boost), notebook)
        losses = np.random.default_rng(0).random((200, 2))
        losses[100, 0] = table
        env = {"id": "AdversarialBandit-v0", "set": {"losses": losses}}
        return played({"agents": {"mine": notebook["Mine"](eta)}, "env": env, "runs": 4}, folder)

    assert [play(tmp_path / "out")[1] for _ in range(2)] == [4, 0]
    changed, count = play(tmp_path / "out", **{change: 0.5})
    assert count == 4
    assert_same(changed, play(tmp_path / "fresh", **{change: 0.5})[0])


def test_two_functions_with_one_source_are_two_games(tmp_path):
    games = [lambda t: [0, 0.5], lambda t: [0, 1]]
    envs = [
        {"id": "AdversarialBandit-v0", "label": str(place), "set": {"losses": game}}
        for place, game in enumerate(games)
    ]
    half, whole = run_study({"agents": ["uniform"], "env": envs}, tmp_path).summary().regret
    assert whole == 2 * half > 0


def test_an_input_edited_under_way_is_never_mixed_in(tmp_path):
    edit = f"open({str(tmp_path / 'losses.csv')!r}, 'a').write('0,0\\n')"
    with pytest.raises(ValueError, match=r"losses\.csv changed while the study was running"):
        run_study(write_study(tmp_path, STUDY, reset=edit), tmp_path / "out")
    with pytest.raises(ValueError, match="finished no run yet"):
        Results.load(tmp_path / "out")


def test_sweeps_are_labelled_by_what_differs(tmp_path):
    study = {
        "runs": 2,
        "agents": [{"name": "exp3:gamma=0.1", "sweep": {"eta": [0.1, 0.2]}}],
        "env": [
            {"id": "StochasticBandit-v0", "set": {"arms": 2}, "sweep": {"horizon": [5, 9]}},
            {"id": "StochasticBandit-v0", "set": {"arms": 3, "horizon": 5}, "agents": ["uniform"]},
        ],
    }
    results = run_study(study, tmp_path)
    two, three = "StochasticBandit-v0:arms=2", "StochasticBandit-v0:arms=3"
    assert results.summary()[["env", "horizon", "agent"]].to_numpy().tolist() == [
        *([two, t, f"exp3:gamma=0.1,eta={eta}"] for t in (5, 9) for eta in (0.1, 0.2)),
        [three, 5, "uniform"],
    ]
    alone = compare(
        "StochasticBandit-v0", Exp3(0.2, 0.1), env_kwargs={"arms": 2, "horizon": 9}, runs=2
    )
    assert results.runs["regret"][6:8].tolist() == alone.runs["regret"].tolist()


def test_tuning_chooses_on_seeds_apart_from_those_reported(tmp_path, played):
    game = {"means": [0.1, 0.9], "horizon": 200}
    study = {
        "runs": 20,
        "tuning_runs": 20,
        "agent": {"name": "exp3", "tune": {"eta": [1e-5, 0.1, 1e-3]}},
        "env": {"id": "StochasticBandit-v0", "set": game},
    }
    results, count = played(study, tmp_path)
    tuning = results.tuning()
    assert count == 80 and tuning["settings"][tuning["chosen"]].tolist() == ["eta=0.1"]
    expected = compare("StochasticBandit-v0", {"exp3 (tuned)": Exp3(0.1)}, env_kwargs=game, runs=20)
    assert_same(results, expected)
    pieces = [pd.read_parquet(x) for x in stored_pieces(tmp_path)]
    assert pd.concat(pieces)["seed"].nunique() == 40
    tried = [x["regret"].mean() for x in pieces if not x["seed"].isin(results.runs["seed"]).any()]
    assert sorted(tuning["regret"]) == pytest.approx(sorted(tried))
    assert played(study, tmp_path, runs=25)[1] == 5


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("runs", "Runs", "Did you mean 'runs'"),
        ("runs = 6", "runs = 1e12", "runs must be a whole number from 1 to 10,000,000"),
        ("runs = 6", "runs = = 6", "not valid TOML.*line 2"),
        ("runs = 6", "version = 2", "version"),
        ('"exp3"', '"exp7"', "unknown agent 'exp7'"),
        ('"exp3"', '"exp3", "exp3"', "twice"),
        ('"exp3"', '{ name = "exp3", tune = { eta = [0.1, 0] } }', "eta must be positive"),
        ('"exp3"', '{ name = "exp3", sweep = { eta = 0.1 } }', "agent 1: eta must be a list"),
        ('"exp3"', '"missing.zip"', r"no file missing\.zip"),
        ("mine:Mine", "yours:Mine", "No module named 'yours'"),
        ("losses.csv", "missing.csv", r"no file missing\.csv"),
        ("set = {", "horizon = 5\nset = {", r"goes in set = \{ horizon"),
        ("set = {", "seed = 5\nset = {", "belongs at the top"),
        ("set = {", "sweep = { horizon = [5, 99] }\nset = {", "horizon is 99"),
        ("set = {", "sweep = { horizon = [5, 1e15] }\nset = {", "horizon must be"),
        ("set = {", f"sweep = {{ a = {[1] * 200}, b = {[1] * 200} }}\nset = {{", "10,000"),
        ('id = "AdversarialBandit-v0"', "", "env 1: it has no id"),
    ],
)
def test_the_whole_file_is_checked_before_any_work(tmp_path, cli, old, new, message):
    study = write_study(tmp_path, STUDY.replace(old, new))
    with pytest.raises((ValueError, OSError, ImportError), match=message):
        run_study(study, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_saved_on_windows(tmp_path, encoding):
    (tmp_path / "a.toml").write_text("# été" + STUDY, encoding, newline="\r\n")
    assert read_study(tmp_path / "a.toml", {}).runs == 6


def test_a_study_s_names_are_never_garbled(tmp_path):
    (tmp_path / "a.toml").write_text(STUDY + 'label = "été"', "cp1252")
    with pytest.raises(ValueError, match="under env are not UTF-8"):
        read_study(tmp_path / "a.toml", {})


@pytest.mark.parametrize(
    ("study", "lines"),
    [
        ("arms-v1", 288),
        ("arms-v2", 340),
        ("arms", 378),
        ("convex-v1", 98),
        ("convex-v2", 128),
        ("convex", 180),
        (ROOT / "examples" / "study.toml", 16),
    ],
)
def test_the_suites_and_the_example_pass_their_checks(study, lines):
    assert len(make_plan(read_study(study, {}), []).rows) == lines


def test_an_agent_added_to_a_suite_is_ranked_on_the_games_that_it_can_play(
    tmp_path, cli, monkeypatch
):
    (tmp_path / "small-v1.toml").write_text(
        'agents = ["exp3", "hedge"]\n'
        '[[env]]\nid = "AdaptiveEXP3Adversary-v0"\nset = { horizon = 9 }\n'
        '[[env]]\nid = "StochasticBandit-v0"\nset = { horizon = 9, arms = 2 }\n'
    )
    write_study(tmp_path, "")
    with (tmp_path / "mine.py").open("a") as file:
        file.write("\nclass Open(Mine):\n    def policy(self):\n        return [0.75, 0.25]\n")
    monkeypatch.setattr("bandit_agents.study.plan.file._SUITES", tmp_path / "suites")
    (tmp_path / "suites").mkdir()
    shutil.move(tmp_path / "small-v1.toml", tmp_path / "suites")
    monkeypatch.chdir(tmp_path)
    status, out, err = cli("run", "small", "--runs", 3, "--agent", "mine:Mine", "--agent=mine:Open")
    assert status == 0 and "mine:Mine is left out of AdaptiveEXP3Adversary-v0" in err
    both, one = out.split("over 1 game")
    assert "mine:Open" in both and "mine:Mine" not in both and "hedge (full feedback)" in both
    assert "mine:Mine" in one and "exp3" in one
    assert len(Results.load("results/small").runs) == 3 * 7


def test_a_module_s_setting_changed_in_memory_counts_and_its_counter_does_not(tmp_path, played):
    study = write_study(
        tmp_path, STUDY, "arm = calls = 0", "global calls; calls += 1; self.arm = arm"
    )
    assert [played(study, tmp_path / "out", jobs=1)[1] for _ in range(2)] == [12, 0]
    sys.modules["mine"].arm = 1
    assert played(study, tmp_path / "out")[1] == 6


def test_a_saved_policy_is_known_by_its_content(tmp_path, played):
    sb3 = pytest.importorskip("stable_baselines3")
    env = gym.make("StochasticBandit-v0", arms=2)
    study = write_study(tmp_path, STUDY.replace("mine:Mine", "policy.zip:deterministic=true"))
    sb3.A2C("MlpPolicy", env, seed=0).save(tmp_path / "policy.zip")
    assert [played(study, tmp_path / "out")[1] for _ in range(2)] == [12, 0]
    sb3.A2C("MlpPolicy", env, seed=1).save(tmp_path / "policy.zip")
    assert played(study, tmp_path / "out")[1] == 6


def test_a_change_that_alters_few_runs_is_noticed(tmp_path, monkeypatch):
    class Commit(BatchAgent):
        def begin(self, game, runs, rng):
            self.arms = (rng.random() < float(os.environ["SHARE"])).astype(int)

        def choose(self, obs):
            return np.eye(2)[self.arms]

    game = {"id": "StochasticBandit-v0", "set": {"means": [0, 1], "horizon": 5}}
    study = {"runs": 200, "agents": [Commit()], "env": [game]}
    monkeypatch.setenv("SHARE", "0")
    assert run_study(study, tmp_path).runs.regret.mean() == 0
    monkeypatch.setenv("SHARE", "0.1")
    assert 0.2 < run_study(study, tmp_path).runs.regret.mean() < 0.8
