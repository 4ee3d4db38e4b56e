import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bandit_agents import Exp3, Results, compare, run_study
from bandit_agents.comparison.store.piece_files import PieceFiles
from helpers import ROOT
from studies import assert_same

SAMPLE = Path(__file__).with_name("store-v1")
STUDY = {
    "runs": 2,
    "agents": ["exp3", "uniform", "exp3-ix"],
    "env": {"id": "StochasticBandit-v0", "set": {"horizon": 9}},
}


def small(seed=0):
    return compare("StochasticBandit-v0", ["exp3"], env_kwargs={"horizon": 9}, runs=3, seed=seed)


@pytest.mark.parametrize("exists", [False, True])
def test_saved_results_come_back_exactly(tmp_path, exists):
    results, folder = small(), tmp_path if exists else tmp_path / "a" / "b"
    results.save(folder)
    assert_same(Results.load(folder), results)
    pd.testing.assert_frame_equal(pd.read_parquet(folder), results.runs)


def test_other_results_and_files_are_never_overwritten(tmp_path):
    study = {"agents": ["exp3"], "env": "StochasticBandit-v0", "runs": 2}
    small().save(tmp_path / "a")
    small().save(tmp_path / "a")
    with pytest.raises(FileExistsError):
        small(seed=1).save(tmp_path / "a")
    with pytest.raises(FileExistsError, match="saved results"):
        run_study(study, tmp_path / "a")
    assert_same(Results.load(tmp_path / "a"), small())
    (tmp_path / "runs.parquet").write_text("mine")
    with pytest.raises(FileExistsError, match=r"runs\.parquet"):
        run_study(study, tmp_path)
    with pytest.raises(FileExistsError):
        small().save(tmp_path / "runs.parquet")
    assert (tmp_path / "runs.parquet").read_text() == "mine"


def interrupt(folder, pieces, **changes):
    """Run the study, and stop it once it has stored this many pieces."""
    write, allowed = PieceFiles.write, [True] * pieces

    def write_or_stop(self, *given):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()
        write(self, *given)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PieceFiles, "write", write_or_stop)
        run_study(STUDY, folder, **changes)


def test_an_unfinished_study_can_be_set_aside_twice(tmp_path):
    for _ in range(2):
        interrupt(tmp_path, 1)
        run_study(STUDY, tmp_path, seed=1)
    assert sorted(len(pd.read_parquet(x)) for x in tmp_path.glob("_earlier/*")) == [2, 4, 6]


def test_a_report_always_moves_with_its_results(tmp_path):
    for place, seed in enumerate([0, 1, 0]):
        run_study(STUDY, tmp_path, seed=seed)
        (tmp_path / "report.html").write_text(str(place))
    run_study(STUDY, tmp_path, seed=1)
    assert not (tmp_path / "report.html").exists()
    assert sorted(x.read_text() for x in tmp_path.glob("_earlier/*/report.html")) == list("012")


def test_results_without_pieces_outlive_a_study_that_grows(tmp_path):
    before = run_study(STUDY, tmp_path)
    shutil.rmtree(tmp_path / "_pieces")
    interrupt(tmp_path, 0, runs=5)
    run_study(STUDY, tmp_path, seed=1)
    (earlier,) = tmp_path.glob("_earlier/*")
    assert_same(Results.load(earlier), before)


def edited_sample(folder, **changes):
    shutil.copytree(SAMPLE, folder, dirs_exist_ok=True)
    manifest = json.loads((SAMPLE / "_manifest.json").read_text())
    (folder / "_manifest.json").write_text(json.dumps(manifest | changes))
    return folder


def test_the_stored_sample_of_version_1_still_opens(tmp_path):
    """Uniform play, on four rounds in which arm 0 loses nothing and arm 1 loses 1."""
    results = Results.load(SAMPLE)
    assert results.runs["run"].tolist() == [0, 1, 2]
    assert results.runs["expected_regret"].tolist() == [2.0] * 3
    assert results.runs["regret"].equals(results.runs["loss"])
    assert results.curves["round"].tolist() == [1, 2, 3, 4]
    assert np.isclose(results.curves["regret"].iloc[-1], results.runs["regret"].mean())
    with pytest.warns(UserWarning, match="unfinished"):
        from_pieces = Results.load(edited_sample(tmp_path, complete=False))
    pd.testing.assert_frame_equal(from_pieces.runs, results.runs, check_dtype=False)


def test_a_later_format_or_a_strange_folder_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="not a folder of results"):
        Results.load(tmp_path)
    with pytest.raises(ValueError, match="version 2 of the format"):
        Results.load(edited_sample(tmp_path, version=2))
    with pytest.raises(ValueError, match="not a match's key"):
        Results.load(edited_sample(tmp_path, complete=False, matches=[{"key": "../a"}]))


def test_loading_never_imports_the_study_s_agents(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    folder = edited_sample(tmp_path / "out", study={"agents": ["trap:Agent"]})
    assert len(Results.load(folder).runs) == 3


@pytest.mark.parametrize("name", ["runs.parquet", "_curves.parquet"])
def test_a_damaged_table_is_rebuilt_from_the_pieces(tmp_path, name):
    first = run_study(STUDY, tmp_path)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(whole[:100])
    assert_same(Results.load(tmp_path), first)
    assert_same(run_study(STUDY, tmp_path), first)
    assert (tmp_path / name).read_bytes() == whole


@pytest.mark.parametrize("stored", ["tuned-v1", "attacked-v1"])
def test_a_study_of_an_earlier_release_grows_with_nothing_played_again(tmp_path, caplog, stored):
    out = shutil.copytree(ROOT / "tests" / "agents" / "study" / stored, tmp_path / "out")
    study = json.loads((out / "_manifest.json").read_text())["study"]
    with caplog.at_level("INFO", "bandit_agents"):
        results = run_study(study, out, runs=4)
    assert "Played 2 runs" in caplog.text and not (out / "_earlier").exists()
    # A new search may find another adversary than the stored one.
    shutil.copytree(out, tmp_path / "fresh", ignore=shutil.ignore_patterns("*.parquet", "_m*"))
    assert_same(results, run_study(study, tmp_path / "fresh", runs=4))


def test_moving_an_agent_s_module_plays_nothing_again(tmp_path, caplog, monkeypatch):
    study = {"runs": 3, "env": [{"id": "StochasticBandit-v0"}], "agents": ["exp3"]}
    run_study(study, tmp_path)
    monkeypatch.setattr(Exp3, "__module__", "bandit_agents.elsewhere")
    with caplog.at_level("INFO", "bandit_agents"):
        run_study(study, tmp_path)
    assert "Every run is already in" in caplog.text


def test_only_the_runs_before_the_first_gap_count_as_finished(tmp_path):
    for name in "0-4", "6-8", "9-10":
        (tmp_path / f"{name}.parquet").touch()
    pieces = PieceFiles(tmp_path)
    assert pieces.missing(range(12)) == [range(4, 6), range(8, 9), range(10, 12)]
    assert pieces.finished(range(12)) == range(4)
