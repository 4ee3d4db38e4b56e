"""Centred Exp3 against its rule, against each step of its proof, and against its bound."""

import copy
from math import log, sqrt

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import Batched, Exp3Centred, compare, play, theory
from bandit_envs.wrappers import DelayedFeedback, SwitchingCost
from helpers import assert_mean


def after(plays, arms, eta):
    """Return the agent once it has been shown these pairs of an arm and its loss."""
    agent = Exp3Centred(eta)
    agent.reset(gym.make("StochasticBandit-v0", arms=arms, actions="distribution", horizon=10**4))
    for arm, loss in plays:
        agent.observe([loss], {"arm": arm})
    return agent


def prices(losses, eta):
    return np.exp(eta * (losses - 0.5)) / np.cosh(eta / 2)


def hostile(arms, horizon):
    return gym.make("AdaptiveGreedyAdversary-v0", arms=arms, horizon=horizon)


def test_three_rounds_worked_by_hand():
    agent = after([(0, 1.0), (2, 0.0), (0, 0.25)], arms=3, eta=0.5)
    assert agent.policy() == pytest.approx([0.143134, 0.309777, 0.547089], abs=1e-6)


@pytest.mark.parametrize("eta", [None, 1e-4, 0.7, 20])
@pytest.mark.parametrize("arms", [2, 7])
def test_the_rule(arms, eta):
    table = np.random.default_rng(0).random((300, arms))
    env, agent = gym.make("AdversarialBandit-v0", losses=table), Exp3Centred(eta)
    agent.reset(env, seed=1)
    env.reset(seed=1)
    eta = eta or sqrt(8 * log(arms) / ((arms - 1) * 300))
    share = np.sinh(eta / 2) ** 2 / 2
    weights = np.ones(arms)
    for losses in table:
        p = agent.policy()
        np.testing.assert_allclose(p, weights / weights.sum(), rtol=1e-9)
        arm = agent.act()
        observation, *_, info = env.step(arm)
        agent.observe(observation, info)
        # The form that the proof uses.
        d = prices(losses, eta) * (1 + share / p) - 1
        weights = (p + share) * np.where(np.arange(arms) == arm, p / (p + d), 1)


@pytest.mark.parametrize("eta", [0.05, 0.5, 3])
@pytest.mark.parametrize("arms", [2, 5])
def test_a_round_has_the_two_means_that_the_proof_needs(arms, eta):
    rng = np.random.default_rng(0)
    share = np.sinh(eta / 2) ** 2 / 2
    for rounds in range(0, 200, 10):
        plays = zip(rng.integers(arms, size=rounds), rng.random(rounds).round(), strict=True)
        agent = after(plays, arms, eta)
        p, losses = agent.policy(), rng.choice([0, 0.3, 1], arms)
        ratios, growth = np.zeros(arms), 0
        for arm in range(arms):
            twin = copy.deepcopy(agent)
            twin.observe([losses[arm]], {"arm": arm})
            # An arm that was not played has the weight p + s, which gives the weights' sum.
            total = (p[arm - 1] + share) / twin.policy()[arm - 1]
            ratios += p[arm] * p / (total * twin.policy())
            growth += p[arm] * prices(losses[arm], eta) * total
        assert ratios == pytest.approx(prices(losses, eta), rel=1e-9)
        assert growth <= 1 + 2 * share * (arms - 1) * (1 + np.tanh(eta / 2))


def test_an_arm_that_is_forced_to_no_probability_comes_back():
    agent = after([(0, 1.0)] * 5000, arms=3, eta=0.1)
    assert agent.policy() == pytest.approx([0, 0.5, 0.5])
    agent.observe([0.0], {"arm": 1})
    assert agent.policy()[0] > 0.001


@pytest.mark.parametrize(
    ("arms", "horizon", "bound"),
    [(2, 200, 17.33), (2, 10**4, 118.4), (10, 10**4, 646.0), (50, 10**5, 6195)],
)
def test_the_bound(arms, horizon, bound):
    env = hostile(arms, horizon)
    proved = theory.regret_bound("exp3-centred", env)
    assert proved == pytest.approx(bound, rel=3e-4)
    assert proved == pytest.approx(sqrt(2 * (arms - 1) * horizon * log(arms)) + log(arms), rel=2e-3)
    assert theory.pseudo_regret_bound("exp3-centred", env) == proved
    tail = theory.high_probability_bound("exp3-centred", env, delta=0.01)
    assert tail == pytest.approx(proved + 2 * log(100) / Exp3Centred().tuned(env)["eta"])


def test_the_bound_follows_the_rate_and_the_units():
    # With eta = ln 9, sinh(eta / 2) = 4/3 and tanh(eta / 2) = 4/5.
    env = gym.make("StochasticBandit-v0", arms=3, horizon=5, loss_range=(-2, 8))
    bound = theory.regret_bound(Exp3Centred(log(9)), env)
    assert bound == pytest.approx(10 * (1 + 5 * log(1 + 2 * 16 / 9 * 9 / 5) / log(9)))


@pytest.mark.parametrize("agent", ["exp3-centred", "exp3-centred:eta=0.3", "exp3-centred:eta=4"])
@pytest.mark.parametrize(("arms", "horizon"), [(2, 1), (2, 9), (3, 5)])
def test_the_exact_best_response_stays_within_the_bound(agent, arms, horizon):
    bound = theory.regret_bound(agent, hostile(arms, horizon))
    assert theory.worst_case_regret(agent, horizon, arms) <= bound


def test_the_bound_is_near_the_true_worst_case():
    assert theory.worst_case_regret("exp3-centred", 200) == pytest.approx(14.24, rel=0.01)


def test_against_the_threshold_adversary():
    kwargs = {"horizon": 10**5}
    results = compare("AdaptiveEXP3Adversary-v0", ["exp3-centred"], env_kwargs=kwargs, runs=128)
    assert_mean(results.runs.regret, 267.4, 1.1)


def test_no_bound_outside_the_theorem():
    class Own(Exp3Centred):
        pass

    iid = gym.make("StochasticBandit-v0")
    cases = [
        (Own(), iid),
        (Batched("exp3-centred"), hostile(2, 100)),
        ("exp3-centred", SwitchingCost(iid)),
        ("exp3-centred", DelayedFeedback(iid, 3)),
        ("exp3-centred", gym.make("ContextualBandit-v0")),
    ]
    for agent, env in cases:
        assert theory.regret_bound(agent, env) is None
        assert theory.high_probability_bound(agent, env) is None


def test_it_refuses_delays():
    with pytest.raises(ValueError, match="these are delayed"):
        play(gym.make("DelayedBandit-v0"), "exp3-centred")


@pytest.mark.parametrize("eta", [0, -1, 20.5, np.nan])
def test_it_refuses_a_rate_out_of_range(eta):
    with pytest.raises(ValueError, match="eta"):
        Exp3Centred(eta)
