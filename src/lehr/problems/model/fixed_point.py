"""Real sums in fixed point: terms are rounded to so few bits that no addition has an error.

A sum whose terms span many orders of magnitude has several limbs, each a cell that accumulates
the bits that the limb before it rounded off.
"""

from collections.abc import Iterator
from math import frexp, ldexp, ulp
from typing import NamedTuple

import numpy as np

from lehr.core.types import FloatArray, IntArray
from lehr.problems.model import operations as op
from lehr.problems.model.formulas import ArrayFormula, apply_with_constant

EPSILON = 2.0**-52
# The ratio of a one-limb sum's bound to its resolution. A term then keeps over five digits.
MAX_SINGLE_LIMB_RATIO = 1e10


class Scale(NamedTuple):
    """Static estimates that hold for every element of a node."""

    term_count: float  # an upper bound on the terms that are rounded
    envelope: float  # an upper bound on the magnitude, if no terms cancelled
    resolution: float  # the typical magnitude of the smallest terms that vary; inf if none does

    @property
    def error(self) -> float:
        """An upper bound on the rounding error, where each sum has one fixed-point cell."""
        return EPSILON * self.envelope * (2 * self.term_count + 4)


def compute_shifts(bound: float, term_count: int, resolution: float) -> list[float]:
    """For each limb that terms of magnitude `resolution` need, the constant that rounds to it."""
    shifts = [compute_shift(bound)]
    while ulp(shifts[-1]) * term_count > ulp(resolution) > ulp(0.0):
        shifts.append(compute_shift(ulp(shifts[-1]) * term_count))
    return shifts


def compute_shift(bound: float) -> float:
    """Adding and subtracting it rounds a term so that sums up to `bound` are exact."""
    return ldexp(3.0, frexp(bound)[1])


def sum_exactly(values: FloatArray, targets: IntArray, size: int) -> FloatArray:
    """As `np.bincount(targets, values, size)`, but only the totals are rounded."""
    totals = np.zeros(size)
    while values.any():
        residuals = op.RESIDUAL.function(values, compute_shift(np.abs(values).sum()))
        totals += np.bincount(targets, values - residuals, size)
        values = residuals
    return totals


def split_into_limbs(value: ArrayFormula, shifts: list[float]) -> Iterator[ArrayFormula]:
    for shift in shifts:
        yield apply_with_constant(op.SUBTRACT, apply_with_constant(op.ADD, value, shift), shift)
        value = apply_with_constant(op.RESIDUAL, value, shift)


def raise_to_quantum(value: ArrayFormula, shift: float) -> ArrayFormula:
    """A formula in which no positive element of `value` rounds to zero under `shift`."""
    return apply_with_constant(op.RAISE_POSITIVE, value, ulp(shift))
