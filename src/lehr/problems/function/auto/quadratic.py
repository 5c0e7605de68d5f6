"""The step of the polish under constraints: a quadratic program, by a dual active-set method."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IntArray
from lehr.numerics.linalg import (
    add_scaled,
    combine_rows,
    compute_dot,
    compute_max_norm,
    copy_into,
    factor_cholesky,
    fill_vector,
    solve_factored,
)
from lehr.problems.function.constraints import HIGH, LOW, ConstraintBounds

# The work grows as the fourth power of this. Bounds beyond it are enforced by clipping.
_MAX_ACTIVE = 150
# Keeps the system solvable when constraints are redundant or inconsistent.
_REGULARIZATION = 1e-13
# Multipliers this many times the residuals indicate inconsistent constraints.
_MAX_MULTIPLIER_RATIO, _MAX_RELAXATIONS = 1e8, 6


class QuadraticProgram(NamedTuple):
    """The active set: `normals @ step >= right_sides`, with unit normals in the metric."""

    sources: IntArray  # the constraint value's index, or their count plus a variable's
    scales: FloatArray  # what the source's slope was multiplied by; negative for an upper bound
    normals: FloatArray
    directions: FloatArray  # the normals times the inverse Hessian
    right_sides: FloatArray
    residuals: FloatArray  # at the unconstrained step
    multipliers: FloatArray
    trial: FloatArray
    gram: FloatArray
    factor: FloatArray
    unconstrained_step: FloatArray
    values: FloatArray  # of the constraints, with the violations that the step must remove


def create_quadratic_program(size: int, constraint_count: int) -> QuadraticProgram:
    row_count = min(size + 1 + min(constraint_count, size), _MAX_ACTIVE)
    return QuadraticProgram(
        np.zeros(row_count, np.int64),
        np.zeros(row_count),
        np.zeros((row_count, size)),
        np.zeros((row_count, size)),
        np.zeros(row_count),
        np.zeros(row_count),
        np.zeros(row_count),
        np.zeros(row_count),
        np.zeros((row_count, row_count)),
        np.zeros((row_count, row_count)),
        np.zeros(size),
        np.zeros(constraint_count),
    )


@register_jitable
def constrain_step(
    program: QuadraticProgram | None,
    inverse: FloatArray,
    slopes: FloatArray,
    constraint_bounds: ConstraintBounds,
    values: FloatArray,
    point: FloatArray,
    step: FloatArray,
    multipliers: FloatArray,
    margin: float,
) -> float:
    """Project `step` onto the linearised constraints, and write their `multipliers`.

    The step aims `margin` inside each inequality.
    If they are inconsistent, it removes only a fraction of each violation.
    Returns that fraction.
    """
    if program is None:
        return 1.0
    copy_into(program.unconstrained_step, step)
    relaxation, active_count = 1.0, 0
    for _ in range(_MAX_RELAXATIONS):
        for index in range(len(constraint_bounds.table)):
            value = values[1 + index]
            clipped = min(
                max(value, constraint_bounds.table[index, LOW]),
                constraint_bounds.table[index, HIGH],
            )
            program.values[index] = clipped + relaxation * (value - clipped)
        copy_into(step, program.unconstrained_step)
        active_count = _solve_program(
            program, inverse, slopes, constraint_bounds, point, step, margin
        )
        max_multiplier = _MAX_MULTIPLIER_RATIO * compute_max_norm(program.residuals[:active_count])
        if compute_max_norm(program.multipliers[:active_count]) <= max_multiplier:
            break
        relaxation *= 0.25
    fill_vector(multipliers[1:], 0.0)
    for k in range(active_count):
        if program.sources[k] < len(constraint_bounds.table):
            multipliers[1 + program.sources[k]] = -program.multipliers[k] * program.scales[k]
    return relaxation


@register_jitable
def _solve_program(
    program: QuadraticProgram,
    inverse: FloatArray,
    slopes: FloatArray,
    constraint_bounds: ConstraintBounds,
    point: FloatArray,
    step: FloatArray,
    margin: float,
) -> int:
    """Returns the number of active constraints."""
    active_count, constraint_count = 0, len(constraint_bounds.table)
    for _ in range(3 * len(program.sources)):
        source, residual = _find_most_violated(
            program, active_count, slopes, constraint_bounds, point, step, margin
        )
        if source < 0 or active_count == len(program.sources):
            break
        normal, direction = program.normals[active_count], program.directions[active_count]
        fill_vector(normal, 0.0)
        if source < constraint_count:
            copy_into(normal, slopes[1 + source])
        else:
            normal[source - constraint_count] = 1.0
        combine_rows(direction, inverse, normal)
        scale = (1.0 if residual > 0 else -1.0) / sqrt(compute_dot(normal, direction))
        for k in range(len(normal)):
            normal[k] *= scale
            direction[k] *= scale
        program.sources[active_count], program.scales[active_count] = source, scale
        program.right_sides[active_count] = residual * scale + compute_dot(normal, step)
        program.multipliers[active_count] = 0.0
        program.residuals[active_count] = program.right_sides[active_count] - compute_dot(
            normal, program.unconstrained_step
        )
        active_count = _update_multipliers(program, active_count + 1)
        combine_rows(step, program.directions, program.multipliers[:active_count])
        add_scaled(step, 1.0, program.unconstrained_step)
    # Iterative refinement: a long unconstrained step leaves an error far above the tolerance.
    error = program.trial[:active_count]
    for k in range(active_count):
        error[k] = program.right_sides[k] - compute_dot(program.normals[k], step)
    if factor_cholesky(program.factor, program.gram, active_count):
        solve_factored(program.factor, error)
        for k in range(active_count):
            add_scaled(step, error[k], program.directions[k])
    return active_count


@register_jitable
def _find_most_violated(
    program: QuadraticProgram,
    active_count: int,
    slopes: FloatArray,
    constraint_bounds: ConstraintBounds,
    point: FloatArray,
    step: FloatArray,
    margin: float,
) -> tuple[int, float]:
    """The inactive source that `step` violates by the largest distance, and its residual."""
    constraint_count = len(constraint_bounds.table)
    worst, worst_residual, worst_distance = -1, 0.0, 1e-15
    for source in range(constraint_count + len(point)):
        if source < constraint_count:
            slope, low, high = (
                slopes[1 + source],
                constraint_bounds.table[source, LOW],
                constraint_bounds.table[source, HIGH],
            )
            value, gradient_norm = (
                program.values[source] + compute_dot(slope, step),
                sqrt(compute_dot(slope, slope)),
            )
            offset = min(margin * gradient_norm, (high - low) / 2)
            low, high = low + offset, high - offset
        else:
            k = source - constraint_count
            value, gradient_norm, low, high = point[k] + step[k], 1.0, 0.0, 1.0
        residual = min(max(value, low), high) - value
        if worst_distance < abs(residual) / gradient_norm < inf:
            is_inactive = True
            for k in range(active_count):
                is_inactive = is_inactive and program.sources[k] != source
            if is_inactive:
                worst, worst_residual, worst_distance = (
                    source,
                    residual,
                    abs(residual) / gradient_norm,
                )
    return worst, worst_residual


@register_jitable
def _update_multipliers(program: QuadraticProgram, active_count: int) -> int:
    """Solve for the multipliers, dropping those that turn negative. Returns the active count."""
    gram, multipliers, newest = program.gram, program.multipliers, active_count - 1
    for k in range(active_count):
        gram[k, newest] = gram[newest, k] = compute_dot(
            program.normals[k], program.directions[newest]
        )
    gram[newest, newest] += _REGULARIZATION
    while active_count and factor_cholesky(program.factor, gram, active_count):
        trial = program.trial[:active_count]
        copy_into(trial, program.residuals)
        solve_factored(program.factor, trial)
        step_fraction, blocking = 1.0, -1
        for k in range(active_count):
            if trial[k] < 0 and multipliers[k] / (multipliers[k] - trial[k]) < step_fraction:
                step_fraction, blocking = multipliers[k] / (multipliers[k] - trial[k]), k
        for k in range(active_count):
            multipliers[k] += step_fraction * (trial[k] - multipliers[k])
        if blocking < 0:
            break
        active_count -= 1
        _move_constraint(program, active_count, blocking)
    return active_count


@register_jitable
def _move_constraint(program: QuadraticProgram, last: int, destination: int) -> None:
    program.sources[destination], program.scales[destination] = (
        program.sources[last],
        program.scales[last],
    )
    program.right_sides[destination], program.residuals[destination] = (
        program.right_sides[last],
        program.residuals[last],
    )
    program.multipliers[destination] = program.multipliers[last]
    copy_into(program.normals[destination], program.normals[last])
    copy_into(program.directions[destination], program.directions[last])
    copy_into(program.gram[destination], program.gram[last])
    for k in range(last):
        program.gram[k, destination] = program.gram[k, last]
