"""Draws a K-armed episode: p_t, each arm's losses, and the regret so far."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bandit_envs.arms.feedback import PlayedRound
from bandit_envs.arrays import Matrix, Vector
from bandit_envs.core.rendering import Painter, Runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ARMS = 10
_BAR = 20
_NAME_LENGTH = 10


def _shown(totals: Vector) -> np.ndarray:
    """The arms that fit in a frame: those with the least loss, in their own order."""
    return np.sort(totals.argsort(kind="stable")[:_SHOWN_ARMS])


class ArmsRuns(Runs, Protocol):
    """What the painter reads of a K-armed batch."""

    @property
    def round(self) -> PlayedRound: ...

    def arm_totals(self) -> Matrix: ...


class ArmsPainter(Painter):
    batch: ArmsRuns

    def __init__(
        self,
        batch: ArmsRuns,
        run: int,
        horizon: int,
        names: Sequence[str] | None,
        thresholds: list[float],
    ) -> None:
        super().__init__(batch, run, horizon)
        self._names = names
        self._thresholds = thresholds

    def snapshot(self) -> Vector:
        """The agent's total, then each arm's, and then p_t."""
        paid = self.batch.scores()["loss"][self.run]
        totals = self.batch.arm_totals()[:, self.run]
        return np.concatenate([[paid], totals, self.batch.round.policy[:, self.run]])

    def text(self) -> str:
        batch, run = self.batch, self.run
        totals = batch.arm_totals()[:, run]
        lines = [f"{'arm':>5}  {'p_t':<{_BAR + 6}}  {'last loss':>10}  {'total':>10}"]
        for arm in _shown(totals):
            p = batch.round.policy[arm, run]
            bar = "-" if np.isnan(p) else f"{p:.3f} {'#' * round(p * _BAR)}"
            loss = batch.round.losses[arm, run]
            line = f"{arm:>5}  {bar:<{_BAR + 6}}  {loss:>10.4g}  {totals[arm]:>10.6g}"
            lines.append(f"{line}  {self._names[arm]!r}" if self._names else line)
        lines += [f"the adversary's threshold on p_t[0]: {level:.3f}" for level in self._thresholds]
        return "\n".join(lines)

    def draw(self, figure: "Figure", rounds: Vector, history: Matrix) -> None:
        paid = history[:, 0]
        totals, p = np.split(history[:, 1:], 2, axis=1)
        top, middle, bottom = figure.subplots(3, sharex=True)
        figure.subplots_adjust(left=0.11, right=0.83, top=0.92, bottom=0.08, hspace=0.12)
        for arm in _shown(totals[-1]):
            label = f"{arm}: {self._names[arm][:_NAME_LENGTH]}" if self._names else f"arm {arm}"
            top.plot(rounds, p[:, arm], linewidth=1, label=label)
            middle.plot(rounds, totals[:, arm], linewidth=1)
        for level in self._thresholds:
            top.axhline(level, color="crimson", linestyle="--", linewidth=1, label="threshold")
        if np.isnan(p).all():
            top.text(0.5, 0.5, "p_t was not declared", ha="center", transform=top.transAxes)
        (agent,) = middle.plot(rounds, paid, color="black", label="agent")
        bottom.plot(rounds, paid - totals.min(axis=1), color="black")
        top.set(ylabel="$p_t$", ylim=(-0.03, 1.03), xlim=(0, self.horizon))
        if self._thresholds and min(self._thresholds) > 0:
            # What happens at a threshold near 0 is too small to see on a linear scale.
            top.set(ylim=(min(self._thresholds) / 4, 1.2), yscale="log")
        middle.set(ylabel="total loss")
        bottom.set(ylabel="regret", xlabel="round")
        handles = [*top.get_legend_handles_labels()[0], agent]
        for text in figure.legend(handles=handles, loc="center right", frameon=False).get_texts():
            text.set_parse_math(False)
