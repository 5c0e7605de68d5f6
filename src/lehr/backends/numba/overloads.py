"""Numba implementations of the core functions that differ between Python and kernels."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin, overload

from lehr.backends.numba import memory
from lehr.backends.numba.inlining import HELPER_OPTIONS
from lehr.backends.numba.memory import Lowering
from lehr.core import chain, compilation, states, stream
from lehr.core.types import Array, FloatArray, RandomStream

_T = TypeVar("_T")
_Implementation = Callable[..., object]


def register_intrinsic(
    interpreted: _Implementation,
) -> Callable[[Callable[..., Lowering]], Callable[..., Lowering]]:
    """Compile calls of `interpreted` to the IR of the decorated function; see `memory`."""

    def register(lower_call: Callable[..., Lowering]) -> Callable[..., Lowering]:
        @templates.infer_global(interpreted)
        class Template(templates.AbstractTemplate):  # type: ignore[misc]
            def generic(
                self, arguments: Sequence[types.Type], keywords: object
            ) -> templates.Signature:
                return lower_call(*arguments)[0](*arguments)

        @lower_builtin(interpreted, types.VarArg(types.Any))
        def lower(
            context: BaseContext,
            builder: IRBuilder,
            signature: templates.Signature,
            values: Sequence[Value],
        ) -> Value:
            return lower_call(*signature.args)[1](context, builder, values)

        return lower_call

    return register


def register_overload(interpreted: _Implementation) -> Callable[[_T], _T]:
    """Compile calls of `interpreted` to the function that is returned for the argument types."""
    return overload(interpreted, jit_options=HELPER_OPTIONS, strict=False)


def _emit_no_op(context: BaseContext, builder: IRBuilder, values: Sequence[Value]) -> Value:
    return context.get_dummy_value()


register_intrinsic(compilation.borrow_arrays)(memory.lower_borrow)
register_intrinsic(compilation.call_address)(memory.lower_address_call)
register_intrinsic(compilation.call_foreign)(memory.lower_foreign_call)
register_intrinsic(states.get_state)(memory.lower_slot_view)
register_intrinsic(states.begin_edit)(memory.lower_slot_view)
register_intrinsic(states.store_state)(memory.lower_store)
register_intrinsic(states.restore_backup)(memory.lower_copy)
# Compiled code edits a state in its slot.
register_intrinsic(states.commit_edit)(lambda state_buffer, slot, state: (types.none, _emit_no_op))


@register_intrinsic(compilation.iterate_steps)
def _lower_iterate_steps(count: types.Type, deadline: types.Type) -> Lowering:
    def emit(context: BaseContext, builder: IRBuilder, values: Sequence[Value]) -> Value:
        return context.get_function(range, types.range_state64_type(count))(builder, values[:1])

    return types.range_state64_type, emit


@register_intrinsic(compilation.is_before_deadline)
def _lower_is_before_deadline(deadline: types.Type) -> Lowering:
    return types.boolean, lambda context, builder, values: context.get_constant(types.boolean, True)


@register_intrinsic(chain.get_typed_log)
def _lower_open_log(moves: types.Type, chain_type: types.Type) -> Lowering:
    field_types = dict(zip(chain_type.fields, chain_type, strict=True))
    typing_context = cpu_target.typing_context
    arguments = (
        memory.infer_state_type(field_types["state_buffer"]),
        field_types["rng"],
        types.float64,
    )
    signature = typing_context.resolve_getattr(moves, "try_move").get_call_type(
        typing_context, arguments, {}
    )
    move = signature.return_type[0]
    result, emit_pointer = memory.lower_pointer_cast(field_types["log"], move)

    def emit(context: BaseContext, builder: IRBuilder, values: Sequence[Value]) -> Value:
        log_array = builder.extract_value(values[1], chain_type.fields.index("log"))
        log = emit_pointer(context, builder, [log_array])
        if context.data_model_manager[move].contains_nrt_meminfo():
            # The log holds no references, so its capacity is 0 for moves that contain arrays.
            return builder.insert_value(log, context.get_constant(types.intp, 0), 1)
        return log

    return result, emit


@register_overload(states.are_equal)
def _overload_are_equal(first: types.Type, second: types.Type) -> _Implementation:
    def compare_arrays(first: Array, second: Array) -> bool:
        for index in range(first.size):
            if first.flat[index] != second.flat[index]:
                return False
        return True

    def compare_tuples(first: tuple[Array, ...], second: tuple[Array, ...]) -> bool:
        return states.are_equal(first[0], second[0]) and states.are_equal(first[1:], second[1:])

    if isinstance(first, types.Array):
        return compare_arrays
    return compare_tuples if len(first) else lambda first, second: True


@register_overload(states.assign_child)
def _overload_assign_child(
    state_buffer: types.Type, slot: types.Type, state: types.Type
) -> _Implementation:
    def assign_array(state_buffer: Array, slot: int, state: Array) -> None:
        target = states.get_state(state_buffer, slot)
        if state.shape != target.shape:
            raise ValueError("crossover() must return a state of its parents' shape")
        # A copy, since the state may be a view of the slot.
        for index, value in enumerate(state.copy().flat):
            target.flat[index] = value

    def assign_tuple(state_buffer: tuple[Array, ...], slot: int, state: tuple[Array, ...]) -> None:
        states.assign_child(state_buffer[0], slot, state[0])
        states.assign_child(state_buffer[1:], slot, state[1:])

    if isinstance(state_buffer, types.Array):
        return assign_array
    return assign_tuple if len(state_buffer) else lambda state_buffer, slot, state: None


@register_overload(stream.draw_variates)
def _overload_draw(
    rng: types.Type, size: types.Type, first: types.Type, second: types.Type
) -> _Implementation:
    def draw_array(rng: RandomStream, size: int, first: object, second: object) -> FloatArray:
        values = np.empty(size)
        for index in range(values.size):
            values.flat[index] = rng.next()
        return values

    if not isinstance(size, types.NoneType | types.Omitted):
        return draw_array
    if isinstance(first, types.Array) or isinstance(second, types.Array):
        return lambda rng, size, first, second: stream.draw_variates(
            rng, (first + second).shape, 0.0, 0.0
        )
    return lambda rng, size, first, second: rng.next()


@register_overload(stream.truncate_to_integer)
def _overload_truncation(value: types.Type) -> _Implementation:
    if isinstance(value, types.Array):
        return lambda value: value.astype(np.int64)
    return lambda value: int(value)


@register_intrinsic(stream.select_math_module)
def _lower_math_module(value: types.Type) -> Lowering:
    return types.Module(np if isinstance(value, types.Array) else math), _emit_no_op
