"""Crossover of two points."""

from typing import NamedTuple

import numpy as np

from lehr.core.chain import CURRENT
from lehr.core.compilation import register_jitable
from lehr.core.states import get_state
from lehr.core.types import FloatArray, RandomStream
from lehr.problems.function.box import (
    Box,
    decode_value,
    encode_value,
    reflect_into_unit_interval,
    step_within_bounds,
)
from lehr.problems.function.objective import Objective


@register_jitable
class BlendCrossover(NamedTuple):
    """Line, blend (BLX-0.5) or uniform crossover, chosen at random for each child."""

    box: Box
    objective: Objective

    def cross(
        self, state_buffer: FloatArray, mate: FloatArray, rng: RandomStream, cost: float
    ) -> tuple[float, float]:
        child, mode_variate, line_fraction = (
            get_state(state_buffer, CURRENT),
            rng.next(),
            3 * rng.next() - 1,
        )
        for k in range(len(self.box.axes)):
            axis = self.box.axes[k]
            index = axis["index"]
            fraction = line_fraction if mode_variate < 0.3 else 2 * rng.next() - 0.5
            if mode_variate > 0.7 and len(self.box.axes) > 1:
                child[index] = mate[index] if fraction > 0.5 else child[index]
            elif axis["wide"]:
                step = fraction * (float(mate[index]) - float(child[index]))
                step = float(np.rint(step)) if axis["integer"] else step
                child[index] = step_within_bounds(axis, float(child[index]), step)
            else:
                child_unit, mate_unit = (
                    encode_value(axis, child[index]),
                    encode_value(axis, mate[index]),
                )
                child[index] = decode_value(
                    axis,
                    reflect_into_unit_interval(child_unit + fraction * (mate_unit - child_unit)),
                )
        return self.objective.score(child)

    def same(self, first: FloatArray, second: FloatArray) -> bool:
        for index in range(len(first)):
            if first[index] != second[index]:
                return False
        return True
