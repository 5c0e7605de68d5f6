"""Compiler options for helper functions, which are compiled only as parts of a kernel.

By default Numba optimises each function and generates its machine code, then repeats both for
every caller. Doing so once, for the kernel, is much faster.
"""

from types import SimpleNamespace

from numba.core import codegen, compiler
from numba.core.base import BaseContext


class _LinkOnlyLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    # Without machine code there is no symbol for the environment. Only calls into Python need
    # one; user code may contain those, so it uses the default library.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _LinkOnlyCompiler(compiler.Compiler):  # type: ignore[misc]
    def __init__(
        self, typing_context: object, target: BaseContext, library: object, *rest: object
    ) -> None:
        super().__init__(
            typing_context, target, _LinkOnlyLibrary(target.codegen(), "helper"), *rest
        )


# Options of `numba.njit` for functions that only compiled code calls.
INLINE_OPTIONS = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "forceinline": True,
    "error_model": "numpy",  # 1 / 0 is infinite, as for NumPy scalars
}
HELPER_OPTIONS = {**INLINE_OPTIONS, "boundscheck": False, "pipeline_class": _LinkOnlyCompiler}
