"""The compiled SIMD operations against their NumPy reference implementations."""

import numpy as np
import pytest

from lehr.backends.numba.kernel import Kernel
from lehr.numerics.simd import (
    accumulate_lanes,
    add_lanes,
    add_where,
    broadcast_lanes,
    compare_lanes,
    count_bits,
    negate_where,
)


def apply_all_operations(words, values, totals):
    lanes = negate_where(
        add_where(broadcast_lanes(values[0], words[0]), words[0], values[1]), words[1]
    )
    accumulate_lanes(totals, add_lanes(lanes, lanes))
    word = compare_lanes(lanes, values, 3)
    return word, count_bits(word)


@pytest.mark.parametrize(("lane_dtype", "word_dtype"), [("i1", "u8"), ("i4", "u2"), ("f4", "u8")])
def test_compiled_operations_match_numpy(lane_dtype, word_dtype):
    rng = np.random.default_rng(0)
    compiled = Kernel(apply_all_operations).uncached
    for _ in range(30):
        words, values = (
            np.frombuffer(rng.bytes(16), word_dtype).copy(),
            rng.integers(-127, 128, 70).astype(lane_dtype),
        )
        actual, expected = np.ones((2, 64))
        assert compiled(words, values, actual) == apply_all_operations(words, values, expected)
        assert np.array_equal(actual, expected)
