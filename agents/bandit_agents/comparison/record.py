"""`record`: the runs of a comparison, whole."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import psutil

from bandit_agents.comparison.compare import env_label
from bandit_agents.comparison.pieces import PIECE_RUNS, Piece, split_runs
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.processes import progress_bar
from bandit_agents.comparison.playing.runner import check_match, play_pieces
from bandit_agents.comparison.playing.tapes import Recording, Track, tracks_of
from bandit_agents.core.agent import has_costly_policy
from bandit_agents.core.names import label_of
from bandit_agents.core.protocols import AgentLike, EnvLike
from bandit_envs.checks import MAX_RUNS, one_of, whole
from bandit_envs.core.game import Batch
from bandit_envs.core.round import Columns
from bandit_envs.envs.interface import is_vector
from bandit_envs.streams import check_seed

KEYS = ("seed", "regret", "arm", "point", "action", "loss", "p", "losses", "means", "context")
_OF_EACH_RUN = ("seed", "regret")
_KEPT = "kept "
_BYTES_A_NUMBER = 8
# Pieces are copied into the result. A compiled one should still be in the processor's cache then.
_COMPILED_PIECE_BYTES = 2**23
_PYTHON_PIECE_BYTES = 2**28


def record(
    env: EnvLike,
    agent: AgentLike,
    *,
    runs: int | range = 100,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    keep: Iterable[str] | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> dict[str, np.ndarray]:
    """Play the runs that `compare` would, and return every round of them, as a dict of arrays.

    It has each run's ``seed`` and ``regret``; the ``arm`` and the ``loss`` observed, as
    ``[runs, T]``; ``p`` and every arm's ``losses``, as ``[runs, T, K]``; and the true ``means``, as
    ``[runs, K]``, or ``[runs, T, K]`` if they move. A convex game has ``point`` for ``arm`` and
    ``p``, and a game with contexts has ``context``. What is unknown is left out.

    Args:
        env: A game, as `compare` takes it.
        agent: An agent, as `compare` takes it.
        runs: How many runs; or which, as in ``range(1000, 2000)``, to make a large record in parts.
        seed: Sets the runs' seeds.
        env_kwargs: Arguments for an id or a function.
        keep: The keys that are wanted; by default all.
        jobs: Cores to use; by default all. It does not change the result.
        progress: Show a progress bar on long work.

    Example:
        >>> history = record("StochasticBandit-v0", "exp3", runs=20, env_kwargs={"arms": 3})
        >>> history["arm"].shape, history["p"].shape, history["means"].shape
        ((20, 1000), (20, 1000, 3), (20, 3))
    """
    runs = _as_range(runs)
    match = lone_match(env, agent, env_kwargs, seed=check_seed(seed))
    check_match(match)
    tracks = tracks_of(match.game.trial_batch())
    keys = _chosen_keys(keep, [key for key in KEYS if key in tracks or key in _OF_EACH_RUN])
    tracks = {key: tracks[key] for key in keys if key in tracks}
    bytes_a_run = _bytes_a_run(tracks.values(), match.rounds)
    _require_memory(bytes_a_run, runs)
    match.follower = functools.partial(_Keeping, list(tracks), match.rounds)
    match.keeps_curves = False
    if "p" in keys:
        match = giving_policy(match)
    parts = split_runs(runs, _piece_runs(match, bytes_a_run))
    with progress_bar("Playing", len(runs) * match.rounds, progress) as advance:
        pieces = play_pieces([(match, part) for part in parts], jobs, advance)
        history = _gathered(pieces, runs, [*keys, "rounds"])
    if "p" in history and np.isnan(history["p"][..., 0]).all():
        del history["p"]
    if (history["rounds"] == match.rounds).all():
        del history["rounds"]
    return history


def lone_match(
    env: EnvLike, agent: AgentLike, env_kwargs: Mapping[str, Any] | None, **options: Any
) -> Match:
    """Return the match of one game and one agent. ``options`` are more of its fields."""
    if is_vector(env):
        raise TypeError("give a single environment, not a vector one")
    if isinstance(env, list | tuple | dict) or isinstance(agent, list | tuple | dict):
        raise TypeError("give one game and one agent, not a list or a dict of them")
    return Match(env_label(env), label_of(agent), env, agent, dict(env_kwargs or {}), **options)


def giving_policy(match: Match) -> Match:
    """Return the same match, in which an agent that works out p_t only on request does so."""
    if has_costly_policy(match.setup.agent, match.game.description):
        return dataclasses.replace(match, regrets=(*match.regrets, "expected"))
    return match


def _as_range(runs: int | range) -> range:
    if not isinstance(runs, range):
        return range(whole("runs", runs, 1, MAX_RUNS))
    if not (runs and runs.step == 1 and runs.start >= 0 and runs.stop <= MAX_RUNS):
        raise ValueError(f"runs must be consecutive, from 0 up to {MAX_RUNS:,}, got {runs}")
    return runs


def _chosen_keys(keep: Iterable[str] | None, known: list[str]) -> list[str]:
    if keep is None:
        return known
    asked = [one_of("key", key, KEYS) for key in ([keep] if isinstance(keep, str) else keep)]
    chosen = [key for key in dict.fromkeys(asked) if key in known]
    if not chosen:
        raise ValueError(f"keep names nothing that this game has. Choices: {', '.join(known)}")
    if lacking := [key for key in asked if key not in known]:
        warnings.warn(f"{', '.join(lacking)}: unknown in this game, and left out", stacklevel=3)
    return chosen


def _bytes_a_run(tracks: Iterable[Track], length: int) -> int:
    """The tracks are those of a batch of one."""
    numbers = sum(track.source.size * (1 if track.is_fixed else length) for track in tracks)
    return _BYTES_A_NUMBER * (numbers + len(_OF_EACH_RUN))


def _piece_runs(match: Match, bytes_a_run: int) -> int:
    if match.compiled:
        return max(_COMPILED_PIECE_BYTES // bytes_a_run, 1)
    # A network's rounding follows the size of its batch, which is that of `compare` if it fits.
    return min(max(_PYTHON_PIECE_BYTES // bytes_a_run, 1), PIECE_RUNS)


def _require_memory(bytes_a_run: int, runs: range) -> None:
    """Half of the free memory is left for the pieces under way, and for what the user does next."""
    room = psutil.virtual_memory().available // 2
    if bytes_a_run * len(runs) <= room:
        return
    size = f"this record would take {bytes_a_run * len(runs) / 1e9:,.1f} GB"
    limit = f"{size}, and may take {room / 1e9:,.1f}, which is half of the free memory"
    if bytes_a_run > room:
        raise ValueError(
            f"{limit}. Even one run is too long: pick fewer keys with keep=, or keep some rounds "
            "of one run with trace(every=)"
        )
    fitting = int(10 ** np.floor(np.log10(room // bytes_a_run)))
    first, second = split_runs(runs[: 2 * fitting], fitting)
    raise ValueError(
        f"{limit}. Make it in parts, which give the same runs: runs={first}, then runs={second}, "
        f"and so on; on the command line, --runs {fitting} with --first {first.start}, then "
        f"--first {second.start}. Or pick fewer keys with keep="
    )


class _Keeping:
    """Follows a batch for these keys."""

    def __init__(self, keys: list[str], length: int, batch: Batch) -> None:
        tracks = tracks_of(batch)
        self._recording = Recording(batch, {key: tracks[key] for key in keys}, length)

    def columns(self) -> Columns:
        """A piece has a ``loss`` of its own, which is the total."""
        return {_KEPT + key: kept for key, kept in self._recording.columns().items()}


def _gathered(pieces: Iterable[Piece], runs: range, keys: list[str]) -> Columns:
    history: Columns = {}
    for piece in pieces:
        first = piece.runs.start - runs.start
        for key in keys:
            values = piece.columns[_KEPT + key if _KEPT + key in piece.columns else key]
            if key not in history:
                history[key] = np.empty((len(runs), *values.shape[1:]), values.dtype)
            history[key][first : first + len(piece)] = values
    return history
