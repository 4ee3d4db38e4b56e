"""Bounds against their published forms, against runs, and outside their assumptions."""

from math import ceil, e, log, pi, sqrt

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

from bandit_agents import Batched, Exp3, Exp3S, compare, play, theory
from bandit_agents.arms import AGENTS
from bandit_agents.theory import (
    gap_bound,
    high_probability_bound,
    pseudo_regret_bound,
    regret_bound,
)
from bandit_envs.wrappers import SwitchingCost

K, T = 5, 10**5
ROOT = sqrt(K * T * log(K))
OBLIVIOUS = gym.make("StochasticBandit-v0", arms=K, horizon=T)
ADAPTIVE = gym.make("AdaptiveGreedyAdversary-v0", arms=K, horizon=T)
SHARED = 4 * log(K) + (T - 1) * stats.entropy([3, T - 4])
PUBLISHED = {
    "hedge": sqrt(T * log(K) / 2),
    "hedge:anytime=true": sqrt(T * log(K)),
    "exp3": sqrt(2) * ROOT,
    "exp3:anytime=true": 2 * ROOT,
    "exp3-gain:tuning=auer": 2 * sqrt(e - 1) * ROOT,
    "tsallis-inf": 2 * sqrt(K * T) + 14 * K * log(T) + 16,
    "tsallis-inf:estimator=iw": 4 * sqrt(K * T),
    "inf": 2 * sqrt(2 * K * T),
    "exp3-s": 2 * sqrt((e - 1) * K * T * (4 * log(K * T) + e)),
    "exp3-s:form=fixed-share": sqrt(2 * K * T * SHARED),
    "exp3-plus": 4 * ROOT,
    "swap": K * sqrt(2 * T * log(K)),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_default_tuning_gives_the_published_bound(name):
    assert regret_bound(name, OBLIVIOUS) == pytest.approx(PUBLISHED[name])
    assert pseudo_regret_bound(name, ADAPTIVE) == pytest.approx(PUBLISHED[name])
    scaled = gym.make("StochasticBandit-v0", arms=K, horizon=T, loss_range=(-5, 995))
    assert regret_bound(name, scaled) == pytest.approx(1000 * PUBLISHED[name])


@pytest.mark.parametrize("delta", [0.05, 0.001])
def test_the_high_probability_bounds(delta):
    a, b, c = (K * T**2) ** (1 / 3), (K**2 * T) ** (1 / 3), log((K + 1) / delta)
    decay = a * (3 + sqrt(2 * c)) + b * (log(K) + 2 * c / 3) + sqrt(12 * a * c) + 4 * c / 3
    assert high_probability_bound("exp3-decay", ADAPTIVE, delta) == pytest.approx(decay)
    published = {
        f"exp3-p:delta={delta}": 5.15 * sqrt(K * T * log(K / delta)),
        "exp3-p:delta=none": 5.15 * ROOT + sqrt(K * T / log(K)) * log(1 / delta),
        "exp3-ix": 2 * sqrt(2) * ROOT + (sqrt(K * T / (2 * log(K))) + 1) * log(2 / delta),
    }
    for name, bound in published.items():
        assert 0.6 * bound < high_probability_bound(name, ADAPTIVE, delta) <= bound * (1 + 1e-12)


def test_only_a_high_probability_bound_covers_an_adaptive_adversary():
    covered = {name for name in AGENTS if regret_bound(name, ADAPTIVE)}
    assert covered == {"exp3-centred", "exp3-decay", "exp3-p", "exp3-ix", "hedge"}


def test_no_bound_outside_a_theorem():
    class Own(Exp3):
        pass

    patched = Exp3()
    patched.act = lambda: 0
    names = ["ucb1", "thompson", "greedy", "uniform", "exp3-p:anytime=true", "exp3-p:eta=0.5"]
    for agent in [*names, "tsallis-inf:eta=9", "exp3-s:eta=0.5", Own(), patched, Batched(Own())]:
        assert regret_bound(agent, OBLIVIOUS) is None, agent
    assert regret_bound("exp3-ix:gamma=0", ADAPTIVE) is None
    assert high_probability_bound("exp3", OBLIVIOUS) is None
    assert regret_bound("exp3", SwitchingCost(OBLIVIOUS)) is None


def test_batching_bounds_regret_with_switching_costs():
    bound = regret_bound(Batched(length=30), SwitchingCost(OBLIVIOUS, 2))
    assert bound == pytest.approx(30 * sqrt(2 * K * 3334 * log(K)) + 2 * 3333)


@pytest.mark.parametrize(
    "env_id", ["StochasticBandit-v0", "AdversarialBandit-v0", "AdaptiveFrequencyAdversary-v0"]
)
def test_runs_keep_within_their_bounds(env_id):
    own = ["exp3:eta=0.001", "exp3:eta=0.1,gamma=0.2", "exp3-ix:anytime=true", "inf:eta=0.003"]
    kwargs = {"arms": 3, "horizon": 4000}
    env = gym.make(env_id, **kwargs)
    bounds = {x: bound for x in {*AGENTS, *PUBLISHED, *own} if (bound := regret_bound(x, env))}
    runs = compare(env_id, list(bounds), env_kwargs=kwargs, runs=32).runs
    for name, regret in runs.groupby("agent").regret.mean().items():
        assert regret <= bounds[name], name


@pytest.mark.parametrize("form", ["auer", "fixed-share"])
def test_exp3_s_keeps_its_bound_against_switches(form):
    table, agent = np.repeat(1 - np.eye(2)[[0, 1, 0, 1]], 10_000, axis=0), Exp3S(form=form)
    results = compare("AdversarialBandit-v0", [agent, "exp3"], env_kwargs={"losses": table}, runs=8)
    own, plain = results.summary().loss
    assert own < regret_bound(agent, gym.make("AdversarialBandit-v0", losses=table)) < plain


def test_the_gap_bounds():
    gaps = [0, 0.1, 0.1, 0.1, 0.1]
    assert gap_bound("ucb1", OBLIVIOUS, gaps) == pytest.approx(3685.85, abs=0.01)
    assert gap_bound("tsallis-inf", OBLIVIOUS, gaps) == pytest.approx(2247.68, abs=0.01)
    assert gap_bound("tsallis-inf", OBLIVIOUS, [0, 0, 1, 1, 1]) is None
    assert gap_bound("ucb1:alpha=1", OBLIVIOUS, gaps) is gap_bound("ucb1", ADAPTIVE, gaps) is None
    with pytest.raises(ValueError, match="one is 0"):
        gap_bound("ucb1", OBLIVIOUS, [0.4, 0.5, 0.5, 0.5, 0.5])


@pytest.mark.parametrize("agent", ["ucb1", "tsallis-inf"])
def test_a_gap_bound_is_in_the_units_of_the_losses(agent):
    gaps = np.array([0, 0.1, 0.1, 0.2, 0.5])
    wide = gym.make("StochasticBandit-v0", means=10 * gaps + 3, loss_range=(2, 12), horizon=T)
    assert gap_bound(agent, wide, 10 * gaps) == pytest.approx(
        10 * gap_bound(agent, OBLIVIOUS, gaps)
    )


def test_the_lower_bound():
    assert theory.lower_bound(4, 100) == 1
    with pytest.raises(ValueError, match="horizon"):
        theory.lower_bound(100, 19)


@pytest.mark.parametrize("horizon", [50, 1000, 10**9])
def test_the_adaptive_floor_on_two_arms_has_a_closed_form(horizon):
    mean, cubed = 1 / sqrt(pi), (5 / 4 + sqrt(2)) / sqrt(pi)
    floor = 2 / 3 * sqrt(2 * horizon / pi) * (mean / 2 - 8 * cubed / horizon)
    assert theory.lower_bound(2, horizon, adaptive=True) == pytest.approx(floor, rel=1e-8)


@pytest.mark.parametrize(
    ("arms", "horizon", "floor"),
    [(10, 10**4, 162.19), (100, 10**5, 2870.9), (10, 1, 0), (2, 40, 0)],
)
def test_the_adaptive_floor(arms, horizon, floor):
    assert theory.lower_bound(arms, horizon, adaptive=True) == pytest.approx(floor, rel=1e-4)


@pytest.mark.parametrize("arms", [2, 3, 10, 1000, 100_000])
def test_the_floor_and_the_bound_have_one_order(arms):
    horizon = ceil(100 * arms * log(arms))
    order = sqrt(arms * horizon * log(arms))
    floor = theory.lower_bound(arms, horizon, adaptive=True)
    env = gym.make("AdaptiveLowerBound-v0", arms=arms, horizon=horizon)
    assert 0.08 * order < floor < regret_bound("exp3-centred", env) < 1.42 * order


@pytest.mark.parametrize("rounds", [10, 1000])
@pytest.mark.parametrize("chance", [0.01, 0.5])
def test_the_inequalities_bound_binomial_tails(rounds, chance):
    widths, variance = np.ones(rounds), rounds * chance * (1 - chance)
    for count in range(int(rounds * chance) + 1, rounds + 1, rounds // 10):
        exact, deviation = stats.binom.sf(count - 1, rounds, chance), count - rounds * chance
        sharp = theory.bernstein_tail(deviation, variance, 1 - chance, "sharp")
        assert exact <= sharp <= theory.bernstein_tail(deviation, variance, 1 - chance)
        assert exact <= theory.azuma_tail(deviation, widths)


def test_the_inequalities_constants():
    assert theory.azuma_tail(5, [3, 4]) == pytest.approx(e**-2)
    assert theory.azuma_deviation(e**-2, [3, 4]) == pytest.approx(5)
    assert theory.bernstein_tail(6, 4, 2) == pytest.approx(e ** (-36 / 16))
    assert theory.bernstein_tail(6, 4, 2, "sharp") == pytest.approx(e**3 / 4**4)
    assert theory.bernstein_deviation(e**-2, 4, 3) == pytest.approx(8)
    with pytest.raises(ValueError, match="delta"):
        theory.azuma_deviation(0, [1])
    with pytest.raises(ValueError, match="widths"):
        theory.azuma_tail(1, 5)


class Restless:
    """A user's agent with no policy: it moves on after each loss, by a step that may be random."""

    def __init__(self, random=False):
        self.random = random

    def reset(self, env, seed=None):
        self.arm, self.arms, self.rng = 0, env.action_space.n, np.random.default_rng(seed)

    def act(self):
        return self.arm

    def observe(self, obs, info):
        self.arm = (self.arm + int(obs[0]) + self.random * self.rng.integers(2)) % self.arms


@pytest.mark.parametrize("agent", ["ucb1", "greedy", "batched:base=ucb1", Restless()])
def test_the_defeating_table_costs_every_round(agent):
    table = theory.defeating_table(agent, arms=3, horizon=90)
    score = play(gym.make("AdversarialBandit-v0", losses=table), agent, seed=5)
    assert (table.sum(axis=1) == 1).all() and score.loss == 90 and score.regret >= 60


@pytest.mark.parametrize("agent", ["exp3", "thompson", "hedge", Restless(random=True)])
def test_a_random_agent_has_no_defeating_table(agent):
    with pytest.raises(ValueError, match="not deterministic"):
        theory.defeating_table(agent, horizon=50)
