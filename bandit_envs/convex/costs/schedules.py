"""Schedules: how the vector in a cost's formula changes from round to round.

A round's *terms* are that vector, and for some costs one more number. A schedule's kernel writes
them to ``terms[term, run]``. Rounds come in order, but one may be asked for again.
"""

import math

import numpy as np

from bandit_envs.arrays import Grid, Indices, Keys, Matrix, Vector, Word, aligned, sum_rows
from bandit_envs.checks import MAX_HORIZON, one_of, real, whole
from bandit_envs.convex.domains.base import Domain
from bandit_envs.core.layers import State
from bandit_envs.draws import sphere, unit_vectors
from bandit_envs.kernels import Kernel, Program, Steps, bind, inline, kernel
from bandit_envs.kernels.programs import play_steps
from bandit_envs.streams import stream_keys, uniform
from bandit_envs.tables import Table


@kernel
def _fill_history(fill: Indices, when: Vector, terms: Matrix, history: Matrix) -> None:
    for entry in range(len(when)):
        play_steps(fill, int(when[entry]))
        for i in range(len(terms)):
            history[i, entry] = terms[i, 0]


@inline
def _stretch(t: int, phase: int, longer: int) -> int:
    """Number round t's stretch, if the first ``longer`` have one round more than ``phase``."""
    return max(t // (phase + 1), (t - longer) // phase)


class Schedule:
    """With no kernel, the terms stay as `start` left them.

    Attributes:
        width: The number of terms.
        shared: Whether every run meets the same terms.
        independent: Whether the terms are drawn anew each round.
        phase: The number of rounds for which the terms hold.
        longer: How many of the first such stretches have one round more, to fill the horizon.
    """

    fill_kernel: Kernel | None = None
    table: Grid = np.empty((0, 0))
    width = 0
    shared = True
    independent = False
    phase = MAX_HORIZON
    longer = 0

    def start(self, keys: Keys) -> State:
        """Return the runs' ``terms``, with all else that the kernel names."""
        return {"terms": aligned(self.width, len(keys))}

    def filling(self, state: State) -> Steps:
        values = {"phase": self.phase, "longer": self.longer, "table": self.table}
        return [bind(self.fill_kernel, state | values)] if self.fill_kernel else []

    def entries(self, rounds: int) -> int:
        """Return the most entries that a history of so many rounds has."""
        return _stretch(rounds - 1, self.phase, self.longer) + 1

    def history(self, key: Keys, rounds: int) -> tuple[Matrix, Vector]:
        """Draw a run's terms again, as ``[term, entry]``, with each entry's number of rounds."""
        stretches = np.arange(float(Schedule.entries(self, rounds)))
        when = stretches * self.phase + np.minimum(stretches, self.longer)
        state: State = self.start(key) | {"keys": key}
        history: Matrix = state["terms"]
        if self.fill_kernel:
            history = np.empty((self.width, len(when)))
            fill = Program(self.filling(state))
            _fill_history.run(fill.code, when, state["terms"], history)
        return history, np.diff(when, append=rounds)

    def mean_vector(self, state: State) -> Matrix:
        """Return the mean of each run's independent terms."""
        raise NotImplementedError


@kernel
def fill_scattered(
    level: bool, own: Matrix, spare: Vector, keys: Keys, t: int, terms: Matrix
) -> None:
    sphere(keys, t, level, terms, spare)
    for i in range(len(terms)):
        for run in range(len(keys)):
            terms[i, run] = (terms[i, run] + own[i, run]) / 2


@kernel
def fill_turning(speed: float, own: Matrix, across: Matrix, t: int, terms: Matrix) -> None:
    cosine = math.cos(speed * t)
    sine = math.sin(speed * t)
    for i in range(len(terms)):
        for run in range(terms.shape[1]):
            terms[i, run] = cosine * own[i, run] + sine * across[i, run]


@kernel
def fill_jumping(
    level: bool, phase: int, longer: int, spare: Vector, keys: Keys, t: int, terms: Matrix
) -> None:
    if _stretch(t, phase, longer) > _stretch(t - 1, phase, longer):
        sphere(keys, t, level, terms, spare)


class Directions(Schedule):
    """A direction in the unit ball, drawn for each episode.

    The state has the episode's ``own`` unit vector, and one ``across`` that.
    """

    shared = False
    KERNELS = {
        "fixed": None,
        "iid": fill_scattered,
        "drifting": fill_turning,
        "switching": fill_jumping,
    }

    def __init__(self, kind: str, domain: Domain, horizon: int, switches: int, turns: float):
        self.fill_kernel = self.KERNELS[one_of("schedule", kind, self.KERNELS)]
        self.width = domain.dim
        self._domain = domain
        self.independent = kind == "iid"
        switches = whole("switches", switches, 0, MAX_HORIZON)
        phases = {"fixed": 1, "switching": switches + 1}.get(kind, horizon)
        self.phase, self.longer = divmod(horizon, min(phases, horizon))
        self._speed = 2 * math.pi * real("turns", turns, 0, MAX_HORIZON) / horizon

    def start(self, keys: Keys) -> State:
        instance = stream_keys(keys, "instance")
        level = self._domain.level
        own = unit_vectors(instance, 0, self.width, level)
        terms = aligned(*own.shape)
        terms[:] = own
        if self.fill_kernel is None:
            return {"terms": terms}
        across = np.zeros_like(own)
        if self._domain.free_dim > 1:
            across = unit_vectors(instance, 1, self.width, level)
            across -= own * sum_rows(own * across)
            across /= np.sqrt(sum_rows(across**2))
        state = {"terms": terms, "own": own, "across": across, "spare": aligned(len(keys))}
        return state | {"level": level, "speed": self._speed}

    def mean_vector(self, state: State) -> Matrix:
        return state["own"] / 2


@inline
def _drawn_row(key: Word, t: int, rows: int) -> int:
    return int(uniform(key, t) * rows)


@kernel
def fill_in_order(phase: int, longer: int, table: Grid, keys: Keys, t: int, terms: Matrix) -> None:
    row = table[_stretch(t, phase, longer) % len(table)]
    for i in range(len(row)):
        term = row[i]
        for run in range(len(keys)):
            terms[i, run] = term


@kernel
def fill_drawn_row(table: Grid, keys: Keys, t: int, terms: Matrix) -> None:
    for run in range(len(keys)):
        row = table[_drawn_row(keys[run], t, len(table))]
        for i in range(len(row)):
            terms[i, run] = row[i]


@kernel
def _count_drawn_rows(key: Keys, rounds: int, counts: Vector) -> None:
    for t in range(rounds):
        counts[_drawn_row(key[0], t, len(counts))] += 1


@kernel
def fill_between_rows(pace: float, table: Grid, keys: Keys, t: int, terms: Matrix) -> None:
    row = min(int(t * pace), len(table) - 2)
    share = min(t * pace - row, 1.0)
    for i in range(table.shape[1]):
        term = (1 - share) * table[row, i] + share * table[row + 1, i]
        for run in range(len(keys)):
            terms[i, run] = term


class TableSchedule(Schedule):
    """The rows of a table: in order and round again, drawn, held in turn, or slid between."""

    KERNELS = {
        "in-order": fill_in_order,
        "iid": fill_drawn_row,
        "drifting": fill_between_rows,
        "switching": fill_in_order,
    }

    def __init__(self, kind: str, table: Table, horizon: int) -> None:
        rows, self.width = table.values.shape
        self._source = table
        one_of(
            "schedule for a table", kind, ["fixed", *self.KERNELS] if rows == 1 else self.KERNELS
        )
        if rows > 1:
            self.fill_kernel = self.KERNELS[kind]
            self.independent = kind == "iid"
            self.shared = kind != "iid"
            phases = min(rows, horizon) if kind == "switching" else horizon
            self.phase, self.longer = divmod(horizon, phases)
        self._pace = (rows - 1) / max(horizon - 1, 1)

    @property
    def table(self) -> Grid:  # type: ignore[override]
        return self._source.values

    def start(self, keys: Keys) -> State:
        return {"terms": self.table[0][:, None].repeat(len(keys), axis=1), "pace": self._pace}

    def entries(self, rounds: int) -> int:
        drifts = self.fill_kernel is fill_between_rows
        return rounds if drifts else min(rounds, len(self.table))

    def history(self, key: Keys, rounds: int) -> tuple[Matrix, Vector]:
        rows = len(self.table)
        if self.independent:
            counts = np.zeros(rows)
            _count_drawn_rows.run(key, rounds, counts)
        elif self.fill_kernel is fill_in_order and (self.phase, self.longer) == (1, 0):
            counts = np.full(rows, float(rounds // rows))
            counts[: rounds % rows] += 1
        else:
            return super().history(key, rounds)
        return self.table[counts > 0].T.copy(), counts[counts > 0]

    def mean_vector(self, state: State) -> Matrix:
        return np.repeat(self.table.mean(axis=0)[:, None], len(state["keys"]), axis=1)
