"""Integers beyond 2**53 are rounded, which is rejected wherever it could change a small result."""

from collections.abc import Sequence
from typing import Protocol

from lehr.problems.model import operations as op

MAX_EXACT_INTEGER = 2.0**53
_MAX_SAFE_SUBTRAHEND = 2.0**50  # subtracting it leaves a rounded integer large


class Interval(Protocol):
    @property
    def min_value(self) -> float: ...

    @property
    def max_value(self) -> float: ...


def check_operation(operation: op.Operation, operands: Sequence[Interval]) -> None:
    """Check an operation whose operands are integers."""
    if operation is op.INTEGER_REMAINDER:
        check_exact(operands)
    elif operation is op.ADD:
        _check_cancellation(operands[0].max_value, -operands[1].min_value)
        _check_cancellation(operands[1].max_value, -operands[0].min_value)
    elif operation is op.SUBTRACT or operation in op.COMPARISONS:
        _check_cancellation(operands[0].max_value, operands[1].max_value)
        _check_cancellation(-operands[0].min_value, -operands[1].min_value)


def check_terms(terms: Sequence[Interval]) -> None:
    """Check a sum of the elements of integer arrays."""
    _check_cancellation(
        max(term.max_value for term in terms), -min(term.min_value for term in terms)
    )


def check_exact(operands: Sequence[Interval]) -> None:
    _check_magnitude(max(max(-operand.min_value, operand.max_value) for operand in operands))


def _check_cancellation(positive_magnitude: float, negative_magnitude: float) -> None:
    if min(positive_magnitude, negative_magnitude) > _MAX_SAFE_SUBTRAHEND:
        _check_magnitude(max(positive_magnitude, negative_magnitude))


def _check_magnitude(magnitude: float) -> None:
    if magnitude > MAX_EXACT_INTEGER:
        raise ValueError(
            f"an integer operand can reach {magnitude:.3g}, but must stay within 2**53 for this "
            "operation to be exact: narrow the bounds or rescale it"
        )
