"""Finding a term of the objective that few moves change: a maximum, or a count of bins in use."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from lehr.core.types import FloatArray
from lehr.problems.model import operations as op
from lehr.problems.model.addends import Addend, list_scatter_addends, split_addend
from lehr.problems.model.algebra import apply_operation, create_constant
from lehr.problems.model.graph import sort_topologically
from lehr.problems.model.nodes import Apply, Constant, Node, Scatter, Take
from lehr.problems.model.operations import Kind
from lehr.problems.model.violations import build_violation

_REAL_MARGIN = 1e-6  # in steps, by which a real maximum must fall
_MAX_EXPANSIONS_PER_NODE = 4  # since shared sums could be expanded exponentially often


class Plateau(NamedTuple):
    """The cost rises with the maximum of `amounts`, or with each of them that is positive."""

    amounts: Node
    margin: float  # by which the maximum must fall; 0 for a count
    factors: FloatArray  # of each amount: the factor of its term in the cost
    is_whole_objective: bool


def find_plateau(objective: Node, sign: float) -> Plateau | None:
    """The plateau of `sign * objective` that spans the widest range of costs."""
    nodes = sort_topologically([objective])
    if not any(_is_extremum(node) or _tests_occupancy(node) for node in nodes):
        return None
    terms = _expand_terms(objective, sign, _MAX_EXPANSIONS_PER_NODE * len(nodes))
    spans = {n: np.abs(f).sum() * (n.max_value - n.min_value) for n, f in terms.items()}
    for node in sorted(terms, key=spans.__getitem__, reverse=True):
        factors = terms[node]
        is_whole, is_minimised = len(terms) == 1 and np.ptp(factors) == 0, factors.min() >= 0
        if _is_extremum(node) and node.reduction:
            operation, source = node.reduction
            if (operation is op.MAXIMUM) == is_minimised and source.step_size:
                sides = (
                    source,
                    create_constant(
                        node, source.min_value if is_minimised else source.max_value, node.kind
                    ),
                )
                amounts = apply_operation(op.SUBTRACT, *(sides if is_minimised else sides[::-1]))
                margin = _REAL_MARGIN * source.step_size if node.kind is Kind.REAL else 1.0
                return Plateau(amounts, margin, np.abs(factors).repeat(source.size), is_whole)
        elif _tests_occupancy(node) and (is_minimised or factors.max() <= 0):
            amounts = build_violation(node, expected=not is_minimised)
            if amounts.max_value > 2 * amounts.step_size and amounts.size == node.size:
                return Plateau(amounts, 0.0, np.abs(factors), is_whole)
    return None


def _expand_terms(objective: Node, sign: float, max_expansions: int) -> dict[Node, FloatArray]:
    """The factor of each element, in the objective as a linear combination of nodes."""
    terms: dict[Node, list[Addend]] = defaultdict(list)
    pending = [Addend(objective, np.zeros(1, np.int64), np.zeros(1, np.int64), np.full(1, sign))]
    while pending:
        node, indices, targets, factors = addend = pending.pop()
        max_expansions -= 1
        if isinstance(node, Constant) or not len(indices):
            continue
        if max_expansions < 0 or node.reduction:
            terms[node].append(addend)
        elif isinstance(node, Take):
            pending.append(Addend(node.operands[0], node.indices.flat[indices], targets, factors))
        elif isinstance(node, Scatter) and node.size == 1 and node.has_constant_targets:
            pending += list_scatter_addends(node, 0, factors.sum(), stride=0)
        elif (
            isinstance(node, Apply) and node.operation is op.DIVIDE and _is_scalar(node.operands[1])
        ):
            dividend, divisor = node.operands
            pending.append(Addend(dividend, indices, targets, factors / divisor.min_value))
        elif parts := split_addend(addend):
            pending += parts
        else:
            terms[node].append(addend)
    return {
        node: np.bincount(
            np.concatenate([a.indices for a in addends]),
            np.concatenate([a.factors for a in addends]),
            node.size,
        ).astype(float)
        for node, addends in terms.items()
    }


def _is_scalar(node: Node) -> bool:
    return isinstance(node, Constant) and not node.shape


def _is_extremum(node: Node) -> bool:
    return node.reduction is not None and node.kind is not Kind.BOOLEAN and node.size == 1


def _tests_occupancy(condition: Node) -> bool:
    """Whether it is `any` or `all`, or compares the bins of a `bincount` with 0 or 1."""
    if condition.kind is not Kind.BOOLEAN or not isinstance(condition, Apply):
        return False
    if condition.reduction or condition.operation not in op.COMPARISONS:
        return condition.reduction is not None
    limit, bins = sorted(condition.operands, key=lambda node: not isinstance(node, Constant))
    if isinstance(bins, Apply) and bins.operation is op.SUBTRACT:  # as in a real comparison
        bins = min(bins.operands, key=lambda node: isinstance(node, Constant))
    return isinstance(bins, Scatter) and not bins.has_constant_targets and limit.max_value <= 1
