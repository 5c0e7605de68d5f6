"""The base class of scenes."""

from abc import ABC, abstractmethod
from typing import Literal, TypeAlias

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from lehr.core.result import Result
from lehr.core.types import Array
from lehr.plots.style import BEST_COLOR, CURRENT_COLOR

MAX_LABELLED_NODES = 60

Coordinates: TypeAlias = tuple[ArrayLike, ArrayLike]


class Scene(ABC):
    """A drawing of a problem, on which solutions are shown. The constructor draws the problem."""

    axes: Axes
    best_label = "best"
    legend_location: Literal["lower right", "upper right"] = "lower right"
    overlays_solutions = True  # whether an animation shows the current and best solutions together

    @abstractmethod
    def compute_coordinates(self, x: Array, value: float) -> Coordinates:
        """The data coordinates of the solution `x`, whose objective value is `value`."""

    def get_line_style(self, is_best: bool) -> dict[str, object]:
        """The `Line2D` properties of the best or the current solution."""
        marker, size = ("*", 15) if is_best else ("o", 7)
        return {"marker": marker, "ms": size, "mec": "white", "ls": "", "clip_on": False}

    def create_line(self, is_best: bool) -> Line2D:
        """An empty line for the best or the current solution."""
        label, color = (self.best_label, BEST_COLOR) if is_best else ("current", CURRENT_COLOR)
        (line,) = self.axes.plot([], [], color=color, label=label)
        line.update(self.get_line_style(is_best))
        return line

    def draw_result(self, result: Result) -> None:
        self.create_line(is_best=True).set_data(*self.compute_coordinates(result.x, result.fun))
        if self.axes.get_legend_handles_labels()[1]:
            self.axes.legend(loc=self.legend_location, fontsize=8)
