"""Evolution strategies on an agent's weights, against games and growing pools of adversaries."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from bandit_agents.arms import network
from bandit_agents.arms.attacks import ADVERSARY_FAMILIES
from bandit_agents.arms.learned_rule import MAX_WEIGHT, WEIGHTS, LearnedRule
from bandit_agents.attacks.evolution import (
    Candidate,
    Search,
    batch_groups,
    best_of_each_family,
    search_seeds,
)
from bandit_agents.attacks.victim import Victim, regrets_of
from bandit_agents.core.agent import Agent
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arrays import Indices, Keys, Vector
from bandit_envs.core.game import Game

# A step tries pairs of opposite changes, each on runs of the game and of draws from the pool.
_PAIRS, _GAME_RUNS, _POOL_DRAWS, _RUNS_A_DRAW = 12, 96, 20, 8
RUNS_A_STEP = (2 * _PAIRS + 2) * (_GAME_RUNS + _POOL_DRAWS * _RUNS_A_DRAW)
_MOMENTUM, _FADING = 0.8, 0.1
# An adversary that falls short of the worst by this share is drawn e times less often.
_SOFTNESS = 0.06

_Batches = list[tuple[list[int], Game, Keys]]


class AgentKind(NamedTuple):
    """A kind of agent to learn, and how to search its weights.

    Attributes:
        spread, step: The sizes of the changes that are tried, and of the steps taken.
        slowness: How many times longer its rounds take than a rule's.
    """

    first_weights: Callable[[np.random.Generator], Vector]
    build: Callable[[Vector], Any]
    spread: float
    step: float
    slowness: float = 1.0

    def agent(self, weights: Vector) -> Any:
        return self.build(weights.clip(-MAX_WEIGHT, MAX_WEIGHT))


RULE = AgentKind(
    lambda rng: np.zeros(len(WEIGHTS)),
    lambda weights: LearnedRule(dict(zip(WEIGHTS, weights.tolist(), strict=True))),
    spread=0.15,
    step=0.06,
)
NETWORK = AgentKind(
    lambda rng: network.first_weights(rng).ravel(),
    lambda weights: network.LearnedNetwork(weights.reshape(network.SHAPE)),
    spread=0.1,
    step=0.04,
    slowness=16,
)


class _Pool:
    """The adversaries found at one game's size, and the regret that each has lately caused."""

    def __init__(self, game: ArmsGame, agent: Agent) -> None:
        self.game, self.arguments = game, {"horizon": game.horizon, "arms": game.sequence.arms}
        self._victim = Victim(agent, self.arguments)
        self.run_cost = self._victim.run_cost(reads_policy=True)
        self.members: list[Candidate] = []
        self.regrets = np.empty(0)

    def attack(self, search: Search, work: float) -> float:
        """Add each adversary family's best to the pool, and return the worst case found."""
        found = search.finalists(ADVERSARY_FAMILIES, work, self.members)
        ranked = search.race(self.members + found, work)
        kept = {*self.members, *best_of_each_family(ranked)}
        self.members = [one for one in ranked if one in kept]
        self.regrets = np.array([one.regret for one in self.members])
        return ranked[0].regret

    def draw(self, rng: np.random.Generator) -> Indices:
        worst = self.regrets.max()
        chances = np.exp((self.regrets - worst) / (_SOFTNESS * max(worst, 0.1)))
        return rng.choice(len(self.members), _POOL_DRAWS, p=chances / chances.sum())

    def batches(self, places: Indices, rng: np.random.Generator) -> _Batches:
        """Gather members of the pool into as few games as can hold them, with their positions."""
        drawn, batches = [self.members[place] for place in places], []
        for positions in batch_groups(drawn):
            members = [drawn[position].adversary.settings for position in positions]
            game = self._victim.game_against(drawn[positions[0]].adversary, members)
            batches.append((positions, game, search_seeds(rng, len(members) * _RUNS_A_DRAW)))
        return batches


class Trainer:
    """Lowers ``regret + caution * worst_case``, with a soft maximum over the pool.

    Given several games, it takes its steps on each in turn, and weighs them by 1 / sqrt(T).

    Attributes:
        run_cost: The work of a run, on average over the games.
    """

    def __init__(
        self,
        games: Sequence[ArmsGame],
        kind: AgentKind,
        caution: float,
        seed: int,
        threads: Executor,
    ) -> None:
        self._kind, self._caution, self._threads = kind, caution, threads
        self._rng = np.random.default_rng(seed)
        self._weights = kind.first_weights(self._rng)
        self._velocity, self._squares = np.zeros_like(self._weights), np.ones_like(self._weights)
        self._pools = [_Pool(game, kind.agent(self._weights)) for game in games]
        self._turns = itertools.cycle(self._pools)
        self.run_cost = sum(pool.run_cost for pool in self._pools) / len(games)

    def attack(self, work: float, advance: Callable[[int], None]) -> tuple[float, Any]:
        """Attack the agent at each size. Return its score, and the agent with its figures."""
        agent, score, notes = self._kind.agent(self._weights), 0.0, []
        for pool in self._pools:
            seed = int(self._rng.integers(2**63))
            share = work * (pool.run_cost / self.run_cost) / len(self._pools)
            search = Search(Victim(agent, pool.arguments), seed, self._threads, advance)
            worst = pool.attack(search, share)
            seeds = search_seeds(self._rng, min(max(share / pool.run_cost / 20, 32), 2**14))
            regret = float(_regrets(agent, pool.game, seeds).mean())
            score += self._weight(pool) * (regret + self._caution * worst)
            found = {"regret": regret, "worst_case": worst, "pool": len(pool.members)}
            notes.append({**pool.arguments, "caution": self._caution, **found})
        shorter = {"shorter": notes[:-1]} if notes[:-1] else {}
        return score, dataclasses.replace(agent, trained=notes[-1] | shorter)

    def improve(self, pace: float, advance: Callable[[int], None]) -> None:
        """Take ``pace`` times a step. Every trial meets the same seeds and adversaries."""
        pool, kind, rng = next(self._turns), self._kind, self._rng
        batches, seeds = pool.batches(pool.draw(rng), rng), search_seeds(rng, _GAME_RUNS)

        def trial(weights: Vector) -> float:
            agent = kind.agent(weights)
            regret = _regrets(agent, pool.game, seeds).mean()
            return regret + self._caution * _pool_regrets(agent, batches).mean()

        noise = rng.standard_normal((_PAIRS, len(self._weights)))
        trials = self._weights + kind.spread * np.vstack([noise, -noise])
        up, down = np.reshape(list(self._threads.map(trial, trials)), (2, -1))
        slope = self._weight(pool) * (up - down) @ noise / _PAIRS
        # Adam's update (Kingma and Ba, 2015).
        self._velocity += (1 - _MOMENTUM) * (slope - self._velocity)
        self._squares += _FADING * (slope**2 - self._squares)
        self._weights -= kind.step * pace * self._velocity / np.sqrt(self._squares + 1e-12)
        everyone = pool.batches(np.arange(len(pool.members)), rng)
        latest = _pool_regrets(kind.agent(self._weights), everyone)
        pool.regrets += _FADING * (latest - pool.regrets)
        advance(int(RUNS_A_STEP * pool.run_cost))

    def _weight(self, pool: _Pool) -> float:
        return math.sqrt(self._pools[0].game.horizon / pool.game.horizon)


def _regrets(agent: Agent, game: Game, seeds: Keys) -> Vector:
    """In units of the loss range, so that a game's regret and an adversary's can be added."""
    low, high = game.description.unit_range
    return regrets_of(agent, game, seeds) / (high - low)


def _pool_regrets(agent: Agent, batches: _Batches) -> Vector:
    regrets = np.empty(sum(len(positions) for positions, _, _ in batches))
    for positions, game, seeds in batches:
        regrets[positions] = _regrets(agent, game, seeds).reshape(len(positions), -1).mean(axis=1)
    return regrets
