"""`BatchAgent`: an agent in ordinary NumPy, torch or JAX, which plays many runs at once."""

import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.core.agent import Agent, needed_feedback
from bandit_agents.core.player import Player
from bandit_agents.core.unrepeatable import Turn, own_copy
from bandit_envs.arrays import Matrix
from bandit_envs.checks import is_repeatable, overrides
from bandit_envs.core.policy_function import as_choice
from bandit_envs.core.round import Round
from bandit_envs.draws import BatchGenerator
from bandit_envs.envs.interface import AnyEnv
from bandit_envs.envs.observations import require_own_encoding
from bandit_envs.kernels import Program, Steps
from bandit_envs.streams import stream_keys


class BatchAgent:
    """Fill in `choose`, and `begin` and `learn` if it learns. Runs are on the first axis.

    No run may depend on another, and all randomness comes from ``rng``. `compare` checks both,
    and gives each batch its own copy of the agent.

    Attributes:
        feedback: What it must be shown. Given an id, `compare` adds ``"full"``, ``"two-point"``
            or ``"gradient"`` feedback for an agent that asks.
        feature_discount: Set it to be given `HistoryFeatures`, with this discount, as ``obs``.
        feature_estimates: Whether those have their importance-weighted estimates too.
        repeatable: Set it to False if one seed need not give one run, as with a server. It is then
            never copied, replayed or sent to another process, and results mark it.

    Example:
        >>> import numpy as np
        >>> from scipy.special import softmax
        >>> from bandit_agents import compare
        >>> class MyExp3(BatchAgent):
        ...     def begin(self, game, runs, rng):
        ...         self.totals = np.zeros((runs, game.arms))
        ...     def choose(self, obs):
        ...         return softmax(-0.01 * self.totals, axis=1)
        ...     def learn(self, seen):
        ...         self.totals[seen.run, seen.arm] += seen.loss / seen.p
        >>> mine, ours = compare("StochasticBandit-v0", [MyExp3(), "exp3:eta=0.01"]).summary().loss
        >>> mine == ours
        True
    """

    feedback = "bandit"
    feature_discount: float | None = None
    feature_estimates = False
    repeatable = True

    def begin(self, game: Any, runs: int, rng: BatchGenerator) -> None:
        """Forget the past. ``game`` is what `describe` gives."""

    def choose(self, obs: Matrix) -> ArrayLike:
        """Return p_t as ``[runs, K]``, from which the arms are drawn; or points as ``[runs, d]``.

        An agent that draws its arms itself returns those instead, as ``[runs]`` integers: an
        adversary would see any draw that went into p_t. ``obs[:, 0]`` is each run's latest loss.
        """
        raise NotImplementedError(f"{type(self).__name__} must define choose(obs)")

    def learn(self, seen: Any) -> None:
        """Learn from a record for each loss seen, in the game's own units.

        ``seen`` has the arrays ``run``, ``round`` and ``loss``; and ``arm``, ``played`` and ``p``,
        the probability that the loss would be seen, or in a convex game ``point``.
        """

    def policy(self) -> ArrayLike | None:
        """Where `choose` has just returned arms, return their law p_t if it is known."""
        return None

    def centre(self) -> ArrayLike | None:
        """In a convex game, return the centre of the points just chosen, for an adversary."""
        return None


class BatchPlayer(Player):
    def __init__(self, agent: BatchAgent, round: Round) -> None:
        super().__init__(round)
        self.agent = agent
        self._name = f"{type(agent).__name__}.choose"
        self._feedback = round.feedback(self.game.feedback, scaled=False)
        discount = agent.feature_discount
        self._history = None if discount is None else self.game.new_history(round.runs, discount)
        if self._history and agent.feature_estimates:
            self._history = self._history.with_estimates()
        self._rng = BatchGenerator(stream_keys(round.seeds, "agent"))
        self._turn = Turn(agent)
        agent.begin(self.game, round.runs, self._rng)

    @property
    def may_have_drawn(self) -> bool:
        return self._rng.drawn > 0

    def choosing(self) -> Steps:
        return [self._choose]

    @functools.cached_property
    def _checking_action(self) -> Program:
        return Program(self.round.choice_checks(self._name, is_action=True))

    @functools.cached_property
    def _checking_law(self) -> Program:
        return Program(self.round.choice_checks(self._name, is_action=False))

    def learning(self) -> Steps:
        steps: Steps = [self._record] if self._history else []
        if overrides(self.agent, BatchAgent, "learn"):
            steps += [*self._feedback.steps(), self._learn]
        return steps

    def _choose(self, t: int) -> None:
        self._turn.require_held()
        round = self.round
        if self._history:
            observations = self._history.features(round.observations())
        elif self.shown_observations is None:
            observations = round.observations()
        else:
            observations = self.shown_observations
        self.shown_observations = None
        choice = as_choice(self._name, self.agent.choose(observations), self.game.policy_is_centre)
        round.put_choice(choice, self._name, t)
        is_action = round.is_action(choice)
        self.draws_own_arm[0] = is_action
        if is_action:
            self._declare(t)
            self._checking_action.play(t)
        else:
            self._checking_law.play(t)

    def _declare(self, t: int) -> None:
        """Note the centre of the points just chosen, or the law of the arms."""
        method = "centre" if self.game.policy_is_centre else "policy"
        if (stated := getattr(self.agent, method)()) is None:
            self.round.policy[:] = np.nan
            self.round.declare(None)
            return
        try:
            policies = as_choice(method, stated, self.game.policy_is_centre)
            self.round.declare(self.game.check_stated(policies, self.round.runs))
        except ValueError as error:
            raise ValueError(f"{type(self.agent).__name__}.{method}, round {t}: {error}") from None

    def _record(self, t: int) -> None:
        assert self._history
        if self._history.estimates and np.isnan(self.round.policy[0, 0]):
            raise ValueError(f"estimates need p_t: give {type(self.agent).__name__} a policy()")
        self._history.record(self.round.info() | {"p": self.round.policy.T}, self.round.loss)

    def _learn(self, t: int) -> None:
        for seen in self._feedback.records(t):
            self.agent.learn(seen)


class FromBatch(Agent):
    """A `BatchAgent` with the methods of an `Agent`. Batches play copies of it."""

    compiled = False
    has_users_code = True
    reads_observations = True

    def __init__(self, agent: BatchAgent) -> None:
        self.agent = agent
        if not is_repeatable(agent):
            self.repeatable = False

    def wrapped_agent(self) -> BatchAgent:
        return self.agent

    @property
    def feedback(self) -> str:
        return needed_feedback(self.agent)

    def start(self, round: Round) -> Player:
        return self._playing(own_copy(self.agent), round)

    def attach(self, env: AnyEnv, round: Round) -> None:
        require_own_encoding(env, type(self.agent).__name__)
        self._player = self._playing(self.agent, round)

    def _playing(self, agent: BatchAgent, round: Round) -> Player:
        if self.feedback not in ("bandit", round.game.feedback):
            raise ValueError(
                f"{type(agent).__name__} needs {self.feedback} feedback, and the game has "
                f"{round.game.feedback}: add the wrapper for it, or give compare an id"
            )
        return BatchPlayer(agent, round)
