import gymnasium as gym
import numpy as np
import pytest

import bandit_envs
from bandit_agents import compare, make_agent, play
from bandit_agents.attacks.victim import Victim
from bandit_envs.saved.adversary import Adversary
from helpers import assert_mean


def make(family, settings, **game):
    return gym.make("SavedAdversary-v0", adversary=Adversary(family, game, settings))


def rounds_of(env, seed=0):
    """Send random distributions, and yield each round's p, losses and arm."""
    env.reset(seed=seed)
    game, rng = bandit_envs.describe(env), np.random.default_rng(seed)
    for p in rng.dirichlet(np.ones(game.arms), game.horizon):
        arm = env.step(p)[-1]["arm"]
        yield p, env.unwrapped.batch.round.losses[:, 0].tolist(), arm


def test_phases_follow_the_clock_and_the_level():
    phases = [
        {"losses": [0.1, 0.2]},
        {"start": 0.25, "level": 0.3, "below": [0.3, 0.4], "losses": [0.5, 0.6]},
        {"start": 0.75, "losses": [0.7, 0.8]},
    ]
    env = make("phases", {"phases": phases, "target": 1, "noise": "none"}, horizon=40, arms=3)
    for t, (p, losses, _) in enumerate(rounds_of(env)):
        own = 0.1 if t < 10 else 0.7 if t >= 30 else 0.3 if p[1] < 0.3 else 0.5
        assert losses == pytest.approx([own + 0.1, own, own + 0.1])


def test_a_phase_can_be_the_threshold_adversary():
    phase = {"level": 0.15, "below": [0, 1], "losses": [1, 0]}
    ours = make("phases", {"phases": [phase]}, horizon=400, arms=2)
    theirs = gym.make("AdaptiveEXP3Adversary-v0", horizon=400)
    assert play(ours, "exp3-gain", seed=3) == play(theirs, "exp3-gain", seed=3)


def test_bernoulli_losses_have_their_means():
    env = make("phases", {"phases": [{"losses": [0.2, 0.7]}]}, horizon=50, arms=2)
    runs = compare(env, "uniform", runs=2000).runs
    assert_mean(runs["best_loss"], 10)
    assert_mean(runs["loss"], 22.5)
    assert runs["best_loss"].std() == pytest.approx(np.sqrt(50 * 0.16), rel=0.1)


def test_pursuit_equals_its_formula():
    settings = {"policy": 0.7, "plays": -0.5, "total": 0.9, "memory": 4, "start": 0.1}
    settings |= {"margin": 0.8, "fade": 2, "high": 0.9, "low": 0.2, "tied": 0.5, "noise": "none"}
    shares, totals, waits = np.zeros(3), np.zeros(3), []
    for t, (p, losses, arm) in enumerate(rounds_of(make("pursuit", settings, horizon=100, arms=3))):
        scores = 0.7 * np.log(p) - 0.5 * shares + 0.9 * totals / 10
        waits.append(t < 10 or np.diff(np.sort(scores))[-1] < 0.8 * (1 - t / 100) ** 2)
        assert losses == [0.5 if waits[-1] else 0.9 if x == scores.max() else 0.2 for x in scores]
        shares += ((np.arange(3) == arm) - shares) / 4
        totals += losses
    assert 10 < sum(waits) < 90


def test_a_family_that_does_not_read_p_needs_none():
    env = make("pursuit", {"plays": 1}, horizon=3, arms=3)
    env.reset(seed=0)
    assert [env.step(arm)[1] for arm in (2, 2, 1)] == [0, -1, 0]


def test_a_tree_follows_the_arms():
    env = make("tree", {"losses": [[0, 1], [0.1, 0.2], [0.3, 0.4]]}, horizon=2, arms=2)
    env.reset(seed=0)
    assert [env.step(1)[1], env.step(0)[1]] == [-1, -0.3]


def test_a_moving_target_equals_its_formula():
    phase = {"along": 0.3, "flee": 0.8, "dodge": 0.5, "hold": 0.4}
    settings = {"memory": 3, "phases": [{"along": 1}, {"start": 0.04, **phase}]}
    env = make("convex", settings, horizon=25, dim=3, cost="linear")
    env.reset(seed=0)
    rng, recent, total = np.random.default_rng(0), np.zeros(3), np.zeros(3)
    for t in range(25):
        x, y = rng.uniform(-0.5, 0.5, (2, 3))
        bandit_envs.declare(env, y)
        cost = -env.step(x)[1]
        if t == 0:
            drawn = direction = env.unwrapped.batch.terms[:, 0].copy()
        else:
            direction = 0.3 * drawn - 0.8 * recent - 0.5 * y + 0.4 * total / 5
            direction /= max(1, np.linalg.norm(direction))
        assert cost == pytest.approx((1 - direction @ x) / 2)
        recent, total = recent + (x - recent) / 3, total + direction


@pytest.mark.parametrize(("along", "length"), [(50, 1), (0.5, 0.5)])
def test_a_moving_target_rests_between_its_bursts(along, length):
    phase = {"along": along, "period": 7, "burst": 2, "rest": -0.25}
    env = make("convex", {"phases": [phase]}, horizon=30, dim=1, cost="linear")
    env.reset(seed=0)
    directions = np.array([1 + 2 * env.step([1.0])[1] for _ in range(30)])
    expected = length * np.where(np.arange(30) % 7 < 2, 1, -0.25)
    np.testing.assert_allclose(directions * np.sign(directions[0]), expected)


def test_a_moving_target_from_before_there_were_bursts_plays_its_recorded_run():
    phase = {"start": 0.2, "along": -0.3, "jitter": 0.4, "flee": 3, "dodge": 2, "hold": 0.7}
    env = make("convex", {"memory": 3, "phases": [{"along": 2}, phase]}, horizon=200, dim=3)
    assert play(env, "residual", seed=4).loss == pytest.approx(23.87178804561296, rel=1e-9)


@pytest.mark.parametrize(
    ("phase", "message"),
    [({"period": 0}, "period"), ({"period": 3, "burst": 4}, "burst"), ({"rest": -2}, "rest")],
)
def test_bad_bursts_are_refused(phase, message):
    with pytest.raises(ValueError, match=f"{message} must be"):
        make("convex", {"phases": [phase]}, horizon=3, dim=2)


@pytest.mark.parametrize(
    ("agent", "family", "members"),
    [
        ("exp3", "phases", [{"phases": [{"losses": [x, 0.5]}], "target": x} for x in (0, 1)]),
        ("exp3", "pursuit", [{"policy": 1, "low": 0.3}, {"plays": 1, "margin": 0.5}]),
        ("residual", "convex", [{"phases": [{"jitter": 1}]}, {"phases": [{"flee": 2}]}]),
    ],
)
def test_a_population_equals_its_members_alone(agent, family, members):
    victim, seeds = Victim(agent, {"horizon": 200}), np.arange(9, dtype=np.uint64)
    together = victim.regrets(family, members, seeds)
    for settings, regrets in zip(members, together, strict=True):
        score = play(make(family, settings, **victim.arguments), make_agent(agent), seed=8)
        assert regrets[8] == (score.regret if family == "convex" else score.expected_regret)


@pytest.mark.parametrize(
    ("family", "settings", "message"),
    [
        ("phases", {"phases": []}, "start at round 0"),
        ("phases", {"phases": 3}, "list of dicts"),
        ("phases", {"phases": [{"losses": [0, 2]}]}, "losses must be"),
        ("phases", {"phases": [{"losses": [0, 1]}], "target": 2}, "target"),
        ("phases", {"phases": [{"losses": [0, 1], "levl": 1}]}, "Did you mean 'level'"),
        ("pursuit", {"policy": float("nan")}, "policy must be"),
        ("tree", {"losses": [[0, 1]] * 6}, "cannot play 3 rounds"),
        ("tree", {"losses": [[0, 1, 0]] * 7}, "rows of 2"),
        ("network", {"layers": [[[0] * 5] * 2]}, "rows of 12"),
        ("network", {"layers": [[[0] * 12] * 3]}, "2 units"),
        ("ambush", {}, "unknown family"),
    ],
)
def test_bad_settings_are_refused(family, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(family, settings, horizon=3, arms=2)
