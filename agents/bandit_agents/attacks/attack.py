"""`attack`: how bad can an agent get?"""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba.core.event import install_listener

from bandit_agents.arms.bounds import pseudo_regret_bound
from bandit_agents.attacks import learning, solvers
from bandit_agents.attacks.budget import Budget, OutOfTime, check_max_runs
from bandit_agents.attacks.candidates import Candidate
from bandit_agents.attacks.checks import check_agent, most_checking_runs
from bandit_agents.attacks.clock import Clock
from bandit_agents.attacks.result import Attack
from bandit_agents.attacks.search import Ranking, Search, best_of_each_family
from bandit_agents.attacks.victim import RESIZING_RUNS, Victim
from bandit_agents.comparison.pieces import split_runs
from bandit_agents.comparison.playing.processes import count_jobs, progress_bar, using_cores
from bandit_agents.comparison.statistics.estimates import mean_and_stderr, runs_needed
from bandit_agents.core.agent import has_users_code, is_compiled
from bandit_agents.core.attacks import EXACT, PLANNED
from bandit_agents.core.protocols import AgentLike
from bandit_agents.theory.best_response import is_small_game
from bandit_agents.theory.bounds import regret_bound
from bandit_envs.arrays import Vector
from bandit_envs.checks import MAX_RUNS, flag, is_repeatable, one_of, positive, whole
from bandit_envs.core.game import final_scores
from bandit_envs.streams import check_seed, run_seeds

# Work is counted in rounds on two arms. A very long game has more, since it takes some thousands of
# runs to tell good adversaries from the best.
_MOST_RUNS = 400_000
_WORK = 3e9
_RUNS_OF_A_LONG_GAME = 4000
_MOST_WORK = 1e10
_MINUTES = 2
_MINUTES_WITH_LEARNING = 8
_MAX_WIDTH = 10_000

# Shares of the work: to plan, and to race what solvers find against what the search does.
_PLANNING = 0.1
_DUELLING = 0.1
# A plan seldom wins on many arms, so there solvers have this much of their shares.
_ON_MANY_ARMS = 0.3
# The most that each stage may take of the time that is then left.
_SOLVING_TIME = 0.6
_SEARCHING_TIME = 0.8
_PLANNING_TIME = 0.75

# The measurement comes on top of the work. Under `max_runs` it takes more, up to a hundred runs.
_MEASURING = 0.15
_MEASURING_FEW = 0.4
_FEW_RUNS = 100
_FEWEST_MEASURED = 30
_MOST_MEASURED = 100_000
# The least attack plays about three batches of this many runs, and checks take about six more.
_LEAST_BATCH = 8
_LEAST_BATCHES = 3
_CHECKING_BATCHES = 6

_log = logging.getLogger(__name__)


def attack(
    agent: AgentLike,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    families: Iterable[str] | None = None,
    effort: float = 1.0,
    minutes: float | None = None,
    max_runs: int | None = None,
    learn: bool = False,
    runs: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = False,
    **sizes: Any,
) -> Attack:
    """Search for the losses in [0, 1], or the convex costs, that give an agent the most regret.

    Args:
        agent: An agent, or anything that `make_agent` takes.
        env_kwargs: ``horizon`` and ``arms``; or ``horizon``, ``dim``, ``domain`` and ``cost``
            for a convex game. They may also be given as keywords.
        families: The adversary families to search; by default, all that the agent can meet. Each
            has the same share of the budget, and finds the same, with others or alone.
        effort: Scales the budget, which at 1 is 400,000 runs, or fewer of a long game. It does not
            depend on the agent, or on how it is written.
        minutes: The most processor time to take, apart from compiling. For an agent in Python,
            time spent waiting counts too. By default it is 2, or 8 with ``learn``, times any effort
            above 1. An agent too slow for its budget gets fewer runs, and the result is marked
            ``starved``. One too slow for a few dozen runs is refused at once.
        max_runs: The most runs that the agent plays in all: timing, checks, search and
            measurement. If that cuts the budget, the result is marked ``small``.
        learn: Also train an adversary with PPO, on ``AdversaryGame-v0``.
        runs: Runs in the final measurement; by default, 15% of the budget.
        seed: Sets the search and the measurement.
        jobs: Cores to use; by default all. It does not change the result.
        progress: Show a progress bar.

    Example:
        >>> attack("greedy", horizon=50, arms=2, max_runs=300).regret > 45
        True
    """
    effort = positive("effort", effort, 1000)
    seed = check_seed(seed)
    learn = flag("learn", learn)
    if runs is not None:
        runs = whole("runs", runs, 2, MAX_RUNS)
    if max_runs is not None:
        max_runs = check_max_runs(max_runs)
    if minutes is None:
        minutes = (_MINUTES_WITH_LEARNING if learn else _MINUTES) * max(effort, 1)
    minutes = positive("minutes", minutes)
    victim = Victim(agent, {**(env_kwargs or {}), **sizes})
    whole("the number of arms or dimensions to attack", victim.width, 1, _MAX_WIDTH)
    names = _chosen(victim, families)
    work = effort * _default_work(victim.run_size)
    clock = Clock(counts_waiting=not is_compiled(victim.agent))
    with (
        using_cores(jobs),
        ThreadPoolExecutor(count_jobs(jobs)) as threads,
        install_listener(Clock.EVENT, clock),
        progress_bar("Attacking", work * (1 + _MEASURING), progress) as advance,
    ):
        budget = Budget(threads, clock, 60 * minutes, advance)
        campaign = _Campaign(victim, names, budget, effort, work, seed)
        campaign.prepare(runs, max_runs, learn)
        ranking = campaign.find(learn, is_exact_required=families is not None)
        result = campaign.measure(ranking)
    if result.starved:
        _log.warning(
            "The attack on %s is starved: the whole of it would take about %.3g minutes here. "
            "Its regret flatters the agent, and may differ on another machine.",
            victim.label,
            result.minutes_needed,
        )
    return result


def _default_work(run_size: float) -> float:
    work = max(_WORK, min(_RUNS_OF_A_LONG_GAME * run_size, _MOST_WORK))
    return min(work, _MOST_RUNS * run_size)


def _chosen(victim: Victim, asked: Iterable[str] | None) -> list[str]:
    """Return the adversary families and solvers to use."""
    solving = [x for x in victim.options.solvers if victim.gives_policy or x != PLANNED]
    usable = victim.families + solving
    if asked is None:
        return usable
    names = [asked] if isinstance(asked, str) else list(asked)
    chosen = [one_of(f"adversary family, for {victim.label},", name, usable) for name in names]
    if not chosen:
        raise ValueError(f"families is empty. Choices: {', '.join(usable)}")
    return [name for name in usable if name in chosen]


class _Campaign:
    """One attack, in three steps: `prepare`, `find` and `measure`."""

    def __init__(
        self,
        victim: Victim,
        names: list[str],
        budget: Budget,
        effort: float,
        work: float,
        seed: int,
    ) -> None:
        self._victim = victim
        self._names = names
        self._budget = budget
        self._effort = effort
        self._work = work
        self._seed = seed
        self._search = Search(victim, seed, budget)
        self._wanted_runs = math.ceil(work / victim.run_size)
        affordable = int(_MEASURING * self._wanted_runs)
        self._measured_runs = min(max(affordable, _FEWEST_MEASURED), _MOST_MEASURED)
        self._runs_to_search = math.inf
        self._measuring_time = _MEASURING
        self._exact: float | None = None
        self._unsuited: list[str] = []

    def prepare(self, runs: int | None, max_runs: int | None, learn: bool) -> None:
        """Time the agent, refuse an attack that cannot keep to its limits, and check the agent."""
        victim, budget = self._victim, self._budget
        offered = victim.options.adversary_families
        reads_policy = learn or any(
            offered[name].reads_policy if name in offered else name == PLANNED
            for name in self._names
        )
        reads_policy = reads_policy and victim.gives_policy
        minutes = budget.deadline / 60
        all_runs = min(self._wanted_runs, max_runs or math.inf)
        budget.time_agent(victim, False, all_runs)
        self._require_time(minutes, runs)
        if reads_policy:
            budget.time_agent(victim, True, all_runs)
            self._require_time(minutes, runs)
        self._measured_runs = runs or self._measured_runs
        if max_runs is not None:
            self._share_runs(max_runs, runs, learn)
        fewest = runs or min(self._measured_runs, _FEWEST_MEASURED)
        needed = 1.5 * budget.seconds_at_most(victim, fewest) / budget.seconds_left
        self._measuring_time = min(max(_MEASURING, needed), 0.9)
        with contextlib.suppress(OutOfTime):
            check_agent(victim, reads_policy, budget, int(min(all_runs, _FEW_RUNS)))

    def _require_time(self, minutes: float, runs: int | None) -> None:
        victim, budget = self._victim, self._budget
        batches = _LEAST_BATCHES
        if has_users_code(victim.agent):
            batches += _CHECKING_BATCHES
        seconds = batches * budget.seconds_at_most(victim, _LEAST_BATCH)
        seconds += budget.seconds_at_most(victim, runs or 0)
        if seconds > budget.seconds_left:
            least = (budget.clock() + seconds) / 60
            smaller = "the horizon or runs" if runs else "the horizon"
            raise ValueError(
                f"the least attack on {victim.label} would take about {least:.2g} minutes, and "
                f"minutes is {minutes:.2g}: give more, or lower {smaller}"
            )

    def _share_runs(self, max_runs: int, runs: int | None, learn: bool) -> None:
        """Share what `max_runs` leaves between the measurement and the search."""
        victim, budget = self._victim, self._budget
        taken = victim.trial_runs + budget.runs_played + most_checking_runs(victim) + RESIZING_RUNS
        if learn:
            taken += learning.most_runs(victim, self._effort)
        least = taken + (runs or _LEAST_BATCH) + _LEAST_BATCH
        if least > max_runs:
            raise ValueError(
                f"the least attack on {victim.label} takes {least:,} runs, with its checks and its "
                f"measurement, and max_runs is {max_runs:,}"
            )
        left = max_runs - taken
        share = int(max(_MEASURING * left, min(_MEASURING_FEW * left, _FEW_RUNS)))
        if runs is None and share < self._measured_runs:
            self._measured_runs = share
            budget.is_small = True
        self._runs_to_search = left - self._measured_runs

    def find(self, learn: bool, is_exact_required: bool) -> Ranking:
        """Return the adversaries found, the worst for the agent first."""
        victim, budget, search = self._victim, self._budget, self._search
        solved = []
        with budget.stage(1 - self._measuring_time):
            with budget.stage(_SOLVING_TIME):
                if EXACT in self._names:
                    solved += self._solve_exactly(is_exact_required)
                if learn:
                    learned = learning.learn_adversary(victim, budget, self._effort, self._seed)
                    solved.append(Candidate("learned", reads_policy=True, solved=learned))
            can_plan = self._set_aside_runs_to_plan()
            budget.least_run_cost = self._work / self._runs_to_search
            # The families' work must not depend on whether a solver was asked for.
            for_solvers = 0.0
            if learn or self._can_be_solved_exactly():
                for_solvers = self._work
            elif can_plan:
                for_solvers = self._work * (1 if victim.width == 2 else _ON_MANY_ARMS)
            to_plan, to_duel = _PLANNING * for_solvers, _DUELLING * for_solvers
            families = [name for name in self._names if name in victim.families]
            will_plan = can_plan and PLANNED in self._names
            with budget.stage(_SEARCHING_TIME if solved or will_plan else 1.0):
                ranking = search.find(families, self._work - to_plan - to_duel)
            if will_plan:
                with budget.stage(_PLANNING_TIME):
                    solved += solvers.plans(
                        victim, budget, to_plan, self._effort, search.rng(PLANNED)
                    )
            ranking = search.duel(ranking, solved, to_duel)
        if not ranking:
            raise ValueError(
                f"{' and '.join(self._names)} found no adversary for {victim.label}: give a longer "
                "horizon, more minutes or max_runs, or other families"
            )
        return ranking

    def _can_be_solved_exactly(self) -> bool:
        victim = self._victim
        return EXACT in victim.options.solvers and is_small_game(victim.horizon, victim.width)

    def _solve_exactly(self, is_required: bool) -> list[Candidate]:
        budget = self._budget
        if not (is_required or self._can_be_solved_exactly()):
            return []
        runs_before = budget.runs_played
        try:
            found = solvers.exact_answer(self._victim, budget, self._runs_to_search / 2)
        except ValueError:  # The game is too large for such an agent, or it has hidden randomness.
            if is_required:
                raise
            self._unsuited.append(EXACT)
            found = None
        self._runs_to_search -= budget.runs_played - runs_before
        if found is None:
            return []
        self._exact = found.adversary(self._victim).found["exact"]
        return [found]

    def _set_aside_runs_to_plan(self) -> bool:
        """Tell whether the agent can be planned against. A plan takes some runs at any effort."""
        victim = self._victim
        if not (PLANNED in victim.options.solvers and victim.gives_policy and victim.horizon > 1):
            return False
        if _PLANNING * self._runs_to_search < solvers.FEWEST_PLANNING_RUNS:
            self._budget.is_small = True
            return False
        self._runs_to_search -= solvers.FEWEST_PLANNING_RUNS
        return True

    def measure(self, ranking: Ranking) -> Attack:
        """Play the winner on the seeds of `compare`, and return the result."""
        victim, budget = self._victim, self._budget
        search_runs = self._wanted_runs
        if budget.is_starved or budget.is_small:
            search_runs = min(math.ceil(budget.work_done / victim.run_size), search_runs)
        winner = next(iter(ranking))
        regrets = self._realized_regrets(winner)
        regret, stderr = mean_and_stderr(regrets)
        needed = runs_needed(regrets)
        found: dict[str, Any] = {
            "agent": victim.label,
            "regret": float(regret),
            "stderr": float(stderr),
            "runs": len(regrets),
            "seed": self._seed,
            "search_runs": search_runs,
            "wanted_runs": self._wanted_runs,
        }
        adversary = victim.for_saving(winner.adversary(victim))
        game = victim.game_against(adversary).description
        adaptive = dataclasses.replace(game, oblivious=False)
        oblivious = dataclasses.replace(game, oblivious=True, reads_policy=False)
        if self._search.was_refused_a_size:
            self._unsuited.append("short game")
        leaders = sorted(best_of_each_family(ranking), key=lambda one: -ranking[one])
        minutes = (budget.clock() + budget.seconds_missed) / 60
        result = Attack(
            **found,
            floor=victim.options.floor(game),
            bound=regret_bound(victim.agent, adaptive),
            pseudo_bound=pseudo_regret_bound(victim.agent, adaptive),
            oblivious_bound=regret_bound(victim.agent, oblivious),
            exact=self._exact,
            minutes_needed=max(minutes, budget.deadline / 60) if budget.is_starved else None,
            blind=not victim.gives_policy,
            starved=budget.is_starved,
            small=budget.is_small,
            unsuited=tuple(self._unsuited),
            runs_needed=None if math.isnan(needed) else needed,
            family=winner.family,
            families={one.family: ranking[one] for one in leaders},
            adversary=adversary,
            repeatable=is_repeatable(victim.agent),
        )
        noted = dataclasses.replace(adversary, found=found | {"marks": result.marks})
        return dataclasses.replace(result, adversary=noted)

    def _realized_regrets(self, winner: Candidate) -> Vector:
        victim, budget = self._victim, self._budget
        in_time = budget.runs_in_time(victim, [winner], self._measured_runs)
        runs = max(in_time, min(self._measured_runs, _LEAST_BATCH))
        game = victim.game_against(winner.adversary(victim))
        parts = split_runs(range(runs), victim.batch_runs)
        batches = [(game, run_seeds(self._seed, part)) for part in parts]
        regrets = []
        # A batch that is stopped is lost, so one that runs a little late is let finish.
        with budget.grace(), contextlib.suppress(OutOfTime):
            for of_batch in budget.play(victim, batches, lambda x: final_scores(x)["regret"]):
                regrets.append(of_batch)
        if not regrets:
            raise ValueError(
                f"{victim.label} slowed as it played, and could not be measured within "
                f"{budget.deadline / 60:.2g} minutes: give more, or lower the horizon"
            )
        return np.concatenate(regrets)
