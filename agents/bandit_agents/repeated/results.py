"""What a tournament gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from bandit_agents.comparison.showing.text import game_name, printable
from bandit_agents.repeated.paths import SeatPath
from bandit_envs.checks import one_of
from bandit_envs.files import FigureFile, write_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OWN_SCORES = ("loss", "regret", "swap_regret")
SCORES = (*OWN_SCORES, "nash_conv", "last_nash_conv", "coarse_gap", "correlated_gap")
_SEAT = ["pairing", "seat", "agent", "feedback"]


@dataclass(eq=False, repr=False)
class Tournament:
    """The results of `tournament`.

    Attributes:
        runs: A row for each ``pairing``, ``run`` (with its ``seed``) and ``seat`` (with its
            ``agent``, and the ``feedback`` that it was given). It has the player's total ``loss``,
            ``regret`` and ``swap_regret``, and the run's ``nash_conv``, ``last_nash_conv``,
            ``coarse_gap`` and ``correlated_gap``, as in `JointScore`.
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

    def summary(self) -> pd.DataFrame:
        """Return a row for each pairing and seat, with each score's mean and its ``_stderr``."""
        seats = self.runs.groupby(_SEAT, sort=False)[list(SCORES)]
        table = seats.mean().join(seats.sem().add_suffix("_stderr")).assign(runs=seats.size())
        columns = [f"{score}{suffix}" for score in SCORES for suffix in ("", "_stderr")]
        return table[["runs", *columns]].reset_index()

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
        if path is not None:
            write_figure(path, figure)
        return figure

    def __repr__(self) -> str:
        means = self.summary()[[*_SEAT, *SCORES]]
        return means.map(printable).to_string(index=False, float_format="{:.4g}".format)
