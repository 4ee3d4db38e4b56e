"""``bandit-envs train``."""

import glob
import pkgutil
import warnings
import zipfile
from pathlib import Path
from typing import Any

from bandit_agents.cli.options import Jobs, Settings, command_line, parse_list
from bandit_agents.registry import SAVED_AGENTS
from bandit_envs import describe
from bandit_envs.checks import MAX_STEPS, whole
from bandit_envs.files import atomic, check_writable
from bandit_envs.tables.settings import parse_settings

_MAX_SEEDS = 1000


def command(
    *ids: str,
    settings: Settings = (),
    horizons: str | None = None,
    out: Path | None = None,
    algo: str | None = None,
    steps: float | None = None,
    seed: int = 0,
    seeds: int | None = None,
    jobs: Jobs = None,
    reward: str | None = None,
    estimates: bool = False,
    tensorboard: Path | None = None,
    robust: bool = False,
    network: bool = False,
    caution: float | None = None,
) -> None:
    """Train a policy, and save it as a file that compare takes as an agent.

    Args:
        ids: The game; see bandit-envs list. Given several K-armed games, each episode plays one.
        horizons: Train over this range of horizons, as in 100,1000.
        out: The file to write, ending in .zip. By default policy.zip, if that name is free.
        algo: ppo (the default), a2c, recurrent-ppo, dqn, sac or td3. Its settings may follow, as
            in ppo:gamma=0.9,ent_coef=0.01.
        steps: Rounds to train for, as in 1e6. By default about a minute's worth.
        seed: Sets the first weights and the games met.
        seeds: Train this many policies, from that seed up, as NAME-0.zip, NAME-1.zip and so on.
        reward: regret (the default on K-armed games) or loss.
        estimates: Also observe importance-weighted estimates of each arm's loss.
        tensorboard: A folder in which to log the regret, beside a baseline's.
        robust: Learn a small rule, without SB3, on this game and on the worst adversaries found
            for it.
        network: With --robust: learn a small network, in place of the rule.
        caution: With --robust: how much regret on the game is worth one less in the worst case;
            0.5 by default.
    """
    import joblib

    from bandit_agents.comparison.playing.processes import count_jobs, in_processes, progress_bar

    if not ids:
        raise ValueError("give the id of a game to train on: see bandit-envs list")
    if not robust and (network or caution is not None):
        raise ValueError(f"--{'network' if network else 'caution'} applies only to --robust")
    if robust and (reward or tensorboard or estimates):
        raise ValueError("--reward, --estimates and --tensorboard do not apply to --robust")
    name = out or Path("policy.zip")
    files = _files(name, seed, seeds, may_replace=bool(out))
    cores = count_jobs(jobs)
    workers = min(cores, len(files))
    arguments: dict[str, Any] = {
        "env": list(ids),
        "env_kwargs": parse_settings(settings),
        "horizons": parse_list(horizons),
        "algo": algo,
        "steps": None if steps is None else whole("steps", steps, 1, MAX_STEPS),
        "progress": workers == 1,
    }
    if robust:
        arguments |= {"network": network, "jobs": cores // workers}
        arguments |= {} if caution is None else {"caution": caution}
    else:
        arguments |= {"reward": reward, "estimates": estimates}
    advice = _advice(ids, settings, arguments, _numbered(name, "*") if seeds else name)
    pool = in_processes(workers) if workers > 1 else joblib.Parallel(1, return_as="generator")
    tasks = []
    for one, path in files.items():
        own = arguments | {"seed": one}
        if tensorboard:  # SB3 would give runs that start together one log.
            own["tensorboard"] = (tensorboard / f"seed-{one}" if seeds else tensorboard).resolve()
        tasks.append(joblib.delayed(_train)(robust, path.resolve(), own))
    with progress_bar("Training", len(files), workers > 1) as advance:
        for _, path in zip(pool(tasks), files.values(), strict=True):
            print(f"Saved {path}.")
            advance(1)
    pattern = f"{glob.escape(name.stem)}-*{name.suffix}"
    if seeds and (older := {*name.parent.glob(pattern)} - {*files.values()}):
        warnings.warn(f"{pattern} also matches {min(older)}, from another training", stacklevel=1)
    print(f"To score {'them as one method' if seeds else 'it'}:\n{advice}")


def _train(robust: bool, path: Path, arguments: dict[str, Any]) -> None:
    if robust:
        pkgutil.resolve_name("bandit_agents.attacks.robust:train_robust")(**arguments).save(path)
        return
    model = pkgutil.resolve_name("bandit_agents.sb3:train")(**arguments)
    with atomic(path) as file:
        model.save(file)


def _advice(
    ids: tuple[str, ...], settings: Settings, arguments: dict[str, Any], agent: Path
) -> str:
    """Return the command that scores the result on the game, at its longest horizon."""
    from bandit_agents.core.curriculum import mix_of, over_horizons
    from bandit_agents.core.family import family_of
    from bandit_agents.core.games import make_env

    id, kwargs = mix_of(ids, arguments["env_kwargs"])
    kwargs = over_horizons(kwargs, arguments["horizons"], 2)[-1]
    baseline = family_of(describe(make_env(id, kwargs))).baseline or "exp3"
    typed = {setting.partition("=")[0].strip(): setting for setting in settings}
    words = ["bandit-envs", "compare", str(id), baseline, str(agent)]
    for name, value in kwargs.items():
        words += ["--set", typed.get(name, f"{name}={value!r}")]
    return command_line(*words)


def _numbered(name: Path, seed: int | str) -> Path:
    return name.with_stem(f"{name.stem}-{seed}")


def _files(name: Path, first: int, seeds: int | None, may_replace: bool) -> dict[int, Path]:
    """Return each seed's file, or refuse any that could not or should not be written."""
    if name.suffix.lower() != ".zip":
        raise ValueError(f"cannot write {name}: end its name in .zip, as compare expects")
    files = {first: name}
    if seeds is not None:
        last = whole("seed", first, 0, 2**32 - _MAX_SEEDS) + whole("seeds", seeds, 1, _MAX_SEEDS)
        files = {seed: _numbered(name, seed) for seed in range(first, last)}
    for path in files.values():
        if path.exists() and not may_replace:
            raise ValueError(f"{path} exists: name the file with --out, to replace it or keep both")
        check_writable(path, "a saved policy", _is_policy)
    return files


def _is_policy(path: Path) -> bool:
    members = "policy.pth", *SAVED_AGENTS
    return zipfile.is_zipfile(path) and any(zipfile.Path(path, x).exists() for x in members)
