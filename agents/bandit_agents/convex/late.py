"""A convex rule's update, played on each loss as it arrives.

The losses of a round are taken in turns: every run's first arrival, then the second, and so on. In
a turn the update runs on all runs, and is then undone in those that had no loss for it.
"""

import numpy as np

from bandit_agents.convex.rule import Rule
from bandit_envs.arrays import IndexMatrix, Indices, Matrix, Stack, aligned
from bandit_envs.convex.round import ConvexRound
from bandit_envs.core.layers import State, bind_named
from bandit_envs.core.queue import most_of, require_room
from bandit_envs.kernels import Program, Steps, bind, copying, kernel
from bandit_envs.kernels.programs import play_steps
from bandit_envs.kernels.steps import Zeros


@kernel
def _keep(values: Matrix, kept: Stack, t: int) -> None:
    now = kept[t & (len(kept) - 1)]
    rows, runs = values.shape
    for row in range(rows):
        for run in range(runs):
            now[row, run] = values[row, run]


@kernel
def _recall(kept: Stack, arrived_rounds: IndexMatrix, turn: Indices, recalled: Matrix) -> None:
    mask = len(kept) - 1
    then = arrived_rounds[turn[0]]
    rows, runs = recalled.shape
    for row in range(rows):
        for run in range(runs):
            recalled[row, run] = kept[np.uint64(then[run] & mask), row, run]


@kernel
def _take(arrived: Stack, turn: Indices, taken: Matrix) -> None:
    this_turn = arrived[turn[0]]
    rows, runs = taken.shape
    for row in range(rows):
        for run in range(runs):
            taken[row, run] = this_turn[row, run]


@kernel
def _undo(before: Matrix, arrivals: Indices, turn: Indices, values: Matrix) -> None:
    rows, runs = values.shape
    this_turn = turn[0]
    for row in range(rows):
        for run in range(runs):
            values[row, run] = values[row, run] if this_turn < arrivals[run] else before[row, run]


@kernel
def _take_turns(code: Indices, arrivals: Indices, turn: Indices, t: int) -> int:
    for this_turn in range(most_of(arrivals)):
        turn[0] = this_turn
        run = play_steps(code, t)
        if run >= 0:
            return run
    return -1


def _rows(array: np.ndarray) -> Matrix:
    return array.reshape(-1, array.shape[-1])


class LateUpdate:
    """Holds what a rule asks to have recalled, for the rounds whose losses are on their way."""

    def __init__(self, rule: Rule, state: State, round: ConvexRound) -> None:
        assert round.game.delay and rule.recalled is not None
        self._rule, self._state, self._round = rule, state, round
        for name in rule.recalled:
            if type(rule.values.get(name)) is not Zeros:
                raise ValueError(f"recalled names {name!r}, which is no state declared with zeros")
        shapes = {name: _rows(state[name]).shape for name in rule.recalled}
        require_room(round.game.delay, sum(rows for rows, _ in shapes.values()), "this agent")
        self._kept = {x: aligned(round.game.delay.window, *shape) for x, shape in shapes.items()}

    def cells(self) -> int:
        return sum(kept.size for kept in self._kept.values())

    def steps(self) -> Steps:
        arrivals = self._round.arrived["arrivals"]
        turn = np.zeros(1, dtype=np.int64)
        one_turn = Program(self._one_turn(turn))
        steps = self._round.checking_arrivals()
        for name, kept in self._kept.items():
            steps.append(bind(_keep, {"values": _rows(self._state[name]), "kept": kept}))
        if one_turn.compiled:
            values = {"code": one_turn.code, "arrivals": arrivals, "turn": turn}
            return [*steps, bind(_take_turns, values, lambda run, t: one_turn.refuse(run))]

        def take_turns(t: int) -> None:
            for this_turn in range(arrivals.max()):
                turn[0] = this_turn
                one_turn.play(t)

        return [*steps, take_turns]

    def _one_turn(self, turn: Indices) -> Steps:
        rule, round = self._rule, self._round
        assert rule.update
        now = round.arrived | {"turn": turn}
        steps: Steps = []
        shown = {"y": round.policy, "spare": round.spare}
        for name, arrived in round.arrived_feedback().items():
            shown[name] = aligned(*arrived.shape[1:])
            if name in rule.update.arguments and arrived.size:
                taken = _rows(shown[name])
                by_turn = arrived.reshape(-1, *taken.shape)
                steps.append(bind(_take, now | {"arrived": by_turn, "taken": taken}))
        recalled = {name: aligned(*self._state[name].shape) for name in self._kept}
        for name, kept in self._kept.items():
            steps.append(bind(_recall, now | {"kept": kept, "recalled": _rows(recalled[name])}))
        undoing: Steps = []
        for values in map(_rows, self._changed_by_update()):
            before = aligned(*values.shape)
            steps.append(copying(values, before))
            undoing.append(bind(_undo, now | {"before": before, "values": values}))
        steps += bind_named(rule.update, self._state | recalled, shown)
        if rule.scale:
            steps += round.game.domain.projecting(round.policy, rule.scale)
        return steps + undoing

    def _changed_by_update(self) -> list[np.ndarray]:
        assert self._rule.update
        named = [name for name in self._rule.update.arguments if name not in self._kept]
        state = [self._state[x] for x in named if type(self._rule.values.get(x)) is Zeros]
        return [self._round.policy, *state]
