"""Any agent at play in a batch: one that plays a single run is copied for each."""

import copy
from collections.abc import Callable
from typing import cast

import numpy as np

from bandit_agents.core.agent import plays_batches, takes_observation
from bandit_agents.core.player import Player, declares_policy
from bandit_agents.core.protocols import OneRunAgent, StatesPolicy
from bandit_agents.core.unrepeatable import Turn, own_copy
from bandit_envs.arrays import Keys
from bandit_envs.checks import is_repeatable
from bandit_envs.core.game import Batch, Game
from bandit_envs.core.ledger import of_run
from bandit_envs.core.round import Round
from bandit_envs.envs.interface import Env
from bandit_envs.envs.single import BanditEnv
from bandit_envs.kernels import Steps
from bandit_envs.streams import as_seeds


class Copies(Player):
    """A copy of a plain agent for each run. ``env`` only tells them the game: it is not stepped."""

    def __init__(self, agent: OneRunAgent, env: Env, round: Round) -> None:
        super().__init__(round)
        round.feedback(self.game.feedback, scaled=False)
        if round.runs > 1 and not is_repeatable(agent):
            raise ValueError(
                f"{type(agent).__name__} plays one run at a time, and is never copied, since it is "
                f"not repeatable. To play {round.runs} runs at once, write it as a BatchAgent"
            )
        self._turn = Turn(agent)
        self._agents = [own_copy(agent) for _ in range(round.runs)]
        for one, seed in zip(self._agents, round.seeds.tolist(), strict=True):
            one.reset(_with_own_space(env), seed=seed)
        self.costly_policy = getattr(self._agents[0], "costly_policy", False)
        self.draws_own_arm[0] = self.game.actions == "arm"
        self._takes_observation = takes_observation(agent)
        self._states_policy = isinstance(self._agents[0], StatesPolicy)

    def sent(self) -> np.ndarray:
        """Have each copy act, and return the actions unchecked."""
        self._turn.require_held()
        if not self._takes_observation:
            return np.array([one.act() for one in self._agents])
        pairs = zip(self._agents, self.round.observations(), strict=True)
        return np.array([one.act(observation) for one, observation in pairs])

    def policies(self) -> np.ndarray | None:
        self.choose()  # A plain agent may work out its policy as it acts.
        return self.round.policy.T.copy() if self.game.actions == "distribution" else self.stated()

    def stated(self) -> np.ndarray | None:
        """Return what each copy's ``policy`` gives."""
        if not self._states_policy:
            return None
        policies = [cast(StatesPolicy, one).policy() for one in self._agents]
        return None if any(p is None for p in policies) else np.array(policies, dtype=np.float64)

    def choosing(self) -> Steps:
        return [self._act, *self.round.checks()]

    def learning(self) -> Steps:
        return [self._observe]

    def _act(self, t: int) -> None:
        self.round.put(self.sent())
        policies = self.stated() if declares_policy(self, self.game) else None
        runs = self.round.runs
        self.round.declare(None if policies is None else self.game.check_declared(policies, runs))

    def _observe(self, t: int) -> None:
        observations = self.round.observations()
        info = self.round.info()
        for run, one in enumerate(self._agents):
            one.observe(observations[run], of_run(info, run))


def _with_own_space(env: Env) -> Env:
    """An agent may seed the action space, and draw from it."""
    twin = copy.copy(env)
    twin.action_space = copy.copy(env.action_space)
    return twin


def start_player(agent: OneRunAgent, round: Round, make_env: Callable[[], Env]) -> Player:
    """Start any agent. A plain one is told the game by an environment from ``make_env``."""
    return agent.start(round) if plays_batches(agent) else Copies(agent, make_env(), round)


def start_batch(agent: OneRunAgent, game: Game, seeds: Keys) -> tuple[Player, Batch]:
    """Return the agent's `Player` and the game's `Batch`, before round 0 of a run for each seed."""
    batch = game.start(seeds)
    return start_player(agent, batch.round, lambda: BanditEnv(game)), batch


def play_batch(agent: OneRunAgent, game: Game, seeds: Keys) -> Batch:
    """Play a run for each seed to its end, and return the `Batch`."""
    player, batch = start_batch(agent, game, seeds)
    player.play(batch, game.description.horizon)
    return batch


def sends_distributions(agent: OneRunAgent, game: Game) -> bool:
    """Tell whether a one-run agent sends p_t itself, which it may whatever the game asks for.

    It is tried for a round. One that is not repeatable must say so, with ``action_mode``.
    """
    if not is_repeatable(agent):
        return getattr(agent, "action_mode", None) == "distribution"
    round = game.description.new_round(as_seeds([0]))
    return Copies(agent, BanditEnv(game), round).sent().ndim > 1
