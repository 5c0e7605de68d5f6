"""NumPy's arithmetic and reductions, expressed with the node classes."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from operator import itemgetter
from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import ArrayLike

from lehr.core.types import IntArray
from lehr.problems.model import operations as op
from lehr.problems.model.indexing import rearrange_node
from lehr.problems.model.nodes import Apply, Constant, Node, Reduction, Scatter
from lehr.problems.model.operations import Kind, Operation
from lehr.problems.model.overflow import check_exact

Axis: TypeAlias = int | tuple[int, ...] | None

_MAX_ROOT_FAN_IN, _FAN_IN = 12, 8  # of the tree that computes a minimum or maximum
_MAX_BIN_COUNT = 1000  # beyond it, `all_different` compares short rows pairwise
_MAX_EXPONENT = 16


def create_constant(like: Node, values: ArrayLike, kind: Kind = Kind.INTEGER) -> Constant:
    """A constant in the same model as `like`."""
    return Constant(like.registry, values, kind)


def apply_operation(operation: Operation, first: Node, *others: Node | int) -> Node:
    """Folds constants. An `int` operand becomes a constant node."""
    operands = [first, *(x if isinstance(x, Node) else create_constant(first, x) for x in others)]
    node = Apply(operation, *operands)
    values = [operand.values for operand in operands if isinstance(operand, Constant)]
    if len(values) == len(operands):
        return create_constant(node, node.evaluate(*values), node.kind)
    return node


def negate_node(node: Node) -> Node:
    return apply_operation(op.MULTIPLY, create_constant(node, -1), node)


def convert_to_boolean(node: Node) -> Node:
    if node.kind is Kind.BOOLEAN:
        return node
    if node.kind is Kind.INTEGER and node.min_value >= 0 and node.max_value <= 1:
        return apply_operation(op.NOT_EQUAL, node, 0)
    raise TypeError(
        "expected a boolean expression, got a numeric one: write x > 0, and put each comparison in "
        "parentheses, as in (a < b) & (c < d)"
    )


def build_quotient(a: Node, b: Node) -> Node:
    return apply_operation(op.DIVIDE, a, _validate_divisor(b))


def build_remainder(a: Node, b: Node) -> Node:
    operation = op.REAL_REMAINDER if Kind.REAL in (a.kind, b.kind) else op.INTEGER_REMAINDER
    return apply_operation(operation, a, _validate_divisor(b))


def build_floor_quotient(a: Node, b: Node) -> Node:
    if Kind.REAL not in (a.kind, b.kind):
        check_exact([a, b])
        return apply_operation(op.FLOOR, build_quotient(a, b))
    # An integer up to rounding error, which adding 0.5 before the floor removes.
    quotient = build_quotient(apply_operation(op.SUBTRACT, a, build_remainder(a, b)), b)
    half = create_constant(a, 0.5, Kind.REAL)
    return apply_operation(op.FLOOR, apply_operation(op.ADD, quotient, half))


def _validate_divisor(node: Node) -> Node:
    if np.any((node.low <= 0) & (node.high >= 0)):
        raise ValueError("the divisor can be 0: write np.maximum(divisor, 1), or narrow its bounds")
    return node


def build_square_root(node: Node) -> Node:
    if node.min_value < 0:
        raise ValueError("the operand of sqrt can be negative: write np.sqrt(np.maximum(x, 0))")
    return apply_operation(op.SQRT, node)


def build_power(base: Node, exponent: Node) -> Node:
    power = exponent.min_value if isinstance(exponent, Constant) and not exponent.shape else -1
    if power == 0.5:
        return build_square_root(base)
    if power not in range(_MAX_EXPONENT + 1):
        raise ValueError(
            f"the exponent must be 0.5 or a constant integer from 0 to {_MAX_EXPONENT}: otherwise "
            "index a table, as in m.constant(2.0 ** np.arange(10))[x]"
        )
    if power < 2:
        return base if power else create_constant(base, np.ones(base.shape))
    square = apply_operation(op.SQUARE, build_power(base, create_constant(base, power // 2)))
    return apply_operation(op.MULTIPLY, square, base) if power % 2 else square


def normalize_axes(node: Node, axis: Axis) -> tuple[int, ...]:
    ndim = len(node.shape)
    return tuple(range(ndim)) if axis is None else normalize_axis_tuple(axis, ndim)


def _flatten_axes(node: Node, axis: Axis) -> Node:
    """Merge the axes to be reduced into one, which comes last."""
    axes = normalize_axes(node, axis)
    kept = [k for k in range(len(node.shape)) if k not in axes]
    shape = [node.shape[k] for k in kept] + [math.prod(node.shape[k] for k in axes)]
    return rearrange_node(node, lambda array: np.transpose(array, [*kept, *axes]).reshape(shape))


def build_sum(node: Node, axis: Axis = None) -> Node:
    axes = normalize_axes(node, axis)
    keepdims_shape = [1 if k in axes else length for k, length in enumerate(node.shape)]
    shape = tuple(length for k, length in enumerate(node.shape) if k not in axes)
    targets = create_constant(node, np.arange(math.prod(shape)).reshape(keepdims_shape))
    return Scatter(shape, [(node, targets)], max(node.kind, Kind.INTEGER))


def build_extremum(operation: Operation, node: Node, axis: Axis = None) -> Node:
    """A tree of materialized results, so that a change updates only one path to the root."""
    rows = source = _flatten_axes(node, axis)
    if not rows.shape[-1] and node.kind is Kind.BOOLEAN:
        return create_constant(node, np.full(rows.shape[:-1], operation is op.MINIMUM), node.kind)
    if not rows.shape[-1]:
        raise ValueError("an empty array has no minimum or maximum")
    node.is_materialized |= isinstance(node, Apply)
    while True:
        length = rows.shape[-1]
        fan_in = length if length <= _MAX_ROOT_FAN_IN else _FAN_IN
        # The last group is padded by repeating its last element.
        padded = np.minimum(np.arange(-(-length // fan_in) * fan_in), length - 1)
        columns = padded if fan_in == length else padded.reshape(-1, fan_in).T
        children = [rearrange_node(rows, itemgetter((..., column))) for column in columns]
        rows = reduce(lambda a, b: _mark_inlined(apply_operation(operation, a, b)), children)
        rows.is_materialized = isinstance(rows, Apply)
        if fan_in == length:
            rows.reduction = Reduction(operation, source)
            return rows


def _mark_inlined(node: Node) -> Node:
    node.is_materialized = False
    return node


def build_bincount(index: Node, weights: Node | None, min_length: int) -> Node:
    if len(index.shape) != 1 or index.kind is Kind.REAL or index.min_value < 0:
        raise ValueError(
            "bincount requires a one-dimensional integer expression with a non-negative lower "
            "bound: use ravel(), or add an offset"
        )
    weights = weights or create_constant(index, np.ones(index.shape))
    if weights.shape != index.shape:
        raise ValueError(f"weights must have shape {index.shape}, not {weights.shape}")
    length = max(int(index.max_value) + 1, min_length)
    return Scatter((length,), [(weights, index)], max(weights.kind, Kind.INTEGER))


def build_all_different(node: Node, axis: Axis) -> Node:
    """The condition `duplicate_count <= 0`, whose violation is thus the number of duplicates."""
    if node.kind is Kind.REAL:
        raise TypeError("all_different requires an integer expression, not a real one")
    rows, bin_count = _flatten_axes(node, axis), int(node.max_value - node.min_value) + 1
    *batch_shape, length = rows.shape
    if bin_count > max(_MAX_BIN_COUNT, length**2):
        node.registry.check_size((*batch_shape, length, length))
        sides = (rearrange_node(rows, itemgetter((..., k))) for k in np.triu_indices(length, 1))
        duplicates = apply_operation(op.EQUAL, *sides)
    else:
        row_starts = np.arange(math.prod(batch_shape)).reshape(*batch_shape, 1) * bin_count
        ones = create_constant(node, np.ones(rows.shape))
        bins = apply_operation(op.ADD, rows, create_constant(node, row_starts - node.min_value))
        counts = Scatter((*batch_shape, bin_count), [(ones, bins)], Kind.INTEGER)
        duplicates = apply_operation(op.MAXIMUM, apply_operation(op.SUBTRACT, counts, 1), 0)
    return apply_operation(op.LESS_EQUAL, build_sum(duplicates, -1), 0)


def build_matrix_product(a: Node, b: Node) -> Node:
    if not a.shape or not b.shape or a.shape[-1] != b.shape[-min(2, len(b.shape))]:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned for @: transpose with .T")
    if len(b.shape) == 1:
        return build_sum(apply_operation(op.MULTIPLY, a, b), -1)
    left = rearrange_node(a, lambda array: array[..., None])
    right = rearrange_node(b, lambda array: array[..., None, :, :]) if len(a.shape) > 1 else b
    return build_sum(apply_operation(op.MULTIPLY, left, right), -2)


def join_nodes(join: Callable[..., IntArray], nodes: Sequence[Node], axis: int) -> Node:
    """`join` is `np.stack` or `np.concatenate`."""
    starts = np.cumsum([0, *(node.size for node in nodes)])
    indices = [node.flat_indices + start for node, start in zip(nodes, starts, strict=False)]
    layout = join(indices, axis)
    parts = [(node, create_constant(node, i)) for node, i in zip(nodes, indices, strict=True)]
    flat = Scatter((layout.size,), parts, max(node.kind for node in nodes))
    return rearrange_node(flat, lambda array: array[layout])
