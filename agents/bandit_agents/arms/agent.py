"""The base of every compiled K-armed agent, and its rule at play in a batch of runs."""

import functools
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from bandit_agents.arms.rule import Rule
from bandit_agents.core.agent import Agent
from bandit_agents.core.player import Player
from bandit_envs.arms.game import ArmsDescription, ArmsRound, bad_distribution
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.core.layers import State, bind_named, new_state
from bandit_envs.core.round import Description, Round, count_cells
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.kernels import Kernel, Program, Steps, bind, kernel
from bandit_envs.kernels.cache import names_read
from bandit_envs.streams import as_seeds, stream_keys


@kernel
def _run_with_bad_policy(p: Matrix, spare: Vector) -> int:
    arms, runs = p.shape
    total = spare
    faults = 0
    for run in range(runs):
        total[run] = 0.0
    for i in range(arms):
        for run in range(runs):
            total[run] += p[i, run] if p[i, run] >= 0 else np.inf
    for run in range(runs):
        faults += not abs(total[run] - 1) <= ROUNDING
    if faults:
        for run in range(runs):
            if not abs(total[run] - 1) <= ROUNDING:
                return run
    return -1


class ArmsPlayer(Player):
    """It draws from the stream that an environment would, so the action mode changes no run."""

    round: ArmsRound

    def __init__(self, rule: Rule, round: ArmsRound, feedback: str) -> None:
        super().__init__(round)
        self.rule = rule
        self._feedback = round.feedback(feedback, scaled=True)
        self.costly_policy = rule.costly_policy and self.game.actions == "arm"
        # A draw that only saves time is of no use where p_t must be sent anyway.
        is_draw_needless = rule.costly_policy and self.game.actions != "arm"
        self._draw = None if is_draw_needless else rule.draw
        self.draws_own_arm[0] = self._draw is not None
        self._keeps_policy = not self.costly_policy or self.game.reads_policy
        if rule.policy is None and rule.update:
            _require_no_use_of_policy(rule.update, feedback)
        keys = stream_keys(round.seeds, "agent")
        self.state = new_state(rule.values, keys)
        recalled = self.arrays_to_recall()
        self.state |= recalled
        for name, values in ({"policy": round.policy} | recalled).items():
            if rule.update and f"seen_{name}" in rule.update.arguments:
                self.state[f"seen_{name}"] = self._feedback.recall(values)
        if rule.update and self.game.is_delayed:
            self._require_records_alone(rule.update, recalled)

    @property
    def may_have_drawn(self) -> bool:
        return any(one.checked and "keys" in one.arguments for one in self.rule.kernels)

    def arrays_to_recall(self) -> State:
        """Return the arrays that are saved until this round's loss arrives.

        An update that names ``seen_NAME`` is given each as it was in each record's round.
        """
        return {}

    def _require_records_alone(self, update: Kernel, recalled: State) -> None:
        if taken := [name for name in update.arguments if name in ("p", "arm", "loss", *recalled)]:
            raise ValueError(
                f"these losses are delayed, and the agent's kernel {update.name} takes this "
                f"round's {', '.join(taken)}. An agent for delays learns from seen, the records "
                "of the rounds whose losses have arrived"
            )

    def cells(self) -> int:
        return count_cells(self.state.values()) + self._feedback.cells()

    def _writing_policy(self, p: Matrix) -> Steps:
        policy = self.rule.policy
        if policy is None:
            return []
        shown = {"p": p, "spare": self.round.spare}
        steps = bind_named(policy, self.state, shown)
        if policy.checked:
            name = f"the kernel {policy.name}"

            def explain(run: int, t: int) -> str:
                return bad_distribution(name, p[:, run], t)

            steps.append(bind(_run_with_bad_policy, shown, explain))
        return steps

    def choosing(self) -> Steps:
        round = self.round
        draw = self._draw
        steps = self._writing_policy(round.policy) if self._keeps_policy else []
        if draw is None:
            return steps + round.drawing()
        steps += bind_named(draw, self.state, {"arm": round.arm, "spare": round.spare})
        round.is_declared[0] = self._keeps_policy and self.rule.policy is not None
        if draw.checked or self.rule.policy is None:
            steps += round.choice_checks(draw.name, is_action=True)
        return steps

    def learning(self) -> Steps:
        if self.rule.update is None:
            return []
        update = bind_named(self.rule.update, self.state, self._feedback.shown())
        return [*self._feedback.steps(), *update]

    def policies(self) -> np.ndarray | None:
        self.choose()
        if self.rule.policy is None:
            return None
        if not self._keeps_policy:
            self._computing_policy[0].play(self.t)
        return (self.round.policy if self._keeps_policy else self._computing_policy[1]).T.copy()

    @functools.cached_property
    def _computing_policy(self) -> tuple[Program, Matrix]:
        p = np.empty(self.round.policy.shape)
        return Program(self._writing_policy(p)), p


def _require_no_use_of_policy(update: Kernel, feedback: str) -> None:
    reads_chance = feedback != "full" and "p" in names_read(update.function)
    if reads_chance or {"p", "seen_policy"} & update.arguments.keys():
        raise ValueError(
            f"the kernel {update.name} reads p, which is unknown: the Rule has no policy kernel"
        )


class ArmsAgent(Agent):
    """A subclass gives its `rule`, and plays alone, in batches and in the compiled loop.

    Example:
        >>> agent = Exp3()  # docs/extending.md shows a subclass.
        >>> agent.reset(gym.make("StochasticBandit-v0", arms=4), seed=0)
        >>> agent.policy()
        array([0.25, 0.25, 0.25, 0.25])
    """

    needs_bounded_losses = True

    takes_delays = True

    @abstractmethod
    def rule(self, game: ArmsDescription) -> Rule:
        """Return the kernels, and the parameters tuned to ``game``."""

    def start(self, round: Round) -> ArmsPlayer:
        round = arms_round(self, round)
        return ArmsPlayer(self.rule(round.game), round, self.feedback)

    def tuned_values(self, game: Description) -> Mapping[str, Any]:
        values = self.start(game.new_round(as_seeds([0]))).rule.values
        # Rules call implicit exploration a bias, to tell it from the gamma that is mixed into p.
        return values | {"gamma": values["bias"]} if values.get("bias") else values


def arms_round(agent: Agent, round: Round) -> ArmsRound:
    """Refuse a game that a K-armed agent cannot play."""
    name = type(agent).__name__
    if not isinstance(round, ArmsRound):
        raise ValueError(f"{name} plays K-armed games, and this is not one")
    if round.game.is_delayed and (agent.feedback == "full" or not agent.takes_delays):
        raise ValueError(f"{name} needs each loss in its own round, and these are delayed")
    if agent.feedback == "full" and round.game.feedback != "full":
        raise ValueError(f"{name} needs every arm's loss: wrap the environment in FullInformation")
    if round.game.sigma and agent.needs_bounded_losses:
        low, high = round.game.loss_range
        warnings.warn(
            f"{name} needs bounded losses, and these are Gaussian. It clips none, and scales them "
            f"from [{low:g}, {high:g}], which no draw leaves: its guarantee holds, but it learns "
            "slowly",
            stacklevel=1,
        )
    return round
