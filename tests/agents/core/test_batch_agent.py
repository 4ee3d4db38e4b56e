"""Users' batched agents, policies, adversaries and costs, each against a twin."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

from bandit_agents import BatchAgent, Batched, Policy, attack, compare, play, run_study
from bandit_envs.convex import Function
from bandit_envs.draws import BatchGenerator
from bandit_envs.wrappers import (
    AdaptiveAdversary,
    BatchAdversary,
    FullInformation,
    HistoryFeatures,
    TwoPointFeedback,
)
from helpers import assert_mean

IID, THRESHOLD, CONVEX = "StochasticBandit-v0", "AdaptiveEXP3Adversary-v0", "BanditConvex-v0"
SHORT = {"horizon": 60}


class MyExp3(BatchAgent):
    def __init__(self, eta=0.1):
        self.eta = eta

    def begin(self, game, runs, rng):
        self.totals = np.zeros((runs, game.arms))

    def choose(self, obs):
        return softmax(-self.eta * self.totals, axis=1)

    def learn(self, seen):
        self.totals[seen.run, seen.arm] += seen.loss / seen.p


def losses(env, agent, runs=6, **options):
    return compare(env, {"a": agent}, runs=runs, **options).runs["loss"].tolist()


@pytest.mark.parametrize("env", [IID, THRESHOLD, "RandomWalkBandit-v0"])
@pytest.mark.parametrize(("runs", "jobs"), [(1, 1), (1100, 2)])
def test_a_numpy_exp3_gives_the_runs_of_ours(env, runs, jobs):
    span = 1 + (env == "RandomWalkBandit-v0")  # Ours scales losses to [0, 1].
    results = compare(
        env, [MyExp3(0.1 / span), "exp3:eta=0.1"], env_kwargs=SHORT, runs=runs, jobs=jobs
    )
    mine, ours = (rows for _, rows in results.runs.groupby("agent", sort=False))
    for column in "loss", "regret", "expected_regret":
        np.testing.assert_allclose(mine[column], ours[column], atol=1e-9)


@pytest.mark.parametrize("actions", ["arm", "distribution"])
def test_one_seed_is_one_run_in_play_and_under_wrappers(actions):
    def make():
        return gym.make(THRESHOLD, actions=actions, **SHORT)

    row = compare(make, [MyExp3()], runs=3).runs.iloc[2]
    wrapped = gym.wrappers.RecordEpisodeStatistics(make())
    assert (
        play(make(), MyExp3(), row.seed).loss == play(wrapped, MyExp3(), row.seed).loss == row.loss
    )


def test_full_information_comes_as_records_seen_for_certain():
    def make():
        return FullInformation(gym.make(IID, arms=3, **SHORT))

    assert losses(make, MyExp3(0.3)) == losses(make, "hedge:eta=0.3")


def test_it_is_played_in_mini_batches_studies_attacks_and_commands(tmp_path, cli, monkeypatch):
    assert losses(IID, Batched(MyExp3(), 4)) == losses(IID, Batched("exp3:eta=0.1", 4))
    study = {"agents": [MyExp3(), "exp3:eta=0.1"], "env": {"id": IID, "set": SHORT}, "runs": 5}
    assert run_study(study, tmp_path / "out").summary()["loss"].nunique() == 1
    assert attack(MyExp3(0.5), horizon=4, families=["exact"]).exact == pytest.approx(1.8502)
    (tmp_path / "first_arm.py").write_text(
        "from bandit_agents import Policy\nagent = Policy(lambda obs: [[1, 0]] * len(obs))\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    _, out, err = cli("compare", IID, "first_arm:agent", "--set", "means=1,0", "--csv")
    assert ",1000.0,0.0,1000.0,1000.0," in out, err


def test_records_and_observations_tell_the_round_in_the_games_units():
    log = []

    class Spy(BatchAgent):
        def choose(self, obs):
            log.append(obs.item())
            return [[0.25, 0.75]]

        def learn(self, seen):
            log.append([column.item() for column in seen])

    table = [[2, 3], [4, 5]]
    play(gym.make("AdversarialBandit-v0", losses=table), Spy(), 0)
    first, (_, t, arm, loss, p, _), second, last = log
    assert (first, t, loss, p, second) == (2, 0, table[0][arm], [0.25, 0.75][arm], loss)
    assert last[1] == 1


def test_a_one_run_agent_may_take_each_observation():
    class Echo:
        def reset(self, env, seed):
            self.shown = []

        def act(self, obs):
            self.shown.append(obs[0])
            return 1

        def observe(self, obs, info):
            pass

    play(gym.make("AdversarialBandit-v0", losses=[[2, 3], [4, 5], [6, 7]]), agent := Echo())
    assert agent.shown == [2, 3, 5]


class Jitter(BatchAgent):
    def begin(self, game, runs, rng):
        self.rng, self.y, self.dim = rng, np.zeros((runs, game.dim)), game.dim

    def choose(self, obs):
        return self.y + 3 * self.rng.normal(self.dim) * self.rng.random(1)

    def learn(self, seen):
        assert np.linalg.norm(seen.point, axis=1).max() <= 1 + 1e-12
        self.y[seen.run] -= 0.01 * seen.loss[:, None] * seen.point

    def centre(self):
        return self.y


def test_a_convex_agent_draws_from_its_own_runs_stream():
    game = {"sees": "policy", **SHORT}
    rows = compare("AdaptiveConvexAdversary-v0", [Jitter()], env_kwargs=game, runs=9).runs
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("AdaptiveConvexAdversary-v0", **game))
    assert rows.loss.nunique() == 9
    assert play(env, Jitter(), rows.seed[4]).loss == pytest.approx(rows.loss[4])


def test_two_points_give_two_calls_in_which_no_run_repeats():
    calls = []

    class Two(BatchAgent):
        def choose(self, obs):
            return [[[0.5, 0], [0, 0]]]

        def learn(self, seen):
            calls.append((seen.query, seen.run.tolist(), seen.point.tolist(), seen.loss.tolist()))

    cost = Function(lambda t, x: x[0], fixed=True)
    play(TwoPointFeedback(gym.make("BanditConvex-v0", cost=cost, horizon=1)), Two())
    assert calls == [(0, [0], [[0.5, 0]], [0.5]), (1, [0], [[0, 0]], [0])]


def test_the_generator_has_the_right_laws():
    rng = BatchGenerator(np.arange(5000, dtype=np.uint64))
    uniform, normal = rng.random(2), rng.normal(2)
    for values, mean in (uniform, 0.5), (uniform**2, 1 / 3), (normal, 0), (normal**2, 1):
        assert_mean(values.ravel(), mean)
    assert_mean((uniform[:, 0] - 0.5) * normal[:, 0], 0)


def test_a_policy_with_features_equals_a_loop_through_the_wrapper():
    weights = np.random.default_rng(0).normal(size=(15, 2))
    rows = compare(
        THRESHOLD, [Policy(lambda x: x @ weights, features=True, logits=True)], runs=4
    ).runs
    env = HistoryFeatures(gym.make(THRESHOLD))
    (obs, _), done = env.reset(seed=int(rows.seed[3])), False
    while not done:
        obs, _, done, _, info = env.step(softmax(obs @ weights))
    assert (info["loss"], info["regret"]) == (rows.loss[3], rows.regret[3])


def test_a_torch_module_keeps_its_dtype_and_its_state():
    torch = pytest.importorskip("torch")

    class Gru(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.head = torch.nn.GRUCell(1, 4), torch.nn.Linear(4, 2)

        def forward(self, obs, state):
            state = self.cell(obs, state)
            return 5 * self.head(state), state

    torch.manual_seed(0)
    net, env = Gru(), gym.make(THRESHOLD, **SHORT)
    policy = Policy(net, logits=True, start=lambda runs: np.zeros((runs, 4)))
    row = compare(THRESHOLD, [policy], env_kwargs=SHORT, runs=5).runs.iloc[4]
    (obs, _), state = env.reset(seed=int(row.seed)), torch.zeros(1, 4)
    for _ in range(60):
        logits, state = net(torch.tensor(obs[None], dtype=torch.float32), state)
        obs, *_, info = env.step(logits[0].double().softmax(0).detach().numpy())
    assert info["expected_regret"] == pytest.approx(row.expected_regret, abs=1e-4)
    with pytest.raises(TypeError, match=r"Policy\(net\)"):
        compare(IID, [net])


@pytest.mark.parametrize("agent", [lambda obs: obs, "net.pt"])
def test_a_function_or_a_torch_file_is_shown_policy(agent):
    with pytest.raises((TypeError, ValueError), match=r"Policy\(net\)"):
        compare(IID, [agent])


@pytest.mark.parametrize("bad", [[0.5, 0.6], [np.nan, 1], [-0.5, 1.5], [1, 0, 0]])
def test_a_bad_choice_names_the_method_and_the_round(bad):
    class Slipping(BatchAgent):
        t = -1

        def choose(self, obs):
            self.t += 1
            return np.tile(bad if self.t == 7 else [0.5, 0.5], (len(obs), 1))

    with pytest.raises(ValueError, match=r"Slipping\.choose .* round 7"):
        compare(THRESHOLD, [Slipping()])


class Crowding(BatchAdversary):
    def start(self, runs, rng):
        self.last = np.zeros((runs, 3))

    def choose_losses(self, p, losses):
        return (losses + p + self.last) / 3

    def observe(self, arm, losses):
        self.last = np.eye(3)[arm]


class OneRunCrowding(AdaptiveAdversary):
    def start(self, rng):
        self.last = np.zeros(3)

    choose_losses, observe = Crowding.choose_losses, Crowding.observe


@pytest.mark.parametrize("agent", ["exp3", MyExp3()])
def test_a_batch_adversary_equals_its_one_run_twin(agent):
    batched, alone = (
        losses(lambda kind=kind: kind(gym.make(IID, arms=3, **SHORT)), agent)
        for kind in (Crowding, OneRunCrowding)
    )
    assert batched == pytest.approx(alone, abs=1e-12)


def test_a_batch_adversary_wraps_a_native_vector_form_through_partial_resets():
    game = {"arms": 3, "horizon": 7, "actions": "distribution"}
    native = Crowding(gym.make_vec(IID, 3, **game))
    pool = gym.make_vec(IID, 3, "sync", wrappers=[OneRunCrowding], **game)
    rng = np.random.default_rng(0)
    for envs in native, pool:
        envs.reset(seed=5)
    for t in range(30):
        if t in (3, 11):
            for envs in native, pool:
                envs.reset(options={"reset_mask": np.arange(3) == t % 3})
        p = rng.dirichlet(np.ones(3), 3)
        np.testing.assert_equal(native.step(p)[:4], pool.step(p)[:4])


@pytest.mark.parametrize("bad", [lambda x: x[:, :2], lambda x: x + np.nan, lambda x: x + 2])
def test_bad_losses_name_the_method_and_the_round(bad):
    class Slipping(BatchAdversary):
        def choose_losses(self, p, losses):
            return bad(losses)

    with pytest.raises(ValueError, match=r"Slipping\.choose_losses .* round 0"):
        compare(lambda: Slipping(gym.make(IID)), ["exp3"])


@pytest.mark.parametrize("gradient", [None, lambda t, x: 2 * (x - np.sin(t) / 2)])
def test_a_batched_cost_equals_its_plain_twin(gradient):
    def cost(t, x):
        return ((x - np.sin(t) / 2) ** 2).sum(axis=-1)

    batched, plain = (
        compare(CONVEX, ["residual"], env_kwargs={"cost": x, **SHORT}, runs=4).runs.regret.tolist()
        for x in (Function(cost, 4, gradient=gradient, batched=y) for y in (True, False))
    )
    assert batched == pytest.approx(plain, abs=1e-9)
    with pytest.raises(ValueError, match=r"cost\(0, x\) must return one number a run"):
        play(gym.make(CONVEX, cost=Function(lambda t, x: x, batched=True)), "centre")
