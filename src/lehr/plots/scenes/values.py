"""The default scene, for any solution that consists of numbers."""

import numpy as np
from matplotlib.axes import Axes

from lehr.plots.scenes.base import Coordinates, Scene


def _get_first_component(state: object) -> object:
    if isinstance(state, dict) and all(isinstance(part, np.ndarray) for part in state.values()):
        state = tuple(part.ravel() for part in state.values())
    return state[0] if isinstance(state, tuple) and state and np.ndim(state[0]) else state


def is_numeric(state: object) -> bool:
    values = _get_first_component(state)
    if isinstance(values, list):
        return all(isinstance(value, int | float) for value in values)
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


class ValuesScene(Scene):
    """The values of a state by index; for a tuple or a dict, those of its first component."""

    def __init__(self, problem: object, axes: Axes, solution: object) -> None:
        self.axes = axes
        axes.plot(*self.compute_coordinates(solution, 0), alpha=0)  # sets the axis limits
        axes.set(xlabel="index in the state", ylabel="value")

    def compute_coordinates(self, x: object, value: float) -> Coordinates:
        values = np.asarray(_get_first_component(x), float).ravel()
        return np.arange(len(values)), values

    def get_line_style(self, is_best: bool) -> dict[str, object]:
        return {"marker": ".", "ls": ""}
