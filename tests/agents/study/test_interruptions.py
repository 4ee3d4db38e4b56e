import contextlib
import errno
import os
import pickle
import subprocess
import sys

import pytest

from bandit_agents import Results, run_study
from bandit_agents.study.workspace import locked
from helpers import ROOT
from studies import assert_same, stored_pieces, write_study

STUDY = """
runs = 8
tuning_runs = 4
agents = ["mine:Mine", "exp3", { name = "exp3", tune = { eta = [0.01, 0.5] } }]

[[env]]
id = "AdversarialBandit-v0"
set = { losses = "losses.csv" }
sweep = { horizon = [4, 6, 8, 10, 12, 15] }
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")


@posix
def test_a_study_killed_ten_times_equals_an_undisturbed_one(tmp_path):
    # Each attempt may finish only so many of the user's runs, so that all ten find work left.
    stall = "DONE.append(1); len(DONE) > 4 and Path(__file__).with_name('stall').exists() and time.sleep(60)"  # noqa: E501
    study = write_study(tmp_path, STUDY, "import time; from pathlib import Path; DONE = []", stall)
    undisturbed, out = run_study(study, tmp_path / "calm"), tmp_path / "out"
    (tmp_path / "stall").touch()
    subprocess.run([sys.executable, ROOT / "tests" / "studies.py", study, out], check=True)
    (tmp_path / "stall").unlink()
    assert stored_pieces(out)
    assert_same(run_study(study, out), undisturbed)
    assert not list(out.rglob("*.tmp"))


@pytest.mark.parametrize("room", [0, 9, 30, 37, 39])
def test_a_full_disk_loses_nothing_and_is_named(tmp_path, monkeypatch, room):
    study = write_study(tmp_path, STUDY.replace('"mine:Mine"', '"uniform", "exp3-ix"'))
    writes = iter(range(room))

    def sync(descriptor):
        if next(writes, None) is None:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with (
        monkeypatch.context() as patch,
        pytest.raises(OSError, match=r"No space left.*out") as info,
    ):
        patch.setattr(os, "fsync", sync)
        run_study(study, tmp_path / "out")
    assert "is kept in" in info.value.__notes__[-1]
    kept = stored_pieces(tmp_path / "out")
    assert len(kept) >= room - 3
    assert_same(run_study(study, tmp_path / "out"), run_study(study, tmp_path / "calm"))
    assert kept.items() <= stored_pieces(tmp_path / "out").items()


def test_an_agent_that_raises_is_named_and_the_others_finish(tmp_path, cli):
    study, out = write_study(tmp_path, STUDY, reset="1 / 0"), tmp_path / "out"
    status, _, err = cli("run", study, "--out", out)
    assert status == 1
    for fact in "ZeroDivisionError", "mine:Mine", "mine.py, line", "6 matches failed":
        assert fact in err
    with pytest.warns(UserWarning, match="unfinished"):
        assert len(Results.load(out).runs) == 2 * 6 * 8
    write_study(tmp_path, STUDY)
    assert "Played 48 runs" in cli("run", study, "--out", out)[2]
    assert not (out / "_earlier").exists()


def test_two_studies_never_write_one_folder(tmp_path):
    study = write_study(tmp_path, STUDY)
    with locked(tmp_path / "out"), pytest.raises(OSError, match="another study is running"):
        run_study(study, tmp_path / "out")
    assert not stored_pieces(tmp_path / "out")


def test_a_damaged_piece_is_named_and_never_used(tmp_path):
    study, out = write_study(tmp_path, STUDY.replace("4, 6, 8, 10, 12, ", "")), tmp_path / "out"
    run_study(study, out)
    piece = next(x for x in stored_pieces(out) if x.name == "0-8.parquet")
    piece.write_bytes(piece.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"0-8\.parquet is damaged"):
        run_study(study, out, runs=9)
    piece.unlink()
    assert_same(run_study(study, out, runs=9), run_study(study, tmp_path / "calm", runs=9))


@posix
def test_a_cluster_with_a_worker_killed_midway_equals_one_machine(tmp_path):
    distributed = pytest.importorskip("distributed")
    top = f"""
import os, signal
from pathlib import Path
from bandit_envs.tables.loading import _files
HOME = Path({str(tmp_path / "home")!r})

def on_worker(seed):
    tables = [path for (path, *_), *_ in _files]
    assert not any(x.is_relative_to(HOME) for x in [Path(__file__), *tables])
    assert Path(__file__).with_name("notes.txt").read_text() == "travels"
    if seed % 8 == 5 and not (HOME / "killed").exists():
        (HOME / "killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
"""
    text, reset = (
        'files = ["notes.txt"]' + STUDY,
        f"os.getpid() != {os.getpid()} and on_worker(seed)",
    )
    study = write_study(tmp_path / "home", text, top, reset)
    (tmp_path / "home" / "notes.txt").write_text("travels")
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(
            distributed.LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                local_directory=tmp_path / "workers",
            )
        )
        results = run_study(study, tmp_path / "out", scheduler=cluster.scheduler_address)
    assert (tmp_path / "home" / "killed").exists()
    assert_same(results, run_study(study, tmp_path / "calm", jobs=1))


def test_what_travels_to_a_cluster_holds_no_path_of_this_system(tmp_path, monkeypatch):
    """A Linux worker could not unpickle a ``WindowsPath``."""
    distributed = pytest.importorskip("distributed")
    sent = []

    def refuse(client, plugin):
        sent.append(pickle.dumps(plugin))
        raise ConnectionError

    monkeypatch.setattr(distributed.Client, "register_plugin", refuse)
    here = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.Client(processes=False, local_directory=tmp_path, **here) as client,
        pytest.raises(ConnectionError),
    ):
        run_study(write_study(tmp_path / "home", STUDY), tmp_path / "out", scheduler=client)
    assert b"losses.csv" in sent[0] and b"pathlib" not in sent[0]


def test_a_cluster_counts_pulls_and_reads_early_rounds_too(tmp_path):
    distributed = pytest.importorskip("distributed")
    game = {"id": "StochasticBandit-v0", "set": {"arms": 2, "horizon": 500}}
    study = {"runs": 4, "agents": ["exp3"], "env": [game], "pulls": True, "log_time": True}
    here = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, local_directory=tmp_path, **here) as client:
        results = run_study(study, tmp_path / "out", scheduler=client)
    assert (results.runs.pulls_0 + results.runs.pulls_1 == 500).all()
    assert_same(results, run_study(study, tmp_path / "calm", jobs=1))
