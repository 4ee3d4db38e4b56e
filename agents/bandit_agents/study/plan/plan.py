"""Expands a study into its matches, and checks each before any work starts."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bandit_agents.attacks.budget import check_max_runs
from bandit_agents.attacks.victim import Victim
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.methods import check_trainings, label_of_method, members
from bandit_agents.comparison.playing.runner import check_match
from bandit_agents.comparison.playing.sweeps import MAX_ALL_RUNS, MAX_MATCHES, grid, swept_columns
from bandit_agents.comparison.statistics.estimates import TRAINING_SEED
from bandit_agents.core.agent import Agent
from bandit_agents.core.family import family_of
from bandit_agents.core.names import with_settings
from bandit_agents.core.protocols import AgentLike, StatesPolicy
from bandit_agents.study.plan.file import ATTACK, Entry, Study
from bandit_agents.study.plan.identity import digest
from bandit_agents.study.plan.inputs import Input
from bandit_agents.study.plan.sources import MatchSource, Source, Sources
from bandit_envs.checks import positive, whole
from bandit_envs.saved.adversary import Adversary

# Tuning plays other seeds than the reported runs, which stop far below this one.
_FIRST_TUNING_RUN = 2**30
_BUDGET = ("effort", "minutes", "max_runs")
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Trial:
    """A checked match.

    Attributes:
        tried: The settings that tuning tries in it.
        attack: For an ``[[attack]]``, its arguments. Its adversary is idle until one is found.
        victim: The agent, as an attack plays it.
        found: The adversary that its own attack found. Another's may be worse, and be played.
        origin: A hash of all that decides its numbers.
    """

    source: MatchSource
    match: Match
    tried: dict[str, Any] = field(default_factory=dict)
    attack: dict[str, Any] | None = None
    victim: Victim | None = None
    found: Adversary | None = None
    origin: str = field(init=False)

    def __post_init__(self) -> None:
        self.origin = self.source.key
        unhashed = self.source.env.unhashed + self.source.agent.unhashed
        if unhashed and self.match.repeatable:
            raise ValueError(
                f"cannot tell whether a {unhashed[0]} has changed since the study last ran. Give "
                "a saved model by its file, and make other such objects in reset"
            )


@dataclass(eq=False)
class Row:
    """A row of the results: one agent on one game, and the trials that tuning chooses among."""

    env: str
    horizon: int
    agent: str
    trials: list[Trial]
    tags: dict[str, Any]

    @property
    def is_tuned(self) -> bool:
        return bool(self.trials[0].tried)


@dataclass(eq=False)
class StudyPlan:
    """``files`` are those that the study lists, which users' code reads by itself."""

    study: Study
    rows: list[Row]
    files: list[Input]

    @property
    def tuning_runs(self) -> range:
        return range(_FIRST_TUNING_RUN, _FIRST_TUNING_RUN + self.study.tuning_runs)

    @property
    def trials(self) -> list[Trial]:
        return [trial for row in self.rows for trial in row.trials]

    def origin(self, row: Row) -> str:
        """Hash all that decides a row's numbers, tuning included."""
        keys = [trial.origin for trial in row.trials]
        return digest((keys, self.tuning_runs)) if row.is_tuned else keys[0]


@dataclass(eq=False)
class _Contestant:
    """An agent of the study, at one point of its sweep and with one of its training seeds."""

    label: str
    entry: Entry
    what: AgentLike
    swept: dict[str, Any]
    tags: dict[str, Any]
    folder: Path
    sources: Sources

    @functools.cached_property
    def choices(self) -> list[tuple[dict[str, Any], Source]]:
        """Each combination of settings that tuning tries, with the agent that has them."""
        label = ", ".join([self.label, *self.tags.values()])
        settings = self.entry.settings | self.swept
        with _blaming(f"the agent {label}"):
            return [
                (tried, self.sources.agent(label, self.what, settings | tried, self.folder))
                for tried in grid(self.entry.tune)
            ]


def make_plan(study: Study, added_entries: list[Entry]) -> StudyPlan:
    """``added_entries`` are more agents for every game, with paths from the working directory."""
    sources = Sources(study.folder, study.files)
    common = _contestants(study.agents, study.folder, sources)
    added = _contestants(added_entries, Path.cwd(), sources)
    games = []
    for entry in study.envs:
        own = common if entry.agents is None else _contestants(entry.agents, study.folder, sources)
        if not own + added:
            raise ValueError('the study has no agent: add agents = ["exp3"] at the top')
        games += [(entry, swept, own + added) for swept in grid(entry.sweep)]
    everyone = [contestant for *_, own in games for contestant in own]
    whole("the number of matches", sum(len(grid(x.entry.tune)) for x in everyone), 1, MAX_MATCHES)
    whole("the number of runs over all matches", study.runs * len(everyone), 1, MAX_ALL_RUNS)
    # A trained policy fits one number of arms, and a suite has several.
    builder = _RowBuilder(study, sources, optional=added if study.is_suite else [])
    for game in games:
        builder.add(*game)
    rows = builder.finish()
    check_trainings((x.agent, x.tags, x.trials[0].match.setup.agent) for x in rows)
    return StudyPlan(study, rows, sources.files)


class _RowBuilder:
    """The ``optional`` contestants are left out of the games that they cannot play."""

    def __init__(self, study: Study, sources: Sources, optional: list[_Contestant]) -> None:
        self._study, self._sources, self._optional = study, sources, optional
        self._rows: dict[tuple[Any, ...], Row] = {}
        self._entries: dict[tuple[str, int, str], Entry] = {}
        self._misfits: dict[str, list[tuple[str, ValueError]]] = {}

    def add(self, game: Entry, swept: dict[str, Any], contestants: list[_Contestant]) -> None:
        label = _env_label(game, swept, self._study.envs)
        is_attack = game.what == ATTACK
        with _blaming(f"the game {label}"):
            what = "SavedAdversary-v0" if is_attack else game.what
            env = self._sources.env(label, what, game.settings | swept)
        make = self._attack_trial if is_attack else self._trial
        options = self._study.regrets, self._study.seed, self._study.flags
        for one in contestants:
            choices = one.choices
            try:
                with _blaming(f"{one.label} on {label}"):
                    trials = [make(MatchSource(env, x, *options), tried) for tried, x in choices]
            except ValueError as error:
                if one not in self._optional:
                    raise
                self._misfits.setdefault(one.label, []).append((label, error))
                continue
            tags = swept_columns(swept, one.swept) | one.tags
            row = Row(label, trials[0].match.game.description.horizon, one.label, trials, tags)
            key = label, row.horizon, row.agent
            if self._entries.setdefault(key, one.entry) is not one.entry or (
                self._rows.setdefault((*key, tags.get(TRAINING_SEED)), row) is not row
            ):
                raise ValueError(
                    f"{row.agent} plays {label} twice at horizon {row.horizon}: "
                    "remove one, or give it a label"
                )

    def _attack_trial(self, source: MatchSource, tried: dict[str, Any]) -> Trial:
        env = source.env
        arguments = dict(source.env.settings)
        if "max_runs" in arguments:
            check_max_runs(arguments["max_runs"])
        for name in arguments.keys() & _BUDGET:
            positive(name, arguments.pop(name))
        victim = Victim(source.build().new_agent(), arguments, also=_BUDGET)
        idle = {"adversary": victim.for_saving(victim.idle)}
        source = replace(source, env=replace(env, settings=idle))
        check_match(match := source.build())
        return Trial(source, match, tried, attack=env.settings, victim=victim)

    def _trial(self, source: MatchSource, tried: dict[str, Any]) -> Trial:
        check_match(match := source.build())
        agent = match.setup.agent
        game = match.game.description
        env = source.env
        mode = getattr(agent, "action_mode", None) or "arm"
        can_change = game.actions != mode and game.actions in family_of(game).action_modes
        # A suite's games take different actions, and a plain class most often returns an arm.
        if self._study.is_suite and can_change and not isinstance(agent, Agent):
            env = self._sources.env(env.label, env.what, env.settings | {"actions": mode})
            return self._trial(replace(source, env=env), tried)
        if game.reads_policy and game.takes_declared and not isinstance(agent, StatesPolicy):
            raise ValueError("the adversary reads p_t, and the agent has no policy() to give it")
        return Trial(source, match, tried)

    def finish(self) -> list[Row]:
        for agent, misfits in self._misfits.items():
            if not any(row.agent == agent for row in self._rows.values()):
                raise misfits[0][1]
            games = ", ".join(dict.fromkeys(label for label, _ in misfits))
            _log.info("%s is left out of %s. On the first: %s", agent, games, misfits[0][1])
        return list(self._rows.values())


@contextlib.contextmanager
def noting(note: str) -> Iterator[None]:
    """Add a note to whatever is raised."""
    try:
        yield
    except BaseException as error:
        error.add_note(note)
        raise


def _blaming(part: str) -> contextlib.AbstractContextManager[None]:
    return noting(f"This is in {part}. Nothing was run.")


def _contestants(entries: list[Entry], folder: Path, sources: Sources) -> list[_Contestant]:
    return [
        _Contestant(_agent_label(entry, swept), entry, what, swept, tags, folder, sources)
        for entry in entries
        for swept in grid(entry.sweep)
        for tags, what in members(entry.what, folder)
    ]


def _agent_label(entry: Entry, swept: dict[str, Any]) -> str:
    if entry.label is not None:
        return with_settings(entry.label, swept)
    label = with_settings(label_of_method(entry.what), entry.settings | swept)
    return f"{label} (tuned)" if entry.tune else label


def _env_label(entry: Entry, swept: dict[str, Any], entries: list[Entry]) -> str:
    """The id, with the settings that tell it from the study's other games of that id."""
    shown, label = swept, entry.label
    if label is None:
        what = entry.what
        label = what if isinstance(what, str) else getattr(what, "__name__", "env")
        twins = [x.settings for x in entries if x.what == what and x.label is None]
        shown = swept | {
            name: value
            for name, value in entry.settings.items()
            if any(x.get(name) is not value and repr(x.get(name)) != repr(value) for x in twins)
        }
    return with_settings(label, {name: x for name, x in shown.items() if name != "horizon"})
