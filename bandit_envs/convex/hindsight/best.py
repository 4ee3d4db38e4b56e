"""Each run's best fixed point: by a formula where there is one, else by a certified solve."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.hindsight.certificate import TOLERANCE, CertificateError, UnprovedError
from bandit_envs.convex.hindsight.solve import Solution, minimize
from bandit_envs.convex.hindsight.totals import Total

if TYPE_CHECKING:
    from bandit_envs.convex.batch import ConvexBatch

_REMEMBERED = 256
_IN_EXPECTATION = -1
_RUNS_CHECKED = 4


def best_fixed(batch: "ConvexBatch") -> tuple[Vector, Matrix, UnprovedError | None]:
    """Return the least total cost so far, its point as ``[coordinate, run]``, and any failure."""
    game, runs = batch.game, len(batch.seeds)
    if not np.count_nonzero(batch.t):  # In a trace, t is an array of rounds.
        return np.zeros(runs), np.repeat(game.domain.centre[:, None], runs, axis=1), None
    if game.closed_form:
        point: Any = game.sequence.best_of_mean(_mean_terms(batch))
        return _summed_total(batch, point), point, None
    if _shares_costs(game):
        loss, point, failure = game.solved.get(batch.t) or _solve_shared(batch)
        return np.full(runs, loss), np.repeat(point[:, None], runs, axis=1), failure
    found = [minimize([_total(batch, run)])[0] for run in range(runs)]
    losses, points, failures = zip(*found, strict=True)
    return np.array(losses), np.stack(points, axis=1), next(filter(None, failures), None)


def check_against_play(batch: "ConvexBatch") -> None:
    """Refuse a best point that a point played beats. Only a user's cost or domain can give one."""
    game, cheapest = batch.game, batch.ledger["cheapest"]
    if not (cheapest.size and batch.t):
        return
    best = batch.best()[0]
    (low, high), cheapest_runs = game.description.cost_range, batch.ledger["least"].argsort()
    checked = cheapest_runs[:_RUNS_CHECKED]
    # Runs that share their costs share one total, which is asked about all their points at once.
    for runs in [checked] if _shares_costs(game) else checked[:, None]:
        run, played = runs[0], np.vstack([cheapest.T[runs], batch.round.points[0].T[runs]])
        if game.sequence.summed:
            totals = _summed_total(batch, played.T, [run] * len(played))
        else:
            totals = _total(batch, run).values(played)
        scale = max(1.0, min(abs(best[run]), batch.t * (high - low)))
        if totals.min() < best[run] - 2 * TOLERANCE * scale - 1e-14 * abs(best[run]):
            raise CertificateError(
                f"the point {played[totals.argmin()]} was played, and its total cost "
                f"{totals.min():.9g} is below the {best[run]:.9g} of the best point found. The "
                "cost is not convex, it is rounded, its gradient or domain is wrong, or it is "
                "batched and a row's answer depends on the other rows"
            )


def best_in_expectation(batch: "ConvexBatch") -> Vector:
    """Return the total so far at the point of least expected cost, or NaN if that is unknown."""
    sequence, runs = batch.game.sequence, len(batch.seeds)
    schedule = sequence.schedule
    if sequence.summed:
        best: Any = sequence.best_of_mean(schedule.mean_vector(batch.schedule))
        return _summed_total(batch, best)
    if sequence.steerable:
        return np.full(runs, np.nan)
    if batch.t == 0:
        return np.zeros(runs)
    if (found := batch.game.solved.get(_IN_EXPECTATION)) is None:
        # As many rounds as the horizon's, so that the tolerance means the same as for `best_loss`.
        counts = np.full(len(schedule.table), batch.game.horizon / len(schedule.table))
        total = sequence.total(schedule.table.T.copy(), counts)
        found = batch.game.solved[_IN_EXPECTATION] = minimize([total])[0]
    _, point, failure = found
    return np.array([np.nan if failure else _total(batch, run).value(point) for run in range(runs)])


def _shares_costs(game: Any) -> bool:
    return game.sequence.schedule.shared and not game.steered


def _mean_terms(batch: "ConvexBatch") -> Matrix:
    return batch.ledger["mean"] if batch.game.varies else batch.terms


def _summed_total(batch: "ConvexBatch", points: Matrix, runs: Any = slice(None)) -> Vector:
    sequence, terms = batch.game.sequence, np.ascontiguousarray(_mean_terms(batch)[:, runs])
    at_mean = sequence.values(terms, np.ascontiguousarray(points))
    return batch.t * at_mean + sequence.spread_weight * batch.ledger["spread"][runs]


def _total(batch: "ConvexBatch", run: int, rounds: int | None = None) -> Total:
    sequence, log, rounds = batch.game.sequence, batch.ledger["log"], rounds or batch.t
    if log.size:
        return sequence.total(log[:rounds, :, run].T.copy(), np.ones(rounds))
    key = batch.schedule["keys"][run : run + 1]
    return sequence.total(*sequence.schedule.history(key, rounds))


def _solve_shared(batch: "ConvexBatch") -> Solution:
    """Solve the total that every run shares, along with those of the checkpoints to come."""
    solved, later = batch.game.solved, [t for t in batch.checkpoints if t > batch.t]
    ends = [batch.t, *later[: batch.game.sequence.solves_ahead]]
    found = minimize([_total(batch, 0, end) for end in ends])
    if len(solved) >= _REMEMBERED:
        solved.clear()
    solved.update(zip(ends, found, strict=True))
    return found[0]
