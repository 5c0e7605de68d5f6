"""A cache of compiled kernels, since inspecting argument types dominates a read of a tiny model."""

from collections.abc import Callable, Hashable
from typing import Any

from lehr.backends.numba.kernel import Kernel

_SPECIALISATIONS: dict[tuple[Kernel, Hashable], Callable[..., Any]] = {}


def compile_by_key(kernel: Kernel, type_key: Hashable, *arguments: object) -> Callable[..., Any]:
    """As `kernel.compile_for`. `type_key` must determine every argument's type: none is checked."""
    if (kernel, type_key) not in _SPECIALISATIONS:
        _SPECIALISATIONS[kernel, type_key] = kernel.compile_for(*arguments)
    return _SPECIALISATIONS[kernel, type_key]
