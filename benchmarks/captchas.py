"""Shuffled captchas, against the well-known recipe, least squares and an integer program."""

from time import perf_counter

import numpy as np
from scipy import optimize

import lehr
from benchmarks.report import DATA_DIRECTORY, format_table, record_loss
from lehr.formats.captcha import ALPHABET, compute_glyph_histograms, read_font, render_captcha

LENGTH = 16


def solve_with_lehr(glyphs, observed, rng):
    return lehr.solve(lehr.Unmix(glyphs, observed, LENGTH), seed=int(rng.integers(2**32))).x


def solve_by_hill_climbing(glyphs, observed, rng):
    def compute_loss(code):
        residual = observed - glyphs[code].sum(axis=0)
        return 10_000 * np.sum(np.maximum(residual, 0) ** 2) + np.sum(np.maximum(-residual, 0))

    code = rng.integers(len(glyphs), size=LENGTH)
    best = compute_loss(code)
    for replace in [2] * 10_000 + [1] * 10_000:
        trial = code.copy()
        for _ in range(replace):
            trial[rng.integers(LENGTH)] = rng.integers(len(glyphs))
        if (value := compute_loss(trial)) < best:
            code, best = trial, value
    return np.bincount(code, minlength=len(glyphs))


def solve_by_least_squares(glyphs, observed, rng):
    return np.rint(np.linalg.lstsq(glyphs.T, observed)[0])


def solve_by_integer_program(glyphs, observed, rng):
    """The least ink that covers every level."""
    constraints = [(glyphs.T, observed, np.inf), (np.ones(len(glyphs)), LENGTH, LENGTH)]
    result = optimize.milp(
        glyphs.sum(axis=1), integrality=1, constraints=constraints, options={"time_limit": 5}
    )
    return result.x is not None and np.rint(result.x)


SOLVERS = {
    "lehr": (solve_with_lehr, 500),
    "Rounded least squares": (solve_by_least_squares, 500),
    "The recipe": (solve_by_hill_climbing, 30),
    "Integer program": (solve_by_integer_program, 15),
}


def compare_solvers():
    font, rng = (
        read_font(DATA_DIRECTORY / "captcha" / "SourceCodePro-Light.ttf"),
        np.random.default_rng(2027),
    )
    glyphs = compute_glyph_histograms(ALPHABET, font)
    for lines in (10, 50, 100):
        codes = rng.integers(len(ALPHABET), size=(500, LENGTH))
        texts = ("".join(ALPHABET[k] for k in code) for code in codes)
        images = [
            lehr.grey_histogram(render_captcha(text, font, lines, rng))[:255] for text in texts
        ]
        times, accuracies = {}, {}
        for name, (solve, count) in SOLVERS.items():
            solve(glyphs, images[0], rng)
            start_time = perf_counter()
            answers = [solve(glyphs, observed, rng) for observed in images[:count]]
            ms = 1000 * (perf_counter() - start_time) / count
            expected = (np.bincount(code, minlength=len(ALPHABET)) for code in codes)
            correct_count = sum(map(np.array_equal, answers, expected))
            times[name], accuracies[name] = ms, 100 * correct_count / count
            yield lines, name, f"{correct_count} of {count}", ms
        record_loss(f"{lines} lines, ms", times.pop("lehr"), times)
        record_loss(
            f"{lines} lines, % correct", accuracies.pop("lehr"), accuracies, higher_is_better=True
        )


def generate_tables():
    yield format_table(
        """New captchas in Source Code Pro Light, not those used for tuning, with default
        settings. Times are from the histogram to the counts. The integer program is SciPy's
        `milp`, with a limit of 5 s.""",
        ["Lines", "Solver", "All counts correct", "Mean ms"],
        compare_solvers(),
    )
