"""Times the exact games, the search and the adversary's environment, on one core.

python benchmarks/attacks.py           the timings, in about a minute
python benchmarks/attacks.py exact     the games' values
"""

import sys
import time

import gymnasium as gym
import numpy as np

from bandit_agents import attack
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


if __name__ == "__main__":
    tables = {table.__name__: table for table in (timings, exact)}
    tables[sys.argv[1] if len(sys.argv) > 1 else "timings"]()
