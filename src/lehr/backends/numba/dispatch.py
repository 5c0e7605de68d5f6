"""Compilation of kernels, and registration of the `register_jitable` code that they call."""

import gc
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from types import NoneType

import numba
import numpy as np
from numba import extending, types
from numba.core import boxing
from numba.core.compiler import CompileResult
from numba.core.datamodel import models
from numba.core.dispatcher import Dispatcher

import lehr.backends.numba.simd  # noqa: F401 (registers the compiled overloads)
from lehr.backends.numba.cache import KernelCache
from lehr.backends.numba.inlining import HELPER_OPTIONS
from lehr.core import compilation

_registration_lock = threading.Lock()


def create_dispatcher(function: Callable[..., object], cache: bool) -> Dispatcher:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if cache:
        with suppress(RuntimeError):  # raised if no cache directory is writable
            dispatcher._cache = KernelCache(function)
    return dispatcher


def specialize_kernel(dispatcher: Dispatcher, *arguments: object) -> Callable[..., None]:
    """Return the entry point for the types of `arguments`. It does not check types."""
    return _compile_signature(dispatcher, arguments).entry_point


def get_kernel_address(dispatcher: Dispatcher, *arguments: object) -> int:
    """Return the address for `call_address` of the code for the types of `arguments`."""
    compiled = _compile_signature(dispatcher, arguments)
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _compile_signature(dispatcher: Dispatcher, arguments: tuple[object, ...]) -> CompileResult:
    # `numba.typeof` on all arguments would take longer than a short run.
    results, key = (
        vars(dispatcher).setdefault("results_by_type_key", {}),
        compute_type_key(arguments),
    )
    if key not in results:
        register_pending_jitables()
        signature = tuple(map(numba.typeof, arguments))
        with _pause_garbage_collection():
            dispatcher.compile(signature)
        results[key] = dispatcher.overloads[signature]
    return results[key]


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Garbage collection takes a fifth of the compilation time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def compute_type_key(value: object) -> object:
    """Return a key that is equal for two values only if their Numba types are equal."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(compute_type_key, value)
    if isinstance(value, np.generic):
        return value.dtype
    is_int64 = type(value) is int and abs(value) < 2**63
    return (
        type(value) if is_int64 or type(value) in (float, bool, NoneType) else numba.typeof(value)
    )


def register_pending_jitables() -> None:
    with _registration_lock:
        while compilation.pending_registrations:
            jitable = compilation.pending_registrations.popleft()
            if isinstance(jitable, type):
                members = vars(jitable).items()
                methods = {
                    name: member
                    for name, member in members
                    if inspect.isfunction(member) and name[0] != "_"
                }
                register_tuple_methods(jitable, methods, HELPER_OPTIONS)
            else:
                extending.register_jitable(**HELPER_OPTIONS)(jitable)


def register_tuple_methods(
    tuple_class: type, methods: Mapping[str, Callable[..., object]], options: Mapping[str, object]
) -> None:
    """Make `methods` callable on `tuple_class` in compiled code.

    The class gets a distinct Numba type; otherwise the methods would apply to every named tuple.
    """
    members = {
        "__module__": tuple_class.__module__,  # so that the disk cache can find the class
        "__qualname__": f"{tuple_class.__qualname__}.numba_type",
        "__bool__": lambda _: True,  # or Numba would not pass an empty tuple as `self`
    }
    numba_type = type(f"{tuple_class.__name__}Type", (types.NamedTuple,), members)
    tuple_class.numba_type = numba_type  # type: ignore[attr-defined]
    extending.register_model(numba_type)(models.TupleModel)
    extending.unbox(numba_type)(boxing.unbox_tuple)
    extending.typeof_impl.register(tuple_class)(
        lambda value, _: numba_type(tuple(map(numba.typeof, value)), tuple_class)
    )
    for name, method in methods.items():
        extending.overload_method(numba_type, name, jit_options=options, strict=False)(
            _create_constant_overload(method)
        )


def _create_constant_overload(method: Callable[..., object]) -> Callable[..., object]:
    return wraps(method)(lambda *args, **kwargs: method)
