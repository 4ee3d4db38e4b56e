"""Evolution strategies on an agent's weights, against games and growing pools of adversaries.

`train_robust` and the retraining of ``learned`` both use it, each with a goal of its own.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from bandit_agents.attacks import solvers
from bandit_agents.attacks.budget import Budget
from bandit_agents.attacks.candidates import Candidate, batch_groups, shared_game
from bandit_agents.attacks.search import Search, best_of_each_family
from bandit_agents.attacks.victim import Victim, regrets_of, search_seeds
from bandit_agents.core.agent import Agent
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arrays import Indices, Keys, Vector
from bandit_envs.core.game import Game

# A step tries pairs of opposite changes, each on runs of the game and of draws from the pool.
_PAIRS = 12
_GAME_RUNS = 96
_POOL_DRAWS = 20
_RUNS_A_DRAW = 8
RUNS_A_STEP = (2 * _PAIRS + 2) * (_GAME_RUNS + _POOL_DRAWS * _RUNS_A_DRAW)
_MOMENTUM = 0.8
_FADING = 0.1
# An adversary that falls short of the worst by this share is drawn e times less often.
_SOFTNESS = 0.06
_PLANNING_EFFORT = 0.02
# Shares of an attack's work: to plan, and to score every member of the pool.
_PLANNING = 0.2
_SCORING = 0.15
_NEW_MEMBERS = 6

_Batches = list[tuple[list[int], Game, Keys]]
"""Games that each hold some adversaries, with those adversaries' positions and the runs' seeds."""
Advance = Callable[[int], None]
Trained = TypeVar("Trained", bound=Agent)


@dataclass(frozen=True)
class AgentKind(Generic[Trained]):
    """A kind of agent to learn, and how to search its weights.

    Attributes:
        largest_weight: The size beyond which a weight is clipped.
        spread, step: The sizes of the changes that are tried, and of the steps taken.
        slowness: How many times longer its rounds take than a rule's.
    """

    first_weights: Callable[[np.random.Generator], Vector]
    build: Callable[[Vector], Trained]
    largest_weight: float
    spread: float
    step: float
    slowness: float = 1.0

    def agent(self, weights: Vector) -> Trained:
        return self.build(weights.clip(-self.largest_weight, self.largest_weight))


class Pool:
    """A game, and the adversaries found at its size.

    Attributes:
        regret: The agent's regret on the game, lately.
        member_regrets: The same against each member.
        plans: Whether attacks also plan by backward induction.
    """

    def __init__(self, game: ArmsGame, plans: bool = False) -> None:
        self.game, self.plans = game, plans
        self.arguments = {"horizon": game.horizon, "arms": game.sequence.arms}
        self._victim = Victim("uniform", self.arguments)  # It builds the adversaries' games.
        self.run_cost = self._victim.run_size
        self.members: list[Candidate] = []
        self.regret = 0.0
        self.member_regrets = np.empty(0)

    @property
    def worst_case(self) -> float:
        return float(self.member_regrets.max())

    def attack(
        self,
        agent: Agent,
        work: float,
        rng: np.random.Generator,
        threads: Executor,
        advance: Advance = lambda work: None,
    ) -> None:
        """Add the best of the leading adversary families, and measure its regrets anew."""
        victim = Victim(agent, self.arguments)
        budget = Budget(threads, advance=advance)
        search = Search(victim, int(rng.integers(2**63)), budget)
        searched = [one for one in self.members if not one.solved]
        ranking = search.find(victim.families, (1 - _SCORING) * work, searched)
        found = list(best_of_each_family(ranking))[:_NEW_MEMBERS]
        if self.plans:
            found += solvers.plans(victim, budget, _PLANNING * work, _PLANNING_EFFORT, rng)[:1]
        members = list(dict.fromkeys(self.members + found))
        runs = max(_SCORING * work / self.run_cost / len(members), _RUNS_A_DRAW)
        regrets = budget.regrets(victim, members, search_seeds(rng, runs)).mean(axis=1)
        order = np.argsort(-regrets, kind="stable")
        self.members = [members[place] for place in order]
        self.member_regrets = regrets[order]
        seeds = search_seeds(rng, min(max(work / self.run_cost / 20, 32), 2**14))
        self.regret = float(_regrets(agent, self.game, seeds).mean())

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return the places of some members, mostly the worst for the agent."""
        worst = self.worst_case
        chances = np.exp((self.member_regrets - worst) / (_SOFTNESS * max(worst, 0.1)))
        return rng.choice(len(self.members), _POOL_DRAWS, p=chances / chances.sum())

    def batches(self, places: Indices, rng: np.random.Generator) -> _Batches:
        """Gather members of the pool into as few games as can hold them."""
        drawn = [self.members[place] for place in places]
        batches = []
        for positions in batch_groups(drawn):
            game = shared_game(self._victim, [drawn[position] for position in positions])
            batches.append((positions, game, search_seeds(rng, len(positions) * _RUNS_A_DRAW)))
        return batches

    def follow(self, agent: Agent, rng: np.random.Generator) -> None:
        """Move the regrets some of the way to those of an agent that has changed."""
        on_game = _regrets(agent, self.game, search_seeds(rng, _GAME_RUNS)).mean()
        on_members = _pool_regrets(agent, self.batches(np.arange(len(self.members)), rng))
        self.regret += _FADING * (on_game - self.regret)
        self.member_regrets += _FADING * (on_members - self.member_regrets)


Goal = Callable[[Pool], tuple[float, float]]
"""Gives the weights, in what training lowers, of a pool's ``regret`` and of its ``worst_case``."""


class Trainer(Generic[Trained]):
    """Lowers a weighted sum of the agent's regrets on the pools' games and of its worst cases.

    The worst case is a soft maximum over the pool. The slope is estimated by evolution strategies
    (Salimans and others, 2017), since a policy gradient misses what an adversary reads from p_t.
    """

    def __init__(
        self,
        pools: Sequence[Pool],
        kind: AgentKind[Trained],
        goal: Goal,
        rng: np.random.Generator,
        threads: Executor,
    ) -> None:
        self._kind, self._goal, self._threads = kind, goal, threads
        self._pools, self._rng = pools, rng
        self._turns = itertools.cycle(pools)
        self._weights = kind.first_weights(rng)
        self._velocity = np.zeros_like(self._weights)
        self._squares = np.ones_like(self._weights)

    @property
    def agent(self) -> Trained:
        return self._kind.agent(self._weights)

    def attack(self, work: float, advance: Advance = lambda work: None) -> float:
        """Attack the agent at each size, with as many runs at each. Return its score."""
        cost_of_all = sum(pool.run_cost for pool in self._pools)
        score = 0.0
        for pool in self._pools:
            share = work * pool.run_cost / cost_of_all
            pool.attack(self.agent, share, self._rng, self._threads, advance)
            of_regret, of_worst_case = self._goal(pool)
            score += of_regret * pool.regret + of_worst_case * pool.worst_case
        return score

    def improve(self, pace: float, advance: Advance = lambda work: None) -> None:
        """Take ``pace`` times a step, on the next pool."""
        pool = next(self._turns)
        slope = self._slope(pool)
        # Adam's update (Kingma and Ba, 2015).
        self._velocity += (1 - _MOMENTUM) * (slope - self._velocity)
        self._squares += _FADING * (slope**2 - self._squares)
        self._weights -= self._kind.step * pace * self._velocity / np.sqrt(self._squares + 1e-12)
        pool.follow(self.agent, self._rng)
        advance(int(RUNS_A_STEP * pool.run_cost))

    def _slope(self, pool: Pool) -> Vector:
        """Try pairs of opposite changes. Every trial meets the same seeds and adversaries."""
        batches = pool.batches(pool.draw(self._rng), self._rng)
        seeds = search_seeds(self._rng, _GAME_RUNS)
        of_regret, of_worst_case = self._goal(pool)

        def trial(weights: Vector) -> float:
            agent = self._kind.agent(weights)
            regret = _regrets(agent, pool.game, seeds).mean()
            return of_regret * regret + of_worst_case * _pool_regrets(agent, batches).mean()

        noise = self._rng.standard_normal((_PAIRS, len(self._weights)))
        trials = self._weights + self._kind.spread * np.vstack([noise, -noise])
        up, down = np.reshape(list(self._threads.map(trial, trials)), (2, -1))
        return (up - down) @ noise / _PAIRS


def _regrets(agent: Agent, game: Game, seeds: Keys) -> Vector:
    """In units of the loss range, so that a game's regret and an adversary's can be added."""
    low, high = game.description.unit_range
    return regrets_of(agent, game, seeds) / (high - low)


def _pool_regrets(agent: Agent, batches: _Batches) -> Vector:
    regrets = np.empty(sum(len(positions) for positions, _, _ in batches))
    for positions, game, seeds in batches:
        regrets[positions] = _regrets(agent, game, seeds).reshape(len(positions), -1).mean(axis=1)
    return regrets
