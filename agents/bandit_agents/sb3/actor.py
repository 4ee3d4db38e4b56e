"""A trained policy at play, apart from the algorithm that trained it."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env.stacked_observations import StackedObservations

from bandit_agents.core.batch_agent import BatchAgent
from bandit_agents.core.player import Player
from bandit_agents.sb3.connection import epsilon_greedy, into_box
from bandit_envs.arrays import Keys, Matrix
from bandit_envs.core.features import History
from bandit_envs.core.round import Action, Round
from bandit_envs.kernels import Steps
from bandit_envs.streams import stream_keys, uniforms


class Normalizer(NamedTuple):
    """What a ``VecNormalize`` does to observations, apart from its environment."""

    statistics: RunningMeanStd
    epsilon: float
    limit: float

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        scaled = (seen - self.statistics.mean) / np.sqrt(self.statistics.var + self.epsilon)
        return np.clip(scaled, -self.limit, self.limit)


class Observer:
    """``VecNormalize`` and ``VecFrameStack``, for runs with no environment."""

    def __init__(
        self, space: gym.spaces.Box, runs: int, frames: int, normalizer: Normalizer | None
    ) -> None:
        self._stack = None
        # The shape of its statistics tells on which side of the stack the normalizer lay.
        is_first = normalizer and normalizer.statistics.mean.shape == space.shape
        self._before_stack = normalizer if is_first else None
        self._after_stack = None if is_first else normalizer
        if frames > 1:
            if is_first:
                space = gym.spaces.Box(-np.inf, np.inf, space.shape, np.float64)
            self._stack = StackedObservations(runs, frames, space)
            space = cast(gym.spaces.Box, self._stack.stacked_observation_space)
        self.space = space
        self._dones = np.zeros(runs, dtype=bool)

    def __call__(self, seen: np.ndarray) -> np.ndarray:
        """Return what the model reads. Each call moves the stack on by a round."""
        if self._before_stack:
            seen = self._before_stack(seen)
        if self._stack:
            seen = self._stack.update(seen, self._dones, [])[0]
        if self._after_stack:
            seen = self._after_stack(seen)
        return seen


SB3Policy = Any
"""Any algorithm's policy. Their classes, SB3-Contrib's among them, share too little to type."""
TorchDistribution = Any
"""``Categorical`` or ``Normal``."""
Conversion = Callable[[np.ndarray], np.ndarray]


@dataclass(eq=False)
class Actor(BatchAgent):
    """Runs a policy forward for one batch of runs. It draws from our streams, not from torch's.

    Attributes:
        epsilon: How often a policy that has no distribution, as DQN's, plays at random.
        convert: Turns a continuous policy's actions into the game's.
        masks: Returns the arms that are allowed now, for a policy that was trained with masks.
        memory: A recurrent policy's state.
    """

    sb3_policy: SB3Policy
    epsilon: float
    deterministic: bool
    seeds: Keys
    observer: Observer
    convert: Conversion
    masks: Callable[[], np.ndarray] | None
    feature_discount: float | None = None
    feature_estimates: bool = False
    memory: tuple[torch.Tensor, ...] | None = None
    t: int = 0

    def __post_init__(self) -> None:
        self.sb3_policy.set_training_mode(False)
        self.is_discrete = isinstance(self.sb3_policy.action_space, gym.spaces.Discrete)
        actor: SB3Policy = getattr(self.sb3_policy, "actor", self.sb3_policy)
        # SB3 keeps the latest distribution on the module, so each thread needs its own.
        self._network: SB3Policy = copy.copy(actor)
        # Policies of SB3 and of sb3-contrib share no base class, so their parts tell their kinds.
        self._is_random = hasattr(self._network, "action_dist")
        if self._is_random:
            self._network.action_dist = copy.copy(self._network.action_dist)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Actor":
        """Copies share the weights."""
        observer, masks = copy.deepcopy((self.observer, self.masks), memo)
        return replace(self, observer=observer, masks=masks)

    @torch.no_grad()
    def choose(self, obs: Matrix) -> np.ndarray:
        seen = torch.as_tensor(self.observer(obs), device=self.sb3_policy.device)
        if self.is_discrete:
            return self._probabilities(seen)
        box, is_squashed = self.sb3_policy.action_space, self.sb3_policy.squash_output
        actions, self._noiseless = (into_box(x, box, is_squashed) for x in self._sample(seen))
        return self.convert(actions)

    def centre(self) -> Matrix:
        centres = self.convert(self._noiseless)
        return centres.mean(axis=1) if centres.ndim == 3 else centres

    def draw(self, count: int) -> Matrix:
        """Return a round's uniform draws, ``[run, count]``."""
        self.t += 1
        return uniforms(stream_keys(self.seeds, f"agent, round {self.t - 1}"), count).T

    def _probabilities(self, seen: torch.Tensor) -> Matrix:
        if not self._is_random:
            greedy = self._network._predict(seen, deterministic=True).cpu().numpy()
            epsilon = 0.0 if self.deterministic else self.epsilon
            return epsilon_greedy(greedy, int(self.sb3_policy.action_space.n), epsilon)
        logits = self._distribution(seen).logits.double()
        if self.masks and (allowed := self.masks()) is not None:
            barred = torch.as_tensor(np.logical_not(allowed), device=seen.device)
            logits = logits.masked_fill(barred, -np.inf)
        p = logits.softmax(dim=1).cpu().numpy()
        return epsilon_greedy(p.argmax(axis=1), p.shape[1], 0.0) if self.deterministic else p

    def _sample(self, seen: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a continuous policy's outputs, with noise and without."""
        if not self._is_random:
            output = self._network._predict(seen, deterministic=True).double()
            return output, output
        gaussian = self._distribution(seen)
        draws = self.draw(gaussian.mean.shape[1])
        mean = gaussian.mean.double()
        spread = 0.0 if self.deterministic else gaussian.stddev
        noise = torch.special.ndtri(torch.as_tensor(draws, device=mean.device).clamp(min=1e-17))
        squash = torch.tanh if self.sb3_policy.squash_output else torch.clone
        return squash(mean + spread * noise), squash(mean)

    def _distribution(self, seen: torch.Tensor) -> TorchDistribution:
        network = self._network
        if hasattr(network, "get_action_dist_params"):  # The actor of SAC or TQC.
            mean, log_std, more = network.get_action_dist_params(seen)
            return network.action_dist.proba_distribution(mean, log_std, **more).distribution
        if not hasattr(network, "lstm_actor"):
            return network.get_distribution(seen).distribution
        if self.memory is None:
            layers, _, width = network.lstm_hidden_state_shape
            self.memory = (torch.zeros(layers, len(seen), width, device=seen.device),) * 2
        starts = torch.zeros(len(seen), device=seen.device)
        wrapped, self.memory = network.get_distribution(seen, self.memory, starts)
        return wrapped.distribution


class _WrappedRound(Round):
    """Holds the model's own action, which a user's wrappers turn into the game's."""

    own_action: Action

    def __init__(self, round: Round, history: History | None) -> None:
        super().__init__(round.game, round.seeds)
        self._history = history

    def put(self, actions: ArrayLike) -> None:
        raise TypeError("the wrappers, and no game, take this round's action")

    def checks(self) -> Steps:
        return []

    def actions(self) -> np.ndarray:
        return np.array([self.own_action])

    def action(self) -> Action:
        return self.own_action

    def read(self, observations: np.ndarray, info: Mapping[str, Any]) -> None:
        if self._history:
            names = self.game.played, *self._history.entries
            entries = {name: np.array([info[name]]) for name in names}
            self._history.record(entries, np.array(observations[:1], float))


class WrappedPlayer(Player):
    """Plays one run through a user's action wrappers, and sends them the model's own action.

    Only the wrappers know what reaches the game, so it declares no policy.
    """

    round: _WrappedRound

    def __init__(self, actor: Actor, round: Round) -> None:
        discount = actor.feature_discount
        self._history = None if discount is None else round.game.new_history(1, discount)
        self._actor = actor
        super().__init__(_WrappedRound(round, self._history))

    def choosing(self) -> Steps:
        return [self._choose]

    def learning(self) -> Steps:
        return []

    def _choose(self, t: int) -> None:
        actor, seen = self._actor, self.shown_observations
        if seen is None:
            raise ValueError("this model reads its wrappers' observations: call act(obs)")
        (choice,) = actor.choose(self._history.features(seen) if self._history else seen)
        if actor.is_discrete:
            ends = choice.cumsum()
            draw = actor.draw(1).item()
            self.round.own_action = int((ends / ends[-1]).searchsorted(draw, "right"))
        else:
            self.round.own_action = choice.astype(actor.sb3_policy.action_space.dtype)
        self.shown_observations = None

    def policies(self) -> None:
        return None
