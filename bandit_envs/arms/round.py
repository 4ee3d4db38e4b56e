"""The round of a K-armed game: p_t, the arm, and the losses."""

import functools
import reprlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.arms.audit import explain_disagreement, new_audit, run_that_disagrees
from bandit_envs.arms.delays import new_arrivals, read_arrivals
from bandit_envs.arms.feedback import BanditFeedback, FullFeedback
from bandit_envs.arms.late_feedback import LateFeedback
from bandit_envs.arrays import Indices, Keys, Matrix, Vector, aligned
from bandit_envs.checks import numeric
from bandit_envs.core.exchange import taker
from bandit_envs.core.round import Columns, Round
from bandit_envs.core.simplex import draw, read_distributions
from bandit_envs.kernels import Steps, bind, kernel
from bandit_envs.streams import stream_keys

if TYPE_CHECKING:
    from bandit_envs.arms.description import ArmsDescription

NO_POLICY = """\
{reader} reads p_t, and none was declared for this step. To declare it before every step:
    from bandit_envs.wrappers import DeclaredPolicy
    env = DeclaredPolicy(env, fn)
where fn maps observations, [runs, d], to p_t, [runs, K], or with logits=True to logits. Or
- call bandit_envs.declare(env, p) yourself, before each step;
- give your agent a policy() method, which play and compare declare for it;
- call bandit_agents.sb3.connect(model) or connect(model, eval_env), for an SB3 model; or
- make the environment with actions="distribution", and send p_t as the action."""


@kernel
def _run_with_bad_arm(needs_policy: bool, is_declared: Indices, p: Matrix, arm: Indices) -> int:
    for run in range(len(arm)):
        if np.uint64(arm[run]) >= np.uint64(len(p)):
            return run
    for run in range(len(arm) if needs_policy or is_declared[0] else 0):
        if p[arm[run], run] == 0 or (needs_policy and np.isnan(p[0, run])):
            return run
    return -1


class ArmsRound(Round):
    """``policy`` is p_t and ``losses`` are every arm's, both as ``[arm, run]``."""

    game: "ArmsDescription"
    chosen = "p_t"

    def __init__(self, game: "ArmsDescription", seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.arm, self.losses = aligned(self.runs, dtype=np.int64), aligned(game.arms, self.runs)
        self._draw_keys = stream_keys(seeds, "draw")
        self._sends_arm, self._is_full = game.actions == "arm", game.feedback == "full"
        self._audit = new_audit(game.arms, game.horizon, self.runs) if self._sends_arm else {}
        self.uses_all_losses, self.arrived = False, new_arrivals(game.delay, self.runs)
        self.reads_info = not self._sends_arm or game.feedback != "bandit"

    def restart(self, seeds: Keys) -> None:
        super().restart(seeds)
        self._draw_keys[:] = stream_keys(seeds, "draw")

    @functools.cached_property
    def take(self) -> Callable[[Any], bool]:
        return taker(self.arm if self._sends_arm else self.sent)

    def put(self, actions: Any) -> None:
        runs, arms = self.runs, self.game.arms
        if self._sends_arm:
            given = np.asarray(actions)
            if given.shape != (runs,) or given.dtype.kind not in "iu":
                raise ValueError(
                    f"expected {runs} arm(s), each an integer from 0 to {arms - 1}, got "
                    f'{reprlib.repr(actions)}. To send p_t itself, use actions="distribution"'
                )
            self.arm[:] = given
            return
        given = numeric("the action", actions)
        if given.shape != (runs, arms):
            raise ValueError(
                f"expected {runs} action(s) p_t, each of length {arms}, got shape {given.shape}. "
                + self._how_to_send_arms()
            )
        self.sent[:] = given

    def _how_to_send_arms(self) -> str:
        runs, arms = self.runs, self.game.arms
        uniform = f"[1 / {arms}] * {arms}" if runs == 1 else f"[[1 / {arms}] * {arms}] * {runs}"
        making = f'gym.{"make" if runs == 1 else "make_vec"}(env.spec, actions="arm")'
        advice = (
            "The action is a probability for each arm, from which the environment draws the arm:\n"
            f"    env.step({uniform})\nTo send the arm itself"
        )
        if not self.game.reads_policy:
            return f"{advice}:\n    env = {making}"
        return (
            f"{advice}, also give your policy, which this game's adversary reads:\n"
            "    from bandit_envs.wrappers import DeclaredPolicy\n"
            f"    env = DeclaredPolicy({making}, lambda obs: [[1 / {arms}] * {arms}] * len(obs))\n"
            "That function is uniform play. Put yours in its place, or a network with logits=True."
        )

    def checks(self) -> Steps:
        if not self._sends_arm:
            message = "the action p_t must be finite and in [-1, 1], got {}"
            return self._reading(True, lambda run, t: message.format(self.sent[run]))
        values = {"p": self.policy, "arm": self.arm, "is_declared": self.is_declared}
        values["needs_policy"] = self.game.reads_policy  # type: ignore[assignment]
        return [
            bind(_run_with_bad_arm, values, self._explain_arm),
            bind(run_that_disagrees, values | self._audit, explain_disagreement),
        ]

    def _explain_arm(self, run: int, t: int) -> str:
        arm, arms = self.arm[run], self.game.arms
        if not 0 <= arm < arms:
            return f"arm {arm} is out of range: the arms are 0 to {arms - 1}"
        if self.policy[arm, run] == 0:
            return f"arm {arm} was played, but the declared p gave it no weight"
        return NO_POLICY.format(reader="this game's adversary or expected regret")

    def choice_checks(self, name: str) -> Steps:
        return self._reading(False, lambda run, t: bad_distribution(name, self.sent[run], t))

    def _reading(self, project: bool, explain: Callable[[int, int], str]) -> Steps:
        values = {"given": self.sent, "project": project, "p": self.policy}
        return [bind(read_distributions, values, explain), *self.drawing()]

    def drawing(self) -> Steps:
        """Return the step that draws the arm from p_t: one stream serves agents and games alike."""
        values = {"draw_keys": self._draw_keys, "p": self.policy, "arm": self.arm}
        return [bind(draw, values | {"spare": self.spare})]

    def actions(self) -> np.ndarray:
        return self.arm.copy() if self._sends_arm else self.policy.T.copy()

    def action(self) -> Any:
        return self.arm.item() if self._sends_arm else self.policy.flatten()

    def entries(self) -> Columns:
        entries = {"arm": self.arm} | {name: x.T for name, x in self.arrived.items()}
        return entries | {"losses": self.losses.T} if self._is_full else entries

    def read_info(self, info: Mapping[str, Any]) -> None:
        if not self._sends_arm:
            arm = info.get("arm", -1)
            least, greatest = (arm, arm) if type(arm) is int else (np.min(arm), np.max(arm))
            if least < 0 or greatest >= self.game.arms:
                raise ValueError('the environment drew the arm: pass on its info, with info["arm"]')
            self.arm[:] = arm
        if self.uses_all_losses:
            self.read_entry(info, "losses", self.losses)
        if self.game.feedback == "delayed":
            read_arrivals(info, self.arrived)

    def feedback(self, kind: str, scaled: bool) -> BanditFeedback:
        if self.game.feedback == "delayed":
            return LateFeedback(self, scaled)
        self.uses_all_losses = kind == "full"
        return (FullFeedback if self.uses_all_losses else BanditFeedback)(self, scaled)


def bad_distribution(name: str, p: Vector, t: int) -> str:
    return (
        f"{name} must give a p_t that is finite, not negative, and sums to 1, but in round {t} "
        f"it gave {np.array2string(p, threshold=12)}, whose sum is {p.sum():.9g}"
    )
