"""Convex games: speed through each interface, hindsight solves, and the agents' regrets.

python benchmarks/convex.py [speed] [hindsight] [regrets] [noise]
"""

import functools
import sys
import time
import warnings

import gymnasium as gym
import numpy as np
from timing import best_seconds, one_core, per_second

from bandit_agents import compare, make_agent, play
from bandit_agents.convex import AGENTS
from bandit_envs import describe
from bandit_envs.convex import Function, Hinge, Logistic, Quadratic
from bandit_envs.wrappers import DelayedFeedback, SwitchingCost

ID, RUNS = "BanditConvex-v0", 256


def row(label: str, cells: list) -> None:
    print(f"{label:<36}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def compared(agent: str, rounds: int, runs: int = RUNS, **kwargs) -> str:
    settings = {"horizon": rounds} | kwargs
    work = functools.partial(compare, ID, [agent], env_kwargs=settings, runs=runs, jobs=1)
    return per_second(runs * rounds / best_seconds(work, 2))


WRAPPERS = {
    "a switching cost": SwitchingCost,
    "a delay of 20": functools.partial(DelayedFeedback, delay=20),
    "delays of 0 to 40": functools.partial(DelayedFeedback, delay=(0, 40)),
}


def drifting(dim: int, wrap=lambda env: env, **options) -> str:
    rounds = 100_000 // dim
    env = wrap(gym.make(ID, dim=dim, horizon=rounds, schedule="drifting"))
    work = functools.partial(compare, env, "bgd", runs=RUNS, jobs=1, **options)
    return per_second(RUNS * rounds / best_seconds(work, 2))


def stepped(env, rounds: int, runs: int = 1) -> str:
    action = np.zeros(env.action_space.shape)

    def episode() -> None:
        env.reset(seed=0)
        for _ in range(rounds):
            env.step(action)

    return per_second(runs * rounds / best_seconds(episode, 2))


def speed() -> None:
    dims = (2, 10, 100, 1000)
    row("rounds a second, one core", [f"d = {d}" for d in dims])
    for domain in "ball", "box":
        row(
            f"compare, bgd, {domain}",
            [compared("bgd", 300_000 // d, dim=d, domain=domain) for d in dims],
        )
    for domain in "simplex", "ellipsoid", "polytope":
        row(
            f"compare, bgd, {domain}",
            [compared("bgd", 60_000 // d, 32, dim=d, domain=domain) for d in dims[:2]],
        )
    row("compare, bgd, drifting", [drifting(d) for d in dims])
    row("  with dynamic regret", [drifting(d, regrets=["dynamic"]) for d in dims])
    for label, wrap in WRAPPERS.items():
        row(f"  with {label}", [drifting(d, wrap) for d in dims])
    for agent in "paired-descent", "pbgd", "residual", "two-point", "ogd", "newton", "hazan-levy":
        rounds = 20_000 if agent == "hazan-levy" else 300_000
        row(f"compare, {agent}, ball", [compared(agent, rounds // d, 64, dim=d) for d in dims[:2]])
    row(
        "make_vec, 1,024 environments",
        [stepped(gym.make_vec(ID, 1024, dim=d), 1000 // d, 1024) for d in dims],
    )
    row("gym.make and step", [stepped(gym.make(ID, dim=d), 1000) for d in dims])
    loops = [functools.partial(play, gym.make(ID, dim=d), "bgd", 0) for d in dims]
    row("play, bgd", [per_second(1000 / best_seconds(loop, 2)) for loop in loops])


def hindsight() -> None:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(10_000, 10))
    labels = features[:, 0] + rng.normal(size=10_000) > 0
    market = np.exp(rng.normal(0, 0.03, (10_000, 100)))
    own = Function(lambda t, x: abs(features[t, :2] @ x - 0.3), 10)
    games = {
        "portfolio, 10,000 x 100": ("Portfolio-v0", {"relatives": market}),
        "hinge, 10,000 x 10": (ID, {"cost": Hinge(features, labels)}),
        "logistic, 10,000 x 10": (ID, {"cost": Logistic(features, labels)}),
        "absolute, iid, 10,000 x 10": (
            ID,
            {"cost": "absolute", "schedule": "iid", "dim": 10, "horizon": 10_000},
        ),
        "Python, no gradient, 1,000 x 2": (ID, {"cost": own}),
    }
    row("one certified episode of centre", ["seconds"])
    for label, (env_id, kwargs) in games.items():
        seconds = best_seconds(lambda i=env_id, k=kwargs: play(gym.make(i, **k), "centre", 0), 1)
        row(label, [f"{seconds:.2f}"])


def unseen_costs(dim: int) -> dict[str, dict]:
    """Costs that played no part in tuning any agent, but for three of paired descent's."""
    rng = np.random.default_rng(dim)
    features = rng.normal(size=(500, dim)) / np.sqrt(dim)
    labels = features @ rng.normal(size=dim) + 0.3 * rng.normal(size=500) > 0
    return {
        "norm": {"cost": "norm"},
        "quadratic, box": {"cost": Quadratic(rng.uniform(-0.7, 0.7, dim)), "domain": "box"},
        "norm, ellipsoid": {"cost": "norm", "domain": "ellipsoid"},
        "absolute, box": {"cost": "absolute", "domain": "box"},
        "norm, polytope": {"cost": "norm", "domain": "polytope"},
        "quadratic, simplex": {"domain": "simplex"},
        "logistic": {"cost": Logistic(features, labels)},
        "hinge": {"cost": Hinge(features, labels)},
        "quadratic, iid": {"schedule": "iid"},
        "quadratic, drifting": {"schedule": "drifting"},
    }


def regrets(runs: int = 32) -> None:
    agents = ["paired-descent", "bgd", "residual", "residual:adaptive=true", "newton", "centre"]
    row(f"mean regret, T = 1e5, {runs} runs", [*agents[:3], "adaptive", *agents[4:]])
    for dim in 2, 10:
        for label, kwargs in unseen_costs(dim).items():
            settings = kwargs | {"dim": dim, "horizon": 100_000}
            found = compare(ID, agents, env_kwargs=settings, runs=runs).summary().set_index("agent")
            cells = [f"{found.regret[x]:.0f} ({found.stderr[x]:.0f})" for x in agents]
            row(f"{label}, d = {dim}", cells)


NOISY = {
    "Base": {},
    "Noise 0.1": {"noise": 0.1},
    "Noise 0": {"noise": 0.0},
    "d = 2": {"dim": 2},
    "T = 10,000": {"horizon": 10_000},
    "iid": {"schedule": "iid"},
    "Drifting": {"schedule": "drifting", "noise": 0.3},
    "Norm": {"cost": "norm"},
    "Ellipsoid": {"cost": "norm", "domain": "ellipsoid", "dim": 5, "noise": 0.3},
    "Linear": {"cost": "linear"},
}


def noise(runs: int = 32) -> None:
    """Every agent, on the games that docs/noisy-costs.md lists. A dash is a refusal."""

    def cell(agent: str, kwargs: dict) -> str:
        settings = {"dim": 10, "horizon": 100_000, "noise": 1.0} | kwargs
        try:
            make_agent(agent).rule(describe(gym.make(ID, **settings)))
        except ValueError:
            return "-"
        found = compare(ID, [agent], env_kwargs=settings, runs=runs, jobs=1).summary().iloc[0]
        return f"{found.regret:.0f} ({found.stderr:.0f})"

    row(f"mean regret, {runs} runs", list(NOISY))
    for agent in [*AGENTS, "baseline-descent:form=lipschitz", "residual:adaptive=true"]:
        row(agent, [cell(agent, kwargs) for kwargs in NOISY.values()])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*needs a longer horizon")
    for name in sys.argv[1:] or ["speed", "hindsight", "regrets", "noise"]:
        began = time.perf_counter()
        with one_core():
            {"speed": speed, "hindsight": hindsight, "regrets": regrets, "noise": noise}[name]()
        print(f"({time.perf_counter() - began:.0f} s)\n")
