"""`attack`: how bad can an agent get?"""

import dataclasses
import logging
import math
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from bandit_agents.arms.bounds import pseudo_regret_bound
from bandit_agents.attacks.evolution import Candidate, Search, best_of_each_family
from bandit_agents.attacks.learning import learn_adversary
from bandit_agents.attacks.victim import Victim
from bandit_agents.comparison.compare import compare
from bandit_agents.comparison.playing.processes import count_jobs, progress_bar, using_cores
from bandit_agents.core.attacks import EXACT, PLANNED
from bandit_agents.core.protocols import AgentLike
from bandit_agents.theory.best_response import best_response
from bandit_agents.theory.bounds import regret_bound
from bandit_agents.theory.history_tree import HistoryTree
from bandit_envs.checks import MAX_RUNS, flag, one_of, positive, whole
from bandit_envs.saved.adversary import Adversary
from bandit_envs.streams import check_seed

# Work is counted in rounds on two arms.
_BUDGET_RUNS = 400_000
_WORK = 3e9
_MEASURING = 0.15
_FEWEST_SEARCHED_RUNS = 200
_MINUTES = 2
_TIMINGS = 3
_FEWEST_RUNS = 30
_MOST_RUNS = 100_000
_MAX_WIDTH = 10_000
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Attack:
    """The worst adversary found for an agent.

    Attributes:
        regret: Mean realized regret, on seeds that the search never met. Up to its ``stderr``,
            it is a lower bound on the agent's worst case.
        runs: How many runs that mean is over. `compare` repeats them, given the same ``seed``.
        bound: A proved upper bound on the worst case, if the agent has one.
        pseudo_bound: The same for pseudo-regret, which realized regret may exceed.
        oblivious_bound: The same for losses fixed in advance, which an adaptive attack may exceed.
        exact: The worst case on losses in {0, 1}, if the game is small enough to solve.
        family: The adversary family that it came from.
        search_runs: The search's budget, in runs.
        wanted_runs: The budget that the effort asked for, which is the same for every agent.
        minutes_needed: If ``minutes`` cut the budget, about how many the whole of it would take.
        blind: Whether the agent gives no p_t or centre, so that no adversary could read one.
        runs_needed: If a few runs decide ``regret``, how many it needs.
        families: Each adversary family's best regret in the search, a rough figure.
    """

    agent: str
    regret: float
    stderr: float
    runs: int
    seed: int
    bound: float | None
    pseudo_bound: float | None
    oblivious_bound: float | None
    exact: float | None
    family: str
    search_runs: int
    wanted_runs: int
    minutes_needed: float | None = field(compare=False)
    blind: bool
    runs_needed: float | None
    families: dict[str, float] = field(repr=False)
    adversary: Adversary = field(repr=False)

    @property
    def starved(self) -> bool:
        """Whether the search was cut short, so that ``regret`` flatters this agent."""
        return self.search_runs < self.wanted_runs

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the adversary, for ``gym.make("SavedAdversary-v0", adversary=path)``."""
        self.adversary.save(path)


def attack(
    agent: AgentLike,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    families: Iterable[str] | None = None,
    effort: float = 1.0,
    minutes: float | None = None,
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
        families: The adversary families to search; by default, all that the agent can meet.
        effort: Scales the budget, which at 1 is 400,000 runs, or fewer of a long game. It does not
            depend on the agent, or on how it is written.
        minutes: The most processor time to plan for; by default 2, times any effort above 1. An
            agent too slow for its budget gets fewer runs, and the result is marked ``starved``.
            One too slow for 200 runs is refused.
        learn: Also train an adversary with PPO, on ``AdversaryGame-v0``.
        runs: Runs in the final measurement; by default, 15% of the budget.
        seed: Sets the search and the measurement.
        jobs: Cores to use; by default all. It does not change the result.
        progress: Show a progress bar.

    Example:
        >>> attack("greedy", horizon=50, arms=2, effort=0.001).regret > 45
        True
    """
    effort = positive("effort", effort, 1000)
    seed = check_seed(seed)
    runs = None if runs is None else whole("runs", runs, 2, MAX_RUNS)
    minutes = _MINUTES * max(effort, 1) if minutes is None else positive("minutes", minutes)
    with using_cores(jobs), ThreadPoolExecutor(count_jobs(jobs)) as threads:
        victim = Victim(agent, {**(env_kwargs or {}), **sizes})
        whole("the number of arms or dimensions to attack", victim.width, 1, _MAX_WIDTH)
        names = _chosen(victim, families)
        if any(names.values()):
            victim.check_privacy()
        searched = [name for name in names if name not in victim.options.solvers]
        work = effort * min(_WORK, _BUDGET_RUNS * victim.run_size)
        needed = _cut_to_time(victim, any(names.values()), work, minutes)
        solved = _exact(victim, required=families is not None) if EXACT in names else []
        exact = solved[0].adversary.found["exact"] if solved else None
        if flag("learn", learn):
            learned = learn_adversary(victim, effort, seed, progress)
            solved.append(Candidate("learned", learned, reads_policy=True))
        with progress_bar("Searching", work, progress) as advance:
            search = Search(victim, seed, threads, advance)
            evolved = search.finalists(searched, work)
            ranked = search.race(evolved, work) if evolved else []
            if PLANNED in names and victim.horizon > 1:
                solved += search.plans(work, effort)
            if solved:  # They skip the first heats, which are short enough to lose by luck.
                ranked = search.race(solved + ranked[:1], work) + ranked[1:]
        affordable = work * _MEASURING / victim.run_cost(ranked[0].reads_policy)
        runs = runs or int(min(max(affordable, _FEWEST_RUNS), _MOST_RUNS))
        adversary = victim.for_saving(ranked[0].adversary)
        results = compare(
            "SavedAdversary-v0",
            {victim.label: victim.agent},
            env_kwargs={"adversary": adversary},
            runs=runs,
            seed=seed,
            progress=progress,
        )
    (measured,) = results.summary().itertuples()
    cut = max(victim.cuts.values())
    game = victim.game_against(adversary).description
    oblivious = dataclasses.replace(game, oblivious=True, reads_policy=False)
    leaders = sorted(best_of_each_family(ranked), key=lambda one: -one.regret)
    found: dict[str, Any] = {
        "agent": victim.label,
        "regret": float(measured.regret),
        "stderr": float(measured.stderr),
        "runs": runs,
        "seed": seed,
        "search_runs": math.ceil(work / victim.run_size / cut),
        "wanted_runs": math.ceil(work / victim.run_size),
    }
    result = Attack(
        **found,
        bound=regret_bound(victim.agent, game),
        pseudo_bound=pseudo_regret_bound(victim.agent, game),
        oblivious_bound=regret_bound(victim.agent, oblivious),
        exact=exact,
        minutes_needed=needed if cut > 1 else None,
        blind=not victim.gives_policy,
        runs_needed=None if math.isnan(measured.runs_needed) else measured.runs_needed,
        family=ranked[0].family,
        families={one.family: one.regret for one in leaders},
        adversary=dataclasses.replace(adversary, found=found),
    )
    if result.starved:
        _log.warning(
            "The attack on %s is starved: the whole search would take about %.3g minutes here. "
            "Its regret flatters the agent, and may differ on another machine.",
            victim.label,
            needed,
        )
    return result


def _chosen(victim: Victim, asked: Iterable[str] | None) -> dict[str, bool]:
    """Return the adversary families and solvers to use, and whether each reads the policy."""
    reads = {name: x.reads_policy for name, x in victim.options.adversary_families.items()}
    reads |= {name: name == PLANNED for name in victim.options.solvers}
    usable = [name for name in reads if victim.gives_policy or not reads[name]]
    if asked is None:
        names = usable
    else:
        names = [asked] if isinstance(asked, str) else list(asked)
    chosen = [one_of(f"adversary family, for {victim.label},", name, usable) for name in names]
    if not chosen:
        raise ValueError(f"families is empty. Choices: {', '.join(usable)}")
    return {name: reads[name] for name in chosen}


def _cut_to_time(victim: Victim, is_policy_read: bool, work: float, minutes: float) -> float:
    """Halve the victim's runs until they fit in ``minutes``. Return the minutes for all of them.

    Some agents are slow only when their policy is read, so the two cases are timed apart.
    """
    runs = work / victim.run_size * (1 + _MEASURING)
    most = 0.0
    cases = [False, True] if is_policy_read else [False]
    for reads_policy in cases:
        a_run = math.inf
        for _ in range(_TIMINGS):  # One pause, such as the garbage collector's, must not starve it.
            a_run = min(a_run, victim.seconds_a_run(reads_policy, runs) / 60)
            if a_run * runs <= minutes:
                break
        if (least := a_run * _FEWEST_SEARCHED_RUNS) > minutes:
            raise ValueError(
                f"the least attack on {victim.label} would take about {least:.2g} minutes, and "
                f"minutes is {minutes:.2g}: give more, or lower the horizon"
            )
        victim.cuts[reads_policy] = 2 ** math.ceil(math.log2(max(a_run * runs / minutes, 1)))
        most = max(most, a_run * runs)
    return most


def _exact(victim: Victim, required: bool) -> list[Candidate]:
    try:
        adversary = best_response(HistoryTree(victim.agent, victim.horizon, victim.width))
    except ValueError:  # The game is too large, or the agent has hidden randomness.
        if required:
            raise
        return []
    return [Candidate(EXACT, adversary, reads_policy=False)]
