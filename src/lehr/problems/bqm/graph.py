"""The Ising graph, in compressed sparse rows, on which every binary quadratic problem is solved."""

from math import frexp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import register_jitable
from lehr.core.types import Array, FloatArray, IndexArray
from lehr.problems.bqm.specialisation import compile_by_key

# By integer type. A threshold passes through float32, which cannot represent 2**31 - 1.
MAX_INTEGER_FIELDS = {np.int8: 2**7 - 1, np.int16: 2**15 - 1, np.int32: 2**31 - 128}
_MAX_DENOMINATOR = 16  # of weights that are scaled to integers
FLOAT32_RANGE = 2.0**18  # the maximum ratio of the largest field to a small weight
_MAX_UNSORTED_SIZE = 64  # spins, whose degrees the branch predictor can learn
_SORT_BLOCK_SIZE = 4096  # spins that may be visited in any order without cache misses


class Terms(NamedTuple):
    """The cost is `constant + linear @ s + couplings @ (s[tails] * s[heads])`."""

    constant: float
    linear: FloatArray
    tails: NDArray[np.int32]
    heads: NDArray[np.int32]
    couplings: FloatArray


@register_jitable
class IsingGraph(NamedTuple):
    """The local field of a spin is its `base`, plus the `steps` of its edges to spins of +1.

    Flipping a spin changes the cost by `-2 * spin * field * unit`. The rows of `starts`, `base` and
    `linear` are in sweep order, and `order` maps each row to its spin.
    """

    order: IndexArray
    starts: IndexArray
    neighbours: IndexArray
    steps: Array
    base: Array
    linear: Array
    unit: float
    constant: float
    max_field: float  # an upper bound on the magnitude of every field
    has_linear_terms: bool

    def get_edge_range(self, row: int) -> range:
        return range(np.uint64(self.starts[row]), np.uint64(self.starts[row + 1]))

    def compute_field(self, values: NDArray[np.int8], spin: int) -> float:
        """Valid only for a graph of `build_levels`, as is `compute_cost`."""
        field = self.linear[spin]
        for edge in self.get_edge_range(spin):
            field += self.steps[edge] / 2 * values[self.neighbours[edge]]
        return field

    def compute_cost(self, values: NDArray[np.int8]) -> float:
        doubled_cost = 0.0
        for spin in range(len(values)):
            doubled_cost += values[spin] * (self.compute_field(values, spin) + self.linear[spin])
        return self.constant + doubled_cost / 2


# Exact graphs with the same edges, whose costs sum to the problem's: see `precision.py`.
Levels = tuple[IsingGraph, ...]


def build_levels(terms: tuple[Terms, ...]) -> Levels:
    graphs = [_build_exact_graph(level) for level in terms]
    has_linear_terms = any(graph.has_linear_terms for graph in graphs)
    return tuple(graph._replace(has_linear_terms=has_linear_terms) for graph in graphs)


def _build_exact_graph(terms: Terms) -> IsingGraph:
    """In float64, with the spins in index order."""
    size, edge_count = len(terms.linear), 2 * len(terms.couplings)
    graph = IsingGraph(
        np.arange(size, dtype=np.uint32),
        np.zeros(size + 1, np.uint32),
        np.empty(edge_count, np.uint32),
        np.empty(edge_count),
        terms.linear.astype(float),
        terms.linear.astype(float),
        1.0,
        float(terms.constant),
        0.0,
        bool(terms.linear.any()),
    )
    edges = terms.tails, terms.heads, terms.couplings
    type_key = tuple((array.dtype, array.flags.num) for array in edges)
    insert_edges = compile_by_key(_INSERT_EDGES, type_key, graph, *edges)
    return graph._replace(max_field=insert_edges(graph, *edges))


def _insert_edges(graph: IsingGraph, tails: Array, heads: Array, couplings: FloatArray) -> float:
    """Write the adjacency lists and `base`. Returns `max_field`."""
    starts = graph.starts
    for edge in range(len(tails)):
        starts[tails[edge]] += 1
        starts[heads[edge]] += 1
    for spin in range(1, len(starts)):
        starts[spin] += starts[spin - 1]
    for edge in range(len(tails) - 1, -1, -1):
        for spin, neighbour in ((tails[edge], heads[edge]), (heads[edge], tails[edge])):
            starts[spin] -= 1
            position = starts[spin]
            graph.neighbours[position], graph.steps[position] = neighbour, 2 * couplings[edge]
    max_field = 0.0
    for spin in range(len(graph.base)):
        field = abs(graph.linear[spin])
        for edge in graph.get_edge_range(spin):
            graph.base[spin] -= graph.steps[edge] / 2
            field += abs(graph.steps[edge]) / 2
        max_field = max(max_field, field)
    return max_field


_INSERT_EDGES = Kernel(_insert_edges)


def build_narrow_graph(terms: Terms, levels: Levels, reorder: bool = True) -> IsingGraph:
    """The graph in the narrowest dtype that holds every field. `terms` are those of level 0.

    With `reorder`, the rows are in the order that is fastest to sweep.
    """
    exact = levels[0]
    dtype: type = np.float64
    if len(levels) == 1:
        dtype, unit = _select_lane_type(terms, exact.max_field)
    else:
        names = ("steps", "base", "linear", "constant", "max_field")
        totals: dict[str, Any] = {
            name: sum(getattr(graph, name) for graph in levels) for name in names
        }
        exact = exact._replace(**totals)
        unit = 2.0 ** frexp(exact.max_field)[1]
    size, edge_count = len(exact.base), len(exact.steps)
    # Equal degrees avoid branch mispredictions; a stride avoids a dependency on the previous spin.
    order = exact.order
    if reorder and size > _MAX_UNSORTED_SIZE:
        keys = order % 7, np.diff(exact.starts), order // _SORT_BLOCK_SIZE
        order = np.lexsort(keys).astype(np.uint32)
    graph = exact._replace(
        order=order,
        starts=np.zeros(size + 1, np.uint32),
        neighbours=np.empty(edge_count, np.uint32),
        steps=np.empty(edge_count, dtype),
        base=np.empty(size, dtype),
        linear=np.empty(size, dtype),
        unit=unit,
        max_field=exact.max_field / unit,
    )
    compile_by_key(_COPY_ROWS, dtype, graph, exact)(graph, exact)
    return graph


def select_cost_levels(narrow: IsingGraph, levels: Levels) -> Levels:
    """The faster of the two representations that give costs without rounding."""
    return levels if len(levels) > 1 or narrow.steps.dtype == np.float32 else (narrow,)


def _select_lane_type(terms: Terms, max_field: float) -> tuple[type, float]:
    """The dtype of a field, and the cost of one unit of it."""
    weights = np.concatenate([terms.linear, terms.couplings])
    numerators = weights * _MAX_DENOMINATOR
    if max_field < 2**53 / _MAX_DENOMINATOR and (numerators == np.rint(numerators)).all():
        unit = int(np.gcd.reduce(numerators.astype(np.int64))) / _MAX_DENOMINATOR or 1.0
        candidates = (
            dtype for dtype, limit in MAX_INTEGER_FIELDS.items() if max_field / unit <= limit
        )
        return next(candidates, np.float64), unit
    small_count = np.count_nonzero(np.abs(weights[weights != 0]) < max_field / FLOAT32_RANGE)
    return np.float64 if 20 * small_count > len(weights) else np.float32, 2.0 ** frexp(max_field)[1]


def _copy_rows(graph: IsingGraph, exact: IsingGraph) -> None:
    position, is_integer = 0, graph.steps.itemsize <= 4 and graph.max_field >= 1
    for row, spin in enumerate(graph.order):
        for edge in exact.get_edge_range(spin):
            graph.neighbours[position] = exact.neighbours[edge]
            step = exact.steps[edge] / graph.unit
            if is_integer:  # a step may overflow, but the wrapped sum is still the field
                graph.steps[position] = np.int64(step)
            else:
                graph.steps[position] = step
            position += 1
        graph.starts[row + 1] = position
        graph.base[row] = exact.base[spin] / graph.unit
        graph.linear[row] = exact.linear[spin] / graph.unit


_COPY_ROWS = Kernel(_copy_rows)
