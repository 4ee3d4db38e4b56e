"""`record` against `compare`, `trace`, and runs stepped by hand."""

import re
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest

import bandit_envs
from bandit_agents import BatchAgent, Exp3, compare, make_agent, record, trace
from bandit_agents.comparison import record as recording
from bandit_agents.core.family import family_of
from bandit_envs.registration import bandit_ids
from bandit_envs.wrappers import DelayedFeedback, FullInformation, SwitchingCost
from helpers import assert_mean
from plain_agents import WinStay

IID = "StochasticBandit-v0"
GAME = {"arms": 3, "horizon": 20}
pytestmark = pytest.mark.filterwarnings("ignore:.*needs a longer horizon")


def assert_same(one, other):
    assert list(one) == list(other)
    for key in one:
        np.testing.assert_array_equal(one[key], other[key], key)


@pytest.mark.parametrize("env_id", bandit_ids())
def test_every_id_gives_the_runs_of_compare_and_of_a_loop_by_hand(env_id):
    env = gym.make(env_id, horizon=12)
    game = bandit_envs.describe(env)
    if not (name := family_of(game).baseline):
        pytest.skip("no agent of ours plays it")
    history = record(env, name, runs=3, seed=4)
    runs = compare(env, name, runs=3, seed=4).runs
    assert history["seed"].tolist() == runs.seed.tolist()
    np.testing.assert_allclose(history["regret"], runs.regret, atol=1e-6)
    assert_same(
        record(gym.Wrapper(env), name, runs=3, seed=4, keep=["loss"]), {"loss": history["loss"]}
    )
    agent, seed = make_agent(name), int(history["seed"][2])
    agent.reset(env, seed)
    observation, _ = env.reset(seed=seed)
    for t in range(12):
        action = agent.act(observation)
        if "p" in history:
            assert history["p"][2, t].tolist() == agent.policy().tolist()
        if game.takes_declared:
            bandit_envs.declare(env, agent.policy())
        observation, _, _, _, info = env.step(action)
        agent.observe(observation, info)
        assert history["loss"][2, t] == observation[0]
        np.testing.assert_array_equal(history[game.played][2, t], info[game.played])


def test_the_shapes_and_every_arms_losses():
    history = record(IID, "exp3", runs=5, env_kwargs=GAME)
    shapes = {"seed": (5,), "regret": (5,), "arm": (5, 20), "loss": (5, 20)}
    shapes |= {"p": (5, 20, 3), "losses": (5, 20, 3), "means": (5, 3)}
    assert {key: values.shape for key, values in history.items()} == shapes
    assert all(x.flags.c_contiguous and x.dtype in (np.int64, float) for x in history.values())
    env = FullInformation(gym.make(IID, **GAME))
    env.reset(seed=int(history["seed"][3]))
    assert [env.step(0)[-1]["losses"].tolist() for _ in range(20)] == history["losses"][3].tolist()
    best = history["losses"].sum(axis=1).min(axis=1)
    assert (history["loss"].sum(axis=1) - best == history["regret"]).all()


@pytest.mark.parametrize(
    ("env_id", "game", "moves"),
    [
        (IID, {"loss_range": (2, 5), "noise": "uniform"}, False),
        (IID, {"prior": lambda rng: rng.normal(3, 2, 4), "noise": "gaussian"}, False),
        (IID, {"means": lambda t: [t / 40, 0.5]}, True),
        ("LowerBoundBandit-v0", {"gap": 0.4}, False),
        ("ConstrainedBandit-v0", {}, True),
        ("SwitchingBandit-v0", {}, True),
        ("AdversarialBandit-v0", {}, True),
        ("DelayedBandit-v0", {}, True),
        ("ContextualBandit-v0", {}, True),
        ("LinearBandit-v0", {"vectors": [[1, 0], [0.5, -1], [0, 2]]}, False),
        ("MixedBandit-v0", {"games": [IID, "LowerBoundBandit-v0"]}, False),
        ("MixedBandit-v0", {"games": [IID, "SwitchingBandit-v0"]}, True),
    ],
)
@pytest.mark.filterwarnings("ignore:.*needs bounded")
def test_the_means_are_those_of_the_losses(env_id, game, moves):
    history = record(env_id, "uniform", runs=200, env_kwargs=game | {"horizon": 40})
    losses, means = history["losses"], history["means"]
    assert means.ndim == (3 if moves else 2)
    means = np.broadcast_to(means if moves else means[:, None], losses.shape)
    assert_mean((losses - means).ravel(), 0)
    assert_mean(((losses - means) * (means - means.mean())).ravel(), 0)


def test_what_is_unknown_is_left_out():
    assert set(record("AdaptiveGreedyAdversary-v0", "exp3", runs=1)) & {"means", "p"} == {"p"}
    assert "means" not in record("MixedBandit-v0", "exp3", runs=1)

    class First(BatchAgent):
        def choose(self, obs):
            return np.zeros(len(obs), int)

    assert "p" not in record(IID, First(), runs=2, env_kwargs=GAME)
    with pytest.warns(UserWarning, match="means: unknown in this game"):
        assert list(record("AdaptiveGreedyAdversary-v0", "exp3", keep=["arm", "means"])) == ["arm"]
    with pytest.raises(ValueError, match="Did you mean 'arm'"):
        record(IID, "exp3", keep=["arms"])


@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_costly_policy_is_worked_out_and_changes_no_run(wrap):
    env = wrap(gym.make(IID, **GAME))
    history = record(env, "thompson", runs=3)
    assert history["regret"].tolist() == compare(env, "thompson", runs=3).runs.regret.tolist()
    run = trace(env, "thompson", history["seed"][1])
    np.testing.assert_allclose(history["p"][1], run[["p_0", "p_1", "p_2"]])
    np.testing.assert_allclose(history["p"][:, 0], 1 / 3, atol=1e-6)


def test_contexts_are_those_shown_before_each_round():
    game = {"means": [[0, 1], [1, 0]], "horizon": 30}
    history = record("ContextualBandit-v0", "exp3-context", runs=4, env_kwargs=game)
    assert (history["loss"] == (history["arm"] != history["context"])).all()
    features = np.random.default_rng(0).normal(size=(30, 2))
    game = {"features": features, "labels": (features[:, 0] > 0).astype(int), "scale": False}
    history = record("ContextualBandit-v0", "linucb", runs=4, env_kwargs=game)
    assert (history["losses"].argmin(axis=2) == (history["context"][..., 0] > 0)).all()


def test_points_and_pairs_of_points():
    game = {"horizon": 9, "dim": 3}
    history = record("BanditConvex-v0", "bgd", runs=2, env_kwargs=game)
    assert list(history) == ["seed", "regret", "point", "loss"]
    pairs = record("BanditConvex-v0", "two-point", runs=2, env_kwargs=game)
    assert (history["point"].shape, pairs["point"].shape) == ((2, 9, 3), (2, 9, 2, 3))
    run = trace("BanditConvex-v0", "two-point", pairs["seed"][1], env_kwargs=game)
    np.testing.assert_array_equal(pairs["point"][1, :, 1], run[["x2_0", "x2_1", "x2_2"]])


def test_a_one_run_agent():
    history = record(IID, WinStay(), runs=4, env_kwargs=GAME)
    stays = history["arm"][:, 1:] == history["arm"][:, :-1]
    assert (stays == (history["loss"][:, :-1] == 0)).all()


def test_runs_that_a_wrapper_ends_early_are_padded():
    class Until(gym.Wrapper):
        def step(self, action):
            observation, reward, terminated, _, info = self.env.step(action)
            return observation, reward, terminated, observation[0] == 1, info

    history = record(lambda: Until(gym.make(IID, **GAME)), "exp3", runs=20)
    played = np.arange(20) < history["rounds"][:, None]
    assert ((history["arm"] >= 0) == played).all() and (np.isnan(history["loss"]) != played).all()


def test_a_users_agent_is_checked():
    class Global(BatchAgent):
        def choose(self, obs):
            return np.random.randint(3, size=len(obs))  # noqa: NPY002

    with pytest.raises(ValueError, match="does not replay"):
        record(IID, Global(), env_kwargs=GAME)


def test_a_record_too_large_is_refused_with_parts_that_give_the_same_runs(monkeypatch):
    monkeypatch.setattr(recording, "_COMPILED_PIECE_BYTES", 10_000)
    whole = record(IID, Exp3(), runs=30, env_kwargs=GAME)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=40_000))
    with pytest.raises(ValueError, match=re.escape("runs=range(0, 10), then runs=range(10, 20)")):
        record(IID, Exp3(), runs=30, env_kwargs=GAME)
    parts = [record(IID, Exp3(), runs=range(x, x + 10), env_kwargs=GAME) for x in (0, 10, 20)]
    assert_same(whole, {key: np.concatenate([part[key] for part in parts]) for key in whole})
    with pytest.raises(ValueError, match="Even one run is too long"):
        record(IID, Exp3(), env_kwargs={"horizon": 10**9})


def test_the_command(cli, tmp_path):
    command = ["record", IID, "exp3", "--set", "arms=3", "--set", "horizon=20", "--runs", 4]
    history = record(IID, "exp3", runs=range(2, 6), env_kwargs=GAME)
    arrays, table = tmp_path / "runs.npz", tmp_path / "runs.parquet"
    for path in arrays, table, arrays, table:
        assert cli(*command, "--first", 2, "--out", path)[0] == 0
    assert_same(dict(np.load(arrays)), history)
    rows = pd.read_parquet(table).query("seed == @history['seed'][1]")
    assert rows["round"].tolist() == list(range(1, 21))
    assert rows["arm"].tolist() == history["arm"][1].tolist()
    assert rows["losses_2"].tolist() == history["losses"][1, :, 2].tolist()
    assert set(rows["means_1"]) == {history["means"][1, 1]}
    assert cli(*command, "--keep", "arm,loss", "--out", arrays)[0] == 0
    assert list(np.load(arrays)) == ["seed", "arm", "loss"]
    np.savez(arrays, losses=np.eye(2))
    assert "is not a record" in cli(*command, "--out", arrays)[2]
    assert "end its name in" in cli(*command, "--out", tmp_path / "runs.csv")[2]


def test_a_convex_game_with_delays_and_a_cost_of_moving():
    plain = gym.make("BanditConvex-v0", horizon=20, noise=0)
    moving, late = SwitchingCost(plain, 0.5), DelayedFeedback(plain, 3)

    class Swinging(BatchAgent):
        side = 0.25

        def choose(self, obs):
            self.side = -self.side
            return np.tile([self.side, 0], (len(obs), 1))

    costs, charged, delayed = (record(x, Swinging(), runs=2)["loss"] for x in (plain, moving, late))
    np.testing.assert_allclose(charged - costs, [[0] + [0.25] * 19] * 2, atol=1e-12)
    np.testing.assert_allclose(delayed[:, 3:-1], costs[:, :-4])
    np.testing.assert_allclose(delayed[:, -1], costs[:, -4:].sum(axis=1))  # All that is left.
    for env in moving, late:
        run = trace(env, "bgd", 1)
        pd.testing.assert_frame_equal(
            run, trace(gym.Wrapper(env), "bgd", 1).join(run.filter(like="y_"))
        )
