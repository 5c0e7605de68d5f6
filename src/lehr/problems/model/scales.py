"""Static estimates of the magnitudes in an expression, which determine its rounding error."""

import numpy as np
from numpy.typing import ArrayLike

from lehr.problems.model import operations as op
from lehr.problems.model.fixed_point import Scale
from lehr.problems.model.graph import sort_topologically
from lehr.problems.model.nodes import (
    Apply,
    Constant,
    Lookup,
    Node,
    Scatter,
    Take,
    estimate_typical_magnitude,
)
from lehr.problems.model.operations import Kind

_OUTLIER_RATIO = 1e8


def estimate_scale(root: Node) -> Scale:
    if root.scale is None:
        for node in sort_topologically([root], is_leaf=lambda node: node.scale is not None):
            node.scale = node.scale or _combine_scales(node)
    assert root.scale is not None
    return root.scale


def estimate_small_magnitude(values: ArrayLike) -> float:
    """The typical magnitude, ignoring big-M values even where they are the majority."""
    magnitudes = np.abs(np.ravel(values))
    if magnitudes.size == 1:  # as for each term of a Python loop
        return float(magnitudes[0]) or 1.0
    small = magnitudes[(magnitudes > 0) & (magnitudes < magnitudes.max(initial=0) / _OUTLIER_RATIO)]
    return estimate_typical_magnitude(small if small.size else magnitudes)


def _combine_scales(node: Node) -> Scale:
    magnitude = max(-node.min_value, node.max_value)
    if isinstance(node, Constant):
        return Scale(1, magnitude, np.inf)
    if isinstance(node, Lookup):
        smallest = estimate_small_magnitude(node.table.values)
        return Scale(1, magnitude, min(smallest, node.step_size or np.inf))
    if isinstance(node, Take):
        return estimate_scale(node.operands[0])
    if isinstance(node, Scatter):
        return _combine_scatter_scales(node)
    if isinstance(node, Apply) and node.kind is not Kind.BOOLEAN and node.operation is not op.FLOOR:
        return _combine_operand_scales(node)
    return Scale(1, magnitude, 1)


def estimate_factor_magnitude(node: Node) -> float:
    if isinstance(node, Constant):
        return estimate_small_magnitude(node.values)
    return min(estimate_scale(node).resolution, node.typical_magnitude)


def _combine_operand_scales(node: Apply) -> Scale:
    operation = node.operation
    operands = node.operands[1:] if operation is op.WHERE else node.operands
    first, last = operands[0], operands[-1]
    a, b = estimate_scale(first), estimate_scale(last)
    term_count = a.term_count + b.term_count
    if operation in (op.MULTIPLY, op.SQUARE):
        term_count -= first.kind is not Kind.REAL or last.kind is not Kind.REAL
        resolution = estimate_factor_magnitude(first) * estimate_factor_magnitude(last)
        return Scale(term_count, a.envelope * b.envelope, resolution)
    if operation is op.DIVIDE:
        divisor = float(np.min(np.maximum(last.low, -last.high), initial=np.inf))
        envelope = a.envelope / divisor * (b.envelope / divisor)
        return Scale(
            term_count, envelope, estimate_factor_magnitude(first) / last.typical_magnitude
        )
    if operation is op.SQRT:
        slope = max(first.min_value, first.typical_magnitude / a.term_count) ** -0.5
        return Scale(a.term_count, a.envelope * slope, a.resolution**0.5)
    resolution = min(a.resolution, b.resolution)
    if operation in (op.MINIMUM, op.MAXIMUM, op.WHERE, op.ABS):
        if operation is op.WHERE:
            resolution = min(map(estimate_factor_magnitude, operands))
        return Scale(max(a.term_count, b.term_count), max(a.envelope, b.envelope), resolution)
    return Scale(term_count, a.envelope + b.envelope, resolution)


def _combine_scatter_scales(node: Scatter) -> Scale:
    term_counts, envelopes, resolution = np.zeros(node.size), np.zeros(node.size), np.inf
    for values, targets in node.parts:
        scale, magnitudes = estimate_scale(values), values.magnitudes
        cancellation = scale.envelope / (max(-values.min_value, values.max_value) or np.inf)
        for totals, amounts in (
            (term_counts, scale.term_count * (magnitudes > 0)),
            (envelopes, max(cancellation, 1) * magnitudes),
        ):
            if isinstance(targets, Constant):
                totals += node.sum_by_target(amounts, targets.values, values.shape)
            else:
                totals += amounts.sum()
        is_constant = isinstance(targets, Constant)
        resolution = min(
            resolution, scale.resolution if is_constant else estimate_factor_magnitude(values)
        )
    return Scale(float(term_counts.max(initial=1)), float(envelopes.max(initial=0)), resolution)
