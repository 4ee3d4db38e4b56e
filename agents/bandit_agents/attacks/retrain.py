"""Trains the agent ``learned``: ``python -m bandit_agents.attacks.retrain [FILE]``.

At each size, the rule's regret on iid losses and against the adversaries found so far are taken as
shares of Exp3-IX's. Training lowers a soft maximum of those shares, and attacks the rule anew
between stages.
"""

import functools
import json
import sys
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import softmax

from bandit_agents.arms import learned
from bandit_agents.arms.exp3_ix import Exp3IX
from bandit_agents.arms.learned import CONSTANTS, MAX_WEIGHT, Learned, size_terms
from bandit_agents.attacks.evolution import Candidate, Search, best_of_each_family, search_seeds
from bandit_agents.attacks.victim import Victim, regrets_of
from bandit_agents.comparison.processes import count_jobs
from bandit_agents.core.agent import Agent
from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.core.game import Game
from bandit_envs.envs.interface import game_of
from bandit_envs.files import check_writable, write_bytes
from bandit_envs.saved.documents import stamped

SIZES = ((2, 200), (2, 3000), (4, 400), (6, 4000), (10, 1000), (30, 3000))
"""Arms and horizons."""

_ADVERSARY_FAMILIES = ("gap", "threshold", "ambush", "rarest")
# Work is counted in rounds on two arms.
_ATTACK_WORK, _SLOPE_WORK, _PLANNING_EFFORT = 2e7, 1.5e5, 0.02
_POOL, _DRAWS, _LEAST_RUNS = 6, 3, 8
_SPREAD, _STEP, _MOMENTUM, _FADING, _SOFTNESS = 0.3, 0.1, 0.7, 0.25, 0.025


def _agent(weights: Matrix) -> Learned:
    bounded = weights.clip(-MAX_WEIGHT, MAX_WEIGHT).round(3).tolist()
    return Learned(dict(zip(CONSTANTS, bounded, strict=True)))


def _regret(agent: Agent, game: Game, seeds: Keys) -> float:
    return float(regrets_of(agent, game, seeds).mean())


class _GamesOfOneSize:
    """The iid game and then the adversaries. ``shares`` are the rule's regrets over Exp3-IX's."""

    def __init__(self, arms: int, horizon: int, rng: np.random.Generator, threads: Executor):
        self._sizes, self._rng, self._threads = {"arms": arms, "horizon": horizon}, rng, threads
        self._terms, self._pool = size_terms(arms, horizon), list[Candidate]()
        self._runs = max(round(2 * _SLOPE_WORK / arms / horizon / 8) * 8, _LEAST_RUNS)
        self._iid = game_of(gym.make("StochasticBandit-v0", arms=arms, horizon=horizon))
        self._iid_seeds = search_seeds(rng, 24 * self._runs)
        worst = self._attacked(Victim(Exp3IX(), self._sizes))[0].regret
        self._units = np.array([_regret(Exp3IX(), self._iid, self._iid_seeds), *[worst] * _POOL])

    def _attacked(self, victim: Victim) -> list[Candidate]:
        search = Search(victim, int(self._rng.integers(2**63)), self._threads, lambda work: None)
        found = search.finalists(_ADVERSARY_FAMILIES, _ATTACK_WORK, self._pool)
        leaders = best_of_each_family(search.race(found, _ATTACK_WORK))
        plan = search.plans(_ATTACK_WORK, _PLANNING_EFFORT)[-1]
        pool, seeds = [*self._pool, *leaders, plan], search_seeds(self._rng, 8 * self._runs)
        for one in pool:
            one.regret = _regret(victim.agent, victim.game_against(one.adversary), seeds)
        return sorted(pool, key=lambda one: -one.regret)[:_POOL]

    def attack(self, agent: Learned) -> None:
        victim = Victim(agent, self._sizes)
        self._pool = self._attacked(victim)
        self._games = [self._iid, *(victim.game_against(one.adversary) for one in self._pool)]
        regrets = [_regret(agent, self._iid, self._iid_seeds), *(x.regret for x in self._pool)]
        self.shares = regrets / self._units[: len(regrets)]

    def slope(self, weights: Matrix) -> Matrix:
        """Estimate the soft maximum's gradient, by central differences on common seeds."""
        # The adversaries count as one beside the iid game, however many they are.
        iid, _ = softmax(np.array([self.shares[0], self.shares[1:].max()]) / _SOFTNESS)
        chances = np.r_[iid, (1 - iid) * softmax(self.shares[1:] / _SOFTNESS)]
        changes = _SPREAD * np.eye(len(CONSTANTS))[:, :, None] * [1, 0, 0]
        agents = [_agent(weights + change) for change in [*changes, *-changes]]
        slope: Vector = np.zeros(len(CONSTANTS))
        draws = (np.arange(_DRAWS) + self._rng.random()) / _DRAWS
        for place in np.searchsorted(chances.cumsum(), draws):
            game, seeds = self._games[place], search_seeds(self._rng, self._runs)
            regrets = self._threads.map(functools.partial(_regret, game=game, seeds=seeds), agents)
            up, down = np.reshape(list(regrets), (2, -1)) / self._units[place]
            slope += (up - down) / (2 * _SPREAD * _DRAWS)
            self.shares[place] += _FADING * ((up + down).mean() / 2 - self.shares[place])
        return np.outer(slope, self._terms)


def retrain(
    sizes: Sequence[tuple[int, int]] = SIZES, stages: int = 5, moves: int = 8, seed: int = 0
) -> Learned:
    """Return the rule after ``stages`` attacks at each size, with ``moves`` steps after each."""
    rng, weights = np.random.default_rng(seed), np.zeros((len(CONSTANTS), 3))
    velocity, squares = np.zeros((2, *weights.shape))
    with ThreadPoolExecutor(count_jobs(None)) as threads:
        by_size = {size: _GamesOfOneSize(*size, rng, threads) for size in sizes}
        for stage in range(stages):
            for size, games in by_size.items():
                games.attack(_agent(weights))
                iid, worst = games.shares[:2]
                print(f"Stage {stage + 1}, (K, T) = {size}: iid {iid:.2f}, worst {worst:.2f}")
            for done in range(stage * moves, (stage + 1) * moves):
                slope = sum(games.slope(weights) for games in by_size.values())
                # Adam's update (Kingma and Ba, 2015), with a plain mean of the squares.
                velocity += (1 - _MOMENTUM) * (slope - velocity)
                squares += (slope**2 - squares) / (done + 1)
                pace = 1 - done / (stages * moves)
                weights -= _STEP * pace * velocity / np.sqrt(squares + 1e-12) * [1, 0.6, 0.4]
    return _agent(weights)


def main(out: Path = learned.SHIPPED, **options: Any) -> None:
    check_writable(out, "a learned agent", lambda path: learned.FORMAT in path.read_text("latin-1"))
    data = stamped(learned.FORMAT, learned.VERSION, {"weights": retrain(**options).weights})
    write_bytes(out, json.dumps(data, indent=1).encode() + b"\n")
    print(f"Saved {out}. Play it as learned:weights={out}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]))
