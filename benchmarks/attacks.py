"""Times the exact games, the search and the adversary's environment, on one core.

python benchmarks/attacks.py           the timings, in about a minute
python benchmarks/attacks.py exact     the games' values
python benchmarks/attacks.py planned   the true worst cases, and how much of them attack finds
python benchmarks/attacks.py learned   the agent learned against Exp3-IX
python benchmarks/attacks.py robust    the trade-off that robust training reaches
"""

import sys
import time

import gymnasium as gym
import numpy as np

from bandit_agents import attack, compare, train_robust
from bandit_agents.arms.attacks import ADVERSARY_FAMILIES
from bandit_agents.theory import minimax_regret, worst_case_regret


def timed(function, *args, **kwargs):
    began = time.process_time()
    return function(*args, **kwargs), time.process_time() - began


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def found(result):
    return f"{result.regret:.1f} ({round(result.stderr, 6):.2g})"


def steps_a_second(copies, steps=2000):
    env = (
        gym.make_vec("AdversaryGame-v0", copies)
        if copies > 1
        else gym.make("AdversaryGame-v0", horizon=steps)
    )
    actions = np.ones(env.action_space.shape)
    env.reset(seed=0)
    return copies * steps / timed(lambda: [env.step(actions)[1] for _ in range(steps)])[1]


def timings():
    attack("exp3-gain", horizon=4, effort=1e-4)  # Compiles.
    steps_a_second(1, 1)
    row("work", "result", "CPU seconds")
    for adversary in "oblivious", "adaptive":
        value, seconds = timed(minimax_regret, 6, adversary=adversary)
        row(f"minimax_regret, {adversary}, T = 6", f"{value:.6f}", f"{seconds:.2f}")
    for horizon in 8, 12:
        value, seconds = timed(worst_case_regret, "exp3:eta=0.5", horizon)
        row(f"worst_case_regret, exp3:eta=0.5, T = {horizon}", f"{value:.6f}", f"{seconds:.2f}")
        result, seconds = timed(
            attack, "exp3:eta=0.5", horizon=horizon, families=ADVERSARY_FAMILIES, jobs=1
        )
        row("  the families alone", f"{result.regret / value:.1%} of it", f"{seconds:.2f}")
    for agent in "exp3-gain", "ucb1", "greedy":
        result, seconds = timed(attack, agent, horizon=10_000, jobs=1)
        row(f"attack {agent}, T = 10,000", found(result), f"{seconds:.1f}")
    for copies in 1, 1024:
        row(f"AdversaryGame-v0, {copies:,} at once", f"{steps_a_second(copies):,.0f} steps/s", "")


def exact():
    row("T", "oblivious", "CPU seconds", "adaptive", "CPU seconds")
    for horizon in range(1, 9):
        both = [timed(minimax_regret, horizon, 2, kind) for kind in ("oblivious", "adaptive")]
        row(horizon, *(f"{value:.6f} | {seconds:.1f}" for value, seconds in both))


def planned():
    row("agent", "T", "worst_case_regret", "CPU seconds", "attack", "CPU seconds")
    for agent in "exp3", "exp3-ix":
        for horizon in 200, 1000:
            value, solving = timed(worst_case_regret, agent, horizon)
            result, seconds = timed(attack, agent, horizon=horizon, jobs=1)
            row(agent, horizon, f"{value:.2f}", f"{solving:.0f}", found(result), f"{seconds:.0f}")


def learned(effort=0.1, seed=7):
    row("K", "T", *["`learned`", "`exp3-ix`", "ratio"] * 2, "families", "")
    horizons = {2: [200, 10**4], 5: [500, 10**4], 10: [1000, 10**4], 50: [5000]}
    sizes = [(count, horizon) for count, own in horizons.items() for horizon in own]
    for count, horizon in sizes + [(count, 10**5) for count in horizons]:
        game, pair = {"arms": count, "horizon": horizon}, ["learned", "exp3-ix"]
        runs = min(max(10**8 // count // horizon, 24), 20_000)
        iid = compare("StochasticBandit-v0", pair, env_kwargs=game, runs=runs, seed=seed).summary()
        cells = [f"{count}", f"{horizon:,}"]
        attacks = [attack(agent, effort=effort, seed=seed, **game) for agent in pair]
        for ours, theirs in attacks, iid.itertuples():
            cells += [found(ours), found(theirs), f"{ours.regret / theirs.regret:.2f}"]
        row(*cells, *(f"`{x.family}`" + " (starved)" * x.starved for x in attacks))


def robust(cautions=(0, 0.1, 0.5), seed=0):
    game = {"horizon": 200, "arms": 2}

    def assess(label, agent, seconds=""):
        runs = compare("StochasticBandit-v0", {label: agent}, env_kwargs=game, runs=20_000).runs
        result = attack(agent, learn=True, seed=1, jobs=1, **game)
        regret = f"{runs['regret'].mean():.2f} ({runs['regret'].sem():.2f})"
        row(label, regret, found(result), f"{result.families['learned']:.1f}", seconds)

    row("agent", "regret on the game", "worst found", "by PPO alone", "CPU seconds to train")
    for caution in cautions:
        rule, seconds = timed(
            train_robust, "StochasticBandit-v0", env_kwargs=game, caution=caution, seed=seed, jobs=1
        )
        assess(f"caution {caution}", rule, f"{seconds:.0f}")
    for agent in "exp3", "tsallis-inf":
        assess(f"`{agent}`", agent)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (timings, exact, planned, learned, robust)}
    tables[sys.argv[1] if len(sys.argv) > 1 else "timings"]()
