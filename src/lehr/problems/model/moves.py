"""Moves on a model's variables, and their crossover."""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.chain import CURRENT
from lehr.core.compilation import register_jitable
from lehr.core.states import get_state
from lehr.core.types import FloatArray, IntArray, RandomStream
from lehr.problems.model.lowering import COST, FIRST_VARIABLE, VIOLATION
from lehr.problems.model.propagation import Cell, Propagator
from lehr.problems.model.proposals import (
    EXCHANGE,
    FILL,
    RELABEL,
    ROTATE,
    SET,
    SHIFT,
    Layout,
    Move,
    propose_move,
)
from lehr.problems.model.selection import (
    draw_move_type,
    record_acceptance,
    record_attempt,
    select_next_cell,
)

_CELLS_PER_RECORD = 3  # that can be scanned in the time of one record
_IMBALANCE_ACCEPTANCE = 0.002  # among ties; zero would make some states unreachable


class Assignment(NamedTuple):
    values: FloatArray
    move_statistics: FloatArray
    countdown: IntArray  # moves until the selection probabilities adapt


@register_jitable
class ModelMoves(NamedTuple):
    propagator: Propagator
    layout: Layout
    balanced_ranges: FloatArray  # see `Lowering.find_balanced_ranges`

    def try_move(
        self, state: Assignment, rng: RandomStream, cost: float
    ) -> tuple[Move, float, float]:
        statistics, transaction = state.move_statistics, self.propagator.transaction
        type_index = transaction["move_type_index"] = draw_move_type(statistics, rng)
        move_type = self.layout.move_types[type_index]
        cell = select_next_cell(statistics, type_index, self.layout.get_movable_cells(move_type))
        move = propose_move(self.layout, move_type, cell, state.values, rng)
        self.replay_move(state, move)
        record_attempt(statistics, state.countdown, type_index, transaction["work"])
        is_rejected = self.is_tie(state.values) and self.rejects_tie(state.values, rng)
        return move, inf if is_rejected else state.values[COST], state.values[VIOLATION]

    def is_tie(self, values: FloatArray) -> bool:
        transaction = self.propagator.transaction
        return (
            values[COST] == transaction["old_cost"]
            and values[VIOLATION] == transaction["old_violation"]
        )

    def rejects_tie(self, values: FloatArray, rng: RandomStream) -> bool:
        """Few moves change an extremum, so ties are broken by the sum of squares."""
        propagator, ranges, delta = self.propagator, self.balanced_ranges, 0.0
        for row in range(len(ranges)):
            start, stop, ideal = ranges[row, 0], ranges[row, 1], ranges[row, 2]
            for index in range(propagator.transaction["log_length"]):
                old, new = propagator.old_values[index], propagator.new_values[index]
                is_in_range = start <= propagator.logged_cells[index] < stop
                delta += is_in_range * (new - old) * (new + old - 2 * ideal)
        return delta > 0 and rng.next() > _IMBALANCE_ACCEPTANCE

    def replay_move(self, state: Assignment, move: Move) -> None:
        self.propagator.begin_transaction(state.values)
        self.apply_move(state.values, move)

    def apply_move(self, values: FloatArray, move: Move) -> None:
        """Add `move` to the open transaction."""
        propagator, (action, first, second, step, second_step, count) = self.propagator, move
        if action == SET:
            self.stage_equal_cells(first, float(second))
        elif action == SHIFT:
            self.stage_equal_cells(first, values[first] + step)
            self.stage_equal_cells(second, values[second] - step)
        elif action == FILL:
            for cell in range(first, first + count * step, step):
                if self.layout.allows_value(cell, second):
                    self.stage_equal_cells(cell, float(second))
        elif action == RELABEL:
            propagator.transaction["work"] += count // _CELLS_PER_RECORD
            for cell in range(first, first + count):
                if values[np.uint64(cell)] == step and self.layout.allows_value(cell, second):
                    propagator.stage_change(cell, float(second))
        elif action == ROTATE:
            for offset in range(count):
                source = offset + step - count * (offset + step >= count)
                propagator.stage_change(first + offset, values[first + source])
        elif action == EXCHANGE:
            for _ in range(count):
                if self.layout.allows_value(first, values[second]) and self.layout.allows_value(
                    second, values[first]
                ):
                    self.stage_equal_cells(first, values[second])
                    self.stage_equal_cells(second, values[first])
                first, second = first + step, second + second_step
        propagator.propagate_changes(values)

    def stage_equal_cells(self, cell: Cell, value: float) -> None:
        """Stage `value` for every cell in the equality class of `cell`."""
        member = np.uint32(cell)
        while True:
            self.propagator.stage_change(member, value)
            member = self.layout.next_equal_cells[member]
            if member == np.uint32(cell):
                return

    def accept_move(self, state: Assignment, move: Move) -> None:
        transaction, gain = self.propagator.transaction, 1.0 - self.is_tie(state.values)
        record_acceptance(
            state.move_statistics, transaction["move_type_index"], gain, transaction["work"]
        )

    def revert_move(self, state: Assignment, move: Move) -> Assignment:
        self.propagator.undo_changes(state.values)
        return state

    def same(self, first: Assignment, second: Assignment) -> bool:
        for cell in range(FIRST_VARIABLE, len(self.layout.domain_indices)):
            if first.values[cell] != second.values[cell]:
                return False
        return True

    def cross(
        self, state_buffer: Assignment, mate: Assignment, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        """Uniform crossover for integers and booleans, and cycle crossover for permutations."""
        propagator, layout = self.propagator, self.layout
        values = get_state(state_buffer, CURRENT).values
        propagator.begin_transaction(values)
        for cell in layout.integer_cells:
            self.stage_equal_cells(cell, mate.values[cell] if rng.next() < 0.5 else values[cell])
        inverse, row_start = layout.inverse_buffer, 0
        while row_start < len(layout.permutation_cells):
            length = int(layout.get_domain(layout.permutation_cells[row_start])["high"]) + 1
            row = layout.permutation_cells[row_start : row_start + length]
            for cell in row:
                inverse[int(values[cell])] = cell
            for cycle_start in row:
                cell, uses_mate = np.int64(cycle_start), rng.next() < 0.5
                while inverse[int(values[cell])] == cell:
                    inverse[int(values[cell])] = -cell  # marks it as visited
                    propagator.stage_change(cell, mate.values[cell] if uses_mate else values[cell])
                    cell = abs(inverse[int(mate.values[cell])])
            row_start += length
        propagator.propagate_changes(values)
        return values[COST], values[VIOLATION]


def _assign_variables(
    moves: ModelMoves, values: FloatArray, variable_values: FloatArray, enforces_equalities: bool
) -> None:
    """If `enforces_equalities`, each equality class takes the value of its lowest cell."""
    propagator = moves.propagator
    propagator.begin_transaction(values)
    for index, value in enumerate(variable_values):
        propagator.stage_change(FIRST_VARIABLE + index, value)
    propagator.propagate_changes(values)
    if enforces_equalities:
        propagator.begin_transaction(values)
        for cell in moves.layout.integer_cells:
            moves.stage_equal_cells(cell, values[cell])
        propagator.propagate_changes(values)


ASSIGN_VARIABLES = Kernel(_assign_variables)
