"""Construction and NumPy evaluation of the formulas that `loop_ir` defines."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from lehr.backends.numba.loop_ir import CELL, CHANGED, LOOKUP, NUMBER, Formula, get_operands
from lehr.core.types import Array, FloatArray
from lehr.problems.model.operations import OPERATIONS, Operation

ArrayFormula: TypeAlias = tuple[Formula, list[Array]]  # a formula and its data columns


def list_column_tags(formula: Formula) -> list[str]:
    tags = [formula[0]] if formula in (CELL, NUMBER) or formula[0] == LOOKUP else []
    return tags + [tag for operand in get_operands(formula) for tag in list_column_tags(operand)]


def build_formula(
    head: Formula, *operands: ArrayFormula, base: Array | None = None
) -> ArrayFormula:
    """Commutative operands are sorted, so that equivalent formulas compare equal."""
    if head[2] if head[0] == LOOKUP else OPERATIONS[head[0]].is_commutative:
        operands = tuple(sorted(operands, key=lambda operand: repr(operand[0])))
    formulas, column_lists = zip(*operands, strict=True)
    return (*head, *formulas), sum(column_lists, [] if base is None else [base])


def apply_with_constant(
    operation: Operation, operand: ArrayFormula, constant: float
) -> ArrayFormula:
    column = np.full(len(operand[1][0]), float(constant))
    return build_formula((operation.name,), operand, (NUMBER, [column]))


def mark_changed_cell(formula: Formula, columns: Iterator[Array | None]) -> ArrayFormula:
    """Substitute CHANGED for the CELL whose column is None."""
    if formula in (CELL, NUMBER):
        column = next(columns)
        return (CHANGED, []) if column is None else (formula, [column])
    base = next(columns) if formula[0] == LOOKUP else None
    operands = [mark_changed_cell(operand, columns) for operand in get_operands(formula)]
    return build_formula(formula[: -len(operands)], *operands, base=base)


def evaluate_formula(
    formula: Formula, columns: Iterator[Array], values: FloatArray, tables: FloatArray
) -> FloatArray:
    if formula in (CELL, NUMBER):
        return values[next(columns)] if formula == CELL else next(columns)
    offset = next(columns) if formula[0] == LOOKUP else None
    operands = [evaluate_formula(child, columns, values, tables) for child in get_operands(formula)]
    if offset is None:
        return np.asarray(OPERATIONS[formula[0]].function(*operands), float)
    for stride, index in zip(formula[1], operands, strict=True):
        offset = offset + stride * index.astype(np.int64)
    return tables[offset]
