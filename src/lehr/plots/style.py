"""Colours, and font selection for user-supplied text."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib import font_manager, ft2font

BEST_COLOR, CURRENT_COLOR = "#d1495b", "#00798c"
NEUTRAL_COLOR, TEMPERATURE_COLOR = "#30343f", "#edae49"


def find_text_style(texts: Iterable[str]) -> dict[str, Any] | None:
    """Text properties that render `texts` literally, or None if no font has all their glyphs."""
    code_points = set(map(ord, "".join(texts)))
    default_path = font_manager.findfont(font_manager.FontProperties())
    fonts = sorted(
        font_manager.fontManager.ttflist, key=lambda f: (f.style != "normal", f.weight != 400)
    )
    # The last-resort font claims every code point, and draws each as a box.
    other_paths = [font.fname for font in fonts if "last resort" not in font.name.casefold()]
    for path in [default_path, *other_paths]:
        try:
            font = ft2font.FT2Font(path)
        except (OSError, RuntimeError):  # Matplotlib's font cache may be stale
            continue
        if font.scalable and all(map(font.get_char_index, code_points)):
            properties = font_manager.FontProperties(fname=Path(path), size=8)
            return {"fontproperties": properties, "parse_math": False, "usetex": False}
    return None
