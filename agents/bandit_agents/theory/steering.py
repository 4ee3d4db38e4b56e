"""Copies of a plain agent that draw other arms than the original would."""

import copy
import random
from typing import Any

import numpy as np


class _Steered(np.random.Generator):
    """Steers the usual ways of drawing from p to one arm, however unlikely that arm is.

    It only proposes: the caller checks which arm the agent then plays.
    """

    arm: int | None = None
    weights: Any = None

    def choice(self, a: Any, size: Any = None, *args: Any, **kwargs: Any) -> Any:
        drawn = super().choice(a, size, *args, **kwargs)
        steered = self.arm is not None and self.arm in (range(a) if np.ndim(a) == 0 else list(a))
        return self.arm if steered and size is None else drawn

    def random(self, *args: Any, **kwargs: Any) -> Any:
        if self.arm is None or self.weights is None or args or kwargs:
            return super().random(*args, **kwargs)
        return self.weights[: self.arm].sum() + self.weights[self.arm] / 2

    def uniform(self, *args: Any, **kwargs: Any) -> Any:
        return super().uniform(*args, **kwargs) if args or kwargs else self.random()

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Steered":
        return _Steered(np.random.PCG64(0))


def steered_copy(agent: Any, env: Any, attempt: int, arm: int | None, p: Any) -> Any:
    """Copy an agent, and give its generators a new seed. They favour ``arm``, if it is given."""
    memo: dict[int, Any] = {id(env): env}
    twin = copy.deepcopy(agent, memo)
    plain = [key for key, part in memo.items() if type(part) is np.random.Generator]
    if plain:
        memo = {id(env): env} | {key: _Steered(np.random.PCG64(0)) for key in plain}
        twin = copy.deepcopy(agent, memo)
    for place, part in enumerate(memo.values()):
        seed = attempt * len(memo) + place
        if isinstance(part, _Steered):
            part.bit_generator.state = np.random.PCG64(seed).state
            part.arm, part.weights = arm, p
        elif isinstance(part, random.Random | np.random.RandomState):
            part.seed(seed)
    return twin
