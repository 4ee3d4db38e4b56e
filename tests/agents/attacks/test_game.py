import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import bandit_envs
from bandit_agents import Policy, compare, play
from bandit_envs.saved.adversary import Adversary
from helpers import assert_mean
from plain_agents import PlainExp3, SendingExp3, WinStay

ID = "AdversaryGame-v0"


@pytest.mark.parametrize("victim", ["exp3", "hedge", "ucb1", PlainExp3(), SendingExp3()])
def test_the_return_is_the_victims_regret(victim):
    table = np.random.default_rng(0).random((30, 3))
    env = gym.make(ID, victim=victim, horizon=30, arms=3)
    env.reset(seed=4)
    steps = [env.step(losses) for losses in table]
    actions = "distribution" if isinstance(victim, SendingExp3) else "arm"
    other = gym.make("AdversarialBandit-v0", losses=table, actions=actions)
    other = bandit_envs.wrappers.FullInformation(other) if victim == "hedge" else other
    expected = play(other, victim, seed=4)
    assert sum(step[1] for step in steps) == pytest.approx(expected.regret)
    assert steps[-1][-1] == vars(expected) == vars(bandit_envs.score(env))
    assert [step[2] for step in steps] == [False] * 29 + [True]


def test_the_observation_is_p_and_the_past():
    env = gym.make(ID, victim="exp3:eta=0.5", horizon=4, reward="expected_regret")
    assert env.reset(seed=0)[0] == pytest.approx([0.5] * 2 + [1 / 3] * 2 + [0] * 6 + [1])
    view, reward, *_ = env.step([1, 0.5])
    played = view[6:8]
    loss = played @ [1, 0.5]
    p = np.exp(-played * loss) / np.exp(-played * loss).sum()
    regrets = loss - np.array([1, 0.5])
    squashed = regrets / (abs(regrets) + 2)
    assert view == pytest.approx([*p, *(-np.log(p) / np.log(8)), *squashed, *played, 1, 0.5, 0.75])
    assert (played.sum(), reward) == (1, 0.25)


def test_playing_the_threshold_rule_equals_that_id():
    env = gym.make(ID, victim="exp3-gain", horizon=400)
    view, done = env.reset(seed=2)[0], False
    while not done:
        view, _, done, _, info = env.step([0, 1] if view[0] < 0.15 else [1, 0])
    assert info == vars(play(gym.make("AdaptiveEXP3Adversary-v0", horizon=400), "exp3-gain", 2))


def test_a_policy_can_be_the_adversary():
    threshold = Policy(lambda views: np.where(views[:, :1] < 0.15, [0, 1], [1, 0]))
    ours = compare(ID, threshold, env_kwargs={"victim": "exp3-gain", "horizon": 400}, runs=4)
    theirs = compare("AdaptiveEXP3Adversary-v0", "exp3-gain", env_kwargs={"horizon": 400}, runs=4)
    assert ours.runs.regret.tolist() == theirs.runs.regret.tolist()


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_vector_form_equals_gymnasiums(mode):
    kwargs = {"num_envs": 3, "horizon": 4}
    native = gym.make_vec(ID, autoreset_mode=mode, **kwargs)
    sync = gym.make_vec(
        ID, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **kwargs
    )
    np.testing.assert_array_equal(native.reset(seed=5)[0], sync.reset(seed=5)[0])
    for t, actions in enumerate(np.random.default_rng(0).random((14, 3, 2))):
        ours, theirs = native.step(actions), sync.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        assert ours[4].keys() == theirs[4].keys()
        if "final_obs" in ours[4]:
            np.testing.assert_equal(list(ours[4]["final_obs"]), list(theirs[4]["final_obs"]))
        mask = np.array([False, t == 1, False]) | (ours[2] & (mode is AutoresetMode.DISABLED))
        if mask.any():
            views = [env.reset(options={"reset_mask": mask.copy()})[0] for env in (native, sync)]
            np.testing.assert_array_equal(*views)


def test_checker_copies_and_frames():
    env = gym.make(ID, horizon=5, render_mode="ansi")
    check_env(env.unwrapped)
    env.reset(seed=0)
    env.step([1, 0])
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    first, *others = [[twin.step([1, 0.5]) for _ in range(4)] for twin in twins]
    np.testing.assert_equal(others, [first] * 2)
    assert "round 5 of 5" in env.render()


@pytest.mark.parametrize("action", [[0, 2], [np.nan, 0], [1], "ab"])
def test_a_bad_action_changes_nothing(action):
    env = gym.make(ID, horizon=5)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"losses|numbers"):
        env.step(action)
    assert env.step([1, 0])[0][-1] == 0.8


@pytest.mark.parametrize(("victim", "message"), [(WinStay(), "no policy"), ("bgd", "arms")])
def test_victims_that_it_cannot_show_are_refused(victim, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, victim=victim)


def test_a_saved_network_plays_as_its_torch_policy():
    torch, sb3 = pytest.importorskip("torch"), pytest.importorskip("stable_baselines3")
    from bandit_agents.attacks.learning import network_layers

    env = gym.make_vec(ID, 4000, horizon=10)
    torch.manual_seed(0)
    policy = sb3.common.policies.ActorCriticPolicy(
        env.single_observation_space, gym.spaces.MultiBinary(2), lambda _: 0.0, net_arch=[8, 8]
    )
    for weights in policy.parameters():
        torch.nn.init.normal_(weights, std=0.6)
    views = env.reset(seed=0)[0]
    for _ in range(10):
        views, *_, info = env.step(policy.predict(views)[0])
    saved = Adversary("network", {"horizon": 10, "arms": 2}, {"layers": network_layers(policy)})
    runs = compare("SavedAdversary-v0", "exp3", env_kwargs={"adversary": saved}, runs=20_000).runs
    for name in "loss", "best_loss":
        assert_mean(info[name], runs[name].mean(), runs[name].sem())
