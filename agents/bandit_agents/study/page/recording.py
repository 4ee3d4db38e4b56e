"""Draws a figure once, and replays the drawing into each file.

``savefig`` works out every tick, label and legend again for each file, and a layout engine does so
once more. That would be half of the time that a report takes.
"""

import copy
import functools
import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

from bandit_agents.comparison.plots import PLOT_HEIGHT

# In points. The last two are the room around the axes for ticks, the title and the x label.
_INCH, _MARGIN, _BESIDE, _OVER_AND_UNDER = 72, 4, 32, 50


class Recording(Artist):
    """A figure of one panel, on a page that is as large as it takes to cut off no label."""

    def __init__(self, figure: Figure) -> None:
        super().__init__()
        (axes,), self._drawn = figure.axes, _Recorder()
        figure.set_dpi(_INCH)
        _fit_to_width(axes, figure)
        axes.draw(self._drawn)
        corners = np.vstack(self._drawn.corners)
        box = Bbox([np.nanmin(corners, axis=0), np.nanmax(corners, axis=0)]).padded(_MARGIN)
        self.page = Bbox([box.p0, (max(box.x1, box.x0 + figure.bbox.width), box.y1)])
        self._to_page = Affine2D().translate(*-box.p0)
        self._panel = axes.bbox.transformed(self._to_page)
        for *_, how in self._drawn.texts:
            if text := how["mtext"]:  # SVG aligns a text by the artist's own position.
                text.set_transform(text.get_transform() + self._to_page)

    def save(self, set_in: Callable[[str, Any], Any] = lambda _, font: font, **how: Any) -> bytes:
        """``set_in(text, font)`` may give another font for a text. ``how`` is for ``savefig``."""
        blank, file = Figure((self.page.width / _INCH, self.page.height / _INCH)), io.BytesIO()
        blank.artists, self._set_in = [self], set_in
        blank.savefig(file, **how)
        return file.getvalue()

    def draw(self, renderer: Any) -> None:
        gc = renderer.new_gc()
        for style, path, fill in self._drawn.paths:
            gc.copy_properties(style)
            gc.set_clip_rectangle(style.get_clip_rectangle() and self._panel)
            renderer.draw_path(gc, path, self._to_page, fill)
        for style, place, line, font, angle, how in self._drawn.texts:
            gc.copy_properties(style)
            x, y = self._to_page.transform(place)
            y = renderer.get_canvas_width_height()[1] - y if renderer.flipy() else y
            renderer.draw_text(gc, x, y, line, self._set_in(line, font), angle, **how)


def _fit_to_width(axes: Axes, figure: Figure) -> None:
    """Give the axes the width that the labels at their sides leave."""
    beside = _BESIDE + _widest(axes.get_yticklabels()) + _widest(axes.texts)
    beside += 1.6 * rcParams["font.size"] * len(axes.get_ylabel().splitlines())
    if axes.get_legend():  # The page will grow by the legend's true height.
        figure.set_figheight(PLOT_HEIGHT)
    width, height = figure.bbox.size
    axes.set_position((0, 0, max(1 - beside / width, 0.4), 1 - _OVER_AND_UNDER / height))
    axes.patch.set_visible(not rcParams["savefig.transparent"])
    if not (axes.yaxis.get_major_formatter().get_offset() or rcParams["xtick.labeltop"]):
        axes.set_title("", y=1)  # Nothing is in the titles' way, so Matplotlib need not look.


def _widest(texts: Iterable[Text]) -> float:
    lines = [(line, text) for text in texts for line in text.get_text().split("\n")]
    widths = (
        _size(line, text.get_fontproperties(), text.get_parse_math() and line.startswith("$"))[0]
        for line, text in lines
    )
    return max(widths, default=0)


def _size(s: str, prop: FontProperties, ismath: Any) -> Any:
    """Return a text's width, height and descent. Most texts come up in many figures."""
    return _cached_size(s, prop.copy(), ismath, findfont(prop))


@functools.lru_cache(maxsize=4096)
def _cached_size(s: str, prop: FontProperties, ismath: Any, font_file: str) -> Any:
    return RendererBase().get_text_width_height_descent(s, prop, ismath)


class _Recorder(RendererBase):
    """Keeps the paths and texts that it is given, and the corners of those that are not clipped."""

    get_text_width_height_descent = staticmethod(_size)

    def __init__(self) -> None:
        super().__init__()
        self.paths, self.texts, self.corners = list[Any](), list[Any](), list[Any]()

    def flipy(self) -> bool:
        return False

    def draw_path(self, gc: Any, path: Any, transform: Any, rgbFace: Any = None) -> None:
        self.paths.append((copy.copy(gc), path := path.transformed(transform), rgbFace))
        if gc.get_clip_rectangle() is None:
            self.corners.append(path.vertices)

    def draw_text(self, gc: Any, x: Any, y: Any, s: str, prop: Any, angle: Any, **how: Any) -> None:  # type: ignore[override]
        self.texts.append((gc, (x, y), s, prop, angle, how))
        width, height, descent = _size(s, prop, how["ismath"])
        to_figure = Affine2D().rotate_deg(angle).translate(x, y)
        self.corners.append(to_figure.transform([(0, -descent), (width, height - descent)]))
