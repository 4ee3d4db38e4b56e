"""A short way through every library that we depend on. `.ci/run` also takes it on the oldest."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_agents import compare, play
from released_runs import FILE, HORIZON, played

STUDY = """
runs = 4
agents = ["exp3-ix", "ucb1"]
[[env]]
id = "AdversarialBandit-v0"
set = { losses = "losses.csv" }
"""


@pytest.mark.parametrize(
    ("game", "agent"), [("AdaptiveEXP3Adversary-v0", "exp3-ix"), ("BanditConvex-v0", "bgd")]
)
def test_compare_and_step_play_a_released_run(game, agent):
    then = pd.read_csv(FILE).query("game == @game and agent == @agent")
    np.testing.assert_allclose(played(game, [agent]).regret, then.regret, atol=1e-3)
    stepped = gym.wrappers.RecordEpisodeStatistics(gym.make(game, horizon=HORIZON))
    assert play(stepped, agent, seed=then.seed.iloc[0]).loss == pytest.approx(then.loss.iloc[0])


def test_a_study_of_a_table_is_stored_and_reported(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "losses.csv").write_text("a;b\n" + "0,5;0,25\n0;1\n" * 20)
    (tmp_path / "study.toml").write_text(STUDY)
    for command in "run study.toml --out out", "report out":
        status, _, errors = cli(*command.split())
        assert status == 0, errors
    table = {"losses": [[0.5, 0.25], [0, 1]] * 20}
    again = compare("AdversarialBandit-v0", ["exp3-ix", "ucb1"], env_kwargs=table, runs=4)
    assert pd.read_parquet("out/runs.parquet").regret.tolist() == again.runs.regret.tolist()
    assert "image/svg" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_machine_with_other_words_steps_in_python_to_the_same_numbers():
    run = played("AdaptiveEXP3Adversary-v0", ["exp3-ix"]).iloc[0]
    code = f"""
import sys
import gymnasium as gym, numba
sys.maxsize = 2**31 - 1
from bandit_agents import make_agent
from bandit_envs.kernels.objects import HAS_KNOWN_LAYOUT
env, agent = gym.make("AdaptiveEXP3Adversary-v0", horizon={HORIZON}), make_agent("exp3-ix")
env.reset(seed={run.seed}), agent.reset(env, seed={run.seed})
for _ in range({HORIZON}):
    obs, *_, info = env.step(agent.act())
    agent.observe(obs, info)
print(HAS_KNOWN_LAYOUT, info["loss"])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    is_compiled, loss = done.stdout.split()
    assert is_compiled == "False"
    assert float(loss) == run.loss
