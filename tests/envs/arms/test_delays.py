"""What a delayed game shows, and when."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from bandit_envs import describe
from bandit_envs.wrappers import DelayedFeedback, FullInformation, HistoryFeatures, SwitchingCost
from helpers import assert_mean

T = 40
RNG = np.random.default_rng(0)
TABLE, ARMS, LISTED = RNG.uniform(-3, -1, (T, 3)), RNG.integers(3, size=T), RNG.integers(9, size=T)


def table_game():
    return gym.make("AdversarialBandit-v0", losses=TABLE)


def episode(env, seed=0):
    env.reset(seed=seed)
    return [env.step(int(arm)) for arm in ARMS]


def arrivals(info):
    columns = (info[f"arrived_{name}"][: info["arrivals"]] for name in ("rounds", "arms", "losses"))
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize("delay", [0, 1, 4, T - 1, 10**10, LISTED, np.arange(T)[::-1]])
def test_each_loss_is_shown_when_it_is_due_and_all_are_paid(delay):
    env, paid = DelayedFeedback(table_game(), delay), TABLE[range(T), ARMS]
    due = np.minimum(np.arange(T) + delay, T)
    steps = episode(env)
    for t, (obs, reward, _, _, info) in enumerate(steps):
        assert arrivals(info) == [(s, ARMS[s], paid[s]) for s in np.flatnonzero(due == t)]
        assert not info["arrived_losses"][info["arrivals"] :].any()
        assert obs in env.observation_space
        assert obs[0] == -reward == pytest.approx(paid[np.minimum(due, T - 1) == t].sum())
    assert steps[-1][-1]["regret"] == episode(table_game())[-1][-1]["regret"]
    assert describe(env).delay.total == (np.minimum(due, T - 1) - np.arange(T)).sum()


def test_random_delays_are_uniform_with_both_ends_and_follow_the_seed():
    env = DelayedFeedback(table_game(), (2, 5))
    runs = [episode(env, seed) for seed in [*range(40), 0]]
    waits = [
        [t - s for t, step in enumerate(run) for s, *_ in arrivals(step[-1]) if s < T - 5]
        for run in runs
    ]
    assert waits[0] == waits[-1] != waits[1]
    assert np.shape(waits) == (41, T - 5)
    for wait in range(2, 6):
        assert_mean(np.ravel(waits[1:]) == wait, 1 / 4)


def test_delays_add_and_a_switching_cost_is_as_late_as_its_loss():
    twice = DelayedFeedback(SwitchingCost(DelayedFeedback(table_game(), 2)), LISTED)
    once = DelayedFeedback(SwitchingCost(table_game()), LISTED + 2)
    np.testing.assert_equal(episode(twice), episode(once))


@pytest.mark.parametrize("delay", [3, (0, 6), LISTED.tolist()])
def test_specs_copies_and_vectors_give_the_same_episode(delay):
    env = DelayedFeedback(table_game(), delay)
    steps = episode(env, 1)
    np.testing.assert_equal(episode(gym.make(EnvSpec.from_json(env.spec.to_json())), 1), steps)
    env.reset(seed=1)
    env.step(int(ARMS[0]))
    for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
        np.testing.assert_equal([twin.step(int(arm)) for arm in ARMS[1:]], steps[1:])
    envs = DelayedFeedback(gym.make_vec("AdversarialBandit-v0", 3, losses=TABLE), delay)
    envs.reset(seed=0)
    for arm, (obs, *_, info) in zip(ARMS, steps, strict=True):
        seen, *_, infos = envs.step(np.full(3, arm))
        np.testing.assert_equal([seen[1], {x: infos[x][1] for x in info}], [obs, info])


def test_features_credit_the_arm_that_was_played():
    env = HistoryFeatures(DelayedFeedback(table_game(), LISTED))
    scaled = (TABLE[range(T), ARMS] - TABLE.min()) / np.ptp(TABLE)
    for t, (obs, *_) in enumerate(episode(env)):
        known = np.eye(3)[ARMS] * (np.arange(T) + LISTED <= t)[:, None]
        assert obs in env.observation_space
        np.testing.assert_allclose(obs[3::6], known.sum(axis=0) / T)
        np.testing.assert_allclose(obs[4::6], (scaled @ known + 1) / (known.sum(axis=0) + 2))
        np.testing.assert_equal(obs[8::6], np.eye(3)[ARMS[t]])
        faded = known * 0.9 ** (t - np.arange(T) - LISTED)[:, None]  # From when each arrived.
        np.testing.assert_allclose(obs[6::6], (scaled @ faded + 0.5) / (faded.sum(axis=0) + 1))
        np.testing.assert_allclose(obs[7::6], np.minimum(0.1 * faded.sum(axis=0), 1))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_vector_features_equal_single_ones_across_episodes(mode):
    game = {"horizon": 9, "delay": (0, 3)}
    native = HistoryFeatures(gym.make_vec("DelayedBandit-v0", 4, autoreset_mode=mode, **game))
    singles = gym.make_vec(
        "DelayedBandit-v0", 4, "sync", {"autoreset_mode": mode}, [HistoryFeatures], **game
    )
    np.testing.assert_equal(native.reset(seed=0), singles.reset(seed=0))
    for arms in ARMS[:, None] + [0, 1, 2, 0]:
        np.testing.assert_equal(native.step(arms)[:4], singles.step(arms)[:4])


def test_the_default_means_trade_places_on_the_time_scale_of_the_delay():
    envs = gym.make_vec("DelayedBandit-v0", 2000, horizon=20, delay=3)
    envs.reset(seed=0)
    bait = envs.unwrapped._cohorts[0].batch.sequence["early"].argmin(axis=0)
    seen = [envs.step(bait)[0].mean() for _ in range(19)]
    np.testing.assert_allclose(seen, [0] * 3 + [0.1] * 3 + [0.9] * 6 + [0.1] * 6 + [0.9], atol=0.03)
    assert set(bait) == set(range(5))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delay": -1}, "delay must be a whole number from 0"),
        ({"delay": 1.5}, "delay must be a whole number"),
        ({"delay": "soon"}, "delay must be a whole number"),
        ({"delay": (-1, 3)}, r"delay\[0\] must be"),
        ({"delay": [1, 2, np.nan]}, r"delay\[2\] must be"),
        ({"delay": (5, 2)}, "low <= high"),
        ({"delay": [[1, 2], [3, 4]]}, "a number, a range"),
        ({"delay": [1, 2, 3], "horizon": 4}, "delay has 3 rounds"),
        ({"delay": 10**8, "horizon": 10**9}, "the longest delay"),
        ({"means": [0.1, 0.2], "swing": 5}, "not both"),
        ({"noise": "gaussian"}, "none were given"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        gym.make("DelayedBandit-v0", **settings)


def test_full_information_is_refused_in_either_order():
    with pytest.raises(ValueError, match="early"):
        DelayedFeedback(FullInformation(table_game()), 2)
    with pytest.raises(ValueError, match="early"):
        FullInformation(DelayedFeedback(table_game(), 2)).reset()


def test_features_beneath_the_delay_are_refused():
    for env in table_game(), gym.make_vec("StochasticBandit-v0", 2):
        with pytest.raises(ValueError, match="put DelayedFeedback beneath"):
            DelayedFeedback(HistoryFeatures(env), 2)


def test_a_mix_refuses_a_delayed_game_and_can_itself_be_delayed():
    games = [{"id": "DelayedBandit-v0"}, {"id": "StochasticBandit-v0", "set": {"arms": 5}}]
    with pytest.raises(ValueError, match="delay"):
        gym.make("MixedBandit-v0", games=games)
    mix = gym.make("MixedBandit-v0", games=games[1:], horizon=T)
    assert [step[1] for step in episode(DelayedFeedback(mix, 3))][3:-1] == [
        step[1] for step in episode(mix)
    ][:-4]
