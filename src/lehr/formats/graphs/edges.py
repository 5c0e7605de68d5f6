"""The weighted edges that every graph reader returns, and their validation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lehr.core.types import FloatArray, IntArray


class Edges(NamedTuple):
    size: int
    tails: NDArray[np.int32]  # 0-based
    heads: NDArray[np.int32]
    weights: FloatArray


class SizeLimits(NamedTuple):
    variable_count: int
    entry_count: int

    def check(self, line: int, variable_count: int, entry_count: int) -> None:
        if variable_count > self.variable_count or entry_count > self.entry_count:
            raise ValueError(
                f"line {line}: the limits are {self.variable_count:,} variables "
                f"and {self.entry_count:,} entries"
            )


def check_entry_count(expected: int, actual: int, noun: str = "entries") -> None:
    if actual != expected:
        raise ValueError(f"the header declares {expected:,} {noun}, but there are {actual:,}")


def find_repeats(edges: Edges) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Indices of earlier and later entries that join the same pair, in either direction."""
    keys = compute_pair_keys(edges)
    order = np.argsort(keys, kind="stable")
    repeated = np.flatnonzero(np.diff(keys[order]) == 0)
    return order[repeated], order[repeated + 1]


def compute_pair_keys(edges: Edges) -> IntArray:
    size, tails, heads, _ = edges
    return np.minimum(tails, heads).astype(np.int64) * size + np.maximum(tails, heads)
