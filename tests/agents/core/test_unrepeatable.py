"""An agent with ``repeatable = False`` plays each run once, as itself, and in this process."""

import os
import threading

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import (
    BatchAgent,
    Batched,
    Results,
    attack,
    compare,
    make_agent,
    play,
    record,
    run_study,
    tournament,
    trace,
)
from bandit_agents.comparison.playing import runner

IID, GREEDY = "StochasticBandit-v0", "AdaptiveGreedyAdversary-v0"
GAME = {"arms": 2, "horizon": 10, "actions": "arm"}


class Client:
    def __init__(self, model):
        self.model, self.lock, self.rows, self.log = model, threading.Lock(), 0, []
        self.rng, self.fails_at = np.random.default_rng(0), None

    def ask(self, rows):
        if self.rows == self.fails_at:
            self.fails_at = None
            raise ConnectionError("the server is down")
        self.rows += rows
        self.log.append(os.getpid())
        return self.rng.integers(2, size=rows)


class Holder:
    repeatable = False

    def __init__(self, model="small"):
        self.client = Client(model)

    def __reduce_ex__(self, protocol):
        pytest.fail("it was copied, or sent to another process")


class Server(Holder, BatchAgent):
    def choose(self, obs):
        self.latest = self.client.ask(len(obs))
        return self.latest

    def policy(self):
        return np.full((len(self.latest), 2), 0.5)


class OneRunServer(Holder):
    action_mode = "arm"

    def reset(self, env, seed):
        self.losses = []

    def act(self):
        return self.client.ask(1).item()

    def policy(self):
        return [0.5, 0.5]

    def observe(self, obs, info):
        self.losses.append(obs[0])


either = pytest.mark.parametrize("kind", [Server, OneRunServer])


def against(opponent):
    return gym.make("RepeatedGame-v0", game="matching-pennies", opponent=opponent, horizon=10)


@either
@pytest.mark.parametrize(
    ("meet", "rows"),
    [
        (lambda x: compare(GREEDY, [x], env_kwargs=GAME, runs=5, regrets=["policy"]), 50),
        (lambda x: compare(lambda: gym.Wrapper(gym.make(IID, **GAME)), [x], runs=5), 50),
        (lambda x: compare(GREEDY, [Batched(x, 2)], env_kwargs=GAME, runs=5), 25),
        (lambda x: compare(against(x), "exp3", runs=5), 50),
        (lambda x: compare(lambda: against([x]), "exp3", runs=5), 50),
        (lambda x: record(GREEDY, x, env_kwargs=GAME, runs=5), 50),
        (lambda x: trace(GREEDY, x, env_kwargs=GAME), 10),
        (lambda x: play(gym.make(GREEDY, **GAME), x), 10),
        (lambda x: play(gym.make(against(x).spec), "exp3"), 10),
    ],
)
def test_it_is_asked_once_for_each_round(kind, meet, rows, monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_WORTH_PROCESSES", 0)
    agent = kind()
    meet(agent)
    assert agent.client.rows == rows and set(agent.client.log) == {os.getpid()}


def test_results_mark_it(tmp_path):
    results = compare(IID, [Server(), "exp3"], env_kwargs=GAME, runs=5)
    results.save(tmp_path)
    for one in results, Results.load(tmp_path):
        assert one.summary().repeatable.tolist() == [False, True]
        assert "Server (not repeatable)" in str(one) and "exp3 (" not in str(one)
        assert one.leaderboard().set_index("agent").repeatable["exp3"]
    legend = results.plot().axes[0].get_legend().get_texts()
    assert "Server (not repeatable)" in [text.get_text() for text in legend]
    assert "repeatable" not in compare(IID, "exp3", runs=2).runs


@either
def test_a_tournament_draws_the_run_that_was_played(kind):
    agent = kind()
    pairings = [("mine", "thompson"), ("thompson", "mine")]
    agents = {"mine": agent, "thompson": "thompson"}
    played = tournament("matching-pennies", agents, 10, 1, pairings=pairings)
    assert agent.client.rows == 20
    assert played.summary().repeatable.tolist() == [False, True, True, False]
    for (_, rows), paths in zip(played.runs.groupby("pairing"), played.paths.values(), strict=True):
        first, second = (np.diff(x.average[:, 1] * x.rounds, prepend=0).round() for x in paths)
        assert (first == second).sum() in rows.loss.tolist()
        assert all(np.isfinite(path.p).all() for path in paths)
    with pytest.raises(ValueError, match="cannot take two seats"):
        tournament("matching-pennies", [agent], 10, 2)
    assert len(tournament("matching-pennies", [kind], 10, 2).runs) == 4


def test_one_that_has_begun_other_runs_does_not_go_on_with_these():
    agent = Server()
    first, second = against(agent), against(agent)
    first.reset(seed=0), second.reset(seed=1)
    with pytest.raises(RuntimeError, match="has begun other runs"):
        first.step(0)
    envs = gym.make_vec(against(OneRunServer()).spec, 2)
    with pytest.raises(ValueError, match="write it as a BatchAgent"):
        envs.reset()


def test_a_draw_given_away_is_still_refused():
    class Leaking(Server):
        def choose(self, obs):
            return np.eye(2)[super().choose(obs)]

    with pytest.raises(ValueError, match="gives its own draws away"):
        compare(GREEDY, [Leaking()], env_kwargs=GAME, runs=40)
    with pytest.raises(ValueError, match="gives its own draws away"):
        attack(Leaking(), horizon=10, max_runs=100)


@either
@pytest.mark.parametrize(("horizon", "most"), [(3, 150), (12, 500)])
def test_it_is_attacked_within_max_runs(kind, horizon, most):
    agent = kind()
    found = attack(agent, horizon=horizon, max_runs=most)
    assert not found.repeatable and found.exact is None and agent.client.rows <= horizon * most
    assert abs(found.regret - horizon / 2) < 5 * found.stderr  # It plays uniformly.


STUDY = {"runs": 40, "env": [{"id": IID, "set": GAME}]}


@pytest.mark.parametrize(("kind", "fails_at", "kept"), [(Server, 208, 16), (OneRunServer, 75, 7)])
def test_a_crash_loses_only_the_runs_under_way(kind, fails_at, kept, tmp_path):
    agent = kind()
    agent.client.fails_at = fails_at
    with pytest.raises(ConnectionError):
        run_study(STUDY, tmp_path, agents=[agent])
    with pytest.warns(UserWarning, match="unfinished"):
        before = Results.load(tmp_path).runs
    assert len(before) == kept and not before.repeatable.any()
    again = kind()
    assert run_study(STUDY, tmp_path, agents=[again]).runs.loss[:kept].equals(before.loss)
    assert again.client.rows == 10 * (40 - kept)


@pytest.mark.parametrize("wrap", [lambda x: x, make_agent, lambda x: Batched(x, 2)])
@either
def test_a_finished_study_makes_no_call(kind, wrap, tmp_path):
    agent = kind()
    first = run_study(STUDY, tmp_path, agents={"mine": wrap(agent)}, runs=3)
    for same in agent, kind():
        rows = same.client.rows
        assert run_study(STUDY, tmp_path, agents={"mine": wrap(same)}, runs=3).runs.equals(
            first.runs
        )
        assert same.client.rows == rows


@either
def test_nor_does_one_with_an_attack(kind, tmp_path):
    study = {"runs": 4, "agents": ["ucb1"], "attack": [{"set": {"horizon": 6, "max_runs": 100}}]}
    agent = kind()
    first = run_study(study, tmp_path, agents=[agent])
    rows = agent.client.rows
    assert run_study(study, tmp_path, agents=[agent]).runs.equals(first.runs)
    assert agent.client.rows == rows


def test_another_setting_or_label_is_another_agent(tmp_path):
    run_study(STUDY, tmp_path, agents={"mine": Server()}, runs=3)
    for label, agent in ("mine", Server("large")), ("after the upgrade", Server()):
        run_study(STUDY, tmp_path, agents={label: agent}, runs=3)
        assert agent.client.rows == 30


def test_it_stays_here_while_a_cluster_plays_the_others(tmp_path):
    distributed = pytest.importorskip("distributed")
    agent = Server()
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        results = run_study(STUDY, tmp_path, agents=[agent, "exp3"], scheduler=client)
    assert len(results.runs) == 80 and agent.client.rows == 400
