import gymnasium as gym
import numpy as np
import pytest

from bandit_agents import attack, compare, play, train_robust
from bandit_agents.arms.trained.learned_rule import MAX_WEIGHT, SCHEDULES, WEIGHTS, LearnedRule

ID, GAME = "StochasticBandit-v0", {"horizon": 50, "arms": 2}


def test_the_rule_equals_its_formula():
    agent = LearnedRule(
        dict(zip(WEIGHTS, np.random.default_rng(0).normal(0, 0.5, 22), strict=True))
    )
    env = gym.make(ID, horizon=40, arms=3, noise="uniform")
    agent.reset(env, seed=0)
    env.reset(seed=0)
    values = agent.player.rule.values
    schedules = [values[name] for name in SCHEDULES]
    tail, memory, prior, own, shared, baseline, optimism = (values[name] for name in WEIGHTS[15:])
    estimates, means, counts = np.zeros((3, 3))
    for s in np.arange(1, 41) / 40:
        terms = np.reshape(schedules, (5, 3)) @ [1, np.log(s), s]
        rate, greed, exploration, implicit, forgetting = np.exp(terms)
        scores = rate * estimates + greed * (means - optimism / np.sqrt(1 + counts))
        weights = (1 + (scores - scores.min()) / tail) ** -tail
        p = (1 - exploration) * weights / weights.sum() + exploration / 3
        assert agent.policy() == pytest.approx(p)
        arm = agent.act()
        obs, *_, info = env.step(arm)
        agent.observe(obs, info)
        guess = own * means + shared * p @ means + baseline
        estimates = np.exp(-forgetting) * estimates + guess
        estimates[arm] += (obs[0] - 0.5 - guess[arm]) / (p[arm] + implicit)
        counts[arm] += 1
        means[arm] += (obs[0] - 0.5 - means[arm]) / min(counts[arm] + prior, memory)


def test_extreme_weights_still_give_distributions():
    rng, env = np.random.default_rng(0), gym.make("AdaptiveGreedyAdversary-v0", horizon=300)
    for signs in rng.choice([-MAX_WEIGHT, MAX_WEIGHT], (20, len(WEIGHTS))):
        assert np.isfinite(play(env, LearnedRule(dict(zip(WEIGHTS, signs, strict=True))), 0).regret)


def test_caution_trades_the_games_regret_for_the_worst_case():
    bold, careful = (train_robust(ID, env_kwargs=GAME, steps=5e7, caution=x) for x in (0, 2))
    agents = {"bold": bold, "careful": careful, "exp3": "exp3"}
    regret = compare(ID, agents, env_kwargs=GAME, runs=5000).summary().set_index("agent")["regret"]
    worst = {name: attack(x, effort=0.03, **GAME).regret for name, x in agents.items()}
    assert regret["bold"] < regret["careful"] < regret["exp3"]
    assert worst["careful"] < worst["exp3"] < worst["bold"]


def test_the_commands_file_plays_in_compare_and_attack(cli, tmp_path):
    path, game = tmp_path / "policy.zip", ["--set", "horizon=50", "--set", "arms=2"]
    assert cli("train", ID, "--robust", *game, "--steps", 1e6, "--out", path)[0] == 0
    assert (
        LearnedRule.load(path).weights
        == train_robust(ID, env_kwargs=GAME, steps=1e6, jobs=1).weights
    )
    assert "policy.zip" in cli("compare", ID, "exp3", path, *game)[1]
    assert "lower bound" in cli("attack", path, *game, "--effort", 0.001)[1]


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("BanditConvex-v0", {}, "K-armed"),
        (ID, {"algo": "dqn"}, "evolution strategies"),
        (ID, {"caution": -1}, "caution"),
        (ID, {"env_kwargs": {"horizon": 10**8}}, "too few runs"),
        ("AdversarialBandit-v0", {"env_kwargs": {"losses": lambda t: [0, 1]}}, "in Python"),
    ],
)
def test_refusals(env, arguments, message):
    with pytest.raises(ValueError, match=message):
        train_robust(env, **arguments)


def test_bad_weights_are_refused():
    with pytest.raises(ValueError, match="Did you mean 'rate'"):
        LearnedRule({"rat": 1})
    with pytest.raises(ValueError, match="tail must be"):
        LearnedRule({"tail": float("nan")})
