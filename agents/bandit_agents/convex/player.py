"""A convex rule at play in a batch of runs."""

from typing import Any

import numpy as np

from bandit_agents.convex.rule import Rule
from bandit_agents.core.player import Player, Tick
from bandit_envs.convex.domains.base import MAX_COORDINATE
from bandit_envs.convex.round import ConvexRound
from bandit_envs.core.layers import bind_named, new_state
from bandit_envs.core.simplex import run_outside
from bandit_envs.kernels import Steps, bind
from bandit_envs.streams import stream_keys


class ConvexPlayer(Player):
    round: ConvexRound

    def __init__(self, rule: Rule, round: ConvexRound) -> None:
        super().__init__(round)
        self.rule = rule
        keys = stream_keys(round.seeds, "agent")
        self.state = {"table": np.empty((0, 0))} | new_state(
            rule.values, rule.params, rule.rows, keys
        )
        round.declare(round.game.domain.centre[:, None])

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
        round, rule = self.round, self.rule
        steps = bind_named(rule.update, self.state, round.feedback("bandit", False).shown())
        if rule.update and rule.scale:
            steps += round.game.domain.projecting(round.policy, rule.scale)
        return steps

    def play(self, batch: Any, until: int, tick: Tick | None = None) -> None:
        super().play(batch, until, tick)
        if not np.isfinite(batch.ledger["paid"]).all():
            raise ValueError(f"the agent played a point that is not finite, before round {until}")
