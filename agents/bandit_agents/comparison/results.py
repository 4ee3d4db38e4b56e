"""What a comparison gives: every run, the curves, and what is read from them."""

import html
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from bandit_agents.comparison.pieces import Piece
from bandit_agents.comparison.showing.tables import KEY, game_table, growth_table
from bandit_agents.comparison.showing.text import game_name, printable, quantity
from bandit_agents.comparison.statistics.estimates import (
    GAME,
    MATCH,
    by_training_seed,
    fit_growth,
    further_measures,
    growth_notes,
    summarize,
)
from bandit_agents.comparison.statistics.rankings import compare_pairs, rank_agents
from bandit_agents.comparison.statistics.tally import OWN_COLUMNS, tabulate
from bandit_agents.comparison.store.folder import Stored, load_results, save_results
from bandit_envs.checks import one_of, unknown
from bandit_envs.files import FigureFile, finished
from bandit_envs.tables.settings import parse_settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bandit_agents.comparison.showing.plots import Panels


@dataclass(eq=False, repr=False)
class Results:
    """The results of `compare` or of a study.

    Attributes:
        runs: A row a run: ``env, agent, run, seed, loss, best_loss, regret, expected_regret,
            actions`` (the action mode), ``feedback, horizon, pseudo_regret``, and any regret
            asked for. ``rounds`` is there if runs ended at different rounds, and ``policy`` if an
            agent has several. So are each swept setting, a method's ``training_seed``, and the
            pulls that were counted. So is ``repeatable``, if some agent is not.
            ``pseudo_regret`` has a meaning only as a mean over a match's runs.
        curves: A row a checkpoint: ``env, horizon, agent, round``, the mean ``regret``, its
            ``stderr``, its 95% interval ``low, high``, and the proved ``bound`` at the horizon.
            A regret that was asked for has four columns more, such as ``swap_regret_low``.
        about: Facts on the ``games``. For stored results, the manifest:
            the study, library versions and input hashes.

    Example:
        >>> results = compare("AdaptiveGreedyAdversary-v0", "ucb1", runs=3)
        >>> results.runs.regret.tolist()
        [500.0, 500.0, 500.0]
    """

    runs: pd.DataFrame
    curves: pd.DataFrame
    about: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_pieces(cls, pieces: Iterable[Piece]) -> "Results":
        return cls(*tabulate(pieces))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Results":
        """Read a folder that `save` or a study wrote. No code in it is run.

        An unfinished study gives the runs finished so far, with a warning.
        """
        return cls(*load_results(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results to a new or empty folder. Other results are never overwritten."""
        save_results(Stored(self.runs, self.curves, self.about), path)

    @property
    def swept(self) -> list[str]:
        """The columns that hold swept settings."""
        shared = self.runs.columns.intersection(self.curves.columns, sort=False)
        return [name for name in shared if name not in OWN_COLUMNS and not name.endswith("_regret")]

    def summary(self) -> pd.DataFrame:
        """Return a row for each game and agent.

        ``regret`` is the mean realized regret, with its ``stderr``, 95% interval ``low, high``,
        ``median`` and 95th percentile ``p95``. The other regrets and ``loss`` are means. If a few
        runs decide ``regret``, ``runs_needed`` is how many to play before the interval is trusted.
        ``vs_best`` is the mean difference, seed by seed, from the agent with the least regret,
        among those that have only bandit feedback and met no weaker attack.

        For a method, intervals cover its ``training_seeds`` as well as the runs, and ``iqm`` is the
        interquartile mean of the training seeds' mean regrets.
        """
        return summarize(self.runs, self.swept)

    def leaderboard(self) -> pd.DataFrame:
        """Return a row for each agent, in order of its worst case.

        Mean regrets are divided by sqrt(K T), or by d sqrt(T) in a convex game, and the means
        below count a negative one as 0. ``worst`` is the greatest, with its 95% interval
        ``worst_low, worst_high``, met on ``worst_env`` at ``worst_horizon``. ``mean`` is the mean
        over games. Agents with more than bandit ``feedback``, or that met a weaker ``attack``, come
        last, with no ``rank``. If some agent played fewer ``games``, a further ``group`` ranks all
        agents on just those.
        With methods, ``iqm`` is the interquartile mean over all games and training seeds.
        """
        return rank_agents(self.summary(), self.runs, self.about)

    def training_seeds(self) -> pd.DataFrame:
        """Return a row for each game, agent and ``training_seed``, with its mean ``regret``."""
        return by_training_seed(self.runs)

    def paired(self) -> pd.DataFrame:
        """Return, for each game, the mean ``difference`` in regret of each ``agent`` and ``other``.

        Runs are paired by seed. ``p`` is from Student's paired test, which allows for skew as
        the intervals do. ``p_holm`` is corrected for the number of rows. The
        intervals ``low, high`` all hold at once with probability 95%.
        """
        return compare_pairs(self.runs)

    def growth(self, regret: str = "regret") -> pd.DataFrame:
        """Return each agent's fitted exponent of growth in the horizon, with a 95% interval.

        ``note`` marks one that may mislead: the game changes with T, or regret is negative.
        """
        if self.runs["horizon"].nunique() < 2:
            raise ValueError("growth needs several horizons: pass horizons=[...] to compare")
        growth = fit_growth(self.runs, column := self._column(regret))
        means = self.runs.groupby(MATCH, observed=True)[column].mean()
        return growth.assign(note=growth_notes(growth, means, self.about.get("games", {})))

    def tuning(self) -> pd.DataFrame:
        """Return a row for each of the ``settings`` that a study's tuning tried on each game.

        ``regret`` and ``stderr`` are over the tuning runs, and ``chosen`` marks the least.
        """
        rows = [
            match | trial | {"settings": ",".join(f"{x}={y}" for x, y in trial["settings"].items())}
            for match in self.about.get("matches", [])
            for trial in match.get("tuning", [])
        ]
        return pd.DataFrame(rows, columns=[*MATCH, "settings", "regret", "stderr", "chosen"])

    def tuned(self) -> pd.DataFrame:
        """Return a row for each game and agent, with the values of the settings that it tuned.

        Example:
            >>> from bandit_agents import compare
            >>> compare("StochasticBandit-v0", "inf", env_kwargs={"horizon": 800}).tuned()
                               env  horizon agent  eta
            0  StochasticBandit-v0      800   inf  0.1
        """
        matches = self.curves.reindex(columns=[*MATCH, "tuned"]).drop_duplicates(MATCH)
        return pd.DataFrame(
            dict(zip(MATCH, match, strict=True)) | parse_settings("" if pd.isna(tuned) else tuned)
            for *match, tuned in matches.itertuples(index=False)
        )

    def pulls(self) -> pd.DataFrame:
        """Return a row for each game, agent and ``arm``, with its mean number of ``pulls``."""
        counts = self.runs.filter(regex=r"^pulls_\d+$")
        if counts.columns.empty:
            raise ValueError("no pulls were counted: pass pulls=True to compare")
        means = counts.groupby([self.runs[name] for name in MATCH], sort=False).mean()
        means.columns = pd.Index([int(x.removeprefix("pulls_")) for x in counts], name="arm")
        return means.stack(future_stack=True).dropna().reset_index(name="pulls")

    def plot(
        self,
        path: FigureFile | None = None,
        *,
        x: str | None = None,
        y: str = "regret",
        log_x: bool | None = None,
        log_y: bool | None = None,
        ax: "Panels | None" = None,
    ) -> "Figure":
        """Draw mean regret with 95% bands, in a panel for each game.

        Args:
            path: A file to save the figure to.
            x: ``"round"``, ``"horizon"`` or a swept setting. By default the horizon, if every game
                was played at several, and else the round.
            y: The regret to draw, such as ``"dynamic"``. Over rounds, one that was asked for.
            log_x: Whether the axis is logarithmic. By default it is for horizons, for rounds after
                ``log_time=True``, and for values that are spaced by factors.
            log_y: The same, by default for horizons alone.
            ax: Matplotlib axes to draw in: one, or one for each panel.
        """
        from bandit_agents.comparison.showing import figures, plots

        has_growth = self.curves.groupby("env")["horizon"].nunique().min() > 1
        x = one_of(
            "x", x or ("horizon" if has_growth else "round"), ["round", "horizon", *self.swept]
        )
        y = self._column(y)
        if x == "round":
            if y not in self.curves:
                raise ValueError(
                    f"there is no curve of {quantity(y, self.runs)}: ask compare for it with "
                    "regrets=[...], or for the loss with pulls=True"
                )
            return finished(plots.plot_curves(self.curves, None, y, log_x, bool(log_y), ax), path)
        summary = summarize(self.runs.assign(regret=self.runs[y]), self.swept)
        if x != "horizon":
            return finished(figures.plot_sweep(summary, x, y, log_x, bool(log_y), ax), path)
        logs = log_x is not False, log_y is not False
        return finished(figures.plot_growth(summary, self.growth(y), None, y, *logs, ax), path)

    def plot_spread(
        self, path: FigureFile | None = None, *, y: str = "regret", ax: "Panels | None" = None
    ) -> "Figure":
        """Draw how final regret is spread over the runs. The arguments are those of `plot`.

        A box holds the middle half of the runs, a line runs from the 5th to the 95th percentile,
        and dots mark the extremes.
        """
        from bandit_agents.comparison.showing.figures import plot_spread

        if (y := self._column(y)) == "pseudo_regret":
            raise ValueError("pseudo-regret has a meaning only as a mean over runs, and no spread")
        return finished(plot_spread(self.runs, None, y, ax), path)

    def _column(self, name: str) -> str:
        """Return the column of a quantity, named as `compare` takes it or as `runs` has it."""
        columns = [x for x in self.runs if x in ("regret", "loss", "best_pulls")]
        columns += further_measures(self.runs)
        name = re.sub("[-:]", "_", name).replace("realized", "regret")
        for column in name, f"{name}_regret":
            if column in columns:
                return column
        raise ValueError(
            f"{unknown('column', name, columns)}. To measure more, give compare regrets=[...] or "
            "pulls=True"
        )

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        """Return the tables of text that printing shows, each with its title."""
        summary = self.summary()
        titled = [
            (f"{game_name(*game)}, {own['runs'].max():,} runs", game_table(own))
            for game, own in summary.groupby(GAME, sort=False)
        ]
        if summary.groupby("env")["horizon"].nunique().max() > 1:
            title = "Growth of mean regret, as the exponent of the horizon"
            titled.append((title, growth_table(self.growth(), summary).map(printable)))
        return titled

    def __repr__(self) -> str:
        texts = [f"{title}\n{table.to_string(index=False)}" for title, table in self.tables()]
        return "\n\n".join([*texts, KEY])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            parts = [
                f"<p><b>{html.escape(title)}</b></p>{table.to_html(index=False, border=0)}"
                for title, table in self.tables()
            ]
        # These classes keep MathJax from typesetting a label that has dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}<p>{KEY}</p></div>'
