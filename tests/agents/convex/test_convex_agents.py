import copy
import pickle
import runpy

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bandit_envs
from bandit_agents import BGD, SCRiBLe, compare, make_agent, play
from bandit_agents.convex import AGENTS
from bandit_envs.convex import Box, Function, Quadratic
from bandit_envs.wrappers import GradientFeedback, TwoPointFeedback
from convex_cases import KINDS, Square, random_domain, seeds
from helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*needs a longer horizon")
ID = "BanditConvex-v0"
every_agent = pytest.mark.parametrize("name", AGENTS)


def cost_for(name):
    return "linear" if name == "scrible" else "quadratic"


def env_for(name, env_id=ID, **kwargs):
    env = gym.make(env_id, **{"cost": cost_for(name)} | kwargs)
    return {"two-point": TwoPointFeedback, "ogd": GradientFeedback}.get(name, lambda x: x)(env)


def trace(env, agent, rounds, seed=0):
    """Return each round's centre, action and loss."""
    agent.reset(env, seed)
    env.reset(seed=seed)
    steps = []
    for _ in range(rounds):
        y, x = agent.policy(), agent.act()
        loss, *_, info = env.step(x)
        agent.observe(loss, info)
        steps.append((y, x, loss[0]))
    return [np.array(column) for column in zip(*steps, strict=True)]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(dim=st.integers(1, 5), seed=seeds, eta=st.sampled_from([None, 0.3]))
def test_every_point_is_feasible_before_the_environment_projects(kind, dim, seed, eta):
    domain, slack = random_domain(kind, dim, np.random.default_rng(seed))
    for name in AGENTS:
        # A target outside the domain presses the agents against its boundary.
        outside = {} if name == "scrible" else {"cost": Quadratic(domain.centre + 5, scale=0.01)}
        env = env_for(name, domain=domain, horizon=300, noise=0.1, **outside)
        agent = make_agent(name, **{"eta": eta} if hasattr(make_agent(name), "eta") else {})
        _, points, _ = trace(env, agent, 120, seed)
        assert min(slack(x).min() for x in points.reshape(-1, domain.dim)) > -1e-12, name


def test_bgd_follows_its_rule():
    alpha, delta, eta = 0.3, 0.2, 0.5
    y, x, loss = trace(gym.make(ID, cost="linear", dim=3), BGD(alpha, delta, eta), 200)
    u = (x - y) / delta
    np.testing.assert_allclose(np.linalg.norm(u, axis=1), 1)
    moved = y - eta * loss[:, None] * u
    shrink = np.minimum(1, (1 - alpha) / np.linalg.norm(moved, axis=1, keepdims=True))
    np.testing.assert_allclose(y[1:], (moved * shrink)[:-1], atol=1e-12)
    assert not y[0].any()
    assert (shrink < 1).any()


@pytest.mark.parametrize("adaptive", [False, True])
def test_residual_follows_its_rule(adaptive):
    agent = make_agent("residual", alpha=0.2, delta=0.05, adaptive=adaptive)
    y, x, loss = trace(gym.make(ID, domain="box"), agent, 1000)
    change, radius = np.diff(loss, prepend=0), np.linalg.norm(x - y, axis=1)
    typical = np.sqrt(np.cumsum([1, *change[:-1] ** 2]) / np.arange(1, 1001))
    np.testing.assert_allclose(
        radius, 0.05 * np.minimum(1, np.sqrt(10 * typical) if adaptive else 1)
    )
    estimate = (change / radius**2)[:, None] * (x - y)
    step = np.sqrt(2) * estimate / np.sqrt(np.cumsum((estimate**2).sum(axis=1)))[:, None]
    np.testing.assert_allclose(y[1:], np.clip(y - step, -0.8, 0.8)[:-1], atol=1e-12)
    assert typical[-1] < 0.1


def test_bgd_strong_steps_by_one_over_mu_t():
    env, agent = gym.make(ID, domain="box"), make_agent("bgd-strong:delta=0.25")
    y, x, loss = trace(env, agent, 100)
    estimate = 2 / 0.25 * loss[:, None] * (x - y) / 0.25
    rates = 1 / (bandit_envs.describe(env).convexity * np.arange(1, 101)[:, None])
    np.testing.assert_allclose(y[1:], np.clip(y - rates * estimate, -0.75, 0.75)[:-1], atol=1e-12)


@pytest.mark.parametrize("name", ["scrible", "saha-tewari", "hazan-levy"])
@pytest.mark.parametrize("domain", ["ball", "box"])
def test_barrier_agents_follow_the_regularized_leader(name, domain):
    env, agent = env_for(name, domain=domain, dim=3, horizon=10_000), make_agent(name)
    tuning = agent.tuning(bandit_envs.describe(env))
    delta, eta, mu = tuning.delta, tuning.eta, tuning.convexity
    pull = np.zeros(3)
    for t, (y, x, loss) in enumerate(zip(*trace(env, agent, 300), strict=True)):
        room = 1 - (y @ y if domain == "ball" else y**2)
        gradient = 2 * y / room
        outer = np.outer(gradient, gradient) if domain == "ball" else np.diag(gradient**2)
        hessian = np.eye(3) * (2 / room + eta * mu * t) + outer
        np.testing.assert_allclose(pull + eta * mu * t * y + gradient, 0, atol=1e-6)
        assert (x - y) @ hessian @ (x - y) == pytest.approx(delta**2)
        pull += eta * (3 / delta**2 * loss * hessian @ (x - y) - mu * y)


@every_agent
@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        (ID, {"domain": "simplex", "dim": 5, "schedule": "iid", "noise": 0.2}),
        (ID, {"domain": "polytope", "dim": 3, "schedule": "drifting"}),
        ("AdaptiveConvexAdversary-v0", {"sees": "policy"}),
    ],
)
def test_a_row_of_compare_replays_exactly(name, env_id, kwargs):
    kwargs = kwargs | {"horizon": 40, "cost": cost_for(name)}
    runs = 3 if kwargs.get("domain") == "polytope" else 37
    row = compare(env_id, [name], env_kwargs=kwargs, runs=runs, jobs=1).runs.iloc[2]
    score = play(env_for(name, env_id, **kwargs), name, seed=int(row.seed))
    assert (score.loss, score.best_loss) == (row.loss, row.best_loss)


@pytest.mark.parametrize("name", ["bgd", "residual", "two-point", "ogd"])
def test_a_users_domain_and_cost_give_the_same_numbers(name):
    def regrets(domain, cost):
        kwargs = {"domain": domain, "cost": cost, "horizon": 60}
        return compare(ID, [name], env_kwargs=kwargs, runs=3).runs.regret

    ours, target = Quadratic([2.0, 0.5]), np.array([2.0, 0.5])
    game = bandit_envs.describe(gym.make(ID, domain="box", cost=ours))
    theirs = Function(
        lambda t, x: sum((x - target) ** 2),
        game.bound,
        gradient=lambda t, x: 2 * (x - target),
        lipschitz=game.lipschitz,
    )
    np.testing.assert_allclose(regrets(Square(), ours), regrets(Box(), ours), rtol=1e-9)
    np.testing.assert_allclose(regrets(Box(), theirs), regrets(Box(), ours), rtol=1e-6)


@pytest.mark.parametrize("name", sorted(set(AGENTS) - {"scrible"}))
def test_units_and_position_do_not_matter(name):
    def regret(size, shift, scale):
        domain = Box(shift - size, shift + size)
        cost = Quadratic(shift + size * np.array([0.5, 0.2]), scale=scale / size**2)
        return play(env_for(name, domain=domain, cost=cost, horizon=150), name, 0).regret / scale

    assert regret(50.0, 300.0, 1000.0) == pytest.approx(regret(1.0, 0.0, 1.0), rel=1e-6)


@pytest.mark.parametrize("name", ["bgd", "hazan-levy", "newton"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alike(name, clone):
    agent = make_agent(name)
    trace(env_for(name), agent, 5)
    twin = clone(agent)
    for either in agent, twin:
        either.observe([0.5])
    np.testing.assert_array_equal(twin.act(), agent.act())


@pytest.mark.parametrize(
    ("name", "env", "message"),
    [
        ("bgd:alpha=0.1,delta=0.2", {}, "BGD needs delta / r <= alpha"),
        ("bgd:delta=1", {}, "below the domain's inner radius"),
        ("bgd:alpha=1", {}, "alpha must be below 1"),
        ("residual:eta=0", {}, "eta must be positive"),
        ("saha-tewari:delta=2", {}, "delta must be positive and at most 1"),
        ("bgd-strong", {"cost": "linear"}, "BGDStrong needs strongly convex"),
        ("bgd-lipschitz", {"cost": lambda t, x: 0.0}, "BGDLipschitz needs Lipschitz"),
        ("newton:eta=50", {}, "eta must be at most 4/d"),
        ("scrible", {}, "SCRiBLe needs linear"),
        ("saha-tewari", {"cost": "norm"}, "SahaTewari needs smooth"),
        ("newton", {"domain": Square()}, "Newton needs the domain as inequalities"),
        ("hazan-levy", {"dim": 5000}, "dim, for HazanLevy"),
        ("two-point", {}, "TwoPoint needs two-point feedback"),
        ("ogd", {}, "OGD needs gradient feedback"),
    ],
)
def test_an_agent_refuses_a_game_by_name(name, env, message):
    with pytest.raises(ValueError, match=message):
        play(gym.make(ID, **env), name)


def test_games_of_another_kind_are_refused():
    with pytest.raises(ValueError, match="SCRiBLe plays convex games"):
        play(gym.make("StochasticBandit-v0"), SCRiBLe())
    with pytest.raises(ValueError, match="BGD plays one point"):
        play(TwoPointFeedback(gym.make(ID)), BGD())


def test_a_short_horizon_halves_the_domain_and_warns():
    with pytest.warns(UserWarning, match="longer horizon"):
        tuning = BGD().tuning(bandit_envs.describe(gym.make(ID, dim=10, horizon=100)))
    assert (tuning.alpha, tuning.delta, tuning.eta) == (0.5, pytest.approx(12 ** (-1 / 3)), 0.1)


def test_the_example_draws_its_picture(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "bgd_path.py"))["main"](200, tmp_path / "path.png")
    assert (tmp_path / "path.png").stat().st_size > 10_000
