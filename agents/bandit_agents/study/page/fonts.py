"""Spares each PDF the reading of a whole font, which takes as long as drawing its figure."""

import string
from pathlib import Path

from fontTools import subset
from matplotlib import get_data_path, rcParams
from matplotlib.font_manager import FontProperties, findfont

_COMMON = frozenset(string.printable + "\N{MINUS SIGN}\N{HORIZONTAL ELLIPSIS}") - {"$"}


class SmallFont:
    """A copy in ``folder`` of Matplotlib's own font, with the common characters alone."""

    def __init__(self, folder: str) -> None:
        self._whole = str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf").resolve())
        self._small = Path(folder, "small.ttf")
        options = subset.Options(glyph_names=True, hinting=False, legacy_kern=True)
        options.drop_tables += ["FFTM", "MATH", "GDEF", "GPOS", "GSUB"]
        with subset.load_font(self._whole, options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(text="".join(_COMMON))
            subsetter.subset(font)
            font.save(self._small)

    def __call__(self, text: str, font: FontProperties) -> FontProperties:
        """Return the font to set a text in: the small one, if that will look the same."""
        is_embedded = not rcParams["pdf.use14corefonts"]
        if is_embedded and set(text) <= _COMMON and str(findfont(font)) == self._whole:
            (font := font.copy()).set_file(self._small)
        return font
