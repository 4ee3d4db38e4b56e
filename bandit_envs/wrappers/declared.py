"""`DeclaredPolicy`: p_t reaches the adversary from any library, with no hook in its loop."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Self, cast

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from bandit_envs.core.policy_function import PolicyFunction
from bandit_envs.envs.interface import Env, Envs, Outcome, declare, describe
from bandit_envs.envs.single import BanditEnv
from bandit_envs.envs.specs import Shared, unshared
from bandit_envs.envs.vector import Transitions
from bandit_envs.wrappers.actions import action_wrapper
from bandit_envs.wrappers.autoreset import EpisodeWrapper

Function = Callable[..., Any]


class DeclaredPolicy(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Declares ``fn(obs)`` as p_t before each step, for the observation that it last returned.

    ``fn`` must be the policy that draws the arm, and the environment tests that it is. It is
    called as the step is taken, so a network is read as it is trained. Put this wrapper over any
    that change the observation. On a single environment, it gives way to a p_t that was declared
    for the step. Given a vector environment, it makes a `VectorDeclaredPolicy`.

    Args:
        fn: Maps observations, ``[runs, d]``, to p_t, ``[runs, K]``; in a convex game, to the
            centre of play. A torch module is called in its own dtype and without gradients.
        logits: It returns logits, whose softmax is p_t.
        start: ``start(runs)`` is each episode's first state. ``fn(obs, state)`` then returns
            ``(output, state)``.

    Example:
        >>> import gymnasium as gym
        >>> game = gym.make("AdaptiveEXP3Adversary-v0", actions="arm")
        >>> env = DeclaredPolicy(game, lambda obs: [[0.5, 0.5]] * len(obs))
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[0]
        array([1.])
    """

    def __new__(cls, env: Env | Envs | None = None, *args: Any, **kwargs: Any) -> Self:
        if isinstance(env, VectorEnv):
            return cast(Self, VectorDeclaredPolicy(env, *args, **kwargs))
        return super().__new__(cls)

    def __init__(
        self,
        env: Env,
        fn: Function,
        *,
        logits: bool = False,
        start: Function | None = None,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise TypeError(
                f"DeclaredPolicy wraps Gymnasium's environments, got {env!r}. For another "
                "library's pool, wrap each environment in the function that makes it"
            )
        self._policy = _Policy(env, 1, PolicyFunction(unshared(fn), logits, unshared(start)))
        # A copy of the spec must not copy the network, which would then be left behind in training.
        RecordConstructorArgs.__init__(
            self, fn=Shared(unshared(fn)), logits=logits, start=Shared(unshared(start))
        )
        gym.Wrapper.__init__(self, env)
        self._has_ended = False

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self._policy.see([observation], np.ones(1, dtype=bool))
        self._has_ended = False
        return observation, info

    def step(self, action: ArrayLike) -> Outcome:
        with self._policy.declared():
            result = self.env.step(action)
        # A step after the last comes only with Autoreset beneath, and begins a new episode.
        self._policy.see([result[0]], np.ones(1, dtype=bool) if self._has_ended else None)
        self._has_ended = result[2] or result[3]
        return result


class VectorDeclaredPolicy(EpisodeWrapper):
    """`DeclaredPolicy` for a native, sync or async vector environment.

    Example:
        >>> envs = gym.make_vec("AdaptiveGreedyAdversary-v0", 2, actions="arm")
        >>> envs = VectorDeclaredPolicy(envs, lambda obs: [[0.6, 0.4]] * len(obs))
        >>> _ = envs.reset(seed=0)
        >>> envs.step([0, 1])[1]
        array([-1., -0.])
    """

    def __init__(
        self,
        env: Envs,
        fn: Function,
        *,
        logits: bool = False,
        start: Function | None = None,
    ) -> None:
        super().__init__(env)
        self._policy = _Policy(env, env.num_envs, PolicyFunction(fn, logits, start))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        restarted = self.whom_reset_restarts(options)
        observations, info = self.env.reset(seed=seed, options=options)
        self.note_reset(restarted)
        self._policy.see(observations, restarted)
        return observations, info

    def step(self, actions: ArrayLike) -> Transitions:
        with self._policy.declared():
            result = self.env.step(actions)
        self._policy.see(result[0], self.whom_step_restarted(*result[2:]))
        return result


class _Policy:
    """A user's function, and the observations on which the next actions are being chosen."""

    def __init__(self, env: Env | Envs, runs: int, function: PolicyFunction) -> None:
        game = describe(env)
        if not game.takes_declared:
            raise ValueError(
                'DeclaredPolicy is for a policy that sends arms: make the game with actions="arm"'
            )
        if wrapper := action_wrapper(env):
            raise ValueError(
                f"{type(wrapper).__name__} changes the action, so the game would be told a policy "
                "that it does not meet. Put DeclaredPolicy beneath it, with a function that gives "
                "the policy over the game's own actions"
            )
        function.require_fit(game)
        self._function = function
        self._shape = (runs, game.width)
        self._env = env
        self._observations: np.ndarray | None = None

    def see(self, observations: ArrayLike, restarted: np.ndarray | None) -> None:
        if self._observations is None or (restarted is not None and restarted.all()):
            self._function.begin(self._shape[0])
        elif restarted is not None:
            self._function.restart(restarted)
        self._observations = np.array(observations)
        self._was_refused = False

    @contextlib.contextmanager
    def declared(self) -> Iterator[None]:
        """Declare the policy for a step. If the step is refused, it can be taken again."""
        if self._observations is None:
            raise ResetNeeded("call reset() on the DeclaredPolicy wrapper first")
        state_before = self._function.state
        base = self._env.unwrapped
        # Under `play` or `compare`, the agent that is playing has already declared its own.
        gives_way = isinstance(base, BanditEnv) and base.bandit_policy is not None
        declares = not gives_way or self._was_refused
        try:
            policies = self._function(self._observations.copy())
            if policies.shape != self._shape:
                raise ValueError(
                    f"{self._function.name} must return a row for each observation, of shape "
                    f"{self._shape} in all, but it gave shape {policies.shape}"
                )
            if declares:
                declare(self._env, policies[0] if isinstance(base, BanditEnv) else policies)
            yield
        except Exception:
            self._function.state = state_before
            self._was_refused = declares
            raise
