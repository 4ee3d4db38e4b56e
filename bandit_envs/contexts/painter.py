"""Draws an episode with contexts: the agent's loss beside its comparator's, and the regret."""

from typing import TYPE_CHECKING

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.core.rendering import Painter

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ContextPainter(Painter):
    """Its text is that of the K-armed game, and a line more."""

    def __init__(self, arms_painter: Painter, comparator: str) -> None:
        super().__init__(arms_painter.batch, arms_painter.run, arms_painter.horizon)
        self._arms_painter = arms_painter
        self._comparator = comparator

    def snapshot(self) -> Vector:
        scores = self.batch.scores()
        return np.array([scores["loss"][self.run], scores["best_loss"][self.run]])

    def text(self) -> str:
        _, best = self.snapshot()
        return f"{self._arms_painter.text()}\nregret is to the {self._comparator}: loss {best:.6g}"

    def draw(self, figure: "Figure", rounds: Vector, history: Matrix) -> None:
        paid, best = history.T
        top, bottom = figure.subplots(2, sharex=True)
        top.plot(rounds, paid, color="black", label="agent")
        top.plot(rounds, best, label=self._comparator)
        top.set(ylabel="total loss", xlim=(0, self.horizon))
        top.legend(loc="upper left", frameon=False)
        bottom.plot(rounds, paid - best, color="black")
        bottom.set(ylabel="regret", xlabel="round")
