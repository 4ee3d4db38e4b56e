"""The adaptive adversaries of convex games: the wrappers that users subclass."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.arrays import Keys, Matrix, Vector
from bandit_envs.checks import one_of, overrides
from bandit_envs.convex.costs.function import Function, Functions
from bandit_envs.convex.costs.written import FunctionsByRun, Written
from bandit_envs.convex.game import ConvexGame
from bandit_envs.convex.layers import ConvexLayer, Fleeing
from bandit_envs.core.layers import Hooks, SingleRunLayer, State
from bandit_envs.core.policy_function import as_array
from bandit_envs.core.simplex import ROUNDING
from bandit_envs.draws import BatchGenerator, squared_lengths
from bandit_envs.envs.game_wrapper import GameWrapper
from bandit_envs.envs.interface import Env
from bandit_envs.kernels import Steps, bind, kernel
from bandit_envs.kernels.steps import Values


class _ConvexAdversary(GameWrapper[ConvexGame]):
    bound: float | tuple[float, float] = 1.0
    """For `choose_cost`: M, or the range ``(low, high)``, of the costs that it returns."""
    lipschitz: float | None = None
    """For `choose_cost`: their Lipschitz constant, if one is known."""
    convexity: float = 0.0
    """For `choose_cost`: how strongly convex they all are."""
    smoothness: float | None = None
    """For `choose_cost`: their gradients' Lipschitz constant, if they are smooth."""

    def __init__(self, env: Env, sees: str = "past") -> None:
        super().__init__(env)
        game = self.game_beneath(ConvexGame, "convex")
        self.sees = one_of("sees", sees, ["past", "policy"])
        self.domain = game.domain
        self._writes_costs = overrides(self, _ConvexAdversary, "choose_cost")
        if self._writes_costs and (game.steered or game.feedback == "gradient"):
            raise ValueError("choose_cost replaces the costs, so no adversary or gradient can stay")
        if not (game.sequence.steerable or self._writes_costs):
            raise ValueError(
                f"{type(self).__name__} steers a cost with a drawn direction: quadratic, linear, "
                "absolute, squared or norm, with no data of yours. For any other, define "
                "choose_cost"
            )

    def choose_direction(self, y: np.ndarray, direction: np.ndarray) -> ArrayLike:
        """Return this round's direction: a vector of length at most 1, towards low cost.

        Args:
            y: The declared centre; NaN unless ``sees="policy"``.
            direction: The wrapped game's direction.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define choose_direction(y, direction) or choose_cost(y)"
        )

    def choose_cost(self, y: np.ndarray) -> Callable[[np.ndarray], ArrayLike]:
        """Or return this round's cost itself: any convex function of a point, within `bound`.

        Every function is kept, and called again for hindsight, so none may change later.
        """
        raise NotImplementedError

    def observe(self, x: np.ndarray) -> None:
        """Take note of the point played."""


class BatchConvexAdversary(_ConvexAdversary):
    """Sets each round's cost for many runs at once, from the past or from y_t.

    Fill in `choose_direction` or `choose_cost`, and `start` and `observe` if it has a memory. Runs
    are on the first axis: ``y``, ``direction`` and ``x`` are ``[runs, d]``. The function that
    `choose_cost` returns takes ``[runs, d]``, a point for each run, and gives each run's cost. It
    wraps a single environment or a native vector one.

    Args:
        env: A convex environment. `choose_direction` needs a cost with a drawn direction.
        sees: ``"past"``, the points played; or ``"policy"``, also the centre y_t, which the agent
            must then declare before each step.

    Example:
        >>> class Opposite(BatchConvexAdversary):
        ...     def choose_direction(self, y, direction):
        ...         return -y
        >>> env = Opposite(gym.make("BanditConvex-v0", cost="linear"), sees="policy")
        >>> play(env, "centre").loss
        500.0
    """

    def start(self, runs: int, rng: BatchGenerator) -> None:
        """Begin this many runs. ``rng`` draws from each run's own stream."""

    def change(self, game: ConvexGame) -> ConvexGame:
        return _BatchHooks(self).laid_over(game)


class AdaptiveConvexAdversary(_ConvexAdversary):
    """Sets each round's cost from the past or from y_t, never from this round's point.

    As it is, it puts the low costs across the centre from the agent. To write your own, fill in
    `choose_direction` or `choose_cost`, and `start` and `observe` if it has a memory. It is then
    `BatchConvexAdversary` for one run at a time, and far slower. For one made of kernels, call
    `adopt`.

    Args:
        env: A convex environment. `choose_direction` needs a cost with a drawn direction.
        sees: ``"past"``, the points played; or ``"policy"``, also the centre y_t, which the agent
            must then declare before each step.

    Example:
        >>> describe(AdaptiveConvexAdversary(gym.make("BanditConvex-v0"))).oblivious
        False
    """

    def __init__(self, env: Env, sees: str = "past") -> None:
        super().__init__(env, sees)
        self.adopt(Fleeing(self.domain.centre, sees == "policy"))

    def start(self, rng: np.random.Generator) -> None:
        """Begin an episode. ``rng`` is the adversary's own stream for this seed."""

    def choose_direction(self, y: Vector, direction: Vector) -> ArrayLike:
        """Return this round's direction: a vector of length at most 1, towards low cost.

        Args:
            y: The declared centre; NaN unless ``sees="policy"``.
            direction: The wrapped game's direction.
        """
        return self.single_run.choose(self.domain.dim, y=y, direction=direction)

    def adopt(self, layer: ConvexLayer) -> None:
        """Play by a layer of kernels, which the game runs directly unless a hook is overridden."""
        self._layer, self.single_run = layer, SingleRunLayer(layer)

    def change(self, game: ConvexGame) -> ConvexGame:
        hooks = "start", "choose_direction", "choose_cost", "observe"
        if overrides(self, AdaptiveConvexAdversary, *hooks):
            return _OneRunHooks(self).laid_over(game)
        return dataclasses.replace(game, layers=(*game.layers, self._layer))


@kernel
def _run_with_long_direction(direction: Matrix, spare: Vector) -> int:
    squared_lengths(direction, spare)
    for run in range(len(spare)):
        if not spare[run] <= (1 + ROUNDING) ** 2:
            return run
    return -1


Adversary = TypeVar("Adversary", bound=_ConvexAdversary)


class _ConvexHooks(Hooks[Adversary], ConvexLayer):
    """Calls an adversary's methods, which get copies, to keep or edit.

    If it writes the costs, its state has them as ``written``, and their ``sequence``.
    """

    shown_runs: int | slice
    """The index that takes what the adversary is shown from an array with runs first."""

    def __init__(self, adversary: Adversary) -> None:
        super().__init__(adversary)
        self.reads_policy = adversary.sees == "policy"

    def laid_over(self, game: ConvexGame) -> ConvexGame:
        sequence = self.costs(1).get("sequence", game.sequence)
        return dataclasses.replace(game, sequence=sequence, layers=(*game.layers, self))

    def costs(self, runs: int) -> State:
        """Return the state of new runs, for which no cost has been written yet."""
        adversary = self.adversary
        if not adversary._writes_costs:
            return {}
        function = Function(
            Written(),
            adversary.bound,
            lipschitz=adversary.lipschitz,
            convexity=adversary.convexity,
            smoothness=adversary.smoothness,
            batched=self.batchable,
        )
        if self.batchable:
            sequence: Functions = FunctionsByRun(function, adversary.domain, runs)
        else:
            sequence = Functions(function, adversary.domain)
        return {"written": function.cost, "sequence": sequence}

    def choosing(self, state: State, shown: Values) -> Steps:
        adversary = self.adversary
        name = type(adversary).__name__
        y = shown["y"].T[self.shown_runs]
        centre = y if self.reads_policy else np.full_like(y, np.nan)
        direction = shown["direction"].T[self.shown_runs]

        def choose_cost(t: int) -> None:
            cost = adversary.choose_cost(centre.copy("K"))
            if not callable(cost):
                raise ValueError(f"{name}.choose_cost must return a function of x, got {cost!r}")
            state["written"].rounds[t:] = [cost]

        def choose_direction(t: int) -> None:
            output = adversary.choose_direction(centre.copy("K"), direction.copy("K"))
            chosen = as_array(f"{name}.choose_direction", output)
            if chosen.shape != direction.shape:
                raise ValueError(
                    f"{name}.choose_direction must return {y.shape[-1]} numbers a run, of shape "
                    f"{direction.shape}, but in round {t} it gave shape {chosen.shape}"
                )
            direction[:] = chosen

        def explain(run: int, t: int) -> str:
            chosen = shown["direction"][:, run]
            advice = '. y is NaN unless sees="policy"' if np.isnan(chosen).any() else ""
            return (
                f"{name}.choose_direction must return {len(chosen)} finite numbers of length at "
                f"most 1, but in round {t} it gave {chosen}{advice}"
            )

        if adversary._writes_costs:
            return [choose_cost]
        return [choose_direction, bind(_run_with_long_direction, shown, explain)]

    def observing(self, state: State, shown: Values) -> Steps:
        if not overrides(self.adversary, _ConvexAdversary, "observe"):
            return []
        x = shown["x"].T[self.shown_runs]
        return [lambda t: self.adversary.observe(x.copy("K"))]


class _BatchHooks(_ConvexHooks[BatchConvexAdversary]):
    batchable = True
    shown_runs = slice(None)

    def start(self, keys: Keys) -> State:
        self.adversary.start(len(keys), BatchGenerator(keys))
        return self.costs(len(keys))


class _OneRunHooks(_ConvexHooks[AdaptiveConvexAdversary]):
    """The adversary's inherited methods play its layer of kernels, which must follow the run."""

    shown_runs = 0

    def __init__(self, adversary: AdaptiveConvexAdversary) -> None:
        super().__init__(adversary)
        self.reads_policy = self.reads_policy or adversary.single_run.layer.reads_policy

    def start(self, keys: Keys) -> State:
        self.adversary.single_run = SingleRunLayer(self.adversary.single_run.layer, keys[0])
        self.adversary.start(np.random.default_rng(keys[0]))
        return self.costs(1)

    def observing(self, state: State, shown: Values) -> Steps:
        def follow(t: int) -> None:
            self.adversary.single_run.observe(x=shown["x"], direction=shown["direction"])

        steps = super().observing(state, shown)
        return steps if self.adversary._writes_costs else [follow, *steps]
