"""Expands a study into its matches, and checks each before any work starts."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bandit_agents.attacks.victim import Victim
from bandit_agents.comparison.match import Match
from bandit_agents.comparison.methods import label_of_method, members
from bandit_agents.comparison.runner import check_match
from bandit_agents.comparison.statistics import TRAINING_SEED
from bandit_agents.comparison.sweeps import MAX_MATCHES, grid, swept_columns
from bandit_agents.core.agent import Agent
from bandit_agents.core.family import family_of
from bandit_agents.core.names import with_settings
from bandit_agents.study.plan.file import ATTACK, Entry, Study
from bandit_agents.study.plan.identity import digest
from bandit_agents.study.plan.inputs import Input, Inputs
from bandit_agents.study.plan.sources import MatchSource, Source, Sources
from bandit_envs.checks import positive, whole

MAX_STUDY_RUNS = 10**8
# Reported runs stop far below this one.
_FIRST_TUNING_RUN = 2**30
_BUDGET = ("effort", "minutes")
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Trial:
    """A checked match.

    Attributes:
        tried: The settings that tuning tries in it.
        attack: For an ``[[attack]]``, its arguments. An idle adversary holds the place until then.
        found: Notes on the adversary, once the attack has found it.
        origin: A hash of all that decides its numbers.
    """

    source: MatchSource
    match: Match
    tried: dict[str, Any] = field(default_factory=dict)
    attack: dict[str, Any] | None = None
    found: dict[str, Any] = field(default_factory=dict)
    origin: str = field(init=False)

    def __post_init__(self) -> None:
        self.origin = self.source.key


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
class Plan:
    study: Study
    rows: list[Row]
    extras: list[Input]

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


@dataclass(frozen=True)
class _Contestant:
    """An agent of the study or one of its training seeds, with all that tuning may choose."""

    label: str
    entry: Entry
    what: Any
    folder: Path
    settings: dict[str, Any]
    is_added: bool
    swept: dict[str, Any]
    tags: dict[str, Any]


def make_plan(study: Study, added: list[Entry]) -> Plan:
    """``added`` are more agents for every game; their paths start at the working directory."""
    inputs = Inputs()
    extras = [inputs.file(name, study.folder / name) for name in study.files]
    planner = _Planner(study, Sources(inputs, extras))
    common, guests = _contestants(study.agents, study.folder), _contestants(added, Path.cwd(), True)
    games = []
    for entry in study.envs:
        own = common if entry.agents is None else _contestants(entry.agents, study.folder)
        if not own + guests:
            raise ValueError('the study has no agent: add agents = ["exp3"] at the top')
        for swept in grid(entry.sweep):
            label = _env_label(entry, swept, study.envs)
            games.append((label, entry.what, entry.settings | swept, swept, own + guests))
    players = [player for *_, own in games for player in own]
    whole("the number of matches", sum(len(grid(x.entry.tune)) for x in players), 1, MAX_MATCHES)
    whole("the number of runs over all matches", study.runs * len(players), 1, MAX_STUDY_RUNS)
    for game in games:
        planner.add(*game)
    return Plan(study, planner.finish(), extras)


class _Planner:
    def __init__(self, study: Study, sources: Sources) -> None:
        self._study, self._sources = study, sources
        self._rows: dict[tuple[Any, ...], Row] = {}
        self._entries: dict[tuple[str, int, str], Entry] = {}
        self._agents: dict[int, list[tuple[dict[str, Any], Source]]] = {}
        self._misfits: dict[str, list[tuple[str, ValueError]]] = {}

    def add(
        self,
        label: str,
        what: Any,
        settings: dict[str, Any],
        swept: dict[str, Any],
        own: list[_Contestant],
    ) -> None:
        with _blaming(f"the game {label}"):
            named = "SavedAdversary-v0" if what == ATTACK else what
            env = self._sources.env(label, named, settings, self._study.folder)
        make = self._attack_trial if what == ATTACK else self._trial
        for player in own:
            candidates = self._candidates(player)
            try:
                with _blaming(f"{player.label} on {label}"):
                    trials = [make(env, agent, tried) for tried, agent in candidates]
            except ValueError as error:
                # A trained policy fits one number of arms, and a suite has several.
                if not (self._study.is_suite and player.is_added):
                    raise
                self._misfits.setdefault(player.label, []).append((label, error))
                continue
            tags = swept_columns(swept, player.swept) | player.tags
            row = Row(label, trials[0].match.game.description.horizon, player.label, trials, tags)
            key = label, row.horizon, row.agent
            if self._entries.setdefault(key, player.entry) is not player.entry or (
                self._rows.setdefault((*key, tags.get(TRAINING_SEED)), row) is not row
            ):
                raise ValueError(
                    f"{row.agent} plays {label} twice at horizon {row.horizon}: "
                    "remove one, or give it a label"
                )

    def _candidates(self, player: _Contestant) -> list[tuple[dict[str, Any], Source]]:
        if id(player) not in self._agents:
            label, what = ", ".join([player.label, *player.tags.values()]), player.what
            with _blaming(f"the agent {label}"):
                self._agents[id(player)] = [
                    (
                        tried,
                        self._sources.agent(label, what, player.settings | tried, player.folder),
                    )
                    for tried in grid(player.entry.tune)
                ]
        return self._agents[id(player)]

    def _attack_trial(self, env: Source, agent: Source, tried: dict[str, Any]) -> Trial:
        source = MatchSource(env, agent, self._study.regrets, self._study.seed, self._study.kept)
        sizes = dict(env.settings)
        for name in sizes.keys() & _BUDGET:
            positive(name, sizes.pop(name))
        victim = Victim(source.build().new_agent(), sizes, also=_BUDGET)
        idle = victim.for_saving(victim.idle)
        source = replace(source, env=replace(env, settings={"adversary": idle}))
        check_match(match := source.build())
        return Trial(source, match, tried, attack=env.settings)

    def _trial(self, env: Source, agent: Source, tried: dict[str, Any]) -> Trial:
        source = MatchSource(env, agent, self._study.regrets, self._study.seed, self._study.kept)
        match = source.build()
        check_match(match)
        made, mode = match.setup.agent, match.game.description.actions
        wanted = getattr(made, "action_mode", None) or "arm"
        # A suite's games take different actions, and a plain class most often returns an arm.
        if (
            self._study.is_suite
            and not isinstance(made, Agent)
            and mode != wanted
            and mode in family_of(match.game.description).action_modes
        ):
            settings = env.settings | {"actions": wanted}
            env = self._sources.env(env.label, env.what, settings, self._study.folder)
            return self._trial(env, agent, tried)
        game = match.game.description
        if game.reads_policy and game.takes_declared and not hasattr(made, "policy"):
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
def _blaming(part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(f"This is in {part}. Nothing was run.")
        raise


def _contestants(entries: list[Entry], folder: Path, is_added: bool = False) -> list[_Contestant]:
    contestants = []
    for entry in entries:
        for swept in grid(entry.sweep):
            settings = entry.settings | swept
            if entry.label is not None:
                label = with_settings(entry.label, swept)
            else:
                label = with_settings(label_of_method(entry.what), settings) + " (tuned)" * bool(
                    entry.tune
                )
            contestants += [
                _Contestant(label, entry, what, folder, settings, is_added, swept, tags)
                for tags, what in members(entry.what, folder)
            ]
    return contestants


def _env_label(entry: Entry, swept: dict[str, Any], entries: list[Entry]) -> str:
    """The id, with the settings that tell it from the study's other games of that id."""
    shown, label = swept, entry.label
    if label is None:
        label = (
            entry.what if isinstance(entry.what, str) else getattr(entry.what, "__name__", "env")
        )
        twins = [x.settings for x in entries if x.what == entry.what and x.label is None]
        shown = swept | {
            name: value
            for name, value in entry.settings.items()
            if any(x.get(name) is not value and repr(x.get(name)) != repr(value) for x in twins)
        }
    return with_settings(label, {name: x for name, x in shown.items() if name != "horizon"})
