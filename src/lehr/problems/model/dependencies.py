"""For each cell, the loops to run when it changes and the records that they iterate over."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.loop_ir import CELL, NUMBER, Formula, Loop
from lehr.core.types import Array, BoolArray, FloatArray, IndexArray
from lehr.problems.model.formulas import evaluate_formula, list_column_tags, mark_changed_cell
from lehr.problems.model.lowering import OLD_VALUE, VIOLATION, Effect, Lowering
from lehr.problems.model.operations import MULTIPLY

_Signature: TypeAlias = tuple[Effect, Formula, Formula]  # effect, target and value
_Batch: TypeAlias = tuple[_Signature, list[Array]]  # with the columns of both formulas

_SEGMENT = np.dtype([("offset", np.int64), ("count", np.uint32), ("loop", np.uint32)])


class Dependencies(NamedTuple):
    segment_starts: IndexArray  # of each cell
    segments: Array  # each is a range of records for one loop
    records: NDArray[np.uint8]
    tables: FloatArray
    levels: IndexArray  # of each cell, higher than those of the cells that it reads
    is_assigned: BoolArray  # whether each cell is assigned, rather than added to


def initialize_cells(lowering: Lowering, values: FloatArray) -> IndexArray:
    """Compute the derived cells in place from the variables, and return every cell's level."""
    levels = np.zeros(len(values), np.uint32)
    for cells, blocks in lowering.groups:
        level = 0
        for block in blocks:
            targets, amounts = (
                evaluate_formula(formula, iter(columns), values, lowering.tables)
                for formula, columns in (block.target, block.value)
            )
            np.add.at(values, targets.astype(np.int64), amounts)
            if block.effect is Effect.ADD_VIOLATION:
                values[VIOLATION] += amounts.sum()
            for formula, columns in (block.target, block.value):
                for index in find_cell_columns(formula):
                    level = max(level, levels[columns[index]].max(initial=0))
        levels[cells] = level + 1
    return levels


def build_dependencies(lowering: Lowering, levels: IndexArray) -> tuple[Dependencies, list[Loop]]:
    blocks = _merge_batches(
        ((effect, target[0], value[0]), target[1] + value[1])
        for group in lowering.groups
        for effect, target, value in group.blocks
    )
    updates = _merge_batches(update for block in blocks for update in _list_updates(*block))
    loops: list[Loop] = []
    source_cells, segments, records = [np.zeros(0, np.int64)], [np.zeros(0, _SEGMENT)], bytearray()
    for (effect, target, value), columns in updates:
        is_scaled = effect is Effect.ADD_INTEGER and (value[0], value[-1]) == (
            MULTIPLY.name,
            NUMBER,
        )
        sources, *columns = _sum_duplicates(columns) if is_scaled else _sort_rows(columns)
        if len(sources):
            fields, rows = _pack_records(
                list_column_tags(target) + list_column_tags(value), columns
            )
            starts = np.flatnonzero(np.diff(sources, prepend=-1))
            ranges = np.zeros(len(starts), _SEGMENT)
            ranges["offset"], ranges["loop"] = len(records) + starts * rows.itemsize, len(loops)
            ranges["count"] = np.diff(starts, append=len(sources))
            source_cells.append(sources[starts])
            segments.append(ranges)
            records += rows.tobytes()
            loops.append(
                Loop(
                    effect is Effect.ASSIGN,
                    int(effect is Effect.ADD_VIOLATION),
                    target,
                    value,
                    fields,
                )
            )
    cells, is_assigned = np.concatenate(source_cells), np.zeros(len(levels), bool)
    for group in lowering.groups:
        is_assigned[group.cells] = any(block.effect is Effect.ASSIGN for block in group.blocks)
    return Dependencies(
        np.cumsum(np.bincount(cells + 1, minlength=len(levels) + 1), dtype=np.uint32),
        np.concatenate(segments)[np.argsort(cells, kind="stable")],
        np.frombuffer(records, np.uint8),
        lowering.tables,
        levels,
        is_assigned,
    ), loops


def _merge_batches(batches: Iterable[_Batch]) -> Iterator[_Batch]:
    """Concatenate batches with one signature, so that a Python loop generates no extra code."""
    groups = defaultdict(list)
    for signature, columns in batches:
        groups[signature].append(columns)
    for signature in list(groups):
        yield signature, list(map(np.concatenate, zip(*groups.pop(signature), strict=True)))


def find_cell_columns(*formulas: Formula) -> list[int]:
    tags = [tag for formula in formulas for tag in list_column_tags(formula)]
    return [index for index, tag in enumerate(tags) if tag == CELL[0]]


def _list_updates(signature: _Signature, columns: list[Array]) -> Iterator[_Batch]:
    """For each CELL, the update when it changes, with its addresses as an extra first column.

    If a cell is read twice, one read changes after the other, so that the deltas telescope.
    """
    effect, target, value = signature
    cell_columns = find_cell_columns(target, value)
    for read_count, index in enumerate(cell_columns, 1):
        sources = columns[index]
        if effect is Effect.ASSIGN:
            yield signature, [sources, *columns]
            continue
        substituted = [None if k == index else column for k, column in enumerate(columns)]
        for later in cell_columns[read_count:]:
            substituted[later] = np.where(columns[later] == sources, OLD_VALUE, columns[later])
        remaining = iter(substituted)
        new_target, new_value = (mark_changed_cell(f, remaining) for f in (target, value))
        yield (effect, new_target[0], new_value[0]), [sources, *new_target[1], *new_value[1]]


def _sort_rows(columns: list[Array]) -> list[Array]:
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]


def _sum_duplicates(columns: list[Array]) -> list[Array]:
    """Sort the rows, and merge those that differ only in the last column by summing it."""
    *keys, factors = columns
    varying = [key for key in keys if len(key) and np.ptp(key)]
    if len(varying) == 2 and varying[0].dtype == varying[1].dtype == np.int64:
        order = np.argsort(varying[0] << 32 | varying[1])  # several times faster than lexsort
    else:
        order = np.lexsort(varying[::-1]) if varying else np.arange(len(factors))
    is_first = np.arange(len(order)) == 0
    for key in varying:
        is_first[1:] |= np.diff(key[order]) != 0
    starts = np.flatnonzero(is_first)
    return [*(key[order[starts]] for key in keys), np.add.reduceat(factors[order], starts)]


def _pack_records(tags: list[str], columns: list[Array]) -> tuple[tuple[str | float, ...], Array]:
    """`Loop.fields`, and a structured array of the columns that are not constant."""
    fields = tuple(
        column[0].item() if np.ptp(column) == 0 else "f8" if tag == NUMBER[0] else "u4"
        for tag, column in zip(tags, columns, strict=True)
    )
    dtype = [(str(index), field) for index, field in enumerate(fields) if isinstance(field, str)]
    rows = np.zeros(len(columns[0]), dtype)
    for name, _ in dtype:
        rows[name] = columns[int(name)]
    return fields, rows
