"""Paired descent beside CMA-ES and SPSA, and under attack. It needs the `cma` package.

python benchmarks/rivals.py [speed] [regrets] [dynamic] [worst]
"""

import functools
import itertools
import sys
import time
from pathlib import Path

import cma
import numpy as np
import pandas as pd
from timing import best_seconds, one_core, per_second

from bandit_agents import attack, compare
from bandit_envs.convex import Function, Logistic

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from outside_rivals import CMAES, SPSA

ID, HORIZON = "BanditConvex-v0", 5000
TUNING_SEED = 1
"""The rivals are tuned on this seed's runs, and measured on those of seed 0."""

TUNED_ON = {
    "Quadratic, d = 2": {"dim": 2},
    "Quadratic, d = 10": {"dim": 10},
    "Norm, d = 10": {"dim": 10, "cost": "norm"},
    "Quadratic, d = 10, noise 0.1": {"dim": 10, "noise": 0.1},
    "Norm, d = 10, noise 0.1": {"dim": 10, "cost": "norm", "noise": 0.1},
    "Quadratic, d = 2, noise 1": {"dim": 2, "noise": 1.0},
    "Drifting, d = 10": {"dim": 10, "schedule": "drifting"},
    "iid, d = 10": {"dim": 10, "schedule": "iid"},
    "Switching, d = 5": {"dim": 5, "schedule": "switching"},
}
"""The games on which paired descent's constants were chosen."""

SETTINGS = {
    "CMA-ES": [
        CMAES(*values)
        for values in itertools.product([0.05, 0.15, 0.4], [1e-9, 0.01, 0.05], [0.5, 1, 4])
    ],
    "SPSA": [
        SPSA(a, c, *decay)
        for a in (0.01, 0.03, 0.1, 0.3, 1, 3, 10)
        for c in (0.001, 0.01, 0.05, 0.15, 0.4)
        for decay in [(0.602, 0.101), (1, 1 / 6), (0, 0)]
    ],
}


def other_games() -> dict[str, dict]:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 5))
    labels = features @ rng.normal(size=5) + rng.normal(size=500) > 0
    scales = np.logspace(0, -2, 5)
    uneven = Function(
        lambda t, x: abs(x - 0.3) @ scales,
        (0, 2),
        gradient=lambda t, x: np.sign(x - 0.3) * scales,
        fixed=True,
        batched=True,
    )
    return {
        "Norm on a box, d = 20": {"dim": 20, "cost": "norm", "domain": "box"},
        "Linear on a simplex, d = 10": {"dim": 10, "cost": "linear", "domain": "simplex"},
        "Uneven slopes, d = 5": {"dim": 5, "cost": uneven},
        "Logistic on data, d = 5": {"cost": Logistic(features, labels, schedule="iid")},
        "Fast drift, d = 5": {"dim": 5, "schedule": "drifting", "turns": 10},
        "Rare steep costs, d = 2": {"cost": "linear", "data": [[1, 0]] + [[-0.02, 0]] * 24},
        "Quadratic, d = 10, noise 1": {"dim": 10, "noise": 1.0},
    }


def played(agent: object, game: dict, runs: int, seed: int = 0, **options) -> pd.DataFrame:
    settings = {"horizon": HORIZON} | game
    return compare(
        ID, {"agent": agent}, env_kwargs=settings, runs=runs, seed=seed, jobs=1, **options
    ).runs


def cell(regrets: pd.Series) -> str:
    digits = 2 if abs(regrets.mean()) < 10 else 1 if abs(regrets.mean()) < 100 else 0
    return f"{regrets.mean():.{digits}f} ({regrets.sem():.{digits}f})"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


@one_core()
def speed() -> None:
    """The package runs bare, with a generation evaluated at once, and keeps no regret."""
    dim, generations = 10, 150

    def optimize() -> None:
        strategy = cma.CMAEvolutionStrategy(np.zeros(dim), 0.3, {"verbose": -9, "seed": 1})
        for _ in range(generations):
            points = strategy.ask()
            strategy.tell(points, ((np.array(points) - 0.15) ** 2).sum(axis=1).tolist())

    population = 4 + int(3 * np.log(dim))
    theirs = generations * population / best_seconds(optimize)
    row("Evaluations a second, d = 10", "Ours", "cma", "Ratio")
    for runs, horizon in (256, 5000), (1, 5000), (1, 1_000_000):
        work = functools.partial(played, "paired-descent", {"dim": dim, "horizon": horizon}, runs)
        ours = runs * horizon / best_seconds(work)
        label = f"{runs} runs of {horizon:,} rounds"
        row(label, per_second(ours), per_second(theirs), round(ours / theirs))


def regrets() -> None:
    """Each rival plays with one setting for all games, as ours do, and with each game's best."""
    games = TUNED_ON | other_games()

    def trial(agent: object, game: str, runs: int) -> float:
        return played(agent, games[game], runs, TUNING_SEED).regret.mean()

    trials = {}
    overall = {}
    for name, agents in SETTINGS.items():
        trials[name] = pd.DataFrame({game: [trial(x, game, 4) for x in agents] for game in games})
        overall[name] = agents[trials[name][list(TUNED_ON)].rank().mean(axis=1).idxmin()]
        print(f"The best mean rank on the first nine games: {overall[name]}")

    ours = ["paired-descent", "baseline-descent", "residual:adaptive=true", "centre"]
    row("Game", *ours, *(x for name in SETTINGS for x in (name, f"{name}, retuned")), "Retuned to")
    for game, settings in games.items():
        cells = [cell(played(agent, settings, 1000).regret) for agent in ours]
        winners = []
        for name, agents in SETTINGS.items():
            finalists = [agents[place] for place in trials[name][game].nsmallest(3).index]
            winners.append(min(finalists, key=functools.partial(trial, game=game, runs=12)))
            runs = 32 if name == "CMA-ES" else 1000  # One plays a run at a time.
            cells += [cell(played(x, settings, runs).regret) for x in (overall[name], winners[-1])]
        row(game, *cells, winners)


def dynamic() -> None:
    games = {
        "Drifting, d = 10": TUNED_ON["Drifting, d = 10"],
        "Switching, d = 5": TUNED_ON["Switching, d = 5"],
        "Switching, d = 2, noise 0.1": {"dim": 2, "schedule": "switching", "noise": 0.1},
    }
    agents = ["pbgd", "paired-descent", "residual:adaptive=true", "bgd-lipschitz", "centre"]
    row("Dynamic regret", *agents)
    for game, settings in games.items():
        found = [played(agent, settings, 1000, regrets=["dynamic"]) for agent in agents]
        row(game, *(cell(runs.dynamic_regret) for runs in found))


def worst() -> None:
    games = list(itertools.product(["quadratic", "linear"], [2, 5]))
    row("Agent", "T", *(f"{cost}, d = {dim}" for cost, dim in games))
    agents = ["paired-descent", "baseline-descent", "residual:adaptive=true"]
    for horizon, agent in itertools.product([1000, 10_000], agents):
        found = [
            attack(agent, horizon=horizon, dim=dim, cost=cost, effort=4, minutes=60, jobs=1)
            for cost, dim in games
        ]
        row(agent, horizon, *(f"{x.regret:.1f} ({x.stderr:.1f})" for x in found))


if __name__ == "__main__":
    parts = {"speed": speed, "regrets": regrets, "dynamic": dynamic, "worst": worst}
    for name in sys.argv[1:] or parts:
        began = time.process_time()
        parts[name]()
        print(f"({time.process_time() - began:.0f} s)\n")
