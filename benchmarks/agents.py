"""Every K-armed agent through `compare`, from few arms to many: ``python benchmarks/agents.py``.

Each figure is CPU time for one round of one run, divided by K, with the game and the ledger
included. A level row is a cost linear in K. ``swap`` is divided by K^3, which its fixed point
needs. At the largest K, ``ucb1``, ``greedy`` and ``exp3-plus`` are still playing each arm once.
"""

import time

from bandit_agents import compare
from bandit_agents.arms import AGENTS
from bandit_agents.arms.adversarial import swap

ARMS = (2, 10, 100, 1000, 10_000)
RUNS, SECONDS = 64, 0.1


def seconds_a_round(name: str, arms: int, regrets: tuple[str, ...], seconds: float) -> float:
    """Time two horizons, so that what a comparison costs once drops out."""

    def timed(horizon: int) -> float:
        began, game = time.process_time(), {"arms": arms, "horizon": horizon}
        compare("StochasticBandit-v0", name, env_kwargs=game, runs=RUNS, jobs=1, regrets=regrets)
        return time.process_time() - began

    timed(1)
    overhead, horizon = timed(1), 2
    while (spent := timed(horizon) - overhead) < seconds:
        horizon *= 4 if spent < seconds / 4 else 2
    return spent / (horizon - 1) / RUNS


def main(arms: tuple[int, ...] = ARMS, seconds: float = SECONDS) -> None:
    rows = {name: (name, ()) for name in AGENTS} | {
        "thompson, with p_t": ("thompson", ("expected",))
    }
    print(f"{'ns a round and arm':22}" + "".join(f"{f'K = {count:,}':>12}" for count in arms))
    for label, (name, regrets) in rows.items():
        power, most = (3, swap.MAX_ARMS) if name == "swap" else (1, max(arms))
        costs = [seconds_a_round(name, x, regrets, seconds) / x**power for x in arms if x <= most]
        label += " (K^3)" * (power == 3)
        print(f"{label:22}" + "".join(f"{1e9 * cost:12.2f}" for cost in costs), flush=True)


if __name__ == "__main__":
    main()
