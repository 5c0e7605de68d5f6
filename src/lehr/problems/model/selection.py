"""Adaptive selection of move types, by their recent reward per unit of work."""

import numpy as np

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IndexArray, IntArray, RandomStream

# Rows of `statistics`, which has a column for each move type.
_CUMULATIVE, _ATTEMPTS, _WORK, _REWARD, _CURSOR = range(5)
_ADAPTATION_INTERVAL, _DECAY = 512, 0.9
_MIN_WORK_FRACTION, _MAX_EXPLORATION = 0.02, 0.25  # for each type, and for all together
_MOVE_OVERHEAD, _NEUTRAL_REWARD = 20, 0.02


def create_statistics(move_type_count: int) -> tuple[FloatArray, IntArray]:
    """The statistics, and the number of moves until the probabilities first adapt."""
    column_count = max(1, move_type_count)
    statistics = np.ones((5, column_count))
    statistics[_CUMULATIVE] = np.arange(1, column_count + 1) / column_count
    statistics[_WORK] = _MOVE_OVERHEAD
    return statistics, np.array([_ADAPTATION_INTERVAL // 8])


@register_jitable
def draw_move_type(statistics: FloatArray, rng: RandomStream) -> np.uint64:
    variate, type_index = rng.next(), np.uint64(0)
    for column in range(statistics.shape[1] - 1):
        type_index += np.uint64(statistics[_CUMULATIVE, column] <= variate)
    return type_index


@register_jitable
def select_next_cell(statistics: FloatArray, type_index: np.uint64, cells: IndexArray) -> int:
    """Round-robin order has better cache locality than random selection."""
    cursor = statistics[_CURSOR, type_index]
    index = np.uint64(cursor if cursor < len(cells) else 0.0)
    statistics[_CURSOR, type_index] = index + 1.0
    return int(np.int64(cells[index]))


@register_jitable
def record_attempt(
    statistics: FloatArray, countdown: IntArray, type_index: np.uint64, work: int
) -> None:
    statistics[_ATTEMPTS, type_index] += 1
    statistics[_WORK, type_index] += _MOVE_OVERHEAD + work
    countdown[0] -= 1
    if countdown[0] == 0:
        countdown[0] = _ADAPTATION_INTERVAL
        _adapt_probabilities(statistics)


@register_jitable
def record_acceptance(
    statistics: FloatArray, type_index: np.uint64, reward: float, work: int
) -> None:
    """A move that did any work earns a little, even if `reward` is 0."""
    statistics[_REWARD, type_index] += max(reward, _NEUTRAL_REWARD * (work > 0))


@register_jitable
def _adapt_probabilities(statistics: FloatArray) -> None:
    """Give each move type a fraction of the work that is proportional to its reward rate."""
    total_rate = total_weight = 0.0
    min_fraction = min(_MIN_WORK_FRACTION, _MAX_EXPLORATION / statistics.shape[1])
    for column in range(statistics.shape[1]):
        total_rate += statistics[_REWARD, column] / statistics[_WORK, column]
    for column in range(statistics.shape[1]):
        work = statistics[_WORK, column]
        work_fraction = min_fraction + statistics[_REWARD, column] / work / total_rate
        total_weight += work_fraction * statistics[_ATTEMPTS, column] / work
        statistics[_CUMULATIVE, column] = total_weight
    for column in range(statistics.shape[1]):
        statistics[_CUMULATIVE, column] /= total_weight
        statistics[_ATTEMPTS, column] = _DECAY * statistics[_ATTEMPTS, column] + 0.01
        statistics[_WORK, column] = _DECAY * statistics[_WORK, column] + 0.01 * _MOVE_OVERHEAD
        statistics[_REWARD, column] = (
            _DECAY * statistics[_REWARD, column]
            + 1e-4 * statistics[_ATTEMPTS, column] / _ADAPTATION_INTERVAL
            + 1e-9
        )
