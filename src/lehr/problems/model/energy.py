"""The energy of a model's state: its cost, and a weighted penalty for each constraint element."""

from math import inf
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, RandomStream, Record
from lehr.methods.multipliers import Multipliers
from lehr.problems.model.lowering import COST, VIOLATION
from lehr.problems.model.plateau_search import PlateauTerm
from lehr.problems.model.propagation import Propagator


@register_jitable
class Energy(NamedTuple):
    """An element changes through a violation output of the propagator, or as a logged cell."""

    multipliers: Multipliers
    first_element: int  # a cell
    plateau: PlateauTerm
    plateau_status: Record
    stats: Record  # of the chain

    def prepare_move(self, values: FloatArray) -> None:
        amounts, status = values[self.first_element :], self.plateau_status
        is_updated = self.multipliers.count_move(amounts)
        feasible_cost = inf if values[VIOLATION] else values[COST]
        is_improved = self.plateau.uses_limits and feasible_cost < status["bound"]
        status["countdown"] -= 1
        if (is_improved and status["countdown"] < 0) or (is_updated and len(self.plateau.factors)):
            self.plateau.update_guidance(status, self.multipliers, amounts, feasible_cost)

    def draw_violated_cell(self, values: FloatArray, rng: RandomStream) -> int:
        """The cell of a random violated element, or -1."""
        element = self.multipliers.draw_violated(values[self.first_element :], rng)
        return -1 if element < 0 else self.first_element + element

    def compute_delta(self, propagator: Propagator, values: FloatArray) -> tuple[float, float]:
        """The transaction's change of energy, and the sum of the penalties that it raises."""
        multipliers, plateau, first = self.multipliers, self.plateau, np.uint64(self.first_element)
        status, smoothing = self.plateau_status, multipliers.status["smoothing"]
        penalty = increases = correction = 0.0
        for output in range(propagator.first_violation_output, propagator.output_cursors[1]):
            element = propagator.output_targets[output] - first
            delta = multipliers.weights[element] * propagator.output_amounts[output]
            penalty, increases = penalty + delta, increases + max(delta, 0.0)
        for index in range(propagator.transaction["log_length"]):
            element = propagator.logged_cells[index] - first  # below `first`, it wraps around
            if element < np.uint64(len(multipliers.limits)):
                old, new = propagator.old_values[index], propagator.new_values[index]
                limit = multipliers.limits[element]
                penalty += multipliers.weights[element] * (max(new, limit) - max(old, limit))
                if element >= np.uint64(plateau.start) and not plateau.uses_limits:
                    correction += plateau.compute_correction(status, element, new, smoothing)
                    correction -= plateau.compute_correction(status, element, old, smoothing)
        cost, weight = (
            values[COST] - propagator.transaction["old_cost"],
            self.stats["penalty_weight"],
        )
        cost = 0.0 if plateau.uses_limits else cost + correction
        return cost + weight * penalty, weight * increases

    def list_new_violations(self, propagator: Propagator, values: FloatArray) -> None:
        """Call this when the transaction is accepted."""
        amounts, first = values[self.first_element :], np.uint64(self.first_element)
        for output in range(propagator.first_violation_output, propagator.output_cursors[1]):
            self.multipliers.list_if_violated(propagator.output_targets[output] - first, amounts)
        for index in range(propagator.transaction["log_length"]):
            element = propagator.logged_cells[index] - first
            if element < np.uint64(len(self.multipliers.limits)):
                self.multipliers.list_if_violated(element, amounts)


@register_jitable
def draw_worsened_cell(propagator: Propagator, values: FloatArray, rng: RandomStream) -> int:
    """The cell of a random violated element that the transaction has raised, or -1."""
    cell, count = -1, 0
    for output in range(propagator.first_violation_output, propagator.output_cursors[1]):
        target = int(np.int64(propagator.output_targets[output]))
        if propagator.output_amounts[output] > 0 and values[target] > 0:
            count += 1
            cell = target if rng.next() * count < 1 else cell
    return cell
