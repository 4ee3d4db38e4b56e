"""The checks cost a slow agent little, and come first. Its calls move a false clock."""

import time
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import (
    BatchAgent,
    Batched,
    attack,
    compare,
    play,
    record,
    run_study,
    tournament,
    trace,
)

IID, GREEDY = "StochasticBandit-v0", "AdaptiveGreedyAdversary-v0"
spent = Counter()
settings = {"rate": 1.0}


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each call seems to take 20 ms."""
    spent.clear()
    np.random.seed(0)  # noqa: NPY002
    real = time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: real() + 0.02 * spent["calls"])


class Slow(BatchAgent):
    def begin(self, game, runs, rng):
        self.totals, self.rng = np.zeros((runs, game.arms)), rng

    def law(self):
        return softmax(-settings["rate"] * self.totals, axis=1)

    def choose(self, obs):
        spent.update(calls=1, rows=len(obs))
        return self.answer()

    answer = law

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss


class Private(Slow):
    policy = Slow.law

    def answer(self):
        return (self.rng.random() > self.law()[:, 0]).astype(int)


class Sampling(Slow):
    policy = Slow.law

    def answer(self):
        return (np.random.random(len(self.totals)) > self.law()[:, 0]).astype(int)  # noqa: NPY002


class Pooling(Slow):
    def answer(self):
        return np.tile(softmax(-self.totals.sum(axis=0)), (len(self.totals), 1))


class Leaking(Private):
    def answer(self):
        return np.eye(2)[super().answer()]


class ConstantSeed(Slow):
    def __init__(self):
        self.own = np.random.default_rng(0)

    def answer(self):
        return np.tile(self.own.dirichlet([1, 1]), (len(self.totals), 1))


class OneRun:
    def reset(self, env, seed):
        self.rng = np.random.default_rng(seed)

    def act(self):
        spent.update(calls=1, rows=1)
        return self.rng.integers(2)

    def policy(self):
        return [0.5, 0.5]

    def observe(self, obs, info):
        pass


class Unseeded(OneRun):
    def reset(self, env, seed):
        self.rng = np.random  # The global generator.

    def act(self):
        spent.update(calls=1, rows=1)
        return self.rng.randint(2)


def game(horizon):
    return {"arms": 2, "horizon": horizon, "actions": "arm"}


def assert_spent(calls, rows, share):
    assert spent["calls"] <= share * calls and spent["rows"] <= share * rows, spent


@pytest.mark.parametrize(("runs", "horizon"), [(1, 30), (3, 10), (16, 30), (100, 20), (500, 200)])
@pytest.mark.parametrize("env", [IID, GREEDY])
@pytest.mark.parametrize("agent", [Slow(), Private(), OneRun()], ids=lambda x: type(x).__name__)
def test_the_checks_add_at_most_a_quarter(agent, env, runs, horizon):
    if isinstance(agent, OneRun):
        runs = min(runs, 16)
    compare(env, [agent], env_kwargs=game(horizon), runs=runs, jobs=1)
    assert_spent(horizon * (runs if isinstance(agent, OneRun) else 1), runs * horizon, 1.25)


@pytest.mark.parametrize(
    ("meet", "calls", "rows"),
    [
        (lambda x: record(GREEDY, x, runs=16, env_kwargs=game(40)), 40, 640),
        (lambda x: compare(GREEDY, [Batched(x, 4)], runs=16, env_kwargs=game(160)), 40, 640),
        (lambda x: play(gym.make(GREEDY, **game(40)), x), 40, 40),
        (lambda x: play(gym.make(GREEDY, **game(500)), x), 500, 500),
        (lambda x: trace(GREEDY, x, env_kwargs=game(500)), 500, 500),
        (lambda x: tournament("matching-pennies", ["exp3", x], 40, 16), 160, 2560),
        (
            lambda x: tournament(
                "matching-pennies", {"a": "exp3", "b": x}, 40, 16, pairings=[("a", "b")]
            ),
            40,
            640,
        ),
    ],
)
def test_so_they_do_everywhere(meet, calls, rows):
    meet(Private())
    assert spent["calls"] >= calls
    assert_spent(calls, rows, 1.25)


@pytest.mark.parametrize(
    ("agent", "horizon", "message"),
    [
        (Sampling(), 30, "does not replay.*repeatable = False"),
        (ConstantSeed(), 30, "same numbers from the generator"),
        (Pooling(), 100, "not independent"),
        (Leaking(), 100, "gives its own draws away"),
        (Unseeded(), 30, "does not replay"),
    ],
)
def test_a_refusal_comes_before_a_tenth_of_the_work(agent, horizon, message):
    with pytest.raises(ValueError, match=message):
        compare(GREEDY, [agent], env_kwargs=game(horizon), runs=16)
    assert_spent(horizon * (16 if isinstance(agent, OneRun) else 1), 16 * horizon, 0.099)


@pytest.mark.parametrize(("agent", "message"), [(Sampling(), "not replay"), (Leaking(), "away")])
def test_so_it_does_in_an_attack(agent, message):
    attack(Private(), horizon=100, max_runs=300)
    calls, rows = spent["calls"], spent["rows"]
    spent.clear()
    with pytest.raises(ValueError, match=message):
        attack(agent, horizon=100, max_runs=300)
    assert_spent(calls, rows, 0.099)


def test_no_agent_plays_until_all_have_been_checked():
    with pytest.raises(ValueError, match="Sampling on"):
        compare(IID, [Slow(), Sampling()], env_kwargs=game(100), runs=16)
    assert spent["calls"] < 20


def test_draws_given_away_in_the_first_round_show_where_no_twin_is_affordable():
    with pytest.raises(ValueError, match="gives its own draws away"):
        compare(GREEDY, [Leaking()], env_kwargs=game(8), runs=16)
    assert spent["calls"] == 1


def test_a_fast_agent_in_a_slow_batch_is_still_replayed_whole():
    class Late(Sampling):
        rounds = 0

        def choose(self, obs):
            spent.update(calls=len(obs) > 16)
            self.rounds += 1
            return self.answer() if self.rounds > 40 else self.law()

    with pytest.raises(ValueError, match="does not replay"):
        compare(IID, [Late()], env_kwargs={"means": [0.5, 0.5], "horizon": 60}, runs=1000)


@pytest.mark.parametrize("agent", [Slow(), OneRun()])
def test_a_study_replays_a_fifth_of_what_is_stored(agent, tmp_path):
    study = {"runs": 20, "env": [{"id": IID, "set": game(50)}]}
    first = run_study(study, tmp_path, agents=[agent], jobs=1)
    calls = 50 * (20 if isinstance(agent, OneRun) else 1)
    assert_spent(calls, 1000, 1.25)
    spent.clear()
    assert run_study(study, tmp_path, agents=[agent], jobs=1).runs.equals(first.runs)
    assert spent["calls"] > 0
    assert_spent(calls, 1000, 0.2)


def test_that_finds_a_change_which_no_hash_sees(tmp_path, monkeypatch):
    study = {"runs": 20, "env": [{"id": IID, "set": game(50)}]}
    run_study(study, tmp_path, agents=[Slow()])
    monkeypatch.setitem(settings, "rate", 0.1)
    right = compare(IID, [Slow()], env_kwargs=game(50), runs=20).runs.regret
    assert run_study(study, tmp_path, agents=[Slow()]).runs.regret.equals(right)
