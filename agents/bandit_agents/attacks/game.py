"""``AdversaryGame-v0``: the adversary's side of a K-armed game, with an agent built in."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.attacks.checks import check_draws_are_private
from bandit_agents.attacks.victim import Victim
from bandit_agents.core.copies import start_batch
from bandit_agents.core.protocols import AgentLike
from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arrays import Keys, Matrix, aligned
from bandit_envs.checks import numeric, one_of
from bandit_envs.core.game import Batch, Game
from bandit_envs.core.ledger import Scores
from bandit_envs.core.rendering import Painter
from bandit_envs.core.round import Description, Round
from bandit_envs.core.simplex import ROUNDING, run_outside
from bandit_envs.envs.factory import Factory
from bandit_envs.envs.interface import Env
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import Program, Steps, bind, kernel
from bandit_envs.saved.view import past_state, remember, view_size, write_view


@kernel
def take_given_losses(given: Matrix, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = min(max(given[i, run], 0.0), 1.0)


class AdversaryRound(Round):
    """The action is ``given[arm, run]``, the victim's losses. The observation is ``view``."""

    def __init__(self, game: Description, seeds: Keys) -> None:
        super().__init__(game, seeds)
        self.given = aligned(game.width, self.runs)
        self.view = aligned(view_size(game.width), self.runs)

    def arrays(self) -> list[np.ndarray]:
        return [*super().arrays(), self.given, self.view]

    def put(self, actions: ArrayLike) -> None:
        losses = numeric("the action", actions)
        if losses.shape != self.sent.shape:
            raise ValueError(
                f"expected {self.runs} action(s), each {self.game.width} losses, "
                f"got shape {losses.shape}"
            )
        self.sent[:] = losses

    def checks(self) -> Steps:
        values = {"values": self.sent, "low": -ROUNDING, "high": 1 + ROUNDING}
        message = "losses must be in [0, 1], got {}"
        return [bind(run_outside, values, lambda run, t: message.format(self.sent[run]))]

    def actions(self) -> np.ndarray:
        return self.sent.copy()

    def read(self, observations: np.ndarray, info: Mapping[str, Any]) -> None:
        self.view[:] = np.atleast_2d(observations).T

    @functools.cached_property
    def observed(self) -> Matrix:
        return self.view.T

    @functools.cached_property
    def sent(self) -> Matrix:
        return self.given.T


@dataclass(frozen=True, kw_only=True)
class AdversaryDescription(Description):
    family = "adversary"

    arms: int

    @property
    def width(self) -> int:
        return self.arms

    @property
    def takes_declared(self) -> bool:
        return False

    def check_declared(self, policies: ArrayLike, runs: int | None) -> Matrix:
        raise ValueError("in AdversaryGame-v0 the victim declares p_t, and you send the losses")

    def action_space(self) -> gym.Space[Any]:
        return gym.spaces.Box(0, 1, (self.arms,), np.float32)

    def observation_space(self) -> gym.spaces.Box:
        return gym.spaces.Box(-1, 1, (view_size(self.arms),), np.float64)

    def new_round(self, seeds: Keys) -> AdversaryRound:
        return AdversaryRound(self, seeds)


@dataclass(frozen=True, eq=False)
class AdversaryGame(Game):
    """The adversary's loss in a round is minus what the round added to the victim's regret."""

    victim: Victim
    reward: str

    def __post_init__(self) -> None:
        label = self.victim.label
        if not isinstance(self.victim.game_against(self.victim.idle), ArmsGame):
            raise ValueError(f"AdversaryGame-v0 is K-armed, and {label} plays a convex game")
        if not self.victim.gives_policy:
            raise ValueError(f"the adversary observes p_t, and {label} has no policy()")
        check_draws_are_private(self.victim)
        one_of("reward", self.reward, ["regret", "expected_regret"])

    @property
    def agents(self) -> tuple[object, ...]:
        return (self.victim.agent,)

    @property
    def compiled(self) -> bool:
        return False

    @functools.cached_property
    def inner(self) -> Game:
        """The game as the victim meets it."""
        victim = self.victim
        layer = Layer(take_given_losses, remember, **past_state(victim.width, victim.horizon))
        layer.reads_policy = True
        return replace(victim.game_against(victim.idle), layers=(layer,))

    @functools.cached_property
    def description(self) -> AdversaryDescription:
        return AdversaryDescription(
            arms=self.victim.width,
            horizon=self.victim.horizon,
            loss_range=(-1.0, 1.0),
            actions="losses",
            oblivious=False,
        )

    def start(self, seeds: Keys) -> "AdversaryBatch":
        return AdversaryBatch(self, self.description.new_round(seeds))


class AdversaryBatch(Batch):
    """Plays the victim in an ``inner`` batch, whose scores are this one's."""

    game: AdversaryGame
    round: AdversaryRound

    def __init__(self, game: AdversaryGame, round: Round) -> None:
        super().__init__(game, round)
        self._player, self.inner = start_batch(game.victim.agent, game.inner, round.seeds)
        self.clock = self.inner.clock
        self.ledger = {}
        ((_, self._past),) = self.inner.layers
        self._past["given"] = self.round.given
        self._regret = np.zeros(round.runs)
        self._show_next_round()

    def _show_next_round(self) -> None:
        """Write the observation, with the p_t that the victim will play next."""
        if self.t < self.game.victim.horizon:
            self._player.choose()
        self._viewing.play(self.t)

    @functools.cached_property
    def _viewing(self) -> Program:
        shown = {"p": self.inner.round.policy, "view": self.round.view}
        return Program([bind(write_view, self._past | shown)])

    def steps(self) -> Steps:
        return [self._play]

    def _play(self, t: int) -> None:
        self._player.play(self.inner, t + 1)
        before = self._regret
        self._regret = self.inner.scores()[self.game.reward]
        self.round.loss[:] = before - self._regret
        self._show_next_round()

    def scores(self) -> Scores:
        return self.inner.scores()

    def painter(self, run: int) -> Painter:
        return self.inner.painter(run)

    def cells(self) -> int:
        return super().cells() + self.inner.cells() + self._player.cells()


@Factory
def adversary_game(
    *, victim: AgentLike = "exp3", horizon: int = 1000, arms: int = 2, reward: str = "regret"
) -> Env:
    """You are the adversary: you see the victim's p_t, set the losses, and earn its regret."""
    return BanditEnv(AdversaryGame(Victim(victim, {"horizon": horizon, "arms": arms}), reward))


adversary_game_vector = adversary_game.vector
