import json

import gymnasium as gym
import pytest

from bandit_agents import attack, compare
from bandit_agents.arms.attacks import ADVERSARY_FAMILIES
from bandit_agents.theory import worst_case_regret
from plain_agents import PlainExp3, SendingExp3, WinStay


@pytest.mark.parametrize(("agent", "least"), [("exp3-gain", 131), ("ucb1", 4500), ("greedy", 4500)])
def test_known_weaknesses_are_found(agent, least):
    result = attack(agent, horizon=10_000, effort=0.01, runs=100)
    assert result.regret - 3 * result.stderr > least


@pytest.mark.parametrize(
    ("agent", "horizon"), [("exp3:eta=0.5", 4), ("exp3:eta=0.5", 8), ("exp3-gain", 8)]
)
def test_the_families_come_near_the_exact_answer(agent, horizon):
    result = attack(agent, horizon=horizon, families=ADVERSARY_FAMILIES, effort=0.1, runs=20_000)
    assert result.exact is None
    assert result.regret > 0.9 * worst_case_regret(agent, horizon)


def test_a_small_game_is_solved_too():
    result = attack("minimax", horizon=4, families="exact", effort=0.01, runs=20_000)
    assert result.exact == pytest.approx(1.097561)
    assert abs(result.regret - result.exact) < 4 * result.stderr


@pytest.mark.parametrize(
    ("agent", "sizes"),
    [("exp3-ix", {"arms": 3}), ("exp3-p", {}), ("hedge", {"arms": 4}), ("ogd", {"dim": 3})],
)
def test_proved_bounds_hold(agent, sizes):
    result = attack(agent, horizon=1000, effort=0.005, **sizes)
    assert 0.02 * result.bound < result.regret < result.bound


def test_a_bound_on_pseudo_regret_is_not_called_a_bound_on_regret():
    result = attack("exp3", horizon=200, effort=0.02)
    assert result.bound is None
    assert (
        result.regret
        > result.pseudo_bound
        == result.oblivious_bound
        == pytest.approx(23.548, abs=1e-3)
    )


def test_a_convex_agent_that_stays_put_pays_the_whole_range():
    result = attack("centre", horizon=100, cost="linear", domain="box", dim=1, effort=0.001)
    assert result.regret == pytest.approx(50)


def test_the_seed_sets_the_result_whatever_the_jobs():
    first, second, other = (
        attack("exp3", horizon=50, effort=0.005, seed=seed, jobs=jobs)
        for seed, jobs in [(1, 1), (1, 3), (2, 1)]
    )
    assert first == second
    assert first.regret != other.regret


@pytest.mark.parametrize("agent", [PlainExp3(), SendingExp3(), WinStay()])
def test_plain_agents(agent):
    result = attack(agent, horizon=20, effort=0.01, runs=100)
    assert result.regret > (9.9 if isinstance(agent, WinStay) else 4)
    again = compare("SavedAdversary-v0", agent, env_kwargs={"adversary": result.adversary})
    assert again.runs["regret"].mean() == pytest.approx(result.regret)
    assert ("likeliest" in result.families) == hasattr(agent, "policy")


@pytest.mark.parametrize("agent", ["tsallis-inf", "two-point"])
def test_the_command_saves_what_compare_repeats(cli, tmp_path, agent):
    path = tmp_path / "worst.json"
    arguments = "--set", "horizon=100", "--effort", 0.003, "--seed", 3, "--runs", 200
    status, out, _ = cli("attack", agent, *arguments, "--out", path, "--json")
    printed = json.loads(out)
    runs = compare(
        "SavedAdversary-v0", agent, env_kwargs={"adversary": path}, runs=200, seed=3
    ).runs
    assert status == 0
    assert printed["regret"] == pytest.approx(runs["regret"].mean())
    assert printed["stderr"] == pytest.approx(runs["regret"].sem())
    assert "lower bound" in cli("attack", agent, *arguments)[1]


def test_ppo_learns_an_adversary_that_can_be_saved(tmp_path):
    pytest.importorskip("stable_baselines3")
    result = attack("uniform", horizon=20, learn=True, families="most-played", effort=0.03)
    assert result.families["learned"] > 4  # Coin flips give 1.3, and the most is 10.


def test_a_saved_model_can_be_attacked(tmp_path):
    sb3 = pytest.importorskip("bandit_agents.sb3")
    model = sb3.train("StochasticBandit-v0", env_kwargs={"arms": 2, "horizon": 5}, steps=1)
    model.save(path := tmp_path / "policy.zip")
    result = attack(path, horizon=5, effort=0.002, runs=2000)
    assert result.regret > 0.9 * result.exact > 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exp3", "--set", "horizn=5"], "Did you mean 'horizon'"),
        (
            ["exp3", "--set", "horizon=1e10", "--set", "arms=1000"],
            "give more, or lower the horizon",
        ),
        (["exp3", "--set", "dim=3"], "K-armed"),
        (["exp3", "--family", "ambsh"], "Did you mean 'ambush'"),
        (["exp3", "--family", "exact"], "up to horizon=12"),
        (["exp3", "--effort", "0"], "effort"),
        (["exp3", "--out", "policy.zip"], "cannot write"),
        (["bgd", "--set", "arms=3"], "Choices: horizon, dim"),
        (["bgd", "--learn"], "K-armed"),
    ],
)
def test_refusals(cli, arguments, message):
    status, _, err = cli("attack", *arguments)
    assert status == 1
    assert message in err


@pytest.mark.parametrize("command", [["attack", "exp3"], ["train", "StochasticBandit-v0"]])
def test_out_replaces_only_a_file_of_its_own_kind(cli, tmp_path, command):
    path = tmp_path / ("data.csv" if command[0] == "attack" else "data.zip")
    path.write_text("0,1\n")
    status, _, err = cli(*command, "--out", path)
    assert status == 1 and "so it is kept" in err and path.read_text() == "0,1\n"


@pytest.mark.parametrize("depth", [100, 100_000])
def test_a_deeply_nested_adversary_is_refused(tmp_path, depth):
    head = '{"format": "bandit-envs adversary", "version": 1, "settings": '
    (tmp_path / "a.json").write_text(head + "[" * depth + "]" * depth + "}")
    with pytest.raises(ValueError, match="nested too deeply"):
        gym.make("SavedAdversary-v0", adversary=tmp_path / "a.json")
