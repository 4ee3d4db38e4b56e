import io
import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

from bandit_agents import compare
from bandit_agents.registry import AGENTS
from bandit_envs.registration import IDS

GAME = ["compare", "StochasticBandit-v0", "exp3", "exp3-ix:eta=0.05,gamma=0.01"]
SIZE = ["--set", "means=0.2,0.6", "--set", "horizon=2e2", "--runs", 20, "--seed", 4]


def test_every_output_gives_the_librarys_numbers(cli, tmp_path):
    kwargs = {"means": [0.2, 0.6], "horizon": 200}
    summary = compare(GAME[1], GAME[2:], env_kwargs=kwargs, runs=20, seed=4).summary()
    status, table, _ = cli(*GAME, *SIZE, "--plot", tmp_path / "regret.png")
    assert status == 0
    assert all(
        f"{row.regret:.1f} ±" in table and row.agent in table for row in summary.itertuples()
    )
    assert (tmp_path / "regret.png").read_bytes().startswith(b"\x89PNG")
    from_csv = pd.read_csv(io.StringIO(cli(*GAME, *SIZE, "--csv")[1]))
    from_json = pd.DataFrame(json.loads(cli(*GAME, *SIZE, "--json")[1]))
    for printed in (from_csv, from_json):
        assert printed.agent.tolist() == GAME[2:]
        assert printed.regret.tolist() == pytest.approx(summary.regret.tolist(), rel=1e-14)


def test_one_run_gives_valid_json(cli):
    (row, _) = json.loads(cli(*GAME, "--runs", 1, "--json")[1], parse_constant=pytest.fail)
    assert row["stderr"] is None


def test_a_sweep_with_more_regrets(cli):
    _, out, _ = cli(*GAME, "--horizons", "1e2,4e2", "--regret", "swap,switching:1", "--json")
    row = json.loads(out)[0]
    assert row["swap_regret"] >= row["regret"] <= row["switching_1_regret"]
    assert row["exponent_low"] < row["exponent"] < row["exponent_high"]


def test_an_agent_with_more_feedback_is_marked(cli):
    assert "hedge (full feedback)" in cli(*GAME, "hedge", "--runs", 2)[1]


def test_list(cli):
    status, out, _ = cli("list")
    assert status == 0
    assert all(f"  {name}\n" in out for name in [*IDS, *AGENTS])
    assert "threshold=None" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "StochasticBandits-v0", "exp3"], "'StochasticBandit-v0'"),
        ([*GAME, "expp3"], "Did you mean 'exp3'"),
        ([*GAME, "--set", "arm=3"], "Did you mean 'arms'"),
        ([*GAME, "--set", "arms"], "key=value"),
        ([*GAME, "--plot", "no/such/folder.png"], "folder"),
        ([*GAME, "--plot", "regret.doc"], ".png"),
        ([*GAME, "--runs", "many"], "many"),
        (["compare", "AdversarialBandit-v0", "exp3", "--set", "losses=absent.csv"], "absent.csv"),
    ],
)
def test_bad_input_gets_a_message(cli, arguments, message):
    status, out, err = cli(*arguments)
    assert status != 0
    assert message in err
    assert "Traceback" not in out + err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_work_that_would_take_hours():
    code = (
        "from bandit_agents.cli import main\n"
        "from bandit_agents.comparison.playing.match import Match\n"
        "play = Match.play\n"
        "Match.play = lambda *arguments: (print(flush=True), play(*arguments))[1]\n"
        f"main({[*GAME, '--set', 'horizon=1e10']})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"Traceback" not in err
