"""The intermediate representation that `loop_compiler` compiles. It does not import llvmlite.

A formula is a nested tuple that describes one element of an array, headed by an operation name or
by one of the tags below. Its data is a list of columns with one row per element: a column for each
CELL, NUMBER and LOOKUP, in preorder.
"""

from typing import Any, NamedTuple, TypeAlias

Formula: TypeAlias = tuple[Any, ...]

CELL = ("cell",)  # the value at an address
NUMBER = ("number",)
CHANGED = ("changed",)  # the value of the cell that triggered the loop; it has no column
LOOKUP = "lookup"  # (LOOKUP, strides, is_symmetric, *indices); its column is the base offset


class Loop(NamedTuple):
    """For each record, assigns or adds `value` to the cell at the address `target`."""

    is_assignment: bool
    output_list: int  # the index of the list to which it appends its updates
    target: Formula
    value: Formula
    fields: tuple[str | float, ...]  # per column, its dtype code, or its value if it is constant


def get_operands(formula: Formula) -> Formula:
    return formula[3:] if formula[0] == LOOKUP else formula[1:]
