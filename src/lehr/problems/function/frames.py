"""Frames: sub-boxes of the bounds that the unit cube is mapped to, for a finer resolution.

The unit cube resolves 1e-16 of a range, and finite differences far less. That loses the optimum
if the range is many orders of magnitude wider than the values in it.
"""

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray
from lehr.problems.function.box import LOCAL_WIDTH, WIDE_SPAN, Box, update_unit_mapping

# Zoom levels. The scale of MAGNITUDE is max(abs(value), 1), and that of FINE is the min.
# Both are centred on a point. ORIGIN is centred on 0, at any scale.
ORIGIN, BOUNDS, MAGNITUDE, FINE = range(-1, 3)
# As fractions of a value: a frame this wide still holds enough floats to search.
_MIN_REAL_WIDTH, _MIN_INTEGER_WIDTH = 1e-9, 1e-14
# Ends the refinement of a variable that converges to 0. A fraction of its range, or of 1 if less.
NEGLIGIBLE_MAGNITUDE = 1e-24
_EDGE_WIDTH = 0.1  # in units


def get_zoom_widths(box: Box, x: FloatArray, zoom: int) -> FloatArray:
    """The frame's width on each axis, or inf where the bounds are narrow enough."""
    axes = box.axes
    magnitudes = np.abs(x[axes["index"]])
    scales = np.maximum(magnitudes, 1.0)
    if zoom == FINE:
        # A value of 0 has no scale, and takes the largest of the others.
        scales = np.minimum(np.where(magnitudes > 0, magnitudes, magnitudes.max() or 1.0), 1.0)
        min_scales = magnitudes * np.where(axes["integer"], _MIN_INTEGER_WIDTH, _MIN_REAL_WIDTH)
        scales = np.maximum(
            scales, min_scales + NEGLIGIBLE_MAGNITUDE * np.minimum(axes["span"], 1.0)
        )
    narrowed = (scales < axes["span"] / WIDE_SPAN) & ~axes["log"]
    return LOCAL_WIDTH * np.where(narrowed & (zoom != BOUNDS), scales, np.inf)


def create_frame(box: Box, x: FloatArray, widths: FloatArray) -> FloatArray | None:
    """A row of lows and a row of highs, centred on `x`. None means the bounds."""
    if np.isinf(widths).all():
        return None
    with np.errstate(over="ignore"):
        endpoints = x[box.axes["index"]] + np.outer([-0.5, 0.5], widths)
    return endpoints.clip(box.axes["low"], box.axes["high"])


def create_zoom_frame(box: Box, x: FloatArray, zoom: int) -> FloatArray | None:
    return create_frame(box, x, get_zoom_widths(box, x, zoom))


def create_origin_frame(box: Box, scale: float) -> FloatArray:
    """The values of each wide axis that are within `scale` of the one closest to 0."""
    axes = box.axes
    closest = np.clip(0.0, axes["low"], axes["high"])
    scales = np.maximum(scale, np.maximum(abs(closest), axes["integer"]))
    with np.errstate(over="ignore"):
        endpoints = closest + np.outer([-1, 1], np.where(axes["wide"], scales, np.inf))
    return endpoints.clip(axes["low"], axes["high"])


@register_jitable
def is_at_edge(frame_box: Box, box: Box, units: FloatArray) -> bool:
    """Whether a point is near a side of the frame that is not a bound."""
    for k in range(len(units)):
        if units[k] < _EDGE_WIDTH and frame_box.axes[k]["low"] > box.axes[k]["low"]:
            return True
        if units[k] > 1 - _EDGE_WIDTH and frame_box.axes[k]["high"] < box.axes[k]["high"]:
            return True
    return False


def narrow_box(box: Box, frame: FloatArray | None) -> Box:
    """The box whose unit cube is `frame`."""
    if frame is None:
        return box
    axes = box.axes.copy()
    endpoints = frame.clip(axes["low"], axes["high"])
    axes["low"], axes["high"] = np.where(axes["integer"], np.rint(endpoints) + 0.0, endpoints)
    update_unit_mapping(axes)
    return Box(axes)
