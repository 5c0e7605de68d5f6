"""SIMD operations on vectors with one lane for each bit of an unsigned word.

`lehr.backends.numba.simd` compiles each to about one portable LLVM vector instruction.
"""

from typing import Any, TypeAlias

import numpy as np

from lehr.core.types import Array, BoolArray, FloatArray

Word: TypeAlias = np.unsignedinteger[Any]  # of 8 to 64 bits


def _unpack_bits(word: Word) -> BoolArray:
    return (word >> np.arange(8 * word.itemsize, dtype=word.dtype) & 1).astype(bool)


def broadcast_lanes(value: float, word: Word) -> Array:
    """`value` in as many lanes as `word` has bits."""
    return np.full(8 * word.itemsize, value)


def add_lanes(first: Array, second: Array) -> Array:
    """Integer overflow wraps around."""
    return first + second


def add_where(lanes: Array, word: Word, value: float) -> Array:
    return np.where(_unpack_bits(word), lanes + value, lanes)


def negate_where(lanes: Array, word: Word) -> Array:
    return np.where(_unpack_bits(word), -lanes, lanes)


def compare_lanes(lanes: Array, limits: Array, offset: int | np.uint64) -> Word:
    """A word with a bit set for each lane that is at most its entry of `limits[offset:]`."""
    flags = lanes <= limits[offset : offset + len(lanes)]
    return np.packbits(flags, bitorder="little").view(f"<u{len(lanes) // 8}")[0]


def accumulate_lanes(totals: FloatArray, lanes: Array) -> None:
    """`totals` holds a float64 for each lane."""
    totals[: len(lanes)] += lanes


def count_bits(word: Word) -> int:
    return int(word).bit_count()
