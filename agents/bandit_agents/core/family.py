"""What a family of games supplies to the tools that compare agents."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from bandit_agents.core.agent import Agent, has_users_code
from bandit_agents.core.attacks import AttackOptions
from bandit_agents.core.pace import Cost
from bandit_agents.core.player import Player
from bandit_agents.core.protocols import AgentLike, OneRunAgent
from bandit_agents.registry import FAMILIES
from bandit_envs.arrays import Vector
from bandit_envs.checks import is_repeatable
from bandit_envs.core.game import Game
from bandit_envs.core.layers import BaseLayer, State
from bandit_envs.core.round import Description
from bandit_envs.envs.interface import Env

Replay = Callable[[Agent], Vector]
"""Plays the same runs again with an agent that draws nothing, and returns its total losses."""

REGRETS = (
    "realized", "expected", "pseudo", "stochastic-pseudo",
    "switching:S", "dynamic", "dynamic-pseudo", "swap", "policy"
)  # fmt: skip

PATH_LENGTH = "path_length"
"""The column, beside a convex game's dynamic regret, of how far the rounds' minimizers moved."""


@dataclass(eq=False)
class Regret:
    """A regret beyond those that every run reports.

    Attributes:
        measure: Returns each run's regret, from the batch, the tracker's state and a replay.
        tracker: A layer that follows the runs for it.
        beside: Arrays of the tracker's state that are columns too, under their own names.
    """

    column: str
    measure: Callable[[Any, State, Replay], Vector] | None = None
    tracker: BaseLayer | None = None
    beside: tuple[str, ...] = ()


Described = TypeVar("Described", bound=Description)
Rules = TypeVar("Rules", bound=Game)


class Family(Generic[Described, Rules]):
    """A subclass is ``FAMILY`` in the module ``family`` of a package in the registry.

    Attributes:
        baseline: The agent that a learner is shown beside.
        idle: An agent that learns nothing, and plays every game of the family.
        feedback_wrappers: The wrapper that gives each kind of feedback beyond a bandit's.
        action_modes: What an id's ``actions=`` may be.
        regret_unit: The order of the best possible regret, by which leaderboards divide.
        regret_power: The power of the width in that.
        training_reward: What `train` minimizes by default: ``"loss"`` or ``"regret"``.
        has_alike_arms: Whether only their losses tell arms apart, so that a policy may share its
            weights across them.
        attacks: What `attack` searches, if it can attack these games.
        giveaway_cost: What a round of `refuse_giveaway` costs, if that checks anything.
    """

    baseline: str | None = None
    idle: str | None = None
    feedback_wrappers: Mapping[str, Callable[[Env], Env]] = {}
    action_modes: tuple[str, ...] = ()
    regret_unit = "sqrt(K T)"
    regret_power = 0.5
    training_reward = "loss"
    has_alike_arms = False
    attacks: AttackOptions | None = None
    giveaway_cost: Cost | None = None

    def bound(self, agent: AgentLike, game: Described) -> float | None:
        """Return the best proved bound on the agent's mean realized regret, if it has one."""
        return None

    def refuse_giveaway(self, agent: OneRunAgent, game: Rules, rounds: int) -> None:
        """Refuse an agent whose stated policy gives its own draws away within these rounds."""

    def regret(self, kind: str, argument: str, game: Rules) -> Regret:
        """Return how to measure one of `REGRETS`, or refuse one that has no meaning here."""
        if kind == "policy" and game.description.oblivious:
            return Regret("policy_regret", lambda batch, state, replay: batch.regrets())
        raise ValueError(f"{kind} regret is measured on K-armed games, and this is not one")


def family_named(name: str) -> Family[Any, Any]:
    return importlib.import_module(f"bandit_agents.{name}.family").FAMILY


def family_of(game: Description) -> Family[Any, Any]:
    return family_named(game.family) if game.family in FAMILIES else Family()


def privacy_cost(agent: OneRunAgent, player: Player | None, game: Game) -> Cost | None:
    """Return what a round of `check_privacy` costs, or ``None`` if it has nothing to check.

    Args:
        player: The one that has stood in for the agent, if any has.
    """
    may_have_drawn = player is None or player.may_have_drawn
    if not (game.adversary_reads_policy and has_users_code(agent) and may_have_drawn):
        return None
    return family_of(game.description).giveaway_cost if is_repeatable(agent) else None


def check_privacy(agent: OneRunAgent, player: Player | None, game: Game, rounds: int) -> None:
    """Refuse a user's agent whose own draws reach the adversary within these rounds."""
    if privacy_cost(agent, player, game):
        family_of(game.description).refuse_giveaway(agent, game, rounds)
