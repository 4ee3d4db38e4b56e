"""A study's ``[[attack]]`` games, in which each agent meets the worst adversary found for any."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bandit_agents.attacks.attack import attack
from bandit_agents.attacks.victim import regrets_of, search_seeds
from bandit_agents.comparison.pieces import split_runs
from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.comparison.statistics.estimates import mean_and_stderr
from bandit_agents.core.episode import exit_as_error
from bandit_agents.core.unrepeatable import plays_alone
from bandit_agents.study.plan.identity import digest
from bandit_agents.study.plan.plan import StudyPlan, Trial
from bandit_envs.files import write_bytes
from bandit_envs.saved.adversary import Adversary

ATTACKS = "_attacks"
HEATS = "_heats"

# Every adversary plays a short heat. Those that may be the worst then play a longer one.
_HEATS = (64, 1024)
_FEWEST_RUNS = 16
_LARGE_RUN = 50_000  # In rounds on two arms.
_STANDARD_ERRORS = 3
_BATCH_RUNS = 128


def recall_attacks(folder: Path, trials: list[Trial]) -> bool:
    """Give each trial the worst adversary that the folder knows of. Tell whether that is final."""
    for trial in trials:
        path = adversary_path(folder, trial.origin)
        if trial.attack is not None and path.exists():
            trial.found = Adversary.load(path)
    is_final = True
    for trial in trials:
        if trial.found:
            worst = _Heats(folder, trial, seed=None).worst_of(_adversaries_for(trial, trials))
            _set_adversary(trial, worst or trial.found)
            is_final &= worst is not None
    return is_final


def finish_attacks(
    folder: Path, plan: StudyPlan, stale: list[Trial], jobs: int | None, progress: bool
) -> dict[str, Exception]:
    """Attack each agent that is new or has changed, and play all that is found against every one.

    Return the errors, by key.
    """
    attacked = [trial for trial in plan.trials if trial.attack is not None]
    wanted = [trial for trial in attacked if not trial.found or trial in stale]
    if wanted:  # Every agent must meet the same search.
        wanted = [x for x in attacked if x in wanted or _is_from_an_earlier_search(x)]
    failures: dict[Trial, Exception] = {}

    def attempt(title: str, trials: list[Trial], work: Callable[[Trial], None]) -> None:
        with progress_bar(title, len(trials), progress and bool(trials)) as advance:
            for trial in trials:
                try:
                    with exit_as_error():
                        work(trial)
                except Exception as error:
                    error.add_note(f"while {trial.match.agent_label} was under attack")
                    failures[trial] = error
                advance(1)

    def search(trial: Trial) -> None:
        # The study's own runs measure it, so the attack's measurement is as short as it can be.
        options = {"runs": 2, "seed": plan.study.seed, "jobs": jobs, **(trial.attack or {})}
        result = attack(trial.match.new_agent(), **options)
        notes = {"agent": trial.match.agent_label, "family": result.family, "marks": result.marks}
        budget = {"search_runs": result.search_runs, "wanted_runs": result.wanted_runs}
        trial.found = dataclasses.replace(result.adversary, found=notes | budget)
        _heats_path(folder, trial).unlink(missing_ok=True)
        trial.found.save(adversary_path(folder, trial.origin))

    def play_across(trial: Trial) -> None:
        worst = _Heats(folder, trial, plan.study.seed).worst_of(_adversaries_for(trial, attacked))
        assert worst
        _set_adversary(trial, worst)

    attempt("Attacking", wanted, search)
    attempt("Trading adversaries", [x for x in attacked if x not in failures], play_across)
    return {trial.source.key: error for trial, error in failures.items()}


def _adversaries_for(trial: Trial, trials: list[Trial]) -> list[Adversary]:
    """Return those found in games like a trial's that its agent can meet, with its own first."""
    victim = trial.victim
    assert victim and trial.found
    is_blind = "blind" in _marks(trial)
    adversaries = {_key(trial.found): trial.found}
    for other in trials:
        if other.found and other.victim and other.victim.arguments == victim.arguments:
            adversary = victim.for_saving(dataclasses.replace(other.found, game=victim.arguments))
            if not (is_blind and victim.game_against(adversary).description.reads_policy):
                adversaries.setdefault(_key(adversary), adversary)
    return list(adversaries.values())


class _Heats:
    """An agent's regrets against adversaries, on seeds that are never reported.

    They are kept in the folder, so that a study which grows plays only the new meetings. With no
    ``seed``, none is played.
    """

    def __init__(self, folder: Path, trial: Trial, seed: int | None) -> None:
        assert trial.victim and trial.found
        self._victim = trial.victim
        self._seed = seed
        notes = trial.found.found
        # An agent that is slow or dear, or a game that is large, has few runs to spare.
        spare = _HEATS[-1]
        if {"small", "starved"} & set(_marks(trial)):
            spare = notes["search_runs"] // 100
        elif trial.victim.run_size > _LARGE_RUN:
            spare = notes.get("search_runs", 0) // 10
        self._most_runs = max(spare, _FEWEST_RUNS)
        self._path = _heats_path(folder, trial)
        self._known: dict[str, list[float]] = (
            json.loads(self._path.read_bytes()) if self._path.exists() else {}
        )

    def worst_of(self, adversaries: list[Adversary]) -> Adversary | None:
        """Return the one that gives the most regret, or ``None`` if that takes more play."""
        for runs in _HEATS:
            if len(adversaries) == 1:
                break
            scores = [self._score(one, min(runs, self._most_runs)) for one in adversaries]
            if None in scores:
                return None
            means, stderrs = np.array(scores).T
            margins = _STANDARD_ERRORS * stderrs
            is_in_reach = means + margins >= (means - margins).max()
            order = np.argsort(-means, kind="stable")
            adversaries = [adversaries[place] for place in order if is_in_reach[place]]
        return adversaries[0]

    def _score(self, adversary: Adversary, runs: int) -> list[float] | None:
        """Return the mean regret and its standard error."""
        name = f"{_key(adversary)}, {runs} runs"
        if name not in self._known and self._seed is not None:
            seeds = search_seeds(np.random.default_rng([self._seed, runs]), runs)
            game = self._victim.game_against(adversary)
            batches = split_runs(range(runs), 1 if plays_alone(self._victim.agent) else _BATCH_RUNS)
            regrets = [regrets_of(self._victim.agent, game, seeds[x]) for x in batches]
            self._known[name] = [float(x) for x in mean_and_stderr(np.concatenate(regrets))]
            write_bytes(self._path, json.dumps(self._known).encode())
        return self._known.get(name)


def attack_tags(trial: Trial) -> dict[str, str]:
    """Return the column that marks, in the results, an attack weaker than other agents meet."""
    marks = _marks(trial)
    return {"attack": " and ".join(marks)} if marks else {}


def _marks(trial: Trial) -> list[str]:
    notes = trial.found.found if trial.found else {}
    if "marks" in notes:
        return notes["marks"]
    marks = []
    if trial.victim and not trial.victim.gives_policy:
        marks.append("blind")
    if notes.get("search_runs", 0) < notes.get("wanted_runs", 0):
        marks.append("starved")
    return marks


def _is_from_an_earlier_search(trial: Trial) -> bool:
    """The first search was weaker, and its files have no marks."""
    return trial.found is not None and "marks" not in trial.found.found


def adversary_path(folder: Path, origin: str) -> Path:
    return folder / ATTACKS / f"{origin}.json"


def _heats_path(folder: Path, trial: Trial) -> Path:
    return folder / HEATS / f"{trial.origin}.json"


def _key(adversary: Adversary) -> str:
    return digest((adversary.family, adversary.game, adversary.settings))


def _set_adversary(trial: Trial, adversary: Adversary) -> None:
    """The match's key hashes the adversary, so runs against another one are never used."""
    key = _key(adversary)
    if key != trial.source.env.key:
        env = dataclasses.replace(trial.source.env, settings={"adversary": adversary}, key=key)
        trial.source = dataclasses.replace(trial.source, env=env)
        trial.match = trial.source.build()
