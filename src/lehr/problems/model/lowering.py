"""Lowers an expression graph to blocks: formulas that add to or assign cells of one flat array.

Only sums, shared results and long formulas get cells. Every other node is inlined at its uses.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from lehr.backends.numba.loop_ir import CELL, LOOKUP, NUMBER
from lehr.core.types import FloatArray, IntArray
from lehr.problems.model import operations as op
from lehr.problems.model.addends import (
    Addend,
    compute_sum_bound,
    list_scatter_addends,
    map_broadcast_indices,
    split_addend,
)
from lehr.problems.model.fixed_point import (
    MAX_SINGLE_LIMB_RATIO,
    compute_shift,
    compute_shifts,
    raise_to_quantum,
    split_into_limbs,
)
from lehr.problems.model.formulas import ArrayFormula, apply_with_constant, build_formula
from lehr.problems.model.graph import sort_topologically
from lehr.problems.model.nodes import Apply, Constant, Lookup, Node, Scatter, Take, Variable
from lehr.problems.model.operations import Kind
from lehr.problems.model.scales import estimate_factor_magnitude, estimate_small_magnitude

# The reserved cells. OLD_VALUE holds the previous value of the cell that is being propagated.
COST, VIOLATION, OLD_VALUE, FIRST_VARIABLE = range(4)
_MAX_INTEGER_SUM = 2.0**52
_MAX_BALANCED_ARRAYS = 8
_MAX_RECOMPUTED_OPERATIONS = 5  # a shared result this short is cheaper to recompute than to store


class Effect(Enum):
    ADD_FIXED_POINT, ADD_INTEGER, ASSIGN = auto(), auto(), auto()
    ADD_VIOLATION = auto()  # to an element cell and to VIOLATION, bypassing the queue


class Block(NamedTuple):
    effect: Effect
    target: ArrayFormula  # a cell address
    value: ArrayFormula


class CellGroup(NamedTuple):
    """The cells of a materialized node, and the blocks that compute them."""

    cells: slice
    blocks: list[Block]


class Lowering:
    """Sums the weighted elements of `costs` into COST, and those of `violations` into VIOLATION.

    The `element_cells` hold each weighted element of `violations`, then each element of `plateau`.
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        costs: Sequence[tuple[Node, float]],
        violations: Sequence[tuple[Node, float]],
        plateau: Node | None,
    ) -> None:
        roots = [node for node, _ in (*costs, *violations)] + ([plateau] if plateau else [])
        operands = [operand for node in sort_topologically(roots) for operand in node.operands]
        self._use_counts = Counter(roots + operands)
        self._addresses: dict[Node, int] = {}
        self._pending: list[tuple[int, Node]] = []
        self._table_offsets: dict[Constant, int] = {}
        self.cell_count, self._table_size = FIRST_VARIABLE, 0
        for variable in variables:
            self._allocate_cells(variable)
        first_element = self.cell_count
        self.cell_count += sum(node.size for node, _ in violations)
        violation_cells = slice(first_element, self.cell_count)
        if plateau:
            self._allocate_cells(plateau)
        self.element_cells = slice(first_element, self.cell_count)
        self.groups = self._lower_violations(violation_cells, violations)
        self.groups += self._lower_sum(slice(COST, COST + 1), _list_addends(costs, COST), False)
        while self._pending:
            self.groups += self._lower_node(heapq.heappop(self._pending)[1])
        self.groups.reverse()  # so that each group follows those that it reads
        self.tables = np.concatenate([[], *(table.values.ravel() for table in self._table_offsets)])

    def find_balanced_ranges(self, costs: Sequence[tuple[Node, float]]) -> FloatArray:
        """Rows of (start cell, stop cell, ideal value) for arrays whose extremum is in the cost."""
        rows = []
        for node in sort_topologically(root for root, _ in costs):
            if node.reduction and node.kind is not Kind.BOOLEAN:
                operation, source = node.reduction
                source = source.operands[0] if isinstance(source, Take) else source
                if start := self._addresses.get(source):
                    ideal = source.min_value if operation is op.MAXIMUM else source.max_value
                    rows.append((start, start + source.size, ideal))
        return np.array(list(dict.fromkeys(rows))[:_MAX_BALANCED_ARRAYS], float).reshape(-1, 3)

    def _allocate_cells(self, node: Node) -> int:
        """The address of the node's first cell. The first call queues the node for lowering."""
        if node not in self._addresses:
            self._addresses[node] = self.cell_count
            self.cell_count += node.size
            if not isinstance(node, Variable):
                heapq.heappush(self._pending, (-node.creation_index, node))
        return self._addresses[node]

    def _is_shared(self, node: Node) -> bool:
        return (
            self._use_counts[node] > 1
            and node.operation_count > _MAX_RECOMPUTED_OPERATIONS
            and not isinstance(node, Take)
        )

    def _lower_violations(
        self, cells: slice, violations: Sequence[tuple[Node, float]]
    ) -> list[CellGroup]:
        """The groups of VIOLATION and of its elements, which are rounded alike."""
        addends, addresses = (
            _list_addends(violations, VIOLATION),
            np.arange(cells.start, cells.stop),
        )
        starts = np.cumsum([cells.start, *(node.size for node, _ in violations)])
        elements = [
            a._replace(targets=a.indices + s) for a, s in zip(addends, starts, strict=False)
        ]
        blocks, shifts = self._build_sum(elements, False, compute_sum_bound(addends))
        if len(shifts) > 1:
            total = NUMBER, [np.full(len(addresses), float(VIOLATION))]
            block = Block(
                Effect.ADD_FIXED_POINT, total, raise_to_quantum((CELL, [addresses]), shifts[-1])
            )
            totals = self._lower_blocks(slice(VIOLATION, VIOLATION + 1), [block], shifts)
            return totals + self._lower_blocks(cells, blocks, shifts)
        (group,) = self._lower_blocks(cells, blocks, shifts)
        return [CellGroup(cells, [b._replace(effect=Effect.ADD_VIOLATION) for b in group.blocks])]

    def _lower_node(self, node: Node) -> list[CellGroup]:
        """The node's group, followed by any groups that only it reads."""
        start, indices = self._addresses[node], np.arange(node.size)
        cells = slice(start, start + node.size)
        if isinstance(node, Scatter):
            if node.has_constant_targets:
                return self._lower_sum(cells, list_scatter_addends(node, start, 1.0), node.is_exact)
            return self._lower_dynamic_scatter(cells, node)
        if (
            isinstance(node, Apply)
            and node.operation in (op.ADD, op.SUBTRACT)
            and not self._is_shared(node)
            and not any(term.is_exact for term in (node, *node.operands))
        ):
            addend = Addend(node, indices, start + indices, np.ones(node.size))
            return self._lower_sum(cells, [addend], is_exact=False)
        return [_assign_cells(cells, self._inline_node(node, indices))]

    def _lower_dynamic_scatter(self, cells: slice, node: Scatter) -> list[CellGroup]:
        ((values, targets),) = node.parts
        indices = np.arange(values.size)
        target = apply_with_constant(op.ADD, self._read_node(targets, indices), cells.start)
        blocks = [Block(Effect.ADD_INTEGER, target, self._read_node(values, indices))]
        bound = values.magnitudes.sum()
        if values.kind is not Kind.REAL and bound <= _MAX_INTEGER_SUM:
            return [CellGroup(cells, blocks)]
        shifts, resolution = [compute_shift(bound)], estimate_factor_magnitude(values)
        if node.is_exact or bound > MAX_SINGLE_LIMB_RATIO * resolution:
            shifts = compute_shifts(bound, values.size, resolution)
        return self._lower_blocks(cells, blocks, shifts)

    def _lower_sum(self, cells: slice, addends: list[Addend], is_exact: bool) -> list[CellGroup]:
        return self._lower_blocks(cells, *self._build_sum(addends, is_exact))

    def _build_sum(
        self, addends: list[Addend], is_exact: bool, min_bound: float = 0.0
    ) -> tuple[list[Block], list[float]]:
        """The blocks of a sum, and the shift of each of its limbs; none for an integer sum."""
        terms = list(self._flatten_addends(addends, distribute=not is_exact))
        bound = max(compute_sum_bound(terms), min_bound)
        if not terms or (
            bound <= _MAX_INTEGER_SUM
            and all(
                term.node.kind is not Kind.REAL and not (term.factors % 1).any() for term in terms
            )
        ):
            return list(map(self._build_block, terms)), []
        shifts = [compute_shift(bound)]
        resolution = min(
            estimate_factor_magnitude(term.node) * estimate_small_magnitude(term.factors)
            for term in terms
        )
        if is_exact or bound > MAX_SINGLE_LIMB_RATIO * resolution:
            terms = list(self._flatten_addends(addends, distribute=False))
            term_count = sum(len(term.indices) for term in terms)
            shifts = compute_shifts(
                max(compute_sum_bound(terms), min_bound), term_count, resolution
            )
        blocks = list(map(self._build_block, terms))
        for index, term in enumerate(terms):
            if term.node.is_violation:
                value = raise_to_quantum(blocks[index].value, shifts[-1])
                blocks[index] = blocks[index]._replace(value=value)
        return blocks, shifts

    def _build_block(self, term: Addend) -> Block:
        operand, factors = self._read_node(term.node, term.indices), (NUMBER, [term.factors])
        value = build_formula((op.MULTIPLY.name,), operand, factors)
        return Block(Effect.ADD_INTEGER, (NUMBER, [term.targets.astype(float)]), value)

    def _lower_blocks(
        self, cells: slice, blocks: list[Block], shifts: list[float]
    ) -> list[CellGroup]:
        """The groups of a sum that has a fixed-point limb for each of `shifts`, if any."""
        if not shifts:
            return [CellGroup(cells, blocks)]
        if len(shifts) == 1:
            return [CellGroup(cells, list(_split_blocks(blocks, shifts, [0])))]
        addresses = np.arange(cells.start, cells.stop)
        limb_cells = slice(self.cell_count, self.cell_count + len(shifts) * len(addresses))
        self.cell_count = limb_cells.stop
        offsets = [limb_cells.start - cells.start + k * len(addresses) for k in range(len(shifts))]
        limbs: list[ArrayFormula] = [(CELL, [addresses + offset]) for offset in offsets]
        return [
            _assign_cells(cells, reduce(partial(build_formula, (op.ADD.name,)), limbs)),
            CellGroup(limb_cells, list(_split_blocks(blocks, shifts, offsets))),
        ]

    def _flatten_addends(self, addends: list[Addend], distribute: bool) -> Iterator[Addend]:
        """Expand nested sums and multiples into one sum, dropping elements whose factor is 0.

        Without `distribute`, a multiple of a sum stays one term, since `c * a - c * b` is less
        accurate than `c * (a - b)`.
        """
        pending = addends.copy()
        while pending:
            addend = pending.pop()
            if not addend.factors.all():
                is_nonzero = addend.factors != 0
                addend = Addend(addend.node, *(column[is_nonzero] for column in addend[1:]))
            node, indices, targets, factors = addend
            if not len(indices):
                continue
            if isinstance(node, Take):
                pending.append(
                    Addend(node.operands[0], node.indices.flat[indices], targets, factors)
                )
            elif not distribute and np.any(np.abs(factors) != 1):
                yield addend
            elif isinstance(node, Scatter) and self._can_inline_scatter(node, addend):
                pending += list_scatter_addends(node, targets[0], factors[0], stride=0)
            elif not self._is_shared(node) and (parts := split_addend(addend)):
                pending += parts
            else:
                yield addend

    def _can_inline_scatter(self, node: Scatter, addend: Addend) -> bool:
        """Whether its only use adds all of its elements to one cell, with one factor."""
        return (
            self._use_counts[node] == 1
            and node.has_constant_targets
            and 0 < node.size == len(addend.indices) == len(np.unique(addend.indices))
            and np.ptp(addend.targets) == np.ptp(addend.factors) == 0
        )

    def _read_node(self, node: Node, indices: IntArray) -> ArrayFormula:
        """A formula for the node's elements at `indices`, which reads its cells if it has any."""
        if isinstance(node, Constant):
            return NUMBER, [node.values.flat[indices]]
        if isinstance(node, Variable) or node.is_materialized or self._is_shared(node):
            return CELL, [self._allocate_cells(node) + indices]
        return self._inline_node(node, indices)

    def _inline_node(self, node: Node, indices: IntArray) -> ArrayFormula:
        if isinstance(node, Take):
            return self._read_node(node.operands[0], node.indices.flat[indices])
        if isinstance(node, Apply):
            operands = [
                self._read_node(operand, map_broadcast_indices(operand, node, indices))
                for operand in node.operands
            ]
            return build_formula((node.operation.name,), *operands)
        assert isinstance(node, Lookup)
        table, bases = node.table, node.base.flat[indices]
        if table not in self._table_offsets:
            self._table_offsets[table] = self._table_size
            self._table_size += table.size
        subscripts = sorted(node.subscripts, key=lambda subscript: -subscript.stride)
        operands = [self._read_node(s.node, s.indices.flat[indices]) for s in subscripts]
        strides = tuple(subscript.stride for subscript in subscripts)
        is_symmetric = strides == (len(table.values), 1) and not bases.any() and table.is_symmetric
        head = LOOKUP, strides, is_symmetric
        return build_formula(head, *operands, base=self._table_offsets[table] + bases)


def _list_addends(terms: Sequence[tuple[Node, float]], cell: int) -> list[Addend]:
    return [
        Addend(node, np.arange(node.size), np.full(node.size, cell), np.full(node.size, weight))
        for node, weight in terms
    ]


def _assign_cells(cells: slice, value: ArrayFormula) -> CellGroup:
    target = NUMBER, [np.arange(cells.start, cells.stop, dtype=float)]
    return CellGroup(cells, [Block(Effect.ASSIGN, target, value)])


def _split_blocks(blocks: list[Block], shifts: list[float], offsets: list[int]) -> Iterator[Block]:
    """A block for each limb, whose cells are at `offsets` from the block's targets."""
    for _, target, value in blocks:
        for offset, limb in zip(offsets, split_into_limbs(value, shifts), strict=True):
            limb_target = apply_with_constant(op.ADD, target, offset) if offset else target
            yield Block(Effect.ADD_FIXED_POINT, limb_target, limb)
