"""An `Agent` holds settings. For a given game it starts a `Player`, which plays a batch of runs."""

import dataclasses
import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bandit_agents.core.player import Player
from bandit_agents.core.prediction import UNKNOWN_ENV, Predictor
from bandit_agents.core.protocols import OneRunAgent
from bandit_envs import describe
from bandit_envs.checks import is_ours, numeric, overrides
from bandit_envs.core.ledger import PerRun
from bandit_envs.core.round import Description, Round
from bandit_envs.envs.interface import AnyEnv
from bandit_envs.envs.observations import first_encoder, require_own_encoding
from bandit_envs.streams import as_seeds


class Agent(ABC):
    """Subclasses are dataclasses of settings; those left as ``None`` are tuned from the game.

    Example:
        >>> env, agent = gym.make("StochasticBandit-v0", arms=2), Exp3()
        >>> obs, info = env.reset(seed=0)
        >>> agent.reset(env, seed=0)
        >>> agent.policy()
        array([0.5, 0.5])
        >>> obs, _, _, _, info = env.step(agent.act())
        >>> agent.observe(obs, info)
    """

    action_mode: str | None = None
    """The environment's ``actions=`` that it needs, if it cannot play both."""

    @property
    def feedback(self) -> str:
        """What it must be shown: ``"bandit"``, ``"full"``, ``"two-point"`` or ``"gradient"``."""
        return "bandit"

    reads_observations = False
    """Whether it acts on an environment's observation, whatever wrappers have made of it."""

    played_as: str | None = None
    """For results: which policy is scored, if the agent has several."""

    takes_delays = False
    """Whether it learns from records, and so can play where losses arrive late."""

    needs_bounded_losses = False
    """Whether its tuning rests on the range of the losses, which Gaussian noise makes wide."""

    learns = True
    """False for a policy that was trained on rewards, and is now only scored."""

    repeatable = True
    """False if one seed need not give one run. It is then never copied or replayed."""

    is_tapped = False
    """Whether `act` is given re-encoded observations, and contexts come from beneath them."""

    _player: Player | None = None
    _predictor: Predictor | None = None

    @abstractmethod
    def start(self, round: Round) -> Player:
        """Begin one run for each of the round's seeds, or refuse its game."""

    @property
    def compiled(self) -> bool:
        """Whether its players' steps are all kernels."""
        return True

    @property
    def has_users_code(self) -> bool:
        return not is_ours(type(self)) or not plays_batches(self)

    def wrapped_agent(self) -> object | None:
        """Return the agent that it plays through, if there is one."""
        return None

    def __post_init__(self) -> None:
        self._validate()

    def _validate(self) -> None:  # noqa: B027  Not every agent has settings.
        """Refuse settings that are out of range."""

    def __setattr__(self, name: str, value: object) -> None:
        """A setting that is changed later is checked as it was at first."""
        is_change = name in vars(self) and name in setting_names(self)
        before = vars(self).get(name)
        super().__setattr__(name, value)
        if is_change:
            try:
                self._validate()
            except Exception:
                super().__setattr__(name, before)
                raise

    @property
    def player(self) -> Player:
        if self._player is None:
            raise RuntimeError(f"call {type(self).__name__}.reset(env, seed) first")
        return self._player

    @property
    def costly_policy(self) -> bool:
        return self.player.costly_policy

    def tuned(self, env: AnyEnv | Description | None = None) -> dict[str, Any]:
        """Return the values that it gives, on this game, to the settings left as ``None``.

        With no ``env``, the game is that of the last `reset`. The agent does not change.

        Example:
            >>> import gymnasium as gym
            >>> from bandit_agents import INF
            >>> INF().tuned(gym.make("StochasticBandit-v0", horizon=800))
            {'eta': 0.1}
        """
        if env is None:
            env = self.player.game
        left = [name for name in setting_names(self) if getattr(self, name, False) is None]
        game = env if isinstance(env, Description) else describe(env)
        values = self.tuned_values(game) if left else {}
        # A rule has 0 for a setting that its form does not use.
        found = {name: values[name] for name in left if np.isscalar(values.get(name))}
        return {name: np.asarray(value).item() for name, value in found.items() if value}

    def training(self) -> dict[str, object]:
        """Return what is known of how it was trained, apart from the seed."""
        return {}

    def tuned_values(self, game: Description) -> Mapping[str, Any]:
        """Return the values that it plays ``game`` with, each under its setting's name."""
        return {}

    def reset(self, env: AnyEnv, seed: int | None = None) -> None:
        """Forget the past, and tune to the game in ``env``."""
        self.attach(env, describe(env).new_round(as_seeds([seed])))
        self._predictor, self.is_tapped = Predictor(env, seed), first_encoder(env) is not None

    def attach(self, env: AnyEnv, round: Round) -> None:
        """Begin the run that `act` and `observe` play, or refuse wrappers that it would misread."""
        require_own_encoding(env, type(self).__name__)
        self._player = self.start(round)

    def act(self, obs: ArrayLike | None = None) -> PerRun:
        """Return this round's action: whatever the environment's action space takes.

        In a game with contexts, give it the latest observation.
        """
        player = self._player or self.player
        if obs is not None:
            if self.reads_observations:
                player.shown_observations = numeric("the observation", obs)[None].copy()
            if not self.is_tapped:
                player.round.read_context(obs)
        player.choose()
        player.require_sendable()
        return player.round.action()

    def observe(self, obs: np.ndarray, info: dict[str, Any] | None = None) -> None:
        """Learn from what ``env.step`` returned."""
        (self._player or self.player).observe(obs, info or {})

    def policy(self) -> np.ndarray | None:
        """Return p_t or, in a convex game, the centre of this round's play."""
        policies = self.player.policies()
        return None if policies is None else policies[0]

    def predict(
        self,
        observation: ArrayLike,
        state: object | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, None]:
        """Observe and act in one call, as SB3's ``evaluate_policy`` asks. Call `reset` first.

        ``deterministic`` is ignored: an agent that stopped drawing would be another algorithm.
        """
        if self._predictor is None:
            raise RuntimeError(UNKNOWN_ENV)
        if not plays_batches(self):
            raise TypeError(f"predict would skip {type(self).__name__}'s own methods: use play")
        return self._predictor.predict(self.start, observation, episode_start), None

    def __getstate__(self) -> dict[str, Any]:
        """A copy is tied to no environment."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}


def plays_batches(agent: object) -> TypeGuard[Agent]:
    """Tell whether a `Player` can stand in for the agent, with none of a user's code skipped."""
    return isinstance(agent, Agent) and not overrides(
        agent, Agent, "reset", "act", "observe", "policy"
    )


Kind = TypeVar("Kind", bound=Agent)


def is_exactly(agent: object, kind: type[Kind]) -> TypeGuard[Kind]:
    """A subclass, or an instance with a method replaced, is not the agent of a theorem."""
    methods = "reset", "act", "observe", "policy", "start", "rule"
    return type(agent) is kind and vars(agent).keys().isdisjoint(methods)


def is_compiled(agent: object) -> bool:
    """Tell whether a `Player` can stand in for the agent, and plays by kernels alone."""
    return plays_batches(agent) and agent.compiled


def setting_names(agent: object) -> list[str]:
    """An agent's settings are the fields of its dataclass."""
    return [x.name for x in dataclasses.fields(agent)] if dataclasses.is_dataclass(agent) else []


def settings(agent: object) -> dict[str, Any]:
    """Return an agent's settings that differ from their defaults."""
    if not dataclasses.is_dataclass(agent):
        return {}
    return {
        field.name: getattr(agent, field.name)
        for field in dataclasses.fields(agent)
        if field.init and field.repr and repr(getattr(agent, field.name)) != repr(field.default)
    }


def has_users_code(agent: object) -> bool:
    return not isinstance(agent, Agent) or agent.has_users_code


def is_users_python(agent: object) -> bool:
    """Tell whether a user's Python code is called in each round, which may take any time."""
    return has_users_code(agent) and not is_compiled(agent)


def has_costly_policy(agent: object, game: Description) -> bool:
    """Tell whether a compiled agent works out p_t only for a game that asks for it."""
    if not (isinstance(agent, Agent) and agent.compiled):
        return False
    return agent.start(game.new_round(as_seeds([0]))).costly_policy


def takes_observation(agent: OneRunAgent) -> bool:
    """Tell whether the agent's ``act`` is to be given each observation."""
    first = next(iter(inspect.signature(agent.act).parameters.values()), None)
    if first is None or first.kind > first.POSITIONAL_OR_KEYWORD:
        return False
    return first.default is first.empty or first.name in ("obs", "observation")


def reads_arrivals(agent: object) -> bool:
    """Tell whether a user's agent says that it learns from losses which arrive late."""
    return getattr(agent, "feedback", None) == "delayed"


def needed_feedback(agent: object) -> str:
    """Return what any agent must be shown. Late losses are still bandit feedback."""
    return "bandit" if reads_arrivals(agent) else getattr(agent, "feedback", "bandit")
