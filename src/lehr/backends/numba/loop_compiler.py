"""Compiles update loops directly with LLVM, which takes a small fraction of Numba's time.

A loop has the signature `(values, tables, records, count, old, new, targets, amounts, cursors)`. It
writes the updates caused by a change of one cell from `old` to `new`, starting at the index
`cursors[output_list]`, which it advances.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
from llvmlite import binding, ir

from lehr.backends.numba.loop_ir import CELL, CHANGED, LOOKUP, NUMBER, Formula, Loop, get_operands

_FLOAT64, _INT64, _INT32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_FIELD_TYPES = {"f8": _FLOAT64, "u4": _INT32}
_POINTER = _FLOAT64.as_pointer()
_SIGNATURE = ir.FunctionType(
    _INT64,
    [
        _POINTER,
        _POINTER,
        _INT64,
        _INT64,
        _FLOAT64,
        _FLOAT64,
        _INT64.as_pointer(),
        _POINTER,
        _INT64.as_pointer(),
    ],
)
_ZERO = _FLOAT64(0)


def _emit_intrinsic(name: str, builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", [a.type]), [a])


def _emit_comparison(symbol: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.uitofp(builder.fcmp_ordered(symbol, a, b), a.type)


def _emit_extremum(symbol: str, builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _emit_integer_remainder(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fsub(a, builder.fmul(b, _emit_intrinsic("floor", builder, builder.fdiv(a, b))))


def _emit_real_remainder(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    remainder = builder.frem(a, b)
    has_opposite_sign = builder.fcmp_ordered("<", builder.fmul(remainder, b), _ZERO)
    return builder.select(has_opposite_sign, builder.fadd(remainder, b), remainder)


# By operation name. A boolean is 0.0 or 1.0, and each result equals NumPy's bit for bit.
EMITTERS: dict[str, Callable[..., ir.Value]] = {
    "+": ir.IRBuilder.fadd,
    "-": ir.IRBuilder.fsub,
    "*": ir.IRBuilder.fmul,
    "/": ir.IRBuilder.fdiv,
    "%": _emit_integer_remainder,
    "%.": _emit_real_remainder,
    "floor": partial(_emit_intrinsic, "floor"),
    "sqrt": partial(_emit_intrinsic, "sqrt"),
    "abs": partial(_emit_intrinsic, "fabs"),
    "square": lambda builder, a: builder.fmul(a, a),
    "min": partial(_emit_extremum, "<"),
    "max": partial(_emit_extremum, ">"),
    **{symbol: partial(_emit_comparison, symbol) for symbol in ("<", "<=", "==", "!=")},
    "~": lambda builder, a: builder.fsub(_FLOAT64(1), a),
    "where": lambda builder, condition, a, b: builder.select(
        builder.fcmp_ordered("!=", condition, _ZERO), a, b
    ),
    "residual": lambda builder, a, shift: builder.fsub(
        a, builder.fsub(builder.fadd(a, shift), shift)
    ),
    "raise": lambda builder, a, minimum: builder.select(
        builder.fcmp_ordered(">", a, _ZERO), _emit_extremum(">", builder, a, minimum), a
    ),
}


class CompiledLoops:
    """Owns the machine code: `addresses` are valid only while this object is alive."""

    def __init__(self, loops: tuple[Loop, ...]) -> None:
        module, names = ir.Module(), [f"loop{index}" for index in range(len(loops))]
        for name, loop in zip(names, loops, strict=True):
            _LoopEmitter(ir.Function(module, _SIGNATURE, name), loop).emit_function()
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        machine = binding.Target.from_default_triple().create_target_machine(
            binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
        )
        parsed = binding.parse_assembly(str(module))
        parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        # The loops are short and their memory accesses are scattered.
        tuning.loop_vectorization = tuning.loop_unrolling = tuning.slp_vectorization = False
        passes = binding.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(parsed, passes)
        self._compiler = binding.create_mcjit_compiler(parsed, machine)
        self._compiler.finalize_object()
        self.addresses = np.array(list(map(self._compiler.get_function_address, names)), np.int64)


compile_loops = lru_cache(16)(CompiledLoops)


class _LoopEmitter:
    def __init__(self, function: ir.Function, loop: Loop) -> None:
        self._function, self._loop = function, loop
        self._builder = ir.IRBuilder(function.append_basic_block())
        self._values, self._tables, *_, self._targets, self._amounts, self._cursors = function.args
        for argument in (self._values, self._tables, self._targets, self._amounts):
            argument.add_attribute("noalias")

    def emit_function(self) -> None:
        builder, loop = self._builder, self._loop
        records, count, old, new = self._function.args[2:6]
        self._output_count, total, index = map(self._allocate_local, (_INT64, _FLOAT64, _INT64))
        cursor = builder.gep(self._cursors, [_INT64(loop.output_list)])
        builder.store(builder.load(cursor), self._output_count)
        field_types = [_FIELD_TYPES[field] for field in loop.fields if isinstance(field, str)]
        record_type = ir.LiteralStructType(field_types, packed=True)
        records = builder.inttoptr(records, record_type.as_pointer())
        is_reduction = (
            not loop.is_assignment and loop.target == NUMBER and not isinstance(loop.fields[0], str)
        )
        body, end = self._function.append_basic_block(), self._function.append_basic_block()
        builder.branch(body)

        builder.position_at_end(body)
        fields = list(self._load_fields(records, builder.load(index)))
        old_target, before = self._emit_update(iter(fields), old)
        target, after = self._emit_update(iter(fields), new)
        if loop.is_assignment:
            self._emit_output(target, after, keeps_zero=True)
        elif is_reduction:
            builder.store(builder.fadd(builder.load(total), builder.fsub(after, before)), total)
        elif _reads_changed_cell(loop.target):
            self._emit_output(old_target, builder.fneg(before))
            self._emit_output(target, after)
        else:
            self._emit_output(target, builder.fsub(after, before))
        builder.store(builder.add(builder.load(index), _INT64(1)), index)
        builder.cbranch(builder.icmp_signed("<", builder.load(index), count), body, end)

        builder.position_at_end(end)
        if is_reduction:
            self._emit_output(_FLOAT64(loop.fields[0]), builder.load(total), keeps_zero=True)
        builder.store(builder.load(self._output_count), cursor)
        builder.ret(_INT64(0))

    def _allocate_local(self, value_type: ir.Type) -> ir.Value:
        pointer = self._builder.alloca(value_type)
        self._builder.store(value_type(0), pointer)
        return pointer

    def _load_fields(self, records: ir.Value, index: ir.Value) -> Iterator[ir.Value]:
        builder, field_index = self._builder, 0
        for field in self._loop.fields:
            if isinstance(field, str):
                value = builder.load(builder.gep(records, [index, _INT32(field_index)]), align=1)
                yield value if value.type == _FLOAT64 else builder.zext(value, _INT64)
                field_index += 1
            else:
                yield _FLOAT64(field) if isinstance(field, float) else _INT64(field)

    def _emit_update(self, fields: Iterator[ir.Value], changed: ir.Value) -> list[ir.Value]:
        """The loop's target and value, if the changed cell holds `changed`."""
        formulas = self._loop.target, self._loop.value
        return [self._emit_formula(formula, fields, changed) for formula in formulas]

    def _emit_formula(
        self, formula: Formula, fields: Iterator[ir.Value], changed: ir.Value
    ) -> ir.Value:
        builder = self._builder
        if formula == CELL:
            return builder.load(builder.gep(self._values, [next(fields)]))
        if formula in (NUMBER, CHANGED):
            return next(fields) if formula == NUMBER else changed
        offset = next(fields) if formula[0] == LOOKUP else None
        operands = [self._emit_formula(child, fields, changed) for child in get_operands(formula)]
        if offset is None:
            return EMITTERS[formula[0]](builder, *operands)
        for stride, index in zip(formula[1], operands, strict=True):
            offset = builder.add(offset, builder.mul(builder.fptosi(index, _INT64), _INT64(stride)))
        return builder.load(builder.gep(self._tables, [offset]))

    def _emit_output(self, target: ir.Value, amount: ir.Value, keeps_zero: bool = False) -> None:
        """A zero `amount` is stored and later overwritten, which avoids a branch."""
        builder, index = self._builder, self._builder.load(self._output_count)
        builder.store(builder.fptosi(target, _INT64), builder.gep(self._targets, [index]))
        builder.store(amount, builder.gep(self._amounts, [index]))
        is_kept = ir.IntType(1)(1) if keeps_zero else builder.fcmp_ordered("!=", amount, _ZERO)
        builder.store(builder.add(index, builder.zext(is_kept, _INT64)), self._output_count)


def _reads_changed_cell(formula: Formula) -> bool:
    return formula == CHANGED or any(map(_reads_changed_cell, get_operands(formula)))
