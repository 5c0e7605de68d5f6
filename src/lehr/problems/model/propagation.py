"""Propagates changes of variables to the cells that depend on them, with an undo log."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lehr.backends.numba.loop_ir import Loop
from lehr.core.compilation import call_foreign, register_jitable
from lehr.core.types import Array, FloatArray, IndexArray, IntArray, Record
from lehr.problems.model.dependencies import Dependencies
from lehr.problems.model.equality_classes import compute_max_class_total
from lehr.problems.model.lowering import COST, OLD_VALUE, VIOLATION

Cell: TypeAlias = int | np.int64 | np.uint32

_NOT_QUEUED, _END_OF_QUEUE = 0, 1  # sentinels: the cells with these indices are never queued
_ONE = np.uint64(1)  # unsigned indices spare Numba its test for negative ones
_LOOP_OVERHEAD = 8  # the cost of calling a loop, in records

_TRANSACTION = np.dtype(
    [
        ("old_cost", np.float64),
        ("old_violation", np.float64),
        ("log_length", np.uint64),
        ("applied_count", np.uint64),  # the log's later entries are staged
        ("work", np.int64),  # in records
        ("move_type_index", np.uint64),
        ("padding", np.int64, 10),  # so that two threads never write to one cache line
    ]
)


@register_jitable
class Propagator(NamedTuple):
    """Updates cells level by level, so that each changes once, after all of its inputs."""

    dependencies: Dependencies
    loop_addresses: IntArray
    transaction: Record
    queue_heads: IndexArray  # the first queued cell of each level
    queue_links: IndexArray  # the next queued cell after each
    pending_values: FloatArray  # of the queued cells
    logged_cells: IndexArray
    old_values: FloatArray
    new_values: FloatArray
    output_targets: NDArray[np.uint64]  # written by a loop
    output_amounts: FloatArray
    # The end of a cell's outputs, which start at 0; and of the transaction's violation outputs.
    output_cursors: NDArray[np.uint64]
    first_violation_output: np.uint64

    def begin_transaction(self, values: FloatArray) -> None:
        transaction = self.transaction
        transaction["log_length"] = transaction["applied_count"] = transaction["work"] = 0
        transaction["old_cost"], transaction["old_violation"] = values[COST], values[VIOLATION]
        self.output_cursors[1] = self.first_violation_output

    def stage_change(self, cell: Cell, value: float) -> None:
        """Record a variable's new value, which `propagate_changes` applies."""
        index = self.transaction["log_length"]
        self.logged_cells[index], self.new_values[index] = cell, value
        self.transaction["log_length"] = index + _ONE

    def propagate_changes(self, values: FloatArray) -> None:
        """Apply the staged changes. A transaction may have several calls."""
        transaction, level, log_index = self.transaction, _ONE, self.transaction["applied_count"]
        staged_count, queued_count, work = transaction["log_length"], 0, transaction["work"]
        first_output = self.output_cursors[1]
        while log_index < staged_count or queued_count:
            if log_index < staged_count:
                cell, new = self.logged_cells[log_index], self.new_values[log_index]
            else:
                while self.queue_heads[level] == _END_OF_QUEUE:
                    level += _ONE
                cell, queued_count = self.queue_heads[level], queued_count - 1
                self.queue_heads[level], self.queue_links[cell] = (
                    self.queue_links[cell],
                    _NOT_QUEUED,
                )
                new = self.pending_values[cell]
            old = values[cell]
            self.logged_cells[log_index] = cell
            self.old_values[log_index], self.new_values[log_index] = old, new
            log_index += _ONE
            if new != old:
                values[cell], values[OLD_VALUE] = new, old
                self.output_cursors[0] = 0
                for index in range(
                    np.uint64(self.dependencies.segment_starts[cell]),
                    np.uint64(self.dependencies.segment_starts[cell + _ONE]),
                ):
                    segment = self.dependencies.segments[index]
                    self.run_loop(values, segment, old, new)
                    work += segment["count"] + _LOOP_OVERHEAD
                queued_count += self.apply_outputs(values)
        violation_delta = 0.0
        for index in range(first_output, self.output_cursors[1]):
            values[self.output_targets[index]] += self.output_amounts[index]
            violation_delta += self.output_amounts[index]
        values[VIOLATION] += violation_delta
        transaction["log_length"] = transaction["applied_count"] = log_index
        transaction["work"] = work

    def run_loop(self, values: FloatArray, segment: Record, old: float, new: float) -> None:
        records = np.int64(self.dependencies.records.ctypes.data) + segment["offset"]
        inputs = values, self.dependencies.tables, records, np.int64(segment["count"]), old, new
        outputs = self.output_targets, self.output_amounts, self.output_cursors
        call_foreign(self.loop_addresses[segment["loop"]], *inputs, *outputs)

    def apply_outputs(self, values: FloatArray) -> int:
        """Returns the number of newly queued cells."""
        queued_count = 0
        for index in range(self.output_cursors[0]):
            target, amount = self.output_targets[index], self.output_amounts[index]
            if target <= np.uint64(VIOLATION):
                values[target] = (
                    amount if self.dependencies.is_assigned[target] else values[target] + amount
                )
                continue
            if self.queue_links[target] == _NOT_QUEUED:
                level, queued_count = self.dependencies.levels[target], queued_count + 1
                self.queue_links[target], self.queue_heads[level] = self.queue_heads[level], target
                self.pending_values[target] = values[target]
            self.pending_values[target] = (
                amount
                if self.dependencies.is_assigned[target]
                else self.pending_values[target] + amount
            )
        return queued_count

    def undo_changes(self, values: FloatArray) -> None:
        transaction = self.transaction
        values[COST], values[VIOLATION] = transaction["old_cost"], transaction["old_violation"]
        for index in range(self.first_violation_output, self.output_cursors[1]):
            values[self.output_targets[index]] -= self.output_amounts[index]
        index = transaction["log_length"]
        while index:
            index -= _ONE
            values[self.logged_cells[index]] = self.old_values[index]


def create_propagator(
    dependencies: Dependencies,
    loops: list[Loop],
    loop_addresses: IntArray,
    next_equal_cells: IndexArray,
    max_staged_classes: int,
    max_propagations: int,
) -> Propagator:
    """A cell changes once per propagation, unless its equality class is staged repeatedly."""
    cell_count, segments = len(dependencies.levels), dependencies.segments
    is_violation = np.array([loop.output_list for loop in loops], bool)[segments["loop"]]
    record_counts, violation_counts = (
        np.diff(np.cumsum(np.append(0, counts), dtype=np.int64)[dependencies.segment_starts])
        for counts in (segments["count"], segments["count"] * is_violation)
    )
    log_capacity, violation_capacity = (
        max_propagations * int(counts.sum())
        + max_staged_classes * compute_max_class_total(next_equal_cells, counts)
        for counts in (np.ones(cell_count, np.int64), violation_counts)
    )
    # A record has two outputs if its target depends on the changed cell.
    first_violation_output = 2 * int(record_counts.max()) + 1
    output_capacity = first_violation_output + violation_capacity
    queue_heads = _allocate_padded(int(dependencies.levels.max()) + 1, np.uint32)
    queue_heads[:] = _END_OF_QUEUE
    return Propagator(
        dependencies,
        loop_addresses,
        np.zeros(1, _TRANSACTION)[0],
        queue_heads,
        _allocate_padded(cell_count, np.uint32),
        _allocate_padded(cell_count, np.float64),
        _allocate_padded(log_capacity, np.uint32),
        _allocate_padded(log_capacity, np.float64),
        _allocate_padded(log_capacity, np.float64),
        _allocate_padded(output_capacity + 1, np.uint64),
        _allocate_padded(output_capacity + 1, np.float64),
        _allocate_padded(2, np.uint64),
        np.uint64(first_violation_output),
    )


def _allocate_padded(size: int, dtype: DTypeLike) -> Array:
    """Zeros, padded against false sharing. Pages that are never written take no memory."""
    return np.zeros(size + 64, dtype)[32:-32]
