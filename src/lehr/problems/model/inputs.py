"""The inputs of each derived cell, along which a violation is traced back to a variable."""

from math import nan
from typing import NamedTuple

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IndexArray, RandomStream
from lehr.problems.model.dependencies import find_cell_columns
from lehr.problems.model.formulas import evaluate_formula
from lehr.problems.model.lowering import FIRST_VARIABLE, Lowering
from lehr.problems.model.proposals import draw_index

_MAX_SCAN_LENGTH = 1024


@register_jitable
class Inputs(NamedTuple):
    """The bins of a `bincount` share one range, and its index cells select among them."""

    ranges: IndexArray  # the start and stop in `cells` of each cell's inputs
    cells: IndexArray
    bin_offsets: FloatArray  # added to the value of each of the first `cells`, it gives a bin

    def draw_variable(
        self, values: FloatArray, cell: int, stop_cell: int, is_excess: bool, rng: RandomStream
    ) -> tuple[int, float]:
        """Walk from `cell` to a random cell below `stop_cell`; -1 if a constant ends the walk.

        If `is_excess`, it prefers inputs that contribute: nonzero ones, or the members of a bin.
        Otherwise the second result may be the value that would add the variable to a bin.
        """
        value = nan
        while cell >= stop_cell:
            start, stop = int(np.int64(self.ranges[cell, 0])), int(np.int64(self.ranges[cell, 1]))
            if start == stop:
                return -1, nan
            index, is_bin = start + draw_index(stop - start, rng), start < len(self.bin_offsets)
            for _ in range(min(stop - start, _MAX_SCAN_LENGTH) * is_excess):
                term = values[self.cells[np.uint64(index)]]
                if term + self.bin_offsets[np.uint64(index)] == cell if is_bin else term != 0:
                    break
                index = index + 1 if index + 1 < stop else start
            value = cell - self.bin_offsets[index] if is_bin and not is_excess else nan
            cell = int(np.int64(self.cells[index]))
        return cell, value


def build_inputs(lowering: Lowering, values: FloatArray) -> Inputs:
    ranges = np.zeros((lowering.cell_count, 2), np.uint32)
    bin_ranges: list[tuple[slice, int, int]] = []
    index_cells, offsets = [np.zeros(0, np.uint32)], [np.zeros(0)]
    targets, sources = [np.zeros(0, np.uint32)], [np.zeros(0, np.uint32)]
    for cells, blocks in lowering.groups:
        for _, (target, target_columns), (value, value_columns) in blocks:
            if cells.start < FIRST_VARIABLE:
                break
            if columns := find_cell_columns(target):
                start, indices = bin_ranges[-1][-1] if bin_ranges else 0, target_columns[columns[0]]
                bins = evaluate_formula(target, iter(target_columns), values, lowering.tables)
                index_cells.append(indices.astype(np.uint32))
                offsets.append(bins - values[indices])
                bin_ranges.append((cells, start, start + len(indices)))
                continue
            addresses = evaluate_formula(target, iter(target_columns), values, lowering.tables)
            for column in find_cell_columns(value):
                targets.append(addresses.astype(np.uint32))
                sources.append(value_columns[column].astype(np.uint32))
    all_targets, bin_offsets = np.concatenate(targets), np.concatenate(offsets)
    counts = np.bincount(all_targets, minlength=len(ranges))
    ranges[:, 1] = len(bin_offsets) + np.cumsum(counts)
    ranges[:, 0] = ranges[:, 1] - counts
    for cells, start, stop in bin_ranges:
        ranges[cells] = start, stop
    sorted_sources = np.concatenate(sources)[np.argsort(all_targets, kind="stable")]
    return Inputs(ranges, np.concatenate([*index_cells, sorted_sources]), bin_offsets)
