"""An adversary sees the law of the arm, and never the agent's own draw."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import (
    ArmsAgent,
    BatchAgent,
    Batched,
    Policy,
    attack,
    compare,
    make_agent,
    play,
    tournament,
)
from bandit_agents.arms import weights
from bandit_agents.arms.attacks import ADVERSARY_FAMILIES
from bandit_agents.arms.rule import Rule
from bandit_agents.theory import worst_case_regret
from bandit_envs import declare, describe
from bandit_envs.arms.feedback import Seen
from bandit_envs.arrays import Indices, Keys, Matrix, Vector
from bandit_envs.kernels import kernel, zeros
from bandit_envs.streams import uniform
from helpers import assert_mean

IID, GREEDY = "StochasticBandit-v0", "AdaptiveGreedyAdversary-v0"
GAME = {"arms": 2, "horizon": 100}
EXP3_IX = "exp3-ix:eta=0.1,gamma=0.05"


class Law(BatchAgent):
    """Exp3-IX."""

    def begin(self, game, runs, rng):
        self.totals, self.rng, self.t = np.zeros((runs, game.arms)), rng, 0

    def law(self):
        return softmax(-0.1 * self.totals, axis=1)

    def leader(self):
        return (self.law() / -np.log(self.rng.random(self.totals.shape[1]))).argmax(axis=1)

    def choose(self, obs):
        return self.law()

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss / (self.law()[seen.run, seen.arm] + 0.05)
        self.t += 1


class Hidden(Law):
    def choose(self, obs):
        return self.leader()


class Private(Hidden):
    policy = Law.law


@kernel
def law(totals: Matrix, p: Matrix, spare: Vector) -> None:
    weights.softmax(totals, 0.1, 0.0, p, spare)


@kernel
def leader(totals: Matrix, keys: Keys, t: int, arm: Indices) -> None:
    for run in range(len(arm)):
        lead = 0.1 * (totals[0, run] - totals[1, run])
        arm[run] = uniform(keys[run], t) < 1 / (1 + np.exp(-lead))


@kernel
def leaking(keys: Keys, t: int, p: Matrix) -> None:
    for run in range(len(keys)):
        p[0, run] = uniform(keys[run], t) < 0.5
        p[1, run] = 1 - p[0, run]


@kernel
def estimate(totals: Matrix, seen: Seen) -> None:
    for i in range(len(seen.run)):
        if seen.played[i]:
            totals[seen.arm[i], seen.run[i]] += seen.loss[i] / (seen.p[i] + 0.05)


class Compiled(ArmsAgent):
    def __init__(self, *kernels, **more):
        self.kernels, self.more = kernels, more

    def rule(self, game):
        return Rule(*self.kernels, **self.more, totals=zeros(2))


def regrets(env, agent, runs=1000, **game):
    return compare(env, {"mine": agent}, env_kwargs=GAME | game, runs=runs).runs


@pytest.mark.parametrize("agent", [Private(), Compiled(law, estimate, draw=leader)])
@pytest.mark.parametrize("actions", ["arm", "distribution"])
def test_a_private_draw_scores_as_its_law_does(agent, actions):
    theirs = regrets(GREEDY, EXP3_IX).regret
    mine = regrets(GREEDY, agent, actions=actions)
    assert_mean(mine.regret, theirs.mean(), theirs.sem())
    assert_mean(mine.regret - mine.expected_regret, 0)
    env = gym.make(GREEDY, **GAME, actions="arm")
    stepped = gym.wrappers.RecordEpisodeStatistics(env)
    for one in env, stepped:
        assert play(one, agent, mine.seed[3]).regret == mine.regret[3]


def test_a_batched_agent_holds_the_arm_that_its_base_drew():
    class Second(BatchAgent):
        def choose(self, obs):
            return np.ones(len(obs), int)

    assert (regrets(IID, Batched(Second(), 7), 5, means=[0, 1]).loss == 100).all()
    theirs = regrets(GREEDY, Batched(EXP3_IX, 2)).regret
    assert_mean(regrets(GREEDY, Batched(Private(), 2)).regret, theirs.mean(), theirs.sem())


@pytest.mark.parametrize("agent", [Hidden(), Compiled(draw=leader)])
def test_with_no_policy_it_meets_only_adversaries_that_read_none(agent):
    assert regrets(IID, agent, 5).expected_regret.isna().all()
    with pytest.raises(ValueError, match="reads p_t, and none was declared"):
        regrets(GREEDY, agent, 5)
    met = attack(agent, **GAME, effort=0.001).families
    assert met and not any(ADVERSARY_FAMILIES[name].reads_policy for name in met)


def test_its_exact_worst_case_is_that_of_its_law():
    assert worst_case_regret(Private(), 4, 2) == pytest.approx(worst_case_regret(EXP3_IX, 4, 2))
    assert worst_case_regret(Policy(lambda obs: np.zeros(len(obs), int)), 4, 2) == 4
    with pytest.raises(ValueError, match="hidden randomness"):
        worst_case_regret(Hidden(), 4, 2)


class Dividing(Hidden):
    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss / seen.p


class Lying(Hidden):
    def policy(self):
        return np.tile([0.999, 0.001], (len(self.totals), 1))


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Dividing(), "seen.p is unknown"),
        (Compiled(None, estimate, draw=leader), "reads p, which is unknown"),
        (Lying(), "do not follow the declared p_t"),
        (Policy(lambda obs: np.full(len(obs), 2)), "arm 2 is out of range"),
        (Policy(lambda obs: np.zeros(len(obs))), "or arms as integers"),
        (Policy(lambda obs: np.zeros(len(obs), int), estimates=True), "estimates need p_t"),
    ],
)
def test_slips_with_arms_are_refused(agent, message):
    with pytest.raises(ValueError, match=message):
        regrets(IID, agent, 5)


def test_an_arm_is_not_sent_to_a_step_that_takes_p():
    agent = make_agent(Private())
    agent.reset(gym.make(GREEDY), 0)
    with pytest.raises(ValueError, match='actions="arm"'):
        agent.act()


class InChoose(Law):
    def choose(self, obs):
        return np.eye(2)[self.leader()]


class InBegin(Law):
    def begin(self, game, runs, rng):
        super().begin(game, runs, rng)
        self.totals += 30 * rng.normal(2)


class Late(InChoose):
    def choose(self, obs):
        return super().choose(obs) if self.t > 70 else self.law()


class Rarely(Law):
    def choose(self, obs):
        return np.where(self.rng.random(1) < 0.1, [1, 0], [0, 1])


class InPolicy(Law):
    def choose(self, obs):
        self.arms = self.leader()
        return self.arms

    def policy(self):
        return np.eye(2)[self.arms]


class OneRun:
    def reset(self, env, seed):
        self.rng, self.sends_arm = np.random.default_rng(seed), describe(env).actions == "arm"

    def act(self):
        self.arm = self.rng.integers(2)
        return self.arm if self.sends_arm else self.policy()

    def policy(self):
        return np.eye(2)[self.arm]

    def observe(self, obs, info):
        pass


@pytest.mark.parametrize("actions", ["arm", "distribution"])
@pytest.mark.parametrize(
    "agent",
    [
        *(kind() for kind in (InChoose, InBegin, Late, Rarely, InPolicy, OneRun)),
        Compiled(leaking),
        Batched(InChoose(), 3),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_a_draw_that_is_given_away_is_refused_only_where_it_is_read(agent, actions):
    with pytest.raises(ValueError, match="gives its own draws away"):
        regrets(GREEDY, agent, 4, actions=actions)
    compare(IID, [agent], env_kwargs=GAME | {"actions": actions}, runs=4, regrets=["expected"])


@pytest.mark.parametrize(
    "meet",
    [
        lambda agent: play(gym.make(GREEDY, **GAME), agent, 0),
        lambda agent: attack(agent, **GAME, effort=0.001),
        lambda agent: compare("MixedBandit-v0", [agent], env_kwargs=MIX, runs=4),
    ],
)
def test_every_way_to_meet_such_an_adversary_refuses(meet):
    with pytest.raises(ValueError, match="gives its own draws away"):
        meet(InChoose())


MIX = {"games": [IID, GREEDY], **GAME}


class Rounding(Law):
    def learn(self, seen):
        super().learn(seen._replace(loss=self.rng.random() < seen.loss))


class RoundingGreedily(Rounding):
    def choose(self, obs):
        return np.eye(2)[self.totals.argmin(axis=1)]


class Blurring(Law):
    def learn(self, seen):
        super().learn(seen._replace(loss=seen.loss + 0.3 * self.rng.normal()))


@pytest.mark.parametrize("kind", [Rounding, RoundingGreedily, Blurring])
def test_noise_in_what_is_learned_is_no_fault(kind):
    assert regrets(GREEDY, kind(), 4, horizon=1000).expected_regret.notna().all()


def test_played_marks_the_agents_own_arm_so_that_full_feedback_gives_bandit_feedback():
    class Blinkered(Law):
        feedback = "full"

        def learn(self, seen):
            super().learn(type(seen)._make(column[seen.played] for column in seen))

    assert regrets(IID, Blinkered(), 9).loss.equals(regrets(IID, EXP3_IX, 9).loss)


def test_a_softmax_in_half_precision_is_a_law():
    thirds = Policy(lambda obs: np.full((len(obs), 3), 1 / 3, np.float16))
    assert regrets(IID, thirds, 5, arms=3).loss.equals(regrets(IID, "uniform", 5, arms=3).loss)


@pytest.mark.parametrize(
    "read",
    [
        np.asarray,
        lambda p: np.maximum(p, 0.01),
        lambda p: 1 / p[:, None],
        lambda p: p[0],
        lambda p: pytest.importorskip("torch").tensor(p),
        lambda p: pytest.importorskip("torch").as_tensor(p),
    ],
)
def test_unknown_chances_cannot_be_read_in_any_library(read):
    class Reading(Hidden):
        def learn(self, seen):
            assert np.isnan(seen.p[seen.played]).tolist() == [True] * len(seen.run)
            read(seen.p)

    with pytest.raises(ValueError, match=r"seen\.p is unknown"):
        regrets(IID, Reading(), 5)


def test_a_declared_law_may_be_in_half_precision_too():
    sevenths = np.full(7, 1 / 7, np.float16)
    env = gym.make(GREEDY, arms=7, horizon=1, actions="arm")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="half precision"):
        declare(env, sevenths.astype(np.float32))
    declare(env, sevenths)
    assert env.step(0)[4]["expected_regret"] == pytest.approx(1 / 7)


def test_a_rule_that_states_no_law_plays_in_a_tournament():
    results = tournament("matching-pennies", [Compiled(draw=leader)], horizon=20, runs=3)
    assert results.runs.last_nash_conv.isna().all()
    assert results.runs.loss.sum() == 3 * 20
