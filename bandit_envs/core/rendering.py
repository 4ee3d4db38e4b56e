"""Frames of an episode, as text or as an image."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bandit_envs.arrays import Matrix, Vector
from bandit_envs.core.ledger import Scores
from bandit_envs.fonts import add_fallback_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 20}

_KEPT_ROUNDS = 1000


class Runs(Protocol):
    """What every painter reads of a batch."""

    @property
    def t(self) -> int: ...

    def scores(self) -> Scores: ...

    def regrets(self) -> Vector: ...


class Painter(ABC):
    """Follows one run of a batch, and draws it.

    It keeps evenly spaced rounds, so memory stays flat.
    """

    def __init__(self, batch: Runs, run: int, horizon: int) -> None:
        self.batch = batch
        self.run = run
        self.horizon = horizon
        self._history: list[Vector] = []
        self._stride = 1

    @abstractmethod
    def snapshot(self) -> Vector:
        """Return the numbers to keep of the round just played."""

    @abstractmethod
    def text(self) -> str:
        """Return the lines that follow the headline in an ``ansi`` frame."""

    @abstractmethod
    def draw(self, figure: "Figure", rounds: Vector, history: Matrix) -> None:
        """Draw the snapshots, ``[kept round, number]``, of which there is at least one."""

    def record(self) -> None:
        if self.batch.t % self._stride == 0:
            self._history.append(np.append(self.batch.t, self.snapshot()))
        if len(self._history) == _KEPT_ROUNDS:
            self._history = self._history[1::2]
            self._stride *= 2

    def frame(self, mode: str | None) -> str | np.ndarray:
        scores = self.batch.scores()
        headline = (
            f"round {self.batch.t} of {self.horizon}   "
            f"loss {scores['loss'][self.run]:.6g}   regret {scores['regret'][self.run]:.6g}"
        )
        if mode == "ansi":
            return f"{headline}\n{self.text()}\n"

        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure(figsize=(8, 6.4), dpi=100)
        figure.suptitle(headline)
        if self._history:
            history = np.array(self._history)
            self.draw(figure, history[:, 0], history[:, 1:])
        add_fallback_fonts(figure)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()
