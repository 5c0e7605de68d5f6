"""Metropolis sweeps of many replicas at once. A spin is a word, with one bit for each replica.

A flip is accepted if its delta is at most the temperature times an exponential variate. Each block
of spins scales a window of a fixed table of variates, and each spin reads the thresholds of its
lanes from a random offset in that window.
"""

from collections.abc import Callable
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.types import Array, FloatArray, RandomStream
from lehr.numerics.simd import (
    accumulate_lanes,
    add_lanes,
    add_where,
    broadcast_lanes,
    compare_lanes,
    count_bits,
    negate_where,
)
from lehr.problems.bqm.graph import MAX_INTEGER_FIELDS, IsingGraph, Levels

LANE_COUNT = 64
BLOCK_SIZE = 256  # spins
MAX_SCALE = 1e30  # of a variate, so that the product is finite in float32
TABLE_SIZE, _WINDOW_BITS = 2**16, 11
WINDOW_SIZE = 2**_WINDOW_BITS + LANE_COUNT
_MULTIPLIER = 0xD1342543DE82EF95  # of a congruential generator, whose top bits are the offsets

Words = Array  # of uint16 or uint64: one word for each spin, with one bit for each replica


class Sweeper(NamedTuple):
    """A graph, with scratch memory for one thread."""

    graph: IsingGraph
    variates: NDArray[np.floating]
    thresholds: Array
    max_threshold: np.floating  # in the type of `variates`


def shuffle_table(quantiles: FloatArray, dtype: type) -> NDArray[np.floating]:
    """In a fixed random order, and extended so that a window can start at any quantile."""
    shuffled = np.random.default_rng(0).permutation(quantiles)
    return np.resize(shuffled, TABLE_SIZE + WINDOW_SIZE).astype(dtype)


@cache
def _build_variates(dtype: type) -> NDArray[np.floating]:
    return shuffle_table(-np.log((np.arange(TABLE_SIZE) + 0.5) / TABLE_SIZE), dtype)


def create_sweeper(
    graph: IsingGraph, build_variates: Callable[[type], NDArray[np.floating]] = _build_variates
) -> Sweeper:
    lane_type = graph.steps.dtype.type
    real_type = np.float64 if lane_type is np.float64 else np.float32
    # Not `graph.max_field`: rounded, it can be below a field, whose spin would then never flip.
    max_threshold = real_type(MAX_INTEGER_FIELDS.get(lane_type, inf))
    return Sweeper(
        graph, build_variates(real_type), np.zeros(WINDOW_SIZE, lane_type), max_threshold
    )


def estimate_sweep_seconds(graph: IsingGraph) -> float:
    return 1e-9 * (50 + 2 * len(graph.base) + len(graph.steps) * (0.2 + 0.2 * graph.steps.itemsize))


def draw_words(generator: np.random.Generator, size: int, lane_count: int = LANE_COUNT) -> Words:
    return generator.bit_generator.random_raw(size).astype(f"u{lane_count // 8}", copy=False)


def pack_words(spins: NDArray[np.int8]) -> Words:
    """The inverse of `unpack_words`, for 16, 32 or 64 rows."""
    bits = np.packbits(np.ascontiguousarray(spins.T) > 0, axis=1, bitorder="little")
    return bits.view(f"<u{len(spins) // 8}")[:, 0].copy()


def unpack_words(words: Words) -> NDArray[np.int8]:
    """A row of 0 and 1 for each replica."""
    return np.unpackbits(words[:, None].view(np.uint8), axis=1, bitorder="little").T.view(np.int8)


@register_jitable
def compute_lane_fields(graph: IsingGraph, words: Words, row: int) -> Array:
    """The field of `row` in each lane. Two accumulators halve the dependency chain."""
    field, other_field = (
        broadcast_lanes(graph.base[row], words[0]),
        broadcast_lanes(graph.steps.dtype.type(0), words[0]),
    )
    for edge in graph.get_edge_range(row):
        field, other_field = (
            other_field,
            add_where(field, words[graph.neighbours[edge]], graph.steps[edge]),
        )
    return add_lanes(field, other_field)


@register_jitable
def sweep_block(
    sweeper: Sweeper, words: Words, rng: RandomStream, start_row: int, temperature: float
) -> int:
    """Update each spin of the block at `start_row`. Returns the number of accepted flips."""
    graph, thresholds = sweeper.graph, sweeper.thresholds
    window = sweeper.variates[int(rng.next() * TABLE_SIZE) :]
    scale = window.dtype.type(min(temperature / (2 * graph.unit), MAX_SCALE))
    lane_count, end_row = 8 * words.itemsize, min(start_row + BLOCK_SIZE, len(words))
    update_count = lane_count * (end_row - start_row)
    for index in range(min(update_count, WINDOW_SIZE)):
        thresholds[index] = min(window[index] * scale, sweeper.max_threshold)
    lcg_state, flip_count = np.uint64(rng.next() * 2.0**53), 0
    for row in range(np.uint64(start_row), np.uint64(end_row)):
        spin = graph.order[row]
        lcg_state = lcg_state * np.uint64(_MULTIPLIER) + np.uint64(1)
        deltas = negate_where(compute_lane_fields(graph, words, row), words[spin])
        offset = (
            np.uint64(lane_count) * (row - np.uint64(start_row))
            if update_count <= WINDOW_SIZE  # so that no threshold is shared
            else lcg_state >> np.uint64(64 - _WINDOW_BITS)
        )
        flips = compare_lanes(deltas, thresholds, offset)
        words[spin] ^= flips
        flip_count += count_bits(flips)
    return flip_count


@register_jitable
def compute_costs(levels: Levels, words: Words, costs: FloatArray) -> None:
    """Write the cost of each replica to `costs[0]`. `costs[1]` is scratch memory."""
    totals, sums = costs[0], costs[1]
    totals[:] = 0.0
    for graph in levels:
        sums[:] = 0.0
        for row in range(np.uint64(len(words))):
            word = words[graph.order[row]]
            # Each coupling is counted at both endpoints, so the linear term is counted twice too.
            accumulate_lanes(sums, negate_where(compute_lane_fields(graph, words, row), word))
            if graph.linear[row]:
                accumulate_lanes(sums, negate_where(broadcast_lanes(graph.linear[row], word), word))
        for lane in range(len(totals)):
            totals[lane] += graph.constant - graph.unit * sums[lane] / 2


def _run_sweeps(
    owned_sweeper: Sweeper, words: Words, rng: RandomStream, temperatures: FloatArray
) -> None:
    sweeper = borrow_arrays(owned_sweeper)
    for temperature in temperatures:
        for start_row in range(0, len(words), BLOCK_SIZE):
            sweep_block(sweeper, borrow_arrays(words), borrow_arrays(rng), start_row, temperature)


SWEEP, COMPUTE_COSTS = Kernel(_run_sweeps), Kernel(compute_costs)
