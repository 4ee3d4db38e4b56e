"""Reads an agent's p_t after every history of a small game, and checks that nothing else moves it.

A move is the number of a vector of losses. An outcome is what the agent is shown of it: the loss
of the arm played or, with full information, the move itself.
"""

import copy
import dataclasses
import random
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.arms.adversarial.minimax_program import loss_vectors
from bandit_agents.comparison.statistics.estimates import Numbers
from bandit_agents.core.agent import needed_feedback, plays_batches, takes_observation
from bandit_agents.core.copies import sends_distributions, start_batch
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.player import Player, Tick
from bandit_agents.core.protocols import AgentLike, OneRunAgent, StatesPolicy
from bandit_envs.arms.game import ArmsBatch, ArmsGame, ArmsRound
from bandit_envs.arms.stochastic import Stochastic
from bandit_envs.arms.trackers import WantsPolicy
from bandit_envs.arrays import Indices, Matrix, Vector
from bandit_envs.checks import MAX_HORIZON, copied, is_repeatable, whole
from bandit_envs.core.ledger import of_run
from bandit_envs.core.round import Action
from bandit_envs.envs.interface import Env
from bandit_envs.envs.single import BanditEnv
from bandit_envs.streams import as_seeds


class _Steered(np.random.Generator):
    """Steers the usual ways of drawing from p to one arm, however unlikely that arm is.

    It only proposes: the caller checks which arm the agent then plays.
    """

    arm: int | None = None
    weights: Vector | None = None

    def choice(self, a: Any, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        drawn = super().choice(a, size, *args, **kwargs)
        steered = self.arm is not None and self.arm in (range(a) if np.ndim(a) == 0 else list(a))
        return self.arm if steered and size is None else drawn

    def random(self, *args: Any, **kwargs: Any) -> Any:
        if self.arm is None or self.weights is None or args or kwargs:
            return super().random(*args, **kwargs)
        return self.weights[: self.arm].sum() + self.weights[self.arm] / 2

    def uniform(self, *args: Any, **kwargs: Any) -> Any:
        return super().uniform(*args, **kwargs) if args or kwargs else self.random()

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Steered":
        return _Steered(np.random.PCG64(0))


def steered_copy(
    agent: OneRunAgent, env: Env, attempt: int, arm: int | None, p: Vector | None
) -> OneRunAgent:
    """Copy an agent, and give its generators a new seed. They favour ``arm``, if it is given."""
    memo: dict[int, Any] = {id(env): env}
    twin = copy.deepcopy(agent, memo)
    plain = [key for key, part in memo.items() if type(part) is np.random.Generator]
    if plain:
        memo = {id(env): env} | {key: _Steered(np.random.PCG64(0)) for key in plain}
        twin = copy.deepcopy(agent, memo)
    for place, part in enumerate(memo.values()):
        seed = attempt * len(memo) + place
        if isinstance(part, _Steered):
            part.bit_generator.state = np.random.PCG64(seed).state
            part.arm, part.weights = arm, p
        elif isinstance(part, random.Random | np.random.RandomState):
            part.seed(seed)
    return twin


MAX_ARMS = 8
_BATCH_RUNS = 2048
_CHECKED_RUNS = 512
_NEGLIGIBLE = 1e-12
_TRIES = 5000
# A network's float32 sums depend on the size of the batch.
_SAME = 1e-5
_STANDARD_ERRORS = 6


_CopyAt = Callable[[int, int | None, Vector | None], tuple[OneRunAgent, Vector]]
"""Gives a `steered_copy` of the agent at some history, and its latest observation."""


class HistoryTree:
    """``policies[t]`` is p_t as ``[arm, history]``, once `read` has run.

    Args:
        tick: Is called often, and may raise to stop the work.
    """

    def __init__(
        self, agent: AgentLike, horizon: int, arms: int, tick: Tick = lambda rounds: None
    ) -> None:
        self.tick = tick
        self.horizon = horizon = whole("horizon", horizon, 1, MAX_HORIZON)
        self.arms = arms = whole("arms, in an exact game,", arms, 2, MAX_ARMS)
        self.arguments = {"horizon": horizon, "arms": arms}
        self.agent = make_agent(agent)
        self.name = label_of(agent)
        if not is_repeatable(self.agent):
            raise ValueError(f"an exact game replays the agent, and {self.name} is not repeatable")
        self.full = needed_feedback(self.agent) == "full"
        self.outcomes = 2**arms if self.full else 2
        self.branches = arms * self.outcomes
        self.moves = np.array(loss_vectors(arms), dtype=np.float64)
        self.policies: list[Matrix] = []
        self._takes_observation = takes_observation(self.agent)
        feedback = "full" if self.full else "bandit"
        game = ArmsGame(
            Stochastic(arms), horizon, "arm", layers=(WantsPolicy(),), feedback=feedback
        )
        other = dataclasses.replace(game, actions="distribution")
        # An agent that lets the environment draw can be led down any history.
        self.game = other if self._sends_distributions(other) else game
        if plays_batches(self.agent) and self._opening(self.game).policies() is None:
            self.game = dataclasses.replace(self.game, layers=())
        self.env = BanditEnv(self.game)

    def _sends_distributions(self, game: ArmsGame) -> bool:
        try:
            if not plays_batches(self.agent):
                return sends_distributions(self.agent, game)
            return self.agent.action_mode != "arm" and not self._opening(game).draws_own_arm[0]
        except Exception:  # It refuses this mode. A real fault shows again in the other.
            return False

    def _opening(self, game: ArmsGame) -> Player:
        """Return a player that has chosen for round 0, where nothing asks for its p_t."""
        player, _ = start_batch(self.agent, dataclasses.replace(game, layers=()), as_seeds([0]))
        player.choose()
        return player

    def outcome(self, arm: Numbers, move: Numbers) -> Numbers:
        return move if self.full else self.moves[move, arm].astype(np.int64)

    def child(self, history: Numbers, arm: Numbers, outcome: Numbers) -> Numbers:
        """Return the number of the history that is one round longer."""
        return (history * self.arms + arm) * self.outcomes + outcome

    @property
    def most_runs(self) -> int:
        """The most runs that `read` begins. A plain agent may need many tries to draw an arm."""
        tries = 0 if plays_batches(self.agent) else _TRIES * self.arms
        return self.branches ** (self.horizon - 1) + tries + _CHECKED_RUNS

    def read(self) -> None:
        sizes = [self.branches**t for t in range(self.horizon)]
        self.policies = [np.full((self.arms, size), 1 / self.arms) for size in sizes]
        if plays_batches(self.agent):
            for first in range(0, sizes[-1], _BATCH_RUNS):
                self._read_paths(np.arange(first, min(first + _BATCH_RUNS, sizes[-1])))
        else:
            self._read_branch(self._fresh, 0, 0, 1.0)
        self._check_in_play()

    def _shown(self, arm: Indices, outcome: Indices) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        if self.full:
            return self.moves[outcome, arm, None], {"arm": arm, "losses": self.moves[outcome]}
        return outcome[:, None].astype(np.float64), {"arm": arm}

    def _checked(self, actions: np.ndarray, policies: ArrayLike | None) -> Matrix:
        """Return p_t as ``[arm, run]``. An agent that gives none is taken to be deterministic."""
        if self.game.actions == "distribution":
            batch = self.game.start(np.zeros(len(actions), dtype=np.uint64))
            batch.round.put(actions)
            batch.checking.play(0)
            return batch.round.policy
        if actions.ndim != 1 or not np.isin(actions, range(self.arms)).all():
            raise ValueError(f"{self.name} played {actions[0]}, which is not one of the arms")
        given = np.eye(self.arms)[actions.astype(int)] if policies is None else policies
        return self.game.description.check_declared(given, len(actions))

    def _read_paths(self, paths: Indices) -> None:
        """Lead each run of a batch down the path to one history of the last round."""
        player, _ = start_batch(self.agent, self.game, paths.astype(np.uint64))
        runs = np.arange(len(paths))
        led = np.ones(len(paths), dtype=bool)
        for t in range(self.horizon):
            self.tick(len(paths))
            p = self._checked(player.actions(), player.policies())
            stride = self.branches ** (self.horizon - 1 - t)
            new = led & (paths % stride == 0)
            self.policies[t][:, paths[new] // stride] = p[:, new]
            if stride == 1:
                return
            branch = paths // (stride // self.branches) % self.branches
            arm, outcome = np.divmod(branch, self.outcomes)
            # No agent need survive an arm that it would never play.
            led &= p[arm, runs] > _NEGLIGIBLE
            arm = arm if led.all() else np.where(led, arm, p.argmax(axis=0))
            assert isinstance(player.round, ArmsRound)
            player.round.arm[:] = arm
            player.observe(*self._shown(arm, outcome))

    def _fresh(self, attempt: int, arm: int | None, p: Vector | None) -> tuple[OneRunAgent, Vector]:
        agent = copied(self.agent)
        agent.reset(self.env, seed=attempt)
        return steered_copy(agent, self.env, attempt, arm, p), np.zeros(1)

    def _ask(self, agent: OneRunAgent, observation: np.ndarray) -> tuple[Action, np.ndarray]:
        self.tick(1)
        action = agent.act(observation) if self._takes_observation else agent.act()
        policy = agent.policy() if isinstance(agent, StatesPolicy) else None
        return action, self._checked(
            np.array([action]), None if policy is None else np.array([policy])
        )[:, 0]

    def _read_branch(self, copy_at: _CopyAt, t: int, history: int, chance: float) -> None:
        """Read a plain agent. ``copy_at`` copies it at this history, with its observation."""
        first, observation = copy_at(0, None, None)
        action, p = self._ask(first, observation)
        self.policies[t][:, history] = p
        if t + 1 == self.horizon:
            return
        for arm in np.flatnonzero(chance * p > _NEGLIGIBLE).tolist():
            ready = np.ndim(action) == 1 or action == arm
            agent = first if ready else self._draw_until(copy_at, t, arm, p)
            for outcome in range(self.outcomes):
                child = self.child(history, arm, outcome)
                self._read_branch(self._after(agent, arm, outcome), t + 1, child, chance * p[arm])

    def _after(self, agent: OneRunAgent, arm: int, outcome: int) -> _CopyAt:
        def copy_at(
            attempt: int, favoured: int | None, p: Vector | None
        ) -> tuple[OneRunAgent, Vector]:
            later = steered_copy(agent, self.env, attempt, favoured, p)
            losses, info = self._shown(np.array([arm]), np.array([outcome]))
            later.observe(losses[0], of_run(info, 0))
            return later, losses[0]

        return copy_at

    def _draw_until(self, copy_at: _CopyAt, t: int, arm: int, p: np.ndarray) -> OneRunAgent:
        for attempt in range(1, _TRIES):
            agent, observation = copy_at(attempt, arm if attempt == 1 else None, p)
            action, again = self._ask(agent, observation)
            self._require_same(again, p, t)
            if action == arm:
                return agent
        raise ValueError(
            f"{self.name} draws its own arms, and in {_TRIES:,} tries never drew arm {arm}, of "
            f"probability {p[arm]:.2g}. Let it draw with a numpy Generator of its own, or send p_t "
            'when the action mode is "distribution" and learn the arm from info["arm"]'
        )

    def _require_same(self, p: np.ndarray, known: np.ndarray, t: int) -> None:
        if not np.allclose(p, known, rtol=0, atol=_SAME):
            raise ValueError(
                f"{self.name} has no exact best response: its p_t in round {t + 1} is not set "
                "by the arms and losses so far. It has hidden randomness, or is random and has no "
                "policy(). Use attack, which gives a lower bound"
            )

    def _check_in_play(self) -> None:
        """Play real runs on new seeds: each p_t must be the one read, and the arms follow it."""
        seeds = np.arange(_CHECKED_RUNS, dtype=np.uint64) + np.uint64(2**31)
        # An agent with no policy() must be able to play, so nothing here asks for p_t.
        player, batch = start_batch(self.agent, dataclasses.replace(self.game, layers=()), seeds)
        runs = np.arange(len(seeds))
        assert isinstance(batch, ArmsBatch)
        history = np.zeros(len(seeds), dtype=np.int64)
        excess, variance = np.zeros((2, self.arms + 1))
        for t, known in enumerate(self.policies):
            p = self._checked(player.actions(), player.policies())
            self._require_same(p, known[:, history], t)
            player.play(batch, t + 1, self.tick)
            arm = batch.round.arm
            # Tallies of each arm, and of the played arm's p, against their means under p.
            tallies = np.array([*np.eye(self.arms)[:, :, None].repeat(len(runs), axis=2), p])
            tallies -= (tallies * p).sum(axis=1, keepdims=True)
            excess += tallies[:, arm, runs].sum(axis=1)
            variance += (tallies**2 * p).sum(axis=(1, 2))
            move = np.ravel_multi_index(tuple(batch.round.losses.astype(int)), (2,) * self.arms)
            history = self.child(history, arm, self.outcome(arm, move))
        if (abs(excess) > _STANDARD_ERRORS * np.sqrt(variance + 1)).any():
            raise ValueError(f"{self.name} does not draw its arms from the p_t that it gives")
