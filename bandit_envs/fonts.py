"""Finds fonts for labels in scripts that a figure's own font lacks."""

import contextlib
import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_fallback_fonts(figure: "Figure") -> None:
    """Give each text the machine's fonts for any of its characters that would be drawn as boxes."""
    from matplotlib.font_manager import findfont
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            missing = _lacking(findfont(text.get_fontproperties()), frozenset(text.get_text()))
            text.set_fontfamily([*text.get_fontfamily(), *_families_with(missing)])


def _lacking(font: str, characters: frozenset[str]) -> frozenset[str]:
    from matplotlib.font_manager import get_font

    glyph_of = get_font(font).get_char_index
    return frozenset(x for x in characters if x.isprintable() and not glyph_of(ord(x)))


@functools.lru_cache(maxsize=256)
def _families_with(characters: frozenset[str]) -> list[str]:
    from matplotlib.font_manager import findSystemFonts, fontManager, get_font

    families: list[str] = []
    if not characters:
        return families
    # Not Matplotlib's own list, which misses the fonts installed since it first ran.
    for font in sorted(findSystemFonts(), key=_plain_first):
        with contextlib.suppress(RuntimeError, NotImplementedError):  # It cannot draw with it.
            if (still_lacking := _lacking(font, characters)) != characters:
                if all(known.fname != font for known in fontManager.ttflist):
                    fontManager.addfont(font)
                families.append(get_font(font).family_name)
                characters = still_lacking
        if not characters:
            break
    return families


def _plain_first(font: str) -> tuple[bool, bool, str]:
    name = font.lower()
    return "lastresort" in name, "sans" not in name, name
