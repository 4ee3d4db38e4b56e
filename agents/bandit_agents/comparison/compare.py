"""`compare`: agents against games, on the same seeds."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from bandit_agents.comparison.pieces import split_runs
from bandit_agents.comparison.playing.facts import game_facts
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.methods import (
    Member,
    check_trainings,
    label_of_method,
    members,
)
from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.comparison.playing.runner import check_match, play_pieces
from bandit_agents.comparison.playing.sweeps import (
    MAX_ALL_RUNS,
    MAX_MATCHES,
    Settings,
    Sweep,
    grid,
    open_settings,
    split_sweep,
    swept_columns,
    with_values,
)
from bandit_agents.comparison.results import Results
from bandit_agents.core.names import with_settings
from bandit_agents.core.protocols import AgentLike, Agents, EnvLike
from bandit_envs.checks import MAX_RUNS, flag, whole
from bandit_envs.streams import check_seed


def compare(
    env: EnvLike | Iterable[EnvLike] | Mapping[str, EnvLike],
    agents: Agents,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    runs: int = 100,
    seed: int = 0,
    jobs: int | None = None,
    regrets: Iterable[str] = (),
    horizons: Iterable[int] | None = None,
    sweep: Mapping[str, Any] | None = None,
    pulls: bool = False,
    log_time: bool = False,
    progress: bool = False,
) -> Results:
    """Play every agent on every game, with the same seeds, and return the results.

    Args:
        env: An id, or a function that makes an environment; or a list, or a dict by label.
        agents: Names such as ``"exp3-ix:eta=0.01"``, agents or saved models, in a list or in a
            dict by label. A list under one label, or a pattern such as ``"ppo-*.zip"``, is one
            method trained with several seeds.
        env_kwargs: Arguments for each id or function.
        runs: Runs for each agent and game.
        seed: Sets the runs' seeds. More runs extend the same list.
        jobs: Cores to use; by default all. It does not change the results.
        regrets: More regrets to measure: ``"expected"`` (for every agent), ``"pseudo"``,
            ``"stochastic-pseudo"``, ``"switching:S"``, ``"dynamic"``, ``"dynamic-pseudo"``,
            ``"swap"``, ``"policy"``.
        horizons: Play each of these horizons, for `Results.growth`.
        sweep: Lists of values to try, by the name of a setting of the game or of some agents.
            Every combination is played, and each name is a column of the results.
        pulls: Count how often each arm is played, for `Results.pulls`.
        log_time: Also read the curves at early rounds, for a logarithmic axis of time.
        progress: Show a progress bar on long work.

    Example:
        >>> results = compare("StochasticBandit-v0", "exp3", sweep={"eta": [0.001, 0.03]}, runs=20)
        >>> results.summary()[["agent", "eta"]]
                    agent    eta
        0  exp3:eta=0.001  0.001
        1   exp3:eta=0.03  0.030
    """
    runs = whole("runs", runs, 1, MAX_RUNS)
    seed = check_seed(seed)
    is_one = isinstance(regrets, str) or not isinstance(regrets, Iterable)
    asked: tuple[Any, ...] = (regrets,) if is_one else tuple(regrets)
    kept: Settings = {"pulls": flag("pulls", pulls), "log_time": flag("log_time", log_time)}
    envs = labelled(env, "environment", env_label)
    kwargs = dict(env_kwargs or {})
    methods = {name: members(x) for name, x in labelled(agents, "agent", label_of_method).items()}
    everyone = [agent for seeds in methods.values() for _, agent in seeds]
    of_env, of_agents = split_sweep(sweep or {}, envs.values(), everyone)
    games = list(_games(envs, kwargs, _with_horizons(of_env, horizons)))
    players = list(_players(methods, of_agents))
    whole("the number of matches", len(games) * len(players), 1, MAX_MATCHES)
    whole("the number of runs over all matches", runs * len(games) * len(players), 1, MAX_ALL_RUNS)
    matches = []
    for (game, one_env, at), (label, agent, values, tags) in itertools.product(games, players):
        tags = swept_columns(at, values) | tags
        matches.append(
            Match(game, label, one_env, agent, kwargs | at, asked, seed, runs, tags, **kept)
        )
    for match in matches:
        check_match(match)
    check_trainings((x.agent_label, x.tags, x.setup.agent) for x in matches)
    wanted = [(match, piece) for match in matches for piece in split_runs(range(runs))]
    rounds = runs * sum(match.rounds for match in matches)
    with progress_bar("Playing", rounds, progress) as advance:
        results = Results.from_pieces(play_pieces(wanted, jobs, advance))
    results.about["games"] = game_facts(matches)
    return results


def _with_horizons(sweep: Sweep, horizons: Iterable[int] | None) -> Sweep:
    if horizons is None:
        return sweep
    if "horizon" in sweep:
        raise ValueError("give horizons or sweep the horizon, not both")
    listed = list(dict.fromkeys(horizons)) if isinstance(horizons, Iterable) else []
    if not listed:
        raise ValueError(f"horizons is empty, or is not a list: got {horizons!r}")
    return sweep | {"horizon": listed}


def _games(
    envs: dict[str, EnvLike], kwargs: Settings, sweep: Sweep
) -> Iterator[tuple[str, EnvLike, Settings]]:
    """Yield each game's label, its environment and its swept settings."""
    if clashes := sweep.keys() & kwargs.keys():
        raise ValueError(f"give one {min(clashes)} or a sweep of it, not both")
    for (label, env), swept in itertools.product(envs.items(), grid(sweep)):
        yield with_settings(label, {x: swept[x] for x in swept if x != "horizon"}), env, swept


def _players(
    methods: dict[str, list[Member]], sweep: Sweep
) -> Iterator[tuple[str, AgentLike, Settings, Settings]]:
    """Yield each label, agent, swept settings and tags. An agent is swept in what it has."""
    labels = set()
    for name, seeds in methods.items():
        own, *others = (open_settings(x) & sweep.keys() if sweep else set() for _, x in seeds)
        if uneven := {setting for other in others for setting in own ^ other}:
            raise ValueError(f"only some training seeds of {name} leave {min(uneven)} to be swept")
        for swept in grid({setting: x for setting, x in sweep.items() if setting in own}):
            if (label := with_settings(name, swept)) in labels:
                raise ValueError(f"{label} is both given and swept: remove it, or give it a label")
            labels.add(label)
            for tags, agent in seeds:
                yield label, with_values(agent, swept), swept, tags


def env_label(env: EnvLike | EnvSpec) -> str:
    if isinstance(env, str):
        return env
    spec = env.spec if isinstance(env, gym.Env) else env
    name = spec.id if isinstance(spec, EnvSpec) else getattr(env, "__name__", "env")
    return "env" if name == "<lambda>" else name


def labelled(given: object, kind: str, label: Callable[[Any], str]) -> dict[str, Any]:
    if isinstance(given, Mapping):
        pairs = [(str(name), item) for name, item in given.items()]
    elif isinstance(given, Iterable) and not isinstance(given, str | os.PathLike):
        pairs = [(label(item), item) for item in given]
    else:
        pairs = [(label(given), given)]
    if not pairs:
        raise ValueError(f"there must be at least one {kind}")
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two {kind}s are labelled {name!r}: give a dict of label to {kind}")
    return dict(pairs)
