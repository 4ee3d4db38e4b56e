"""A K-armed rule at play in a batch of runs."""

import functools

import numpy as np

from bandit_agents.arms.rule import Rule
from bandit_agents.core.player import Player
from bandit_envs.arms.round import ArmsRound, bad_distribution
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.core.layers import State, bind_named, names_taken, new_state
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Kernel, Program, Steps, bind, kernel
from bandit_envs.streams import stream_keys


@kernel
def _run_with_bad_policy(p: Matrix, spare: Vector) -> int:
    (arms, runs), total, faults = p.shape, spare, 0
    for run in range(runs):
        total[run] = 0.0
    for i in range(arms):
        for run in range(runs):
            total[run] += p[i, run] if p[i, run] >= 0 else np.inf
    for run in range(runs):
        faults += not abs(total[run] - 1) <= ROUNDING
    for run in range(runs if faults else 0):
        if not abs(total[run] - 1) <= ROUNDING:
            return run
    return -1


class ArmsPlayer(Player):
    """It draws from the stream that an environment would, so the action mode changes no run."""

    round: ArmsRound

    def __init__(self, rule: Rule, round: ArmsRound, feedback: str) -> None:
        super().__init__(round)
        self.rule, self._feedback = rule, round.feedback(feedback, scaled=True)
        self.costly_policy = self.draws_own_arm = bool(rule.draw) and self.game.actions == "arm"
        self._keeps_policy = not self.costly_policy or self.game.reads_policy
        keys = stream_keys(round.seeds, "agent")
        self.state = new_state(rule.values, rule.params, rule.rows, keys)
        kept = self.keep_of_round()
        self.state |= kept
        for name, values in ({"policy": round.policy} | kept).items():
            if rule.update and f"seen_{name}" in rule.update.arguments:
                self.state[f"seen_{name}"] = self._feedback.recall(values)
        if rule.update and self.game.feedback == "delayed":
            self._require_records_alone(rule.update, kept)

    def keep_of_round(self) -> State:
        """Return more arrays that tell of this round. As ``seen_NAME``, each is by record."""
        return {}

    def _require_records_alone(self, update: Kernel, kept: State) -> None:
        names = names_taken(update, self.state, self._feedback.shown())
        if taken := [name for name in names if name in ("p", "arm", "loss", *kept)]:
            raise ValueError(
                f"these losses are delayed, and the agent's kernel {update.name} takes this "
                f"round's {', '.join(taken)}. An agent for delays learns from seen, the records "
                "of the rounds whose losses have arrived"
            )

    def cells(self) -> int:
        return super().cells() + self._feedback.cells()

    def _writing_policy(self, p: Matrix) -> Steps:
        policy, shown = self.rule.policy, {"p": p, "spare": self.round.spare}
        steps = bind_named(policy, self.state, shown)
        if policy.checked:
            name = f"the kernel {policy.name}"
            explain = lambda run, t: bad_distribution(name, p[:, run], t)  # noqa: E731
            steps.append(bind(_run_with_bad_policy, shown, explain))
        return steps

    def choosing(self) -> Steps:
        round, draw = self.round, self.rule.draw
        steps = self._writing_policy(round.policy) if self._keeps_policy else []
        if not (draw and self.draws_own_arm):
            return steps + round.drawing()
        steps += bind_named(draw, self.state, {"arm": round.arm, "spare": round.spare})
        round.is_declared[0] = self._keeps_policy
        return steps + (round.checks() if draw.checked else [])

    def learning(self) -> Steps:
        if self.rule.update is None:
            return []
        update = bind_named(self.rule.update, self.state, self._feedback.shown())
        return [*self._feedback.steps(), *update]

    def policies(self) -> np.ndarray:
        self.choose()
        if not self._keeps_policy:
            self._computing_policy[0].play(self.t)
        return (self.round.policy if self._keeps_policy else self._computing_policy[1]).T.copy()

    @functools.cached_property
    def _computing_policy(self) -> tuple[Program, Matrix]:
        p = np.empty(self.round.policy.shape)
        return Program(self._writing_policy(p)), p
