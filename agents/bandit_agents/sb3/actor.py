"""A trained policy at play, apart from the algorithm that trained it."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from bandit_agents.core.batch_agent import BatchAgent
from bandit_agents.core.player import Player
from bandit_agents.sb3.draws import epsilon_greedy, into_box
from bandit_agents.sb3.observer import Observer
from bandit_envs.arrays import Keys, Matrix
from bandit_envs.core.round import Round
from bandit_envs.kernels import Steps
from bandit_envs.streams import stream_keys, uniforms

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

    policy: Any
    epsilon: float
    deterministic: bool
    seeds: Keys
    observer: Observer
    convert: Conversion
    masks: Callable[[], Any] | None
    feature_discount: float | None = None
    feature_estimates: bool = False
    memory: Any = None
    t: int = 0

    def __post_init__(self) -> None:
        self.policy.set_training_mode(False)
        self.is_discrete = isinstance(self.policy.action_space, gym.spaces.Discrete)
        # SB3 keeps the latest distribution on the module, so each thread needs its own.
        self._network = copy.copy(getattr(self.policy, "actor", self.policy))
        self._is_random = hasattr(self._network, "action_dist")
        if self._is_random:
            self._network.action_dist = copy.copy(self._network.action_dist)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Actor":
        """Copies share the weights."""
        observer, masks = copy.deepcopy((self.observer, self.masks), memo)
        return replace(self, observer=observer, masks=masks)

    @torch.no_grad()
    def choose(self, obs: Matrix) -> np.ndarray:
        seen = torch.as_tensor(self.observer(obs), device=self.policy.device)
        if self.is_discrete:
            return self._probabilities(seen)
        box, is_squashed = self.policy.action_space, self.policy.squash_output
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
            return epsilon_greedy(greedy, int(self.policy.action_space.n), epsilon)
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
        mean, spread = gaussian.mean.double(), gaussian.stddev * (not self.deterministic)
        noise = torch.special.ndtri(torch.as_tensor(draws, device=mean.device).clamp(min=1e-17))
        squash = torch.tanh if self.policy.squash_output else torch.clone
        return squash(mean + spread * noise), squash(mean)

    def _distribution(self, seen: torch.Tensor) -> Any:
        network = self._network
        if hasattr(network, "get_action_dist_params"):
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


class WrappedPlayer(Player):
    """Plays one run through a user's action wrappers, and sends them the model's own action.

    Only the wrappers know what reaches the game, so it declares no policy. For the same reason a
    `Round` cannot hold its action, and it has the methods of one that `Agent` calls.
    """

    shown: np.ndarray | None = None

    def __init__(self, actor: Actor, round: Round) -> None:
        super().__init__(round)
        self._actor, self.round = actor, self  # type: ignore[assignment]
        discount = actor.feature_discount
        self._history = None if discount is None else self.game.new_history(1, discount)

    def choosing(self) -> Steps:
        return [self._choose]

    def learning(self) -> Steps:
        return []

    def _choose(self, t: int) -> None:
        if self.shown is None:
            raise ValueError("this model reads its wrappers' observations: call act(obs)")
        actor, seen = self._actor, self.shown
        (choice,) = actor.choose(self._history.features(seen) if self._history else seen)
        if actor.is_discrete:
            ends = choice.cumsum()
            self._action = int((ends / ends[-1]).searchsorted(actor.draw(1).item(), "right"))
        else:
            self._action = choice.astype(actor.policy.action_space.dtype)
        self.shown = None

    def action(self) -> Any:
        return self._action

    def policies(self) -> None:
        return None

    def read(self, observation: Any, info: Any) -> None:
        if history := self._history:
            entries = {x: np.array([info[x]]) for x in (self.game.played, *history.entries)}
            history.record(entries, np.array(observation[:1], float))

    def read_context(self, observation: Any) -> None:
        """Any context is in the observation that `act` is given."""
