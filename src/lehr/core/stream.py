"""The `rng` passed to moves: a subset of NumPy's `Generator` with less overhead per call.

The generator is SplitMix64. Its state is one counter, so interpreted code can draw in blocks and
still produce the sequence that compiled code draws one value at a time.
"""

import math
from collections.abc import Iterator
from itertools import chain
from operator import length_hint
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray, IntArray, RandomStream

Size: TypeAlias = int | tuple[int, ...] | None
Reals: TypeAlias = float | FloatArray

_STRIDE = 0x9E3779B97F4A7C15
_BLOCK_SIZE = 1024
_BLOCK_OFFSETS = np.arange(1, _BLOCK_SIZE + 1, dtype=np.uint64) * np.uint64(_STRIDE)
# Padding prevents false sharing between the counters of two threads.
_PADDED_WORDS = 16


@register_jitable
def _mix_to_53_bits(counter: Any) -> Any:
    mixed = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)


def draw_variates(rng: RandomStream, size: Size, first: Reals, second: Reals) -> Reals:
    """Uniform variates of shape `size`, or by default the broadcast shape of the parameters."""
    if size is None:
        if type(first) is not np.ndarray and type(second) is not np.ndarray:
            return rng.next()
        size = np.broadcast(first, second).shape
    count = math.prod(size) if isinstance(size, tuple) else size
    return np.fromiter(iter(rng.next, None), float, count).reshape(size)


@register_jitable
def _apply_box_muller(radius: Reals, angle: Reals, module: ModuleType) -> Reals:
    """The Box-Muller transform of two uniform variates; `module` is `math` or `numpy`."""
    return module.sqrt(-2.0 * module.log(1.0 - radius)) * module.cos(2.0 * math.pi * angle)


def select_math_module(value: Reals) -> ModuleType:
    """`math` is ten times faster than NumPy on a scalar."""
    return math if type(value) is float else np


def truncate_to_integer(value: Reals) -> int | IntArray:
    return value.astype(np.int64) if isinstance(value, np.ndarray) else int(value)


def _draw_random(self: RandomStream, size: Size = None) -> Reals:
    """Uniform on [0, 1)."""
    return draw_variates(self, size, 0.0, 0.0)


def _draw_integers(
    self: RandomStream, low: int, high: int | None = None, size: Size = None, endpoint: bool = False
) -> int | IntArray:
    """Uniform integers on [low, high), or on [0, low) if `high` is None."""
    if high is None:
        first, span = 0, low + endpoint
    else:
        first, span = low, high - low + endpoint
    if span <= 0:
        raise ValueError("rng.integers requires low < high")
    return first + truncate_to_integer(draw_variates(self, size, 0.0, 0.0) * span)


def _draw_uniform(
    self: RandomStream, low: Reals = 0.0, high: Reals = 1.0, size: Size = None
) -> Reals:
    """Uniform on [low, high)."""
    return low + (high - low) * draw_variates(self, size, low, high)


def _draw_normal(
    self: RandomStream, loc: Reals = 0.0, scale: Reals = 1.0, size: Size = None
) -> Reals:
    """Normal with mean `loc` and standard deviation `scale`."""
    radius = draw_variates(self, size, loc, scale)
    return loc + scale * _apply_box_muller(
        radius, draw_variates(self, size, loc, scale), select_math_module(radius)
    )


class Stream:
    """Random numbers for interpreted code."""

    uniform, normal = _draw_uniform, _draw_normal

    def __init__(self, counter: int) -> None:
        self._block_end = counter
        self._block: Iterator[float] = iter(())
        self.next = chain.from_iterable(self._generate_blocks()).__next__

    # The scalar cases are inlined, since two more calls would double their time.

    def random(self, size: Size = None) -> Reals:
        return self.next() if size is None else _draw_random(self, size)

    def integers(
        self, low: int, high: int | None = None, size: Size = None, endpoint: bool = False
    ) -> int | IntArray:
        if size is None and not endpoint:
            if high is None and low > 0:
                return int(self.next() * low)
            if high is not None and high > low:
                return low + int(self.next() * (high - low))
        return _draw_integers(self, low, high, size, endpoint)

    def _generate_blocks(self) -> Iterator[Iterator[float]]:
        while True:
            bits = _mix_to_53_bits(_BLOCK_OFFSETS + np.uint64(self._block_end))
            self._block_end = (self._block_end + _BLOCK_SIZE * _STRIDE) % 2**64
            self._block = iter((bits * 2.0**-53).tolist())
            yield self._block

    @property
    def counter(self) -> int:
        return (self._block_end - length_hint(self._block) * _STRIDE) % 2**64

    def __reduce__(self) -> tuple[type["Stream"], tuple[int]]:
        return Stream, (self.counter,)


@register_jitable
class NativeStream(NamedTuple):
    """Random numbers for compiled code."""

    counter: NDArray[np.uint64]

    random, integers = _draw_random, _draw_integers  # type: ignore[misc]
    uniform, normal = _draw_uniform, _draw_normal  # type: ignore[misc]

    def next(self) -> float:
        counter = self.counter[0] + np.uint64(_STRIDE)
        self.counter[0] = counter
        return float(np.int64(_mix_to_53_bits(counter))) * 2.0**-53


def create_stream(generator: np.random.Generator, compiled: bool) -> Stream | NativeStream:
    counter = np.uint64(generator.bit_generator.random_raw())
    return NativeStream(np.full(_PADDED_WORDS, counter)) if compiled else Stream(int(counter))
