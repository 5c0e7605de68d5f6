"""Heavy-tailed jumps of one variable at a time.

A batch jumps each variable from one base point, and the next base takes every improving jump.
On a separable function, that optimises all variables simultaneously.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.ranking import is_better
from lehr.core.types import FloatArray, RandomStream, Record
from lehr.numerics.linalg import copy_into
from lehr.problems.function.auto.batch import TURN_BEST, Batch
from lehr.problems.function.box import (
    INVERSE_GOLDEN_RATIO,
    Box,
    get_grid_steps,
    reflect_into_unit_interval,
)

_MIN_ROWS, MAX_ROWS = 8, 64

_LOG_MIN_LENGTH = log(1e-3)

_STATE = np.dtype(
    [
        ("jump_count", np.int64),  # over all turns
        ("jump_limit", np.int64),  # `jump_count` at the end of this turn
        ("first_row", np.int64),  # 1 if row 0 is a base that has no score yet, else 0
        ("cost", np.float64),  # of the turn's best point before this batch
        ("violation", np.float64),
        ("predicted_cost", np.float64),  # the cost of the base, if its improvements are additive
        ("separability", np.int64),  # additive batches minus non-additive ones
    ]
)


@register_jitable
class Jumps(NamedTuple):
    state: Record
    base: FloatArray
    phases: FloatArray  # the offset of each variable's low-discrepancy sequence
    min_lengths: FloatArray  # the shortest jump that changes each variable
    gains: FloatArray  # the cost and the violation after each variable's best jump

    def advance(self, batch: Batch, rng: RandomStream, stats: Record) -> int:
        state, size = self.state, len(self.base)
        if batch.cursor["size"]:
            self.merge_improvements(batch, stats)
        has_jumps = state["jump_count"] < state["jump_limit"]
        count = min(max(size, _MIN_ROWS), MAX_ROWS) if has_jumps else 0
        for row in range(state["first_row"] + count):
            copy_into(batch.units[row], self.base)
        for row in range(state["first_row"], state["first_row"] + count):
            sweep, axis = divmod(state["jump_count"], size)
            batch.units[row, axis] = self.propose_coordinate(axis, sweep)
            state["jump_count"] += 1
        return state["first_row"] + count

    def propose_coordinate(self, axis: int, sweep: int) -> float:
        """Alternates between a uniform coordinate and a jump of log-uniform length."""
        variate = (self.phases[axis] + (sweep // 2) * INVERSE_GOLDEN_RATIO) % 1.0
        if sweep % 2 == 0:
            return variate
        step = self.min_lengths[axis]
        log_min_length = min(_LOG_MIN_LENGTH, log(step)) if step else _LOG_MIN_LENGTH
        length = max(exp(log_min_length * abs(2 * variate - 1)), step)
        return reflect_into_unit_interval(self.base[axis] + (length if variate > 0.5 else -length))

    def merge_improvements(self, batch: Batch, stats: Record) -> None:
        state, cursor, gains = self.state, batch.cursor, self.gains
        cost, violation = state["cost"], state["violation"]
        is_base_accepted = True
        if state["first_row"]:
            is_base_accepted = not is_better(cost, violation, batch.costs[0], batch.violations[0])
            error = abs(batch.costs[0] - state["predicted_cost"])
            is_additive = error < 1e-6 * (cost - state["predicted_cost"])
            unconstrained = batch.values.shape[1] == 1
            state["separability"] += 1 if is_additive and unconstrained else -1
            cost, violation = batch.costs[0], batch.violations[0]
        state["predicted_cost"] = cost
        count, improvement_count = cursor["size"] - state["first_row"], 0
        for jump in range(count if is_base_accepted else 0):
            row = state["first_row"] + jump
            axis = (state["jump_count"] - count + jump) % len(self.base)
            if jump < len(self.base):
                gains[axis, 0], gains[axis, 1] = cost, violation
            if is_better(batch.costs[row], batch.violations[row], gains[axis, 0], gains[axis, 1]):
                state["predicted_cost"] += batch.costs[row] - gains[axis, 0]
                gains[axis, 0], gains[axis, 1] = batch.costs[row], batch.violations[row]
                self.base[axis] = batch.units[row, axis]
                improvement_count += 1
        stats["accepted"] += improvement_count
        state["cost"], state["violation"] = cursor["turn_cost"], cursor["turn_violation"]
        state["first_row"] = 1 if improvement_count > 1 and len(self.base) > 1 else 0
        if not state["first_row"]:
            copy_into(self.base, batch.best_units[TURN_BEST])


def create_jumps(box: Box, generator: np.random.Generator) -> Jumps:
    size, min_lengths = len(box.axes), get_grid_steps(box)
    state = np.zeros(1, _STATE)[0]
    return Jumps(state, np.zeros(size), generator.random(size), min_lengths, np.zeros((size, 2)))


def start_jumps(jumps: Jumps, batch: Batch, sweeps: int) -> None:
    """Start from the turn's best point."""
    state = jumps.state
    jumps.base[:] = batch.best_units[TURN_BEST]
    state["cost"], state["violation"] = batch.cursor["turn_cost"], batch.cursor["turn_violation"]
    state["jump_limit"], state["first_row"] = state["jump_count"] + sweeps * len(jumps.base), 0
