"""The agents for Gaussian noise and moving means, against their rules in plain NumPy."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import brentq
from scipy.special import rel_entr

from bandit_agents import compare, make_agent, theory
from bandit_agents.arms.stochastic.kl_ucb import lower_bounds
from bandit_envs.kernels import kernel
from helpers import assert_mean

ID, K = "StochasticBandit-v0", 3
GAUSSIAN = {"means": [2.0, 2.3, 3.0], "noise": "gaussian", "sigma": 0.7}
BOUNDED = {"means": [0.2, 0.35, 0.6], "noise": "uniform"}


def history(name, game, horizon=80):
    """Yield t from 1, p_t, the pulls and the mean losses before it, and the arm and its loss."""
    env, agent = gym.make(ID, horizon=horizon, **game), make_agent(name)
    agent.reset(env, 3)
    env.reset(seed=3)
    pulls, totals = np.zeros((2, K))
    for t in range(1, horizon + 1):
        arm, p = agent.act(), agent.policy()
        obs, *_, info = env.step(arm)
        agent.observe(obs, info)
        yield t, p, pulls.copy(), totals / np.maximum(pulls, 1), arm, obs[0]
        pulls[arm] += 1
        totals[arm] += obs[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ucb1", (148.3, 0.2)),
        ("epsilon-greedy", (208.5, 0.7)),
        ("epsilon-greedy:initial=0", (235.2, 0.9)),
    ],
)
def test_sutton_and_bartos_testbed(name, value):
    game = {"arms": 10, "noise": "gaussian"}
    runs = compare(ID, [name], env_kwargs=game, runs=2000, regrets="stochastic-pseudo").runs
    assert_mean(runs.stochastic_pseudo_regret, *value)


def kl_bound(mean, most):
    def excess(log_q):
        q = np.exp(log_q)
        return mean * (np.log(mean) - log_q) + rel_entr(1 - mean, 1 - q) - most

    return (
        np.exp(brentq(excess, -1e12, np.log(mean) - 1e-15, xtol=1e-14, maxiter=500)) if mean else 0
    )


@pytest.mark.parametrize(
    ("name", "game", "index"),
    [
        ("ucb1", GAUSSIAN, lambda mean, n, t: mean - 0.7 * 2 * np.sqrt(np.log(t) / n)),
        ("kl-ucb", GAUSSIAN, lambda mean, n, t: mean - 0.7 * np.sqrt(2 * np.log(t) / n)),
        ("kl-ucb", BOUNDED, lambda mean, n, t: kl_bound(mean, np.log(t) / n)),
        ("kl-ucb:c=3", BOUNDED, lambda mean, n, t: kl_bound(mean, np.log(t * np.log(t) ** 3) / n)),
    ],
)
def test_optimists_play_the_least_index(name, game, index):
    for t, _, pulls, means, arm, _ in history(name, game):
        assert arm == (t - 1 if t <= K else np.vectorize(index)(means, pulls, t).argmin())


def test_ucb_tells_the_alpha_that_would_give_the_same_agent():
    agent = make_agent("ucb1")
    assert [agent.tuned(gym.make(ID, **x))["alpha"] for x in (BOUNDED, GAUSSIAN)] == [2, 4]


def test_the_kl_bound_is_exact_from_edge_to_edge():
    means, pulls = np.meshgrid([0, 1e-6, 0.01, 0.3, 0.5, 0.9, 0.999, 1], [1, 3, 30, 1e3, 1e6])
    means, pulls, found = means.ravel(), pulls.ravel(), np.empty(means.size)
    for level in 0.7, 5.0, 23.0:
        kernel(lower_bounds).run(level, means, pulls**-0.5, np.empty((3, len(found))), found)
        exact = [kl_bound(*pair) for pair in zip(means, level / pulls, strict=True)]
        np.testing.assert_allclose(found, exact, atol=1e-9)


@pytest.mark.parametrize(("initial", "step"), [(None, None), (-5, None), (-5, 0.3), (None, 0.3)])
def test_epsilon_greedy_follows_its_rule(initial, step):
    estimates = np.full(K, initial or 0.0, float)
    agent = make_agent("epsilon-greedy", epsilon=0.3, initial=initial, step=step)
    for t, p, pulls, _, arm, loss in history(agent, GAUSSIAN):
        opens = initial is None and t <= K
        expected = np.eye(K)[t - 1] if opens else 0.1 + 0.7 * np.eye(K)[estimates.argmin()]
        np.testing.assert_allclose(p, expected)
        rate = step if step and not opens else 1 / (pulls[arm] + 1)
        estimates[arm] += rate * (loss - estimates[arm])


def test_gaussian_thompson_states_the_chance_that_each_draw_is_least():
    x = np.linspace(-4, 9, 20_001)[:, None]
    for t, p, pulls, means, _, _ in history("thompson", GAUSSIAN, 300):
        if t <= K:
            np.testing.assert_equal(p, np.eye(K)[t - 1])
        elif t < 10 or t % 50 == 0:
            posterior = stats.norm(means, 0.7 / np.sqrt(pulls))
            logs = (
                posterior.logpdf(x) + posterior.logsf(x).sum(1, keepdims=True) - posterior.logsf(x)
            )
            np.testing.assert_allclose(p, integrate.trapezoid(np.exp(logs), x, axis=0), atol=1e-8)


def test_gaussian_thompson_draws_arms_as_it_states():
    game = GAUSSIAN | {"horizon": 20}
    runs = compare(ID, ["thompson"], env_kwargs=game, runs=4000, regrets="expected").runs
    assert_mean(runs.regret - runs.expected_regret, 0)


def test_log_barrier_takes_mirror_steps():
    expected = np.full(K, 1 / K)
    for _, p, _, _, arm, loss in history("log-barrier:eta=0.8", BOUNDED):
        np.testing.assert_allclose(p, expected, rtol=1e-9)
        moved = 1 / expected + 0.8 * np.eye(K)[arm] * loss / expected
        x = brentq(lambda x, m=moved: (1 / (m - x)).sum() - 1, -K, moved.min() - 1, xtol=1e-14)
        expected = 1 / (moved - x)


def test_rexp3_follows_means_that_drift_and_exp3_does_not():
    wave = 0.45 * np.sin(np.arange(20_000) * 2 * np.pi / 10_000)
    game = {"means": 0.5 + np.column_stack([wave, -wave])}
    agents = ["rexp3:variation=3.6", "exp3-gain:tuning=auer"]
    results = compare(ID, agents, env_kwargs=game, runs=16, regrets="dynamic-pseudo")
    restarting, plain = results.summary().dynamic_pseudo_regret
    assert restarting < plain / 2


def test_only_an_agent_that_needs_bounded_losses_warns_and_its_bound_is_in_the_wide_range():
    with warnings.catch_warnings(action="error"):
        compare(
            ID, ["ucb1", "kl-ucb", "thompson", "greedy", "uniform"], env_kwargs=GAUSSIAN, runs=2
        )
    with pytest.warns(UserWarning, match=r"Exp3 needs bounded losses.*\[-2.739, 7.739\]"):
        compare(ID, ["exp3"], env_kwargs=GAUSSIAN, runs=2)
    env = gym.make(ID, **GAUSSIAN)
    assert theory.regret_bound("exp3", env) == pytest.approx(10.478 * np.sqrt(6000 * np.log(K)))
    assert theory.gap_bound("ucb1", env, [0, 0.3, 1]) is None


@pytest.mark.parametrize(
    "name",
    ["epsilon-greedy:epsilon=2", "epsilon-greedy:step=0", "kl-ucb:c=-1", "rexp3:variation=0",
     "rexp3:length=0", "log-barrier:eta=0"],
)  # fmt: skip
def test_bad_settings_are_refused_by_name(name):
    with pytest.raises(ValueError, match=name.split(":")[1].split("=")[0]):
        make_agent(name)
