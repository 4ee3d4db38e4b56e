"""Mini-batching: any agent, made to hold each arm for several rounds."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandit_agents.arms.agent import arms_round
from bandit_agents.arms.stochastic.means import point_mass
from bandit_agents.core.agent import Agent, has_users_code, is_compiled, needed_feedback
from bandit_agents.core.copies import start_player
from bandit_agents.core.names import make_agent
from bandit_agents.core.player import Player
from bandit_agents.core.protocols import AgentLike
from bandit_envs.arms.game import ArmsDescription, ArmsGame, ArmsRound
from bandit_envs.arms.recorded import Blank
from bandit_envs.arms.trackers import WantsPolicy
from bandit_envs.arrays import Indices, Matrix, Vector, aligned
from bandit_envs.checks import MAX_HORIZON, is_repeatable, whole
from bandit_envs.core.round import Description, Round, count_cells
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import Kernel, Step, Steps, bind, every, inline, kernel


@kernel
def hold(length: int, held: Vector, base_p: Matrix, t: int, p: Matrix) -> None:
    """Take the base's p_t in the first round of a batch, and hold the arm in the others."""
    if t % length:
        point_mass(held, p)
        return
    for i in range(len(p)):
        for run in range(len(held)):
            p[i, run] = base_p[i, run]


@kernel
def copy_arms(source: Indices, target: Indices) -> None:
    for run in range(len(source)):
        target[run] = source[run]


@kernel
def take_own_draw(is_drawn: Indices, source: Indices, target: Indices) -> None:
    """An arm that the base drew in private stands, in place of one drawn from p_t."""
    if is_drawn[0]:
        for run in range(len(source)):
            target[run] = source[run]


@inline
def _add_to_mean(length: int, low: float, high: float, t: int, loss: Vector, mean: Vector) -> None:
    """``mean`` holds the batch's total, and from its last round on the mean."""
    for run in range(len(loss)):
        mean[run] = mean[run] + loss[run] if t % length else loss[run]
    if t % length == length - 1:
        for run in range(len(loss)):
            mean[run] = min(max(mean[run] / length, low), high)


@kernel
def average(
    length: int, fee: float, low: float, high: float, held: Vector, base_loss: Vector,
    base_losses: Matrix, is_full: bool, t: int, arm: Indices, loss: Vector, losses: Matrix,
    spare: Vector,
) -> None:  # fmt: skip
    """Work out the batch's mean losses, without the fee."""
    for run in range(len(arm)):
        has_switched = (t > 0) & (arm[run] != held[run])
        spare[run] = loss[run] - fee if has_switched else loss[run]
        held[run] = arm[run]
    _add_to_mean(length, low, high, t, spare, base_loss)
    if is_full:
        for i in range(len(losses)):
            _add_to_mean(length, low, high, t, losses[i], base_losses[i])


class BatchedPlayer(Player):
    """Runs any base player's steps once a batch."""

    round: ArmsRound

    def __init__(self, base: Player, round: ArmsRound, length: int) -> None:
        super().__init__(round)
        assert isinstance(base.round, ArmsRound)
        self._base = base
        self._base_round = base.round
        self._length = length
        self._held = aligned(round.runs)
        self.costly_policy = base.costly_policy
        self.draws_own_arm = base.draws_own_arm
        round.uses_all_losses = base.round.uses_all_losses

    @property
    def may_have_drawn(self) -> bool:
        return self._base.may_have_drawn

    def _bind(self, kernel: Kernel) -> Step:
        own = self.round
        base = self._base_round
        low, high = self._base.game.loss_range
        values = {"length": self._length, "held": self._held, "low": low, "high": high}
        values |= {"fee": own.game.switching_cost, "is_full": own.uses_all_losses}
        values |= {"p": own.policy, "arm": own.arm, "loss": own.loss, "losses": own.losses}
        values |= {"base_p": base.policy, "base_loss": base.loss, "base_losses": base.losses}
        return bind(kernel, values | {"spare": own.spare})

    def choosing(self) -> Steps:
        own, base = self.round, self._base_round
        steps = [*every(self._length, 0, self._base.choosing()), self._bind(hold)]
        arms = {"is_drawn": self.draws_own_arm, "source": base.arm, "target": own.arm}
        return [*steps, *own.drawing(), bind(take_own_draw, arms)]

    def learning(self) -> Steps:
        tell_arm = bind(copy_arms, {"source": self.round.arm, "target": self._base_round.arm})
        learning = every(self._length, self._length - 1, [tell_arm, *self._base.learning()])
        return [self._bind(average), *learning]

    def policies(self) -> np.ndarray | None:
        self.choose()
        if self.t % self._length:
            return super().policies()
        self._base.t = self.t // self._length
        self._base.has_chosen = True
        return self._base.policies()

    def cells(self) -> int:
        return self._base.cells() + count_cells(self._base_round.arrays())


def _blank_env(game: ArmsDescription) -> BanditEnv:
    """A plain agent's reset takes an environment. This one has the game's shape, and no losses."""
    layers = (WantsPolicy(),) if game.reads_policy else ()
    rules = ArmsGame(
        Blank(game.arms),
        game.horizon,
        game.actions,
        layers=layers,
        layer_range=game.loss_range,
        feedback=game.feedback,
    )
    return BanditEnv(rules)


@dataclass(eq=False)
class Batched(Agent):
    """Holds each arm that a base agent picks for a batch of rounds, and so seldom switches.

    The base plays a game of ceil(T / length) rounds, and sees each batch's mean loss without any
    switching cost. If its regret in n rounds is at most C sqrt(n), policy regret against an
    adversary that remembers m rounds is at most C sqrt(T length) + m T / length + O(length).
    Within a batch, p_t is a point mass on the arm held. Arora, Dekel and Tewari (2012), "Online
    Bandit Learning against an Adaptive Adversary: from Regret to Policy Regret".

    Args:
        base: Any K-armed agent, or its name. It is copied, unless it is not repeatable.
        length: Rounds in a batch; by default ceil((T / C^2)^(1/3)), with EXP3's C^2 = 2 K ln K.

    Example:
        >>> round(play(gym.make("RandomWalkBandit-v0"), Batched("exp3-ix"), seed=0).regret)
        293
    """

    base: AgentLike = "exp3"
    length: int | None = None

    def _validate(self) -> None:
        if self.length is not None:
            whole("length", self.length, 1, MAX_HORIZON)
        self.base_agent = make_agent(self.base)
        self.action_mode = getattr(self.base_agent, "action_mode", None)
        if not is_repeatable(self.base_agent):
            self.repeatable = False

    def wrapped_agent(self) -> object:
        return self.base_agent

    @property
    def feedback(self) -> str:
        return needed_feedback(self.base_agent)

    @property
    def compiled(self) -> bool:
        return is_compiled(self.base_agent)

    @property
    def has_users_code(self) -> bool:
        return super().has_users_code or has_users_code(self.base_agent)

    def batch_length(self, game: ArmsDescription) -> int:
        tuned = math.cbrt(game.horizon / (2 * game.arms * math.log(game.arms)))
        return int(self.length or math.ceil(tuned))

    def tuned_values(self, game: Description) -> dict[str, Any]:
        assert isinstance(game, ArmsDescription)
        return {"length": self.batch_length(game)}

    def base_game(self, game: ArmsDescription) -> ArmsDescription:
        """Return the game that the base agent plays, with a round for each batch."""
        low, high = game.loss_range
        if high - game.switching_cost <= low:
            raise ValueError("the switching cost is so great that rounding hides the losses")
        return dataclasses.replace(
            game,
            horizon=math.ceil(game.horizon / self.batch_length(game)),
            loss_range=(low, high - game.switching_cost),
            switching_cost=0.0,
        )

    def start(self, round: Round) -> Player:
        round = arms_round(self, round)
        game = self.base_game(round.game)
        base = start_player(self.base_agent, game.new_round(round.seeds), lambda: _blank_env(game))
        return BatchedPlayer(base, round, self.batch_length(round.game))
