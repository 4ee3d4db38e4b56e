"""A study's ``[[attack]]`` games, in which each agent meets the worst adversary found for it."""

import dataclasses
from pathlib import Path
from typing import Any

from bandit_agents.attacks.search import attack
from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.core.episode import exit_as_error
from bandit_agents.study.plan.identity import digest
from bandit_agents.study.plan.plan import StudyPlan, Trial
from bandit_envs.saved.adversary import Adversary

ATTACKS = "_attacks"


def recall_attacks(folder: Path, trials: list[Trial]) -> None:
    """Give each trial the adversary that the folder holds for it."""
    for trial in trials:
        path = adversary_path(folder, trial.origin)
        if trial.attack is not None and path.exists():
            _set_adversary(trial, Adversary.load(path))


def finish_attacks(
    folder: Path, plan: StudyPlan, stale: list[Trial], jobs: int | None, progress: bool
) -> dict[str, Exception]:
    """Attack each agent that has no adversary yet, or has changed. Return the errors, by key."""
    wanted = [x for x in plan.trials if x.attack is not None and (not x.found or x in stale)]
    failures = {}
    with progress_bar("Attacking", len(wanted), progress and bool(wanted)) as advance:
        for trial in wanted:
            # The study's own runs measure it, on seeds that the search never meets.
            options = {"runs": 2, "seed": plan.study.seed, "jobs": jobs, **(trial.attack or {})}
            try:
                with exit_as_error():
                    result = attack(trial.match.new_agent(), **options)
            except Exception as error:
                error.add_note(f"while {trial.match.agent_label} was under attack")
                failures[trial.source.key] = error
                continue
            budget = {x: getattr(result, x) for x in ("search_runs", "wanted_runs")}
            found = {"agent": trial.match.agent_label, "family": result.family, **budget}
            _set_adversary(trial, adversary := dataclasses.replace(result.adversary, found=found))
            adversary.save(adversary_path(folder, trial.origin))
            advance(1)
    return failures


def attack_tags(trial: Trial) -> dict[str, Any]:
    """Return the column that marks a starved attack in the results."""
    is_starved = trial.found.get("search_runs", 0) < trial.found.get("wanted_runs", 0)
    return {"attack": "starved"} if is_starved else {}


def adversary_path(folder: Path, origin: str) -> Path:
    return folder / ATTACKS / f"{origin}.json"


def _set_adversary(trial: Trial, adversary: Adversary) -> None:
    """The match's key hashes the adversary, so runs against another one are never used."""
    key = digest((adversary.family, adversary.game, adversary.settings))
    env = dataclasses.replace(trial.source.env, settings={"adversary": adversary}, key=key)
    trial.source = dataclasses.replace(trial.source, env=env)
    trial.match, trial.found = trial.source.build(), dict(adversary.found)
