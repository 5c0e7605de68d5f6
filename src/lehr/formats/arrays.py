"""Conversion of array-likes, rejecting masks that `np.asarray` would silently drop."""

import numpy as np

from lehr.core.types import Array

_CONTAINERS = (np.ndarray, list, tuple)


def convert_to_array(values: object, name: str) -> Array:
    """Convert `values` to an ndarray. `name` identifies the argument in error messages."""
    check_unmasked(values, name)
    return np.asarray(values)


def check_unmasked(values: object, name: str) -> None:
    if has_masked_element(values):
        raise ValueError(
            f"{name} has masked elements: replace them, as in array.filled(0), or select the others"
        )


def has_masked_element(values: object) -> bool:
    if isinstance(values, list | tuple):
        is_nested = any(issubclass(kind, _CONTAINERS) for kind in set(map(type, values)))
        return is_nested and any(map(has_masked_element, values))
    # Only a subclass can be masked, so other input does not pay for importing `np.ma`.
    is_subclass = isinstance(values, np.ndarray) and type(values) is not np.ndarray
    return is_subclass and np.ma.is_masked(values)
