"""A K-armed game: what agents know of it, its round, its rules, its ledger and its runs."""

import dataclasses
import functools
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.audit import explain_disagreement, new_audit, run_that_disagrees
from bandit_envs.arms.delays import LateFeedback
from bandit_envs.arms.entries import pick
from bandit_envs.arms.features import ArmsHistory, LateHistory
from bandit_envs.arms.feedback import BanditFeedback, FullFeedback
from bandit_envs.arms.layers import Layer, range_check
from bandit_envs.arms.painter import ArmsPainter
from bandit_envs.arms.recorded import Blank
from bandit_envs.arms.sequences import LossSequence
from bandit_envs.arrays import Indices, Keys, Matrix, Stack, Vector, aligned
from bandit_envs.checks import MAX_HORIZON, numeric, one_of, whole
from bandit_envs.core.exchange import taker
from bandit_envs.core.game import Batch, Game
from bandit_envs.core.layers import State
from bandit_envs.core.ledger import Scores, balance
from bandit_envs.core.policy_function import HALF_PRECISION_SUM, as_choice, is_tensor
from bandit_envs.core.queue import new_arrivals, read_arrivals
from bandit_envs.core.rendering import Painter
from bandit_envs.core.round import Action, Columns, Description, Round, nearest_zero
from bandit_envs.core.simplex import draw, read_distributions
from bandit_envs.kernels import Steps, allocate, bind, kernel, zeros
from bandit_envs.kernels.steps import Explain, Values
from bandit_envs.streams import stream_keys


@dataclass(frozen=True, kw_only=True)
class ArmsDescription(Description):
    """What K-armed games add.

    Attributes:
        arm_names: A table's column names, if it has any.
        sigma: The standard deviation of the noise, if the losses are Gaussian: the greatest, if
            the arms' differ.
        arm_sigmas: Each arm's, if they differ.
    """

    family = "arms"
    played = "arm"

    arms: int
    arm_names: tuple[str, ...] | None = None
    switching_cost: float = 0.0
    sigma: float | None = None
    arm_sigmas: tuple[float, ...] | None = None

    @property
    def width(self) -> int:
        return self.arms

    @property
    def takes_declared(self) -> bool:
        return self.actions == "arm"

    def action_space(self) -> gym.Space[Any]:
        if self.actions == "arm":
            return gym.spaces.Discrete(self.arms)
        return gym.spaces.Box(-1, 1, (self.arms,), np.float32)

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        if not self.takes_declared:
            raise ValueError(
                'with actions="distribution" the action is p_t itself; declare is for actions="arm"'
            )
        return self.check_stated(policies, runs)

    def check_stated(self, policies: ArrayLike, runs: int | None) -> Matrix:
        may_be_half = is_tensor(policies) or getattr(policies, "itemsize", None) == 2
        given = numeric("p", as_choice("p", policies, False) if may_be_half else policies)
        shape = (self.arms,) if runs is None else (runs, self.arms)
        if given.shape != shape:
            raise ValueError(f"p must have shape {shape}, a weight an arm, got {given.shape}")
        rows = given[None] if runs is None else given
        p = np.empty((self.arms, len(rows)))
        run = read_distributions.run(rows, False, p)
        if run >= 0:
            raise ValueError(
                f"p must be finite, not negative, and sum to 1, got {rows[run]}"
                + _advice_on_rounding(rows[run])
            )
        return p

    def new_round(self, seeds: Keys) -> "ArmsRound":
        return ArmsRound(self, seeds)

    def new_history(self, runs: int, discount: float) -> ArmsHistory:
        kind = LateHistory if self.is_delayed else ArmsHistory
        return kind(self.feature_scales(), runs, discount)


NO_POLICY = """\
{reader} reads p_t, and none was declared for this step. To declare it before every step:
    from bandit_envs.wrappers import DeclaredPolicy
    env = DeclaredPolicy(env, fn)
where fn maps observations, [runs, d], to p_t, [runs, K], or with logits=True to logits. Or
- call bandit_envs.declare(env, p) yourself, before each step;
- give your agent a policy() method, or its Rule a policy kernel, which play and compare declare;
- call bandit_agents.sb3.connect(model) or connect(model, eval_env), for an SB3 model; or
- make the environment with actions="distribution", and send p_t as the action."""


@kernel
def _run_with_bad_arm(needs_policy: bool, is_declared: Indices, p: Matrix, arm: Indices) -> int:
    for run in range(len(arm)):
        if not 0 <= arm[run] < len(p):
            return run
    if needs_policy or is_declared[0]:
        for run in range(len(arm)):
            if p[arm[run], run] == 0 or (needs_policy and np.isnan(p[0, run])):
                return run
    return -1


class ArmsRound(Round):
    """``policy`` is p_t and ``losses`` are every arm's, both as ``[arm, run]``."""

    game: ArmsDescription

    def __init__(self, game: ArmsDescription, seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.arm = aligned(self.runs, dtype=np.int64)
        self.losses = aligned(game.arms, self.runs)
        if game.delay:
            self.arrived = new_arrivals(game.delay, self.runs, self.parcels())
        self.uses_all_losses = False
        self._draw_keys = stream_keys(seeds, "draw")
        self._sends_arm = game.actions == "arm"
        self._audit = new_audit(game.arms, self.runs) if self._sends_arm else {}
        self.reads_info = not self._sends_arm or game.feedback == "full" or game.is_delayed

    def arrays(self) -> list[np.ndarray]:
        return [*super().arrays(), self.arm, self.losses, *self._audit.values()]

    def parcels(self) -> dict[str, np.ndarray]:
        return {"arrived_arms": self.arm}

    def restart(self, seeds: Keys) -> None:
        super().restart(seeds)
        self._draw_keys[:] = stream_keys(seeds, "draw")

    @functools.cached_property
    def take(self) -> Callable[[object], bool]:
        return taker(self.arm if self._sends_arm else self.sent)

    def put(self, actions: ArrayLike) -> None:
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
        if self._sends_arm:
            return self.arm_checks(self._audit)
        message = "the action p_t must be finite and in [-1, 1], got {}"
        return self._reading(True, lambda run, t: message.format(self.sent[run]))

    def arm_checks(self, audit: State) -> Steps:
        """Return the steps that refuse arms which do not exist, or do not follow their p_t."""
        values = audit | {
            "p": self.policy,
            "arm": self.arm,
            "is_declared": self.is_declared,
            "needs_policy": self.game.reads_policy,
            "horizon": self.game.horizon,
        }
        return [
            bind(_run_with_bad_arm, values, self._explain_arm),
            bind(run_that_disagrees, values, explain_disagreement),
        ]

    def _explain_arm(self, run: int, t: int) -> str:
        arm = self.arm[run]
        arms = self.game.arms
        if not 0 <= arm < arms:
            return f"arm {arm} is out of range: the arms are 0 to {arms - 1}"
        if self.policy[arm, run] == 0:
            return f"arm {arm} was played, but the declared p gave it no weight"
        return NO_POLICY.format(reader="this game's adversary or expected regret")

    def is_action(self, choice: np.ndarray) -> bool:
        return choice.shape == (self.runs,) and choice.dtype.kind in "iu"

    def put_choice(self, choice: np.ndarray, name: str, t: int) -> None:
        if self.is_action(choice):
            self.arm[:] = choice
        elif choice.shape == self.sent.shape:
            self.sent[:] = choice
        else:
            raise ValueError(
                f"{name} must return p_t for each run, of shape {self.sent.shape}, or arms as "
                f"integers, of shape {self.arm.shape}, but in round {t} it gave shape "
                f"{choice.shape}, of {choice.dtype}"
            )

    def choice_checks(self, name: str, is_action: bool) -> Steps:
        if is_action:
            return self.arm_checks(new_audit(self.game.arms, self.runs))
        return self._reading(False, lambda run, t: bad_distribution(name, self.sent[run], t))

    def _reading(self, project: bool, explain: Explain) -> Steps:
        values = {"given": self.sent, "project": project, "p": self.policy}
        return [bind(read_distributions, values, explain), *self.drawing()]

    def drawing(self) -> Steps:
        """Return the step that draws the arm from p_t: one stream serves agents and games alike."""
        values = {"draw_keys": self._draw_keys, "p": self.policy, "arm": self.arm}
        return [bind(draw, values | {"spare": self.spare})]

    def actions(self) -> np.ndarray:
        return self.arm.copy() if self._sends_arm else self.policy.T.copy()

    def action(self) -> Action:
        return self.arm.item() if self._sends_arm else self.policy.flatten()

    def entries(self) -> Columns:
        entries = {"arm": self.arm} | {name: x.T for name, x in self.arrived.items()}
        if self.game.feedback == "full":
            entries["losses"] = self.losses.T
        return entries

    def read_info(self, info: Mapping[str, Any]) -> None:
        if not self._sends_arm:
            arm = info.get("arm", -1)
            least, greatest = (arm, arm) if type(arm) is int else (np.min(arm), np.max(arm))
            if least < 0 or greatest >= self.game.arms:
                raise ValueError('the environment drew the arm: pass on its info, with info["arm"]')
            self.arm[:] = arm
        if self.uses_all_losses:
            self.read_entry(info, "losses", self.losses)
        if self.game.is_delayed:
            read_arrivals(info, self.arrived)

    def feedback(self, kind: str, scaled: bool) -> BanditFeedback:
        if self.game.is_delayed:
            return LateFeedback(self, scaled)
        self.uses_all_losses = kind == "full"
        return FullFeedback(self, scaled) if self.uses_all_losses else BanditFeedback(self, scaled)


def bad_distribution(name: str, p: Vector, t: int) -> str:
    return (
        f"{name} must give a p_t that is finite, not negative, and sums to 1, but in round {t} "
        f"it gave {np.array2string(p, threshold=12)}, whose sum is {p.sum():.9g}"
        + _advice_on_rounding(p)
    )


def _advice_on_rounding(p: Vector) -> str:
    if (p >= 0).all() and abs(p.sum() - 1) <= HALF_PRECISION_SUM:
        return ". If it was computed in half precision, divide it by its sum in float32"
    return ""


def new_ledger(arms: int, runs: int, fee: float, offset: float) -> State:
    """A change of arm costs the agent ``fee``. Every loss is entered less ``offset``."""
    state = {"paid": zeros(), "expected": zeros(), "last_arm": zeros(), "totals": zeros(arms)}
    return allocate(state, runs) | {"fee": fee, "offset": offset}


@kernel
def settle(
    fee: float, offset: float, paid: Vector, expected: Vector, last_arm: Vector, totals: Matrix,
    clock: Indices, t: int, p: Matrix, arm: Indices, losses: Matrix, loss: Vector,
) -> None:  # fmt: skip
    """Enter round t, and write each run's ``loss``."""
    arms, runs = losses.shape
    # The round's mean is summed apart, so that K small terms do not each round a large total.
    mean, so_far = loss, 0.0
    for run in range(runs):
        mean[run] = 0.0
    for i in range(arms):
        for run in range(runs):
            entered = losses[i, run] - offset
            # One run keeps the sum in a register.
            before = mean[run] if runs > 1 else so_far
            so_far = before + p[i, run] * entered
            mean[run] = so_far
            totals[i, run] += entered
    if fee > 0 and t > 0:
        for run in range(runs):
            mean[run] += fee * (1 - p[int(last_arm[run]), run])
    for run in range(runs):
        expected[run] += mean[run]
    pick(losses, arm, loss)
    if fee > 0:
        for run in range(runs):
            has_switched = (t > 0) & (arm[run] != last_arm[run])
            loss[run] += fee if has_switched else 0.0
            last_arm[run] = arm[run]
    for run in range(runs):
        paid[run] += loss[run] - offset
    clock[0] = t + 1


@dataclass(frozen=True, eq=False)
class ArmsGame(Game):
    """A sequence of losses, the layers over it, and how the agent acts.

    Attributes:
        layer_range: The range of the losses that the layers set, if not the sequence's.
        switching_cost: What the agent, and no fixed arm, pays for each change of arm.
        keeps_noise: Whether the sequence's noise still shows through the layers.
        feedback: ``"bandit"``, or ``"full"`` to show every arm's loss as ``info["losses"]``.
    """

    sequence: LossSequence
    horizon: int
    actions: str = "arm"
    layers: tuple[Layer, ...] = dataclasses.field(default=(), kw_only=True)
    layer_range: tuple[float, float] | None = None
    switching_cost: float = 0.0
    keeps_noise: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "horizon", whole("horizon", self.horizon, 1, MAX_HORIZON))
        one_of("action mode", self.actions, ["arm", "distribution"])
        if self.delays and self.delays.mean > 0 and self.feedback == "full":
            raise ValueError("full information would show each loss early: it cannot be delayed")

    @property
    def arm_range(self) -> tuple[float, float]:
        """The range of an arm's loss, before any switching cost."""
        return self.layer_range or self.sequence.loss_range

    @functools.cached_property
    def offset(self) -> float:
        """What the ledger takes off every loss."""
        return nearest_zero(self.arm_range)

    @property
    def keeps_means(self) -> bool:
        """Whether no adversary does more to the sequence than corrupt it."""
        return all(layer.keeps_gaps or not layer.sets_losses for layer in self.layers)

    @functools.cached_property
    def description(self) -> ArmsDescription:
        low, high = self.arm_range
        sigmas = self.sequence.sigmas
        return ArmsDescription(
            arms=self.sequence.arms,
            arm_names=self.sequence.names,
            horizon=self.horizon,
            loss_range=(low, high + self.switching_cost),
            actions=self.actions,
            feedback=self.feedback,
            oblivious=not any(layer.sets_losses for layer in self.layers),
            reads_policy=any(layer.reads_policy for layer in self.layers),
            switching_cost=self.switching_cost,
            sigma=self.sequence.gaussian_sigma if self.keeps_noise else None,
            arm_sigmas=sigmas if self.keeps_noise and len(set(sigmas)) > 1 else None,
            delay=self.delays.described(self.horizon) if self.delays else None,
        )

    @property
    def compiled(self) -> bool:
        return self.sequence.compiled and super().compiled

    @property
    def ignores_seed(self) -> bool:
        is_blank = type(self.sequence) is Blank
        return is_blank and not any(x.sets_losses and x.may_draw for x in self.layers)

    def start(self, seeds: Keys) -> "ArmsBatch":
        return ArmsBatch(self, self.description.new_round(seeds))


class ArmsBatch(Batch):
    """In a round the losses are set, the ledger is settled, and then the layers observe."""

    game: ArmsGame
    round: ArmsRound

    def __init__(self, game: ArmsGame, round: Round) -> None:
        super().__init__(game, round)
        keys = stream_keys(round.seeds, "losses")
        self.sequence: State = game.sequence.start(keys) | {"keys": keys}
        self.ledger = new_ledger(game.sequence.arms, round.runs, game.switching_cost, game.offset)

    def states(self) -> list[State]:
        return [*super().states(), self.sequence]

    def steps(self) -> Steps:
        return [*self.filling(), *self.steps_after_filling()]

    def steps_after_filling(self) -> Steps:
        """Return the rest of a round, for a caller that has written the game's own losses."""
        return [*self.choosing(), *self._settling(), *self.observing()]

    def filling(self) -> Steps:
        """Return the steps that write the game's own losses."""
        return self.game.sequence.filling(self.sequence, self.round.losses)

    def choosing(self) -> Steps:
        """Return the steps in which the layers rewrite the losses."""
        steps: Steps = []
        for layer, state in self.layers:
            assert isinstance(layer, Layer)
            steps += layer.choosing(state, self._shown_to(layer))
            chooser = layer.choose_kernel
            if chooser and chooser.checked:
                bounds = layer.loss_range or self.game.arm_range
                steps.append(range_check(self.round.losses, bounds, f"the kernel {chooser.name}"))
        return steps

    def _shown_to(self, layer: Layer) -> Values:
        """What sets the losses is shown p_t, and never this round's arm."""
        return {"p": self.round.policy, "losses": self.round.losses, "spare": self.round.spare}

    def _settling(self) -> Steps:
        round = self.round
        played = {"p": round.policy, "arm": round.arm, "losses": round.losses, "loss": round.loss}
        return [bind(settle, self.ledger | played | {"clock": self.clock}), *self.delaying()]

    def observing(self) -> Steps:
        """Return the steps that follow a round that has been paid for."""
        shown = {"arm": self.round.arm, "losses": self.round.losses, "spare": self.round.spare}
        steps: Steps = []
        for layer, state in self.layers:
            assert isinstance(layer, Layer)
            if layer.reads_means:
                steps += self.game.sequence.averaging(self.sequence, state["means"])
            steps += layer.observing(state, shown)
        return steps

    def averaging(self, means: Matrix) -> Steps:
        """Return the steps that write the means of the round just played, if those are known."""
        return self.game.sequence.averaging(self.sequence, means) if self.game.keeps_means else []

    def scores(self) -> Scores:
        return self.scores_of(self.running_totals(), self.t)

    def running_totals(self) -> State:
        return {name: self.ledger[name] for name in ("paid", "expected", "totals")}

    def scores_of(self, totals: State, rounds: int | Indices) -> Scores:
        of_arms = totals["totals"]
        return balance(
            paid=totals["paid"],
            expected=totals["expected"],
            best=of_arms.min(axis=0),
            best_action=of_arms.argmin(axis=0),
            offset=rounds * self.game.offset,
        )

    def regrets(self) -> Vector:
        return self.ledger["paid"] - self.ledger["totals"].min(axis=0)

    def arm_totals(self) -> Matrix:
        """Return each arm's total loss so far, ``[arm, run]``."""
        return self.ledger["totals"] + self.t * self.game.offset

    def has_drawn_instance(self) -> bool:
        """Tell whether an adversary drew something before round 0, in which runs then differ."""
        return any(state.get("draws_instance") for _, state in self.layers)

    def comparators(self) -> Stack:
        if self.has_drawn_instance():
            return self.no_comparators()
        totals = self.arm_totals()
        means = self.game.sequence.mean_losses(self.sequence)
        if self.game.description.oblivious:
            best = (totals if means is None else means).argmin(axis=0)
            return np.take_along_axis(totals, best[None], axis=0)[None]
        if not self.game.sequence.draws_means:
            return totals[None]
        # An adversary may keep the drawn means, whose best arm would average away unless arms are
        # matched by rank. Or it may replace them, and then only an arm's number means anything.
        assert means is not None
        return np.stack([totals, np.take_along_axis(totals, means.argsort(0, "stable"), axis=0)])

    def painter(self, run: int) -> Painter:
        thresholds = [x.threshold for x in self.game.layers if x.threshold is not None]
        return ArmsPainter(self, run, self.game.horizon, self.game.sequence.names, thresholds)
