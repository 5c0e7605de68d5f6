"""The node builder for each NumPy ufunc that expressions support."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lehr.problems.model import algebra
from lehr.problems.model import operations as op
from lehr.problems.model.comparisons import build_comparison
from lehr.problems.model.nodes import Node


def _apply_logical(operation: op.Operation, *operands: Node) -> Node:
    return algebra.apply_operation(operation, *map(algebra.convert_to_boolean, operands))


UFUNCS: dict[object, Callable[..., Node]] = {
    **{o.function: partial(algebra.apply_operation, o) for o in op.OPERATIONS.values()},
    **{o.function: partial(build_comparison, o) for o in op.COMPARISONS},
    np.greater: lambda a, b: build_comparison(op.LESS, b, a),
    np.greater_equal: lambda a, b: build_comparison(op.LESS_EQUAL, b, a),
    np.negative: algebra.negate_node,
    np.positive: lambda a: a,
    np.divide: algebra.build_quotient,
    np.floor_divide: algebra.build_floor_quotient,
    np.remainder: algebra.build_remainder,
    np.power: algebra.build_power,
    np.sqrt: algebra.build_square_root,
    np.matmul: algebra.build_matrix_product,
    **dict.fromkeys([np.bitwise_and, np.logical_and], partial(_apply_logical, op.MINIMUM)),
    **dict.fromkeys([np.bitwise_or, np.logical_or], partial(_apply_logical, op.MAXIMUM)),
    **dict.fromkeys([np.bitwise_xor, np.logical_xor], partial(_apply_logical, op.NOT_EQUAL)),
    **dict.fromkeys([np.invert, np.logical_not], partial(_apply_logical, op.NOT)),
}
