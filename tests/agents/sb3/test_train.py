"""`train`, its command, the callback and the examples."""

import runpy
import shlex
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from helpers import ROOT

pytest.importorskip("sb3_contrib")

import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import KVWriter, Logger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bandit_agents import compare, play
from bandit_agents.sb3 import RegretCallback, connect, make_vec_env, train
from bandit_agents.sb3.training import ALGORITHMS
from bandit_envs.arms.features import PER_ARM
from bandit_envs.convex import Ball
from bandit_envs.core.features import HEADER

ID, GAME = "StochasticBandit-v0", {"arms": 3, "horizon": 50}
SET = ["--set", "arms=3", "--set", "horizon=50"]


@pytest.fixture(scope="module")
def model():
    return train(ID, env_kwargs=GAME, steps=128_000)


def test_a_short_training_beats_exp3_in_any_units(model):
    def regrets(**game):
        runs = compare(ID, {"ppo": model, "exp3": "exp3"}, env_kwargs=GAME | game, runs=500).runs
        return [runs.regret[runs.agent == agent].to_numpy() for agent in ("ppo", "exp3")]

    ours, exp3 = regrets()
    assert ours.mean() < 0.6 * exp3.mean()
    np.testing.assert_allclose(regrets(loss_range=(-5, 995))[0], 1000 * ours, atol=1e-6)


def test_a_short_training_beats_the_centre_of_a_far_domain():
    game = {"domain": Ball(2, 50, 7), "horizon": 50}
    agents = {"ppo": train("BanditConvex-v0", env_kwargs=game, steps=200_000), "centre": "centre"}
    ours, centre = compare("BanditConvex-v0", agents, env_kwargs=game).summary().regret
    assert ours < 0.7 * centre


def test_the_least_loss_against_the_threshold_adversary_is_all_regret():
    env = gym.make("AdaptiveEXP3Adversary-v0", horizon=200)
    env.reset(seed=0)
    p = np.array([env.threshold, 1 - env.threshold])
    *_, info = [env.step(p) for _ in range(200)][-1]
    assert info["best_loss"] == 0
    assert info["expected_regret"] == pytest.approx(3 * 200**0.5)


def test_relabelling_the_arms_relabels_p(model):
    seen = np.random.default_rng(0).random((9, HEADER + 3 * PER_ARM))
    arms = seen[:, HEADER:].reshape(9, 3, PER_ARM)
    relabelled = np.hstack([seen[:, :HEADER], arms[:, [2, 0, 1]].reshape(9, -1)])
    with torch.no_grad():
        p, q = (
            model.policy.get_distribution(torch.tensor(x)).distribution.probs.numpy()
            for x in (seen, relabelled)
        )
    assert np.ptp(p) > 0.1
    np.testing.assert_allclose(q, p[:, [2, 0, 1]], atol=1e-5)


def test_the_seed_sets_the_policy_whatever_the_units():
    def weights(seed, **game):
        trained = train(ID, env_kwargs=GAME | game, steps=200, seed=seed)
        return trained.policy.parameters_to_vector()

    np.testing.assert_allclose(weights(1), weights(1, loss_range=(0, 1024)), atol=1e-6)
    assert not np.allclose(weights(1), weights(2))


def test_training_does_not_meet_the_games_of_small_seeds():
    class Losses(BaseCallback):
        seen = []

        def _on_step(self):
            self.seen.append(self.locals["infos"][0].get("best_loss"))
            return True

    game = GAME | {"noise": "uniform"}
    train(ID, env_kwargs=game, steps=50, callback=Losses())
    assert Losses.seen[49] != pytest.approx(play(gym.make(ID, **game), "exp3", 0).best_loss)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_the_file_is_an_ordinary_model_that_compare_plays(algo, cli, tmp_path):
    out = tmp_path / "policy.zip"
    _, advice, _ = cli("train", ID, *SET, "--algo", algo, "--steps", "1.2e2", "--out", out)
    assert cli(*shlex.split(advice.splitlines()[-1])[1:])[0] == 0
    assert list(tmp_path.iterdir()) == [out]
    loaded = ALGORITHMS[algo].model_class.load(out)
    assert loaded.bandit_envs["actions"] == ("distribution" if algo in ("sac", "td3") else "arm")
    status, table, errors = cli("compare", "AdaptiveGreedyAdversary-v0", "exp3", out, *SET)
    assert status == 0, errors
    assert "policy.zip" in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--algo", "pop"], "unknown algorithm"),
        (["--steps", "0"], "steps"),
        (["--seed", "-1"], "seed"),
        (["--reward", "gain"], "unknown reward"),
        (["--out", "missing/policy.zip"], "cannot write"),
        (["--out", "policy.pt"], ".zip"),
        (["--set", "arms=5000"], "1,000"),
        (["--algo", "dqn", "--set", "actions=distribution"], "cannot play"),
        (["--set", "horizon=1e7"], "too few"),
        (["--caution", "1"], "only to --robust"),
        (["--robust", "--reward", "loss"], "do not apply"),
    ],
)
def test_bad_input_is_refused_before_training(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, errors = cli("train", ID, *arguments)
    assert status == 1
    assert message in errors
    assert list(tmp_path.iterdir()) == []


def test_a_policy_is_replaced_only_by_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "policy.zip").write_text("hours of work")
    assert "--out" in cli("train", ID, "--steps", 50)[2]
    assert path.read_text() == "hours of work"


def test_without_sb3_the_rest_works_and_train_names_the_extra(tmp_path):
    program = """if True:
        import sys
        sys.modules.update(stable_baselines3=None, torch=None)
        import gymnasium as gym
        from bandit_agents import play
        from bandit_agents.cli import main
        from bandit_envs.wrappers import HistoryFeatures
        print(play(HistoryFeatures(gym.make("StochasticBandit-v0", means=[1, 1])), "exp3").loss)
        main(["train", "StochasticBandit-v0"])
    """
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=tmp_path)
    assert run.stdout.strip() == b"1000.0", run.stderr.decode()
    assert b"bandit-envs[sb3]" in run.stderr
    assert b"Traceback" not in run.stderr


class Dumps(KVWriter, list):
    def write(self, key_values, key_excluded, step=0):
        self.append(dict(key_values))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("native", [True, False])
def test_the_callback_logs_regret_beside_a_baseline(algorithm, native):
    # Every fixed arm loses at least 0, and one exactly 0: regret is then minus the return.
    game = {"means": [0, 0.5], "horizon": 8}
    env = make_vec_env(ID, 2, **game) if native else gym.make(ID, **game)
    model = algorithm("MlpPolicy", env, **{"n_steps": 64} if algorithm is PPO else {})
    model.set_logger(Logger(None, [dumps := Dumps()]))
    connect(model)
    model.learn(64, RegretCallback("exp3-ix"))
    logged, baseline = dumps[-1], compare(ID, "exp3-ix", env_kwargs=game).runs
    assert logged["regret/policy"] == pytest.approx(-logged["rollout/ep_rew_mean"])
    assert logged["regret/exp3-ix"] == pytest.approx(baseline.regret.mean())
    assert 0 < logged["expected_regret/policy"] < 8


@pytest.mark.parametrize(("env_id", "baseline"), [(ID, "exp3"), ("BanditConvex-v0", "bgd")])
def test_regret_reaches_tensorboard(env_id, baseline, tmp_path):
    train(env_id, env_kwargs={"horizon": 50}, steps=100, tensorboard=tmp_path)
    tags = EventAccumulator(str(tmp_path / "PPO_1")).Reload().Tags()["scalars"]
    assert {"regret/policy", f"regret/{baseline}", "loss/policy"} <= set(tags)


@pytest.mark.parametrize(
    ("example", "sizes", "rows"),
    [
        ("ppo_against_exp3", {"steps": 200, "runs": 5}, ["ppo", "exp3"]),
        ("dqn_against_adversary", {"steps": 400, "runs": 5}, ["dqn", "exp3"]),
        ("torch_loop", {"updates": 2, "copies": 4}, ["update 1", "exp3"]),
        ("sac_against_bgd", {"steps": 150, "runs": 5}, ["sac", "bgd"]),
    ],
)
def test_examples(example, sizes, rows, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"))["main"](horizon=10, **sizes)
    printed = capsys.readouterr().out
    assert [row for row in rows if row not in printed] == []


@pytest.mark.parametrize(
    ("kind", "more", "differing"),
    [
        (PPO, {}, None),
        (PPO, {"learning_rate": lambda left: 0.1 * left}, "learning_rate"),
        (PPO, {"clip_range": 0.01}, "clip_range"),
        (PPO, {"policy_kwargs": {"activation_fn": torch.nn.ReLU}}, "layer"),
        (A2C, {}, "n_epochs"),
    ],
)
def test_only_seeds_of_one_training_are_one_method(kind, more, differing, tmp_path):
    shared = {"learning_rate": lambda left: 1e-3 * left, "n_steps": 64, "gae_lambda": 0.9}
    first = PPO("MlpPolicy", gym.make(ID, **GAME), seed=0, **shared)
    kind("MlpPolicy", gym.make(ID, **GAME), seed=1, **shared | more).save(tmp_path / "other.zip")
    method = {"method": [first, str(tmp_path / "other.zip")]}
    if differing:
        with pytest.raises(ValueError, match=f"mixes two trainings.*{differing} is"):
            compare(ID, method, env_kwargs=GAME, runs=2)
    else:
        assert compare(ID, method, env_kwargs=GAME, runs=2).summary().training_seeds[0] == 2
