"""Proposals that start from a violated element, or from a value that a variable held recently."""

from math import isnan, nan

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, RandomStream, Record
from lehr.problems.model import compound
from lehr.problems.model.guide import (
    COPY,
    EXCESS,
    FILL_RUN,
    MOVE_BIN,
    SWAP_BLOCKS,
    SWAP_FOR_VALUE,
    SWAP_SEGMENTS,
)
from lehr.problems.model.inputs import Inputs
from lehr.problems.model.proposals import (
    RELABEL,
    RESAMPLE,
    REVERSE,
    SET,
    Layout,
    Move,
    draw_index,
    draw_other_value,
    propose_move,
)

_RECALL_ATTEMPTS = 3


@register_jitable
def trace_variable(
    layout: Layout,
    inputs: Inputs,
    values: FloatArray,
    element_cell: int,
    mode: int,
    is_permutation: bool,
    rng: RandomStream,
) -> tuple[int, float]:
    """A movable input of the element, or -1; and a value for it, or NaN."""
    stop_cell = len(layout.domain_indices)
    cell, value = inputs.draw_variable(values, element_cell, stop_cell, mode == EXCESS, rng)
    if (
        cell < 0
        or layout.get_domain(cell)["low"] == layout.get_domain(cell)["high"]
        or layout.get_variable(cell)["is_permutation"] != is_permutation
    ):
        return -1, nan
    return cell, value if layout.allows_value(cell, value) else nan


@register_jitable
def recall_value(
    layout: Layout, recent_values: FloatArray, cell: int, current: float, rng: RandomStream
) -> float:
    """Another value that the variable held recently, or failing that a random one."""
    for _ in range(_RECALL_ATTEMPTS):
        value = recent_values[cell, draw_index(recent_values.shape[1], rng)]
        if value != current and layout.allows_value(cell, value):
            return value
    return draw_other_value(layout, cell, current, rng)


@register_jitable
def remember_value(recent_values: FloatArray, cell: np.uint32, value: float) -> None:
    """Move `value` to the front of the variable's recent values."""
    displaced = value
    for index in range(recent_values.shape[1]):
        recent_values[cell, index], displaced = displaced, recent_values[cell, index]
        if displaced == value:
            return


@register_jitable
def propose_guided_move(
    layout: Layout,
    recent_values: FloatArray,
    values: FloatArray,
    operator: Record,
    cell: int,
    value: float,
    rng: RandomStream,
) -> Move:
    """`value` is a suggestion for `cell`, or NaN."""
    move_type, axis, variable = operator["move_type"], operator["axis"], layout.get_variable(cell)
    if move_type <= REVERSE and (move_type != RESAMPLE or isnan(value)):
        return propose_move(layout, move_type, cell, values, rng)
    if move_type == SWAP_SEGMENTS:
        return compound.propose_segment_swap(layout, cell, axis, rng)
    if move_type == SWAP_BLOCKS:
        return compound.propose_block_swap(layout, cell, axis, rng)
    if move_type == COPY:
        value = values[variable["start"] + draw_index(variable["size"], rng)]
    if not layout.allows_value(cell, value):
        value = recall_value(layout, recent_values, cell, values[cell], rng)
    if move_type == FILL_RUN:
        return compound.propose_fill(layout, cell, axis, value, rng)
    if move_type == SWAP_FOR_VALUE:
        return compound.propose_swap_for_value(layout, values, cell, axis, value, rng)
    if move_type == MOVE_BIN:
        return RELABEL, variable["start"], int(value), int(values[cell]), 0, variable["size"]
    return SET, cell, int(value), 0, 0, 0
