"""The base of every compiled agent that reads a context."""

import dataclasses
from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from bandit_agents.arms.agent import ArmsPlayer, arms_round
from bandit_agents.arms.rule import Rule
from bandit_agents.core.agent import Agent
from bandit_agents.core.player import Player
from bandit_envs.arms.game import ArmsDescription, ArmsRound
from bandit_envs.arrays import Indices, aligned
from bandit_envs.contexts.comparators import BEST_MAP
from bandit_envs.contexts.game import NO_CONTEXT, ContextDescription, ContextRound
from bandit_envs.core.layers import State
from bandit_envs.core.round import Description, Round
from bandit_envs.kernels import Steps, bind, copying, kernel

_NARROWING = 16


class ContextAgent(Agent):
    """A subclass gives its `rule`, as that of `ArmsAgent` does.

    Both kernels may also name ``context``, ``features`` and ``advice``: those of the round played,
    laid out as in `ContextRound`. An update that is to play under delays names ``seen_context``
    and so on, which are by record. A K-armed game with no contexts is played as one with just one.

    Example:
        >>> env, agent = gym.make("ContextualBandit-v0"), Exp4()
        >>> agent.reset(env, seed=0)
        >>> agent.act(env.reset(seed=0)[0]) in env.action_space  # It is given the context.
        True
    """

    takes_delays = True
    needs_bounded_losses = True

    @abstractmethod
    def rule(self, game: ContextDescription) -> Rule:
        """Return the kernels, and the parameters tuned to ``game``."""

    def tuned_values(self, game: Description) -> dict[str, Any]:
        assert isinstance(game, ArmsDescription)
        return dict(self.rule(with_contexts(game)).values)

    def start(self, round: Round) -> Player:
        round = arms_round(self, round)
        return ContextPlayer(self.rule(with_contexts(round.game)), round, self.feedback)


def with_contexts(game: ArmsDescription) -> ContextDescription:
    if isinstance(game, ContextDescription):
        return game
    one: dict[str, Any] = {"contexts": 1, "features": 1, "experts": 0, "comparator": BEST_MAP}
    arms = {x.name: getattr(game, x.name) for x in dataclasses.fields(ArmsDescription)}
    return ContextDescription(**arms | one, feature_range=(0, 1), has_constant=True)


class RunsFirst(NamedTuple):
    """Declares state that has runs on its first axis, each starting as ``first``."""

    first: np.ndarray


@kernel
def _keep_context(shown: Indices, kept: Indices) -> int:
    for run in range(len(shown)):
        kept[run] = shown[run]
    return 0 if shown[0] < 0 else -1


class ContextPlayer(ArmsPlayer):
    """It copies the context as it chooses, since the round has the next one when it learns."""

    def __init__(self, rule: Rule, round: ArmsRound, feedback: str) -> None:
        super().__init__(rule, round, feedback)
        for name, value in rule.values.items():
            if isinstance(value, RunsFirst):
                self.state[name] = value.first[None].repeat(round.runs, axis=0)

    def arrays_to_recall(self) -> State:
        round = self.round
        named = {name.removeprefix("seen_") for one in self.rule.kernels for name in one.arguments}
        self._tables = [name for name in ("features", "advice") if name in named]
        kept = {x: aligned(len(getattr(round, x, ())), round.runs) for x in self._tables}
        return kept | {"context": aligned(round.runs, dtype=round.arm.dtype)}

    def cells(self) -> int:
        """State with runs first gains nothing from a wide batch, and is quicker in the cache."""
        own = (x.first.size for x in self.rule.values.values() if isinstance(x, RunsFirst))
        return super().cells() + _NARROWING * sum(own)

    def choosing(self) -> Steps:
        if not isinstance(self.round, ContextRound):
            return super().choosing()
        contexts = {"shown": self.round.context, "kept": self.state["context"]}
        return [
            bind(_keep_context, contexts, lambda run, t: NO_CONTEXT),
            *(copying(getattr(self.round, name), self.state[name]) for name in self._tables),
            *super().choosing(),
        ]
