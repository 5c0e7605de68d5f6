"""Sweeps for sampling, in which acceptance rates and the independence of reads both matter.

`sweep_block` shares thresholds between the spins of a block, and never accepts a flip whose delta
exceeds 11.8 temperatures. That is faster, and sufficient for optimisation.
"""

from functools import cache
from math import exp
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.stream import NativeStream
from lehr.core.types import FloatArray
from lehr.numerics.simd import compare_lanes, negate_where
from lehr.problems.bqm.flips import SpinFlipMoves, Spins, compute_fields
from lehr.problems.bqm.sweeps import (
    MAX_SCALE,
    TABLE_SIZE,
    Sweeper,
    Words,
    compute_lane_fields,
    shuffle_table,
)

_Probability = TypeVar("_Probability", float, FloatArray)

_THRESHOLDS_PER_BLOCK = 2048
_TAIL_PROBABILITY = 0.5 / _THRESHOLDS_PER_BLOCK  # omitted from the table at each end
_MAX_EXPONENT = 40.0  # beyond it, acceptance is rarer than a 53-bit draw of zero


@register_jitable
def _compute_quantile(probability: _Probability, gibbs: bool) -> _Probability:
    """The delta, in temperatures, of a flip that is accepted with this probability."""
    return np.log((1 - gibbs * probability) / probability)


@cache
def build_sampling_variates(gibbs: bool, dtype: type) -> NDArray[np.floating]:
    """Logistic variates for the Gibbs rule, and exponential ones for Metropolis, without tails."""
    probabilities = (
        _TAIL_PROBABILITY + (1 - 2 * _TAIL_PROBABILITY) * (np.arange(TABLE_SIZE) + 0.5) / TABLE_SIZE
    )
    return shuffle_table(_compute_quantile(probabilities, gibbs), dtype)


@register_jitable
def _round_threshold(sweeper: Sweeper, value: float) -> np.floating:
    """Clip `value` to the range of the lane dtype, and round it down for an integer dtype."""
    real = sweeper.variates.dtype.type
    clipped = max(min(real(value), sweeper.max_threshold), -sweeper.max_threshold - real(1))
    return np.floor(clipped) if sweeper.thresholds.dtype.type(0.5) == 0 else clipped


@register_jitable
def _draw_thresholds(
    sweeper: Sweeper, gibbs: bool, rng: NativeStream, temperature: float, count: int
) -> None:
    window = sweeper.variates[int(rng.next() * TABLE_SIZE) :]
    # Never 0, since the variate's sign decides a Gibbs update whose delta is 0.
    min_scale = np.finfo(window.dtype).tiny * TABLE_SIZE
    scale = window.dtype.type(
        max(min(temperature / (2 * sweeper.graph.unit), MAX_SCALE), min_scale)
    )
    for index in range(count):
        sweeper.thresholds[index] = _round_threshold(sweeper, window[index] * scale)
    index = int(rng.next() * _THRESHOLDS_PER_BLOCK)
    if index < count:  # so each threshold is in each tail with probability _TAIL_PROBABILITY
        probability = (1 - rng.next()) * _TAIL_PROBABILITY
        variate = _compute_quantile(probability if rng.next() < 0.5 else 1 - probability, gibbs)
        sweeper.thresholds[index] = _round_threshold(sweeper, variate * scale)


def _sweep_in_sequence(
    owned_sweeper: Sweeper, gibbs: bool, words: Words, rng: NativeStream, temperatures: FloatArray
) -> None:
    """Update all lanes at once, with an independent threshold for each update."""
    sweeper, words, rng = borrow_arrays(owned_sweeper), borrow_arrays(words), borrow_arrays(rng)
    graph, lane_count = sweeper.graph, 8 * words.itemsize
    for temperature in temperatures:
        for start_row in range(0, len(words), _THRESHOLDS_PER_BLOCK // lane_count):
            end_row = min(start_row + _THRESHOLDS_PER_BLOCK // lane_count, len(words))
            _draw_thresholds(sweeper, gibbs, rng, temperature, lane_count * (end_row - start_row))
            for row in range(np.uint64(start_row), np.uint64(end_row)):
                spin, offset = (
                    graph.order[row],
                    np.uint64(lane_count) * (row - np.uint64(start_row)),
                )
                deltas = negate_where(compute_lane_fields(graph, words, row), words[spin])
                words[spin] ^= compare_lanes(deltas, sweeper.thresholds, offset)


def _sweep_at_random(
    owned_moves: SpinFlipMoves,
    owned_spins: Spins,
    read_count: int,
    gibbs: bool,
    words: Words,
    rng: NativeStream,
    temperatures: FloatArray,
) -> None:
    """Update one lane at a time, since each read selects its spins independently."""
    moves, spins = borrow_arrays(owned_moves), borrow_arrays(owned_spins)
    rng, size = borrow_arrays(rng), len(words)
    for lane in range(read_count):
        bit = np.uint64(1) << np.uint64(lane)
        for spin in range(size):
            spins.values[spin] = 1 if words[spin] & bit else -1
        compute_fields(moves.levels, spins)
        for temperature in temperatures:
            beta = 1 / max(temperature, 1e-300)
            for _ in range(size):
                spin, field = int(rng.next() * size), 0.0
                for level in range(len(moves.levels)):
                    field += spins.fields[level * size + spin]
                exponent = -2 * spins.values[spin] * field * beta
                if exponent < _MAX_EXPONENT and rng.next() * (gibbs + exp(exponent)) < 1:
                    moves.accept_move(spins, spin)
                    words[spin] ^= bit


SWEEP_IN_SEQUENCE, SWEEP_AT_RANDOM = Kernel(_sweep_in_sequence), Kernel(_sweep_at_random)
