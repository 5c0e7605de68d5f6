"""A function as a curve, a contour map, or its variables within their bounds."""

from time import perf_counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm

from lehr.core.result import Result
from lehr.core.types import Array, BoolArray, FloatArray
from lehr.plots.scenes.base import Coordinates, Scene
from lehr.plots.style import NEUTRAL_COLOR, find_text_style
from lehr.problems.function.box import Box, encode_point
from lehr.problems.function.frames import (
    MAGNITUDE,
    create_origin_frame,
    create_zoom_frame,
    narrow_box,
)
from lehr.problems.function.objective import InterpretedObjective
from lehr.problems.function.problem import Function

_SAMPLING_SECONDS, _MAX_LABELLED_VARIABLES = 2.0, 8
_MAX_DRAWN_VALUE = 1e150  # Matplotlib's transforms overflow near the largest float


def _create_view(problem: Function, solution: FloatArray | None) -> Box:
    """The ranges to draw. Wide bounds would shrink a solution's neighbourhood to one pixel."""
    box = problem.box
    if solution is None:
        return narrow_box(box, create_origin_frame(box, _MAX_DRAWN_VALUE))
    return narrow_box(box, create_zoom_frame(box, solution, MAGNITUDE))


@np.errstate(all="ignore")
def _sample_grid(
    problem: Function, view: Box, solution: FloatArray | None, max_ticks: int
) -> tuple[list[FloatArray], np.ma.MaskedArray, BoolArray]:
    """Evaluate a grid within `_SAMPLING_SECONDS`. Returns ticks, values and an infeasible mask."""
    objective = InterpretedObjective(problem, 1.0)
    timed_point = problem.low if solution is None else solution
    objective.score(timed_point.copy())  # the first call may compile
    start_time = perf_counter()
    objective.score(timed_point.copy())
    free, max_samples = view.axes, _SAMPLING_SECONDS / (perf_counter() - start_time + 1e-9)
    count = int(np.clip(max_samples ** (1 / len(free)), 4, max_ticks))
    ticks = [(np.geomspace if a["log"] else np.linspace)(a["low"], a["high"], count) for a in free]
    ticks = [np.unique(np.rint(t)) if a["integer"] else t for a, t in zip(free, ticks, strict=True)]
    grid = np.stack(np.meshgrid(*ticks), axis=-1)
    points = np.tile(problem.low, (grid[..., 0].size, 1))
    points[:, free["index"]] = grid.reshape(-1, len(free))
    scores = np.array([objective.score(x) for x in points], float)
    values, violations = scores.T.reshape(2, *grid.shape[:-1])
    return ticks, np.ma.masked_invalid(values), violations > 0


def _label_axes(problem: Function, view: Box, axes: Axes) -> None:
    names = getattr(problem.f, "variables", [f"x[{k}]" for k in range(len(problem.low))])
    names = names if find_text_style(names) else [f"x[{k}]" for k in range(len(names))]
    style = {**(find_text_style(names) or {}), "fontsize": 10}
    for variable, axis_name in zip(view.axes, "xy", strict=False):
        getattr(axes, f"set_{axis_name}label")(names[variable["index"]], **style)
        if variable["log"]:
            getattr(axes, f"set_{axis_name}scale")("log")
        getattr(axes, f"set_{axis_name}lim")(variable["low"], variable["high"])


class CurveScene(Scene):
    def __init__(self, problem: Function, axes: Axes, solution: FloatArray | None) -> None:
        self.axes, view = axes, _create_view(problem, solution)
        (ticks,), values, infeasible = _sample_grid(problem, view, solution, 800)
        self._index = problem.box.axes[0]["index"]
        axes.plot(
            ticks, values, "." if problem.integrality.any() else "-", color=NEUTRAL_COLOR, lw=1.2
        )
        if infeasible.any():
            transform = axes.get_xaxis_transform()
            axes.fill_between(
                ticks, 0, 1, where=infeasible, color="0.88", transform=transform, label="infeasible"
            )
        axes.set_ylabel("value")
        _label_axes(problem, view, axes)

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        return [x[self._index]], [value]


class ContourScene(Scene):
    def __init__(self, problem: Function, axes: Axes, solution: FloatArray | None) -> None:
        self.axes, view = axes, _create_view(problem, solution)
        ticks, values, infeasible = _sample_grid(problem, view, solution, 120)
        self._indices = problem.box.axes["index"]
        # Quantile levels resolve the minima even where the values span decades.
        levels = np.unique(
            np.quantile(values.compressed() if values.count() else 0, np.linspace(0, 1, 15))
        )
        if len(levels) > 1:
            cmap, norm = "YlGnBu" if problem.maximize else "YlGnBu_r", BoundaryNorm(levels, 256)
            filled = axes.contourf(*ticks, values, levels, alpha=0.8, cmap=cmap, norm=norm)
            axes.figure.colorbar(filled, ax=axes, label="value", format="%.3g")
        if infeasible.any():
            axes.contourf(*ticks, infeasible, [0.5, 1.5], colors="white", alpha=0.6, hatches=["//"])
        _label_axes(problem, view, axes)

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        return [x[self._indices[0]]], [x[self._indices[1]]]

    def draw_result(self, result: Result) -> None:
        path = np.array([*result.path, result.x])[:, self._indices]
        self.axes.plot(*path.T, ".-", color=NEUTRAL_COLOR, lw=0.8, ms=4, label="path")
        super().draw_result(result)


class BoundsScene(Scene):
    """Each free variable scaled to its bounds, since the ranges may differ by decades."""

    legend_location = "upper right"

    def __init__(self, problem: Function, axes: Axes, solution: FloatArray | None) -> None:
        self.axes, self._box = axes, _create_view(problem, solution)
        free = self._box.axes
        axes.vlines(free["index"], 0, 1, color="0.85", lw=3)
        axes.set(xlabel="variable", ylabel="position within bounds", ylim=(-0.08, 1.08))
        axes.set_yticks([0, 1], ["low", "high"])
        axes.margins(x=0.2 if len(free) <= _MAX_LABELLED_VARIABLES else 0.05)
        axes.locator_params("x", integer=True)
        for variable in free if len(free) <= _MAX_LABELLED_VARIABLES else ():
            for side, height in (("low", -0.04), ("high", 1.04)):
                text = f"{variable[side]:.3g}" + " (log)" * bool(variable["log"])
                axes.text(variable["index"], height, text, ha="center", va="center", fontsize=7)

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        return self._box.axes["index"], encode_point(self._box, x)


def create_function_scene(problem: Function, axes: Axes, solution: FloatArray | None) -> Scene:
    scene_class = {1: CurveScene, 2: ContourScene}.get(len(problem.box.axes), BoundsScene)
    return scene_class(problem, axes, solution)
