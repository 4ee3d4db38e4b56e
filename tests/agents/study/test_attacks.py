import dataclasses
import json

import numpy as np
import pytest

from bandit_agents import Policy, Results, attack, compare, run_study
from bandit_agents.attacks.victim import Victim
from bandit_agents.study.report import write_report
from plain_agents import PlainExp3, WinStay
from studies import assert_same

STUDY = {
    "runs": 100,
    "agents": ["greedy", "exp3-ix"],
    "env": [{"id": "StochasticBandit-v0", "set": {"arms": 2, "horizon": 100}}],
    "attack": [{"set": {"horizon": 100, "effort": 0.002}}],
}


def refuse(*args, **kwargs):
    raise RuntimeError("no attack was expected")


def test_an_attack_overturns_the_rank_and_is_kept(tmp_path, monkeypatch):
    results = run_study(STUDY, tmp_path, agents={"mine": WinStay()})
    regrets = results.summary().set_index(["env", "agent"])["regret"]
    assert regrets["StochasticBandit-v0"].idxmax() != "greedy"
    assert regrets["attack", "greedy"] > 90 and regrets["attack", "mine"] >= 49
    board = results.leaderboard()
    assert board["agent"].tolist() == ["exp3-ix", "greedy", "mine"]
    assert board["worst"][0] == pytest.approx(regrets["attack", "exp3-ix"] / 200**0.5)
    saved = {json.loads(x.read_text())["found"]["agent"]: x for x in tmp_path.glob("_attacks/*")}
    again = compare("SavedAdversary-v0", "exp3-ix", env_kwargs={"adversary": saved["exp3-ix"]})
    assert again.runs["regret"].mean() == pytest.approx(regrets["attack", "exp3-ix"])

    monkeypatch.setattr("bandit_agents.study.attacks.attack", refuse)
    assert len(run_study(STUDY, tmp_path, agents={"mine": WinStay()}, runs=110).runs) == 660
    assert not (tmp_path / "_earlier").exists()


def test_a_failed_attack_leaves_the_rest_and_is_tried_again(tmp_path, monkeypatch):
    study = STUDY | {"agents": ["greedy"]}
    with monkeypatch.context() as patch:
        patch.setattr("bandit_agents.study.attacks.attack", refuse)
        with pytest.raises(RuntimeError, match="no attack"):
            run_study(study, tmp_path / "a")
    with pytest.warns(UserWarning, match="unfinished"):
        assert set(Results.load(tmp_path / "a").runs["env"]) == {"StochasticBandit-v0"}
    assert_same(run_study(study, tmp_path / "a"), run_study(study, tmp_path / "b"))


def test_a_starved_attack_is_marked_wherever_it_is_shown(tmp_path, monkeypatch):
    def timed(victim, game, runs, clock):
        return 0.5 * runs if victim.label == "greedy" else 1e-4

    monkeypatch.setattr("bandit_agents.attacks.budget.time_batch", timed)
    monkeypatch.setattr("bandit_agents.attacks.clock.Pace.correct", lambda *_: None)
    results = run_study(STUDY, tmp_path)
    assert results.leaderboard()["attack"].notna().tolist() == [False, True]
    assert "greedy (starved attack)" in repr(Results.load(tmp_path))
    assert "* marks a weaker attack" in write_report(tmp_path).read_text("utf-8")
    overview = (tmp_path / "exports" / "overview.tex").read_text()
    assert overview.count("{*}") == 1 and "greedy (starved attack)" in overview


@pytest.mark.parametrize(
    ("attack", "message"),
    [
        (True, "an attack is a table"),
        ({"effort": 1}, "goes in set"),
        ({"set": {"effort": 0}}, "effort"),
        ({"set": {"max_runs": 2.5}}, "max_runs"),
        ({"set": {"arm": 3}}, "Did you mean 'arms'"),
    ],
)
def test_refusals(tmp_path, attack, message):
    with pytest.raises(ValueError, match=message):
        run_study(STUDY | {"attack": attack}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_agent_that_hides_its_policy_is_marked_and_ranked_apart(tmp_path):
    def first_arm(obs):
        return np.zeros(len(obs), int)

    study = {"runs": 20, "agents": ["greedy"], "attack": STUDY["attack"]}
    results = run_study(study, tmp_path, agents={"hidden": Policy(first_arm)})
    board = results.leaderboard().set_index("agent")
    assert board["attack"].fillna("").to_dict() == {"greedy": "", "hidden": "blind"}
    assert board["rank"].isna().tolist() == [False, True]
    assert "hidden (blind attack)" in repr(results)


def test_an_adversary_found_for_one_agent_counts_against_another(tmp_path, monkeypatch, caplog):
    def lazy_for_greedy(agent, **options):
        """The search for `greedy` finds only losses that never change."""
        result = attack(agent, **options)
        if result.agent != "greedy":
            return result
        return dataclasses.replace(result, adversary=Victim(agent, {"horizon": 100}).idle)

    monkeypatch.setattr("bandit_agents.study.attacks.attack", lazy_for_greedy)
    study = {"runs": 20, "agents": ["greedy"], "attack": STUDY["attack"]}
    alone = run_study(study, tmp_path).summary().regret[0]
    study["agents"] = ["greedy", "ucb1"]
    results = run_study(study, tmp_path)
    assert alone < 20 < results.summary().regret[0]
    assert [match["adversary_of"] for match in results.about["matches"]] == ["ucb1", "ucb1"]
    with caplog.at_level("INFO", "bandit_agents"):
        assert_same(run_study(study, tmp_path), results)
    assert "Every run is already in" in caplog.text


def test_a_small_attack_is_marked_and_has_no_rank(tmp_path):
    sizes = {"horizon": 100, "effort": 0.002}
    attacks = [{"set": sizes | {"max_runs": 100}}]
    board = run_study({"runs": 20, "agents": ["greedy"], "attack": attacks}, tmp_path).leaderboard()
    assert board["attack"].tolist() == ["small"] and board["rank"].isna().all()


def test_an_agent_that_escapes_the_exact_solver_has_no_rank(tmp_path):
    study = {"runs": 20, "agents": ["greedy"], "attack": [{"set": {"horizon": 9, "effort": 1e-4}}]}
    board = run_study(study, tmp_path, agents={"plain": PlainExp3()}).leaderboard()
    assert board["attack"].fillna("").tolist() == ["", "partial"]
    assert board["rank"].isna().tolist() == [False, True]


def test_a_new_agent_is_not_ranked_beside_one_that_met_an_earlier_search(tmp_path):
    study = {"runs": 20, "agents": ["greedy"], "attack": STUDY["attack"]}
    run_study(study, tmp_path)
    (path,) = tmp_path.glob("_attacks/*")
    saved = json.loads(path.read_text())
    del saved["found"]["marks"]
    path.write_text(json.dumps(saved))
    run_study(study, tmp_path)
    assert "marks" not in path.read_text()
    run_study(study | {"agents": ["greedy", "ucb1"]}, tmp_path)
    assert "marks" in path.read_text()
