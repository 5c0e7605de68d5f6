"""The shuffled captchas of Hackergame 2020: rendering, and histograms of grey pixels."""

import io
import string
import warnings
from typing import TYPE_CHECKING

import numpy as np

from lehr.core.types import Array, FloatArray, IntArray
from lehr.formats.files import Source, prefix_errors_with_path, read_bytes

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFont import FreeTypeFont

ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase
CELL_WIDTH, HEIGHT, FONT_SIZE = 40, 100, 64
MAX_LENGTH, MAX_PIXELS = 1000, 16_000_000
WHITE = 255
_MIN_FULL_PALETTE_SIZE = 250


def grey_histogram(image: "Source | Image | Array") -> IntArray:
    """Count the pixels with r = g = b at each grey level.

    Parameters
    ----------
    image : str, os.PathLike, PIL.Image.Image or numpy.ndarray
        The path of an image file, a Pillow image, or an array that `PIL.Image.fromarray` accepts.

    Returns
    -------
    numpy.ndarray of int, shape (256,)
        The pixel count of each level, from 0 (black) to 255 (white). Alpha is ignored.

    Raises
    ------
    ValueError
        If the file is not a supported image, is corrupt, or exceeds 200 MB or 16,000,000 pixels.
    OSError
        If the file cannot be read.
    """
    from PIL import Image

    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    elif not isinstance(image, Image.Image):
        image = read_image(image)
    red, green, blue = (np.asarray(band) for band in image.convert("RGBA").split()[:3])
    return np.bincount(red[(red == green) & (green == blue)], minlength=256)


def read_image(path: Source) -> "Image":
    """Read an image of at most `MAX_PIXELS` pixels."""
    from PIL import Image, UnidentifiedImageError

    size_error = ValueError(f"{path}: the image has more than the limit of {MAX_PIXELS:,} pixels")
    with prefix_errors_with_path(path):
        data = io.BytesIO(read_bytes(path))
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            # Some of Pillow's other formats are read by running a program.
            image = Image.open(data, formats=["PNG", "BMP", "GIF", "JPEG", "TIFF", "WEBP", "PPM"])
        if image.width * image.height <= MAX_PIXELS:
            image.load()
            return image
    except Image.DecompressionBombError:
        pass
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not a PNG, BMP or other common image") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(f"{path}: the image is corrupt ({error})") from None
    raise size_error


def read_font(path: Source | None = None) -> "FreeTypeFont":
    """Read the font at `path`, or by default Matplotlib's bundled monospaced font."""
    from importlib.metadata import distribution

    from PIL import ImageFont

    if path is None:
        # Importing Matplotlib would take longer than solving the captcha.
        fonts = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")
        path = f"{fonts}/cmtt10.ttf"
    with prefix_errors_with_path(path):
        data = io.BytesIO(read_bytes(path))
    try:
        return ImageFont.truetype(data, FONT_SIZE)
    except OSError:
        raise ValueError(f"{path} is not a TrueType or OpenType font") from None


def render_captcha(
    code: str, font: "FreeTypeFont", line_count: int, rng: np.random.Generator
) -> "Image":
    """Render `code` and draw `line_count` noise lines over it, without shuffling."""
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (CELL_WIDTH * len(code), HEIGHT), "white")
    canvas = ImageDraw.Draw(image)
    canvas.text((0, 0), code, "black", font)
    for _ in range(line_count):
        endpoints = rng.integers(0, image.size * 2).tolist()
        canvas.line(endpoints, tuple(rng.integers(0, 256, 3).tolist()))
    return image


def shuffle_pixels(image: "Image", rng: np.random.Generator) -> "Image":
    """Return `image` with its pixels randomly permuted."""
    from PIL import Image

    pixels = np.asarray(image)
    return Image.fromarray(rng.permutation(pixels.reshape(-1, 3)).reshape(pixels.shape))


def compute_glyph_histograms(alphabet: str, font: "FreeTypeFont") -> IntArray:
    """Each character's contribution to `grey_histogram`, excluding the white background."""
    from PIL import Image, ImageDraw

    rows = []
    for character in alphabet:
        # Padded on both sides, for a glyph that overhangs its cell.
        image = Image.new("L", (4 * CELL_WIDTH, HEIGHT), WHITE)
        ImageDraw.Draw(image).text((CELL_WIDTH, 0), character, 0, font)
        rows.append(image.histogram()[:WHITE])
    return np.array(rows)


def compute_quantization_matrix(image: "Image") -> FloatArray:
    """A matrix that maps counts of the grey levels below white to the image's quantized levels.

    If a captcha has more colours than its palette has entries, adjacent grey levels were merged.
    """
    levels = np.eye(WHITE)
    if image.mode != "P" or len(image.getcolors() or ()) < _MIN_FULL_PALETTE_SIZE:
        return levels
    present_levels = np.flatnonzero(grey_histogram(image))
    # A missing level was mapped to one of its two neighbours, so they form one group.
    is_merged = np.zeros(WHITE + 1, bool)
    for missing in np.setdiff1d(np.arange(WHITE), present_levels):
        is_merged[missing : missing + 2] = True
    groups = np.cumsum(~is_merged) - (not is_merged[0])
    return np.equal.outer(groups[:WHITE], np.arange(groups[WHITE])).astype(float)
