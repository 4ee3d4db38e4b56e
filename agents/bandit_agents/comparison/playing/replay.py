"""Replays whole runs, to find out whether a user's code gives one run for one seed."""

import dataclasses
import math
import warnings
from collections.abc import Iterator

import numpy as np

from bandit_agents.comparison.pieces import Piece, split_runs
from bandit_agents.comparison.playing.blame import RUN_VARIES, RUNS_MIX, refusal, within
from bandit_agents.comparison.playing.match import Match
from bandit_agents.comparison.playing.opening import FEW_RUNS
from bandit_agents.core.agent import has_users_code
from bandit_agents.core.family import family_of
from bandit_agents.core.pace import SLOW_SECONDS, Pace
from bandit_envs.arrays import Keys

_COMPARED = ("loss", "regret", "expected_regret")
_SAME = 1e-9
# A matrix product rounds differently in a batch of another size, and may then draw another arm.
_SAME_NETWORK = 1e-5
_ROUNDING = 1e-6
_PROBES = 12
_OPENING_ROUNDS = 20
_TIMED_ROUNDS = 100
_STORED_RUNS = 64
_FEWEST_STORED_RUNS = 8
_SECONDS_ON_STORED_RUNS = 2.0
_SHARE_OF_SLOW_STORED_RUNS = 0.2


def check_replay(match: Match, piece: Piece) -> None:
    """Refuse a match with a user's code in it, unless its runs repeat and are independent.

    One whose agent is slow is not replayed: `check_opening` has had its share of the time.
    """
    if match.is_verified or not (match.has_users_code and match.repeatable):
        return
    if not _is_slow(match, piece[: match.batch_runs]):
        check_whole_runs(match, piece)
    match.is_verified = True


def _is_slow(match: Match, batch: Piece) -> bool:
    """Tell whether a user's agent, which has just played this batch, is slow on a few runs."""
    if not (match.has_python_agent and match.pace.is_slow):
        return False
    if match.pace.seconds_a_round * FEW_RUNS / len(batch) > SLOW_SECONDS:
        return True
    # The size of the batch may be all that made it slow.
    pace = Pace()
    playing = match.begin(match.fresh_setup(), _seeds(batch[:FEW_RUNS]), pace=pace)
    for t in range(1, min(match.rounds, _TIMED_ROUNDS) + 1):
        playing.until(t)
        if t > 1 and pace.is_slow:
            return True
    return False


def check_whole_runs(match: Match, piece: Piece) -> None:
    """Make every check on runs that the match has just played, whatever that costs."""
    if match.may_give_draws_away:
        family = family_of(match.game.description)
        family.refuse_giveaway(match.setup.agent, match.fresh_setup().game, match.rounds)
    with warnings.catch_warnings(action="ignore"):
        if match.batched and not match.compiled:  # A run may then depend on its batch.
            _check_batch(match, piece[: match.batch_runs])
        else:  # State kept between runs may have stopped changing by the last: try the first too.
            for index in {0, len(piece) - 1}:
                _require_again(match, piece[index : index + 1])


def replays(match: Match, piece: Piece, stored_runs: int) -> bool:
    """Tell whether the match still gives the first runs of a piece, of so many that are stored."""
    with warnings.catch_warnings(action="ignore"):
        if match.has_python_agent:
            twin = _twin(match)
            has_same_openings = _same_openings(twin, piece, stored_runs)
            if twin.pace.is_slow:
                return has_same_openings
        if not match.batched:
            indices = range(min(len(piece), _STORED_RUNS))
            timely = within(_SECONDS_ON_STORED_RUNS, _FEWEST_STORED_RUNS, indices)
            return all(_same_again(match, piece[index : index + 1]) for index in timely)
        batch = piece[: match.batch_runs]
        return _same_again(match, batch[:_STORED_RUNS]) or (
            not match.compiled and len(batch) > _STORED_RUNS and _same_again(match, batch)
        )


def _same_openings(match: Match, piece: Piece, stored_runs: int) -> bool:
    """Replay as much as a slow agent can afford, and stop if the agent proves fast."""
    if not np.array_equal(piece.checkpoints, match.checkpoints):
        return False
    batches = math.ceil(stored_runs / match.batch_runs)
    rounds_left = _SHARE_OF_SLOW_STORED_RUNS * batches * match.rounds
    for places in split_runs(range(len(piece)), match.batch_runs):
        batch = piece[places.start : places.stop]
        end = int(np.searchsorted(piece.checkpoints, rounds_left, "right")) - 1
        if end < 0 and places.start:
            break
        end = max(end, 0)
        few = list(range(min(len(batch), FEW_RUNS)))
        # In a batch of another size, rounding may have drawn another arm.
        tries = [few] if len(batch) == len(few) else [few, list(range(len(batch)))]
        if not any(_same_regrets(match, batch, runs, end) for runs in tries):
            return False
        if not match.pace.is_slow:
            break
        rounds_left -= piece.checkpoints[end]
    return True


def _twin(match: Match) -> Match:
    """Return a copy that makes its game anew, since making it is part of what is checked."""
    twin = dataclasses.replace(match)
    twin.game.share_solved(match.game)
    return twin


def _seeds(piece: Piece) -> Keys:
    return piece.columns["seed"].astype(np.uint64)


def _same_again(match: Match, piece: Piece) -> bool:
    again = _twin(match).play(piece.runs)
    if again.curves.shape != piece.curves.shape:
        return False
    mine, theirs = (np.append([x.columns[y] for y in _COMPARED], x.curves) for x in (again, piece))
    return _is_close(mine, theirs, _SAME)


def _is_close(mine: np.ndarray, theirs: np.ndarray, tolerance: float) -> bool:
    size = np.nanmax(abs(mine), initial=0)
    return np.allclose(mine, theirs, rtol=0, atol=tolerance * size, equal_nan=True)


def _require_again(match: Match, piece: Piece) -> None:
    if not _same_again(match, piece):
        raise refusal(match, RUN_VARIES)


def _check_batch(match: Match, batch: Piece) -> None:
    """Replay the first run whole and alone, and the openings of a few others.

    Rounding alone can grow into another run. So one that differs is played again in its own place,
    in a batch of the same size, where the rounding is the same and only its neighbours differ.
    """

    def is_same_alone(run: int, end: int) -> bool:
        # It is given a copy of itself, so that the code still meets a batch.
        return _same_regrets(match, batch, [run, run], end)

    last = len(batch.checkpoints) - 1
    early = min(last, int(np.searchsorted(batch.checkpoints, _OPENING_ROUNDS)))
    others = list(range(1, min(_PROBES, len(batch))))
    differing = [] if is_same_alone(0, last) else [(0, last)]
    # Code that pools what its runs learn may act alike on a few and on many, so each plays alone.
    # A user's cost learns nothing: for that, one batch of them in reverse order will do.
    learns = has_users_code(match.setup.agent) or not match.game.description.oblivious
    if others and (learns or differing or not _same_regrets(match, batch, others[::-1], early)):
        differing += [(run, early) for run in others if not is_same_alone(run, early)]
    if not differing:
        return
    _require_again(match, batch)
    # If most differ at once, it is the size of the batch that matters, or a run's place in it.
    if sum(run > 0 for run, _ in differing) > max(2, (len(others) + 1) // 2) or any(
        _depends_on_neighbours(match, _seeds(batch), run, batch.checkpoints[end])
        for run, end in differing[:3]
    ):
        raise refusal(match, RUNS_MIX)


def _same_regrets(match: Match, piece: Piece, runs: list[int], end: int) -> bool:
    """Tell whether these runs have the same regrets up to a checkpoint, in a batch of their own.

    A run that is listed twice is compared once.
    """
    playing = match.begin(match.fresh_setup(), _seeds(piece)[runs])
    regrets = [playing.until(t).regrets() for t in piece.checkpoints[: end + 1].tolist()]
    mine = np.array(regrets)
    theirs = piece.curves[: end + 1]
    return all(_is_close(mine[:, runs.index(x)], theirs[:, x], _SAME_NETWORK) for x in set(runs))


def _depends_on_neighbours(match: Match, seeds: Keys, run: int, until: int) -> bool:
    """Tell whether a run first changes by more than rounding, if its neighbours are its copies."""

    def checksums(seeds: Keys) -> Iterator[float]:
        playing = match.begin(match.fresh_setup(), seeds)
        round = playing.batch.round
        weights = np.cos(np.arange(len(round.policy)))
        for t in range(until):
            playing.until(t + 1)
            yield np.nansum(weights * round.policy[:, run]) + round.loss[..., run].sum()

    among_others = list(checksums(seeds))
    among_copies = checksums(np.full_like(seeds, seeds[run]))
    unequal = ((x, y) for x, y in zip(among_others, among_copies, strict=True) if x != y)
    return not math.isclose(*next(unequal, (0, 0)), rel_tol=_ROUNDING, abs_tol=_ROUNDING)
