"""The kernels that enter a convex round in the ledger."""

import math

from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector
from bandit_envs.draws import normal_pair
from bandit_envs.elementary import multiply_add
from bandit_envs.kernels import kernel


@kernel
def add_terms(mean: Matrix, spread: Vector, t: int, terms: Matrix) -> None:
    """Welford's sums: a total of squares would lose a small best loss to cancellation."""
    share, kept = 1 / (t + 1), t / (t + 1)
    for i in range(len(mean)):
        for run in range(len(spread)):
            apart = terms[i, run] - mean[i, run]
            mean[i, run] += share * apart
            spread[run] += kept * apart * apart


@kernel
def log_terms(log: Stack, t: int, terms: Matrix) -> None:
    for i in range(len(terms)):
        for run in range(terms.shape[1]):
            log[t, i, run] = terms[i, run]


@kernel
def keep_cheapest(cheapest: Matrix, least: Vector, t: int, points: Stack, values: Matrix) -> None:
    """Keep the point that cost each run the least, to check the best point against."""
    for run in range(len(least)):
        if t == 0 or values[0, run] < least[run]:
            least[run] = values[0, run]
            for i in range(len(cheapest)):
                cheapest[i, run] = points[0, i, run]


@kernel
def charge_for_moving(
    fee: float, last_points: Stack, t: int, points: Stack, values: Matrix, spare: Vector
) -> None:
    """Add to each point's cost ``fee`` times its distance from that of the round before."""
    queries, dim, runs = points.shape
    squared_distance = spare
    for query in range(queries):
        for run in range(runs):
            squared_distance[run] = 0.0
        for i in range(dim):
            for run in range(runs):
                step = points[query, i, run] - last_points[query, i, run]
                squared_distance[run] += step * step
                last_points[query, i, run] = points[query, i, run]
        if t > 0:
            for run in range(runs):
                values[query, run] += fee * math.sqrt(squared_distance[run])


@kernel
def settle(
    offset: float, noise: float, low: float, high: float, paid: Vector, noise_keys: Keys,
    clock: Indices, t: int, values: Matrix, loss: Vector,
) -> None:  # fmt: skip
    """Enter round t, and turn the noiseless ``values[query, run]`` into those observed."""
    queries, runs = values.shape
    for query in range(queries):
        value = values[query]
        for run in range(runs):
            paid[run] = multiply_add(value[run] - offset, 1 / queries, paid[run])
        if noise > 0:
            for run in range(runs):
                value[run] += noise * normal_pair(noise_keys[run], t * queries + query)[0]
        for run in range(runs):  # Only rounding can carry a value past the range.
            value[run] = min(max(value[run], low), high)
    first, last = values[0], values[-1]
    for run in range(runs):
        loss[run] = (first[run] + last[run]) / 2
    clock[0] = t + 1


KEEPERS = {"mean": add_terms, "log": log_terms, "cheapest": keep_cheapest}
"""The kernel that keeps each of the ledger's arrays, in the games that need it."""
