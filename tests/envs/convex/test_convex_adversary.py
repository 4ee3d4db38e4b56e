import gymnasium as gym
import numpy as np
import pytest

import bandit_envs
from bandit_agents import compare, play
from bandit_envs.wrappers import AdaptiveConvexAdversary, GradientFeedback, TwoPointFeedback

ID = "AdaptiveConvexAdversary-v0"


def test_it_answers_the_last_point_and_never_this_one():
    env = gym.make(ID, horizon=3)
    env.reset(seed=0)
    env.step([0.5, 0])
    assert env.step([0, 0.2])[0] == pytest.approx((0.5**2 + 0.2**2) / 2.25)
    assert env.step([0, -0.5])[0] == pytest.approx(0)


def test_it_reads_the_declared_centre_and_refuses_a_step_without_one():
    env = gym.make(ID, sees="policy", cost="linear")
    env.reset(seed=0)
    bandit_envs.declare(env, [0, 0.1])
    assert env.step([0.3, 0.4])[0] == pytest.approx((1 + 0.4) / 2)
    with pytest.raises(ValueError, match="none was declared"):
        env.step([0, 0])
    with pytest.raises(ValueError, match="finite"):
        bandit_envs.declare(env, [np.nan, 0])
    assert env.unwrapped.round == 1


class Watching(AdaptiveConvexAdversary):
    def start(self, rng):
        self.points = []

    def observe(self, x):
        self.points.append(x)


@pytest.mark.parametrize("sees", ["past", "policy"])
@pytest.mark.parametrize("cost", ["quadratic", "norm"])
def test_a_subclass_is_stepped_with_the_same_numbers(sees, cost):
    compiled = compare(ID, ["bgd"], env_kwargs={"sees": sees, "cost": cost, "horizon": 60}, runs=2)
    env = Watching(gym.make("BanditConvex-v0", cost=cost, horizon=60), sees)
    assert play(env, "bgd", int(compiled.runs.seed[1])).regret == compiled.runs.regret[1]
    assert len(env.points) == 60


def test_a_subclass_may_choose_any_convex_cost():
    class Echo(AdaptiveConvexAdversary):
        bound = 3

        def start(self, rng):
            self.last = np.zeros(2)

        def choose_cost(self, y):
            target = self.last
            return lambda x: abs(x - target).sum()

        def observe(self, x):
            self.last = x

    env = Echo(gym.make("BanditConvex-v0", horizon=3))
    for _ in range(2):
        env.reset(seed=0)
        info = [env.step(x) for x in ([0.5, 0.1], [0.2, -0.3], [0, 0])][-1][-1]
        assert info["loss"] == pytest.approx(0.6 + 0.7 + 0.5)
        assert info["best_loss"] == pytest.approx(0.5 + 0.4, abs=1e-6)


def test_a_direction_that_would_break_the_bound_is_refused():
    class Greedy(AdaptiveConvexAdversary):
        def choose_direction(self, y, direction):
            return 2 * direction

    env = Greedy(gym.make("BanditConvex-v0"))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="length at most 1"):
        env.step([0, 0])


def test_wrappers_refuse_games_that_they_cannot_change():
    with pytest.raises(ValueError, match="drawn direction"):
        AdaptiveConvexAdversary(gym.make("Portfolio-v0"))
    with pytest.raises(TypeError, match="convex environment"):
        TwoPointFeedback(gym.make("StochasticBandit-v0"))
    with pytest.raises(ValueError, match="has gradient feedback"):
        TwoPointFeedback(GradientFeedback(gym.make("BanditConvex-v0")))
    with pytest.raises(ValueError, match="needs the cost's gradient"):
        GradientFeedback(gym.make("BanditConvex-v0", cost=lambda t, x: 0.0))


def test_two_points_pay_their_mean():
    env = TwoPointFeedback(gym.make("BanditConvex-v0", cost="linear", data=[1.0, 0.0]))
    env.reset(seed=0)
    loss, *_, info = env.step([[0.5, 0], [-0.1, 0]])
    assert (env.action_space.shape, info["losses"].tolist()) == ((2, 2), [0.5, -0.1])
    assert loss[0] == bandit_envs.score(env).loss == 0.2
