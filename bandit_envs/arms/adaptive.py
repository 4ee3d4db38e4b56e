"""Adaptive adversaries as wrappers: the classes that users subclass."""

import dataclasses
import inspect
import math
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arms.game import ArmsGame
from bandit_envs.arms.layers import Layer, range_check
from bandit_envs.arrays import Keys, Vector
from bandit_envs.checks import interval, overrides, whole
from bandit_envs.core.layers import Hooks, SingleRunLayer, State
from bandit_envs.core.ledger import PerRun
from bandit_envs.core.policy_function import as_array
from bandit_envs.draws import BatchGenerator
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env
from bandit_envs.kernels import Steps
from bandit_envs.kernels.steps import Values


class ArmsWrapper(GameWrapper[ArmsGame]):
    """Changes a K-armed game."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._beneath = self.game_beneath(ArmsGame, "K-armed")


class _Adversary(ArmsWrapper):
    reads_policy = True
    replaces_losses = False
    """Whether nothing of the wrapped game's losses is left, so that agents are told of no noise."""

    def __init__(self, env: Env, loss_range: tuple[float, float] | None = None) -> None:
        super().__init__(env)
        wrapped = self._beneath.arm_range
        self.loss_range = wrapped if loss_range is None else interval("loss_range", loss_range)

    def choose_losses(self, p: np.ndarray, losses: np.ndarray) -> ArrayLike:
        """Return this round's losses, given p_t and the wrapped game's losses."""
        raise NotImplementedError(f"{type(self).__name__} must define choose_losses(p, losses)")

    def observe(self, arm: PerRun, losses: np.ndarray) -> None:
        """Take note of the arm played, and of the round's losses."""

    def as_layer(self) -> Layer:
        raise NotImplementedError

    def change(self, game: ArmsGame) -> ArmsGame:
        layers = (*game.layers, self.as_layer())
        # A range of another width means that the noise has been scaled, or cut.
        is_as_wide = math.isclose(np.ptp(self.loss_range), np.ptp(game.arm_range))
        keeps_noise = game.keeps_noise and is_as_wide and not self.replaces_losses
        return dataclasses.replace(
            game, layers=layers, layer_range=self.loss_range, keeps_noise=keeps_noise
        )


class BatchAdversary(_Adversary):
    """Sets each round's losses for many runs at once, from p_t and the past.

    Fill in `choose_losses`, and `start` and `observe` if it has a memory. Runs are on the first
    axis: ``p`` and ``losses`` are ``[runs, K]``, and ``arm`` is ``[runs]``. It wraps a single
    environment or a native vector one. Set ``reads_policy = False`` if it needs no p_t. If
    `choose_losses` takes ``context``, that is this round's, as the agent saw it.

    Args:
        env: Any K-armed environment. The wrapper keeps its action mode.
        loss_range: The range of the losses that it sets, if not the wrapped game's.

    Example:
        >>> import gymnasium as gym
        >>> class Crowding(BatchAdversary):
        ...     def choose_losses(self, p, losses):
        ...         return (losses + p) / 2
        >>> env = Crowding(gym.make("StochasticBandit-v0", means=[0, 0], actions="distribution"))
        >>> _ = env.reset(seed=0)
        >>> env.step([1, 0])[0]
        array([0.5])
    """

    def start(self, runs: int, rng: BatchGenerator) -> None:
        """Begin this many runs. ``rng`` draws from each run's own stream."""

    def as_layer(self) -> Layer:
        return _BatchHooks(self)


class AdaptiveAdversary(_Adversary):
    """Sets one run's losses from p_t and the past, never from this round's arm.

    It is `BatchAdversary` for one run at a time, and far slower: ``p`` and ``losses`` are vectors,
    and ``arm`` is an int. With ``reads_policy = False``, ``p`` is NaN where none was declared.

    Args:
        env: Any K-armed environment. The wrapper keeps its action mode.
        loss_range: The range of the losses that it sets, if not the wrapped game's.

    Example:
        >>> class Crowding(AdaptiveAdversary):
        ...     def choose_losses(self, p, losses):
        ...         return p
        >>> play(Crowding(gym.make("StochasticBandit-v0", arms=2, horizon=10)), "uniform").loss
        5.0
    """

    def start(self, rng: np.random.Generator) -> None:
        """Begin an episode. ``rng`` is the adversary's own stream for this seed."""

    def as_layer(self) -> Layer:
        return _OneRunHooks(self)


Adversary = TypeVar("Adversary", bound=_Adversary)


class _ArmsHooks(Hooks[Adversary], Layer):
    """Calls an adversary's methods, which get copies, to keep or edit."""

    shown_runs: int | slice
    """The index that takes what the adversary is shown from an array with runs first."""

    def __init__(self, adversary: Adversary) -> None:
        super().__init__(adversary)
        self.reads_policy = adversary.reads_policy

    def watch_generators(self, rng: np.random.Generator | BatchGenerator) -> State:
        """Return a state in which `_note_draws` can tell whether the adversary has drawn."""
        generators = rng, self.adversary.np_random
        return {"first_positions": [(x, _position(x)) for x in generators]}

    def choosing(self, state: State, shown: Values) -> Steps:
        adversary = self.adversary
        p = shown["p"].T[self.shown_runs]
        losses = shown["losses"].T[self.shown_runs]
        name = f"{type(adversary).__name__}.choose_losses"
        takes_context = "context" in inspect.signature(adversary.choose_losses).parameters

        def context() -> np.ndarray:
            if "observations" not in shown:
                return np.empty((*p.shape[:-1], 0))
            return shown["observations"]()[self.shown_runs, 1:]

        def choose(t: int) -> None:
            if t == 0:  # Its own `reset` may have drawn since `start`.
                _note_draws(state)
            more = {"context": context()} if takes_context else {}
            chosen = as_array(name, adversary.choose_losses(p.copy("K"), losses.copy("K"), **more))
            if chosen.shape != losses.shape:
                raise ValueError(
                    f"{name} must return {losses.shape[-1]} numbers a run, one an arm, of shape "
                    f"{losses.shape}, but in round {t} it gave shape {chosen.shape}"
                )
            losses[:] = chosen

        return [choose, range_check(shown["losses"], adversary.loss_range, name)]

    def observing(self, state: State, shown: Values) -> Steps:
        if not overrides(self.adversary, _Adversary, "observe"):
            return []
        arms = shown["arm"]
        losses = shown["losses"].T[self.shown_runs]

        def observe(t: int) -> None:
            played = arms.copy() if self.batchable else arms.item()
            self.adversary.observe(played, losses.copy("K"))

        return [observe]


class _BatchHooks(_ArmsHooks[BatchAdversary]):
    batchable = True
    shown_runs = slice(None)

    def start(self, keys: Keys) -> State:
        rng = BatchGenerator(keys)
        state = self.watch_generators(rng)
        self.adversary.start(len(keys), rng)
        _note_draws(state)
        return state


class _OneRunHooks(_ArmsHooks[AdaptiveAdversary]):
    shown_runs = 0

    def start(self, keys: Keys) -> State:
        if isinstance(self.adversary, CompiledAdversary):
            self.adversary.restart_kernels(keys[0])
        rng = np.random.default_rng(keys[0])
        state = self.watch_generators(rng)
        self.adversary.start(rng)
        _note_draws(state)
        return state


def _position(rng: np.random.Generator | BatchGenerator) -> object:
    return rng.drawn if isinstance(rng, BatchGenerator) else rng.bit_generator.state


def _note_draws(state: State) -> None:
    """Runs that differ in something drawn before round 0 have no pseudo-regret."""
    state["draws_instance"] = any(
        _position(rng) != first for rng, first in state["first_positions"]
    )


class CompiledAdversary(AdaptiveAdversary):
    """An adversary that is a `Layer` of kernels, set by `adopt`.

    The game runs those kernels directly. In a subclass that overrides a method of
    `AdaptiveAdversary`, the inherited methods run them on a batch of one.

    Example:
        >>> from bandit_envs.arms.layers import Layer
        >>> from bandit_envs.arrays import Matrix
        >>> from bandit_envs.kernels import kernel
        >>> @kernel
        ... def spoil_first(losses: Matrix) -> None:
        ...     for run in range(losses.shape[1]):
        ...         losses[0, run] = 1
        >>> env = CompiledAdversary(gym.make("StochasticBandit-v0", means=[0, 0]))
        >>> env.adopt(Layer(spoil_first))
        >>> play(env, "uniform").best_action
        1
    """

    reads_policy = False

    def adopt(self, layer: Layer) -> None:
        layer.loss_range = self.loss_range
        self.reads_policy = self.reads_policy or layer.reads_policy
        self._layer = layer
        self.restart_kernels(0)

    def restart_kernels(self, key: int | np.uint64) -> None:
        """Begin the run that the inherited methods play."""
        self._single_run = SingleRunLayer(self._layer, key)

    def as_layer(self) -> Layer:
        if overrides(self, CompiledAdversary, "start", "choose_losses", "observe"):
            return super().as_layer()
        return self._layer

    def choose_losses(self, p: Vector, losses: Vector) -> Vector:
        return self._single_run.choose(self._beneath.sequence.arms, p=p, losses=losses)

    def observe(self, arm: int, losses: Vector) -> None:
        final = np.array(losses, dtype=np.float64).reshape(self._beneath.sequence.arms, 1)
        self._single_run.observe(arm=np.array([whole("arm", arm, 0, len(final) - 1)]), losses=final)
