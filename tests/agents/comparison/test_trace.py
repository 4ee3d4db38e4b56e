"""`trace` against `play`, and against a run stepped by hand."""

import io

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import bandit_envs
from bandit_agents import BatchAgent, Exp3, compare, make_agent, play, plot_trace, trace
from bandit_agents.comparison import trace as tracing
from bandit_agents.core.family import family_of
from bandit_envs.registration import bandit_ids
from bandit_envs.wrappers import SwitchingCost, TwoPointFeedback

SCORES = ["loss", "regret", "best_loss"]
pytestmark = pytest.mark.filterwarnings("ignore:.*needs a longer horizon", "ignore:.*needs bounded")


class Alternating(BatchAgent):
    """Plays the adversary's side."""

    def begin(self, game, runs, rng):
        self.losses = np.eye(game.width)[[0] * runs]

    def choose(self, obs):
        self.losses = 1 - self.losses
        return self.losses


@pytest.fixture(autouse=True)
def short_stretches(monkeypatch):
    monkeypatch.setattr(tracing, "_STRETCH_ROWS", 7)


@pytest.mark.parametrize("env_id", bandit_ids())
def test_every_id(env_id):
    env = gym.make(env_id, horizon=30)
    agent = family_of(bandit_envs.describe(env)).baseline or Alternating()
    run, score = trace(env, agent, 5), play(env, agent, 5)
    assert run["round"].tolist() == list(range(1, 31))
    assert run[SCORES].iloc[-1].tolist() == [getattr(score, name) for name in SCORES]
    # A wrapper of a user's sends the run through env.step, where each row is scored on its own.
    stepped = trace(gym.Wrapper(env), agent, 5)
    assert all(name.startswith("y_") for name in set(run) - set(stepped))
    pd.testing.assert_frame_equal(run[stepped.columns], stepped)
    for way, whole in (env, run), (gym.Wrapper(env), stepped):
        thinned = trace(way, agent, 5, every=4)
        pd.testing.assert_frame_equal(
            thinned, whole.iloc[[*range(3, 30, 4), 29]].reset_index(drop=True)
        )
    assert plot_trace(run)._repr_png_().startswith(b"\x89PNG")


def test_rows_against_a_table_by_hand():
    losses = 5 + np.random.default_rng(0).random((40, 3))
    game = {"losses": losses, "loss_range": (5, 6)}
    run = trace("AdversarialBandit-v0", Exp3(eta=0.2), 1, env_kwargs=game)
    paid, best = losses[np.arange(40), run["arm"]], losses.cumsum(axis=0).min(axis=1)
    p, totals = run[["p_0", "p_1", "p_2"]].to_numpy(), np.zeros(3)
    for t, arm in enumerate(run["arm"]):
        assert p[t] == pytest.approx(np.exp(-0.2 * totals) / np.exp(-0.2 * totals).sum())
        totals[arm] += (paid[t] - 5) / p[t, arm]
    expected = (p * losses).sum(axis=1).cumsum() - best
    wanted = np.column_stack([paid, paid.cumsum(), paid.cumsum() - best, expected])
    np.testing.assert_allclose(
        run[["observed", "loss", "regret", "expected_regret"]], wanted, atol=1e-9
    )


@pytest.mark.parametrize(
    ("make", "agent", "columns"),
    [
        (lambda: gym.make("StochasticBandit-v0", horizon=20), "thompson", ["p_9"]),
        (lambda: SwitchingCost(gym.make("StochasticBandit-v0", horizon=20), 0.5), "exp3", ["p_9"]),
        (lambda: gym.make("StochasticBandit-v0", max_episode_steps=9), "exp3", ["p_9"]),
        (lambda: TwoPointFeedback(gym.make("BanditConvex-v0", horizon=20)), "two-point", ["x2_1"]),
    ],
)
def test_rows_against_a_loop_by_hand(make, agent, columns):
    env, player, rows = make(), make_agent(agent), []
    run = trace(make, agent, 2)
    player.reset(env, seed=2)
    env.reset(seed=2)
    for _ in range(len(run)):
        observation, _, terminated, truncated, info = env.step(player.act())
        player.observe(observation, info)
        rows.append([observation[0], bandit_envs.score(env).regret])
    assert (terminated or truncated) and run[columns].notna().all(axis=None)
    np.testing.assert_allclose(run[["observed", "regret"]], rows, atol=1e-9)


def test_a_solver_is_called_for_fifty_rows():
    run = trace("Portfolio-v0", "bgd", env_kwargs={"horizon": 150})
    assert run["round"][run["regret"].notna()].tolist() == list(range(3, 151, 3))
    np.testing.assert_allclose(run["loss"], run["observed"].cumsum(), atol=1e-9)


def test_the_picture_follows_each_context():
    game = {"means": [[0, 1], [1, 0]], "horizon": 300}
    run = trace("ContextualBandit-v0", "exp3-context", env_kwargs=game)
    assert run["observed"].tolist() == (run["arm"] != run["context"]).tolist()
    axes = plot_trace(run).axes[0]
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert labels == ["arm 0 in context 0", "arm 1 in context 1"]
    assert list(axes.lines[1].get_ydata()) == run.query("context == 1")["p_1"].tolist()


def test_the_picture_of_a_deterministic_agent_shows_its_arms():
    run = trace("StochasticBandit-v0", "ucb1", env_kwargs={"means": [0.6, 0.6, 0.1], "horizon": 50})
    played, best = plot_trace(run).axes[0].lines
    assert list(played.get_ydata()) == run["arm"].tolist()
    assert list(best.get_ydata()) == [2, 2]


def test_a_row_of_a_comparison_is_traced():
    row = compare("AdaptiveEXP3Adversary-v0", "exp3-gain", runs=3).runs.iloc[2]
    assert trace(row.env, row.agent, row.seed, every=10**6)["regret"].tolist() == [row.regret]


def test_a_trace_too_large_is_refused():
    with pytest.raises(ValueError, match="every at least 3"):
        trace("StochasticBandit-v0", "exp3", env_kwargs={"horizon": 10**7})


def test_the_command(cli, tmp_path):
    command = ["trace", "StochasticBandit-v0", "exp3", "--set", "horizon=50", "--seed", 3]
    printed = pd.read_csv(io.StringIO(cli(*command)[1]))
    run = trace("StochasticBandit-v0", "exp3", 3, env_kwargs={"horizon": 50})
    pd.testing.assert_frame_equal(printed, run, rtol=1e-12)
    table, picture = tmp_path / "run.csv", tmp_path / "run.png"
    for _ in range(2):
        assert cli(*command, "--every", 20, "--out", table, "--plot", picture) == (0, "", "")
    assert pd.read_csv(table)["round"].tolist() == [20, 40, 50] and picture.stat().st_size
    table.write_text("my,own\n1,2\n")
    assert "is not a trace" in cli(*command, "--out", table)[2]


def test_a_wrapper_may_play_several_rounds_a_step_and_end_the_run_early():
    class Twice(gym.Wrapper):
        def step(self, action):
            self.env.step(action)
            observation, reward, terminated, _, info = self.env.step(action)
            return observation, reward, terminated, self.unwrapped.round == 14, info

    env = Twice(gym.make("StochasticBandit-v0", horizon=30))
    run = trace(env, "uniform")
    assert run["round"].tolist() == [2, 4, 6, 8, 10, 12, 14]
    assert run["loss"].iloc[-1] == play(env, "uniform", 0).loss
    thinned = trace(env, "uniform", every=3)
    pd.testing.assert_frame_equal(thinned, run.iloc[[2, 5, 6]].reset_index(drop=True))
