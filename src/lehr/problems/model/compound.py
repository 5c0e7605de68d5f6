"""Proposals that change a run of cells along an axis, or that look for a suitable partner."""

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, RandomStream
from lehr.problems.model.proposals import (
    EXCHANGE,
    FILL,
    Layout,
    Move,
    draw_index,
    draw_other_index,
)

MAX_BLOCK_SIZE = 128  # the cells that one move stages
_MAX_FILL_LENGTH, _MAX_SEGMENT_LENGTH, _MAX_BLOCK_LENGTH = 4, 5, 13
_MAX_SCAN_LENGTH = 256


@register_jitable
def _draw_run(
    layout: Layout, cell: int, axis: int, max_length: int, rng: RandomStream
) -> tuple[int, int, int]:
    """The first cell, stride and length of a run of at least two cells that includes `cell`."""
    stride, axis_length, index = layout.locate_on_axis(cell, axis)
    length = min(2 + draw_index(max_length - 1, rng), axis_length)
    start = min(max(index - draw_index(length, rng), 0), axis_length - length)
    return cell + (start - index) * stride, stride, length


@register_jitable
def propose_fill(layout: Layout, cell: int, axis: int, value: float, rng: RandomStream) -> Move:
    first, stride, length = _draw_run(layout, cell, axis, _MAX_FILL_LENGTH, rng)
    return FILL, first, int(value), stride, 0, length


@register_jitable
def propose_segment_swap(layout: Layout, cell: int, axis: int, rng: RandomStream) -> Move:
    """Swap two runs of one line, which keeps the sums along it."""
    first, stride, length = _draw_run(layout, cell, axis, _MAX_SEGMENT_LENGTH, rng)
    _, axis_length, index = layout.locate_on_axis(first, axis)
    offset = draw_index(axis_length - length + 1, rng) - index
    return EXCHANGE, first, first + offset * stride, stride, stride, min(length, abs(offset))


@register_jitable
def propose_block_swap(layout: Layout, cell: int, axis: int, rng: RandomStream) -> Move:
    """Swap the same run of two lines, which keeps the sums across them."""
    first, stride, length = _draw_run(layout, cell, axis, _MAX_BLOCK_LENGTH, rng)
    ndim = layout.get_variable(cell)["ndim"]
    other_axis = draw_other_index(axis, ndim, rng) if ndim > max(axis, 1) else axis
    other_stride, other_length, index = layout.locate_on_axis(cell, other_axis)
    if other_axis == axis:
        return EXCHANGE, cell, cell, 0, 0, 0
    if other_axis > axis and 2 * stride * length <= MAX_BLOCK_SIZE:
        # Inner axes, such as that of a one-hot encoding, move whole.
        first -= (first - layout.get_variable(cell)["start"]) % stride
        stride, length = 1, stride * length
    offset = (draw_other_index(index, other_length, rng) - index) * other_stride
    return EXCHANGE, first, first + offset, stride, stride, length


@register_jitable
def propose_swap_for_value(
    layout: Layout, values: FloatArray, cell: int, axis: int, value: float, rng: RandomStream
) -> Move:
    """Swap with a cell of the same line that holds `value`, if a short scan finds one."""
    stride, length, index = layout.locate_on_axis(cell, axis)
    first, index = cell - index * stride, draw_index(length, rng)
    for _ in range(min(length, _MAX_SCAN_LENGTH)):
        if values[np.uint64(first + index * stride)] == value:
            break
        index = index + 1 if index + 1 < length else 0
    return EXCHANGE, cell, first + index * stride, 0, 0, 1
