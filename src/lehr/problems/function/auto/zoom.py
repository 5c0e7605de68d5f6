"""Selection of the frame for each turn. A well-scaled problem keeps its bounds throughout."""

from math import inf, log10

import numpy as np

from lehr.core.types import FloatArray
from lehr.problems.function.auto.explorer import Explorer
from lehr.problems.function.auto.polish import Polish
from lehr.problems.function.auto.polish_state import POINT, RESTORING, VALUES
from lehr.problems.function.box import INVERSE_GOLDEN_RATIO, Box, encode_point, get_grid_steps
from lehr.problems.function.constraints import HIGH, LOW
from lehr.problems.function.frames import (
    BOUNDS,
    FINE,
    MAGNITUDE,
    NEGLIGIBLE_MAGNITUDE,
    ORIGIN,
    create_frame,
    create_origin_frame,
    create_zoom_frame,
    get_zoom_widths,
    narrow_box,
)

# Three quarters of the ORIGIN frames have a scale between these powers of 10.
_MIN_EXPONENT, _TYPICAL_MAX_EXPONENT = -12, 30
# A frame gets another polish if a width differs by more than this ratio from the last.
_MIN_WIDTH_RATIO = 5.0
# The FINE frame matters if the cost varies in it by more than this fraction.
_MIN_COST_VARIATION = 1e-4
# A restoration's frame is this multiple of the distance to the constraints,
_RESTORATION_RATIO = 1e3
# and at least this fraction of each value, so that differences exceed the tolerances.
_MIN_RESTORATION_WIDTH = 1e-4


def set_frame(explorer: Explorer, box: Box, frame: FloatArray | None) -> Box:
    """Map the explorer's unit cube to `frame`, and return the box that does so."""
    frame_box = narrow_box(box, frame)
    if frame is not None or explorer.frame is not None:
        explorer.frame = frame
        explorer.batch.best_units[:] = encode_point(frame_box, explorer.get_best_point())
        explorer.parts["jumps"].min_lengths[:] = get_grid_steps(frame_box)
    return frame_box


def zoom_to_best(explorer: Explorer, box: Box, zoom: int) -> Box:
    explorer.batch.cursor["zoom"] = zoom
    if zoom == BOUNDS or (zoom == MAGNITUDE and not np.count_nonzero(box.axes["wide"])):
        return set_frame(explorer, box, None)
    return set_frame(explorer, box, create_zoom_frame(box, explorer.get_best_point(), zoom))


def zoom_for_strategy(explorer: Explorer, box: Box) -> Box:
    """Each strategy alternates between the frames around the best point and the bounds.

    Restarts also try every order of magnitude around 0.
    """
    turn_count, cursor = explorer.strategies[explorer.strategy].turns, explorer.batch.cursor
    if explorer.strategy == "restarts" and np.count_nonzero(box.axes["wide"]):
        turn_count, phase = divmod(turn_count, 2)
        if phase == 0:
            max_exponent = log10(box.axes["span"].max())
            exponents = _MIN_EXPONENT, min(max_exponent, _TYPICAL_MAX_EXPONENT), max_exponent
            exponent = np.interp(turn_count * INVERSE_GOLDEN_RATIO % 1, (0, 0.75, 1), exponents)
            cursor["zoom"] = ORIGIN
            return set_frame(explorer, box, create_origin_frame(box, 10**exponent))
    finest_zoom = FINE if cursor["needs_fine_frame"] else MAGNITUDE
    cycle = finest_zoom, MAGNITUDE, BOUNDS, finest_zoom
    return zoom_to_best(explorer, box, cycle[turn_count % len(cycle)])


def choose_polish_zoom(explorer: Explorer, box: Box) -> int | None:
    """After a polish of a new best point: the level at which to polish it again, if any.

    A level is repeated while its frame changes with the magnitude of the point.
    """
    cursor, x = explorer.batch.cursor, explorer.get_best_point()
    narrowed = get_zoom_widths(box, x, FINE) < inf
    if explorer.frame is None and not np.count_nonzero(narrowed):
        cursor["needs_fine_frame"] = 0
        return None
    restored = explorer.parts["polish"].state["goal"] == RESTORING
    previous_frame = create_zoom_frame(box, x, cursor["zoom"]) if restored else explorer.frame
    for zoom in range(max(cursor["zoom"], MAGNITUDE), FINE + 1):
        if _has_different_width(box, previous_frame, create_zoom_frame(box, x, zoom)):
            return zoom
    best_cost = float(explorer.chain.stats["best_cost"])
    varies = float(cursor["turn_max_cost"]) - best_cost > _MIN_COST_VARIATION * abs(best_cost)
    # Within ordinary bounds, a few variables near 0 do not indicate a small scale.
    is_plausible = narrowed.all() or box.axes["wide"].any()
    cursor["needs_fine_frame"] = cursor["zoom"] == FINE and varies and is_plausible
    return None


def _has_different_width(box: Box, first: FloatArray | None, second: FloatArray | None) -> bool:
    spans = np.array([narrow_box(box, frame).axes["span"] for frame in (first, second)])
    return bool((spans.max(axis=0) / _MIN_WIDTH_RATIO > spans.min(axis=0)).any())


def _estimate_feasible_distance(polish: Polish) -> tuple[float, float]:
    """The distance in units from the polish's point to the linearised constraints, and its cost."""
    values, bounds = polish.rows[VALUES], polish.constraint_bounds
    violations = np.abs(values[1:] - values[1:].clip(bounds.table[:, LOW], bounds.table[:, HIGH]))
    with np.errstate(all="ignore"):
        distances = violations / np.abs(polish.slopes[1:]).max(axis=1)
    return distances.max(where=violations > 0, initial=0.0), bounds.sign * values[0]


def zoom_to_restore(explorer: Explorer, box: Box) -> tuple[Box, FloatArray] | None:
    """If a polish ended just short of a new best feasible point: the frame and start to reach it.

    The frame is narrow, since the tolerances may be below the resolution of the last one.
    """
    polish, stats = explorer.parts["polish"], explorer.chain.stats
    if polish.program is None or polish.state["best_merit"] == inf:
        return None
    distance, cost = _estimate_feasible_distance(polish)
    scale = _RESTORATION_RATIO * distance
    if stats["best_violation"] > 0:
        # A large violation may be due to integer variables, which the polish does not move.
        is_promising = scale < 1 or not box.axes["integer"].any()
    else:
        is_promising = scale < 1 and cost < stats["best_cost"]
    if distance == 0 or not is_promising:
        return None
    frame_box, x = narrow_box(box, explorer.frame), explorer.get_best_point().copy()
    units = polish.start.copy()
    units[polish.real_axes] = polish.vectors[POINT]
    frame_box.decode(units, x)
    axes = frame_box.axes
    widths = np.maximum(
        min(scale, 1) * axes["span"], _MIN_RESTORATION_WIDTH * abs(x[axes["index"]])
    )
    widths += NEGLIGIBLE_MAGNITUDE * np.minimum(box.axes["span"], 1.0)
    frame = create_frame(box, x, np.where(axes["log"], inf, np.where(axes["integer"], 2, widths)))
    if polish.state["goal"] == RESTORING and not _has_different_width(box, explorer.frame, frame):
        return None
    frame_box = set_frame(explorer, box, frame)
    return frame_box, encode_point(frame_box, x)
