"""Finds an agent's worst adversaries: differential evolution, and then a race on new seeds."""

import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import differential_evolution

from bandit_agents.attacks.victim import COMPILED_BATCH_CELLS, Victim
from bandit_agents.core.agent import is_compiled
from bandit_agents.core.attacks import PLANNED, AdversaryFamily, Scale
from bandit_agents.theory.planning import Planner
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.saved.adversary import Adversary
from bandit_envs.saved.population import Settings

# Shares of the work: for every adversary family, for the most promising again, and for the race.
_EXPLORING = 0.5
_REFINING = 0.33
_RACING = 0.17
_REFINED = 2
_FINALISTS = 4
_POPULATION = 32
_GENERATIONS = 24
_MOST_GENERATIONS = 80
_LEAST_RUNS = 2
_MOST_RUNS = 256
_STEPPED_BATCH = 4096
# Each pass of planning plays the plan before it, and solves on a finer grid.
_FINENESS = (8, 16, 32)
_ROUNDS_A_PASS = 500_000
_PLANNING = 0.4
_PLANNED_HORIZON = 4000


@dataclass(eq=False)
class Candidate:
    """An adversary that may be the worst.

    Attributes:
        family: The name of the adversary family that it came from.
        point: Its coordinates there.
        regret: Its mean in the latest race, whose seeds it was not tuned to.
    """

    family: str
    adversary: Adversary
    reads_policy: bool
    point: Sequence[float] = ()
    regret: float = 0.0


class Search:
    """Work is counted as `Victim.run_cost` does, and ``advance`` is told of all that is done."""

    def __init__(
        self, victim: Victim, seed: int, threads: Executor, advance: Callable[[int], None]
    ) -> None:
        self._victim, self._threads, self._advance = victim, threads, advance
        self._scale = Scale(victim.horizon, victim.width)
        self._rng = np.random.default_rng(seed)

    def finalists(
        self, names: Collection[str], work: float, known: Sequence[Candidate] = ()
    ) -> list[Candidate]:
        """Return each adversary family's starts, and the best evolved from those and ``known``."""
        families = self._victim.options.adversary_families
        found = []
        populations = {}
        for name in names:
            family = families[name]
            earlier = [x.point for x in known if x.family == name]
            found += self._candidates(name, family.starts)
            points = self._rng.uniform(-1, 1, (_POPULATION, family.size))
            starts = [*family.starts, *earlier[: _POPULATION // 4]]
            points[: len(starts)] = np.reshape(starts, (-1, family.size))
            if evolved := self._evolve(family, points, work * _EXPLORING / len(names)):
                populations[name] = evolved
                found += self._candidates(name, evolved[1][:_FINALISTS])
        for name in sorted(populations, key=lambda name: -populations[name][0])[:_REFINED]:
            points = populations[name][1]
            if evolved := self._evolve(families[name], points, work * _REFINING / _REFINED):
                found += self._candidates(name, evolved[1][:_FINALISTS])
        return found

    def plans(self, work: float, effort: float = 1.0) -> list[Candidate]:
        """Return adversaries found by backward induction on how the victim's p_t moves.

        A long game is planned as a shorter one, which suits an agent that tunes to the horizon.
        """
        victim = self._victim
        found = []
        plan = None
        horizon = min(victim.horizon, max(round(_PLANNED_HORIZON * math.sqrt(effort)), 200))
        shorter = replace(victim.idle, game=victim.arguments | {"horizon": horizon})
        planner = Planner(victim.agent, cast(ArmsGame, victim.game_against(shorter)))
        affordable = work * _PLANNING / victim.run_cost(True) / len(_FINENESS) * victim.horizon
        runs = max(min(_ROUNDS_A_PASS * min(effort, 4) ** 0.5, affordable) / horizon, 8)
        # Time and memory go as the square of the horizon, on a grid of the same fineness.
        scale = min(effort**0.2, 1.5) * min(math.sqrt(1500 / horizon), 1)
        for fineness in _FINENESS:
            planner.learn(search_seeds(self._rng, runs), plan)
            plan = planner.solve(fineness * scale).plan()
            found.append(Candidate(PLANNED, Adversary("plan", victim.arguments, plan), True))
        return found

    def race(self, candidates: Sequence[Candidate], work: float) -> list[Candidate]:
        """Successive halving on new seeds. Return the candidates, the last to drop out first."""
        running = list(candidates)
        dropped: list[Candidate] = []
        totals = dict.fromkeys(running, 0.0)
        runs = 0
        heats = max(1, math.ceil(math.log2(len(running))))
        for _ in range(heats):
            cost = sum(self._victim.run_cost(one.reads_policy) for one in running)
            affordable = work * _RACING / heats / cost
            seeds = search_seeds(self._rng, min(max(_LEAST_RUNS, affordable), 2**16))
            runs += len(seeds)
            for positions in batch_groups(running):
                group = [running[position] for position in positions]
                kind = group[0].adversary.family
                reads_policy = any(x.reads_policy for x in group)
                members = [one.adversary.settings for one in group]
                means = self._means(kind, members, seeds, reads_policy)
                for one, mean in zip(group, means.tolist(), strict=True):
                    totals[one] += mean * len(seeds)
                    one.regret = totals[one] / runs
            running.sort(key=lambda one: -one.regret)
            kept = math.ceil(len(running) / 2)
            running, dropped = running[:kept], running[kept:] + dropped
        return running + dropped

    def _candidates(self, name: str, points: ArrayLike) -> list[Candidate]:
        family = self._victim.options.adversary_families[name]
        found = []
        for point in np.array(points, float).tolist():
            settings = family.decode(self._scale, *point)
            adversary = Adversary(family.kind, self._victim.arguments, settings)
            found.append(Candidate(name, adversary, family.reads_policy, point))
        return found

    def _evolve(
        self, family: AdversaryFamily, points: Matrix, work: float
    ) -> tuple[float, Matrix] | None:
        """Return the best regret and the population, best first; or None for too little work."""
        affordable = work / self._victim.run_cost(family.reads_policy) / _POPULATION
        runs = int(min(max(affordable / _GENERATIONS, _LEAST_RUNS), _MOST_RUNS))
        if runs > 8:  # Whole SIMD registers.
            runs -= runs % 8
        generations = min(int(affordable / runs), _MOST_GENERATIONS)
        if generations < 1:
            return None
        seeds = search_seeds(self._rng, runs)

        def objective(columns: Matrix) -> Vector:
            members = [family.decode(self._scale, *point) for point in columns.T.tolist()]
            return -self._means(family.kind, members, seeds, family.reads_policy)

        result = differential_evolution(
            objective,
            [(-1, 1)] * family.size,
            strategy="randtobest1bin",
            maxiter=generations - 1,
            tol=0,
            init=points,
            seed=self._rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        return -result.fun, result.population[result.population_energies.argsort(kind="stable")]

    def _means(
        self, kind: str, members: Sequence[Settings], seeds: Keys, reads_policy: bool
    ) -> Vector:
        """Return each member's mean regret on the same seeds."""
        victim = self._victim
        compiled = is_compiled(self._victim.agent)
        size = max(32, COMPILED_BATCH_CELLS // victim.width) if compiled else _STEPPED_BATCH
        # Short runs go in larger batches, since a batch takes Python time to start.
        size *= 1 + 64 // victim.horizon
        together = max(1, size // len(seeds))
        groups = [members[i : i + together] for i in range(0, len(members), together)]
        parts = [seeds[i : i + size] for i in range(0, len(seeds), size)]

        def play(task: tuple[Sequence[Settings], Keys]) -> Vector:
            regrets = victim.regrets(kind, *task)
            self._advance(int(regrets.size * victim.run_cost(reads_policy)))
            return regrets.sum(axis=1)

        tasks = [(group, part) for part in parts for group in groups]
        sums = self._threads.map(play, tasks) if compiled else map(play, tasks)
        return np.concatenate(list(sums)).reshape(len(parts), -1).sum(axis=0) / len(seeds)


def search_seeds(rng: np.random.Generator, count: float) -> Keys:
    """They lie above every seed of `compare` or a study, so a final measurement is on new ones.

    They are below 2**32, as some generators need.
    """
    return rng.integers(2**32 - 2**29, 2**32, int(count), dtype=np.uint64)


def batch_groups(candidates: Sequence[Candidate]) -> list[list[int]]:
    """Return the positions of the candidates that can share a batch, group by group."""
    groups: dict[tuple[str, int], list[int]] = {}
    for position, one in enumerate(candidates):
        kind = one.adversary.family
        phases = one.adversary.settings.get("phases", ())
        # A batch holds one plan, since its table is a constant of the kernel.
        groups.setdefault((kind, position if kind == "plan" else len(phases)), []).append(position)
    return list(groups.values())


def best_of_each_family(ranked: Sequence[Candidate]) -> list[Candidate]:
    """Given what `Search.race` returned, return each adversary family's best."""
    return list({one.family: one for one in reversed(ranked)}.values())
