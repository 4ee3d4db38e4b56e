"""K-armed games, as the tools that compare agents see them."""

from collections.abc import Callable

import numpy as np

from bandit_agents.arms.attacks import ArmsAttacks
from bandit_agents.arms.bounds import realized_bound
from bandit_agents.arms.giveaway import TWINS_COST, refuse_giveaway
from bandit_agents.arms.uniform import Constant
from bandit_agents.core.family import Family, Regret, Replay
from bandit_agents.core.protocols import AgentLike, OneRunAgent
from bandit_envs.arms.game import ArmsBatch, ArmsDescription, ArmsGame
from bandit_envs.arms.layers import Layer
from bandit_envs.arms.trackers import (
    SumsGaps,
    WantsPolicy,
    add_least_loss,
    add_losses_by_arm_played,
    count_pulls,
    extend_paths,
)
from bandit_envs.arms.wrappers import FullInformation
from bandit_envs.arrays import Vector, sum_rows
from bandit_envs.checks import whole
from bandit_envs.core.layers import State
from bandit_envs.kernels import zeros
from bandit_envs.streams import as_seeds

MAX_TRACKED_CELLS = 10**6


class Arms(Family[ArmsDescription, ArmsGame]):
    baseline = "exp3"
    idle = "uniform"
    feedback_wrappers = {"full": FullInformation}
    action_modes = ("arm", "distribution")
    training_reward = "regret"
    has_alike_arms = True
    attacks = ArmsAttacks()
    giveaway_cost = TWINS_COST

    def bound(self, agent: AgentLike, game: ArmsDescription) -> float | None:
        return realized_bound(agent, game)

    def refuse_giveaway(self, agent: OneRunAgent, game: ArmsGame, rounds: int) -> None:
        refuse_giveaway(agent, game, rounds)

    def regret(self, kind: str, argument: str, game: ArmsGame) -> Regret:
        arms = game.sequence.arms
        if kind == "expected":
            return Regret("expected_regret", tracker=WantsPolicy())
        if kind == "policy":
            if game.description.oblivious:
                return super().regret(kind, argument, game)
            return Regret("policy_regret", _against_replayed_arms)
        if game.switching_cost:
            raise ValueError(
                f"{kind} regret has no meaning with switching costs: ask for policy regret"
            )
        if kind in ("stochastic-pseudo", "dynamic-pseudo"):
            return _against_means(kind, game)
        if kind == "dynamic":
            tracker = Layer(observe=add_least_loss, offset=game.offset, total=zeros())
            return _against("dynamic_regret", tracker, lambda state: state["total"])
        if kind == "swap":
            whole("arms, for swap regret,", arms, 2, int(MAX_TRACKED_CELLS**0.5))
            tracker = Layer(
                None, add_losses_by_arm_played, offset=game.offset, totals=zeros(arms, arms)
            )
            return _against("swap_regret", tracker, lambda state: sum_rows(state["totals"].min(1)))
        count = int(argument) if argument.isdigit() else argument
        switches = whole("S in switching:S", count, 0, MAX_TRACKED_CELLS // arms)
        paths = zeros(min(switches, game.horizon - 1) + 1, arms)
        tracker = Layer(observe=extend_paths, offset=game.offset, paths=paths)
        return _against(f"switching_{switches}_regret", tracker, lambda x: x["paths"][-1].min(0))


def _against(column: str, tracker: Layer, best_loss: Callable[[State], Vector]) -> Regret:
    return Regret(column, lambda batch, state, _: batch.ledger["paid"] - best_loss(state), tracker)


def _against_replayed_arms(batch: ArmsBatch, state: State, replay: Replay) -> Vector:
    totals = [replay(Constant(arm)) for arm in range(batch.game.sequence.arms)]
    return batch.scores()["loss"] - np.min(totals, axis=0)


def _against_means(kind: str, game: ArmsGame) -> Regret:
    """Where the gaps are constant, the two regrets against the means are one."""
    sequence = game.sequence
    keys = as_seeds([0])
    column = f"{kind.replace('-', '_')}_regret"
    state = sequence.start(keys) | {"keys": keys}
    if game.keeps_means and sequence.gaps(state) is not None:
        tracker = Layer(observe=count_pulls, pulls=zeros(sequence.arms))
        return Regret(column, _gaps_times_pulls, tracker)
    if kind == "stochastic-pseudo":
        raise ValueError(
            "stochastic pseudo-regret needs mean losses with constant gaps, and no adversary. "
            "Where the means move, ask for dynamic-pseudo"
        )
    if not (game.keeps_means and sequence.averaging(state, np.empty((sequence.arms, 1)))):
        raise ValueError("dynamic pseudo-regret needs each round's mean losses, and no adversary")
    tracker = SumsGaps(total=zeros(), means=zeros(sequence.arms))
    return Regret(column, lambda batch, state, _: state["total"].copy(), tracker)


def _gaps_times_pulls(batch: ArmsBatch, state: State, replay: Replay) -> Vector:
    return sum_rows(batch.game.sequence.gaps(batch.sequence) * state["pulls"])


FAMILY = Arms()
