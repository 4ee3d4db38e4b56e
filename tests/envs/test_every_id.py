"""The contract that every id keeps."""

import copy
import dataclasses
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import bandit_envs
from bandit_envs.arms.delays import ARRIVED
from bandit_envs.registration import IDS

SCORE = {"regret", "expected_regret", "loss", "best_loss", "best_action"}
HORIZON = 6
every_id = pytest.mark.parametrize("env_id", IDS)


def sampled(space, count, seed=0):
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def episode(env, actions, seed=3):
    return [env.reset(seed=seed), *(env.step(action) for action in actions)]


@every_id
def test_gymnasium_checker_passes_without_a_warning(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id).unwrapped)


@every_id
def test_an_episode(env_id):
    env = gym.make(env_id, horizon=HORIZON)
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
    (first, _), *steps = episode(env, sampled(env.action_space, HORIZON))
    observations, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert all(observation in env.observation_space for observation in (first, *observations))
    assert [-observation[0] for observation in observations] == list(rewards)
    assert terminated == (False,) * (HORIZON - 1) + (True,)
    assert not any(truncated)
    assert all(set(info) <= {"arm", "point", *ARRIVED} for info in infos[:-1])
    last = infos[-1]
    assert last["loss"] == pytest.approx(-sum(rewards))
    assert last["regret"] == last["loss"] - last["best_loss"]
    with pytest.raises(ResetNeeded, match="ended"):
        env.step(env.action_space.sample())
    names = SCORE | ({"game"} if env_id == "MixedBandit-v0" else set())
    np.testing.assert_equal(vars(bandit_envs.score(env)), {x: last.get(x, np.nan) for x in names})


@every_id
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike_and_apart(env_id, clone):
    env = gym.make(env_id, horizon=HORIZON)
    actions = sampled(env.action_space, HORIZON)
    whole = episode(env, actions)
    episode(env, actions[:2])
    twin = clone(env)
    for either in (twin, env):
        np.testing.assert_equal([either.step(action) for action in actions[2:]], whole[3:])


@every_id
def test_an_episode_leaves_nothing_to_the_next(env_id):
    env, new = (gym.make(env_id, horizon=40) for _ in range(2))
    for seed in 1, 2:
        episode(env, sampled(env.action_space, 40, seed), seed)
    actions = sampled(env.action_space, 40)
    np.testing.assert_equal(episode(env, actions), episode(new, actions))


@every_id
def test_the_spec_rebuilds_the_episode(env_id):
    env = gym.make(env_id, horizon=HORIZON)
    actions = sampled(env.action_space, HORIZON)
    for spec in (env.spec, EnvSpec.from_json(env.spec.to_json())):
        np.testing.assert_equal(episode(gym.make(spec), actions), episode(env, actions))


@every_id
def test_the_description_is_frozen(env_id):
    description = bandit_envs.describe(gym.make(env_id, horizon=HORIZON))
    assert description.horizon == HORIZON
    with pytest.raises(dataclasses.FrozenInstanceError):
        description.horizon = 2


@every_id
def test_an_unknown_argument_names_the_nearest(env_id):
    with pytest.raises(TypeError, match="Did you mean 'horizon'"):
        gym.make(env_id, horizn=5)


@every_id
@pytest.mark.parametrize("horizon", [0, -1, 2.5, 10**13, "ten", float("nan"), True])
def test_a_bad_horizon_is_refused(env_id, horizon):
    with pytest.raises(ValueError, match="horizon"):
        gym.make(env_id, horizon=horizon)


def without_hidden_entries(info):
    """Blank what an entry's mask says is absent: Gymnasium leaves that undefined."""
    return {
        name: without_hidden_entries(value)
        if isinstance(value, dict)
        else list(value[info.get(f"_{name}", ...)])
        for name, value in info.items()
    }


@every_id
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_vector_form_equals_single_environments(env_id, mode):
    native = gym.make_vec(env_id, 9, horizon=HORIZON, autoreset_mode=mode)
    singles = gym.make_vec(env_id, 9, "sync", {"autoreset_mode": mode}, horizon=HORIZON)
    assert type(native).__name__ == "BanditVectorEnv"
    assert native.action_space == singles.action_space
    assert native.observation_space == singles.observation_space
    np.testing.assert_equal(native.reset(seed=5), singles.reset(seed=5))
    ends = 0
    for step, actions in enumerate(sampled(native.action_space, 4 * HORIZON)):
        (*ours, our_info), (*theirs, their_info) = native.step(actions), singles.step(actions)
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_equal(*map(without_hidden_entries, (our_info, their_info)))
        ends += ours[2].sum()
        mask = ours[2] & (mode is AutoresetMode.DISABLED)
        mask[[1, 4]] |= step == HORIZON + 2
        if mask.any():
            resets = [env.reset(options={"reset_mask": mask.copy()}) for env in (native, singles)]
            np.testing.assert_equal(*resets)
    assert ends >= 2 * 9
    np.testing.assert_equal(vars(bandit_envs.score(native)), vars(bandit_envs.score(singles)))


@every_id
def test_rendering_leaves_the_episode_alone(env_id):
    env = gym.make(env_id, horizon=HORIZON, render_mode="ansi")
    actions = sampled(env.action_space, HORIZON)
    steps = episode(env, actions)
    np.testing.assert_equal(steps, episode(gym.make(env_id, horizon=HORIZON), actions))
    assert f"regret {steps[-1][-1]['regret']:.6g}" in env.render()
