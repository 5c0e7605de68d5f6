"""Binary variables as a grid of bits, and a small cut as its graph."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes

from lehr.core.types import Array, BoolArray
from lehr.plots.scenes.base import MAX_LABELLED_NODES, Coordinates, Scene
from lehr.plots.style import NEUTRAL_COLOR, find_text_style
from lehr.problems.bqm.problem import BinaryQuadraticProblem


class BitGridScene(Scene):
    """The variables in rows of a square, with those that are 1 filled in."""

    def __init__(self, problem: BinaryQuadraticProblem, axes: Axes, solution: Array | None) -> None:
        self.axes = axes
        self._side = side = ceil(problem.size**0.5) or 1
        limits = (-0.5, side - 0.5)
        axes.set(xlim=limits, ylim=limits[::-1], aspect="equal")
        axes.set(xlabel=f"variable % {side}", ylabel=f"variable // {side}")
        axes.locator_params(integer=True)

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        rows, columns = np.divmod(np.flatnonzero(x > 0), self._side)
        return columns, rows

    def get_line_style(self, is_best: bool) -> dict[str, object]:
        marker = {"marker": "s", "ms": (260 if is_best else 130) / self._side, "mew": 0}
        return {**marker, "ls": "", "rasterized": True, "zorder": 3 - is_best, "label": None}


class CutScene(Scene):
    """The nodes on a circle, with the edges that are cut in colour."""

    best_label = "cut"

    def __init__(self, problem: BinaryQuadraticProblem, axes: Axes) -> None:
        self.axes = axes
        angles = np.linspace(0, 2 * np.pi, problem.size, endpoint=False)
        self._points = np.vstack([np.column_stack([np.sin(angles), np.cos(angles)]), [np.nan] * 2])
        self._tails, self._heads = problem.compute_terms()[2:4]
        axes.plot(*self._compute_segments(slice(None)), color="0.8", lw=0.8)
        axes.plot(*self._points.T, "o", color=NEUTRAL_COLOR, ms=4, zorder=3)
        names = [" ".join(str(label).split())[:12] for label in problem.labels]
        style = find_text_style(names)
        for node, (x, y) in enumerate(1.17 * self._points[:-1]):
            axes.text(
                x, y, names[node] if style else str(node), ha="center", va="center", **style or {}
            )
        axes.set(xlim=(-1.4, 1.4), ylim=(-1.3, 1.3), aspect="equal", xticks=[], yticks=[])
        axes.set(xlabel="nodes, in index order on a circle", ylabel="edges")

    def _compute_segments(self, selection: BoolArray | slice) -> Coordinates:
        tails, heads = self._tails[selection], self._heads[selection]
        # Index -1 is the row of NaN, which separates the segments.
        points = self._points[np.column_stack([tails, heads, 0 * tails - 1]).ravel()]
        return points[:, 0], points[:, 1]

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        return self._compute_segments(x[self._tails] != x[self._heads])

    def get_line_style(self, is_best: bool) -> dict[str, object]:
        return {"lw": 1.2}


def create_cut_scene(problem: BinaryQuadraticProblem, axes: Axes, solution: Array | None) -> Scene:
    if problem.size <= MAX_LABELLED_NODES:
        return CutScene(problem, axes)
    return BitGridScene(problem, axes, solution)
