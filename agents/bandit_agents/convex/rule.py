"""What a compiled convex agent is made of."""

from collections.abc import Sequence
from typing import Any

from bandit_envs.kernels import Kernel


class Rule:
    """A convex agent, tuned to one game: its kernels, and the values that they name.

    Every kernel may name ``t``, from 0; the random stream's ``keys``; ``spare``, a number a run to
    work in; and the centre of play ``y[coordinate, run]``, which starts at the domain's centre.
    Points and costs are in the user's own units.

    Args:
        propose: Writes ``points[query, coordinate, run]``.
        update: Moves y, given ``loss[run]``. With more feedback it may name ``values[query, run]``
            or ``gradient[coordinate, run]``.
        scale: After each update, y is projected onto the domain shrunk by this. ``None`` for a
            rule that keeps y inside by itself.
        recalled: For a rule that can learn from late losses, the names of the state that
            ``propose`` writes for ``update``. That is then played once for each loss that arrives,
            with this state as it was in the loss's own round, and with the present ``t``.
        values: Constants, and state that is declared with `zeros`.
    """

    def __init__(
        self,
        propose: Kernel,
        update: Kernel | None = None,
        *,
        scale: float | None = 1.0,
        recalled: Sequence[str] | None = None,
        **values: Any,
    ) -> None:
        self.propose, self.update, self.scale = propose, update, scale
        self.recalled = recalled
        self.values = values
