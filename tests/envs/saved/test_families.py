import gymnasium as gym
import numpy as np
import pytest

import bandit_envs
from bandit_agents import compare, make_agent, play
from bandit_agents.attacks.victim import Victim, regrets_of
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


@pytest.mark.parametrize("memory", [None, 0.2])
def test_ceilings_equal_their_formula(memory):
    arms, horizon, span = 6, 600, 60
    settings = {"scale": 0.1, "power": 0.5, "window": 0.3, "finish": 1.5, "memory": memory}
    settings |= {"contenders": [0.5, 2], "others": [1.5, 0.3]}
    env = make("ceilings", settings, horizon=horizon, arms=arms, actions="distribution")
    totals, shares, contenders = np.zeros(arms), np.full(arms, 1 / arms), set()
    for t, (p, losses, arm) in enumerate(rounds_of(env)):
        watched, u = shares if memory else p, t / horizon
        if t % 2 == 0:  # Fifty times a span, or a little less often.
            excess = 0.1 * span / np.sqrt(arms * watched) / 0.5 - totals
            is_near = excess > excess.max() - 0.3 * span * np.sqrt(1 - u)
            contenders.add(is_near.sum())
            far = 1.5 * 0.2**u / max(arms - is_near.sum(), 1)
            ceilings = np.where(is_near, 0.5 * 4**u / arms, far)
            if t >= horizon - 1.5 * span:
                ceilings = np.where(np.arange(arms) == excess.argmax(), 1, 0)
        assert losses == (watched > ceilings).tolist()
        totals += losses
        played = np.where(np.arange(arms) == arm, 1, 0.01 / arms)
        shares = shares + (played - shares) / (0.2 * span)
    assert len(contenders) > 2


def test_the_hidden_half_is_better_only_while_it_is_neglected():
    env = make("hidden-half", {"gap": 10, "mean": 0.7}, horizon=4000, arms=10)
    hidden = []
    for seed in 0, 1:
        p, losses, _ = map(np.array, zip(*rounds_of(env, seed), strict=True))
        assert_mean(losses[p > 0.1], 0.7)
        is_hidden = np.array(
            [x[y <= 0.1].mean() < 0.45 for x, y in zip(losses.T, p.T, strict=True)]
        )
        assert is_hidden.sum() == 5
        assert_mean(losses[(p <= 0.1) & is_hidden], 0.7 - 10 * np.sqrt(10 / 4000))
        hidden.append(is_hidden.tolist())
    assert hidden[0] != hidden[1]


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
        ("exp3", "ceilings", [{"window": 1}, {"scale": 0.1, "others": [2, 0.5]}]),
        ("exp3", "hidden-half", [{"memory": 1}, {"memory": 0.1, "gap": 2}]),
        ("residual", "convex", [{"phases": [{"jitter": 1}]}, {"phases": [{"flee": 2}]}]),
    ],
)
def test_a_population_equals_its_members_alone(agent, family, members):
    victim, seeds = Victim(agent, {"horizon": 200}), np.arange(9, dtype=np.uint64)
    game = victim.game_against(Adversary(family, victim.arguments, {}), members)
    together = regrets_of(victim.agent, game, np.tile(seeds, 2)).reshape(2, -1)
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
        ("ceilings", {"contenders": 2}, "contenders must be"),
        ("ceilings", {"others": [1, 0]}, "others must be"),
        ("hidden-half", {"memory": -1}, "memory must be"),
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
