"""Finds an agent's worst adversaries: the stock, a search of each family, and a race of them all.

A family's search is a fixed series of ever larger rounds, with a seed and a share of the work of
its own. Other families do not change it, and more effort only adds rounds. So more of either can
only add to what the last race chooses from.
"""

import contextlib
import functools
import math
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from bandit_agents.attacks.budget import Budget, OutOfTime
from bandit_agents.attacks.candidates import Candidate, candidate_at, classic_attacks, stock_for
from bandit_agents.attacks.victim import Victim, search_seeds
from bandit_agents.core.attacks import EXACT
from bandit_envs.arrays import Matrix

Ranking = dict[Candidate, float]
"""Candidates, the best first, each with its mean regret so far: -inf if it was never played."""

# The stock has this share of the work, or more to have some runs for each member.
_STOCK = 0.125
_RUNS_A_STOCKED = 20
# The families have this share of the rest, and the last race has what they leave. Runs of a very
# long game are few, so there the race has up to half.
_FAMILIES = 0.8
_RUNS_FOR_THE_LAST_RACE = 1000
_STOCKED_FINALISTS = 3
# The most that those stages may take of the time left. If time is short, the stock repays it best.
_STOCK_TIME = 0.5
_FAMILIES_TIME = 0.8

# The runs in a family's first round, and shares of each round's work.
_FIRST_ROUND = 500
_GROWTH = 2
_PICKING = 0.12
_EXPLORING = 0.36
_REFINING = 0.4
_CHOOSING = 0.12
_RUNS_TO_REFINE = 1024
_CHAMPIONS_KEPT = 3

_POPULATION = 32
_PARENTS = 8
_MOST_GENERATIONS = 20
# Rounds take these in turn.
_WIDE_SPREADS = (0.3, 0.6)
_FINE_SPREADS = (0.2, 0.1)
_ADAPTING = 0.2

_FEWEST_IN_A_HEAT = 3
_MOST_IN_A_HEAT = 2**15
_LANES = 8


class _Tally:
    """The regrets that candidates have forced in one game."""

    def __init__(self) -> None:
        self._totals: defaultdict[Candidate, float] = defaultdict(float)
        self._runs: defaultdict[Candidate, int] = defaultdict(int)

    def add(self, candidates: Sequence[Candidate], regrets: Matrix) -> None:
        for one, own in zip(candidates, regrets, strict=True):
            self._totals[one] += float(own.sum())
            self._runs[one] += len(own)

    def mean(self, one: Candidate) -> float:
        return self._totals[one] / self._runs[one]


class Search:
    """Work is counted as `Budget.run_cost` does.

    Attributes:
        was_refused_a_size: Whether the agent could not play the short game that others do.
    """

    def __init__(self, victim: Victim, seed: int, budget: Budget) -> None:
        self._victim = victim
        self._seed = seed
        self._budget = budget
        self._in_full_game = _Tally()
        self.was_refused_a_size = False

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._seed, zlib.crc32(purpose.encode())])

    def find(
        self, names: Collection[str], work: float, earlier: Sequence[Candidate] = ()
    ) -> Ranking:
        """Return the best adversaries of these families.

        Args:
            work: That of all the families which the victim can meet. Those named use their shares.
            earlier: Adversaries that were strong against an agent like this one.
        """
        victim, budget = self._victim, self._budget
        least = _RUNS_A_STOCKED * len(self._known(victim.families)) * budget.run_cost(victim)
        for_stock = min(max(_STOCK * work, least), work)
        rest = work - for_stock
        known = [*earlier, *self._known(names)]
        with budget.stage(_STOCK_TIME if rest else 1.0):
            stocked = self._race_in_full(known, for_stock, "stock")
        if not rest:
            return stocked
        for_last_race = min(_RUNS_FOR_THE_LAST_RACE * budget.run_cost(victim), rest / 2)
        for_families = min(_FAMILIES * rest, rest - for_last_race)
        with budget.stage(_FAMILIES_TIME):
            found = self._search_families(names, known, for_families)
        finalists = [*list(stocked)[:_STOCKED_FINALISTS], *found]
        raced = self._race_in_full(finalists, rest - for_families, "last race")
        return _updated(stocked, raced)

    def duel(self, ranking: Ranking, solved: Sequence[Candidate], work: float) -> Ranking:
        """Race solvers' adversaries against the leader. Early heats are too easily lost by luck."""
        if not solved:
            return ranking
        # Where runs are too few to tell, the earlier wins, and an exact answer is the surest.
        exact = [one for one in solved if one.family == EXACT]
        rivals = [*exact, *list(ranking)[:1], *solved]
        return _updated(ranking, self._race_in_full(rivals, work, "duel"))

    def _race_in_full(self, candidates: Iterable[Candidate], work: float, name: str) -> Ranking:
        """Runs of the full game are dear, so each of these races counts those before it."""
        return self._race(self._victim, candidates, work, self.rng(name), self._in_full_game)

    def _known(self, names: Collection[str]) -> list[Candidate]:
        """Return the stock, and then the families' classic attacks."""
        classics = [one for name in names for one in classic_attacks(self._victim, name)]
        return stock_for(self._victim, names) + classics

    def _search_families(
        self, names: Collection[str], known: Sequence[Candidate], work: float
    ) -> list[Candidate]:
        """Return the families' champions, the most promising first."""
        offered = self._victim.options.adversary_families
        shares = {name: offered[name].share for name in self._victim.families}
        waiting = sorted(names, key=lambda name: -shares[name])
        found: Ranking = {}
        while waiting:
            share = shares[waiting[0]] / sum(shares[name] for name in waiting)
            name = waiting.pop(0)
            own_work = work * shares[name] / sum(shares.values())
            own_known = [one for one in known if one.family == name]
            # Families differ in pace, so each may take up to twice its share of the time.
            with self._budget.stage(2 * share / (1 + share)):
                found |= self._search_family(name, own_known, own_work)
        return sorted(found, key=lambda one: -found[one])

    def _search_family(self, name: str, known: Sequence[Candidate], work: float) -> Ranking:
        """Return the last few champions, each with a rough figure of its regret in the short game.

        Each round climbs from a new start, refines the champion, and races them.
        """
        victim, short, budget = self._victim, self._short, self._budget
        rng = self.rng(name)
        family = victim.options.adversary_families[name]
        untried = list(known)
        champions: Ranking = {}
        for number, runs in enumerate(_rounds(work / budget.run_cost(short))):
            batches = 2 * _generations(_REFINING * runs)[0]
            if not budget.has_time_for(short, family.reads_policy, runs, batches):
                continue
            own = runs * budget.run_cost(short)
            points = rng.uniform(-1, 1, (_POPULATION, family.size)).round(3).tolist()
            scattered = [candidate_at(short, name, point) for point in points]
            start = next(
                iter(self._race(short, untried + scattered, _PICKING * own, rng, _Tally()))
            )
            untried = [one for one in untried if one != start]
            explored = self.climb(short, start, _EXPLORING * own, _WIDE_SPREADS[number % 2], rng)
            champion = next(reversed(champions), explored)
            # A climb with few runs only wanders, so a very long game is refined in the short one.
            game = victim if _REFINING * own >= _RUNS_TO_REFINE * budget.run_cost(victim) else short
            refined = self.climb(game, champion, _REFINING * own, _FINE_SPREADS[number % 2], rng)
            rivals = champion, refined, explored, start
            raced = self._race(game, rivals, _CHOOSING * own, rng, _Tally())
            winner = next(iter(raced))
            champions.pop(winner, None)  # The latest is to stand last.
            # Regret goes about as the root of a game's size.
            champions[winner] = raced[winner] / math.sqrt(game.run_size / short.run_size)
        if not champions:
            return dict.fromkeys(known[:1], -math.inf)
        return dict(list(champions.items())[-_CHAMPIONS_KEPT:])

    @functools.cached_property
    def _short(self) -> Victim:
        """The victim in a smaller game, if its own is large and it can play another."""
        victim = self._victim
        if self._budget.least_run_cost >= victim.run_size:  # A short run would cost as much.
            return victim
        for size in victim.options.short_sizes(victim.horizon, victim.width):
            if short := victim.resized(size):
                return short
            self.was_refused_a_size = True
        return victim

    def _race(
        self,
        victim: Victim,
        candidates: Iterable[Candidate],
        work: float,
        rng: np.random.Generator,
        tally: _Tally,
    ) -> Ranking:
        """Successive halving, on new seeds in each heat.

        If a heat cannot be afforded, the later half of the candidates drop out unplayed. So give
        the most promising first.
        """
        ranking = dict.fromkeys(candidates, -math.inf)
        running = list(ranking)
        cost = self._budget.run_cost(victim)
        heats = max(math.ceil(math.log2(len(running))), 1) if running else 0
        with contextlib.suppress(OutOfTime):
            for heats_left in range(heats, 0, -1):
                wanted = _whole_lanes(min(work / heats_left / cost / len(running), _MOST_IN_A_HEAT))
                runs = 0
                if wanted >= _FEWEST_IN_A_HEAT:
                    work -= wanted * cost * len(running)
                    runs = self._budget.runs_in_time(victim, running, wanted, heats_left)
                if runs >= _FEWEST_IN_A_HEAT:
                    regrets = self._budget.regrets(victim, running, search_seeds(rng, runs))
                    tally.add(running, regrets)
                    running.sort(key=lambda one: -tally.mean(one))
                    ranking = _updated(ranking, {one: tally.mean(one) for one in running})
                running = running[: math.ceil(len(running) / 2)]
        return ranking

    def climb(
        self, victim: Victim, start: Candidate, work: float, spread: float, rng: np.random.Generator
    ) -> Candidate:
        """An evolution strategy with a spread for each coordinate, on new seeds each generation.

        It returns the mean of its last centres, and never a point that may only have been lucky.
        """
        generations, runs = _generations(work / self._budget.run_cost(victim))
        weights = np.log((_PARENTS + 0.5) / np.arange(1, _PARENTS + 1))[:, None]
        weights /= weights.sum()
        centres = [np.array(start.point, float)]
        variances = np.full(len(start.point), spread**2)
        with contextlib.suppress(OutOfTime):
            for _ in range(generations):
                points = rng.normal(centres[-1], np.sqrt(variances), (_POPULATION, len(variances)))
                # Rounded, so that machines which differ in the last digit try the same points.
                points = points.clip(-1, 1).round(4)
                tried = [candidate_at(victim, start.family, point) for point in points.tolist()]
                regrets = self._budget.regrets(victim, tried, search_seeds(rng, runs))
                parents = points[np.argsort(-regrets.mean(axis=1), kind="stable")[:_PARENTS]]
                steps = parents - centres[-1]
                centres.append(centres[-1] + (weights * steps).sum(axis=0))
                variances += _ADAPTING * ((weights * steps**2).sum(axis=0) - variances)
        centre = np.mean(centres[-math.ceil(len(centres) / 4) :], axis=0)
        return candidate_at(victim, start.family, centre.round(3).tolist())


def _updated(ranking: Ranking, leaders: Ranking) -> Ranking:
    """Put the ``leaders`` first. One that was not played this time keeps its earlier regret."""
    regrets = ranking | {one: x for one, x in leaders.items() if x > -math.inf}
    return {one: regrets.get(one, -math.inf) for one in [*leaders, *ranking]}


def _rounds(runs: float) -> Iterator[int]:
    """Yield the runs in each round of a family's search, for as long as these runs last."""
    size = _FIRST_ROUND
    while size <= runs:
        yield size
        runs -= size
        size *= _GROWTH


def _generations(runs: float) -> tuple[int, int]:
    """Split a climb's runs. Return its generations, and the runs of each member in each."""
    in_all = runs / _POPULATION
    each = _whole_lanes(max(in_all / _MOST_GENERATIONS, math.sqrt(in_all) / 2, 1))
    return int(in_all / each), each


def _whole_lanes(runs: float) -> int:
    """Round down, to a number of runs that fills whole SIMD registers if it fills one."""
    return int(runs // _LANES * _LANES if runs > _LANES else runs)


def best_of_each_family(ranking: Ranking) -> Ranking:
    """Return each adversary family's first candidate, if that was played."""
    firsts: dict[str, Candidate] = {}
    for one, regret in ranking.items():
        if regret > -math.inf:
            firsts.setdefault(one.family, one)
    return {one: ranking[one] for one in firsts.values()}
