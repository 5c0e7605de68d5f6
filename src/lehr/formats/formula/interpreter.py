"""A bytecode interpreter for formulas, so that no formula needs compiling.

A program is a flat array with four values per instruction: the opcode, two operands, and a slot for
the result. An operand is the index of an earlier instruction's result.
"""

import math
from dataclasses import dataclass

import numpy as np

from lehr.backends.numba.kernel import Kernel
from lehr.core.compilation import register_jitable
from lehr.core.types import FloatArray

INSTRUCTION_SIZE = 4

END, NUMBER, VARIABLE, ADD, SUBTRACT, MULTIPLY, DIVIDE = range(7)
POWER, MODULO, FLOOR_DIVIDE, MIN, MAX, ATAN2, HYPOT = range(7, 14)
NEGATE, ABS, SQRT, EXP, LOG, SIN, COS, TAN, ASIN, ACOS, ATAN = range(14, 25)
SINH, COSH, TANH, ASINH, ACOSH, ATANH, LOG2, LOG10, LOG1P, EXPM1 = range(25, 35)
CBRT, FLOOR, CEIL, ROUND, SIGN, ERF, ERFC, GAMMA, LGAMMA = range(35, 44)


@register_jitable
def _apply_binary(opcode: int, a: float, b: float) -> float:
    if opcode == ADD:
        return a + b
    if opcode == SUBTRACT:
        return a - b
    if opcode == MULTIPLY:
        return a * b
    if opcode == DIVIDE:
        return a / b
    if opcode == POWER:
        return a * a if b == 2 else a**b
    if opcode == MODULO:
        return a % b
    if opcode == FLOOR_DIVIDE:
        return a // b
    if opcode == MIN:
        return np.minimum(a, b)
    if opcode == MAX:
        return np.maximum(a, b)
    return math.atan2(a, b) if opcode == ATAN2 else math.hypot(a, b)


@register_jitable
def _apply_unary(opcode: int, a: float) -> float:
    # fmt: off
    if opcode == NEGATE: return -a
    if opcode == ABS: return abs(a)
    if opcode == SQRT: return np.sqrt(a)
    if opcode == EXP: return np.exp(a)
    if opcode == LOG: return np.log(a)
    if opcode == SIN: return np.sin(a)
    if opcode == COS: return np.cos(a)
    if opcode == TAN: return np.tan(a)
    if opcode == ASIN: return np.arcsin(a)
    if opcode == ACOS: return np.arccos(a)
    if opcode == ATAN: return np.arctan(a)
    if opcode == SINH: return np.sinh(a)
    if opcode == COSH: return np.cosh(a)
    if opcode == TANH: return np.tanh(a)
    if opcode == ASINH: return np.arcsinh(a)
    if opcode == ACOSH: return np.arccosh(a)
    if opcode == ATANH: return np.arctanh(a)
    if opcode == LOG2: return np.log2(a)
    if opcode == LOG10: return np.log10(a)
    if opcode == LOG1P: return np.log1p(a)
    if opcode == EXPM1: return np.expm1(a)
    if opcode == CBRT: return math.copysign(abs(a) ** (1 / 3), a)
    if opcode == FLOOR: return np.floor(a)
    if opcode == CEIL: return np.ceil(a)
    if opcode == ROUND: return np.rint(a)
    if opcode == SIGN: return np.sign(a)
    if opcode == ERF: return math.erf(a)
    if opcode == ERFC: return math.erfc(a)
    if opcode == GAMMA: return math.gamma(a)
    # fmt: on
    return math.lgamma(a)


def evaluate_program(x: FloatArray, out: FloatArray, program: FloatArray) -> None:
    """Write the result of the program's last instruction to `out[0]`."""
    offset, value = 0, 0.0
    while program[offset] != END:
        opcode, first, second = int(program[offset]), program[offset + 1], program[offset + 2]
        if opcode == NUMBER:
            value = first
        elif opcode == VARIABLE:
            value = x[int(first)]
        elif opcode < NEGATE:
            value = _apply_binary(opcode, program[int(first)], program[int(second)])
        else:
            value = _apply_unary(opcode, program[int(first)])
        program[offset + 3] = value
        offset += INSTRUCTION_SIZE
    out[0] = value


EVALUATE_PROGRAM = Kernel(evaluate_program)


@dataclass(frozen=True, eq=False)
class Formula:
    """A function of a vector, which the compiled interpreter evaluates even without `jit`."""

    program: FloatArray
    variables: tuple[str, ...]

    def __call__(self, x: FloatArray) -> float:
        arguments = np.array(x, dtype=float), np.empty(1), self.program.copy()
        EVALUATE_PROGRAM(*arguments)
        return float(arguments[1][0])
