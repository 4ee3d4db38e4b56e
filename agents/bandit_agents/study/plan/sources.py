"""A match as it can be stored by key, and built again on another machine."""

import functools
import importlib
import os
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym

from bandit_agents.comparison.playing.match import Match
from bandit_agents.core.names import label_of, make_agent, split_file, split_spec
from bandit_agents.study.plan.identity import Identity, digest
from bandit_agents.study.plan.inputs import Argument, Input, Inputs, located
from bandit_agents.study.plan.modules import OURS, forget_stale, source_files


@dataclass(frozen=True, eq=False)
class Source:
    """A game or an agent, with an `Input` for each file among its settings.

    Attributes:
        modules: The users' source files behind it, by module.
        key: A hash of its settings, data and source code.
        unhashed: The types of the objects in it that the key cannot tell apart.
    """

    label: str
    what: Argument
    settings: dict[str, Any]
    data: list[Input]
    modules: dict[str, Input]
    key: str
    unhashed: list[str]


@dataclass(frozen=True, eq=False)
class MatchSource:
    """``flags`` are the options of `compare` that are turned on."""

    env: Source
    agent: Source
    regrets: tuple[str, ...]
    seed: int
    flags: tuple[str, ...] = ()

    @functools.cached_property
    def key(self) -> str:
        """Names the match's stored runs, which are replayed before they are trusted."""
        return digest((self.env.key, self.agent.key, self.regrets, self.seed, *self.flags))

    @property
    def files(self) -> list[Input]:
        return [x for one in (self.env, self.agent) for x in (*one.data, *one.modules.values())]

    def build(self, where: Callable[[Input], Path] = lambda file: file.path) -> Match:
        agent = located(self.agent.what, where)
        settings = located(self.agent.settings, where)
        if settings:
            agent = functools.partial(make_agent, agent, **settings)
        kwargs = located(self.env.settings, where)
        labels = self.env.label, self.agent.label
        flags: dict[str, Any] = dict.fromkeys(self.flags, True)
        return Match(*labels, self.env.what, agent, kwargs, self.regrets, self.seed, **flags)


class Sources:
    """Makes the sources of a study in ``folder``. Users' code reads its ``files`` by itself."""

    def __init__(self, folder: Path, files: list[str]) -> None:
        self._inputs = Inputs()
        self._folder = folder
        self.files = [self._inputs.file(name, folder / name) for name in files]

    def env(self, label: str, what: Argument, settings: dict[str, Any]) -> Source:
        identity = Identity(self._inputs)
        code = what
        if isinstance(what, str):
            module, _, name = what.rpartition(":")
            if module:
                self._import(module, identity)
            if spec := gym.registry.get(name):
                maker = spec.entry_point
                if isinstance(maker, str):
                    # One of our ids is known by its name, wherever its function lies.
                    maker = None if maker.startswith(OURS) else self._resolve(maker, identity)
                code = name, maker, spec.kwargs
        elif not callable(what):
            raise ValueError(f"an id is text, or a function that makes a game, got {what!r}")
        return self._source(label, what, code, self._inputs.find(settings, self._folder), identity)

    def agent(self, label: str, what: Argument, settings: dict[str, Any], folder: Path) -> Source:
        identity = Identity(self._inputs)
        code = what
        if isinstance(what, str | os.PathLike):
            saved = split_file(os.fspath(what))
            what, typed = saved or split_spec(os.fspath(what))
            if twice := typed.keys() & settings.keys():
                raise ValueError(f"{', '.join(sorted(twice))} is set twice")
            settings = typed | settings
            if saved:
                code = what = self._inputs.find(Path(what), folder)
            else:
                code = self._resolve(what, identity)
        return self._source(label, what, code, self._inputs.find(settings, folder), identity)

    def _import(self, module: str, identity: Identity) -> None:
        forget_stale(source_files(module, self._inputs))
        importlib.import_module(module)
        identity.add_module(module)

    def _resolve(self, target: str, identity: Identity) -> Callable[..., Any]:
        self._import(target.partition(":")[0], identity)
        return pkgutil.resolve_name(target)

    def _source(
        self, label: str, what: Argument, code: object, settings: dict[str, Any], identity: Identity
    ) -> Source:
        described = identity.of(code), identity.of(sorted(settings.items()))
        is_users = identity.modules or not isinstance(what, str | Input)
        files = identity.of(self.files) if is_users else []
        sources = sorted((name, file.digest) for name, file in identity.modules.items())
        sources += [(file.name, file.digest) for file in identity.named_files]
        # Two functions or classes of a script may differ where no source shows it.
        # So may two servers, which a label of the user's own then tells apart.
        is_named = identity.is_partial or (identity.has_unrepeatable and label != label_of(what))
        key = digest((described, files, sources, label if is_named else ""))
        return Source(
            label, what, settings, identity.data, identity.modules, key, identity.unhashed
        )
