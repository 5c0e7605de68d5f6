"""Validation and conversion of the states that `start` returns and that `x0` supplies."""

import numpy as np

from lehr.formats.arrays import convert_to_array


def validate_state(state: object, source: str, compiled: bool) -> None:
    """Raise TypeError unless `state` is mutable and, if `compiled`, consists of numeric arrays."""
    if state is None or isinstance(state, int | float | str | bytes | frozenset | np.generic):
        raise TypeError(
            f"{source} gave the immutable state {state!r}, but apply() modifies the state in "
            "place: use a list, an array or another mutable object"
        )
    arrays = state if isinstance(state, tuple) and state else [state]
    if compiled and not all(map(_is_numeric_array, arrays)):
        raise TypeError(
            "jit=True requires a state that is a numeric NumPy array or a tuple of them, "
            f"but {source} gave a {type(state).__name__}; convert it, or leave out jit=True"
        )


def _is_numeric_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.dtype.kind in "biufc"


def convert_x0(example: object, x0: object) -> object:
    """Convert `x0` to the type of the state `example`, for instance from a list to an array."""
    if isinstance(example, np.ndarray):
        array = convert_to_array(x0, "x0")
        if array.shape != example.shape:
            raise ValueError(f"x0 has shape {array.shape}, but start() returns {example.shape}")
        converted = array.astype(example.dtype)
        if example.dtype.kind in "biu" and not np.array_equal(converted, array):
            raise ValueError(f"x0 is not representable as {example.dtype}, the dtype of start()")
        return converted
    if isinstance(example, tuple) and isinstance(x0, tuple | list):
        if len(x0) != len(example):
            raise ValueError(f"x0 has {len(x0)} items, but start() returns {len(example)}")
        return getattr(example, "_make", tuple)(map(convert_x0, example, x0))
    if type(example) is list and isinstance(x0, tuple | np.ndarray):
        return x0.tolist() if isinstance(x0, np.ndarray) else list(x0)
    return x0
