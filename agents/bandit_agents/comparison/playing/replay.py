"""Replays runs, to find out whether a user's code gives one run for one seed."""

import contextlib
import dataclasses
import itertools
import math
import time
import warnings
from collections.abc import Iterator

import gymnasium as gym
import numpy as np

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.playing.generators import check_generators
from bandit_agents.comparison.playing.match import Match
from bandit_agents.core.agent import has_users_code
from bandit_agents.core.episode import play
from bandit_agents.core.family import family_of
from bandit_envs.arrays import Keys
from bandit_envs.envs.game_wrapper import is_plain
from bandit_envs.envs.interface import describe, game_of

_COMPARED = ("loss", "regret", "expected_regret")
_SAME = 1e-9
# A matrix product rounds differently in a batch of another size, and may then draw another arm.
_SAME_NETWORK = 1e-5
_ROUNDING = 1e-6
_PROBES = 12
_ROUNDS_PROBED = 32
_COMPILED_ROUNDS_PROBED = 100_000
_SECONDS_PROBING = 0.3
_OPENING_ROUNDS = 20
_STORED_RUNS = 64
_FEWEST_STORED_RUNS = 8
_SECONDS_ON_STORED_RUNS = 2.0

_GAME_VARIES = (
    "the game {} is not the same for the same seed. A function of losses or costs must depend on "
    "its arguments alone and draw no random numbers; an adversary must draw from the rng that its "
    "start is given, and an opponent from its seed; and a function that makes the game must make "
    "the same one each time. To play one of several games in each run, use MixedBandit-v0"
)
_RUN_VARIES = (
    "{} does not replay: one seed gave two different runs. Likely causes are a global "
    "generator (np.random, random or torch's), or one that is not made from the seed; dropout; "
    "and state that outlives a run, in a class attribute, a module or a closure"
)
_RUNS_MIX = (
    "{} plays a seed otherwise alone than in a batch, so its runs are not independent. Sum, "
    "normalize and index along the axis of arms only, and draw from the rng that is handed over, "
    "or one made from the seed, never from a global generator"
)


def check_same_game(match: Match) -> None:
    """Refuse a function whose games differ from one call to the next."""
    if isinstance(match.env, gym.Env) or not callable(match.env):
        return
    first = _opening(match)
    if any(_opening(match) != first for _ in _within(_SECONDS_PROBING, 2, range(_PROBES))):
        raise ValueError(_GAME_VARIES.format(match.env_label))


def _opening(match: Match) -> tuple[str, float | None]:
    """Return a new game's description, and the loss of an agent that learns nothing."""
    env = match.new_env(match.setup.agent)
    is_fast = is_plain(env) and game_of(env).compiled
    short = gym.wrappers.TimeLimit(env, _COMPILED_ROUNDS_PROBED if is_fast else _ROUNDS_PROBED)
    if idle := family_of(describe(env)).idle:
        # A wrapper may refuse that agent. Any other fault shows again in the match itself.
        with contextlib.suppress(ValueError):
            return repr(describe(env)), play(short, idle, 0).loss
    return repr(describe(env)), None


def check_replay(match: Match, piece: Piece) -> None:
    """Refuse a match with a user's code in it, unless its runs repeat and are independent."""
    if match.is_verified or not match.has_users_code:
        return
    with warnings.catch_warnings(action="ignore"):
        if match.batched and not match.compiled:  # A run may then depend on its batch.
            _check_batch(match, piece[: match.batch_runs])
        else:  # State kept between runs may have stopped changing by the last: try the first too.
            for index in {0, len(piece) - 1}:
                _require_again(match, piece[index : index + 1])
        if not match.compiled:
            check_generators(lambda: (match.fresh_setup().env, match.new_agent()))
    match.is_verified = True


def replays(match: Match, piece: Piece) -> bool:
    """Tell whether the match still gives the first of these stored runs."""
    with warnings.catch_warnings(action="ignore"):
        if not match.batched:
            indices = range(min(len(piece), _STORED_RUNS))
            timely = _within(_SECONDS_ON_STORED_RUNS, _FEWEST_STORED_RUNS, indices)
            return all(_same_again(match, piece[index : index + 1]) for index in timely)
        batch = piece[: match.batch_runs]
        return _same_again(match, batch[:_STORED_RUNS]) or (
            not match.compiled and len(batch) > _STORED_RUNS and _same_again(match, batch)
        )


def _within(seconds: float, fewest: int, items: range) -> Iterator[int]:
    """Yield the first few items, and then more while there is time."""
    end = time.perf_counter() + seconds
    return itertools.takewhile(lambda x: x < fewest or time.perf_counter() < end, items)


def _same_again(match: Match, piece: Piece) -> bool:
    # The copy makes its game anew, since making it is part of what is checked.
    twin = dataclasses.replace(match)
    twin.game.share_solved(match.game)
    twin.is_private = True
    again = twin.play(piece.runs)
    if again.curves.shape != piece.curves.shape:
        return False
    mine, theirs = (np.append([x.columns[y] for y in _COMPARED], x.curves) for x in (again, piece))
    return _is_close(mine, theirs, _SAME)


def _is_close(mine: np.ndarray, theirs: np.ndarray, tolerance: float) -> bool:
    size = np.nanmax(abs(mine), initial=0)
    return np.allclose(mine, theirs, rtol=0, atol=tolerance * size, equal_nan=True)


def _require_again(match: Match, piece: Piece) -> None:
    if not _same_again(match, piece):
        if any(_opening(match) != _opening(match) for _ in range(2)):
            raise ValueError(_GAME_VARIES.format(match.env_label))
        raise ValueError(_RUN_VARIES.format(_suspect(match)))


def _suspect(match: Match) -> str:
    """Name the side of a match that has a user's code in it."""
    if has_users_code(match.setup.agent):
        return f"{match.agent_label} on {match.env_label}"
    return f"the game {match.env_label}"


def _check_batch(match: Match, batch: Piece) -> None:
    """Replay the first run whole and alone, and the openings of a few others.

    Rounding alone can grow into another run. So one that differs is played again in its own place,
    in a batch of the same size, where the rounding is the same and only its neighbours differ.
    """
    seeds = batch.columns["seed"].astype(np.uint64)
    last = len(batch.checkpoints) - 1
    early = min(last, int(np.searchsorted(batch.checkpoints, _OPENING_ROUNDS)))
    others = list(range(1, min(_PROBES, len(seeds))))
    differing = [] if _same_apart(match, batch, [0], last) else [(0, last)]
    # Code that pools what its runs learn may act alike on a few and on many, so each plays alone.
    # A user's cost learns nothing: for that, one batch of them in reverse order will do.
    learns = has_users_code(match.setup.agent) or not match.game.description.oblivious
    if others and (learns or differing or not _same_apart(match, batch, others[::-1], early)):
        differing += [(run, early) for run in others if not _same_apart(match, batch, [run], early)]
    if not differing:
        return
    _require_again(match, batch)
    # If most differ at once, it is the size of the batch that matters, or a run's place in it.
    if sum(run > 0 for run, _ in differing) > max(2, (len(others) + 1) // 2) or any(
        _depends_on_neighbours(match, seeds, x, batch.checkpoints[end]) for x, end in differing[:3]
    ):
        raise ValueError(_RUNS_MIX.format(_suspect(match)))


def _same_apart(match: Match, piece: Piece, runs: list[int], end: int) -> bool:
    """Tell whether these runs have the same regrets up to a checkpoint, in a batch of their own."""
    seeds = piece.columns["seed"][runs].astype(np.uint64)
    # A run alone is given a copy of itself, so that the code still meets a batch.
    player, batch = match.fresh_setup().start(np.resize(seeds, max(2, len(runs))))
    regrets = []
    for checkpoint in piece.checkpoints[: end + 1].tolist():
        player.play(batch, checkpoint)
        regrets.append(batch.regrets())
    pairs = zip(np.transpose(regrets), piece.curves[: end + 1, runs].T, strict=False)
    return all(_is_close(mine, theirs, _SAME_NETWORK) for mine, theirs in pairs)


def _depends_on_neighbours(match: Match, seeds: Keys, run: int, until: int) -> bool:
    """Tell whether a run first changes by more than rounding, if its neighbours are its copies."""

    def checksums(seeds: Keys) -> Iterator[float]:
        player, batch = match.fresh_setup().start(seeds)
        weights = np.cos(np.arange(len(batch.round.policy)))
        for t in range(until):
            player.play(batch, t + 1)
            yield np.nansum(weights * batch.round.policy[:, run]) + batch.round.loss[..., run].sum()

    among_others = list(checksums(seeds))
    among_copies = checksums(np.full_like(seeds, seeds[run]))
    unequal = ((x, y) for x, y in zip(among_others, among_copies, strict=True) if x != y)
    return not math.isclose(*next(unequal, (0, 0)), rel_tol=_ROUNDING, abs_tol=_ROUNDING)
