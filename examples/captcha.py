"""The shuffled captcha, by the well-known recipe and by lehr's default."""

import numpy as np

import lehr
from lehr.formats.captcha import (
    ALPHABET,
    compute_glyph_histograms,
    read_font,
    render_captcha,
    shuffle_pixels,
)


def solve_by_hill_climbing(glyphs, observed, length):
    """Replace two characters at a time, then one, keeping only improvements."""
    counts = np.random.default_rng(0).multinomial(length, np.ones(len(glyphs)) / len(glyphs))
    for replace in (2, 1):
        problem = lehr.Unmix(glyphs, observed, length, loss="asymmetric", replace=replace)
        result = lehr.solve(problem, method="hill-climb", x0=counts, max_evals=10_000, seed=0)
        counts = result.x
    return result


def format_counts(counts):
    return "".join(np.repeat(list(ALPHABET), counts))


if __name__ == "__main__":
    code, font, rng = "Hackergame2020xy", read_font(), np.random.default_rng(0)
    glyphs = compute_glyph_histograms(ALPHABET, font)
    print(f"The code holds {''.join(sorted(code))}")
    for lines in (10, 100):
        image = shuffle_pixels(render_captcha(code, font, lines, rng), rng)
        observed = lehr.grey_histogram(image)[:255]  # white is the background
        climbed = solve_by_hill_climbing(glyphs, observed, len(code))
        default = lehr.solve(lehr.Unmix(glyphs, observed, len(code)), seed=0)
        # One pixel too few at any level would cost 10,000.
        explained = "no level" if climbed.fun < 10_000 else "some level"
        print(f"With {lines} lines:")
        print(f"  the recipe   {format_counts(climbed.x)}, and {explained} is under-explained")
        print(f"  the default  {format_counts(default.x)}")
