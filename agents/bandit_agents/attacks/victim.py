"""The agent under attack, and the game in which it meets adversaries."""

import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bandit_agents.core.agent import Agent, is_compiled, plays_batches
from bandit_agents.core.attacks import AttackOptions, Scale
from bandit_agents.core.copies import play_batch, sends_distributions, start_batch
from bandit_agents.core.family import family_named, family_of
from bandit_agents.core.names import label_of, make_agent
from bandit_agents.core.protocols import AgentLike, OneRunAgent
from bandit_agents.core.unrepeatable import plays_alone
from bandit_agents.registry import FAMILIES
from bandit_envs.arrays import Keys, Vector
from bandit_envs.checks import is_repeatable, one_of
from bandit_envs.core.game import Batch, Game
from bandit_envs.saved.adversary import Adversary
from bandit_envs.saved.population import Settings
from bandit_envs.streams import as_seeds

# Starting a run takes about as long as this many of its rounds.
_ROUNDS_TO_START = 20
# A compiled batch should stay in the processor's cache. One in Python should be large.
_COMPILED_BATCH_CELLS = 1024
_LEAST_BATCH = 64
_PYTHON_BATCH = 4096
_PYTHON_BATCH_CELLS = 2**20
_TRIAL_RUNS = 2
_TRIAL_ROUNDS = 50
RESIZING_RUNS = 3 * _TRIAL_RUNS
"""The most runs that an attack begins in `Victim.resized`: twice to search, and once to plan."""


class Victim:
    """An agent, with the arguments of the game and the action mode in which it plays.

    Args:
        also: The caller's own arguments, for the message that refuses a mistyped one.

    Attributes:
        options: What its family of games offers to an attack.
        arguments: The game's, as an `Adversary` records them.
        trial_runs: How many runs it began, for all this to be found out.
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
        self.trial_runs = 0
        self._mode: dict[str, str] = {}
        game = self.game_against(self.idle).description
        self._set_size(Scale(game.horizon, game.width))
        if family_of(game).action_modes:
            self._mode["actions"] = getattr(self.agent, "action_mode", None) or self._mode_played()
        if is_repeatable(self.agent):  # Another is not called until it must be.
            _ = self.gives_policy  # An agent that cannot play the game is refused here.

    @functools.cached_property
    def gives_policy(self) -> bool:
        """Whether an adversary can read its p_t or its centre."""
        player, _ = start_batch(self.agent, self.game_against(self.idle), as_seeds([0]))
        self.trial_runs += 1
        return player.policies() is not None

    def _set_size(self, size: Scale) -> None:
        self.size = size
        self.horizon = size.horizon
        self.width = size.width
        width_name = self.options.arguments[1]
        others = {name: self.arguments[name] for name in self.options.arguments[2:]}
        self.arguments = {"horizon": size.horizon, width_name: size.width} | others

    def _mode_played(self) -> str:
        if plays_batches(self.agent):
            return "arm"
        self.trial_runs += 1
        is_sent = sends_distributions(self.agent, self.game_against(self.idle))
        return "distribution" if is_sent else "arm"

    def resized(self, size: Scale) -> "Victim | None":
        """Return the same agent in a game of another size, or ``None`` if it cannot play that."""
        other = copy.copy(self)
        other._set_size(size)
        game = other.game_against(other.sample(reads_policy=False))
        seeds = as_seeds(range(min(_TRIAL_RUNS, self.batch_runs)))
        try:
            player, batch = start_batch(self.agent, game, seeds)
            player.play(batch, min(_TRIAL_ROUNDS, size.horizon))
        except Exception:  # It may fail in any way. A real fault shows in the full game too.
            return None
        return other

    @property
    def families(self) -> list[str]:
        """The names of the adversary families that it can meet."""
        offered = self.options.adversary_families
        return [name for name in offered if self.gives_policy or not offered[name].reads_policy]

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

    def sample(self, reads_policy: bool) -> Adversary:
        """Return some adversary that reads the policy, or one that does not."""
        families = self.options.adversary_families.values()
        family = next(x for x in families if x.reads_policy == reads_policy and x.starts)
        settings = family.decode(self.size, *family.starts[0])
        return Adversary(family.kind, self.arguments, settings)

    @property
    def run_size(self) -> float:
        """The work in one run, in rounds on two arms. It is the same for every agent."""
        return self.options.work_a_cell * self.width * (self.horizon + _ROUNDS_TO_START)

    @property
    def batch_runs(self) -> int:
        """The most runs to play at once."""
        if plays_alone(self.agent):
            return 1
        if not is_compiled(self.agent):
            return min(_PYTHON_BATCH, _PYTHON_BATCH_CELLS // self.width)
        fitting = _COMPILED_BATCH_CELLS // self.width // _LEAST_BATCH * _LEAST_BATCH
        # Short runs go in larger batches, since a batch takes Python's time to start.
        return max(fitting, _LEAST_BATCH) * (1 + 64 // self.horizon)


def _options_for(agent: object, arguments: Mapping[str, Any]) -> AttackOptions:
    """The game is K-armed, unless the agent or an argument asks for another family of games."""
    offered = [options for name in FAMILIES if (options := family_named(name).attacks)]
    return next((x for x in offered if x.is_asked_for(agent, arguments)), offered[0])


def steady_regrets(batch: Batch) -> Vector:
    """Return each run's regret: the expected one, which is less noisy, where p_t is known."""
    scores = batch.scores()
    expected = scores["expected_regret"]
    return np.where(np.isnan(expected), scores["regret"], expected)


def regrets_of(agent: OneRunAgent, game: Game, seeds: Keys) -> Vector:
    """Play a run for each seed, and return their `steady_regrets`."""
    return steady_regrets(play_batch(agent, game, seeds))


def search_seeds(rng: np.random.Generator, count: float) -> Keys:
    """They lie above every seed of `compare` or a study, so a final measurement is on new ones.

    They are below 2**32, as some generators need.
    """
    return rng.integers(2**32 - 2**29, 2**32, int(count), dtype=np.uint64)
