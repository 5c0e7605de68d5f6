"""The figures of a result, a problem and a comparison."""

import io
from pkgutil import resolve_name

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lehr.core.protocols import ProblemSpec
from lehr.core.result import Result
from lehr.plots.curves import ComparisonData, draw_convergence, draw_history
from lehr.plots.registry import get_traits
from lehr.plots.scenes.base import Scene
from lehr.plots.scenes.values import ValuesScene, is_numeric


class _StandaloneFigure(Figure):
    """Created without pyplot, so it needs no display and no global reference keeps it alive."""

    def __init__(self, width: float) -> None:
        super().__init__(figsize=(width, 4.8), layout="constrained")

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def create_figure(subject: object) -> Figure:
    if isinstance(subject, Result):
        return _create_result_figure(subject)
    figure = _StandaloneFigure(7)
    if isinstance(subject, ProblemSpec):
        if (scene_name := get_traits(subject).scene) is None:
            raise TypeError(f"{type(subject).__name__} has no scene: plot its result instead")
        resolve_name(scene_name)(subject, figure.subplots(), None)
    elif isinstance(subject, ComparisonData):
        draw_convergence(figure.subplots(), subject)
    else:
        raise TypeError(f"subject must be a Result, a problem or a Comparison, not {subject!r}")
    return figure


def create_result_layout(result: Result) -> tuple[Figure, Scene | None, list[Axes]]:
    """A figure with the scene, if any, and the history panels. No solution is drawn yet."""
    scene_name = get_traits(result.problem).scene
    has_scene = scene_name is not None or is_numeric(result.x)
    figure = _StandaloneFigure(11 if has_scene else 7)
    axes = figure.subplot_mosaic(
        "SV;ST;SA" if has_scene else "V;T;A",  # scene, value, temperature, acceptance
        height_ratios=[2, 1, 1],
        width_ratios=[1.4, 1] if has_scene else [1],
    )
    panels = [axes[key] for key in "VTA"]
    draw_history(panels, result.history)
    create_scene = resolve_name(scene_name) if scene_name else ValuesScene
    return figure, create_scene(result.problem, axes["S"], result.x) if has_scene else None, panels


def _create_result_figure(result: Result) -> Figure:
    figure, scene, _ = create_result_layout(result)
    figure.axes[0].set_title(f"{'best' if result.feasible else 'infeasible'}: {result.fun:.8g}")
    if scene:
        scene.draw_result(result)
    return figure
