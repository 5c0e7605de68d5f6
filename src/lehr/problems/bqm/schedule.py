"""Temperatures for a graph, fitted to the deltas of single flips at some of its local minima.

The schedule lowers the mean of two normalised quantities linearly: the temperature, and the square
root of the acceptance rate of those flips. On a typical spin glass they agree. If the weights span
orders of magnitude, the second gives each scale a part of the run.
"""

from collections.abc import Callable
from math import exp, inf, sqrt
from typing import Any

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import borrow_arrays, register_jitable
from lehr.core.types import FloatArray, RandomStream
from lehr.numerics.simd import accumulate_lanes, negate_where
from lehr.problems.bqm.graph import IsingGraph
from lehr.problems.bqm.specialisation import compile_by_key
from lehr.problems.bqm.sweeps import (
    BLOCK_SIZE,
    LANE_COUNT,
    Sweeper,
    Words,
    compute_lane_fields,
    sweep_block,
)

TemperatureCurve = Callable[[Any], Any]  # of a progress fraction, or of an array of them

QUENCH_SWEEPS = 4
_MAX_SAMPLED_SPINS, _MAX_SAMPLES, _GRID_SIZE = 256, 512, 40
# The hot temperature is the lower of two bounds: by the acceptance rate, and by the RMS field.
_HOT_SQRT_ACCEPTANCE, _HOT_FIELD_RATIO = 0.38, 0.75
_MAX_GRID_RATIO = 1024  # of the table's highest temperature to the hot temperature
_COLD_DELTA_RATIO = 14  # of the minimum uphill delta to the final temperature
# The run starts briefly above the hot temperature, whose normalised value is 1.
_PROGRESS_KNOTS, _NORMALISED_KNOTS = (0.0, 0.03, 1.0), (1.7, 1.0, 0.0)


@register_jitable
def _sample_uphill_deltas(graph: IsingGraph, words: Words) -> FloatArray:
    """The positive deltas of a sample of flips, divided by `2 * graph.unit`."""
    lane_deltas, spin_count = np.zeros(LANE_COUNT), min(len(words), _MAX_SAMPLED_SPINS)
    uphill_deltas, count = np.empty(_MAX_SAMPLES), 0
    uphill_deltas[0] = 1.0  # in case no flip is uphill
    for index in range(spin_count):
        row = index * len(words) // spin_count
        lane_deltas[:] = 0.0
        accumulate_lanes(
            lane_deltas,
            negate_where(compute_lane_fields(graph, words, row), words[graph.order[row]]),
        )
        for delta in lane_deltas[: min(_MAX_SAMPLES // spin_count, 8)]:
            if delta > 0:
                uphill_deltas[count] = delta
                count += 1
    return uphill_deltas[: max(count, 1)]


@register_jitable
def _compute_sqrt_acceptance(uphill_deltas: FloatArray, temperature: float) -> float:
    total = 0.0
    for delta in uphill_deltas:
        total += exp(-delta / temperature)
    return sqrt(total / len(uphill_deltas))


@register_jitable
def _compute_rms_field(graph: IsingGraph) -> float:
    """The root mean square of the local fields, over uniformly random states."""
    squares = 0.0
    for step in graph.steps:
        squares += float(step) ** 2 / 4
    for linear in graph.linear:
        squares += float(linear) ** 2
    return sqrt(squares / len(graph.linear))


def _tabulate_temperatures(
    sweeper: Sweeper,
    words: Words,
    rng: RandomStream,
    normalised: FloatArray,
    temperatures: FloatArray,
) -> None:
    """Write a grid of `temperatures`, and their `normalised` values: 0 if cold and 1 if hot."""
    for _ in range(QUENCH_SWEEPS):
        for start_row in range(0, len(words), BLOCK_SIZE):
            sweep_block(borrow_arrays(sweeper), words, rng, start_row, 0.0)
    deltas, min_delta, max_delta = _sample_uphill_deltas(sweeper.graph, words), inf, 0.0
    for delta in deltas:
        min_delta, max_delta = min(min_delta, delta), max(max_delta, delta)
    max_hot = _HOT_FIELD_RATIO * _compute_rms_field(sweeper.graph) / 2
    cold, hot, grid_max = min_delta / _COLD_DELTA_RATIO, inf, 2 * max_delta
    while True:
        for index in range(_GRID_SIZE):
            temperatures[index] = cold * (grid_max / cold) ** (index / (_GRID_SIZE - 1))
            normalised[index] = _compute_sqrt_acceptance(deltas, temperatures[index])
            if normalised[index] < _HOT_SQRT_ACCEPTANCE:
                hot = temperatures[index] * (grid_max / cold) ** (0.5 / _GRID_SIZE)
        hot = max(min(hot, max_hot), 2 * cold)
        if grid_max <= 2 * _MAX_GRID_RATIO * hot:
            break
        grid_max = _MAX_GRID_RATIO * hot  # a few huge deltas left too few entries below `hot`
    cold_root, hot_root = normalised[0], _compute_sqrt_acceptance(deltas, hot)
    for index in range(_GRID_SIZE):
        by_acceptance = (normalised[index] - cold_root) / (hot_root - cold_root)
        normalised[index] = (by_acceptance + (temperatures[index] - cold) / (hot - cold)) / 2
        temperatures[index] *= 2 * sweeper.graph.unit


_TABULATE_TEMPERATURES = Kernel(_tabulate_temperatures)


def fit_temperatures(sweeper: Sweeper, words: Words, rng: RandomStream) -> TemperatureCurve:
    """Quench the replicas in `words`, and fit the curve to their local minima."""
    table = np.zeros(_GRID_SIZE), np.zeros(_GRID_SIZE)
    arguments, type_key = (sweeper, words, rng, *table), (sweeper.graph.steps.dtype, words.dtype)
    compile_by_key(_TABULATE_TEMPERATURES, type_key, *arguments)(*arguments)
    return lambda progress: np.interp(
        np.interp(progress, _PROGRESS_KNOTS, _NORMALISED_KNOTS), *table
    )
