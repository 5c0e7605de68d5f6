"""The distance of a condition from being satisfied, which guides the search to feasibility."""

from functools import partial, reduce

from lehr.problems.model import operations as op
from lehr.problems.model.algebra import apply_operation, build_extremum, build_sum, create_constant
from lehr.problems.model.comparisons import expand_extremum
from lehr.problems.model.indexing import rearrange_node
from lehr.problems.model.nodes import Apply, Node, Scatter, Take
from lehr.problems.model.operations import Kind

_MAX_NESTING_DEPTH = 100


def build_violation(condition: Node, expected: bool = True, depth: int = 0) -> Node:
    """A non-negative node that is zero exactly where `condition` equals `expected`."""
    violation = _build_distance(condition, expected, depth + 1)
    violation.is_violation = violation.kind is Kind.REAL
    return violation


def _build_distance(condition: Node, expected: bool, depth: int) -> Node:
    if condition.reduction:
        operation, rows = condition.reduction
        violations = build_violation(rows, expected, depth)
        if (operation is op.MINIMUM) == expected:
            return build_sum(violations, -1)
        return build_extremum(op.MINIMUM, violations, -1)
    if isinstance(condition, Take) and isinstance(source := condition.operands[0], Apply):
        violations = build_violation(source, expected, depth)
        return rearrange_node(violations, lambda array: array.reshape(-1)[condition.indices])
    if isinstance(condition, Apply) and depth <= _MAX_NESTING_DEPTH:
        operation, operands = condition.operation, condition.operands
        if operation is op.NOT:
            return build_violation(operands[0], not expected, depth)
        if operation in (op.MINIMUM, op.MAXIMUM):
            combiner = op.ADD if (operation is op.MINIMUM) == expected else op.MINIMUM
            terms = (build_violation(term, expected, depth) for term in _flatten_chain(condition))
            return reduce(partial(apply_operation, combiner), terms)
        if operation in (op.LESS, op.LESS_EQUAL):
            smaller, larger = operands if expected else operands[::-1]
            return _build_excess(smaller, larger, is_strict=(operation is op.LESS) == expected)
        if operation in (op.EQUAL, op.NOT_EQUAL):
            if (operation is op.EQUAL) != expected:
                return apply_operation(op.EQUAL, *operands)
            if operands[0].kind is Kind.REAL:
                return operands[0]  # the excess over the tolerance, which is compared with zero
            return apply_operation(op.ABS, apply_operation(op.SUBTRACT, *operands))
    return apply_operation(op.NOT, condition) if expected else condition


def split_violation(violation: Node) -> list[Node]:
    """Non-negative nodes with the same total, in as many elements as possible."""
    parts, pending, visited = [], [violation], set()
    while pending:
        node = pending.pop()
        terms = [] if node in visited else _list_terms(node)  # or a shared sum would multiply
        visited.add(node)
        if terms and all(
            term.min_value >= 0 and (term.is_violation or term.kind is not Kind.REAL)
            for term in terms
        ):
            pending += terms
        else:
            parts.append(node)
    return parts


def _list_terms(node: Node) -> list[Node]:
    """Nodes with the same total as `node`, provided that they are non-negative; or none."""
    if isinstance(node, Scatter):
        return [values for values, _ in node.parts] if node.has_constant_targets else []
    if not isinstance(node, Apply) or node.operands[0].shape != node.shape:
        return []
    first, last = node.operands[0], node.operands[-1]
    if node.operation is op.ADD and last.shape == node.shape:
        return [first, last]
    subtracts_zero = (
        node.operation in (op.MAXIMUM, op.SUBTRACT) and last.min_value == last.max_value == 0
    )
    return [first] if subtracts_zero or node.operation is op.ABS else []


def _flatten_chain(chain: Apply) -> list[Node]:
    """The operands of `a & b & ...` or `a | b | ...`, found without recursion."""
    is_leaf: dict[Node, bool] = {}
    pending = list(chain.operands)
    while pending:
        if (node := pending.pop()) not in is_leaf:
            is_leaf[node] = not (
                isinstance(node, Apply) and node.operation is chain.operation and not node.reduction
            )
            pending += () if is_leaf[node] else node.operands
    return [node for node in is_leaf if is_leaf[node]]


def _build_excess(smaller: Node, larger: Node, is_strict: bool) -> Node:
    """The operands of a real comparison already include its tolerance."""
    if operands := expand_extremum(smaller, larger):
        return build_sum(_build_excess(*operands, is_strict), -1)
    difference = apply_operation(op.SUBTRACT, smaller, larger)
    if not is_strict:
        return apply_operation(op.MAXIMUM, difference, 0)
    if difference.kind is not Kind.REAL:
        return apply_operation(op.MAXIMUM, apply_operation(op.SUBTRACT, difference, -1), 0)
    # Equality violates a strict inequality at distance zero, so the violation needs a minimum.
    minimum = create_constant(difference, (difference.step_size or 1.0) / 16, Kind.REAL)
    is_violated = apply_operation(op.LESS_EQUAL, create_constant(difference, 0), difference)
    return apply_operation(
        op.MULTIPLY, is_violated, apply_operation(op.MAXIMUM, difference, minimum)
    )
