"""Figures of problems, results and comparisons. Matplotlib is imported on first use."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from lehr.core.result import Result
from lehr.runtime.atomic import replace_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_SUFFIXES, ANIMATION_SUFFIXES = (".png", ".svg", ".pdf"), (".gif",)


def plot(subject: object, path: str | PathLike[str] | None = None) -> "Figure":
    """Draw a result, a problem or a comparison. No display is required.

    Parameters
    ----------
    subject : Result, problem or Comparison
        A result is drawn as its solution beside the history of the run, a problem as its data,
        and a comparison as convergence curves. Drawing a `Function` of one or two variables
        evaluates it for up to about two seconds.
    path : str or path-like, optional
        A file to save the figure to. Its suffix selects the format: .png, .svg or .pdf.

    Returns
    -------
    matplotlib.figure.Figure
        A figure that is not registered with pyplot.

    Raises
    ------
    TypeError
        If `subject` has another type, or is a `Model` or a `Problem`, of which only results can
        be drawn.
    """
    from lehr.plots.figures import create_figure

    figure = create_figure(subject)
    if path is not None:
        with replace_atomically(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:] or None)
    return figure


def animate(result: Result, path: str | PathLike[str]) -> None:
    """Write the recorded frames of a run as an animated GIF.

    Parameters
    ----------
    result : Result
        The result of `solve` with the `record` option.
    path : str or path-like
        The output file, whose name must end in .gif.

    Raises
    ------
    ValueError
        If `result` has no frames, or `path` has another suffix.
    """
    if not result.frames:
        raise ValueError("result has no frames to animate: solve with record=True")
    if not str(path).lower().endswith(ANIMATION_SUFFIXES):
        raise ValueError(f"{path}: the file name must end in .gif")
    from lehr.plots.animation import write_gif

    write_gif(result, path)
