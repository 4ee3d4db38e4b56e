import dataclasses
import json
import math
import re

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import BatchAgent, attack, compare, make_agent
from bandit_agents.arms import AGENTS as ARMS_AGENTS
from bandit_agents.arms.attacks import ADVERSARY_FAMILIES
from bandit_agents.convex import AGENTS as CONVEX_AGENTS
from bandit_agents.theory import regret_bound, worst_case_regret
from bandit_envs import describe
from helpers import assert_mean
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


def bound_on(name, arms, horizon):
    game = describe(gym.make("AdaptiveGreedyAdversary-v0", arms=arms, horizon=horizon))
    if make_agent(name).feedback == "full":
        game = dataclasses.replace(game, feedback="full")
    return regret_bound(name, game)


PROVED = [name for name in ARMS_AGENTS if name != "minimax" and bound_on(name, 2, 300)]


@pytest.mark.parametrize("agent", [*PROVED, "exp3-centred:eta=0.5", "exp3-ix:eta=0.2,gamma=0.02"])
@pytest.mark.parametrize(("arms", "horizon"), [(2, 300), (12, 1500)])
def test_what_is_found_lies_between_the_floor_and_the_proved_bound(agent, arms, horizon):
    result = attack(agent, arms=arms, horizon=horizon, effort=0.005)
    assert result.bound == bound_on(agent, arms, horizon)
    assert result.floor < result.regret < result.bound + 3 * result.stderr


def test_the_agents_with_a_proved_bound_are_all_found():
    assert set(PROVED) >= {"hedge", "exp3-decay", "exp3-p", "exp3-ix", "exp3-centred"}


@pytest.mark.parametrize("cost", ["quadratic", "linear"])
def test_no_attack_exceeds_a_convex_agents_proved_bound(cost):
    proved = []
    for agent in CONVEX_AGENTS:
        try:
            result = attack(agent, dim=2, horizon=200, cost=cost, effort=0.002)
        except ValueError as error:
            assert re.search("needs strongly convex|linear", str(error))
            continue
        assert result.floor is None
        if result.bound is not None:
            proved.append(agent)
            assert result.regret < result.bound + 3 * result.stderr, agent
    assert "ogd" in proved


def test_the_floor_is_the_greatest_that_is_proved_for_the_agents_feedback():
    def floor(agent, arms, horizon):
        return attack(agent, arms=arms, horizon=horizon, max_runs=30).floor

    assert floor("exp3", 10, 10_000) == pytest.approx(162.19, abs=0.01)
    # On two arms it is that of fair coins: half the mean distance between the arms' totals.
    assert floor("exp3", 2, 1000) == pytest.approx(500 * math.comb(2000, 1000) / 4**1000)
    coins = np.random.default_rng(0).binomial(10_000, 0.5, (20_000, 10))
    assert_mean(5000 - coins.min(axis=1), floor("hedge", 10, 10_000))


def test_the_command_gives_the_bracket(cli):
    arguments = "attack", "exp3-centred", "--set", "horizon=200", "--max-runs", 300
    printed = json.loads(cli(*arguments, "--json")[1])
    assert printed["floor"] < printed["regret"] < printed["bound"] == pytest.approx(17.33, abs=0.01)
    assert printed["marks"] == ["small"]
    assert re.search(r"floor.* 4\.0\n.*found.*\n.*upper bound.* 17\.3", cli(*arguments)[1])


@pytest.mark.parametrize(
    ("agent", "least"), [("exp3-centred", 575), ("exp3-ix", 1095), ("learned", 670)]
)
def test_the_stock_is_strong_on_many_arms(agent, least):
    result = attack(agent, arms=10, horizon=10_000, max_runs=1200)
    assert result.regret + 3 * result.stderr > 0.97 * least


def test_an_agent_with_no_policy_meets_ceilings_through_its_plays():
    class Hidden(BatchAgent):
        def begin(self, game, runs, rng):
            self.totals, self.rng = np.zeros((runs, game.arms)), rng

        def choose(self, obs):
            self.p = softmax(-0.03 * self.totals, axis=1)
            return (self.p.cumsum(axis=1)[:, :-1] < self.rng.random()[:, None]).sum(axis=1)

        def learn(self, seen):
            self.totals[seen.run, seen.arm] += seen.loss / (self.p[seen.run, seen.arm] + 0.015)

    sizes = {"arms": 10, "horizon": 500, "max_runs": 600}
    blind, sighted = attack(Hidden(), **sizes), attack("exp3-ix:eta=0.03,gamma=0.015", **sizes)
    assert (blind.family, blind.marks) == ("blind-ceilings", ["blind", "small"])
    assert blind.regret > 0.8 * sighted.regret


@pytest.mark.parametrize(
    ("agent", "sizes", "family"),
    [
        ("baseline-descent", {"cost": "linear"}, "flee"),
        ("bgd", {"cost": "linear"}, "dodge"),
        ("exp3-p", {"arms": 4}, "ceilings"),
    ],
)
def test_more_families_or_more_effort_never_find_less(agent, sizes, family):
    alone, whole, more = (
        attack(agent, horizon=300, runs=2000, families=families, effort=effort, **sizes)
        for families, effort in [(family, 0.03), (None, 0.03), (None, 0.15)]
    )
    assert whole.regret > alone.regret - 4 * alone.stderr
    assert more.regret > whole.regret - 4 * whole.stderr


def test_an_agent_of_fixed_size_is_searched_on_its_own_arms_and_marked():
    class TwentyArms(BatchAgent):
        def choose(self, obs):
            return np.full((len(obs), 20), 0.05)

    result = attack(TwentyArms(), arms=20, horizon=2001, families="gap", effort=0.02, runs=8)
    assert result.regret > 1800
    assert (result.marks, result.unsuited) == (["partial"], ("short game",))


def test_an_agent_that_does_not_replay_is_refused_before_the_search():
    calls = []

    class Unseeded(PlainExp3):
        def reset(self, env, seed=None):
            calls.append(seed)
            super().reset(env, len(calls))

    with pytest.raises(ValueError, match="does not replay"):
        attack(Unseeded(), horizon=50, effort=1e-3)
    assert len(calls) < 100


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
