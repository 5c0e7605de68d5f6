"""Numba implementations of `lehr.numerics.simd`. LLVM splits vectors to the target's width."""

from collections.abc import Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager, models
from numba.extending import register_model

from lehr.backends.numba.memory import Lowering
from lehr.backends.numba.overloads import register_intrinsic
from lehr.numerics import simd


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: types.Number, count: int) -> None:
        self.element, self.count, self.is_float = element, count, isinstance(element, types.Float)
        super().__init__(f"Vector({element}, {count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: DataModelManager, vector_type: VectorType) -> None:
        element = manager.lookup(vector_type.element).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, vector_type.count))


def _emit_broadcast(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    vector, index = ir.VectorType(value.type, count), ir.IntType(32)
    first = builder.insert_element(vector(ir.Undefined), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, count)(None))


def _emit_mask(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    return builder.bitcast(word, ir.VectorType(ir.IntType(1), word.type.width))


def _emit_vector_pointer(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    array: ir.Value,
    offset: ir.Value,
    count: int,
) -> ir.Value:
    element = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    return builder.bitcast(
        element, ir.VectorType(context.get_data_type(array_type.dtype), count).as_pointer()
    )


@register_intrinsic(simd.broadcast_lanes)
def _lower_broadcast(value: types.Number, word: types.Integer) -> Lowering:
    count = word.bitwidth
    return VectorType(value, count), lambda context, builder, values: _emit_broadcast(
        builder, values[0], count
    )


@register_intrinsic(simd.add_lanes)
def _lower_add(vector_type: VectorType, other: VectorType) -> Lowering:
    add = ir.IRBuilder.fadd if vector_type.is_float else ir.IRBuilder.add
    return vector_type, lambda context, builder, values: add(builder, *values)


@register_intrinsic(simd.add_where)
def _lower_masked_add(
    vector_type: VectorType, word: types.Integer, value: types.Number
) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        term = _emit_broadcast(
            builder, context.cast(builder, values[2], value, vector_type.element), vector_type.count
        )
        sums = _lower_add(vector_type, vector_type)[1](context, builder, [values[0], term])
        return builder.select(_emit_mask(builder, values[1]), sums, values[0])

    return vector_type, emit


@register_intrinsic(simd.negate_where)
def _lower_masked_negate(vector_type: VectorType, word: types.Integer) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        negated = (builder.fneg if vector_type.is_float else builder.neg)(values[0])
        return builder.select(_emit_mask(builder, values[1]), negated, values[0])

    return vector_type, emit


@register_intrinsic(simd.compare_lanes)
def _lower_compare(vector_type: VectorType, limits: types.Array, offset: types.Number) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        pointer = _emit_vector_pointer(
            context, builder, limits, values[1], values[2], vector_type.count
        )
        compare = builder.fcmp_ordered if vector_type.is_float else builder.icmp_signed
        flags = compare("<=", values[0], builder.load(pointer, align=1))
        return builder.bitcast(flags, ir.IntType(vector_type.count))

    return types.Integer.from_bitwidth(vector_type.count, signed=False), emit


@register_intrinsic(simd.accumulate_lanes)
def _lower_accumulate(totals: types.Array, vector_type: VectorType) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        pointer = _emit_vector_pointer(
            context, builder, totals, values[0], ir.IntType(64)(0), vector_type.count
        )
        loaded = builder.load(pointer, align=1)
        terms = (builder.fpext if vector_type.is_float else builder.sitofp)(values[1], loaded.type)
        builder.store(builder.fadd(loaded, terms), pointer, align=1)
        return context.get_dummy_value()

    return types.none, emit


@register_intrinsic(simd.count_bits)
def _lower_popcount(word: types.Integer) -> Lowering:
    def emit(context: BaseContext, builder: ir.IRBuilder, values: Sequence[ir.Value]) -> ir.Value:
        return context.cast(builder, builder.ctpop(values[0]), word, types.int64)

    return types.int64, emit
