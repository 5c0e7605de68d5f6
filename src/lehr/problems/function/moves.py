"""The Metropolis moves for a function."""

from math import exp, inf, log
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, RandomStream, Record
from lehr.problems.function.box import (
    Box,
    decode_value,
    encode_value,
    get_local_span,
    reflect_into_unit_interval,
    step_within_bounds,
)
from lehr.problems.function.objective import Objective

# Jump lengths range from this fraction of the range to all of it, so no step size needs tuning.
_MIN_JUMP = 1e-6
_LOG_MIN_JUMP = log(_MIN_JUMP)
# On a wide axis, the probability that a jump may go beyond the local range.
_FAR_JUMP_PROBABILITY = 0.25


_Undo = tuple[int, float]  # a variable's index and its previous value


@register_jitable
class JumpMoves(NamedTuple):
    """Moves one variable by a length of any order of magnitude."""

    box: Box
    objective: Objective

    def accept_move(self, x: FloatArray, move: object) -> None:
        pass

    def replay_move(self, x: FloatArray, move: object) -> None:
        pass

    def same(self, first: FloatArray, second: FloatArray) -> bool:
        return self.box.same(first, second)

    def try_move(self, x: FloatArray, rng: RandomStream, cost: float) -> tuple[_Undo, float, float]:
        axis = self.box.axes[int(rng.next() * len(self.box.axes))]
        index = axis["index"]
        previous, variate = x[index], 2 * rng.next() - 1
        direction = 1.0 if variate > 0 else -1.0
        is_far = False
        if axis["wide"]:
            value = float(previous)
            local_span = get_local_span(axis, value)
            max_length = axis["span"] if rng.next() < _FAR_JUMP_PROBABILITY else local_span
            distance = _get_wide_length(axis, value, max_length, variate * variate)
            x[index] = step_within_bounds(axis, value, direction * distance)
            is_far = distance > local_span
        elif axis["integer"]:
            length = round((axis["high"] - axis["low"] + 0.5) ** (variate * variate))
            x[index] = step_within_bounds(axis, previous, direction * length)
        else:
            jump = direction * exp(_LOG_MIN_JUMP * variate * variate)
            x[index] = decode_value(
                axis, reflect_into_unit_interval(encode_value(axis, previous) + jump)
            )
        new_cost, violation = self.objective.score(x)
        if is_far and (new_cost > cost or violation > 0):
            # Always rejected, since its delta would inflate the calibrated temperature.
            return (index, previous), inf, inf
        return (index, previous), new_cost, violation

    def revert_move(self, x: FloatArray, move: _Undo) -> FloatArray:
        x[move[0]] = move[1]
        return x


@register_jitable
def _get_wide_length(axis: Record, value: float, max_length: float, exponent: float) -> float:
    """A jump's length on a wide axis, down to a fraction of the value and not of the bounds."""
    if axis["integer"]:
        return float(np.rint(max_length ** (1 - exponent)))
    min_length = _MIN_JUMP * min(max(abs(value), _MIN_JUMP), 1.0)
    return max_length ** (1 - exponent) * min_length**exponent


@register_jitable
class StepMoves(NamedTuple):
    """Every variable takes a uniform step of at most its `lengths`."""

    box: Box
    objective: Objective
    lengths: FloatArray
    previous: FloatArray

    def accept_move(self, x: FloatArray, move: object) -> None:
        pass

    def replay_move(self, x: FloatArray, move: object) -> None:
        pass

    def same(self, first: FloatArray, second: FloatArray) -> bool:
        return self.box.same(first, second)

    def try_move(self, x: FloatArray, rng: RandomStream, cost: float) -> tuple[int, float, float]:
        for k in range(len(self.box.axes)):
            axis = self.box.axes[k]
            index = axis["index"]
            step = 2 * rng.next() - 1
            if axis["integer"]:
                step = round(step * (max(1, int(self.lengths[index])) + 0.5))
            else:
                step *= self.lengths[index]
            self.previous[k] = x[index]
            x[index] = step_within_bounds(axis, x[index], step)
        cost, violation = self.objective.score(x)
        return 0, cost, violation

    def revert_move(self, x: FloatArray, move: int) -> FloatArray:
        for k in range(len(self.box.axes)):
            x[self.box.axes[k]["index"]] = self.previous[k]
        return x
