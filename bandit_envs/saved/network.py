"""An adversary that is a small neural network, as reinforcement learning finds one."""

import reprlib
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from bandit_envs.arrays import Grid, Keys, Matrix, aligned
from bandit_envs.checks import MAX_LOSS, numeric
from bandit_envs.core.layers import State
from bandit_envs.elementary import exp, multiply_add
from bandit_envs.kernels import Steps, bind, kernel
from bandit_envs.kernels.steps import Values
from bandit_envs.saved.population import ArmsPopulation, draw_loss
from bandit_envs.saved.view import past_state, remember, view_size, write_view


@kernel
def apply_layer(weights: Grid, inputs: Matrix, units: Matrix) -> None:
    """A unit's row of ``weights`` ends with its bias."""
    runs = inputs.shape[1]
    for i, unit in enumerate(units):
        for run in range(runs):
            unit[run] = weights[i, -1]
        for j in range(len(inputs)):
            weight = weights[i, j]
            for run in range(runs):
                unit[run] = multiply_add(weight, inputs[j, run], unit[run])
        for run in range(runs):
            unit[run] = 1 - 2 / (1 + exp(min(2 * unit[run], 700.0)))


@kernel
def choose_by_output(output: Matrix, keys: Keys, t: int, losses: Matrix) -> None:
    arms, runs = losses.shape
    for i in range(arms):
        for run in range(runs):
            losses[i, run] = draw_loss((1 + output[i, run]) / 2, 1.0, keys[run], t * arms + i)


class Network(ArmsPopulation):
    """Layers of tanh units read the view of ``AdversaryGame-v0``.

    A layer has a row a unit: its weights, and then its bias. The last has a unit an arm, whose
    output y gives that arm a Bernoulli loss of mean (1 + y) / 2. A batch holds one member.
    """

    choose_kernel = choose_by_output
    observe_kernel = remember
    reads_policy = True

    def member(self, layers: Sequence[ArrayLike]) -> dict[str, Any]:
        if not isinstance(layers, list | tuple):
            raise ValueError(f"layers must be a list of tables, got {reprlib.repr(layers)}")
        self._layers: list[Matrix] = []
        widths = [view_size(self.width)]
        for given in layers:
            layer = numeric("a layer", given)
            if layer.shape[1:] != (widths[-1] + 1,) or not (abs(layer) <= MAX_LOSS).all():
                raise ValueError(
                    f"layer {len(widths) - 1} must be rows of {widths[-1] + 1} finite numbers, "
                    f"got shape {layer.shape}"
                )
            self._layers.append(layer.copy())
            widths.append(len(layer))
        if widths[-1] != self.width:
            raise ValueError(f"the last layer must have {self.width} units, got {widths[-1]}")
        self.values = past_state(self.width, self.horizon)
        return {}

    def choosing(self, state: State, shown: Values) -> Steps:
        runs = len(state["keys"])
        inputs = aligned(view_size(self.width), runs)
        steps: Steps = [bind(write_view, {**state, **shown, "view": inputs})]
        for weights in self._layers:
            units = aligned(len(weights), runs)
            steps.append(bind(apply_layer, {"weights": weights, "inputs": inputs, "units": units}))
            inputs = units
        return [*steps, *super().choosing(state | {"output": inputs}, shown)]
