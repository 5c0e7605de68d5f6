"""`Kernel`, which imports Numba only when it is first compiled."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lehr.core.budget import exclude_compilation

if TYPE_CHECKING:
    from numba.core.dispatcher import Dispatcher


class Kernel:
    """A function that runs either interpreted or compiled."""

    def __init__(self, interpreted: Callable[..., Any]) -> None:
        self.interpreted = interpreted

    @cached_property
    def cached(self) -> "Dispatcher":
        """The dispatcher with a disk cache, for arguments that contain no user code."""
        from lehr.backends.numba.dispatch import create_dispatcher

        return create_dispatcher(self.interpreted, cache=True)

    @cached_property
    def uncached(self) -> "Dispatcher":
        """The dispatcher without a disk cache."""
        from lehr.backends.numba.dispatch import create_dispatcher

        return create_dispatcher(self.interpreted, cache=False)

    def __call__(self, *arguments: object) -> Any:
        return self.compile_for(*arguments)(*arguments)

    def compile_for(self, *arguments: object) -> Callable[..., Any]:
        """Return the cached entry point for the types of `arguments`."""
        with exclude_compilation():
            from lehr.backends.numba.dispatch import specialize_kernel

            return specialize_kernel(self.cached, *arguments)

    def get_address(self, *arguments: object) -> int:
        """Return the address for `call_address` of the code for the types of `arguments`."""
        with exclude_compilation():
            from lehr.backends.numba.dispatch import get_kernel_address

            return get_kernel_address(self.cached, *arguments)
