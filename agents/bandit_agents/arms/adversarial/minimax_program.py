"""The small game with losses in {0, 1}, as a linear program in sequence form.

The agent's variables are the weights of its *sequences*: the chance that it plays these arms if
it is shown these losses (Koller, Megiddo and von Stengel, 1996). Each state of the adversary has
a variable too, which is at least the regret still to come after each of its moves.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array

History = tuple[int, ...]
"""Arm, loss, arm, loss and so on. A sequence is a history followed by an arm."""
Gaps = tuple[int, ...]
"""Each arm's total loss less the best arm's."""
Terms = list[tuple[int, float]]


def loss_vectors(arms: int) -> list[tuple[int, ...]]:
    return list(itertools.product((0, 1), repeat=arms))


@functools.lru_cache(maxsize=2**16)
def widen(gaps: Gaps, losses: tuple[int, ...], rounds_left: int) -> tuple[Gaps, int]:
    """Return the gaps after a round, and what the round added to the best arm's total.

    An arm cannot make up more than the rounds left, so wider gaps are all one.
    """
    totals = [gap + loss for gap, loss in zip(gaps, losses, strict=True)]
    best = min(totals)
    return tuple(min(total - best, rounds_left) for total in totals), best


def _relabelled(history: History) -> tuple[History, list[int]]:
    """Number the arms in the order first played, and return that order too."""
    order = list(dict.fromkeys(history[::2]))
    renamed = list(history)
    renamed[::2] = map(order.index, history[::2])
    return tuple(renamed), order


class LinearProgram:
    """The game is the same under any naming of the arms, so some optimal agent is too.

    Sequences that differ only in those names share a variable.
    """

    def __init__(self, horizon: int, arms: int, adaptive: bool) -> None:
        self._horizon = horizon
        self._arms = arms
        self._moves = loss_vectors(arms)
        self._variables = itertools.count()
        self._sequences: dict[History, int] = {(): next(self._variables)}
        self._states: dict[tuple[History, Gaps], int] = {}
        self._zero: list[Terms] = []
        self._not_positive: list[Terms] = []
        level = (0,) * arms
        self._value = self._adaptive((), level) if adaptive else self._oblivious([()], level)
        for history in {sequence[:-1] for sequence in self._sequences if sequence}:
            choices = [(self.sequence((*history, arm)), 1.0) for arm in range(arms)]
            self._zero.append([*choices, (self.sequence(history[:-1]), -1.0)])

    def sequence(self, sequence: History) -> int:
        """Return a sequence's variable."""
        name = _relabelled(sequence)[0]
        if name not in self._sequences:
            self._sequences[name] = next(self._variables)
        return self._sequences[name]

    def _adaptive(self, history: History, gaps: Gaps) -> int:
        """Return the variable of the regret to come, times the weight of the history."""
        history, order = _relabelled(history)
        unplayed = sorted(gap for arm, gap in enumerate(gaps) if arm not in order)
        gaps = (*(gaps[arm] for arm in order), *unplayed)
        if (history, gaps) in self._states:
            return self._states[history, gaps]
        value = self._states[history, gaps] = next(self._variables)
        left = self._horizon - len(history) // 2 - 1
        plays = [self.sequence((*history, arm)) for arm in range(self._arms)]
        for losses in self._moves:
            later, best = widen(gaps, losses, left)
            terms = [(value, -1.0), *_regret(plays, losses, best)]
            if left:
                terms += [(self._adaptive((*history, *x), later), 1.0) for x in enumerate(losses)]
            self._not_positive.append(terms)
        return value

    def _oblivious(self, histories: list[History], gaps: Gaps) -> int:
        """The same after a table of losses, which the agent may have seen as any of these."""
        value = next(self._variables)
        left = self._horizon - len(histories[0]) // 2 - 1
        plays = [next(self._variables) for _ in range(self._arms)]
        for arm, play in enumerate(plays[1:], start=1):
            ways = [(self.sequence((*history, arm)), 1.0) for history in histories]
            self._zero.append([*ways, (play, -1.0)])
        self._zero.append([*((play, 1.0) for play in plays), (self.sequence(()), -1.0)])
        for losses in self._moves:
            if histories == [()] and list(losses) != sorted(losses):
                continue
            later, best = widen(gaps, losses, left)
            terms = [(value, -1.0), *_regret(plays, losses, best)]
            if left:
                seen = [(*history, *x) for history in histories for x in enumerate(losses)]
                terms.append((self._oblivious(seen, later), 1.0))
            self._not_positive.append(terms)
        return value

    def solve(self) -> tuple[float, np.ndarray]:
        """Return the game's value, and every variable's."""
        size = next(self._variables)
        objective = np.zeros(size)
        bounds = np.tile([0, np.inf], (size, 1))
        objective[self._value], bounds[self.sequence(())] = 1, 1
        result = linprog(
            objective,
            A_ub=_matrix(self._not_positive, size),
            b_ub=np.zeros(len(self._not_positive)),
            A_eq=_matrix(self._zero, size),
            b_eq=np.zeros(len(self._zero)),
            bounds=bounds,
            method="highs-ipm",
        )
        if not result.success:
            raise RuntimeError(f"the linear program was not solved: {result.message}")
        return float(result.fun), result.x


def _regret(plays: list[int], losses: Iterable[int], best: int) -> Iterator[tuple[int, float]]:
    return ((play, loss - best) for play, loss in zip(plays, losses, strict=True) if loss != best)


def _matrix(rows: list[Terms], size: int) -> csr_array:
    columns, values = zip(*itertools.chain.from_iterable(rows), strict=True)
    places = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    return csr_array((values, (places, columns)), shape=(len(rows), size))
