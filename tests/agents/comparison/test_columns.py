"""A column holds what its name says."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from bandit_agents import Exp3, compare, play
from bandit_agents.cli.summary import print_leaderboard, print_summary
from bandit_envs.convex import Absolute, CertificateError, Function
from bandit_envs.convex.hindsight import solve
from bandit_envs.convex.hindsight.certificate import UnprovedError
from bandit_envs.wrappers import BatchAdversary, HistoryFeatures, ThresholdAdversary
from helpers import assert_mean
from plain_agents import PlainExp3, WinStay

IID, CONVEX = "StochasticBandit-v0", "BanditConvex-v0"


def two_arms(horizon=300, **more):
    return gym.make(IID, means=[0.2, 0.8], horizon=horizon, **more)


def pseudo(choose):
    kind = type("Mine", (BatchAdversary,), {"choose_losses": lambda self, p, x: choose(x)})
    results = compare(lambda: kind(gym.make(IID, arms=2, horizon=100)), ["uniform"], runs=1000)
    return results.runs.pseudo_regret


def test_pseudo_regret_over_drawn_means():
    replaced = compare(lambda: ThresholdAdversary(gym.make(IID, arms=2), 0.1), ["uniform"]).runs
    assert_mean(replaced.pseudo_regret, 500)
    assert_mean(pseudo(lambda losses: 0 * losses + [1, 0]), 50)
    assert_mean(pseudo(lambda losses: losses / 2), 100 / 12)  # The means are 1/3 apart on average.
    assert pseudo(lambda losses: losses / 2 + [0.2, 0]).isna().all()


class Stopping(gym.Wrapper):
    def __init__(self, env, rounds):
        super().__init__(env)
        self.rounds = rounds

    def step(self, action):
        obs, reward, ended, _, info = super().step(action)
        return obs, reward, ended, self.unwrapped.round >= self.rounds(self.np_random_seed), info


@pytest.mark.parametrize(
    "cut", [lambda x: wrappers.TimeLimit(x, 70), lambda x: Stopping(x, lambda _: 70)]
)
def test_a_run_cut_short_has_the_rounds_that_it_played(cut):
    results = compare(lambda: cut(two_arms(5000)), ["uniform"], runs=40)
    assert set(results.runs.horizon) == {70} and "rounds" not in results.runs
    assert_mean(results.runs.regret / 70, 0.3)
    assert results.leaderboard().worst[0] == pytest.approx(results.runs.regret.mean() / 140**0.5)
    end = results.curves.iloc[-1]
    assert (end["round"], end.regret) == (70, pytest.approx(results.runs.regret.mean()))


def test_runs_of_several_lengths_stay_one_match():
    def make(horizon):
        return Stopping(two_arms(horizon), lambda seed: min(horizon // 2, 200) + seed % 2 * 10)

    results = compare(make, ["uniform"], runs=20, horizons=[100, 4000])
    summary = results.summary()
    assert summary.rounds.tolist() == [55, 205]
    assert results.leaderboard().worst[0] == pytest.approx(
        max(summary.regret / np.sqrt(2 * summary.rounds))
    )
    assert results.growth().exponent[0] == pytest.approx(1, abs=0.15)


def test_horizons_cut_to_one_length_are_not_merged():
    settings = {"max_episode_steps": 10}
    summary = compare(IID, ["exp3"], env_kwargs=settings, horizons=[50, 99]).summary()
    assert summary[["horizon", "rounds", "runs"]].to_numpy().tolist() == [
        [50, 10, 100],
        [99, 10, 100],
    ]


def test_arms_that_do_not_follow_p_are_refused():
    class Greedy(PlainExp3):
        def draw(self, p):
            return p.argmax()

        def policy(self):
            return np.array([0.6, 0.4])

    for env, agent in (
        (wrappers.TransformAction(two_arms(), lambda x: 1 - x, None), "exp3"),
        (two_arms(), Greedy()),
    ):
        with pytest.raises(ValueError, match="do not follow the declared p_t"):
            play(env, agent, 0)


def test_a_constant_changes_no_regret():
    table = np.random.default_rng(0).integers(9, size=(3000, 3)) / 8
    regrets = ["dynamic", "swap", "switching:2", "policy"]
    plain, shifted = (
        compare("AdversarialBandit-v0", ["ucb1"], env_kwargs={"losses": x}, regrets=regrets, runs=2)
        for x in (table, table + 2.0**48)
    )
    columns = ["regret", "expected_regret", "dynamic_regret", "swap_regret", "switching_2_regret"]
    assert shifted.runs.loss[0] > 2.0**59
    np.testing.assert_equal(*(x.runs[columns].to_numpy() for x in (shifted, plain)))


@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
@pytest.mark.parametrize("gradient", [None, lambda t, x: np.sign(x - [0.3, -0.2])])
def test_a_constant_does_not_loosen_the_certificate(offset, gradient):
    cost = Function(
        lambda t, x: offset + abs(x - [0.3, -0.2]).sum(), offset + 3, gradient=gradient, fixed=True
    )
    assert play(gym.make(CONVEX, cost=cost), "centre").regret == pytest.approx(500, abs=0.02)


def test_an_outlier_changes_no_regret():
    features = np.random.default_rng(0).normal(size=(200, 2))
    labels = np.tile(features @ [0.3, -0.2], (2, 1))
    labels[:, 0] = 10, 1e9
    near, far = (
        play(gym.make(CONVEX, cost=Absolute(features, y)), "centre").regret for y in labels
    )
    assert far == pytest.approx(near, abs=1e-3) and near > 30


def test_a_linear_cost_never_fails():
    cost = Function(lambda t, x: 1 - x[0], 30, fixed=True)
    assert play(gym.make(CONVEX, cost=cost, dim=5), "centre").regret == pytest.approx(1000)


def test_a_best_point_that_a_point_played_beats_is_an_error():
    cost = Function(
        lambda t, x: round(np.sum((x - [0.6, 0]) ** 2), 1), 3, gradient=lambda t, x: [0, 0]
    )
    with pytest.raises(CertificateError, match="was played"):
        play(gym.make(CONVEX, cost=cost, horizon=300), "residual", 0)


def test_a_failed_solve_keeps_the_losses_and_the_other_runs(monkeypatch):
    game = {"cost": "absolute", "schedule": "iid", "horizon": 20}
    right = compare(CONVEX, ["residual"], env_kwargs=game, runs=3, jobs=1).runs
    minimize, doomed = solve.minimize, right.best_loss[1]

    def failing(totals):
        failed = np.nan, np.full(2, np.nan), UnprovedError("could not be proved")
        return [failed if found[0] == doomed else found for found in minimize(totals)]

    monkeypatch.setattr("bandit_envs.convex.hindsight.best.minimize", failing)
    with pytest.warns(UserWarning, match="a loss but no regret"):
        results = compare(CONVEX, ["residual"], env_kwargs=game, runs=3, jobs=1)
    assert results.runs.loss.equals(right.loss)
    assert results.runs.regret.equals(right.regret.where(right.run != 1))
    assert np.isnan(results.summary().regret[0]) and np.isnan(results.leaderboard().worst[0])
    with pytest.raises(CertificateError) as info:
        play(gym.make(CONVEX, **game), "residual", right.seed[1])
    assert info.value.score.loss == right.loss[1]


ENCODERS = [
    lambda env: wrappers.FlattenObservation(wrappers.FrameStackObservation(env, 4)),
    lambda env: wrappers.RescaleObservation(env, 0, 0.5),
    lambda env: wrappers.NormalizeObservation(HistoryFeatures(env)),
]


@pytest.mark.parametrize("encode", ENCODERS)
@pytest.mark.parametrize("agent", ["exp3", WinStay()])
def test_agents_see_the_loss_beneath_a_re_encoding(encode, agent):
    def flipped():
        return wrappers.TransformObservation(two_arms(), lambda obs: 1 - obs, None)

    for make in two_arms, flipped:
        assert play(encode(make()), agent, 0).loss == play(make(), agent, 0).loss
    assert play(flipped(), agent, 0).loss > play(two_arms(), agent, 0).loss + 50


@pytest.mark.parametrize("encode", ENCODERS)
def test_what_cannot_see_past_a_re_encoding_refuses_it(encode):
    for attempt in Exp3().reset, HistoryFeatures:
        with pytest.raises(ValueError, match="re-encodes the observation"):
            attempt(encode(two_arms()))
    with pytest.raises(ValueError, match="re-encodes the observation"):
        HistoryFeatures(wrappers.vector.NormalizeObservation(gym.make_vec(IID, 2)))


def test_rescaled_actions_are_refused():
    env = wrappers.RescaleAction(two_arms(actions="distribution"), np.float32(0), np.float32(1))
    with pytest.raises(ValueError, match="RescaleAction takes others"):
        play(env, "exp3")


def test_control_characters_never_reach_the_terminal(capsys):
    results = compare({"a\x1b[2J": IID}, {"b\x07\x9b": "exp3"}, runs=2)
    for form in "table", "csv", "json":
        print_summary(results, form)
    print_leaderboard(results)
    assert not set("\x1b\x07\x9b") & set(capsys.readouterr().out + repr(results))


def test_many_arms_times_many_runs_are_bounded_or_refused():
    game = {"arms": 10**5, "horizon": 1}
    with pytest.raises(ValueError, match="limit"):
        gym.make_vec("AdaptiveGreedyAdversary-v0", 10**4, **game)
    with pytest.raises(ValueError, match="limit"):
        compare(
            "AdaptiveGreedyAdversary-v0", "uniform", env_kwargs=game, runs=999, regrets="pseudo"
        )
