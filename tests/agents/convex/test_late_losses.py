"""Convex agents under delays and switching costs, and points past the action space."""

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import BGD, BatchAgent, Policy, compare, make_agent, play, trace
from bandit_agents.convex import AGENTS
from bandit_envs import describe, score
from bandit_envs.convex import Linear
from bandit_envs.wrappers import (
    DelayedFeedback,
    GradientFeedback,
    HistoryFeatures,
    SwitchingCost,
    TwoPointFeedback,
)
from convex_cases import Square
from helpers import assert_mean

ID = "BanditConvex-v0"
FOR_DELAYS = ["bgd", "bgd-lipschitz", "bgd-strong", "residual", "baseline-descent"]
FOR_DELAYS += ["two-point", "ogd", "centre"]
FEEDBACK = {"two-point": TwoPointFeedback, "ogd": GradientFeedback}


def delayed(delay, agent=None, **settings):
    env = gym.make(ID, **{"horizon": 200} | settings)
    return DelayedFeedback(FEEDBACK[agent](env) if agent in FEEDBACK else env, delay)


@pytest.mark.parametrize(
    ("delay", "mean", "stderr"), [(0, 247.2, 1.3), (100, 249.8, 1.5), (1000, 313.2, 1.7)]
)
def test_reference_runs(delay, mean, stderr):
    results = compare(lambda: delayed(delay, horizon=10_000), "bgd-lipschitz", runs=200, jobs=1)
    assert_mean(results.runs.regret, mean, stderr)


def steps_of(name, agent, game):
    """Return the rule in plain NumPy: the step for a round's direction, point and feedback."""
    tuning = agent.tuning(game) if name != "ogd" else None
    past = {"loss": 0.0, "baseline": sum(game.cost_range) / 2, "squares": 0.0}

    def normalized(change):
        past["squares"] += change**2
        return tuning.eta * change / past["squares"] ** 0.5

    def step(t, offset, info, i):
        loss = info["arrived_losses"][i]
        if name == "ogd":
            return agent.rate(game) * info["arrived_gradients"][i]
        u = offset / tuning.delta
        if name == "two-point":
            return tuning.eta * -np.diff(info["arrived_values"][i]) * u / tuning.delta
        if name.startswith("residual"):
            change, past["loss"] = loss - past["loss"], loss
            return normalized(change / np.linalg.norm(u)) * u / np.linalg.norm(u)
        if name.startswith("baseline"):
            surprise = loss - past["baseline"]
            past["baseline"] += surprise / (t + 1) ** 0.5
            return normalized(surprise) * u
        return tuning.eta * loss * u / (t + 1 if name == "bgd-strong" else 1)

    return step, 1 - tuning.alpha if tuning else 1


@pytest.mark.parametrize("delay", [7, (0, 9)])
@pytest.mark.parametrize(
    "name",
    ["bgd", "bgd-strong", "residual:adaptive=true", "baseline-descent:form=lipschitz", *FEEDBACK],
)
def test_each_loss_moves_the_centre_along_the_direction_of_its_own_round(name, delay):
    env, agent = delayed(delay, name, schedule="drifting", horizon=400), make_agent(name)
    env.reset(seed=2)
    agent.reset(env, seed=2)
    step, radius = steps_of(name, agent, describe(env))
    y, offsets = np.zeros(2), []
    for t in range(400):
        np.testing.assert_allclose(agent.policy(), y, atol=1e-7)
        action = agent.act()
        offsets.append(np.atleast_2d(action)[0] - agent.policy())
        obs, _, _, _, info = env.step(action)
        agent.observe(obs, info)
        for i, then in enumerate(info["arrived_rounds"][: info["arrivals"]]):
            y = y - step(t, offsets[then], info, i)
            y *= radius / max(radius, np.linalg.norm(y))
    # The same run is played alone in compiled code, and in a batch whose runs' arrivals differ.
    twin = delayed(delay, name, schedule="drifting", horizon=400)
    assert play(twin, name, 2).regret == pytest.approx(score(env).regret, abs=1e-9)
    row = compare(twin, name, runs=11, jobs=1).runs.iloc[6]
    assert play(twin, name, row.seed).regret == row.regret


def test_a_users_domain_is_projected_on_after_each_arrival():
    box, own = (delayed((0, 9), domain=x, cost=Linear([1, 2])) for x in ("box", Square()))
    regrets = [compare(env, "bgd", runs=3, jobs=1).runs.regret for env in (box, own)]
    np.testing.assert_allclose(*regrets)


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_plays_with_no_bound_or_refuses(name):
    cost = "linear" if name == "scrible" else "quadratic"
    charged = SwitchingCost(delayed(0, name, cost=cost), 0.1)
    assert compare(charged, name, runs=2, jobs=1).curves.bound.isna().all()
    env = delayed(5, name, cost=cost)
    if name in FOR_DELAYS:
        assert compare(env, name, runs=2, jobs=1).curves.bound.isna().all()
    else:
        with pytest.raises(ValueError, match="delayed"):
            play(env, name)


def test_the_centre_pays_nothing_for_moving_and_bgd_pays_for_its_exploration():
    def env(cost):
        return SwitchingCost(gym.make(ID, horizon=200, schedule="drifting"), cost)

    assert play(env(5), "centre", 0).regret == play(env(0), "centre", 0).regret
    run = trace(env(5), "bgd", regrets="dynamic")
    points = run[["x_0", "x_1"]].to_numpy()
    assert run.observed.sum() > 5 * np.linalg.norm(np.diff(points, axis=0), axis=1).sum() > 100
    assert run.dynamic_regret.iloc[-1] == pytest.approx(run.observed.sum())


class Notes(BatchAgent):
    """Checks each record against the linear cost, and against what it played in that round."""

    def begin(self, game, runs, rng):
        self.rng, self.queries, self.played, self.seen = rng, game.queries, [], set()

    def choose(self, obs):
        self.played.append(self.rng.random(2 * self.queries).reshape(len(obs), -1, 2) / 2)
        if len(self.played) == 200:
            assert len(self.seen) >= 190 * self.queries * len(obs)
        return self.played[-1] if self.queries == 2 else self.played[-1][:, 0]

    def learn(self, seen):
        assert len(set(seen.run)) == len(seen.run) > 0
        played = np.array(self.played)[seen.round, seen.run, seen.query]
        np.testing.assert_equal(seen.point, played)
        np.testing.assert_allclose(seen.loss, played @ [1, 2])
        assert seen.gradient is None or (seen.gradient == [1, 2]).all()
        self.seen |= {(*x, seen.query) for x in zip(seen.run, seen.round, strict=True)}


@pytest.mark.parametrize("feedback", [None, *FEEDBACK])
@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_batch_agent_has_a_record_of_each_loss_with_its_own_point(feedback, wrap):
    compare(wrap(delayed((0, 9), feedback, cost=Linear([1, 2]))), Notes(), runs=3, jobs=1)


def test_features_in_compare_are_those_of_the_wrapper():
    def policy(obs):
        return np.sin(obs[:, 1:] @ np.cos(np.arange(28).reshape(14, 2))) / 2

    env = HistoryFeatures(delayed((0, 9)))
    obs, _ = env.reset(seed=4)
    for _ in range(200):
        obs, *_ = env.step(policy(obs[None])[0])
    played = play(delayed((0, 9)), Policy(policy, features=True), 4)
    assert played.regret == pytest.approx(score(env).regret)


class Stays:
    def __init__(self, point):
        self.point = point

    def reset(self, env, seed):
        pass

    def act(self):
        return self.point

    def observe(self, obs, info):
        pass


def test_an_agent_that_would_misread_late_losses_is_refused():
    with pytest.raises(ValueError, match="arrived_points"):
        play(delayed(3), Stays([0, 0]))
    env, agent = delayed(1), BGD()
    env.reset(seed=0)
    agent.reset(env, 0)
    obs, _, _, _, info = env.step(agent.act())
    with pytest.raises(ValueError, match="pass on the step's info"):
        agent.observe(obs)
    with pytest.raises(ValueError, match="cannot be those of round 0"):
        agent.observe(obs, info | {"arrivals": 1, "arrived_rounds": [5]})


@pytest.mark.parametrize("domain", ["ball", "simplex", "polytope", Square()])
@pytest.mark.parametrize("point", [[3, 0.5], [[3, 0.5], [0.1, -9]]])
def test_a_one_run_agents_far_point_is_projected_as_a_batch_agents_is(domain, point):
    env = gym.make(ID, domain=domain, horizon=5)
    env = TwoPointFeedback(env) if np.ndim(point) == 2 else env

    class Batched(BatchAgent):
        def choose(self, obs):
            return np.array([point] * len(obs))

    assert play(env, Stays(point), 1).regret == play(env, Batched(), 1).regret
    with pytest.raises(ValueError, match="finite"):
        play(env, Stays(np.multiply(point, np.inf)))


def test_a_point_for_a_wrapper_that_rescales_it_is_left_alone():
    env = gym.make(ID, domain="box", cost=Linear([1, 0]), horizon=1)
    env = gym.wrappers.RescaleAction(env, np.float32(-10), np.float32(10))
    assert play(env, Stays(np.array([5.0, 0.0]))).loss == pytest.approx(0.5)
