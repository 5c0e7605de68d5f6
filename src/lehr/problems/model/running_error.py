"""Running error analysis: an expression with exact sums, and its error in the current solution."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from lehr.problems.model import operations as op
from lehr.problems.model.algebra import apply_operation, create_constant, negate_node
from lehr.problems.model.fixed_point import EPSILON
from lehr.problems.model.graph import sort_topologically
from lehr.problems.model.indexing import rearrange_node
from lehr.problems.model.nodes import Apply, Constant, Lookup, Node, Scatter, Take
from lehr.problems.model.operations import Kind

_OPERATION_ERROR = EPSILON / 2
_CONSTANT_ERROR = 4 * EPSILON  # the user may have computed it in several operations
_MAX_EXACT_CONSTANT = 2.0**50  # a larger float may be an integer only through rounding
_MIN_DIVISOR = 1e-50


class Approximation(NamedTuple):
    """The error of `value` is at most `relative_error * abs(value) + absolute_error`."""

    value: Node
    relative_error: float
    absolute_error: Node | None = None

    def build_error(self, extra_relative_error: float = 0.0) -> Node:
        factor = create_constant(self.value, self.relative_error + extra_relative_error, Kind.REAL)
        error = _multiply_by_magnitude(factor, self.value)
        return _add_errors([error, self.absolute_error]) or error


def build_approximation(root: Node) -> Approximation:
    nodes = sort_topologically([root], is_leaf=lambda node: node.kind is not Kind.REAL)
    use_counts = Counter(operand for node in nodes for operand in node.operands)
    # A chain of additions becomes one sum, since its partial sums would each be rounded.
    inlined = {
        operand
        for node in filter(_is_addition, nodes)
        for operand in filter(_is_addition, node.operands)
        if use_counts[operand] == 1
    }
    results: dict[Node, Approximation] = {}
    for node in nodes:
        if not _is_addition(node):
            results[node] = _approximate_node(node, results)
        elif node not in inlined:
            targets = create_constant(node, node.flat_indices)
            terms = (
                _broadcast_approximation(term, node) for term in _list_terms(node, inlined, results)
            )
            results[node] = _approximate_sum(node, [(term, targets) for term in terms])
    return results[root]


def _is_addition(node: Node) -> bool:
    return (
        isinstance(node, Apply)
        and node.kind is Kind.REAL
        and node.operation in (op.ADD, op.SUBTRACT)
    )


def _list_terms(
    addition: Node, inlined: set[Node], results: dict[Node, Approximation]
) -> Iterator[Approximation]:
    pending = [(addition, 1)]
    while pending:
        node, sign = pending.pop()
        if node is addition or node in inlined:
            assert isinstance(node, Apply)
            signs = sign, -sign if node.operation is op.SUBTRACT else sign
            pending += zip(node.operands, signs, strict=True)
        elif sign > 0:
            yield results[node]
        else:
            term = results[node]
            yield term._replace(value=negate_node(term.value))


def _broadcast_approximation(term: Approximation, like: Node) -> Approximation:
    def broadcast_node(node: Node) -> Node:
        broadcast = partial(np.broadcast_to, shape=like.shape)
        return node if node.shape == like.shape else rearrange_node(node, broadcast)

    error = term.absolute_error and broadcast_node(term.absolute_error)
    return Approximation(broadcast_node(term.value), term.relative_error, error)


def _approximate_node(node: Node, results: dict[Node, Approximation]) -> Approximation:
    if node.kind is not Kind.REAL:
        return Approximation(node, 0.0)
    if isinstance(node, Constant | Lookup):
        values = (node.table if isinstance(node, Lookup) else node).values
        is_exact = np.all((values % 1 == 0) & (abs(values) <= _MAX_EXACT_CONSTANT))
        return Approximation(node, 0.0 if is_exact else _CONSTANT_ERROR)
    if isinstance(node, Scatter):
        return _approximate_sum(node, [(results[part], targets) for part, targets in node.parts])
    operands = [results[operand] for operand in node.operands]
    if isinstance(node, Take):
        value, relative_error, error = operands[0]
        return Approximation(
            Take(value, node.indices), relative_error, error and Take(error, node.indices)
        )
    assert isinstance(node, Apply)
    value = Apply(node.operation, *(operand.value for operand in operands))
    value.is_materialized = node.is_materialized
    return _broadcast_approximation(_approximate_operation(value, operands), node)


def _approximate_sum(node: Node, parts: Sequence[tuple[Approximation, Node]]) -> Approximation:
    def build_sum(parts: list[tuple[Node, Node]]) -> Node:
        total = Scatter(node.shape, parts, Kind.REAL)
        total.is_exact = True
        return total

    values = [(term.value, targets) for term, targets in parts]
    if any(value.min_value < 0 for value, _ in values) and any(
        value.max_value > 0 for value, _ in values
    ):
        # Terms can cancel, so the error is not proportional to the sum.
        errors = [(term.build_error(2 * _OPERATION_ERROR), targets) for term, targets in parts]
        return Approximation(build_sum(values), 0.0, build_sum(errors))
    relative_error = max(term.relative_error for term, _ in parts) + 2 * _OPERATION_ERROR
    errors = [(term.absolute_error, targets) for term, targets in parts if term.absolute_error]
    return Approximation(build_sum(values), relative_error, build_sum(errors) if errors else None)


def _approximate_operation(value: Apply, operands: Sequence[Approximation]) -> Approximation:
    operation = value.operation
    a, b = operands[1 if operation is op.WHERE else 0], operands[-1]
    relative_error = a.relative_error + b.relative_error + _OPERATION_ERROR
    if operation is op.REAL_REMAINDER:
        return Approximation(value, 0.0, a.build_error(b.relative_error))
    if operation in (op.MINIMUM, op.MAXIMUM, op.WHERE, op.ABS, op.SQRT):
        rounding_error = _OPERATION_ERROR if operation is op.SQRT else 0.0
        relative_error = max(a.relative_error, b.relative_error) + rounding_error
    if a.absolute_error is None and b.absolute_error is None:
        return Approximation(value, relative_error)
    a_error, b_error = (term.absolute_error or create_constant(value, 0) for term in (a, b))
    if operation in (op.MULTIPLY, op.SQUARE):
        error = _add_errors(
            [
                _multiply_by_magnitude(a_error, b.value),
                _multiply_by_magnitude(b_error, a.value),
                apply_operation(op.MULTIPLY, a_error, b_error),
            ]
        )
    elif operation is op.DIVIDE:
        numerator = apply_operation(op.ADD, a_error, _multiply_by_magnitude(b_error, value))
        error = apply_operation(op.DIVIDE, numerator, apply_operation(op.ABS, b.value))
    elif operation is op.SQRT:
        divisor = apply_operation(
            op.MAXIMUM, value, create_constant(value, _MIN_DIVISOR, Kind.REAL)
        )
        error = apply_operation(
            op.MINIMUM,
            apply_operation(op.DIVIDE, a_error, divisor),
            apply_operation(op.SQRT, a_error),
        )
    elif operation is op.ABS:
        error = a_error
    else:
        is_first = (
            operands[0].value
            if operation is op.WHERE
            else apply_operation(op.EQUAL, value, a.value)
        )
        error = apply_operation(op.WHERE, is_first, a_error, b_error)
    return Approximation(value, relative_error, error)


def _multiply_by_magnitude(error: Node, factor: Node) -> Node:
    return apply_operation(op.MULTIPLY, error, apply_operation(op.ABS, factor))


def _add_errors(errors: Sequence[Node | None]) -> Node | None:
    nonzero = [error for error in errors if error and error.max_value > 0]
    return reduce(partial(apply_operation, op.ADD), nonzero) if nonzero else None
