"""`lehr captcha make` and `lehr captcha solve`."""

from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from lehr.captcha import Captcha
from lehr.cli.solving import Job, add_solver_options, check_output_path, replace_control_characters
from lehr.core.options import validate_integer_option
from lehr.core.result import Result
from lehr.formats.captcha import (
    ALPHABET,
    MAX_LENGTH,
    read_font,
    read_image,
    render_captcha,
    shuffle_pixels,
)
from lehr.runtime.atomic import replace_atomically

_DEFAULT_LENGTH, _MAX_LINES, _MAX_ALPHABET = 16, 10_000, 1000
_LOSSLESS_SUFFIXES = (".png", ".bmp")

_Font = Annotated[Path | None, Option(metavar="FILE", help="Default: Computer Modern Typewriter.")]


def make_captcha(
    out: Annotated[Path, Argument(help="A .png or .bmp to write.")],
    code: Annotated[str | None, Option(metavar="TEXT", help="The text. Default: random.")] = None,
    length: Annotated[
        int | None, Option(metavar="N", help="Length of a random code. Default: 16.")
    ] = None,
    lines: Annotated[int, Option(metavar="N", help="Noise lines over the text.")] = 10,
    font: _Font = None,
    seed: Annotated[int | None, Option(metavar="N", help="Random seed.")] = None,
    unshuffled: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the unshuffled image.")
    ] = None,
) -> int:
    """Write a captcha with its pixels shuffled, and print its code."""
    check_output_path(out, _LOSSLESS_SUFFIXES)
    if unshuffled is not None:
        check_output_path(unshuffled, _LOSSLESS_SUFFIXES)
        if unshuffled.resolve() == out.resolve():
            raise ValueError("--unshuffled must differ from OUT")
    rng = np.random.default_rng(
        None if seed is None else validate_integer_option("--seed", seed, minimum=0)
    )
    if code is None:
        count = validate_integer_option(
            "--length", _DEFAULT_LENGTH if length is None else length, 1, MAX_LENGTH
        )
        code = "".join(rng.choice(list(ALPHABET), count))
    elif length not in (None, len(code)):
        raise ValueError(f"--code has {len(code)} characters, but --length is {length}")
    _check_text("--code", code, MAX_LENGTH)
    image = render_captcha(
        code, read_font(font), validate_integer_option("--lines", lines, 0, _MAX_LINES), rng
    )
    for path, pixels in ((out, shuffle_pixels(image, rng)), (unshuffled, image)):
        if path is not None:
            with replace_atomically(path) as file:
                pixels.save(file, path.suffix[1:])
    print(replace_control_characters(code))
    return 0


@add_solver_options
def solve_captcha(
    image: Annotated[Path, Argument(help="A shuffled captcha.")],
    font: _Font = None,
    alphabet: Annotated[str, Option(metavar="TEXT", help="The candidate characters.")] = ALPHABET,
    length: Annotated[
        int | None, Option(metavar="N", help="Code length. Default: inferred from the width.")
    ] = None,
) -> Job:
    """Count the occurrences of each character in a shuffled captcha."""
    _check_text("--alphabet", alphabet, _MAX_ALPHABET)
    if length is not None:
        validate_integer_option("--length", length, 1, MAX_LENGTH)
    captcha = Captcha(read_image(image), read_font(font), alphabet, length)
    get_warning = cache(captcha.diagnose_result)

    def count_characters(result: Result) -> dict[str, int]:
        counts = zip(captcha.alphabet, result.x.tolist(), strict=True)
        return {character: count for character, count in counts if count}

    def build_json_fields(result: Result) -> dict[str, object]:
        return {
            "characters": captcha.format_characters(result.x),
            "counts": count_characters(result),
            "survival": captcha.problem.fit(result.x).survival,
            "convincing": not get_warning(result),
            "doubt": get_warning(result),
            "alphabet": captcha.alphabet,
        }

    def format_lines(result: Result) -> list[tuple[str, str]]:
        warning, survival = get_warning(result), captcha.problem.fit(result.x).survival
        verdict = (
            f"poor. {warning}" if warning else f"convincing: {survival:.0%} of the ink survived"
        )
        return [
            ("characters", captcha.format_characters(result.x)),
            ("counts", " ".join(f"{c}:{count}" for c, count in count_characters(result).items())),
            ("fit", verdict),
        ]

    return Job(
        captcha.problem,
        format_lines,
        build_json_fields,
        is_acceptable=lambda result: not get_warning(result),
        input_path=image,
    )


def _check_text(name: str, text: str, max_length: int) -> None:
    if not 0 < len(text) <= max_length or not text.isprintable():
        raise ValueError(f"{name} must be 1 to {max_length:,} printable characters")
