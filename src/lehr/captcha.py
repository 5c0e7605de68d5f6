"""A shuffled captcha as an `Unmix`, and checks of whether a solution is reliable."""

import string
from typing import TYPE_CHECKING

import numpy as np

from lehr.api import solve
from lehr.core.result import Result
from lehr.core.types import FloatArray, IntArray
from lehr.formats.captcha import (
    CELL_WIDTH,
    HEIGHT,
    WHITE,
    compute_glyph_histograms,
    compute_quantization_matrix,
    grey_histogram,
)
from lehr.problems.unmix.problem import Unmix

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFont import FreeTypeFont

_MIN_LOG_ODDS = 6.0  # against the second-best solution
_MAX_UNEXPLAINED_PER_CHARACTER = 0.5  # overlapping glyphs create new grey levels
# Noise lines cover glyphs more densely than the margins, by at most this factor and offset.
_MAX_LOSS_FACTOR, _MAX_LOSS_OFFSET = 2.0, 0.1
_PRINTABLE = string.digits + string.ascii_letters + string.punctuation
_ALPHABET_CHECK_EVALS = 500
_CAUSES_HINT = "The font, alphabet or length may be wrong, or the colours may have been changed."


class Captcha:
    def __init__(
        self, image: "Image", font: "FreeTypeFont", alphabet: str, length: int | None = None
    ) -> None:
        self._image, self.alphabet = image, "".join(sorted(set(alphabet)))
        self._has_explicit_length = length is not None
        self._histogram = grey_histogram(image)
        self._font, self._palette_matrix = font, compute_quantization_matrix(image)
        self.problem = Unmix(
            self._build_parts(self.alphabet),
            self._histogram[:WHITE] @ self._palette_matrix,
            length or max(1, round(image.width / CELL_WIDTH)),
        )

    def _build_parts(self, characters: str) -> FloatArray:
        return compute_glyph_histograms(characters, self._font) @ self._palette_matrix

    def format_characters(self, counts: IntArray) -> str:
        return "".join(c * count for c, count in zip(self.alphabet, counts, strict=True))

    def diagnose_result(self, result: Result) -> str:
        """The reason why `result` is not convincing, or an empty string."""
        return (
            self._check_image()
            or self._check_fit(result)
            or self._check_alternatives(result)
            or self._check_alphabet(result)
        )

    def _check_image(self) -> str:
        image = self._image
        if not self._histogram[1:WHITE].any():
            return "The image has no grey pixels: it may be blank, or only black and white."
        if image.format == "JPEG":
            return "JPEG changes the grey levels: use the original PNG or BMP."
        pixels = np.asarray(image)
        is_upscaled = image.width > 1 and np.array_equal(pixels[:, :-1:2], pixels[:, 1::2])
        extra_width = image.width - CELL_WIDTH * self.problem.size
        if self._has_explicit_length and extra_width < 0:
            return f"{self.problem.size} characters do not fit in {image.width} pixels."
        if image.height != HEIGHT or is_upscaled or (extra_width and not self._has_explicit_length):
            return (
                f"The image may have been resized: it is {image.width} by {image.height}, and a "
                f"captcha is {CELL_WIDTH} pixels per character by {HEIGHT}."
            )
        return ""

    def _check_fit(self, result: Result) -> str:
        observed, (total, survival) = self.problem.observed, self.problem.fit(result.x)
        unexplained = round(np.maximum(observed - total, 0).sum())
        if unexplained > _MAX_UNEXPLAINED_PER_CHARACTER * self.problem.size:
            return f"The solution leaves {unexplained:,} grey pixels unexplained. {_CAUSES_HINT}"
        coloured_fraction = 1 - self._histogram.sum() / (self._image.width * self._image.height)
        if 1 - survival > _MAX_LOSS_FACTOR * coloured_fraction + _MAX_LOSS_OFFSET:
            return (
                f"{1 - survival:.0%} of these characters' pixels are missing, but lines cover only "
                f"{coloured_fraction:.0%} of the image. {_CAUSES_HINT}"
            )
        return ""

    def _check_alternatives(self, result: Result) -> str:
        """Runs a separate search, so that the check does not depend on the method or budget."""
        for counts, loss in solve(self.problem, x0=result.x, keep=2, seed=result.seed).top:
            delta = counts - result.x
            if delta.any() and loss < result.fun + _MIN_LOG_ODDS:
                new, old = (self.format_characters(np.maximum(side, 0)) for side in (delta, -delta))
                comparison = "better" if loss < result.fun else "almost as well"
                return f"{new!r} instead of {old!r} fits {comparison}: there may be too many lines."
        return ""

    def _check_alphabet(self, result: Result) -> str:
        """Fails if ASCII characters outside the alphabet explain the image much better."""
        other_characters = "".join(sorted(set(_PRINTABLE) - set(self.alphabet)))
        if not other_characters:
            return ""
        parts = np.vstack([self.problem.parts, self._build_parts(other_characters)])
        alternative = solve(
            Unmix(parts, self.problem.observed, self.problem.size),
            x0=np.pad(result.x, (0, len(other_characters))),
            max_evals=_ALPHABET_CHECK_EVALS,
            seed=result.seed,
        )
        selected = "".join(np.repeat(list(other_characters), alternative.x[len(self.alphabet) :]))
        if selected and alternative.fun < result.fun - _MIN_LOG_ODDS:
            return f"{selected!r} fits better, but is not in the alphabet."
        return ""
