"""Captured variables as run-time data.

Numba compiles the globals and closure variables of a function as constants, and never frees
machine code. A `Capture` is loaded from memory instead, so a new value needs no new code.
"""

from collections.abc import Callable
from copy import deepcopy

import numba
import numpy as np
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import compiler, compiler_machinery, errors, ir, ir_utils, untyped_passes
from numba.core.base import BaseContext
from numba.extending import intrinsic

from lehr.core.states import are_equal
from lehr.core.types import Array


def is_numeric_data(value: object) -> bool:
    """Whether `value` is a number, a numeric array or a tuple of them.

    A boolean is not: Numba needs it as a constant to prune branches of different types.
    """
    if isinstance(value, tuple):
        return bool(value) and all(map(is_numeric_data, value))
    if type(value) is np.ndarray:
        return value.dtype.kind in "biufc"
    return isinstance(value, np.number) or (
        type(value) in (float, complex) or (type(value) is int and abs(value) < 2**63)
    )


class Capture:
    """The memory from which compiled code loads one variable."""

    def __init__(self, value: object) -> None:
        self.value, self._memory = value, _encode_value(value)
        self.constant: object = None  # a copy of the value, if code had to be compiled with it

    def accepts(self, value: object) -> bool:
        return self.constant is None or are_equal(self.constant, value)

    def assign(self, value: object) -> None:
        """`value` must have the Numba type of the first value."""
        self.value, self._memory[...] = value, _encode_value(value)

    def build_loader(self) -> Callable[[], object]:
        """An intrinsic without arguments that returns the current value."""
        value_type, address = numba.typeof(_make_read_only(self.value)), self._memory.ctypes.data

        def emit_load(context: BaseContext, builder: IRBuilder, *_: object) -> Value:
            pointer_type = context.get_data_type(value_type).as_pointer()
            pointer = builder.inttoptr(context.get_constant(types.uintp, address), pointer_type)
            return context.unpack_value(builder, value_type, pointer)

        return intrinsic(lambda typing_context: (value_type(), emit_load))


def _encode_value(value: object) -> Array:
    """`value` in the memory layout of Numba's data model."""
    if isinstance(value, tuple):
        members = tuple(map(_encode_value, value))
        layout = np.dtype([("", member.dtype, member.shape) for member in members], align=True)
        return np.array(members, layout)
    if isinstance(value, np.ndarray):
        # Null `meminfo` and `parent` pointers turn off reference counting.
        header = 0, 0, value.size, value.itemsize, value.ctypes.data
        return np.array([*header, *value.shape, *value.strides], np.intp)
    return np.array(value)


def _make_read_only(value: object) -> object:
    """Compiled code may not write to a captured array, whether it is a constant or not."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_make_read_only, value))
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _LoadCaptures(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """Replaces each constant that is a `Capture` by a call of its loader."""

    _name = "lehr_load_captures"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: compiler.StateDict) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                source, location = statement.value, statement.loc
                if isinstance(source, ir.Global | ir.FreeVar) and type(source.value) is Capture:
                    capture = source.value
                    if capture.constant is not None:
                        source.value = capture.constant
                        continue
                    state.pipeline.captures.append(capture)
                    loader = block.scope.redefine("$load_capture", location)
                    definition = ir.Global(source.name, capture.build_loader(), location)
                    index = next(k for k, other in enumerate(block.body) if other is statement)
                    block.body.insert(index, ir.Assign(definition, loader, location))
                    statement.value = ir.Expr.call(loader, (), (), location)
        state.typingctx.refresh()  # to register the loaders
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


class CaptureCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's pipeline for functions whose globals or closure cells may hold a `Capture`."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self._arguments = arguments
        self.captures: list[Capture] = []

    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_LoadCaptures, untyped_passes.InlineClosureLikes)
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., object]) -> compiler.CompileResult:
        try:
            return super().compile_extra(function)
        except errors.NumbaError:
            if not self.captures:
                raise
        # Some code compiles only with constants, such as an index into a tuple of mixed types.
        for capture in self.captures:
            capture.constant = deepcopy(capture.value)
        return CaptureCompiler(*self._arguments).compile_extra(function)
