"""What a convex game shows under delays, and what it charges for moving."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from bandit_envs import describe, score
from bandit_envs.wrappers import (
    DelayedFeedback,
    GradientFeedback,
    HistoryFeatures,
    SwitchingCost,
    TwoPointFeedback,
)

ID, T = "BanditConvex-v0", 30
RNG = np.random.default_rng(0)
TARGETS = RNG.uniform(-1, 1, (T, 3))
PAIRS = RNG.uniform(-0.5, 0.5, (T, 2, 3))
POINTS = PAIRS[:, 0]
LISTED = RNG.integers(7, size=T)
COSTS = ((PAIRS - TARGETS[:, None]) ** 2).sum(axis=2)


def game():
    return gym.make(ID, data=TARGETS)


def episode(env, actions=POINTS, seed=0):
    env.reset(seed=seed)
    return [env.step(action) for action in actions]


@pytest.mark.parametrize("delay", [0, 3, 10**10, LISTED])
@pytest.mark.parametrize("feedback", [gym.Wrapper, GradientFeedback, TwoPointFeedback])
def test_a_round_is_shown_whole_when_it_is_due_and_not_before(delay, feedback):
    env = DelayedFeedback(feedback(game()), delay)
    actions = PAIRS if feedback is TwoPointFeedback else POINTS
    paid = COSTS.mean(axis=1) if feedback is TwoPointFeedback else COSTS[:, 0]
    right = {"rounds": np.arange(T), "points": actions, "losses": paid}
    if feedback is GradientFeedback:
        right["gradients"] = 2 * (POINTS - TARGETS)
    elif feedback is TwoPointFeedback:
        right["values"] = COSTS
    due = np.minimum(np.arange(T) + delay, T)
    steps = episode(env, actions)
    for t, (obs, reward, _, _, info) in enumerate(steps):
        count = info["arrivals"]
        for name, values in right.items():
            np.testing.assert_allclose(info[f"arrived_{name}"][:count], values[due == t])
            assert (info[f"arrived_{name}"][count:] == (-1 if name == "rounds" else 0)).all()
        assert not (np.any(delay) and {"gradient", "losses"} & info.keys())
        assert obs in env.observation_space
        assert obs[0] == -reward == pytest.approx(paid[np.minimum(due, T - 1) == t].sum())
    assert steps[-1][-1]["regret"] == episode(feedback(game()), actions)[-1][-1]["regret"]


@pytest.mark.parametrize("is_pair", [False, True])
def test_a_move_is_charged_by_its_length_and_a_fixed_point_pays_nothing(is_pair):
    bare = TwoPointFeedback(game()) if is_pair else game()
    points = PAIRS if is_pair else PAIRS[:, :1]
    actions = PAIRS if is_pair else POINTS
    moved = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=2).mean(axis=1))
    free = episode(bare, actions)
    env = SwitchingCost(SwitchingCost(bare, 2), 1)
    charged = episode(env, actions)
    np.testing.assert_allclose([x[1] - y[1] for x, y in zip(free, charged, strict=True)], 3 * moved)
    assert score(env).best_loss == free[-1][-1]["best_loss"]
    assert score(env).regret == pytest.approx(free[-1][-1]["regret"] + 3 * moved.sum())


def test_the_move_is_between_the_points_played_and_the_longest_fits_the_space():
    env = SwitchingCost(gym.make(ID, cost="linear", data=[1, 1]), 10)
    steps = episode(env, [[-1, -1], [1, 1]])
    assert steps[1][0][0] == pytest.approx(2**0.5 + 20)
    assert steps[1][0] in env.observation_space
    assert describe(env).cost_range == describe(env.unwrapped).cost_range


def wrapped(env):
    return HistoryFeatures(DelayedFeedback(SwitchingCost(env, 0.5), (0, 4)))


def test_the_wrapped_game_keeps_the_contracts_of_an_id():
    env = wrapped(gym.make(ID, dim=3, horizon=T, noise=0.1))
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)
    whole = episode(env)
    np.testing.assert_equal(episode(env), whole)
    np.testing.assert_equal(episode(gym.make(EnvSpec.from_json(env.spec.to_json()))), whole)
    episode(env, POINTS[:9])
    with pytest.raises(ValueError, match="finite"):
        env.step([np.nan] * 3)
    for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env:
        np.testing.assert_equal([twin.step(x) for x in POINTS[9:]], whole[9:])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("feedback", [GradientFeedback, TwoPointFeedback])
def test_the_native_vector_form_equals_single_environments(mode, feedback):
    native = wrapped(feedback(gym.make_vec(ID, 9, horizon=8, autoreset_mode=mode)))
    singles = gym.make_vec(ID, 9, "sync", {"autoreset_mode": mode}, [feedback, wrapped], horizon=8)
    np.testing.assert_equal(native.reset(seed=5), singles.reset(seed=5))
    native.action_space.seed(0)
    for _ in range(20):
        actions = native.action_space.sample()
        (*ours, our_info), (*theirs, their_info) = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_equal(our_info.get("arrived_points"), their_info.get("arrived_points"))


def test_features_pair_each_loss_with_its_own_point():
    prompt = np.array([x[0] for x in episode(HistoryFeatures(game()))])
    late = np.array([x[0] for x in episode(HistoryFeatures(DelayedFeedback(game(), 4)))])
    last_point = [5, 10, 15]
    learned = np.setdiff1d(np.arange(3, 20), last_point)
    np.testing.assert_allclose(late[4:, learned], prompt[:-4, learned], atol=1e-12)
    np.testing.assert_allclose(late[:, last_point], POINTS)
    assert not late[:4, learned].any()


def test_a_queue_too_large_to_hold_is_refused():
    with pytest.raises(ValueError, match="must keep while losses wait"):
        DelayedFeedback(gym.make(ID, dim=1000, horizon=10**7), 10**6)
