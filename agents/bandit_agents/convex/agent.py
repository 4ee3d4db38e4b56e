"""The base of every compiled convex agent, and its rule at play in a batch of runs."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_agents.convex.late import LateUpdate
from bandit_agents.convex.rule import Rule
from bandit_agents.core.agent import Agent
from bandit_agents.core.player import Player, Tick
from bandit_envs.checks import positive, whole
from bandit_envs.convex.domains.base import MAX_COORDINATE, Constraints
from bandit_envs.convex.round import ConvexDescription, ConvexRound
from bandit_envs.core.game import Batch
from bandit_envs.core.layers import bind_named, new_state
from bandit_envs.core.round import Description, Round, count_cells
from bandit_envs.core.simplex import run_outside
from bandit_envs.kernels import Steps, bind
from bandit_envs.streams import as_seeds, stream_keys


class ConvexPlayer(Player):
    round: ConvexRound

    def __init__(self, rule: Rule, round: ConvexRound) -> None:
        super().__init__(round)
        self.rule = rule
        keys = stream_keys(round.seeds, "agent")
        self.state = new_state(rule.values, keys)
        round.declare(round.game.domain.centre[:, None])
        is_late = rule.update and round.game.is_delayed
        self._late_update = LateUpdate(rule, self.state, round) if is_late else None

    def cells(self) -> int:
        waiting = self._late_update.cells() if self._late_update else 0
        return count_cells(self.state.values()) + waiting

    def choosing(self) -> Steps:
        round, propose = self.round, self.rule.propose
        shown = {"y": round.policy, "points": round.points, "spare": round.spare}
        steps = bind_named(propose, self.state, shown)
        if propose.checked:
            points = round.points.reshape(-1, round.runs).T
            values = {"values": points, "low": -MAX_COORDINATE, "high": MAX_COORDINATE}
            message = f"the kernel {propose.name} gave a point that is not finite, in round {{1}}"
            steps.append(bind(run_outside, values, message.format))
        return steps

    def learning(self) -> Steps:
        if self._late_update:
            return self._late_update.steps()
        round, rule = self.round, self.rule
        steps = bind_named(rule.update, self.state, round.feedback("bandit", False).shown())
        if rule.update and rule.scale:
            steps += round.game.domain.projecting(round.policy, rule.scale)
        return steps

    def play(self, batch: Batch, until: int, tick: Tick | None = None) -> None:
        super().play(batch, until, tick)
        if not np.isfinite(batch.ledger["paid"]).all():
            raise ValueError(f"the agent played a point that is not finite, before round {until}")


_WRAPPERS = {"two-point": "TwoPointFeedback", "gradient": "GradientFeedback"}
_COSTS_WITH = {"lipschitz": "Lipschitz", "convexity": "strongly convex", "smoothness": "smooth"}
MAX_MATRIX_DIM = 300


class ConvexAgent(Agent):
    """A subclass gives its `rule`, and plays alone, in batches and in the compiled loop.

    Example:
        >>> agent = BGD()  # docs/extending.md shows a subclass.
        >>> agent.reset(gym.make("BanditConvex-v0", dim=3), seed=0)
        >>> agent.policy()  # The centre of its play.
        array([0., 0., 0.])
    """

    plays_two_points = False
    """Whether it can also play a game with two-point feedback that it does not need."""

    def _validate(self) -> None:
        """Check the settings that convex agents have in common."""
        for name in "alpha", "delta", "eta":
            if (value := getattr(self, name, None)) is not None:
                positive(name, value)
        alpha = getattr(self, "alpha", None)
        if alpha is not None and alpha >= 1:
            raise ValueError(f"alpha must be below 1, got {alpha}")

    @abstractmethod
    def rule(self, game: ConvexDescription) -> Rule:
        """Return the kernels, and the parameters tuned to ``game``; or refuse it."""

    def start(self, round: Round) -> ConvexPlayer:
        name = type(self).__name__
        if not isinstance(round, ConvexRound):
            raise ValueError(f"{name} plays convex games, and this is not one")
        game = round.game
        if self.feedback in _WRAPPERS and game.feedback != self.feedback:
            raise ValueError(
                f"{name} needs {self.feedback} feedback: "
                f"wrap the environment in {_WRAPPERS[self.feedback]}"
            )
        if game.queries == 2 and self.feedback != "two-point" and not self.plays_two_points:
            raise ValueError(f"{name} plays one point a round, and this game takes two")
        rule = self.rule(game)
        if game.is_delayed and rule.update and rule.recalled is None:
            raise ValueError(
                f"{name} needs each loss in its own round, and these are delayed: try bgd or "
                "baseline-descent"
            )
        return ConvexPlayer(rule, round)

    def tuned_values(self, game: Description) -> Mapping[str, Any]:
        rule = self.start(game.new_round(as_seeds([0]))).rule
        assert isinstance(game, ConvexDescription)
        tuning = self.tuning(game)
        return rule.values if tuning is None else vars(tuning)

    def tuning(self, game: ConvexDescription) -> object | None:
        """Return a dataclass of the values that it plays ``game`` with, if its rule's differ."""
        return None

    def _stated(self, game: ConvexDescription, constant: str) -> float:
        """Return a constant of the cost, or refuse a game that states none."""
        value = getattr(game, constant)
        if value is None or (constant == "convexity" and value == 0):
            raise ValueError(
                f"{type(self).__name__} needs {_COSTS_WITH[constant]} costs, and this game's "
                f"cost states no {constant} constant. If your own has one, give "
                f"Function({constant}=...)"
            )
        return value

    def _constraints(self, game: ConvexDescription) -> Constraints:
        """Return the domain's inequalities, for a rule that keeps a d x d matrix."""
        name = type(self).__name__
        whole(f"dim, for {name},", game.dim, 1, MAX_MATRIX_DIM)
        constraints = game.domain.constraints()
        if constraints is None:
            raise ValueError(
                f"{name} needs the domain as inequalities: {game.domain} defines no constraints()"
            )
        return constraints
