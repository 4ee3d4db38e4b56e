import dataclasses
import functools
import random
import threading
import tracemalloc

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from bandit_agents import Batched, Exp3, Exp3IX, compare, make_agent, play
from bandit_agents.comparison.pieces import PIECE_RUNS
from bandit_agents.comparison.playing import runner
from bandit_envs import declare, describe
from bandit_envs.wrappers import AdaptiveAdversary
from helpers import assert_mean, skewed_interval
from plain_agents import WinStay

THRESHOLD, IID = "AdaptiveEXP3Adversary-v0", "StochasticBandit-v0"
SHORT = {"horizon": 120}


class Sticky:
    """A user's plain agent, which keeps an arm until it loses."""

    def reset(self, env, seed):
        self.arms, self.rng, self.arm = describe(env).arms, np.random.default_rng(seed), 0
        self.p = np.eye(self.arms)[0]

    def act(self):
        self.arm = self.rng.choice(self.arms, p=self.p)
        return self.arm

    def policy(self):
        return self.p

    def observe(self, obs, info):
        has_lost = obs[0] > 0.5
        self.p = np.full(self.arms, 1 / self.arms) if has_lost else np.eye(self.arms)[self.arm]


class Mirror(AdaptiveAdversary):
    def choose_losses(self, p, losses):
        return (p + losses) / 2


def by_hand(env, agent, seed, declares):
    agent.reset(env, seed=seed)
    env.reset(seed=seed)
    done = False
    while not done:
        if declares:
            declare(env, agent.policy())
        obs, _, done, _, info = env.step(agent.act())
        agent.observe(obs, info)
    return info


@pytest.mark.parametrize("mode", ["arm", "distribution"])
@pytest.mark.parametrize(
    "env_id", [THRESHOLD, IID, "AdaptiveFrequencyAdversary-v0", "AdversarialBandit-v0"]
)
def test_a_row_replays_exactly(env_id, mode):
    kwargs, names = SHORT | {"actions": mode}, ["exp3", "exp3-p:anytime=true", "exp3-gain"]
    runs = compare(env_id, names, env_kwargs=kwargs, runs=70, jobs=2).runs
    fewer = compare(env_id, names, env_kwargs=kwargs, runs=3, jobs=1).runs
    fields = ["loss", "best_loss", "regret", "expected_regret"]
    np.testing.assert_array_equal(runs[runs.run < 3][fields], fewer[fields])
    env = gym.make(env_id, **kwargs)
    for _, row in runs.iloc[::23].iterrows():
        played = vars(play(env, row.agent, seed=row.seed))
        looped = by_hand(env, make_agent(row.agent), row.seed, mode == "arm")
        assert [played[x] for x in fields] == [looped[x] for x in fields] == list(row[fields])


def test_jobs_change_nothing():
    one, two = (compare(THRESHOLD, ["exp3"], env_kwargs=SHORT, runs=1100, jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.runs, two.runs, check_exact=True)
    pd.testing.assert_frame_equal(one.curves, two.curves, check_exact=True)


def test_reading_the_policy_changes_nothing():
    env = gym.make(IID, **SHORT)
    assert by_hand(env, Exp3(), 5, True)["loss"] == by_hand(env, Exp3(), 5, False)["loss"]


def test_a_users_agent_and_adversary_in_this_process_and_in_others(monkeypatch):
    def make(horizon):
        return Mirror(gym.make(IID, arms=3, horizon=horizon))

    def run():
        agents = {"mine": Sticky(), "ours": "exp3"}
        return compare(make, agents, env_kwargs=SHORT, runs=5, jobs=2).runs

    here = run()
    assert here.regret[3] == play(make(**SHORT), Sticky(), seed=here.seed[3]).regret
    mine = here[here.agent == "mine"]
    assert mine.expected_regret.notna().all()
    monkeypatch.setattr(runner, "_SECONDS_WORTH_PROCESSES", 0)
    pd.testing.assert_frame_equal(run(), here, check_exact=True)


class Unloadable:
    """It pickles, but no other process can load it, as with a kernel that a script defines."""

    def __reduce__(self):
        return int, ("nowhere",)


@pytest.mark.parametrize("hold", [threading.Lock, Unloadable])
def test_code_that_cannot_reach_other_processes_plays_here(monkeypatch, hold):
    held = hold()

    def make():
        assert held
        return gym.make(IID, **SHORT)

    alone = compare(make, [Sticky], runs=5, jobs=1).runs
    monkeypatch.setattr(runner, "_SECONDS_WORTH_PROCESSES", 0)
    with pytest.warns(UserWarning, match="one core"):
        pd.testing.assert_frame_equal(compare(make, [Sticky], runs=5, jobs=2).runs, alone)


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState, random.Random])
def test_runs_never_share_a_plain_agents_draws(generator):
    class Unseeded(Sticky):
        def __init__(self):
            self.coin = generator()

        def observe(self, obs, info):
            self.p = np.eye(self.arms)[int(self.coin.random() * self.arms)]

    class Seeded(Unseeded):
        def reset(self, env, seed):
            super().reset(env, seed)
            self.coin = generator(seed)

    with pytest.raises(ValueError, match=r"same numbers from the generator Unseeded\.coin"):
        compare(IID, [Unseeded()], runs=2)
    with pytest.raises(ValueError, match="does not replay"):
        compare(IID, [Unseeded], runs=2)
    assert len(compare(IID, [Seeded()], runs=2).runs) == 2


def test_labels_hold_settings_and_no_state_or_address():
    @dataclasses.dataclass
    class Data(Sticky):
        patience: int = 1
        arm: int = dataclasses.field(init=False)

    agents = [Data(2), Batched(Sticky()), functools.partial(Exp3, eta=0.1)]
    labels = compare(IID, agents, env_kwargs=SHORT, runs=1).runs.agent.tolist()
    assert labels == ["Data:patience=2", "batched:base=Sticky", "exp3:eta=0.1"]


def test_play_names_what_is_missing():
    with pytest.raises(TypeError, match="single environment"):
        play(gym.make_vec(IID, 2), "exp3")
    with pytest.raises(ValueError, match=r"policy\(\) method"):
        play(gym.make(THRESHOLD, actions="arm"), WinStay())


def test_the_fast_path_never_skips_a_users_code():
    class Deaf(Exp3):
        def observe(self, obs, info):
            super().observe(np.zeros(1), info)

    class FirstArm(gym.ActionWrapper):
        def action(self, action):
            return 0

    class Same(gym.Wrapper):
        pass

    kwargs = {"means": [1, 0], "horizon": 200}
    runs = compare(IID, [Deaf(), "uniform", "exp3"], env_kwargs=kwargs, runs=4).runs
    deaf, uniform, exp3 = runs.regret.to_numpy().reshape(3, 4).tolist()
    assert deaf == uniform != exp3
    assert compare(lambda: FirstArm(gym.make(IID, **kwargs)), [WinStay()]).runs.loss.min() == 200
    stepped = compare(lambda: Same(gym.make(IID, **kwargs)), ["exp3"], runs=4)
    assert stepped.runs.regret.tolist() == exp3
    compiled = compare(IID, ["exp3"], env_kwargs=kwargs, runs=4)
    assert stepped.curves.regret.tolist() == compiled.curves.regret.tolist()


def test_a_function_of_the_round_equals_its_table():
    table = np.random.default_rng(0).random((50, 3))
    from_function, from_table = (
        compare("AdversarialBandit-v0", ["exp3"], env_kwargs={"losses": x, "horizon": 50}).runs
        for x in (lambda t: table[t], table)
    )
    pd.testing.assert_frame_equal(from_function, from_table, check_exact=True)


def test_the_summary():
    results = compare(IID, ["uniform", Exp3IX(eta=0.1)], env_kwargs=SHORT, runs=1500)
    summary = results.summary().set_index("agent")
    assert list(summary.index) == ["uniform", "exp3-ix:eta=0.1"]
    worse, better = results.runs.regret.to_numpy().reshape(2, -1)
    row, curve = summary.loc["uniform"], results.curves.query("agent == 'uniform'").iloc[-1]
    interval = pytest.approx(skewed_interval(worse))
    assert (row.low, row.high) == interval
    assert (curve.low, curve.high) == interval
    assert (row["median"], row.p95) == tuple(np.quantile(worse, [0.5, 0.95]))
    paired = skewed_interval(worse - better)
    assert (row.vs_best_low, row.vs_best_high) == pytest.approx(paired)
    best_losses = results.runs.best_loss.to_numpy().reshape(2, -1)
    np.testing.assert_array_equal(*best_losses)


def test_a_curve_s_error_counts_the_spread_between_pieces():
    """The last piece has one run, and so no spread of its own."""
    results = compare(IID, "uniform", env_kwargs=SHORT, runs=PIECE_RUNS + 1)
    assert results.curves.stderr.iloc[-1] == pytest.approx(results.runs.regret.sem(), rel=1e-12)


def test_pseudo_regret_does_not_wash_out_over_drawn_instances():
    runs = compare(IID, ["exp3"], env_kwargs={"arms": 5, "horizon": 200}, runs=2000).runs
    assert_mean(runs.pseudo_regret, 28, 0.3)


def test_growth_of_linear_regret():
    kwargs = {"means": [0.2, 0.8]}
    growth = compare(IID, ["uniform"], env_kwargs=kwargs, horizons=[300, 1000, 3000]).growth()
    assert 0.98 < growth.low[0] < growth.exponent[0] < growth.high[0] < 1.02


@pytest.mark.parametrize("interface", ["compare", "play"])
def test_memory_does_not_grow_with_the_horizon(interface):
    def peak(horizon):
        tracemalloc.start()
        if interface == "compare":
            compare(THRESHOLD, ["exp3"], env_kwargs={"horizon": 100 * horizon}, runs=2)
        else:
            play(gym.make(IID, horizon=horizon), "exp3")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(30_000) < peak(3000) + 50_000


@pytest.mark.parametrize(
    ("env", "agents", "options", "message"),
    [
        ("AdaptiveExp3Adversary", ["exp3"], {}, f"Did you mean '{THRESHOLD}'"),
        (IID, ["exp3ix"], {}, "Did you mean 'exp3-ix'"),
        (IID, ["exp3:etta=1"], {}, "Did you mean 'eta'"),
        (IID, ["exp3:eta=1,eta=2"], {}, "twice"),
        (IID, ["exp3", "exp3"], {}, "two agents"),
        (IID, [], {}, "at least one"),
        (IID, [object()], {}, "not an agent"),
        (IID, ["bgd"], {}, "BGD"),
        ("BanditConvex-v0", ["exp3"], {}, "Exp3"),
        ("CartPole-v1", ["exp3"], {}, "bandit-envs environment"),
        (IID, ["exp3"], {"runs": 0}, "runs"),
        (IID, ["exp3"], {"runs": 10**12}, "runs"),
        (IID, ["exp3"], {"seed": -1}, "seed"),
        (IID, ["exp3"], {"jobs": 0}, "jobs"),
        (IID, ["exp3"], {"regrets": ["swop"]}, "Did you mean 'swap'"),
    ],
)
def test_bad_input(env, agents, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(env, agents, **options)
