"""Each regret against brute force."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import compare, play
from bandit_envs.wrappers import AdaptiveAdversary, FrequencyAdversary, SwitchingCost

K, T = 3, 7
NOTIONS = ["switching:0", "switching:2", "switching:99", "dynamic", "swap", "policy", "expected"]


class Recorder(AdaptiveAdversary):
    """Changes nothing, and writes down the run."""

    def start(self, rng):
        self.p, self.arms, self.table = [], [], []

    def choose_losses(self, p, losses):
        self.p.append(p)
        return losses

    def observe(self, arm, losses):
        self.arms.append(arm)
        self.table.append(losses)


def recorded(make, seed):
    env = Recorder(make())
    play(env, "exp3", seed=seed)
    return np.array(env.p), np.array(env.arms), np.array(env.table)


def constant_loss(make, arm, seed):
    env = make()
    env.reset(seed=seed)
    return -sum(env.step(arm)[1] for _ in range(T))


def iid():
    return gym.make("StochasticBandit-v0", means=[0.3, 0.5, 0.6], noise="uniform", horizon=T)


def adaptive():
    return FrequencyAdversary(iid(), memory=2)


@pytest.mark.parametrize("make", [iid, adaptive])
@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper], ids=["compiled", "stepped"])
def test_against_brute_force(make, wrap):
    runs = compare(lambda: wrap(make()), ["exp3"], runs=6, regrets=NOTIONS).runs
    paths, rounds = np.array(list(itertools.product(range(K), repeat=T))), np.arange(T)
    switches = (np.diff(paths) != 0).sum(axis=1)
    against_each_arm = []
    for row in runs.itertuples():
        p, arms, table = recorded(make, row.seed)
        loss, path_losses = table[rounds, arms].sum(), table[rounds, paths].sum(axis=1)
        swaps = np.array(list(itertools.product(range(K), repeat=K)))
        expected = {
            "regret": loss - table.sum(axis=0).min(),
            "expected_regret": (p * table).sum() - table.sum(axis=0).min(),
            "dynamic_regret": loss - path_losses.min(),
            "swap_regret": loss - table[rounds, swaps[:, arms]].sum(axis=1).min(),
            "policy_regret": loss - min(constant_loss(make, arm, row.seed) for arm in range(K)),
        } | {f"switching_{s}_regret": loss - path_losses[switches <= s].min() for s in (0, 2, 99)}
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected)
        against_each_arm.append(loss - table.sum(axis=0))
    means = np.mean(against_each_arm, axis=0)
    assert runs.pseudo_regret.mean() == pytest.approx(means[0] if make is iid else means.max())


def test_a_constant_added_to_every_loss_changes_no_regret():
    table = np.random.default_rng(0).random((T, K))
    near, far = (
        compare(
            "AdversarialBandit-v0",
            "exp3",
            env_kwargs={"losses": table + shift, "loss_range": (shift, shift + 1)},
            runs=4,
            regrets=NOTIONS,
        ).runs.filter(like="regret")
        for shift in (0, 100)
    )
    assert "pseudo_regret" in far
    np.testing.assert_allclose(far, near, atol=1e-9, equal_nan=False)


def test_stochastic_pseudo_regret_is_gaps_times_pulls():
    for row in compare(iid, ["exp3"], runs=4, regrets=["stochastic-pseudo"]).runs.itertuples():
        arms = recorded(iid, row.seed)[1]
        assert row.stochastic_pseudo_regret == pytest.approx(np.array([0, 0.2, 0.3])[arms].sum())


class Hider(AdaptiveAdversary):
    def start(self, rng):
        self.hidden = rng.integers(K)

    def choose_losses(self, p, losses):
        return np.arange(K) != self.hidden


def test_an_adversary_that_draws_its_instance_gets_no_pseudo_regret():
    assert compare(lambda: Hider(iid()), ["exp3"], runs=3).runs.pseudo_regret.isna().all()


@pytest.mark.parametrize(
    ("env", "agent", "notion"),
    [
        (adaptive, "exp3", "stochastic-pseudo"),
        ("AdversarialBandit-v0", "exp3", "stochastic-pseudo"),
        (lambda: SwitchingCost(iid()), "exp3", "dynamic"),
        (lambda: Hider(iid()), "exp3", "pseudo"),
        ("BanditConvex-v0", "bgd", "swap"),
        (iid, "exp3", "switching"),
    ],
)
def test_a_regret_with_no_meaning_is_refused(env, agent, notion):
    with pytest.raises(ValueError, match=notion.split("-")[0]):
        compare(env, [agent], regrets=[notion])
