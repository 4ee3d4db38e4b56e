"""The compiled step reads and makes Python's own objects, so it meets every form of them here."""

import gc
import pickle
import sys
import tracemalloc

import gymnasium as gym
import joblib
import numpy as np
import pytest

from bandit_envs import score
from bandit_envs.wrappers import FullInformation

P = np.array([0.25, 0.5, 0.125, 0.125])


class Tagged(np.ndarray):
    pass


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype)
    moved[:] = x
    return moved


ARRAYS = {
    "float64": lambda x: x,
    "float32": np.float32,
    "float16": np.float16,
    "list": np.ndarray.tolist,
    "strided": lambda x: x.repeat(2)[::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "big-endian": lambda x: x.astype(">f8"),
    "unaligned": unaligned,
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "unpickled": lambda x: pickle.loads(pickle.dumps(x)),
    "subclass": lambda x: x.view(Tagged),
}


def episode(env, actions):
    env.reset(seed=3)
    return [env.step(action) for action in actions]


def vector_episode(env, actions):
    """The vector environment shares none of the compiled step's reading and writing."""
    envs = gym.make_vec(env.spec, 1)
    envs.reset(seed=3)
    return [envs.step([action]) for action in actions]


def assert_same(steps, vector_steps):
    for (obs, reward, *ends, info), (*columns, infos) in zip(steps, vector_steps, strict=True):
        np.testing.assert_equal([obs, reward, *ends], [column[0] for column in columns])
        np.testing.assert_equal(info, {x: infos[x][0] for x in infos if x[0] != "_"})


@pytest.mark.parametrize("form", ARRAYS)
@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        ("StochasticBandit-v0", {"arms": 4, "actions": "distribution"}),
        ("BanditConvex-v0", {"dim": 4}),
    ],
)
def test_every_form_of_an_array_is_the_same_action(env_id, settings, form):
    env, actions = gym.make(env_id, horizon=20, **settings), [np.roll(P, t) for t in range(20)]
    assert_same(episode(env, map(ARRAYS[form], actions)), vector_episode(env, actions))


@pytest.mark.parametrize("form", [int, np.int64, np.int32, np.uint8, np.array])
@pytest.mark.parametrize(
    "env_id", ["StochasticBandit-v0", "ContextualBandit-v0", "DelayedBandit-v0"]
)
def test_every_form_of_an_integer_is_the_same_arm(env_id, form):
    env, arms = gym.make(env_id, horizon=600), [t % 3 % 2 for t in range(600)]
    steps = episode(env, map(form, arms))
    assert_same(steps, vector_episode(env, arms))
    assert {(type(x[1]), type(x[2]), type(x[4]["arm"])) for x in steps} == {(float, bool, int)}


@pytest.mark.parametrize(
    ("actions", "good", "bad"),
    [
        *(("arm", 1, x) for x in (-1, 4, 2**63, -(10**30), 1.0, True, None, "1", np.ones(1, int))),
        *(("distribution", P, x) for x in (1, P[:3], P[None], P[:, None], P * np.nan, P[0, ...])),
    ],
    ids=repr,
)
def test_a_refused_action_leaves_the_episode_as_it_was(actions, good, bad):
    env = gym.make("StochasticBandit-v0", arms=4, horizon=6, actions=actions)
    steps = episode(env, [good] * 3)
    with pytest.raises(ValueError, match=r"arm|action") as refusal:
        env.step(bad)
    assert str(2**63 - 1) not in str(refusal.value)
    assert_same(steps + [env.step(good) for _ in range(3)], vector_episode(env, [good] * 6))


def test_what_a_step_returns_is_the_callers_own():
    env = FullInformation(gym.make("StochasticBandit-v0", arms=3, horizon=700))
    expected = episode(env, [0] * 700)[-1][4]["regret"]
    env.reset(seed=3)
    for _ in range(700):
        obs, *_, info = env.step(0)
        obs[:] = info["losses"][:] = np.nan
    assert score(env).regret == expected


def test_steps_and_refusals_keep_no_memory_and_no_reference():
    env, action = gym.make("BanditConvex-v0", dim=4, horizon=10**6), P.copy()
    arms = gym.make("StochasticBandit-v0", arms=2000, horizon=10**6)

    def work(rounds):
        for _ in range(rounds):
            env.step(action), arms.step(1999)
        for _ in range(rounds // 100):
            with pytest.raises(ValueError, match="out of range"):
                arms.step(2000)
        gc.collect()
        return np.array([sys.getrefcount(x) for x in (action, False, "point")])

    env.reset(seed=0), arms.reset(seed=0)
    tracemalloc.start()
    try:
        counts, memory = work(1000), tracemalloc.get_traced_memory()[0]
        assert abs(work(20_000) - counts).max() < 100
        assert tracemalloc.get_traced_memory()[0] - memory < 50_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_environment_mapped_read_only_is_refused(make, tmp_path):
    env = make("StochasticBandit-v0")
    env.reset(seed=0)
    joblib.dump(env, tmp_path / "env")
    with pytest.raises((RuntimeError, ValueError), match="read-only"):
        joblib.load(tmp_path / "env", mmap_mode="r").step(env.action_space.sample())
