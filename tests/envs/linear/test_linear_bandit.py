import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec

from bandit_agents import compare, play, record
from bandit_envs import describe
from bandit_envs.wrappers import FullInformation
from helpers import assert_mean

ID, T = "LinearBandit-v0", 20
RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(5, 3)).round(2)
NAMED = pd.DataFrame(VECTORS, columns=[*"abc"])
TABLE = RNG.uniform(0.05, 0.95, (T, 3)).round(2)


def all_losses(env, seed=1):
    env = FullInformation(env)
    env.reset(seed=seed)
    return np.array([env.step(0)[4]["losses"] for _ in range(describe(env).horizon)])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"means": [0.2, 0.5, 0.7]},
        {"means": [-2, 0, 1], "noise": "uniform", "loss_range": (-3, 2)},
        {"noise": "gaussian", "sigma": [0.1, 1, 2]},
        {"means": TABLE},
        {"losses": 10 * TABLE - 4},
        {"losses": lambda t: TABLE[t]},
    ],
)
def test_the_rounds_vector_is_the_losses_of_a_k_armed_game(settings):
    plain = "AdversarialBandit-v0" if "losses" in settings else "StochasticBandit-v0"
    rounds = all_losses(gym.make(plain, arms=3, horizon=T, **settings))
    env = gym.make(ID, vectors=VECTORS, horizon=T, **settings)
    losses = all_losses(env)
    np.testing.assert_allclose(losses, rounds @ VECTORS.T, atol=1e-12)
    low, high = describe(env).loss_range
    assert low <= losses.min() and losses.max() <= high
    assert play(env, "uniform", 1).best_loss == pytest.approx(losses.sum(axis=0).min())


def test_agents_are_told_the_vectors_the_range_and_each_arms_noise():
    game = describe(gym.make(ID, vectors=[[1, -2], [3, 4]], loss_range=(-1, 2)))
    assert (game.vectors.tolist(), game.loss_range) == ([[1, -2], [3, 4]], (-7, 14))
    game = describe(gym.make(ID, vectors=[[1, 0], [3, 4]], noise="gaussian", sigma=2))
    assert (game.sigma, game.arm_sigmas) == (10, (2, 10))


@pytest.mark.parametrize("means", [[-2, 0.5, 1], 4 * TABLE - 2.5])
def test_regrets_to_the_means_are_to_their_products(means):
    game = {"vectors": VECTORS, "means": means, "loss_range": (-3, 2), "horizon": T}
    runs = compare(ID, "uniform", env_kwargs=game, runs=2000, regrets=["dynamic-pseudo"]).runs
    products = np.broadcast_to(means, (T, 3)) @ VECTORS.T
    recorded = record(ID, "uniform", env_kwargs=game, runs=2)["means"][1]
    np.testing.assert_allclose(recorded, np.asarray(means) @ VECTORS.T, atol=1e-12, strict=True)
    assert_mean(runs.dynamic_pseudo_regret, (products.mean(axis=1) - products.min(axis=1)).sum())
    assert_mean(runs.pseudo_regret, products.mean(axis=1).sum() - products.sum(axis=0).min())


def test_files_and_frames_give_the_game_of_their_numbers(tmp_path):
    table = pd.DataFrame(TABLE, columns=[*"ABC"])
    NAMED.to_csv(tmp_path / "indexed.csv")
    NAMED.assign(route=[*"vwxyz"]).to_csv(tmp_path / "named.csv", sep=";", index=False)
    table.to_csv(tmp_path / "table.csv", index=False)
    for what in "losses", "means":
        right = all_losses(gym.make(ID, vectors=VECTORS, **{what: TABLE}))
        for source in NAMED, tmp_path / "indexed.csv", str(tmp_path / "named.csv"):
            for rounds in table, tmp_path / "table.csv":
                env = gym.make(ID, vectors=source, **{what: rounds})
                np.testing.assert_allclose(all_losses(env), right)
                again = gym.make(EnvSpec.from_json(env.spec.to_json()))
                np.testing.assert_allclose(all_losses(again), right)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vectors": VECTORS, "means": [0.1] * 5}, "3 columns, but means have 5"),
        ({"vectors": VECTORS.T, "losses": TABLE}, "5 columns, but losses have 3"),
        ({"means": [0.1, 0.2]}, "the default vectors"),
        ({"vectors": NAMED, "losses": pd.DataFrame(TABLE, columns=[*"aCb"])}, "same order"),
        ({"vectors": NAMED, "means": pd.Series([0.1, 0.2, 0.3], [*"cba"])}, "same order"),
        ({"vectors": VECTORS, "losses": TABLE, "means": [0.1] * 3}, "not both"),
        ({"vectors": VECTORS, "losses": TABLE, "horizon": 99}, "has 20 rows"),
        ({"vectors": np.ones((100_001, 2))}, "number of vectors"),
        ({"vectors": np.broadcast_to(1.0, (100_000, 101))}, "times their length"),
        ({"vectors": [[1, 2]]}, "number of vectors"),
        ({"vectors": [[1, 2], [np.nan, 1]]}, "row 1, column 0"),
        ({"vectors": np.zeros((3, 2))}, "not all be 0"),
    ],
)
def test_what_does_not_fit_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **settings)
