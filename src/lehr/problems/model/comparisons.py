"""Comparisons, in which real numbers are equal if they differ by at most their rounding error."""

import numpy as np

from lehr.problems.model import operations as op
from lehr.problems.model.algebra import (
    apply_operation,
    build_extremum,
    create_constant,
    negate_node,
)
from lehr.problems.model.fixed_point import Scale
from lehr.problems.model.indexing import rearrange_node
from lehr.problems.model.nodes import Constant, Node
from lehr.problems.model.operations import Kind, Operation
from lehr.problems.model.running_error import build_approximation
from lehr.problems.model.scales import estimate_scale

# A constant tolerance costs no search time, so it is used where it is negligible: relative to the
# operands and to their terms, and absolutely, which keeps it far below 0.01.
_MAX_RELATIVE_TOLERANCE, _MAX_TERM_MULTIPLE, _MAX_ABSOLUTE_TOLERANCE = 1e-9, 1000, 1e-4


def build_comparison(operation: Operation, a: Node, b: Node) -> Node:
    if Kind.REAL not in (a.kind, b.kind):
        return apply_operation(operation, a, b)
    a.registry.compares_reals = True
    if operation in (op.EQUAL, op.NOT_EQUAL):
        difference, tolerance = _build_difference(a, b)
        excess = apply_operation(op.SUBTRACT, apply_operation(op.ABS, difference), tolerance)
        return apply_operation(operation, apply_operation(op.MAXIMUM, excess, 0), 0)
    if operands := expand_extremum(a, b):
        return build_extremum(op.MINIMUM, build_comparison(operation, *operands), -1)
    difference, tolerance = _build_difference(a, b)
    limit = negate_node(tolerance) if operation is op.LESS else tolerance
    return apply_operation(operation, difference, limit)


def expand_extremum(smaller: Node, larger: Node) -> tuple[Node, Node] | None:
    """The operands with one more axis, if `smaller` is a maximum or `larger` is a minimum.

    Bounding every element guides the search, whereas few moves change the extremum itself.
    """
    for side, other, operation in ((smaller, larger, op.MAXIMUM), (larger, smaller, op.MINIMUM)):
        if side.reduction and side.reduction.operation is operation:
            elements = side.reduction.source
            limit = rearrange_node(other, lambda array: np.asarray(array)[..., None])
            return (elements, limit) if side is smaller else (limit, elements)
    return None


def _build_difference(a: Node, b: Node) -> tuple[Node, Node]:
    """`a - b`, and a bound on its rounding error."""
    difference = apply_operation(op.SUBTRACT, a, b)
    scale = estimate_scale(difference)
    magnitude = np.min(np.minimum(a.magnitudes, b.magnitudes), initial=np.inf)
    magnitude = np.clip(magnitude, scale.resolution, _MAX_TERM_MULTIPLE * scale.resolution)
    max_tolerance = min(_MAX_RELATIVE_TOLERANCE * magnitude, _MAX_ABSOLUTE_TOLERANCE)
    # A folded constant no longer shows the magnitudes of `a` and `b`.
    if isinstance(difference, Constant) or scale.error > max_tolerance:
        first, second = build_approximation(a), build_approximation(b)
        difference = apply_operation(op.SUBTRACT, first.value, second.value)
        tolerance = apply_operation(op.ADD, first.build_error(), second.build_error())
        difference.is_exact = tolerance.is_exact = True
        # A sum of violations needs no limbs to resolve changes in the tolerance.
        tolerance.scale = Scale(1, tolerance.max_value, resolution=np.inf)
        return difference, tolerance
    return difference, create_constant(a, scale.error, Kind.REAL)
