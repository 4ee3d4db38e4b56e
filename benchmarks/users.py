"""Users' own pieces: a batch at a time beside one run at a time, and what the checks cost.

python benchmarks/users.py

It takes some minutes, most of them for the adversary that writes its costs.
"""

import collections
import time

import gymnasium as gym
import numpy as np
from scipy.special import softmax
from timing import one_core

from bandit_agents import ArmsAgent, BatchAgent, Policy, compare
from bandit_agents.arms.rule import Rule
from bandit_agents.arms.weights import exponential_policy, importance_weighted_update
from bandit_agents.arms.weights import softmax as write_softmax
from bandit_envs.arms.feedback import Seen
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex import Function
from bandit_envs.kernels import kernel, zeros
from bandit_envs.wrappers import (
    AdaptiveAdversary,
    AdaptiveConvexAdversary,
    BatchAdversary,
    BatchConvexAdversary,
)

IID, RUNS = "StochasticBandit-v0", 1000
# A one-run twin plays two of its runs again as a check, which among fewer would flatter the batch.
FEW_RUNS = 100


class MyExp3(BatchAgent):
    seconds = collections.Counter()
    """Its own time, by the number of runs in the batch."""

    def begin(self, game, runs, rng):
        self.totals = np.zeros((runs, game.arms))

    def choose(self, obs):
        began = time.perf_counter()
        p = softmax(-0.01 * self.totals, axis=1)
        self.add_seconds(began)
        return p

    def learn(self, seen):
        began = time.perf_counter()
        self.totals[seen.run, seen.arm] += seen.loss / seen.p
        self.add_seconds(began)

    def add_seconds(self, began):
        MyExp3.seconds[len(self.totals)] += time.perf_counter() - began


def rate(env, agent, runs: int = RUNS, horizon: int = 1000, **game) -> float:
    """Rounds a second of CPU for the whole public call: the best of up to five."""
    settings, seconds = game | {"horizon": horizon}, []
    compare(env, {"mine": agent}, env_kwargs=settings, runs=2, jobs=1)
    while len(seconds) < 5 and sum(seconds) < 2:
        began = time.process_time()
        compare(env, {"mine": agent}, env_kwargs=settings, runs=runs, jobs=1)
        seconds.append(time.process_time() - began)
    return runs * horizon / min(seconds)


def librarys_shares(arms: int) -> tuple[float, float]:
    """The time added to the agent's own: without, and with, its own work in the replay check."""
    MyExp3.seconds.clear()
    began = time.perf_counter()
    compare(IID, [MyExp3()], env_kwargs={"arms": arms}, runs=RUNS, jobs=1)
    seconds = time.perf_counter() - began
    return seconds / MyExp3.seconds.total() - 1, seconds / MyExp3.seconds[RUNS] - 1


def grus() -> tuple[Policy, object]:
    import torch

    torch.set_num_threads(1)
    cell, head = torch.nn.GRUCell(1, 16), torch.nn.Linear(16, 2)

    def step(obs, state):
        state = cell(torch.as_tensor(obs, dtype=torch.float32), state)
        return head(state), state

    class OneRun:
        def reset(self, env, seed):
            self.state = torch.zeros(1, 16)

        @torch.no_grad()
        def act(self, obs):
            logits, self.state = step(obs[None], self.state)
            return logits[0].softmax(0).numpy()

        def observe(self, obs, info):
            pass

    return Policy(step, logits=True, start=lambda runs: torch.zeros(runs, 16)), OneRun()


def crowded(base: type):
    kind = type("Crowding", (base,), {"choose_losses": lambda self, p, losses: (losses + p) / 2})
    return lambda horizon: kind(gym.make(IID, arms=3, horizon=horizon))


class Fleeing:
    """A convex adversary for one run or for many, which steers the cost or writes it."""

    bound = (0, 4)

    def start(self, *arguments):
        self.last = np.zeros((*arguments[:-1], self.domain.dim))

    def observe(self, x):
        self.last = x


class Steering(Fleeing):
    def choose_direction(self, y, direction):
        return (direction - self.last) / 2


class Writing(Fleeing):
    def choose_cost(self, y):
        target = 0.2 - self.last / 2
        return lambda x: ((x - target) ** 2).sum(axis=-1)


def convex_adversaries() -> dict[str, tuple[float, float]]:
    def against(rule: type, base: type, runs: int) -> float:
        kind = type("Adversary", (rule, base), {})
        return rate(lambda horizon: kind(gym.make("BanditConvex-v0", horizon=horizon)), "bgd", runs)

    return {
        f"A convex adversary that {does} the cost": (
            against(rule, BatchConvexAdversary, RUNS),
            against(rule, AdaptiveConvexAdversary, FEW_RUNS),
        )
        for does, rule in {"steers": Steering, "writes": Writing}.items()
    }


def tracking(batched: bool, fixed: bool, dim: int = 2) -> Function:
    def target(t):
        return 0.3 if fixed else np.sin(t / 50) / 2

    return Function(
        lambda t, x: ((x - target(t)) ** 2).sum(axis=-1),
        (0, (1 + dim**0.5 / 2) ** 2),
        gradient=lambda t, x: 2 * (x - target(t)),
        fixed=fixed,
        batched=batched,
    )


@kernel
def policy(eta: float, estimates: Matrix, p: Matrix, spare: Vector) -> None:
    write_softmax(estimates, eta, 0.0, p, spare)


@kernel
def update(estimates: Matrix, seen: Seen) -> None:
    for i in range(len(seen.run)):
        estimates[seen.arm[i], seen.run[i]] += seen.loss[i] / seen.p[i]


class Compiled(ArmsAgent):
    def __init__(self, *kernels):
        self.kernels = kernels

    def rule(self, game):
        return Rule(*self.kernels, eta=0.01, gamma=0, anytime=False, estimates=zeros(game.arms))


def main() -> None:
    for arms in 2, 10:
        rounds = rate(IID, MyExp3(), arms=arms)
        own, with_replay = np.median([librarys_shares(arms) for _ in range(5)], axis=0)
        print(
            f"NumPy Exp3, K = {arms}: {rounds:,.0f} rounds a second; the library's code adds "
            f"{own:.0%}, or {with_replay:.0%} with the agent's own work in the replay check"
        )
    batched, alone = grus()
    threshold = "AdaptiveEXP3Adversary-v0"
    pairs = {
        "A GRU": (rate(threshold, batched), rate(threshold, alone, FEW_RUNS)),
        "An adversary": (
            rate(crowded(BatchAdversary), "exp3"),
            rate(crowded(AdaptiveAdversary), "exp3", FEW_RUNS),
        ),
    }
    for name, fixed in ("A fixed cost", True), ("A moving cost", False):
        pairs[name] = tuple(
            rate("BanditConvex-v0", "bgd", cost=tracking(x, fixed)) for x in (True, False)
        )
    pairs |= convex_adversaries()
    for name, (fast, slow) in pairs.items():
        print(f"{name}: {fast:,.0f} rounds a second, {fast / slow:.0f} times its one-run twin")
    for arms in 2, 10:
        ours, checked = (
            rate(IID, Compiled(*kernels), 256, 20_000, arms=arms)
            for kernels in [(exponential_policy, importance_weighted_update), (policy, update)]
        )
        print(
            f"A user's kernels, K = {arms}: {ours / checked:.2f} times the time of unchecked ones"
        )


if __name__ == "__main__":
    with one_core():
        main()
