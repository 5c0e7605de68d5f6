"""Small dense linear algebra. Numba's would load LAPACK, which takes longer than a short run."""

import math

from lehr.core.compilation import register_jitable
from lehr.core.types import Array, FloatArray


@register_jitable
def compute_dot(first: FloatArray, second: FloatArray) -> float:
    """Uses four independent accumulators, summed in the same order on every processor."""
    a = b = c = d = 0.0
    for block in range(len(first) // 4):
        a += first[4 * block] * second[4 * block]
        b += first[4 * block + 1] * second[4 * block + 1]
        c += first[4 * block + 2] * second[4 * block + 2]
        d += first[4 * block + 3] * second[4 * block + 3]
    for index in range(len(first) // 4 * 4, len(first)):
        a += first[index] * second[index]
    return (a + b) + (c + d)


@register_jitable
def add_scaled(target: FloatArray, scale: float, source: FloatArray) -> None:
    for index in range(len(target)):
        target[index] += scale * source[index]


@register_jitable
def fill_vector(target: FloatArray, value: float) -> None:
    for index in range(len(target)):
        target[index] = value


@register_jitable
def copy_into(target: FloatArray, source: FloatArray) -> None:
    """Like `target[:] = source`, which takes Numba a second to compile."""
    for index in range(len(target)):
        target[index] = source[index]


@register_jitable
def sort_in_place(values: Array) -> None:
    """Shellsort, since Numba's sort takes a second to compile."""
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + (gap < 3)
        for index in range(gap, len(values)):
            value, position = values[index], index
            while position >= gap and values[position - gap] > value:
                values[position] = values[position - gap]
                position -= gap
            values[position] = value


@register_jitable
def compute_max_norm(vector: FloatArray) -> float:
    norm = 0.0
    for value in vector:
        norm = max(norm, abs(value))
    return norm


@register_jitable
def combine_rows(target: FloatArray, matrix: FloatArray, weights: Array) -> None:
    """`target = weights @ matrix`, row by row so that it vectorises and skips zeros."""
    fill_vector(target, 0.0)
    for row in range(len(weights)):
        if weights[row] != 0:
            add_scaled(target, weights[row], matrix[row])


@register_jitable
def factor_cholesky(factor: FloatArray, matrix: FloatArray, size: int) -> bool:
    """Factor the leading block as `factor.T @ factor`. False unless it is positive definite."""
    for row in range(size):
        row_tail = factor[row, row:size]
        copy_into(row_tail, matrix[row, row:size])
        for previous_row in range(row):
            add_scaled(row_tail, -factor[previous_row, row], factor[previous_row, row:size])
        if not row_tail[0] > 0:
            return False
        inverse = 1 / math.sqrt(row_tail[0])
        for index in range(len(row_tail)):
            row_tail[index] *= inverse
    return True


@register_jitable
def solve_factored(factor: FloatArray, vector: FloatArray) -> None:
    """Replace `vector` by the solution of `factor.T @ factor @ solution = vector`."""
    size = len(vector)
    for row in range(size):
        vector[row] /= factor[row, row]
        add_scaled(vector[row + 1 :], -vector[row], factor[row, row + 1 : size])
    for row in range(size - 1, -1, -1):
        vector[row] -= compute_dot(vector[row + 1 :], factor[row, row + 1 : size])
        vector[row] /= factor[row, row]
