"""Classes of cells that a constraint such as `x[a] == x[b]` equates, and that moves keep equal."""

from collections.abc import Iterable

import numpy as np

from lehr.core.types import IndexArray, IntArray
from lehr.problems.model.nodes import Apply, Node, Take, Variable
from lehr.problems.model.operations import ABS, SUBTRACT


def find_equal_pairs(violations: Iterable[Node], start_cells: dict[Variable, int]) -> IntArray:
    """An array of shape (2, n), with a column for each pair of cells that must be equal."""
    pairs = [np.zeros((2, 0), np.int64)]
    for node in violations:
        if isinstance(node, Apply) and node.operation is ABS:
            (difference,) = node.operands
            if isinstance(difference, Apply) and difference.operation is SUBTRACT:
                left, right = (_find_cells(side, start_cells) for side in difference.operands)
                if left is not None and right is not None:
                    pairs.append(np.reshape(np.broadcast_arrays(left, right), (2, -1)))
    return np.concatenate(pairs, axis=1)


def _find_cells(node: Node, start_cells: dict[Variable, int]) -> IntArray | None:
    source = node.operands[0] if isinstance(node, Take) else node
    if not isinstance(source, Variable) or source.is_permutation:
        return None
    return start_cells[source] + (node.indices if isinstance(node, Take) else node.flat_indices)


def link_equal_cells(cell_count: int, pairs: IntArray) -> IndexArray:
    """Each class as a circular linked list, in which only the lowest cell links to a higher one."""
    next_cells = np.arange(cell_count, dtype=np.uint32)
    if pairs.size:
        labels = _label_components(cell_count, pairs)
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        next_cells[order] = np.roll(order, 1)
        next_cells[order[starts]] = order[np.append(starts[1:], cell_count) - 1]
    return next_cells


def compute_max_class_total(next_cells: IndexArray, amounts: IntArray) -> int:
    """The largest sum of `amounts` over a class of several cells; 0 if there is none."""
    cells = np.flatnonzero(next_cells != np.arange(len(next_cells)))
    if not len(cells):
        return 0
    labels = _label_components(len(next_cells), np.array([cells, next_cells[cells]]))
    return int(np.bincount(labels[cells], amounts[cells]).max())


def _label_components(cell_count: int, pairs: IntArray) -> IntArray:
    from scipy.sparse import coo_array, csgraph

    adjacency = coo_array((np.ones(pairs.shape[1]), pairs), shape=(cell_count, cell_count))
    return csgraph.connected_components(adjacency, directed=False)[1]
