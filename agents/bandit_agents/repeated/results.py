"""What a tournament gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bandit_agents.comparison.showing.text import game_name, printable
from bandit_agents.comparison.statistics.estimates import estimate, runs_needed
from bandit_agents.repeated.paths import SeatPath
from bandit_envs.checks import one_of
from bandit_envs.files import FigureFile, finished

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OWN_SCORES = ("loss", "regret", "swap_regret")
SCORES = (*OWN_SCORES, "nash_conv", "last_nash_conv", "coarse_gap", "correlated_gap")
_SEAT = ["pairing", "seat", "agent", "feedback", "repeatable"]


@dataclass(eq=False, repr=False)
class Tournament:
    """The results of `tournament`.

    Attributes:
        runs: A row for each ``pairing``, ``run`` (with its ``seed``) and ``seat`` (with its
            ``agent``, and the ``feedback`` that it was given). It has the player's total ``loss``,
            ``regret`` and ``swap_regret``, and the run's ``nash_conv``, ``last_nash_conv``,
            ``coarse_gap`` and ``correlated_gap``, as in `JointScore`. If some agent is not
            ``repeatable``, a column says which.
        paths: For each pairing, every seat's play in run 0.

    Example:
        >>> runs = tournament("matching-pennies", ["exp3"], runs=1).runs
        >>> runs.seat.tolist(), round(runs.loss.sum())
        ([0, 1], 1000)
    """

    game: str
    horizon: int
    runs: pd.DataFrame
    paths: dict[str, list[SeatPath]]
    arm_names: tuple[str, ...] | None = None

    @property
    def _seat_columns(self) -> list[str]:
        return [name for name in _SEAT if name in self.runs]

    def summary(self) -> pd.DataFrame:
        """Return a row for each pairing and seat, with each score's mean and its ``_stderr``.

        ``_low`` and ``_high`` are the ends of its 95% interval. ``runs_needed`` is as in
        `Results.summary`.
        """
        rows = []
        for seat, own in self.runs.groupby(self._seat_columns, sort=False):
            row = dict(zip(self._seat_columns, seat, strict=True)) | {"runs": len(own)}
            for score in SCORES:
                mean = estimate(own[score].to_numpy()[None])
                low, high = mean.interval()
                row |= {score: mean.mean, f"{score}_stderr": mean.stderr}
                row |= {f"{score}_low": low, f"{score}_high": high}
            rows.append(row | {"runs_needed": runs_needed(own["regret"].to_numpy())})
        return pd.DataFrame(rows)

    def plot(
        self, path: FigureFile | None = None, pairings: str | Iterable[str] | None = None
    ) -> "Figure":
        """Draw each player's p_t and average play in run 0, and save the figure to ``path``.

        Args:
            pairings: Those to draw, by name, as in ``"exp3 vs ucb1"``. By default all.
        """
        from bandit_agents.repeated.plots import plot_paths

        asked = [pairings] if isinstance(pairings, str) else pairings or self.paths
        paths = {name: self.paths[one_of("pairing", name, self.paths)] for name in asked}
        figure = plot_paths(
            paths, self.summary(), game_name(self.game, self.horizon), self.arm_names
        )
        return finished(figure, path)

    def __repr__(self) -> str:
        means = self.summary()[[*self._seat_columns, *SCORES]]
        return means.map(printable).to_string(index=False, float_format="{:.4g}".format)
