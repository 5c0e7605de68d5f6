"""Conversion and validation of the arrays of `Unmix`."""

import numpy as np

from lehr.core.types import FloatArray, IntArray
from lehr.formats.arrays import check_unmasked

_MAX_ENTRIES, _MAX_MAGNITUDE = 20_000_000, 1e50


def validate_array(name: str, values: object, ndim: int, is_signed: bool) -> FloatArray:
    expected = "rows of numbers of equal length" if ndim == 2 else "a 1-D array of numbers"
    if np.prod(getattr(values, "shape", 0), dtype=float) > _MAX_ENTRIES:
        raise ValueError(f"{name} exceeds the limit of {_MAX_ENTRIES:,} entries")
    check_unmasked(values, name)
    try:
        array = np.array(
            values.toarray() if hasattr(values, "toarray") else values, float, order="C"
        )
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be {expected}") from None
    if array.ndim != ndim or not array.size:
        raise ValueError(f"{name} must be {expected}, not of shape {array.shape}")
    minimum = -_MAX_MAGNITUDE if is_signed else 0
    if not minimum <= array.min() <= array.max() < _MAX_MAGNITUDE:
        index = np.argwhere(~((array >= minimum) & (array < _MAX_MAGNITUDE)))[0].tolist()
        raise ValueError(
            f"{name}{index} is {array[*index]}, but must be from {minimum:g} to {_MAX_MAGNITUDE:g}"
        )
    return array


def validate_counts(name: str, values: object, part_count: int, size: int) -> IntArray:
    counts = validate_array(name, values, 1, is_signed=False)
    if len(counts) != part_count or counts.sum() != size or (counts % 1).any():
        raise ValueError(f"{name} must be {part_count} integer counts that sum to size={size}")
    return counts.astype(np.int64)
