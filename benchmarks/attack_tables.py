"""Writes the manual's tables of worst cases found, as Markdown. Attacks have the default effort.

python benchmarks/attack_tables.py            all of them, in about 40 minutes of one core
python benchmarks/attack_tables.py agents     each agent's, in docs/attacks.md
python benchmarks/attack_tables.py robust     those that robust training reaches, on the same page
python benchmarks/attack_tables.py learned    learned beside its rivals, in docs/learned.md
python benchmarks/attack_tables.py retrained  its weights beside others, on the same page
"""

import contextlib
import sys
import time

import numpy as np

from bandit_agents import attack, compare, train_robust
from bandit_agents.arms.trained.learned import CONSTANTS, Learned
from bandit_agents.arms.trained.network import LearnedNetwork, first_weights
from bandit_agents.attacks.retrain import retrain
from bandit_agents.theory import worst_case_regret

IID = "StochasticBandit-v0"
AGENTS = (
    "hedge", "exp3-centred", "learned", "exp3-ix", "exp3-p", "exp3-decay", "exp3-gain", "exp3-s",
    "inf", "tsallis-inf", "exp3", "uniform", "thompson", "ucb1", "greedy",
)  # fmt: skip
SOLVED = ("exp3-centred", "exp3-ix", "exp3")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def number(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.1f}"


def with_error(mean, stderr):
    if mean >= 1000:
        return f"{mean:,.0f} ({stderr:.0f})"
    return f"{mean:.2f} ({stderr:.2f})" if mean < 100 else f"{mean:.1f} ({stderr:.1f})"


def attacked(agent, **game):
    """The limit of time is lifted, so that the figure is the same on any machine."""
    began = time.process_time()
    result = attack(agent, minutes=120, **game)
    assert not result.marks
    seconds = time.process_time() - began
    print(f"{result.agent}, {game}: {result.family}, {seconds:.0f} s", file=sys.stderr)
    return result


def found(result):
    return with_error(result.regret, result.stderr)


def on_iid_losses(agent, **game):
    runs = min(max(2 * 10**9 // game["arms"] // game["horizon"], 200), 20_000)
    regrets = compare(IID, {"agent": agent}, env_kwargs=game, runs=runs).runs["regret"]
    return with_error(regrets.mean(), regrets.sem())


def agents(horizon=1000):
    header("Agent", "2 arms: found", "True value", "Bound", "10 arms: found", "Bound")
    for agent in AGENTS:
        two, ten = (attacked(agent, arms=arms, horizon=horizon) for arms in (2, 10))
        true = f"{worst_case_regret(agent, horizon):.1f}" if agent in SOLVED else ""
        row(f"`{agent}`", found(two), true, number(two.bound), found(ten), number(ten.bound))
    print(f"\nThe floors for bandit feedback are {two.floor:.1f} and {ten.floor:.1f}.")


def learned():
    rivals = "learned", "exp3-centred", "exp3-ix"
    names = [f"`{agent}`" for agent in rivals]
    games = [{"arms": arms, "horizon": 10_000} for arms in (2, 5, 10)]
    games.append({"arms": 50, "horizon": 100_000})
    header("K", "T", *names)
    for game in games:
        row(*(f"{x:,}" for x in game.values()), *(on_iid_losses(x, **game) for x in rivals))
    header("K", "T", "Floor", *names, "Proved for `exp3-centred`")
    for game in games:
        results = [attacked(agent, **game) for agent in rivals]
        sizes = [f"{x:,}" for x in game.values()]
        row(*sizes, number(results[1].floor), *map(found, results), number(results[1].bound))


def retrained():
    with contextlib.redirect_stdout(sys.stderr):
        new = retrain()
    untrained = Learned(dict.fromkeys(CONSTANTS, (0, 0, 0)))
    games = {"arms": 2, "horizon": 200}, {"arms": 10, "horizon": 2000}
    header("Weights", "K = 2, T = 200: worst found", "iid", "K = 10, T = 2,000: worst found", "iid")
    for name, agent in {"Shipped": Learned(), "Retrained": new, "All 0": untrained}.items():
        cells = []
        for game in games:
            cells += [found(attacked(agent, **game)), on_iid_losses(agent, **game)]
        row(name, *cells)


def robust():
    game = {"arms": 2, "horizon": 200}

    def assess(name, agent):
        row(name, on_iid_losses(agent, **game), found(attacked(agent, **game)))

    def trained(**options):
        began = time.process_time()
        agent = train_robust(IID, env_kwargs=game, **options)
        print(f"Trained with {options} in {time.process_time() - began:.0f} s", file=sys.stderr)
        return agent

    header("Agent", "Regret on the game", "Worst found")
    for agent in "exp3", "tsallis-inf":
        assess(f"`{agent}`", agent)
    for caution in 0.5, 0.1, 0:
        assess(f"`--caution {caution}`", trained(caution=caution))
    assess("`--network --caution 0.25`", trained(network=True, caution=0.25))
    assess("That network, untrained", LearnedNetwork(first_weights(np.random.default_rng(0))))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (learned, agents, robust, retrained)}
    for name in sys.argv[1:] or tables:
        tables[name]()
