"""The move types that apply to each kind of variable, and their random proposal."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import Array, FloatArray, IndexArray, IntArray, RandomStream, Record
from lehr.problems.model.equality_classes import find_equal_pairs, link_equal_cells
from lehr.problems.model.lowering import FIRST_VARIABLE
from lehr.problems.model.nodes import Node, Variable
from lehr.problems.model.propagation import Cell

# The move types. Those from TRANSPOSE onwards apply to permutations.
RESAMPLE, STEP, TRANSFER, SWAP, SWAP_ON_AXIS, SWAP_RUNS, TRANSPOSE, INSERT, REVERSE = range(9)

SET = 0  # assign the value `second` to the cell `first`
SHIFT = 1  # add `step` to `first`, and subtract it from `second`
ROTATE = 2  # rotate `count` cells, starting at `first`, by `step`
EXCHANGE = 3  # swap `count` pairs, advancing `first` by `step` and `second` by `second_step`
FILL = 4  # assign the value `second` to `count` cells, advancing `first` by `step`
RELABEL = 5  # among `count` cells from `first`, replace the value `step` by `second`
# action, first, second, step, second_step, count
Move: TypeAlias = tuple[int, int, int, int, int, int]

_MIN_STEP_DOMAIN_SIZE = 5  # in a smaller domain, STEP adds nothing to RESAMPLE
_MAX_RUN_LENGTH, _MAX_INSERT_LENGTH, _MAX_PARTNER_ATTEMPTS = 8, 3, 4

_DOMAIN = np.dtype([("low", np.float64), ("high", np.float64), ("variable", np.int64)])
_VARIABLE = np.dtype([(name, np.int64) for name in ("start", "size", "ndim", "is_permutation")])


@register_jitable
class Layout(NamedTuple):
    move_types: IntArray  # those that apply to some variable
    domain_indices: IndexArray  # of each cell
    domains: Array
    variables: Array
    axis_lengths: IntArray  # of each variable, last axis first, without axes of length 1
    integer_cells: IndexArray  # the unfixed booleans and integers, one per equality class
    permutation_cells: IndexArray
    next_equal_cells: IndexArray  # see `link_equal_cells`
    inverse_buffer: IntArray  # scratch space for the inverse of a permutation

    def get_movable_cells(self, move_type: int) -> IndexArray:
        return self.permutation_cells if move_type >= TRANSPOSE else self.integer_cells

    def get_domain(self, cell: Cell) -> Record:
        return self.domains[self.domain_indices[np.uint64(cell)]]

    def get_variable(self, cell: Cell) -> Record:
        return self.variables[self.get_domain(cell)["variable"]]

    def allows_value(self, cell: int, value: float) -> bool:
        return (self.get_domain(cell)["low"] <= value) & (value <= self.get_domain(cell)["high"])

    def locate_on_axis(self, cell: int, axis: int) -> tuple[int, int, Any]:
        """The axis's stride and length, and the cell's index along it."""
        variable, stride = self.get_domain(cell)["variable"], 1
        for inner_axis in range(axis):
            stride *= self.axis_lengths[variable, inner_axis]
        length, offset = self.axis_lengths[variable, axis], cell - self.variables[variable]["start"]
        return stride, length, np.int64(np.uint32(offset) // np.uint32(stride) % np.uint32(length))


def create_layout(variables: Sequence[Variable], violations: Sequence[Node]) -> Layout:
    cells = np.zeros(FIRST_VARIABLE + sum(variable.size for variable in variables), _DOMAIN)
    records = np.zeros(len(variables), _VARIABLE)
    shapes = [[length for length in v.shape[::-1] if length > 1] or [1] for v in variables]
    axis_lengths = np.ones((len(variables), max(map(len, shapes), default=1)), np.int64)
    is_permutation, start = np.zeros(len(cells), bool), FIRST_VARIABLE
    for index, (variable, shape) in enumerate(zip(variables, shapes, strict=True)):
        span = slice(start, start + variable.size)
        for side in ("low", "high"):
            cells[side][span] = np.broadcast_to(getattr(variable, side), variable.shape).ravel()
        cells["variable"][span], is_permutation[span] = index, variable.is_permutation
        records[index], axis_lengths[index, : len(shape)] = (
            (start, variable.size, len(shape), variable.is_permutation),
            shape,
        )
        start += variable.size
    domain_sizes = cells["high"] - cells["low"] + 1
    pairs = find_equal_pairs(violations, dict(zip(variables, records["start"], strict=True)))
    domains_differ = np.ptp(cells["low"][pairs], axis=0) + np.ptp(cells["high"][pairs], axis=0) > 0
    next_equal_cells = link_equal_cells(len(cells), pairs[:, ~domains_differ])
    is_movable = (domain_sizes > 1) & (next_equal_cells >= np.arange(len(cells)))
    integer_cells = np.flatnonzero(is_movable & ~is_permutation).astype(np.uint32)
    permutation_cells = np.flatnonzero(is_movable & is_permutation).astype(np.uint32)
    owners = records[cells["variable"][integer_cells]]
    max_permutation_length = int(domain_sizes[permutation_cells].max(initial=0))
    is_applicable = {
        RESAMPLE: len(integer_cells) > 0,
        STEP: (domain_sizes[integer_cells] >= _MIN_STEP_DOMAIN_SIZE).any(),
        TRANSFER: ((domain_sizes[integer_cells] > 2) & (owners["size"] > 1)).any(),
        SWAP: (owners["size"] > 1).any(),
        SWAP_ON_AXIS: (owners["ndim"] > 1).any(),
        SWAP_RUNS: (owners["ndim"] > 1).any(),
        TRANSPOSE: max_permutation_length > 1,
        INSERT: max_permutation_length > 2,
        REVERSE: max_permutation_length > 3,
    }
    is_new_domain = np.append(True, cells[1:] != cells[:-1])
    return Layout(
        np.array([move_type for move_type, applies in is_applicable.items() if applies], np.int64),
        np.cumsum(is_new_domain, dtype=np.uint32) - 1,
        cells[is_new_domain],
        records,
        axis_lengths,
        integer_cells,
        permutation_cells,
        next_equal_cells,
        np.zeros(max_permutation_length, np.int64),
    )


@register_jitable
def draw_index(count: int, rng: RandomStream) -> int:
    return int(rng.next() * count)


@register_jitable
def draw_other_index(excluded: int, count: int, rng: RandomStream) -> int:
    index = draw_index(count - 1, rng)
    return index + (index >= excluded)


@register_jitable
def draw_log_uniform(maximum: float, rng: RandomStream) -> int:
    """An integer from 1 to `maximum`, with each bit length about equally likely."""
    bit_length = 1
    while int(maximum) >> bit_length:
        bit_length += 1
    return 1 + (draw_index(int(maximum), rng) >> draw_index(bit_length, rng))


@register_jitable
def draw_other_value(layout: Layout, cell: Cell, value: float, rng: RandomStream) -> float:
    low, high = layout.get_domain(cell)["low"], layout.get_domain(cell)["high"]
    return low + draw_other_index(int(value - low), int(high - low) + 1, rng)


@register_jitable
def propose_move(
    layout: Layout, move_type: int, cell: Any, values: FloatArray, rng: RandomStream
) -> Move:
    if move_type >= TRANSPOSE:
        return _propose_permutation_move(layout, move_type, cell, rng)
    low, high, value = layout.get_domain(cell)["low"], layout.get_domain(cell)["high"], values[cell]
    if move_type == STEP:
        step = draw_log_uniform((high - low + 1) / 2, rng) * (1 - 2 * draw_index(2, rng))
        for candidate in (value + step, value - step):
            if low <= candidate <= high:
                return SET, cell, int(candidate), 0, 0, 0
    elif move_type != RESAMPLE:
        for _ in range(_MAX_PARTNER_ATTEMPTS):
            move = _propose_pair_move(layout, move_type, cell, values, rng)
            if move[-1]:
                return move
    return SET, cell, int(draw_other_value(layout, cell, value, rng)), 0, 0, 0


@register_jitable
def _propose_pair_move(
    layout: Layout, move_type: int, cell: int, values: FloatArray, rng: RandomStream
) -> Move:
    """A move with a random partner cell, whose count is 0 if it would change nothing."""
    variable = layout.get_variable(cell)
    stride, length, index, axis = 1, variable["size"], cell - variable["start"], 0
    if move_type >= SWAP_ON_AXIS or (move_type == TRANSFER and variable["ndim"] > 1):
        axis = draw_index(variable["ndim"], rng)
        stride, length, index = layout.locate_on_axis(cell, axis)
    partner = cell + stride * (draw_other_index(index, length, rng) - index) * (length > 1)
    if move_type == TRANSFER:
        slack = min(
            layout.get_domain(cell)["high"] - values[cell],
            values[partner] - layout.get_domain(partner)["low"],
        )
        amount = draw_log_uniform(slack, rng)
        return SHIFT, cell, partner, amount, 0, int(slack > 0 and partner != cell)
    count = int(values[cell] != values[partner])
    if move_type != SWAP_RUNS or variable["ndim"] == 1:
        return EXCHANGE, cell, partner, 0, 0, count
    run_axis = draw_other_index(axis, variable["ndim"], rng)
    stride, length, index = layout.locate_on_axis(cell, run_axis)
    if rng.next() < 0.5:  # the four corners of a rectangle
        stride *= draw_other_index(index, length, rng) - index
        return EXCHANGE, cell, partner, stride, stride, 2 * count
    run_length = min(2 + draw_index(_MAX_RUN_LENGTH - 1, rng), length - index)
    return EXCHANGE, cell, partner, stride, stride, run_length * count


@register_jitable
def _propose_permutation_move(layout: Layout, move_type: int, cell: int, rng: RandomStream) -> Move:
    _, length, index = layout.locate_on_axis(cell, 0)
    if move_type == TRANSPOSE:
        return EXCHANGE, cell, cell - index + draw_other_index(index, length, rng), 0, 0, 1
    # On a shorter segment, the move would equal a transposition.
    min_count = min(3 if move_type == INSERT else 4, length)
    count = min_count + (
        draw_log_uniform(length - min_count + 1, rng) - 1
        if rng.next() < 0.5
        else draw_index(length - min_count + 1, rng)
    )
    first = cell - index + draw_index(length - count + 1, rng)
    if move_type == REVERSE:
        return EXCHANGE, first, first + count - 1, 1, -1, count // 2
    step = 1 + draw_index(min(_MAX_INSERT_LENGTH, count - 1), rng)
    return ROTATE, first, 0, step if rng.next() < 0.5 else count - step, 0, count
