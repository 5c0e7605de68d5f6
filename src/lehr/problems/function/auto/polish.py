"""A local polish: quasi-Newton steps (BFGS) on finite differences, within the bounds.

With constraints, each step solves a quadratic program instead, which makes it SQP.
Integer variables keep their values.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IntArray, RandomStream, Record
from lehr.numerics.linalg import (
    add_scaled,
    combine_rows,
    compute_dot,
    compute_max_norm,
    copy_into,
    fill_vector,
)
from lehr.problems.function.auto.batch import Batch
from lehr.problems.function.auto.corrections import adjust_differences, correct_trial
from lehr.problems.function.auto.polish_state import (
    DIFFERENCING,
    DIRECTION,
    FREE_MASK,
    GRADIENT,
    GRADIENT_CHANGE,
    LINE_SEARCH,
    MAX_TRIALS,
    MULTIPLIERS,
    NEXT_POINT,
    OPTIMIZING,
    PENALTIES,
    POINT,
    PREDICTED_STEP,
    RESTORING,
    ROUNDING_ERROR,
    STARTING,
    STATE,
    STEP,
    VALUES,
)
from lehr.problems.function.auto.quadratic import (
    QuadraticProgram,
    constrain_step,
    create_quadratic_program,
)
from lehr.problems.function.box import Box
from lehr.problems.function.constraints import ConstraintBounds

_INITIAL_STEP, _MAX_GROWTH = 0.1, 4.0
_FORWARD_STEP, _CENTRAL_STEP_RATIO, _MIN_DIFFERENCE_STEP = 1e-8, 10.0, 1e-13
_MIN_STEP_ULPS = 30
# Steps aim this far inside an inequality, so that rounding does not leave them outside.
_MARGIN = 1e-13


@register_jitable
class Polish(NamedTuple):
    state: Record
    constraint_bounds: ConstraintBounds
    program: QuadraticProgram | None
    real_axes: IntArray  # the vectors below have an element for each of these
    start: FloatArray  # on all axes
    inverse: FloatArray  # of the Hessian
    slopes: FloatArray  # the Jacobian: a row for the objective and one for each constraint value
    vectors: FloatArray
    rows: FloatArray  # one entry for the objective and one for each constraint value

    def advance(self, batch: Batch, rng: RandomStream, stats: Record) -> int:
        phase = self.state["phase"]
        if phase == STARTING:
            copy_into(batch.units[0], self.start)
            self.state["phase"] = LINE_SEARCH
            return 1
        if phase == DIFFERENCING:
            self.compute_jacobian(batch)
            if adjust_differences(self.program, self, batch):
                return self.write_probes(batch)
            has_trial = self.choose_direction()
        elif self.state["goal"] == RESTORING and batch.violations[0] == 0:
            return 0
        else:
            has_trial = correct_trial(self.program, self, batch) or self.update_line_search(batch)
        if has_trial:
            self.write_trial(batch)
            return 1
        return self.write_probes(batch) if self.finish_iteration(stats) else 0

    def get_cost(self, values: FloatArray) -> float:
        return self.constraint_bounds.sign * values[0] if self.state["goal"] == OPTIMIZING else 0.0

    def restart(self, goal: int) -> None:
        """Reset everything but the point, which the next trial sets."""
        state = self.state
        self.rows[MULTIPLIERS, 0] = self.constraint_bounds.sign if goal == OPTIMIZING else 0.0
        state["goal"], state["iterations"], state["updates"], state["stalls"] = goal, 0, -1, 0
        state["trials"], state["length"], state["best_length"] = MAX_TRIALS, 1.0, 0.0
        state["merit"] = state["best_merit"] = state["reference_merit"] = inf

    def compute_merit(self, values: FloatArray) -> float:
        total = self.get_cost(values)
        for index in range(len(self.constraint_bounds.table)):
            total += self.rows[PENALTIES, 1 + index] * self.constraint_bounds.measure_violation(
                values, index
            )
        return total if -inf < total < inf else inf

    def write_probes(self, batch: Batch) -> int:
        state, point = self.state, self.vectors[POINT]
        count, side_count = len(self.real_axes), 1 + self.state["central"]
        for k in range(count):
            self.start[self.real_axes[k]] = point[k]
        for row in range(side_count * count):
            k = row % count
            offset = state["difference_step"] if row < count else -state["difference_step"]
            if not 0 <= point[k] + offset <= 1:
                offset *= -2
            copy_into(batch.units[row], self.start)
            batch.units[row, self.real_axes[k]] += offset
        state["phase"] = DIFFERENCING
        return side_count * count

    def compute_jacobian(self, batch: Batch) -> None:
        count, values = len(self.real_axes), self.rows[VALUES]
        for k in range(count):
            other = k + count * self.state["central"]
            first_offset = batch.units[k, self.real_axes[k]] - self.vectors[POINT, k]
            second_offset = batch.units[other, self.real_axes[k]] - self.vectors[POINT, k]
            for j in range(len(values)):
                slope = (batch.values[k, j] - values[j]) / first_offset
                second = (batch.values[other, j] - values[j]) / second_offset
                if not abs(slope) < inf:
                    slope = second if abs(second) < inf else 0.0
                elif other != k and abs(second) < inf:
                    slope = (slope * second_offset - second * first_offset) / (
                        second_offset - first_offset
                    )
                self.slopes[j, k] = slope

    def choose_direction(self) -> bool:
        """Returns whether it is a descent direction."""
        state, vectors, multipliers = self.state, self.vectors, self.rows[MULTIPLIERS]
        point, direction, gradient = vectors[POINT], vectors[DIRECTION], vectors[GRADIENT]
        change = vectors[GRADIENT_CHANGE]
        combine_rows(change, self.slopes, multipliers)
        add_scaled(change, -1.0, gradient)
        for k in range(len(point)):
            gradient[k] = multipliers[0] * self.slopes[0, k]
            is_at_bound = (point[k] <= 0 and gradient[k] > 0) or (point[k] >= 1 and gradient[k] < 0)
            vectors[FREE_MASK, k] = 0.0 if is_at_bound and len(multipliers) == 1 else 1.0
            gradient[k] *= -vectors[FREE_MASK, k]
            change[k] *= vectors[FREE_MASK, k]
        self.update_inverse_hessian()
        combine_rows(direction, self.inverse, gradient)
        for k in range(len(point)):
            direction[k] *= vectors[FREE_MASK, k]
        values = self.rows[VALUES]
        relaxation = self.constrain_direction(values, multipliers)
        for j in range(1, len(multipliers)):
            min_penalty = 1.5 * abs(multipliers[j])
            slope_norm = max(compute_max_norm(self.slopes[j]), 1e-100)
            max_penalty = 10 * min_penalty + compute_max_norm(gradient) / slope_norm
            decayed = min((min_penalty + self.rows[PENALTIES, j]) / 2, max_penalty)
            self.rows[PENALTIES, j] = max(min_penalty, decayed, 1e-300)
        state["merit"] = state["best_merit"] = self.compute_merit(values)
        penalty = state["merit"] - self.get_cost(values)
        state["slope"] = -relaxation * penalty - compute_dot(gradient, direction)
        state["has_active_constraints"] = compute_max_norm(multipliers[1:]) > 0
        combine_rows(gradient, self.slopes, multipliers)
        state["length"] = min(1.0, 1 / compute_max_norm(direction))
        state["trials"], state["best_length"] = 0, 0.0
        return -inf < state["slope"] < 0

    def constrain_direction(self, values: FloatArray, multipliers: FloatArray) -> float:
        # Where the objective is undefined outside, the next differences must fit inside.
        margin = 2 * self.state["difference_step"] if self.state["is_interior"] else _MARGIN
        if self.state["goal"] == RESTORING:  # the point must stay feasible in a coarser frame
            margin = max(margin, self.state["min_difference_step"])
        point, direction = self.vectors[POINT], self.vectors[DIRECTION]
        problem = self.program, self.inverse, self.slopes, self.constraint_bounds
        return constrain_step(*problem, values, point, direction, multipliers, margin)

    def update_inverse_hessian(self) -> None:
        state, inverse = self.state, self.inverse
        step, change, predicted_step = (
            self.vectors[STEP],
            self.vectors[GRADIENT_CHANGE],
            self.vectors[PREDICTED_STEP],
        )
        curvature = compute_dot(step, change)
        is_usable = curvature > 1e-10 * sqrt(compute_dot(step, step) * compute_dot(change, change))
        if state["updates"] < 0 or (state["updates"] == 0 and is_usable):
            gradient_norm = compute_max_norm(self.vectors[GRADIENT])
            scale = _INITIAL_STEP / gradient_norm if gradient_norm > 0 else 1.0
            if state["updates"] == 0:
                scale = compute_dot(step, step) / curvature
            for k in range(len(step)):
                fill_vector(inverse[k], 0.0)
                inverse[k, k] = scale
        if state["updates"] >= 0 and is_usable:
            combine_rows(predicted_step, inverse, change)
            growth = min(curvature / compute_dot(change, predicted_step), _MAX_GROWTH)
            if growth > 1:  # BFGS corrects too small an inverse Hessian only slowly
                _scale_matrix(inverse, growth)
                combine_rows(predicted_step, inverse, change)
            coefficient = (1 + compute_dot(change, predicted_step) / curvature) / curvature
            for k in range(len(step)):
                add_scaled(inverse[k], coefficient * step[k] - predicted_step[k] / curvature, step)
                add_scaled(inverse[k], -step[k] / curvature, predicted_step)
            state["updates"] += 1
        elif (
            state["updates"] >= 0 and state["has_active_constraints"] and state["best_length"] == 1
        ):
            _scale_matrix(inverse, _MAX_GROWTH)
        state["updates"] = max(state["updates"], 0)

    def write_trial(self, batch: Batch) -> None:
        copy_into(batch.units[0], self.start)
        for k in range(len(self.real_axes)):
            coordinate = self.vectors[POINT, k] + self.state["length"] * self.vectors[DIRECTION, k]
            batch.units[0, self.real_axes[k]] = min(max(coordinate, 0.0), 1.0)
        self.state["phase"] = LINE_SEARCH

    def update_line_search(self, batch: Batch) -> bool:
        """Returns whether to try another length: the minimum of a quadratic interpolant."""
        state = self.state
        merit, length = self.compute_merit(batch.values[0]), state["length"]
        is_improved = merit < state["best_merit"]
        if is_improved:
            state["best_merit"], state["best_length"] = merit, length
            copy_into(self.rows[VALUES], batch.values[0])
            for k in range(len(self.real_axes)):
                self.vectors[NEXT_POINT, k] = batch.units[0, self.real_axes[k]]
        state["trials"] += 1
        if state["trials"] >= MAX_TRIALS or (state["best_length"] > 0 and not is_improved):
            return False
        curvature = merit - state["merit"] - state["slope"] * length
        ratio = -0.5 * state["slope"] * length / curvature if curvature > 0 else inf
        state["length"] = length * min(max(ratio, 0.1), 4.0)
        if is_improved:
            return not state["has_active_constraints"] and not 0.7 < ratio < 1.4
        return -state["slope"] * state["length"] > ROUNDING_ERROR * abs(state["merit"])

    def finish_iteration(self, stats: Record) -> bool:
        """Move to the best trial. Returns whether another iteration should follow."""
        state, point, step = self.state, self.vectors[POINT], self.vectors[STEP]
        decrease = state["merit"] - state["best_merit"]
        fill_vector(step, 0.0)
        if state["best_length"] > 0:
            add_scaled(step, 1.0, self.vectors[NEXT_POINT])
            add_scaled(step, -1.0, point)
            copy_into(point, self.vectors[NEXT_POINT])
            stats["accepted"] += 1
        state["iterations"] += 1
        if state["best_merit"] == inf or state["iterations"] > state["max_iterations"]:
            return False
        is_comparable = stats["best_violation"] == 0 and state["goal"] == OPTIMIZING
        # There is no gap to a best point that is one of this polish's probes.
        is_comparable = is_comparable and (
            stats["violation"] > 0 or stats["cost"] > stats["best_cost"]
        )
        optimality_gap = state["best_merit"] - stats["best_cost"] if is_comparable else 0.0
        if state["iterations"] % 5 == 0:
            if 0 <= state["reference_merit"] - state["best_merit"] < 0.02 * optimality_gap:
                return False
            state["reference_merit"] = state["best_merit"]
        has_decreased = decrease > 16 * ROUNDING_ERROR * abs(state["best_merit"])
        has_moved = compute_max_norm(step) > state["difference_step"]
        if (has_decreased and has_moved) or state["iterations"] == 1:
            return True
        if optimality_gap > 1e-6 * abs(state["best_merit"]):
            return False
        if (
            state["has_active_constraints"]
            and state["updates"] > 0
            and -state["slope"] > 1e-9 * abs(state["merit"])
        ):
            state["updates"] = -1  # the predicted decrease was large, so the Hessian is wrong
            return True
        return self.refine_differences(has_decreased)

    def refine_differences(self, has_decreased: bool) -> bool:
        """After a stalled iteration. Returns whether more accurate differences may help."""
        state, step = self.state, self.vectors[STEP]
        if not state["central"]:
            state["central"] = 1
            state["difference_step"] *= _CENTRAL_STEP_RATIO
            fill_vector(step, 0.0)
            return True
        shorter = (0.1 if has_decreased else 0.01) * state["difference_step"]
        state["difference_step"] = max(shorter, state["min_difference_step"], _MIN_DIFFERENCE_STEP)
        if has_decreased:
            return compute_max_norm(step) > _MIN_DIFFERENCE_STEP
        state["stalls"] += 1
        return state["stalls"] < 2


@register_jitable
def _scale_matrix(matrix: FloatArray, factor: float) -> None:
    for row in range(len(matrix)):
        add_scaled(matrix[row], factor - 1, matrix[row])


def create_polish(box: Box, constraint_bounds: ConstraintBounds) -> Polish:
    real_axes = np.flatnonzero(~box.axes["integer"])
    size, value_count = len(real_axes), 1 + len(constraint_bounds.table)
    return Polish(
        np.zeros(1, STATE)[0],
        constraint_bounds,
        create_quadratic_program(size, value_count - 1) if value_count > 1 else None,
        real_axes,
        np.zeros(len(box.axes)),
        np.zeros((size, size)),
        np.zeros((value_count, size)),
        np.zeros((8, size)),
        np.zeros((3, value_count)),
    )


def start_polish(polish: Polish, box: Box, start: FloatArray, goal: int = OPTIMIZING) -> None:
    state = polish.state
    polish.start[:] = start
    polish.rows[:] = 0
    polish.restart(goal)
    state["phase"], state["max_iterations"] = STARTING, 50 + 10 * len(start)
    resolution = max(box.axes["resolution"].tolist())
    state["central"], state["difference_step"] = 0, max(_FORWARD_STEP, 0.1 * sqrt(resolution))
    state["min_difference_step"] = min(_MIN_STEP_ULPS * resolution, state["difference_step"])
