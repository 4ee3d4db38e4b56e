"""The agent under attack, and what it costs to play it."""

import dataclasses
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandit_agents.core.agent import Agent, has_users_code, plays_batches
from bandit_agents.core.attacks import AttackOptions, Scale
from bandit_agents.core.copies import play_batch, sends_distributions, start_batch
from bandit_agents.core.family import check_privacy, family_named, family_of
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.protocols import AgentLike, OneRunAgent
from bandit_agents.registry import FAMILIES
from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import one_of
from bandit_envs.core.game import Game
from bandit_envs.saved.adversary import Adversary
from bandit_envs.saved.population import Settings
from bandit_envs.streams import as_seeds

_ROUNDS_TO_START = 20
_TIMED_ROUNDS = 100
_SMALL_BATCH = 8
COMPILED_BATCH_CELLS = 512


class Victim:
    """An agent, with the arguments of the game and the action mode in which it plays.

    Args:
        also: The caller's own arguments, for the message that refuses a mistyped one.

    Attributes:
        options: What its family of games offers to an attack.
        arguments: The game's, as an `Adversary` records them.
        gives_policy: Whether an adversary can read its p_t or its centre.
        cuts: By how many times its runs are cut for lack of time, keyed by whether the adversary
            reads its policy.
    """

    def __init__(
        self, agent: AgentLike, arguments: Mapping[str, Any], also: Sequence[str] = ()
    ) -> None:
        self.label = label_of(agent)
        self.agent = make_agent(agent)
        self.options = _options_for(self.agent, arguments)
        for name in arguments:
            one_of("argument", name, [*self.options.arguments, *also])
        self.arguments = self.options.defaults(self.agent) | dict(arguments)
        self._mode: dict[str, str] = {}
        game = self.game_against(self.idle).description
        self.horizon, self.width = game.horizon, game.width
        _, width, *others = self.options.arguments
        sizes = {"horizon": game.horizon, width: game.width}
        self.arguments = sizes | {name: self.arguments[name] for name in others}
        if family_of(game).action_modes:
            self._mode["actions"] = getattr(self.agent, "action_mode", None) or self._mode_played()
        player, _ = start_batch(self.agent, self.game_against(self.idle), as_seeds([0]))
        self.gives_policy = player.policies() is not None
        self.cuts = {False: 1, True: 1}

    def check_privacy(self) -> None:
        """Refuse an agent that would hand its own draws to the adversaries that read p_t."""
        if has_users_code(self.agent):
            game = self._first_of_a_family(reads_policy=True)
            player, batch = start_batch(self.agent, game, as_seeds([0]))
            player.play(batch, min(self.horizon, _TIMED_ROUNDS))
            check_privacy(self.agent, player, game, self.horizon)

    def _first_of_a_family(self, reads_policy: bool) -> Game:
        families = self.options.adversary_families.values()
        family = next(x for x in families if x.reads_policy == reads_policy)
        settings = family.decode(Scale(self.horizon, self.width), *family.starts[0])
        return self.game_against(Adversary(family.kind, self.arguments, settings))

    def _mode_played(self) -> str:
        game = self.game_against(self.idle)
        is_plain = not plays_batches(self.agent)
        return "distribution" if is_plain and sends_distributions(self.agent, game) else "arm"

    @property
    def idle(self) -> Adversary:
        """An adversary with no settings, which does not read the policy."""
        return Adversary(self.options.idle_kind, self.arguments, {})

    def for_saving(self, adversary: Adversary) -> Adversary:
        """Note a plain agent's action mode in the adversary, since `compare` cannot tell it."""
        if isinstance(self.agent, Agent):
            return adversary
        return dataclasses.replace(adversary, game=self.arguments | self._mode)

    def game_against(self, adversary: Adversary, members: Sequence[Settings] = ()) -> Game:
        """Return the adversary's game, with the feedback that the agent needs."""
        feedback = self.agent.feedback if isinstance(self.agent, Agent) else "bandit"
        game = adversary.make_env(members, **self._mode).game
        return dataclasses.replace(game, feedback=feedback)

    def regrets(self, kind: str, members: Sequence[Settings], seeds: Keys) -> Matrix:
        """Return `regrets_of` adversaries of one kind with these settings, ``[member, seed]``."""
        game = self.game_against(Adversary(kind, self.arguments, {}), members)
        return regrets_of(self.agent, game, np.tile(seeds, len(members))).reshape(len(members), -1)

    @property
    def run_size(self) -> float:
        """The work in one run, in rounds on two arms. It is the same for every agent."""
        return self.options.work_a_cell * self.width * (self.horizon + _ROUNDS_TO_START)

    def run_cost(self, reads_policy: bool) -> float:
        """Return what a search is charged for one run."""
        return self.run_size * self.cuts[reads_policy]

    def seconds_a_run(self, reads_policy: bool, budget: float) -> float:
        """Estimate a run's processor time, from the first rounds of a batch.

        A ``budget`` of few runs is played in small batches, where each run costs more.
        """
        game = self._first_of_a_family(reads_policy)
        fitting = max(_SMALL_BATCH, COMPILED_BATCH_CELLS // self.width)
        most = fitting if plays_batches(self.agent) else 16
        many = int(min(most, max(_SMALL_BATCH, budget)))
        rounds = min(self.horizon, _TIMED_ROUNDS * most // many)
        for runs in 1, many:  # The first may compile.
            began = time.process_time()
            player, batch = start_batch(self.agent, game, np.arange(runs, dtype=np.uint64))
            player.play(batch, 1)
            started = time.process_time()
            player.play(batch, rounds)
            playing = time.process_time() - started
            batch.scores()
        rounds_not_played = playing * (self.horizon - rounds) / max(rounds - 1, 1)
        return (time.process_time() - began + rounds_not_played) / many


def _options_for(agent: object, arguments: Mapping[str, Any]) -> AttackOptions:
    """The game is K-armed, unless the agent or an argument asks for another family of games."""
    offered = [options for name in FAMILIES if (options := family_named(name).attacks)]
    return next((x for x in offered if x.is_asked_for(agent, arguments)), offered[0])


def regrets_of(agent: OneRunAgent, game: Game, seeds: Keys) -> Vector:
    """Return each run's regret: the expected one, which is less noisy, where p_t is known."""
    scores = play_batch(agent, game, seeds).scores()
    expected = scores["expected_regret"]
    return np.where(np.isnan(expected), scores["regret"], expected)
