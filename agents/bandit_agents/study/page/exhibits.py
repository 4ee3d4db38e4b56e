"""Puts each figure and table in the page and, if asked, in a file of its own."""

import base64
import contextlib
import functools
import gc
import hashlib
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager

from bandit_agents.comparison.playing.processes import follow_parent
from bandit_agents.comparison.showing.text import to_csv
from bandit_agents.study.page.latex import to_latex
from bandit_envs.files import atomic, write_bytes
from bandit_envs.fonts import add_fallback_fonts

# The browser sets the text, in any script. Publishers refuse PDFs with Type 3 fonts.
_FILES: dict[Any, object] = {"svg.fonttype": "none", "svg.hashsalt": "", "pdf.fonttype": 42}


def file_names(labels: Iterable[str]) -> dict[str, str]:
    """Give each label a name that is safe on any system, and that more labels seldom change."""
    stems = {label: "-".join(re.findall("[A-Za-z0-9]+", label))[:60] for label in labels}
    uses = Counter(stem.lower() for stem in stems.values())
    return {
        label: stem
        if stem == label and uses[stem.lower()] == 1
        else f"{stem}-{hashlib.sha256(label.encode()).hexdigest()[:8]}".lstrip("-")
        for label, stem in stems.items()
    }


class Exhibits(contextlib.ExitStack):
    """A context in which ``workers`` other processes draw figures as soon as they are noted.

    ``folder`` takes the files; with ``None``, none are written.
    """

    def __init__(self, folder: Path | None, workers: int) -> None:
        super().__init__()
        self._folder, self._pool = folder, None
        self._figures: dict[str, tuple[Callable[[], str], Future[str]]] = {}
        self._tables: dict[str, tuple[Callable[[pd.DataFrame], str], pd.DataFrame]] = {}
        self.enter_context(rc_context(_FILES))
        if workers:
            style = {key: rcParams[key] for key in rcParams if key != "backend"}
            start = functools.partial(_start_worker, os.getpid(), style, fontManager.ttflist)
            self._pool = self.enter_context(ProcessPoolExecutor(workers, initializer=start))
            self._pool.submit(int)  # The first task starts the processes.

    def figure(self, name: str, plot: Callable[..., Figure], *data: object) -> str:
        """Note a figure to draw, and return the name under which `finish` will give it."""
        pdf = self._folder / f"{name}.pdf" if self._folder else None
        draw = functools.partial(_draw, pdf, plot, *data)
        future = self._pool.submit(draw) if self._pool else Future()
        self._figures[name] = draw, future
        self.callback(future.cancel)
        return name

    def table(self, name: str, text: pd.DataFrame) -> pd.DataFrame:
        self._tables[f"{name}.tex"] = to_latex, text
        return text

    def numbers(self, name: str, table: pd.DataFrame) -> None:
        self._tables[f"{name}.csv"] = to_csv, table

    def finish(self) -> dict[str, str]:
        """Draw what no worker has begun, write the tables, and return each image's address."""
        drawn = {}
        for name, (draw, future) in self._figures.items():
            if future.cancel():  # Only one that has not begun can be cancelled.
                drawn[name] = draw()
        if self._folder:
            for name, (to_text, table) in self._tables.items():
                write_bytes(self._folder / name, to_text(table).encode())
        return {name: drawn.get(name) or x.result() for name, (_, x) in self._figures.items()}


def _start_worker(parent: int, style: dict[Any, object], fonts: list[FontEntry]) -> None:
    follow_parent(parent)
    rcParams.update(style)
    fontManager.ttflist = fonts  # With any that the user has added.
    gc.freeze()  # What the imports made never dies, and need not be searched for garbage.
    gc.set_threshold(50_000)


def _draw(pdf: Path | None, plot: Callable[..., Figure], *data: object) -> str:
    """Write a figure's PDF, if it has a path, and return the address of its SVG."""
    figure = plot(*data)
    add_fallback_fonts(figure)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    if pdf:
        figure.set_layout_engine("none")  # The first file has laid it out.
        with atomic(pdf) as file:
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
