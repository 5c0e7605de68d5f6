"""The variables that a Python function reads besides its arguments."""

import dis
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType


def get_globals(function: FunctionType) -> dict[str, object]:
    """The global variables that `function` reads, by name."""
    names = _list_operands(function.__code__, ("LOAD_GLOBAL", "LOAD_NAME"))
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


def get_closure(function: FunctionType) -> dict[str, object]:
    """The variables of enclosing functions that `function` reads, by name."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is not assigned yet
            variables[name] = cell.cell_contents
    return variables


def list_attribute_names(function: FunctionType) -> tuple[str, ...]:
    """The attributes that `function` reads from any object, sorted."""
    return _list_operands(function.__code__, ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"))


def list_self_attributes(method: FunctionType) -> frozenset[str]:
    """The attributes that `method` reads directly from its first parameter."""
    return frozenset(
        second.argval
        for first, second in pairwise(dis.get_instructions(method))
        if second.opname in ("LOAD_ATTR", "LOAD_METHOD")
        and first.argrepr.rpartition(" ")[2] in method.__code__.co_varnames[:1]
    )


@lru_cache(1024)
def _list_operands(code: CodeType, opnames: tuple[str, ...]) -> tuple[str, ...]:
    """The sorted operands of these instructions, in inner functions too."""
    names = {
        instruction.argval
        for instruction in dis.get_instructions(code)
        if instruction.opname in opnames
    }
    inner_codes = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return tuple(sorted(names.union(*(_list_operands(inner, opnames) for inner in inner_codes))))
