"""Moves that follow violations, and are scored with a multiplier for each constraint element."""

from math import inf, isnan, nan
from typing import NamedTuple, TypeAlias

import numpy as np

from lehr.core.chain import Chain
from lehr.core.compilation import register_jitable
from lehr.core.types import Array, RandomStream
from lehr.methods.multipliers import Multipliers, create_multipliers
from lehr.problems.model.energy import Energy, draw_worsened_cell
from lehr.problems.model.guide import EXCESS, SHORTFALL, Guide, MoveMemory, create_memory
from lehr.problems.model.guided_proposals import (
    propose_guided_move,
    recall_value,
    remember_value,
    trace_variable,
)
from lehr.problems.model.inputs import Inputs
from lehr.problems.model.lowering import COST, VIOLATION
from lehr.problems.model.moves import Assignment, ModelMoves
from lehr.problems.model.proposals import REVERSE, SET, TRANSPOSE, Move
from lehr.problems.model.selection import (
    draw_move_type,
    record_acceptance,
    record_attempt,
    select_next_cell,
)

# A move, then the cell and the value of each of two ejections. The cell of an unused one is 0.
GuidedMove: TypeAlias = tuple[Move, tuple[int, int], tuple[int, int]]

_OVERHEAD, _WORK_PER_CELL = 40, 8  # in records
_MIN_GAIN, _MAX_DISTANCE = 0.3, 8  # the second in changed variables


@register_jitable
class GuidedMoves(NamedTuple):
    base: ModelMoves
    energy: Energy
    operators: Array
    inputs: Inputs
    memory: MoveMemory

    def try_move(
        self, state: Assignment, rng: RandomStream, cost: float
    ) -> tuple[GuidedMove, float, float]:
        """Apply an operator, and then any ejections.

        An ejection changes another variable of an element that the move violates. It follows a
        move that would gain a temperature without its new violations, and loses one with them.
        """
        base, energy, memory, values = self.base, self.energy, self.memory, state.values
        layout, propagator, temperature = base.layout, base.propagator, energy.stats["temperature"]
        energy.prepare_move(values)
        index = propagator.transaction["move_type_index"] = draw_move_type(memory.statistics, rng)
        operator, cell, value = self.operators[index], -1, nan
        mode, is_permutation = operator["focus"], TRANSPOSE <= operator["move_type"] <= REVERSE
        if not mode and rng.next() < energy.multipliers.status["focus"]:
            mode = EXCESS if rng.next() < 0.5 else SHORTFALL
        source = energy.draw_violated_cell(values, rng) if mode else -1
        if source >= 0:
            cell, value = trace_variable(
                layout, self.inputs, values, source, mode, is_permutation, rng
            )
        if cell < 0:
            cells = layout.permutation_cells if is_permutation else layout.integer_cells
            cell = select_next_cell(memory.statistics, index, cells)
        move = step = propose_guided_move(
            layout, memory.recent_values, values, operator, cell, value, rng
        )
        first = second = (0, 0)
        propagator.begin_transaction(values)
        while True:
            base.apply_move(values, step)
            delta, increases = energy.compute_delta(propagator, values)
            mode, previous_cell = operator["ejection"], cell
            if not mode or second[0] or delta <= temperature or delta - increases > -temperature:
                break
            source = draw_worsened_cell(propagator, values, rng)
            cell, value = trace_variable(layout, self.inputs, values, source, mode, False, rng)
            if cell < 0 or cell == previous_cell:
                break
            if isnan(value):
                value = recall_value(layout, memory.recent_values, cell, values[cell], rng)
            step = SET, cell, int(value), 0, 0, 0
            first, second = (first, step[1:3]) if first[0] else (step[1:3], second)
        work = propagator.transaction["work"] + _WORK_PER_CELL * np.int64(
            propagator.transaction["log_length"]
        )
        record_attempt(memory.statistics, memory.countdown, index, _OVERHEAD + work)
        energy.stats["energy_delta"] = (
            inf if delta == 0 and base.rejects_tie(values, rng) else delta
        )
        return (move, first, second), values[COST], values[VIOLATION]

    def accept_move(self, state: Assignment, move: GuidedMove) -> None:
        """The reward grows with the square of the distance that the state moves."""
        propagator, memory, stats = self.base.propagator, self.memory, self.energy.stats
        self.energy.list_new_violations(propagator, state.values)
        changed_count = 0
        for index in range(propagator.transaction["log_length"]):
            cell, old = propagator.logged_cells[index], propagator.old_values[index]
            if cell < len(memory.recent_values) and old != propagator.new_values[index]:
                remember_value(memory.recent_values, cell, old)
                changed_count += 1
        gain = min(
            max(abs(stats["energy_delta"]) / (stats["temperature"] + 1e-300), _MIN_GAIN), 1.0
        )
        reward = gain * min(changed_count, _MAX_DISTANCE) ** 2
        record_acceptance(
            memory.statistics, propagator.transaction["move_type_index"], reward, changed_count
        )

    def revert_move(self, state: Assignment, move: GuidedMove) -> Assignment:
        self.base.propagator.undo_changes(state.values)
        return state

    def replay_move(self, state: Assignment, move: GuidedMove) -> None:
        step, first, second = move
        while step[1]:
            self.base.replay_move(state, step)
            step, first, second = (SET, first[0], first[1], 0, 0, 0), second, (0, 0)

    def same(self, first: Assignment, second: Assignment) -> bool:
        return self.base.same(first, second)


class ModelGuidance:
    """Creates the guided moves of one search."""

    def __init__(self, guide: Guide, keep: int) -> None:
        # Limits that exclude the best cost would hide the other solutions that `keep` asks for.
        uses_limits = guide.plateau.uses_limits and keep <= 1
        self._guide, self._plateau = guide, guide.plateau._replace(uses_limits=uses_limits)
        self.is_cost_ignored = uses_limits or not guide.has_objective

    def create_extension(self, state: Assignment) -> tuple[Multipliers, MoveMemory]:
        return create_multipliers(*self._guide.elements), create_memory(self._guide, state.values)

    def guide_moves(self, moves: ModelMoves, chain: Chain) -> GuidedMoves:
        guide, (_, multipliers, memory) = self._guide, chain.extension
        energy = Energy(
            multipliers, guide.first_element, self._plateau, memory.plateau, chain.stats
        )
        return GuidedMoves(moves, energy, guide.operators, guide.inputs, memory)
