"""Agents under delays: right, through every interface, or refused."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax, wrightomega

from bandit_agents import ArmsAgent, BatchAgent, Exp3, Policy, compare, make_agent, play, theory
from bandit_agents.arms import AGENTS
from bandit_agents.arms.rule import Rule
from bandit_envs import describe
from bandit_envs.arrays import Indices, Matrix
from bandit_envs.kernels import kernel, zeros
from bandit_envs.wrappers import DelayedFeedback, HistoryFeatures
from helpers import assert_mean

ID, K, T = "DelayedBandit-v0", 3, 60
GAME = {"means": [0.3, 0.5, 0.7], "noise": "uniform", "horizon": T, "delay": (0, 9)}
REFUSED = {"exp3-centred", "hedge", "batched", "minimax", "learned"}
PLAYING = [name for name in AGENTS if name not in REFUSED]


def history(env, name, seed=1):
    """Yield each round's p_t and observation, and (round, arm, loss, p_t, obs) of all arrivals."""
    agent, known, rounds = make_agent(name), [], []
    agent.reset(env, seed)
    obs, _ = env.reset(seed=seed)
    for _ in range(T):
        arm = agent.act(obs)
        rounds.append((agent.policy(), obs))
        yield *rounds[-1], list(known)
        obs, *_, info = env.step(arm)
        agent.observe(obs, info)
        for i in range(info["arrivals"]):
            s = info["arrived_rounds"][i]
            known.append((s, info["arrived_arms"][i], info["arrived_losses"][i], *rounds[s]))


def summed(known, estimate):
    return sum((estimate(s, np.eye(K)[i], x, p) for s, i, x, p, _ in known), np.zeros(K))


def normalized(weights):
    """Return ``weights(y)`` at the y that makes their sum 1."""
    return weights(brentq(lambda y: weights(y).sum() - 1, 1e-9, 1e4, xtol=1e-14))


def tsallis(totals, eta):
    return normalized(lambda y: (eta * (totals - totals.min()) / 2 + y) ** -2.0)


def hybrid(totals, t, waited):
    if not waited:
        return tsallis(totals, 2 / t**0.5)
    h, lags = 2 * np.sqrt(2 * waited / np.log(K)), totals - totals.min()
    return normalized(
        lambda y: (h / t**0.5 * wrightomega((lags + y) / h + np.log(t**0.5 / h))) ** -2
    )


def weighted(s, hit, loss, p):
    return hit * loss / p


def reduced(s, hit, loss, p):
    baseline = 0.5 * (p >= 1 / (s + 1))
    return baseline + hit * (loss - baseline) / p


def stationary(known):
    totals = sum((np.outer(p, np.eye(K)[i] * x / p) for _, i, x, p, _ in known), np.zeros((K, K)))
    return np.linalg.matrix_power(softmax(-0.2 * totals, axis=1), 4096)[0]


RULES = {
    "exp3:eta=0.2": lambda known, t, d: softmax(-0.2 * summed(known, weighted)),
    "exp3-ix:eta=1,anytime=true": lambda known, t, d: softmax(
        -summed(known, lambda s, hit, x, p: hit * x / (p + 0.5 / (s + 1) ** 0.5)) / t**0.5
    ),
    "exp3-p:eta=0.1,gamma=0.3,beta=0.05": lambda known, t, d: (
        0.1 + 0.7 * softmax(0.1 * summed(known, lambda s, hit, x, p: (hit * (1 - x) + 0.05) / p))
    ),
    "tsallis-inf:eta=1": lambda known, t, d: tsallis(summed(known, reduced), t**-0.5),
    "swap:eta=0.2": lambda known, t, d: stationary(known),
    "rexp3:length=20,gamma=0.3": lambda known, t, d: 0.1 + 0.7 * softmax(
        0.1 * summed(known, lambda s, hit, x, p: (s // 20 == (t - 1) // 20) * hit * (1 - x) / p)
    ),
    "exp3-delay": lambda known, t, d: softmax(
        -np.sqrt(np.log(K) / (K * t + d)) * summed(known, weighted)
    ),
    "tsallis-delay": lambda known, t, d: hybrid(summed(known, weighted), t, d),
}  # fmt: skip


@pytest.mark.parametrize("name", RULES)
def test_a_loss_is_credited_with_the_arm_and_p_of_its_own_round(name):
    waited = 0
    for t, (p, _, known) in enumerate(history(gym.make(ID, **GAME), name), 1):
        waited += t - 1 - len(known)
        np.testing.assert_allclose(p, RULES[name](known, t, waited), rtol=1e-8)


@pytest.mark.parametrize("name", ["exp4:eta=0.3", "linucb"])
def test_a_loss_is_credited_to_the_context_of_its_own_round(name):
    means = [[0.2, 0.5, 0.8], [0.9, 0.1, 0.5]]
    env = DelayedFeedback(gym.make("ContextualBandit-v0", means=means, horizon=T), (0, 9))
    for p, obs, known in history(env, name):
        here = [record for record in known if (record[-1][1:] == obs[1:]).all()]
        if name == "linucb":
            size = 1 + summed(here, lambda s, hit, x, p: hit)
            bounds = summed(here, lambda s, hit, x, p: hit * (x - 0.5)) / size - size**-0.5
            assert p @ bounds == pytest.approx(bounds.min())
        else:
            np.testing.assert_allclose(p, softmax(-0.3 * summed(here, weighted)))


@pytest.mark.parametrize("name", ["ucb1", "kl-ucb", "greedy"])
def test_arms_take_turns_until_a_loss_of_each_has_arrived(name):
    arms = [p.argmax() for p, *_ in history(gym.make(ID, **GAME | {"delay": 8}), name)]
    assert arms[:9] == [0, 1, 2] * 3


@pytest.mark.parametrize("actions", ["arm", "distribution"])
def test_a_batch_gives_the_run_that_stepping_gives(actions):
    game = GAME | {"actions": actions}
    rows = compare(ID, PLAYING, env_kwargs=game, runs=9).runs.query("run == 8")
    for row in rows.itertuples():
        assert play(gym.Wrapper(gym.make(ID, **game)), row.agent, row.seed).loss == row.loss


def test_a_delay_of_0_is_the_plain_game():
    names = [name for name in AGENTS if name != "minimax"]
    plain = {name: x for name, x in GAME.items() if name != "delay"}
    late = compare(ID, names, env_kwargs=GAME | {"delay": 0}, runs=4).runs
    prompt = compare("StochasticBandit-v0", names, env_kwargs=plain, runs=4).runs
    assert late.regret.tolist() == prompt.regret.tolist()


def test_with_no_delay_the_new_agents_are_the_anytime_ones():
    names = ["exp3-delay", "exp3:anytime=true", "tsallis-delay", "tsallis-inf:estimator=iw"]
    regrets = compare("StochasticBandit-v0", names, runs=4).summary().expected_regret.to_numpy()
    np.testing.assert_allclose(regrets[::2], regrets[1::2], rtol=1e-8)


class MyExp3(BatchAgent):
    def begin(self, game, runs, rng):
        self.totals = np.zeros((runs, game.arms))

    def choose(self, obs):
        return softmax(-0.2 * self.totals, axis=1)

    def learn(self, seen):
        assert len(set(zip(seen.run, seen.arm, strict=True))) == len(seen.run) > 0
        self.totals[seen.run, seen.arm] += seen.loss / seen.p


class OneRun:
    def reset(self, env, seed):
        self.totals, self.past = np.zeros(describe(env).arms), []

    def act(self):
        self.past.append(softmax(-0.2 * self.totals))
        return self.past[-1]

    def observe(self, obs, info):
        for i in range(info["arrivals"]):
            s, arm = info["arrived_rounds"][i], info["arrived_arms"][i]
            self.totals[arm] += info["arrived_losses"][i] / self.past[s][arm]


class KnowsOfDelays(OneRun):
    feedback = "delayed"


@pytest.mark.parametrize("delay", [0, (0, 9), [9 - t % 10 for t in range(T)]])
def test_users_agents_give_the_runs_of_ours(delay):
    agents, game = [MyExp3(), KnowsOfDelays(), "exp3:eta=0.2"], GAME | {"actions": "distribution"}
    losses = compare(ID, agents, env_kwargs=game | {"delay": delay}, runs=9).summary().loss
    assert losses.nunique() == 1


def test_a_policy_is_given_what_history_features_shows():
    def lowest_mean_first(obs):
        return softmax(-20 * obs[:, 4::6], axis=1)

    env = HistoryFeatures(gym.make(ID, **GAME, actions="distribution"))
    row = compare(ID, [Policy(lowest_mean_first, features=True)], env_kwargs=GAME).runs.iloc[3]
    obs, _ = env.reset(seed=int(row.seed))
    for _ in range(T):
        obs, *_, info = env.step(lowest_mean_first(obs[None])[0])
    assert info["loss"] == row.loss


def test_predict_and_a_pickled_agent_go_on_with_the_same_run():
    env, agent = gym.make(ID, **GAME), make_agent("swap")
    expected = play(env, "swap", 2).loss
    agent.reset(env, 2)
    obs, _ = env.reset(seed=2)
    for _ in range(T):
        obs, *_, info = env.step(agent.predict(obs)[0])
    assert info["loss"] == expected
    agent.reset(env, 2)
    env.reset(seed=2)
    for t in range(T):
        obs, *_, info = env.step(agent.act())
        agent.observe(obs, info)
        agent = pickle.loads(pickle.dumps(agent)) if t == 20 else agent
    assert info["loss"] == expected


@kernel
def first_arm(p: Matrix) -> None:
    p[0, 0] = 1.0


@kernel
def count_arm(pulls: Matrix, arm: Indices) -> None:
    pulls[arm[0], 0] += 1


class ReadsTheArm(ArmsAgent):
    def rule(self, game):
        return Rule(first_arm, count_arm, pulls=zeros(K))


class Peeking(Exp3):
    def observe(self, obs, info=None):
        super().observe(obs, info)


@pytest.mark.parametrize(
    "agent", [*sorted(REFUSED & set(AGENTS)), OneRun(), ReadsTheArm(), Peeking()]
)
def test_what_would_misread_a_late_loss_is_refused(agent):
    game = {"horizon": 4, "delay": 1, "arms": K}
    with pytest.raises(ValueError, match="delayed"):
        compare(ID, [agent], env_kwargs=game, runs=2)
    with pytest.raises(ValueError, match="delayed"):
        play(gym.make(ID, **game), agent)


def test_observe_refuses_a_missing_or_false_info():
    env, agent = gym.make(ID, **GAME | {"delay": 1}), Exp3()
    agent.reset(env, 0)
    env.reset(seed=0)
    obs, *_, info = env.step(agent.act())
    with pytest.raises(ValueError, match="arrivals"):
        agent.observe(obs)
    with pytest.raises(ValueError, match="cannot be those of round 0"):
        agent.observe(obs, info | {"arrivals": 1})
    agent.observe(obs, info)


IID = {"means": [0.4, 0.5, 0.5, 0.5, 0.5]}
# Mean regret and its standard error, from a separate implementation.
REFERENCE = [
    (IID | {"delay": 0}, [(256.6, 2.6), (246.2, 3.1), (183.8, 5.1)]),
    (IID | {"delay": 100}, [(266.9, 2.7), (640.2, 2.8), (706.6, 5.7)]),
    (IID | {"delay": 1000}, [(331.9, 3.0), (767.4, 3.0), (774.3, 5.5)]),
    (IID | {"delay": (0, 2000)}, [(326.3, 3.1), (761.3, 2.9), (777.7, 5.7)]),
    ({}, [(1069, 13), (194.9, 2.6), (148.7, 5.1)]),
]


@pytest.mark.parametrize(("game", "values"), REFERENCE)
def test_reference_runs(game, values):
    for name, value in zip(["exp3", "exp3-delay", "tsallis-delay"], values, strict=True):
        runs = compare(ID, [name], env_kwargs=game | {"horizon": 10_000}, runs=96).runs
        assert_mean(runs.regret, *value)


def test_only_the_delay_agents_have_a_bound_and_only_on_oblivious_losses():
    env, waited = gym.make(ID, horizon=1000, delay=10), 10 * 990 + 45
    bounds = {name: x for name in PLAYING if (x := theory.regret_bound(name, env))}
    assert bounds == pytest.approx(
        {
            "exp3-delay": 3 * np.sqrt((5000 + waited) * np.log(5)),
            "tsallis-delay": 4 * np.sqrt(5000) + np.sqrt(8 * waited * np.log(5)),
        }
    )
    adaptive = DelayedFeedback(gym.make("AdaptiveGreedyAdversary-v0"), 3)
    assert theory.pseudo_regret_bound("exp3-delay", adaptive) is None
    assert theory.gap_bound("ucb1", env, [0, 1, 1, 1, 1]) is None


def test_ppo_trains_as_it_is_and_its_model_is_scored(tmp_path):
    sb3 = pytest.importorskip("stable_baselines3")
    game = {"means": [0.9, 0.1], "horizon": 32, "delay": (0, 2)}
    for env in gym.make(ID, **game), HistoryFeatures(gym.make(ID, **game)):
        model = sb3.PPO("MlpPolicy", env, 3e-3, n_steps=128, gamma=0.7, seed=0)
        model.learn(768).save(tmp_path / "ppo.zip")
        runs = compare(ID, [tmp_path / "ppo.zip", "uniform"], env_kwargs=game, runs=20).summary()
        assert runs.regret[0] < runs.regret[1] / 2
