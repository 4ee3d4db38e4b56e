"""Users' data: read once, held once, and remembered by the spec."""

import copy
import gc
import logging
import weakref

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec

from bandit_envs import tables

GAMES = [
    ("Portfolio-v0", "relatives", {}),
    ("Portfolio-v0", "prices", {}),
    *[("BanditConvex-v0", "data", {"cost": x}) for x in ("norm", "linear", "absolute", "hinge")],
    ("BanditConvex-v0", "data", {"cost": "squared"}),
]
games = pytest.mark.parametrize(("env_id", "argument", "kwargs"), GAMES)


def data():
    return np.column_stack([np.random.default_rng(0).uniform(0.5, 2, (20, 2)), np.ones(20)])


def rows(env):
    return env.unwrapped.game.sequence.schedule.table


@games
def test_a_file_is_read_once(env_id, argument, kwargs, tmp_path, caplog):
    np.savetxt(tmp_path / "data.csv", data(), delimiter=",")
    kwargs = kwargs | {argument: tmp_path / "data.csv"}
    with caplog.at_level(logging.INFO, tables.__name__):
        first = gym.make(env_id, **kwargs)
        gc.collect()
        second = gym.make(env_id, **kwargs)
    assert caplog.text.count("Read ") == 1
    assert np.shares_memory(rows(first), rows(second))


@games
@pytest.mark.parametrize("large", [False, True])
def test_an_array_is_held_once_and_let_go(env_id, argument, kwargs, large, monkeypatch):
    if large:
        monkeypatch.setattr(tables.loading, "_READ_IN_PLACE_CELLS", 0)
    kwargs = kwargs | {argument: data()}
    first, second = (gym.make(env_id, **kwargs) for _ in range(2))
    assert np.shares_memory(rows(first), rows(second))
    assert np.shares_memory(rows(first), rows(copy.deepcopy(first)))
    held = weakref.ref(rows(first))
    del first, second
    gc.collect()
    assert held() is None


@games
def test_the_spec_of_a_data_frame_makes_the_same_game(env_id, argument, kwargs):
    env = gym.make(env_id, **kwargs, **{argument: pd.DataFrame(data(), columns=list("cba"))})
    for spec in env.spec, EnvSpec.from_json(env.spec.to_json()):
        np.testing.assert_array_equal(rows(gym.make(spec)), rows(env))


def test_labels_alone_are_refused():
    with pytest.raises(ValueError, match="needs features"):
        gym.make("BanditConvex-v0", cost="hinge", data=[[1], [0]])
