"""Agents in the seats of repeated games."""

import copy
import io
import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec
from scipy.special import softmax

from bandit_agents import BatchAgent, Policy, compare, play, run_study, tournament
from bandit_agents.arms.uniform import Constant
from bandit_agents.repeated.results import SCORES
from bandit_envs import parallel_env
from bandit_envs.envs.interface import game_of
from bandit_envs.repeated.seats import joint_score
from bandit_envs.wrappers import GreedyAdversary
from helpers import assert_mean
from plain_agents import PlainExp3, SendingExp3, WinStay

BIASED = "biased-rock-paper-scissors"
UNEVEN = list(np.random.default_rng(0).normal(5, 10, size=(3, 2, 4, 3)))

# Self-play for 10,000 rounds, from an independent simulation. Each mean is followed by its
# standard error: regret, swap regret, NashConv, last NashConv, and loss a round.
REFERENCE = [
    ("matching-pennies", "exp3", "77.2 3.8 90.3 3.7 .0154 .0008 .416 .013 .5 1e-9"),
    ("matching-pennies", "exp3-ix", "63.5 2.7 78.8 2.7 .0127 .0005 .331 .011 .5 1e-9"),
    (BIASED, "exp3", "108.7 3.2 160.2 3.6 .0217 .0006 .146 .008 .5 1e-9"),
    (BIASED, "swap", "155.2 2.4 161.6 2.4 .0310 .0005 .092 .004 .5 1e-9"),
    ("shapley", "exp3", "-139 55 973 39 .203 .009 .903 .010 .5404 .0007"),
    ("shapley", "exp3-ix", "-784 12 336.0 6.3 .0787 .0018 .810 .009 .5472 .0007"),
    ("shapley", "swap", "-168 15 246 16 .0553 .0034 .577 .012 .6214 .0008"),
    ("pigou", "exp3", "70.5 1.1 76.1 .9 .0340 .0005 .020 .001 .8421 .0013"),
]


class NumpyExp3(BatchAgent):
    def begin(self, game, runs, rng):
        self.totals = np.zeros((runs, game.arms))

    def choose(self, obs):
        return softmax(-0.05 * self.totals, axis=1)

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss / seen.p


@pytest.mark.parametrize(("game", "agent", "figures"), REFERENCE)
def test_reference_values(game, agent, figures):
    runs = tournament(game, agent, horizon=10_000, runs=200).runs
    columns = ["regret", "swap_regret", "nash_conv", "last_nash_conv", "loss"]
    means = runs.assign(loss=runs.loss / 10_000).groupby("run")[columns].mean()
    for column, expected in zip(
        columns, np.array(figures.split(), float).reshape(5, 2), strict=True
    ):
        assert_mean(means[column], *expected)


def test_the_identities_of_a_constant_sum_game_hold_in_every_run():
    runs = tournament(BIASED, ["exp3", "thompson", "hedge", WinStay()], horizon=60, runs=5).runs
    first, second = (runs[runs.seat == seat].reset_index() for seat in (0, 1))
    assert first.pairing.nunique() == 16
    np.testing.assert_allclose(first.nash_conv, (first.regret + second.regret) / 60, atol=1e-12)
    assert (first.loss <= 30 + first.regret + 1e-9).all()
    assert (first.loss >= 30 - second.regret - 1e-9).all()
    assert (runs.regret <= runs.swap_regret + 1e-9).all()
    assert (runs.swap_regret >= -1e-9).all()
    assert list(runs.feedback == "full") == list(runs.agent == "hedge")


def test_numpy_and_one_run_agents_give_the_compiled_runs_in_any_seat():
    agents = {"ours": "exp3:eta=0.05", "batch": NumpyExp3(), "plain": SendingExp3(0.05)}
    results = tournament("shapley", agents, horizon=40, runs=3)
    tables = results.runs[list(SCORES)].to_numpy().reshape(9, 6, -1)
    np.testing.assert_allclose(tables, np.broadcast_to(tables[0], tables.shape), atol=1e-9)
    assert len(np.unique(tables[0, :, 0])) > 2


def test_a_row_replays_through_play_its_path_and_compare():
    agents = {"plain": PlainExp3(0.001), "thompson": "thompson", "batched": "batched"}
    results = tournament(UNEVEN, agents, horizon=50, runs=2, pairings=[list(agents)])
    settings = {"game": UNEVEN, "opponent": ["thompson", "batched"], "horizon": 50}
    rows, env = results.runs[:3], gym.make("RepeatedGame-v0", **settings)
    play(env, agents["plain"], rows.seed[0])
    score = joint_score(env)
    np.testing.assert_equal([score.regret, score.swap_regret], [rows.regret, rows.swap_regret])
    for path, average in zip(*results.paths.values(), score.frequencies, strict=True):
        np.testing.assert_equal(path.average[-1], average)
        np.testing.assert_allclose(path.p.sum(axis=1), 1)
    runs = compare("RepeatedGame-v0", agents["plain"], env_kwargs=settings, runs=2, regrets="swap")
    assert list(runs.runs.swap_regret) == list(results.runs.swap_regret[::3])


def test_pettingzoo_gives_the_same_run():
    pytest.importorskip("pettingzoo")
    rows = tournament("pigou", "uniform", horizon=30, runs=1).runs
    env = parallel_env("pigou", horizon=30, actions="distribution")
    env.reset(seed=rows.seed[0])
    while env.agents:
        *_, infos = env.step(dict.fromkeys(env.agents, (0.5, 0.5)))
    assert [info["loss"] for info in infos.values()] == list(rows.loss)
    assert rows.loss.nunique() > 1


def test_the_joint_score_of_a_vector_environment_is_that_of_each_member():
    envs = gym.make_vec("RepeatedGame-v0", 3, game=UNEVEN)
    envs.reset(seed=5)
    for t in range(9):
        if t == 4:
            envs.reset(seed=5, options={"reset_mask": np.arange(3) == 1})
        envs.step(np.ones(3, int))
    together = joint_score(envs)
    for member, rounds in enumerate([9, 5, 9]):
        env = gym.make("RepeatedGame-v0", game=UNEVEN)
        env.reset(seed=5 + member)
        for _ in range(rounds):
            env.step(1)
        for name, alone in vars(joint_score(env)).items():
            rows = vars(together)[name]
            own = [x[member] for x in rows] if name == "frequencies" else rows[member]
            np.testing.assert_equal(own, alone)


def test_you_may_take_any_seat():
    settings = {"opponent": [Constant(1), Constant(2)], "seat": 1}
    env = gym.make("RepeatedGame-v0", game=UNEVEN, **settings)
    env.reset()
    assert [env.step(arm)[0][0] for arm in range(4)] == list(UNEVEN[1][1, :, 2])
    assert joint_score(env).loss == pytest.approx([own[1, :, 2].sum() for own in UNEVEN])


def test_policy_regret_replays_the_opponent():
    """Against tit for tat, defection has no regret, and loses 0.4 a round to cooperation."""

    def tit_for_tat(obs):
        return np.eye(2)[(obs[:, 0] > 0.5).astype(int)]

    settings = {"game": "prisoners-dilemma", "opponent": Policy(tit_for_tat), "horizon": 10}
    runs = compare(
        "RepeatedGame-v0", Constant(1), env_kwargs=settings, runs=2, regrets="policy"
    ).runs
    assert (runs.regret[0], runs.policy_regret[0]) == pytest.approx((0, 9 * 0.8 - 10 * 0.4))


def test_compiled_agents_stay_in_one_loop():
    for opponent, expected in ("exp3", True), (NumpyExp3(), False):
        env = gym.make("RepeatedGame-v0", opponent=opponent)
        env.reset()
        assert env.unwrapped.batch.playing.compiled == game_of(env).compiled == expected


@pytest.mark.parametrize("opponent", ["exp3", NumpyExp3(), PlainExp3(0.01)])
def test_the_opponent_starts_anew_and_is_copied_with_the_environment(opponent):
    env = gym.make("RepeatedGame-v0", opponent=opponent, horizon=30)
    episodes = []
    for _ in range(2):
        env.reset(seed=1)
        env.step(0)
        for either in copy.deepcopy(env), env:
            episodes.append([either.step(t % 2)[1] for t in range(29)])
    assert episodes == [episodes[0]] * 4


def test_a_spec_with_arrays_goes_through_json():
    env = gym.make("RepeatedGame-v0", game=UNEVEN, horizon=20)
    twin = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert play(twin, "exp3", 0) == play(env, "exp3", 0)


def test_the_cores_change_nothing():
    one, two = (tournament(UNEVEN, "exp3", horizon=20, runs=1100, jobs=n).runs for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_ppo_trains_as_it_is_and_takes_either_seat(tmp_path):
    sb3 = pytest.importorskip("stable_baselines3")
    env = gym.make("RepeatedGame-v0", horizon=20)
    model = sb3.PPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(64)
    model.save(tmp_path / "ppo.zip")
    scored = compare("RepeatedGame-v0", {"ppo": model}, env_kwargs={"horizon": 20}, runs=3).runs
    agents = {"ppo": model, "file": tmp_path / "ppo.zip", "exp3": "exp3"}
    pairings = [["ppo", "exp3"], ["exp3", "ppo"], ["exp3", "file"]]
    losses = tournament("rock-paper-scissors", agents, 20, 3, pairings=pairings).runs.loss
    assert list(losses[:6:2]) == list(scored.loss)
    assert list(losses[6:12]) == list(losses[12:])
    against = gym.make(gym.make("RepeatedGame-v0", opponent=model, horizon=20).spec)
    assert play(against, "exp3", scored.seed[0]).loss == losses[6]


class Unseeded(WinStay):
    def act(self):
        return int(np.random.default_rng().integers(2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agents": []}, "at least one agent"),
        ({"agents": ["exp3", "exp3"]}, "two agents are labelled"),
        ({"agents": ["exp3", "bgd"]}, "convex"),
        ({"pairings": [["exp3"]]}, "a label for each of 2 seats"),
        ({"pairings": [["exp3", "ucb1"]]}, "unknown label 'ucb1'"),
        ({"pairings": []}, "number of pairings"),
        ({"runs": 0}, "runs"),
        ({"horizon": 2.5}, "horizon"),
        ({"agents": ["exp3", Unseeded()], "pairings": [["exp3", "Unseeded"]]}, "not replay"),
    ],
)
def test_bad_tournaments_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        tournament(**{"game": "shapley", "agents": ["exp3"], "horizon": 40, "runs": 2} | settings)


def test_bad_seats_are_refused():
    with pytest.raises(ValueError, match="each of the 3 other seat"):
        gym.make("RepeatedGame-v0", game="pigou", opponent=["exp3"])
    with pytest.raises(ValueError, match="seat must be"):
        gym.make("RepeatedGame-v0", seat=2)
    changed = GreedyAdversary(gym.make("RepeatedGame-v0", horizon=5))
    play(changed, "exp3")
    with pytest.raises(ValueError, match="a wrapper changes the losses"):
        joint_score(changed)


def test_the_plot_puts_each_arm_at_its_corner_and_keeps_labels_as_text(tmp_path):
    agents = {r"$\no{$": Constant(1), "b": Constant(2)}
    figure = tournament(BIASED, agents, 10, 1).plot(tmp_path / "a.png", r"$\no{$ vs b")
    ends = [line.get_xydata()[-1] for axes in figure.axes for line in axes.lines]
    np.testing.assert_allclose(ends, [[1, 0]] * 2 + [[0.5, 0.75**0.5]] * 2)
    two, four, _ = tournament(UNEVEN, "uniform", 10, 1).plot().axes
    assert [set(x.lines[0].get_ydata()) for x in (two, four)] == [{1 / 2}, {1 / 4}]


def test_the_command(cli, tmp_path):
    (tmp_path / "game.json").write_text(json.dumps(np.array(UNEVEN).tolist()))
    expected = tournament(UNEVEN, ["exp3", "hedge"], horizon=100, runs=4).summary()
    command = "tournament", tmp_path / "game.json", "exp3", "hedge", "--horizon=1e2", "--runs=4"
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(cli(*command, "--csv")[1])), expected)
    assert pd.read_json(io.StringIO(cli(*command, "--json")[1])).columns.equals(expected.columns)
    assert [x["regret"] for x in json.loads(cli(*command, "--json")[1])] == list(expected.regret)
    status, out, _ = cli(*command, "--seated", "exp3")
    assert (status, out.count("exp3"), out.count("hedge (full feedback)")) == (0, 2, 1)


def test_a_study_sweeps_the_opponent(tmp_path):
    env = {"id": "RepeatedGame-v0", "set": {"horizon": 20}, "sweep": {"opponent": ["exp3", "ucb1"]}}
    runs = run_study({"agents": ["exp3"], "runs": 2, "env": [env]}, tmp_path / "out").runs
    played = tournament("rock-paper-scissors", ["exp3", "ucb1"], 20, 2).runs
    assert list(runs.loss) == list(played.loss[:8:2])


def test_a_batch_opponent_with_a_constant_seed_is_refused():
    class Alike(BatchAgent):
        def begin(self, game, runs, rng):
            self.generator = np.random.default_rng(1)

        def choose(self, obs):
            return np.full(len(obs), self.generator.integers(2))

    with pytest.raises(ValueError, match=r"same numbers from the generator Alike\.generator"):
        gym.make("RepeatedGame-v0", game="matching-pennies", opponent=Alike())
