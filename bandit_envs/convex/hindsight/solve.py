"""The minimum of a total with no closed form."""

from typing import Any

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.convex.hindsight.certificate import TOLERANCE, Bracket, UnprovedError, first_points
from bandit_envs.convex.hindsight.interior import follow_central_path
from bandit_envs.convex.hindsight.planes import cut, descend
from bandit_envs.convex.hindsight.totals import Asking, Question, Total
from bandit_envs.threads import thread_limit

MAX_STEPS = 2000
"""The most steps that each solver takes."""

Solution = tuple[float, Vector, UnprovedError | None]
"""The least total and its point; or NaNs, and the reason."""


@thread_limit(1)
def minimize(totals: list[Total]) -> list[Solution]:
    """Minimize totals of one sequence of costs, listed from the fewest rounds to the most.

    The solves advance in step, so that one pass over a user's cost answers a question of each.
    They share nothing else: each starts from the centre, and gives the answer that it gives alone.
    """
    start, sequence = first_points(totals[0].domain), totals[0].sequence
    solves = [_solve(total, start) for total in totals]
    waiting, found = dict[int, Question](), dict[int, Solution]()

    def advance(index: int, answer: Any) -> None:
        try:
            waiting[index] = solves[index].send(answer)
        except StopIteration as end:
            found[index] = end.value

    for index in range(len(solves)):
        advance(index, None)
    while waiting:
        for name in "gradient", "cost":
            if asking := [index for index in sorted(waiting) if waiting[index][0] == name]:
                answers = sequence.sums([waiting.pop(index) for index in asking])
                for index, answer in zip(asking, answers, strict=True):
                    advance(index, answer)
    return [found[index] for index in range(len(solves))]


def _solve(total: Any, start: Matrix) -> Asking[Solution]:
    bracket = Bracket(total, (yield from total.ask_values(start)))
    sequence, domain = total.sequence, total.domain
    if not sequence.has_gradient and (plane := (yield from total.ask_plane())):
        yield from bracket.try_point(bracket.add_tangent(plane))
    if not bracket.closed:
        if sequence.compiled and domain.compiled and (limits := domain.constraints()):
            follow_central_path(bracket, limits, MAX_STEPS)
        else:
            yield from descend(bracket, MAX_STEPS)
    if bracket.gap > TOLERANCE:
        yield from cut(bracket, MAX_STEPS)
    try:
        return *bracket.proved(), None
    except UnprovedError as error:
        return np.nan, np.full(domain.dim, np.nan), error.with_traceback(None)
