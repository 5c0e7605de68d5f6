"""LLVM IR for arrays and tuples of arrays.

Each `lower_` function takes Numba types, and returns the result type and a function that emits
the instructions. These compile far faster than the equivalent NumPy expressions.
"""

from collections.abc import Callable, Iterator, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.np.arrayobj import populate_array

Lowering = tuple[types.Type, Callable[[BaseContext, ir.IRBuilder, Sequence[ir.Value]], ir.Value]]


def _unpack_members(
    builder: ir.IRBuilder, value_type: types.Type, value: ir.Value
) -> Iterator[tuple[types.Type, ir.Value]]:
    return zip(value_type, cgutils.unpack_tuple(builder, value, len(value_type)), strict=True)


def _iterate_arrays(
    context: BaseContext, builder: ir.IRBuilder, value_type: types.Type, value: ir.Value
) -> Iterator[cgutils.Structure]:
    if isinstance(value_type, types.Array):
        yield context.make_array(value_type)(context, builder, value)
    else:
        for member in _unpack_members(builder, value_type, value):
            yield from _iterate_arrays(context, builder, *member)


def _map_arrays(
    context: BaseContext,
    builder: ir.IRBuilder,
    value_type: types.Type,
    value: ir.Value,
    transform: Callable[[types.Array, cgutils.Structure], cgutils.Structure],
) -> ir.Value:
    """Rebuild `value` with `transform(array_type, array)` applied to each array."""
    if isinstance(value_type, types.Array):
        return transform(
            value_type, context.make_array(value_type)(context, builder, value)
        )._getvalue()
    if not isinstance(value_type, types.BaseTuple) or len(value_type) == 0:
        return value
    members = [
        _map_arrays(context, builder, *member, transform)
        for member in _unpack_members(builder, value_type, value)
    ]
    is_uniform = isinstance(value_type, types.UniTuple | types.NamedUniTuple)
    return (cgutils.pack_array if is_uniform else cgutils.make_anonymous_struct)(builder, members)


def infer_state_type(state_buffer: types.Type) -> types.Type:
    if isinstance(state_buffer, types.Array):
        return state_buffer.copy(ndim=state_buffer.ndim - 1)
    members = [infer_state_type(stacked) for stacked in state_buffer]
    tuple_class = getattr(state_buffer, "instance_class", None)
    return getattr(tuple_class, "numba_type", types.BaseTuple.from_types)(members, tuple_class)


def lower_borrow(data: types.Type) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        def clear_meminfo(value_type: types.Array, array: cgutils.Structure) -> cgutils.Structure:
            array.meminfo = cgutils.get_null_value(array.meminfo.type)
            return array

        borrowed = _map_arrays(context, builder, data, values[0], clear_meminfo)
        context.nrt.incref(builder, data, borrowed)  # for members that are not arrays
        return borrowed

    return data, emit


def lower_slot_view(state_buffer: types.Type, slot: types.Type) -> Lowering:
    """A view of one slot, without reference counting."""

    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        index = context.cast(builder, values[1], slot, types.intp)

        def select_row(value_type: types.Array, stacked: cgutils.Structure) -> cgutils.Structure:
            _, *shape = cgutils.unpack_tuple(builder, stacked.shape)
            stride, *strides = cgutils.unpack_tuple(builder, stacked.strides)
            data = cgutils.pointer_add(builder, stacked.data, builder.mul(stride, index))
            array = context.make_array(infer_state_type(value_type))(context, builder)
            return populate_array(array, data, shape, strides, stacked.itemsize, meminfo=None)

        return _map_arrays(context, builder, state_buffer, values[0], select_row)

    return infer_state_type(state_buffer), emit


def lower_copy(state: types.Type, source: types.Type) -> Lowering:
    """Copy `source` into `state` and return `state`. Both are contiguous and of equal shape."""

    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        targets = _iterate_arrays(context, builder, state, values[0])
        for destination, origin in zip(
            targets, _iterate_arrays(context, builder, source, values[1]), strict=True
        ):
            cgutils.raw_memmove(
                builder, destination.data, origin.data, destination.nitems, destination.itemsize
            )
        context.nrt.incref(builder, state, values[0])
        return values[0]

    return state, emit


def lower_store(state_buffer: types.Type, slot: types.Type, state: types.Type) -> Lowering:
    slot_type, emit_view = lower_slot_view(state_buffer, slot)
    _, emit_copy = lower_copy(slot_type, state)

    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        emit_copy(context, builder, [emit_view(context, builder, values), values[2]])
        return context.get_dummy_value()

    return types.none, emit


def lower_pointer_cast(array_type: types.Type, item_type: types.Type) -> Lowering:
    """Return an array's data as an `item_type` pointer and an item count, without a reference."""
    result = types.Tuple([types.CPointer(item_type), types.intp])

    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        array = context.make_array(array_type)(context, builder, values[0])
        data = context.get_data_type(item_type)
        size = array.nitems.type(max(1, context.get_abi_sizeof(data)))
        capacity = builder.udiv(builder.mul(array.nitems, array.itemsize), size)
        pointer = builder.bitcast(array.data, data.as_pointer())
        return context.make_tuple(builder, result, [pointer, capacity])

    return result, emit


def lower_foreign_call(address: types.Type, *arguments: types.Type) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        operands = [
            next(_iterate_arrays(context, builder, value_type, value)).data
            if isinstance(value_type, types.Array)
            else value
            for value_type, value in zip(arguments, values[1:], strict=True)
        ]
        function_type = ir.FunctionType(ir.IntType(64), [value.type for value in operands])
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), operands)

    return types.int64, emit


def lower_address_call(address: types.Type, *arguments: types.Type) -> Lowering:
    """Call the compiled function at `address`, and propagate its exceptions."""

    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        convention = context.call_conv
        function_type = convention.get_function_type(types.none, arguments)
        function = builder.inttoptr(values[0], function_type.as_pointer())
        status, _ = convention.call_function(builder, function, types.none, arguments, values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none, emit
