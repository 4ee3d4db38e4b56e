"""Robust training of a network, and on mixes, ranges of horizons and several seeds."""

import shlex

import numpy as np
import pytest

from bandit_agents import Policy, compare, train_robust
from bandit_agents.arms.trained.network import SHAPE, LearnedNetwork, first_weights

ID, GAME = "StochasticBandit-v0", {"horizon": 30, "arms": 2}


def test_the_network_equals_numpy_on_history_features():
    weights = np.random.default_rng(0).normal(0, 0.3, SHAPE)

    def logits(obs):
        own, lags = obs[:, 3:21].reshape(-1, 3, 6), obs[:, 21:].reshape(-1, 3, 3)
        gaps = own[..., [1, 3]] - own[..., [1, 3]].min(axis=1, keepdims=True)
        ones = np.ones((len(obs), 3, 1))
        time = (2 * obs[:, 2, None, None] - 1) * ones
        sums = np.dstack([own - 0.5, 4 * lags, 4 * gaps, time, ones]) @ weights[:, :-1].T
        return -sums[..., 0] - sums[..., 1:].clip(0) @ weights[1:, -1]

    agents = [LearnedNetwork(weights), Policy(logits, estimates=True, logits=True)]
    runs = compare(ID, agents, env_kwargs={"arms": 3, "horizon": 30}, runs=20).runs
    np.testing.assert_allclose(*runs.expected_regret.to_numpy().reshape(2, -1), atol=1e-9)


def test_training_improves_on_the_first_weights():
    first = LearnedNetwork(first_weights(np.random.default_rng(0)))
    trained = train_robust(ID, env_kwargs=GAME, network=True, steps=5e6, caution=0, jobs=1)
    runs = compare(ID, {"first": first, "trained": trained}, env_kwargs=GAME, runs=8000).runs
    gains = np.subtract(*runs.regret.to_numpy().reshape(2, -1))
    assert gains.mean() > 4 * gains.std() / 8000**0.5


def test_the_command_trains_seeds_on_a_mix_over_a_range(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids, words = [ID, "AdaptiveEXP3Adversary-v0"], "--robust --network --steps 1e5 --jobs 1"
    more = "--horizons 10,40 --set arms=2 --set noise=uniform --seeds 2 --seed 3"
    status, advice, errors = cli("train", *ids, *words.split(), *more.split())
    assert status == 0, errors
    assert sorted(x.name for x in tmp_path.iterdir()) == ["policy-3.zip", "policy-4.zip"]
    saved, game = LearnedNetwork.load("policy-4.zip"), {"arms": 2, "noise": "uniform"}
    again = train_robust(ids, env_kwargs=game, horizons=(10, 40), network=True, steps=1e5, seed=4)
    np.testing.assert_array_equal(saved.weights, again.weights)
    assert [x["horizon"] for x in [*saved.trained["shorter"], saved.trained]] == [10, 20, 40]
    status, table, errors = cli(*shlex.split(advice.splitlines()[-1])[1:])
    assert status == 0, errors
    assert "policy-*.zip" in table


@pytest.mark.parametrize("weights", [np.zeros((2, 2)), np.full(SHAPE, np.nan), "text"])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights must"):
        LearnedNetwork(weights)
