"""The terms of a sum, which lowering expands into a linear combination."""

from typing import NamedTuple

import numpy as np

from lehr.core.types import Array, FloatArray, IntArray
from lehr.problems.model import operations as op
from lehr.problems.model.nodes import Apply, Constant, Node, Scatter


class Addend(NamedTuple):
    """Adds `factors * node.flat[indices]` to the cells `targets`."""

    node: Node
    indices: Array
    targets: Array
    factors: FloatArray


def map_broadcast_indices(operand: Node, node: Node, indices: IntArray) -> IntArray:
    """The flat indices of the operand's elements that broadcast to `indices` of `node`."""
    if operand.size == node.size:
        return indices
    return np.broadcast_to(operand.flat_indices, node.shape).flat[indices]


def list_scatter_addends(node: Scatter, start: int, factor: float, stride: int = 1) -> list[Addend]:
    """The addends that send element `k` of `node` to the cell `start + stride * k`."""
    addends = []
    for values, targets in node.parts:
        offsets = np.broadcast_to(targets.low, values.shape).ravel().astype(np.int64)
        factors = np.full(values.size, factor)
        addends.append(Addend(values, np.arange(values.size), start + stride * offsets, factors))
    return addends


def split_addend(addend: Addend) -> list[Addend]:
    """The addends of a sum, a difference or a constant multiple; none for any other node."""
    node, indices, targets, factors = addend
    if not isinstance(node, Apply) or node.operation not in (op.ADD, op.SUBTRACT, op.MULTIPLY):
        return []
    a, b = (
        Addend(n, map_broadcast_indices(n, node, indices), targets, factors) for n in node.operands
    )
    if node.operation is op.MULTIPLY:
        return [
            term._replace(factors=factors * coefficient.node.values.flat[coefficient.indices])
            for coefficient, term in ((a, b), (b, a))
            if isinstance(coefficient.node, Constant)
        ]
    return [a, b if node.operation is op.ADD else b._replace(factors=-factors)]


def compute_sum_bound(terms: list[Addend]) -> float:
    """The largest sum of magnitudes that any one cell can receive."""
    if not terms:
        return 0.0
    magnitudes = [np.abs(term.factors) * term.node.magnitudes.flat[term.indices] for term in terms]
    cells = np.concatenate([term.targets for term in terms])
    return float(np.bincount(cells - cells.min(), np.concatenate(magnitudes)).max())
