"""The observed histogram of an `Unmix` problem, with the fitted mixture."""

import numpy as np
from matplotlib.axes import Axes

from lehr.core.types import Array
from lehr.plots.scenes.base import Coordinates, Scene
from lehr.problems.unmix.problem import Unmix


class HistogramScene(Scene):
    best_label, legend_location = "fitted", "upper right"

    def __init__(self, problem: Unmix, axes: Axes, solution: Array | None) -> None:
        self.axes, self._problem, observed = axes, problem, problem.observed
        edges = np.arange(len(observed) + 1) - 0.5
        axes.stairs(observed, edges, fill=True, color="0.75", label="observed")
        median = float(np.median(np.abs(observed[observed != 0]))) if observed.any() else 1.0
        if observed.max() > 20 * median:
            axes.set_yscale("symlog", linthresh=median)
        axes.set(xlabel="bin", ylabel="count")

    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        total, survival = self._problem.fit(x)
        return np.arange(len(total)), survival * total

    def get_line_style(self, is_best: bool) -> dict[str, object]:
        return {"lw": 0.9, "drawstyle": "steps-mid"}
