"""The PettingZoo form."""

import pickle

import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from bandit_envs import parallel_env
from bandit_envs.repeated.matrix import GAMES
from bandit_envs.repeated.seats import joint_score

zoo = pytest.importorskip("pettingzoo.test")
UNEVEN = list(np.random.default_rng(0).normal(5, 10, size=(3, 2, 4, 3)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("game", [*GAMES, UNEVEN], ids=[*GAMES, "uneven"])
@pytest.mark.parametrize("actions", ["arm", "distribution"])
def test_pettingzoo_passes_it(game, actions):
    zoo.parallel_api_test(parallel_env(game, horizon=20, actions=actions), 30)
    zoo.parallel_seed_test(lambda: parallel_env(game, horizon=20, actions=actions))


@pytest.mark.filterwarnings("ignore:Observation")
def test_it_converts_to_turns():
    from pettingzoo.utils import parallel_to_aec

    zoo.api_test(parallel_to_aec(parallel_env("shapley", horizon=20)), 30)


def test_the_score_follows_the_definitions():
    """The gaps are worked out from the share of each profile, which the library never holds."""
    env, rng = parallel_env(UNEVEN, horizon=200), np.random.default_rng(1)
    env.reset(seed=0)
    share = np.zeros(UNEVEN[0].shape)
    while env.agents:
        profile = tuple(rng.integers(share.shape) * rng.integers(2))
        seen, rewards, _, _, infos = env.step(dict(zip(env.agents, profile, strict=True)))
        assert [x[0] for x in seen.values()] == [own[profile] for own in UNEVEN]
        assert list(rewards.values()) == [-own[profile] for own in UNEVEN]
        assert all(seen[name] in env.observation_space(name) for name in seen)
        share[profile] += 1 / 200
    averages = [np.einsum(f"abc->{axis}", share) for axis in "abc"]
    product = np.einsum("a,b,c->abc", *averages)
    coarse, correlated, nash_conv = [], [], 0
    for seat, (own, axis) in enumerate(zip(UNEVEN, "abc", strict=True)):
        gains = np.array([own - own.take([j], seat) for j in range(own.shape[seat])])
        swaps = np.einsum(f"jabc,abc->j{axis}", gains, share)
        coarse.append(swaps.sum(axis=1).max())
        correlated.append(swaps.max(axis=0).sum())
        nash_conv += np.einsum("jabc,abc->j", gains, product).max()
    score = joint_score(env)
    np.testing.assert_allclose(
        [score.regret, score.swap_regret], 200 * np.array([coarse, correlated])
    )
    np.testing.assert_allclose(np.hstack(score.frequencies), np.hstack(averages))
    shared = {"nash_conv": nash_conv, "coarse_gap": max(coarse), "correlated_gap": max(correlated)}
    for seat, info in enumerate(infos.values()):
        assert {name: info[name] for name in shared} == pytest.approx(shared)
        assert (info["regret"], info["swap_regret"]) == (
            score.regret[seat],
            score.swap_regret[seat],
        )
        assert "last_nash_conv" not in info


def test_shapleys_correlated_equilibrium_has_a_negative_coarse_gap():
    env = parallel_env("shapley", horizon=6)
    for _ in range(2):  # A second episode starts from nothing.
        env.reset()
        for t in range(6):
            *_, infos = env.step({"player_0": t % 3, "player_1": (t + t // 3) % 3})
        scores = [infos["player_1"][name] for name in ("loss", "coarse_gap", "correlated_gap")]
        assert scores == pytest.approx([3, -1 / 6, 0])


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"player_0": 0, "player_1": 3}, "player_1: arm 3 is out of range"),
        ({"player_0": 0, "player_1": 0.5}, "player_1: expected 1 arm"),
        ({"player_0": 0}, "an action for each of player_0, player_1"),
        ([0, 1], "expected a dict"),
    ],
)
def test_a_refused_step_changes_nothing(actions, message):
    env, good = parallel_env(horizon=2), {"player_0": 1, "player_1": 0}
    with pytest.raises(ResetNeeded):
        env.step(good)
    env.reset(seed=0)
    env.step(good)
    twin = pickle.loads(pickle.dumps(env))
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    np.testing.assert_equal(env.step(good), twin.step(good))
    with pytest.raises(ResetNeeded):
        env.step(good)


def test_it_renders_every_player():
    frames = []
    for mode in "ansi", "rgb_array":
        env = parallel_env("prisoners-dilemma", render_mode=mode)
        env.reset()
        env.step({"player_0": 0, "player_1": 1})
        frames.append(env.render())
    assert "player_0: round 1 of 1000   loss 1   regret 0.2" in frames[0]
    assert "player_1: round 1 of 1000   loss 0   regret 0" in frames[0]
    assert frames[1].shape == (640, 1600, 3)
