import dataclasses
import json

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import expit, softmax
from threadpoolctl import threadpool_info, threadpool_limits

from bandit_agents import BatchAgent, attack, compare
from bandit_agents.theory import worst_case_regret
from bandit_agents.theory.planning import Induction
from bandit_envs.saved.adversary import Adversary
from bandit_envs.saved.plan import pack
from plain_agents import SendingExp3


class BatchExp3(BatchAgent):
    def begin(self, game, runs, rng):
        self.totals = np.zeros((runs, game.arms))

    def choose(self, obs):
        return softmax(-0.5 * self.totals, axis=1)

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss / seen.p


def plain_worst_case(horizon, eta, bias):
    """Exp3-IX's worst case, with its steps known, on an even grid and with every lead."""
    x, leads = np.linspace(-9, 9, 601), np.arange(-horizon, horizon + 1)
    p, values = expit(x), np.tile(np.abs(leads) / 2, (len(x), 1))

    def at(positions, values):
        place = np.interp(positions, x, np.arange(len(x)))[:, None]
        low = np.minimum(place[:, 0].astype(int), len(x) - 2)
        return values[low] + (place - low[:, None]) * (values[low + 1] - values[low])

    def after(first, second):
        later = np.roll(values, second - first, axis=1)
        down, up = x - eta * first / (p + bias), x + eta * second / (1 - p + bias)
        gain = (p - 0.5) * (first - second)
        return (gain + p * at(down, later).T + (1 - p) * at(up, later).T).T

    for _ in range(horizon):
        values = np.max([after(a, b) for a in (0, 1) for b in (0, 1)], axis=0)
    return values[len(x) // 2, horizon]


def test_induction_agrees_with_the_whole_game_tree():
    x = np.linspace(-30, 30, 6001)
    steps = [
        x + 0.5 * (move % 2) / expit(-x) if side else x - 0.5 * (move // 2) / expit(x)
        for move in range(4)
        for side in (0, 1)
    ]
    solved = Induction(9, x, np.exp(x), lambda t: np.clip(steps, -30, 30))
    assert solved.regret() == pytest.approx(worst_case_regret("exp3:eta=0.5", 9), rel=1e-3)


def test_a_long_game_is_solved_and_attacked_to_its_true_value():
    true, agent = plain_worst_case(60, 0.2, 0.05), "exp3-ix:eta=0.2,gamma=0.05"
    assert worst_case_regret(agent, 60) == pytest.approx(true, rel=0.01)
    result = attack(agent, horizon=60, effort=0.05, families="planned", runs=20_000)
    assert 0.98 * true < result.regret < true + 4 * result.stderr
    # The plan is plain data, and plays the same from JSON.
    saved = {"adversary": json.loads(json.dumps(result.adversary.as_dict()))}
    again = compare("SavedAdversary-v0", agent, env_kwargs=saved, runs=20_000)
    assert again.runs["regret"].mean() == pytest.approx(result.regret)


def test_a_plan_for_a_shorter_game_is_stretched():
    result = attack("exp3-ix", horizon=2000, effort=0.002, families="planned", runs=300)
    assert result.regret > 1.8 * np.sqrt(2000)


@pytest.mark.parametrize("agent", ["thompson", "exp3-decay"])
def test_an_agent_with_more_state_than_its_policy_has_no_long_solution(agent):
    with pytest.raises(ValueError, match="is its whole state"):
        worst_case_regret(agent, 40)


def test_the_verdict_does_not_depend_on_how_the_agent_is_plugged_in():
    first, *others = (
        attack(agent, horizon=15, effort=0.004, families=["planned", "ambush"], runs=200)
        for agent in ("exp3:eta=0.5", BatchExp3(), SendingExp3())
    )
    for other in others:
        assert (other.search_runs, other.starved, other.family) == (1600, False, first.family)
        assert other.regret == pytest.approx(first.regret, rel=0.02)


# Arm 0 loses while its odds are at least 1, and the others lose otherwise.
CHASE = {"times": [], "odds": [1], "leads": [], "moves": pack(np.array([1, 2], np.uint8))}


def test_a_plan_plays_its_table():
    env = gym.make("SavedAdversary-v0", adversary=Adversary("plan", {"arms": 3}, CHASE))
    env.reset(seed=0)
    assert [env.step(p)[0][0] for p in np.eye(3)] == [1, 1, 1]
    assert sum(env.step([0.4, 0.3, 0.3])[0][0] for _ in range(900)) == pytest.approx(540, abs=60)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"moves": "not zlib"}, "Base64"),
        ({"moves": pack(np.zeros(10**6, np.uint8))}, "1 x 2 x 1 numbers"),
        ({"moves": pack(np.array([1, 4], np.uint8))}, "from 0 to 3"),
        ({"odds": [2, 1]}, "rising order"),
    ],
)
def test_a_damaged_plan_is_refused(change, message):
    plan = Adversary("plan", {}, CHASE)
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(plan, settings=CHASE | change).make_env()


def test_the_search_holds_blas_to_its_jobs():
    threads = set()

    class Watching(BatchExp3):
        def begin(self, game, runs, rng):
            if runs > 1 and not threads:
                threads.update(
                    x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"
                )
            super().begin(game, runs, rng)

    with threadpool_limits(3, "blas"):
        attack(Watching(), horizon=5, effort=0.001, families="gap", jobs=1)
    assert threads <= {1}
