"""The adaptive adversary of convex games: the wrapper that users subclass."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import numeric, one_of, overrides
from bandit_envs.convex.costs.function import Function
from bandit_envs.convex.game import ConvexGame
from bandit_envs.convex.layers import ConvexLayer, Fleeing
from bandit_envs.core.layers import Hooks, SingleRunLayer, State
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env
from bandit_envs.kernels import Steps
from bandit_envs.kernels.steps import Values


class AdaptiveConvexAdversary(GameWrapper[ConvexGame]):
    """Sets each round's cost from the past or from y_t, never from this round's point.

    As it is, it puts the low costs across the centre from the agent. To write your own, fill in
    `choose_direction` or `choose_cost`, and `start` and `observe` if it has a memory. For one made
    of kernels, call `adopt`.

    Args:
        env: A convex environment. `choose_direction` needs a cost with a drawn direction.
        sees: ``"past"``, the points played; or ``"policy"``, also the centre y_t, which the agent
            must then declare before each step.

    Example:
        >>> describe(AdaptiveConvexAdversary(gym.make("BanditConvex-v0"))).oblivious
        False
    """

    def __init__(self, env: Env, sees: str = "past") -> None:
        super().__init__(env)
        game = self.game_beneath(ConvexGame, "convex")
        self.sees = one_of("sees", sees, ["past", "policy"])
        self.domain = game.domain
        self._writes_costs = overrides(self, AdaptiveConvexAdversary, "choose_cost")
        if self._writes_costs and (game.steered or game.feedback == "gradient"):
            raise ValueError("choose_cost replaces the costs, so no adversary or gradient can stay")
        if not (game.sequence.steerable or self._writes_costs):
            raise ValueError(
                f"{type(self).__name__} steers a cost with a drawn direction: quadratic, linear, "
                "absolute, squared or norm, with no data of yours. For any other, define "
                "choose_cost"
            )
        self.adopt(Fleeing(game.domain.centre, sees == "policy"))

    bound: float | tuple[float, float] = 1.0
    """For `choose_cost`: M, or the range ``(low, high)``, of the costs that it returns."""
    lipschitz: float | None = None
    """For `choose_cost`: their Lipschitz constant, if one is known."""
    convexity: float = 0.0
    """For `choose_cost`: how strongly convex they all are."""
    smoothness: float | None = None
    """For `choose_cost`: their gradients' Lipschitz constant, if they are smooth."""

    def start(self, rng: np.random.Generator) -> None:
        """Begin an episode. ``rng`` is the adversary's own stream for this seed."""

    def choose_direction(self, y: Vector, direction: Vector) -> ArrayLike:
        """Return this round's direction: a vector of length at most 1, towards low cost.

        Args:
            y: The declared centre; NaN unless ``sees="policy"``.
            direction: The wrapped game's direction.
        """
        return self.single_run.choose(self.domain.dim, y=y, direction=direction)

    def choose_cost(self, y: Vector) -> Callable[[Vector], float]:
        """Or return this round's cost itself: any convex function of a point, within `bound`.

        Every function is kept, and called again for hindsight, so none may change later.
        """
        raise NotImplementedError

    def observe(self, x: Vector) -> None:
        """Take note of the point played."""

    def adopt(self, layer: ConvexLayer) -> None:
        """Play by a layer of kernels, which the game runs directly unless a hook is overridden."""
        self._layer, self.single_run = layer, SingleRunLayer(layer)

    def change(self, game: ConvexGame) -> ConvexGame:
        hooks = "start", "choose_direction", "choose_cost", "observe"
        if not overrides(self, AdaptiveConvexAdversary, *hooks):
            return dataclasses.replace(game, layers=(*game.layers, self._layer))
        layer = _ConvexHooks(self)
        sequence = game.sequence
        if self._writes_costs:
            written = Function(
                layer.cost,
                self.bound,
                lipschitz=self.lipschitz,
                convexity=self.convexity,
                smoothness=self.smoothness,
            )
            sequence = written.on(game.domain, game.horizon)
        return dataclasses.replace(game, sequence=sequence, layers=(*game.layers, layer))


class _ConvexHooks(Hooks[AdaptiveConvexAdversary], ConvexLayer):
    """An adversary's methods get copies, to keep or edit."""

    def __init__(self, adversary: AdaptiveConvexAdversary) -> None:
        super().__init__(adversary)
        self.reads_policy = adversary.sees == "policy" or adversary.single_run.layer.reads_policy
        self._costs: list[Callable[[Vector], float]] = []

    def cost(self, t: int, x: Vector) -> float:
        return self._costs[t](x)

    def start(self, keys: Keys) -> State:
        self._costs = []
        self.adversary.single_run = SingleRunLayer(self.adversary.single_run.layer, keys[0])
        self.adversary.start(np.random.default_rng(keys[0]))
        return {}

    def choosing(self, state: State, shown: Values) -> Steps:
        return [functools.partial(self._choose, shown["y"][:, 0], shown["direction"][:, 0])]

    def observing(self, state: State, shown: Values) -> Steps:
        return [functools.partial(self._observe, shown["x"], shown["direction"])]

    def _choose(self, y: Vector, direction: Vector, t: int) -> None:
        adversary = self.adversary
        name = type(self.adversary).__name__
        centre = y.copy() if self.reads_policy else np.full(len(y), np.nan)
        if adversary._writes_costs:
            cost = adversary.choose_cost(centre)
            if not callable(cost):
                raise ValueError(f"{name}.choose_cost must return a function of x, got {cost!r}")
            self._costs[t:] = [cost]
            return
        what = f"{name}.choose_direction"
        chosen = numeric(what, adversary.choose_direction(centre, direction.copy()))
        if chosen.shape != (len(y),) or not np.linalg.norm(chosen) <= 1 + ROUNDING:
            raise ValueError(
                f"{what} must return {len(y)} finite numbers of length at most 1, got {chosen}"
                + ('. y is NaN unless sees="policy"' if np.isnan(chosen).any() else "")
            )
        direction[:] = chosen

    def _observe(self, x: Matrix, direction: Matrix, t: int) -> None:
        adversary = self.adversary
        if not adversary._writes_costs:
            adversary.single_run.observe(x=x, direction=direction)
        adversary.observe(x[:, 0].copy())
