"""Compilation of a user's objective or constraint function, with its extra arguments."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from lehr.backends.numba import memory
from lehr.backends.numba.captures import is_numeric_data
from lehr.backends.numba.dispatch import compute_type_key, get_kernel_address
from lehr.backends.numba.overloads import register_intrinsic, register_overload
from lehr.backends.numba.user_code import JIT_HINT, CompileError, UserCode, convert_to_compilable
from lehr.core.compilation import borrow_arrays
from lehr.core.types import FloatArray

_EXAMPLE_VECTOR = np.empty(0)


def compile_objective(
    function: Callable[..., object], args: tuple[object, ...]
) -> tuple[int, FloatArray, object]:
    """Return the address of `entry(x, out, data)`, its `data`, and the objects that own both."""
    function, args = _bind_arguments(function, args)
    args = tuple(convert_to_compilable(f"args[{index}]", value) for index, value in enumerate(args))
    code = UserCode([function])
    with code.shorten_errors():
        address, word_count, pack_arguments, entry = code.build(
            compute_type_key(args), partial(_compile_entry, code, function, args)
        )
    data = np.zeros(word_count)
    if args:
        pack_arguments(data, args)
    return address, data, (entry, args, code)


def _is_borrowable(value_type: types.Type) -> bool:
    """Whether a value of this Numba type stays valid as long as the Python object behind it."""
    if isinstance(value_type, types.BaseTuple):
        return all(map(_is_borrowable, value_type))
    model = cpu_target.target_context.data_model_manager[value_type]
    return isinstance(value_type, types.Array) or not model.contains_nrt_meminfo()


def _bind_arguments(
    function: object, args: tuple[object, ...]
) -> tuple[FunctionType, tuple[object, ...]]:
    """Return the underlying function, with its keywords and numeric defaults added to `args`."""
    keywords = {}
    if isinstance(function, partial) and not function.args:
        keywords, function = function.keywords, function.func
    interpreted = getattr(function, "py_func", function)
    if not inspect.isfunction(interpreted):
        raise CompileError(
            f"jit=True needs a function or a lambda, not a {type(function).__name__}; "
            f"pass its data through args=.\n{JIT_HINT}"
        )
    defaults = *(interpreted.__defaults__ or ()), *(interpreted.__kwdefaults__ or {}).values()
    if keywords or (
        is_numeric_data(defaults) and not interpreted.__code__.co_flags & inspect.CO_VARARGS
    ):
        bound = inspect.signature(interpreted).bind(None, *args, **keywords)
        bound.apply_defaults()
        args = tuple(bound.arguments.values())[1:]
        # Without its defaults, the same machine code serves each value of them.
        interpreted = FunctionType(
            interpreted.__code__, interpreted.__globals__, closure=interpreted.__closure__
        )
    return interpreted, args


def _compile_entry(
    code: UserCode, interpreted: FunctionType, args: tuple[object, ...]
) -> tuple[int, int, Dispatcher, Dispatcher]:
    """Arguments are passed as raw memory, so that the calling kernel is independent of them."""
    function, layout = code.compile_value(interpreted), numba.typeof(args)
    for index, value_type in enumerate(layout):
        if not _is_borrowable(value_type):
            type_name = type(args[index]).__name__
            raise CompileError(f"jit=True cannot pass args[{index}], a {type_name}.\n{JIT_HINT}")

    def entry(x: FloatArray, out: FloatArray, data: FloatArray) -> None:
        _write_output(out, function(x, *_cast_to_pointer(data, layout)[0][0]))

    def pack_arguments(data: FloatArray, args: object) -> None:
        # The caller keeps `args` alive.
        _cast_to_pointer(data, layout)[0][0] = borrow_arrays(args)

    context = cpu_target.target_context
    word_count = 1 + context.get_abi_sizeof(context.get_data_type(layout)) // 8
    compiled = numba.njit(no_cfunc_wrapper=True, no_cpython_wrapper=True)(entry)
    return (
        get_kernel_address(compiled, _EXAMPLE_VECTOR, _EXAMPLE_VECTOR, _EXAMPLE_VECTOR),
        word_count,
        numba.njit(pack_arguments),
        compiled,
    )


def _cast_to_pointer(data: FloatArray, layout: types.Type) -> Any:
    """Compiled only: `data` as a pointer to one value of type `layout`."""


def _write_output(out: FloatArray, returned: object) -> None:
    """Compiled only: copy a scalar or a sequence to `out`."""


register_intrinsic(_cast_to_pointer)(
    lambda data, layout: memory.lower_pointer_cast(data, layout.instance_type)
)


@register_overload(_write_output)
def _overload_write_output(out: types.Type, returned: types.Type) -> Callable[..., None]:
    def write_scalar(out: FloatArray, returned: float) -> None:
        out[0] = returned

    def write_sequence(out: FloatArray, returned: object) -> None:
        values = np.asarray(returned)
        if values.size != out.size:
            raise ValueError("a function must return the same number of values at every point")
        for index in range(out.size):
            out[index] = values.flat[index]

    return write_sequence if isinstance(returned, types.IterableType) else write_scalar
