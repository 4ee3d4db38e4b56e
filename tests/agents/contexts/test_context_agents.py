"""The agents that read contexts: their rules in plain NumPy, reference values, and interfaces."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import BatchAgent, Policy, Results, compare, make_agent, play
from bandit_agents.arms.bounds import pseudo_regret_bound
from bandit_agents.contexts import AGENTS
from bandit_envs import describe, score
from bandit_envs.wrappers import BatchAdversary, GreedyAdversary, HistoryFeatures
from helpers import assert_mean

ID = "ContextualBandit-v0"
RNG = np.random.default_rng(0)
MEANS = 0.6 - 0.3 * np.eye(3)[[0, 1, 2, 0]]
MAPS = np.array(list(itertools.product(range(3), repeat=4)))
X = RNG.normal(size=(150, 5)) * (RNG.random((150, 5)) < 0.7)
DATA = {"features": X, "labels": X[:, :3].argmax(axis=1)}
ADVISED = {"losses": RNG.random((150, 3)), "experts": RNG.dirichlet(np.ones(3) / 3, (6, 150))}
MATCHES = [
    *((agent, {"horizon": 150}) for agent in [*AGENTS, "exp3", "ucb1", "batched"]),
    *((agent, DATA) for agent in ["squarecb", "linucb"]),
    *((agent, ADVISED) for agent in ["exp4", "exp4-ix", "squarecb"]),
]


class Crowding(BatchAdversary):
    def choose_losses(self, p, losses):
        return (losses + p) / 2


def by_hand(env, agent, seed=0):
    """Yield each round's context, p_t, arm and loss."""
    agent = make_agent(agent)
    agent.reset(env, seed)
    obs, _ = env.reset(seed=seed)
    for _ in range(describe(env).horizon):
        action, p, context = agent.act(obs), agent.policy(), obs[1:]
        obs, _, _, _, info = env.step(action)
        agent.observe(obs, info)
        yield context, p, info["arm"], obs[0]


@pytest.mark.parametrize(("agent", "bias"), [("exp4", 0), ("exp4-ix", 0.5)])
@pytest.mark.parametrize("game", [{"horizon": 150}, ADVISED], ids=["all maps", "advice"])
def test_exp4_follows_its_rule(agent, bias, game):
    totals = np.zeros(6 if game is ADVISED else 81)
    eta = np.sqrt(2 * np.log(len(totals)) / (3 * 150))
    for context, p, arm, loss in by_hand(gym.make(ID, **game), agent):
        advice = context.reshape(6, 3) if game is ADVISED else np.eye(3)[MAPS[:, context.argmax()]]
        np.testing.assert_allclose(p, softmax(-eta * totals) @ advice)
        totals += advice[:, arm] * loss / (p[arm] + bias * eta)


def test_exp3_context_follows_its_rule():
    totals, visits = np.zeros((4, 3)), np.zeros(4)
    for context, p, arm, loss in by_hand(gym.make(ID, horizon=150), "exp3-context"):
        visits[c := context.argmax()] += 1
        np.testing.assert_allclose(p, softmax(-np.sqrt(np.log(3) / 3 / visits[c]) * totals[c]))
        totals[c, arm] += loss / p[arm]


@pytest.mark.parametrize("agent", ["squarecb:gamma=4,ridge=2", "linucb:alpha=0.7,ridge=2"])
@pytest.mark.parametrize(
    ("game", "constant"),
    [({"horizon": 150}, []), (DATA, [1]), (DATA | {"features": np.c_[X, np.full(150, 2)]}, [])],
)
def test_linear_agents_follow_their_rules(agent, game, constant):
    env = gym.make(ID, **game)
    size = describe(env).features + len(constant)
    gram, sums = np.tile(2 * np.eye(size), (3, 1, 1)), np.zeros((3, size))
    for t, (context, p, arm, loss) in enumerate(by_hand(env, agent), 1):
        x = np.append(context, constant)
        solved = np.linalg.inv(gram) @ x
        means = 0.5 + (solved * sums).sum(axis=1)
        if agent.startswith("linucb"):
            bounds = means - 0.7 * np.sqrt(solved @ x)
            assert (p[arm], bounds[arm]) == (1, pytest.approx(bounds.min()))
        else:
            gaps = means.clip(0, 1) - means.clip(0, 1).min()
            others = np.arange(3) != p.argmax()
            np.testing.assert_allclose(p[others], 1 / (3 + 4 * t**0.5 * gaps[others]))
            assert (p.sum(), gaps[p.argmax()]) == pytest.approx((1, 0))
        gram[arm] += np.outer(x, x)
        sums[arm] += (loss - 0.5) * x


@pytest.mark.parametrize(("ours", "plain"), [("exp4", "exp3"), ("exp4-ix", "exp3-ix")])
@pytest.mark.parametrize(
    ("env", "game"),
    [
        (ID, {"experts": [[arm] * 4 for arm in range(3)]}),
        (ID, {"means": [[0.3, 0.5, 0.6]]}),
        ("AdaptiveEXP3Adversary-v0", {}),
    ],
)
def test_with_an_expert_for_each_arm_exp4_is_exp3(ours, plain, env, game):
    runs = compare(env, [ours, plain], env_kwargs=game, runs=50).runs.set_index("agent")
    assert list(runs.regret[ours]) == list(runs.regret[plain])


REFERENCE = {
    "exp4": [(307.4, 1.7), (326, 11), (178.1, 2.7)],
    "exp4-ix": [(359.2, 1.9), (247.9, 6.3), (189.0, 2.7)],
    "exp3-context": [(217.3, 2.1), (198, 13), (196.8, 2.7)],
    "squarecb": [(72.1, 4.7), (343, 21), (305.1, 2.5)],
    "linucb": [(29.3, 1.5), (-298, 16), (3503.3, 2.2)],
    "linucb:alpha=0,epsilon=0.05": [(155.2, 5.6), (433, 20), (3108.1, 2.1)],
    "exp3": [(1659.8, 4.5), (1087.2, 7.1), (961.9, 2.1)],
}


@pytest.mark.parametrize("column", range(3), ids=["iid", "moving", "crowding"])
def test_reference_values(column):
    moving = np.where(np.arange(10_000)[:, None, None] < 2500, MEANS, np.roll(MEANS, 1, axis=1))
    env = gym.make(ID, means=moving if column == 1 else MEANS, horizon=10_000)
    runs = compare(Crowding(env) if column == 2 else env, REFERENCE.keys(), runs=48).runs
    for agent, values in REFERENCE.items():
        assert_mean(runs.regret[runs.agent == agent], *values[column])


def test_reference_values_on_the_digits():
    pixels, labels = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    game = {"features": pixels / 16, "labels": labels}
    for agent, value in {"squarecb": (0.215, 0.004), "linucb": (0.2099, 0.0007)}.items():
        assert_mean(compare(ID, agent, env_kwargs=game, runs=30).runs.loss / 1797, *value)


def predicted(env, agent, seed):
    agent = make_agent(agent)
    agent.reset(env, seed)
    obs, _ = env.reset(seed=seed)
    for _ in range(describe(env).horizon):
        obs = env.step(agent.predict(obs)[0])[0]
    return score(env)


@pytest.mark.parametrize(("agent", "game"), MATCHES)
def test_every_interface_gives_the_same_run(agent, game):
    row = compare(ID, [agent], env_kwargs=game, runs=9).runs.iloc[8]
    env, seed = gym.make(ID, **game), int(row.seed)
    list(by_hand(env, agent, seed))
    scores = [
        score(env),
        play(env, agent, seed),
        play(HistoryFeatures(env), agent, seed),
        play(gym.wrappers.FrameStackObservation(env, 3), agent, seed),
        play(gym.Wrapper(gym.make(ID, actions="distribution", **game)), agent, seed),
        predicted(env, agent, seed),
    ]
    assert [one.regret for one in scores] == [row.regret] * len(scores)


@pytest.mark.parametrize("agent", AGENTS)
def test_against_an_adversary_stepping_gives_the_batch(agent):
    env = GreedyAdversary(gym.make(ID, horizon=100))
    row = compare(env, [agent], runs=9).runs.iloc[8]
    assert play(gym.Wrapper(env), agent, row.seed).regret == row.regret


class PerContext(BatchAgent):
    def begin(self, game, runs, rng):
        self.totals = np.zeros((runs, game.contexts, game.arms))

    def choose(self, obs):
        self.context = obs[:, 1:].argmax(axis=1)
        return softmax(-0.05 * self.totals[np.arange(len(obs)), self.context], axis=1)

    def learn(self, seen):
        self.totals[seen.run, self.context[seen.run], seen.arm] += seen.loss / seen.p


def test_a_batch_agent_sees_the_context():
    runs = compare(ID, [PerContext(), "exp4:eta=0.05"], runs=9).runs
    assert list(runs.regret[:9]) == list(runs.regret[9:])
    env, seed = gym.make(ID), int(runs.seed[0])
    list(by_hand(env, PerContext(), seed))
    assert score(env).regret == predicted(env, PerContext(), seed).regret == runs.regret[0]


@pytest.mark.parametrize("features", [False, True])
def test_a_policy_sees_the_context(features):
    oracle = Policy(lambda obs: obs[:, -3:], features=features)
    game = {"features": np.eye(3)[DATA["labels"]], "labels": DATA["labels"]}
    assert compare(ID, [oracle], env_kwargs=game, runs=9).runs.loss.max() == 0
    assert play(gym.Wrapper(gym.make(ID, **game)), oracle, 0).loss == 0


@pytest.mark.parametrize("agent", ["linucb", PerContext()])
def test_acting_without_the_context_is_refused(agent):
    agent, env = make_agent(agent), gym.make(ID)
    agent.reset(env, 0)
    with pytest.raises(ValueError, match=r"call act\(obs\)"):
        agent.act()
    for obs in [0, 1, 0], [0, 1, 1, 0, 0], [0, np.nan, 0, 0, 1]:
        with pytest.raises(ValueError, match="the observation must"):
            agent.act(obs)
    assert agent.act(env.reset(seed=0)[0]) in env.action_space


@pytest.mark.parametrize(
    ("agent", "game", "message"),
    [
        ("exp4", DATA, "needs experts"),
        ("exp3-context", DATA, "needs contexts"),
        ("linucb", DATA | {"features": X * 1e6}, "scale them"),
        ("squarecb", {"features": np.eye(2, 9000), "labels": [0, 1]}, "fewer features"),
        ("exp4:eta=0", {}, "eta"),
        ("squarecb:gamma=0", {}, "gamma"),
        ("batched:base=linucb", {}, "never shown"),
    ],
)
def test_what_cannot_be_played_is_refused(agent, game, message):
    with pytest.raises(ValueError, match=message):
        compare(ID, [agent], env_kwargs=game, runs=2)


@pytest.mark.parametrize("agent", ["exp4", "squarecb"])
def test_losses_in_other_units_give_the_same_play(agent):
    games = ADVISED, ADVISED | {"losses": 1000 * ADVISED["losses"] - 5, "loss_range": (-5, 995)}
    unit, scaled = (play(gym.make(ID, **game), agent, 0).regret for game in games)
    assert scaled == pytest.approx(1000 * unit)


def test_results_name_the_comparator_and_bound_only_what_is_proved(tmp_path):
    compare(ID, ["exp4", "exp3"], runs=20).save(tmp_path / "results")
    results = Results.load(tmp_path / "results")
    assert set(results.summary().comparator) == {"best arm per context"}
    bounds = results.curves.groupby("agent").bound.last()
    assert bounds["exp4"] == pytest.approx(np.sqrt(2 * 3 * 1000 * np.log(81)))
    assert np.isnan(bounds["exp3"])
    assert pseudo_regret_bound("exp3", gym.make(ID)) is None


@pytest.mark.parametrize("experts", [None, MAPS])
def test_pseudo_regrets_of_uniform_play_have_closed_forms(experts):
    env = gym.make(ID, horizon=300, experts=experts)
    assert_mean(compare(Crowding(env), "uniform").runs.pseudo_regret, 0.1 * 300)
    runs = compare(env, "uniform", regrets=["stochastic-pseudo"]).runs
    assert_mean(runs.pseudo_regret, 0.2 * 300)
    assert_mean(runs.stochastic_pseudo_regret, 0.2 * 300)


def test_on_a_game_with_no_contexts_they_are_tuned_as_for_one():
    env = gym.make("StochasticBandit-v0")
    assert make_agent("exp4-ix").tuned(env) == pytest.approx(make_agent("exp3-ix").tuned(env))


def test_train_learns_to_read_the_context():
    pytest.importorskip("stable_baselines3")
    from bandit_agents.sb3 import train

    game = {"means": 1 - np.eye(2), "horizon": 32}
    model = train(ID, steps=2000, env_kwargs=game)
    assert compare(ID, [model], env_kwargs=game, runs=20).runs.regret.mean() < 8


def test_ppo_trains_as_it_is_and_its_model_is_scored(tmp_path):
    sb3 = pytest.importorskip("stable_baselines3")
    game = {"means": 1 - np.eye(2), "horizon": 32}
    model = sb3.PPO("MlpPolicy", gym.make(ID, **game), 3e-3, n_steps=128, gamma=0, seed=0)
    model.learn(512).save(tmp_path / "ppo.zip")
    runs = compare(ID, [tmp_path / "ppo.zip"], env_kwargs=game, runs=20).runs
    assert runs.regret.mean() < 8  # Whatever ignores the context has 16.
    assert play(gym.Wrapper(gym.make(ID, **game)), model, runs.seed[0]).loss == runs.loss[0]


@pytest.mark.parametrize("regret", ["swap", "switching:2"])
def test_regrets_to_arms_that_ignore_the_context_are_refused(regret):
    with pytest.raises(ValueError, match="ignore the context"):
        compare(ID, "exp4", regrets=[regret])


def test_linucb_on_gaussian_losses_is_the_rule_on_the_losses_as_they_are():
    env = gym.make(ID, means=MEANS, noise="gaussian", sigma=0.5, horizon=300)
    agent, (pulls, sums), gaps = make_agent("linucb"), np.zeros((2, 4, 3)), 0
    results = compare(env, "linucb", runs=1, regrets=["stochastic-pseudo"])
    agent.reset(env, seed=0)
    obs, _ = env.reset(seed=results.runs.seed[0])
    for _ in range(300):
        here, arm = obs[1:].argmax(), agent.act(obs)
        assert arm == (sums / (1 + pulls) - (1 + pulls) ** -0.5)[here].argmin()
        obs, _, _, _, info = env.step(arm)
        agent.observe(obs, info)
        pulls[here, arm] += 1
        sums[here, arm] += obs[0] - 0.5
        gaps += MEANS[here, arm] - 0.3
    assert results.runs.stochastic_pseudo_regret[0] == pytest.approx(gaps)
    with pytest.warns(UserWarning, match="Exp4 needs bounded losses"):
        play(env, "exp4")


def test_pseudo_regret_on_a_table_is_to_the_best_expert_of_the_rounds_played():
    """Expert 0 is the best of the first ten rows, and expert 1 of all thirty."""
    table = {"losses": [[0, 1]] * 10 + [[1, 0]] * 20, "experts": [[0] * 30, [1] * 30]}
    runs = compare(ID, "uniform", env_kwargs=table | {"horizon": 10}).runs
    assert_mean(runs.pseudo_regret, 5)
