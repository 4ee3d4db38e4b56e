"""The limits of an attack. Time is a number that the agents here advance, so no test waits."""

import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import BatchAgent, attack
from bandit_agents.attacks.clock import Clock
from plain_agents import PlainExp3, SendingExp3, WinStay

USED = {"seconds": 0.0, "runs": 0}


@pytest.fixture(autouse=True)
def simulated_time(monkeypatch):
    USED.update(seconds=0.0, runs=0)
    monkeypatch.setattr(Clock, "_in_all", lambda self: USED["seconds"])


class Costly(BatchAgent):
    """Exp3, whose every call takes some seconds, and more for each run."""

    def __init__(self, a_call=0.0, a_run=0.0, slowing=0.0):
        self.a_call, self.a_run, self.slowing = a_call, a_run, slowing

    def begin(self, game, runs, rng):
        USED["runs"] += runs
        self.totals = np.zeros((runs, game.arms))
        self.rng = rng
        self.t = 0

    def choose(self, obs):
        USED["seconds"] += (self.a_call + self.a_run * len(obs)) * (1 + self.slowing * self.t)
        self.t += 1
        return softmax(-0.3 * self.totals, axis=1)

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss / seen.p


class Drawing(Costly):
    def choose(self, obs):
        self.p = super().choose(obs)
        return (self.p.cumsum(axis=1)[:, :-1] < self.rng.random()[:, None]).sum(axis=1)

    def policy(self):
        return self.p


class Hiding(Drawing):
    def policy(self):
        return None

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss


def counted(kind):
    class Counted(kind):
        def reset(self, env, seed=None):
            USED["runs"] += 1
            assert seed < 2**32
            super().reset(env, seed)

    return Counted()


@pytest.mark.parametrize(
    "agent", [Costly(), Drawing(), counted(PlainExp3), counted(SendingExp3), counted(WinStay)]
)
@pytest.mark.parametrize(("horizon", "most"), [(20, 100), (20, 300), (4, 300), (3, 1500)])
def test_max_runs_counts_every_run(agent, horizon, most):
    result = attack(agent, horizon=horizon, max_runs=most)
    assert 0.3 * most < USED["runs"] <= most
    assert result.small and not result.starved and "small" in result.adversary.found["marks"]
    assert result.search_runs < most and result.wanted_runs == 400_000


@pytest.mark.parametrize("kind", [Costly, Drawing, Hiding])
def test_max_runs_counts_the_checks_of_a_slow_agent(kind):
    attack(kind(a_call=0.01), horizon=30, max_runs=80, minutes=60)
    assert USED["runs"] <= 80


def test_max_runs_counts_the_runs_of_a_short_game_too():
    attack(Costly(), horizon=250, arms=200, max_runs=700, effort=0.002, families="ceilings")
    assert USED["runs"] <= 700


def test_a_limit_that_is_not_reached_changes_nothing():
    free = attack(Costly(1e-3), horizon=30, effort=0.01)
    runs, seconds = USED["runs"], USED["seconds"]
    USED.update(seconds=0.0)
    held = attack(Costly(1e-3), horizon=30, effort=0.01, max_runs=2 * runs, minutes=seconds / 20)
    assert held == free and held.marks == []


@pytest.mark.parametrize(
    ("limits", "message"), [({}, "takes 7. runs"), ({"runs": 200}, "26. runs")]
)
def test_too_few_runs_are_refused_before_they_are_spent(limits, message):
    with pytest.raises(ValueError, match=message):
        attack(Costly(), horizon=20, max_runs=60, **limits)
    assert USED["runs"] < 10


@pytest.mark.parametrize("arms", [2, 5])
def test_a_small_attack_finds_most_of_what_a_full_one_does(arms):
    agents = [
        "exp3",
        "exp3-ix",
        "learned",
        "tsallis-inf",
        "thompson",
        "ucb1",
        "epsilon-greedy",
        "log-barrier",
    ]
    # What the default attack finds.
    full = {
        2: [17.3, 17.3, 10.5, 20.2, 50.5, 57, 63.7, 17.6],
        5: [48.2, 45.3, 30, 56.7, 47.1, 80, 87.9, 49.7],
    }
    found = [attack(agent, horizon=100, arms=arms, max_runs=300).regret for agent in agents]
    assert sum(np.array(found) >= 0.8 * np.array(full[arms])) >= 6


@pytest.mark.parametrize(
    "agent",
    [Costly(a_call=0.01), Costly(a_run=0.001), Costly(0.002, 1e-5), Costly(1e-3, 1e-5, 1.0)],
)
@pytest.mark.parametrize("horizon", [7, 40])
def test_a_slow_agent_is_held_to_its_minutes(agent, horizon, caplog):
    result = attack(agent, horizon=horizon, minutes=0.5)
    assert USED["seconds"] < 31
    assert result.marks == ["starved"] and result.search_runs < result.wanted_runs
    assert result.regret > 0.2 * horizon
    assert [x.levelname for x in caplog.records if "starved" in x.message] == ["WARNING"]


@pytest.mark.parametrize("agent", [Costly(a_call=0.01), Costly(a_run=0.001)])
def test_the_minutes_that_a_starved_attack_asks_for_are_enough(agent):
    sizes = {"horizon": 20, "effort": 0.02}
    needed = attack(agent, minutes=0.2, **sizes).minutes_needed
    USED.update(seconds=0.0)
    assert not attack(agent, minutes=2 * needed, **sizes).starved
    assert USED["seconds"] / 60 > needed / 3


def test_an_agent_too_slow_for_any_attack_is_refused_within_a_few_calls():
    with pytest.raises(ValueError, match="least attack on Costly would take"):
        attack(Costly(a_call=1.0), horizon=1000)
    assert USED["seconds"] < 5


def test_the_command_says_why_an_attack_is_weak(cli):
    printed = cli("attack", "exp3", "--set", "horizon=20", "--max-runs", 100)[1]
    assert "SMALL" in printed and "--max-runs cut" in printed and "of 400,000 runs" in printed
