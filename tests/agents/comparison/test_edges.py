"""Where a user's code meets ours: right programs play, and wrong ones hear the true cause."""

import threading
import warnings

import gymnasium as gym
import numpy as np
import pytest
from matplotlib.font_manager import findSystemFonts, get_font

from bandit_agents import BatchAgent, Batched, attack, compare, play, tournament, train_robust
from bandit_envs import describe
from bandit_envs.convex import Function
from bandit_envs.wrappers import AdaptiveConvexAdversary, BatchAdversary
from helpers import assert_mean

IID, CONVEX = "StochasticBandit-v0", "BanditConvex-v0"
GAME = {"means": [0, 1], "horizon": 20}


class Sampling:
    def reset(self, env, seed):
        self.space = env.action_space
        self.space.seed(seed)

    def act(self):
        return self.space.sample()

    def observe(self, obs, info):
        pass


class Legacy(Sampling):
    def reset(self, env, seed):
        self.rng = np.random.RandomState(seed)

    def act(self):
        return self.rng.randint(2)


@pytest.mark.parametrize("kind", [Sampling, Legacy])
def test_any_generator_that_the_seed_sets_will_do(kind):
    assert_mean(compare(IID, kind, env_kwargs=GAME).runs.regret, 10)
    found = attack(kind, horizon=20, arms=2, effort=0.0005, runs=100)
    assert found.blind and abs(found.regret - 10) < 4 * found.stderr
    assert len(tournament("matching-pennies", [kind()], horizon=10, runs=4).runs) == 8


class DrawnOnce(BatchAgent):
    def __init__(self):
        self.rng = np.random.default_rng(1)

    def begin(self, game, runs, rng):
        self.arms = np.full(runs, self.rng.integers(2))

    def choose(self, obs):
        return self.arms


class DrawnEachRound(BatchAgent):
    def begin(self, game, runs, rng):
        self.rng = np.random.default_rng(1)

    def choose(self, obs):
        return np.full(len(obs), self.rng.integers(2))


class Flickering(BatchAdversary):
    def __init__(self, env):
        super().__init__(env)
        self.rng = np.random.default_rng(1)

    def choose_losses(self, p, losses):
        return losses * self.rng.random()


@pytest.mark.parametrize(
    ("env", "agent"),
    [
        (IID, DrawnOnce()),
        (IID, DrawnEachRound()),
        (IID, Batched(DrawnOnce())),
        (lambda **game: Flickering(gym.make(IID, **game)), "exp3"),
    ],
)
def test_a_constant_seed_is_refused_in_batches_too(env, agent):
    with pytest.raises(ValueError, match=r"same numbers from the generator \w+\.rng"):
        compare(env, [agent], env_kwargs=GAME, runs=4)


def test_a_tournament_blames_the_agent_at_fault():
    class Culprit(Sampling):
        def reset(self, env, seed):
            np.random.seed(seed)  # noqa: NPY002

        def act(self):
            return np.random.randint(2)  # noqa: NPY002

    with pytest.raises(ValueError, match=r"with Culprit in seat 1.*global generator"):
        tournament("matching-pennies", ["exp3", Culprit()], horizon=30, runs=6)


def test_an_agent_that_cannot_be_copied_is_told_what_to_do():
    agent = Sampling()
    agent.lock = threading.Lock()
    with pytest.raises(TypeError, match=r"Sampling cannot be copied.*make them in begin, reset"):
        compare(IID, [agent])


def test_two_trainings_are_not_pooled(tmp_path):
    game = {"arms": 2, "horizon": 5}
    for name, more in {"a-0": {}, "a-1": {"seed": 1}, "b": {"caution": 2}}.items():
        train_robust(IID, env_kwargs=game, steps=1000, **more).save(tmp_path / f"{name}.zip")
    assert compare(IID, str(tmp_path / "a-*.zip"), runs=2).summary().training_seeds[0] == 2
    with pytest.raises(ValueError, match=r"mixes two trainings.*caution is 0\.5"):
        compare(IID, str(tmp_path / "*.zip"), runs=2)


class Curved(AdaptiveConvexAdversary):
    bound, lipschitz, convexity, smoothness = (0, 4), 4, 2, 2

    def start(self, rng):
        self.target = np.zeros(2)

    def choose_cost(self, y):
        return lambda x, target=self.target: np.sum((x - target) ** 2)

    def observe(self, x):
        self.target = -x


class Forgetful(Curved):
    def choose_cost(self, y):
        return lambda x: np.sum((x - self.target) ** 2)


def test_a_chosen_cost_has_its_curvature_and_must_not_change_later():
    env = Curved(gym.make(CONVEX, horizon=20))
    assert (describe(env).convexity, describe(env).smoothness) == (2, 2)
    assert play(env, "bgd-strong", 0).regret > 0
    with pytest.raises(ValueError, match="asked again for hindsight"):
        play(Forgetful(gym.make(CONVEX, horizon=20)), "bgd", 0)


def test_a_cost_that_moves_away_from_the_points_played_is_not_fixed():
    cost = Function(lambda t, x: np.sum((x - (0.5 if t < 9 else -0.5)) ** 2), 6, fixed=True)
    with pytest.raises(ValueError, match="marked fixed"):
        play(gym.make(CONVEX, cost=cost, horizon=10), "centre")


class Alternating(Forgetful):
    def start(self, rng):
        self.target = np.array([0.5, 0])

    def observe(self, x):
        self.target = -self.target


@pytest.mark.parametrize(("agent", "horizon"), [("centre", 20), ("bgd", 256)])
def test_state_is_found_whatever_its_period_and_wherever_the_agent_plays(agent, horizon):
    with pytest.raises(ValueError, match="asked again for hindsight"):
        play(Alternating(gym.make(CONVEX, horizon=horizon)), agent, 0)


def test_each_arm_may_have_its_own_sigma_and_ucb_uses_it():
    sigmas = np.array([0.1, 3])
    env = gym.make(IID, means=[0, 0], noise="gaussian", sigma=sigmas, horizon=4000)
    env.reset(seed=0)
    losses = np.array([env.step(t % 2)[0][0] for t in range(4000)]).reshape(-1, 2)
    np.testing.assert_allclose(losses.std(axis=0), sigmas, rtol=4 / 4000**0.5)
    game = {"means": [0, 0.5], "noise": "gaussian", "horizon": 500}
    quiet, loud = (
        compare(IID, "ucb1", env_kwargs=game | {"sigma": sigma}, pulls=True).pulls().pulls[1]
        for sigma in ([1, 0.01], 1)
    )
    assert quiet < loud / 2


def test_a_regret_is_named_and_a_sweep_has_a_limit_on_its_runs():
    with pytest.raises(TypeError, match="regrets takes names"):
        compare(IID, "exp3", regrets=[len])
    with pytest.raises(ValueError, match="runs over all matches"):
        compare(IID, "exp3", sweep={"eta": np.linspace(0.1, 1, 100)}, runs=10**7)


def test_labels_are_drawn_in_any_script_that_the_machine_has_a_font_for(tmp_path):
    def has_glyph(font):
        try:
            return get_font(font).get_char_index(ord("学"))
        except RuntimeError:
            return False

    if not any(map(has_glyph, findSystemFonts())):
        pytest.skip("no font here has Chinese")
    results = compare(IID, {"学": "exp3"}, runs=3)
    with warnings.catch_warnings(action="error"):
        assert results.plot(tmp_path / "a.png") and results.plot_spread(tmp_path / "b.pdf")
