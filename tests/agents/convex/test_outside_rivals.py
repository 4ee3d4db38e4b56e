import importlib

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import compare, play
from helpers import ROOT

pytest.importorskip("cma")
ID = "BanditConvex-v0"


@pytest.fixture
def rivals(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module("outside_rivals")


def test_the_example_compares_them_with_ours(rivals, capsys):
    rivals.main(horizon=40, runs=2)
    printed = capsys.readouterr().out
    assert [printed.count(f"{name} ") for name in ("cma-es", "spsa", "paired-descent")] == [4] * 3


@pytest.mark.parametrize("name", ["CMAES", "SPSA"])
@pytest.mark.parametrize("domain", ["ball", "simplex"])
def test_a_rival_finds_the_minimum_and_a_seed_repeats_its_run(rivals, name, domain):
    game = {"dim": 3, "domain": domain, "horizon": 600}
    agents = {"rival": getattr(rivals, name)(), "centre": "centre"}
    runs = compare(ID, agents, env_kwargs=game, runs=2, jobs=1).runs.set_index("agent")
    assert runs.regret["rival"].max() < runs.regret["centre"].min() / 4
    last = runs.loc["rival"].iloc[-1]
    again = play(gym.make(ID, **game), getattr(rivals, name)(), seed=int(last.seed))
    np.testing.assert_allclose(again.regret, last.regret)
