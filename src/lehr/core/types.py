"""Type aliases and type variables that every layer uses."""

from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]
IndexArray: TypeAlias = NDArray[np.uint32]  # unsigned, so Numba omits its negative-index check
BoolArray: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]  # where the dtype varies or is structured
Record: TypeAlias = np.void  # one element of a structured array, which kernels update in place

StateT = TypeVar("StateT")


class RandomStream(Protocol):
    def next(self) -> float:
        """A uniform variate on [0, 1)."""
