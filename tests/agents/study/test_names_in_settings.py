"""A study sees an edit to any module or file that one of its settings names."""

import json

import pytest

from bandit_agents import run_study
from bandit_agents.arms.trained.learned import SHIPPED
from studies import assert_same

GAME = {"game": "prisoners-dilemma", "horizon": 50}


def write(version):
    code = f"from bandit_agents import Exp3\ndef make(): return Exp3(eta={version})"
    weights = json.loads(SHIPPED.read_text())
    weights["weights"]["rate"][0] = 3 * version
    return {"named_in_text.py": code, "mine.json": json.dumps(weights)}


@pytest.mark.parametrize(
    ("agent", "opponent"),
    [
        ("exp3", "named_in_text:make"),
        ("exp3", ["batched:base='named_in_text:make'"]),
        ("exp3", "learned:weights=mine.json"),
        ("batched:base='named_in_text:make'", "uniform"),
    ],
)
def test_an_edit_is_played_again(tmp_path, monkeypatch, agent, opponent):
    monkeypatch.chdir(tmp_path)
    game = {"id": "RepeatedGame-v0", "set": GAME | {"opponent": opponent}}
    study = {"runs": 8, "agents": [agent], "env": [game]}
    results = []
    for version in 0.001, 0.9:
        for name, text in write(version).items():
            (tmp_path / name).write_text(text)
        results.append(run_study(study, "out"))
    assert results[0].runs.loss.sum() != results[1].runs.loss.sum()
    assert_same(results[1], run_study(study, "fresh"))
